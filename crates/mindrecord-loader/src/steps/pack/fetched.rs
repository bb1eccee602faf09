//! Fetches the rows that some packs are cut from. Of a long row that has been read before, it fetches only the piece.

use std::ops::Range;
use std::sync::Arc;

use mindrecord::{ArrayIndex, ArrayParts, Cell, Reader, Records, Result, StoredArray};

use super::documents::{Documents, Piece};
use crate::exec::RowCache;

/// A row with fewer elements, or less than twice those of its piece, is read whole each time.
const LONG_ROW: usize = 8192;

/// For a long row, the index of each packed column. This much memory serves for 16 billion tokens.
pub(super) type Indexes = RowCache<[ArrayIndex], { 256 << 20 }>;

#[derive(Default)]
pub(super) struct Fetched {
    corpora: Vec<FetchedOfCorpus>,
    /// For each piece: its corpus, and where it is in what was fetched of that.
    places: Vec<(usize, Place)>,
}

#[derive(Default)]
struct FetchedOfCorpus {
    rows: Vec<u64>,
    records: Records,
    /// The elements that are wanted of long rows.
    pieces: Vec<(Arc<[ArrayIndex]>, Range<usize>)>,
    parts: ArrayParts,
}

#[derive(Clone, Copy)]
enum Place {
    Row(usize),
    Part(usize),
}

/// One column of the row that a piece is cut from.
pub(super) enum FetchedArray<'a> {
    Whole { records: &'a Records, row: usize, array: StoredArray<'a> },
    Part { reader: &'a Reader, parts: &'a ArrayParts, number: usize, index: &'a ArrayIndex },
}

impl Fetched {
    pub fn fetch(&mut self, documents: &Documents, packs: &[Vec<Piece>]) -> Result<()> {
        self.corpora.resize_with(self.corpora.len().max(documents.corpora.len()), Default::default);
        if !self.try_fetch(documents, packs, true)? {
            // A file has changed, and its rows' own checksums tell how.
            self.clear();
            self.try_fetch(documents, packs, false)?;
        }
        Ok(())
    }

    /// Returns whether the parts were as their indexes say.
    fn try_fetch(&mut self, documents: &Documents, packs: &[Vec<Piece>], uses_indexes: bool) -> Result<bool> {
        let mut to_index = Vec::new();
        for pack in packs {
            for (number, piece) in pack.iter().enumerate() {
                let (corpus, row) = documents.locate(piece.row);
                let fetched = &mut self.corpora[corpus];
                let may_be_cut = number == 0 || number + 1 == pack.len();
                let indexes = (may_be_cut && uses_indexes).then(|| documents.indexes.get((corpus, row))).flatten();
                let end = piece.start + piece.length;
                if let Some(indexes) = indexes.filter(|indexes| end <= indexes[0].count() + 1) {
                    // A piece may be the end token alone, for which the last element is needed.
                    let count = indexes[0].count();
                    self.places.push((corpus, Place::Part(fetched.pieces.len())));
                    fetched.pieces.push((indexes, piece.start.min(count - 1)..end.min(count)));
                    continue;
                }
                if fetched.rows.last() != Some(&row) {
                    fetched.rows.push(row);
                    to_index.extend(may_be_cut.then_some((self.places.len(), row, piece.length)));
                }
                self.places.push((corpus, Place::Row(fetched.rows.len() - 1)));
            }
        }
        for (corpus, fetched) in documents.corpora.iter().zip(&mut self.corpora) {
            corpus.reader.fetch(&fetched.rows, &mut fetched.records)?;
            let of_piece = fetched
                .pieces
                .iter()
                .flat_map(|(indexes, elements)| indexes.iter().map(move |index| (index, elements.clone())));
            let wanted: Vec<_> = of_piece.collect();
            if !wanted.is_empty() && !corpus.reader.fetch_parts(&wanted, &mut fetched.parts)? {
                return Ok(false);
            }
        }
        to_index.into_iter().try_for_each(|(piece, row, length)| self.index(documents, piece, row, length))?;
        Ok(true)
    }

    /// Keeps the index of the row that a piece of this length is cut from, if it is long.
    fn index(&self, documents: &Documents, piece: usize, row: u64, length: usize) -> Result<()> {
        let mut indexes = Vec::new();
        for column in 0..documents.types.len() {
            let FetchedArray::Whole { records, row, array } = self.array(documents, piece, column)? else { break };
            let is_like_first = indexes.first().is_none_or(|first: &ArrayIndex| first.count() == array.count());
            if array.count() < LONG_ROW.max(2 * length) || !is_like_first || !documents.indexes.has_room() {
                break;
            }
            indexes.extend(records.index_array(row, &array));
        }
        if indexes.len() == documents.types.len() {
            let bytes = indexes.iter().map(ArrayIndex::memory).sum();
            documents.indexes.put((self.places[piece].0, row), indexes.into(), bytes);
        }
        Ok(())
    }

    /// A packed column of a piece, which are both given by their numbers.
    pub fn array<'a>(&'a self, documents: &'a Documents, piece: usize, column: usize) -> Result<FetchedArray<'a>> {
        let (corpus, place) = self.places[piece];
        let FetchedOfCorpus { records, pieces, parts, .. } = &self.corpora[corpus];
        let corpus = &documents.corpora[corpus];
        let row = match place {
            Place::Row(row) => row,
            Place::Part(part) => {
                let indexes = &pieces[part].0;
                let number = part * indexes.len() + column;
                return Ok(FetchedArray::Part { reader: &corpus.reader, parts, number, index: &indexes[column] });
            }
        };
        let mut found = None;
        records.decode(row, |position, cell| {
            if let (Cell::Array(array), true) = (cell, position == corpus.fields[column]) {
                found = Some(array);
            }
        })?;
        found.map(|array| FetchedArray::Whole { records, row, array }).ok_or_else(|| records.damaged(row, TOO_SHORT))
    }

    /// Lets go of the files, but keeps the memory.
    pub fn clear(&mut self) {
        self.places.clear();
        for fetched in &mut self.corpora {
            fetched.rows.clear();
            fetched.records.clear();
            fetched.pieces.clear();
        }
    }
}

const TOO_SHORT: &str = "it is shorter than its stored length; repair the dataset";

impl FetchedArray<'_> {
    /// The elements of the whole row.
    pub fn count(&self) -> usize {
        match self {
            Self::Whole { array, .. } => array.count(),
            Self::Part { index, .. } => index.count(),
        }
    }

    pub fn check_length(&self, least: usize) -> Result<()> {
        match self {
            Self::Whole { records, row, array } if array.count() < least => Err(records.damaged(*row, TOO_SHORT)),
            Self::Part { reader, index, .. } if index.count() < least => Err(reader.damaged_array(index, TOO_SHORT)),
            _ => Ok(()),
        }
    }

    pub fn unpack(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        match *self {
            _ if elements.is_empty() => Ok(()),
            Self::Whole { records, row, ref array } => records.unpack_part(row, array, elements, out),
            Self::Part { reader, parts, number, index } => reader.unpack_part(parts, number, index, elements, out),
        }
    }
}
