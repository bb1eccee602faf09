//! A source of only the files that one rank used to open.

use std::sync::Arc;

use crate::{Column, Result, Source};

pub(super) struct SomeFiles {
    whole: Arc<dyn Source>,
    files: Vec<usize>,
    /// For each of those, where it ends here and in the whole.
    ends: Vec<(u64, u64)>,
}

impl SomeFiles {
    pub fn new(whole: Arc<dyn Source>, files: Vec<usize>) -> Self {
        let counts = whole.files();
        let mut end = 0;
        let ends = files.iter().map(|&file| {
            end += counts[file];
            (end, counts[..=file].iter().sum())
        });
        Self { ends: ends.collect(), whole, files }
    }

    fn row_of_whole(&self, row: u64) -> u64 {
        let (end, end_in_whole) = self.ends[self.ends.partition_point(|&(end, _)| end <= row)];
        end_in_whole - (end - row)
    }
}

impl Source for SomeFiles {
    fn columns(&self) -> Vec<String> {
        self.whole.columns()
    }

    fn files(&self) -> Vec<u64> {
        let counts = self.whole.files();
        self.files.iter().map(|&file| counts[file]).collect()
    }

    fn read(&self, rows: &[u64], seeds: &[u64], columns: &mut [Column]) -> Result<()> {
        self.whole.read(&rows.iter().map(|&row| self.row_of_whole(row)).collect::<Vec<_>>(), seeds, columns)
    }

    fn describe(&self, row: u64) -> String {
        self.whole.describe(self.row_of_whole(row))
    }

    fn identity(&self) -> String {
        self.whole.identity_of(&self.files)
    }
}
