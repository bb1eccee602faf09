//! MindRecord as a source, for merging, resharding and subsets.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use mindrecord::Reader;

use crate::table::{self, Column, Indexed, Place, Sink, Table};
use crate::{ConvertOptions, Datum, Result};

pub(crate) struct DatasetTable {
    path: PathBuf,
    reader: Reader,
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
        if let Some(condition) = &options.filter {
            reader = reader.filter(condition)?;
        }
        Ok((Self { path: paths[0].clone(), reader }, rest))
    }

    fn declare(&self, sink: &mut dyn Sink) -> Result<Vec<Option<usize>>> {
        self.reader.warnings().iter().for_each(|warning| sink.notice(warning.clone()));
        let schema = self.reader.schema();
        let columns = schema.fields().iter().map(|field| Column {
            classes: field.classes().into(),
            index: schema.index().position(|indexed| indexed.name() == field.name()).map_or(Indexed::No, Indexed::At),
            ..Column::field(field.name(), field.kind().clone())
        });
        table::declare(sink, columns)
    }
}

impl Table for DatasetTable {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn description(&self) -> Option<String> {
        Some(self.reader.schema().description().into())
    }

    fn outline(&self, sink: &mut dyn Sink) -> Result<Option<u64>> {
        self.declare(sink).map(|_| Some(self.reader.len()))
    }

    fn scan(&self, sink: &mut dyn Sink) -> Result<()> {
        let mut slots = self.declare(sink)?;
        let fields = self.reader.schema().fields().iter().zip(&slots);
        let wanted: Vec<_> = fields.filter_map(|(field, slot)| slot.map(|_| field.name())).collect();
        slots.retain(Option::is_some);
        let file = self.name();
        (0..).zip(self.reader.select(&wanted)?.rows()).try_for_each(|(number, row)| {
            let values = row?.into_values().into_iter().map(Datum::Value);
            table::emit(sink, Place { file: &file, unit: "row", number }, &slots, values)
        })
    }
}
