//! Which columns a user's function takes, and how its outputs join the others.

use std::sync::Arc;

use crate::plan::distinct;
use crate::{Call, Column, Dataset, Function, Result, RowError};

/// Where an output column of a step comes from.
#[derive(Clone, Copy)]
enum Slot {
    Kept(usize),
    Made(usize),
}

pub(crate) struct Wiring {
    inputs: Vec<usize>,
    outputs: usize,
    slots: Vec<Slot>,
    /// The names of all the columns afterwards.
    pub columns: Arc<[String]>,
}

impl Wiring {
    /// With as many outputs as inputs, each takes its input's place. Otherwise the outputs come first.
    pub fn new(dataset: &Dataset, inputs: &[impl AsRef<str>], outputs: &[impl AsRef<str>]) -> Result<Self> {
        let inputs = dataset.positions(inputs)?;
        let slot = |column| inputs.iter().position(|&input| input == column).map_or(Slot::Kept(column), Slot::Made);
        let mut slots: Vec<Slot> = (0..dataset.columns.len()).map(slot).collect();
        if inputs.len() != outputs.len() {
            slots.retain(|slot| matches!(slot, Slot::Kept(_)));
            slots.splice(..0, (0..outputs.len()).map(Slot::Made));
        }
        let name = |slot: &Slot| match *slot {
            Slot::Kept(column) => dataset.columns[column].clone(),
            Slot::Made(output) => outputs[output].as_ref().to_owned(),
        };
        let columns = distinct(slots.iter().map(name).collect())?;
        Ok(Self { inputs, outputs: outputs.len(), slots, columns })
    }

    /// Calls a function on its columns, and puts what it makes among the others.
    pub fn apply(
        &self,
        function: &dyn Function,
        mut columns: Vec<Column>,
        call: &Call<'_>,
    ) -> Result<Vec<Column>, RowError> {
        let inputs = self.inputs.iter().map(|&column| std::mem::take(&mut columns[column])).collect();
        let mut made = checked_call(function, inputs, call, self.outputs)?;
        let take = |slot: &Slot| match *slot {
            Slot::Kept(column) => std::mem::take(&mut columns[column]),
            Slot::Made(output) => std::mem::take(&mut made[output]),
        };
        Ok(self.slots.iter().map(take).collect())
    }
}

/// Calls a function, which must give `outputs` columns that are not empty, and outside batches one tensor a row.
pub(crate) fn checked_call(
    function: &dyn Function,
    inputs: Vec<Column>,
    call: &Call<'_>,
    outputs: usize,
) -> Result<Vec<Column>, RowError> {
    let made = function.call(inputs, call)?;
    let is_whole =
        |column: &Column| if call.batch.is_some() { !column.is_empty() } else { column.len() == call.seeds.len() };
    let cause = if made.len() != outputs {
        format!("it gave {} columns where {outputs} were expected; name them all in output_columns", made.len())
    } else if !made.iter().all(is_whole) {
        "it gave a column with too few or too many rows".into()
    } else {
        return Ok(made);
    };
    Err(RowError { position: 0, cause: cause.into() })
}
