//! Keys: the values by which a row is known, as bytes that are equal when the values are.

use super::values::as_meant;
use crate::format::sorted::with_value_bytes;
use crate::{Cell, Error, FieldType, Reader, Result, Value};

/// The fields that most datasets know their rows by.
pub(super) const USUAL_KEYS: [&str; 2] = ["file_name", "id"];

/// Adds a number or a string to a key.
pub(super) fn extend_key(key: &mut Vec<u8>, kind: &FieldType, cell: Cell<'_>) {
    with_value_bytes(as_meant(kind, cell), |bytes| {
        key.extend((bytes.len() as u32).to_le_bytes());
        key.extend_from_slice(bytes);
    });
}

/// The fields of a dataset that make its rows' keys.
pub(super) struct Keys {
    /// Of just those fields.
    reader: Reader,
}

impl Keys {
    pub fn new(dataset: &Reader, names: &[String]) -> Result<Self> {
        let wrong = |reason: String| Error::Usage(format!("{}: {reason}", dataset.shards()[0].path().display()));
        let reader = dataset.select(names).map_err(|error| wrong(error.to_string()))?;
        match reader.schema().fields().iter().find(|field| !field.kind().is_scalar()) {
            Some(field) => Err(wrong(format!(
                "{:?} holds {}, and only numbers and strings can be keys",
                field.name(),
                field.kind()
            ))),
            None => Ok(Self { reader }),
        }
    }

    /// The fields, in the order in which a key has them.
    pub fn fields(&self) -> &[crate::Field] {
        self.reader.schema().fields()
    }

    /// Gives `visit` each row's number and key, in order.
    pub fn for_each(&self, mut visit: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let mut key = Vec::new();
        let mut next = 0;
        let mut scan = self.reader.scan();
        while let Some(records) = scan.next_chunk().transpose()? {
            let mut cells = vec![Cell::Bool(false); self.fields().len()];
            for row in 0..records.len() {
                records.decode(row, |position, cell| cells[position] = cell)?;
                key.clear();
                self.fields().iter().zip(&cells).for_each(|(field, &cell)| extend_key(&mut key, field.kind(), cell));
                visit(next, &key)?;
                next += 1;
            }
        }
        Ok(())
    }

    /// A row's key, for messages.
    pub fn describe_row(&self, row: u64) -> Result<String> {
        Ok(describe(self.reader.get(row)?.iter()))
    }
}

/// `file_name = "a.jpg"`
pub(super) fn describe<'a, 'b: 'a>(values: impl Iterator<Item = (&'a str, &'a Value<'b>)>) -> String {
    let describe = |(name, value): (&str, &Value<'_>)| match value {
        Value::Bool(truth) => format!("{name} = {truth}"),
        Value::Int(integer) => format!("{name} = {integer}"),
        Value::Float(float) => format!("{name} = {float:?}"),
        other => format!("{name} = {:?}", other.as_str().unwrap_or_default().chars().take(200).collect::<String>()),
    };
    values.map(describe).collect::<Vec<_>>().join(" and ")
}
