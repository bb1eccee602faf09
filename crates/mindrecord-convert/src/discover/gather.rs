//! Finds the files that a path stands for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::split::split_in_name;
use super::{Located, names, no_source, places};
use crate::formats::{self, Format, Storage, megatron};
use crate::io::files;
use crate::{ConvertOptions, Error, Result, media};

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
    let mut served = formats::all().filter_map(|format| format.served_by(&name));
    served.any(|served| all.iter().any(|other| other.as_ref() == path.with_file_name(&served)))
}

/// Whether a file has nothing in it but a byte-order mark and line ends, once it is unpacked.
fn is_blank(path: &Path) -> bool {
    const LONGEST: usize = 16;
    let is_blank = |head: Vec<u8>| {
        head.len() < LONGEST && head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head).trim_ascii().is_empty()
    };
    path.is_file() && megatron::index_of(path).is_none() && files::head(path, LONGEST).is_ok_and(is_blank)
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
        let given = formats::given(self.options)?;
        if path.is_dir() {
            return self.add_folder(path, given);
        }
        super::stores::refuse(path)?;
        let format = match given {
            Some(format) if format.storage() == Storage::Whole => format,
            _ if is_blank(path) => {
                self.empty.push(path.display().to_string());
                return Ok(());
            }
            Some(format) => format,
            None if path.is_file() || megatron::index_of(path).is_some() => formats::of_file(path, self.options)?,
            None => formats::FOR_OTHER_PATHS,
        };
        self.found.push(Located::new(path, format, 0));
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path, given: Option<&'static dyn Format>) -> Result<()> {
        match (formats::of_folder(folder, given, self.options)?, given) {
            (Some((format, contents)), _) => {
                for (path, split) in contents.paths {
                    let depth = path.iter().count() - folder.iter().count();
                    self.found.push(Located { split, ..Located::new(path, format, depth) });
                }
                self.others.extend(contents.left_out);
            }
            (None, Some(format)) if format.storage() == Storage::Whole => {
                self.found.push(Located::new(folder, format, 0))
            }
            (None, _) => self.add_tables(folder, given)?,
        }
        Ok(())
    }

    /// Adds the files in a folder and below it, which must be of one format.
    fn add_tables(&mut self, folder: &Path, given: Option<&'static dyn Format>) -> Result<()> {
        let mut paths = files::walk(folder)?;
        let mut found = Vec::new();
        let below = |path: &Path| names(path.strip_prefix(folder).unwrap_or(path));
        super::complete::refuse_leftovers(&paths)?;
        let is_hidden =
            |path: &Path| below(path).iter().any(|name| name.starts_with('_') && places::partition(name).is_none());
        paths.retain(|path| !files::is_description(path) && !is_hidden(path));
        paths.retain(|path| {
            files::extension(path) != "idx" || megatron::index_of(&path.with_extension("bin")).is_none()
        });
        for path in paths {
            mindrecord::check_interrupt()?;
            let detected = formats::of_file(&path, self.options);
            match given {
                _ if is_blank(&path) => self.empty.push(path.display().to_string()),
                _ if media::is_image(&path) => self.others.push(path),
                Some(known) => found.push(Located::new(&path, detected.unwrap_or(known), below(&path).len())),
                None => found.push(Located::new(&path, detected?, below(&path).len())),
            }
        }
        if let Some(known) = given {
            // Any text may be taken for CSV, so only files that are plainly something else are passed over.
            let has_known = found.iter().any(|located| located.format == known);
            let is_text = known.storage() == Storage::Text;
            let is_other = |located: &mut Located| {
                has_known && located.format != known && !(is_text && located.format.name() == "csv")
            };
            self.others.extend(found.extract_if(.., is_other).map(|located| located.path));
            found.iter_mut().for_each(|located| located.format = known);
        }
        if found.iter().any(|located| located.format != found[0].format) || (found.is_empty() && self.empty.is_empty())
        {
            let reason = format!(
                "the folder holds neither images nor files of one format; name the files to convert, or their format \
                 with {}",
                self.options.spelling.name("format")
            );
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
