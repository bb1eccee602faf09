//! Finds the delimiter and the header from the first lines of a table.

use std::collections::{HashMap, HashSet};

use super::header::{find_header, looks_like_data, looks_like_header, looks_like_units, number_columns, usual_width};
use super::records::{Dialect, Record, Records};
use crate::io::files;
use crate::io::text::{self, TextFile};
use crate::table::{Place, check_name, excerpt};
use crate::{CsvOptions, Error, Result};

const SAMPLE_RECORDS: usize = 200;
const SAMPLE_BYTES: usize = 4 << 20;
/// Even records of many lines each fit this many.
const SAMPLE_LINES: u64 = 5000;

pub(super) struct Layout {
    pub dialect: Dialect,
    /// Distinct names, and whether the file gave each.
    pub columns: Vec<(String, bool)>,
    /// Records that start on this line or before are not data.
    pub header_line: u64,
    /// The header's cells, if there is one.
    pub header: Vec<String>,
    pub notices: Vec<String>,
}

/// The first whole lines.
pub(super) fn head(file: &TextFile) -> Result<String> {
    let mut chunks = file.chunks(files::BUFFER)?;
    let mut head = String::new();
    let mut lines = 0;
    while lines < SAMPLE_LINES && (head.len() < SAMPLE_BYTES || lines < 3) {
        let Some(chunk) = chunks.next(text::whole_lines, "cut it into several lines")? else { break };
        head += chunk.text()?;
        lines += text::count_lines(&chunk.bytes);
    }
    Ok(head)
}

/// The first records. A fault is left for the full pass to report, since it may be the dialect's.
pub(super) fn sample<'a>(
    file: &'a TextFile,
    head: &'a str,
    dialect: Dialect,
    from_line: u64,
) -> (Vec<Record<'a>>, Option<Error>) {
    let mut records = Records::new(head, 1, &file.name, dialect);
    let mut record = Record::default();
    let mut sample = Vec::new();
    while sample.len() < SAMPLE_RECORDS {
        match records.read(&mut record) {
            Ok(true) => sample.extend((record.line >= from_line).then(|| record.clone())),
            Ok(false) => break,
            Err(error) => return (sample, Some(error)),
        }
    }
    (sample, None)
}

fn find_delimiter(file: &TextFile, head: &str, mut dialect: Dialect, from_line: u64) -> u8 {
    let expected = if files::extension(&file.path) == "tsv" { b'\t' } else { b',' };
    let mut best = ((0, false, 0), expected);
    for delimiter in [b',', b';', b'\t', b'|'] {
        dialect.delimiter = delimiter;
        let (width, count) = usual_width(&sample(file, head, dialect, from_line).0);
        let score = (count, delimiter == expected, width);
        if width > 1 && score > best.0 {
            best = (score, delimiter);
        }
    }
    dialect.delimiter = b' ';
    if best.0.0 == 0 && is_spaced_list(&sample(file, head, dialect, from_line).0) { b' ' } else { best.1 }
}

/// Whether lines such as `cat/1.jpg 0` are cells with spaces between them, and not sentences or names.
fn is_spaced_list(sample: &[Record<'_>]) -> bool {
    let rows: Vec<_> = sample.iter().filter(|record| !record.is_blank()).collect();
    let (width, count) = usual_width(sample);
    let below: Vec<_> =
        rows.iter().skip(1).filter(|record| record.len() == width).map(|&record| record.clone()).collect();
    let is_file = |record: &Record<'_>| {
        let extension = record.get(0).rsplit_once('.').map_or("", |(_, extension)| extension);
        (2..=4).contains(&extension.len()) && extension.starts_with(|c: char| c.is_ascii_alphabetic())
    };
    let has_columns = !below.is_empty() && (!number_columns(&below, width).is_empty() || below.iter().all(is_file));
    // A first line of one word names a single column.
    width > 1 && rows[0].len() > 1 && count * 4 >= rows.len() * 3 && has_columns
}

impl Layout {
    pub fn find(file: &TextFile, head: &str, options: &CsvOptions) -> Result<Self> {
        let mut dialect =
            Dialect { delimiter: 0, quotes: options.given_quotes(), spaced: false, spelling: file.spelling };
        // Excel's own way to name the delimiter is a first line of `sep=;`.
        let first_line = sample(file, head, dialect, 1).0.into_iter().next().unwrap_or_default();
        let announced =
            if let &[b's', b'e', b'p', b'=', named] = first_line.get(0).as_bytes() { Some(named) } else { None };
        let from_line = options.given_header().unwrap_or(0).max(1 + u64::from(announced.is_some()));
        dialect.delimiter = match options.delimiter.or(announced) {
            Some(delimiter) => delimiter,
            None => {
                // A space before a quote hides it, and the cells within would then be miscounted.
                find_delimiter(file, head, Dialect { spaced: true, ..dialect }, from_line)
            }
        };
        let is_spaced =
            |record: &Record<'_>| record.iter().skip(1).all(|cell| cell.starts_with(' ') || cell.is_empty());
        let rows = sample(file, head, dialect, from_line).0;
        let spaced: Vec<_> = rows.iter().filter(|record| record.filled() > 1).map(is_spaced).collect();
        dialect.spaced = spaced.first() == Some(&true) && 2 * spaced.iter().filter(|&&is| is).count() > spaced.len();
        let is_list = dialect.delimiter == b' ' && options.delimiter.or(announced).is_none();
        dialect.spaced = is_list || (dialect.spaced && dialect.delimiter != b' ');
        let (mut rows, fault) = sample(file, head, dialect, from_line);
        rows.retain(|record| !options.drop_lines.contains(&record.line));
        if rows.iter().all(Record::is_blank) {
            return Err(fault.unwrap_or_else(|| Error::input(&file.name, "there is no table in it, not even a header")));
        }
        let mut layout =
            Self { dialect, columns: Vec::new(), header_line: from_line - 1, header: Vec::new(), notices: Vec::new() };
        let mut header_line = options.given_header();
        if is_list {
            rows.retain(|record| !record.is_blank());
            let names = if header_line.is_none() && looks_like_data(&rows[0], &rows[1..]) {
                header_line = Some(0);
                " and no header, so they are column_1, column_2 and so on"
            } else {
                ""
            };
            let notice = format!(
                "read as columns with spaces between them{names}; {} keeps the lines whole",
                file.spelling.with("delimiter", ",")
            );
            layout.notices.push(format!("{}: {notice}", file.name));
        }
        match header_line {
            Some(0) => {
                layout.name_columns(file, &Record::default(), usual_width(&rows).0);
                // Cells that only a space or a delimiter at the end of each line makes are columns only if they get a
                // value.
                let used = rows.iter().map(Record::used).max().unwrap_or(0);
                layout.columns.iter_mut().take(used).for_each(|(_, is_named)| *is_named = true);
            }
            Some(_) => layout.take_header(file, &rows, 0, options)?,
            None => layout.take_header(file, &rows, find_header(&rows).unwrap_or(0), options)?,
        }
        Ok(layout)
    }

    fn take_header(
        &mut self,
        file: &TextFile,
        sample: &[Record<'_>],
        position: usize,
        options: &CsvOptions,
    ) -> Result<()> {
        let at = |record: &Record<'_>| Place::line(&file.name, record.line);
        let spelling = file.spelling;
        let header = &sample[position];
        let line = sample[position].line;
        let rows: Vec<_> = sample[position + 1..].iter().filter(|record| !record.is_blank()).cloned().collect();
        let title = sample[..position].iter().find(|record| !record.is_blank());
        if options.given_header().is_none() && looks_like_data(header, &rows) {
            let mut reason = format!(
                "this looks like data, not column names; use {} if it is data, or {} if not",
                spelling.on("no_header"),
                spelling.with_number("header_line", line)
            );
            if let Some(title) = title {
                reason += &format!(
                    ". If line {} is the header, name it so, and give {}",
                    title.line,
                    spelling.name("delimiter")
                );
            }
            return Err(Error::input(at(header), reason));
        }
        if looks_like_units(&rows, header.len()) && !options.keeps(rows[0].line) {
            let line = rows[0].line;
            let reason = format!(
                "this row has words where all others have numbers; use {} if it holds units, \
                 {} if it names the columns, or {} if it is data",
                spelling.with_line("drop_lines", line),
                spelling.with_number("header_line", line),
                spelling.with_line("keep_lines", line)
            );
            return Err(Error::input(at(&rows[0]), reason));
        }
        if let Some(title) = title {
            let text = excerpt(title.iter().find(|cell| !cell.is_empty()).unwrap_or_default());
            let place = at(header);
            self.notices.push(format!(
                "{place}: taken as the header, and {text} above it as a title; {} names another",
                spelling.name("header_line")
            ));
        }
        if options.given_header().is_none() && !options.literal && !looks_like_header(header, &rows) {
            let text = excerpt(
                &header.iter().take(40).map(|cell| cell.get(..80).unwrap_or(cell)).collect::<Vec<_>>().join(", "),
            );
            let reason = format!(
                "nothing shows whether {text} names the columns or is a row; use {} if it names them, or {} if it is \
                 a row",
                spelling.with_number("header_line", line),
                spelling.on("no_header")
            );
            return Err(Error::input(at(header), reason));
        }
        header.iter().try_for_each(|name| check_name(at(header), name))?;
        self.header_line = line;
        self.header = header.iter().map(String::from).collect();
        self.name_columns(file, header, header.len());
        Ok(())
    }

    fn name_columns(&mut self, file: &TextFile, header: &Record<'_>, width: usize) {
        let given: HashSet<&str> = header.iter().map(str::trim).collect();
        // With the next number to try for each name, so that many equal ones take no longer than others.
        let mut taken = HashSet::new();
        let mut numbers = HashMap::new();
        for column in 0..width {
            let own = header.get(column).trim();
            let stem = if own.is_empty() { format!("column_{}", column + 1) } else { own.to_owned() };
            let numbered = numbers.entry(stem.clone()).or_insert(2u64..).map(|number| format!("{stem}_{number}"));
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
            self.columns.push((name, !own.is_empty()));
        }
    }
}
