//! Goes on with an index that is finished, so that an append need not read the old rows.
//!
//! The seal has the checksum of page 1, and page 1 a sum of all the others. So a `.db` that is stale, foreign or
//! damaged is never continued.

use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use super::btree::{self, PAGE, Pages, Table, Tail};
use super::sorting::Sorter;
use crate::format::header::IndexLink;
use crate::format::sorted::Link;
use crate::format::table;
use crate::storage::{Input, Output, read_range};
use crate::{check_interrupt, pool};

/// This many pages stay in the processor's cache between being read and being summed.
const SUMMED_TOGETHER: usize = 32;
/// The disk starts on each step while the next is copied.
const COPY_STEP: u64 = 8 << 20;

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

fn sum_of(input: &dyn Input, pages: Range<u64>) -> Option<u32> {
    let mut buffer = vec![0; SUMMED_TOGETHER * PAGE];
    pages.clone().step_by(buffer.len()).try_fold(0, |sum, start| {
        let length = buffer.len().min((pages.end - start) as usize);
        input.read_at(start, &mut buffer[..length]).ok().map(|()| btree::extend_sum(sum, &buffer[..length]))
    })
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
    let kept_pages = PAGE as u64..kept;
    let sum = OnceLock::new();
    let add_up = || _ = sum.get_or_init(|| sum_of(input, kept_pages.clone()));
    pool::scope(|scope| {
        // Without a thread, which the system may refuse, it is only slower.
        let _ = (kept > COPY_STEP).then(|| scope.spawn(add_up));
        output.reserve(0..kept);
        kept_pages.clone().step_by(COPY_STEP as usize).try_for_each(|start| {
            check_interrupt().map_err(io::Error::other)?;
            let step = start..kept.min(start + COPY_STEP);
            output.copy_from(input, step.clone(), start).and_then(|()| output.settle(step))
        })
    })?;
    add_up();
    let Some(sum) = sum.into_inner().flatten() else { return Ok(None) };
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
