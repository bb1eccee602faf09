//! A new dataset in a bucket. Its files are uploads that nobody sees, until the commit completes them.
//!
//! Shard 0 decides the commit. It comes last, except that an index which replaces another follows its data file.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::claims::{self, Claim, DELETING_TIME, StoredClaim};
use super::download::Object;
use super::listing::ListedKey;
use super::publish::{Replaces, abort, complete, copy_parts, delete, has_arrived};
use super::session::Client;
use super::upload::{Route, Upload, Uploader, Uploads};
use super::{Prefix, key};
use crate::pool::lock;
use crate::storage::{Changes, Folder, Input, Intent, Output, Transaction, io_error};
use crate::{Result, check_interrupt, interruptible, names};

/// How long tidying up may take: in all, and once the user has asked to stop.
const TIDY_TIME: Duration = Duration::from_secs(10);
const HURRIED_TIDY_TIME: Duration = Duration::from_millis(700);

pub(super) struct NewObjects {
    prefix: Prefix,
    base: String,
    commit: String,
    uploads: Arc<Uploads>,
    /// Temporary objects that may have been made, by their keys.
    temporary: std::sync::Mutex<BTreeSet<String>>,
    /// Our claim, from the moment at which it may be in the bucket.
    claim: Option<Claim>,
    /// The rivals that were stopped before they had decided.
    stopped: Vec<Claim>,
    /// The objects that were there once the rivals had been stopped.
    present: BTreeMap<String, ListedKey>,
    progress: Progress,
    /// A forked child or a delegate must leave the uploads alone.
    process: u32,
    is_delegate: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    NothingVisible,
    /// Some of the files may be objects.
    Completing,
    Committed,
}

fn unsupported() -> io::Error {
    io::Error::new(ErrorKind::Unsupported, "an object cannot be changed, or read before it is whole")
}

impl NewObjects {
    pub fn begin(prefix: &Prefix, intent: &Intent<'_>) -> io::Result<Self> {
        let Intent { base, names, commit, .. } = *intent;
        let mut direct = BTreeSet::new();
        if names::shard_names(base, names.len()) == names {
            direct.extend(names.iter().cloned());
            // Until an index has replaced the old one, it must be somewhere else to be read.
            if !intent.overwrite || names.len() > 1 {
                direct.extend(names.iter().map(|name| names::index_name(name)));
            }
        }
        let route =
            Route { direct, start: prefix.key(""), detour: prefix.key(&claims::temporary_folder(base, commit)) };
        Ok(Self {
            prefix: prefix.clone(),
            base: base.into(),
            commit: commit.into(),
            uploads: Arc::new(Uploads::new(prefix.bucket.clone(), route)?),
            temporary: Default::default(),
            claim: None,
            stopped: Vec::new(),
            present: BTreeMap::new(),
            progress: Progress::NothingVisible,
            process: std::process::id(),
            is_delegate: false,
        })
    }

    /// Goes on with the uploads that another process began. A second attempt sends its parts over the first's.
    pub fn join(prefix: &Prefix, base: &str, tokens: &[String]) -> io::Result<Self> {
        let access = &Default::default();
        let mut joined = Self::begin(
            prefix,
            &Intent { base, names: &[base.into()], commit: "", overwrite: false, durable: true, access },
        )?;
        joined.is_delegate = true;
        tokens.iter().try_for_each(|token| joined.take_over(token).map(drop))?;
        Ok(joined)
    }

    fn token(&self, staged: &str) -> io::Result<String> {
        Ok(serde_json::to_string(&(staged, lock(&self.uploads.begun).get(staged).ok_or_else(unsupported)?))?)
    }

    fn finished(&self, staged: &str) -> io::Result<Upload> {
        let upload = lock(&self.uploads.begun).get(staged).filter(|upload| !upload.parts.is_empty()).cloned();
        upload.ok_or_else(|| io::Error::other(format!("{staged} was never finished")))
    }

    /// Makes objects of uploads, all at once.
    fn complete_all(&self, uploads: Vec<(Upload, Replaces)>) -> io::Result<()> {
        let each = |client: Arc<Client>, (upload, replaces)| async move { complete(&client, &upload, replaces).await };
        self.prefix.bucket.start_each(uploads, each)?.wait().map(drop)
    }

    /// Makes temporary objects of finished files that took the detour.
    fn complete_temporary(&self, staged: &[&str]) -> io::Result<Vec<Upload>> {
        let uploads = staged.iter().map(|staged| self.finished(staged)).collect::<io::Result<Vec<_>>>()?;
        if uploads.iter().any(|upload| !upload.key.starts_with(&self.uploads.route.detour)) {
            return Err(unsupported());
        }
        lock(&self.temporary).extend(uploads.iter().map(|upload| upload.key.clone()));
        self.complete_all(uploads.iter().map(|upload| (upload.clone(), Replaces::Anything)).collect())?;
        staged.iter().for_each(|staged| drop(lock(&self.uploads.begun).remove(*staged)));
        Ok(uploads)
    }

    /// Gives every file a finished upload at its final key. A plain copy could not be stopped by a rival.
    fn gather(&self, moves: &[(String, String)]) -> io::Result<Vec<(String, Upload)>> {
        let mut elsewhere = Vec::new();
        for (staged, name) in moves {
            if self.finished(staged)?.key != self.prefix.key(name) {
                elsewhere.push((staged.as_str(), self.prefix.key(name)));
            }
        }
        let staged: Vec<_> = elsewhere.iter().map(|(staged, _)| *staged).collect();
        let sources = self.complete_temporary(&staged)?;
        self.uploads.begin(elsewhere.iter().map(|(staged, key)| (staged.to_string(), key.clone())).collect())?;
        let target = |staged: &str| lock(&self.uploads.begun)[staged].clone();
        let work = staged.iter().zip(sources).map(|(staged, source)| (staged.to_string(), source, target(staged)));
        let copy = |client: Arc<Client>, (staged, source, target): (String, Upload, Upload)| async move {
            let parts = copy_parts(&client, &source, &target).await?;
            Ok((staged, Upload { parts, front: source.front, length: source.length, ..target }))
        };
        let copies = self.prefix.bucket.start_each(work.collect(), copy)?.wait()?;
        lock(&self.uploads.begun).extend(copies);

        let mut files = moves
            .iter()
            .map(|(staged, name)| Ok((name.clone(), self.finished(staged)?)))
            .collect::<io::Result<Vec<_>>>()?;
        let first = files.iter().position(|(name, _)| !names::is_index_name(name)).ok_or_else(unsupported)?;
        files.swap(0, first);
        Ok(files)
    }

    fn stop_rivals(&mut self, moves: &[(String, String)]) -> io::Result<()> {
        let files = self.gather(moves)?;
        let claim = self.claim.insert(Claim { commit: self.commit.clone(), base: self.base.clone(), files });
        claim.store(&self.prefix, false)?;
        let found = claims::find(&self.prefix, &self.base)?;
        let now = found.iter().find(|found| found.claim.commit == claim.commit).and_then(|own| own.stored);
        let (deleting, rivals): (Vec<_>, Vec<_>) =
            found.into_iter().filter(|found| found.claim.is_rival_of(claim)).partition(|found| found.is_deleting);
        for StoredClaim { claim: rival, stored, .. } in deleting {
            let age = now.zip(stored).and_then(|(now, stored)| now.duration_since(stored).ok());
            let announcement = rival.key(&self.prefix, true);
            if age.is_none_or(|age| age < DELETING_TIME) {
                return Err(io::Error::other(format!(
                    "nothing was committed, because another writer is deleting files of this name; write them again. \
                     If that writer is dead, delete {announcement} first, or wait 15 minutes"
                )));
            }
            self.prefix.delete(vec![announcement])?;
        }
        for StoredClaim { claim: rival, .. } in rivals {
            if rival.settle(&self.prefix)? {
                // Keys that may not delete leave it, which does no harm.
                let _ = rival.remove(&self.prefix);
            } else {
                self.stopped.push(rival);
            }
        }
        self.present = self.prefix.objects(&self.base)?;
        Ok(())
    }

    fn carry_out(&mut self, removals: &[String]) -> io::Result<()> {
        let claim = self.claim.as_ref().ok_or_else(unsupported)?;
        let with_condition = |(name, upload): &(String, Upload)| {
            let found =
                self.present.get(name).map(|entry| entry.tag.clone().map_or(Replaces::Anything, Replaces::Only));
            (upload.clone(), found.unwrap_or(Replaces::Nothing))
        };
        let first = vec![with_condition(&claim.files[0])];
        let others: Vec<_> = claim.files[1..].iter().map(with_condition).collect();
        if others.len() == 1 && self.present.contains_key(&claim.files[0].0) {
            self.complete_all(first)?;
            self.complete_all(others).map_err(|cause| {
                let text = format!(
                    "the new rows are committed, but their .db is not in place ({cause}); run `mindrecord repair`"
                );
                io::Error::new(cause.kind(), text)
            })?;
        } else {
            self.progress = Progress::Completing;
            self.complete_all(others)?;
            self.complete_all(first)?;
        }
        self.progress = Progress::Committed;
        // What is left of failed commits is passed over by readers for as long as its claim is there.
        let is_unchanged =
            |name: &String, now: &ListedKey| Ok(self.present.get(name).is_some_and(|then| then.tag == now.tag));
        if removals.is_empty() || self.delete_announced(claim, removals, is_unchanged).unwrap_or(false) {
            self.stopped
                .iter()
                .filter(|rival| rival.base == self.base)
                .for_each(|rival| drop(rival.remove(&self.prefix)));
        }
        Ok(())
    }

    /// Deletes those of these data files that `should_go` picks, and of these indexes those that then have no data file.
    /// Returns false if a rival is at work, and the names are left to it.
    fn delete_announced(
        &self,
        claim: &Claim,
        names: &[String],
        should_go: impl Fn(&String, &ListedKey) -> io::Result<bool> + Sync,
    ) -> io::Result<bool> {
        const LOOKS_AT_ONCE: usize = 64;
        let is_stopped = |other: &Claim| self.stopped.iter().any(|rival| rival.commit == other.commit);
        let delete = || {
            claim.store(&self.prefix, true)?;
            let is_at_work =
                |found: &StoredClaim| !found.is_deleting && found.claim.is_rival_of(claim) && !is_stopped(&found.claim);
            if claims::find(&self.prefix, &self.base)?.iter().any(is_at_work) {
                return Ok(false);
            }
            let present = self.prefix.objects(&self.base)?;
            let (indexes, data): (Vec<_>, Vec<_>) =
                names.iter().filter(|name| present.contains_key(*name)).partition(|name| names::is_index_name(name));
            let pick = |name: &&String| should_go(name, &present[*name]).map_err(io_error(self.prefix.path(name)));
            let picks = crate::pool::map(&data, LOOKS_AT_ONCE, pick, drop).map_err(io::Error::other)?;
            let going: BTreeSet<&str> =
                data.iter().zip(picks).filter(|(_, goes)| *goes).map(|(name, _)| name.as_str()).collect();
            let is_alone = |data: &str| going.contains(data) || !present.contains_key(data);
            let indexes = indexes.into_iter().map(String::as_str).filter(|name| is_alone(names::data_name(name)));
            self.prefix.delete(indexes.chain(going.iter().copied()).map(|name| self.prefix.key(name)).collect())?;
            Ok(true)
        };
        let outcome: io::Result<bool> = delete();
        // A deletion that was given up may still be on its way.
        if check_interrupt().is_ok() && !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::TimedOut) {
            self.prefix.delete(vec![claim.key(&self.prefix, true)])?;
        }
        outcome
    }

    /// Takes back a commit that was not decided. Returns whether its claim is no longer needed.
    fn take_back(&self, claim: &Claim) -> io::Result<bool> {
        if self.progress == Progress::Committed
            || claim.settle(&self.prefix)?
            || self.progress == Progress::NothingVisible
        {
            return Ok(true);
        }
        let is_ours = |name: &String, _: &ListedKey| {
            let upload = claim.files.iter().find(|(own, _)| own == name).ok_or_else(unsupported)?.1.clone();
            self.prefix.bucket.run(|client| async move { has_arrived(&client, &upload).await })
        };
        self.delete_announced(claim, &claim.names().cloned().collect::<Vec<_>>(), is_ours)
    }

    /// What cannot be tidied does not look like a dataset, and the rest should still go.
    fn tidy(&self) {
        let mut uploads: Vec<_> = std::mem::take(&mut *lock(&self.uploads.begun)).into_values().collect();
        let mut objects: Vec<_> = std::mem::take(&mut *lock(&self.temporary)).into_iter().collect();
        if let Some(claim) = &self.claim {
            let claimed: BTreeSet<_> = claim.files.iter().map(|(_, upload)| &upload.id).collect();
            uploads.retain(|upload| !claimed.contains(&upload.id));
            match self.take_back(claim) {
                Ok(true) => objects.push(claim.key(&self.prefix, false)),
                Ok(false) => {}
                // The commit may be decided, and its index be needed.
                Err(_) => objects.clear(),
            }
        }
        let bucket = &self.prefix.bucket;
        let aborts = bucket.start_each(uploads, |client, upload| async move { Ok(abort(&client, &upload).await.ok()) });
        let _ = aborts.and_then(|pending| pending.wait());
        let deletions = bucket.start_each(objects, |client, key| async move { Ok(delete(&client, &key).await.ok()) });
        let _ = deletions.and_then(|pending| pending.wait());
    }
}

impl Transaction for NewObjects {
    fn create(&mut self, staged: &str) -> io::Result<Box<dyn Output>> {
        Ok(Box::new(Uploader::new(self.uploads.clone(), staged)))
    }

    fn keep_readable(&mut self, is_needed: bool) {
        self.uploads.keep_readable(is_needed);
    }

    fn open(&self, staged: &str) -> io::Result<Arc<dyn Input>> {
        let uploads = self.complete_temporary(&[staged])?;
        Ok(Arc::new(Object::open(&self.prefix.bucket, key(&uploads[0].key)?)?))
    }

    fn link(&mut self, _: &Path, _: &str) -> bool {
        false
    }

    fn extend(&mut self, _: &str) -> io::Result<Box<dyn Output>> {
        Err(unsupported())
    }

    fn claim(&mut self, changes: &Changes) -> Result<()> {
        let outcome = if self.claim.is_none() { self.stop_rivals(&changes.moves) } else { Ok(()) };
        outcome.map_err(io_error(self.prefix.path(&self.base)))
    }

    fn commit(mut self: Box<Self>, changes: Changes) -> Result<()> {
        let outcome = if changes.headers.is_empty() { self.carry_out(&changes.removals) } else { Err(unsupported()) };
        outcome.map_err(io_error(self.prefix.path(&self.base)))
    }

    /// The uploads begin here, so that this process can abort them whatever becomes of the others.
    fn delegate(&mut self, names: &[String]) -> io::Result<Vec<String>> {
        self.uploads.begin(names.iter().map(|name| (name.clone(), self.uploads.key_for(name))).collect())?;
        names.iter().map(|name| self.token(name)).collect()
    }

    fn hand_over(&mut self, staged: &str) -> io::Result<String> {
        self.token(staged)
    }

    fn take_over(&mut self, token: &str) -> io::Result<String> {
        let (staged, upload): (String, Upload) = serde_json::from_str(token)?;
        lock(&self.uploads.begun).insert(staged.clone(), upload);
        Ok(staged)
    }
}

impl Drop for NewObjects {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            return;
        }
        let start = Instant::now();
        let allowed = || check_interrupt().map_or(HURRIED_TIDY_TIME, |()| TIDY_TIME);
        self.uploads.let_requests_end(|| start.elapsed() < allowed() / 2);
        if !self.is_delegate {
            let allowed = allowed();
            interruptible(move || start.elapsed() > allowed, || self.tidy());
        }
    }
}
