//! A shard set under way: its transaction, its files and the threads that write them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::encoded::Encoded;
use super::indexer::{Indexer, SORTING_ROOM};
use super::lanes::Lanes;
use super::lengths::Measuring;
use super::permit::Permit;
use super::placement::PlacedRun;
use super::shard::ShardWriter;
use super::{CommitCheck, WriteOptions};
use crate::format::header::{Header, Seal};
use crate::storage::{Changes, Folder, Intent, Output, Transaction, Warnings, io_error, random_id};
use crate::{Encryption, ReadOptions, Reader, Result, Schema, Shard, check_interrupt, names};

/// The memory for rows that wait to be sorted, of all shards that are being filled.
const SORTING_ROOM_IN_ALL: usize = 32 << 20;

/// An existing shard whose index stays as it is, unless it gets rows.
pub(super) struct KeptIndex {
    pub reader: Reader,
    pub number: usize,
}

/// What a shard has in the transaction.
pub(super) struct StagedFiles {
    /// Its index is staged under this name with `.db` added, and its data file under this name if at all.
    pub name: String,
    pub has_data: bool,
    /// Whether readers can see the data file before the commit.
    pub live: bool,
    pub kept_index: Option<KeptIndex>,
}

struct NewShard {
    writer: Arc<Mutex<Option<ShardWriter>>>,
    staged: StagedFiles,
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
    /// How often it has [started again](Self::start_again).
    pub(super) starts: usize,
    /// Warnings from an earlier writer of this set, which the commit passes on.
    pub(super) earlier_warnings: Vec<String>,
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
            starts: 0,
            earlier_warnings: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.shards.len()
    }

    pub fn is_forked(&self) -> bool {
        self.lanes.is_forked()
    }

    pub(super) fn empty_seal(&self) -> Seal {
        Seal { commit: self.commit_id.clone(), ..Seal::default() }
    }

    pub(super) fn create(&mut self, staged: &str) -> Result<Box<dyn Output>> {
        let output = self.transaction.create(staged).map_err(io_error(&self.path))?;
        Ok(match &self.encryption {
            Some(encryption) => encryption.wrap(output),
            None => output,
        })
    }

    pub(super) fn own_copy(&self, header: &Header) -> Header {
        let sorted = || Arc::new(Schema::clone(&header.schema).with_sorted_index(true));
        Header { schema: if self.sorts_index { sorted() } else { header.schema.clone() }, ..header.clone() }
    }

    pub(super) fn push(&mut self, writer: ShardWriter, staged: StagedFiles) {
        self.shards.push(NewShard { writer: Arc::new(Mutex::new(Some(writer))), staged });
    }

    /// Adds a shard with no rows.
    pub(super) fn add(&mut self, staged: &str, header: &Header) -> Result<()> {
        let data = self.create(staged)?;
        self.add_file(staged, data, header, self.empty_seal())
    }

    /// As [`add`](Self::add), for a data file that is staged already.
    pub(super) fn add_file(&mut self, staged: &str, data: Box<dyn Output>, header: &Header, seal: Seal) -> Result<()> {
        let header = self.own_copy(header);
        let indexer = Indexer::new(&header, self.create(&names::index_name(staged))?);
        let lengths = Measuring::new(&header.schema);
        let staged = StagedFiles { name: staged.into(), has_data: true, live: false, kept_index: None };
        self.push(ShardWriter::new(Some(data), Some(indexer), header, seal, lengths), staged);
        Ok(())
    }

    /// Gives up all shards so far. Their files go when the transaction ends.
    pub(super) fn start_again(&mut self) -> Result<()> {
        self.lanes.wait(0)?;
        self.shards.clear();
        self.starts += 1;
        Ok(())
    }

    /// Puts the shards in order, given the position that each is to have.
    pub fn arrange(&mut self, positions: &[usize]) {
        let mut shards: Vec<_> = positions.iter().zip(self.shards.drain(..)).collect();
        shards.sort_by_key(|(position, _)| **position);
        self.shards = shards.into_iter().map(|(_, shard)| shard).collect();
    }

    /// Gives a shard that is about to get rows an index of its own, if it has kept its old one so far.
    fn continue_index(&mut self, shard: usize) -> Result<()> {
        let Some(KeptIndex { reader, number }) = self.shards[shard].staged.kept_index.take() else { return Ok(()) };
        let output = self.create(&names::index_name(&self.shards[shard].staged.name))?;
        let indexer = Indexer::continued(&reader, number, output)?;
        let start = |writer: &mut ShardWriter| {
            writer.start_index(indexer);
            Ok(())
        };
        borrow(&self.shards[shard].writer, start).map_err(io_error(&self.path))
    }

    /// Starts to write the runs. `filling` is the number of shards that get rows side by side.
    pub(super) fn write(&mut self, encoded: &Arc<Encoded>, mut runs: Vec<PlacedRun>, filling: usize) -> Result<()> {
        let room = SORTING_ROOM.min(SORTING_ROOM_IN_ALL / filling);
        let mut shares: Vec<Vec<_>> = std::iter::repeat_with(Vec::new).take(self.lanes.count()).collect();
        runs.sort_by_key(|run| run.shard);
        while let Some(shard) = runs.last().map(|run| run.shard) {
            self.continue_index(shard)?;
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
        self.lanes.submit(shard, move || borrow(&shared, ShardWriter::leave).map_err(io_error(path)))
    }

    /// Waits for writes to end for as long as `is_behind`, and fails if any has failed.
    pub(super) fn wait_while(&mut self, is_behind: impl Fn() -> bool) -> Result<()> {
        self.lanes.wait(usize::MAX)?;
        while self.lanes.running() > 0 && is_behind() {
            self.lanes.wait(self.lanes.running() - 1)?;
        }
        Ok(())
    }

    /// Forgets the runs of a *trial*, a batch that was partly written and then refused.
    /// It cannot be interrupted, and has only the writes under way to wait for.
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
            let NewShard { writer, staged } = shard;
            let staged_index = names::index_name(&staged.name);
            if let Some(kept) = &staged.kept_index {
                self.stage_kept_index(kept, &staged_index)?;
            }
            let live = staged.live;
            moves.push((staged_index, names::index_name(name)));
            moves.extend(staged.has_data.then(|| (staged.name, name.clone())));
            let names = shared_names.clone();
            let headers = headers.clone();
            let path = self.folder.path(name);
            let finish = move || {
                let header = take(&writer)?.finish(names.clone(), position, live)?;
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
        let staged = changes.moves.iter().filter(|(_, name)| !names::is_index_name(name));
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
        Ok([self.earlier_warnings, take_warnings(self.folder.as_ref(), &self.path)].concat())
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
