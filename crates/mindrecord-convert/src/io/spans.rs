//! Random access to the records of files that have no index.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::file_list::FileList;
use crate::error::{At, Result};
use crate::io::files;

/// Where each record of some files starts. A file that has to be unpacked or recoded is read from a
/// temporary copy. The others are opened for each run of rows, so any number of them needs few descriptors.
#[derive(Default)]
pub(crate) struct Spans {
    pub files: FileList,
    /// For each file, the start of each record and the end of the last, and whether these are in the copy.
    offsets: Vec<(Vec<u64>, bool)>,
    copies: Option<File>,
    copied: u64,
}

impl Spans {
    pub fn add_file(&mut self, path: &Path, offsets: Vec<u64>) {
        self.files.push(path, offsets.len() as u64 - 1);
        self.offsets.push((offsets, false));
    }

    /// Adds a file whose records `fill` hands over one by one.
    pub fn add_copy(
        &mut self,
        path: &Path,
        fill: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let folder = std::env::temp_dir();
        let copies = match &mut self.copies {
            Some(copies) => copies,
            none => none.insert(tempfile::tempfile().at(&folder)?),
        };
        let mut out = BufWriter::with_capacity(files::BUFFER, copies);
        let mut offsets = vec![self.copied];
        fill(&mut |record| {
            self.copied += record.len() as u64;
            offsets.push(self.copied);
            out.write_all(record).at(&folder)
        })?;
        out.flush().at(&folder)?;
        self.files.push(path, offsets.len() as u64 - 1);
        self.offsets.push((offsets, true));
        Ok(())
    }

    /// Calls `visit` with the number and the bytes of each of these rows.
    pub fn read(&self, rows: &[u64], mut visit: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let mut open: Option<(&PathBuf, File)> = None;
        let mut bytes = Vec::new();
        for &row in rows {
            let (file, number) = self.files.locate(row);
            let (offsets, is_copy) = &self.offsets[file];
            let path = &self.files.paths[file];
            let Range { start, end } = offsets[number as usize]..offsets[number as usize + 1];
            let source = match (&self.copies, &mut open) {
                (Some(copies), _) if *is_copy => copies,
                (_, Some((own, file))) if std::ptr::eq(*own, path) => file,
                (_, open) => &open.insert((path, File::open(path).at(path)?)).1,
            };
            bytes.resize((end - start) as usize, 0);
            mindrecord_os::read_at(source, start, &mut bytes).at(path)?;
            visit(row, &bytes)?;
        }
        Ok(())
    }

    pub fn identity(&self) -> String {
        self.identity_of(&(0..self.offsets.len()).collect::<Vec<_>>())
    }

    /// The identity that these of its files would have alone.
    pub fn identity_of(&self, files: &[usize]) -> String {
        let mut list = FileList::default();
        let mut sizes = Vec::new();
        for &file in files {
            let (offsets, _) = &self.offsets[file];
            list.push(&self.files.paths[file], offsets.len() as u64 - 1);
            sizes.push(offsets[offsets.len() - 1] - offsets[0]);
        }
        format!("{}{sizes:?}", list.identity())
    }
}
