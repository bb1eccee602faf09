//! Numbers and strings in a raw record, which is a MessagePack map.

use std::borrow::Cow;

use rmp::Marker;
use rmp::encode::{self, ByteBuf};

use super::{Cell, Malformed};
use crate::dtype::{Element, Number, elements};
use crate::{DType, FieldType, Value, f16, with_element};

/// Runs one of `rmp`'s encoders, none of which can fail on a vector.
#[inline(always)]
fn append<T, E>(out: &mut Vec<u8>, write: impl FnOnce(&mut ByteBuf) -> Result<T, E>) {
    let mut buffer = ByteBuf::from_vec(std::mem::take(out));
    let _ = write(&mut buffer);
    *out = buffer.into_vec();
}

pub(super) fn write_map_start(entries: usize, out: &mut Vec<u8>) {
    append(out, |buffer| encode::write_map_len(buffer, entries as u32));
}

#[inline(always)]
pub(super) fn write_text(text: &str, out: &mut Vec<u8>) {
    match text.len() {
        length @ ..32 => out.push(Marker::FixStr(length as u8).to_u8()),
        length => append(out, |buffer| encode::write_str_len(buffer, length as u32)),
    }
    out.extend_from_slice(text.as_bytes());
}

/// The value as one number, if it is one or is an array of one.
pub(super) fn as_number(value: &Value<'_>) -> Option<Number> {
    match value {
        Value::Bool(value) => Some(Number::Int((*value).into())),
        Value::Int(value) => Some(value.widen()),
        Value::Float(value) => Some(value.widen()),
        Value::Array(array) if array.len() == 1 => {
            with_element!(array.dtype(), T => elements::<T>(array.bytes()).next().map(T::widen))
        }
        _ => None,
    }
}

/// Whether a scalar field takes `number`. A float field keeps a double as it is, so only its range matters.
#[inline]
fn accepts(dtype: DType, number: Number) -> bool {
    match (dtype, number) {
        (DType::Float32, Number::Float(value)) => (value as f32).is_finite() == value.is_finite(),
        (DType::Float16, Number::Float(value)) => f16::from_f64(value).is_finite() == value.is_finite(),
        _ => dtype.holds(number),
    }
}

#[inline]
pub(super) fn write_number(dtype: DType, number: Number, out: &mut Vec<u8>) -> Result<(), String> {
    if !accepts(dtype, number) {
        return Err(format!("{dtype} cannot hold {number}; change the value, or give the field a wider type"));
    }
    match i64::exact(number).filter(|_| !dtype.is_float()) {
        Some(integer) => write_integer(integer, out),
        None => write_float(f64::exact(number).expect("the field accepts it"), out),
    }
    Ok(())
}

#[inline(always)]
pub(super) fn write_integer(value: i64, out: &mut Vec<u8>) {
    append(out, |buffer| encode::write_sint(buffer, value));
}

#[inline(always)]
pub(super) fn write_float(value: f64, out: &mut Vec<u8>) {
    if value.is_finite() && f64::from(value as f32) == value {
        append(out, |buffer| encode::write_f32(buffer, value as f32));
    } else {
        append(out, |buffer| encode::write_f64(buffer, value));
    }
}

/// The values of one field for many rows.
#[derive(Clone, Copy, Debug)]
pub enum ScalarColumn<'a> {
    /// For a field of integers or truth values.
    Ints(&'a [i64]),
    /// For a field of floats.
    Floats(&'a [f64]),
    /// For a field of strings.
    Strs(&'a [Cow<'a, str>]),
}

impl ScalarColumn<'_> {
    /// Whether it has this many values, and a field of this type takes them all.
    pub(crate) fn suits(&self, kind: &FieldType, rows: usize) -> bool {
        match (*self, kind) {
            (Self::Ints(values), &FieldType::Number(dtype)) if !dtype.is_float() => {
                let ends = [values.iter().min(), values.iter().max()];
                values.len() == rows && ends.into_iter().flatten().all(|value| accepts(dtype, value.widen()))
            }
            (Self::Floats(values), &FieldType::Number(dtype)) if dtype.is_float() => {
                values.len() == rows
                    && (dtype == DType::Float64 || values.iter().all(|value| accepts(dtype, value.widen())))
            }
            (Self::Strs(values), FieldType::String) => values.len() == rows,
            _ => false,
        }
    }
}

#[inline]
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (head, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*head)
}

/// The number of entries in the map that `bytes` starts with.
#[inline]
pub(super) fn read_map_start(bytes: &mut &[u8]) -> Option<usize> {
    match Marker::from_u8(take::<1>(bytes)?[0]) {
        Marker::FixMap(entries) => Some(entries.into()),
        Marker::Map16 => Some(u16::from_be_bytes(take(bytes)?).into()),
        Marker::Map32 => Some(u32::from_be_bytes(take(bytes)?) as usize),
        _ => None,
    }
}

/// The number or string that `bytes` starts with. A string comes as its bytes, unchecked.
#[inline(always)]
pub(super) fn read<'a>(bytes: &mut &'a [u8]) -> Option<Cell<'a>> {
    let length = match Marker::from_u8(take::<1>(bytes)?[0]) {
        Marker::FixPos(value) => return Some(Cell::Int(value.into())),
        Marker::FixNeg(value) => return Some(Cell::Int(value.into())),
        Marker::U8 => return Some(Cell::Int(u8::from_be_bytes(take(bytes)?).into())),
        Marker::U16 => return Some(Cell::Int(u16::from_be_bytes(take(bytes)?).into())),
        Marker::U32 => return Some(Cell::Int(u32::from_be_bytes(take(bytes)?).into())),
        Marker::U64 => return Some(Cell::Int(u64::from_be_bytes(take(bytes)?).try_into().ok()?)),
        Marker::I8 => return Some(Cell::Int(i8::from_be_bytes(take(bytes)?).into())),
        Marker::I16 => return Some(Cell::Int(i16::from_be_bytes(take(bytes)?).into())),
        Marker::I32 => return Some(Cell::Int(i32::from_be_bytes(take(bytes)?).into())),
        Marker::I64 => return Some(Cell::Int(i64::from_be_bytes(take(bytes)?))),
        Marker::F32 => return Some(Cell::Float(f32::from_be_bytes(take(bytes)?).into())),
        Marker::F64 => return Some(Cell::Float(f64::from_be_bytes(take(bytes)?))),
        marker @ (Marker::True | Marker::False) => return Some(Cell::Int((marker == Marker::True).into())),
        Marker::FixStr(length) => length.into(),
        Marker::Str8 => take::<1>(bytes)?[0].into(),
        Marker::Str16 => u16::from_be_bytes(take(bytes)?).into(),
        Marker::Str32 => u32::from_be_bytes(take(bytes)?) as usize,
        _ => return None,
    };
    bytes.split_off(..length).map(Cell::Bytes)
}

/// Gives what [`read`] found the type of its field.
#[inline(always)]
pub(super) fn typed<'a>(kind: &FieldType, found: Cell<'a>) -> Result<Cell<'a>, Malformed> {
    let narrow = |dtype: DType, number| match dtype == dtype.stored() || accepts(dtype, number) {
        true => Ok(()),
        false => Err(format!("{dtype} cannot hold the stored {number}")),
    };
    match (kind, found) {
        (FieldType::String, Cell::Bytes(text)) => {
            simdutf8::basic::from_utf8(text).map(Cell::Str).map_err(|_| "not UTF-8".into())
        }
        (&FieldType::Number(dtype), Cell::Int(value)) => narrow(dtype, value.widen()).map(|()| match dtype {
            DType::Bool => Cell::Bool(value != 0),
            _ if dtype.is_float() => Cell::Float(value as f64),
            _ => found,
        }),
        (&FieldType::Number(dtype), Cell::Float(value)) if dtype.is_float() => {
            narrow(dtype, value.widen()).map(|()| found)
        }
        _ => Err(format!("the stored value is no {kind}")),
    }
}
