//! Arrow's record batches, and the IPC files that hold them.

pub(crate) mod batches;
pub(crate) mod decode;
mod ipc;
mod tensor;
mod values;
pub(crate) mod write;

use std::fs;
use std::path::{Path, PathBuf};

use arrow_schema::DataType;
use mindrecord::DType;

pub(crate) use self::ipc::{Ipc, IpcTable};
use super::{Contents, FileProbe, FolderProbe, Format, Sign, Storage, Tables};
use crate::ConvertOptions;
use crate::error::{At, Error, Result};
use crate::io::files;

/// The key, in the metadata of an Arrow field or schema, of what Arrow's types cannot say.
const METADATA_KEY: &str = "mindrecord";

pub(super) struct Arrow;

impl Format for Arrow {
    fn name(&self) -> &'static str {
        "arrow"
    }

    fn storage(&self) -> Storage {
        Storage::Binary
    }

    fn probe_file(&self, file: &FileProbe<'_>) -> Option<Sign> {
        file.by_signature(file.head.starts_with(b"ARROW1\0") || file.head.starts_with(&[0xff; 4]), &[])
    }

    /// A folder from Hugging Face's `save_to_disk`.
    fn probe_folder(&self, folder: &FolderProbe<'_>) -> Result<Option<Contents>> {
        let splits = saved_list(&folder.path.join("dataset_dict.json"), "splits")?;
        let mut contents = Contents::default();
        for split in splits.map_or(vec![None], |names| names.into_iter().map(Some).collect()) {
            let place = split.as_ref().map_or(folder.path.into(), |name| folder.path.join(name));
            let state = place.join("state.json");
            let shards = match (saved_list(&state, "_data_files")?, &split) {
                (Some(shards), _) => shards,
                (None, None) => return Ok(None),
                (None, Some(_)) => {
                    return Err(Error::input(
                        state.display(),
                        "it is missing or damaged; get a new copy of the folder",
                    ));
                }
            };
            contents.paths.extend(shards.iter().map(|name| (place.join(name), split.clone())));
        }
        Ok(Some(contents))
    }

    fn open(&self, paths: &[PathBuf], _: &ConvertOptions) -> Result<Tables> {
        super::open_each(paths, |path| Ok(IpcTable::open(path)))
    }
}

/// A list in one of the files that Hugging Face's `save_to_disk` writes.
fn saved_list(path: &Path, key: &str) -> Result<Option<Vec<String>>> {
    if !path.is_file() {
        return Ok(None);
    }
    files::refuse_placeholder(path)?;
    let saved: serde_json::Value = serde_json::from_slice(&fs::read(path).at(path)?).unwrap_or_default();
    let name =
        |item: &serde_json::Value| item.get("filename").unwrap_or(item).as_str().map(|name| files::name(name.as_ref()));
    Ok(saved[key].as_array().and_then(|items| items.iter().map(name).collect()))
}

/// Runs `$body` with `$T` standing for the Arrow primitive type of `$dtype`. `Bool` is `UInt8Type`.
macro_rules! with_primitive {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_primitive!(@arms $dtype, $T, $body; Bool UInt8Type, Int8 Int8Type, UInt8 UInt8Type, Int16 Int16Type,
            UInt16 UInt16Type, Int32 Int32Type, UInt32 UInt32Type, Int64 Int64Type, UInt64 UInt64Type,
            Float16 Float16Type, Float32 Float32Type, Float64 Float64Type)
    };
    (@arms $dtype:expr, $T:ident, $body:expr; $($variant:ident $type:ident),*) => {
        match $dtype { $(mindrecord::DType::$variant => { type $T = arrow_array::types::$type; $body })* }
    };
}
use with_primitive;

/// In the order of [`DType::ALL`].
static DATA_TYPES: [DataType; 12] = {
    use DataType::*;
    [Boolean, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Float16, Float32, Float64]
};

fn dtype(data_type: &DataType) -> Option<DType> {
    let own = std::mem::discriminant(data_type);
    DATA_TYPES.iter().position(|known| std::mem::discriminant(known) == own).map(|position| DType::ALL[position])
}
