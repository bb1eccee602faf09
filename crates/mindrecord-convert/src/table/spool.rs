//! Keeps rows that can be had only once, so that their types can be decided from all of them.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use mindrecord::{Array, DType, FieldType, Shape, Value, pool};
use tempfile::SpooledTempFile;

use crate::error::{At, Error, Result};

use crate::io::files;
use crate::io::scratch::scratch_file;
use crate::table::datum;
use crate::table::flatten::{Members, NamedRows};
use crate::table::{self, Column, Piece, PieceSink, Place, RowSink, Table, changed};
use crate::{ConvertOptions, Datum, Notation};

/// What messages call rows that have no file.
pub(crate) const NAME: &str = "data";
pub(crate) const IN_MEMORY: usize = 32 << 20;

/// Rows collected for [`Conversion::of_rows`](crate::Conversion::of_rows).
///
/// Beyond 32 MiB they wait in a nameless file beside the destination, unless that is to be encrypted.
pub struct RowSpool {
    file: BufWriter<SpooledTempFile>,
    folder: PathBuf,
    entry: Vec<u8>,
}

impl RowSpool {
    /// An empty spool for a conversion to `destination`.
    pub fn new(destination: impl AsRef<Path>, options: &ConvertOptions) -> Self {
        let (file, folder) = scratch_file(destination.as_ref(), options, IN_MEMORY);
        Self { file: BufWriter::with_capacity(files::BUFFER, file), folder, entry: Vec::new() }
    }

    /// Adds a row. A column that it lacks counts as missing there.
    pub fn push_row(&mut self, row: &[(Cow<'_, str>, Datum<'_>)]) -> Result<()> {
        self.push(false, row)
    }

    /// Adds many rows. Each column is a list or an array, with one item for each row.
    pub fn push_columns(&mut self, columns: &[(Cow<'_, str>, Datum<'_>)]) -> Result<()> {
        if columns.iter().any(|(_, column)| length(column).is_none() || length(column) != length(&columns[0].1)) {
            let lengths: Vec<_> = columns.iter().map(|(name, column)| (name, length(column).unwrap_or(0))).collect();
            return Err(Error::Usage(format!(
                "the columns must be lists or arrays of one length, but have {lengths:?}"
            )));
        }
        self.push(true, columns)
    }

    fn push(&mut self, is_columns: bool, members: &[(Cow<'_, str>, Datum<'_>)]) -> Result<()> {
        self.entry.clear();
        let rows = if is_columns { members.first().and_then(|(_, column)| length(column)).unwrap_or(0) } else { 1 };
        encode_members(members, &mut self.entry);
        let head: Head = [self.entry.len(), rows, is_columns.into()];
        self.file.write_all(bytemuck::bytes_of(&head)).and_then(|()| self.file.write_all(&self.entry)).at(&self.folder)
    }

    fn finish(self) -> Result<SharedFile> {
        let mut file = self.file.into_inner().map_err(io::IntoInnerError::into_error).at(&self.folder)?;
        let size = file.stream_position().at(&self.folder)?;
        Ok(SharedFile { file: Arc::new(Mutex::new(file)), size, position: 0 })
    }

    pub(crate) fn into_table(self) -> Result<impl Table> {
        self.finish().map(RowTable)
    }

    /// Keeps the bytes that `write` gives it, in place of rows.
    #[cfg(feature = "arrow")]
    pub(crate) fn keep_bytes(mut self, write: impl FnOnce(&mut dyn Write, &Path) -> Result<()>) -> Result<SharedFile> {
        write(&mut self.file, &self.folder)?;
        self.finish()
    }
}

/// What comes before an entry: its bytes, its rows, and whether it holds them as columns.
type Head = [usize; 3];

/// A finished spool, which several readers can read at once.
#[derive(Clone)]
pub(crate) struct SharedFile {
    file: Arc<Mutex<SpooledTempFile>>,
    pub size: u64,
    position: u64,
}

impl SharedFile {
    pub fn reader(&self) -> BufReader<Self> {
        BufReader::with_capacity(files::BUFFER, self.clone())
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = pool::lock(&self.file);
        file.seek(SeekFrom::Start(self.position))?;
        file.read(buffer).inspect(|&count| self.position += count as u64)
    }
}

fn length(column: &Datum<'_>) -> Option<usize> {
    match column {
        Datum::List(items) => Some(items.len()),
        Datum::Value(Value::Array(array)) => array.shape().first().copied(),
        _ => None,
    }
}

fn item<'a>(column: &'a Datum<'_>, row: usize) -> Datum<'a> {
    match column {
        Datum::Value(Value::Array(array)) => {
            let size = array.bytes().len() / array.shape()[0];
            datum::view(array.dtype(), &array.shape()[1..], &array.bytes()[row * size..][..size]).into()
        }
        Datum::List(items) => items[row].borrowed(),
        _ => unreachable!("push_columns takes only lists and arrays"),
    }
}

/// An array without rows still has a type.
fn empty_column(name: &str, column: &Datum<'_>) -> Column {
    let Datum::Value(Value::Array(array)) = column else { return Column::named(name) };
    let kind = match &array.shape()[1..] {
        [] => FieldType::Number(array.dtype()),
        shape => FieldType::Array(array.dtype(), shape.iter().map(|&axis| axis as i64).collect()),
    };
    Column { kind: Some(kind), ..Column::named(name) }
}

struct RowTable(SharedFile);

impl Table for RowTable {
    fn name(&self) -> String {
        NAME.into()
    }

    fn is_sparse(&self) -> bool {
        true
    }

    fn size(&self) -> u64 {
        self.0.size
    }

    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
        let mut file = self.0.reader();
        let mut first = 0;
        let mut next = || -> io::Result<_> {
            if file.fill_buf()?.is_empty() {
                return Ok(None);
            }
            let mut head = Head::default();
            file.read_exact(bytemuck::bytes_of_mut(&mut head))?;
            let mut entry = vec![0; head[0]];
            file.read_exact(&mut entry).map(|()| Some((head, entry)))
        };
        table::in_runs(
            || next().at(NAME.as_ref()),
            |(_, entry)| entry.len(),
            |entries, bytes, _| {
                let place = Place::row(NAME, first);
                first += entries.iter().map(|([_, rows, _], _)| *rows as u64).sum::<u64>();
                pieces.push(Piece::new(bytes as u64, bytes, move |sink| scan(&entries, place, sink)))
            },
        )
    }
}

fn scan(entries: &[(Head, Vec<u8>)], mut place: Place<'_>, sink: &mut dyn RowSink) -> Result<()> {
    let mut named = NamedRows::default();
    for &([_, rows, is_columns], ref entry) in entries {
        let members = Decoder(entry).members().ok_or_else(|| changed(NAME))?;
        if is_columns == 0 {
            named.emit(sink, place, members, &mut Vec::new())?;
            place.number += 1;
            continue;
        } else if rows == 0 {
            table::declare(sink, &Vec::from_iter(members.iter().map(|(name, column)| empty_column(name, column))))?;
        }
        let mut cells = Vec::new();
        for row in 0..rows {
            named.emit(
                sink,
                place,
                members.iter().map(|(name, column)| (Cow::from(&**name), item(column, row))),
                &mut cells,
            )?;
            place.number += 1;
        }
    }
    Ok(())
}

const NOTATIONS: [Notation; 3] = [Notation::Plain, Notation::Point, Notation::Comma];

/// Every part of an entry starts with a tag and a word, which is a number's bits or a count.
fn put(out: &mut Vec<u8>, tag: u8, word: u64) {
    out.push(tag);
    out.extend(word.to_ne_bytes());
}

fn put_bytes(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    put(out, tag, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

fn encode_members(members: &[(Cow<'_, str>, Datum<'_>)], out: &mut Vec<u8>) {
    put(out, b'{', members.len() as u64);
    for (name, datum) in members {
        put_bytes(out, b's', name.as_bytes());
        encode(datum, out);
    }
}

fn encode(datum: &Datum<'_>, out: &mut Vec<u8>) {
    match datum {
        Datum::Null => put(out, b'n', 0),
        Datum::Value(Value::Bool(truth)) => put(out, b't', (*truth).into()),
        Datum::Value(Value::Int(integer)) => put(out, b'i', *integer as u64),
        Datum::Value(Value::Float(float)) => put(out, b'f', float.to_bits()),
        Datum::Value(Value::Str(text)) => put_bytes(out, b's', text.as_bytes()),
        Datum::Value(Value::Bytes(bytes)) => put_bytes(out, b'b', bytes),
        Datum::Value(Value::Array(array)) => {
            put(out, b'a', array.shape().len() as u64);
            array.shape().iter().for_each(|&axis| put(out, 0, axis as u64));
            put_bytes(out, array.dtype() as u8, array.bytes());
        }
        Datum::Text(text, notation) => put_bytes(out, *notation as u8, text.as_bytes()),
        Datum::Decimal(digits) => put_bytes(out, b'd', digits.as_bytes()),
        Datum::List(items) => {
            put(out, b'[', items.len() as u64);
            items.iter().for_each(|item| encode(item, out));
        }
        Datum::Record(members) => encode_members(members, out),
    }
}

struct Decoder<'a>(&'a [u8]);

impl<'a> Decoder<'a> {
    fn head(&mut self) -> Option<(u8, u64)> {
        let (&tag, word) = self.0.split_off(..9)?.split_first()?;
        Some((tag, u64::from_ne_bytes(word.try_into().ok()?)))
    }

    fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..count as usize)
    }

    fn text(&mut self, count: u64) -> Option<Cow<'a, str>> {
        str::from_utf8(self.bytes(count)?).ok().map(Cow::from)
    }

    fn members(&mut self) -> Option<Members<'a>> {
        if let Datum::Record(members) = self.datum()? { Some(members) } else { None }
    }

    fn datum(&mut self) -> Option<Datum<'a>> {
        let (tag, word) = self.head()?;
        Some(match tag {
            b'n' => Datum::Null,
            b't' => (word != 0).into(),
            b'i' => (word as i64).into(),
            b'f' => f64::from_bits(word).into(),
            b's' => Value::Str(self.text(word)?).into(),
            b'b' => self.bytes(word)?.into(),
            b'd' => Datum::Decimal(self.text(word)?),
            b'a' => {
                let shape = (0..word).map(|_| Some(self.head()?.1 as usize)).collect::<Option<Shape>>()?;
                let (dtype, size) = self.head()?;
                Array::from_bytes(*DType::ALL.get(usize::from(dtype))?, &shape, self.bytes(size)?).ok()?.into()
            }
            b'[' => Datum::List((0..word).map(|_| self.datum()).collect::<Option<_>>()?),
            b'{' => {
                let member = |_| Some((self.head().and_then(|(_, size)| self.text(size))?, self.datum()?));
                Datum::Record((0..word).map(member).collect::<Option<_>>()?)
            }
            _ => Datum::Text(self.text(word)?, *NOTATIONS.get(usize::from(tag))?),
        })
    }
}
