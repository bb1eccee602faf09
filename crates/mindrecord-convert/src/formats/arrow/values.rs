//! The values of Arrow arrays.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::{as_date, as_datetime, as_time};
use arrow_array::types::*;
use arrow_array::{Array, downcast_dictionary_array};
use arrow_schema::{DataType, TimeUnit};
use mindrecord::{DType, Shape};

use super::{dtype, with_primitive};
use crate::Datum;
use crate::table::block::Values;
use crate::table::datum::{self, duration_text};

type Result<T> = std::result::Result<T, String>;

fn number_bytes(array: &dyn Array, dtype: DType, rows: Range<usize>) -> &[u8] {
    let all = with_primitive!(dtype, T => array.as_primitive::<T>().values().inner().as_slice());
    &all[rows.start * dtype.size()..rows.end * dtype.size()]
}

/// All values of an array of numbers or strings that has no null.
pub(super) fn whole(array: &dyn Array) -> Option<Values<'_>> {
    macro_rules! widened {
        ($type:ty) => {
            array.as_primitive::<$type>().values().iter().map(|&number| number.into()).collect()
        };
    }
    macro_rules! strings {
        ($strings:expr) => {{
            let strings = $strings;
            Values::Strs((0..strings.len()).map(|row| strings.value(row).into()).collect())
        }};
    }
    Some(match array.data_type() {
        _ if array.null_count() > 0 => return None,
        DataType::Int8 => Values::Ints(widened!(Int8Type)),
        DataType::UInt8 => Values::Ints(widened!(UInt8Type)),
        DataType::Int16 => Values::Ints(widened!(Int16Type)),
        DataType::UInt16 => Values::Ints(widened!(UInt16Type)),
        DataType::Int32 => Values::Ints(widened!(Int32Type)),
        DataType::UInt32 => Values::Ints(widened!(UInt32Type)),
        DataType::Int64 => Values::Ints(widened!(Int64Type)),
        DataType::Float32 => Values::Floats(widened!(Float32Type)),
        DataType::Float64 => Values::Floats(widened!(Float64Type)),
        DataType::Utf8 => strings!(array.as_string::<i32>()),
        DataType::LargeUtf8 => strings!(array.as_string::<i64>()),
        DataType::Utf8View => strings!(array.as_string_view()),
        _ => return None,
    })
}

pub(super) type CellReader<'a> = Box<dyn Fn(usize) -> Result<Datum<'a>> + 'a>;

/// Gives the value of each row. For the commonest types, the array is looked at once and not for every value.
pub(super) fn reader(array: &dyn Array) -> CellReader<'_> {
    macro_rules! typed {
        ($typed:expr) => {{
            let typed = $typed;
            Box::new(move |row| Ok(if typed.is_null(row) { Datum::Null } else { typed.value(row).into() }))
        }};
    }
    match array.data_type() {
        DataType::Int32 => typed!(array.as_primitive::<Int32Type>()),
        DataType::Int64 => typed!(array.as_primitive::<Int64Type>()),
        DataType::Float64 => typed!(array.as_primitive::<Float64Type>()),
        DataType::Utf8 => typed!(array.as_string::<i32>()),
        DataType::LargeUtf8 => typed!(array.as_string::<i64>()),
        DataType::Utf8View => typed!(array.as_string_view()),
        _ => Box::new(move |row| get(array, row)),
    }
}

fn get(array: &dyn Array, row: usize) -> Result<Datum<'_>> {
    use DataType::*;
    if array.is_null(row) {
        return Ok(Datum::Null);
    }
    let span = |start: i64, length: i64| start as usize..(start + length) as usize;
    macro_rules! sublist {
        ($list:expr, $start:expr, $length:ident) => {
            list($list.values(), span($start.into(), $list.$length(row).into()))?
        };
    }
    Ok(match array.data_type() {
        Null => Datum::Null,
        Boolean => array.as_boolean().value(row).into(),
        Utf8 => array.as_string::<i32>().value(row).into(),
        LargeUtf8 => array.as_string::<i64>().value(row).into(),
        Utf8View => array.as_string_view().value(row).into(),
        Binary => array.as_binary::<i32>().value(row).into(),
        LargeBinary => array.as_binary::<i64>().value(row).into(),
        BinaryView => array.as_binary_view().value(row).into(),
        FixedSizeBinary(_) => array.as_fixed_size_binary().value(row).into(),
        Decimal32(..) => Datum::Decimal(array.as_primitive::<Decimal32Type>().value_as_string(row).into()),
        Decimal64(..) => Datum::Decimal(array.as_primitive::<Decimal64Type>().value_as_string(row).into()),
        Decimal128(..) => Datum::Decimal(array.as_primitive::<Decimal128Type>().value_as_string(row).into()),
        Decimal256(..) => Datum::Decimal(array.as_primitive::<Decimal256Type>().value_as_string(row).into()),
        List(_) => sublist!(array.as_list::<i32>(), array.as_list::<i32>().value_offsets()[row], value_length),
        LargeList(_) => sublist!(array.as_list::<i64>(), array.as_list::<i64>().value_offsets()[row], value_length),
        ListView(_) => sublist!(array.as_list_view::<i32>(), array.as_list_view::<i32>().value_offset(row), value_size),
        LargeListView(_) => {
            sublist!(array.as_list_view::<i64>(), array.as_list_view::<i64>().value_offset(row), value_size)
        }
        &FixedSizeList(_, size) => {
            list(array.as_fixed_size_list().values(), span(row as i64 * i64::from(size), size.into()))?
        }
        Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns());
            Datum::Record(
                members.map(|(field, member)| Ok((field.name().into(), get(member, row)?))).collect::<Result<_>>()?,
            )
        }
        Map(..) => {
            let map = array.as_map();
            let entries = span(map.value_offsets()[row].into(), map.value_length(row).into());
            let name = |entry| match get(map.keys(), entry)? {
                Datum::Value(mindrecord::Value::Str(text)) => Ok::<_, String>(text),
                other => Ok(crate::formats::json::to_text(&other).into()),
            };
            Datum::Record(entries.map(|entry| Ok((name(entry)?, get(map.values(), entry)?))).collect::<Result<_>>()?)
        }
        Dictionary(..) => downcast_dictionary_array!(
            array => array.key(row).map_or(Ok(Datum::Null), |key| get(array.values(), key))?,
            other => return Err(unsupported(other)),
        ),
        other => match dtype(other) {
            Some(dtype) => datum::element(dtype, number_bytes(array, dtype, row..row + 1)),
            None => iso_text(array, row)?.into(),
        },
    })
}

/// Numbers with no gaps are borrowed as one array. Anything else is taken item by item.
fn list(items: &dyn Array, rows: Range<usize>) -> Result<Datum<'_>> {
    let mut shape = Shape::from_slice(&[rows.len()]);
    let mut level = items;
    let mut span = rows.clone();
    while level.nulls().is_none_or(|nulls| nulls.slice(span.start, span.len()).null_count() == 0) {
        if let Some(dtype) = dtype(level.data_type()).filter(|&dtype| dtype != DType::Bool) {
            return Ok(datum::view(dtype, &shape, number_bytes(level, dtype, span)).into());
        }
        let Some(lists) = level.as_fixed_size_list_opt() else { break };
        let size = lists.value_length() as usize;
        shape.push(size);
        level = lists.values();
        span = span.start * size..span.end * size;
    }
    rows.map(|row| get(items, row)).collect::<Result<_>>().map(Datum::List)
}

fn unsupported(data_type: &DataType) -> String {
    format!("MindRecord has nothing like the type {data_type}")
}

/// A date, time or duration as ISO 8601 text. A moment with a time zone is given in UTC.
fn iso_text(array: &dyn Array, row: usize) -> Result<String> {
    use DataType::*;
    use TimeUnit::*;
    macro_rules! text {
        ($convert:ident, $type:ty) => {
            $convert::<$type>(array.as_primitive::<$type>().value(row).into()).map(|value| format!("{value:?}"))
        };
    }
    let text = match array.data_type() {
        Date32 => text!(as_date, Date32Type),
        Date64 => text!(as_date, Date64Type),
        Time32(Second) => text!(as_time, Time32SecondType),
        Time32(_) => text!(as_time, Time32MillisecondType),
        Time64(Microsecond) => text!(as_time, Time64MicrosecondType),
        Time64(_) => text!(as_time, Time64NanosecondType),
        Timestamp(unit, zone) => match unit {
            Second => text!(as_datetime, TimestampSecondType),
            Millisecond => text!(as_datetime, TimestampMillisecondType),
            Microsecond => text!(as_datetime, TimestampMicrosecondType),
            Nanosecond => text!(as_datetime, TimestampNanosecondType),
        }
        .map(|text| if zone.is_some() { text + "Z" } else { text }),
        Duration(Second) => Some(duration_text(array.as_primitive::<DurationSecondType>().value(row).into(), 0)),
        Duration(Millisecond) => {
            Some(duration_text(array.as_primitive::<DurationMillisecondType>().value(row).into(), 3))
        }
        Duration(Microsecond) => {
            Some(duration_text(array.as_primitive::<DurationMicrosecondType>().value(row).into(), 6))
        }
        Duration(Nanosecond) => {
            Some(duration_text(array.as_primitive::<DurationNanosecondType>().value(row).into(), 9))
        }
        other => return Err(unsupported(other)),
    };
    text.ok_or_else(|| "the date or time is outside the supported range".into())
}
