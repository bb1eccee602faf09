//! Where a stream of item plans is within its epoch.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A step's own numbers, and the cursors of the inputs that it has open.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    at: Vec<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    inputs: Vec<Cursor>,
}

impl Cursor {
    pub fn new<const N: usize>(at: [u64; N], inputs: impl IntoIterator<Item = Self>) -> Self {
        Self { at: at.into(), inputs: inputs.into_iter().collect() }
    }

    pub fn at<const N: usize>(&self) -> Result<[u64; N]> {
        self.at.as_slice().try_into().map_err(|_| Error::changed_state())
    }

    pub fn input(&self, number: usize) -> Result<&Self> {
        self.inputs.get(number).ok_or_else(Error::changed_state)
    }

    pub fn has_inputs(&self) -> bool {
        !self.inputs.is_empty()
    }
}
