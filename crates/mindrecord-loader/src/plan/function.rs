//! Steps that users write.

use crate::{Column, RowError};

/// A function of the user's, for `map`, `filter` or a batch. It is given many rows at a time.
pub trait Function: Send + Sync {
    /// What messages call it.
    fn name(&self) -> String;

    /// Makes output columns from input columns. For `map` each needs a tensor for every row, and for `filter`
    /// there is one, of booleans. For a batch the inputs are its rows, and the outputs are stacked.
    fn call(&self, inputs: Vec<Column>, call: &Call<'_>) -> Result<Vec<Column>, RowError>;
}

/// What a [`Function`] is told about its rows.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// A seed for each row, or one for a batch. It depends only on the loader's seed, the epoch and the position.
    pub seeds: &'a [u64],
    /// How many columns it must make.
    pub outputs: usize,
    /// Which batch it is, for a function of a batch.
    pub batch: Option<BatchInfo>,
}

impl<'a> Call<'a> {
    pub(crate) fn of_rows(seeds: &'a [u64], outputs: usize) -> Self {
        Self { seeds, outputs, batch: None }
    }
}

/// Where a batch is in the stream. Both numbers count from 0.
#[derive(Clone, Copy, Debug)]
pub struct BatchInfo {
    /// The epoch of the loader, in which a repeat may make several passes over the batches.
    pub epoch: u64,
    /// The batch's number within its pass.
    pub number: u64,
}
