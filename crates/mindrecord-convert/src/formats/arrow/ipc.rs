//! Arrow IPC files and streams.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::Path;

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};

use super::batches::{BatchCutter, description};
use super::decode::decode;
use crate::error::{At, Result};
use crate::io::{files, unpack};
use crate::table::{Pieces, Table};

/// Arrow's own files and streams.
pub(crate) struct IpcTable {
    name: String,
    size: u64,
    open: Box<dyn Fn() -> Result<Ipc> + Sync>,
}

pub(crate) enum Ipc {
    File(File),
    /// One stream, or several that were joined.
    Streams(Box<dyn BufRead>),
}

impl IpcTable {
    pub fn new(name: String, size: u64, open: impl Fn() -> Result<Ipc> + Sync + 'static) -> Self {
        Self { name, size, open: Box::new(open) }
    }

    pub fn open(path: &Path) -> Self {
        let name = path.display().to_string();
        let size = files::size(path);
        let path = path.to_owned();
        Self::new(name, size, move || {
            let mut file = File::open(&path).at(&path)?;
            match files::read_up_to(file.by_ref(), 6).at(&path)? == b"ARROW1" {
                true => file.rewind().at(&path).map(|()| Ipc::File(file)),
                false => Ok(Ipc::Streams(unpack::open(&path)?.reader)),
            }
        })
    }

    /// Gives `visit` each stream, until it returns something.
    fn find_in_streams<T>(
        &self,
        mut visit: impl FnMut(&mut dyn RecordBatchReader) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut streams = match (self.open)()? {
            Ipc::File(file) => {
                return visit(&mut decode(&self.name, || FileReader::try_new(BufReader::new(file), None))?);
            }
            Ipc::Streams(streams) => streams,
        };
        loop {
            let found = visit(&mut decode(&self.name, || StreamReader::try_new(&mut streams, None))?)?;
            if found.is_some() || streams.fill_buf().at(self.name.as_ref())?.is_empty() {
                return Ok(found);
            }
        }
    }
}

impl Table for IpcTable {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn size(&self) -> u64 {
        self.size
    }

    fn is_empty(&self) -> bool {
        // Looking reads a batch, which is not worth it for a file that is plainly more than a schema.
        const LARGEST_SCHEMA: u64 = 1 << 20;
        let has_rows = |batches: &mut dyn RecordBatchReader| {
            decode(&self.name, || {
                std::iter::from_fn(|| batches.next())
                    .find(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0))
                    .transpose()
            })
        };
        self.size < LARGEST_SCHEMA && self.find_in_streams(has_rows).is_ok_and(|batch| batch.is_none())
    }

    fn description(&self) -> Option<String> {
        self.find_in_streams(|batches| Ok(Some(description(&batches.schema())))).ok()??
    }

    fn cut<'a>(&'a self, pieces: &mut dyn Pieces<'a>) -> Result<()> {
        let mut rows = 0;
        let mut left = self.size;
        let cut = |batches: &mut dyn RecordBatchReader| {
            let mut cutter = BatchCutter::new(&self.name, &batches.schema(), false, pieces.reading());
            cutter.rows = rows;
            cutter.begin(pieces)?;
            while let Some(batch) = decode(&self.name, || batches.next().transpose())? {
                let read = left.min(super::batches::memory_size(&batch) as u64);
                left -= read;
                cutter.cut(&batch, read, pieces)?;
            }
            rows = cutter.rows;
            Ok(None::<()>)
        };
        self.find_in_streams(cut).map(drop)
    }
}
