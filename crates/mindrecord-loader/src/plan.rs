//! A pipeline as a tree of operations. Building one reads nothing.

use std::ops::Range;
use std::sync::Arc;

use crate::transforms::{Chain, Transform};
use crate::{BatchSize, Batching, Error, Function, Padding, Result, Sampler, Source, Stream};

/// Where an output column of a step comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Slot {
    Kept(usize),
    Made(usize),
}

/// Which columns a function takes, and how its outputs join the others.
#[derive(Clone)]
pub(crate) struct Wiring {
    pub inputs: Vec<usize>,
    pub outputs: usize,
    pub slots: Vec<Slot>,
}

#[derive(Clone)]
pub(crate) enum Op {
    Source {
        source: Arc<dyn Source>,
        files: Arc<[u64]>,
        samplers: Arc<[Sampler]>,
    },
    Stream(Arc<dyn Stream>),
    /// Leaves out the rows that its source, which is its input, finds damaged.
    SkipDamaged,
    Transform {
        column: usize,
        chain: Chain,
    },
    Map {
        function: Arc<dyn Function>,
        wiring: Wiring,
    },
    Filter {
        function: Arc<dyn Function>,
        inputs: Vec<usize>,
    },
    Batch {
        size: BatchSize,
        drop_remainder: bool,
        padding: Vec<Option<Padding>>,
        function: Option<(Arc<dyn Function>, Wiring)>,
    },
    Select(Vec<usize>),
    Repeat(Option<u64>),
    Shuffle(usize),
    Skip(u64),
    Take(u64),
    Part(Part),
    Concat,
    Zip,
}

/// A fixed part of a dataset's rows, for [`Dataset::part`].
#[derive(Clone, Debug, serde::Serialize)]
pub struct Part {
    /// The number of rows in the whole.
    pub total: u64,
    /// The numbers of the rows to take.
    pub ranges: Vec<Range<u64>>,
    /// Whether rows get their numbers at random, and not in order.
    pub randomize: bool,
    /// Fixes the order of the whole, and the numbers. Parts with the same seed and other ranges share no row.
    pub seed: u32,
}

/// A pipeline. Each method returns a longer one and leaves this one as it is; [`Loader`](crate::Loader) runs it.
#[derive(Clone)]
pub struct Dataset {
    pub(crate) op: Op,
    pub(crate) inputs: Arc<[Dataset]>,
    pub(crate) columns: Arc<[String]>,
    /// The most threads that may work in this step, if it says.
    pub(crate) workers: Option<usize>,
}

fn distinct(columns: Vec<String>) -> Result<Arc<[String]>> {
    match columns.iter().enumerate().find(|(position, name)| columns[..*position].contains(name)) {
        Some((_, name)) => Err(Error::Plan(format!("two columns would be called {name:?}; rename one"))),
        None => Ok(columns.into()),
    }
}

fn owned(names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| name.as_ref().to_owned()).collect()
}

impl Dataset {
    /// The rows of `source` that `samplers` pick; with none, all in order.
    pub fn from_source(source: Arc<dyn Source>, samplers: Vec<Sampler>) -> Result<Self> {
        samplers.iter().try_for_each(Sampler::check)?;
        let (columns, files) = (distinct(source.columns())?, source.files().into());
        Ok(Self {
            op: Op::Source { source, files, samplers: samplers.into() },
            inputs: [].into(),
            columns,
            workers: None,
        })
    }

    /// The rows of `stream`, in its order.
    pub fn from_stream(stream: Arc<dyn Stream>) -> Result<Self> {
        Ok(Self { columns: distinct(stream.columns())?, op: Op::Stream(stream), inputs: [].into(), workers: None })
    }

    fn then(&self, op: Op) -> Self {
        Self { op, inputs: [self.clone()].into(), columns: self.columns.clone(), workers: None }
    }

    /// The names of the columns, in order.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    fn position(&self, name: &str) -> Result<usize> {
        let position = self.columns.iter().position(|column| column == name);
        position.ok_or_else(|| Error::Plan(format!("there is no column {name:?}; the columns are {:?}", self.columns)))
    }

    fn positions(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        distinct(owned(names))?.iter().map(|name| self.position(name)).collect()
    }

    /// With as many outputs as inputs, each takes its input's place. Otherwise the outputs come first.
    fn wire(&self, inputs: &[impl AsRef<str>], outputs: &[impl AsRef<str>]) -> Result<(Wiring, Arc<[String]>)> {
        let inputs = self.positions(inputs)?;
        let slot = |column| inputs.iter().position(|&input| input == column).map_or(Slot::Kept(column), Slot::Made);
        let mut slots: Vec<Slot> = (0..self.columns.len()).map(slot).collect();
        if inputs.len() != outputs.len() {
            slots.retain(|slot| matches!(slot, Slot::Kept(_)));
            slots.splice(..0, (0..outputs.len()).map(Slot::Made));
        }
        let name = |slot: &Slot| match *slot {
            Slot::Kept(column) => self.columns[column].clone(),
            Slot::Made(output) => outputs[output].as_ref().to_owned(),
        };
        let columns = distinct(slots.iter().map(name).collect())?;
        Ok((Wiring { inputs, outputs: outputs.len(), slots }, columns))
    }

    /// Lets this many threads work in the last step. A pipeline has as many as its steps' largest number, at most
    /// one for each core. With 1, a function or source sees its rows in order.
    pub fn with_workers(mut self, workers: usize) -> Self {
        let fused = matches!(self.op, Op::Transform { .. }).then_some(self.workers).flatten();
        self.workers = Some(workers.max(fused.unwrap_or(1)));
        self
    }

    /// Goes on past the rows of a source that are damaged; [`Loader::skipped`](crate::Loader::skipped) lists them.
    /// Sizes are then upper bounds, and resuming reads the epoch's earlier rows again.
    pub fn skip_damaged(&self) -> Result<Self> {
        match self.op {
            Op::Source { .. } => Ok(self.then(Op::SkipDamaged)),
            _ => Err(Error::Plan("damaged rows can be skipped only right after their source".into())),
        }
    }

    /// Applies built-in transforms to a column. Consecutive calls on one column run as one pass.
    pub fn transform(&self, name: &str, transforms: Vec<Transform>) -> Result<Self> {
        let column = self.position(name)?;
        Ok(match &self.op {
            Op::Transform { column: last, chain } if *last == column => {
                let chain = Chain::new([chain.transforms(), &transforms].concat())?;
                Self { op: Op::Transform { column, chain }, ..self.clone() }
            }
            _ => self.then(Op::Transform { column, chain: Chain::new(transforms)? }),
        })
    }

    /// Replaces the columns `inputs` with the `outputs` that a function makes of them.
    pub fn map(
        &self,
        function: Arc<dyn Function>,
        inputs: &[impl AsRef<str>],
        outputs: &[impl AsRef<str>],
    ) -> Result<Self> {
        let (wiring, columns) = self.wire(inputs, outputs)?;
        Ok(Self { columns, ..self.then(Op::Map { function, wiring }) })
    }

    /// Keeps the rows for which a function of these columns is true. Resuming runs it again on the epoch so far.
    pub fn filter(&self, function: Arc<dyn Function>, inputs: &[impl AsRef<str>]) -> Result<Self> {
        Ok(self.then(Op::Filter { function, inputs: self.positions(inputs)? }))
    }

    /// Stacks rows on a new first axis. A number stands for plain batches of that size.
    pub fn batch(&self, batching: impl Into<Batching>) -> Result<Self> {
        let Batching { size, drop_remainder, padding: padded, function } = batching.into();
        if matches!(size, BatchSize::Fixed(0)) {
            return Err(Error::Plan("a batch needs at least one row".into()));
        }
        let wired =
            function.map(|(function, inputs, outputs)| self.wire(&inputs, &outputs).map(|wired| (function, wired)));
        let (function, columns) = match wired.transpose()? {
            Some((function, (wiring, columns))) => (Some((function, wiring)), columns),
            None => (None, self.columns.clone()),
        };
        let (renamed, mut padding) = (Self { columns, ..self.clone() }, Vec::new());
        padding.resize(renamed.columns.len(), None);
        for (name, how) in padded {
            padding[renamed.position(&name)?] = Some(how);
        }
        Ok(Self { columns: renamed.columns, ..self.then(Op::Batch { size, drop_remainder, padding, function }) })
    }

    /// Keeps these columns, in this order.
    pub fn project(&self, names: &[impl AsRef<str>]) -> Result<Self> {
        Ok(Self { columns: owned(names).into(), ..self.then(Op::Select(self.positions(names)?)) })
    }

    /// Gives each column of `from` the name at its position in `to`.
    pub fn rename(&self, from: &[impl AsRef<str>], to: &[impl AsRef<str>]) -> Result<Self> {
        if from.len() != to.len() {
            return Err(Error::Plan(format!("{} columns cannot get {} names", from.len(), to.len())));
        }
        Ok(Self { columns: self.wire(from, to)?.1, ..self.then(Op::Select((0..self.columns.len()).collect())) })
    }

    /// Makes one epoch of this many, or with `None` of endlessly many.
    pub fn repeat(&self, count: Option<u64>) -> Self {
        self.then(Op::Repeat(count))
    }

    /// Shuffles through a buffer of this many rows. The buffer holds row numbers wherever rows can be read by number.
    pub fn shuffle(&self, buffer: usize) -> Self {
        self.then(Op::Shuffle(buffer.max(1)))
    }

    /// Leaves out the first rows of each epoch.
    pub fn skip(&self, count: u64) -> Self {
        self.then(Op::Skip(count))
    }

    /// Ends each epoch after this many rows.
    pub fn take(&self, count: u64) -> Self {
        self.then(Op::Take(count))
    }

    /// The same part of the rows in every epoch, even if this dataset is shuffled. They are shuffled if it is, or
    /// if the part is random.
    pub fn part(&self, part: Part) -> Self {
        /// Rows of a stream are held whole.
        const STREAM_BUFFER: usize = 10_000;
        let random = |dataset: &Self| match &dataset.op {
            Op::Source { samplers, .. } => samplers.iter().any(Sampler::is_random),
            op => matches!(op, Op::Shuffle(_)),
        };
        let (shuffled, chosen) = (part.randomize || self.any(&random), self.then(Op::Part(part)));
        if shuffled { chosen.shuffle(if self.is_lazy() { usize::MAX } else { STREAM_BUFFER }) } else { chosen }
    }

    /// The rows of each dataset in turn. They need the same columns in the same order.
    pub fn concat(datasets: &[Self]) -> Result<Self> {
        let joined = Self::join(Op::Concat, datasets, datasets.first().map(|first| first.columns.clone()))?;
        match datasets.iter().find(|other| other.columns != joined.columns) {
            Some(other) => Err(Error::Plan(format!(
                "columns {:?} cannot follow columns {:?}; use project or rename to make them the same",
                other.columns, joined.columns
            ))),
            None => Ok(joined),
        }
    }

    /// The columns of all the datasets side by side, as far as the shortest goes.
    pub fn zip(datasets: &[Self]) -> Result<Self> {
        let columns = distinct(datasets.iter().flat_map(|dataset| dataset.columns.iter().cloned()).collect())?;
        Self::join(Op::Zip, datasets, (!datasets.is_empty()).then_some(columns))
    }

    fn join(op: Op, datasets: &[Self], columns: Option<Arc<[String]>>) -> Result<Self> {
        let columns = columns.ok_or_else(|| Error::Plan("at least one dataset is needed".into()))?;
        Ok(Self { op, inputs: datasets.into(), columns, workers: None })
    }

    /// Whether `test` holds for this step or any before it.
    pub(crate) fn any(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || self.inputs.iter().any(|input| input.any(test))
    }

    /// Whether the rows of an epoch are known without reading any.
    pub(crate) fn is_lazy(&self) -> bool {
        !self.any(&|step| matches!(step.op, Op::Stream(_) | Op::Filter { .. } | Op::SkipDamaged))
    }

    pub(crate) fn is_endless(&self) -> bool {
        match self.op {
            Op::Repeat(None) => true,
            Op::Take(_) | Op::Part(_) => false,
            Op::Zip => self.inputs.iter().all(Self::is_endless),
            _ => self.inputs.iter().any(Self::is_endless),
        }
    }
}
