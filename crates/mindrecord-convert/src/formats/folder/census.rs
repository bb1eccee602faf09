//! Tells a folder of samples from a folder of tables.

use std::path::Path;

use super::metadata::is_metadata;
use crate::formats::{self, Storage};
use crate::io::files;
use crate::{ConvertOptions, Result, media};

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
        for (path, is_folder) in files::entries(folder)? {
            mindrecord::check_interrupt()?;
            if self.media.0 > FEW_PICTURES {
                break;
            } else if is_folder {
                if depth < MAX_DEPTH {
                    self.take(&path, depth + 1, options)?;
                }
            } else if media::is_image(&path) || media::is_recording(&path) {
                self.media = (self.media.0 + 1, self.media.1 + files::size(&path));
            } else if !files::is_description(&path) && !is_metadata(&path) && files::size(&path) > 0 {
                let extension = files::extension(&path);
                match if extension == "txt" && options.tokens.tokenizer.is_none() {
                    None
                } else {
                    formats::of_file(&path, options).ok().map(|format| format.storage())
                } {
                    Some(Storage::Binary) => {
                        self.packed += files::size(&path);
                        self.tables += 1;
                    }
                    Some(Storage::Text) if !TEXT_TABLES.contains(&&*extension) && extension != "txt" => {
                        self.others += usize::from(depth > 0)
                    }
                    Some(_) => self.tables += 1,
                    None => self.others += usize::from(depth > 0),
                }
            }
        }
        Ok(())
    }
}

/// Whether the files in a folder are samples, and not tables of them.
pub(super) fn has_file_for_each_row(folder: &Path, options: &ConvertOptions) -> Result<bool> {
    let mut census = Census::default();
    census.take(folder, 0, options)?;
    let (count, bytes) = census.media;
    Ok(count > FEW_PICTURES || (count > 0 && bytes >= census.packed) || (count == 0 && census.others > census.tables))
}
