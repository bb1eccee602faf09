//! Which shard each row goes to, and where in it.

use std::fmt;
use std::ops::Range;

use super::WriteOptions;
use super::cursor::Cursor;
use super::encoded::Encoded;
use crate::crypto::MAX_ENCRYPTED;
use crate::format::header::{Header, MAX_SHARDS};

/// MindSpore counts rows in 32 bits, with a sign.
const MAX_ROWS: u32 = i32::MAX as u32;

/// The limit that more rows would exceed.
pub(super) enum Limit {
    /// A header of this size.
    Header(u32),
    Shards,
    Rows,
    Encrypted,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(size) => write!(
                f,
                "the header of {size} bytes has no room to list more pages; write the dataset with a larger header or \
                 page size"
            ),
            Self::Shards => {
                write!(f, "it would need more than {MAX_SHARDS} shards; write the dataset with a larger shard size")
            }
            Self::Rows => write!(f, "a shard holds at most {MAX_ROWS} rows; write the dataset with more shards"),
            Self::Encrypted => {
                write!(
                    f,
                    "an encrypted file is built in memory and cannot pass 4 GiB; write the rest to another dataset"
                )
            }
        }
    }
}

/// Consecutive rows that go to one group of one shard.
pub(super) struct PlacedRun {
    pub shard: usize,
    /// Within the encoded rows.
    pub rows: Range<usize>,
    pub start: Cursor,
    /// The number of its batch, if that is not finished and may be taken back.
    pub trial: Option<u64>,
}

/// Some rows of a batch.
pub(super) struct Portion {
    /// Within the encoded rows.
    pub rows: Range<usize>,
    /// How many of the batch's rows came before them, and how many it has in all.
    pub before: usize,
    pub total: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Spread {
    /// Each batch is cut into one run per shard. The shards from `next` on get the remainder.
    Split { next: usize },
    /// Batches go to one shard for as long as they fit its room, which is in rows. After that they are split.
    Gathered { shard: usize, room: usize, next: usize },
    /// Each batch goes to the next shard.
    Whole { next: usize },
    /// Each shard is filled to its count in turn, and the last takes any surplus.
    Ranges(Vec<u64>),
    /// A shard is added whenever the last would pass this many bytes.
    Rolling(u64),
}

impl Spread {
    /// For an append. Each shard that gets rows costs a copy of its index, so a few rows all go to the smallest.
    pub fn after(cursors: &[Cursor]) -> Self {
        let rows: usize = cursors.iter().map(|cursor| cursor.rows as usize).sum();
        let shard = (0..cursors.len()).rev().min_by_key(|&shard| cursors[shard].rows).unwrap_or(0);
        Self::Gathered { shard, room: rows / cursors.len() / 4, next: rows % cursors.len() }
    }

    /// For a new dataset of so many shards.
    pub fn new(options: &WriteOptions, shards: usize) -> Self {
        let count = shards as u64;
        match (options.shard_size, options.total_rows) {
            (Some(size), _) => Self::Rolling(size),
            (_, Some(total)) => {
                Self::Ranges((0..count).map(|shard| total / count + u64::from(shard < total % count)).collect())
            }
            _ if options.whole_batches => Self::Whole { next: 0 },
            _ => Self::Split { next: 0 },
        }
    }
}

#[derive(Clone)]
pub(super) struct Placement {
    pub cursors: Vec<Cursor>,
    spread: Spread,
    /// The shard that `Ranges` and `Rolling` are filling.
    current: usize,
    header_size: u32,
    page_size: u32,
    /// At least the length of a header that has no pages and names no shard.
    bare_header_size: u32,
    /// What each shard's name adds to that.
    name_size: u32,
    encrypted: bool,
}

impl Placement {
    /// `header` has the longest name that a shard can get.
    pub fn new(header: &Header, cursors: Vec<Cursor>, spread: Spread, encrypted: bool) -> Self {
        let name_size = |name| serde_json::to_string(name).map_or(0, |json| json.len() as u32 + 1);
        let bare = Header { pages: Vec::new(), shard_names: [].into(), shard_id: Some(MAX_SHARDS), ..header.clone() };
        Self {
            cursors,
            spread,
            current: 0,
            header_size: header.header_size,
            page_size: header.page_size,
            // Some bytes are added for the numbers in the seal, which grow.
            bare_header_size: bare.to_bytes().len() as u32 + 24,
            name_size: header.shard_names.iter().map(name_size).max().unwrap_or(0),
            encrypted,
        }
    }

    /// Leaves so many bytes of each header unused, beside the names of shards that are not placed here.
    pub fn keep_free(&mut self, bytes: u32, other_shards: usize) {
        self.bare_header_size += bytes + self.name_size * other_shards as u32;
    }

    /// The header size that the fullest shard needs.
    pub fn header_needed(&self) -> u64 {
        self.header_for(self.cursors.iter().map(|cursor| cursor.list_size).max().unwrap_or(0))
    }

    fn header_for(&self, list_size: u32) -> u64 {
        u64::from(self.bare_header_size) + u64::from(self.name_size) * self.cursors.len() as u64 + u64::from(list_size)
    }

    /// The rows of each shard.
    pub fn rows(&self) -> Vec<u64> {
        self.cursors.iter().map(|cursor| cursor.rows.into()).collect()
    }

    /// Empties every shard, so that its rows can be placed in pages of another size.
    pub fn start_again(&mut self, page_size: u32) {
        self.cursors.fill(Cursor::default());
        self.page_size = page_size;
    }

    /// The shards that may still get rows side by side. Those before them are full.
    pub fn filling(&self) -> Range<usize> {
        let in_turn = matches!(self.spread, Spread::Ranges(_) | Spread::Rolling(_));
        if in_turn { self.current..self.current + 1 } else { 0..self.cursors.len() }
    }

    /// Whether shards are added as rows come.
    pub fn is_rolling(&self) -> bool {
        matches!(self.spread, Spread::Rolling(_))
    }

    /// Adds the runs of a part of a batch. If a limit is in the way it says which, and leaves everything as it was.
    pub fn place(&mut self, encoded: &Encoded, portion: Portion, runs: &mut Vec<PlacedRun>) -> Result<(), Limit> {
        let shards = self.cursors.len();
        let current = self.current;
        let first_run = runs.len();
        let mut undo = Vec::new();
        let outcome = self.place_all(encoded, portion, runs, &mut undo);
        if outcome.is_err() {
            undo.into_iter().rev().for_each(|(shard, cursor)| self.cursors[shard] = cursor);
            self.cursors.truncate(shards);
            self.current = current;
            runs.truncate(first_run);
        }
        outcome
    }

    fn place_all(
        &mut self,
        encoded: &Encoded,
        Portion { rows: mut batch, before, total }: Portion,
        runs: &mut Vec<PlacedRun>,
        undo: &mut Vec<(usize, Cursor)>,
    ) -> Result<(), Limit> {
        let shards = self.cursors.len();
        let after = before + batch.len();
        let mut fill = |this: &mut Self, shard: usize, count: usize, batch: &mut Range<usize>| {
            undo.push((shard, this.cursors[shard]));
            batch.start += count;
            this.fill(shard, encoded, batch.start - count..batch.start, runs)
        };
        match self.spread {
            Spread::Gathered { shard, room, next } if total <= room => {
                fill(self, shard, batch.len(), &mut batch)?;
                if after == total {
                    self.spread = Spread::Gathered { shard, room: room - total, next };
                }
            }
            Spread::Split { next } | Spread::Gathered { next, .. } => {
                let mut end = 0;
                for shard in 0..shards {
                    let start = end;
                    end += total / shards + usize::from((shard + shards - next) % shards < total % shards);
                    if let count @ 1.. = end.min(after).saturating_sub(start.max(before)) {
                        fill(self, shard, count, &mut batch)?;
                    }
                }
                if after == total {
                    self.spread = Spread::Split { next: (next + total) % shards };
                }
            }
            Spread::Whole { next } => {
                fill(self, next, batch.len(), &mut batch)?;
                if after == total {
                    self.spread = Spread::Whole { next: (next + 1) % shards };
                }
            }
            Spread::Ranges(_) | Spread::Rolling(_) => {
                while !batch.is_empty() {
                    match self.room(encoded, batch.clone()) {
                        0 => self.next_shard()?,
                        count => fill(self, self.current, count, &mut batch)?,
                    }
                }
            }
        }
        Ok(())
    }

    /// How many of these rows the shard that is being filled takes.
    fn room(&self, encoded: &Encoded, rows: Range<usize>) -> usize {
        let cursor = &self.cursors[self.current];
        match &self.spread {
            Spread::Ranges(counts) if self.current + 1 < counts.len() => {
                counts[self.current].saturating_sub(cursor.rows.into()).min(rows.len() as u64) as usize
            }
            Spread::Rolling(limit) => {
                let mut trial = *cursor;
                let fits = |&row: &usize| {
                    trial.raw_used = 0;
                    trial.blob_used = 0;
                    trial.advance(encoded.raw(row).len() as u32, encoded.blob_size(row) as u32);
                    trial.data_size <= *limit || trial.rows == 1
                };
                rows.take_while(fits).count()
            }
            _ => rows.len(),
        }
    }

    fn next_shard(&mut self) -> Result<(), Limit> {
        self.current += 1;
        if self.current == MAX_SHARDS {
            return Err(Limit::Shards);
        } else if self.current == self.cursors.len() {
            self.cursors.push(Cursor::default());
            return self.check_header(self.header_needed());
        }
        Ok(())
    }

    fn check_header(&self, needed: u64) -> Result<(), Limit> {
        if needed <= self.header_size.into() { Ok(()) } else { Err(Limit::Header(self.header_size)) }
    }

    pub fn fill(
        &mut self,
        shard: usize,
        encoded: &Encoded,
        rows: Range<usize>,
        runs: &mut Vec<PlacedRun>,
    ) -> Result<(), Limit> {
        let mut cursor = self.cursors[shard];
        if rows.len() > MAX_ROWS.saturating_sub(cursor.rows) as usize {
            return Err(Limit::Rows);
        }
        if encoded.starts_group && rows.start == 0 && !rows.is_empty() {
            cursor.end_group(self.page_size);
        }
        for row in rows.clone() {
            let raw = encoded.raw(row).len() as u32;
            let blob = encoded.blob_size(row) as u32;
            if cursor.make_room(raw, blob, self.page_size) || row == rows.start {
                runs.push(PlacedRun { shard, rows: row..row, start: cursor, trial: None });
            }
            runs.last_mut().expect("the first row starts a run").rows.end += 1;
            cursor.advance(raw, blob);
        }
        self.cursors[shard] = cursor;
        if self.encrypted && u64::from(self.header_size) + cursor.extent(self.page_size) >= MAX_ENCRYPTED {
            return Err(Limit::Encrypted);
        }
        self.check_header(self.header_for(cursor.list_size))
    }
}
