//! CIFAR-10 and CIFAR-100, as `image` with uint8 pixels, the labels, and `split`.

mod batches;
pub(crate) mod pickle;
mod source;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mindrecord::{DType, FieldType};

pub use self::batches::CifarKind;
pub use self::source::CifarSource;
use super::{Contents, FileProbe, FolderProbe, Format, Sign, Storage, Tables};
use crate::io::files;
use crate::io::privacy::Privacy;
use crate::table::Column;
use crate::table::source::SourceTable;
use crate::{ConvertOptions, Error, Result, Split};

pub(super) struct Cifar;

impl Format for Cifar {
    fn name(&self) -> &'static str {
        "cifar"
    }

    fn storage(&self) -> Storage {
        Storage::Whole
    }

    fn probe_file(&self, file: &FileProbe<'_>) -> Option<Sign> {
        let is_archive = || file.head.get(257..262) == Some(b"ustar") && batches::is_archive(file.path);
        (is_batch(file) || is_archive()).then_some(Sign::Signature)
    }

    fn probe_folder(&self, folder: &FolderProbe<'_>) -> Result<Option<Contents>> {
        let is_batch = |path: &PathBuf| {
            CifarKind::of_file(&files::name(path)).is_some()
                && FileProbe::new(path, folder.options).is_ok_and(|file| is_batch(&file))
        };
        if folder.files.iter().any(is_batch) {
            return Ok(Some(Contents::of([folder.path])));
        }
        // The download, or the folder that it unpacks to.
        let is_download = |path: &&PathBuf| {
            let has_batches = || files::list(path).is_ok_and(|paths| paths.iter().any(is_batch));
            files::name(path).starts_with("cifar-10") && (files::extension(path) == "tar" || has_batches())
        };
        Ok(folder.folders.iter().chain(&folder.files).find(is_download).map(|path| Contents::of([path])))
    }

    fn has_own_splits(&self) -> bool {
        true
    }

    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables> {
        let chosen = Split::chosen(options)?.filter(|_| paths.len() > 1);
        let is_wanted = |path: &Path| {
            let own = CifarKind::of_file(&files::name(path)).filter(|_| path.is_file());
            chosen.zip(own).is_none_or(|(chosen, (_, own))| chosen == own)
        };
        super::open_some(paths, is_wanted, |path| open(path, options))
    }
}

fn is_batch(file: &FileProbe<'_>) -> bool {
    let is_binary = || file.extension == "bin" && super::megatron::index_of(file.path).is_none();
    CifarKind::of_file(&file.name).is_some() && (is_binary() || file.head.starts_with(&[0x80]))
}

/// Opens a folder, one batch, or an archive.
fn open(path: &Path, options: &ConvertOptions) -> Result<SourceTable> {
    let kind_of = |path: &PathBuf| CifarKind::of_file(&files::name(path)).map(|(kind, _)| kind);
    let is_archive = path.is_file() && kind_of(&path.to_owned()).is_none();
    let unpacked = is_archive.then(|| batches::unpack(path, options)).transpose()?;
    let root = unpacked.as_ref().map_or(path, |folder| folder.path());
    let (folder, entries) = match root.is_dir() {
        true => (root, files::list(root)?),
        false => (root.parent().unwrap_or(root), vec![root.to_owned()]),
    };
    let kind = entries.iter().find_map(kind_of).ok_or_else(|| {
        Error::input(
            path.display(),
            "it holds no CIFAR batches; if it is an archive of something else, unpack it first",
        )
    })?;
    let mut batches = batches::find(root, kind, Split::chosen(options)?)?;
    batches.sort_by_key(|batch| batch.split);
    let image = Column::field("image", FieldType::Array(DType::UInt8, batches::SHAPE.map(|axis| axis as i64).into()));
    let label = |&name: &&str| Column {
        classes: batches::class_names(folder, name).into(),
        ..Column::field(name, FieldType::Number(DType::Int32))
    };
    // The files from an archive are our own copies. They stay readable through the batches, which hold them open.
    let originals = batches.iter().filter(|_| !is_archive).map(|batch| &batch.path);
    Ok(SourceTable {
        name: path.display().to_string(),
        columns: std::iter::once(image).chain(kind.labels().iter().map(label)).collect(),
        file_splits: batches.iter().map(|batch| batch.split.name()).collect(),
        row_bytes: batches::IMAGE_SIZE,
        access: Privacy::of(originals, path),
        source: Arc::new(CifarSource::of(kind, batches)),
    })
}
