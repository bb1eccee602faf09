//! Pages, and the row groups that they describe.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer, Serialize};

use super::record::PREFIX;
use super::{Malformed, table};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum PageType {
    #[serde(rename = "BLOB_DATA")]
    Blob,
    #[serde(rename = "RAW_DATA")]
    Raw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct GroupStart {
    pub id: u32,
    pub offset: u32,
    /// Where its records end, if an edit has left a gap after them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<u32>,
    /// Its first slot, unless that follows those of the page's group with the rows before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<u32>,
}

impl GroupStart {
    pub fn at(id: u32, offset: u32) -> Self {
        Self { id, offset, end: None, slot: None }
    }
}

/// One entry of the header's page list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Page {
    pub end_row_id: u32,
    pub page_id: u32,
    #[serde(rename = "page_size")]
    pub used: u32,
    pub page_type: PageType,
    pub page_type_id: u32,
    #[serde(deserialize_with = "list_or_null")]
    pub row_group_ids: Vec<GroupStart>,
    pub shard_id: u32,
    pub start_row_id: u32,
}

/// Consecutive rows whose blob records fill one page and whose raw records lie together in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Group {
    pub id: u32,
    pub first_row: u32,
    pub rows: u32,
    pub blob_page: u32,
    pub blob_end: u32,
    pub raw_page: u32,
    pub raw_start: u32,
    /// Where its raw records end. Once MindSpore has appended to an edited file, a gap after them may count too.
    pub raw_end: u32,
    pub ends_raw_page: bool,
    /// The first row's slot in the raw page's table, if the group has checksums.
    pub first_slot: Option<u32>,
}

/// Where one row is: the eight fixed columns of the index. Spans are within pages and include length prefixes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub row: u32,
    pub group: u32,
    pub raw_page: u32,
    pub raw: (u32, u32),
    pub blob_page: u32,
    pub blob: (u32, u32),
}

/// Checks a page list and returns its groups in row order. Rows from `table_from` on have table slots.
pub(crate) fn groups(pages: &[Page], page_size: u32, table_from: Option<u32>) -> Result<Vec<Group>, Malformed> {
    let mut raw_spans = HashMap::new();
    for (number, page) in pages.iter().enumerate() {
        if page.page_id as usize != number || page.used > page_size {
            return Err(format!("entry {number} of the page list has a wrong number or size"));
        }
        if page.page_type == PageType::Raw {
            let starts = &page.row_group_ids;
            for (position, start) in starts.iter().enumerate() {
                let next = starts.get(position + 1).map_or(page.used, |next| next.offset);
                let end = start.end.unwrap_or(next);
                if start.offset > end || end > next || next > page.used {
                    return Err(format!("the groups of page {number} overlap"));
                }
                raw_spans.insert(start.id, (page, start.offset, end, start.slot));
            }
        }
    }

    let mut blob_pages: Vec<&Page> = pages.iter().filter(|page| page.page_type == PageType::Blob).collect();
    blob_pages.sort_by_key(|page| (page.start_row_id, page.end_row_id));
    let mut groups: Vec<Group> = Vec::with_capacity(blob_pages.len());
    let mut slots_used: HashMap<u32, u32> = HashMap::new();
    let mut next_row = 0;
    for page in blob_pages {
        let id = page.page_type_id;
        if page.start_row_id != next_row || page.end_row_id < next_row {
            return Err(format!("the page list has no page that starts at row {next_row}"));
        }
        let first_row = next_row;
        let rows = page.end_row_id - next_row;
        next_row = page.end_row_id;
        let raw_span = raw_spans.remove(&id);
        if rows == 0 && page.used == 0 {
            continue;
        }
        let (raw_page, raw_start, raw_end, slot) = raw_span.ok_or(format!("group {id} is in no raw page"))?;
        if rows == 0 || rows > page.used.min(raw_end - raw_start) / PREFIX as u32 {
            return Err(format!("the pages of group {id} cannot hold its {rows} rows"));
        }
        let mut first_slot = None;
        if table_from.is_some_and(|from| first_row >= from) {
            let slots = slots_used.entry(raw_page.page_id).or_default();
            let first = slot.unwrap_or(*slots);
            first_slot = Some(first);
            *slots = first.saturating_add(rows);
            if u64::from(*slots) * table::SLOT as u64 + u64::from(raw_page.used) > page_size.into() {
                return Err(format!("page {} has no room for its checksums", raw_page.page_id));
            }
        }
        groups.push(Group {
            id,
            first_row,
            rows,
            blob_page: page.page_id,
            blob_end: page.used,
            raw_page: raw_page.page_id,
            raw_start,
            raw_end,
            ends_raw_page: raw_end == raw_page.used,
            first_slot,
        });
    }
    match raw_spans.iter().filter(|(_, (_, start, end, _))| start < end).map(|(id, _)| id).min() {
        Some(id) => Err(format!("group {id} has no blob page")),
        None => Ok(groups),
    }
}

pub(super) fn list_or_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}
