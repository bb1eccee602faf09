//! The commit record. Once it is whole on the disk the commit is decided, and anyone can see or finish it.

use std::collections::HashSet;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::disk::Disk;
use super::ownership::Ownership;
use super::{fingerprint, optional, read_range};
use crate::names::{self, data_name, is_index_name};

/// In the first, the staged files lie in the staging folder itself.
const VERSIONS: RangeInclusive<u32> = 1..=2;
/// Far above the record of 1,000 shards with the longest names.
const MAX_RECORD: u64 = 16 << 20;

/// The hidden folder in which the dataset `base` is staged. It holds the lock and the record too.
pub(super) fn staging_name(base: &str) -> String {
    format!(".{base}.staging")
}

/// The reverse of [`staging_name`].
pub(super) fn staged_base(name: &str) -> Option<&str> {
    name.strip_prefix('.')?.strip_suffix(".staging")
}

pub(super) const LOCK: &str = "lock";
const RECORD: &str = "commit";
/// Beside the staged files, says that the old indexes are gone. So any that is there now is a new one.
pub(super) const INDEXES_REMOVED: &str = "indexes-removed";

/// Staged files have a prefix, so that no dataset's name can be taken for one of ours.
pub(super) fn staged_path(files: &Path, name: &str) -> PathBuf {
    files.join(format!("+{name}"))
}

pub(super) fn header_path(files: &Path, name: &str) -> PathBuf {
    files.join(format!("={name}"))
}

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    version: u32,
    /// The folder of its staged files, within the staging folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writer: Option<String>,
    pub moves: Vec<(String, String)>,
    /// Data files whose new header waits at its [`header_path`].
    pub headers: Vec<String>,
    pub removals: Vec<String>,
}

impl Record {
    pub fn new(writer: String, moves: Vec<(String, String)>, headers: Vec<String>, removals: Vec<String>) -> Self {
        Self { version: *VERSIONS.end(), writer: Some(writer), moves, headers, removals }
    }

    pub fn path(staging: &Path) -> PathBuf {
        staging.join(RECORD)
    }

    /// Where its staged files lie.
    pub fn files(&self, staging: &Path) -> PathBuf {
        self.writer.as_ref().map_or_else(|| staging.into(), |writer| staging.join(writer))
    }

    /// A rename of the first version held the old name's lock too. This is that name, whose folder is left behind.
    pub fn second_staging(&self) -> Option<String> {
        let removed: Vec<_> = self.removals.iter().filter(|name| !is_index_name(name)).cloned().collect();
        let old = (self.writer.is_none() && !removed.is_empty()).then(|| names::base_of(&removed));
        old.filter(|old| *old != names::IRREGULAR).map(String::from)
    }

    /// JSON, then its CRC32C.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(self).expect("a record has only text keys");
        bytes.extend(crc_fast::crc32_iscsi(&bytes).to_le_bytes());
        bytes
    }

    /// The record in a staging folder, unless it is absent or was never written whole.
    pub fn load(disk: &dyn Disk, staging: &Path) -> io::Result<Option<Self>> {
        use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
        let input = match disk.open(&Self::path(staging)) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) => return Ok(None),
            other => other?,
        };
        let bytes = read_range(input.as_ref(), 0..input.len().min(MAX_RECORD))?;
        let whole =
            |(json, sum): &(&[u8], &[u8; 4])| !json.is_empty() && crc_fast::crc32_iscsi(json).to_le_bytes() == **sum;
        let Some((json, _)) = bytes.split_last_chunk().filter(whole) else { return Ok(None) };
        match serde_json::from_slice::<Self>(json) {
            Ok(record) if VERSIONS.contains(&record.version) && record.names().all(is_bare_name) => Ok(Some(record)),
            _ => Err(io::Error::new(
                io::ErrorKind::InvalidData,
                format!(
                    "{} holds an unfinished commit that this version of mindrecord cannot read; upgrade",
                    staging.display()
                ),
            )),
        }
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        let moved = self.moves.iter().flat_map(|(staged, name)| [staged, name]);
        moved.chain(&self.headers).chain(&self.removals).chain(&self.writer)
    }

    /// The data files that the commit makes, changes or removes.
    pub fn data_files(&self) -> impl Iterator<Item = &str> {
        self.moves.iter().map(|(_, name)| name).chain(&self.removals).map(|name| data_name(name))
    }

    /// The removals that are still to be made.
    ///
    /// A record with both headers and removals is a rename by links, and the old names were free for MindSpore or
    /// anyone else to use while it waited. So it removes only the very files that it has linked.
    pub fn due_removals(&self, disk: &dyn Disk, folder: &Path, staging: &Path) -> io::Result<Vec<&String>> {
        if self.headers.is_empty() || self.removals.is_empty() {
            return Ok(self.removals.iter().collect());
        }
        let look = |path: PathBuf| {
            let input = optional(disk.open(&path))?;
            input.map(|input| fingerprint(input.len(), |at, buffer| input.read_at(at, buffer))).transpose()
        };
        let moves: Vec<_> = self.moves.iter().filter(|(_, name)| !is_index_name(name)).collect();
        let mut linked = HashSet::new();
        for (staged, name) in &moves {
            linked.extend(
                look(staged_path(&self.files(staging), staged))?
                    .map_or_else(|| look(folder.join(name)), |found| Ok(Some(found)))?,
            );
        }
        let mut newer = HashSet::new();
        for name in self.removals.iter().filter(|name| !is_index_name(name)) {
            if look(folder.join(name))?.is_some_and(|found| !linked.contains(&found)) {
                newer.insert(name.as_str());
            }
        }
        // A shard that could not be linked was copied, and its old file looks like none of the new ones.
        let copied = moves.len().saturating_sub(self.headers.len());
        Ok(self.removals.iter().filter(|name| newer.len() <= copied || !newer.contains(data_name(name))).collect())
    }

    /// Carries out the commit. It may be cut off at any point and run again, even while an ousted owner is still at it.
    ///
    /// MindSpore knows nothing of the record, but reads no data file without its index. So the old indexes go
    /// first and the new ones come last, and MindSpore sees the old rows, the new ones or an error. Each step ends
    /// with a proof of ownership, since an ousted owner's removals and headers may not have reached the dataset.
    pub fn apply(&self, ownership: &Ownership, durable: bool) -> io::Result<()> {
        let Ownership { disk, folder, staging, .. } = ownership;
        let files = self.files(staging);
        let sync = |folder| if durable { disk.sync_folder(folder) } else { Ok(()) };
        let remove = |name: &String| ownership.remove(&folder.join(name)).map(drop);
        let (indexes, data): (Vec<_>, Vec<_>) = self.moves.iter().partition(|(_, name)| is_index_name(name));
        let install = |(staged, name): &&(String, String)| {
            optional(ownership.replace(&staged_path(&files, staged), &folder.join(name))).map(drop)
        };

        let removals = self.due_removals(disk.as_ref(), folder, staging)?;
        if optional(disk.open(&files.join(INDEXES_REMOVED)))?.is_none() {
            for (staged, name) in &indexes {
                if disk.exists(&staged_path(&files, staged))? {
                    remove(name)?;
                }
            }
            removals.iter().copied().filter(|name| is_index_name(name)).try_for_each(remove)?;
            sync(folder)?;
            ownership.publish(&files.join(INDEXES_REMOVED), &[], false)?;
        }

        data.iter().try_for_each(install)?;
        removals.iter().copied().filter(|name| !is_index_name(name)).try_for_each(remove)?;
        sync(folder)?;
        for name in &self.headers {
            let header = disk.open(&header_path(&files, name))?;
            // The user may have deleted the dataset since the commit was cut off.
            if let Some(length) = optional(disk.open(&folder.join(name)))?.map(|input| input.len()) {
                let mut output = ownership.edit(name, durable)?;
                output.write_at(0, &read_range(header.as_ref(), 0..header.len())?)?;
                output.finish(length.max(header.len()))?;
            }
        }
        ownership.check()?;

        indexes.iter().try_for_each(install)?;
        sync(folder)?;
        // The record must be gone for good before the staged headers go, or the dataset changes again.
        ownership.remove(&Self::path(staging))?;
        ownership.check()?;
        sync(staging)
    }
}

/// A record from someone else's archive must not reach outside its folder.
fn is_bare_name(name: &String) -> bool {
    Path::new(name).file_name().is_some_and(|file_name| file_name == name.as_str())
}
