//! New values as their fields store them, and values as they are compared.

use std::collections::HashMap;
use std::ops::Range;

use crate::filter::rounded;
use crate::format::header::Version;
use crate::format::record::write_value;
use crate::{Cell, Field, FieldType, Reader, Value};

/// What Hugging Face and others give a row that has no label.
const UNLABELLED: f64 = -1.0;

/// Stores the values of one column of a table in one field.
pub(super) struct ValueEncoder<'a> {
    field: &'a Field,
    /// The names that the table's own numbers stand for, if any.
    given_classes: &'a [String],
    class_numbers: HashMap<&'a str, i64>,
    version: Version,
}

impl<'a> ValueEncoder<'a> {
    pub fn new(field: &'a Field, given: &'a Field, dataset: &Reader) -> Self {
        Self {
            field,
            given_classes: if given.classes() == field.classes() { &[] } else { given.classes() },
            class_numbers: field.classes().iter().map(String::as_str).zip(0..).collect(),
            version: dataset.shards()[0].header.version,
        }
    }

    /// Appends a value to `out`, and returns where it is.
    pub fn write(&self, value: &Value<'_>, out: &mut Vec<u8>) -> Result<Range<usize>, String> {
        let start = out.len();
        let label = self.label(value)?;
        write_value(self.field.kind(), label.as_ref().unwrap_or(value), self.version, out)?;
        Ok(start..out.len())
    }

    /// The field's number for a label, if that is not the value itself.
    fn label(&self, value: &Value<'_>) -> Result<Option<Value<'static>>, String> {
        if self.class_numbers.is_empty() {
            return Ok(None);
        }
        let number = match value {
            Value::Str(name) => match self.class_numbers.get(name.as_ref()).or(self.class_numbers.get(name.trim())) {
                Some(&number) => return Ok(Some(number.into())),
                // A column of text may have numbers among its names.
                None => name.trim().parse::<i64>().map_err(|_| self.field.no_such_class(name))? as f64,
            },
            Value::Int(number) => *number as f64,
            Value::Float(number) => *number,
            Value::Array(_) if !self.given_classes.is_empty() => {
                return Err("its numbers stand for other classes than the dataset's".into());
            }
            _ => return Ok(None),
        };
        let classes = if self.given_classes.is_empty() { self.field.classes() } else { self.given_classes };
        match classes.get(number as usize).filter(|_| number >= 0.0 && number.fract() == 0.0) {
            Some(name) if !self.given_classes.is_empty() => self
                .class_numbers
                .get(name.as_str())
                .map(|&own| Some(own.into()))
                .ok_or_else(|| self.field.no_such_class(name)),
            None if number != UNLABELLED => {
                Err(format!("no class has the number {number}; they go from 0 to {}", classes.len() - 1))
            }
            _ => Ok(Some((number as i64).into())),
        }
    }
}

/// A value as its field means it. A `float32` field stores the double that it was given, and readers round it.
pub(super) fn as_meant<'a>(kind: &FieldType, cell: Cell<'a>) -> Cell<'a> {
    match (kind, cell) {
        (FieldType::Number(dtype), Cell::Float(value)) => Cell::Float(rounded(value, Some(*dtype))),
        _ => cell,
    }
}

/// Whether two floats are one value. All NaN are, and the two zeros are not.
pub(super) fn is_same_float(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}
