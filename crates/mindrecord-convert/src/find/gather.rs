//! Finds the files that a path stands for.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Located, format, names, no_source, places};
use crate::error::At;
use crate::folder::coco;
use crate::split::split_in_name;
use crate::{ConvertOptions, Error, Format, Result, files, megatron};

pub(super) struct Search<'a> {
    options: &'a ConvertOptions,
    found: Vec<Located>,
    empty: Vec<String>,
    /// Files that lie among the tables of a folder, and are of another kind.
    others: Vec<PathBuf>,
}

/// Whether a shell's pattern brought this file along with the one that it serves.
pub(super) fn is_companion(path: &Path, all: &[impl AsRef<Path>]) -> bool {
    let name = files::name(path);
    let served = (name.strip_suffix(".db").map(String::from))
        .or_else(|| name.strip_suffix(".idx").map(|stem| format!("{stem}.bin")))
        .or_else(|| name.contains("idx1-ubyte").then(|| name.replace("labels", "images").replace("idx1", "idx3")));
    served.is_some_and(|served| all.iter().any(|other| other.as_ref() == path.with_file_name(&served)))
}

/// Whether a file has nothing in it but a byte-order mark and line ends, once it is unpacked.
fn is_blank(path: &Path) -> bool {
    const LONGEST: usize = 16;
    let is_blank = |head: Vec<u8>| {
        head.len() < LONGEST && head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head).trim_ascii().is_empty()
    };
    path.is_file() && megatron::index_of(path).is_none() && files::head(path, LONGEST).is_ok_and(is_blank)
}

/// A list in one of the files that Hugging Face's `save_to_disk` writes.
fn saved_list(path: &Path, key: &str) -> Result<Option<Vec<String>>> {
    if !path.is_file() {
        return Ok(None);
    }
    let saved: serde_json::Value = serde_json::from_slice(&fs::read(path).at(path)?).unwrap_or_default();
    let name =
        |item: &serde_json::Value| item.get("filename").unwrap_or(item).as_str().map(|name| files::name(name.as_ref()));
    Ok(saved[key].as_array().and_then(|items| items.iter().map(name).collect()))
}

impl<'a> Search<'a> {
    pub fn new(options: &'a ConvertOptions) -> Self {
        Self { options, found: Vec::new(), empty: Vec::new(), others: Vec::new() }
    }

    /// The files, and the names of those that are empty.
    pub fn finish(self, notices: &mut Vec<String>) -> Result<(Vec<Located>, Vec<String>)> {
        notices.extend(files::left_out(&self.others, "it is of another kind than the files that were taken"));
        if self.found.is_empty() { Err(no_source(&self.empty)) } else { Ok((self.found, self.empty)) }
    }

    pub fn add(&mut self, path: &Path) -> Result<()> {
        let format = match self.options.format {
            Some(format @ (Format::Images | Format::Cifar | Format::Mnist | Format::MindRecord)) => format,
            _ if path.is_dir() => return self.add_folder(path),
            _ if is_blank(path) => {
                self.empty.push(path.display().to_string());
                return Ok(());
            }
            Some(format) => format,
            None if path.is_file() || megatron::index_of(path).is_some() => format::of_file(path, self.options)?,
            // A URL, a pattern, or the name that a set of shards was written under.
            None => Format::MindRecord,
        };
        self.found.push(Located::new(path, format, 0));
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let known = self.options.format;
        if let Some(splits) = saved_list(&folder.join("dataset_dict.json"), "splits")? {
            return splits.iter().try_for_each(|split| {
                let first = self.found.len();
                self.add(&folder.join(split))?;
                self.found[first..].iter_mut().for_each(|located| located.split = Some(split.clone()));
                Ok(())
            });
        } else if let Some(shards) = saved_list(&folder.join("state.json"), "_data_files")? {
            self.found.extend(shards.iter().map(|name| Located::new(folder.join(name), Format::Arrow, 1)));
            return Ok(());
        }
        if known.is_none_or(|format| format == Format::Coco) {
            let (annotations, others) = coco::find(folder)?;
            if !annotations.is_empty() {
                let depth = |path: &Path| path.iter().count() - folder.iter().count();
                self.found.extend(annotations.iter().map(|path| Located::new(path, Format::Coco, depth(path))));
                self.others.extend(others);
                return Ok(());
            }
        }
        match if known.is_none() { format::of_folder(folder, self.options)? } else { None } {
            Some((_, Format::MindRecord)) if self.add_datasets_by_split(folder)? => Ok(()),
            Some((path, format)) => {
                self.found.push(Located::new(path, format, 0));
                Ok(())
            }
            None => self.add_tables(folder),
        }
    }

    /// Adds each shard in a folder of datasets by itself, if their names tell splits that matter.
    fn add_datasets_by_split(&mut self, folder: &Path) -> Result<bool> {
        let mut shards = files::list(folder)?;
        shards.retain(|path| path.with_file_name(files::name(path) + ".db").is_file());
        let splits: BTreeSet<_> = shards.iter().filter_map(|path| split_in_name(&files::name(path))).collect();
        let has_splits = splits.len() > usize::from(self.options.chosen_split().is_none());
        // Shard 10 comes after shard 9.
        shards.sort_by_cached_key(|path| {
            (files::name(path).trim_end_matches(char::is_numeric).to_owned(), path.as_os_str().len())
        });
        self.found
            .extend(shards.into_iter().filter(|_| has_splits).map(|path| Located::new(path, Format::MindRecord, 1)));
        Ok(has_splits)
    }

    /// Adds the files in a folder and below it, which must be of one format.
    fn add_tables(&mut self, folder: &Path) -> Result<()> {
        let mut paths = files::walk(folder)?;
        let mut found = Vec::new();
        let below = |path: &Path| names(path.strip_prefix(folder).unwrap_or(path));
        if let Some(log) =
            ["_delta_log", "metadata/version-hint.text"].iter().map(|name| folder.join(name)).find(|log| log.exists())
        {
            let reason = "only this log tells which files of the table are current; export the table to Parquet first";
            return Err(Error::input(log.display(), reason));
        }
        let is_hidden =
            |path: &Path| below(path).iter().any(|name| name.starts_with('_') && places::partition(name).is_none());
        paths.retain(|path| !format::is_description(path) && !is_hidden(path));
        paths.retain(|path| {
            files::extension(path) != "idx" || megatron::index_of(&path.with_extension("bin")).is_none()
        });
        for path in paths {
            mindrecord::check_interrupt()?;
            let detected = format::of_file(&path, self.options);
            match self.options.format {
                _ if is_blank(&path) => self.empty.push(path.display().to_string()),
                _ if crate::folder::is_image(&path) => self.others.push(path),
                Some(known) => found.push(Located::new(&path, detected.unwrap_or(known), below(&path).len())),
                None => found.push(Located::new(&path, detected?, below(&path).len())),
            }
        }
        if let Some(known) = self.options.format {
            // Any text may be taken for CSV, so only files that are plainly something else are passed over.
            let has_known = found.iter().any(|located| located.format == known);
            let is_text = matches!(known, Format::Csv | Format::JsonLines | Format::Text);
            let is_other = |located: &mut Located| {
                has_known && located.format != known && !(is_text && located.format == Format::Csv)
            };
            self.others.extend(found.extract_if(.., is_other).map(|located| located.path));
            found.iter_mut().for_each(|located| located.format = known);
        }
        if found.iter().any(|located| located.format != found[0].format) || (found.is_empty() && self.empty.is_empty())
        {
            let reason =
                "the folder holds neither images nor files of one format; name the files to convert, or their --format";
            return Err(Error::input(folder.display(), reason));
        }
        // The names of splits and partitions become columns, and a name that all share says nothing.
        let telling = |located: &Located| {
            let mut folders = below(located.path.parent().unwrap_or(folder));
            folders.retain(|name| places::partition(name).is_none() && split_in_name(name).is_none());
            folders
        };
        if let [first, second, ..] = &Vec::from_iter(found.iter().map(telling).collect::<BTreeSet<_>>())[..] {
            let first = first.join("/");
            let second = second.join("/");
            let reason = format!(
                "it has tables in several folders, such as {first:?} and {second:?}, whose names would be lost; \
                 name one folder, or the files"
            );
            return Err(Error::input(folder.display(), reason));
        }
        self.found.append(&mut found);
        Ok(())
    }
}
