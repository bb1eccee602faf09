//! Tables that lie beside the files they describe.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::formats::csv::CsvTable;
use crate::formats::json::JsonTable;
use crate::formats::parquet;
use crate::io::files;
use crate::media::roles;
use crate::table::flatten::Members;
use crate::table::{Cells, Column, Piece, PieceSink, Place, Reading, RowSink, Table};
use crate::{ConvertOptions, Datum, Error, Result};

pub(crate) fn is_metadata(path: &Path) -> bool {
    ["metadata.jsonl", "metadata.csv", "metadata.parquet"].contains(&&*files::unpacked_name(path))
}

/// Whether a file is a table of metadata with a column for the names of files.
pub(crate) fn names_files(path: &Path) -> bool {
    // Without its zeros, UTF-16 reads as ASCII.
    let has_column = |head: Vec<u8>| String::from_utf8_lossy(&head).replace('\0', "").contains("file_name");
    is_metadata(path) && (files::extension(path) == "parquet" || files::head(path, files::BUFFER).is_ok_and(has_column))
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

impl<'a> PieceSink<'a> for Collector<'a> {
    fn reading(&self) -> &'a Reading<'a> {
        self.reading
    }

    fn push(&mut self, piece: Piece<'a>) -> Result<()> {
        self.names.clear();
        (piece.scan)(self)
    }
}

impl RowSink for Collector<'_> {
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
        "csv" | "tsv" => Box::new(CsvTable::open(path, &options)?),
        "parquet" => parquet::open(path)?,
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

/// One row of metadata.
#[derive(Default)]
pub(super) struct Description {
    pub cells: Members<'static>,
    /// Further files, each with its column and its path below the root. `mask_file_name` gives the column `mask`.
    pub files: Vec<(String, String)>,
}

/// A path that is given from `folder`, as one from the root with `/` between its names.
fn from_root(folder: &Path, name: &str) -> String {
    let whole = folder.join(name.trim()).to_string_lossy().replace('\\', "/");
    let mut names = Vec::new();
    for name in whole.split('/').filter(|name| !["", "."].contains(name)) {
        if name != ".." || names.pop_if(|last| *last != "..").is_none() {
            names.push(name);
        }
    }
    names.join("/")
}

/// What the tables in a folder say of its files.
#[derive(Default)]
pub(super) struct Metadata {
    /// The rows for each file, by its path below the root.
    pub rows: BTreeMap<String, Vec<Description>>,
    pub notices: Vec<String>,
}

impl Metadata {
    /// Reads the tables that have a column `file_name`, and takes those out of `paths`.
    pub fn take(root: &Path, paths: &mut Vec<PathBuf>, options: &ConvertOptions) -> Result<Self> {
        let mut metadata = Self::default();
        let mut taken = Vec::new();
        for path in paths.iter().filter(|path| is_metadata(path)) {
            let (rows, notices) = rows(path, options)?;
            let names = || rows.iter().flatten().map(|(name, _)| name).filter(|name| name.ends_with("file_name"));
            let is_sample = |name: &&Cow<'_, str>| !roles::hints_at_annotations(name);
            let Some(main) = names().find(|name| *name == "file_name").or_else(|| names().find(is_sample)).cloned()
            else {
                continue;
            };
            let folder = path.parent().and_then(|folder| folder.strip_prefix(root).ok()).unwrap_or("".as_ref());
            for (number, mut cells) in (0..).zip(rows) {
                let name = cells.iter().position(|(name, _)| *name == main).map(|position| cells.remove(position).1);
                let Some(name) = name.as_ref().and_then(Datum::as_text) else {
                    return Err(Error::input(
                        Place::row(&path.display().to_string(), number),
                        format!("it has no {main}; add one"),
                    ));
                };
                let file = |(column, cell): &(Cow<'_, str>, Datum<'_>)| {
                    let name = cell.as_text().filter(|name| !name.trim().is_empty())?;
                    Some((column.strip_suffix("_file_name")?.to_owned(), from_root(folder, name)))
                };
                let files = cells.iter().filter_map(file).collect();
                metadata.rows.entry(from_root(folder, name)).or_default().push(Description { cells, files });
            }
            metadata.notices.extend(notices);
            taken.push(path.clone());
        }
        paths.retain(|path| !taken.contains(path));
        Ok(metadata)
    }

    /// Decides which `*_file_name` columns name files to read: those of masks, and those of which some file exists.
    /// Returns those files. The other columns, such as `original_file_name`, stay text.
    pub fn settle_files(&mut self, present: &HashSet<String>) -> HashSet<String> {
        let all = self.rows.values().flatten().flat_map(|row| &row.files);
        let is_real =
            |(column, name): &&(String, String)| present.contains(name) || roles::hints_at_annotations(column);
        let columns: HashSet<_> = all.filter(is_real).map(|(column, _)| column.clone()).collect();
        self.rows.values_mut().flatten().for_each(|row| row.files.retain(|(column, _)| columns.contains(column)));
        self.rows.values().flatten().flat_map(|row| &row.files).map(|(_, name)| name.clone()).collect()
    }

    pub fn has_column(&self, column: &str) -> bool {
        self.rows.values().flatten().flat_map(|row| &row.cells).any(|(name, _)| name == column)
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
