//! Where a shard's next row goes. This is arithmetic alone, so a batch can be refused before anything is written.

use crate::format::header::Header;
use crate::format::layout;
use crate::format::page::{Group, GroupStart, Page, PageType};
use crate::format::table::SLOT;

/// A header's JSON for a page, and for a group in a raw page, less the digits that [`Cursor::make_room`] adds.
const PAGE_ENTRY: u32 = 150;
const GROUP_ENTRY: u32 = 18;

/// A raw page always comes before the blob pages of its groups. Its table fills it from the back, so the file
/// ends in a blob page, and takes no more room than that page's rows.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cursor {
    pub rows: u32,
    pub pages: u32,
    pub groups: u32,
    /// Whether rows may join the last group.
    open: bool,
    pub raw_page: u32,
    pub raw_used: u32,
    pub slots: u32,
    pub blob_page: u32,
    pub blob_used: u32,
    /// At least the length of the page list as JSON.
    pub list_size: u32,
    /// The bytes of the records and their slots.
    pub data_size: u64,
}

fn digits(number: u32) -> u32 {
    number.checked_ilog10().unwrap_or(0) + 1
}

/// The smallest page that holds a row with records of these lengths.
pub(super) fn page_needed(raw: usize, blob: usize) -> u64 {
    (raw + SLOT).max(blob) as u64
}

impl Cursor {
    /// The cursor after the rows that a shard has.
    pub fn after(header: &Header, groups: &[Group]) -> Self {
        let list = serde_json::to_vec(&header.pages).expect("pages have only text keys");
        let mut pages = header.pages.clone();
        layout::remove_end_mark(&mut pages);
        let mut cursor = Self {
            pages: pages.len() as u32,
            groups: layout::next_group(&pages),
            // The slack is for the last two pages' numbers, which grow.
            list_size: list.len() as u32 + 32,
            data_size: header.pages.iter().map(|page| u64::from(page.used)).sum(),
            ..Self::default()
        };
        if let Some(last) = groups.last() {
            cursor.rows = last.first_row + last.rows;
            // After an edit, an earlier version may be using what follows it in any other page.
            let lies_last = last.ends_raw_page && layout::last_raw_page(&pages) == Some(last.raw_page as usize);
            cursor.open = last.first_slot.is_some() && lies_last && last.id + 1 == cursor.groups;
            cursor.slots = last.first_slot.unwrap_or(0) + last.rows;
            cursor.raw_page = last.raw_page;
            cursor.raw_used = last.raw_end;
            cursor.blob_page = last.blob_page;
            cursor.blob_used = last.blob_end;
        }
        cursor
    }

    /// Starts a new group, and a new raw page, if the next row needs them. Returns whether it did.
    #[inline]
    pub fn make_room(&mut self, raw: u32, blob: u32, page_size: u32) -> bool {
        let raw_fits = self.open && self.raw_used + raw + (self.slots + 1) * SLOT as u32 <= page_size;
        if raw_fits && self.blob_used + blob <= page_size {
            return false;
        }
        let entry = PAGE_ENTRY + 2 * digits(self.pages + 1) + digits(page_size);
        if !raw_fits {
            self.raw_page = self.pages;
            self.raw_used = 0;
            self.slots = 0;
            self.pages += 1;
            self.list_size += entry;
        }
        self.list_size += entry + digits(self.rows) + digits(self.rows.saturating_add(page_size / SLOT as u32));
        self.list_size += GROUP_ENTRY + digits(self.groups) + digits(self.raw_used);
        self.blob_page = self.pages;
        self.blob_used = 0;
        self.pages += 1;
        self.groups = self.groups.saturating_add(1);
        self.open = true;
        true
    }

    /// Has the next row start a new group.
    pub fn end_group(&mut self, page_size: u32) {
        self.blob_used = page_size;
    }

    #[inline]
    pub fn advance(&mut self, raw: u32, blob: u32) {
        self.rows += 1;
        self.slots += 1;
        self.raw_used += raw;
        self.blob_used += blob;
        self.data_size += u64::from(raw) + u64::from(blob) + SLOT as u64;
    }

    /// The bytes from the first page to the end of the file.
    pub fn extent(&self, page_size: u32) -> u64 {
        u64::from(self.pages.saturating_sub(1)) * u64::from(page_size) + u64::from(self.blob_used)
    }

    /// Adds to `pages` those that were started for the row at this cursor.
    pub fn start_pages(&self, pages: &mut Vec<Page>) {
        let group = self.groups - 1;
        let blob_page = Page {
            page_id: self.blob_page,
            page_type: PageType::Blob,
            page_type_id: group,
            start_row_id: self.rows,
            end_row_id: self.rows,
            row_group_ids: vec![GroupStart::at(0, 0)],
            used: 0,
            shard_id: 0,
        };
        if self.raw_page as usize == pages.len() {
            let previous = pages.iter().rfind(|page| page.page_type == PageType::Raw);
            pages.push(Page {
                page_id: self.raw_page,
                page_type: PageType::Raw,
                page_type_id: previous.map_or(0, |page| page.page_id + 1),
                start_row_id: 0,
                end_row_id: 0,
                row_group_ids: Vec::new(),
                ..blob_page
            });
        }
        if self.blob_page as usize == pages.len() {
            pages[self.raw_page as usize].row_group_ids.push(GroupStart::at(group, self.raw_used));
            pages.push(blob_page);
        }
    }

    /// Brings the last two pages of `pages` up to this cursor.
    pub fn update_pages(&self, pages: &mut [Page]) {
        pages[self.raw_page as usize].used = self.raw_used;
        let blob_page = &mut pages[self.blob_page as usize];
        blob_page.used = self.blob_used;
        blob_page.end_row_id = self.rows;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_of_the_page_list_is_safe_and_close() {
        for (raw, blob, page_size) in
            [(13, 12, 32 << 10), (20_000, 12, 32 << 10), (30, 30_000, 32 << 10), (99, 1 << 20, 256 << 20)]
        {
            let mut cursor = Cursor::default();
            let mut pages = Vec::new();
            while pages.len() < 150 {
                cursor.make_room(raw, blob, page_size);
                cursor.start_pages(&mut pages);
                cursor.advance(raw, blob);
                cursor.update_pages(&mut pages);
            }
            pages.iter_mut().for_each(|page| page.shard_id = 999);
            let actual = serde_json::to_vec(&pages).unwrap().len() as u32;
            assert!(actual <= cursor.list_size && cursor.list_size < actual / 10 * 11, "{actual} {cursor:?}");
        }
    }
}
