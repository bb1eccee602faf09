//! The `.db` beside each data file: a SQLite database that is wholly derived from it.

mod btree;
mod build;
mod query;
mod reopen;
mod search;
mod sorting;

pub(crate) use build::{IndexBuilder, Mark};
pub(crate) use query::Index;
pub(crate) use reopen::{is_current, reopen};
pub(crate) use search::Search;

use crate::format::page::Place;

const PLACE_COLUMNS: [&str; 8] = [
    "ROW_ID",
    "PAGE_ID_RAW",
    "PAGE_OFFSET_RAW",
    "PAGE_OFFSET_RAW_END",
    "ROW_GROUP_ID",
    "PAGE_ID_BLOB",
    "PAGE_OFFSET_BLOB",
    "PAGE_OFFSET_BLOB_END",
];

/// The values of [`PLACE_COLUMNS`].
fn place_values(place: &Place) -> [u32; 8] {
    let &Place { row, group, raw_page, raw, blob_page, blob } = place;
    [row, raw_page, raw.0, raw.1, group, blob_page, blob.0, blob.1]
}

/// MindSpore cuts an indexed string at its first NUL, and its queries expect that.
fn indexed_text(text: &str) -> &str {
    if text.as_bytes().contains(&0) { text.split('\0').next().unwrap_or_default() } else { text }
}
