//! A shard set under way: its transaction, its files and the threads that write them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::encoded::Encoded;
use super::lanes::Lanes;
use super::lengths::Measuring;
use super::permit::Permit;
use super::placement::PlacedRun;
use super::shard::ShardWriter;
use super::{CommitCheck, WriteOptions};
use crate::format::header::{Header, Seal};
use crate::format::table;
use crate::storage::{Changes, Folder, Intent, Output, Transaction, Warnings, io_error, random_id, read_range};
use crate::{Cell, Encryption, Error, ReadOptions, Reader, Result, Schema, Shard, check_interrupt, index};

const COPY_STEP: u32 = 4 << 20;
/// The memory for rows that wait to be sorted: of one shard, and of all that are being filled.
const SORTING_ROOM: usize = 8 << 20;
const SORTING_ROOM_IN_ALL: usize = 32 << 20;
const COPIED: &str =
    "a data file is linked to another name, so it is copied, and the other name keeps the old contents";

/// How an existing data file becomes part of the new set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Adoption {
    /// Under its name, and with more rows to come.
    Extend,
    /// Under its name, with its rows' lengths added.
    Measure,
    /// Under its name, with just a new header.
    Keep,
    /// Under another name.
    Move,
}

struct NewShard {
    writer: Arc<Mutex<Option<ShardWriter>>>,
    /// Its index is staged under this name with `.db` added, and its data file under this name if at all.
    staged: String,
    data_is_staged: bool,
    /// Whether readers can see the data file before the commit.
    live: bool,
}

pub(crate) struct NewSet {
    /// First, so that the threads have ended before the transaction clears their files away.
    lanes: Lanes,
    shards: Vec<NewShard>,
    pub(super) transaction: Box<dyn Transaction>,
    pub folder: Arc<dyn Folder>,
    /// The dataset, for messages.
    pub(super) path: PathBuf,
    pub(super) encryption: Option<Encryption>,
    before_commit: Option<CommitCheck>,
    commit_id: String,
    /// The position of the first shard in the set. Those before it are written by other processes.
    first: usize,
    /// Whether the index is sorted whatever the schema says.
    pub sorts_index: bool,
}

impl NewSet {
    /// Starts to change the dataset `base`, and claims these data files.
    pub fn begin(folder: Arc<dyn Folder>, base: &str, names: &[String], options: &WriteOptions) -> Result<Self> {
        let path = folder.path(if base.is_empty() { &names[0] } else { base });
        let commit_id = random_id().map_err(io_error(&path))?;
        let WriteOptions { overwrite, durable, ref access, .. } = *options;
        let transaction = folder.begin(&Intent { base, names, commit: &commit_id, overwrite, durable, access })?;
        Ok(Self::new(folder, path, transaction, commit_id, options))
    }

    /// The one shard of another process's set that `permit` is for.
    pub(super) fn join(folder: Arc<dyn Folder>, base: &str, permit: Permit, options: &WriteOptions) -> Result<Self> {
        let path = folder.path(base);
        let transaction = folder.join(base, &permit.tokens, options.durable).map_err(io_error(&path))?;
        Ok(Self { first: permit.position, ..Self::new(folder, path, transaction, permit.commit, options) })
    }

    fn new(
        folder: Arc<dyn Folder>,
        path: PathBuf,
        transaction: Box<dyn Transaction>,
        commit_id: String,
        options: &WriteOptions,
    ) -> Self {
        Self {
            lanes: Lanes::new(options.lanes),
            shards: Vec::new(),
            transaction,
            folder,
            path,
            encryption: options.encryption.clone(),
            before_commit: options.before_commit.clone(),
            commit_id,
            first: 0,
            sorts_index: false,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.shards.len()
    }

    pub(super) fn is_forked(&self) -> bool {
        self.lanes.is_forked()
    }

    pub(super) fn empty_seal(&self) -> Seal {
        Seal { commit: self.commit_id.clone(), first_row: 0, digest: 0, lengths: None, sorted: None, origin: None }
    }

    fn create(&mut self, staged: &str) -> Result<Box<dyn Output>> {
        let output = self.transaction.create(staged).map_err(io_error(&self.path))?;
        Ok(match &self.encryption {
            Some(encryption) => encryption.wrap(output),
            None => output,
        })
    }

    fn own_copy(&self, header: &Header) -> Header {
        let sorted = || Arc::new(Schema::clone(&header.schema).with_sorted_index(true));
        Header { schema: if self.sorts_index { sorted() } else { header.schema.clone() }, ..header.clone() }
    }

    fn push(&mut self, writer: ShardWriter, staged: &str, data_is_staged: bool, live: bool) {
        self.shards.push(NewShard {
            writer: Arc::new(Mutex::new(Some(writer))),
            staged: staged.into(),
            data_is_staged,
            live,
        });
    }

    /// Adds a shard with no rows.
    pub(super) fn add(&mut self, staged: &str, header: &Header) -> Result<()> {
        let data = self.create(staged)?;
        let index = self.create(&index::name_for(staged))?;
        let writer = ShardWriter::new(
            Some(data),
            index,
            self.own_copy(header),
            self.empty_seal(),
            Measuring::new(&header.schema),
        );
        self.push(writer, staged, true, false);
        Ok(())
    }

    /// Adds one of `reader`'s shards as it is, under `name`, and rebuilds its index.
    pub fn adopt(&mut self, reader: &Reader, number: usize, name: &str, how: Adoption) -> Result<()> {
        let shard = &reader.shards()[number];
        let is_shared = shard.folder.is_shared(&shard.name).map_err(io_error(shard.path()))?;
        if let Some(warnings) = self.folder.warnings().filter(|_| is_shared && how != Adoption::Move) {
            warnings.add(COPIED);
        }
        let live = !shard.wrapped
            && !is_shared
            && (how != Adoption::Move
                || shard.input.local_path().is_some_and(|path| self.transaction.link(path, name)));
        let data = match how {
            _ if !live => Some(copy_pages(shard, self.create(name)?, &self.path)?),
            Adoption::Extend | Adoption::Measure => {
                Some(self.transaction.extend(name).map_err(io_error(shard.path()))?)
            }
            // The header is written once the commit is decided, and that must not fail.
            Adoption::Keep => self.transaction.extend(name).map(|_| None).map_err(io_error(shard.path()))?,
            Adoption::Move => None,
        };
        let rows = shard.rows() as u32;
        let (first_row, digest) = shard
            .header
            .seal
            .as_ref()
            .filter(|seal| seal.first_row <= rows)
            .map_or((rows, 0), |seal| (seal.first_row, seal.digest));
        let listed = shard.header.seal.as_ref().and_then(|seal| seal.lengths);
        let origin = (first_row > 0).then_some(shard.origin);
        let seal = Seal { first_row, digest, origin, lengths: listed.filter(|_| data.is_none()), ..self.empty_seal() };
        let lengths = match how {
            Adoption::Measure => Measuring::after(reader, number)?,
            // Finding lengths that are not stored would mean reading every row.
            _ if data.is_none() || (listed.is_none() && rows > 0) => None,
            _ => match Measuring::after(reader, number) {
                Err(Error::Damaged { .. }) => None,
                measured => measured?,
            },
        };
        let mut writer =
            ShardWriter::new(data, self.create(&index::name_for(name))?, self.own_copy(&shard.header), seal, lengths);

        for group in 0..shard.groups.len() {
            check_interrupt()?;
            shard.distrust_index(group).map_err(io_error(shard.path()))?;
        }
        let mut scan = reader.verbatim(false).scan_range(reader.shard_rows(number));
        while let Some(records) = scan.next_chunk().transpose()? {
            let mut cells: Vec<Cell<'_>> = Vec::new();
            for row in 0..records.len() {
                writer
                    .index_row(records.place(row), records.raw(row), &mut cells)
                    .map_err(|why| records.damaged(row, why))?;
            }
            writer.flush_index(SORTING_ROOM).map_err(io_error(&self.path))?;
        }
        writer.flush_index(0).map_err(io_error(&self.path))?;
        self.push(writer, name, !live || how == Adoption::Move, live);
        Ok(())
    }

    /// Starts to write the runs. `filling` is the number of shards that get rows side by side.
    pub(super) fn write(&mut self, encoded: &Arc<Encoded>, mut runs: Vec<PlacedRun>, filling: usize) -> Result<()> {
        let room = SORTING_ROOM.min(SORTING_ROOM_IN_ALL / filling);
        let mut shares: Vec<Vec<_>> = std::iter::repeat_with(Vec::new).take(self.lanes.count()).collect();
        runs.sort_by_key(|run| run.shard);
        while let Some(shard) = runs.last().map(|run| run.shard) {
            let own = runs.split_off(runs.partition_point(|run| run.shard < shard));
            shares[shard % self.lanes.count()].push((self.shards[shard].writer.clone(), own));
        }
        for (lane, share) in shares.into_iter().enumerate().filter(|(_, share)| !share.is_empty()) {
            let encoded = encoded.clone();
            let path = self.path.clone();
            let write = move |(shared, runs): (Arc<Mutex<_>>, Vec<PlacedRun>)| {
                borrow(&shared, |writer| writer.write(&encoded, &runs, room))
            };
            self.lanes.submit(lane, move || share.into_iter().try_for_each(write).map_err(io_error(path)))?;
        }
        Ok(())
    }

    /// Has a shard that will get no more rows sort those that wait.
    pub(super) fn leave(&mut self, shard: usize) -> Result<()> {
        let shared = self.shards[shard].writer.clone();
        let path = self.path.clone();
        self.lanes.submit(shard, move || borrow(&shared, |writer| writer.flush_index(0)).map_err(io_error(path)))
    }

    /// Waits for writes to end for as long as `is_behind`, and fails if any has failed.
    pub(super) fn wait_while(&mut self, is_behind: impl Fn() -> bool) -> Result<()> {
        self.lanes.wait(usize::MAX)?;
        while self.lanes.running() > 0 && is_behind() {
            self.lanes.wait(self.lanes.running() - 1)?;
        }
        Ok(())
    }

    /// Forgets the runs of a trial. It cannot be interrupted, and has only the writes under way to wait for.
    pub(super) fn take_back(&mut self, trial: u64) -> Result<()> {
        crate::interruptible(|| false, || self.lanes.wait(0))?;
        for mut writer in self.shards.iter().flat_map(|shard| shard.writer.lock()) {
            writer.iter_mut().for_each(|writer| writer.take_back(trial));
        }
        Ok(())
    }

    /// Completes every file, and returns what gives them these names. The set is then empty again.
    pub fn finish(&mut self, names: &[String]) -> Result<Changes> {
        self.lanes.wait(0)?;
        let shared_names = Arc::<[String]>::from(names);
        let headers = Arc::new(Mutex::new(Vec::new()));
        let mut moves = Vec::new();
        for (shard, (position, name)) in
            std::mem::take(&mut self.shards).into_iter().zip(names.iter().enumerate().skip(self.first))
        {
            moves.push((index::name_for(&shard.staged), index::name_for(name)));
            moves.extend(shard.data_is_staged.then(|| (shard.staged, name.clone())));
            let names = shared_names.clone();
            let headers = headers.clone();
            let path = self.folder.path(name);
            let finish = move || {
                let header = take(&shard.writer)?.finish(names.clone(), position, shard.live)?;
                let entry = header.map(|header| (names[position].clone(), header));
                headers.lock().map(|mut headers| headers.extend(entry)).map_err(|_| failed_before())
            };
            self.lanes.submit(position, move || finish().map_err(io_error(path)))?;
        }
        self.lanes.wait(0)?;
        let headers = headers.lock().map(|mut headers| std::mem::take(&mut *headers)).unwrap_or_default();
        Ok(Changes { moves, headers, removals: Vec::new() })
    }

    /// Reads back the data files that [`finish`](Self::finish) completed.
    pub(super) fn read_back(&self, changes: &Changes) -> Result<Reader> {
        let options = ReadOptions { encryption: self.encryption.clone(), ..ReadOptions::default() };
        let staged = changes.moves.iter().filter(|(_, name)| !index::is_index_name(name));
        let shards = staged.map(|(staged, name)| {
            Shard::from_input(
                &self.folder,
                name,
                self.transaction.open(staged).map_err(io_error(&self.path))?,
                &options,
            )
        });
        Reader::from_shards(shards.collect::<Result<_>>()?, Vec::new(), false)
    }

    /// What the user should know of the storage, and has not been told.
    pub fn take_warnings(&self) -> Vec<String> {
        take_warnings(self.folder.as_ref(), &self.path)
    }

    /// As [`Transaction::claim`].
    pub fn claim(&mut self, changes: &Changes) -> Result<()> {
        self.transaction.claim(changes)
    }

    /// Returns the last warnings.
    pub fn commit(self, changes: Changes) -> Result<Vec<String>> {
        check_interrupt()?;
        self.before_commit.iter().try_for_each(|check| check.0())?;
        drop(self.lanes);
        self.transaction.commit(changes)?;
        Ok(take_warnings(self.folder.as_ref(), &self.path))
    }
}

fn take_warnings(folder: &dyn Folder, dataset: &Path) -> Vec<String> {
    folder
        .warnings()
        .into_iter()
        .flat_map(Warnings::take)
        .map(|text| format!("{}: {text}", dataset.display()))
        .collect()
}

fn take(shared: &Mutex<Option<ShardWriter>>) -> io::Result<ShardWriter> {
    shared.lock().ok().and_then(|mut shared| shared.take()).ok_or_else(failed_before)
}

/// A writer whose work fails is not put back.
fn borrow(
    shared: &Mutex<Option<ShardWriter>>,
    work: impl FnOnce(&mut ShardWriter) -> io::Result<()>,
) -> io::Result<()> {
    let mut writer = take(shared)?;
    work(&mut writer)?;
    shared.lock().map(|mut shared| *shared = Some(writer)).map_err(|_| failed_before())
}

fn failed_before() -> io::Error {
    io::Error::other("an earlier write to this shard failed")
}

/// Copies what is used of each page, and leaves the rest as holes.
fn copy_pages(shard: &Shard, mut output: Box<dyn Output>, target: &Path) -> Result<Box<dyn Output>> {
    let page_size = shard.header.page_size;
    let tables = shard.groups.iter().filter_map(|group| {
        let start = table::slots_start(page_size, group.first_slot?, group.rows);
        Some((group.raw_page, start..start + group.rows * table::SLOT as u32))
    });
    for (page, span) in shard.header.pages.iter().map(|page| (page.page_id, 0..page.used)).chain(tables) {
        for start in span.clone().step_by(COPY_STEP as usize) {
            check_interrupt()?;
            let range =
                shard.header.position(page, start)..shard.header.position(page, span.end.min(start + COPY_STEP));
            let bytes = read_range(shard.input.as_ref(), range.clone()).map_err(io_error(shard.path()))?;
            output.write_at(range.start, &bytes).map_err(io_error(target))?;
        }
    }
    Ok(output)
}
