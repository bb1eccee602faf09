//! How writers in a bucket keep apart, on any store and without waiting for each other.
//!
//! Before it completes any upload, a writer stores a *claim* that lists them all. Then it reads the claims of its
//! rivals, and aborts their uploads. So of any two at least one is stopped for good, even in the middle of a request,
//! and a dead writer blocks nobody. Only a deletion cannot be stopped, so it is announced, and rivals keep away.

use std::io;
use std::time::{Duration, SystemTime};

use object_store::{GetOptions, ObjectStoreExt};
use serde::{Deserialize, Serialize};

use super::download::get;
use super::publish::{Replaces, abort, complete, has_arrived};
use super::upload::Upload;
use super::{Prefix, key};
use crate::names;
use crate::storage::optional;

const CLAIM_SUFFIX: &str = ".claim";
const DELETING_SUFFIX: &str = ".deleting";
/// A signed request is refused after this, so a deletion that was announced earlier is over.
pub(super) const DELETING_TIME: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Claim {
    /// The id in the headers of its files.
    pub commit: String,
    pub base: String,
    /// Names and their uploads. The first is shard 0, whose arrival decides the commit.
    pub files: Vec<(String, Upload)>,
}

/// A claim that is in the bucket.
pub(super) struct StoredClaim {
    pub claim: Claim,
    /// Whether this is the announcement of a deletion.
    pub is_deleting: bool,
    /// By the server's clock.
    pub stored: Option<SystemTime>,
}

/// The hidden folder with the claims on `base`. Datasets whose names differ only in final digits can have files in
/// common, and so share it.
pub(super) fn staging_name(base: &str) -> String {
    format!(".{}.staging/", base.trim_end_matches(|c: char| c.is_ascii_digit()))
}

/// The folder of one commit's temporary objects.
pub(super) fn temporary_folder(base: &str, commit: &str) -> String {
    format!("{}{commit}/", staging_name(base))
}

/// All claims that may be about the files of `base`.
pub(super) fn find(prefix: &Prefix, base: &str) -> io::Result<Vec<StoredClaim>> {
    let staging = prefix.within(&staging_name(base));
    let mut found = Vec::new();
    for (name, entry) in staging.objects("")? {
        let is_deleting = name.ends_with(DELETING_SUFFIX);
        if !is_deleting && !name.ends_with(CLAIM_SUFFIX) {
            continue;
        }
        let key = key(&staging.key(&name))?;
        let fetched = prefix.bucket.run(|client| async move { get(&client, &key, GetOptions::new()).await });
        let Some((_, bytes)) = optional(fetched)? else { continue };
        // A claim must not reach beyond its own folder.
        let is_sound = |claim: &Claim| {
            name.strip_prefix(&claim.commit).is_some_and(|suffix| [CLAIM_SUFFIX, DELETING_SUFFIX].contains(&suffix))
                && !claim.files.is_empty()
                && claim.files.iter().all(|(name, upload)| upload.key == prefix.key(name) && !name.contains('/'))
        };
        let claim = serde_json::from_slice(&bytes).ok().filter(is_sound).ok_or_else(|| {
            let place = staging.key(&name);
            io::Error::other(format!(
                "{place} is an unfinished commit that this version of mindrecord cannot read; upgrade"
            ))
        })?;
        found.push(StoredClaim { claim, is_deleting, stored: entry.modified() });
    }
    Ok(found)
}

impl Claim {
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.files.iter().map(|(name, _)| name)
    }

    pub fn is_rival_of(&self, other: &Self) -> bool {
        let overlaps = || {
            names::are_related(&self.base, &other.base) && self.names().any(|name| other.names().any(|its| its == name))
        };
        self.commit != other.commit && (self.base == other.base || overlaps())
    }

    /// The key of the claim, or of its announcement that it is deleting.
    pub fn key(&self, prefix: &Prefix, is_deleting: bool) -> String {
        let suffix = if is_deleting { DELETING_SUFFIX } else { CLAIM_SUFFIX };
        prefix.key(&format!("{}{}{suffix}", staging_name(&self.base), self.commit))
    }

    pub fn store(&self, prefix: &Prefix, is_deleting: bool) -> io::Result<()> {
        let mut stored = self.clone();
        // Only the index of a single shard may be left for another to complete.
        stored.files.iter_mut().filter(|_| self.files.len() > 2).for_each(|(_, upload)| upload.parts.clear());
        let key = key(&self.key(prefix, is_deleting))?;
        let bytes = object_store::PutPayload::from(serde_json::to_vec(&stored)?);
        prefix
            .bucket
            .run(|client| async move { client.request(|| client.store.put(&key, bytes.clone())).await.map(drop) })
    }

    pub fn is_decided(&self, prefix: &Prefix) -> io::Result<bool> {
        let first = self.files[0].1.clone();
        prefix.bucket.run(|client| async move { has_arrived(&client, &first).await })
    }

    /// Leaves the claim no upload that could still become an object. If the commit is decided, it is finished.
    /// Returns whether it is.
    pub fn settle(&self, prefix: &Prefix) -> io::Result<bool> {
        let abort_all = |files: &[(String, Upload)]| {
            let uploads = files.iter().map(|(_, upload)| upload.clone()).collect();
            prefix.bucket.start_each(uploads, |client, upload| async move { abort(&client, &upload).await })?.wait()
        };
        abort_all(&self.files[..1])?;
        let is_decided = self.is_decided(prefix)?;
        if let ([_, (_, index)], true) = (&self.files[..], is_decided) {
            let index = index.clone();
            optional(prefix.bucket.run(|client| async move { complete(&client, &index, Replaces::Anything).await }))?;
        } else if !is_decided {
            abort_all(&self.files[1..])?;
        }
        Ok(is_decided)
    }

    /// Removes a settled claim, and its temporary objects.
    pub fn remove(&self, prefix: &Prefix) -> io::Result<()> {
        let temporary = prefix.within(&temporary_folder(&self.base, &self.commit));
        prefix.delete(temporary.objects("")?.keys().map(|name| temporary.key(name)).collect())?;
        prefix.delete(vec![self.key(prefix, false)])
    }
}
