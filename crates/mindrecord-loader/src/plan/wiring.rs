//! Which columns a user's function takes, and how its outputs join the others.

use super::Columns;
use crate::{Call, Column, Function, Result, RowError};

/// Where an output column of a step comes from.
#[derive(Clone, Copy)]
enum Provenance {
    Kept(usize),
    Made(usize),
}

pub(crate) struct Wiring {
    inputs: Vec<usize>,
    provenances: Vec<Provenance>,
    /// How many columns the function makes.
    pub outputs: usize,
    /// All the columns afterwards.
    pub columns: Columns,
}

impl Wiring {
    /// With as many outputs as inputs, each takes its input's place. Otherwise the outputs come first.
    pub fn new(before: &Columns, inputs: &[impl AsRef<str>], outputs: &[impl AsRef<str>]) -> Result<Self> {
        let inputs = before.positions(inputs)?;
        let mut provenances: Vec<_> = (0..before.len()).map(Provenance::Kept).collect();
        inputs.iter().enumerate().for_each(|(number, &column)| provenances[column] = Provenance::Made(number));
        // A function of the label alone probably renumbers it. A function of several columns usually passes it through.
        let hands_on = |name: &str| inputs.len() > 1 && outputs.iter().any(|output| output.as_ref() == name);
        let is_input = |name: &str| inputs.iter().any(|&column| before.names[column] == name);
        let mut classes = before.classes.renamed(|name| (!is_input(name) || hands_on(name)).then(|| name.into()));
        inputs.iter().for_each(|&column| classes.mark_derived(&before.names[column]));
        if inputs.len() != outputs.len() {
            provenances.retain(|provenance| matches!(provenance, Provenance::Kept(_)));
            provenances.splice(..0, (0..outputs.len()).map(Provenance::Made));
        }
        let name = |provenance: &Provenance| match *provenance {
            Provenance::Kept(column) => before.names[column].clone(),
            Provenance::Made(output) => outputs[output].as_ref().to_owned(),
        };
        let columns = Columns::new(provenances.iter().map(name).collect(), classes)?;
        Ok(Self { inputs, provenances, outputs: outputs.len(), columns })
    }

    /// Calls a function on its columns, and puts what it makes among the others.
    pub fn apply(
        &self,
        function: &dyn Function,
        columns: Vec<Column>,
        call: &Call<'_>,
    ) -> Result<Vec<Column>, RowError> {
        self.replace(columns, |inputs| checked_call(function, inputs, call))
    }

    /// Replaces the inputs with the outputs that `make` makes of them.
    pub fn replace(
        &self,
        mut columns: Vec<Column>,
        make: impl FnOnce(Vec<Column>) -> Result<Vec<Column>, RowError>,
    ) -> Result<Vec<Column>, RowError> {
        let mut made = make(self.inputs.iter().map(|&column| std::mem::take(&mut columns[column])).collect())?;
        let take = |provenance: &Provenance| match *provenance {
            Provenance::Kept(column) => std::mem::take(&mut columns[column]),
            Provenance::Made(output) => std::mem::take(&mut made[output]),
        };
        Ok(self.provenances.iter().map(take).collect())
    }
}

/// Calls a function, which must give its columns, none of them empty, and outside batches one tensor a row.
pub(crate) fn checked_call(
    function: &dyn Function,
    inputs: Vec<Column>,
    call: &Call<'_>,
) -> Result<Vec<Column>, RowError> {
    let made = function.call(inputs, call)?;
    let is_whole =
        |column: &Column| if call.batch.is_some() { !column.is_empty() } else { column.len() == call.seeds.len() };
    let cause = if made.len() != call.outputs {
        format!("it gave {} columns where {} were expected; name them all in output_columns", made.len(), call.outputs)
    } else if !made.iter().all(is_whole) {
        "it gave a column with too few or too many rows".into()
    } else {
        return Ok(made);
    };
    Err(RowError { position: 0, cause: cause.into() })
}
