//! Goes on with an index that is finished, so that an append need not read the old rows.
//!
//! The seal has the checksum of page 1, and page 1 a sum of all the others. So a `.db` that is stale, foreign or
//! damaged is never continued.

use std::io;

use super::btree::{self, PAGE, Pages, Table, Tail};
use super::sorting::Sorter;
use crate::check_interrupt;
use crate::format::header::IndexLink;
use crate::format::sorted::Link;
use crate::format::table;
use crate::storage::{Input, Output, read_range};

/// This many pages stay in the processor's cache between reading and writing.
const COPIED_TOGETHER: usize = 64;

/// An index as it was just before it was finished.
pub(crate) struct Unfinished {
    pub(super) pages: Pages,
    pub(super) table: Table,
    pub(super) sorter: Option<Sorter>,
}

/// The sum of the other pages, if `input` starts and ends as the index that `link` is for.
fn expected_sum(input: &dyn Input, link: &IndexLink) -> Option<u32> {
    let first_page = read_range(input, 0..PAGE as u64).ok().filter(|page| table::crc(page) == link.crc)?;
    let (size, sum) = btree::size_and_sum(&first_page);
    (size == input.len()).then_some(sum)
}

/// Whether `input` is the index that `link` is for. It reads one page.
pub(crate) fn is_current(input: &dyn Input, link: &IndexLink) -> bool {
    expected_sum(input, link).is_some()
}

/// Copies the pages that more rows leave as they are, and takes the rest apart. Gives nothing if any page is wrong.
pub(crate) fn reopen(
    input: &dyn Input,
    link: &IndexLink,
    sorted: Option<Link>,
    rows: u32,
    output: &mut dyn Output,
) -> io::Result<Option<Unfinished>> {
    let kept = u64::from(link.kept) * PAGE as u64;
    let Some(expected) = expected_sum(input, link).filter(|_| (PAGE as u64..=input.len()).contains(&kept)) else {
        return Ok(None);
    };
    let mut sum = 0;
    let mut buffer = vec![0; COPIED_TOGETHER * PAGE];
    output.reserve(0..kept);
    for start in (PAGE as u64..kept).step_by(buffer.len()) {
        check_interrupt().map_err(io::Error::other)?;
        let end = kept.min(start + buffer.len() as u64);
        let pages = &mut buffer[..(end - start) as usize];
        if input.read_at(start, pages).is_err() {
            return Ok(None);
        }
        sum = btree::extend_sum(sum, pages);
        output.write_at(start, pages)?;
        output.settle(start..end)?;
    }
    let take_apart = || {
        let bytes =
            read_range(input, kept..input.len()).ok().filter(|rest| btree::extend_sum(sum, rest) == expected)?;
        let tail = Tail { start: kept, bytes };
        let sorter = match sorted {
            Some(root) => Some(Sorter::reopen(link.nodes?, root, &tail)?),
            None => None,
        };
        let table = Table::reopen(link.rows, rows.saturating_sub(1), &tail)?;
        Some(Unfinished { pages: Pages::resumed(link.kept, sum), table, sorter })
    };
    Ok(take_apart())
}
