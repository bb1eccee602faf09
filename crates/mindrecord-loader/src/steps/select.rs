//! Keeping, ordering and renaming columns.

use super::{Flow, Needs, Properties, Step, Version};
use crate::block::Block;
use crate::engine::{Job, Pass, Site, Ticket, Tickets};
use crate::plan::owned;
use crate::wiring::Wiring;
use crate::{Dataset, Error, Result};

pub(super) struct Select {
    label: &'static str,
    pub positions: Vec<usize>,
}

impl Dataset {
    /// Keeps these columns, in this order.
    pub fn project(&self, names: &[impl AsRef<str>]) -> Result<Self> {
        let step = Select { label: "project", positions: self.positions(names)? };
        Ok(Self { columns: owned(names).into(), ..self.then(step) })
    }

    /// Gives each column of `from` the name at its position in `to`.
    pub fn rename(&self, from: &[impl AsRef<str>], to: &[impl AsRef<str>]) -> Result<Self> {
        if from.len() != to.len() {
            return Err(Error::Plan(format!("{} columns cannot get {} names", from.len(), to.len())));
        }
        let step = Select { label: "rename", positions: (0..self.columns.len()).collect() };
        Ok(Self { columns: Wiring::new(self, from, to)?.columns, ..self.then(step) })
    }
}

impl Step for Select {
    fn label(&self) -> String {
        self.label.into()
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        Properties::new(inputs[0], Needs::Nothing)
    }

    fn outline(&self, _: Version) -> Option<String> {
        None
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        site.input(0, pass)
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        let Block { mut columns, origins } = job.input(stage, tickets)?;
        let columns = self.positions.iter().map(|&column| std::mem::take(&mut columns[column])).collect();
        Ok(Block { columns, origins })
    }
}
