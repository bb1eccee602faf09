//! What a pipeline is: a tree of steps. Building one reads no row.

mod classes;
mod function;
mod properties;
mod ranks;
mod spec;
mod step;
mod wiring;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use classes::Classes;
pub use function::{BatchInfo, Call, Function};
pub(crate) use properties::{KeptRows, Properties, ResumeConstraint, Spread, StreamProperties, Workload};
pub(crate) use ranks::Distribution;
pub use ranks::Rank;
pub(crate) use spec::{Attached, Attachments, PrebuiltSpec, StepSpec};
pub use spec::{Attachment, Progress};
pub(crate) use step::Step;
pub(crate) use wiring::{Wiring, checked_call};

use crate::{Error, Result};

/// A pipeline. Each method returns a longer one and leaves this one as it is; [`Loader`](crate::Loader) runs it.
#[derive(Clone)]
pub struct Dataset {
    pub(crate) step: Arc<dyn Step>,
    pub(crate) inputs: Arc<[Dataset]>,
    pub(crate) columns: Columns,
    pub(crate) properties: Properties,
    /// The most threads that may work in this step, if it says.
    pub(crate) workers: Option<usize>,
}

/// The columns that leave a step.
#[derive(Clone)]
pub(crate) struct Columns {
    pub names: Arc<[String]>,
    pub classes: Classes,
    positions: Arc<HashMap<String, usize>>,
}

impl Columns {
    pub fn new(names: Vec<String>, classes: Classes) -> Result<Self> {
        let mut positions = HashMap::with_capacity(names.len());
        for (position, name) in names.iter().enumerate() {
            if positions.insert(name.clone(), position).is_some() {
                return Err(Error::Plan(format!("two columns would be called {name:?}; rename one")));
            }
        }
        let classes = classes.renamed(|name| positions.contains_key(name).then(|| name.into()));
        Ok(Self { names: names.into(), classes, positions: positions.into() })
    }

    /// The columns of datasets whose rows follow each other. `describe` says what messages call each dataset.
    pub fn common(datasets: &[Dataset], describe: impl Fn(usize) -> String) -> Result<Self> {
        let first = &datasets.first().ok_or_else(|| Error::Plan("at least one dataset is needed".into()))?.columns;
        if let Some(other) = datasets.iter().find(|other| other.columns.names != first.names) {
            return Err(Error::Plan(format!(
                "columns {:?} cannot follow columns {:?}; use project or rename to make them the same",
                other.columns.names, first.names
            )));
        }
        let classes = Classes::agreed(datasets.iter().map(|dataset| &dataset.columns.classes), describe)?;
        Ok(Self { classes, ..first.clone() })
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn position(&self, name: &str) -> Result<usize> {
        let missing = || Error::Plan(format!("there is no column {name:?}; the columns are {:?}", self.names));
        self.positions.get(name).copied().ok_or_else(missing)
    }

    /// The positions of columns, of which none may be named twice.
    pub fn positions(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        Self::new(owned(names), Classes::default())?.names.iter().map(|name| self.position(name)).collect()
    }
}

pub(crate) fn owned(names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| name.as_ref().to_owned()).collect()
}

impl Dataset {
    pub(crate) fn new(step: Arc<dyn Step>, inputs: &[Self], columns: Columns) -> Self {
        let properties = step.properties(&inputs.iter().map(Self::stream).collect::<Vec<_>>());
        Self { step, inputs: inputs.into(), columns, properties, workers: None }
    }

    /// Adds a step that keeps the columns.
    pub(crate) fn then(&self, step: impl Step) -> Self {
        self.then_with_columns(step, self.columns.clone())
    }

    pub(crate) fn then_with_columns(&self, step: impl Step, columns: Columns) -> Self {
        Self::new(Arc::new(step), std::slice::from_ref(self), columns)
    }

    /// The same last step, after other inputs.
    pub(crate) fn with_inputs(&self, inputs: &[Self]) -> Self {
        Self { workers: self.workers, ..Self::new(self.step.clone(), inputs, self.columns.clone()) }
    }

    /// The same last step, after inputs that have each been changed.
    pub(crate) fn map_inputs(&self, change: impl FnMut(&Self) -> Result<Self>) -> Result<Self> {
        Ok(self.with_inputs(&self.inputs.iter().map(change).collect::<Result<Vec<_>>>()?))
    }

    /// Another last step in the place of this one.
    pub(crate) fn with_step(&self, step: impl Step) -> Self {
        Self { workers: self.workers, ..Self::new(Arc::new(step), &self.inputs, self.columns.clone()) }
    }

    /// The pipeline up to each of its steps, each before its inputs.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|dataset| pending.extend(dataset.inputs.iter().rev())))
    }

    pub(crate) fn stream(&self) -> StreamProperties {
        self.properties.stream
    }

    /// The names of the columns, in order.
    pub fn columns(&self) -> &[String] {
        &self.columns.names
    }

    /// The name of each class of a column of labels, by its number. It is empty if they are unknown.
    pub fn class_names(&self, column: &str) -> &[String] {
        self.columns.classes.of(column)
    }

    /// Lets up to this many threads work in the last step, whatever the other steps have. By default a step may use
    /// this rank's share of the cores. With 1, a function or source stays on one thread and sees its rows in order.
    pub fn with_workers(self, workers: usize) -> Self {
        self.step.with_workers(&self, workers.max(1))
    }

    pub(crate) fn with_optional_workers(self, workers: Option<usize>) -> Self {
        workers.into_iter().fold(self, Self::with_workers)
    }

    /// Whether the [`size`](Self::size) is found without reading a row or running a function.
    pub fn is_sized(&self) -> bool {
        self.stream().sized
    }

    /// Whether all epochs have one length, and any position in them is reached without reading a row.
    pub fn can_seek(&self) -> bool {
        self.stream().is_steady()
    }

    /// Whether the order differs from epoch to epoch.
    pub fn is_shuffled(&self) -> bool {
        self.stream().shuffled
    }

    /// What the last step found out when it was built, such as the counts of a [`pack`](Self::pack).
    pub fn summary(&self) -> serde_json::Value {
        self.step.summary()
    }
}
