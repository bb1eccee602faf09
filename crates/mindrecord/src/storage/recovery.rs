//! What a new owner does about its predecessors, any of which may be dead, stalled or still running.

use std::io;

use super::journal::{INDEXES_REMOVED, LOCK, Record};
use super::ownership::{Ownership, entries, is_gate, marked_file, process_of};
use super::{optional, read_range};
use crate::check_interrupt;

const COPY_STEP: u64 = 1 << 20;

/// Carries out the last commit if it was decided, and clears the rest away. Returns that commit's record.
pub(super) fn recover(ownership: &Ownership, had_predecessor: bool) -> io::Result<Option<Record>> {
    let Ownership { disk, staging, .. } = ownership;
    let mut left = entries(disk.as_ref(), staging)?;
    left.retain(|(name, _)| *name != ownership.writer && name != LOCK && !is_gate(name));
    let record = Record::load(disk.as_ref(), staging)?;
    // So none of these is a successor's.
    ownership.check()?;

    for (writer, _) in left.iter().filter(|(name, is_folder)| *is_folder && !disk.has_ended(process_of(name))) {
        for (entry, _) in entries(disk.as_ref(), &staging.join(writer))? {
            let Some(name) = marked_file(&entry) else { continue };
            // Our own mark keeps writers of other names off the file, should the first be withdrawn meanwhile.
            ownership.mark(name)?;
            if disk.exists(&staging.join(writer).join(&entry))? {
                replace_by_copy(ownership, name)?;
            }
        }
    }
    if let Some(record) = &record {
        // Its writer may have died before it synced the record.
        ownership.publish(&Record::path(staging), &record.to_bytes(), true)?;
        disk.sync_folder(staging)?;
        record.apply(ownership, true)?;
        ownership.discard(&record.files(staging).join(INDEXES_REMOVED))?;
    } else if had_predecessor {
        // A record whose removal was never synced could come back, without its files.
        disk.sync_folder(staging)?;
    }
    for (name, is_folder) in left.iter().filter(|(name, _)| staging.join(name) != Record::path(staging)) {
        let path = staging.join(name);
        // A writer that is still adding files clears them away itself.
        if *is_folder { ownership.remove_tree(&path).map(drop) } else { ownership.discard(&path) }?;
    }
    Ok(record)
}

/// Leaves a writer that still has a data file open with a file that nobody reads.
fn replace_by_copy(ownership: &Ownership, name: &str) -> io::Result<()> {
    let disk = &ownership.disk;
    let path = ownership.folder.join(name);
    let Some(input) = optional(disk.open(&path))? else { return Ok(()) };
    // The closure closes the old file, which Windows may refuse to replace while it is open.
    ownership.publish_with(&path, &disk.access(&path)?, true, move |mut output| {
        for start in (0..input.len()).step_by(COPY_STEP as usize) {
            check_interrupt().map_err(io::Error::other)?;
            let bytes = read_range(input.as_ref(), start..input.len().min(start + COPY_STEP))?;
            // Holes stay holes.
            if bytes.iter().fold(0, |any, byte| any | byte) != 0 {
                output.write_at(start, &bytes)?;
            }
        }
        output.finish(input.len())
    })?;
    disk.sync_folder(&ownership.folder)
}
