//! WebDataset: tar files in which the files of one sample follow each other and differ only in their extensions.

mod ending;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use self::ending::{Counted, Extent};
use super::{FileProbe, Format, Sign, Storage, Tables};
use crate::formats::json;
use crate::io::{files, unpack};
use crate::media;
use crate::table::flatten::{Members, NamedRows};
use crate::table::{self, LONGEST_ROW, Piece, PieceSink, Place, RowSink, Table};
use crate::{ConvertOptions, Datum, Error, Notation, Result};

const KEY: &str = "__key__";

pub(super) struct WebDataset;

impl Format for WebDataset {
    fn name(&self) -> &'static str {
        "webdataset"
    }

    fn storage(&self) -> Storage {
        Storage::Binary
    }

    fn probe_file(&self, file: &FileProbe<'_>) -> Option<Sign> {
        file.by_signature(file.head.get(257..262) == Some(b"ustar"), &["tar"])
    }

    fn open(&self, paths: &[PathBuf], _: &ConvertOptions) -> Result<Tables> {
        super::open_each(paths, |path| Ok(TarTable::new(path)))
    }
}

struct TarTable {
    path: PathBuf,
    name: String,
}

#[derive(Default)]
struct Sample {
    key: String,
    /// Each with its extension.
    files: Vec<(String, Vec<u8>)>,
    size: usize,
}

/// The key and the extension of a file, which meet at the first dot in its name.
fn split_name(path: &str) -> Option<(&str, &str)> {
    let start = path.rfind('/').map_or(0, |slash| slash + 1);
    let dot = start + path[start..].find('.')?;
    Some((&path[..dot], &path[dot + 1..]))
}

/// The value of a file, by the last part of its extension.
fn value<'a>(extension: &str, bytes: &'a [u8]) -> Result<Datum<'a>, String> {
    let text = || match str::from_utf8(bytes) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}')),
        Err(_) => Err(format!("its .{extension} is not UTF-8")),
    };
    let kind = extension.rsplit('.').next().unwrap_or_default();
    if let Some(fault) = media::download_fault(kind, bytes) {
        return Err(format!("its .{extension} is broken: {fault}"));
    }
    Ok(match kind {
        "cls" | "cls2" => Datum::Text(text()?.trim().into(), Notation::Plain),
        "txt" | "text" => text()?.into(),
        "json" => {
            json::parse(text()?).map_err(|reason| format!("its .{extension} cannot be read as JSON: {reason}"))?
        }
        _ => bytes.into(),
    })
}

impl TarTable {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), name: path.display().to_string() }
    }

    fn damaged(&self, cause: io::Error) -> Error {
        Error::io(&self.path, unpack::as_damage(cause))
    }

    fn scan(&self, samples: &[Sample], sink: &mut dyn RowSink) -> Result<()> {
        let mut named = NamedRows::default();
        let mut cells = Vec::new();
        for sample in samples {
            let file = format!("{}, sample {:?}", self.name, sample.key);
            if sample.files.is_empty() {
                sink.remark(Place::whole(&file), "left out, as its name has no extension");
                continue;
            }
            let members =
                sample.files.iter().map(|(extension, bytes)| Ok((extension.into(), value(extension, bytes)?)));
            match members.chain([Ok((KEY.into(), sample.key.as_str().into()))]).collect::<Result<Members<'_>, String>>()
            {
                Ok(mut members) => {
                    media::table_photos::turn_upright(&mut members, Place::whole(&file), sink);
                    named.emit(sink, Place::whole(&file), members, &mut cells)?;
                }
                Err(reason) => sink.bad_row(Error::input(file, reason))?,
            }
        }
        Ok(())
    }
}

impl Table for TarTable {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn size(&self) -> u64 {
        files::size(&self.path)
    }

    fn is_sparse(&self) -> bool {
        true
    }

    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
        let mut source = unpack::open(&self.path)?;
        let length = AtomicU64::new(0);
        let mut extent = Extent::default();
        let mut tar = tar::Archive::new(Counted(source.reader, &length));
        // Archives that were joined have an end in the middle.
        tar.set_ignore_zeros(true);
        let mut entries = tar.entries().map_err(|cause| self.damaged(cause))?;
        // The first extension of each key so far, both as hashes. Archives that were joined may have the same keys, but
        // a key that comes again with another file was torn apart.
        let mut open = None::<Sample>;
        let mut keys = HashMap::new();
        let hasher = RandomState::new();
        let next = || {
            for entry in entries.by_ref() {
                mindrecord::check_interrupt()?;
                let mut entry = entry.map_err(|cause| self.damaged(cause))?;
                extent.add(&entry).map_err(|reason| Error::input(&self.name, reason))?;
                let path = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
                let refuse = |reason: &str| Err(Error::input(format!("{}, file {path:?}", self.name), reason));
                let kind = entry.header().entry_type();
                if path.split('/').any(|name| name != ".." && files::is_clutter(name)) {
                    continue;
                } else if kind.is_symlink() || kind.is_hard_link() {
                    return refuse("it is a link; make the archive with tar --dereference --hard-dereference");
                } else if !kind.is_file() && !kind.is_gnu_sparse() {
                    continue;
                }
                let Some((key, extension)) = split_name(&path) else {
                    return Ok(Some(Sample { key: path, ..Sample::default() }));
                };
                let done = open.take_if(|sample| sample.key != key);
                let own = hasher.hash_one(extension);
                if open.is_none() && *keys.entry(hasher.hash_one(key)).or_insert(own) != own {
                    return refuse(
                        "the files of its sample do not follow each other; make the archive with tar --sort=name",
                    );
                }
                let sample = open.get_or_insert_with(|| Sample { key: key.into(), ..Sample::default() });
                let size = entry.size();
                if size.saturating_add(sample.size as u64) > LONGEST_ROW as u64 {
                    return refuse("its sample is over 256 MiB, the limit for one row; cut it into several");
                }
                let bytes = files::read_up_to(&mut entry, size as usize).map_err(|cause| self.damaged(cause))?;
                if (bytes.len() as u64) < size {
                    return Err(self.damaged(io::ErrorKind::UnexpectedEof.into()));
                }
                // Each file counts for its header too, so that a sample of endless empty files ends.
                sample.size += bytes.len() + 512;
                sample.files.push((extension.to_lowercase(), bytes));
                if done.is_some() {
                    return Ok(done);
                }
            }
            let last = open.as_ref().and_then(|sample| sample.files.last());
            extent.finish(length.load(Ordering::Relaxed), last).map_err(|reason| Error::input(&self.name, reason))?;
            Ok(open.take())
        };
        table::in_runs(
            next,
            |sample| sample.size,
            |samples, bytes, _| {
                pieces.push(Piece::new(source.bytes_read.take(), bytes, move |sink| self.scan(&samples, sink)))
            },
        )
    }
}
