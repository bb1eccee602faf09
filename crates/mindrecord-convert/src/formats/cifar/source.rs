//! CIFAR for the loader.

use std::path::Path;

use mindrecord::DType;
use mindrecord_loader::Source;
use mindrecord_transforms::Column;

use super::batches::{self, Batch};
use crate::io::file_list::FileList;
use crate::{CifarKind, Result, Split};

/// CIFAR images: `image` as uint8 (32, 32, 3), then each label as uint32.
pub struct CifarSource {
    kind: CifarKind,
    batches: Vec<Batch>,
    files: FileList,
}

impl CifarSource {
    /// Opens the binary or pickled files in a folder, in the order of their names: those of one part, or all.
    pub fn open(folder: impl AsRef<Path>, kind: CifarKind, split: Option<Split>) -> Result<Self> {
        Ok(Self::of(kind, batches::find(folder.as_ref(), kind, split)?))
    }

    pub(super) fn of(kind: CifarKind, batches: Vec<Batch>) -> Self {
        let mut files = FileList::default();
        batches.iter().for_each(|batch| files.push(&batch.path, batch.rows));
        Self { kind, batches, files }
    }
}

impl Source for CifarSource {
    fn columns(&self) -> Vec<String> {
        ["image"].iter().chain(self.kind.labels()).map(|&name| name.into()).collect()
    }

    fn files(&self) -> Vec<u64> {
        self.files.counts()
    }

    fn read(&self, rows: &[u64], _seeds: &[u64], columns: &mut [Column]) -> mindrecord_loader::Result<()> {
        for &row in rows {
            let (file, row) = self.files.locate(row);
            let labels = self.batches[file].read(row, columns[0].push(DType::UInt8, &batches::SHAPE))?;
            for (column, label) in columns[1..].iter_mut().zip(labels) {
                column.push_elements::<u32>(&[])[0] = label.into();
            }
        }
        Ok(())
    }

    fn describe(&self, row: u64) -> String {
        self.files.describe(row)
    }

    fn identity(&self) -> String {
        self.files.identity()
    }
}
