//! The settings of packing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::plan::owned;
use crate::{Error, Result};

const MAX_LENGTH: usize = 1 << 28;

/// How rows become packs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PackMode {
    /// The rows form a ring in their stored order, which is cut into windows.
    Cut,
    /// Each row lies whole in one pack, and the room that is left is padding.
    Whole,
}

/// What [`PackMode::Whole`] does with a row that is longer than a pack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TooLong {
    /// It is an error.
    Raise,
    /// It is left out.
    Drop,
    /// Its end is left out.
    Truncate,
    /// It is cut into several pieces.
    Split,
}

/// The settings of [`Dataset::pack`](crate::Dataset::pack).
///
/// A column's name tells whether it holds tokens (`input_ids`), labels (`labels`, `targets`) or a mask (`attention_mask`).
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Packing {
    /// Arrays of one axis, which are equally long in each row. Other columns are left out.
    pub columns: Vec<String>,
    /// The tokens of a pack.
    pub length: usize,
    /// How rows become packs.
    pub mode: PackMode,
    /// How many of a pack's last tokens serve only as targets. When cutting, the next window starts with them.
    pub overlap: usize,
    /// The token that is put after each row that does not end in it already. Labels get it unless their last one is
    /// ignored, and masks repeat their last value.
    pub eos_token: Option<f64>,
    /// What follows each row in these columns, whatever they hold.
    pub eos: BTreeMap<String, f64>,
    /// The padding of the columns of tokens. Labels are padded with -100, and all else with 0.
    pub pad_token: f64,
    /// The padding of these columns, whatever they hold.
    pub pad: BTreeMap<String, f64>,
    /// The columns in which each piece's first value becomes the padding, beside labels and masks of the loss.
    /// An empty list leaves those too as they are.
    pub mask_first: Option<Vec<String>>,
    /// The entries of `actual_seq_len`. By default it is the least multiple of 128 that is enough for every pack.
    pub segments: Option<usize>,
    /// What happens to a row that no pack holds whole.
    pub too_long: TooLong,
}

impl Packing {
    /// With no overlap or end token, and an error for a row that is too long.
    pub fn new(columns: &[impl AsRef<str>], length: usize, mode: PackMode) -> Self {
        Self {
            columns: owned(columns),
            length,
            mode,
            overlap: 0,
            eos_token: None,
            eos: BTreeMap::new(),
            pad_token: 0.0,
            pad: BTreeMap::new(),
            mask_first: None,
            segments: None,
            too_long: TooLong::Raise,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let mut named = self.eos.keys().chain(self.pad.keys()).chain(self.mask_first.iter().flatten());
        let least_segments = if self.mode == PackMode::Whole { 2 } else { 1 };
        Err(Error::Plan(if self.columns.is_empty() {
            "pack needs at least one column".into()
        } else if let Some(name) = named.find(|name| !self.columns.contains(name)) {
            format!("column {name:?} is not packed; the packed ones are {:?}", self.columns)
        } else if self.eos_token.is_none() && !(self.eos.is_empty() || self.eos.len() == self.columns.len()) {
            format!("eos needs a value for each of {:?}, or else one token for all", self.columns)
        } else if !(self.overlap < self.length && self.length <= MAX_LENGTH) {
            format!("the length of a pack must be above the overlap of {}, and at most {MAX_LENGTH}", self.overlap)
        } else if self.segments.is_some_and(|segments| !(least_segments..=MAX_LENGTH).contains(&segments)) {
            format!("segments must be from {least_segments} to {MAX_LENGTH}")
        } else {
            return Ok(());
        }))
    }

    pub(super) fn stride(&self) -> usize {
        self.length - self.overlap
    }

    /// The tokens that are added to a row that has no end token yet.
    pub(crate) fn gap(&self) -> u64 {
        u64::from(self.eos_token.is_some() || !self.eos.is_empty())
    }
}
