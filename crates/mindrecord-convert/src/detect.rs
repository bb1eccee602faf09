//! Tells what format a path has, and opens it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::arrow::files::{IpcTable, ParquetTable};
use crate::classic::{CifarTable, MnistTable};
use crate::csv::CsvTable;
use crate::dataset::DatasetTable;
use crate::error::{At, Error, Result};
use crate::images::{self, ImageTable};
use crate::json::JsonTable;
use crate::table::Table;
use crate::tfrecord::TfRecordTable;
use crate::tfrecord::records::Records;
use crate::{CifarKind, ConvertOptions, Format, files, mnist};

/// The sources of a conversion, and the temporary copies of those that were pipes.
#[derive(Default)]
pub(crate) struct Sources {
    pub tables: Vec<Box<dyn Table>>,
    copies: Vec<tempfile::TempDir>,
}

impl Sources {
    pub fn of(table: impl Table + 'static) -> Self {
        Self { tables: vec![Box::new(table)], copies: Vec::new() }
    }

    pub fn open(paths: &[impl AsRef<Path>], options: &ConvertOptions) -> Result<Self> {
        let (mut sources, mut found) = (Self::default(), Vec::new());
        for path in paths.iter().map(AsRef::as_ref) {
            mindrecord::check_interrupt()?;
            if !is_companion(path, paths) {
                find(&sources.rereadable(path)?, options.format, &mut found)?;
            }
        }
        if found.is_empty() {
            return Err(Error::Usage("there is no source to convert".into()));
        }
        for run in found.chunk_by(|a, b| a.1 == b.1) {
            let paths: Vec<_> = run.iter().map(|(path, _)| path.clone()).collect();
            check_options(&paths[0], run[0].1, options)?;
            sources.add(&paths, run[0].1, options)?;
        }
        Ok(sources)
    }

    /// The path itself, or a copy if it is standard input or a pipe, since sources are read more than once.
    fn rereadable(&mut self, path: &Path) -> Result<PathBuf> {
        let mut pipe: Box<dyn Read> = match fs::metadata(path) {
            _ if path == Path::new("-") => Box::new(io::stdin()),
            Ok(about) if !about.is_file() && !about.is_dir() => Box::new(File::open(path).at(path)?),
            _ => return Ok(path.into()),
        };
        let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
        let copy = folder.path().join(if path == Path::new("-") { "stdin".into() } else { files::name(path) });
        let mut file = File::create(&copy).at(&copy)?;
        while io::copy(&mut pipe.by_ref().take(files::BUFFER as u64), &mut file).at(path)? > 0 {
            mindrecord::check_interrupt()?;
        }
        self.copies.push(folder);
        Ok(copy)
    }

    fn add(&mut self, mut paths: &[PathBuf], format: Format, options: &ConvertOptions) -> Result<()> {
        while let [path, rest @ ..] = paths {
            let (table, rest): (Box<dyn Table>, _) = match format {
                Format::Images => (Box::new(ImageTable::open(paths, options)?), &[][..]),
                Format::TfRecord => (Box::new(TfRecordTable::open(paths.into(), options)?), &[][..]),
                Format::MindRecord => {
                    DatasetTable::open(paths, options).map(|(table, rest)| (Box::new(table) as _, rest))?
                }
                Format::Csv => (Box::new(CsvTable::open(path, options)?), rest),
                Format::JsonLines => (Box::new(JsonTable::open(path, options)?), rest),
                Format::Parquet => (Box::new(ParquetTable(path.clone())), rest),
                Format::Arrow => (Box::new(IpcTable::open(path)), rest),
                Format::Cifar => (Box::new(CifarTable::open(path, options)?), rest),
                Format::Mnist => (Box::new(MnistTable::open(path, options)?), rest),
            };
            self.tables.push(table);
            paths = rest;
        }
        Ok(())
    }
}

/// Refuses options that a source would ignore, and so yield more rows than were asked for.
fn check_options(path: &Path, format: Format, options: &ConvertOptions) -> Result<()> {
    let reason = match format {
        _ if options.filter.is_some() && format != Format::MindRecord => {
            "--where works on MindRecord only; convert this first, then take the subset"
        }
        Format::Images | Format::Cifar | Format::Mnist => return Ok(()),
        _ if options.split.is_some() => {
            "--split works on CIFAR, MNIST and image folders only; --where takes a subset of MindRecord"
        }
        _ => return Ok(()),
    };
    Err(Error::Usage(format!("{}: {reason}", path.display())))
}

/// Whether a shell's pattern brought this file along with the one that it serves.
fn is_companion(path: &Path, all: &[impl AsRef<Path>]) -> bool {
    let name = files::name(path);
    let served = name
        .strip_suffix(".db")
        .map(String::from)
        .or_else(|| name.contains("idx1-ubyte").then(|| name.replace("labels", "images").replace("idx1", "idx3")));
    served.is_some_and(|served| all.iter().any(|other| other.as_ref() == path.with_file_name(&served)))
}

/// Adds a path with its format, or the files of a folder of tables.
fn find(path: &Path, known: Option<Format>, found: &mut Vec<(PathBuf, Format)>) -> Result<()> {
    let format = match known {
        Some(format @ (Format::Images | Format::Cifar | Format::Mnist | Format::MindRecord)) => format,
        _ if path.is_dir() => return find_in_folder(path, known, found),
        Some(format) => format,
        None if path.is_file() => of_file(path)?,
        // A URL, a pattern, or the name that a set of shards was written under.
        None => Format::MindRecord,
    };
    found.push((path.into(), format));
    Ok(())
}

fn find_in_folder(folder: &Path, known: Option<Format>, found: &mut Vec<(PathBuf, Format)>) -> Result<()> {
    let (folders, mut entries): (Vec<_>, Vec<_>) = files::list(folder)?.into_iter().partition(|path| path.is_dir());
    if known.is_none()
        && let Some(whole) = as_whole(folder, &entries, &folders)?
    {
        found.push(whole);
        return Ok(());
    }
    if let Some(inner) = folders.first() {
        let reason =
            "tables in folders within folders are not gathered, as the folders' names would be lost; name the files";
        return Err(Error::input(inner.display(), reason));
    }
    // Spark leaves `_SUCCESS`, and people leave notes.
    entries.retain(|path| !files::name(path).starts_with('_') && files::extension(path) != "md");
    let formats = entries.iter().map(|path| known.map_or_else(|| of_file(path), Ok)).collect::<Result<Vec<_>>>()?;
    if formats.is_empty() || formats.iter().any(|&format| format != formats[0]) {
        return Err(Error::input(
            folder.display(),
            "the folder holds neither images nor files of one format; name the files to convert",
        ));
    }
    found.extend(entries.into_iter().zip(formats));
    Ok(())
}

/// The format of a folder that is one dataset, and the place within it where that dataset is.
fn as_whole(folder: &Path, entries: &[PathBuf], folders: &[PathBuf]) -> Result<Option<(PathBuf, Format)>> {
    let has = |test: &dyn Fn(&Path) -> bool| entries.iter().any(|path| test(path));
    // CIFAR unpacks into a folder of its own, and torchvision keeps MNIST in `raw`.
    let is_download = |path: &&PathBuf| {
        files::name(path).starts_with("cifar-10") && (path.is_dir() || files::extension(path) == "tar")
    };
    let has_mnist = |path: &&PathBuf| {
        files::list(path).is_ok_and(|paths| paths.iter().any(|path| mnist::is_images(&files::name(path))))
    };
    let format = if has(&|path| mnist::is_images(&files::name(path))) {
        Format::Mnist
    } else if has(&|path| {
        CifarKind::of_file(&files::name(path)).is_some() && of_file(path).is_ok_and(|format| format == Format::Cifar)
    }) {
        Format::Cifar
    } else if has(&|path| files::extension(path) == "db" && path.with_extension("").is_file()) {
        Format::MindRecord
    } else if let Some(raw) = folders.iter().filter(|path| path.ends_with("raw")).find(has_mnist) {
        return Ok(Some((raw.clone(), Format::Mnist)));
    } else if has_images(folder, 0)? {
        Format::Images
    } else {
        return Ok(folders.iter().chain(entries).find(is_download).map(|path| (path.clone(), Format::Cifar)));
    };
    Ok(Some((folder.into(), format)))
}

fn has_images(folder: &Path, depth: usize) -> Result<bool> {
    const MAX_DEPTH: usize = 8;
    for path in files::list(folder)? {
        mindrecord::check_interrupt()?;
        if if path.is_dir() { depth < MAX_DEPTH && has_images(&path, depth + 1)? } else { images::is_image(&path) } {
            return Ok(true);
        }
    }
    Ok(false)
}

fn of_file(path: &Path) -> Result<Format> {
    let (name, extension) = (files::name(path), files::extension(path));
    if Records::recognize(path) {
        return Ok(Format::TfRecord);
    }
    let head = files::read_up_to(files::open(path)?, 512).at(path)?;
    let refuse = |reason: &str| Err(Error::input(path.display(), reason));
    // Enough to recognise JSON in UTF-16 or after a byte-order mark.
    let mut letters = head.iter().filter(|byte| byte.is_ascii_graphic());
    Ok(match (&head[..], &*extension) {
        ([_, _, _, _, 0, 0, 0, 0, b'{', ..], _) => Format::MindRecord,
        ([_, _, _, _, 0xd8..=0xda, 0x5e, 0x3a, 0x7f, ..], _) | (_, "mindrecord") => Format::MindRecord,
        ([b'P', b'A', b'R', b'1', 0x15, ..], _) | (_, "parquet" | "pq") => Format::Parquet,
        ([b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..], _) => Format::Arrow,
        _ if mnist::is_images(&name) => Format::Mnist,
        _ if CifarKind::of_file(&name).is_some() && (extension == "bin" || head.starts_with(&[0x80])) => Format::Cifar,
        _ if head.get(257..262) == Some(b"ustar") => Format::Cifar,
        ([b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..], _) => {
            return refuse("this is a spreadsheet or a ZIP archive; save the sheet as CSV, or unpack the archive");
        }
        (
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0xfd, b'7', b'z', b'X', b'Z', ..] | [b'B', b'Z', b'h', _, b'1', b'A', ..],
            _,
        ) => {
            return refuse("it is compressed with something other than gzip; unpack it first");
        }
        (_, "csv" | "tsv" | "tab") => Format::Csv,
        (_, "jsonl" | "ndjson" | "json") => Format::JsonLines,
        (_, "tfrecord" | "tfrecords" | "tfrec") => Format::TfRecord,
        _ if images::is_image(path) => {
            return refuse("this is one image; name the folder that holds the class folders");
        }
        _ if path.with_file_name(format!("{name}.db")).is_file() => Format::MindRecord,
        _ if matches!((letters.next(), letters.next()), (Some(b'{'), _) | (Some(b'['), Some(b'{'))) => {
            Format::JsonLines
        }
        (_, "txt") => Format::Csv,
        _ if head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace()) => Format::Csv,
        _ => return refuse("its format is none that is known; if it is one after all, name it with --format"),
    })
}
