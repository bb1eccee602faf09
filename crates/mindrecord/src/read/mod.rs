//! Reading: paths become shards, row numbers become places, places become records.

mod ahead;
mod cache;
pub(crate) mod discover;
mod ends;
mod fetch;
mod gather;
mod history;
mod lengths;
mod offsets;
mod open;
mod options;
mod parts;
mod records;
mod replaced;
mod scan;
mod search;
mod shard;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use fetch::{RecordKinds, StoredRun};
pub use lengths::Lengths;
pub use options::ReadOptions;
pub use parts::{ArrayIndex, ArrayParts};
pub use records::Records;
pub use scan::{Rows, Scan};
pub use shard::Shard;

use crate::storage::{Medium, io_error, optional};
use crate::{Access, Error, Result, Row, Schema};

/// A chunk of a scan stays within the processor's second-level cache. Over a network, requests should be few.
const CHUNK_BYTES: u64 = 512 << 10;
const REMOTE_CHUNK_BYTES: u64 = 8 << 20;
const REMOTE_THREADS: usize = 8;
const FINGERPRINT_ROWS: u64 = 16;

/// An open dataset: a sequence of rows, to be read in any order and from any thread.
///
/// Opening reads only headers. Checksums are verified on every read. Clones are cheap and share the files.
#[derive(Clone)]
pub struct Reader {
    files: Arc<Files>,
    view: Arc<View>,
}

struct Files {
    shards: Vec<Shard>,
    /// The number of each shard's first row, then the total.
    starts: Vec<u64>,
    warnings: Vec<String>,
    allow_damage: bool,
}

/// The columns and rows that are seen.
#[derive(Clone)]
struct View {
    schema: Arc<Schema>,
    /// For each stored field, its position in `schema`.
    positions: Vec<Option<usize>>,
    want: RecordKinds,
    rows: Option<Arc<Vec<u64>>>,
}

impl Reader {
    /// The fields that this reader gives.
    pub fn schema(&self) -> &Schema {
        &self.view.schema
    }

    /// The number of rows.
    pub fn len(&self) -> u64 {
        self.view.rows.as_ref().map_or(self.files.starts[self.shards().len()], |rows| rows.len() as u64)
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The data files, in the order of their rows.
    pub fn shards(&self) -> &[Shard] {
        &self.files.shards
    }

    /// How many of this reader's rows each shard has.
    pub fn rows_per_shard(&self) -> Vec<u64> {
        let before =
            |start: u64| self.view.rows.as_ref().map_or(start, |rows| rows.partition_point(|&row| row < start) as u64);
        self.files.starts.windows(2).map(|pair| before(pair[1]) - before(pair[0])).collect()
    }

    /// What seemed wrong on opening, though it was no error. Show these to the user.
    pub fn warnings(&self) -> &[String] {
        &self.files.warnings
    }

    /// Whether the files are in an object store.
    pub fn is_remote(&self) -> bool {
        self.shards().iter().any(|shard| shard.input.medium() == Medium::Network)
    }

    /// The most that anything made from the rows should allow. What was encrypted is for the user alone.
    pub fn access(&self) -> Result<Access> {
        if self.is_encrypted() { Ok(Access::owner_only()) } else { self.file_access() }
    }

    /// Who may open all of the dataset's files.
    pub(crate) fn file_access(&self) -> Result<Access> {
        let mut access = Access::default();
        for shard in self.shards() {
            for name in [shard.name.clone(), crate::names::index_name(&shard.name)] {
                let found = optional(shard.folder.access(&name)).map_err(io_error(shard.path()))?;
                found.inspect(|found| access.narrow(found));
            }
        }
        Ok(access)
    }

    /// Whether the files are encrypted.
    pub fn is_encrypted(&self) -> bool {
        self.shards().iter().any(|shard| shard.encryption.is_some())
    }

    /// A reader of just these fields. If all are numbers and strings, no blob is read.
    pub fn select<S: AsRef<str>>(&self, names: &[S]) -> Result<Self> {
        let schema = self.schema().select(names)?;
        let positions = self.shards()[0].schema().fields().iter().map(|field| schema.position(field.name())).collect();
        let mut want = RecordKinds { mapping: self.view.want.mapping, ..RecordKinds::of(&schema) };
        // A row that a filter could not read has to fail again when it is fetched.
        want.raw |= self.files.allow_damage && self.view.rows.is_some();
        Ok(self.with_view(View { schema: Arc::new(schema), positions, want, rows: self.view.rows.clone() }))
    }

    /// A reader that may copy small, scattered rows from memory maps of local files that the system has cached.
    ///
    /// That spares a system call for each row. The maps count in the process's resident size, and their use installs
    /// a handler for SIGBUS, so that a file that shrinks is still an error. `MINDRECORD_MMAP=0` turns it off.
    pub fn with_mapping(&self, mapping: bool) -> Self {
        self.with_view(View { want: RecordKinds { mapping, ..self.view.want }, ..View::clone(&self.view) })
    }

    /// How many threads should share this many jobs. Over a network they mostly wait.
    fn threads(&self, jobs: usize) -> usize {
        let cores = if jobs > 1 { crate::pool::rank_cores() } else { 1 };
        if self.is_remote() { cores.max(REMOTE_THREADS) } else { cores }
    }

    /// A reader of just these rows, in their stored order and each once. It keeps eight bytes for each.
    pub fn subset(&self, rows: impl IntoIterator<Item = u64>) -> Self {
        let mut rows: Vec<u64> =
            rows.into_iter().filter(|&row| row < self.len()).map(|row| self.stored_row(row)).collect();
        rows.sort_unstable();
        rows.dedup();
        self.with_view(View { rows: Some(Arc::new(rows)), ..View::clone(&self.view) })
    }

    fn unfiltered(&self) -> Self {
        self.with_view(View { rows: None, ..View::clone(&self.view) })
    }

    /// A reader of one shard alone.
    pub(crate) fn of_shard(&self, number: usize) -> Result<Self> {
        Self::from_shards(vec![self.shards()[number].reopened()], Vec::new(), false)
    }

    /// A reader that fetches raw records and the places of blob records, and with `blobs` those too, whatever the schema.
    pub(crate) fn verbatim(&self, blobs: bool) -> Self {
        let want = RecordKinds { raw: true, blob: blobs, blob_place: true, mapping: false };
        self.with_view(View { want, ..View::clone(&self.view) })
    }

    fn with_view(&self, view: View) -> Self {
        Self { files: self.files.clone(), view: Arc::new(view) }
    }

    /// One row.
    pub fn get(&self, row: u64) -> Result<Row> {
        let mut records = Records::default();
        self.fetch(&[row], &mut records)?;
        records.row(0)
    }

    /// Every row, in order.
    pub fn rows(&self) -> Rows {
        Rows { scan: self.scan(), in_chunk: 0..0 }
    }

    /// Every row in order, in chunks and without copies.
    pub fn scan(&self) -> Scan {
        self.scan_range(0..self.len())
    }

    /// As [`scan`](Self::scan), for those of these rows that exist.
    pub fn scan_range(&self, rows: Range<u64>) -> Scan {
        Scan::new(self.clone(), rows.start..rows.end.min(self.len()))
    }

    /// Reads any rows into `records`. Neighbours are read together, and waits for the disk or network overlap.
    pub fn fetch(&self, rows: &[u64], records: &mut Records) -> Result<()> {
        if let Some(row) = rows.iter().find(|&&row| row >= self.len()) {
            return Err(Error::Usage(format!("there is no row {row}: the dataset has {} rows", self.len())));
        }
        self.fetch_existing(rows.iter().copied(), records)
    }

    fn fetch_existing(&self, rows: impl Iterator<Item = u64> + Clone, records: &mut Records) -> Result<()> {
        records.reader = Some(self.clone());
        let runs = self.runs(rows.clone());
        let mut outcome = fetch::fetch(&runs, self.view.want, records);
        if let Err(Error::Damaged { .. }) = outcome {
            let found = self.find_damage(&rows.collect::<Vec<_>>(), records);
            outcome = found.and_then(|()| fetch::fetch(&runs, self.view.want, records));
        }
        outcome.inspect_err(|_| records.clear())
    }

    /// Halves rows that have failed together, until the error names the right one or a wrong index comes to light.
    fn find_damage(&self, rows: &[u64], records: &mut Records) -> Result<()> {
        for half in rows.chunks(rows.len().div_ceil(2).max(1)) {
            let runs = self.runs(half.iter().copied());
            match fetch::fetch(&runs, self.view.want, records) {
                Err(Error::Damaged { .. }) if half.len() > 1 => self.find_damage(half, records)?,
                Err(error) if half.len() == 1 => match runs[0].shard.distrust_index(runs[0].group_number) {
                    Ok(true) => fetch::fetch(&runs, self.view.want, records)?,
                    _ => return Err(error),
                },
                outcome => outcome?,
            }
        }
        Ok(())
    }

    #[inline]
    fn stored_row(&self, row: u64) -> u64 {
        self.view.rows.as_ref().map_or(row, |rows| rows[row as usize])
    }

    /// The number that each row has in the whole dataset.
    pub(crate) fn stored_rows(&self) -> Vec<u64> {
        (0..self.len()).map(|row| self.stored_row(row)).collect()
    }

    /// The file that holds a row, and the row's number within it. `row` must be below [`len`](Self::len).
    pub fn locate(&self, row: u64) -> (&Shard, u64) {
        let stored = self.stored_row(row);
        let run = self.run_at(stored);
        (run.shard, stored - self.files.starts[run.shard_number])
    }

    #[inline]
    fn run_at(&self, stored: u64) -> StoredRun<'_> {
        let shard_number = self.files.starts.partition_point(|&start| start <= stored) - 1;
        let shard = &self.shards()[shard_number];
        let row = (stored - self.files.starts[shard_number]) as u32;
        let group_number = shard.groups.partition_point(|group| group.first_row <= row) - 1;
        let in_group = row - shard.groups[group_number].first_row;
        StoredRun { shard, shard_number, group_number, rows: in_group..in_group + 1 }
    }

    fn runs(&self, rows: impl Iterator<Item = u64>) -> Vec<StoredRun<'_>> {
        let mut runs = Vec::<StoredRun<'_>>::with_capacity(rows.size_hint().0);
        let mut next = 0;
        for stored in rows.map(|row| self.stored_row(row)) {
            match runs.last_mut() {
                Some(run) if stored == next && run.rows.end < run.shard.groups[run.group_number].rows => {
                    run.rows.end += 1
                }
                _ => runs.push(self.run_at(stored)),
            }
            next = stored + 1;
        }
        runs
    }

    /// The first of `rows` that make a chunk of a scan.
    fn chunk(&self, rows: Range<u64>) -> Range<u64> {
        let run = self.run_at(self.stored_row(rows.start));
        let group = &run.shard.groups[run.group_number];
        let want = self.view.want;
        let bytes = u64::from(want.raw) * u64::from(group.raw_end - group.raw_start)
            + u64::from(want.blob) * u64::from(group.blob_end);
        let budget = if run.shard.input.medium() == Medium::Network { REMOTE_CHUNK_BYTES } else { CHUNK_BYTES };
        let count = budget / (bytes / u64::from(group.rows) + size_of::<records::FetchedRow>() as u64);
        rows.start..rows.end.min(rows.start + count.clamp(1, (group.rows - run.rows.start).into()))
    }

    /// The rows of the shard at this position, for a reader without a filter.
    pub(crate) fn shard_rows(&self, shard: usize) -> Range<u64> {
        self.files.starts[shard]..self.files.starts[shard + 1]
    }

    /// A text that is the same for the same rows in the same shards, wherever they lie and whatever they are called.
    /// Files that MindSpore wrote carry no digest, so they are judged by their sizes and a few of their rows.
    pub fn fingerprint(&self) -> String {
        let mut words = self.rows_per_shard();
        words.extend(self.view.rows.as_ref().map(|rows| crc_fast::crc64_nvme(bytemuck::cast_slice(rows))));
        for shard in self.shards() {
            words.extend([shard.data_size(), shard.header.seal.as_ref().map_or(0, |seal| seal.digest.into())]);
            words.extend(shard.digest_of_edits());
        }
        if self.shards().iter().any(|shard| shard.checksummed_rows() < shard.rows()) {
            let mut records = Records::default();
            let verbatim = self.verbatim(true);
            for row in (0..self.len()).rev().step_by(self.len().div_ceil(FINGERPRINT_ROWS).max(1) as usize) {
                if verbatim.fetch(&[row], &mut records).is_ok() {
                    words.extend([records.raw(0), records.blob(0)].map(crc_fast::crc64_nvme));
                }
            }
        }
        format!("{:016x}", crc_fast::crc64_nvme(bytemuck::cast_slice(&words)))
    }
}

impl RecordKinds {
    fn of(schema: &Schema) -> Self {
        let blob = schema.fields().iter().any(|field| !field.kind().is_scalar());
        Self {
            raw: schema.fields().iter().any(|field| field.kind().is_scalar()),
            blob,
            blob_place: blob,
            mapping: false,
        }
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.shards()[0].path();
        let shards = self.shards().len();
        f.debug_struct("Reader").field("path", &path).field("shards", &shards).field("rows", &self.len()).finish()
    }
}
