//! Datasets as Arrow record batches.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, BooleanArray, FixedSizeListArray, ListArray, PrimitiveArray};
use arrow_array::{RecordBatch, RecordBatchReader, StringArray};
use arrow_buffer::{Buffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{ArrowError, DataType, Field, SchemaRef};
use mindrecord::{DType, Element, FieldType, Number, Reader, Row, Rows, Value, f16, with_element};

use super::{DATA_TYPES, METADATA_KEY, with_primitive};
use crate::table::{datum, saved_field};
use crate::{Datum, Error, Result};

/// A batch ends at whichever of these it reaches first, which keeps it far from Arrow's 32-bit offsets.
const BATCH_ROWS: usize = 16 << 10;
const BATCH_BYTES: usize = 8 << 20;

/// The Arrow type of a field: an array is a list for each axis.
pub(super) fn data_type(kind: &FieldType) -> DataType {
    match kind {
        FieldType::String => DataType::Utf8,
        FieldType::Bytes => DataType::Binary,
        FieldType::Number(dtype) | FieldType::Array(dtype, _) => {
            let axes = kind.shape().unwrap_or_default().iter().rev();
            axes.fold(DATA_TYPES[*dtype as usize].clone(), |item, &axis| match axis {
                -1 => DataType::new_list(item, true),
                _ => DataType::new_fixed_size_list(item, axis as i32, true),
            })
        }
    }
}

/// The type that Hugging Face wants for a label, or for a list of labels.
pub(crate) fn as_class_labels(kind: &FieldType) -> Option<FieldType> {
    match kind {
        _ if !kind.name().contains("int") => None,
        FieldType::Array(_, shape) => (*shape == [-1]).then(|| FieldType::Array(DType::Int64, vec![-1])),
        _ => Some(FieldType::Number(DType::Int64)),
    }
}

/// The rows of a dataset as Arrow record batches.
///
/// Arrays become lists, one level for each axis. The metadata holds the rest of the schema, which a
/// conversion back to MindRecord restores.
pub struct ArrowBatches {
    rows: Rows,
    schema: SchemaRef,
    kinds: Vec<FieldType>,
    next: u64,
}

impl ArrowBatches {
    /// Starts at the first row.
    pub fn new(reader: &Reader) -> Self {
        Self::with_types(reader, |_| None)
    }

    /// As [`new`](Self::new), but some fields come in the wider types that `widen` gives.
    pub(crate) fn with_types(reader: &Reader, widen: impl Fn(&mindrecord::Field) -> Option<FieldType>) -> Self {
        let schema = reader.schema();
        let mut fields = Vec::new();
        let mut kinds = Vec::new();
        for field in schema.fields() {
            let kind = widen(field).unwrap_or_else(|| field.kind().clone());
            let metadata = HashMap::from([(METADATA_KEY.to_owned(), saved_field::to_json(schema, field).to_string())]);
            fields.push(Field::new(field.name(), data_type(&kind), true).with_metadata(metadata));
            kinds.push(kind);
        }
        let metadata = HashMap::from([(METADATA_KEY.to_owned(), schema.description().to_owned())]);
        Self {
            schema: Arc::new(arrow_schema::Schema::new_with_metadata(fields, metadata)),
            rows: reader.rows(),
            kinds,
            next: 0,
        }
    }

    /// The rows of the next batch.
    pub(crate) fn next_rows(&mut self) -> Result<Option<Vec<Row>>> {
        let mut rows = Vec::new();
        let mut bytes = 0;
        for row in self.rows.by_ref() {
            let row = row?;
            bytes += row.values().iter().map(size).sum::<usize>();
            rows.push(row);
            if rows.len() == BATCH_ROWS || bytes >= BATCH_BYTES {
                break;
            }
        }
        Ok((!rows.is_empty()).then_some(rows))
    }

    /// One field of rows that begin at this number.
    pub(crate) fn column(&self, rows: &[Row], first: u64, position: usize) -> Result<ArrayRef> {
        column(&self.kinds[position], rows, position).map_err(|(row, reason)| {
            Error::input(format!("row {}, field {:?}", first + row as u64, self.schema.field(position).name()), reason)
        })
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(rows) = self.next_rows()? else { return Ok(None) };
        let columns = (0..self.kinds.len()).map(|position| self.column(&rows, self.next, position));
        let batch = RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_>>()?);
        self.next += rows.len() as u64;
        Ok(Some(batch.expect("the columns were built from the same types as the schema")))
    }
}

impl Iterator for ArrowBatches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().map_err(|error| ArrowError::ExternalError(error.into())).transpose()
    }
}

impl RecordBatchReader for ArrowBatches {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

fn size(value: &Value<'_>) -> usize {
    match value {
        Value::Str(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Array(array) => array.bytes().len(),
        _ => 8,
    }
}

/// One field of these rows, or the position of a value that its type does not hold.
fn column(kind: &FieldType, rows: &[Row], position: usize) -> Result<ArrayRef, (usize, String)> {
    let values = rows.iter().map(|row| &row.values()[position]);
    let dtype = match kind {
        FieldType::String => return Ok(Arc::new(values.map(Value::as_str).collect::<StringArray>())),
        FieldType::Bytes => return Ok(Arc::new(values.map(Value::as_bytes).collect::<BinaryArray>())),
        FieldType::Number(dtype) | FieldType::Array(dtype, _) => *dtype,
    };
    let mut bytes = Vec::new();
    for (row, value) in values.clone().enumerate() {
        let number = match (value, dtype) {
            (Value::Array(array), _) if array.dtype() != dtype => {
                let labels = datum::elements(array)
                    .filter_map(|label| if let Datum::Value(label) = label { label.as_int() } else { None });
                bytes.extend(labels.flat_map(i64::to_ne_bytes));
                continue;
            }
            (Value::Array(array), _) => {
                bytes.extend_from_slice(array.bytes());
                continue;
            }
            (&Value::Float(float), DType::Float32) => Number::Float((float as f32).into()),
            (&Value::Float(float), DType::Float16) => Number::Float(f16::from_f64(float).into()),
            (number, _) => datum::number(number).expect("a reader gives numbers for a field of numbers"),
        };
        with_element!(dtype, T => {
            let element = T::exact(number).ok_or_else(|| (row, format!("{number} does not fit the field's type, {dtype}")))?;
            bytes.extend_from_slice(bytemuck::bytes_of(&element));
        });
    }
    let count = bytes.len() / dtype.size();
    let mut array: ArrayRef = match dtype {
        DType::Bool => Arc::new(bytes.iter().map(|&byte| Some(byte != 0)).collect::<BooleanArray>()),
        _ => with_primitive!(dtype, T => {
            Arc::new(PrimitiveArray::<T>::new(ScalarBuffer::new(Buffer::from_slice_ref(&bytes), 0, count), None))
        }),
    };
    let shape = kind.shape().unwrap_or_default();
    for (depth, &axis) in shape.iter().enumerate().rev() {
        let item = Arc::new(Field::new_list_field(array.data_type().clone(), true));
        array = if axis == -1 {
            let lists_per_row = shape[..depth].iter().product::<i64>() as usize;
            let lengths = values.clone().filter_map(Value::as_array).map(|array| array.shape()[depth]);
            let offsets =
                OffsetBuffer::from_lengths(lengths.flat_map(|length| std::iter::repeat_n(length, lists_per_row)));
            Arc::new(ListArray::new(item, offsets, array, None))
        } else {
            Arc::new(FixedSizeListArray::new(item, axis as i32, array, None))
        };
    }
    Ok(array)
}
