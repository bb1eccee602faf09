//! What every input format is to the converter: columns and rows, which can be gone through more than once.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use mindrecord::FieldType;

use crate::{ConvertOptions, Datum, Error, Result};

pub(crate) trait Table {
    /// The file or folder, for messages.
    fn name(&self) -> String;

    /// Gives the sink every column and every row.
    fn scan(&self, sink: &mut dyn Sink) -> Result<()>;

    /// If the types and the number of rows are known without reading the rows, declares the columns and
    /// returns that number.
    fn outline(&self, _sink: &mut dyn Sink) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Whether a column that is absent is a missing value, rather than a sign of other data.
    fn is_sparse(&self) -> bool {
        false
    }

    /// The description that the data brings with it.
    fn description(&self) -> Option<String> {
        None
    }
}

pub(crate) trait Sink {
    fn options(&self) -> &ConvertOptions;

    /// Declares a column, and returns the number that its cells must carry, unless it is not wanted.
    fn column(&mut self, column: Column) -> Result<Option<usize>>;

    /// Takes the cells of a row, and leaves `cells` empty.
    fn row(&mut self, place: Place<'_>, cells: &mut Cells<'_>) -> Result<()>;

    /// Reports a row that cannot be read. The scan goes on if that is allowed.
    fn bad_row(&mut self, error: Error) -> Result<()>;

    fn notice(&mut self, text: String);
}

pub(crate) type Cells<'a> = Vec<(usize, Datum<'a>)>;

/// What a format knows of a column before any value is read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Column {
    pub name: String,
    /// Any number of an array's axes may be -1 here, for lengths that only the values tell.
    pub kind: Option<FieldType>,
    /// Whether `kind` is that of a field, to be kept as it is.
    pub is_field: bool,
    pub classes: Vec<String>,
    pub index: Indexed,
    /// Whether to leave the column out if it has no values.
    pub is_optional: bool,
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

/// Declares columns that every row has.
pub(crate) fn declare(sink: &mut dyn Sink, columns: impl IntoIterator<Item = Column>) -> Result<Vec<Option<usize>>> {
    columns.into_iter().map(|column| sink.column(column)).collect()
}

/// Gives the sink a row of columns that [`declare`] declared.
pub(crate) fn emit<'a>(
    sink: &mut dyn Sink,
    place: Place<'_>,
    slots: &[Option<usize>],
    row: impl IntoIterator<Item = Datum<'a>>,
) -> Result<()> {
    let mut cells = Vec::with_capacity(slots.len());
    cells.extend(slots.iter().zip(row).filter_map(|(&slot, datum)| Some((slot?, datum))));
    sink.row(place, &mut cells)
}

/// Where a row is in its source.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub file: &'a str,
    /// `line`, `row` or `record`, or nothing if the whole file is one row.
    pub unit: &'static str,
    pub number: u64,
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.file)?;
        if self.unit.is_empty() { Ok(()) } else { write!(f, ", {} {}", self.unit, self.number) }
    }
}

/// Feeds a sink with rows that name their own columns.
#[derive(Default)]
pub(crate) struct NamedRows {
    slots: HashMap<String, Option<usize>>,
}

pub(crate) type Members<'a> = Vec<(Cow<'a, str>, Datum<'a>)>;

impl NamedRows {
    pub fn emit(&mut self, sink: &mut dyn Sink, place: Place<'_>, members: Members<'_>) -> Result<()> {
        let mut cells = Vec::with_capacity(members.len());
        self.flatten(sink, "", members, &mut cells)?;
        sink.row(place, &mut cells)
    }

    fn flatten<'a>(
        &mut self,
        sink: &mut dyn Sink,
        prefix: &str,
        members: Members<'a>,
        cells: &mut Cells<'a>,
    ) -> Result<()> {
        for (key, datum) in members {
            let name = match (prefix, &*key) {
                ("", "") => "unnamed".into(),
                ("", _) => key,
                _ => format!("{prefix}.{key}").into(),
            };
            match datum {
                Datum::Record(members) if !sink.options().types.contains_key(&*name) => {
                    self.flatten(sink, &name, members, cells)?;
                }
                datum => {
                    let slot = match self.slots.get(&*name) {
                        Some(&slot) => slot,
                        None => *self.slots.entry(name.to_string()).or_insert(sink.column(Column::named(name))?),
                    };
                    cells.extend(slot.map(|slot| (slot, datum)));
                }
            }
        }
        Ok(())
    }
}

/// The start of a text, quoted, for messages.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
