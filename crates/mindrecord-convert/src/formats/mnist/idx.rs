//! The IDX files of MNIST, Fashion-MNIST and their kin, gzipped or not.

use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use mindrecord::check_interrupt;

use crate::Split;
use crate::error::{At, Error, Result};
use crate::io::{files, unpack};

/// A file of images and the file of their labels.
pub(crate) struct SplitFiles {
    pub images: PathBuf,
    pub labels: PathBuf,
    pub split: Split,
    pub rows: u64,
    pub shape: [usize; 3],
}

/// Whether this is the name of a file of images. Some unpackers turn the last hyphen but one into a dot.
pub(crate) fn is_images(name: &str) -> bool {
    let name = files::unpacked_name(name.as_ref());
    name.ends_with("images-idx3-ubyte") || name.ends_with("images.idx3-ubyte")
}

/// The split of a file of images with this name.
pub(crate) fn split_of(name: &str) -> Split {
    if name.contains("t10k") || name.contains("test") { Split::Test } else { Split::Train }
}

/// The splits in a folder, sorted by name, or the one split whose images `path` names.
pub(crate) fn find(path: &Path, split: Option<Split>) -> Result<Vec<SplitFiles>> {
    let paths = if path.is_dir() { files::list(path)? } else { vec![path.to_owned()] };
    let mut splits: Vec<SplitFiles> = Vec::new();
    let mut stems = Vec::new();
    for images in paths.into_iter().filter(|path| path.is_file()) {
        let name = files::name(&images);
        let Some((stem, _)) = name.rsplit_once("images").filter(|_| is_images(&name)) else { continue };
        let own = split_of(&name);
        // A download and its unpacked copy often lie side by side.
        if split.is_none_or(|split| split == own) && !stems.contains(&stem.to_owned()) {
            stems.push(stem.to_owned());
            splits.push(SplitFiles::open(images, stem, own)?);
        }
    }
    if splits.is_empty() {
        let stem = if split == Some(Split::Test) { "t10k" } else { "train" };
        return Err(Error::input(path.display(), format!("there is no MNIST file such as {stem}-images-idx3-ubyte")));
    }
    Ok(splits)
}

/// Reads the header of a file of unsigned bytes with `N` axes.
fn open_idx<const N: usize>(path: &Path) -> Result<(Box<dyn BufRead + Send + Sync>, [usize; N])> {
    let mut reader = unpack::open(path)?.reader;
    let mut word = || {
        let mut bytes = [0; 4];
        reader.read_exact(&mut bytes).at(path).map(|()| u32::from_be_bytes(bytes) as usize)
    };
    if word()? != 0x800 + N {
        return Err(Error::input(path.display(), "this is not an MNIST file, despite its name; get a new copy"));
    }
    let mut axes = [0; N];
    for axis in &mut axes {
        *axis = word()?;
    }
    Ok((reader, axes))
}

impl SplitFiles {
    fn open(images: PathBuf, stem: &str, split: Split) -> Result<Self> {
        const MAX_SIDE: usize = 4096;
        let endings = std::iter::once("").chain(unpack::EXTENSIONS);
        let names = endings.flat_map(|packed| ['-', '.'].map(|mark| format!("{stem}labels{mark}idx1-ubyte{packed}")));
        let mut candidates = names.map(|name| images.with_file_name(name));
        let labels = candidates.find(|path| path.is_file()).ok_or_else(|| {
            Error::input(images.display(), format!("its labels are missing; put {stem}labels-idx1-ubyte beside it"))
        })?;
        let (_, [rows, height, width]) = open_idx(&images)?;
        let (_, [label_count]) = open_idx(&labels)?;
        if rows != label_count {
            let reason = format!("it has {rows} images, but {} has {label_count} labels", labels.display());
            return Err(Error::input(images.display(), reason));
        }
        if ![height, width].iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            let reason = format!("it claims images of {height} by {width} pixels, so it is damaged; get a new copy");
            return Err(Error::input(images.display(), reason));
        }
        Ok(Self { images, labels, split, rows: rows as u64, shape: [height, width, 1] })
    }

    /// Calls `visit` with the pixels and the label of each image. Both headers agree on their number, so bytes that
    /// follow the last are passed over.
    pub fn for_each(&self, mut visit: impl FnMut(&[u8], u8) -> Result<()>) -> Result<()> {
        let (mut images, _) = open_idx::<3>(&self.images)?;
        let (mut labels, _) = open_idx::<1>(&self.labels)?;
        let mut pixels = vec![0; self.shape.iter().product()];
        let mut label = [0];
        for _ in 0..self.rows {
            check_interrupt()?;
            images.read_exact(&mut pixels).at(&self.images)?;
            labels.read_exact(&mut label).at(&self.labels)?;
            visit(&pixels, label[0])?;
        }
        // Reaching the end also makes gzip compare its checksum.
        for (mut reader, path) in [(images, &self.images), (labels, &self.labels)] {
            io::copy(&mut reader, &mut io::sink()).at(path)?;
        }
        Ok(())
    }
}
