//! Arrow IPC files and streams.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};

use super::batches::{BatchCutter, description};
use super::decode::decode;
use crate::error::{At, Error, Result};
use crate::io::{files, unpack};
use crate::table::{PieceSink, Table};

/// What comes before the length of a message, since Arrow 0.15.
const CONTINUATION: [u8; 4] = [0xff; 4];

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

    /// The first message of a stream. The library would take big-endian numbers for little-endian ones.
    fn read_schema(&self, stream: &mut dyn BufRead) -> Result<Cursor<Vec<u8>>> {
        let mut read = |count: usize| files::read_up_to(&mut *stream, count).at(self.name.as_ref());
        let mut bytes = read(4)?;
        if bytes == CONTINUATION {
            bytes.extend(read(4)?);
        }
        let message = read(bytes.last_chunk().map_or(0, |length| u32::from_le_bytes(*length) as usize))?;
        let schema = arrow_ipc::root_as_message(&message).ok().and_then(|message| message.header_as_schema());
        if schema.is_some_and(|schema| !schema.endianness().equals_to_target_endianness()) {
            let reason = "its numbers are big-endian, which is not read; pyarrow reads it, and can write it anew";
            return Err(Error::input(&self.name, reason));
        }
        Ok(Cursor::new([bytes, message].concat()))
    }

    /// Gives `visit` each stream, until it returns something.
    fn find_in_streams<T>(
        &self,
        mut visit: impl FnMut(&mut dyn RecordBatchReader) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut streams = match (self.open)()? {
            Ipc::File(mut file) => {
                // After its mark a file is a stream, and then has an index.
                file.seek(SeekFrom::Start(8)).at(self.name.as_ref())?;
                self.read_schema(&mut BufReader::new(&file))?;
                return visit(&mut decode(&self.name, || FileReader::try_new(BufReader::new(file), None))?);
            }
            Ipc::Streams(streams) => streams,
        };
        loop {
            let schema = self.read_schema(&mut streams)?;
            let found = visit(&mut decode(&self.name, || StreamReader::try_new(schema.chain(&mut streams), None))?)?;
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

    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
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
