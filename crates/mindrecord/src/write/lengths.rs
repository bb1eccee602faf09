//! The lengths of a shard's rows, on their way into its file.

use std::ops::ControlFlow;

use crate::format::lengths::{self, BLOCK_ROWS, Builder};
use crate::format::record::{Codec, PREFIX};
use crate::format::{Cell, Malformed};
use crate::{Reader, Result, Schema};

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
        let alone = reader.of_shard(shard)?;
        let fields = measuring.fields.iter().map(|&at| alone.lengths(schema.fields()[at].name(), |_, _| {}));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        // Each field is walked for one block at a time, from where it stopped.
        let mut places = vec![0; fields.len()];
        for _ in 0..alone.len().div_ceil(BLOCK_ROWS as u64) {
            for (number, (lengths, place)) in fields.iter().zip(&mut places).enumerate() {
                lengths.walk(*place, 1, |row, count, _| {
                    measuring.builder.push(number, count as u32);
                    *place += count + 1;
                    if (row + 1).is_multiple_of(BLOCK_ROWS as u64) {
                        ControlFlow::Break(())
                    } else {
                        ControlFlow::Continue(())
                    }
                })?;
            }
        }
        Ok(Some(measuring))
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
