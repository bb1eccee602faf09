//! What a worker does with the rows of one piece: it gathers statistics on their types, encodes them, or both.

use std::borrow::Cow;
use std::collections::HashMap;

use mindrecord::{DType, FieldType};

use crate::discover::Source;
use crate::infer::classes::Relabelling;
use crate::infer::number::Parsed;
use crate::infer::{Encoding, Plan, Rows, TableStats};
use crate::table::block::{Block, Values};
use crate::table::{Cells, Column, Place, Reading, RowSink};
use crate::{Datum, Error, Result};

/// Things to tell the user, each with its first place and how often it was met.
#[derive(Default)]
pub(crate) struct Remarks {
    list: Vec<(String, String, u64)>,
    positions: HashMap<String, usize>,
}

impl Remarks {
    fn add(&mut self, place: impl ToString, text: &str, count: u64) {
        match self.positions.get(text) {
            Some(&position) => self.list[position].2 += count,
            None => {
                self.positions.insert(text.into(), self.list.len());
                self.list.push((place.to_string(), text.into(), count));
            }
        }
    }

    pub fn merge(&mut self, later: Self) {
        later.list.into_iter().for_each(|(place, text, count)| self.add(place, &text, count));
    }

    pub fn into_notices(self) -> impl Iterator<Item = String> {
        self.list.into_iter().map(|(place, text, count)| match count {
            1 => format!("{place}: {text}"),
            _ => format!("{place}: {text} ({count} in all)"),
        })
    }
}

/// What became of a piece.
#[derive(Default)]
pub(super) struct Scanned {
    pub stats: TableStats,
    pub rows: Rows,
    /// The rows that were read, whether or not they meet the condition.
    pub count: u64,
    /// The first value that the plan has no room for. No row is encoded after it.
    pub misfit: Option<Error>,
    pub skipped: Vec<String>,
    pub remarks: Remarks,
}

struct ScannedColumn {
    /// The column's position in the plan.
    planned: Option<usize>,
    relabelling: Option<Relabelling>,
    /// The number of the last row that had a cell, counted from 1.
    last_row: u64,
}

pub(super) struct Scan<'a> {
    reading: &'a Reading<'a>,
    source: &'a Source,
    observes: bool,
    encoding: Option<Encoding<'a>>,
    /// In the order of the statistics' columns.
    slots: Vec<ScannedColumn>,
    /// The slots of the source's constants, once they are declared.
    constants: Option<Vec<Option<usize>>>,
    /// How many rows had been encoded before the last.
    encoded_before: usize,
    done: Scanned,
}

impl<'a> Scan<'a> {
    /// `buffer` is empty, and spares the encoded rows an allocation.
    pub fn new(
        reading: &'a Reading<'a>,
        source: &'a Source,
        observes: bool,
        plan: Option<&'a Plan>,
        buffer: Rows,
    ) -> Self {
        let encoding = plan.map(|plan| Encoding::new(plan, reading.options));
        let done = Scanned { rows: buffer, ..Scanned::default() };
        Self { reading, source, observes, encoding, slots: Vec::new(), constants: None, encoded_before: 0, done }
    }

    pub fn finish(mut self) -> Result<Scanned> {
        self.declare_constants()?;
        Ok(self.done)
    }

    /// A column of the same name in the file itself comes first.
    fn declare_constants(&mut self) -> Result<()> {
        if self.constants.is_none() {
            let constants = &self.source.constants;
            let declare = |(name, datum): &(String, Datum<'_>)| match self.done.stats.slot(name) {
                Some(slot) => Ok(Some(slot)),
                None if matches!(datum, Datum::Value(_)) => self.column(&Column::field(name, FieldType::String)),
                None => self.column(&Column::named(name)),
            };
            self.constants = Some(constants.iter().map(declare).collect::<Result<_>>()?);
        }
        Ok(())
    }
}

impl Scan<'_> {
    /// Takes a block column by column, unless it needs the work on rows.
    fn take_whole(&mut self, block: &Block<'_>) -> Option<()> {
        /// Fewer rows do not repay looking at the columns.
        const FEWEST: usize = 4;
        let plan = self.encoding.as_ref()?.plan;
        if block.len() < FEWEST || !self.reading.options.null_words.is_empty() || self.done.rows.loaded.is_some() {
            return None;
        }
        let mut constants = Vec::new();
        for (slot, (_, datum)) in self.constants.iter().flatten().zip(&self.source.constants) {
            let Some(slot) = slot.filter(|&slot| block.wanted().all(|(own, _)| own != slot)) else { continue };
            let texts = vec![Cow::from(datum.as_text()?); block.len()];
            constants.push((
                slot,
                if let Datum::Text(_, notation) = datum {
                    Values::Texts(texts, *notation)
                } else {
                    Values::Strs(texts)
                },
            ));
        }
        let mut columns = Vec::new();
        for (slot, values) in block.wanted().chain(constants.iter().map(|(slot, values)| (*slot, values))) {
            columns.push((slot, self.slots[slot].planned.filter(|_| self.slots[slot].relabelling.is_none())?, values));
        }
        plan.encode_block(block, &columns, self.observes.then_some(&mut self.done.stats), &mut self.done.rows.encoded)
    }
}

impl RowSink for Scan<'_> {
    fn reading(&self) -> &Reading<'_> {
        self.reading
    }

    fn is_writing(&self) -> bool {
        self.encoding.is_some()
    }

    fn column(&mut self, column: &Column) -> Result<Option<usize>> {
        crate::table::check_name(&self.source.name, &column.name)?;
        let slot = self.done.stats.declare(column, &self.source.name, self.reading);
        if slot == Some(self.slots.len()) {
            let planned = self.encoding.as_ref().and_then(|encoding| encoding.position(&column.name));
            let asked = self.reading.options.classes.get(&column.name);
            let relabelling = asked.and_then(|asked| Relabelling::new(&column.classes, asked));
            self.slots.push(ScannedColumn { planned, relabelling, last_row: 0 });
        }
        Ok(slot)
    }

    fn row(&mut self, place: Place<'_>, cells: &mut Cells<'_>) -> Result<()> {
        if !self.source.constants.is_empty() {
            self.declare_constants()?;
            for (slot, (_, datum)) in self.constants.iter().flatten().zip(&self.source.constants) {
                let slot = slot.filter(|&slot| cells.iter().all(|cell| cell.0 != slot));
                cells.extend(slot.map(|slot| (slot, datum.clone())));
            }
        }
        self.encoded_before = self.done.rows.encoded.records().len();
        let Self { done, slots, encoding, reading, .. } = self;
        done.count += 1;
        for (number, datum) in cells.iter_mut() {
            let slot = &mut slots[*number];
            let name = || done.stats.name(*number);
            if std::mem::replace(&mut slot.last_row, done.count) == done.count {
                return Err(Error::input(place, format!("{:?} occurs twice; rename or remove one", name())));
            }
            if let Some(relabelling) = &slot.relabelling {
                relabelling.apply(datum).map_err(|reason| Error::in_column(place, name(), reason))?;
            }
            if self.observes {
                // Keeping a number that was read from text spares the encoding a second parse.
                match (done.stats.observe(*number, datum, place, &reading.options.null_words), &encoding, slot.planned)
                {
                    (Some(Parsed::Int(integer)), Some(encoding), Some(at)) if encoding.number_type(at).is_some() => {
                        *datum = integer.into();
                    }
                    (Some(Parsed::Float(float)), Some(encoding), Some(at))
                        if encoding.number_type(at).is_some_and(DType::is_float) =>
                    {
                        *datum = float.into();
                    }
                    _ => {}
                }
            }
        }
        if self.observes {
            done.stats.end_row(place, cells.len(), |slot| slots[slot].last_row == done.count);
        }
        if let Some(writing) = encoding
            && let Err(misfit) = writing.row(place, cells, |slot| slots[slot].planned, &mut done.rows)
        {
            done.misfit = Some(misfit);
            *encoding = None;
        }
        cells.clear();
        Ok(())
    }

    fn block(&mut self, block: &Block<'_>) -> Result<()> {
        self.declare_constants()?;
        match self.take_whole(block) {
            Some(()) => self.done.count += block.len() as u64,
            None => block.row_by_row(self)?,
        }
        Ok(())
    }

    fn has_kept_row(&self) -> bool {
        self.done.rows.encoded.records().len() > self.encoded_before
    }

    fn bad_row(&mut self, error: Error) -> Result<()> {
        self.done.skipped.push(crate::table::skip_or_fail(self.reading.options, error)?);
        Ok(())
    }

    fn remark(&mut self, place: Place<'_>, text: &str) {
        self.done.remarks.add(place, text, 1);
    }
}
