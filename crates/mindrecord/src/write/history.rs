//! The earlier values of a shard, on their way into its file.

use crate::format::header::Header;
use crate::format::history::{BLOCK_HEAD, Block, BlockLink, History};
use crate::format::layout::FreeSpace;
use crate::format::table;
use crate::storage::{Output, io_error};
use crate::{Result, Shard};

/// The parts of an edit's values. Small ones leave little of a page unused.
fn parts(values: &[u8], page_size: u32) -> impl Iterator<Item = &[u8]> {
    values.chunks((page_size as usize / 4).saturating_sub(BLOCK_HEAD).max(1))
}

/// Takes the room that [`Chain::add`] will take, unless a page is too small for it.
pub(super) fn leave_room(space: &mut FreeSpace, values: &[u8], page_size: u32) -> Option<()> {
    parts(values, page_size).try_for_each(|part| space.take((BLOCK_HEAD + part.len()) as u64, 0).map(drop))
}

/// Adds blocks to the chain of a new version of `shard`.
pub(super) struct Chain<'a> {
    pub shard: &'a Shard,
    pub header: &'a Header,
    pub history: &'a mut History,
    pub space: &'a mut FreeSpace,
    pub data: &'a mut dyn Output,
}

impl Chain<'_> {
    /// Adds the values that the history's last edit replaces.
    pub fn add(&mut self, values: &[u8]) -> Result<()> {
        let edit = self.history.edits;
        parts(values, self.header.page_size).try_for_each(|part| self.add_block(edit, part))
    }

    /// For a new file: copies the blocks that the history leads to in the old one.
    pub fn carry_over(&mut self) -> Result<()> {
        let links = self.shard.history_blocks(self.history.last.take())?;
        self.history.kept = 0;
        self.history.stale = 0;
        self.history.digest = 0;
        for link in links.into_iter().rev() {
            self.shard.with_history_block(link, |block| self.add_block(block.edit, block.part))??;
        }
        Ok(())
    }

    fn add_block(&mut self, edit: u64, part: &[u8]) -> Result<()> {
        let bytes = Block { previous: self.history.last, edit, part }.to_bytes();
        let room = self.space.take(bytes.len() as u64, 0);
        let room = room.ok_or_else(|| self.shard.damaged_history("a part of them is larger than a page"))?;
        let at = self.header.position(room.page, room.offset);
        self.data.write_at(at, &bytes).map_err(io_error(self.shard.path()))?;
        self.history.last = Some(BlockLink { at, size: bytes.len() as u32, crc: table::crc(&bytes) });
        self.history.kept += bytes.len() as u64;
        Ok(())
    }
}
