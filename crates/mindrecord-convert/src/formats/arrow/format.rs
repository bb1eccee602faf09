//! Recognizes Arrow files. This works without the `arrow` feature too, so that they are refused by name.

use std::fs;
use std::path::{Path, PathBuf};

use crate::ConvertOptions;
use crate::error::{At, Error, Result};
use crate::formats::{Contents, FileProbe, FolderProbe, Format, Sign, Storage, Tables};
use crate::io::files;

pub(crate) struct Arrow;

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
        paths.iter().enumerate().map(|(position, path)| Ok((position, super::open(path)?))).collect()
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
