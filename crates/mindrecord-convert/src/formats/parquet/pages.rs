//! Hands Parquet's pages to its decoder so that it holds few at once.
//!
//! pyarrow puts 1,024 values in a page whatever their size, so pages of images reach 100 MB. Within a column
//! chunk the decoder keeps the dictionary and the last page while it reads the next. It lets go of both when a
//! chunk ends, so a large chunk is presented as several.

use std::fs::File;
use std::sync::{Arc, Mutex, MutexGuard};

use mindrecord::pool;
use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::{Encoding, PageType};
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats, ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

const LARGE_CHUNK: i64 = 16 << 20;

#[derive(Clone)]
pub(super) struct PagedFile {
    pub file: Arc<File>,
    pub metadata: Arc<ParquetMetaData>,
}

impl RowGroups for PagedFile {
    fn num_rows(&self) -> usize {
        self.row_groups().map(|group| group.num_rows() as usize).sum()
    }

    fn column_chunks(&self, column: usize) -> Result<Box<dyn PageIterator>> {
        Ok(Box::new(PageRanges { source: self.clone(), column, next_group: 0, unfinished: None }))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(self.metadata.row_groups().iter())
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.metadata
    }
}

/// How many pages at the start of a chunk belong together, if the others can each be decoded alone.
fn first_run(chunk: &ColumnChunkMetaData) -> Option<usize> {
    // A list may run on from one page into the next.
    if chunk.uncompressed_size() < LARGE_CHUNK || chunk.column_descr().max_rep_level() > 0 {
        return None;
    }
    let needs_dictionary = |pages: &&PageEncodingStats| {
        pages.page_type == PageType::DICTIONARY_PAGE
            || matches!(pages.encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY)
    };
    Some(chunk.page_encoding_stats()?.iter().filter(needs_dictionary).map(|pages| pages.count as usize).sum())
}

/// One column's runs of pages, through all row groups.
struct PageRanges {
    source: PagedFile,
    column: usize,
    next_group: usize,
    unfinished: Option<PageRange>,
}

impl PageRanges {
    fn advance(&mut self) -> Result<Option<PageRange>> {
        if let Some(run) = &self.unfinished
            && run.pages().peek_next_page()?.is_some()
        {
            return Ok(Some(run.clone()));
        }
        let Some(group) = self.source.metadata.row_groups().get(self.next_group) else { return Ok(None) };
        self.next_group += 1;
        let chunk = group.column(self.column);
        let pages = SerializedPageReader::new(self.source.file.clone(), chunk, group.num_rows() as usize, None)?;
        let run = PageRange { pages: Arc::new(Mutex::new(pages)), left: first_run(chunk).unwrap_or(usize::MAX) };
        self.unfinished = Some(PageRange { left: 1, ..run.clone() });
        Ok(Some(run))
    }
}

impl Iterator for PageRanges {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose().map(|run| run.map(|run| Box::new(run) as _))
    }
}

impl PageIterator for PageRanges {}

#[derive(Clone)]
struct PageRange {
    pages: Arc<Mutex<SerializedPageReader<File>>>,
    left: usize,
}

impl PageRange {
    fn pages(&self) -> MutexGuard<'_, SerializedPageReader<File>> {
        pool::lock(&self.pages)
    }
}

impl PageReader for PageRange {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        self.pages().get_next_page()
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        if self.left == 0 { Ok(None) } else { self.pages().peek_next_page() }
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for PageRange {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
