//! Row numbers that run through several files.

use std::path::{Path, PathBuf};

use crate::io::files;

/// The files of a source, with rows numbered through all of them.
#[derive(Default)]
pub(crate) struct FileList {
    pub paths: Vec<PathBuf>,
    ends: Vec<u64>,
}

impl FileList {
    pub fn push(&mut self, path: &Path, rows: u64) {
        self.paths.push(path.to_owned());
        self.ends.push(self.ends.last().unwrap_or(&0) + rows);
    }

    pub fn start(&self, file: usize) -> u64 {
        file.checked_sub(1).map_or(0, |previous| self.ends[previous])
    }

    pub fn counts(&self) -> Vec<u64> {
        self.ends.iter().enumerate().map(|(file, end)| end - self.start(file)).collect()
    }

    /// The file that has a row, and the row's number within it.
    pub fn locate(&self, row: u64) -> (usize, u64) {
        let file = self.ends.partition_point(|&end| end <= row);
        (file, row - self.start(file))
    }

    pub fn describe(&self, row: u64) -> String {
        let (file, row) = self.locate(row);
        format!("{}, row {row}", self.paths[file].display())
    }

    pub fn identity(&self) -> String {
        self.paths.iter().zip(&self.ends).map(|(path, end)| format!("{}:{end};", files::name(path))).collect()
    }
}
