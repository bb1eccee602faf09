//! Copies records as they are into new files, whose sizes fit the data.

use super::cursor::{Cursor, page_needed};
use super::placement::{Placement, Spread};
use super::set::NewSet;
use super::{Naming, Writer};
use crate::format::header::{HEADER_SIZES, Header, PAGE_SIZES};
use crate::format::table::SLOT;
use crate::{Error, Reader, Result};

/// Commits `reader`'s shards under `names`, row for row, in the smallest files that hold them. Returns the warnings.
pub(super) fn commit(
    reader: &Reader,
    mut set: NewSet,
    names: Vec<String>,
    removals: Vec<String>,
) -> Result<Vec<String>> {
    let old = &reader.shards()[0].header;
    let mut header =
        Header { pages: Vec::new(), shard_names: names.as_slice().into(), seal: Some(set.empty_seal()), ..old.clone() };
    let (page_size, cursors) = best_page_size(reader)?;
    header.page_size = page_size;
    // Some room is left for an append or an edit.
    let needed = Placement::new(&header, cursors, Spread::Whole { next: 0 }, false).header_needed() + 4096;
    let least = *HEADER_SIZES.start();
    header.header_size =
        if needed <= least { least } else { needed.next_multiple_of(4096).min(*HEADER_SIZES.end()) } as u32;

    for name in &names {
        set.add(&format!("{name}.new"), &header)?;
    }
    let cursors = vec![Cursor::default(); names.len()];
    let spread = Spread::Ranges(reader.rows_per_shard());
    let mut writer = Writer::assemble(set, header, cursors, spread, Naming::Fixed { names, removals })?;
    let mut scan = reader.verbatim(true).scan();
    while let Some(records) = scan.next_chunk().transpose()? {
        let mut batch = writer.batch()?;
        (0..records.len()).for_each(|row| batch.push_records(records.raw(row), records.blob(row)));
        batch.finish()?;
    }
    writer.commit().map(|committed| committed.warnings)
}

/// The page size, and each shard's cursor after its rows are placed in such pages.
fn best_page_size(reader: &Reader) -> Result<(u32, Vec<Cursor>)> {
    let present = reader.shards()[0].page_size();
    let mut sizes = vec![present];
    // One group for a whole shard wastes nothing when its raw records outweigh its blobs.
    let whole = reader.shards().iter().map(|shard| {
        let raw: u64 = shard.groups.iter().map(|group| u64::from(group.raw_end - group.raw_start)).sum();
        (raw + shard.rows() * SLOT as u64).max(shard.data_size() - raw).next_multiple_of(4)
    });
    sizes.extend(whole.max().into_iter().chain((15..=28).map(|power| 1 << power)));
    let clamped = sizes.into_iter().map(|size| size.clamp(*PAGE_SIZES.start(), *PAGE_SIZES.end()) as u32);
    let mut trials: Vec<_> = clamped.map(|size| (size, vec![Cursor::default(); reader.shards().len()])).collect();

    for shard in 0..reader.shards().len() {
        let mut scan = reader.verbatim(false).scan_range(reader.shard_rows(shard));
        while let Some(records) = scan.next_chunk().transpose()? {
            for place in (0..records.len()).map(|row| records.place(row)) {
                let raw = place.raw.1 - place.raw.0;
                let blob = place.blob.1 - place.blob.0;
                trials.retain_mut(|(size, cursors)| {
                    cursors[shard].make_room(raw, blob, *size);
                    cursors[shard].advance(raw, blob);
                    let listed = u64::from(cursors[shard].list_size) < HEADER_SIZES.end() / 2;
                    listed && page_needed(raw as usize, blob as usize) <= u64::from(*size)
                });
            }
        }
    }
    let total = |(size, cursors): &(u32, Vec<Cursor>)| -> u64 {
        cursors.iter().map(|cursor| cursor.extent(*size) + u64::from(cursor.list_size)).sum()
    };
    let best = trials.into_iter().min_by_key(total);
    best.ok_or_else(|| Error::Usage("the dataset fits no page size; convert it to more shards".into()))
}
