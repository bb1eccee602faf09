//! Local copies of the parts of objects that have been read, which processes share without a lock.
//!
//! Each version of an object has one sparse file: a checksum for each block, and then the blocks at their own offsets.
//! A block is used only if its checksum agrees, so whatever a race, a kill or a full disk leaves is just a miss.
//!
//! A full cache admits nothing more. Under a shuffle every row is as likely to come next, so replacing one gains
//! nothing. Only the objects of earlier runs make room.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use crate::format::table::crc;
use crate::storage::os;

const BLOCK: u64 = 4 << 10;
/// A shorter read is widened to this, so that few small rows lie partly in the cache.
const SHORTEST_READ: u64 = 4 * BLOCK;
const SUM: u64 = size_of::<u32>() as u64;
/// A file that has one byte for each block. Appending to it is atomic, so all processes count together.
const TALLY: &str = "blocks";
/// File systems note times by a coarser clock.
const CLOCK_SLACK: Duration = Duration::from_millis(100);

pub(super) struct Cache {
    folder: PathBuf,
    most_blocks: u64,
    opened: SystemTime,
    has_made_room: AtomicBool,
}

/// What the cache has of one version of an object.
pub(super) struct Mirror<'a> {
    cache: &'a Cache,
    path: PathBuf,
    length: u64,
    file: Option<File>,
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    os::make_private(&mut options);
    options
}

impl Cache {
    pub fn open(parent: &Path, size: u64) -> io::Result<Self> {
        let folder = parent.join("mindrecord-cache");
        let most_blocks = size / (BLOCK + 2 * SUM);
        let cache = Self { folder, most_blocks, opened: SystemTime::now(), has_made_room: AtomicBool::new(false) };
        match cache.tally() {
            Ok(_) => Ok(cache),
            Err(error) => Err(io::Error::other(format!("the cache in {} cannot be used: {error}", parent.display()))),
        }
    }

    /// The folder may have been deleted since it was last used.
    fn tally(&self) -> io::Result<File> {
        fs::create_dir_all(&self.folder)?;
        private().append(true).create(true).open(self.folder.join(TALLY))
    }

    /// `version` names one version of one object. It counts as used from now on.
    pub fn mirror(&self, version: &str, length: u64) -> Mirror<'_> {
        let digest = u128::from_le_bytes(Sha256::digest(version).as_chunks().0[0]);
        let path = self.folder.join(format!("{digest:032x}-{length}"));
        let file = File::options().read(true).write(true).open(&path).ok();
        file.as_ref().map(|file| file.set_modified(SystemTime::now()));
        Mirror { cache: self, path, length, file }
    }

    fn free_blocks(&self) -> u64 {
        self.most_blocks.saturating_sub(fs::metadata(self.folder.join(TALLY)).map_or(0, |tally| tally.len()))
    }

    fn admits(&self, bytes: u64) -> bool {
        let fits = || self.free_blocks() >= (bytes + SHORTEST_READ).div_ceil(BLOCK);
        fits() || (!self.has_made_room.swap(true, Relaxed) && self.make_room().is_ok() && fits())
    }

    /// Deletes the objects that no process has used since this one began, and counts the blocks of the others.
    fn make_room(&self) -> io::Result<()> {
        let mut kept = Vec::new();
        let mut has_deleted = false;
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let name = entry.file_name();
            let Some(length) = name.to_str().and_then(|name| name.split_once('-')?.1.parse::<u64>().ok()) else {
                continue;
            };
            if entry.metadata()?.modified()? + CLOCK_SLACK < self.opened {
                fs::remove_file(entry.path())?;
                has_deleted = true;
            } else {
                kept.push(Mirror { cache: self, path: entry.path(), length, file: None });
            }
        }
        if has_deleted {
            let blocks = |mirror: Mirror<'_>| {
                let mirror = Mirror { file: File::open(&mirror.path).ok(), ..mirror };
                mirror.sums(0..mirror.length.div_ceil(BLOCK)).iter().filter(|&&sum| sum != 0).count() as u64
            };
            File::options().write(true).open(self.folder.join(TALLY))?.set_len(kept.into_iter().map(blocks).sum())?;
        }
        Ok(())
    }
}

/// Zero stands for a block that is absent.
fn checksum(number: u64, block: &[u8]) -> u32 {
    (crc(block) ^ number as u32).max(1)
}

impl Mirror<'_> {
    fn data_start(&self) -> u64 {
        (self.length.div_ceil(BLOCK) * SUM).next_multiple_of(BLOCK)
    }

    fn sums(&self, blocks: Range<u64>) -> Vec<u32> {
        let mut sums = vec![0; (blocks.end - blocks.start) as usize];
        if self
            .file
            .as_ref()
            .is_none_or(|file| os::read_at(file, blocks.start * SUM, bytemuck::cast_slice_mut(&mut sums)).is_err())
        {
            sums.fill(0);
        }
        sums
    }

    /// Fills what it can of `buffer` with the bytes from `position` on, and returns the shortest range that holds all
    /// that it lacks. So no read takes more requests than it would without a cache.
    pub fn read(&self, position: u64, buffer: &mut [u8]) -> Range<u64> {
        let wanted = position..position + buffer.len() as u64;
        let blocks = wanted.start / BLOCK..wanted.end.div_ceil(BLOCK);
        let sums = self.sums(blocks.clone());
        let Some(file) = self.file.as_ref().filter(|_| sums.first() != Some(&0) || sums.last() != Some(&0)) else {
            return wanted;
        };
        let start = blocks.start * BLOCK;
        let mut bytes = vec![0; (self.length.min(blocks.end * BLOCK) - start) as usize];
        if os::read_at(file, self.data_start() + start, &mut bytes).is_err() {
            return wanted;
        }
        buffer.copy_from_slice(&bytes[(position - start) as usize..][..buffer.len()]);
        let checked = blocks.zip(bytes.chunks(BLOCK as usize).zip(sums));
        let mut lacking =
            checked.filter(|&(number, (block, sum))| sum == 0 || sum != checksum(number, block)).map(|found| found.0);
        let Some(first) = lacking.next() else { return position..position };
        wanted.start.max(first * BLOCK)..wanted.end.min((lacking.last().unwrap_or(first) + 1) * BLOCK)
    }

    /// Whether there is room for this many bytes more.
    pub fn admits(&self, bytes: u64) -> bool {
        self.cache.admits(bytes)
    }

    /// The whole blocks to fetch for a range that is to be kept.
    pub fn widened(&self, range: Range<u64>) -> Range<u64> {
        let unit = if range.end - range.start < SHORTEST_READ { SHORTEST_READ } else { BLOCK };
        range.start / unit * unit..self.length.min(range.end.next_multiple_of(unit))
    }

    /// Keeps the bytes of a widened range, if there is room for them.
    pub fn keep(&mut self, start: u64, bytes: &[u8]) -> io::Result<()> {
        if self.file.is_none() {
            fs::create_dir_all(&self.cache.folder)?;
            let file = private().read(true).write(true).create(true).truncate(false).open(&self.path)?;
            os::make_sparse(&file);
            file.set_len(self.data_start() + self.length)?;
            self.file = Some(file);
        }
        let first = start / BLOCK;
        let sums: Vec<u32> =
            (first..).zip(bytes.chunks(BLOCK as usize)).map(|(number, block)| checksum(number, block)).collect();
        let new = self.sums(first..first + sums.len() as u64).iter().filter(|&&sum| sum == 0).count();
        if new as u64 > self.cache.free_blocks() {
            return Ok(());
        }
        let mut tally = self.cache.tally()?;
        tally.write_all(&vec![0; new])?;
        let Some(file) =
            self.file.as_ref().filter(|_| tally.metadata().is_ok_and(|now| now.len() <= self.cache.most_blocks))
        else {
            return Ok(());
        };
        os::write_at(file, self.data_start() + start, bytes)?;
        os::write_at(file, first * SUM, bytemuck::cast_slice(&sums))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LENGTH: u64 = 100 * BLOCK + 9;

    fn bytes(range: Range<u64>) -> Vec<u8> {
        range.map(|position| (position % 251) as u8).collect()
    }

    fn keep(cache: &Cache, version: &str, range: Range<u64>) {
        let mut mirror = cache.mirror(version, LENGTH);
        let range = mirror.widened(range);
        if cache.admits(range.end - range.start) {
            mirror.keep(range.start, &bytes(range)).unwrap();
        }
    }

    fn lacking(cache: &Cache, version: &str, range: Range<u64>) -> Range<u64> {
        let mut found = vec![0; (range.end - range.start) as usize];
        let lacking = cache.mirror(version, LENGTH).read(range.start, &mut found);
        let mut compared = range.clone().zip(found.into_iter().zip(bytes(range)));
        assert!(compared.all(|(position, (found, right))| found == right || lacking.contains(&position)));
        lacking
    }

    #[test]
    fn it_gives_the_right_bytes_or_asks_for_them_in_one_range() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open(folder.path(), 1 << 20).unwrap();
        keep(&cache, "v", 5..10 * BLOCK - 1);
        keep(&cache, "v", LENGTH - 3..LENGTH);
        assert!(lacking(&cache, "v", 0..10 * BLOCK).is_empty() && lacking(&cache, "v", LENGTH - 9..LENGTH).is_empty());
        assert_eq!(lacking(&cache, "v", 7..LENGTH), 10 * BLOCK..100 * BLOCK);
        assert_eq!(lacking(&cache, "another version", 7..99), 7..99);
        let mirror = cache.mirror("v", LENGTH);
        os::write_at(mirror.file.as_ref().unwrap(), mirror.data_start() + 3 * BLOCK + 1, &[255]).unwrap();
        assert_eq!(lacking(&cache, "v", 7..5 * BLOCK), 3 * BLOCK..4 * BLOCK);
    }

    #[test]
    fn a_full_cache_keeps_what_it_has_until_a_later_run_needs_the_room() {
        let folder = tempfile::tempdir().unwrap();
        let fill = |cache: &Cache, version| {
            (0..10).for_each(|tenth| keep(cache, version, tenth * 10 * BLOCK..(tenth + 1) * 10 * BLOCK));
            lacking(cache, version, 0..100 * BLOCK)
        };
        let cache = Cache::open(folder.path(), 56 * BLOCK).unwrap();
        assert_eq!([fill(&cache, "a"), fill(&cache, "a")], [50 * BLOCK..100 * BLOCK, 50 * BLOCK..100 * BLOCK]);
        assert_eq!(fill(&cache, "b"), 0..100 * BLOCK);
        let later = Cache {
            opened: SystemTime::now() + Duration::from_secs(1),
            ..Cache::open(folder.path(), 56 * BLOCK).unwrap()
        };
        assert_eq!(fill(&later, "c"), 50 * BLOCK..100 * BLOCK);
    }
}
