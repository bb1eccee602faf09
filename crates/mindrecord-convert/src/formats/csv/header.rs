//! Tells the line that names the columns from titles, units and data.

use std::collections::BTreeMap;

use super::records::Record;
use crate::Notation;
use crate::infer::number;

/// Titles and export details take no more lines than this.
const LONGEST_PREAMBLE: usize = 30;

pub(super) fn is_number(cell: &str) -> bool {
    number::is_numeral(cell, Notation::Point) || number::is_numeral(cell, Notation::Comma)
}

/// The columns in which these records have numbers and nothing else.
pub(super) fn number_columns(records: &[Record<'_>], width: usize) -> Vec<usize> {
    let has_numbers = |&column: &usize| {
        let mut cells =
            records.iter().map(|record| record.get(column)).filter(|cell| !cell.trim().is_empty()).peekable();
        cells.peek().is_some() && cells.all(is_number)
    };
    (0..width).filter(has_numbers).collect()
}

/// The position of the first record that is as wide and as full as a header must be.
pub(super) fn find_header(sample: &[Record<'_>]) -> Option<usize> {
    let (usual, _) = usual_width(sample);
    let width = sample.iter().filter(|record| record.len() == usual).map(Record::used).max()?;
    let could_name = |record: &Record<'_>| {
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
        let record = &sample[second];
        let numbers = number_columns(&sample[second + 1..], width);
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
pub(super) fn looks_like_data(header: &Record<'_>, rows: &[Record<'_>]) -> bool {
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
pub(super) fn looks_like_units(rows: &[Record<'_>], width: usize) -> bool {
    let [first, rest @ ..] = rows else { return false };
    let columns = number_columns(rest, width);
    let words = columns.iter().filter(|&&column| is_word(first.get(column))).count();
    let mut others = (0..width).filter(|column| columns.binary_search(column).is_err());
    let is_otherwise_bare = width > 1 && others.all(|column| !is_word(first.get(column)));
    rest.len() > 1 && !first.iter().any(is_number) && (words > 1 || (words == 1 && is_otherwise_bare))
}

/// The kinds of characters that a cell has, as bits.
fn character_kinds(cell: &str) -> u8 {
    let kind = |c: char| match c {
        _ if c.is_numeric() => 1,
        _ if c.is_uppercase() => 2,
        _ if c.is_lowercase() => 4,
        _ if c.is_alphabetic() => 8,
        _ if c.is_whitespace() => 16,
        _ => 32,
    };
    cell.trim().chars().fold(0, |kinds, c| kinds | kind(c))
}

/// Whether a cell is a word by which columns are often called, or several words that start or end with one.
fn is_common_name(cell: &str) -> bool {
    const NAMES: &str = "address answer author body caption category city class code comment completion content context \
        country date description document email file filename id idx image index input instruction item key label labels \
        lang language location message name note output path product prompt query question response review sentence \
        sentiment source split status street subject summary tag tags target text title topic transcript tweet type url user \
        value word 标签 标题 城市 答案 地址 分类 类别 类型 名称 内容 评论 文本 问题 姓名 序号 编号";
    let cell = cell.to_lowercase();
    let mut words = cell.trim_end_matches(char::is_numeric).split(['_', '-']);
    words.any(|word| NAMES.split_whitespace().any(|name| name == word))
}

/// Whether something shows that a line holds names, of which none recurs in its column. That is a word over numbers, or
/// else plain cells of which one is a common name or all are unlike the cells below them.
pub(super) fn looks_like_header(header: &Record<'_>, rows: &[Record<'_>]) -> bool {
    /// With fewer rows, any line may be unlike them by chance.
    const ENOUGH_ROWS: usize = 3;
    let rows = Vec::from_iter(rows.iter().filter(|row| !row.repeats(header.iter())).cloned());
    let columns = || header.iter().map(str::trim).enumerate().filter(|(_, cell)| !cell.is_empty());
    let has_numbers = |&column: &usize| {
        let cells = || rows.iter().map(|row| row.get(column));
        cells().any(is_number) && !cells().any(is_word)
    };
    let over_numbers = Vec::from_iter((0..header.len()).filter(has_numbers).map(|column| header.get(column).trim()));
    // An amount such as `$5` or `12kg` is no name.
    let is_name = |cell: &str| {
        is_word(cell)
            && (cell.starts_with(char::is_alphabetic) || cell.chars().filter(|c| c.is_alphabetic()).count() > 2)
    };
    let recurs =
        |(column, cell): (usize, &str)| !is_number(cell) && rows.iter().any(|row| row.get(column).trim() == cell);
    let is_plain = |(_, cell): (usize, &str)| {
        cell.chars().count() <= 32 && cell.split(' ').count() <= 3 && !cell.contains(['/', '.', '!', '?'])
    };
    let is_unlike = |(column, cell): (usize, &str)| {
        rows.iter().all(|row| character_kinds(row.get(column)) != character_kinds(cell))
    };
    // pandas leaves its index unnamed. Numbers that are no series have been refused as data.
    let has_index =
        header.get(0).is_empty() && rows.iter().zip(0u64..).all(|(row, number)| row.get(0).parse() == Ok(number));
    let names_numbers = over_numbers.iter().filter(|cell| is_name(cell)).count();
    if names_numbers > 1 || has_index || over_numbers.iter().filter(|cell| is_number(cell)).count() > 1 {
        return true;
    }
    let are_unlike =
        rows.is_empty() || (rows.len() >= ENOUGH_ROWS && columns().count() > 1 && columns().all(is_unlike));
    // As in `x,y`, unless the cells below are letters too.
    let are_letters = |record: &Record<'_>| record.iter().all(|cell| cell.trim().len() == 1 && is_word(cell));
    let are_unlike = are_unlike || (are_letters(header) && !are_letters(&rows[0]));
    let has_plain_names = || columns().all(is_plain) && (are_unlike || columns().any(|(_, cell)| is_common_name(cell)));
    !columns().any(recurs) && (names_numbers > 0 || has_plain_names())
}

/// The usual number of cells, and how many records have it. Lines of one cell count for less, being titles.
pub(super) fn usual_width(sample: &[Record<'_>]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    sample.iter().filter(|record| !record.is_blank()).for_each(|record| *counts.entry(record.len()).or_insert(0) += 1);
    counts.into_iter().rev().max_by_key(|&(width, count)| count * width.min(3)).unwrap_or((1, 0))
}
