//! A user's function of each row.

use std::sync::Arc;

use super::{Flow, Needs, Properties, Step, Version};
use crate::block::Block;
use crate::engine::{Job, Pass, Site, Ticket, Tickets};
use crate::wiring::Wiring;
use crate::{Call, Dataset, Function, Result};

struct Map {
    function: Arc<dyn Function>,
    wiring: Wiring,
}

impl Dataset {
    /// Replaces the columns `inputs` with the `outputs` that a function makes of them.
    pub fn map(
        &self,
        function: Arc<dyn Function>,
        inputs: &[impl AsRef<str>],
        outputs: &[impl AsRef<str>],
    ) -> Result<Self> {
        let wiring = Wiring::new(self, inputs, outputs)?;
        Ok(Self { columns: wiring.columns.clone(), ..self.then(Map { function, wiring }) })
    }
}

impl Step for Map {
    fn label(&self) -> String {
        format!("map({})", self.function.name())
    }

    /// The function gets a seed for each row, so its results may differ between passes.
    fn properties(&self, inputs: &[Flow]) -> Properties {
        Properties { runs_user_code: true, ..Properties::new(Flow { same_items: false, ..inputs[0] }, Needs::Nothing) }
    }

    fn outline(&self, _: Version) -> Option<String> {
        None
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        site.input(0, pass)
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        let seeds = job.seeds(stage, &tickets);
        let (Block { columns, origins }, call) = (job.input(stage, tickets)?, Call { seeds: &seeds, batch: None });
        let made = job.in_turn(stage, || self.wiring.apply(self.function.as_ref(), columns, &call));
        Ok(Block { columns: made.map_err(|error| job.blame(stage, &origins, error))?, origins })
    }
}
