//! The page list of a file that is edited in place: where new raw records go, and how MindSpore must be told.

use std::collections::HashMap;

use super::header::Header;
use super::page::{Group, GroupStart, Page, PageType};
use super::table::SLOT;

/// An unused page has this plus its own number for its group, which no append will ever reach.
const UNUSED_GROUPS: u32 = 1 << 30;

impl Page {
    /// A blob page with no rows. MindSpore's append fails on a raw page that has no groups.
    pub fn unused(page_id: u32) -> Self {
        Self {
            page_id,
            page_type: PageType::Blob,
            page_type_id: UNUSED_GROUPS + page_id,
            start_row_id: 0,
            end_row_id: 0,
            row_group_ids: vec![GroupStart::at(0, 0)],
            used: 0,
            shard_id: 0,
        }
    }

    /// Whether it is a blob page with no rows.
    pub fn is_empty(&self) -> bool {
        self.page_type == PageType::Blob && self.used == 0
    }
}

/// The number that the next group gets.
pub(crate) fn next_group(pages: &[Page]) -> u32 {
    let in_use = pages.iter().filter(|page| page.page_type == PageType::Blob);
    let in_use = in_use.filter(|page| !page.is_empty() || page.page_type_id < UNUSED_GROUPS);
    in_use.map(|page| page.page_type_id.saturating_add(1)).max().unwrap_or(0)
}

pub(crate) fn last_raw_page(pages: &[Page]) -> Option<usize> {
    pages.iter().rposition(|page| page.page_type == PageType::Raw)
}

/// Whether the list ends with an [end mark](add_end_mark).
pub(crate) fn has_end_mark(pages: &[Page]) -> bool {
    let last_start = || pages[last_raw_page(pages)?].row_group_ids.last();
    pages.last().is_some_and(|last| last.is_empty() && last_start().is_some_and(|start| start.id == last.page_type_id))
}

/// Ends the list with an empty group, on a page that never holds anything.
///
/// MindSpore's append goes on with the last blob page and the last raw group that are listed, and takes the raw group
/// before that one for its predecessor. After an empty group it starts a new one, so any order before it is safe.
pub(crate) fn add_end_mark(pages: &mut Vec<Page>) {
    let Some(raw_page) = last_raw_page(pages) else { return };
    let id = next_group(pages);
    let rows = pages.iter().map(|page| page.end_row_id).max().unwrap_or(0);
    let start = GroupStart::at(id, pages[raw_page].used);
    pages[raw_page].row_group_ids.push(start);
    pages.push(Page { page_type_id: id, start_row_id: rows, end_row_id: rows, ..Page::unused(pages.len() as u32) });
}

/// Frees the end mark's page for other use. Returns whether there was one.
pub(crate) fn remove_end_mark(pages: &mut Vec<Page>) -> bool {
    let Some(raw_page) = last_raw_page(pages).filter(|_| has_end_mark(pages)) else { return false };
    pages[raw_page].row_group_ids.pop();
    pages.pop();
    true
}

/// The room that no version of a file has used: the middle of its last raw page, and then new pages.
#[derive(Clone)]
pub(crate) struct FreeSpace {
    /// The page that is being filled, unless the next thing starts a new one.
    page: Option<u32>,
    used: u32,
    slots: u32,
    pages: u32,
    page_size: u32,
}

/// What [`FreeSpace`] has handed out.
pub(crate) struct Room {
    pub page: u32,
    pub offset: u32,
    pub first_slot: u32,
}

impl FreeSpace {
    pub fn of(header: &Header, groups: &[Group]) -> Self {
        let pages = &header.pages[..header.pages.len() - usize::from(has_end_mark(&header.pages))];
        let last = last_raw_page(pages).map(|number| &pages[number]);
        let in_last = groups.iter().filter(|group| last.is_some_and(|page| page.page_id == group.raw_page));
        Self {
            page: last.map(|page| page.page_id),
            used: last.map_or(0, |page| page.used),
            slots: in_last.filter_map(|group| Some(group.first_slot? + group.rows)).max().unwrap_or(0),
            pages: pages.len() as u32,
            page_size: header.page_size,
        }
    }

    /// Room for so many bytes and slots within one page, unless no page is that large.
    pub fn take(&mut self, bytes: u64, slots: u32) -> Option<Room> {
        let size = |bytes: u64, slots: u32| bytes + u64::from(slots) * SLOT as u64;
        if size(bytes, slots) > self.page_size.into() {
            return None;
        }
        let fits = size(self.used.into(), self.slots) + size(bytes, slots) <= self.page_size.into();
        let page = self.page.filter(|_| fits).unwrap_or_else(|| {
            self.used = 0;
            self.slots = 0;
            self.pages += 1;
            self.pages - 1
        });
        let room = Room { page, offset: self.used, first_slot: self.slots };
        self.page = Some(page);
        self.used += bytes as u32;
        self.slots += slots;
        Some(room)
    }

    /// The number of pages that the file has by now.
    pub fn pages(&self) -> u32 {
        self.pages
    }
}

/// The list of `count` pages and an end mark, for groups in row order whose raw ends are exact.
pub(crate) fn list_pages(groups: &[Group], count: u32) -> Vec<Page> {
    let mut pages: Vec<Page> = (0..count).map(Page::unused).collect();
    let mut next_slots: HashMap<u32, u32> = HashMap::new();
    for group in groups {
        pages[group.blob_page as usize] = Page {
            page_type_id: group.id,
            start_row_id: group.first_row,
            end_row_id: group.first_row + group.rows,
            used: group.blob_end,
            ..Page::unused(group.blob_page)
        };
        let raw_page = &mut pages[group.raw_page as usize];
        if raw_page.page_type != PageType::Raw {
            raw_page.page_type = PageType::Raw;
            raw_page.row_group_ids.clear();
        }
        let is_unusual = |&first: &u32| next_slots.insert(group.raw_page, first + group.rows).unwrap_or(0) != first;
        let slot = group.first_slot.filter(is_unusual);
        raw_page.row_group_ids.push(GroupStart {
            id: group.id,
            offset: group.raw_start,
            end: Some(group.raw_end),
            slot,
        });
        raw_page.used = raw_page.used.max(group.raw_end);
    }
    let mut type_id = 0;
    for page in pages.iter_mut().filter(|page| page.page_type == PageType::Raw) {
        page.page_type_id = std::mem::replace(&mut type_id, page.page_id + 1);
        page.row_group_ids.sort_by_key(|start| start.offset);
        let mut next = page.used;
        for start in page.row_group_ids.iter_mut().rev() {
            start.end = start.end.filter(|&end| end != next);
            next = start.offset;
        }
    }
    add_end_mark(&mut pages);
    pages
}
