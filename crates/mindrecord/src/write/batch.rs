//! Rows that are written together or not at all.

use super::Writer;
use super::cursor::page_needed;
use super::encoded::Encoded;
use super::placement::{Placement, Portion};
use super::row_encoder::{largest, non_finite_field};
use crate::{Error, Result, Value};

/// Rows that are written together or not at all. Made by [`Writer::batch`]; dropping it discards them.
#[must_use = "a batch is written by its finish"]
pub struct Batch<'a> {
    writer: &'a mut Writer,
    /// The first of the writer's pending rows that are this batch's.
    first: usize,
    has_non_finite: Option<usize>,
    /// The page that the largest row needs, if the pages must grow for it.
    larger_page: Option<u64>,
    /// The rows that have been sent on, and the placement before them.
    sent: usize,
    before_trial: Option<Placement>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(writer: &'a mut Writer) -> Self {
        Self {
            first: writer.pending.len(),
            writer,
            has_non_finite: None,
            larger_page: None,
            sent: 0,
            before_trial: None,
        }
    }

    /// Adds a row: one value for each of the schema's fields, in their order.
    ///
    /// A value of another type is converted if nothing is lost. Otherwise the row is refused, and the batch is as
    /// it was. It only encodes, and never waits.
    pub fn push(&mut self, values: &[Value<'_>]) -> Result<()> {
        let Writer { pending, codec, header, .. } = &mut *self.writer;
        let fields = header.schema.fields();
        let row = pending.len();
        if values.len() != fields.len() {
            return Err(Error::Usage(format!(
                "a row has {} values, but the schema {} fields",
                values.len(),
                fields.len()
            )));
        }
        if let Err(refusal) = codec.encode(values, &mut pending.raw, &mut pending.blob) {
            pending.truncate(row);
            let name = fields[refusal.position].name().to_owned();
            return Err(self.refusal(&name, refusal.reason));
        }
        pending.end_row();
        let needed = page_needed(pending.raw(row).len(), pending.blob(row).len());
        if needed > header.page_size.into() {
            if !self.writer.can_grow(needed) {
                self.writer.pending.truncate(row);
                return Err(self.too_large(values, needed));
            }
            self.larger_page = self.larger_page.max(Some(needed));
        }
        self.has_non_finite = self.has_non_finite.or_else(|| non_finite_field(self.writer.schema(), values));
        Ok(())
    }

    /// Makes the pages larger if a row needs it, while the rows that have no places yet wait aside.
    fn grow_if_needed(&mut self) -> Result<()> {
        let Some(needed) = self.larger_page.take() else { return Ok(()) };
        let pending = &mut self.writer.pending;
        let mut aside = Encoded::default();
        (self.first..pending.len()).for_each(|row| aside.push_records(pending.raw(row), pending.blob(row)));
        pending.truncate(std::mem::take(&mut self.first));
        self.writer.grow(needed, self.before_trial.as_mut()).inspect_err(|_| self.writer.failed = true)?;
        self.writer.pending = aside;
        Ok(())
    }

    /// Adds a row that is encoded already and fits a page.
    pub(super) fn push_records(&mut self, raw: &[u8], blob: &[u8]) {
        self.writer.pending.push_records(raw, blob);
    }

    fn position(&self) -> usize {
        self.sent + self.writer.pending.len() - self.first
    }

    /// The error for a value of the next row that the caller cannot convert. It names the file, row and field.
    pub fn refusal(&self, field: &str, reason: impl Into<String>) -> Error {
        let position = self.position();
        let path = self.writer.set.path.clone();
        Error::Value {
            path,
            row: self.writer.rows + position as u64,
            position,
            field: field.into(),
            reason: reason.into(),
        }
    }

    #[cold]
    fn too_large(&self, values: &[Value<'_>], needed: u64) -> Error {
        Error::RowTooLarge {
            path: self.writer.set.path.clone(),
            row: self.writer.rows + self.position() as u64,
            field: self.writer.schema().fields()[largest(values)].name().into(),
            needed: needed.next_multiple_of(4),
            page_size: self.writer.header.page_size.into(),
        }
    }

    /// Whether it is time to [`send_on`](Self::send_on). An upload or a new shard could not be taken back.
    pub fn can_send_on(&self) -> bool {
        let writer = &self.writer;
        writer.is_full()
            && writer.pending.len() > self.first
            && !writer.placement.is_rolling()
            && !writer.set.folder.is_remote()
    }

    /// Starts to write the rows so far of a batch that will have `total`, so that a large one is never in memory
    /// whole. Dropping the batch takes them back. At least one more row must follow.
    pub fn send_on(&mut self, total: usize) -> Result<()> {
        let position = self.position();
        assert!(self.can_send_on() && position < total, "rows are sent on too soon or too late");
        self.grow_if_needed()?;
        let first_run = self.writer.runs.len();
        if self.before_trial.is_none() {
            self.before_trial = Some(self.writer.placement.clone());
            self.writer.trials += 1;
        }
        self.place(total)?;
        self.writer.runs[first_run..].iter_mut().for_each(|run| run.trial = Some(self.writer.trials));
        self.sent = position;
        self.first = 0;
        self.writer.flush()
    }

    fn place(&mut self, total: usize) -> Result<()> {
        self.writer.place(Portion { rows: self.first..self.writer.pending.len(), before: self.sent, total })
    }

    /// Writes the rows. If the dataset has no room for them, the writer stays as it was and can still commit.
    pub fn finish(mut self) -> Result<()> {
        self.grow_if_needed()?;
        let total = self.position();
        if total > 0 {
            self.place(total)?;
            self.writer.accept(total, self.has_non_finite);
        }
        // They are the writer's now.
        self.first = usize::MAX;
        self.before_trial = None;
        if self.writer.is_full() { self.writer.flush() } else { Ok(()) }
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        let writer = &mut *self.writer;
        if self.first <= writer.pending.len() {
            writer.pending.truncate(self.first);
        }
        if let Some(placement) = self.before_trial.take() {
            writer.placement = placement;
            writer.failed |= writer.set.take_back(writer.trials).is_err();
        }
    }
}
