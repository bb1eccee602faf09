//! What the edits of a dataset have left: their log, and the values that they replaced.

use super::{Reader, Shard};
use crate::format::history::{Block, BlockLink, Edit};
use crate::format::page::Page;
use crate::format::table;
use crate::storage::{io_error, read_range};
use crate::{Error, Result, check_interrupt};

impl Reader {
    /// The edits that the headers list, oldest first. A header lists the last thousand, or fewer if it is full.
    pub fn edits(&self) -> Vec<Edit> {
        let histories = self.shards().iter().filter_map(|shard| shard.header.history());
        let edits = histories.flat_map(|history| history.log.iter().map(|edit| (edit, history.settled)));
        edits.map(|(edit, settled)| Edit { is_undoable: edit.number > settled, ..edit.clone() }).collect()
    }
}

impl Shard {
    /// Whether values that an edit has replaced are known to be still in the file. A purge removes them.
    pub fn holds_earlier_values(&self) -> bool {
        // MindSpore's append drops the history, but leaves the pages that an edit has listed as empty.
        self.header.history().is_some_and(|history| history.kept > 0 || history.stale > 0)
            || self.header.pages.iter().any(Page::is_empty)
    }

    /// A digest of what edits have changed in rows that have no checksums, if anything.
    pub(super) fn digest_of_edits(&self) -> Option<u64> {
        self.header.history().map(|history| history.digest.into()).filter(|&digest| digest != 0)
    }

    pub(crate) fn damaged_history(&self, reason: &str) -> Error {
        let reason = format!(
            "the earlier values that it keeps for undoing are damaged: {reason}. Its rows are not, and \
             `mindrecord edit --purge` does away with those values"
        );
        Error::Unusable { path: self.path(), reason }
    }

    pub(crate) fn with_history_block<T>(&self, link: BlockLink, work: impl FnOnce(Block<'_>) -> T) -> Result<T> {
        let end = link.at.checked_add(link.size.into()).filter(|&end| end <= self.input.len());
        let end = end.ok_or_else(|| self.damaged_history("the file ends before they do"))?;
        let bytes = read_range(self.input.as_ref(), link.at..end).map_err(io_error(self.path()))?;
        // Each block lies after the one before it, so a chain has an end.
        let is_sound = |block: &Block<'_>| block.previous.is_none_or(|previous| previous.at < link.at);
        let block = Block::parse(&bytes).filter(|block| table::crc(&bytes) == link.crc && is_sound(block));
        block.map(work).ok_or_else(|| self.damaged_history("they do not match their checksum"))
    }

    /// The blocks from `last` back to the first. Each is checked.
    pub(crate) fn history_blocks(&self, mut last: Option<BlockLink>) -> Result<Vec<BlockLink>> {
        let mut links = Vec::new();
        while let Some(link) = last {
            check_interrupt()?;
            last = self.with_history_block(link, |block| block.previous)?;
            links.push(link);
        }
        Ok(links)
    }
}
