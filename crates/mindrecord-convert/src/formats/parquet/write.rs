//! A dataset as a Parquet file.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;

use arrow_array::RecordBatchReader;
use mindrecord::{DType, Field, FieldType, Reader, Row, Value, check_interrupt};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, compute_leaves};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use super::large_array;
use super::structs::{self, Leaf};
use crate::export::for_each;
use crate::{ArrowBatches, Error, Progress, Result};

/// A row group is held in memory until it is whole.
const ROW_GROUP_BYTES: usize = 64 << 20;
const ROW_GROUP_ROWS: usize = 1 << 20;

/// The float32 fields that hold a double which single precision would round.
fn hidden_doubles(reader: &Reader) -> Result<Vec<String>> {
    let singles = reader.schema().fields().iter().filter(|field| *field.kind() == FieldType::Number(DType::Float32));
    let names: Vec<_> = singles.map(|field| field.name().to_owned()).collect();
    let mut found = vec![false; names.len()];
    if !names.is_empty() {
        for_each(&reader.select(&names)?, &mut drop, |_, row| {
            let is_double = |value: &Value<'_>| {
                value.as_float().is_some_and(|float| f64::from(float as f32) != float && !float.is_nan())
            };
            found.iter_mut().zip(row.values()).for_each(|(found, value)| *found |= is_double(value));
            Ok(())
        })?;
    }
    Ok(names.into_iter().zip(found).filter_map(|(name, found)| found.then_some(name)).collect())
}

pub(crate) fn write(
    reader: &Reader,
    out: impl Write + Send,
    name: &Path,
    progress: &mut dyn FnMut(Progress),
) -> Result<()> {
    let failed = |error| match error {
        ParquetError::External(cause) => {
            Error::io(name, cause.downcast().map_or_else(io::Error::other, |cause| *cause))
        }
        other => Error::io(name, io::Error::other(other)),
    };
    // An index of pages would need each to begin with a row, and a large array spans many.
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    let doubles: HashSet<_> = hidden_doubles(reader)?.into_iter().collect();
    let widen = |field: &Field| {
        doubles
            .contains(field.name())
            .then_some(FieldType::Number(DType::Float64))
            .or_else(|| structs::label_type(field))
    };
    let mut batches = ArrowBatches::with_types(reader, widen);
    let flat = batches.schema();
    let fields = reader.schema().fields();
    let (schema, leaves) = structs::layout(fields, &flat);
    for leaf in leaves.iter().filter(|leaf| *fields[leaf.position].kind() == FieldType::Bytes) {
        properties = properties
            .set_column_dictionary_enabled(leaf.keys.clone().into(), false)
            .set_column_statistics_enabled(leaf.keys.clone().into(), EnabledStatistics::None);
    }
    let writer = ArrowWriter::try_new(out, schema.into(), Some(properties.build()));
    let (mut file, factory) = writer.and_then(ArrowWriter::into_serialized_writer).map_err(failed)?;

    let mut columns = Vec::<ArrowColumnWriter>::new();
    let mut in_group = 0;
    let mut done = 0;
    while let Some(rows) = batches.next_rows()? {
        check_interrupt()?;
        // A row with a large array is a row group of its own.
        let has_large = |row: &Row| row.values().iter().any(|value| large_array::of(value).is_some());
        for rows in rows.chunk_by(|a, b| !has_large(a) && !has_large(b)) {
            let large = Some(&rows[0]).filter(|row| has_large(row));
            if large.is_some() {
                end_group(&mut file, &mut columns, &leaves, None).map_err(failed)?;
            }
            if columns.is_empty() {
                columns = factory.create_column_writers(file.flushed_row_groups().len()).map_err(failed)?;
                in_group = 0;
            }
            for (leaf, column) in leaves.iter().zip(&mut columns) {
                if large_array::of(&rows[0].values()[leaf.position]).is_none() {
                    let (field, array) = leaf.nested(rows, || batches.column(rows, done, leaf.position))?;
                    let levels = compute_leaves(&field, &array);
                    levels
                        .and_then(|levels| levels.iter().try_for_each(|levels| column.write(levels)))
                        .map_err(failed)?;
                }
            }
            in_group += rows.len();
            done += rows.len() as u64;
            let size: usize = columns.iter().map(ArrowColumnWriter::memory_size).sum();
            if large.is_some() || size >= ROW_GROUP_BYTES || in_group >= ROW_GROUP_ROWS {
                end_group(&mut file, &mut columns, &leaves, large).map_err(failed)?;
            }
        }
        progress(Progress::of_rows(done, reader.len()));
    }
    end_group(&mut file, &mut columns, &leaves, None).and_then(|()| file.close()).map(drop).map_err(failed)
}

/// `large` is the group's one row, if it has arrays that the columns were not given.
fn end_group(
    file: &mut SerializedFileWriter<impl Write + Send>,
    columns: &mut Vec<ArrowColumnWriter>,
    leaves: &[Leaf],
    large: Option<&Row>,
) -> Result<(), ParquetError> {
    if columns.is_empty() {
        return Ok(());
    }
    let descriptions = file.schema_descr().columns().to_vec();
    let mut group = file.next_row_group()?;
    for (position, column) in columns.drain(..).enumerate() {
        match large.and_then(|row| large_array::of(&row.values()[leaves[position].position])) {
            Some(array) => large_array::append(array, &descriptions[position], &mut group)?,
            None => column.close()?.append_to_row_group(&mut group)?,
        }
    }
    group.close().map(drop)
}
