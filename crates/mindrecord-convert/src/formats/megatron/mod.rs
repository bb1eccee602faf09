//! Megatron's corpora: tokens in a `.bin`, and in an `.idx` where its sequences and documents are.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use mindrecord::{Access, DType, FieldType};

use super::{FileProbe, Format, Sign, Storage, Tables};
use crate::error::{At, Error, Result};
use crate::io::files;
use crate::io::privacy::Privacy;
use crate::table::{self, Column, INPUT_IDS, LONGEST_ROW, Piece, PieceSink, Place, RowSink, Table, datum};
use crate::{ConvertOptions, Datum};

const MAGIC: &[u8] = b"MMIDIDX\0\0";
/// The magic, a version, a type, and the numbers of sequences and of document boundaries.
const HEADER: u64 = 34;

pub(super) struct Megatron;

impl Format for Megatron {
    fn name(&self) -> &'static str {
        "megatron"
    }

    fn storage(&self) -> Storage {
        Storage::Binary
    }

    fn probe_file(&self, file: &FileProbe<'_>) -> Option<Sign> {
        index_of(file.path).map(|_| Sign::Signature)
    }

    fn served_by(&self, name: &str) -> Option<String> {
        name.strip_suffix(".idx").map(|stem| format!("{stem}.bin"))
    }

    fn open(&self, paths: &[PathBuf], _: &ConvertOptions) -> Result<Tables> {
        paths.iter().try_for_each(|path| files::refuse_placeholder(&path.with_extension("bin")))?;
        MegatronTable::open(paths).map(super::boxed)
    }
}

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
    sections: [R; 3],
    next_sequence: u64,
    /// The boundaries and the documents that have not been read.
    boundaries_left: u64,
    documents_left: u64,
    /// The bytes of the sequences so far, and where the last of them in the `.bin` ends.
    listed: u64,
    farthest: u64,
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
            return Err(damaged("it is not a Megatron index of version 1"));
        }
        let code = usize::from(take::<1>(head)?[0]).wrapping_sub(1);
        let dtype = [UInt8, Int8, Int16, Int32, Int64, Float64, Float32, UInt16].get(code).copied();
        let dtype = dtype.ok_or_else(|| damaged("its type of token is unknown"))?;
        let sequences = u64::from_le_bytes(take(head)?);
        let boundaries = u64::from_le_bytes(take(head)?);
        if u128::from(HEADER) + 12 * u128::from(sequences) + 8 * u128::from(boundaries) > size.into() {
            return Err(damaged("it is shorter than its header says"));
        }
        let mut sections = [from(HEADER)?, from(HEADER + 4 * sequences)?, from(HEADER + 12 * sequences)?];
        if boundaries == 0 || take::<8>(&mut sections[2])? != [0; 8] {
            return Err(damaged("its first document does not start at the first sequence"));
        }
        // Sequences after the last boundary are a document that was never ended.
        let last = u64::from_le_bytes(take(&mut from(HEADER + 12 * sequences + 8 * (boundaries - 1))?)?);
        let documents = boundaries - 1 + u64::from(last < sequences);
        Ok(Self {
            dtype,
            documents,
            sequences,
            sections,
            next_sequence: 0,
            boundaries_left: boundaries - 1,
            documents_left: documents,
            listed: 0,
            farthest: 0,
        })
    }

    /// Where the next document lies in a `.bin` of this size. That is one range, unless its sequences lie apart.
    pub fn next(&mut self, size: u64) -> io::Result<Option<Vec<Range<u64>>>> {
        let Some(left) = self.documents_left.checked_sub(1) else {
            let covered = self.listed.min(self.farthest);
            if covered < size {
                return Err(damaged(&format!("it covers only {covered} of the {size} bytes of its .bin")));
            }
            return Ok(None);
        };
        let [lengths, offsets, boundaries] = &mut self.sections;
        let end = if self.boundaries_left > 0 { u64::from_le_bytes(take(boundaries)?) } else { self.sequences };
        if !(self.next_sequence..=self.sequences).contains(&end) {
            return Err(damaged("its documents are out of order"));
        }
        self.documents_left = left;
        self.boundaries_left = self.boundaries_left.saturating_sub(1);
        let mut spans: Vec<Range<u64>> = Vec::new();
        for _ in std::mem::replace(&mut self.next_sequence, end)..end {
            let length = u64::from(u32::from_le_bytes(take(lengths)?)) * self.dtype.size() as u64;
            let start = u64::from_le_bytes(take(offsets)?);
            let end = start.checked_add(length).filter(|&end| end <= size);
            let end = end.ok_or_else(|| damaged("it lists tokens past the end of its .bin"))?;
            self.listed = self.listed.saturating_add(length);
            self.farthest = self.farthest.max(end);
            match spans.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => spans.push(start..end),
            }
        }
        Ok(Some(spans))
    }
}

/// What preprocessing scripts write a pair of files for, beside one another, such as `chat_packed_labels_document`.
const COLUMNS: [&str; 6] = [INPUT_IDS, "labels", "attention_mask", "position_ids", "loss_mask", "token_type_ids"];

/// The corpus that an index belongs to, and its column there.
fn corpus_and_column(index: &Path) -> (PathBuf, String) {
    let name = files::name(&index.with_extension(""));
    let stem = ["_document", "_sentence"].iter().find_map(|level| name.strip_suffix(level)).unwrap_or(&name);
    // Pairs for preference training have each column twice.
    let columns = ["chosen_", "rejected_", ""].iter().flat_map(|side| COLUMNS.map(|column| format!("{side}{column}")));
    for column in columns {
        if let Some(corpus) = stem.strip_suffix(&column).filter(|corpus| !corpus.ends_with(char::is_alphanumeric)) {
            return (index.with_file_name(format!("{corpus}*{}", &name[stem.len()..])), column);
        }
    }
    (index.into(), INPUT_IDS.into())
}

/// A `.bin` and its `.idx`.
struct Pair {
    index: PathBuf,
    tokens: PathBuf,
    stored: DType,
    documents: u64,
}

/// Where a document lies in each column's `.bin`.
type Document = Vec<Vec<Range<u64>>>;

struct MegatronTable {
    name: String,
    columns: Vec<Column>,
    /// One for each column.
    pairs: Vec<Pair>,
}

fn open_index(path: &Path) -> Result<Index<BufReader<File>>> {
    let from =
        |offset| File::open(path).and_then(|mut file| file.seek(SeekFrom::Start(offset)).map(|_| BufReader::new(file)));
    Index::new(files::size(path), from).at(path)
}

impl Pair {
    fn open(index: PathBuf) -> Result<Self> {
        let Index { dtype, documents, .. } = open_index(&index)?;
        let tokens = index.with_extension("bin");
        if !tokens.is_file() {
            let reason = format!("its tokens are missing; put {} beside it", files::name(&tokens));
            return Err(Error::input(index.display(), reason));
        }
        Ok(Self { index, tokens, stored: dtype, documents })
    }

    fn read(&self, file: &File, spans: &[Range<u64>]) -> Result<Datum<'static>> {
        let mut bytes = Vec::with_capacity(length(spans));
        for span in spans {
            let start = bytes.len();
            bytes.resize(start + (span.end - span.start) as usize, 0);
            mindrecord_os::read_at(file, span.start, &mut bytes[start..]).at(&self.tokens)?;
        }
        Ok(datum::view(self.stored, &[bytes.len() / self.stored.size()], bytes).into())
    }
}

impl MegatronTable {
    /// A table for each corpus among the paths, with the position of its first path.
    pub fn open(paths: &[PathBuf]) -> Result<Vec<(usize, Self)>> {
        let mut tables: Vec<(usize, Self)> = Vec::new();
        let mut latest_of_corpus = HashMap::<PathBuf, usize>::new();
        for (position, path) in paths.iter().enumerate() {
            let index = index_of(path).ok_or_else(|| {
                Error::input(path.display(), "it has no Megatron index; put the .idx beside the .bin")
            })?;
            let (corpus, name) = corpus_and_column(&index);
            let pair = Pair::open(index)?;
            let lacks_column = |&at: &usize| tables[at].1.columns.iter().all(|column| column.name != name);
            let at = latest_of_corpus.get(&corpus).copied().filter(lacks_column).unwrap_or(tables.len());
            if at == tables.len() {
                let table = Self { name: pair.tokens.display().to_string(), columns: Vec::new(), pairs: Vec::new() };
                tables.push((position, table));
                latest_of_corpus.insert(corpus, at);
            }
            tables[at].1.add(name, pair)?;
        }
        Ok(tables)
    }

    fn add(&mut self, name: String, pair: Pair) -> Result<()> {
        if let Some(first) = self.pairs.first().filter(|first| first.documents != pair.documents) {
            let reason = format!(
                "it has {} documents, but {}, another column of the same rows, has {}; make the files again",
                pair.documents, self.name, first.documents
            );
            return Err(Error::input(pair.tokens.display(), reason));
        }
        // Narrow integers become int32, as those of a tokenizer are.
        let dtype = if pair.stored.size() < 4 { DType::Int32 } else { pair.stored };
        self.columns.push(Column::field(name, FieldType::Array(dtype, vec![-1])));
        self.pairs.push(pair);
        Ok(())
    }

    fn scan(&self, documents: &[Document], first: u64, sink: &mut dyn RowSink) -> Result<()> {
        let slots = table::declare(sink, &self.columns)?;
        let open = |pair: &Pair| File::open(&pair.tokens).at(&pair.tokens);
        let files = self.pairs.iter().map(open).collect::<Result<Vec<_>>>()?;
        for (number, document) in (first..).zip(documents) {
            let place = Place { file: &self.name, unit: "document", number };
            if size_of_document(document) > LONGEST_ROW {
                sink.bad_row(Error::input(place, "it is over 256 MiB, the limit for one row"))?;
                continue;
            }
            let cells = self.pairs.iter().zip(&files).zip(document).map(|((pair, file), spans)| pair.read(file, spans));
            table::emit(sink, place, &slots, cells.collect::<Result<Vec<_>>>()?)?;
        }
        Ok(())
    }
}

fn size_of_document(document: &Document) -> usize {
    document.iter().map(|spans| length(spans)).sum()
}

fn length(spans: &[Range<u64>]) -> usize {
    spans.iter().fold(0u32, |sum, span| sum.saturating_add((span.end - span.start).try_into().unwrap_or(u32::MAX)))
        as usize
}

impl Table for MegatronTable {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn access(&self) -> Result<Access> {
        Ok(Privacy::of(self.pairs.iter().flat_map(|pair| [&pair.index, &pair.tokens]), &self.pairs[0].index))
    }

    fn size(&self) -> u64 {
        self.pairs.iter().map(|pair| files::size(&pair.tokens)).sum()
    }

    fn declare_if_known(&self, sink: &mut dyn RowSink) -> Result<Option<u64>> {
        let is_known = !sink.reading().options.skip_bad;
        is_known.then(|| table::declare(sink, &self.columns).map(|_| self.pairs[0].documents)).transpose()
    }

    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
        let open = |pair: &'a Pair| Ok((&pair.index, open_index(&pair.index)?, files::size(&pair.tokens)));
        let mut indexes = self.pairs.iter().map(open).collect::<Result<Vec<_>>>()?;
        table::in_runs(
            || {
                // Every index is asked, also at the end, where it checks that it has covered its `.bin`.
                let spans = indexes.iter_mut().map(|(path, index, size)| index.next(*size).at(path));
                Ok(spans.collect::<Result<Vec<_>>>()?.into_iter().collect())
            },
            size_of_document,
            |documents, bytes, first| {
                pieces.push(Piece::new(bytes as u64, bytes, move |sink| self.scan(&documents, first, sink)))
            },
        )
    }
}
