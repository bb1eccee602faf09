//! Asks the formats which of them a file or folder has.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::Format;
use crate::io::files;
use crate::media::listing::Listing;
use crate::{ConvertOptions, Error, Result, media};

/// How strongly a file suggests a format, from weakest to strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sign {
    /// Nothing rules it out.
    Possible,
    /// The content or the files around it look like it.
    Likely,
    Extension,
    /// Bytes that only this format has.
    Signature,
}

pub(crate) struct FileProbe<'a> {
    pub path: &'a Path,
    pub name: String,
    /// In lower case, under any ending such as `.gz`.
    pub extension: String,
    /// The first bytes, unpacked.
    pub head: Vec<u8>,
    pub options: &'a ConvertOptions,
}

pub(crate) struct FolderProbe<'a> {
    pub path: &'a Path,
    pub files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    pub options: &'a ConvertOptions,
    listing: OnceCell<Listing>,
}

/// What a folder gives a format to open.
#[derive(Default)]
pub(crate) struct Contents {
    /// Each with its split, if the folder says what that is.
    pub paths: Vec<(PathBuf, Option<String>)>,
    /// Files that the user might have expected among them.
    pub left_out: Vec<PathBuf>,
}

impl Contents {
    pub fn of(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self { paths: paths.into_iter().map(|path| (path.into(), None)).collect(), left_out: Vec::new() }
    }
}

impl<'a> FileProbe<'a> {
    pub fn new(path: &'a Path, options: &'a ConvertOptions) -> Result<Self> {
        // A corpus may be named by what the names of its files share.
        let head = if path.exists() { files::head(path, 512)? } else { Vec::new() };
        Ok(Self { path, name: files::name(path), extension: files::extension(path), head, options })
    }

    /// The sign for a format that has these extensions.
    pub fn by_extension(&self, extensions: &[&str]) -> Option<Sign> {
        extensions.contains(&&*self.extension).then_some(Sign::Extension)
    }

    /// The sign for a format whose signature it has, or else whose extension.
    pub fn by_signature(&self, has_signature: bool, extensions: &[&str]) -> Option<Sign> {
        has_signature.then_some(Sign::Signature).or(self.by_extension(extensions))
    }
}

impl FolderProbe<'_> {
    /// The whole folder, if its files pass a test. A table of metadata describes them better than any layout.
    pub fn whole_if(&self, test: impl FnOnce(&Listing) -> bool) -> Result<Option<Contents>> {
        let listing = match self.listing.get() {
            Some(listing) => listing,
            None => {
                let listing = Listing::of(self.path)?;
                self.listing.get_or_init(|| listing)
            }
        };
        let has_metadata = || listing.names().any(|name| super::folder::metadata::names_files(&listing.path(name)));
        Ok((test(listing) && !has_metadata()).then(|| Contents::of([self.path])))
    }
}

/// The format that claims a folder, and what it opens there. Only `given` is asked, if there is one.
pub(crate) fn of_folder(
    path: &Path,
    given: Option<&'static dyn Format>,
    options: &ConvertOptions,
) -> Result<Option<(&'static dyn Format, Contents)>> {
    let mut folder = FolderProbe { path, files: Vec::new(), folders: Vec::new(), options, listing: OnceCell::new() };
    for (entry, is_folder) in files::entries(path)? {
        if is_folder { &mut folder.folders } else { &mut folder.files }.push(entry);
    }
    for format in super::all().filter(|&format| given.is_none_or(|given| given == format)) {
        if let Some(contents) = format.probe_folder(&folder)? {
            return Ok(Some((format, contents)));
        }
    }
    Ok(None)
}

pub(crate) fn of_file(path: &Path, options: &ConvertOptions) -> Result<&'static dyn Format> {
    let file = FileProbe::new(path, options)?;
    let mut best = None;
    for format in super::all() {
        match format.probe_file(&file) {
            Some(Sign::Signature) => return Ok(format),
            sign if sign > best.map(|(sign, _)| sign) => best = sign.map(|sign| (sign, format)),
            _ => {}
        }
    }
    let reason = match (&file.head[..], best) {
        ([b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..], _) => {
            "this is a spreadsheet or a ZIP archive; save the sheet as CSV, or unpack the archive".into()
        }
        ([0x04, 0x22, 0x4d, 0x18, ..] | [b'7', b'z', 0xbc, 0xaf, ..] | [b'R', b'a', b'r', b'!', 0x1a, ..], _) => {
            "it is compressed with something other than gzip, Zstandard, bzip2 or xz; unpack it first".into()
        }
        (_, Some((Sign::Extension, format))) => return Ok(format),
        _ if media::is_image(path) => "this is one image; name the folder that holds the class folders".into(),
        (_, Some((_, format))) => return Ok(format),
        _ if file.extension == "bin" => {
            "its format is not recognized; if it is a Megatron corpus, put its .idx beside it".into()
        }
        _ => format!(
            "its format is not recognized; if it is a supported one, name it with {}",
            options.spelling.name("format")
        ),
    };
    Err(Error::input(path.display(), reason))
}
