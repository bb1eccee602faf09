//! What an order depends on beside its samplers.

use std::num::NonZeroU64;

use super::records::RecordFiles;
use crate::random::derive;

/// MindSpore orders each of these kinds of source in a way of its own, and so do we.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SourceKind {
    MindRecord,
    /// Any other whose rows are read by number, such as a folder of images or a Python object.
    Indexed,
    Records(RecordFiles),
}

/// What a source says about its order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OrderRules {
    pub kind: SourceKind,
    /// How the rows of shuffled blocks are mixed, if they are.
    pub window: Option<Window>,
    /// Whether the source itself tells which of the rows from a custom sampler exist.
    pub takes_any_row: bool,
}

/// The runs of consecutive rows that are in memory at once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub runs: NonZeroU64,
    pub run_rows: NonZeroU64,
}

/// One epoch of one sampler.
#[derive(Clone, Copy)]
pub(crate) struct Epoch<'a> {
    pub number: u64,
    pub seed: u32,
    /// The number of rows in each file that it picks from.
    pub files: &'a [u64],
    pub rules: OrderRules,
}

impl Epoch<'_> {
    pub fn rows(&self) -> u64 {
        self.files.iter().sum()
    }

    /// From which its draws derive.
    pub(super) fn key(&self) -> u64 {
        derive(self.seed.into(), self.number)
    }

    /// The same for a sampler that picks from what another gives.
    pub(super) fn after<'a>(&self, rows: &'a u64) -> Epoch<'a> {
        let kind = if self.rules.kind == SourceKind::MindRecord { SourceKind::MindRecord } else { SourceKind::Indexed };
        let rules = OrderRules { kind, window: None, takes_any_row: false };
        Epoch { number: self.number, seed: self.seed, files: std::slice::from_ref(rows), rules }
    }
}
