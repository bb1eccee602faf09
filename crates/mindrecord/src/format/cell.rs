//! A stored value, borrowed from the bytes that were read.

use super::{Malformed, StoredArray};
use crate::{Array, Value};

/// One field of one row, borrowed from the bytes that were read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// A truth value.
    Bool(bool),
    /// An integer of any width.
    Int(i64),
    /// A float of any width, as it was given.
    Float(f64),
    /// Text.
    Str(&'a str),
    /// Bytes.
    Bytes(&'a [u8]),
    /// An array, not yet unpacked.
    Array(StoredArray<'a>),
}

impl<'a> Cell<'a> {
    /// An array is unpacked, and all else borrowed.
    pub(crate) fn to_value(self) -> Result<Value<'a>, Malformed> {
        Ok(match self {
            Self::Bool(value) => Value::Bool(value),
            Self::Int(value) => Value::Int(value),
            Self::Float(value) => Value::Float(value),
            Self::Str(text) => Value::Str(text.into()),
            Self::Bytes(bytes) => Value::Bytes(bytes.into()),
            Self::Array(array) => {
                let mut data = vec![0; array.size()];
                array.copy_to(&mut data)?;
                Value::Array(Array::from_bytes(array.dtype(), &array.shape(), data).map_err(|error| error.to_string())?)
            }
        })
    }
}
