//! From the paths that the user names to tables, each with the columns that its place gives it.

mod format;
mod gather;
mod pipe;
mod places;

use std::path::{Path, PathBuf};

use crate::arrow::files::{IpcTable, ParquetTable};
use crate::classic::{CifarTable, MnistTable};
use crate::csv::CsvTable;
use crate::dataset::DatasetTable;
use crate::folder::{self, FolderTable};
use crate::json::JsonTable;
use crate::lines::LineTable;
use crate::megatron::MegatronTable;
use crate::table::Table;
use crate::tfrecord::TfRecordTable;
use crate::webdataset::TarTable;
use crate::{ConvertOptions, Datum, Error, Format, Result, files};

/// A table, and the values that all its rows have.
pub(crate) struct Source {
    pub name: String,
    pub table: Box<dyn Table>,
    pub constants: Vec<(String, Datum<'static>)>,
}

/// The sources of a conversion.
#[derive(Default)]
pub(crate) struct Sources {
    pub list: Vec<Source>,
    /// What rows must meet, unless the tables see to it.
    pub condition: Option<String>,
    pub notices: Vec<String>,
    /// The temporary copies of sources that were pipes.
    copies: Vec<tempfile::TempDir>,
}

/// A file or folder whose format is known.
struct Located {
    path: PathBuf,
    format: Format,
    /// How many names of its path, counted from the end, lie within a folder that the user named.
    depth: usize,
    /// The part that it belongs to.
    part: Option<String>,
    constants: Vec<(String, Datum<'static>)>,
}

impl Located {
    fn new(path: impl Into<PathBuf>, format: Format, depth: usize) -> Self {
        Self { path: path.into(), format, depth, part: None, constants: Vec::new() }
    }

    /// Whether its table knows its own parts.
    fn has_own_parts(&self) -> bool {
        matches!(self.format, Format::Cifar | Format::Mnist) || (self.format == Format::Images && !self.is_export())
    }

    fn is_export(&self) -> bool {
        self.format == Format::Images && folder::exported::is_export(&self.path)
    }
}

/// The user's condition, and with `by_column` one for the part that was asked for.
fn condition(options: &ConvertOptions, by_column: bool) -> Option<String> {
    let part =
        options.split.as_ref().filter(|_| by_column).map(|part| format!("split == '{}'", part.replace('\'', "''")));
    match (&options.filter, part) {
        (Some(filter), Some(part)) => Some(format!("({filter}) and {part}")),
        (filter, part) => part.or(filter.clone()),
    }
}

impl Sources {
    pub fn of(table: impl Table + 'static, options: &ConvertOptions) -> Self {
        let source = Source { name: table.name(), table: Box::new(table), constants: Vec::new() };
        Self { list: vec![source], condition: condition(options, true), ..Self::default() }
    }

    pub fn open(paths: &[impl AsRef<Path>], options: &ConvertOptions) -> Result<Self> {
        let (mut sources, mut search) = (Self::default(), gather::Search::new(options));
        for path in paths.iter().map(AsRef::as_ref) {
            mindrecord::check_interrupt()?;
            if !gather::is_companion(path, paths) {
                let copy = pipe::copy(path)?;
                search.add(copy.as_ref().map_or(path, |(_, copy)| copy))?;
                sources.copies.extend(copy.map(|(folder, _)| folder));
            }
        }
        let (mut found, mut empty) = search.finish(&mut sources.notices)?;
        places::add_partitions(&mut found);
        let by_column = places::add_parts(&mut found, options, &mut sources.notices)?;
        for run in found.chunk_by(|a, b| a.format == b.format && !a.is_export() && !b.is_export()) {
            sources.add(run, options)?;
        }
        // The types of a file without rows are often made up, and its columns may be missing.
        if sources.list.len() > 1 {
            let (hollow, filled) = sources.list.into_iter().partition::<Vec<_>, _>(|source| source.table.is_empty());
            empty.extend(hollow.iter().filter(|_| !filled.is_empty()).map(|source| source.name.clone()));
            sources.list = if filled.is_empty() { hollow } else { filled };
        }
        sources.notices.extend(crate::files::left_out(&empty, "it is empty"));
        sources.condition = condition(options, by_column);
        sources.narrow(options);
        Ok(sources)
    }

    /// Opens sources of one format.
    fn add(&mut self, mut run: &[Located], options: &ConvertOptions) -> Result<()> {
        let all: Vec<_> = run.iter().map(|located| located.path.clone()).collect();
        let is_tfrecord = run[0].format == Format::TfRecord;
        let mut shards = if is_tfrecord { TfRecordTable::open(&all, options)? } else { Vec::new() }.into_iter();
        while let [first, ..] = run {
            mindrecord::check_interrupt()?;
            let (path, paths) = (&first.path, &all[all.len() - run.len()..]);
            let (table, taken): (Box<dyn Table>, _) = match first.format {
                Format::Images if first.is_export() => (Box::new(folder::exported::open(path, options)?), 1),
                Format::Images => (Box::new(FolderTable::open(paths, options)?), paths.len()),
                Format::MindRecord => {
                    let (table, rest) = DatasetTable::open(paths, options)?;
                    (Box::new(table), paths.len() - rest.len())
                }
                Format::TfRecord => (Box::new(shards.next().expect("each file has a table")), 1),
                Format::Csv => (Box::new(CsvTable::open(path, options)?), 1),
                Format::JsonLines => (Box::new(JsonTable::open(path, options)?), 1),
                Format::Text => (Box::new(LineTable::open(path, options)?), 1),
                Format::Parquet => (Box::new(ParquetTable::new(path)), 1),
                Format::Arrow => (Box::new(IpcTable::open(path)), 1),
                Format::WebDataset => (Box::new(TarTable::new(path)), 1),
                Format::Megatron => (Box::new(MegatronTable::open(path)?), 1),
                Format::Coco => (Box::new(folder::coco::open(path)?), 1),
                Format::Cifar => (Box::new(CifarTable::open(path, options)?), 1),
                Format::Mnist => (Box::new(MnistTable::open(path, options)?), 1),
            };
            self.list.push(Source { name: table.name(), table, constants: first.constants.clone() });
            run = &run[taken..];
        }
        Ok(())
    }

    /// Leaves the condition to the tables if all can use it. It is about the new labels, which they do not know.
    fn narrow(&mut self, options: &ConvertOptions) {
        let Some(condition) = self.condition.as_ref().filter(|_| options.classes.is_empty()) else { return };
        if let Some(tables) =
            self.list.iter().map(|source| source.table.narrowed(condition)).collect::<Option<Vec<_>>>()
        {
            self.list.iter_mut().zip(tables).for_each(|(source, table)| source.table = table);
            self.condition = None;
        }
    }
}

fn no_source(empty: &[String]) -> Error {
    match empty.first() {
        Some(name) => Error::input(name, "it is empty, so there are no columns to make a schema of"),
        None => Error::Usage("there is no source to convert".into()),
    }
}

/// The names of a path's folders and then its own, from the outermost on.
fn names(path: &Path) -> Vec<String> {
    path.iter().map(|name| files::name(name.as_ref())).collect()
}
