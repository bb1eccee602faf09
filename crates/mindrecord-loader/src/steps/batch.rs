//! Grouping rows into batches.

use std::sync::Arc;

use mindrecord::check_interrupt;
use serde::Deserialize;

use super::prelude::*;
use super::stack::{self, stack, stack_into};
use crate::plan::{Spread, Wiring};
use crate::{BatchInfo, Call, Cause, Column, Function, Padding, RowError};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BatchSpec {
    size: SizeSpec,
    #[serde(default)]
    drop_remainder: bool,
    padding: Option<Vec<(String, Padding)>>,
    function: Option<Attached<Arc<dyn Function>>>,
    /// Those of the function: by default all, and the same afterwards.
    input_columns: Option<Vec<String>>,
    output_columns: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum SizeSpec {
    Fixed(usize),
    Chosen(Attached<BatchSize>),
}

impl StepSpec for BatchSpec {
    fn build(self, inputs: &[Dataset], attachments: &Attachments<'_>) -> Result<Dataset> {
        let size = match self.size {
            SizeSpec::Fixed(size) => BatchSize::Fixed(size),
            SizeSpec::Chosen(attached) => attachments.get(attached)?,
        };
        let taken = self.input_columns.unwrap_or_else(|| inputs[0].columns().into());
        let made = self.output_columns.unwrap_or_else(|| taken.clone());
        let function = attachments.optional(self.function)?.map(|function| (function, taken, made));
        let padding = stack::named_or_all(&inputs[0].columns, self.padding);
        inputs[0].batch(Batching { size, drop_remainder: self.drop_remainder, padding, function })
    }
}

/// The rows in a batch.
#[derive(Clone)]
pub enum BatchSize {
    /// Always this many.
    Fixed(usize),
    /// As many as a function says. Resuming calls it again for the earlier batches of the epoch.
    Chosen(Arc<dyn Fn(BatchInfo) -> Result<usize, Cause> + Send + Sync>),
}

/// A function, and the names of its input and of its output columns.
pub type BatchFunction = (Arc<dyn Function>, Vec<String>, Vec<String>);

/// How rows become batches.
#[derive(Clone)]
pub struct Batching {
    /// The rows in a batch.
    pub size: BatchSize,
    /// Whether a last, short batch is left out.
    pub drop_remainder: bool,
    /// The columns that are padded, by name.
    pub padding: Vec<(String, Padding)>,
    /// A function of each batch's rows before they are stacked.
    pub function: Option<BatchFunction>,
}

impl From<BatchSize> for Batching {
    fn from(size: BatchSize) -> Self {
        Self { size, drop_remainder: false, padding: Vec::new(), function: None }
    }
}

impl From<usize> for Batching {
    fn from(size: usize) -> Self {
        BatchSize::Fixed(size).into()
    }
}

impl Dataset {
    /// Stacks rows on a new first axis. A number stands for plain batches of that size.
    pub fn batch(&self, batching: impl Into<Batching>) -> Result<Self> {
        let Batching { size, drop_remainder, padding, function } = batching.into();
        if matches!(size, BatchSize::Fixed(0)) {
            return Err(Error::Plan("a batch needs at least one row".into()));
        }
        let wired = |(function, inputs, outputs): BatchFunction| {
            Wiring::new(&self.columns, &inputs, &outputs).map(|wiring| (function, Arc::new(wiring)))
        };
        let function = function.map(wired).transpose()?;
        let columns = function.as_ref().map_or(&self.columns, |(_, wiring)| &wiring.columns).clone();
        let padding = stack::by_column(&columns, &padding)?;
        let step = Batch { size, drop_remainder, padding, function, epoch_number: EpochSpec::of_loader };
        Ok(self.then_with_columns(step, columns))
    }
}

#[derive(Clone)]
pub(crate) struct Batch {
    pub size: BatchSize,
    pub drop_remainder: bool,
    padding: Vec<Option<Padding>>,
    function: Option<(Arc<dyn Function>, Arc<Wiring>)>,
    /// What [`BatchInfo`] tells.
    pub epoch_number: fn(EpochSpec) -> u64,
}

/// One batch among the rows of a job.
struct Members {
    start: usize,
    size: usize,
    key: Key,
    info: BatchInfo,
}

impl Batch {
    fn stack(&self, context: &StepContext, rows: Block, batches: &[Members]) -> Result<Block> {
        let Block { columns, origins } = rows;
        let names = &context.plan().columns.names;
        let stacked = match &self.function {
            Some((function, wiring)) => self.map_and_stack(context, function.as_ref(), wiring, columns, batches),
            None => {
                let sizes: Vec<usize> = batches.iter().map(|batch| batch.size).collect();
                let columns = columns.into_iter().zip(&self.padding).zip(names.iter());
                columns.map(|((column, padding), name)| stack(column, &sizes, padding.as_ref(), name)).collect()
            }
        };
        let columns = stacked.map_err(|error| context.blame(&origins, error))?;
        Ok(Block { columns, origins: batches.iter().map(|batch| origins[batch.start]).collect() })
    }

    fn map_and_stack(
        &self,
        context: &StepContext,
        function: &dyn Function,
        wiring: &Wiring,
        mut rows: Vec<Column>,
        batches: &[Members],
    ) -> Result<Vec<Column>, RowError> {
        let names = &wiring.columns.names;
        let mut stacked = Block::with_capacity(names.len(), batches.len()).columns;
        // Large batches come one to a job, and are not copied.
        let is_alone = batches.len() == 1;
        for &Members { start, size, key, info } in batches {
            let own =
                |column: &mut Column| if is_alone { std::mem::take(column) } else { column.copy(start..start + size) };
            let call = Call { seeds: &context.seeds(&[key]), outputs: wiring.outputs, batch: Some(info) };
            let made = wiring.apply(function, rows.iter_mut().map(own).collect(), &call);
            let made = made.map_err(|error| RowError { position: start, ..error })?;
            for (((mut column, out), padding), name) in
                made.into_iter().zip(&mut stacked).zip(&self.padding).zip(names.iter())
            {
                if is_alone && padding.is_none() && column.stack_in_place(&[column.len()]) {
                    *out = column;
                    continue;
                }
                let fault =
                    |(_, reason)| RowError { position: start, cause: format!("column {name:?} {reason}").into() };
                stack_into(out, &column, 0..column.len(), padding.as_ref()).map_err(fault)?;
            }
        }
        Ok(stacked)
    }
}

impl Step for Batch {
    fn label(&self) -> String {
        self.function.as_ref().map_or("batch".into(), |(function, _)| format!("batch({})", function.name()))
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let spread = if let BatchSize::Fixed(size) = self.size { Some(Spread::Batch(size as u64)) } else { None };
        let mut stream = inputs[0].by_position();
        stream.sized &= spread.is_some();
        stream.same_length &= spread.is_some();
        stream.same_items &= spread.is_some() && self.function.is_none();
        Properties {
            workload: if self.function.is_some() { Workload::UserCode } else { Workload::Native },
            orders_by_user_code: spread.is_none(),
            spread,
            ..Properties::new(stream, ResumeConstraint::Nothing)
        }
    }

    fn fingerprint(&self) -> Option<String> {
        let fixed = if let BatchSize::Fixed(_) = self.size { "fixed " } else { "" };
        Some(format!("batch {fixed}{}", self.drop_remainder))
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let size = match &self.size {
            BatchSize::Fixed(size) => BatchSize::Fixed(context.spread(*size as u64) as usize),
            chosen => chosen.clone(),
        };
        Ok(Box::new(Batches {
            stage: context.stage,
            input: context.input(0).open(epoch)?,
            size,
            drop_remainder: self.drop_remainder,
            next: BatchInfo { epoch: (self.epoch_number)(epoch), number: 0 },
        }))
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        let mut rows = Vec::new();
        let mut batches = Vec::with_capacity(items.len());
        for ItemPlan { key, content, .. } in items {
            let Content::Batch(mut members, info) = content else { unreachable!("a batch stage issues only batches") };
            batches.push(Members { start: rows.len(), size: members.len(), key, info });
            if rows.is_empty() { rows = members } else { rows.append(&mut members) }
        }
        let chunks = job.input_in_chunks(context, rows);
        job.add(context, chunks, move |context, chunks| self.stack(context, Block::concat(chunks), &batches))
    }
}

struct Batches {
    stage: usize,
    input: Box<dyn PlanStream>,
    size: BatchSize,
    drop_remainder: bool,
    next: BatchInfo,
}

impl Batches {
    fn next_size(&self) -> Result<usize> {
        match &self.size {
            BatchSize::Fixed(size) => Ok(*size),
            BatchSize::Chosen(choose) => {
                let size = choose(self.next).and_then(|size| if size > 0 { Ok(size) } else { Err("it gave 0".into()) });
                let origin = format!("batch {}", self.next.number);
                size.map_err(|cause| Error::Stage { stage: "the batch size function".into(), origin, cause })
            }
        }
    }
}

impl PlanStream for Batches {
    fn next(&mut self) -> Result<Option<ItemPlan>> {
        let Some(first) = self.input.next()? else { return Ok(None) };
        let size = self.next_size()?;
        let key = first.key;
        let mut rows = Vec::with_capacity(size.min(4096));
        rows.push(first);
        while rows.len() < size {
            match self.input.next()? {
                Some(row) => rows.try_reserve(1).map(|()| rows.push(row))?,
                None if self.drop_remainder => return Ok(None),
                None => break,
            }
        }
        let content = Content::Batch(rows, self.next);
        self.next.number += 1;
        Ok(Some(ItemPlan { stage: self.stage, key, content }))
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        let first = self.next.number;
        while self.next.number - first < count {
            check_interrupt()?;
            // Batches of one size are skipped all at once.
            let batches = if let BatchSize::Fixed(_) = self.size { count - (self.next.number - first) } else { 1 };
            if self.input.skip(1)? == 0 {
                break;
            }
            let size = self.next_size()? as u64;
            let wanted = batches.saturating_mul(size);
            let rows = 1 + self.input.skip(wanted - 1)?;
            self.next.number += if self.drop_remainder { rows / size } else { rows.div_ceil(size) };
            if rows < wanted {
                break;
            }
        }
        Ok(self.next.number - first)
    }

    fn cursor(&mut self) -> Result<Cursor> {
        Ok(Cursor::new([self.next.number], [self.input.cursor()?]))
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        [self.next.number] = cursor.at()?;
        self.input.seek(cursor.input(0)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Loader;
    use crate::testing::*;

    #[test]
    fn the_last_batch_is_short_or_left_out() {
        let batches = |drop_remainder| {
            let dataset = in_order(5).batch(Batching { drop_remainder, ..2.into() }).unwrap();
            rest(&mut Loader::new(&dataset, 0))
        };
        assert_eq!(batches(false), [vec![0, 1], vec![2, 3], vec![4]]);
        assert_eq!(batches(true), [[0, 1], [2, 3]]);
    }

    #[test]
    fn a_size_function_is_told_the_loaders_epoch_whatever_is_repeated() {
        let growing = in_order(4).batch(BatchSize::Chosen(Arc::new(|info| Ok(1 + info.epoch as usize)))).unwrap();
        let mut loader = Loader::new(&growing.repeat(Some(3)), 0);
        assert_eq!([(); 2].map(|()| rest(&mut loader).len()), [12, 6]);
    }

    #[test]
    fn rows_of_other_shapes_are_refused_with_their_row() {
        let ragged = mapped(&in_order(40), |id, _| vec![0; 1 + usize::from(id[0] == 33)]);
        assert!(failure(&ragged.batch(40).unwrap()).contains("on row 33"));
    }
}
