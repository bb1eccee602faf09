//! MNIST for the loader.

use std::path::Path;

use mindrecord::DType;
use mindrecord_loader::Source;
use mindrecord_transforms::Column;

use super::idx::{self, SplitFiles};
use crate::io::file_list::FileList;
use crate::{Result, Split};

/// MNIST images, held in memory: `image` as uint8 (28, 28, 1), and `label` as uint32.
pub struct MnistSource {
    splits: Vec<Loaded>,
    files: FileList,
}

struct Loaded {
    shape: [usize; 3],
    pixels: Vec<u8>,
    labels: Vec<u8>,
}

impl MnistSource {
    /// Reads the files in a folder, gzipped or not, in the order of their names: those of one split, or all.
    pub fn open(folder: impl AsRef<Path>, split: Option<Split>) -> Result<Self> {
        Self::of(&idx::find(folder.as_ref(), split)?)
    }

    pub(super) fn of(splits: &[SplitFiles]) -> Result<Self> {
        let mut source = Self { splits: Vec::new(), files: FileList::default() };
        for split_files in splits {
            let mut loaded = Loaded { shape: split_files.shape, pixels: Vec::new(), labels: Vec::new() };
            split_files.for_each(|pixels, label| {
                loaded.pixels.extend_from_slice(pixels);
                loaded.labels.push(label);
                Ok(())
            })?;
            source.files.push(&split_files.images, split_files.rows);
            source.splits.push(loaded);
        }
        Ok(source)
    }
}

impl Source for MnistSource {
    fn columns(&self) -> Vec<String> {
        vec!["image".into(), "label".into()]
    }

    fn files(&self) -> Vec<u64> {
        self.files.counts()
    }

    fn read(&self, rows: &[u64], _seeds: &[u64], columns: &mut [Column]) -> mindrecord_loader::Result<()> {
        for &row in rows {
            let (file, row) = self.files.locate(row);
            let split_files = &self.splits[file];
            let row = row as usize;
            let image = columns[0].push(DType::UInt8, &split_files.shape);
            image.copy_from_slice(&split_files.pixels[row * image.len()..][..image.len()]);
            columns[1].push_elements::<u32>(&[])[0] = split_files.labels[row].into();
        }
        Ok(())
    }

    fn describe(&self, row: u64) -> String {
        self.files.describe(row)
    }

    fn identity(&self) -> String {
        // MNIST and Fashion-MNIST have the same file names and sizes.
        let first_labels: Vec<_> =
            self.splits.iter().map(|split_files| &split_files.labels[..split_files.labels.len().min(64)]).collect();
        format!("{}{first_labels:?}", self.files.identity())
    }
}
