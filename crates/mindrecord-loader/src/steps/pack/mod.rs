//! Rows of tokens, packed into sequences of one length. A pack follows from the seed, the epoch, its position and the
//! rows' lengths alone, so the step reads its rows itself and has no input.

mod documents;
mod fill;
mod recipes;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use documents::{Documents, Piece};
use fill::Extras;
use recipes::Recipes;
use serde::{Deserialize, Serialize};

use super::{Flow, Needs, Properties, Step, Version};
use crate::block::{Block, Origin};
use crate::engine::{Content, Job, Key, Numbered, Pass, Site, Ticket, Tickets, most_workers};
use crate::order::Permutation;
use crate::plan::{distinct, owned};
use crate::random::derive;
use crate::{Dataset, Error, Result, Rng};

const MAX_LENGTH: usize = 1 << 28;
/// Packs are read about this many tokens at a time, so that they are unpacked from the processor's cache.
const FETCH_TOKENS: usize = 32 << 10;

/// How rows become packs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PackMode {
    /// The rows form a ring in their stored order, which is cut into windows.
    Cut,
    /// Each row lies whole in one pack, and the room that is left is padding.
    Whole,
}

/// What [`PackMode::Whole`] does with a row that is longer than a pack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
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

/// The settings of [`Dataset::pack`].
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Packing {
    /// Arrays of one axis, which are equally long in each row. Other columns are left out.
    pub columns: Vec<String>,
    /// The tokens of a pack.
    pub length: usize,
    /// How rows become packs.
    pub mode: PackMode,
    /// How many of a pack's last tokens serve only as targets. When cutting, the next window starts with them.
    pub overlap: usize,
    /// What follows each row: for all columns, or for none.
    pub eos: BTreeMap<String, f64>,
    /// Each column's padding, by default 0.
    pub pad: BTreeMap<String, f64>,
    /// The columns in which each piece's first value becomes the padding.
    pub mask_first: Vec<String>,
    /// The entries of `actual_seq_len`.
    pub segments: usize,
    /// What happens to a row that no pack holds whole.
    pub too_long: TooLong,
}

impl Packing {
    /// With no overlap, end token or mask, 128 segments, and an error for a row that is too long.
    pub fn new(columns: &[impl AsRef<str>], length: usize, mode: PackMode) -> Self {
        let (columns, eos, pad) = (owned(columns), BTreeMap::new(), BTreeMap::new());
        Self {
            columns,
            length,
            mode,
            overlap: 0,
            eos,
            pad,
            mask_first: Vec::new(),
            segments: 128,
            too_long: TooLong::Raise,
        }
    }

    fn check(&self) -> Result<()> {
        let stranger =
            self.eos.keys().chain(self.pad.keys()).chain(&self.mask_first).find(|name| !self.columns.contains(name));
        let least_segments = if self.mode == PackMode::Whole { 2 } else { 1 };
        Err(Error::Plan(if self.columns.is_empty() {
            "pack needs at least one column".into()
        } else if let Some(name) = stranger {
            format!("column {name:?} is not packed; the packed ones are {:?}", self.columns)
        } else if !(self.eos.is_empty() || self.eos.len() == self.columns.len()) {
            format!("eos needs a value for each of {:?}", self.columns)
        } else if !(self.overlap < self.length && self.length <= MAX_LENGTH) {
            format!("the length of a pack must be above the overlap of {}, and at most {MAX_LENGTH}", self.overlap)
        } else if !(least_segments..=MAX_LENGTH).contains(&self.segments) {
            format!("segments must be from {least_segments} to {MAX_LENGTH}")
        } else {
            return Ok(());
        }))
    }

    fn stride(&self) -> usize {
        self.length - self.overlap
    }

    /// The tokens that are added to each row.
    fn gap(&self) -> u64 {
        u64::from(!self.eos.is_empty())
    }
}

/// What an epoch of [`Dataset::pack`] holds.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Packed {
    /// The rows that were given.
    pub rows: u64,
    /// Their tokens, end tokens included.
    pub tokens: u64,
    /// The packs.
    pub packs: u64,
    /// The rows that are longer than a pack, when packing whole.
    pub too_long: u64,
    /// The tokens that are in no pack: of rows that are too long, or after the last whole window.
    pub left_out: u64,
    /// The files whose rows were read for their lengths, since they store none.
    #[serde(skip)]
    pub scanned: Vec<PathBuf>,
}

pub(crate) struct Pack {
    packing: Packing,
    documents: Documents,
    extras: Vec<Extras>,
    /// None when cutting.
    recipes: Option<Recipes>,
    packed: Packed,
    flow: Flow,
}

impl Dataset {
    /// Packs rows of tokens into sequences, with `position_ids` and `actual_seq_len`. They are shuffled if the rows are.
    ///
    /// The rows must be those of [`MindSource`](crate::MindSource)s, unsharded, unchanged and the same in every epoch.
    /// If a file stores no lengths its rows are read now, and `progress` gets how many are done, and the total.
    pub fn pack(&self, packing: &Packing, progress: impl FnMut(u64, u64)) -> Result<(Self, Packed)> {
        packing.check()?;
        let columns = distinct([&packing.columns[..], &owned(&["position_ids", "actual_seq_len"])].concat())?;
        let documents = Documents::new(self, &packing.columns, progress)?;
        let extras = packing.columns.iter().zip(&documents.types).map(|(name, &dtype)| {
            let pad = fill::element(packing.pad.get(name).copied().unwrap_or(0.0), dtype, name)?;
            let eos = packing.eos.get(name).map(|&eos| fill::element(eos, dtype, name)).transpose()?;
            Ok(Extras { pad, eos, masks_first: packing.mask_first.contains(name) })
        });
        let extras = extras.collect::<Result<_>>()?;

        let (tokens, stride) = (documents.total(packing.gap()), packing.stride() as u64);
        let mut packed =
            Packed { rows: documents.rows(), tokens, scanned: documents.scanned.clone(), ..Packed::default() };
        let recipes =
            (packing.mode == PackMode::Whole).then(|| plan_whole(&documents, packing, &mut packed)).transpose()?;
        if recipes.is_none() {
            (packed.packs, packed.left_out) = (tokens / stride, tokens % stride);
        }
        if packed.packs == 0 {
            let Packed { rows, .. } = packed;
            return Err(Error::Plan(format!(
                "{rows} rows with {tokens} tokens give no pack of {}; use more rows, or another length",
                packing.length
            )));
        }
        let Flow { shuffled, remote, .. } = self.flow();
        let flow = Flow { shuffled, remote, same_items: !shuffled, ..Flow::STORED };
        let step = Pack { packing: packing.clone(), documents, extras, recipes, packed: packed.clone(), flow };
        Ok((Self { workers: most_workers(self), ..Self::new(Arc::new(step), &[], columns) }, packed))
    }
}

fn plan_whole(documents: &Documents, packing: &Packing, packed: &mut Packed) -> Result<Recipes> {
    let (mut recipes, mut first_too_long, capacity) = (Recipes::default(), None, packing.length);
    documents.walk(0, 1, |row, stored, _| {
        let length = (stored + packing.gap()) as usize;
        let kept = match packing.too_long {
            TooLong::Raise | TooLong::Drop if length > capacity => 0,
            TooLong::Truncate => length.min(capacity),
            _ => length,
        };
        (0..kept)
            .step_by(capacity)
            .for_each(|start| recipes.add(Piece { row, start, length: capacity.min(kept - start) }));
        if length > capacity {
            first_too_long.get_or_insert((row, length));
            (packed.too_long, packed.left_out) = (packed.too_long + 1, packed.left_out + (length - kept) as u64);
        }
        ControlFlow::Continue(())
    })?;
    if let Some((row, length)) = first_too_long.filter(|_| packing.too_long == TooLong::Raise) {
        let (corpus, row) = documents.locate(row);
        let (shard, row) = documents.corpora[corpus].reader.locate(row);
        return Err(Error::Plan(format!(
            "{}, row {row}: {:?} has {length} tokens, and a pack holds {capacity} (rows that are too long: {}); use a \
             greater length, or set too_long to \"drop\", \"truncate\" or \"split\"",
            shard.path().display(),
            packing.columns[0],
            packed.too_long
        )));
    }
    // Padding is a piece too.
    packed.packs = recipes.plan(capacity, packing.segments as u64 - 1);
    Ok(recipes)
}

impl Pack {
    /// A text that differs for other data.
    pub fn identity(&self) -> String {
        self.documents.corpora.iter().map(|corpus| corpus.reader.fingerprint()).collect()
    }

    /// Adds the packs of these tickets to a block.
    pub fn append(&self, job: &Job<'_>, stage: usize, tickets: &[Ticket], block: &mut Block) -> Result<()> {
        let Packing { length, segments, .. } = self.packing;
        let [packed @ .., positions, ends] = &mut block.columns[..] else {
            unreachable!("a pack has two more columns")
        };
        for tickets in tickets.chunks(if self.flow.remote { usize::MAX } else { FETCH_TOKENS.div_ceil(length) }) {
            let mut packs = Vec::with_capacity(tickets.len());
            for ticket in tickets {
                let Content::Drawn(pack, key) = ticket.content else { unreachable!("a pack stage issues only draws") };
                block.origins.push(Origin { stage, row: pack });
                packs.push(self.pieces(pack, key)?);
            }
            fill::tokens(&self.documents, &self.extras, &packs, length, packed)?;
            for pack in &packs {
                if fill::borders(
                    pack,
                    positions.push_elements(&[self.packing.stride()]),
                    ends.push_elements(&[segments]),
                ) {
                    job.run.warn_once(stage, || {
                        format!(
                            "a pack has more than {segments} pieces, so its last ones count as one; set segments higher"
                        )
                    });
                }
            }
        }
        Ok(())
    }

    fn pieces(&self, pack: u64, key: Option<u64>) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        if let Some(recipes) = &self.recipes {
            recipes.pieces(pack, key, &mut pieces);
            return Ok(pieces);
        }
        let (ring, gap, mut room) = (self.packed.tokens, self.packing.gap(), self.packing.length);
        let offset = key.map_or(0, |key| Rng::new(derive(key, 0)).below(ring));
        let mut start = (offset + pack * self.packing.stride() as u64) % ring;
        while room > 0 {
            self.documents.walk(std::mem::take(&mut start), gap, |row, stored, before| {
                let length = room.min((stored + gap - before) as usize);
                pieces.extend((length > 0).then_some(Piece { row, start: before as usize, length }));
                room -= length;
                if room == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
        }
        Ok(pieces)
    }
}

impl Step for Pack {
    fn label(&self) -> String {
        "pack".into()
    }

    fn properties(&self, _: &[Flow]) -> Properties {
        Properties::new(self.flow, Needs::Nothing)
    }

    fn outline(&self, _: Version) -> Option<String> {
        let (packing, whole) = (&self.packing, self.recipes.as_ref());
        let own = whole
            .map_or(serde_json::json!(packing.stride()), |_| serde_json::json!((packing.segments, packing.too_long)));
        Some(format!("pack {} {} {} {own}", packing.length, self.packed.tokens, self.flow.shuffled))
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        let (stage, first, packs) = (site.stage, site.first_key(pass), self.packed.packs);
        let key = self.flow.shuffled.then(|| derive(pass.seed.into(), pass.order()));
        let order = key.map(|key| Permutation::new(packs, key));
        Numbered::open(packs, move |position| {
            let content = Content::Drawn(order.map_or(position, |order| order.at(position)), key);
            Ok(Ticket { stage, key: Key { position, ..first }, content })
        })
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        let mut block = Block::with_capacity(self.extras.len() + 2, tickets.len());
        self.append(job, stage, &tickets, &mut block).map(|()| block)
    }
}
