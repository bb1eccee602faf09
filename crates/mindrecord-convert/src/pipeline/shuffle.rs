//! Puts any number of rows in random order, in bounded memory.
//!
//! Runs of rows are shuffled in memory and set aside. Each next row is then taken from a run that is drawn in
//! proportion to the rows that it has left, which makes every order equally likely.

use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;

use mindrecord::{EncodedRows, check_interrupt};
use rand_mt::Mt64;
use tempfile::SpooledTempFile;

use crate::error::{At, Result};
use crate::io::files;
use crate::table::PIECE_BYTES;

/// The bytes of one run, and later of the buffers of all runs. Changing it changes the order that a seed gives.
const MEMORY: usize = 32 << 20;
/// Each row starts with the lengths of its two records.
const HEAD: usize = 8;

pub(super) struct Shuffle {
    random: Mt64,
    file: SpooledTempFile,
    folder: PathBuf,
    run_bytes: usize,
    /// The run that is being gathered, and where its rows are.
    bytes: Vec<u8>,
    rows: Vec<Range<u32>>,
    /// Where each finished run lies in the file, and its number of rows.
    runs: Vec<(Range<u64>, u64)>,
    out: EncodedRows,
}

fn below(random: &mut Mt64, count: u64) -> u64 {
    ((u128::from(random.next_u64()) * u128::from(count)) >> 64) as u64
}

impl Shuffle {
    pub fn new(seed: u64, (file, folder): (SpooledTempFile, PathBuf)) -> Self {
        Self {
            random: Mt64::new(seed),
            file,
            folder,
            run_bytes: MEMORY,
            bytes: Vec::new(),
            rows: Vec::new(),
            runs: Vec::new(),
            out: EncodedRows::default(),
        }
    }

    pub fn add(&mut self, rows: &EncodedRows) -> Result<()> {
        self.out.take_warnings_of(rows);
        for records in rows.records() {
            let start = self.bytes.len() as u32;
            records.iter().for_each(|record| self.bytes.extend((record.len() as u32).to_ne_bytes()));
            records.iter().for_each(|record| self.bytes.extend_from_slice(record));
            self.rows.push(start..self.bytes.len() as u32);
            if self.bytes.len() >= self.run_bytes {
                self.end_run().at(&self.folder)?;
            }
        }
        Ok(())
    }

    fn end_run(&mut self) -> io::Result<()> {
        for last in (1..self.rows.len()).rev() {
            self.rows.swap(last, below(&mut self.random, last as u64 + 1) as usize);
        }
        let start = self.runs.last().map_or(0, |(span, _)| span.end);
        self.runs.push((start..start + self.bytes.len() as u64, self.rows.len() as u64));
        let mut file = BufWriter::with_capacity(files::BUFFER, &mut self.file);
        self.rows.drain(..).try_for_each(|row| file.write_all(&self.bytes[row.start as usize..row.end as usize]))?;
        self.bytes.clear();
        file.flush()
    }

    /// Gives `write` all the rows. It must leave them empty.
    pub fn drain(mut self, mut write: impl FnMut(&mut EncodedRows) -> Result<()>) -> Result<()> {
        self.end_run().at(&self.folder)?;
        let Self { mut random, mut file, folder, runs, mut out, bytes, .. } = self;
        drop(bytes);
        let step = (MEMORY / runs.len()).min(files::BUFFER);
        let mut left = Counts::new(runs.iter().map(|run| run.1).collect());
        let mut runs: Vec<_> =
            runs.into_iter().map(|(unread, _)| RunReader { unread, step, bytes: Vec::new(), at: 0 }).collect();
        while left.total() > 0 {
            let run = left.take(below(&mut random, left.total()));
            runs[run].move_row(&mut file, &mut out).at(&folder)?;
            if out.size() >= PIECE_BYTES {
                check_interrupt()?;
                write(&mut out)?;
            }
        }
        write(&mut out)
    }
}

struct RunReader {
    unread: Range<u64>,
    /// How much is read at a time.
    step: usize,
    bytes: Vec<u8>,
    at: usize,
}

impl RunReader {
    fn take(&mut self, count: usize, file: &mut SpooledTempFile) -> io::Result<&[u8]> {
        if self.at + count > self.bytes.len() {
            self.bytes.drain(..std::mem::take(&mut self.at));
            let kept = self.bytes.len();
            let more = ((count.max(self.step) - kept) as u64).min(self.unread.end - self.unread.start);
            self.bytes.resize(kept + more as usize, 0);
            file.seek(SeekFrom::Start(self.unread.start))?;
            file.read_exact(&mut self.bytes[kept..])?;
            self.unread.start += more;
        }
        self.at += count;
        self.bytes.get(self.at - count..self.at).ok_or(io::ErrorKind::UnexpectedEof.into())
    }

    fn move_row(&mut self, file: &mut SpooledTempFile, out: &mut EncodedRows) -> io::Result<()> {
        let [raw, blob] = bytemuck::pod_read_unaligned::<[u32; 2]>(self.take(HEAD, file)?).map(|size| size as usize);
        out.push_records(self.take(raw + blob, file)?.split_at(raw).into());
        // A large row is read by itself, and must not stay in the memory of every run.
        if raw + blob > self.step {
            self.bytes = Vec::new();
            self.at = 0;
        }
        Ok(())
    }
}

/// The rows that each run has left, as the leaves of a binary tree of sums.
struct Counts(Vec<u64>);

impl Counts {
    fn new(leaves: Vec<u64>) -> Self {
        let mut tree = [vec![0; leaves.len()], leaves].concat();
        for node in (1..tree.len() / 2).rev() {
            tree[node] = tree[2 * node] + tree[2 * node + 1];
        }
        Self(tree)
    }

    fn total(&self) -> u64 {
        self.0[1]
    }

    /// Takes a row from the run that holds the row of this rank, and returns the run.
    fn take(&mut self, mut rank: u64) -> usize {
        let mut node = 1;
        let leaves = self.0.len() / 2;
        loop {
            self.0[node] -= 1;
            if node >= leaves {
                return node - leaves;
            }
            node *= 2;
            if rank >= self.0[node] {
                rank -= self.0[node];
                node += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn every_order_is_about_as_likely_across_runs() {
        let mut orders = BTreeMap::<Vec<u8>, u32>::new();
        for seed in 0..4800 {
            let mut shuffle = Shuffle::new(seed, (SpooledTempFile::new(1000), ".".into()));
            let mut rows = EncodedRows::default();
            shuffle.run_bytes = 25;
            (0..4).for_each(|row| rows.push_records([&[row], &vec![row; row.into()]]));
            shuffle.add(&rows).unwrap();
            let mut order = Vec::new();
            let note = |rows: &mut EncodedRows| {
                order.extend(
                    rows.records()
                        .inspect(|[raw, blob]| assert_eq!(blob.len(), usize::from(raw[0])))
                        .map(|[raw, _]| raw[0]),
                );
                Ok(())
            };
            shuffle.drain(note).unwrap();
            *orders.entry(order).or_default() += 1;
        }
        assert!(orders.len() == 24 && orders.values().all(|count| (150..250).contains(count)), "{orders:?}");
    }
}
