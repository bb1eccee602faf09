//! The lengths of a shard's rows, on their way into its file.

use crate::format::lengths::{self, BLOCK_ROWS, Builder};
use crate::format::record::{Codec, PREFIX};
use crate::format::{Cell, Malformed};
use crate::{Error, Reader, Result, Schema};

pub(super) struct Measuring {
    pub builder: Builder,
    fields: Vec<usize>,
}

impl Measuring {
    /// For a shard with no rows, if any of its arrays varies in length.
    pub fn new(schema: &Schema) -> Option<Self> {
        let fields = lengths::varying(schema);
        (!fields.is_empty()).then(|| Self { builder: Builder::new(fields.len()), fields })
    }

    /// With the rows that one of `reader`'s shards has.
    pub fn after(reader: &Reader, shard: usize) -> Result<Option<Self>> {
        let schema = reader.shards()[shard].schema();
        let Some(mut measuring) = Self::new(schema) else { return Ok(None) };
        let own = &reader.shards()[shard];
        if let Some(builder) = own.lengths_builder() {
            return Ok(Some(Self { builder, ..measuring }));
        }
        let alone = reader.of_shard(shard)?;
        let fields = measuring.fields.iter().map(|&at| alone.lengths(schema.fields()[at].name(), |_, _| {}));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        for start in (0..alone.len()).step_by(BLOCK_ROWS) {
            for (number, lengths) in fields.iter().enumerate() {
                let counts = lengths.counts(start..alone.len().min(start + BLOCK_ROWS as u64))?;
                counts.into_iter().for_each(|count| measuring.builder.push(number, count));
            }
        }
        Ok(Some(measuring))
    }

    /// As [`after`](Self::after), unless that would mean reading every row or the rows are damaged.
    pub fn if_stored(reader: &Reader, number: usize) -> Result<Option<Self>> {
        let shard = &reader.shards()[number];
        if shard.rows() > 0 && shard.header.seal.as_ref().is_none_or(|seal| seal.lengths.is_none()) {
            return Ok(None);
        }
        match Self::after(reader, number) {
            Err(Error::Damaged { .. }) => Ok(None),
            measured => measured,
        }
    }

    /// Takes one of some rows whose counts are known, and come row by row in the order of the lengths.
    pub fn push_counted(&mut self, counts: &[u32], row: usize) {
        let own = &counts[row * self.fields.len()..][..self.fields.len()];
        own.iter().enumerate().for_each(|(field, &count)| self.builder.push(field, count));
    }

    /// Takes a row by its blob record, which has the fields in the order of the lengths.
    #[inline]
    pub fn push(&mut self, codec: &Codec, blob: &[u8]) -> Result<(), Malformed> {
        let mut next = 0;
        codec.decode_blob(&blob[PREFIX..], |position, cell| {
            if let (Cell::Array(array), true) = (cell, self.fields.get(next) == Some(&position)) {
                self.builder.push(next, array.count() as u32);
                next += 1;
            }
        })
    }
}
