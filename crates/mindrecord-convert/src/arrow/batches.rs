//! Arrow schemas as columns, and record batches as rows.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use mindrecord::{DType, FieldType, Value};

use super::{METADATA_KEY, dtype, values, write};
use crate::table::{Column, Indexed, Place, Sink};
use crate::{Datum, Error, Result, datum, parse_type};

/// A wanted column: a top-level field, or a member of a struct at any depth.
struct Leaf {
    name: String,
    /// The position of the top-level field, then of each member on the way down.
    path: Vec<usize>,
    slot: usize,
    /// The shape of a tensor that Arrow holds as a flat list.
    tensor: Option<Vec<usize>>,
}

/// Feeds a sink with record batches of one schema.
pub(crate) struct BatchFeed<'a> {
    file: &'a str,
    leaves: Vec<Leaf>,
    rows: u64,
}

/// The type that a column has before its values are seen, with -1 for each list of free length.
fn kind(data_type: &DataType) -> Option<FieldType> {
    use DataType::*;
    let (item, length) = match data_type {
        Utf8 | LargeUtf8 | Utf8View => return Some(FieldType::String),
        Date32 | Date64 | Time32(_) | Time64(_) | Timestamp(..) | Duration(_) => return Some(FieldType::String),
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => return Some(FieldType::Bytes),
        Dictionary(_, values) => return kind(values),
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => (item, -1),
        FixedSizeList(item, size) => (item, i64::from(*size)),
        other => return dtype(other).map(FieldType::Number),
    };
    match kind(item.data_type())? {
        FieldType::Number(dtype) => Some(FieldType::Array(dtype, vec![length])),
        FieldType::Array(dtype, inner) => Some(FieldType::Array(dtype, [vec![length], inner].concat())),
        _ => None,
    }
}

/// The field that our export describes in the metadata, unless the column has changed its type since.
fn exported(field: &Field, name: &str) -> Option<Column> {
    let saved: serde_json::Value = serde_json::from_str(field.metadata().get(METADATA_KEY)?).ok()?;
    let own = parse_type(saved["type"].as_str()?).ok()?;
    let found = kind(field.data_type());
    let is_doubles = own == FieldType::Number(DType::Float32) && found == Some(FieldType::Number(DType::Float64));
    (is_doubles || found == kind(&write::data_type(&own))).then(|| Column {
        classes: serde_json::from_value(saved["classes"].clone()).unwrap_or_default(),
        index: saved["index"].as_u64().map_or(Indexed::No, |position| Indexed::At(position as usize)),
        ..Column::field(name, own)
    })
}

fn tensor_shape(field: &Field) -> Option<Vec<usize>> {
    let &DataType::FixedSizeList(_, size) = field.data_type() else { return None };
    field.extension_type_name().filter(|&name| name == "arrow.fixed_shape_tensor")?;
    let about: serde_json::Value = serde_json::from_str(field.extension_type_metadata()?).ok()?;
    // A permutation only renames the axes. This shape is that of the numbers as they lie.
    let shape: Vec<usize> = serde_json::from_value(about["shape"].clone()).ok()?;
    (shape.iter().try_fold(1usize, |count, &axis| count.checked_mul(axis)) == Some(size as usize)).then_some(shape)
}

impl<'a> BatchFeed<'a> {
    /// Declares the columns.
    pub fn new(file: &'a str, schema: &Schema, sink: &mut dyn Sink) -> Result<Self> {
        let mut feed = Self { file, leaves: Vec::new(), rows: 0 };
        for (position, field) in schema.fields().iter().enumerate() {
            let name = if field.name().is_empty() { format!("column_{}", position + 1) } else { field.name().clone() };
            feed.declare(field, name, vec![position], sink)?;
        }
        Ok(feed)
    }

    fn declare(&mut self, field: &Field, name: String, path: Vec<usize>, sink: &mut dyn Sink) -> Result<()> {
        if let (DataType::Struct(members), false) = (field.data_type(), sink.options().types.contains_key(&name)) {
            return members.iter().enumerate().try_for_each(|(position, member)| {
                self.declare(member, format!("{name}.{}", member.name()), [&path[..], &[position]].concat(), sink)
            });
        }
        let mut column =
            exported(field, &name).unwrap_or(Column { kind: kind(field.data_type()), ..Column::named(&name) });
        let tensor = tensor_shape(field);
        if let (Some(shape), Some(FieldType::Array(_, axes))) = (&tensor, &mut column.kind) {
            *axes = shape.iter().map(|&axis| axis as i64).collect();
        }
        if let Some(slot) = sink.column(column)? {
            self.leaves.push(Leaf { name, path, slot, tensor });
        }
        Ok(())
    }

    /// The top-level fields that are wanted. From now on, batches must have just these.
    pub fn project(&mut self) -> Vec<usize> {
        let mut roots: Vec<usize> = self.leaves.iter().map(|leaf| leaf.path[0]).collect();
        roots.dedup();
        self.leaves.iter_mut().for_each(|leaf| leaf.path[0] = roots.partition_point(|&root| root < leaf.path[0]));
        roots
    }

    pub fn feed(&mut self, batch: &RecordBatch, sink: &mut dyn Sink) -> Result<()> {
        let mut cells = Vec::with_capacity(self.leaves.len());
        for row in 0..batch.num_rows() {
            let place = Place { file: self.file, unit: "row", number: self.rows };
            for leaf in &self.leaves {
                let datum = leaf.get(batch, row).map_err(|reason| {
                    let flag = sink.options().spelling.columns();
                    Error::input(
                        format!("{place}, column {:?}", leaf.name),
                        format!("{reason}; leave the column out with {flag}"),
                    )
                })?;
                cells.push((leaf.slot, datum));
            }
            sink.row(place, &mut cells)?;
            self.rows += 1;
        }
        Ok(())
    }
}

impl Leaf {
    fn get<'b>(&self, batch: &'b RecordBatch, row: usize) -> Result<Datum<'b>, String> {
        let mut array = batch.column(self.path[0]);
        for &member in &self.path[1..] {
            if array.is_null(row) {
                return Ok(Datum::Null);
            }
            array = array.as_struct().column(member);
        }
        Ok(match (values::get(array, row)?, &self.tensor) {
            (Datum::Value(Value::Array(flat)), Some(shape)) => {
                datum::view(flat.dtype(), shape, flat.bytes().to_vec()).into()
            }
            (Datum::List(items), Some(shape)) => nest(&mut items.into_iter(), shape),
            (datum, _) => datum,
        })
    }
}

fn nest<'b>(items: &mut impl Iterator<Item = Datum<'b>>, shape: &[usize]) -> Datum<'b> {
    match shape {
        [] => items.next().unwrap_or(Datum::Null),
        [length, inner @ ..] => Datum::List((0..*length).map(|_| nest(items, inner)).collect()),
    }
}

/// The description that our export left in a schema.
pub(super) fn description(schema: &Schema) -> Option<String> {
    schema.metadata().get(METADATA_KEY).cloned()
}
