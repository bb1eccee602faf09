//! JSON Lines, and files that are one JSON array of objects, or one object with a table in it.

mod document;
pub(crate) mod nest;
pub(crate) mod objects;
mod parse;
pub(crate) mod write;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use mindrecord::Value;

use self::objects::Objects;
pub(crate) use self::parse::{parse, split_list, split_object};
pub(crate) use self::write::to_text;
use super::{FileProbe, Format, Sign, Storage, Tables};
use crate::ConvertOptions;
use crate::error::{Error, Result};
use crate::io::files;
use crate::io::text::{self, Chunk, TextFile};
use crate::table::block::{Block, Values};
use crate::table::flatten::{Members, NamedRows};
use crate::table::{PIECE_BYTES, Piece, PieceSink, Place, Reading, RowSink, Table, excerpt, piece_bytes};
use crate::{Datum, Notation};

pub(super) struct Json;

impl Format for Json {
    fn name(&self) -> &'static str {
        "jsonl"
    }

    fn storage(&self) -> Storage {
        Storage::Text
    }

    fn probe_file(&self, file: &FileProbe<'_>) -> Option<Sign> {
        // This finds JSON in UTF-16 too, and after a byte-order mark.
        let mut letters = file.head.iter().filter(|byte| byte.is_ascii_graphic());
        let starts_as_json = matches!((letters.next(), letters.next()), (Some(b'{'), _) | (Some(b'['), Some(b'{')));
        file.by_extension(&["jsonl", "ndjson", "json"]).or(starts_as_json.then_some(Sign::Likely))
    }

    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables> {
        super::open_each(paths, |path| JsonTable::open(path, options))
    }
}

pub(crate) struct JsonTable {
    file: TextFile,
    /// How the file was read, if it is one object.
    layout: OnceLock<String>,
    /// The keys of that object, if they name splits.
    splits: OnceLock<Vec<String>>,
}

impl JsonTable {
    pub fn open(path: &Path, options: &ConvertOptions) -> Result<Self> {
        Ok(Self { file: TextFile::open(path, options)?, layout: OnceLock::new(), splits: OnceLock::new() })
    }

    /// Reads the chunk as a table, if it is one object with a table in it.
    fn scan_document(&self, chunk: &Chunk<'_>, reading: &Reading<'_>, sink: &mut dyn RowSink) -> Result<bool> {
        let is_lines = files::extension(&self.file.path) != "json";
        let Some((rows, layout)) = document::rows(chunk.text()?, is_lines, reading) else { return Ok(false) };
        self.layout.get_or_init(|| format!("{}: {layout}", self.file.name));
        self.splits.get_or_init(|| {
            rows.iter()
                .filter_map(document::Row::split)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .map(String::from)
                .collect()
        });
        let mut named = NamedRows::default();
        let mut cells = Vec::new();
        for (number, row) in (0..).zip(rows) {
            mindrecord::check_interrupt()?;
            let place = Place::row(&self.file.name, number);
            match row.parse() {
                Ok(members) => named.emit(sink, place, members, &mut cells)?,
                Err(reason) => sink.bad_row(unreadable(place, &reason))?,
            }
        }
        Ok(true)
    }

    fn scan(&self, chunk: &Chunk<'_>, mut objects: Objects, sink: &mut dyn RowSink) -> Result<()> {
        let text = chunk.text()?;
        let bytes = &chunk.bytes[..];
        let mut named = NamedRows::default();
        let mut members = Vec::new();
        let mut flat = None;
        let mut cells = Vec::new();
        // The lines up to `counted` are in the place, and the line after that ends at `line_end`.
        let mut place = Place::line(&self.file.name, chunk.line);
        let mut counted = 0;
        let mut line_end = 0;
        let mut at = 0;
        while let Some(start) = objects.start(bytes, at) {
            if start >= line_end {
                let passed = &bytes[counted..start];
                place.number += if passed == b"\n" { 1 } else { text::count_lines(passed) };
                line_end = text::line_end(bytes, start).0;
                counted = line_end;
            }
            let reach = match objects.may_span(&bytes[start..line_end]) {
                true => objects.end(bytes, start).unwrap_or(bytes.len()),
                false => line_end,
            };
            if let Some(FlatRows { keys, block }) = &mut flat {
                if let Some(length) = parse::parse_flat_object(&text[start..reach], keys, block) {
                    block.end_row(place.number, sink)?;
                    at = start + length;
                    continue;
                }
                block.flush(sink)?;
            }
            at = match parse::parse_object(&text[start..reach], &mut members) {
                Ok(length) => {
                    let model = if flat.is_none() { FlatRows::like(&members, place) } else { None };
                    named.emit(sink, place, members.drain(..), &mut cells)?;
                    flat = flat.or(model.and_then(|rows| rows.with_slots(&named)));
                    start + length
                }
                Err(reason) => {
                    members.clear();
                    let end = objects.end(&bytes[..reach], start).unwrap_or(reach);
                    sink.bad_row(match bytes[start] {
                        b'{' => unreadable(place, &reason),
                        _ => Error::input(
                            place,
                            format!("a row must be a JSON object, but this has {}", excerpt(text[start..end].trim())),
                        ),
                    })?;
                    end
                }
            };
        }
        flat.map_or(Ok(()), |mut rows| rows.block.flush(sink))?;
        if chunk.is_last && objects.in_array {
            return Err(Error::input(&self.file.name, "its array is never closed, so it is cut short; get a new copy"));
        }
        Ok(())
    }
}

/// Rows that have the same keys, and a string or a number under each.
struct FlatRows<'a> {
    keys: Vec<String>,
    block: Block<'a>,
}

impl<'a> FlatRows<'a> {
    /// For rows like this one, if it is such a row and its keys need no escapes.
    fn like(row: &Members<'_>, place: Place<'a>) -> Option<Self> {
        let column = |(key, datum): &(Cow<'_, str>, Datum<'_>)| match datum {
            _ if key.is_empty() || key.contains(['"', '\\']) => None,
            Datum::Text(..) => Some((None, Values::Texts(Vec::new(), Notation::Plain))),
            Datum::Value(Value::Str(_)) => Some((None, Values::Strs(Vec::new()))),
            _ => None,
        };
        let columns = row.iter().map(column).collect::<Option<Vec<_>>>().filter(|columns| !columns.is_empty())?;
        Some(Self { keys: row.iter().map(|(key, _)| key.to_string()).collect(), block: Block::new(place, columns) })
    }

    /// Once `named` has declared the keys.
    fn with_slots(mut self, named: &NamedRows) -> Option<Self> {
        for ((slot, _), key) in self.block.columns.iter_mut().zip(&self.keys) {
            *slot = named.declared(key)?;
        }
        Some(self)
    }
}

/// Checks that a row which is read as one like `model` has the values that it has by itself.
#[cfg(feature = "internals")]
pub(crate) fn check_flat_row(model: &str, row: &str) {
    let mut members = Vec::new();
    let flat = parse::parse_object(model, &mut members).ok().and_then(|_| FlatRows::like(&members, Place::whole("")));
    let Some(FlatRows { keys, mut block }) = flat else { return };
    let Some(length) = parse::parse_flat_object(row, &keys, &mut block) else { return };
    members.clear();
    assert_eq!(parse::parse_object(row, &mut members), Ok(length));
    assert_eq!(
        members,
        Vec::from_iter(keys.iter().zip(&block.columns).map(|(key, (_, values))| (key.into(), values.get(0))))
    );
}

fn unreadable(place: Place<'_>, reason: &str) -> Error {
    Error::input(place, format!("this cannot be read as JSON: {reason}"))
}

impl Table for JsonTable {
    fn name(&self) -> String {
        self.file.name.clone()
    }

    fn size(&self) -> u64 {
        files::size(&self.file.path)
    }

    fn splits(&self) -> Vec<String> {
        self.splits.get().cloned().unwrap_or_default()
    }

    fn is_sparse(&self) -> bool {
        true
    }

    fn notices(&self) -> Vec<String> {
        self.file.notice().into_iter().chain(self.layout.get().cloned()).collect()
    }

    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
        let reading = pieces.reading();
        let mut chunks = self.file.chunks(PIECE_BYTES)?;
        let mut objects = Objects { spans_lines: files::extension(&self.file.path) == "json", ..Objects::default() };
        let mut is_first = true;
        loop {
            let before = objects;
            let boundary = |bytes: &[u8]| {
                let end = objects.boundary(bytes);
                // A first object stays in one chunk with the end of the file, if nothing else follows it.
                if is_first && bytes[end..].trim_ascii().is_empty() && is_one(bytes, before) {
                    objects = before;
                    return 0;
                }
                end
            };
            let Some(chunk) = chunks.next(boundary, "write one object for each row")? else { return Ok(()) };
            if is_first && !chunk.is_last {
                chunks.size = piece_bytes(keys_of_first_row(&chunk.bytes, before));
            }
            let is_document = std::mem::take(&mut is_first) && chunk.is_last && is_one(&chunk.bytes, before);
            pieces.push(Piece::new(chunk.read, chunk.bytes.len(), move |sink| {
                if is_document && self.scan_document(&chunk, reading, sink)? {
                    Ok(())
                } else {
                    self.scan(&chunk, before, sink)
                }
            }))?;
        }
    }
}

/// About how many keys the first object has, nested ones included.
fn keys_of_first_row(bytes: &[u8], mut objects: Objects) -> usize {
    let row = objects.start(bytes, 0).and_then(|start| Some(&bytes[start..objects.end(bytes, start)?]));
    memchr::memmem::find_iter(row.unwrap_or_default(), b"\":").count()
}

/// Whether some bytes are one object and nothing else.
fn is_one(bytes: &[u8], objects: Objects) -> bool {
    let bytes = bytes.trim_ascii();
    bytes.starts_with(b"{") && objects.end(bytes, 0) == Some(bytes.len())
}
