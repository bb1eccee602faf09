//! Finds the rows of groups that have no table, which are those that MindSpore wrote.
//!
//! The truth is a walk over the records' length prefixes. Where records are large the index is quicker, so it is
//! used if it agrees with the header and with a sample of prefixes. Every record's prefix is checked as it is read.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering;

use super::Shard;
use super::ends::Ends;
use crate::format::page::Group;
use crate::format::record::PREFIX;
use crate::index::Index;
use crate::storage::{Medium, Request, io_error, read_all};
use crate::{Result, check_interrupt};

/// Reading this many bytes takes about as long as getting one row from SQLite.
const SMALL_RECORD: u32 = 2048;
/// A group of this size is walked in one read.
const WINDOW: u32 = 256 << 10;
const SAMPLES: usize = 16;

impl Shard {
    /// True for just one caller, so that threads share out the groups that they all need.
    #[inline]
    pub(super) fn claim(&self, group: usize) -> bool {
        let claimed = &self.offsets.groups[group].claimed;
        !claimed.load(Ordering::Relaxed) && !claimed.swap(true, Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn raw_ends(&self, number: usize) -> io::Result<&[u32]> {
        let group = &self.groups[number];
        let ends = self.offsets.groups[number].raw.get_or_try_init(|| {
            self.walk(group.raw_page, group.raw_start..group.raw_end, group.rows, group.ends_raw_page).map(Box::new)
        })?;
        Ok(ends)
    }

    #[inline]
    pub(super) fn blob_ends(&self, number: usize) -> io::Result<&[u32]> {
        let offsets = &self.offsets.groups[number];
        match offsets.walked.get() {
            Some(Some(ends)) => Ok(ends),
            _ => Ok(offsets.blob.get_or_try_init(|| self.find_blob_ends(&self.groups[number]).map(Box::new))?),
        }
    }

    /// Walks a group whatever the index says. Returns whether that found every row.
    pub(crate) fn distrust_index(&self, number: usize) -> io::Result<bool> {
        let group = &self.groups[number];
        let whole = |ends: &Ends| ends.len() == group.rows as usize;
        let walk = || self.walk_blobs(group).map(|ends| Box::new(Some(ends).filter(whole)));
        Ok(group.first_slot.is_none() && self.offsets.groups[number].walked.get_or_try_init(walk)?.is_some())
    }

    /// As [`distrust_index`](Self::distrust_index), for all groups.
    pub(crate) fn distrust_whole_index(&self) -> Result<()> {
        (0..self.groups.len()).try_for_each(|group| {
            check_interrupt()?;
            self.distrust_index(group).map(drop).map_err(io_error(self.path()))
        })
    }

    /// Where a group's raw records end, without any gap after them.
    pub(crate) fn exact_raw_end(&self, number: usize) -> Result<u32> {
        let group = &self.groups[number];
        if group.first_slot.is_some() {
            return Ok(group.raw_end);
        }
        let ends = self.raw_ends(number).map_err(|error| self.unreadable(group.first_row, error))?;
        let last = ends.get(group.rows as usize - 1).copied();
        last.ok_or_else(|| {
            self.damaged(group.first_row + ends.len() as u32, "the lengths of the records up to it do not add up")
        })
    }

    fn find_blob_ends(&self, group: &Group) -> io::Result<Ends> {
        let walk_is_cheap = match self.input.medium() {
            Medium::Memory => true,
            Medium::Disk => group.blob_end <= WINDOW || group.blob_end / group.rows <= SMALL_RECORD,
            Medium::Network => group.blob_end <= WINDOW,
        };
        if !walk_is_cheap && let Some(ends) = self.indexed_ends(group).filter(|ends| self.samples_agree(group, ends)) {
            return Ok(ends);
        }
        let walked = self.walk_blobs(group)?;
        if walked.len() == group.rows as usize {
            return Ok(walked);
        }
        // The index can get past a damaged prefix, provided that it agrees with the walk up to there.
        Ok(self.indexed_ends(group).filter(|ends| ends.starts_with(&walked)).unwrap_or(walked))
    }

    fn indexed_ends(&self, group: &Group) -> Option<Ends> {
        let query = |rows| Index::open(self.index_input().ok()?.as_ref()).ok()?.blob_ends(rows);
        let rows = group.first_row..group.first_row + group.rows;
        let ends = match self.input.medium() {
            Medium::Network => {
                let all = self.offsets.remote.get_or_init(|| Box::new(query(0..self.rows() as u32))).as_ref()?;
                all[rows.start as usize..rows.end as usize].to_vec()
            }
            _ => query(rows)?,
        };
        let ascending = ends[0] >= PREFIX as u32 && ends.is_sorted_by(|a, b| a.saturating_add(PREFIX as u32) <= *b);
        (ascending && ends.last() == Some(&group.blob_end)).then_some(ends)
    }

    fn samples_agree(&self, group: &Group, ends: &[u32]) -> bool {
        let rows: Vec<usize> = (0..ends.len()).rev().step_by(ends.len().div_ceil(SAMPLES)).collect();
        let start = |row: usize| row.checked_sub(1).map_or(0, |before| ends[before]);
        let mut prefixes = vec![[0; PREFIX]; rows.len()];
        let mut requests: Vec<_> = (rows.iter().zip(&mut prefixes))
            .map(|(&row, buffer)| Request {
                input: self.input.as_ref(),
                position: self.header.position(group.blob_page, start(row)),
                buffer,
            })
            .collect();
        let agrees = |(&row, prefix): (&usize, [u8; PREFIX])| {
            u64::from_le_bytes(prefix) == u64::from(ends[row] - start(row)) - PREFIX as u64
        };
        read_all(&mut requests).is_ok() && rows.iter().zip(prefixes).all(agrees)
    }

    fn walk_blobs(&self, group: &Group) -> io::Result<Ends> {
        self.walk(group.blob_page, 0..group.blob_end, group.rows, true)
    }

    /// Steps through `rows` records in `span` of a page. With `exact`, they must fill it.
    fn walk(&self, page: u32, span: Range<u32>, rows: u32, exact: bool) -> io::Result<Ends> {
        let origin = self.header.position(page, 0);
        let present = self.input.len().saturating_sub(origin).min(span.end.into()) as u32;
        let window_size = match self.input.medium() {
            Medium::Network => 16 * WINDOW,
            _ if (span.end - span.start) / rows <= SMALL_RECORD => WINDOW,
            _ => PREFIX as u32,
        };
        let mut ends = Vec::with_capacity(rows.min(present / PREFIX as u32) as usize);
        let mut window = Vec::new();
        let mut window_start = 0;
        let mut at = span.start;
        while ends.len() < rows as usize && at + PREFIX as u32 <= present {
            let Some(prefix) = window.get((at - window_start) as usize..).and_then(<[u8]>::first_chunk) else {
                window.resize(window_size.min(present - at) as usize, 0);
                self.input.read_at(origin + u64::from(at), &mut window)?;
                window_start = at;
                continue;
            };
            match u64::from_le_bytes(*prefix).checked_add(u64::from(at) + PREFIX as u64) {
                Some(end) if end <= span.end.into() => at = end as u32,
                _ => break,
            }
            ends.push(at);
        }

        let whole = ends.len() == rows as usize && (at == span.end || !exact);
        let cut_short = present < span.end && at + PREFIX as u32 > present;
        if !whole && !cut_short {
            // The last step may be the wrong one, and so may a step into zeros, which read as empty records.
            ends.pop();
            let first_empty = ends.windows(2).position(|pair| pair[1] - pair[0] == PREFIX as u32);
            ends.truncate(if ends.first() == Some(&(span.start + PREFIX as u32)) {
                0
            } else {
                first_empty.unwrap_or(ends.len())
            });
        }
        Ok(ends)
    }
}
