//! Tables that lie beside the files they describe.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::formats::csv::CsvTable;
use crate::formats::json::JsonTable;
use crate::formats::parquet::ParquetTable;
use crate::io::files;
use crate::table::flatten::Members;
use crate::table::{Cells, Column, Piece, Pieces, Place, Reading, Sink, Table};
use crate::{ConvertOptions, Datum, Error, Result};

pub(crate) fn is_metadata(path: &Path) -> bool {
    ["metadata.jsonl", "metadata.csv", "metadata.parquet"].contains(&&*files::unpacked_name(path))
}

pub(super) fn is_class_list(path: &Path) -> bool {
    path.ends_with("val_annotations.txt")
}

/// Keeps all the rows of a table in memory.
struct Collector<'a> {
    reading: &'a Reading<'a>,
    names: Vec<String>,
    rows: Vec<Members<'static>>,
}

impl<'a> Pieces<'a> for Collector<'a> {
    fn reading(&self) -> &'a Reading<'a> {
        self.reading
    }

    fn push(&mut self, piece: Piece<'a>) -> Result<()> {
        self.names.clear();
        (piece.scan)(self)
    }
}

impl Sink for Collector<'_> {
    fn reading(&self) -> &Reading<'_> {
        self.reading
    }

    fn is_writing(&self) -> bool {
        true
    }

    fn column(&mut self, column: &Column) -> Result<Option<usize>> {
        self.names.push(column.name.clone());
        Ok(Some(self.names.len() - 1))
    }

    fn row(&mut self, _: Place<'_>, cells: &mut Cells<'_>) -> Result<()> {
        let owned = cells.drain(..).map(|(slot, datum)| (Cow::Owned(self.names[slot].clone()), datum.into_owned()));
        self.rows.push(owned.collect());
        Ok(())
    }

    fn bad_row(&mut self, error: Error) -> Result<()> {
        Err(error)
    }

    fn remark(&mut self, _: Place<'_>, _: &str) {}
}

/// All the rows of a table with all their columns, and what is to be told of it.
pub(crate) fn rows(path: &Path, options: &ConvertOptions) -> Result<(Vec<Members<'static>>, Vec<String>)> {
    let mut options = ConvertOptions { columns: None, ..options.clone() };
    options.csv.header_line.get_or_insert(std::num::NonZeroU64::MIN);
    let table: Box<dyn Table> = match &*files::extension(path) {
        "csv" => Box::new(CsvTable::open(path, &options)?),
        "parquet" => Box::new(ParquetTable::new(path)),
        _ => Box::new(JsonTable::open(path, &options)?),
    };
    let reading = Reading::new(&options, None);
    loop {
        let mut collector = Collector { reading: &reading, names: Vec::new(), rows: Vec::new() };
        table.cut(&mut collector)?;
        if !table.settle(&options)? {
            return Ok((collector.rows, table.notices()));
        }
    }
}

/// What the tables in a folder say of its files.
#[derive(Default)]
pub(super) struct Metadata {
    /// The rows for each file, by its path below the root.
    pub rows: BTreeMap<String, Vec<Members<'static>>>,
    pub notices: Vec<String>,
}

impl Metadata {
    /// Reads the tables that have a column `file_name`, and takes those out of `paths`.
    pub fn take(root: &Path, paths: &mut Vec<PathBuf>, options: &ConvertOptions) -> Result<Self> {
        let mut metadata = Self::default();
        let mut taken = Vec::new();
        for path in paths.iter().filter(|path| is_metadata(path)) {
            let (rows, notices) = rows(path, options)?;
            if !rows.iter().flatten().any(|(name, _)| name == "file_name") {
                continue;
            }
            let folder = path.parent().and_then(|folder| folder.strip_prefix(root).ok()).unwrap_or("".as_ref());
            for (number, mut row) in (0..).zip(rows) {
                let name = row.iter().position(|(name, _)| name == "file_name").map(|position| row.remove(position).1);
                let Some(name) = name.as_ref().and_then(Datum::as_text) else {
                    return Err(Error::input(
                        Place::row(&path.display().to_string(), number),
                        "it has no file_name; add one",
                    ));
                };
                let whole = folder.join(name.trim()).to_string_lossy().replace('\\', "/");
                let names: Vec<_> = whole.split('/').filter(|name| !["", "."].contains(name)).collect();
                metadata.rows.entry(names.join("/")).or_default().push(row);
            }
            metadata.notices.extend(notices);
            taken.push(path.clone());
        }
        paths.retain(|path| !taken.contains(path));
        Ok(metadata)
    }

    pub fn has_column(&self, column: &str) -> bool {
        self.rows.values().flatten().flatten().any(|(name, _)| name == column)
    }
}

/// The class of each image in Tiny ImageNet's `val`, which a list beside them gives, by its path below the root.
pub(super) fn listed_classes(root: &Path, paths: &mut Vec<PathBuf>) -> BTreeMap<String, String> {
    let mut classes = BTreeMap::new();
    for list in paths.extract_if(.., |path| is_class_list(path)) {
        let folder = list.with_file_name("images");
        let folder = folder.strip_prefix(root).unwrap_or(&folder).to_string_lossy().replace('\\', "/");
        // If it cannot be read, its images are refused for having no class.
        for line in std::fs::read_to_string(&list).unwrap_or_default().trim_start_matches('\u{feff}').lines() {
            let mut cells = line.split_whitespace();
            classes
                .extend(cells.next().zip(cells.next()).map(|(file, class)| (format!("{folder}/{file}"), class.into())));
        }
    }
    classes
}
