//! Rows that are encoded on other threads than the writer's.

use super::Writer;
use super::cursor::page_needed;
use super::encoded::Encoded;
use super::placement::Portion;
use crate::format::header::{PAGE_SIZES, Version};
use crate::format::record::Codec;
use crate::{Error, Result, ScalarColumn, Schema, Value};

/// Encodes rows for a new dataset, on any number of threads.
pub struct RowEncoder {
    schema: Schema,
    codec: Codec,
}

/// Rows that wait for [`Writer::write_encoded`].
#[derive(Default)]
pub struct EncodedRows {
    encoded: Encoded,
    page_needed: u64,
    non_finite_field: Option<usize>,
}

impl RowEncoder {
    /// For a writer that is created with this schema.
    pub fn new(schema: &Schema) -> Self {
        Self { schema: schema.clone(), codec: Codec::new(schema, Version::Three) }
    }

    /// Adds a row with a value for each field, or returns the position of the field at fault and the reason.
    #[inline]
    pub fn push(&self, values: &[Value<'_>], rows: &mut EncodedRows) -> Result<(), (usize, String)> {
        let encoded = &mut rows.encoded;
        let count = encoded.len();
        if let Err(refusal) = self.codec.encode(values, &mut encoded.raw, &mut encoded.blob) {
            encoded.truncate(count);
            return Err((refusal.position, refusal.reason));
        }
        encoded.end_row();
        let needed = page_needed(encoded.raw(count).len(), encoded.blob(count).len());
        if needed > *PAGE_SIZES.end() {
            encoded.truncate(count);
            let reason = format!("the row takes {needed} bytes, and no page holds over 256 MiB; cut it into several");
            return Err((largest(values), reason));
        }
        rows.page_needed = rows.page_needed.max(needed);
        rows.non_finite_field = rows.non_finite_field.or_else(|| non_finite_field(&self.schema, values));
        Ok(())
    }

    /// Adds `count` rows from a column for each field. If any value would be refused, it adds none and returns `None`, and
    /// [`push`](Self::push) tells why.
    pub fn push_columns(&self, columns: &[ScalarColumn<'_>], count: usize, rows: &mut EncodedRows) -> Option<()> {
        let fields = self.schema.fields();
        if columns.len() != fields.len()
            || !columns.iter().zip(fields).all(|(column, field)| column.suits(field.kind(), count))
        {
            return None;
        }
        let encoded = &mut rows.encoded;
        let first = encoded.len();
        let mut needed = 0;
        for row in 0..count {
            let start = encoded.raw.len();
            let blob_start = encoded.blob.len();
            self.codec.encode_scalars(columns, row, &mut encoded.raw, &mut encoded.blob);
            needed = needed.max(page_needed(encoded.raw.len() - start, encoded.blob.len() - blob_start));
            encoded.end_unchecked_row();
        }
        if needed > *PAGE_SIZES.end() {
            encoded.truncate(first);
            return None;
        }
        encoded.check_rows();
        rows.page_needed = rows.page_needed.max(needed);
        let has_non_finite = |&position: &usize| matches!(columns[position], ScalarColumn::Floats(values) if values.iter().any(|value| !value.is_finite()));
        rows.non_finite_field =
            rows.non_finite_field.or_else(|| self.schema.index.iter().copied().find(has_non_finite));
        Some(())
    }
}

/// The position of the value that takes the most room.
pub(super) fn largest(values: &[Value<'_>]) -> usize {
    let size = |&position: &usize| match &values[position] {
        Value::Str(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Array(array) => array.bytes().len(),
        _ => 0,
    };
    (0..values.len()).max_by_key(size).unwrap_or(0)
}

/// The position of an indexed field that holds NaN or infinity.
#[inline]
pub(super) fn non_finite_field(schema: &Schema, values: &[Value<'_>]) -> Option<usize> {
    schema.index.iter().copied().find(|&position| values[position].as_float().is_some_and(|float| !float.is_finite()))
}

impl EncodedRows {
    /// The two records of each row.
    pub fn records(&self) -> impl ExactSizeIterator<Item = [&[u8]; 2]> {
        (0..self.encoded.len()).map(|row| [self.encoded.raw(row), self.encoded.blob(row)])
    }

    /// Adds a row that [`records`](Self::records) gave.
    pub fn push_records(&mut self, [raw, blob]: [&[u8]; 2]) {
        self.encoded.push_records(raw, blob);
        self.page_needed = self.page_needed.max(page_needed(raw.len(), blob.len()));
    }

    /// Takes over what is to be told of other rows, whose records will be pushed here.
    pub fn take_warnings_of(&mut self, other: &Self) {
        self.non_finite_field = self.non_finite_field.or(other.non_finite_field);
    }

    /// The bytes that the rows take in memory.
    pub fn size(&self) -> usize {
        self.encoded.size()
    }
}

impl Writer {
    /// Writes rows of this writer's schema without copying them, and leaves `rows` empty. Pages do not grow for them.
    pub fn write_encoded(&mut self, rows: &mut EncodedRows) -> Result<()> {
        self.check_usable()?;
        let count = rows.encoded.len();
        if rows.page_needed > self.header.page_size.into() {
            return Err(self.too_large(rows));
        } else if count == 0 {
            return Ok(());
        } else if self.pending.len() > 0 {
            self.flush()?;
        }
        std::mem::swap(&mut self.pending, &mut rows.encoded);
        rows.page_needed = 0;
        self.place(Portion { rows: 0..count, before: 0, total: count }).inspect_err(|_| self.pending.truncate(0))?;
        self.accept(count, rows.non_finite_field.take());
        self.flush()
    }

    /// The error for the largest of these rows.
    #[cold]
    fn too_large(&self, rows: &EncodedRows) -> Error {
        let is_largest = |(_, [raw, blob]): &(u64, [&[u8]; 2])| page_needed(raw.len(), blob.len()) == rows.page_needed;
        let (row, [raw, blob]) = (self.rows..).zip(rows.records()).find(is_largest).expect("one row needs that page");
        let fields = self.schema().fields();
        let mut stored = vec![&[][..]; fields.len()];
        if let Err(reason) = self.codec.split_raw(raw, &mut stored).and(self.codec.split_blob(blob, &mut stored)) {
            return Error::Usage(format!("{}: row {row} has another schema: {reason}", self.set.path.display()));
        }
        let (field, _) = fields.iter().zip(stored).max_by_key(|(_, value)| value.len()).expect("a schema has a field");
        Error::RowTooLarge {
            path: self.set.path.clone(),
            row,
            field: field.name().into(),
            needed: rows.page_needed.next_multiple_of(4),
            page_size: self.header.page_size.into(),
        }
    }
}
