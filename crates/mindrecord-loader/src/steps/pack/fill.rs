//! Reads the pieces of packs into columns.

use std::cell::RefCell;

use mindrecord::{Cell, DType, Records};

use super::documents::{Documents, Piece};
use crate::mind::write_number;
use crate::{Column, Error, Result};

thread_local! {
    /// For each corpus.
    static RECORDS: RefCell<Vec<Records>> = RefCell::default();
}

/// What is put into one packed column besides its rows, each as an element's bytes.
pub(super) struct Extras {
    pub pad: Vec<u8>,
    pub eos: Option<Vec<u8>>,
    pub masks_first: bool,
}

/// A number as an element of a column.
pub(super) fn element(number: f64, dtype: DType, column: &str) -> Result<Vec<u8>> {
    let (mut bytes, range) = (vec![0; dtype.size()], f64::from(u32::MAX) + 1.0);
    let (least, most) = match dtype {
        DType::Bool => (0.0, 2.0),
        DType::UInt8 | DType::UInt16 | DType::UInt32 => (0.0, 256f64.powi(dtype.size() as i32)),
        _ if dtype.size() < 8 => (-(256f64.powi(dtype.size() as i32) / 2.0), 256f64.powi(dtype.size() as i32) / 2.0),
        // Beyond this a float stands for several integers.
        _ => (-range * f64::from(1 << 21), range * f64::from(1 << 21)),
    };
    if !(dtype.is_float() || ((least..most).contains(&number) && number.fract() == 0.0)) {
        return Err(Error::Plan(format!(
            "column {column:?} holds {dtype}, which has no value {number}; choose another, or store a wider type"
        )));
    }
    write_number(if dtype.is_float() { Cell::Float(number) } else { Cell::Int(number as i64) }, dtype, &mut bytes);
    Ok(bytes)
}

/// Adds a tensor of `length` to each column, for each pack.
pub(super) fn tokens(
    documents: &Documents,
    extras: &[Extras],
    packs: &[Vec<Piece>],
    length: usize,
    columns: &mut [Column],
) -> Result<()> {
    let mut rows = vec![Vec::new(); documents.corpora.len()];
    let place = |piece: &Piece| {
        let (corpus, row) = documents.locate(piece.row);
        if rows[corpus].last() != Some(&row) {
            rows[corpus].push(row);
        }
        (corpus, rows[corpus].len() - 1)
    };
    let places: Vec<(usize, usize)> = packs.iter().flatten().map(place).collect();
    RECORDS.with_borrow_mut(|records| {
        records.resize_with(records.len().max(rows.len()), Records::default);
        let mut read = || {
            for ((corpus, rows), records) in documents.corpora.iter().zip(&rows).zip(&mut *records) {
                corpus.reader.fetch(rows, records)?;
            }
            for (number, (column, extras)) in columns.iter_mut().zip(extras).enumerate() {
                let (mut places, size) = (places.iter(), extras.pad.len());
                for pack in packs {
                    let mut rest = column.push(documents.types[number], &[length]);
                    for (piece, &(corpus, row)) in pack.iter().zip(&mut places) {
                        let out = rest.split_off_mut(..piece.length * size).expect("the pieces fit their pack");
                        copy(&records[corpus], row, documents.corpora[corpus].fields[number], piece, extras, out)?;
                    }
                    rest.chunks_exact_mut(size).for_each(|element| element.copy_from_slice(&extras.pad));
                }
            }
            Ok(())
        };
        let outcome = read();
        records.iter_mut().for_each(Records::clear);
        outcome
    })
}

fn copy(
    records: &Records,
    row: usize,
    field: usize,
    piece: &Piece,
    extras: &Extras,
    out: &mut [u8],
) -> mindrecord::Result<()> {
    let mut found = None;
    records.decode(row, |position, cell| {
        if let (Cell::Array(array), true) = (cell, position == field) {
            found = Some(array);
        }
    })?;
    let (end, size) = (piece.start + piece.length, extras.pad.len());
    let array = found.filter(|array| end <= array.count() + usize::from(extras.eos.is_some()));
    let array =
        array.ok_or_else(|| records.damaged(row, "it is shorter than its stored length; repair the dataset"))?;
    let part = piece.start..end.min(array.count());
    let (tokens, last) = out.split_at_mut(part.len() * size);
    records.unpack_part(row, &array, part, tokens)?;
    if let Some(eos) = extras.eos.as_ref().filter(|_| !last.is_empty()) {
        last.copy_from_slice(eos);
    }
    if extras.masks_first {
        out[..size].copy_from_slice(&extras.pad);
    }
    Ok(())
}

/// Fills in each token's position within its piece, and where each piece ends. Returns whether pieces were joined.
pub(super) fn borders(pack: &[Piece], positions: &mut [i32], ends: &mut [i32]) -> bool {
    let (limit, segments) = (positions.len(), ends.len());
    let (mut start, mut lengths, mut is_joined) = (0, pack.iter().map(|piece| piece.length), false);
    for (number, slot) in ends.iter_mut().enumerate() {
        let own = lengths.next().map_or(limit, |length| limit.min(start + length));
        let end = if number + 1 == segments { limit } else { own };
        positions[start..end].iter_mut().zip(0..).for_each(|(position, count)| *position = count);
        (*slot, start, is_joined) = (end as i32, end, own < end);
    }
    is_joined
}
