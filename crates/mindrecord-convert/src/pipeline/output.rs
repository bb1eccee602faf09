//! Where encoded rows go: to the writer, or first through a shuffle.

use std::path::Path;

use mindrecord::{Committed, EncodedRows, Schema, WriteOptions, Writer};

use super::shuffle::Shuffle;
use crate::io::scratch::scratch_file;
use crate::{ConvertOptions, Result};

pub(super) struct Output {
    writer: Writer,
    shuffle: Option<Shuffle>,
}

impl Output {
    pub fn create(path: &Path, schema: &Schema, settings: &WriteOptions, options: &ConvertOptions) -> Result<Self> {
        let shuffle = options.shuffle.map(|seed| Shuffle::new(seed, scratch_file(path, options, 0)));
        Ok(Self { writer: Writer::create(path, schema.clone(), settings)?, shuffle })
    }

    /// Leaves `rows` empty.
    pub fn write(&mut self, rows: &mut EncodedRows) -> Result<()> {
        match &mut self.shuffle {
            Some(shuffle) => shuffle.add(&std::mem::take(rows)),
            None => Ok(self.writer.write_encoded(rows)?),
        }
    }

    pub fn commit(mut self) -> Result<Committed> {
        if let Some(shuffle) = self.shuffle {
            shuffle.drain(|rows| Ok(self.writer.write_encoded(rows)?))?;
        }
        Ok(self.writer.commit()?)
    }
}
