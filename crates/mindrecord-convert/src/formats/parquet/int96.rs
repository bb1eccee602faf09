//! The timestamps of Spark, Hive and Impala, which are a day and its nanoseconds in 96 bits.
//!
//! No Arrow type holds both their range and their precision, so they are read as the twelve bytes that they are.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::{as_datetime, as_duration};
use arrow_array::types::{DurationNanosecondType, TimestampSecondType};
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray, make_array};
use arrow_schema::{ArrowError, DataType, FieldRef};
use parquet::basic::Type as Physical;
use parquet::errors::Result;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

/// The same schema with bytes in place of the timestamps, if it has any.
pub(super) fn as_bytes(schema: &SchemaDescriptor) -> Result<Option<SchemaDescriptor>> {
    fn replace(node: &TypePtr) -> Result<TypePtr> {
        Ok(match &**node {
            Type::GroupType { basic_info, fields } => {
                let fields = fields.iter().map(replace).collect::<Result<_>>()?;
                Type::GroupType { basic_info: basic_info.clone(), fields }.into()
            }
            _ if node.get_physical_type() == Physical::INT96 => {
                let bytes = Type::primitive_type_builder(node.name(), Physical::FIXED_LEN_BYTE_ARRAY).with_length(12);
                bytes.with_repetition(node.get_basic_info().repetition()).build()?.into()
            }
            _ => node.clone(),
        })
    }
    let has_any = schema.columns().iter().any(|column| column.physical_type() == Physical::INT96);
    has_any.then(|| replace(&schema.root_schema_ptr()).map(SchemaDescriptor::new)).transpose()
}

/// Turns those bytes into ISO 8601 text. `declared` has the types that the columns would have had.
pub(super) fn restore<'t>(
    batch: &RecordBatch,
    declared: impl Iterator<Item = &'t DataType>,
) -> Result<RecordBatch, ArrowError> {
    if batch.num_columns() == 0 {
        return Ok(batch.clone());
    }
    let columns = batch.columns().iter().zip(declared).map(|(column, declared)| Ok(("", with_text(column, declared)?)));
    RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>, ArrowError>>()?)
}

fn children(data_type: &DataType) -> Vec<FieldRef> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) | Map(item, _) => {
            vec![item.clone()]
        }
        Struct(members) => members.to_vec(),
        _ => Vec::new(),
    }
}

fn with_text(array: &ArrayRef, declared: &DataType) -> Result<ArrayRef, ArrowError> {
    use DataType::*;
    if let (Some(bytes), Timestamp(_, zone)) = (array.as_fixed_size_binary_opt(), declared) {
        let outside = || ArrowError::ParseError("a timestamp is outside the supported range".into());
        let text =
            |bytes| iso_text(bytes).map(|text| if zone.is_some() { text + "Z" } else { text }).ok_or_else(outside);
        return Ok(Arc::new(
            bytes.iter().map(|bytes| bytes.map(text).transpose()).collect::<Result<StringArray, _>>()?,
        ));
    }
    let data = array.to_data();
    let mut data_type = array.data_type().clone();
    let mut fields = children(&data_type);
    let mut restored = Vec::new();
    for ((field, child), declared) in fields.iter_mut().zip(data.child_data()).zip(children(declared)) {
        let child = with_text(&make_array(child.clone()), declared.data_type())?;
        *field = Arc::new(field.as_ref().clone().with_data_type(child.data_type().clone()));
        restored.push(child.to_data());
    }
    match &mut data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) | Map(item, _) => {
            *item = fields.remove(0);
        }
        Struct(members) => *members = fields.into(),
        _ => return Ok(array.clone()),
    }
    data.into_builder().data_type(data_type).child_data(restored).build().map(make_array)
}

fn iso_text(bytes: &[u8]) -> Option<String> {
    /// The Julian day of 1970-01-01.
    const EPOCH: i64 = 2_440_588;
    let (nanoseconds, day) = bytes.split_first_chunk()?;
    let midnight =
        as_datetime::<TimestampSecondType>((i64::from(i32::from_le_bytes(day.try_into().ok()?)) - EPOCH) * 86_400)?;
    let moment =
        midnight.checked_add_signed(as_duration::<DurationNanosecondType>(i64::from_le_bytes(*nanoseconds))?)?;
    Some(format!("{moment:?}"))
}
