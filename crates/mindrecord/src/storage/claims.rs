//! The files that each writer in a folder means to change.
//!
//! Datasets of different names can have a file in common: `x` with two shards and `x0` with one, or both names of a
//! rename. Every writer lists its claims before it reads those of the others, so of any two at least one sees the other.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use super::disk::Disk;
use super::ownership::{Ownership, entries, is_gate, marked_file};
use super::{optional, read_range};

/// Within a writer's folder: the names of its data files, each followed by a zero byte.
const CLAIMS: &str = "claims";
/// Far above the longest names of two sets of 1,000 shards.
const LONGEST: u64 = 4 << 20;

pub(super) fn publish(ownership: &Ownership, names: &BTreeSet<String>) -> io::Result<()> {
    let text: String = names.iter().flat_map(|name| [name, "\0"]).collect();
    ownership.publish(&ownership.own_folder().join(CLAIMS), text.as_bytes(), false)
}

/// The data files that the writers in a staging folder have claimed or marked.
pub(super) fn in_staging(disk: &dyn Disk, staging: &Path) -> io::Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    let mut seen = BTreeSet::new();
    loop {
        // One writer may take over from another while we look.
        let mut writers = entries(disk, staging)?;
        writers.retain(|(name, is_folder)| *is_folder && !is_gate(name) && seen.insert(name.clone()));
        if writers.is_empty() {
            return Ok(names);
        }
        for folder in writers.iter().map(|(writer, _)| staging.join(writer)) {
            if let Some(input) = optional(disk.open(&folder.join(CLAIMS)))? {
                let bytes = read_range(input.as_ref(), 0..input.len().min(LONGEST))?;
                names.extend(String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from));
            } else {
                names
                    .extend(entries(disk, &folder)?.iter().filter_map(|(name, _)| marked_file(name)).map(String::from));
            }
        }
    }
}

/// Whether one of our writers has said that it may write into a data file.
pub(super) fn is_marked(disk: &dyn Disk, staging: &Path, name: &str) -> io::Result<bool> {
    for (writer, _) in entries(disk, staging)?.iter().filter(|(_, is_folder)| *is_folder) {
        if entries(disk, &staging.join(writer))?.iter().any(|(entry, _)| marked_file(entry) == Some(name)) {
            return Ok(true);
        }
    }
    Ok(false)
}
