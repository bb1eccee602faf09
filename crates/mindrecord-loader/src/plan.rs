//! Building a pipeline, which reads nothing.

use std::any::Any;
use std::sync::Arc;

use crate::engine::{Dataset, Flow, Step};
use crate::{Error, Result};

pub(crate) fn distinct(columns: Vec<String>) -> Result<Arc<[String]>> {
    match columns.iter().enumerate().find(|(position, name)| columns[..*position].contains(name)) {
        Some((_, name)) => Err(Error::Plan(format!("two columns would be called {name:?}; rename one"))),
        None => Ok(columns.into()),
    }
}

pub(crate) fn owned(names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| name.as_ref().to_owned()).collect()
}

impl Dataset {
    pub(crate) fn new(step: Arc<dyn Step>, inputs: &[Self], columns: Arc<[String]>) -> Self {
        let properties = step.properties(&inputs.iter().map(Self::flow).collect::<Vec<_>>());
        Self { step, inputs: inputs.into(), columns, properties, workers: None, source: None }
    }

    /// Adds a step that keeps the columns.
    pub(crate) fn then(&self, step: impl Step) -> Self {
        Self::new(Arc::new(step), std::slice::from_ref(self), self.columns.clone())
    }

    /// The same last step after another input.
    pub(crate) fn after(&self, input: Self) -> Self {
        Self { workers: self.workers, ..Self::new(self.step.clone(), &[input], self.columns.clone()) }
    }

    pub(crate) fn flow(&self) -> Flow {
        self.properties.flow
    }

    /// The last step, if it is of this kind.
    pub(crate) fn last<S: Step>(&self) -> Option<&S> {
        (self.step.as_ref() as &dyn Any).downcast_ref()
    }

    /// The names of the columns, in order.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        let position = self.columns.iter().position(|column| column == name);
        position.ok_or_else(|| Error::Plan(format!("there is no column {name:?}; the columns are {:?}", self.columns)))
    }

    pub(crate) fn positions(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        distinct(owned(names))?.iter().map(|name| self.position(name)).collect()
    }

    /// Lets this many threads work in the last step. A pipeline has as many as its steps' largest number, at most
    /// one for each core. With 1, a function or source sees its rows in order.
    pub fn with_workers(self, workers: usize) -> Self {
        if self.is_sharded_source() || self.skips_images() {
            return self.after(self.inputs[0].clone().with_workers(workers));
        }
        let fused = self.workers.filter(|_| self.is_transform());
        Self { workers: Some(workers.max(fused.unwrap_or(1))), ..self }
    }
}
