//! Tells what format a file or folder has.

use std::path::{Path, PathBuf};

use crate::folder::{self, coco};
use crate::tfrecord::records::Records;
use crate::{CifarKind, ConvertOptions, Error, Format, Result, cifar, files, megatron, mnist};

/// The format of a folder that is one dataset, and the place within it where that dataset is.
pub(super) fn of_folder(folder: &Path, options: &ConvertOptions) -> Result<Option<(PathBuf, Format)>> {
    let (folders, entries): (Vec<_>, Vec<_>) = files::list(folder)?.into_iter().partition(|path| path.is_dir());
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
        CifarKind::of_file(&files::name(path)).is_some()
            && of_file(path, options).is_ok_and(|format| format == Format::Cifar)
    }) {
        Format::Cifar
    } else if has(&|path| files::extension(path) == "db" && path.with_extension("").is_file()) {
        Format::MindRecord
    } else if let Some(raw) = folders.iter().filter(|path| path.ends_with("raw")).find(has_mnist) {
        return Ok(Some((raw.clone(), Format::Mnist)));
    } else if folder::exported::is_export(folder) || has_file_for_each_row(folder, options)? {
        Format::Images
    } else {
        return Ok(folders.iter().chain(&entries).find(is_download).map(|path| (path.clone(), Format::Cifar)));
    };
    Ok(Some((folder.into(), format)))
}

/// What some files of a folder are.
#[derive(Default)]
struct Census {
    /// Images, sounds and videos, and their bytes.
    media: (usize, u64),
    /// The bytes of tables that are no text.
    packed: u64,
    tables: usize,
    /// Other files that lie in folders of their own.
    others: usize,
}

/// A dataset that comes as tables may have this many pictures in its description.
const FEW_PICTURES: usize = 10;

impl Census {
    fn take(&mut self, folder: &Path, depth: usize, options: &ConvertOptions) -> Result<()> {
        const MAX_DEPTH: usize = 8;
        const TEXT_TABLES: [&str; 6] = ["csv", "tsv", "tab", "jsonl", "ndjson", "json"];
        for path in files::list(folder)? {
            mindrecord::check_interrupt()?;
            if self.media.0 > FEW_PICTURES {
                break;
            } else if path.is_dir() {
                if depth < MAX_DEPTH {
                    self.take(&path, depth + 1, options)?;
                }
            } else if folder::is_image(&path) || folder::is_recording(&path) {
                self.media = (self.media.0 + 1, self.media.1 + files::size(&path));
            } else if !is_description(&path) && !folder::is_metadata(&path) && files::size(&path) > 0 {
                let extension = files::extension(&path);
                match if extension == "txt" && options.tokenizer.is_none() {
                    None
                } else {
                    of_file(&path, options).ok()
                } {
                    Some(
                        Format::Parquet | Format::Arrow | Format::TfRecord | Format::WebDataset | Format::Megatron,
                    ) => {
                        self.packed += files::size(&path);
                        self.tables += 1;
                    }
                    Some(Format::Csv) if !TEXT_TABLES.contains(&&*extension) => self.others += usize::from(depth > 0),
                    Some(_) => self.tables += 1,
                    None => self.others += usize::from(depth > 0),
                }
            }
        }
        Ok(())
    }
}

/// Whether the files in a folder are samples, and not tables of them.
fn has_file_for_each_row(folder: &Path, options: &ConvertOptions) -> Result<bool> {
    let mut census = Census::default();
    census.take(folder, 0, options)?;
    let (count, bytes) = census.media;
    Ok(count > FEW_PICTURES || (count > 0 && bytes >= census.packed) || (count == 0 && census.others > census.tables))
}

pub(super) fn of_file(path: &Path, options: &ConvertOptions) -> Result<Format> {
    if megatron::index_of(path).is_some() {
        return Ok(Format::Megatron);
    }
    let name = files::name(path);
    let extension = files::extension(path);
    if Records::recognize(path) {
        return Ok(Format::TfRecord);
    }
    let head = files::head(path, 512)?;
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
        _ if head.get(257..262) == Some(b"ustar") && cifar::is_archive(path) => Format::Cifar,
        _ if head.get(257..262) == Some(b"ustar") || extension == "tar" => Format::WebDataset,
        ([b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..], _) => {
            return refuse("this is a spreadsheet or a ZIP archive; save the sheet as CSV, or unpack the archive");
        }
        ([0x04, 0x22, 0x4d, 0x18, ..] | [b'7', b'z', 0xbc, 0xaf, ..] | [b'R', b'a', b'r', b'!', 0x1a, ..], _) => {
            return refuse("it is compressed with something other than gzip, Zstandard, bzip2 or xz; unpack it first");
        }
        (_, "json") if coco::is_annotations(path) => Format::Coco,
        (_, "csv" | "tsv" | "tab") => Format::Csv,
        (_, "jsonl" | "ndjson" | "json") => Format::JsonLines,
        (_, "tfrecord" | "tfrecords" | "tfrec") => Format::TfRecord,
        _ if folder::is_image(path) => {
            return refuse("this is one image; name the folder that holds the class folders");
        }
        _ if path.with_file_name(format!("{name}.db")).is_file() => Format::MindRecord,
        (_, "txt" | "text") if options.tokenizer.is_some() && head.first() != Some(&b'{') => Format::Text,
        _ if matches!((letters.next(), letters.next()), (Some(b'{'), _) | (Some(b'['), Some(b'{'))) => {
            Format::JsonLines
        }
        (_, "txt") => Format::Csv,
        _ if head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace()) => Format::Csv,
        (_, "bin") => return refuse("its format is none that is known; if it is Megatron's, put its .idx beside it"),
        _ => return refuse("its format is none that is known; if it is one after all, name it with --format"),
    })
}

/// Whether a file only describes the tables around it. Spark leaves `_SUCCESS`, and people leave notes.
pub(super) fn is_description(path: &Path) -> bool {
    const NAMES: [&str; 5] = ["dataset_info.json", "dataset_infos.json", "features.json", "sizes.json", "license"];
    let name = files::name(path).to_lowercase();
    let is_note = ["md", "py", "yaml", "yml"].contains(&&*files::extension(path)) || name.starts_with("readme");
    name.starts_with('_') || name.ends_with("_stats.json") || is_note || NAMES.contains(&&*name)
}
