//! Gives row groups new raw records, in room that no version of their file has used. No blob is read or written.

use super::history::{self, Chain};
use super::indexer::{Indexer, SORTING_ROOM};
use super::lengths::Measuring;
use super::revision::{Revision, Splicer, take_row, within};
use super::set::{NewSet, StagedFiles};
use super::shard::ShardWriter;
use crate::format::header::{Header, Seal};
use crate::format::history::History;
use crate::format::layout::{self, FreeSpace};
use crate::format::page::{Group, Place};
use crate::format::table::{self, SLOT, Slot};
use crate::storage::{Output, io_error};
use crate::{Reader, Records, Result, Shard, check_interrupt, names};

/// A last group with up to this many bytes of raw records is moved along, so that an append can go on with it.
const MOVED_ALONG: u32 = 1 << 20;
/// More than the longest seal takes, with a few edits in its log.
pub(super) const SEAL_ROOM: usize = 1024;

/// One shard's part of an edit.
pub(crate) struct ShardEdit<'a> {
    pub reader: Reader,
    pub number: usize,
    pub revision: &'a Revision,
    /// The history that the shard is to have. Its links still lead into the old file.
    pub history: History,
    /// The values that this edit replaces, for an undo.
    pub earlier_values: Vec<u8>,
}

/// Where everything will lie.
pub(crate) struct Layout {
    header: Header,
    groups: Vec<Group>,
    /// The bytes that will no longer be used.
    stale: u64,
}

impl ShardEdit<'_> {
    pub(crate) fn shard(&self) -> &Shard {
        &self.reader.shards()[self.number]
    }

    fn first_row(&self, group: &Group) -> u64 {
        self.reader.shard_rows(self.number).start + u64::from(group.first_row)
    }

    /// Gives `visit` a group's rows a chunk at a time, with their new raw records back to back and where each ends.
    fn splice_group(
        &self,
        splicer: &Splicer<'_>,
        group: &Group,
        mut visit: impl FnMut(&Records, &[u8], &[usize]) -> Result<()>,
    ) -> Result<()> {
        let mut next = self.first_row(group);
        let rows = next..next + u64::from(group.rows);
        let mut changes = within(&self.revision.scalars, rows.clone());
        let mut scan = self.reader.verbatim(false).scan_range(rows);
        let mut raws = Vec::new();
        let mut ends = Vec::new();
        while let Some(records) = scan.next_chunk().transpose()? {
            raws.clear();
            ends.clear();
            for row in 0..records.len() {
                splicer.raw(records, row, take_row(&mut changes, next), &mut raws)?;
                ends.push(raws.len());
                next += 1;
            }
            visit(records, &raws, &ends)?;
        }
        Ok(())
    }

    /// Plans the edit for a file whose header is to be like `target`, and writes nothing.
    ///
    /// Gives no plan if a group or the header would outgrow its room, or if most of the file would be stale.
    pub fn lay_out(&self, target: &Header) -> Result<Option<Layout>> {
        let shard = self.shard();
        let splicer = Splicer::new(shard, target, self.revision);
        let mut space = FreeSpace::of(&shard.header, &shard.groups);
        if history::leave_room(&mut space, &self.earlier_values, target.page_size).is_none() {
            return Ok(None);
        }
        shard.distrust_whole_index()?;
        let mut groups = Vec::with_capacity(shard.groups.len());
        let mut stale = self.history.stale;
        for (number, old) in shard.groups.iter().enumerate() {
            check_interrupt()?;
            let rows = self.first_row(old)..self.first_row(old) + u64::from(old.rows);
            let mut group = Group { id: number as u32, raw_end: shard.exact_raw_end(number)?, ..*old };
            let size = group.raw_end - group.raw_start;
            let slots = if old.first_slot.is_some() { old.rows } else { 0 };
            let moves_along = number + 1 == shard.groups.len() && slots > 0 && size <= MOVED_ALONG;
            if moves_along || !splicer.keeps_raws || !within(&self.revision.scalars, rows).is_empty() {
                let mut new_size = 0;
                self.splice_group(&splicer, old, |_, raws, _| {
                    new_size += raws.len() as u64;
                    Ok(())
                })?;
                let Some(room) = space.take(new_size, slots) else { return Ok(None) };
                stale += u64::from(size) + u64::from(slots) * SLOT as u64;
                group.raw_page = room.page;
                group.raw_start = room.offset;
                group.raw_end = room.offset + new_size as u32;
                group.first_slot = old.first_slot.map(|_| room.first_slot);
            }
            groups.push(group);
        }
        let header = Header { pages: layout::list_pages(&groups, space.pages()), ..target.clone() };
        let is_wasteful = stale > (shard.data_size() + self.history.kept).max(target.page_size.into());
        Ok((!is_wasteful && has_room(&header)).then_some(Layout { header, groups, stale }))
    }
}

/// Whether a header fits its room with any seal.
pub(crate) fn has_room(header: &Header) -> bool {
    Header { seal: None, ..header.clone() }.to_bytes().len() + SEAL_ROOM <= header.header_size as usize
}

/// One shard while it is written.
struct Patching<'a> {
    header: &'a Header,
    data: Box<dyn Output>,
    indexer: Indexer,
    seal: Seal,
    history: History,
}

impl NewSet {
    /// Adds a shard, with the edit made as it was laid out. `progress` is told of each further number of rows.
    pub fn edit_in_place(
        &mut self,
        edit: &ShardEdit<'_>,
        layout: &Layout,
        progress: &mut dyn FnMut(u64),
    ) -> Result<()> {
        let shard = edit.shard();
        let Layout { header, groups, stale } = layout;
        // What is written next may lie where the lengths did.
        let lengths = Measuring::if_stored(&edit.reader, edit.number)?;
        let mut patching = Patching {
            header,
            indexer: Indexer::new(header, self.create(&names::index_name(&shard.name))?),
            data: self.extend(shard)?,
            seal: Seal { digest: 0, ..self.seal_after(shard) },
            history: History { stale: *stale, ..edit.history.clone() },
        };
        let space = &mut FreeSpace::of(&shard.header, &shard.groups);
        Chain { shard, header, history: &mut patching.history, space, data: patching.data.as_mut() }
            .add(&edit.earlier_values)?;

        let splicer = Splicer::new(shard, header, edit.revision);
        for (old, new) in shard.groups.iter().zip(groups) {
            let mut start = new.raw_start;
            edit.splice_group(&splicer, old, |records, raws, ends| {
                patching.take_chunk([old, new], start, records, raws, ends)?;
                start += raws.len() as u32;
                progress(records.len() as u64);
                Ok(())
            })?;
        }
        let Patching { data, mut indexer, seal, history, .. } = patching;
        indexer.builder.pause().map_err(io_error(shard.path()))?;
        let writer = ShardWriter::new(
            Some(data),
            Some(indexer),
            header.clone(),
            Seal { history: Some(history), ..seal },
            lengths,
        );
        self.push(writer, StagedFiles { name: shard.name.clone(), has_data: false, live: true, kept_index: None });
        Ok(())
    }
}

impl Patching<'_> {
    /// Indexes rows of a group whose raw records are to lie from `start` on, and writes those if the group moves.
    fn take_chunk(
        &mut self,
        [old, new]: [&Group; 2],
        start: u32,
        records: &Records,
        raws: &[u8],
        ends: &[usize],
    ) -> Result<()> {
        let moves = (old.raw_page, old.raw_start) != (new.raw_page, new.raw_start);
        let mut slots = Vec::new();
        let mut cells = Vec::new();
        let mut from = 0;
        for (row, &end) in ends.iter().enumerate() {
            let raw = &raws[from..end];
            let span = (start + from as u32, start + end as u32);
            let place = Place { group: new.id, raw_page: new.raw_page, raw: span, ..*records.place(row) };
            match records.crcs(row) {
                Some([raw_crc, blob_crc]) => {
                    let raw_crc = if moves { table::crc(raw) } else { raw_crc };
                    self.seal.digest = table::extend_digest(self.seal.digest, raw_crc, blob_crc);
                    slots.extend(moves.then(|| Slot::new(&place, [raw_crc, blob_crc]).to_bytes()));
                }
                None if raw != records.raw(row) => {
                    self.history.note_change(place.row, table::crc(records.raw(row)), table::crc(raw));
                }
                None => {}
            }
            self.indexer.push(&place, raw, &mut cells).map_err(|why| records.damaged(row, why))?;
            from = end;
        }
        let mut write = || {
            if moves {
                self.data.write_at(self.header.position(new.raw_page, start), raws)?;
            }
            if let Some(first_slot) = new.first_slot.filter(|_| moves) {
                let first = first_slot + records.place(0).row - new.first_row;
                let offset = table::slots_start(self.header.page_size, first, slots.len() as u32);
                slots.reverse();
                self.data.write_at(self.header.position(new.raw_page, offset), slots.as_flattened())?;
            }
            self.indexer.builder.flush(SORTING_ROOM)
        };
        write().map_err(io_error(records.shard(0).path()))
    }
}
