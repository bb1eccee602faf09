//! Enters the rows of one shard in its index, by their raw records.

use std::sync::Arc;

use crate::format::header::Header;
use crate::format::page::Place;
use crate::format::record::{Codec, PREFIX};
use crate::format::{Cell, Malformed};
use crate::index::{self, IndexBuilder};
use crate::storage::{Output, io_error};
use crate::{Reader, Result, Schema};

/// The memory for the rows of one shard that wait to be sorted.
pub(super) const SORTING_ROOM: usize = 8 << 20;

pub(super) struct Indexer {
    pub builder: IndexBuilder,
    schema: Arc<Schema>,
    codec: Codec,
    /// For each field of the schema.
    is_indexed: Vec<bool>,
}

impl Indexer {
    /// For a shard with no rows.
    pub fn new(header: &Header, output: Box<dyn Output>) -> Self {
        let schema = header.schema.clone();
        let mut is_indexed = vec![false; schema.fields().len()];
        schema.index.iter().for_each(|&position| is_indexed[position] = true);
        Self {
            builder: IndexBuilder::new(&schema, output),
            codec: Codec::new(&schema, header.version),
            schema,
            is_indexed,
        }
    }

    /// With the rows of one of `reader`'s shards, which are read for it.
    pub fn rebuilt(reader: &Reader, number: usize, header: &Header, output: Box<dyn Output>) -> Result<Self> {
        let shard = &reader.shards()[number];
        let mut indexer = Self::new(header, output);
        shard.distrust_whole_index()?;
        let mut scan = reader.verbatim(false).scan_range(reader.shard_rows(number));
        while let Some(records) = scan.next_chunk().transpose()? {
            let mut cells = Vec::new();
            for row in 0..records.len() {
                indexer
                    .push(records.place(row), records.raw(row), &mut cells)
                    .map_err(|why| records.damaged(row, why))?;
            }
            indexer.builder.flush(SORTING_ROOM).map_err(io_error(shard.path()))?;
        }
        indexer.builder.pause().map_err(io_error(shard.path()))?;
        Ok(indexer)
    }

    /// As [`rebuilt`](Self::rebuilt), from a copy of the shard's own index if that is sound.
    pub fn continued(reader: &Reader, number: usize, mut output: Box<dyn Output>) -> Result<Self> {
        let shard = &reader.shards()[number];
        let mut unfinished = None;
        if let (Some(seal), Ok(input)) = (&shard.header.seal, shard.index_input())
            && let Some(link) = &seal.index
        {
            let reopened = index::reopen(input.as_ref(), link, seal.sorted, shard.rows() as u32, output.as_mut());
            unfinished = reopened.map_err(io_error(shard.path()))?;
        }
        let Some(unfinished) = unfinished else { return Self::rebuilt(reader, number, &shard.header, output) };
        let mut indexer = Self::new(&shard.header, output);
        indexer.builder.resume(unfinished);
        Ok(indexer)
    }

    /// Adds the next row. `cells` is scratch space.
    #[inline]
    pub fn push<'a>(&mut self, place: &Place, raw: &'a [u8], cells: &mut Vec<Cell<'a>>) -> Result<(), Malformed> {
        if !self.schema.index.is_empty() {
            cells.resize(self.is_indexed.len(), Cell::Bool(false));
            let is_indexed = |position: usize| self.is_indexed[position];
            self.codec.decode_raw(&raw[PREFIX..], is_indexed, |position, cell| cells[position] = cell)?;
        }
        self.builder.push(place, self.schema.index.iter().map(|&position| &cells[position]));
        Ok(())
    }
}
