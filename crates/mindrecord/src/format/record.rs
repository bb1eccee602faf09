//! A row as its two records: scalars in the raw record, bytes and arrays in the blob record.

use std::convert::Infallible;

use super::scalar::ScalarColumn;
use super::version::Version;
use super::{Cell, Malformed, StoredArray, blob, scalar};
use crate::dtype::Number;
use crate::{Array, DType, Field, FieldType, Schema, Value};

/// Every record starts with its length, in this many bytes.
pub(crate) const PREFIX: usize = 8;

/// What MindSpore writes where a schema has no field of a record's kind.
pub(super) const RAW_PLACEHOLDER: &[u8] = b"\x81\xa2id\x00";
pub(super) const BLOB_PLACEHOLDER: &[u8] = &[0; 4];

/// A value that its field does not take.
pub(crate) struct Refusal {
    pub position: usize,
    pub reason: String,
}

#[derive(Debug)]
pub(super) struct KeyedField {
    pub position: usize,
    pub field: Field,
    /// The stored name, as MessagePack.
    pub key: Vec<u8>,
}

/// Turns the rows of one schema into records and back.
#[derive(Debug)]
pub(crate) struct Codec {
    /// Each sorted by stored name.
    pub(super) scalars: Vec<KeyedField>,
    pub(super) blobs: Vec<KeyedField>,
    pub(super) version: Version,
}

impl Codec {
    pub fn new(schema: &Schema, version: Version) -> Self {
        let mut fields = Vec::new();
        for (position, field) in schema.fields().iter().enumerate() {
            let mut key = Vec::new();
            scalar::write_text(field.stored_name(), &mut key);
            fields.push(KeyedField { position, field: field.clone(), key });
        }
        fields.sort_by(|a, b| a.field.stored_name().cmp(b.field.stored_name()));
        let (scalars, blobs) = fields.into_iter().partition(|keyed| keyed.field.kind().is_scalar());
        Self { scalars, blobs, version }
    }

    /// Appends a row's records, with their prefixes. After a refusal the buffers hold a part of them.
    pub fn encode(&self, values: &[Value<'_>], raw: &mut Vec<u8>, blob: &mut Vec<u8>) -> Result<(), Refusal> {
        let refusal = |keyed: &KeyedField, reason| Refusal { position: keyed.position, reason };
        with_length(raw, u64::to_le_bytes, |raw| {
            match self.scalars.len() {
                0 => raw.extend_from_slice(RAW_PLACEHOLDER),
                count => scalar::write_map_start(count, raw),
            }
            self.scalars.iter().try_for_each(|keyed| {
                raw.extend_from_slice(&keyed.key);
                self.write(keyed, values, raw).map_err(|reason| refusal(keyed, reason))
            })
        })?;
        with_length(blob, u64::to_le_bytes, |blob| match self.blobs.as_slice() {
            [] => {
                blob.extend_from_slice(BLOB_PLACEHOLDER);
                Ok(())
            }
            [keyed] => self.write(keyed, values, blob).map_err(|reason| refusal(keyed, reason)),
            fields => fields.iter().try_for_each(|keyed| {
                with_length(blob, u64::to_be_bytes, |blob| self.write(keyed, values, blob))
                    .map_err(|reason| refusal(keyed, reason))
            }),
        })
    }

    /// As [`encode`](Self::encode), for one row of a schema of scalars. Each column must suit its field.
    #[inline]
    pub fn encode_scalars(&self, columns: &[ScalarColumn<'_>], row: usize, raw: &mut Vec<u8>, blob: &mut Vec<u8>) {
        let Ok(()) = with_length::<Infallible>(raw, u64::to_le_bytes, |raw| {
            scalar::write_map_start(self.scalars.len(), raw);
            for keyed in &self.scalars {
                raw.extend_from_slice(&keyed.key);
                match columns[keyed.position] {
                    ScalarColumn::Ints(values) => scalar::write_integer(values[row], raw),
                    ScalarColumn::Floats(values) => scalar::write_float(values[row], raw),
                    ScalarColumn::Strs(values) => scalar::write_text(&values[row], raw),
                }
            }
            Ok(())
        });
        blob.extend_from_slice(&(BLOB_PLACEHOLDER.len() as u64).to_le_bytes());
        blob.extend_from_slice(BLOB_PLACEHOLDER);
    }

    #[inline]
    fn write(&self, keyed: &KeyedField, values: &[Value<'_>], out: &mut Vec<u8>) -> Result<(), String> {
        write_value(keyed.field.kind(), &values[keyed.position], self.version, out)
    }

    /// Reads a raw record, without its prefix, and gives `found` the position and value of each field that it `wants`.
    #[inline]
    pub fn decode_raw<'a>(
        &self,
        mut record: &'a [u8],
        wants: impl Fn(usize) -> bool,
        mut found: impl FnMut(usize, Cell<'a>),
    ) -> Result<(), Malformed> {
        if self.scalars.is_empty() {
            return Ok(());
        }
        let bytes = &mut record;
        let entries = scalar::read_map_start(bytes).ok_or(NO_MAP)?;
        let mut in_order = 0;
        // Stays empty as long as the keys come as every known writer puts them.
        let mut out_of_order = Vec::new();
        for _ in 0..entries {
            let keyed = match self.scalars.get(in_order).filter(|keyed| keyed.leads(bytes)) {
                Some(keyed) => {
                    *bytes = &bytes[keyed.key.len()..];
                    in_order += 1;
                    Some(keyed)
                }
                None => self.find_scalar(bytes, &mut out_of_order)?,
            };
            let value = scalar::read(bytes).ok_or(NO_MAP)?;
            if let Some(keyed) = keyed.filter(|keyed| wants(keyed.position)) {
                found(keyed.position, scalar::typed(keyed.field.kind(), value).map_err(|why| keyed.blame(why))?);
            }
        }
        match self.scalars[in_order..].iter().find(|keyed| !out_of_order.contains(&keyed.position)) {
            Some(keyed) => Err(keyed.blame("it is missing".into())),
            None if bytes.is_empty() => Ok(()),
            None => Err(NO_MAP.into()),
        }
    }

    #[cold]
    pub(super) fn find_scalar(
        &self,
        bytes: &mut &[u8],
        seen: &mut Vec<usize>,
    ) -> Result<Option<&KeyedField>, Malformed> {
        let Some(Cell::Bytes(key)) = scalar::read(bytes) else { return Err(NO_MAP.into()) };
        let found = self.scalars.binary_search_by(|keyed| keyed.field.stored_name().as_bytes().cmp(key));
        let keyed = found.ok().map(|position| &self.scalars[position]);
        seen.extend(keyed.map(|keyed| keyed.position));
        Ok(keyed)
    }

    /// As [`decode_raw`](Self::decode_raw), for all fields of a blob record.
    #[inline]
    pub fn decode_blob<'a>(
        &'a self,
        record: &'a [u8],
        mut found: impl FnMut(usize, Cell<'a>),
    ) -> Result<(), Malformed> {
        self.for_each_payload(record, |keyed, payload| {
            let cell = match keyed.field.kind() {
                FieldType::Array(dtype, shape) => Cell::Array(
                    StoredArray::parse(payload, (*dtype, shape), self.version).map_err(|why| keyed.blame(why))?,
                ),
                _ => Cell::Bytes(payload),
            };
            found(keyed.position, cell);
            Ok(())
        })
    }

    #[inline]
    pub(super) fn for_each_payload<'own, 'a>(
        &'own self,
        mut record: &'a [u8],
        mut visit: impl FnMut(&'own KeyedField, &'a [u8]) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        for keyed in &self.blobs {
            let length = match self.blobs.len() {
                1 => Some(record.len()),
                _ => record
                    .split_off(..PREFIX)
                    .and_then(|bytes| u64::from_be_bytes(*bytes.first_chunk()?).try_into().ok()),
            };
            let payload = length.and_then(|length| record.split_off(..length));
            visit(keyed, payload.ok_or_else(|| keyed.blame("it is longer than its record".into()))?)?;
        }
        if record.is_empty() || self.blobs.is_empty() { Ok(()) } else { Err("bytes follow its last field".into()) }
    }
}

/// Appends a value as a record holds it, without its key or its length.
#[inline]
pub(crate) fn write_value(
    kind: &FieldType,
    value: &Value<'_>,
    version: Version,
    out: &mut Vec<u8>,
) -> Result<(), String> {
    match (kind, value) {
        (FieldType::String, Value::Str(text)) => scalar::write_text(text, out),
        (FieldType::Bytes, Value::Bytes(bytes)) => out.extend_from_slice(bytes),
        (FieldType::Bytes, Value::Array(array)) if array.dtype() == DType::UInt8 && array.shape().len() == 1 => {
            out.extend_from_slice(array.bytes());
        }
        (FieldType::Array(dtype, shape), Value::Array(array)) => {
            blob::write_array(array, (*dtype, shape), version, out)?;
        }
        _ => match (kind, scalar::as_number(value)) {
            (FieldType::Number(dtype), Some(number)) => scalar::write_number(*dtype, number, out)?,
            (FieldType::Array(dtype, shape), Some(number)) if shape.is_empty() => match number {
                Number::Int(value) => blob::write_array(&Array::new(&[value as i64]), (*dtype, shape), version, out),
                Number::Float(value) => blob::write_array(&Array::new(&[value]), (*dtype, shape), version, out),
            }?,
            _ => return Err(mismatch(kind, value)),
        },
    }
    Ok(())
}

pub(super) const NO_MAP: &str = "its numbers and strings cannot be decoded";

impl KeyedField {
    /// Whether the bytes start with its key. Keys are too short to repay a call of `memcmp`.
    #[inline]
    pub fn leads(&self, bytes: &[u8]) -> bool {
        bytes.len() >= self.key.len() && self.key.iter().zip(bytes).all(|(own, byte)| own == byte)
    }

    pub fn blame(&self, reason: String) -> Malformed {
        format!("field {:?}: {reason}", self.field.name())
    }
}

/// Appends what `write` writes, after its length.
#[inline]
pub(super) fn with_length<E>(
    out: &mut Vec<u8>,
    encode: fn(u64) -> [u8; PREFIX],
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    let start = out.len();
    out.extend_from_slice(&[0; PREFIX]);
    write(out)?;
    let length = encode((out.len() - start - PREFIX) as u64);
    out[start..start + PREFIX].copy_from_slice(&length);
    Ok(())
}

/// Whether a record's prefix gives its length.
#[inline]
pub(crate) fn prefix_matches(record: &[u8]) -> bool {
    record.split_first_chunk().is_some_and(|(prefix, body)| u64::from_le_bytes(*prefix) == body.len() as u64)
}

fn mismatch(kind: &FieldType, value: &Value<'_>) -> String {
    let given = match value {
        Value::Bool(value) => format!("the truth value {value}"),
        Value::Int(value) => format!("the number {value}"),
        Value::Float(value) => format!("the number {value:?}"),
        Value::Str(_) => "a string".into(),
        Value::Bytes(_) => "bytes".into(),
        Value::Array(array) => format!("a {} array of shape {:?}", array.dtype(), array.shape()),
    };
    format!("the field holds {kind}, but the value is {given}; convert the value, or change the schema")
}
