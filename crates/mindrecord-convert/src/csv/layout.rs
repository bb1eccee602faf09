//! Finds the delimiter and the header from the first lines of a table.

use std::collections::{BTreeMap, HashSet};

use super::records::{Dialect, Record, Records};
use crate::table::{Place, excerpt};
use crate::text::TextFile;
use crate::{CsvOptions, Error, Notation, Result, number};

const SAMPLE_RECORDS: usize = 200;
const SAMPLE_BYTES: u64 = 4 << 20;
/// Titles and export details take no more lines than this.
const LONGEST_PREAMBLE: usize = 30;

pub(super) struct Layout {
    pub dialect: Dialect,
    /// Distinct names, and whether the file gave each.
    pub columns: Vec<(String, bool)>,
    /// Records that start on this line or before are not data.
    pub header_line: u64,
    pub notices: Vec<String>,
}

/// The first records. A fault is left for the full pass to report, since it may be the dialect's.
fn sample(file: &TextFile, dialect: Dialect, from_line: u64) -> Result<(Vec<Record>, Option<Error>)> {
    let mut records = Records::new(file.reader()?, &file.name, dialect);
    let (mut record, mut sample) = (Record::default(), Vec::new());
    while sample.len() < SAMPLE_RECORDS && (records.offset < SAMPLE_BYTES || sample.len() < 3) {
        match records.read(&mut record) {
            Ok(true) => sample.extend((record.line >= from_line).then(|| record.clone())),
            Ok(false) => break,
            Err(error) => return Ok((sample, Some(error))),
        }
    }
    Ok((sample, None))
}

/// The usual number of cells, and how many records have it. Lines of one cell count for less, being titles.
fn usual_width(sample: &[Record]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    sample.iter().filter(|record| !record.is_blank()).for_each(|record| *counts.entry(record.len()).or_insert(0) += 1);
    counts.into_iter().rev().max_by_key(|&(width, count)| count * width.min(3)).unwrap_or((1, 0))
}

fn find_delimiter(file: &TextFile, mut dialect: Dialect, from_line: u64) -> Result<u8> {
    let expected = if crate::files::extension(&file.path) == "tsv" { b'\t' } else { b',' };
    let mut best = ((0, false, 0), expected);
    for delimiter in [b',', b';', b'\t', b'|'] {
        dialect.delimiter = delimiter;
        let (width, count) = usual_width(&sample(file, dialect, from_line)?.0);
        let score = (count, delimiter == expected, width);
        if width > 1 && score > best.0 {
            best = (score, delimiter);
        }
    }
    Ok(best.1)
}

fn is_number(cell: &str) -> bool {
    number::is_numeral(cell, Notation::Point) || number::is_numeral(cell, Notation::Comma)
}

/// The columns in which these records have numbers and nothing else.
fn number_columns(records: &[Record], width: usize) -> Vec<usize> {
    let has_numbers = |&column: &usize| {
        let mut cells =
            records.iter().map(|record| record.get(column)).filter(|cell| !cell.trim().is_empty()).peekable();
        cells.peek().is_some() && cells.all(is_number)
    };
    (0..width).filter(has_numbers).collect()
}

/// The position of the first record that is as wide and as full as a header must be.
fn find_header(sample: &[Record]) -> Option<usize> {
    let (usual, _) = usual_width(sample);
    let width = sample.iter().filter(|record| record.len() == usual).map(Record::used).max()?;
    let could_name = |record: &Record| {
        // pandas leaves its index unnamed, and R leaves out that cell.
        let named = record.filled() + usize::from(record.get(0).is_empty() && record.used() == width);
        let is_wide = record.len() >= width || (record.len() > 2 && record.len() + 1 == width);
        !record.is_blank() && is_wide && named * 2 > width
    };
    let first = sample.iter().take(LONGEST_PREAMBLE).position(could_name);
    let first = first.or_else(|| sample.iter().position(|record| !record.is_blank()))?;
    // Details such as `Exported,2024-01-31` can be as wide as a narrow table. A blank line ends them.
    let gap = sample.iter().skip(first).take(LONGEST_PREAMBLE).position(Record::is_blank).map(|gap| first + gap);
    let second = gap.and_then(|gap| Some(gap + sample[gap..].iter().position(|record| !record.is_blank())?));
    let is_header = |&second: &usize| {
        let (record, numbers) = (&sample[second], number_columns(&sample[second + 1..], width));
        let continues_table = second > first + 2 && number_columns(&sample[first + 1..second], width) == numbers;
        let names_numbers = !numbers.is_empty() && numbers.iter().all(|&column| is_word(record.get(column)));
        record.filled() >= width && !record.iter().any(is_number) && names_numbers && !continues_table
    };
    Some(second.filter(is_header).unwrap_or(first))
}

/// Whether a cell is text that does not merely stand for a missing number.
fn is_word(cell: &str) -> bool {
    const MISSING: [&str; 12] = ["", "-", "?", ".", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "\\n"];
    let cell = cell.trim();
    !is_number(cell) && number::parse(cell, Notation::Plain).is_none() && !MISSING.contains(&&*cell.to_lowercase())
}

/// Whether a header has a number over each column of numbers, and these are no series such as years or 0, 1, 2.
fn looks_like_data(header: &Record, rows: &[Record]) -> bool {
    let columns = number_columns(rows, header.len());
    let cells: Vec<_> =
        columns.iter().map(|&column| header.get(column).trim()).filter(|cell| !cell.is_empty()).collect();
    let is_series = |names: Vec<i64>| {
        let are_years = names.iter().all(|name| (1800..2200).contains(name)) && names.len() > 1;
        names.is_sorted_by(|a, b| a < b) && (are_years || names.iter().copied().eq(0..names.len() as i64))
    };
    let integers = cells.iter().map(|cell| cell.parse().ok()).collect::<Option<Vec<i64>>>();
    let is_lone_zero = cells.len() == 1 && header.filled() > 1;
    !cells.is_empty() && cells.iter().all(|cell| is_number(cell)) && (is_lone_zero || !integers.is_some_and(is_series))
}

/// Whether the first row has words over numbers throughout, as units or a second header have.
fn looks_like_units(rows: &[Record], width: usize) -> bool {
    let [first, rest @ ..] = rows else { return false };
    let columns = number_columns(rest, width);
    let words = columns.iter().filter(|&&column| is_word(first.get(column))).count();
    let mut others = (0..width).filter(|column| !columns.contains(column));
    let is_otherwise_bare = width > 1 && others.all(|column| !is_word(first.get(column)));
    rest.len() > 1 && !first.iter().any(is_number) && (words > 1 || (words == 1 && is_otherwise_bare))
}

impl Layout {
    pub fn find(file: &TextFile, options: &CsvOptions) -> Result<Self> {
        let mut dialect = Dialect { delimiter: 0, quotes: options.quotes, spaced: false };
        // Excel's own way to name the delimiter is a first line of `sep=;`.
        let first_line = sample(file, dialect, 1)?.0.into_iter().next().unwrap_or_default();
        let announced =
            if let &[b's', b'e', b'p', b'=', named] = first_line.get(0).as_bytes() { Some(named) } else { None };
        let from_line = options.header_line.unwrap_or(0).max(1 + u64::from(announced.is_some()));
        dialect.delimiter = match options.delimiter.or(announced) {
            Some(delimiter) => delimiter,
            None => {
                // A space before a quote hides it, and the cells within would then be miscounted.
                find_delimiter(file, Dialect { spaced: true, ..dialect }, from_line)?
            }
        };
        let is_spaced = |record: &Record| record.iter().skip(1).all(|cell| cell.starts_with(' ') || cell.is_empty());
        let rows = sample(file, dialect, from_line)?.0;
        let spaced: Vec<_> = rows.iter().filter(|record| record.filled() > 1).map(is_spaced).collect();
        dialect.spaced = spaced.first() == Some(&true) && 2 * spaced.iter().filter(|&&is| is).count() > spaced.len();
        let (mut rows, fault) = sample(file, dialect, from_line)?;
        rows.retain(|record| !options.drop_lines.contains(&record.line));
        if rows.iter().all(Record::is_blank) {
            return Err(fault.unwrap_or_else(|| Error::input(&file.name, "there is no table in it, not even a header")));
        }
        let mut layout = Self { dialect, columns: Vec::new(), header_line: from_line - 1, notices: Vec::new() };
        match options.header_line {
            Some(0) => layout.name_columns(file, &Record::default(), usual_width(&rows).0),
            Some(_) => layout.take_header(file, &rows, 0, options)?,
            None => layout.take_header(file, &rows, find_header(&rows).unwrap_or(0), options)?,
        }
        Ok(layout)
    }

    fn take_header(&mut self, file: &TextFile, sample: &[Record], position: usize, options: &CsvOptions) -> Result<()> {
        let at = |record: &Record| Place { file: &file.name, unit: "line", number: record.line };
        let (header, line) = (&sample[position], sample[position].line);
        let rows: Vec<_> = sample[position + 1..].iter().filter(|record| !record.is_blank()).cloned().collect();
        let title = sample[..position].iter().find(|record| !record.is_blank());
        if options.header_line.is_none() && looks_like_data(header, &rows) {
            let mut reason = format!(
                "this looks like data, not column names; pass --no-header if it is data, or --header-line {line} if not"
            );
            if let Some(title) = title {
                reason += &format!(". If line {} is the header, name it so and give the --delimiter", title.line);
            }
            return Err(Error::input(at(header), reason));
        }
        if looks_like_units(&rows, header.len()) && !options.keeps(rows[0].line) {
            let line = rows[0].line;
            let reason = format!(
                "this row has words where all others have numbers; pass --drop-lines {line} if it holds units, \
                 --header-line {line} if it names the columns, or --keep-lines {line} if it is data"
            );
            return Err(Error::input(at(&rows[0]), reason));
        }
        if let Some(title) = title {
            let text = excerpt(title.iter().find(|cell| !cell.is_empty()).unwrap_or_default());
            let place = at(header);
            self.notices.push(format!(
                "{place}: taken as the header, and {text} above it as a title; --header-line names another"
            ));
        }
        self.header_line = line;
        self.name_columns(file, header, header.len());
        Ok(())
    }

    fn name_columns(&mut self, file: &TextFile, header: &Record, width: usize) {
        let given: HashSet<&str> = header.iter().map(str::trim).collect();
        let mut taken = HashSet::new();
        for column in 0..width {
            let own = header.get(column).trim();
            let stem = if own.is_empty() { format!("column_{}", column + 1) } else { own.to_owned() };
            let numbered = (2u64..).map(|number| format!("{stem}_{number}"));
            let is_free = |name: &String| (name == own || !given.contains(&**name)) && !taken.contains(name);
            let name = std::iter::once(stem.clone()).chain(numbered).find(is_free).expect("the candidates never end");
            if !own.is_empty() && name != own {
                self.notices.push(format!(
                    "{}: column {} repeats the name {own:?}, so it is called {name:?}",
                    file.name,
                    column + 1
                ));
            }
            taken.insert(name.clone());
            self.columns.push((name, !own.is_empty() || header.len() == 0));
        }
    }
}
