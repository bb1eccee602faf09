//! Parquet files, and Arrow IPC files and streams.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::BatchFeed;
use super::batches::description;
use crate::error::{At, Error, Result};
use crate::files;
use crate::table::{Sink, Table};

/// A batch is decoded whole, so its size bounds the memory.
const BATCH_BYTES: i64 = 8 << 20;
const BATCH_ROWS: i64 = 1024;

/// Runs a decoder. Some damage makes these libraries panic rather than fail.
fn decode<T, E: Display>(name: &str, work: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let cause = match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(cause)) => cause.to_string(),
        Err(_) => "the decoder gave up".into(),
    };
    Err(Error::input(name, format!("the file is damaged, cut short or of another format ({cause}); get a new copy")))
}

fn drain(name: &str, mut batches: impl RecordBatchReader, mut feed: BatchFeed<'_>, sink: &mut dyn Sink) -> Result<()> {
    while let Some(batch) = decode(name, || batches.next().transpose())? {
        feed.feed(&batch, sink)?;
    }
    Ok(())
}

pub(crate) struct ParquetTable(pub PathBuf);

impl ParquetTable {
    fn builder(&self) -> Result<ParquetRecordBatchReaderBuilder<File>> {
        let file = File::open(&self.0).at(&self.0)?;
        decode(&self.name(), || ParquetRecordBatchReaderBuilder::try_new(file))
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
        description(self.builder().ok()?.schema())
    }

    fn scan(&self, sink: &mut dyn Sink) -> Result<()> {
        let (name, builder) = (self.name(), self.builder()?);
        let mut feed = BatchFeed::new(&name, builder.schema(), sink)?;
        let mask = ProjectionMask::roots(builder.parquet_schema(), feed.project());
        let largest = builder.metadata().row_groups().iter().map(row_size).max().unwrap_or(0);
        let batch_size = (BATCH_BYTES / largest.max(1)).clamp(1, BATCH_ROWS) as usize;
        let batches = decode(&name, || builder.with_projection(mask).with_batch_size(batch_size).build())?;
        drain(&name, batches, feed, sink)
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
        drain(&self.name, batches, feed, sink)
    }
}
