//! The interface between the input formats and the rest of the converter.
//!
//! A format opens a [`Table`], which can be read any number of times. It cuts its rows into [`Piece`]s and pushes them
//! to a [`PieceSink`]. A worker thread then scans each piece: it declares the columns to a [`RowSink`], which answers
//! with a *slot* (a number) for each column that it wants, and hands over each row as pairs of a slot and a value.

pub(crate) mod block;
pub(crate) mod datum;
pub(crate) mod flatten;
pub(crate) mod origin;
pub(crate) mod saved_field;
pub(crate) mod source;
pub(crate) mod spool;

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::sync::Arc;

use mindrecord::FieldType;

use crate::steps::Steps;
use crate::{ConvertOptions, Datum, Error, Result};

/// A piece of about this size stays in a processor's cache while it is parsed and encoded.
pub(crate) const PIECE_BYTES: usize = 512 << 10;
/// No page holds a longer row.
pub(crate) const LONGEST_ROW: usize = 256 << 20;

/// In bytes. Each key within an object repeats the object's name, so long ones would multiply.
pub(crate) const LONGEST_NAME: usize = 4096;
/// The bytes of all names together. A dataset's header has no room for more.
pub(crate) const LONGEST_NAMES: usize = 16 << 20;

/// The size of a piece of a table with this many columns.
///
/// Each piece declares every column and keeps statistics for it. If a wide table's pieces did not grow with it, each
/// would hold only a row or two, and that work would grow with the square of the columns.
pub(crate) fn piece_bytes(columns: usize) -> usize {
    const BYTES_PER_COLUMN: usize = 256;
    /// Reached at 65,536 columns. It bounds the memory for a table that has far too many.
    const LARGEST: usize = 16 << 20;
    columns.saturating_mul(BYTES_PER_COLUMN).clamp(PIECE_BYTES, LARGEST)
}

/// The column that holds token ids.
pub(crate) const INPUT_IDS: &str = "input_ids";

pub(crate) trait Table: Sync {
    /// The file or folder, for messages.
    fn name(&self) -> String;

    /// The bytes that its pieces [`read`](Piece::read) in all.
    fn size(&self) -> u64;

    /// Cuts the rows into pieces, in order.
    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()>;

    /// If the types and the number of rows are known without reading the rows, declares the columns and
    /// returns that number.
    fn declare_if_known(&self, _sink: &mut dyn RowSink) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Called after a whole pass. Returns true if the table has learned something that changes its values, such as a
    /// CSV file's decimal mark, so that the pass must be repeated.
    fn settle(&self, _options: &ConvertOptions) -> Result<bool> {
        Ok(false)
    }

    /// What the user should know of the table as a whole, once it is settled.
    fn notices(&self) -> Vec<String> {
        Vec::new()
    }

    /// The splits that it tells apart by itself. Some tables know them only once their first piece is scanned.
    fn splits(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether a column that is absent is a missing value, rather than a sign of other data.
    fn is_sparse(&self) -> bool {
        false
    }

    /// The same table with only the rows that meet a condition, if it can find them without reading all.
    fn narrowed(&self, _condition: &str) -> Option<Box<dyn Table>> {
        None
    }

    /// The widest permissions that a dataset made from it may have.
    fn access(&self) -> Result<mindrecord::Access> {
        Ok(mindrecord::Access::default())
    }

    /// Whether it is known to have no rows.
    fn is_empty(&self) -> bool {
        false
    }

    /// The description that the data brings with it.
    fn description(&self) -> Option<String> {
        None
    }
}

pub(crate) type ScanPiece<'a> = Box<dyn FnOnce(&mut dyn RowSink) -> Result<()> + Send + 'a>;

/// Whole rows, which any thread can scan.
pub(crate) struct Piece<'a> {
    /// The bytes of the source that it stands for.
    pub read: u64,
    /// About the bytes that its rows take in memory.
    pub weight: usize,
    /// Declares the columns to a sink, and gives it the rows.
    pub scan: ScanPiece<'a>,
}

impl<'a> Piece<'a> {
    pub fn new(read: u64, weight: usize, scan: impl FnOnce(&mut dyn RowSink) -> Result<()> + Send + 'a) -> Self {
        Self { read, weight, scan: Box::new(scan) }
    }
}

/// Takes a table's pieces.
pub(crate) trait PieceSink<'a> {
    fn reading(&self) -> &'a Reading<'a>;

    fn push(&mut self, piece: Piece<'a>) -> Result<()>;
}

/// Takes the rows of one piece.
pub(crate) trait RowSink {
    fn reading(&self) -> &Reading<'_>;

    /// Whether the values will be written. If not, the pass only looks at their types, and counts the rows.
    fn is_writing(&self) -> bool;

    /// Declares a column, and returns the number that its cells must carry, unless it is not wanted.
    fn column(&mut self, column: &Column) -> Result<Option<usize>>;

    /// Takes the cells of a row, and leaves `cells` empty.
    fn row(&mut self, place: Place<'_>, cells: &mut Cells<'_>) -> Result<()>;

    /// Takes many rows at once, which is the same as taking each.
    fn block(&mut self, block: &block::Block<'_>) -> Result<()> {
        block.row_by_row(self)
    }

    /// Whether the last row met the condition.
    fn has_kept_row(&self) -> bool {
        true
    }

    /// Reports a row that cannot be read. The scan goes on if that is allowed.
    fn bad_row(&mut self, error: Error) -> Result<()>;

    /// Adds a note for the user. Notes with the same text are merged into one, with the first place and a count.
    fn remark(&mut self, place: Place<'_>, text: &str);
}

pub(crate) type Cells<'a> = Vec<(usize, Datum<'a>)>;

/// Which columns are read, and how far objects are taken apart.
#[derive(Clone)]
pub(crate) struct Reading<'a> {
    pub options: &'a ConvertOptions,
    /// The condition that rows must meet, unless the tables apply it themselves.
    pub condition: Option<String>,
    pub steps: Steps,
    /// The columns and structs that the options name, if they name any.
    pub asked: Option<HashSet<&'a str>>,
    /// The objects that are maps: their keys are data, such as words or ids, and do not become columns.
    pub map_columns: BTreeSet<String>,
}

/// Whether `name` is the column `asked` or a member of it.
pub(crate) fn is_within(name: &str, asked: &str) -> bool {
    name.strip_prefix(asked).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The name of a column, and those of the structs that it is a member of.
pub(crate) fn name_and_structs(name: &str) -> impl Iterator<Item = &str> {
    std::iter::once(name).chain(name.match_indices('.').map(|(dot, _)| &name[..dot]))
}

impl<'a> Reading<'a> {
    pub fn new(options: &'a ConvertOptions, condition: Option<String>) -> Self {
        let asked = options.columns.as_ref().map(|names| names.iter().map(String::as_str).collect());
        Self { options, condition, asked, steps: Steps::default(), map_columns: BTreeSet::new() }
    }

    /// Whether a column is to be written.
    pub fn is_chosen(&self, name: &str) -> bool {
        self.asked.as_ref().is_none_or(|asked| name_and_structs(name).any(|name| asked.contains(name)))
            || self.options.tokenized_column() == Some(name)
            || self.steps.gives(name)
    }

    /// Whether a column is to be written, or the condition or a step may need it.
    pub fn wants(&self, name: &str) -> bool {
        self.is_chosen(name)
            || self.steps.takes(name)
            || self.condition.as_ref().is_some_and(|condition| condition.contains(name))
    }

    /// Whether an object or struct is one value, and not a column for each member.
    pub fn keeps_whole(&self, name: &str) -> bool {
        self.options.type_of(name).is_some() || self.map_columns.contains(name) || self.steps.takes(name)
    }
}

/// The index holds a second copy of each value, and nobody looks up prose by its whole text.
pub(crate) const LONGEST_INDEXED: usize = 256;

/// What a format knows of a column before any value is read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Column {
    pub name: String,
    /// Any number of an array's axes may be -1 here, for lengths that only the values tell.
    pub kind: Option<FieldType>,
    /// Whether `kind` is that of a field, to be kept as it is.
    pub is_field: bool,
    pub classes: Arc<[String]>,
    pub metadata: origin::Metadata,
    pub index: Indexed,
    /// Whether it comes from a dataset whose index is sorted.
    pub is_sorted: bool,
    /// Whether to leave the column out if it has no values.
    pub is_optional: bool,
    /// Whether its objects all have the same members, so that a null stands for one that an object lacks.
    pub pads_objects: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Indexed {
    #[default]
    Unknown,
    No,
    At(usize),
}

impl Column {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn field(name: impl Into<String>, kind: FieldType) -> Self {
        Self { kind: Some(kind), is_field: true, ..Self::named(name) }
    }
}

/// Refuses a column's name that is too long.
pub(crate) fn check_name(place: impl fmt::Display, name: &str) -> Result<()> {
    if name.len() <= LONGEST_NAME {
        return Ok(());
    }
    Err(Error::input(place, format!("the column {} has a name of over 4,096 bytes; shorten it", excerpt(name))))
}

/// Declares columns that every row has.
pub(crate) fn declare(sink: &mut dyn RowSink, columns: &[Column]) -> Result<Vec<Option<usize>>> {
    columns.iter().map(|column| sink.column(column)).collect()
}

/// Gives the sink a row of columns that [`declare`] declared.
pub(crate) fn emit<'a>(
    sink: &mut dyn RowSink,
    place: Place<'_>,
    slots: &[Option<usize>],
    row: impl IntoIterator<Item = Datum<'a>>,
) -> Result<()> {
    let mut cells = Vec::with_capacity(slots.len());
    cells.extend(slots.iter().zip(row).filter_map(|(&slot, datum)| Some((slot?, datum))));
    sink.row(place, &mut cells)
}

/// Gathers items into runs of about [`PIECE_BYTES`], and gives each with its bytes and the number of its first item.
/// An error comes after the items before it.
pub(crate) fn in_runs<T>(
    mut next: impl FnMut() -> Result<Option<T>>,
    size: impl Fn(&T) -> usize,
    mut visit: impl FnMut(Vec<T>, usize, u64) -> Result<()>,
) -> Result<()> {
    /// Even an item of no bytes takes some once it is a row.
    const OVERHEAD: usize = 64;
    let mut first = 0;
    loop {
        let mut run = Vec::new();
        let mut bytes = 0;
        let has_more = loop {
            match next() {
                Ok(Some(item)) => {
                    bytes += size(&item);
                    run.push(item);
                }
                ended => break ended.map(|_| false),
            }
            if bytes + OVERHEAD * run.len() >= PIECE_BYTES {
                break Ok(true);
            }
        };
        let count = run.len() as u64;
        visit(run, bytes, first)?;
        first += count;
        if !has_more? {
            return Ok(());
        }
    }
}

/// Where a row is in its source.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub file: &'a str,
    /// `line`, `row` or `record`, or nothing if the whole file is one row.
    pub unit: &'static str,
    pub number: u64,
}

impl<'a> Place<'a> {
    pub fn whole(file: &'a str) -> Self {
        Self { file, unit: "", number: 0 }
    }

    pub fn line(file: &'a str, number: u64) -> Self {
        Self { file, unit: "line", number }
    }

    pub fn row(file: &'a str, number: u64) -> Self {
        Self { file, unit: "row", number }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.file)?;
        if self.unit.is_empty() { Ok(()) } else { write!(f, ", {} {}", self.unit, self.number) }
    }
}

/// The start of a text, quoted, for messages.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

pub(crate) fn changed(place: impl fmt::Display) -> Error {
    Error::input(place, "the source changed while it was being read; try again once nothing writes to it")
}

/// With `skip_bad`, the reason for skipping a bad row. Otherwise the error, with advice on that option.
pub(crate) fn skip_or_fail(options: &crate::ConvertOptions, error: Error) -> Result<String> {
    match error {
        Error::Input { .. } if options.skip_bad => Ok(error.to_string()),
        Error::Input { place, reason } => {
            let flag = options.spelling.on("skip_bad");
            Err(Error::Input { place, reason: format!("{reason}; fix it, or skip all bad rows with {flag}") })
        }
        other => Err(other),
    }
}
