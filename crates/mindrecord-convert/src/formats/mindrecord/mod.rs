//! MindRecord as a source, for merging, resharding and subsets.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use mindrecord::{Reader, Row};

use super::{Contents, FileProbe, FolderProbe, Format, Sign, Storage, Tables};
use crate::discover::split::split_in_name;
use crate::io::files;
use crate::table::{self, Column, Indexed, Piece, PieceSink, Place, RowSink, Table, datum, saved_field};
use crate::{ConvertOptions, Datum, Result};

pub(super) struct MindRecord;

impl Format for MindRecord {
    fn name(&self) -> &'static str {
        "mindrecord"
    }

    fn storage(&self) -> Storage {
        Storage::Whole
    }

    fn probe_file(&self, file: &FileProbe<'_>) -> Option<Sign> {
        let has_signature = matches!(
            file.head[..],
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] | [_, _, _, _, 0xd8..=0xda, 0x5e, 0x3a, 0x7f, ..]
        );
        file.by_signature(has_signature, &["mindrecord"]).or_else(|| has_index(file.path).then_some(Sign::Likely))
    }

    /// The folder as one dataset, or each shard by itself if their names tell splits that matter.
    fn probe_folder(&self, folder: &FolderProbe<'_>) -> Result<Option<Contents>> {
        let mut shards = Vec::from_iter(folder.files.iter().filter(|path| has_index(path)));
        shards.iter().try_for_each(|path| files::refuse_placeholder(path))?;
        let splits: HashSet<_> = shards.iter().filter_map(|path| split_in_name(&files::name(path))).collect();
        if splits.len() <= usize::from(folder.options.chosen_split().is_none()) {
            return Ok((!shards.is_empty()).then(|| Contents::of([folder.path])));
        }
        // Shard 10 comes after shard 9.
        shards.sort_by_cached_key(|path| {
            (files::name(path).trim_end_matches(char::is_numeric).to_owned(), path.as_os_str().len())
        });
        Ok(Some(Contents::of(shards)))
    }

    fn served_by(&self, name: &str) -> Option<String> {
        name.strip_suffix(".db").map(String::from)
    }

    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables> {
        let mut tables = Vec::new();
        let mut rest = paths;
        while !rest.is_empty() {
            let (table, after) = DatasetTable::open(rest, options)?;
            tables.push((paths.len() - rest.len(), table));
            rest = after;
        }
        Ok(super::boxed(tables))
    }
}

struct DatasetTable {
    path: PathBuf,
    reader: Reader,
    columns: Vec<Column>,
    /// The mean size of a row.
    row_bytes: u64,
}

fn has_index(path: &Path) -> bool {
    path.with_file_name(files::name(path) + ".db").is_file()
}

impl DatasetTable {
    /// Opens the dataset that `paths` starts with, and returns the paths that are left.
    pub fn open<'a>(paths: &'a [PathBuf], options: &ConvertOptions) -> Result<(Self, &'a [PathBuf])> {
        let (reader, rest) = Reader::open_first(paths, &options.read)?;
        let schema = reader.schema();
        let columns = schema.fields().iter().map(|field| Column {
            classes: field.classes().into(),
            metadata: field.metadata().clone(),
            index: saved_field::index_position(schema, field).map_or(Indexed::No, Indexed::At),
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

    fn declare_if_known(&self, sink: &mut dyn RowSink) -> Result<Option<u64>> {
        table::declare(sink, &self.columns).map(|_| Some(self.reader.len()))
    }

    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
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
