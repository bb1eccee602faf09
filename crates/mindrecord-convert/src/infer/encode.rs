//! Turns rows into records, by a plan.

use mindrecord::{Cell, DType, EncodedRows, FieldType, Value};

use super::form::Form;
use super::{Plan, type_stats};
use crate::table::{Cells, Place};
use crate::{ConvertOptions, Datum, Error, LoadedRow, Result};

/// What becomes of a piece's rows.
#[derive(Default)]
pub(crate) struct Rows {
    pub encoded: EncodedRows,
    /// If this is a list, the rows go here as values instead.
    pub loaded: Option<Vec<LoadedRow>>,
}

pub(crate) struct Encoding<'a> {
    pub plan: &'a Plan,
    null_words: &'a [String],
    /// Empty. It only keeps its memory from row to row.
    values: Vec<Value<'static>>,
    /// For each column, the number of the last row that had a cell.
    last_rows: Vec<u64>,
    rows: u64,
}

/// An empty vector in the memory of another, whose items may have had another lifetime.
fn reuse<T, U>(mut vector: Vec<T>) -> Vec<U> {
    vector.clear();
    vector.into_iter().map(|_| unreachable!("the vector is empty")).collect()
}

fn cell<'a>(value: &'a Value<'_>) -> Cell<'a> {
    match *value {
        Value::Bool(truth) => Cell::Bool(truth),
        Value::Int(integer) => Cell::Int(integer),
        Value::Float(float) => Cell::Float(float),
        _ => Cell::Str(value.as_str().expect("a condition names only numbers and strings")),
    }
}

impl<'a> Encoding<'a> {
    pub fn new(plan: &'a Plan, options: &'a ConvertOptions) -> Self {
        Self {
            plan,
            null_words: &options.null_words,
            values: Vec::new(),
            last_rows: vec![0; plan.columns.len()],
            rows: 0,
        }
    }

    /// The position of a column in the plan.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.plan.columns.binary_search_by(|column| column.name.as_str().cmp(name)).ok()
    }

    /// The type of a column, if it is one field of numbers.
    #[inline]
    pub fn number_type(&self, position: usize) -> Option<DType> {
        let Form::Plain(target) = &self.plan.columns[position].form else { return None };
        if let FieldType::Number(dtype) = target.kind { Some(dtype) } else { None }
    }

    /// Adds a row, unless it fails the condition. `position` gives that of a cell's column in the plan.
    #[inline]
    pub fn row(
        &mut self,
        place: Place<'_>,
        cells: &mut Cells<'_>,
        position: impl Fn(usize) -> Option<usize>,
        rows: &mut Rows,
    ) -> Result<()> {
        let plan = self.plan;
        let null_words = self.null_words;
        let mut values: Vec<Value<'_>> = std::mem::take(&mut self.values);
        values.resize_with(plan.width, || Value::Int(0));
        self.rows += 1;

        // Values that are right as they are stay in their cells. The others wait, as the row may be left out.
        let mut waiting = Vec::new();
        let mut met = 0;
        for (slot, datum) in cells.iter_mut() {
            let Some(position) = position(*slot) else { continue };
            let column = &plan.columns[position];
            self.last_rows[position] = self.rows;
            met += 1;
            match &column.form {
                Form::Plain(target) if target.takes_as_it_is(datum) => values[column.fields[0]] = datum.lend(),
                _ => waiting.push((position, std::mem::replace(datum, Datum::Null))),
            }
        }
        if met < plan.columns.len() {
            let absent = (0..plan.columns.len()).filter(|&position| self.last_rows[position] != self.rows);
            waiting.extend(absent.map(|position| (position, Datum::Null)));
        }

        let mut missing = Vec::<usize>::new();
        if rows.loaded.is_some() {
            let is_missing = |(position, datum): &&(usize, Datum<'_>)| {
                let is_blank = datum.as_text().is_some_and(|text| type_stats::is_missing(text, null_words));
                let is_number =
                    matches!(&plan.columns[*position].form, Form::Labels(..)) || self.number_type(*position).is_some();
                matches!(datum, Datum::Null) || (is_blank && is_number)
            };
            let columns = waiting.iter().filter(is_missing);
            missing.extend(columns.flat_map(|(position, _)| &plan.columns[*position].fields));
        }
        if let Some((filter, fields)) = &plan.filter {
            let tested = waiting.extract_if(.., |(position, _)| plan.columns[*position].is_tested);
            convert(plan, place, tested, null_words, &mut values)?;
            if !filter.matches(&fields.iter().map(|&field| cell(&values[field])).collect::<Vec<_>>()) {
                self.values = reuse(values);
                return Ok(());
            }
            waiting.retain(|(position, _)| plan.columns[*position].fields[0] < plan.schema.fields().len());
        }
        if !waiting.is_empty() {
            convert(plan, place, waiting.into_iter(), null_words, &mut values)?;
        }
        let refuse = |(field, reason): (usize, _)| Error::in_column(place, plan.schema.fields()[field].name(), reason);
        values.truncate(plan.schema.fields().len());
        match &mut rows.loaded {
            None => plan.encoder.push(&values, &mut rows.encoded).map_err(refuse)?,
            Some(loaded) => {
                let mut own: Vec<_> = values.drain(..).map(|value| Some(value.into_owned())).collect();
                missing.retain(|&field| field < own.len());
                missing.into_iter().for_each(|field| own[field] = None);
                loaded.push(LoadedRow { place: place.to_string(), values: own });
            }
        }
        self.values = reuse(values);
        Ok(())
    }
}

/// Puts the values of some columns in their places. A refusal names all that do not fit.
fn convert<'d>(
    plan: &Plan,
    place: Place<'_>,
    cells: impl Iterator<Item = (usize, Datum<'d>)>,
    null_words: &[String],
    values: &mut [Value<'d>],
) -> Result<()> {
    Error::all_of(cells.filter_map(|(position, datum)| {
        let column = &plan.columns[position];
        let put = |number: usize, value| values[column.fields[number]] = value;
        let converted = column.form.values(datum, null_words, plan.tokenizer.as_ref(), put);
        converted.err().map(|reason| Error::in_column(place, &column.name, reason))
    }))
}
