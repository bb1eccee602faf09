//! Encodes a block of rows and gathers its statistics, column by column. This takes the usual values of plain fields,
//! and leaves a block with any other to the work on rows, whose results it must match.

use std::borrow::Cow;

use mindrecord::{DType, EncodedRows, FieldType, ScalarColumn, Value};

use super::form::Form;
use super::number::{self, Parsed};
use super::target::Target;
use super::type_stats::TypeStats;
use super::{Plan, TableStats};
use crate::Notation;
use crate::table::block::{Block, Values};

/// A column as its field takes it.
enum Typed<'a> {
    AsGiven(&'a Values<'a>),
    Ints(Vec<i64>, Findings),
    Floats(Vec<f64>, Findings),
}

/// What reading the numbers in a column of text has shown.
#[derive(Default)]
struct Findings {
    has_floats: bool,
    /// The rows whose cells say more than that they are numbers.
    unusual: Vec<usize>,
    longest: usize,
}

/// `convert` gives the value of a number, or of a missing one.
#[inline]
fn read_numbers<T>(
    texts: &[Cow<'_, str>],
    notation: Notation,
    target: &Target,
    convert: impl Fn(Parsed) -> Option<T>,
) -> Option<(Vec<T>, Findings)> {
    let mut numbers = Vec::with_capacity(texts.len());
    let mut findings = Findings::default();
    for (row, text) in texts.iter().enumerate() {
        findings.longest = findings.longest.max(text.len());
        let parsed = match if notation == Notation::Plain { number::parse_short(text) } else { None } {
            Some(parsed) => parsed,
            None => {
                let is_missing = number::trim(text).is_empty();
                let parsed = match if is_missing { target.fill.clone() } else { number::infer(text, notation) }? {
                    Value::Int(integer) if number::is_exact_as_float(integer) => Parsed::Int(integer),
                    Value::Int(integer) if !target.kind.name().starts_with("float") => Parsed::Int(integer),
                    Value::Float(float) => Parsed::Float(float),
                    _ => return None,
                };
                if is_missing || !matches!(parsed, Parsed::Float(float) if float.is_finite()) {
                    findings.unusual.push(row);
                    numbers.push(convert(parsed)?);
                    continue;
                }
                parsed
            }
        };
        findings.has_floats |= matches!(parsed, Parsed::Float(_));
        numbers.push(convert(parsed)?);
    }
    Some((numbers, findings))
}

impl<'a> Typed<'a> {
    fn of(values: &'a Values<'a>, target: &Target) -> Option<Self> {
        let integer = |parsed| if let Parsed::Int(integer) = parsed { Some(integer) } else { None };
        let float = |parsed| match parsed {
            Parsed::Int(integer) => Some(integer as f64),
            Parsed::Float(float) => Some(float),
        };
        let stays_empty = || target.fill.as_ref().and_then(Value::as_str) == Some("");
        match (values, &target.kind) {
            (Values::Strs(_), FieldType::String) => Some(Self::AsGiven(values)),
            (Values::Texts(..), FieldType::String) => stays_empty().then_some(Self::AsGiven(values)),
            (Values::Ints(_), FieldType::Number(dtype)) if !dtype.is_float() => Some(Self::AsGiven(values)),
            (Values::Floats(_), FieldType::Number(DType::Float64)) => Some(Self::AsGiven(values)),
            (Values::Floats(_), FieldType::Number(DType::Float32)) if !target.rounds => Some(Self::AsGiven(values)),
            (Values::Texts(texts, notation), FieldType::Number(DType::Float64)) => {
                read_numbers(texts, *notation, target, float).map(|(floats, findings)| Self::Floats(floats, findings))
            }
            (Values::Texts(texts, notation), FieldType::Number(dtype)) if !dtype.is_float() => {
                read_numbers(texts, *notation, target, integer)
                    .map(|(integers, findings)| Self::Ints(integers, findings))
            }
            _ => None,
        }
    }

    fn column(&self) -> ScalarColumn<'_> {
        match self {
            Self::AsGiven(Values::Ints(integers)) | Self::Ints(integers, _) => ScalarColumn::Ints(integers),
            Self::AsGiven(Values::Floats(floats)) | Self::Floats(floats, _) => ScalarColumn::Floats(floats),
            Self::AsGiven(Values::Strs(texts) | Values::Texts(texts, _)) => ScalarColumn::Strs(texts),
        }
    }

    /// Does to the statistics what looking at each value would. The first has been looked at.
    fn observe(&self, values: &Values<'_>, block: &Block<'_>, seen: &mut TypeStats) {
        let look_at = |seen: &mut TypeStats, row: usize| _ = seen.observe(&values.get(row), block.place(row), &[]);
        let rest = 1..block.len();
        match self {
            Self::AsGiven(Values::Floats(_)) => seen.numbers.count += rest.len() as u64,
            Self::AsGiven(Values::Ints(integers)) => {
                let inexact = rest.clone().find(|&row| !number::is_exact_as_float(integers[row]));
                inexact.into_iter().for_each(|row| look_at(seen, row));
                seen.numbers.count += (rest.len() - usize::from(inexact.is_some())) as u64;
            }
            Self::AsGiven(Values::Strs(texts) | Values::Texts(texts, _)) => {
                let is_typed = matches!(values, Values::Strs(_));
                for row in rest {
                    if !seen.count_word(&texts[row], is_typed) {
                        look_at(seen, row);
                    }
                }
            }
            Self::Ints(_, findings) | Self::Floats(_, findings) => {
                // A tally keeps the place of its first value.
                let first_usual = rest.clone().find(|row| findings.unusual.binary_search(row).is_err());
                let mut rows =
                    Vec::from_iter(findings.unusual.iter().copied().filter(|&row| row > 0).chain(first_usual));
                rows.sort_unstable();
                rows.iter().for_each(|&row| look_at(seen, row));
                seen.numbers.count += (rest.len() - rows.len()) as u64;
                seen.longest_string = seen.longest_string.max(findings.longest);
                if findings.has_floats {
                    seen.widen(DType::Float64);
                }
            }
        }
    }
}

impl Plan {
    /// Adds all rows of a block to `rows` and to any statistics, or else nothing. `columns` are its values, each with
    /// its slot in the statistics and its position in the plan.
    pub fn encode_block(
        &self,
        block: &Block<'_>,
        columns: &[(usize, usize, &Values<'_>)],
        stats: Option<&mut TableStats>,
        rows: &mut EncodedRows,
    ) -> Option<()> {
        if self.filter.is_some() || columns.len() != self.width {
            return None;
        }
        let mut typed = Vec::with_capacity(columns.len());
        for &(_, position, values) in columns {
            let Form::Plain(target) = &self.columns[position].form else { return None };
            typed.push(Typed::of(values, target)?);
        }
        let mut fields = vec![None; self.width];
        for (&(_, position, _), typed) in columns.iter().zip(&typed) {
            fields[self.columns[position].fields[0]] = Some(typed.column());
        }
        self.encoder.push_columns(&fields.into_iter().collect::<Option<Vec<_>>>()?, block.len(), rows)?;
        let Some(stats) = stats else { return Some(()) };
        for (&(slot, _, values), typed) in columns.iter().zip(&typed) {
            stats.observe(slot, &values.get(0), block.place(0), &[]);
            stats.columns[slot].cells += block.len() as u64 - 1;
            typed.observe(values, block, &mut stats.columns[slot]);
        }
        stats.end_row(block.place(0), columns.len(), |slot| columns.iter().any(|column| column.0 == slot));
        stats.rows += block.len() as u64 - 1;
        Some(())
    }
}
