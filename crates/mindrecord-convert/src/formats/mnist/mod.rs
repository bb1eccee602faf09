//! MNIST and its kin, as `image` with uint8 pixels, `label` and `split`.

mod idx;
mod source;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mindrecord::{DType, FieldType};

pub use self::source::MnistSource;
use super::{Contents, FileProbe, FolderProbe, Format, Sign, Storage, Tables};
use crate::io::files;
use crate::io::privacy::Privacy;
use crate::table::Column;
use crate::table::source::SourceTable;
use crate::{ConvertOptions, Error, Result, Split};

pub(super) struct Mnist;

impl Format for Mnist {
    fn name(&self) -> &'static str {
        "mnist"
    }

    fn storage(&self) -> Storage {
        Storage::Whole
    }

    fn probe_file(&self, file: &FileProbe<'_>) -> Option<Sign> {
        idx::is_images(&file.name).then_some(Sign::Signature)
    }

    fn probe_folder(&self, folder: &FolderProbe<'_>) -> Result<Option<Contents>> {
        let has_images = |paths: &[PathBuf]| paths.iter().any(|path| idx::is_images(&files::name(path)));
        // torchvision keeps the files in a folder of their own.
        let raw = folder.path.join("raw");
        Ok(match has_images(&folder.files) {
            true => Some(Contents::of([folder.path])),
            false => (raw.is_dir() && has_images(&files::list(&raw)?)).then(|| Contents::of([raw])),
        })
    }

    fn served_by(&self, name: &str) -> Option<String> {
        name.contains("idx1-ubyte").then(|| name.replace("labels", "images").replace("idx1", "idx3"))
    }

    fn has_own_splits(&self) -> bool {
        true
    }

    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables> {
        let chosen = Split::chosen(options)?.filter(|_| paths.len() > 1);
        let is_wanted =
            |path: &Path| !path.is_file() || chosen.is_none_or(|split| split == idx::split_of(&files::name(path)));
        super::open_some(paths, is_wanted, |path| open(path, options))
    }
}

fn open(path: &Path, options: &ConvertOptions) -> Result<SourceTable> {
    let mut splits = idx::find(path, Split::chosen(options)?)?;
    splits.sort_by_key(|split_files| split_files.split);
    if let Some(pair) = splits.windows(2).find(|pair| pair[0].split == pair[1].split || pair[0].shape != pair[1].shape)
    {
        let first = files::name(&pair[0].images);
        let second = files::name(&pair[1].images);
        let reason = format!("{first} and {second} are different datasets; name the files that you want");
        return Err(Error::input(path.display(), reason));
    }
    let shape = splits[0].shape;
    Ok(SourceTable {
        name: path.display().to_string(),
        source: Arc::new(MnistSource::of(&splits)?),
        columns: vec![
            Column::field("image", FieldType::Array(DType::UInt8, shape.map(|axis| axis as i64).into())),
            Column::field("label", FieldType::Number(DType::Int32)),
        ],
        file_splits: splits.iter().map(|split_files| split_files.split.name()).collect(),
        row_bytes: shape.iter().product(),
        access: Privacy::of(splits.iter().flat_map(|split_files| [&split_files.images, &split_files.labels]), path),
    })
}
