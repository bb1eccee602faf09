//! From MindRecord to other formats.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;

use mindrecord::{Access, Reader, Row, Value, check_interrupt};

use crate::Progress;
use crate::error::{At, Error, Result};
use crate::formats::json::nest::Nesting;
use crate::formats::{csv, exported, parquet};
use crate::io::files;

/// A format that a dataset can be exported to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportFormat {
    /// Parquet. Converting it back gives the same rows and schema.
    Parquet,
    /// JSON Lines, as [`row_to_json`](crate::row_to_json) writes them, but with nested values as they came.
    JsonLines,
    /// CSV with a header. Arrays are JSON lists and bytes are Base64.
    Csv,
    /// A file for each bytes value and each uint8 image, and `metadata.jsonl` for the other fields. Converting it
    /// back gives the same rows and schema.
    Folder,
}

impl ExportFormat {
    /// Every format, with its name.
    pub const NAMES: [(&str, Self); 4] =
        [("parquet", Self::Parquet), ("jsonl", Self::JsonLines), ("csv", Self::Csv), ("folder", Self::Folder)];

    /// The format that a path's extension implies. A path without one is a folder.
    pub fn of_path(path: &Path) -> Option<Self> {
        match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "parquet" | "pq" => Some(Self::Parquet),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            "csv" => Some(Self::Csv),
            "" => Some(Self::Folder),
            _ => None,
        }
    }
}

/// How to export.
#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    /// Whether an existing file is replaced. A folder that holds anything never is.
    pub overwrite: bool,
    /// Leaves CSV cells that a spreadsheet would run as formulas as they are, with no `'` before them.
    pub raw: bool,
    /// Returns without waiting for the file to reach the disk.
    pub no_sync: bool,
}

/// Writes the rows of a reader to a file or folder, which appears only once it is whole.
pub fn export(
    reader: &Reader,
    path: impl AsRef<Path>,
    format: ExportFormat,
    options: &ExportOptions,
    progress: &mut dyn FnMut(Progress),
) -> Result<()> {
    let path = path.as_ref();
    if format == ExportFormat::Folder {
        return exported::write::export(reader, path, progress);
    }
    place_file(&[reader], path, options, |file| export_to(reader, file, path, format, options, progress))
}

/// Makes a file from datasets through `fill`. The file appears only once it is whole, and never in the
/// place of one of their own.
pub fn replace_file(
    readers: &[&Reader],
    path: &Path,
    overwrite: bool,
    fill: impl FnOnce(&fs::File) -> Result<()>,
) -> Result<()> {
    place_file(readers, path, &ExportOptions { overwrite, ..ExportOptions::default() }, fill)
}

fn place_file(
    readers: &[&Reader],
    path: &Path,
    options: &ExportOptions,
    fill: impl FnOnce(&fs::File) -> Result<()>,
) -> Result<()> {
    let overwrite = options.overwrite;
    if let Ok(real) = path.canonicalize() {
        let is_own = |file: &Path| real == file || (files::extension(&real) == "db" && real.with_extension("") == file);
        let mut shards = readers.iter().flat_map(|reader| reader.shards());
        if shards.any(|shard| shard.path().canonicalize().is_ok_and(|file| is_own(&file))) {
            return Err(Error::Usage(format!("{} is part of the dataset itself; choose another name", path.display())));
        } else if !real.is_file() {
            return Err(Error::Usage(format!("{} is not a regular file; choose another name", path.display())));
        } else if !overwrite {
            return Err(mindrecord::Error::Exists { path: path.into() }.into());
        }
    }
    let mut access = Access::default();
    for reader in readers {
        access.narrow(&reader.access()?);
    }
    if let Ok(replaced) = Access::of(path) {
        access.narrow(&replaced);
    }
    let staged = staging().make_in(parent(path)?, |path| access.create(path)).at(path)?;
    fill(staged.as_file())?;
    let (file, staged) = staged.into_parts();
    if !options.no_sync {
        mindrecord_os::sync(&file).at(path)?;
    }
    mindrecord_os::close(file).at(path)?;
    let placed = if overwrite { staged.persist(path) } else { staged.persist_noclobber(path) };
    placed.map_err(|failure| Error::io(path, failure.error))
}

pub(crate) fn parent(path: &Path) -> Result<&Path> {
    if mindrecord::is_url(path) {
        return Err(Error::Usage(
            "only MindRecord is written to a bucket; export to a local path, and copy that".into(),
        ));
    }
    let folder = files::parent(path);
    fs::metadata(folder).at(folder).map(|_| folder)
}

/// Makes hidden files and folders.
pub(crate) fn staging() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".mindrecord-export-");
    builder
}

/// Writes the rows of a reader to a stream, which messages call `name`.
pub fn export_to(
    reader: &Reader,
    out: impl Write + Send,
    name: &Path,
    format: ExportFormat,
    options: &ExportOptions,
    progress: &mut dyn FnMut(Progress),
) -> Result<()> {
    let mut out = BufWriter::with_capacity(files::BUFFER, out);
    let mut line = String::new();
    match format {
        ExportFormat::Folder => return Err(Error::Usage("a folder cannot be written to a stream".into())),
        ExportFormat::Parquet => parquet::write(reader, &mut out, name, progress)?,
        ExportFormat::JsonLines => {
            let nesting = Nesting::new(reader.schema(), true);
            for_each(reader, progress, |number, row| {
                writeln!(out, "{}", nesting.line(number, row.values())?).at(name)
            })?;
        }
        ExportFormat::Csv => {
            let header: Vec<Value<'_>> = reader.schema().fields().iter().map(|field| field.name().into()).collect();
            csv::write::line(&mut line, &header, !options.raw);
            out.write_all(line.as_bytes()).at(name)?;
            for_each(reader, progress, |_, row| {
                line.clear();
                csv::write::line(&mut line, row.values(), !options.raw);
                out.write_all(line.as_bytes()).at(name)
            })?;
        }
    }
    out.flush().at(name)
}

pub(crate) fn for_each(
    reader: &Reader,
    progress: &mut dyn FnMut(Progress),
    mut visit: impl FnMut(u64, Row) -> Result<()>,
) -> Result<()> {
    (0..).zip(reader.rows()).try_for_each(|(number, row)| {
        check_interrupt()?;
        visit(number, row?)?;
        progress(Progress::of_rows(number + 1, reader.len()));
        Ok(())
    })
}
