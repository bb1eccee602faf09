//! CIFAR's files: the binary and the pickled distribution, unpacked or as the archive.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use mindrecord::check_interrupt;

use super::pickle::Pickle;
use crate::error::{At, Error, Result};
use crate::io::scratch::ScratchFolder;
use crate::io::{files, unpack};
use crate::{ConvertOptions, Split};

pub(crate) const SHAPE: [usize; 3] = [32, 32, 3];
pub(crate) const IMAGE_SIZE: usize = 3 * PLANE;
const PLANE: usize = 32 * 32;

/// Which of the two CIFAR datasets is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CifarKind {
    /// CIFAR-10, with one `label`.
    Ten,
    /// CIFAR-100, with a `coarse_label` and a `fine_label`.
    Hundred,
}

impl CifarKind {
    /// The label columns, in the order of the binary files.
    pub(crate) fn labels(self) -> &'static [&'static str] {
        match self {
            Self::Ten => &["label"],
            Self::Hundred => &["coarse_label", "fine_label"],
        }
    }

    /// The dataset and the part to which a file of this name belongs.
    pub(crate) fn of_file(name: &str) -> Option<(Self, Split)> {
        match name.strip_suffix(".bin").unwrap_or(name) {
            "train" => Some((Self::Hundred, Split::Train)),
            "test" => Some((Self::Hundred, Split::Test)),
            stem if stem.contains('.') => None,
            stem if stem.starts_with("data_batch") => Some((Self::Ten, Split::Train)),
            stem if stem.starts_with("test_batch") => Some((Self::Ten, Split::Test)),
            _ => None,
        }
    }
}

enum Content {
    /// Each record is its labels and then its pixels.
    Binary(File),
    Pickled {
        bytes: Vec<u8>,
        pixels: Range<usize>,
        labels: Vec<Vec<u8>>,
    },
}

/// One file of images.
pub(crate) struct Batch {
    pub path: PathBuf,
    pub split: Split,
    pub rows: u64,
    label_count: usize,
    content: Content,
}

/// The batches in a folder, sorted by name, or the one batch that `path` names.
pub(crate) fn find(path: &Path, kind: CifarKind, split: Option<Split>) -> Result<Vec<Batch>> {
    let mut paths = if path.is_dir() { files::list(path)? } else { vec![path.to_owned()] };
    let split_of = |path: &Path| CifarKind::of_file(&files::name(path)).filter(|own| own.0 == kind).map(|own| own.1);
    paths.retain(|path| path.is_file() && split_of(path).is_some_and(|own| split.is_none_or(|split| split == own)));
    // Both distributions in one folder hold the same images.
    if paths.iter().any(|path| path.extension().is_some()) {
        paths.retain(|path| path.extension().is_some());
    }
    if paths.is_empty() {
        let example = match (kind, split) {
            (CifarKind::Ten, Some(Split::Test)) => "test_batch",
            (CifarKind::Ten, _) => "data_batch_1",
            (CifarKind::Hundred, _) => split.unwrap_or(Split::Train).name(),
        };
        let reason = format!("there is no CIFAR file such as {example}.bin or {example}; name the folder that has it");
        return Err(Error::input(path.display(), reason));
    }
    paths.into_iter().filter_map(|path| split_of(&path).map(|split| Batch::open(path, kind, split))).collect()
}

impl Batch {
    fn open(path: PathBuf, kind: CifarKind, split: Split) -> Result<Self> {
        check_interrupt()?;
        let label_count = kind.labels().len();
        let (rows, content) = if path.extension().is_some() {
            let file = File::open(&path).at(&path)?;
            let size = file.metadata().at(&path)?.len();
            let record = (label_count + IMAGE_SIZE) as u64;
            if size == 0 || !size.is_multiple_of(record) {
                let reason = format!("its {size} bytes are not whole records of {record} bytes; get a new copy");
                return Err(Error::input(path.display(), reason));
            }
            (size / record, Content::Binary(file))
        } else {
            unpickle(fs::read(&path).at(&path)?, kind).map_err(|reason| Error::input(path.display(), reason))?
        };
        Ok(Self { path, split, rows, label_count, content })
    }

    /// Writes an image to `pixels` as rows of RGB, and returns its labels.
    pub fn read(&self, row: u64, pixels: &mut [u8]) -> Result<[u8; 2]> {
        let mut record = [0; 2 + IMAGE_SIZE];
        let planes = match &self.content {
            Content::Binary(file) => {
                let size = self.label_count + IMAGE_SIZE;
                mindrecord_os::read_at(file, row * size as u64, &mut record[..size]).at(&self.path)?;
                &record[self.label_count..size]
            }
            Content::Pickled { bytes, pixels, labels } => {
                record.iter_mut().zip(labels).for_each(|(label, column)| *label = column[row as usize]);
                &bytes[pixels.clone()][row as usize * IMAGE_SIZE..][..IMAGE_SIZE]
            }
        };
        mindrecord_transforms::join_rgb([&planes[..PLANE], &planes[PLANE..2 * PLANE], &planes[2 * PLANE..]], pixels);
        Ok([record[0], record[1]])
    }
}

fn unpickle(bytes: Vec<u8>, kind: CifarKind) -> Result<(u64, Content), String> {
    let pickle = Pickle::parse(&bytes)?;
    let Some((b"u1", pixels)) = pickle.get("data").and_then(|data| pickle.array(data)) else {
        return Err("the pickle has no `data` that is a row-major uint8 array, so it is not a CIFAR batch".into());
    };
    let column = |label: &&str| {
        let column = pickle.get(&format!("{label}s")).and_then(|list| pickle.small_integers(list));
        column
            .filter(|column| column.len() * IMAGE_SIZE == pixels.len())
            .ok_or_else(|| format!("the pickle has no `{label}s` with one small integer for each image"))
    };
    let labels = kind.labels().iter().map(column).collect::<Result<Vec<_>, _>>()?;
    let rows = labels[0].len() as u64;
    // The pixels are nearly the whole file, so they stay where they are if they are there verbatim.
    let content = if bytes.as_ptr_range().contains(&pixels.as_ptr()) {
        let start = pixels.as_ptr().addr() - bytes.as_ptr().addr();
        let pixels = start..start + pixels.len();
        Content::Pickled { bytes, pixels, labels }
    } else {
        Content::Pickled { bytes: pixels.to_vec(), pixels: 0..pixels.len(), labels }
    };
    Ok((rows, content))
}

/// The class names of a label column, if the folder has them.
pub(crate) fn class_names(folder: &Path, label: &str) -> Vec<String> {
    let (text, pickled) = match label {
        "label" => ("batches.meta.txt".to_owned(), "batches.meta"),
        _ => (format!("{label}_names.txt"), "meta"),
    };
    if let Ok(text) = fs::read_to_string(folder.join(text)) {
        return text.lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect();
    }
    let from_pickle = || -> Option<Vec<String>> {
        let bytes = fs::read(folder.join(pickled)).ok()?;
        let pickle = Pickle::parse(&bytes).ok()?;
        let names = pickle.items(pickle.get(&format!("{label}_names"))?)?;
        names.iter().map(|&name| Some(String::from_utf8_lossy(pickle.bytes(name)?).into_owned())).collect()
    };
    from_pickle().unwrap_or_default()
}

/// Whether a tar archive has a batch among its first files.
pub(crate) fn is_archive(path: &Path) -> bool {
    /// The downloads have at most ten.
    const FIRST: usize = 16;
    let Ok(mut tar) = unpack::open(path).map(|file| tar::Archive::new(file.reader)) else { return false };
    let is_batch = |entry: tar::Entry<'_, _>| {
        entry.header().entry_type().is_file()
            && entry.path().is_ok_and(|path| CifarKind::of_file(&files::name(&path)).is_some())
    };
    tar.entries().is_ok_and(|entries| entries.take(FIRST).map_while(io::Result::ok).any(is_batch))
}

/// Copies the batches and class names of a tar archive to a temporary folder. An archive has them in no order.
pub(crate) fn unpack(archive: &Path, options: &ConvertOptions) -> Result<ScratchFolder> {
    const NAMES: [&str; 5] =
        ["batches.meta", "batches.meta.txt", "meta", "coarse_label_names.txt", "fine_label_names.txt"];
    let mut folder = ScratchFolder::new(options)?;
    let mut tar = tar::Archive::new(unpack::open(archive)?.reader);
    let damaged = |cause| Error::io(archive, unpack::as_damage(cause));
    for entry in tar.entries().map_err(damaged)? {
        check_interrupt()?;
        let mut entry = entry.map_err(damaged)?;
        let name = files::name(&entry.path().map_err(damaged)?);
        if entry.header().entry_type().is_file() && (CifarKind::of_file(&name).is_some() || NAMES.contains(&&*name)) {
            let path = folder.path().join(&name);
            let mut file = folder.create(&name).at(&path)?;
            while io::copy(&mut entry.by_ref().take(8 << 20), &mut file).map_err(damaged)? > 0 {
                check_interrupt()?;
            }
        }
    }
    // Reaching the end makes gzip compare its checksum.
    io::copy(&mut tar.into_inner(), &mut io::sink()).map_err(damaged)?;
    Ok(folder)
}
