//! Reads the pieces of packs into columns.

use std::cell::RefCell;
use std::ops::Range;

use super::documents::{Documents, Piece};
use super::fetched::{Fetched, FetchedArray};
use super::fillers::{Ending, Fillers};
use crate::{Column, Result};

thread_local! {
    static FETCHED: RefCell<Fetched> = RefCell::default();
}

/// Adds a tensor of `length` to each column, for each pack.
pub(super) fn tokens(
    documents: &Documents,
    fillers: &[Fillers],
    packs: &[Vec<Piece>],
    length: usize,
    columns: &mut [Column],
) -> Result<()> {
    FETCHED.with_borrow_mut(|fetched| {
        let mut read = || {
            fetched.fetch(documents, packs)?;
            for (number, (column, fillers)) in columns.iter_mut().zip(fillers).enumerate() {
                let mut numbers = 0..;
                let size = fillers.packed.size();
                for pack in packs {
                    let mut rest = column.push(fillers.packed, &[length]);
                    for (piece, piece_number) in pack.iter().zip(&mut numbers) {
                        let out = rest.split_off_mut(..piece.length * size).expect("the pieces fit their pack");
                        copy(&fetched.array(documents, piece_number, number)?, piece, fillers, out)?;
                    }
                    rest.chunks_exact_mut(size).for_each(|element| element.copy_from_slice(&fillers.pad));
                }
            }
            Ok(())
        };
        let outcome = read();
        fetched.clear();
        outcome
    })
}

fn copy(array: &FetchedArray<'_>, piece: &Piece, fillers: &Fillers, out: &mut [u8]) -> mindrecord::Result<()> {
    let end = piece.start + piece.length;
    array.check_length(end - usize::from(!matches!(fillers.ending, Ending::Nothing)))?;
    let size = fillers.packed.size();
    let unpack = |elements: Range<usize>, out: &mut [u8]| {
        let stored_size = fillers.stored.size();
        array.unpack(elements.clone(), &mut out[..elements.len() * stored_size])?;
        widen(out, stored_size, size);
        mindrecord::Result::Ok(())
    };
    let stored = piece.start..end.min(array.count());
    let (tokens, ending) = out.split_at_mut(stored.len() * size);
    unpack(stored, tokens)?;
    if let Ending::Value(value) = &fillers.ending {
        ending.copy_from_slice(&value[..ending.len()]);
    } else if !ending.is_empty() {
        match (tokens.rchunks_exact(size).next(), array.count()) {
            (Some(last), _) => ending.copy_from_slice(last),
            (None, 0) => ending.copy_from_slice(&fillers.pad),
            (None, count) => unpack(count - 1..count, ending)?,
        }
        if let Ending::ValueUnlessIgnored(value) = &fillers.ending
            && *ending != *fillers.pad
        {
            ending.copy_from_slice(value);
        }
    }
    if fillers.masks_first {
        out[..size].copy_from_slice(&fillers.pad);
    }
    Ok(())
}

/// Spreads unsigned numbers of `from` bytes, which lie at the start, over elements of `to` bytes.
fn widen(bytes: &mut [u8], from: usize, to: usize) {
    for element in (0..if from < to { bytes.len() / to } else { 0 }).rev() {
        bytes.copy_within(element * from..(element + 1) * from, element * to);
        bytes[element * to + from..(element + 1) * to].fill(0);
    }
}

/// Fills in each token's position within its piece, and where each piece ends. Returns whether the pieces were too
/// many for that, so that the last ones were joined.
pub(super) fn borders(pack: &[Piece], positions: &mut [i32], ends: &mut [i32]) -> bool {
    let limit = positions.len();
    let segments = ends.len();
    let mut lengths = pack.iter().map(|piece| piece.length);
    let mut start = 0;
    for (number, entry) in ends.iter_mut().enumerate() {
        let own = lengths.next().map_or(limit, |length| limit.min(start + length));
        let end = if number + 1 == segments { limit } else { own };
        positions[start..end].iter_mut().zip(0..).for_each(|(position, count)| *position = count);
        *entry = end as i32;
        if end == limit {
            ends[number..].fill(limit as i32);
            return own < end;
        }
        start = end;
    }
    unreachable!("the last entry ends at the limit")
}
