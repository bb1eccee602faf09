//! MindRecord as a source, for merging, resharding and subsets.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use mindrecord::{Reader, Row};

use crate::table::{self, Column, Indexed, Piece, Pieces, Place, Sink, Table};
use crate::{ConvertOptions, Datum, Result, datum};

pub(crate) struct DatasetTable {
    path: PathBuf,
    reader: Reader,
    columns: Vec<Column>,
    /// The mean size of a row.
    row_bytes: u64,
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

impl DatasetTable {
    /// Opens the dataset that `paths` starts with, and returns the paths that are left.
    ///
    /// One shard stands for its whole set. Several in a row, as a shell's `train*` gives, stand for themselves.
    pub fn open<'a>(paths: &'a [PathBuf], options: &ConvertOptions) -> Result<(Self, &'a [PathBuf])> {
        let mut reader = Reader::open_with(&paths[0], &options.read)?;
        let mut unnamed: HashSet<_> = reader.shards().iter().map(|shard| real(&shard.path())).collect();
        let (named, rest) = paths.split_at(paths.iter().take_while(|path| unnamed.remove(&real(path))).count().max(1));
        if named.len() > 1 {
            reader = Reader::open_files(named, &options.read)?;
        }
        let schema = reader.schema();
        let columns = schema.fields().iter().map(|field| Column {
            classes: field.classes().into(),
            index: schema.index().position(|indexed| indexed.name() == field.name()).map_or(Indexed::No, Indexed::At),
            is_sorted: schema.is_index_sorted(),
            ..Column::field(field.name(), field.kind().clone())
        });
        let row_bytes = reader.shards().iter().map(|shard| shard.data_size()).sum::<u64>() / reader.len().max(1);
        Ok((Self { path: paths[0].clone(), columns: columns.collect(), reader, row_bytes }, rest))
    }
}

impl Table for DatasetTable {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn description(&self) -> Option<String> {
        Some(self.reader.schema().description().into())
    }

    fn size(&self) -> u64 {
        self.row_bytes * self.reader.len()
    }

    fn access(&self) -> Result<mindrecord::Access> {
        Ok(self.reader.access()?)
    }

    fn notices(&self) -> Vec<String> {
        self.reader.warnings().into()
    }

    fn narrowed(&self, condition: &str) -> Option<Box<dyn Table>> {
        let reader = self.reader.filter(condition).ok()?;
        let path = self.path.clone();
        let columns = self.columns.clone();
        Some(Box::new(Self { path, reader, columns, row_bytes: self.row_bytes }))
    }

    fn outline(&self, sink: &mut dyn Sink) -> Result<Option<u64>> {
        table::declare(sink, &self.columns).map(|_| Some(self.reader.len()))
    }

    fn cut<'a>(&'a self, pieces: &mut dyn Pieces<'a>) -> Result<()> {
        let names = self.columns.iter().map(|column| &*column.name);
        let mut wanted: Vec<_> = names.filter(|name| pieces.reading().wants(name)).collect();
        // Only a constant is wanted, but the rows must still be counted.
        if wanted.is_empty() {
            wanted.push(&self.columns[0].name);
        }
        let mut rows = self.reader.select(&wanted)?.rows();
        let size = |row: &Row| row.values().iter().map(datum::size).sum();
        table::in_runs(
            || Ok(rows.next().transpose()?),
            size,
            |rows, bytes, first| {
                pieces.push(Piece::new(self.row_bytes * rows.len() as u64, bytes, move |sink| {
                    let file = self.name();
                    let mut slots = table::declare(sink, &self.columns)?;
                    slots.retain(Option::is_some);
                    (first..).zip(rows).try_for_each(|(number, row)| {
                        table::emit(
                            sink,
                            Place::row(&file, number),
                            &slots,
                            row.into_values().into_iter().map(Datum::Value),
                        )
                    })
                }))
            },
        )
    }
}
