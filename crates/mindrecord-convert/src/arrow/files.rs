//! Parquet files, and Arrow IPC files and streams.

use std::cell::Cell;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::batches::{BatchCutter, description};
use super::int96;
use super::pages::PagedFile;
use crate::error::{At, Error, Result};
use crate::table::{PIECE_BYTES, Pieces, Table};
use crate::{files, unpack};

/// A batch is decoded whole, so its size bounds the memory.
const BATCH_BYTES: i64 = PIECE_BYTES as i64;
const BATCH_ROWS: i64 = 2048;

thread_local! {
    static DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Catches a panic of `work` without its message. All other panics reach the program's hook as before.
fn catch_quietly<T>(work: impl FnOnce() -> T) -> std::thread::Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !DECODING.get() {
                previous(panic);
            }
        }));
    });
    DECODING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    DECODING.set(false);
    outcome
}

/// Runs a decoder. Some damage makes these libraries panic rather than fail.
fn decode<T, E: Display>(name: &str, work: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let cause = match catch_quietly(work) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(cause)) => cause.to_string(),
        Err(_) => "the decoder gave up".into(),
    };
    Err(Error::input(name, format!("the file is damaged, cut short or of another format ({cause}); get a new copy")))
}

pub(crate) struct ParquetTable {
    path: PathBuf,
    name: String,
}

impl ParquetTable {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), name: path.display().to_string() }
    }

    fn open(&self) -> Result<(File, ArrowReaderMetadata)> {
        let file = File::open(&self.path).at(&self.path)?;
        let options = ArrowReaderOptions::new().with_encoding_stats_as_mask(false);
        decode(&self.name, || ArrowReaderMetadata::load(&file, options)).map(|about| (file, about))
    }
}

/// About how many bytes a row of this group takes once decoded. Dictionaries make the stored size too low.
fn row_size(group: &RowGroupMetaData) -> i64 {
    let size = |chunk: &ColumnChunkMetaData| {
        let decoded = chunk.unencoded_byte_array_data_bytes().unwrap_or(chunk.num_values().saturating_mul(8));
        decoded.max(chunk.uncompressed_size())
    };
    group.columns().iter().map(size).fold(0, i64::saturating_add) / group.num_rows().max(1)
}

impl Table for ParquetTable {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn size(&self) -> u64 {
        files::size(&self.path)
    }

    fn is_empty(&self) -> bool {
        self.open().is_ok_and(|(_, about)| about.metadata().row_groups().iter().all(|group| group.num_rows() == 0))
    }

    fn description(&self) -> Option<String> {
        description(self.open().ok()?.1.schema())
    }

    fn cut<'a>(&'a self, pieces: &mut dyn Pieces<'a>) -> Result<()> {
        let name = &self.name;
        let (file, about) = self.open()?;
        let mut cutter = BatchCutter::new(name, about.schema(), true, pieces.reading());
        let mask = ProjectionMask::roots(about.parquet_schema(), cutter.roots.clone());
        let roots = cutter.roots.clone();
        let largest = about.metadata().row_groups().iter().map(row_size).max().unwrap_or(0);
        let batch_size = (BATCH_BYTES / largest.max(1)).clamp(1, BATCH_ROWS) as usize;
        let pages = PagedFile { file: Arc::new(file), metadata: about.metadata().clone() };
        let with_bytes = decode(name, || int96::as_bytes(about.parquet_schema()))?;
        let mut batches = decode(name, || {
            let schema = with_bytes.as_ref().unwrap_or(about.parquet_schema());
            let levels = parquet_to_arrow_field_levels(schema, mask, Some(about.schema().fields()))?;
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &pages, batch_size, None)
        })?;
        let expected = pages.num_rows() as u64;
        let size = self.size();
        let share =
            |rows: u64| (u128::from(size) * u128::from(rows.min(expected)) / u128::from(expected.max(1))) as u64;
        cutter.begin(pieces)?;
        while let Some(mut batch) = decode(name, || batches.next().transpose())? {
            if with_bytes.is_some() {
                let declared = roots.iter().map(|&root| about.schema().field(root).data_type());
                batch = decode(name, || int96::restore(&batch, declared))?;
            }
            cutter.cut(&batch, share(cutter.rows + batch.num_rows() as u64) - share(cutter.rows), pieces)?;
        }
        let found = cutter.rows;
        decode(name, || if found == expected { Ok(()) } else { Err(format!("it has {found} of its {expected} rows")) })
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_of_a_decoder_is_an_error_that_names_the_file() {
        let message = decode::<(), String>("t.parquet", || panic!("out of bounds")).unwrap_err().to_string();
        assert!(message.starts_with("t.parquet: the file is damaged"), "{message}");
    }
}
