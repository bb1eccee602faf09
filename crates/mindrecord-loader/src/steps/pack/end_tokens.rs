//! Finds the rows that end in the end token already, so that they do not get a second one.
//!
//! Only reading a row tells. A large corpus whose rows lack the token must not be read just to start, so a sample is
//! trusted to say that. It is never trusted to say the opposite, since a row would then be left without its end.

use mindrecord::{Cell, Reader, Records, check_interrupt};

use super::documents::Corpus;
use crate::Result;
use crate::random::derive;

/// Rows are read about this many tokens at a time, which takes milliseconds. A corpus that is no larger is not sampled.
const CHUNK_TOKENS: u64 = 1 << 20;
const MOST_CHUNK_ROWS: u64 = 4096;
/// A sample has at least this many rows in all, and this many of each shard.
const SAMPLE_ROWS: u64 = 64;
const SAMPLE_ROWS_PER_SHARD: u64 = 4;

/// The value that ends a row in one of the packed columns.
#[derive(Clone, Copy)]
pub(super) struct EndToken<'a> {
    pub column: usize,
    /// As an element of that column.
    pub bytes: &'a [u8],
}

/// Which rows of a corpus end in the end token.
pub(super) enum Ended {
    NoRow,
    EveryRow,
    Rows(Vec<bool>),
}

impl EndToken<'_> {
    pub fn find(self, corpus: &Corpus, progress: impl FnMut(u64, u64)) -> Result<Ended> {
        let field = &corpus.reader.schema().fields()[corpus.fields[self.column]];
        let tokens = corpus.lengths.total();
        let chunk_rows = (CHUNK_TOKENS.saturating_mul(corpus.reader.len()) / tokens.max(1)).clamp(1, MOST_CHUNK_ROWS);
        let probe = Probe { reader: corpus.reader.select(&[field.name()])?, token: self.bytes, chunk_rows };
        if tokens > CHUNK_TOKENS && !probe.sample_has_token()? { Ok(Ended::NoRow) } else { probe.scan(progress) }
    }
}

struct Probe<'a> {
    /// Of the column of tokens alone.
    reader: Reader,
    token: &'a [u8],
    chunk_rows: u64,
}

impl Probe<'_> {
    fn sample_has_token(&self) -> Result<bool> {
        let shards = self.reader.rows_per_shard();
        let per_shard = SAMPLE_ROWS.div_ceil(shards.len() as u64).max(SAMPLE_ROWS_PER_SHARD);
        let mut rows = Vec::new();
        let mut first = 0;
        for &size in &shards {
            let count = per_shard.min(size);
            // Evenly spaced rows could all be of one kind, where kinds take turns.
            let part = |number: u64| first + size * number / count;
            rows.extend(
                (0..count).map(|number| part(number) + derive(first, number) % (part(number + 1) - part(number))),
            );
            first += size;
        }
        let mut answers = Vec::new();
        rows.chunks(self.chunk_rows as usize).try_for_each(|chunk| self.read(chunk, &mut answers))?;
        Ok(answers.contains(&true))
    }

    fn scan(&self, mut progress: impl FnMut(u64, u64)) -> Result<Ended> {
        let total = self.reader.len();
        let mut answers = Vec::new();
        for first in (0..total).step_by(self.chunk_rows as usize) {
            progress(first, total);
            self.read(&Vec::from_iter(first..total.min(first + self.chunk_rows)), &mut answers)?;
        }
        Ok(match (answers.contains(&true), answers.contains(&false)) {
            (false, _) => Ended::NoRow,
            (true, false) => Ended::EveryRow,
            (true, true) => Ended::Rows(answers),
        })
    }

    /// Adds for each row whether it ends in the token.
    fn read(&self, rows: &[u64], answers: &mut Vec<bool>) -> Result<()> {
        check_interrupt()?;
        let mut records = Records::default();
        self.reader.fetch(rows, &mut records)?;
        let mut last = vec![0; self.token.len()];
        for row in 0..rows.len() {
            let mut found = None;
            records.decode(row, |_, cell| {
                if let Cell::Array(array) = cell {
                    found = Some(array);
                }
            })?;
            answers.push(match found.filter(|array| array.count() > 0) {
                Some(array) => {
                    records.unpack_part(row, &array, array.count() - 1..array.count(), &mut last)?;
                    last == self.token
                }
                None => false,
            });
        }
        Ok(())
    }
}
