//! Arrow schemas as columns, and record batches as pieces.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use mindrecord::{DType, FieldType, Value};
use serde_json::Value as Json;

use super::tensor::Tensor;
use super::{METADATA_KEY, dtype, values, write};
use crate::table::block::Block;
use crate::table::{Column, LONGEST_NAME, Piece, PieceSink, Place, Reading, RowSink, origin, piece_bytes, saved_field};
use crate::{Datum, Error, Result};

/// A top-level field, or a member of a struct at any depth.
struct Leaf {
    column: Column,
    /// The position of the top-level field, then of each member on the way down.
    path: Vec<usize>,
    tensor: Option<Tensor>,
    /// Whether it holds the files of a Hugging Face `Image`, which that library turns upright when it decodes them.
    is_photo: bool,
}

/// Cuts record batches of one schema into pieces.
pub(crate) struct BatchCutter<'a> {
    file: &'a str,
    leaves: Arc<Vec<Leaf>>,
    /// The top-level fields that are wanted.
    pub roots: Vec<usize>,
    pub rows: u64,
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
    let saved: Json = serde_json::from_str(field.metadata().get(METADATA_KEY)?).ok()?;
    let column = saved_field::to_column(name, &saved)?;
    let own = column.kind.clone()?;
    let found = kind(field.data_type());
    let is_doubles = own == FieldType::Number(DType::Float32) && found == Some(FieldType::Number(DType::Float64));
    let is_like = |own: &FieldType| found == kind(&write::data_type(own));
    (is_doubles || is_like(&own) || write::as_class_labels(&own).is_some_and(|wide| is_like(&wide))).then_some(column)
}

fn names(list: &Json) -> Arc<[String]> {
    serde_json::from_value::<Vec<String>>(list.clone()).unwrap_or_default().into()
}

/// What a list holds, in Hugging Face's description of a column. It has had three ways to write that.
fn item_feature(feature: &Json) -> &Json {
    match (feature.get(0), feature.get("feature")) {
        (Some(item), _) => item_feature(item),
        (_, Some(item)) if feature["_type"].is_string() => item_feature(item),
        _ => feature,
    }
}

fn add_leaves(
    field: &Field,
    keys: &[&str],
    path: Vec<usize>,
    feature: &Json,
    reading: &Reading<'_>,
    leaves: &mut Vec<Leaf>,
) {
    let name = keys.join(".");
    let feature = item_feature(feature);
    if let (DataType::Struct(members), false) =
        (field.data_type(), reading.keeps_whole(&name) || name.len() > LONGEST_NAME)
    {
        for (position, member) in members.iter().enumerate() {
            let keys = [keys, &[member.name()]].concat();
            let path = [&path[..], &[position]].concat();
            add_leaves(member, &keys, path, &feature[member.name()], reading, leaves);
            if let Some(leaf) = leaves.last_mut().filter(|_| feature["_type"].is_string() && member.name() == "bytes") {
                leaf.is_photo = feature["_type"] == "Image";
                leaf.column.metadata.insert(origin::FEATURE.into(), feature.to_string());
            }
        }
        return;
    }
    let mut column = exported(field, &name).unwrap_or(Column {
        kind: kind(field.data_type()),
        pads_objects: true,
        metadata: origin::of_member(keys),
        ..Column::named(&name)
    });
    let tensor = Tensor::of(field);
    if let (Some(tensor), Some(FieldType::Array(_, axes))) = (&tensor, &mut column.kind) {
        *axes = tensor.shape.iter().map(|&axis| axis as i64).collect();
    }
    if feature["_type"] == "ClassLabel" && column.kind.as_ref().is_some_and(|kind| kind.name().contains("int")) {
        column.classes = names(&feature["names"]);
    }
    leaves.push(Leaf { column, path, tensor, is_photo: false });
}

impl<'a> BatchCutter<'a> {
    /// With `is_projected`, batches will have just the fields that are wanted.
    pub fn new(file: &'a str, schema: &Schema, is_projected: bool, reading: &Reading<'_>) -> Self {
        let about = schema.metadata().get("huggingface").and_then(|text| serde_json::from_str::<Json>(text).ok());
        let about = about.unwrap_or_default();
        let mut leaves = Vec::new();
        for (position, field) in schema.fields().iter().enumerate() {
            let name = if field.name().is_empty() { format!("column_{}", position + 1) } else { field.name().clone() };
            add_leaves(field, &[&name], vec![position], &about["info"]["features"][field.name()], reading, &mut leaves);
        }
        let mut roots: Vec<_> =
            leaves.iter().filter(|leaf| reading.wants(&leaf.column.name)).map(|leaf| leaf.path[0]).collect();
        roots.dedup();
        for leaf in leaves.iter_mut().filter(|_| is_projected) {
            leaf.path[0] = roots.partition_point(|&root| root < leaf.path[0]);
        }
        Self { file, leaves: leaves.into(), roots, rows: 0 }
    }

    pub fn piece_bytes(&self) -> usize {
        piece_bytes(self.leaves.len())
    }

    /// Gives a piece that only declares the columns, as there may be no batch at all.
    pub fn begin(&self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
        let leaves = self.leaves.clone();
        pieces.push(Piece::new(0, 0, move |sink| declare(&leaves, sink).map(drop)))
    }

    /// `read` is the bytes of the file that the batch stands for.
    pub fn cut(&mut self, batch: &RecordBatch, mut read: u64, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
        let rows = batch.num_rows();
        let size = memory_size(batch);
        let count = (size / self.piece_bytes()).clamp(1, rows.max(1));
        let step = rows.div_ceil(count).max(1);
        for start in (0..rows).step_by(step) {
            let file = self.file;
            let leaves = self.leaves.clone();
            let first = self.rows + start as u64;
            let slice = batch.slice(start, step.min(rows - start));
            let scan = move |sink: &mut dyn RowSink| scan(&leaves, &slice, Place::row(file, first), sink);
            pieces.push(Piece::new(std::mem::take(&mut read), size / count, scan))?;
        }
        self.rows += rows as u64;
        Ok(())
    }
}

/// Columns may share one buffer, so only the parts of it that they use are counted.
pub(super) fn memory_size(batch: &RecordBatch) -> usize {
    let size = |column: &Arc<dyn Array>| match column.data_type() {
        DataType::Utf8View => column.as_string_view().total_buffer_bytes_used() + 16 * column.len(),
        DataType::BinaryView => column.as_binary_view().total_buffer_bytes_used() + 16 * column.len(),
        _ => column.to_data().get_slice_memory_size().unwrap_or(0),
    };
    batch.columns().iter().map(size).sum()
}

fn declare<'l>(leaves: &'l [Leaf], sink: &mut dyn RowSink) -> Result<Vec<(usize, &'l Leaf)>> {
    leaves.iter().filter_map(|leaf| sink.column(&leaf.column).map(|slot| Some((slot?, leaf))).transpose()).collect()
}

fn scan(leaves: &[Leaf], batch: &RecordBatch, mut place: Place<'_>, sink: &mut dyn RowSink) -> Result<()> {
    let declared = declare(leaves, sink)?;
    let whole = |&(slot, leaf): &(usize, &Leaf)| match leaf.path[..] {
        [position] => Some((Some(slot), values::whole(batch.column(position))?)),
        _ => None,
    };
    if let Some(columns) = declared.iter().map(whole).collect::<Option<Vec<_>>>() {
        return Block::new(place, columns).finish(place.number..place.number + batch.num_rows() as u64, sink);
    }
    let wanted: Vec<_> = declared.into_iter().map(|(slot, leaf)| (slot, leaf, leaf.reader(batch))).collect();
    let mut cells = Vec::with_capacity(wanted.len());
    for row in 0..batch.num_rows() {
        for (slot, leaf, read) in &wanted {
            let mut datum = read(row).map_err(|reason| {
                let flag = sink.reading().options.spelling.name("columns");
                Error::in_column(place, &leaf.column.name, format!("{reason}; leave the column out with {flag}"))
            })?;
            if let (Datum::Value(Value::Bytes(file)), true) = (&mut datum, leaf.is_photo) {
                mindrecord_transforms::mark_upright(file);
            }
            cells.push((*slot, datum));
        }
        sink.row(place, &mut cells)?;
        place.number += 1;
    }
    Ok(())
}

impl Leaf {
    fn reader<'b>(&'b self, batch: &'b RecordBatch) -> values::CellReader<'b> {
        let mut array = batch.column(self.path[0]);
        let mut parents = Vec::new();
        for &member in &self.path[1..] {
            parents.extend(array.nulls());
            array = array.as_struct().column(member);
        }
        let read = values::reader(array);
        if parents.is_empty() && self.tensor.is_none() {
            return read;
        }
        Box::new(move |row| match &self.tensor {
            _ if parents.iter().any(|nulls| nulls.is_null(row)) => Ok(Datum::Null),
            Some(tensor) => read(row).map(|flat| tensor.arrange(flat)),
            None => read(row),
        })
    }
}

/// The description that our export left in a schema.
pub(crate) fn description(schema: &Schema) -> Option<String> {
    schema.metadata().get(METADATA_KEY).cloned()
}
