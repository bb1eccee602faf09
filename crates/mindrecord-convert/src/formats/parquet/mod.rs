//! Parquet files.

mod format;
mod int96;
mod large_array;
mod pages;
mod structs;
mod write;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

pub(super) use self::format::Parquet;
use self::pages::PagedFile;
pub(crate) use self::write::write;
use super::arrow::batches::{BatchCutter, description};
use super::arrow::decode::decode;

use crate::error::{At, Result};
use crate::io::files;
use crate::table::{PieceSink, Table};

const BATCH_ROWS: i64 = 2048;

pub(crate) fn open(path: &Path) -> Result<Box<dyn Table>> {
    Ok(Box::new(ParquetTable { path: path.into(), name: path.display().to_string() }))
}

struct ParquetTable {
    path: PathBuf,
    name: String,
}

impl ParquetTable {
    fn open(&self) -> Result<(File, ArrowReaderMetadata)> {
        files::refuse_placeholder(&self.path)?;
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

    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
        let name = &self.name;
        let (file, about) = self.open()?;
        let mut cutter = BatchCutter::new(name, about.schema(), true, pieces.reading());
        let mask = ProjectionMask::roots(about.parquet_schema(), cutter.roots.clone());
        let roots = cutter.roots.clone();
        let largest = about.metadata().row_groups().iter().map(row_size).max().unwrap_or(0);
        // A batch is decoded whole, so its size bounds the memory.
        let batch_size = (cutter.piece_bytes() as i64 / largest.max(1)).clamp(1, BATCH_ROWS) as usize;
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
