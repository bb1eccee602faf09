//! The formats that can be converted. Each has a folder, with the code that detects, reads and writes it, and a
//! line in [`FORMATS`].

#[cfg_attr(not(feature = "arrow"), path = "arrow/without_feature.rs")]
pub(crate) mod arrow;
pub(crate) mod cifar;
mod coco;
pub(crate) mod csv;
pub(crate) mod exported;
pub(crate) mod folder;
pub(crate) mod json;
mod masks;
pub(crate) mod megatron;
mod mindrecord;
pub(crate) mod mnist;
#[cfg_attr(not(feature = "arrow"), path = "parquet/without_feature.rs")]
pub(crate) mod parquet;
mod probe;
mod speech;
mod text;
pub(crate) mod tfrecord;
mod voc;
mod webdataset;
mod yolo;

use std::path::{Path, PathBuf};

pub(crate) use self::probe::{Contents, FileProbe, FolderProbe, Sign, of_file, of_folder};
use crate::table::Table;
use crate::{ConvertOptions, Error, Result};

/// Of two formats that claim a file equally, or that both claim a folder, the earlier gets it.
static FORMATS: &[&dyn Format] = &[
    &megatron::Megatron,
    &tfrecord::TfRecord,
    &arrow::Arrow,
    &parquet::Parquet,
    &coco::Coco,
    &mnist::Mnist,
    &cifar::Cifar,
    &mindrecord::MindRecord,
    &webdataset::WebDataset,
    &exported::Exported,
    &voc::Voc,
    &yolo::Yolo,
    &masks::Masks,
    &speech::Speech,
    &folder::ClassFolders,
    &text::Text,
    &json::Json,
    &csv::Csv,
];

/// The format of a source that is neither a file nor a folder: a URL, a pattern, or the name of a set of shards.
pub(crate) static FOR_OTHER_PATHS: &dyn Format = &mindrecord::MindRecord;

/// How a format's rows are kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Storage {
    /// In text files. A folder stands for the files in it.
    Text,
    /// In other files. A folder stands for the files in it.
    Binary,
    /// In several files that belong together, so that the format itself looks into a folder.
    Whole,
}

/// Each table, with the position of its first path.
pub(crate) type Tables = Vec<(usize, Box<dyn Table>)>;

pub(crate) trait Format: Sync {
    /// What users call it.
    fn name(&self) -> &'static str;

    fn storage(&self) -> Storage;

    /// What shows that a file is of this format, if anything does.
    fn probe_file(&self, _file: &FileProbe<'_>) -> Option<Sign> {
        None
    }

    /// What to open, if a folder is one dataset of this format.
    fn probe_folder(&self, _folder: &FolderProbe<'_>) -> Result<Option<Contents>> {
        Ok(None)
    }

    /// If a file of this name is a companion, such as an index, the name of the file that it belongs to.
    fn served_by(&self, _name: &str) -> Option<String> {
        None
    }

    /// Whether its tables find their own splits and select the requested one. If not, splits come from the paths.
    fn has_own_splits(&self) -> bool {
        false
    }

    /// Opens paths that follow each other among the sources.
    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables>;
}

impl PartialEq for dyn Format {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

pub(crate) fn all() -> impl Iterator<Item = &'static dyn Format> {
    FORMATS.iter().copied()
}

pub(crate) fn names() -> Vec<&'static str> {
    let mut names = Vec::from_iter(all().map(Format::name));
    names.sort_unstable();
    names
}

/// The format that the options name, if they name one.
pub(crate) fn given(options: &ConvertOptions) -> Result<Option<&'static dyn Format>> {
    let find = |name: &String| {
        let unknown = || Error::Usage(format!("there is no format {name:?}; the formats are {}", names().join(", ")));
        all().find(|format| format.name() == name).ok_or_else(unknown)
    };
    options.format.as_ref().map(find).transpose()
}

/// For a format in which each path is a table.
fn open_each<T: Table + 'static>(paths: &[PathBuf], open: impl Fn(&Path) -> Result<T>) -> Result<Tables> {
    open_some(paths, |_| true, open)
}

/// The same, for those paths that are wanted.
fn open_some<T: Table + 'static>(
    paths: &[PathBuf],
    is_wanted: impl Fn(&Path) -> bool,
    open: impl Fn(&Path) -> Result<T>,
) -> Result<Tables> {
    let mut tables = Vec::new();
    for (position, path) in paths.iter().enumerate().filter(|(_, path)| is_wanted(path)) {
        ::mindrecord::check_interrupt()?;
        tables.push((position, open(path)?));
    }
    Ok(boxed(tables))
}

fn boxed<T: Table + 'static>(tables: impl IntoIterator<Item = (usize, T)>) -> Tables {
    tables.into_iter().map(|(first, table)| (first, Box::new(table) as _)).collect()
}
