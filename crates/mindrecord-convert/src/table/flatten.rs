//! Rows that name their own columns, whose objects become columns with dotted names.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::table::{Cells, Column, LONGEST_NAMES, Place, RowSink, check_name, origin};
use crate::{Datum, Result};

pub(crate) type Members<'a> = Vec<(Cow<'a, str>, Datum<'a>)>;

/// Feeds the sink of one piece.
#[derive(Default)]
pub(crate) struct NamedRows {
    slots: HashMap<String, Option<usize>>,
    /// The columns of the last row, which the next most likely has in the same order.
    expected: Vec<(String, Option<usize>)>,
    met: usize,
    /// The total length of the names in `slots`.
    name_bytes: usize,
    name: String,
    /// Where each key after the first starts in `name`.
    key_starts: Vec<usize>,
}

impl NamedRows {
    pub fn emit<'a>(
        &mut self,
        sink: &mut dyn RowSink,
        place: Place<'_>,
        members: impl IntoIterator<Item = (Cow<'a, str>, Datum<'a>)>,
        cells: &mut Cells<'a>,
    ) -> Result<()> {
        self.met = 0;
        for (key, datum) in members {
            self.name.clear();
            self.key_starts.clear();
            self.name.push_str(if key.is_empty() { "unnamed" } else { &key });
            self.add(sink, place, datum, cells)?;
        }
        sink.row(place, cells)
    }

    /// What the sink answered when a column was declared, if that is remembered.
    pub fn declared(&self, name: &str) -> Option<Option<usize>> {
        self.slots.get(name).copied()
    }

    /// Adds the value that is called `self.name`.
    fn add<'a>(
        &mut self,
        sink: &mut dyn RowSink,
        place: Place<'_>,
        datum: Datum<'a>,
        cells: &mut Cells<'a>,
    ) -> Result<()> {
        check_name(place, &self.name)?;
        match datum {
            Datum::Record(members) if !sink.reading().keeps_whole(&self.name) => {
                let length = self.name.len();
                let depth = self.key_starts.len();
                members.into_iter().try_for_each(|(key, datum)| {
                    self.key_starts.truncate(depth);
                    self.key_starts.push(length + 1);
                    self.name.truncate(length);
                    self.name.extend([".", &key]);
                    self.add(sink, place, datum, cells)
                })
            }
            datum => self.slot(sink).map(|slot| cells.extend(slot.map(|slot| (slot, datum)))),
        }
    }

    fn keys(&self) -> Vec<&str> {
        let starts = [0].into_iter().chain(self.key_starts.iter().copied());
        let ends = self.key_starts.iter().map(|start| start - 1).chain([self.name.len()]);
        starts.zip(ends).map(|(start, end)| &self.name[start..end]).collect()
    }

    fn slot(&mut self, sink: &mut dyn RowSink) -> Result<Option<usize>> {
        /// Past this many columns, keys are more likely data, and remembering them would only take memory.
        const REMEMBERED: usize = 200_000;
        self.met += 1;
        if let Some(&(_, slot)) = self.expected.get(self.met - 1).filter(|(name, _)| *name == self.name) {
            return Ok(slot);
        }
        let slot = match self.slots.get(&self.name) {
            Some(&slot) => slot,
            None => sink.column(&Column { metadata: origin::of_member(&self.keys()), ..Column::named(&self.name) })?,
        };
        if self.slots.len() < REMEMBERED && self.name_bytes < LONGEST_NAMES {
            self.name_bytes += if self.slots.contains_key(&self.name) { 0 } else { self.name.len() };
            self.slots.entry(self.name.clone()).or_insert(slot);
            self.expected.resize(self.expected.len().max(self.met), (String::new(), None));
            self.expected[self.met - 1] = (self.name.clone(), slot);
        }
        Ok(slot)
    }
}
