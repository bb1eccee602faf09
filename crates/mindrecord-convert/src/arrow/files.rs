//! Parquet files, and Arrow IPC files and streams.

use std::cell::Cell;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::BatchFeed;
use super::batches::description;
use super::pages::PagedFile;
use crate::error::{At, Error, Result};
use crate::files;
use crate::table::{Sink, Table};

/// A batch is decoded whole, so its size bounds the memory.
const BATCH_BYTES: i64 = 8 << 20;
const BATCH_ROWS: i64 = 1024;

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

/// Feeds the sink with every batch, and returns the number of rows.
fn drain(
    name: &str,
    mut batches: impl RecordBatchReader,
    mut feed: BatchFeed<'_>,
    sink: &mut dyn Sink,
) -> Result<usize> {
    let mut rows = 0;
    while let Some(batch) = decode(name, || batches.next().transpose())? {
        feed.feed(&batch, sink)?;
        rows += batch.num_rows();
    }
    Ok(rows)
}

pub(crate) struct ParquetTable(pub PathBuf);

impl ParquetTable {
    fn open(&self) -> Result<(File, ArrowReaderMetadata)> {
        let file = File::open(&self.0).at(&self.0)?;
        let options = ArrowReaderOptions::new().with_encoding_stats_as_mask(false);
        decode(&self.name(), || ArrowReaderMetadata::load(&file, options)).map(|about| (file, about))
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
        self.0.display().to_string()
    }

    fn description(&self) -> Option<String> {
        description(self.open().ok()?.1.schema())
    }

    fn scan(&self, sink: &mut dyn Sink) -> Result<()> {
        let (name, (file, about)) = (self.name(), self.open()?);
        let mut feed = BatchFeed::new(&name, about.schema(), sink)?;
        let mask = ProjectionMask::roots(about.parquet_schema(), feed.project());
        let largest = about.metadata().row_groups().iter().map(row_size).max().unwrap_or(0);
        let batch_size = (BATCH_BYTES / largest.max(1)).clamp(1, BATCH_ROWS) as usize;
        let pages = PagedFile { file: Arc::new(file), metadata: about.metadata().clone() };
        let batches = decode(&name, || {
            let levels = parquet_to_arrow_field_levels(about.parquet_schema(), mask, Some(about.schema().fields()))?;
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &pages, batch_size, None)
        })?;
        let (found, expected) = (drain(&name, batches, feed, sink)?, pages.num_rows());
        decode(&name, || if found == expected { Ok(()) } else { Err(format!("it has {found} of its {expected} rows")) })
    }
}

pub(crate) struct IpcTable {
    name: String,
    open: Box<dyn Fn() -> Result<Box<dyn ReadSeek>>>,
}

pub(crate) trait ReadSeek: Read + Seek {}
impl<T: Read + Seek> ReadSeek for T {}

impl IpcTable {
    pub fn new(name: String, open: impl Fn() -> Result<Box<dyn ReadSeek>> + 'static) -> Self {
        Self { name, open: Box::new(open) }
    }

    pub fn open(path: &Path) -> Self {
        let path = path.to_owned();
        Self::new(path.display().to_string(), move || Ok(Box::new(File::open(&path).at(&path)?)))
    }

    fn batches(&self) -> Result<Box<dyn RecordBatchReader>> {
        let mut file = BufReader::with_capacity(files::BUFFER, (self.open)()?);
        let is_file = files::read_up_to(&mut file, 6).at(self.name.as_ref())? == b"ARROW1";
        file.rewind().at(self.name.as_ref())?;
        decode(&self.name, || match is_file {
            true => FileReader::try_new(file, None).map(|reader| Box::new(reader) as Box<dyn RecordBatchReader>),
            false => StreamReader::try_new(file, None).map(|reader| Box::new(reader) as _),
        })
    }
}

impl Table for IpcTable {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn description(&self) -> Option<String> {
        description(&self.batches().ok()?.schema())
    }

    fn scan(&self, sink: &mut dyn Sink) -> Result<()> {
        let batches = self.batches()?;
        let feed = BatchFeed::new(&self.name, &batches.schema(), sink)?;
        drain(&self.name, batches, feed, sink).map(drop)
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
