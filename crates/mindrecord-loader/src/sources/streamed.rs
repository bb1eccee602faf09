//! The rows of a [`Stream`].

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::exec::{Account, Counted, ReadyRows, ready_items, schedule_ready};
use crate::plan::{Classes, Distribution};
use crate::steps::prelude::*;
use crate::{Stream, StreamReader};

/// A stream is read in chunks that double while they stay within these bounds.
const CHUNK_TIME: Duration = Duration::from_millis(1);
const CHUNK_BYTES: usize = 256 << 10;
const CHUNK_ROWS: usize = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StreamSpec {
    stream: Attached<Arc<dyn Stream>>,
}

impl StepSpec for StreamSpec {
    const INPUTS: Option<usize> = Some(0);

    fn build(self, _: &[Dataset], attachments: &Attachments<'_>) -> Result<Dataset> {
        Dataset::from_stream(attachments.get(self.stream)?)
    }
}

impl Dataset {
    /// The rows of `stream`, in its order. It is read on one thread.
    pub fn from_stream(stream: Arc<dyn Stream>) -> Result<Self> {
        let columns = Columns::new(stream.columns(), Classes::default())?;
        Ok(Self::new(Arc::new(Streamed(stream)), &[], columns))
    }
}

pub(crate) struct Streamed(Arc<dyn Stream>);

impl Step for Streamed {
    fn label(&self) -> String {
        "generator".into()
    }

    fn properties(&self, _: &[StreamProperties]) -> Properties {
        let sized = self.0.size().is_some();
        let stream = StreamProperties {
            seeks: false,
            sized,
            may_fill_up: false,
            may_be_share: true,
            ..StreamProperties::STORED
        };
        Properties { orders_by_user_code: true, ..Properties::new(stream, ResumeConstraint::SamePipeline) }
    }

    /// The length shows when a stream that shards itself has other ranks.
    fn fingerprint(&self) -> Option<String> {
        Some(self.0.size().map_or("stream".into(), |size| format!("stream {size}")))
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let stage = context.stage;
        let key = context.first_key(epoch);
        if let Some(size) = self.0.size().filter(|_| epoch.counting) {
            return Counted::open(Some(size), move || Ok(Some(ItemPlan { stage, key, content: Content::Stored(0) })));
        }
        let mut chunks =
            Chunks { stream: self.0.clone(), reader: None, context: context.clone(), rows_read: 0, limit: 1 };
        let runtime = context.run.runtime.clone();
        ready_items(stage, move || {
            let block = runtime.clocks.time(Account::Stage(stage), || chunks.read())?;
            let keys: Vec<Key> = block.origins.iter().map(|origin| Key { position: origin.row, ..key }).collect();
            Ok((!keys.is_empty()).then_some(ReadyRows { block, keys }))
        })
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        schedule_ready(context, job, items)
    }

    fn distribute(&self, dataset: &Dataset, distribution: &Distribution) -> Result<Dataset> {
        let refusal = || Error::Plan("only a source with __getitem__ and __len__ can be shared out among ranks".into());
        (distribution.rank.count == 1).then(|| dataset.clone()).ok_or_else(refusal)
    }
}

struct Chunks {
    stream: Arc<dyn Stream>,
    reader: Option<Box<dyn StreamReader>>,
    context: StepContext,
    rows_read: u64,
    limit: usize,
}

impl Chunks {
    /// The next rows, or none at the end.
    fn read(&mut self) -> Result<Block> {
        mindrecord::check_interrupt()?;
        let reader = match &mut self.reader {
            Some(reader) => reader,
            none => none.insert(self.stream.open()?),
        };
        // A row beyond the announced ones is an error only if it is wanted.
        let announced = self.stream.size();
        let left = announced.map_or(u64::MAX, |size| size - self.rows_read);
        let limit = (self.limit as u64).min(left.max(1)) as usize;
        let mut block = Block::with_capacity(self.context.plan().columns.len(), limit);
        let start = Instant::now();
        reader.read(limit, &mut block.columns)?;
        let rows = block.columns.first().map_or(0, |column| column.len());
        if block.columns.iter().any(|column| column.len() != rows) {
            return Err(Error::Plan("a stream gave columns of different lengths".into()));
        }
        if let Some(size) = announced.filter(|_| rows as u64 > left || (rows == 0 && left > 0)) {
            let found = if rows == 0 { format!("ended after {}", self.rows_read) } else { "gave more".into() };
            return Err(Error::Plan(format!(
                "the generator's __len__ says {size} rows, but it {found}; correct its __len__, or remove that"
            )));
        }
        block.origins.extend((self.rows_read..).take(rows).map(|row| Origin { stage: self.context.stage, row }));
        self.rows_read += rows as u64;
        let small = start.elapsed() < CHUNK_TIME && block.size() < CHUNK_BYTES;
        self.limit = if small { (2 * self.limit).min(CHUNK_ROWS) } else { self.limit.div_ceil(2) };
        Ok(block)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    /// Says that it has eight rows.
    struct Announced(u64);

    impl Stream for Announced {
        fn columns(&self) -> Vec<String> {
            vec!["id".into()]
        }

        fn size(&self) -> Option<u64> {
            Some(8)
        }

        fn open(&self) -> Result<Box<dyn StreamReader>> {
            Ok(Box::new(Numbers { first: 0, rows: self.0 }))
        }
    }

    #[test]
    fn a_stream_must_have_the_rows_that_it_announces() {
        let of = |rows| Dataset::from_stream(Arc::new(Announced(rows))).unwrap();
        assert_eq!(ids(&of(8)).len(), 8);
        assert!(failure(&of(3)).contains("says 8 rows, but it ended after 3"));
        assert!(failure(&of(9)).contains("gave more"));
        assert_eq!(ids(&of(9).take(8)).len(), 8);
    }
}
