//! A transaction on a local folder: new files in a hidden folder, and at last a commit record.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::{Disk, Lock};
use super::journal::{LOCK, Record, header_path, staged_base, staged_path, staging_name};
use super::ownership::{DISCARDED, Ownership, entries};
use super::recovery::recover;
use super::{Access, Changes, Input, Intent, Output, Transaction, claims, io_error, optional};
use crate::{Error, Result, names};

/// How often a writer that is ousted after deciding its commit takes the ownership back, to put the files in place.
const COMEBACKS: usize = 5;

pub(super) struct Staging {
    ownership: Ownership,
    base: String,
    /// The dataset's path, for messages.
    dataset: PathBuf,
    durable: bool,
    /// Who may open the new files: nobody who may not open every claimed file.
    access: Access,
    claimed: BTreeSet<String>,
    /// Files that are being extended in place, with the lengths to go back to.
    extended: Vec<(String, u64)>,
    /// A forked child must leave its parent's work alone.
    process: u32,
    /// While there may be a record, the staged files belong to the dataset.
    decided: bool,
    /// Whether the staging folder was there already.
    had_predecessor: bool,
    /// Where locks work, this refuses a second writer at once. Safety rests on the ownership alone.
    _lock: Lock,
}

impl Staging {
    /// `dataset` is for messages.
    pub fn begin(disk: &Arc<dyn Disk>, folder: &Path, dataset: PathBuf, intent: &Intent<'_>) -> Result<Self> {
        let explain = |cause: io::Error| match cause.kind() {
            ErrorKind::NotFound => io::Error::new(cause.kind(), "its folder does not exist; create that first"),
            _ => cause,
        };
        let staging = Self::take_over(disk, folder, intent.base).map_err(explain).map_err(io_error(&dataset))?;
        let mut staging = staging.ok_or_else(|| Error::Busy { path: dataset.clone() })?;
        staging.dataset = dataset;
        staging.durable = intent.durable;
        staging.access = intent.access.clone();
        staging.claim_names(intent.names.iter().map(String::as_str).collect())?;
        Ok(staging)
    }

    /// Becomes the owner of the staging folder of `base` and deals with what is in it, unless another has its lock.
    fn take_over(disk: &Arc<dyn Disk>, folder: &Path, base: &str) -> io::Result<Option<Self>> {
        let path = folder.join(staging_name(base));
        let ownership = Ownership::new(disk.clone(), folder.into(), path.clone())?;
        let (lock, was_there) = loop {
            let was_there = match disk.create_folder(&path) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                created => created.is_err(),
            };
            match disk.try_lock(&path.join(LOCK)) {
                Ok(None) => return Ok(None),
                Ok(Some(lock)) => break (lock, was_there),
                // The last writer has just removed the folder.
                Err(error) if error.kind() == ErrorKind::NotFound && !disk.exists(&path)? => {}
                Err(error) => {
                    let _ = disk.remove_folder(&path);
                    return Err(error);
                }
            }
        };
        let staging = Self {
            ownership,
            base: base.into(),
            dataset: folder.join(base),
            durable: true,
            access: Access::default(),
            claimed: BTreeSet::new(),
            extended: Vec::new(),
            process: std::process::id(),
            decided: false,
            had_predecessor: was_there,
            _lock: lock,
        };
        match staging.ownership.acquire() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            acquired => acquired?,
        }
        let finished = match recover(&staging.ownership, was_there) {
            Err(_) if matches!(staging.ownership.is_held(), Ok(false)) => return Ok(None),
            recovered => recovered?,
        };
        if let Some(old) = finished.as_ref().and_then(Record::second_staging).filter(|old| old != base) {
            Self::take_over(disk, folder, &old)?;
        }
        Ok(Some(staging))
    }

    fn claim_names(&mut self, mut new: BTreeSet<&str>) -> Result<()> {
        let is_first = self.claimed.is_empty();
        new.retain(|name| self.claimed.insert(name.to_string()));
        let mut claim = || {
            if new.is_empty() && !is_first {
                return self.ownership.check().map(|()| true);
            }
            claims::publish(&self.ownership, &self.claimed)?;
            if !self.settle_neighbours()? {
                return Ok(false);
            }
            for name in new.iter().flat_map(|name| [name.to_string(), names::index_name(name)]) {
                let access = optional(self.ownership.disk.access(&self.ownership.folder.join(name)))?;
                access.inspect(|access| self.access.narrow(access));
            }
            Ok(true)
        };
        match claim().map_err(|error| self.ownership.explain(error)).map_err(io_error(&self.dataset))? {
            true => Ok(()),
            false => Err(Error::Busy { path: self.dataset.clone() }),
        }
    }

    /// Takes the claimed files from writers of other names. Returns false if one of those has its lock.
    fn settle_neighbours(&self) -> io::Result<bool> {
        let Ownership { disk, folder, .. } = &self.ownership;
        // With no staging folder but our own new one, no other writer is here or has left anything. A listing would
        // make each write as slow as the folder is full.
        if !self.had_predecessor && disk.count_folders(folder) == Some(1) {
            return Ok(true);
        }
        for (entry, is_folder) in disk.list(folder)? {
            if entry.starts_with(DISCARDED) {
                // It may be another user's.
                let _ = disk.remove(&folder.join(&entry));
            }
            let Some(other) = staged_base(&entry).filter(|other| is_folder && *other != self.base) else { continue };
            let path = folder.join(&entry);
            let look =
                || Ok::<_, io::Error>((claims::in_staging(disk.as_ref(), &path)?, Record::load(disk.as_ref(), &path)?));
            let is_beyond_us =
                |error: &io::Error| matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::PermissionDenied);
            // On NFS, that is what a file gives that its writer has just removed.
            let is_stale = |error: &io::Error| error.kind() == ErrorKind::StaleNetworkFileHandle;
            let found =
                (0..3).fold(look(), |found, _| if found.as_ref().is_err_and(is_stale) { look() } else { found });
            let (claims, record) = match found {
                Err(error) if is_beyond_us(&error) && !names::are_related(&self.base, other) => continue,
                found => found?,
            };
            let mut files = claims.iter().map(String::as_str).chain(record.iter().flat_map(Record::data_files));
            let overlaps = files.any(|file| self.claimed.contains(file));
            let is_ours = |file: &String| names::possible_bases(file).any(|possible| possible == self.base);
            let removes_ours = record.iter().any(|record| record.removals.iter().any(is_ours));
            // Where names ignore case, our own staging folder may be listed with another spelling.
            if (overlaps || removes_ours) && !disk.exists(&path.join(&self.ownership.writer))? {
                let is_busy = Self::take_over(disk, folder, other)?.is_none();
                if is_busy && overlaps {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn staged(&self, name: &str) -> PathBuf {
        staged_path(&self.ownership.own_folder(), name)
    }

    fn sync(&self, folder: &Path) -> io::Result<()> {
        if self.durable { self.ownership.disk.sync_folder(folder) } else { Ok(()) }
    }

    fn decide(&mut self, changes: Changes) -> io::Result<Record> {
        let Ownership { disk, folder, staging, writer } = &self.ownership;
        // Carrying out a commit takes a staged file that is missing for one that is in place.
        for (staged, _) in &changes.moves {
            if !disk.exists(&self.staged(staged))? {
                return Err(io::Error::other(super::FILES_TAKEN));
            }
        }
        let own_folder = self.ownership.own_folder();
        for (name, header) in &changes.headers {
            disk.create(&header_path(&own_folder, name), &self.access, self.durable)?.write_whole(header)?;
        }
        [&own_folder, staging, folder].into_iter().try_for_each(|folder| self.sync(folder))?;
        let headers = changes.headers.into_iter().map(|(name, _)| name).collect();
        let record = Record::new(writer.clone(), changes.moves, headers, changes.removals);

        let path = Record::path(staging);
        let published = self.ownership.publish(&path, &record.to_bytes(), self.durable);
        let is_published = published.is_ok();
        self.decided = true;
        let Err(error) = published.and_then(|()| self.sync(staging)) else { return Ok(record) };
        match self.ownership.remove(&path) {
            // It is too late to take it back: a successor has found it.
            Ok(false) if is_published => return Ok(record),
            Ok(_) => self.decided = optional(self.sync(staging)).is_err() || !matches!(self.has_record(), Ok(false)),
            Err(_) => {}
        }
        Err(error)
    }

    fn has_record(&self) -> io::Result<bool> {
        let record = Record::load(self.ownership.disk.as_ref(), &self.ownership.staging)?;
        Ok(record.is_some_and(|record| record.writer.as_ref() == Some(&self.ownership.writer)))
    }

    /// Puts the files in place. A successor that interrupts does so too, but it may be stalled or killed.
    fn carry_out(&self, record: &Record) -> io::Result<()> {
        let mut outcome = record.apply(&self.ownership, self.durable);
        for _ in 0..COMEBACKS {
            // A successor that was ousted in its turn may still take a file out of our gate.
            let is_missing = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound);
            if outcome.is_ok() || (!is_missing && self.ownership.is_held()?) {
                break;
            } else if !self.has_record()? {
                // Once the record's removal is durable, our staged files may go.
                return optional(self.sync(&self.ownership.staging)).map(drop);
            }
            outcome = self.ownership.acquire().and_then(|()| recover(&self.ownership, true)).map(drop);
        }
        outcome
    }

    fn tidy(&self) -> io::Result<()> {
        let Ownership { disk, staging, .. } = &self.ownership;
        self.ownership.release()?;
        if entries(disk.as_ref(), staging)?.iter().any(|(name, _)| name != LOCK) {
            return Ok(());
        }
        self.ownership.discard(&staging.join(LOCK))?;
        match optional(disk.remove_folder(staging)) {
            // The next writer has moved in.
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
            removed => removed.map(drop),
        }
    }
}

impl Transaction for Staging {
    fn create(&mut self, staged: &str) -> io::Result<Box<dyn Output>> {
        let created = self.ownership.disk.create(&self.staged(staged), &self.access, self.durable);
        created.map_err(|error| self.ownership.explain(error))
    }

    fn open(&self, staged: &str) -> io::Result<Arc<dyn Input>> {
        self.ownership.disk.open(&self.staged(staged)).map_err(|error| self.ownership.explain(error))
    }

    fn link(&mut self, source: &Path, staged: &str) -> bool {
        let disk = &self.ownership.disk;
        // Its header is changed once the commit is decided, and that must not fail.
        disk.edit(source, false, Box::new(|| Ok(()))).is_ok() && disk.link(source, &self.staged(staged)).is_ok()
    }

    fn keep(&mut self, name: &str, staged: &str) -> io::Result<bool> {
        let disk = self.ownership.disk.clone();
        let path = self.ownership.folder.join(name);
        if disk.is_shared(&path)? || !self.link(&path, staged) {
            return Ok(false);
        }
        // The commit that wrote it may not have been durable.
        let length = self.open(staged)?.len();
        disk.edit(&self.staged(staged), self.durable, Box::new(|| Ok(())))?.finish(length).map(|()| true)
    }

    fn extend(&mut self, name: &str) -> io::Result<Box<dyn Output>> {
        let length = self.ownership.disk.open(&self.ownership.folder.join(name))?.len();
        let output = self.ownership.edit(name, self.durable).map_err(|error| self.ownership.explain(error))?;
        self.extended.push((name.into(), length));
        Ok(output)
    }

    fn claim(&mut self, changes: &Changes) -> Result<()> {
        let files = changes.moves.iter().map(|(_, name)| name).chain(&changes.removals);
        self.claim_names(files.map(|name| names::data_name(name)).collect())
    }

    fn delegate(&mut self, names: &[String]) -> io::Result<Vec<String>> {
        // An empty file shows the other process how open its own may be.
        names.iter().map(|name| self.create(name).map(|_| self.ownership.writer.clone())).collect()
    }

    fn take_over(&mut self, token: &str) -> io::Result<String> {
        self.open(token).map(|_| token.into())
    }

    fn commit(mut self: Box<Self>, changes: Changes) -> Result<()> {
        let decided = self.decide(changes).map_err(|error| self.ownership.explain(error));
        let record = decided.map_err(io_error(&self.dataset))?;
        self.extended.clear();
        let first_try = self.carry_out(&record);
        // A second try, so that one failure does not leave MindSpore without the files.
        self.decided = first_try.is_err() && self.carry_out(&record).is_err();
        first_try.map_err(|cause| {
            let advice = if self.decided { "; once that is put right, `mindrecord repair` finishes it" } else { "" };
            let text = format!("the new rows are committed, but putting their files in place failed: {cause}{advice}");
            io_error(&self.dataset)(io::Error::new(cause.kind(), text))
        })
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if self.decided || self.process != std::process::id() {
            return;
        }
        // What cannot be tidied now does no harm, and the next writer clears it.
        for (name, length) in &self.extended {
            let _ = self.ownership.edit(name, false).and_then(|output| output.finish(*length));
        }
        let _ = self.tidy().or_else(|_| self.tidy());
    }
}
