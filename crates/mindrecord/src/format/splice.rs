//! Records taken apart into their stored values, and put together again. A value that stays is never decoded.

use std::convert::Infallible;

use super::record::{BLOB_PLACEHOLDER, Codec, KeyedField, NO_MAP, PREFIX, RAW_PLACEHOLDER, with_length};
use super::version::Version;
use super::{Cell, Malformed, StoredArray, scalar};
use crate::FieldType;

/// The value that [`write_value`](super::record::write_value) has stored.
pub(crate) fn read_value<'a>(
    kind: &'a FieldType,
    mut stored: &'a [u8],
    version: Version,
) -> Result<Cell<'a>, Malformed> {
    match kind {
        FieldType::Bytes => Ok(Cell::Bytes(stored)),
        FieldType::Array(dtype, shape) => StoredArray::parse(stored, (*dtype, shape), version).map(Cell::Array),
        _ => scalar::typed(kind, scalar::read(&mut stored).filter(|_| stored.is_empty()).ok_or(NO_MAP)?),
    }
}

fn are_alike(own: &[KeyedField], other: &[KeyedField]) -> bool {
    let is_alike = |(a, b): (&KeyedField, &KeyedField)| a.key == b.key && a.field.name() == b.field.name();
    own.len() == other.len() && own.iter().zip(other).all(is_alike)
}

impl Codec {
    /// Whether its raw records are also those of `other`.
    pub fn has_raws_of(&self, other: &Self) -> bool {
        are_alike(&self.scalars, &other.scalars)
    }

    /// Whether its blob records are also those of `other`.
    pub fn has_blobs_of(&self, other: &Self) -> bool {
        let is_packable =
            |keyed: &KeyedField| matches!(keyed.field.kind(), FieldType::Array(dtype, _) if !dtype.is_float());
        are_alike(&self.blobs, &other.blobs) && (self.version == other.version || !self.blobs.iter().any(is_packable))
    }

    /// Puts each value of a raw record, which has its prefix, at its field's position in `values`.
    pub fn split_raw<'a>(&self, record: &'a [u8], values: &mut [&'a [u8]]) -> Result<(), Malformed> {
        if self.scalars.is_empty() {
            return Ok(());
        }
        self.scalars.iter().for_each(|keyed| values[keyed.position] = &[]);
        let bytes = &mut &record[PREFIX..];
        for number in 0..scalar::read_map_start(bytes).ok_or(NO_MAP)? {
            let keyed = match self.scalars.get(number).filter(|keyed| keyed.leads(bytes)) {
                Some(keyed) => bytes.split_off(..keyed.key.len()).map(|_| keyed),
                None => self.find_scalar(bytes, &mut Vec::new())?,
            };
            let start = *bytes;
            scalar::read(bytes).ok_or(NO_MAP)?;
            if let Some(keyed) = keyed {
                values[keyed.position] = &start[..start.len() - bytes.len()];
            }
        }
        match self.scalars.iter().find(|keyed| values[keyed.position].is_empty()) {
            Some(keyed) => Err(keyed.blame("it is missing".into())),
            None if bytes.is_empty() => Ok(()),
            None => Err(NO_MAP.into()),
        }
    }

    /// As [`split_raw`](Self::split_raw), for a blob record.
    pub fn split_blob<'a>(&self, record: &'a [u8], values: &mut [&'a [u8]]) -> Result<(), Malformed> {
        self.for_each_payload(&record[PREFIX..], |keyed, payload| {
            values[keyed.position] = payload;
            Ok(())
        })
    }

    /// The reverse of [`split_raw`](Self::split_raw). It appends to `out`.
    pub fn join_raw(&self, values: &[&[u8]], out: &mut Vec<u8>) {
        append(out, u64::to_le_bytes, |out| {
            match self.scalars.len() {
                0 => out.extend_from_slice(RAW_PLACEHOLDER),
                count => scalar::write_map_start(count, out),
            }
            for keyed in &self.scalars {
                out.extend_from_slice(&keyed.key);
                out.extend_from_slice(values[keyed.position]);
            }
        });
    }

    /// The reverse of [`split_blob`](Self::split_blob). It appends to `out`.
    pub fn join_blob(&self, values: &[&[u8]], out: &mut Vec<u8>) {
        append(out, u64::to_le_bytes, |out| match self.blobs.as_slice() {
            [] => out.extend_from_slice(BLOB_PLACEHOLDER),
            [keyed] => out.extend_from_slice(values[keyed.position]),
            fields => {
                for keyed in fields {
                    append(out, u64::to_be_bytes, |out| out.extend_from_slice(values[keyed.position]));
                }
            }
        });
    }
}

fn append(out: &mut Vec<u8>, encode: fn(u64) -> [u8; PREFIX], write: impl FnOnce(&mut Vec<u8>)) {
    let Ok(()) = with_length(out, encode, |out| {
        write(out);
        Ok::<_, Infallible>(())
    });
}
