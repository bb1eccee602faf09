//! Megatron's corpora: tokens in a `.bin`, and in an `.idx` where its sequences and documents are.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use mindrecord::{DType, FieldType};

use crate::error::{At, Error, Result};
use crate::table::{self, Column, LONGEST_ROW, Piece, Pieces, Place, Sink, Table};
use crate::{Datum, datum, files, tokens};

const MAGIC: &[u8] = b"MMIDIDX\0\0";
/// The magic, a version, a type, and the numbers of sequences and of document boundaries.
const HEADER: u64 = 34;

fn with_ending(stem: &Path, ending: &str) -> PathBuf {
    let mut name = stem.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// The index of the corpus that a path names by either file, or by what their names share.
pub(crate) fn index_of(path: &Path) -> Option<PathBuf> {
    let stem = if ["bin", "idx"].contains(&&*files::extension(path)) { &path.with_extension("") } else { path };
    let index = with_ending(stem, ".idx");
    let is_named = stem != path || !path.exists();
    (is_named && index.is_file() && files::head(&index, MAGIC.len()).is_ok_and(|head| head == MAGIC)).then_some(index)
}

/// Reads an index in order: the lengths of the sequences, their offsets, and the first sequence of each document.
pub(crate) struct Index<R> {
    pub dtype: DType,
    pub documents: u64,
    sequences: u64,
    parts: [R; 3],
    next_sequence: u64,
    /// The boundaries and the documents that have not been read.
    boundaries_left: u64,
    documents_left: u64,
}

fn take<const N: usize>(reader: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).map(|()| bytes)
}

fn damaged(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

impl<R: Read> Index<R> {
    /// `from` gives a reader from an offset of the index, which has `size` bytes.
    pub fn new(size: u64, from: impl Fn(u64) -> io::Result<R>) -> io::Result<Self> {
        use DType::*;
        let head = &mut from(0)?;
        if take::<9>(head)? != MAGIC || u64::from_le_bytes(take(head)?) != 1 {
            return Err(damaged("it is no index of Megatron's in version 1"));
        }
        let code = usize::from(take::<1>(head)?[0]).wrapping_sub(1);
        let dtype = [UInt8, Int8, Int16, Int32, Int64, Float64, Float32, UInt16].get(code).copied();
        let dtype = dtype.ok_or_else(|| damaged("its type of token is unknown"))?;
        let (sequences, boundaries) = (u64::from_le_bytes(take(head)?), u64::from_le_bytes(take(head)?));
        if u128::from(HEADER) + 12 * u128::from(sequences) + 8 * u128::from(boundaries) > size.into() {
            return Err(damaged("it is shorter than its header says"));
        }
        let mut parts = [from(HEADER)?, from(HEADER + 4 * sequences)?, from(HEADER + 12 * sequences)?];
        if boundaries == 0 || take::<8>(&mut parts[2])? != [0; 8] {
            return Err(damaged("its first document does not start at the first sequence"));
        }
        // Sequences after the last boundary are a document that was never ended.
        let last = u64::from_le_bytes(take(&mut from(HEADER + 12 * sequences + 8 * (boundaries - 1))?)?);
        let documents = boundaries - 1 + u64::from(last < sequences);
        let (boundaries_left, documents_left) = (boundaries - 1, documents);
        Ok(Self { dtype, documents, sequences, parts, next_sequence: 0, boundaries_left, documents_left })
    }

    /// Where the next document lies in a `.bin` of this size. That is one range, unless its sequences lie apart.
    pub fn next(&mut self, size: u64) -> io::Result<Option<Vec<Range<u64>>>> {
        let Some(left) = self.documents_left.checked_sub(1) else { return Ok(None) };
        let [lengths, offsets, boundaries] = &mut self.parts;
        let end = if self.boundaries_left > 0 { u64::from_le_bytes(take(boundaries)?) } else { self.sequences };
        if !(self.next_sequence..=self.sequences).contains(&end) {
            return Err(damaged("its documents are out of order"));
        }
        (self.documents_left, self.boundaries_left) = (left, self.boundaries_left.saturating_sub(1));
        let mut spans: Vec<Range<u64>> = Vec::new();
        for _ in std::mem::replace(&mut self.next_sequence, end)..end {
            let length = u64::from(u32::from_le_bytes(take(lengths)?)) * self.dtype.size() as u64;
            let start = u64::from_le_bytes(take(offsets)?);
            let end = start.checked_add(length).filter(|&end| end <= size);
            let end = end.ok_or_else(|| damaged("it lists tokens past the end of its .bin"))?;
            match spans.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => spans.push(start..end),
            }
        }
        Ok(Some(spans))
    }
}

pub(crate) struct MegatronTable {
    index: PathBuf,
    tokens: PathBuf,
    name: String,
    stored: DType,
    /// Narrow integers become int32, as those of a tokenizer are.
    kind: FieldType,
    documents: u64,
}

fn open_index(path: &Path) -> Result<Index<BufReader<File>>> {
    let from =
        |offset| File::open(path).and_then(|mut file| file.seek(SeekFrom::Start(offset)).map(|_| BufReader::new(file)));
    Index::new(files::size(path), from).at(path)
}

impl MegatronTable {
    pub fn open(path: &Path) -> Result<Self> {
        let index = index_of(path).ok_or_else(|| {
            Error::input(path.display(), "there is no index of Megatron's for it; put the .idx beside the .bin")
        })?;
        let (tokens, Index { dtype, documents, .. }) = (index.with_extension("bin"), open_index(&index)?);
        if !tokens.is_file() {
            return Err(Error::input(
                index.display(),
                format!("its tokens are missing; put {} beside it", files::name(&tokens)),
            ));
        }
        let kind = FieldType::Array(if dtype.size() < 4 { DType::Int32 } else { dtype }, vec![-1]);
        Ok(Self { name: tokens.display().to_string(), index, tokens, stored: dtype, kind, documents })
    }

    fn declare(&self, sink: &mut dyn Sink) -> Result<Vec<Option<usize>>> {
        table::declare(sink, &[Column::field(tokens::COLUMN, self.kind.clone())])
    }

    fn scan(&self, documents: &[Vec<Range<u64>>], first: u64, sink: &mut dyn Sink) -> Result<()> {
        let (slots, file, mut bytes) = (self.declare(sink)?, File::open(&self.tokens).at(&self.tokens)?, Vec::new());
        for (number, spans) in (first..).zip(documents) {
            let place = Place { file: &self.name, unit: "document", number };
            if length(spans) > LONGEST_ROW {
                sink.bad_row(Error::input(place, "it is over 256 MiB, which no page holds"))?;
                continue;
            }
            bytes.clear();
            for span in spans {
                let start = bytes.len();
                bytes.resize(start + (span.end - span.start) as usize, 0);
                mindrecord_os::read_at(&file, span.start, &mut bytes[start..]).at(&self.tokens)?;
            }
            let ids = datum::view(self.stored, &[bytes.len() / self.stored.size()], &bytes[..]);
            table::emit(sink, place, &slots, [Datum::from(ids)])?;
        }
        Ok(())
    }
}

fn length(spans: &[Range<u64>]) -> usize {
    spans.iter().fold(0u32, |sum, span| sum.saturating_add((span.end - span.start).try_into().unwrap_or(u32::MAX)))
        as usize
}

impl Table for MegatronTable {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn size(&self) -> u64 {
        files::size(&self.tokens)
    }

    fn outline(&self, sink: &mut dyn Sink) -> Result<Option<u64>> {
        let is_known = !sink.reading().options.skip_bad;
        is_known.then(|| self.declare(sink).map(|_| self.documents)).transpose()
    }

    fn cut<'a>(&'a self, pieces: &mut dyn Pieces<'a>) -> Result<()> {
        let (mut index, size) = (open_index(&self.index)?, self.size());
        table::in_runs(
            || index.next(size).at(&self.index),
            |spans| length(spans),
            |documents, bytes, first| {
                pieces.push(Piece::new(bytes as u64, bytes, move |sink| self.scan(&documents, first, sink)))
            },
        )
    }
}
