//! Turns rows into records, by a plan.

use mindrecord::{Cell, EncodedRows, FieldType, Value};

use super::Plan;
use super::form::Form;
use crate::table::Place;
use crate::{ConvertOptions, Datum, Error, Result};

pub(crate) struct Encoding<'a> {
    plan: &'a Plan,
    null_words: &'a [String],
    /// Empty. They only keep their memory from row to row.
    data: Vec<Datum<'static>>,
    values: Vec<Value<'static>>,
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
        Self { plan, null_words: &options.null_words, data: Vec::new(), values: Vec::new() }
    }

    /// The position of a column in the plan.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.plan.columns.binary_search_by(|column| column.name.as_str().cmp(name)).ok()
    }

    /// Whether this number does as well as the text that it was read from.
    #[inline]
    pub fn takes_parsed(&self, position: usize, number: &Value<'_>) -> bool {
        let Form::Plain(target) = &self.plan.columns[position].form else { return false };
        matches!(target.kind, FieldType::Number(dtype) if dtype.is_float() || number.as_float().is_none())
    }

    /// Adds a row, unless it fails the condition. Each cell comes with the position of its column.
    #[inline]
    pub fn row<'d>(
        &mut self,
        place: Place<'_>,
        cells: impl Iterator<Item = (usize, Datum<'d>)>,
        rows: &mut EncodedRows,
    ) -> Result<()> {
        let (plan, null_words) = (self.plan, self.null_words);
        let (mut data, mut values): (Vec<Datum<'d>>, Vec<Value<'d>>) =
            (std::mem::take(&mut self.data), std::mem::take(&mut self.values));
        data.resize_with(plan.columns.len(), || Datum::Null);
        values.resize_with(plan.width, || Value::Int(0));
        cells.for_each(|(position, datum)| data[position] = datum);

        let mut convert = |positions: &[usize], values: &mut [Value<'d>]| {
            positions.iter().try_for_each(|&position| {
                let (column, datum) = (&plan.columns[position], std::mem::replace(&mut data[position], Datum::Null));
                let put = |part: usize, value| values[column.fields[part]] = value;
                let converted = column.form.values(datum, null_words, plan.tokenizer.as_ref(), put);
                converted.map_err(|reason| Error::in_column(place, &column.name, reason))
            })
        };
        // The other values of a row that is left out need not fit.
        let (tested, others) = plan.order.split_at(plan.tested);
        convert(tested, &mut values)?;
        let meets = plan.filter.as_ref().is_none_or(|(filter, fields)| {
            filter.matches(&fields.iter().map(|&field| cell(&values[field])).collect::<Vec<_>>())
        });
        if meets {
            convert(others, &mut values)?;
            let refuse =
                |(field, reason): (usize, _)| Error::in_column(place, plan.schema.fields()[field].name(), reason);
            plan.encoder.push(&values[..plan.schema.fields().len()], rows).map_err(refuse)?;
        }
        (self.data, self.values) = (reuse(data), reuse(values));
        Ok(())
    }
}
