//! The nodes of the sorted index. A leaf lists the rows of each key, and a branch the ranges of keys below it.

use serde::{Deserialize, Serialize};

use super::Cell;
use crate::{DType, FieldType};

/// A longer string has [`UNKNOWN`] for its value. So a branch has room for three children.
pub(crate) const LONGEST: usize = 1024;
/// It is no UTF-8, and comes after all that is.
const UNKNOWN: &[u8] = &[0xFF];
const SIGN: u64 = 1 << 63;
pub(crate) const LEAF: u8 = 0;
pub(crate) const BRANCH: u8 = 1;

/// Where a node is in the `.db`, and its checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Link {
    pub at: u64,
    pub size: u16,
    pub crc: u32,
}

/// Gives `use_it` bytes that sort as the value does. Both zeros are one value, and so are all NaN, which come last.
#[inline]
pub(crate) fn with_value_bytes<T>(cell: Cell<'_>, use_it: impl FnOnce(&[u8]) -> T) -> T {
    let number = match cell {
        Cell::Str(text) => return use_it(text.as_bytes()),
        Cell::Bool(truth) => u64::from(truth) ^ SIGN,
        Cell::Int(integer) => integer as u64 ^ SIGN,
        Cell::Float(float) if float.is_nan() => u64::MAX,
        Cell::Float(float) if float < 0.0 => !float.to_bits(),
        Cell::Float(float) => float.to_bits() | SIGN,
        Cell::Bytes(_) | Cell::Array(_) => unreachable!("only numbers and strings are indexed"),
    };
    use_it(&number.to_be_bytes())
}

/// The reverse of [`with_value_bytes`], unless the value is unknown.
#[inline]
pub(crate) fn value<'a>(bytes: &'a [u8], kind: &FieldType) -> Option<Cell<'a>> {
    let FieldType::Number(dtype) = kind else { return str::from_utf8(bytes).ok().map(Cell::Str) };
    let number = u64::from_be_bytes(bytes.try_into().ok()?);
    Some(match dtype {
        DType::Bool => Cell::Bool(number != SIGN),
        _ if dtype.is_float() => Cell::Float(f64::from_bits(if number < SIGN { !number } else { number ^ SIGN })),
        _ => Cell::Int((number ^ SIGN) as i64),
    })
}

/// A field's number among the index fields, and one of its values.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key<'a> {
    pub field: u16,
    pub value: &'a [u8],
}

impl<'a> Key<'a> {
    #[inline]
    pub fn new(field: u16, value: &'a [u8]) -> Self {
        Self { field, value: if value.len() > LONGEST { UNKNOWN } else { value } }
    }

    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        out.extend((u32::from(self.field) | (self.value.len() as u32) << 16).to_le_bytes());
        out.extend_from_slice(self.value);
    }

    #[inline]
    pub fn read(bytes: &mut &'a [u8]) -> Option<Self> {
        let [field, length] = bytemuck::pod_read_unaligned::<[u16; 2]>(bytes.split_off(..4)?);
        Some(Self { field, value: bytes.split_off(..length.into())? })
    }
}

/// The next key of a leaf, and its rows.
#[inline]
pub(crate) fn read_rows<'a>(bytes: &mut &'a [u8]) -> Option<(Key<'a>, &'a [[u8; 4]])> {
    let key = Key::read(bytes)?;
    let count = bytemuck::pod_read_unaligned::<u16>(bytes.split_off(..2)?);
    Some((key, bytes.split_off(..usize::from(count) * 4)?.as_chunks().0))
}

/// An entry of a branch.
#[derive(Clone, Copy)]
pub(crate) struct Child<'a> {
    pub least: Key<'a>,
    pub greatest: Key<'a>,
    pub link: Link,
}

impl<'a> Child<'a> {
    pub fn to_bytes(self) -> Vec<u8> {
        let Link { at, size, crc } = self.link;
        let mut out = Vec::new();
        self.least.write(&mut out);
        self.greatest.write(&mut out);
        [&out[..], &at.to_le_bytes(), &size.to_le_bytes(), &crc.to_le_bytes()].concat()
    }

    pub fn read(bytes: &mut &'a [u8]) -> Option<Self> {
        let least = Key::read(bytes)?;
        let greatest = Key::read(bytes)?;
        let link = bytes.split_off(..14)?;
        let at = bytemuck::pod_read_unaligned(&link[..8]);
        let size = bytemuck::pod_read_unaligned(&link[8..10]);
        Some(Self { least, greatest, link: Link { at, size, crc: bytemuck::pod_read_unaligned(&link[10..]) } })
    }
}
