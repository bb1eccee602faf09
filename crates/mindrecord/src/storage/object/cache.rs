//! Blocks of objects in one local file of a fixed size, which processes share without a lock.
//!
//! A block's name picks a set of slots. Each slot has an entry with the name and the checksum of what it holds, and
//! a block is used only if both agree. So whatever a race, a kill or a full disk leaves is just a miss.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::storage::os;

/// Reads are widened to whole blocks, so a block is small beside an image.
pub(super) const BLOCK: u64 = 16 << 10;
/// With this many slots to choose from, few blocks are pushed out before the cache is three quarters full.
const WAYS: usize = 32;
const NAME: usize = 24;
const ENTRY: usize = NAME + 8;
/// A set's entries take a page, so that its blocks are aligned.
const ENTRIES: u64 = 4096;
const SET: u64 = ENTRIES + WAYS as u64 * BLOCK;

pub(super) struct Cache {
    file: File,
    sets: u64,
}

/// Where a block may be.
struct Place {
    name: [u8; NAME],
    set: u64,
    entries: [[u8; ENTRY]; WAYS],
    /// Differs between blocks, so that writers seldom want the same slot.
    first_way: usize,
}

impl Place {
    fn way(&self, name: &[u8; NAME]) -> Option<usize> {
        (0..WAYS).map(|step| (self.first_way + step) % WAYS).find(|&way| self.entries[way].starts_with(name))
    }

    fn entry(&self, block: &[u8]) -> Vec<u8> {
        [&self.name[..], &crc_fast::crc64_nvme(block).to_le_bytes()].concat()
    }

    fn slot(&self, way: usize) -> u64 {
        self.set + ENTRIES + way as u64 * BLOCK
    }
}

impl Cache {
    /// The file has holes, so it takes room only as it fills.
    pub fn open(folder: &Path, size: u64) -> io::Result<Self> {
        let sets = size / SET;
        let mut options = OpenOptions::new();
        os::make_private(&mut options);
        let mut open = || {
            fs::create_dir_all(folder)?;
            let file = options.read(true).write(true).create(true).open(folder.join("mindrecord-blocks"))?;
            file.set_len(sets * SET).map(|()| Self { file, sets })
        };
        open().map_err(|error| io::Error::other(format!("the cache in {} cannot be used: {error}", folder.display())))
    }

    fn place(&self, version: &str, number: u64) -> Option<Place> {
        let digest = Sha256::new().chain_update(version).chain_update(number.to_le_bytes()).finalize();
        let (name, rest) = digest.split_first_chunk()?;
        let hash = u64::from_le_bytes(*rest.first_chunk()?);
        let set = hash / WAYS as u64 % self.sets * SET;
        let first_way = (hash % WAYS as u64) as usize;
        let mut entries = [[0; ENTRY]; WAYS];
        os::read_at(&self.file, set, entries.as_flattened_mut()).ok()?;
        Some(Place { name: *name, set, entries, first_way })
    }

    /// Fills `block` if it is here. `version` names one version of one object.
    pub fn get(&self, version: &str, number: u64, block: &mut [u8]) -> bool {
        let Some(place) = self.place(version, number) else { return false };
        place.way(&place.name).is_some_and(|way| {
            os::read_at(&self.file, place.slot(way), block).is_ok() && place.entry(block) == place.entries[way]
        })
    }

    /// Keeps a block, if need be in place of another.
    pub fn put(&self, version: &str, number: u64, block: &[u8]) {
        let Some(place) = self.place(version, number) else { return };
        let way = place.way(&place.name).or_else(|| place.way(&[0; NAME])).unwrap_or(place.first_way);
        let _ = os::write_at(&self.file, place.slot(way), block)
            .and_then(|()| os::write_at(&self.file, place.set + (way * ENTRY) as u64, &place.entry(block)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_or_torn_cache_gives_the_right_block_or_none() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open(folder.path(), 2 * SET + 9).unwrap();
        let mut found = vec![0; BLOCK as usize];
        let block = |number: u64| vec![number as u8 + 1; BLOCK as usize];
        (0..200).for_each(|number| cache.put("v", number, &block(number)));
        assert_eq!(cache.file.metadata().unwrap().len(), 2 * SET);
        os::write_at(&cache.file, ENTRIES + 5, &[0]).unwrap();
        let mut hits = 0;
        for number in 0..200 {
            assert!(!cache.get("another version", number, &mut found));
            if cache.get("v", number, &mut found) {
                assert_eq!(found, block(number));
                hits += 1;
            }
        }
        assert_eq!(hits, 2 * WAYS - 1);
    }
}
