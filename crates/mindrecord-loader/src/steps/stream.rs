//! The rows of a [`Stream`].

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Flow, Needs, Properties, Step, Version};
use crate::block::{Block, Origin};
use crate::engine::{Account, Content, Counted, Job, Key, Pass, Site, Ticket, Tickets, gather};
use crate::plan::distinct;
use crate::{Dataset, Error, Result, Stream, StreamReader};

/// A stream is read in chunks that double while they stay within these bounds.
const CHUNK_TIME: Duration = Duration::from_millis(1);
const CHUNK_BYTES: usize = 256 << 10;
const CHUNK_ROWS: usize = 256;

struct Streamed(Arc<dyn Stream>);

impl Dataset {
    /// The rows of `stream`, in its order.
    pub fn from_stream(stream: Arc<dyn Stream>) -> Result<Self> {
        let columns = distinct(stream.columns())?;
        Ok(Self::new(Arc::new(Streamed(stream)), &[], columns))
    }
}

impl Step for Streamed {
    fn label(&self) -> String {
        "generator".into()
    }

    fn properties(&self, _: &[Flow]) -> Properties {
        Properties::new(Flow { seeks: false, sized: self.0.size().is_some(), ..Flow::STORED }, Needs::SamePipeline)
    }

    /// The length shows when a stream that shards itself has other ranks.
    fn outline(&self, version: Version) -> Option<String> {
        Some(self.0.size().filter(|_| version == Version::Two).map_or("stream".into(), |size| format!("stream {size}")))
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        let (stage, key) = (site.stage, site.first_key(pass));
        if let Some(size) = self.0.size().filter(|_| pass.counting) {
            return Counted::open(Some(size), move || Ok(Some(Ticket { stage, key, content: Content::Stored(0) })));
        }
        let mut chunks = Chunks { stream: self.0.clone(), reader: None, stage, rows_read: 0, limit: 1 };
        let (run, mut block, mut rows) = (site.run.clone(), Arc::new(Block::with_capacity(0, 0)), 0..0);
        Counted::open(None, move || {
            if rows.is_empty() {
                block = Arc::new(run.clocks.time(Account::Stage(stage), || chunks.read())?);
                rows = 0..block.len();
            }
            let key = |row: usize| Key { position: block.origins[row].row, ..key };
            Ok(rows.next().map(|row| Ticket { stage, key: key(row), content: Content::Ready(block.clone(), row) }))
        })
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        gather(job.plan(stage).columns.len(), tickets)
    }
}

struct Chunks {
    stream: Arc<dyn Stream>,
    reader: Option<Box<dyn StreamReader>>,
    stage: usize,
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
        let (mut block, start) = (Block::with_capacity(self.stream.columns().len(), self.limit), Instant::now());
        reader.read(self.limit, &mut block.columns)?;
        let rows = block.columns.first().map_or(0, |column| column.len());
        if block.columns.iter().any(|column| column.len() != rows) {
            return Err(Error::Plan("a stream gave columns of different lengths".into()));
        }
        block.origins.extend((self.rows_read..).take(rows).map(|row| Origin { stage: self.stage, row }));
        self.rows_read += rows as u64;
        let small = start.elapsed() < CHUNK_TIME && block.size() < CHUNK_BYTES;
        self.limit = if small { (2 * self.limit).min(CHUNK_ROWS) } else { self.limit.div_ceil(2) };
        Ok(block)
    }
}
