//! Compares two datasets, row by row and value by value.

use std::collections::HashMap;

use super::keys::Keys;
use super::values::is_same_float;
use crate::dtype::elements;
use crate::filter::rounded;
use crate::{Array, Element, Error, Field, FieldType, Number, Reader, Records, Result, Value, with_element};

/// Rows of the old dataset are fetched this many at a time, which bounds the memory for large ones.
const FETCHED_TOGETHER: usize = 256;

/// How a dataset differs from an older one.
#[derive(Clone, Debug, Default)]
pub struct Diff {
    /// The columns that only the new one has.
    pub added_columns: Vec<String>,
    /// The columns that only the old one has.
    pub removed_columns: Vec<String>,
    /// The columns whose types or class names differ.
    pub retyped_columns: Vec<String>,
    /// The columns that both have.
    pub compared_columns: Vec<String>,
    /// The rows that only the new one has, by their numbers there.
    pub added_rows: Vec<u64>,
    /// The rows that only the old one has, by their numbers there.
    pub removed_rows: Vec<u64>,
    /// The rows that both have with other values, in the new one's order.
    pub changed_rows: Vec<ChangedRow>,
    /// The number of rows that both have with the same values.
    pub same_rows: u64,
    /// Whether the rows that both have are in another order.
    pub is_reordered: bool,
}

/// A row whose values differ between two datasets.
#[derive(Clone, Debug)]
pub struct ChangedRow {
    /// Its number in the old dataset.
    pub old: u64,
    /// Its number in the new dataset.
    pub new: u64,
    /// Positions in [`Diff::compared_columns`].
    pub columns: Vec<usize>,
}

impl Diff {
    /// Whether the two have the same columns and rows, in whatever order.
    pub fn is_empty(&self) -> bool {
        [&self.added_columns, &self.removed_columns, &self.retyped_columns].into_iter().all(Vec::is_empty)
            && self.added_rows.is_empty()
            && self.removed_rows.is_empty()
            && self.changed_rows.is_empty()
    }
}

/// Compares the rows that agree in the fields `on`, or without any, those at the same position.
///
/// Labels are compared by their class names if both have such. `progress` gets the rows done and the total.
pub fn diff(old: &Reader, new: &Reader, on: &[String], mut progress: impl FnMut(u64, u64)) -> Result<Diff> {
    let mut diff = Diff::default();
    for field in new.schema().fields() {
        match old.schema().position(field.name()).map(|position| &old.schema().fields()[position]) {
            None => diff.added_columns.push(field.name().into()),
            Some(earlier) => {
                diff.compared_columns.push(field.name().into());
                if earlier.kind() != field.kind() || earlier.classes() != field.classes() {
                    diff.retyped_columns.push(field.name().into());
                }
            }
        }
    }
    let gone = old.schema().fields().iter().filter(|field| new.schema().position(field.name()).is_none());
    diff.removed_columns = gone.map(|field| field.name().into()).collect();

    let pairs =
        if on.is_empty() { (0..old.len().min(new.len())).map(|row| [row; 2]).collect() } else { pair(old, new, on)? };
    diff.is_reordered = !pairs.is_sorted_by_key(|[old, _]| *old);
    diff.removed_rows = unpaired(old.len(), pairs.iter().map(|[old, _]| *old));
    diff.added_rows = unpaired(new.len(), pairs.iter().map(|[_, new]| *new));
    if !diff.compared_columns.is_empty() {
        let [old, new] = [old.select(&diff.compared_columns)?, new.select(&diff.compared_columns)?];
        diff.changed_rows = changed_rows(&old, &new, &pairs, &mut progress)?;
    }
    diff.same_rows = (pairs.len() - diff.changed_rows.len()) as u64;
    Ok(diff)
}

fn unpaired(rows: u64, paired: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut is_paired = vec![false; rows as usize];
    paired.for_each(|row| is_paired[row as usize] = true);
    (0..rows).filter(|&row| !is_paired[row as usize]).collect()
}

/// The old and the new number of each row that both have, in the new order.
fn pair(old: &Reader, new: &Reader, on: &[String]) -> Result<Vec<[u64; 2]>> {
    let keys = [Keys::new(old, on)?, Keys::new(new, on)?];
    let family = |field: &Field| match field.kind() {
        FieldType::Number(dtype) if !dtype.is_float() => "integers",
        other => other.name(),
    };
    let is_unlike = |(a, b): &(&Field, &Field)| family(a) != family(b) || a.classes() != b.classes();
    if let Some((a, b)) = keys[0].fields().iter().zip(keys[1].fields()).find(is_unlike) {
        let name = a.name();
        let reason = format!(
            "{name:?} cannot pair the rows, since its type or its classes differ: {} and {}",
            a.kind(),
            b.kind()
        );
        return Err(Error::Usage(reason));
    }
    let mut rows: HashMap<Vec<u8>, [Option<u64>; 2]> = HashMap::new();
    for (side, (keys, reader)) in keys.iter().zip([old, new]).enumerate() {
        keys.for_each(|row, key| match rows.entry(key.into()).or_default()[side].replace(row) {
            None => Ok(()),
            Some(first) => Err(Error::Table {
                place: reader.shards()[0].path().display().to_string(),
                reason: format!(
                    "rows {first} and {row} both have {}; pair the rows by more columns",
                    keys.describe_row(row)?
                ),
            }),
        })?;
    }
    let mut pairs: Vec<[u64; 2]> = rows.into_values().filter_map(|[old, new]| Some([old?, new?])).collect();
    pairs.sort_unstable_by_key(|[_, new]| *new);
    Ok(pairs)
}

fn changed_rows(
    old: &Reader,
    new: &Reader,
    pairs: &[[u64; 2]],
    progress: &mut dyn FnMut(u64, u64),
) -> Result<Vec<ChangedRow>> {
    let fields: Vec<_> = old.schema().fields().iter().zip(new.schema().fields()).collect();
    let mut changed = Vec::new();
    let mut earlier = Records::default();
    let mut scan = new.subset(pairs.iter().map(|[_, new]| *new)).scan();
    let mut done = 0;
    while let Some(later) = scan.next_chunk().transpose()? {
        for (start, pairs) in (0..).step_by(FETCHED_TOGETHER).zip(pairs[done..][..later.len()].chunks(FETCHED_TOGETHER))
        {
            old.fetch(&pairs.iter().map(|[old, _]| *old).collect::<Vec<_>>(), &mut earlier)?;
            for (row, &[old, new]) in pairs.iter().enumerate() {
                let values = earlier.values(row)?.into_iter().zip(later.values(start + row)?);
                let differing =
                    values.zip(&fields).enumerate().filter(|(_, ((a, b), (old, new)))| !is_same([old, new], a, b));
                let columns: Vec<_> = differing.map(|(position, _)| position).collect();
                if !columns.is_empty() {
                    changed.push(ChangedRow { old, new, columns });
                }
            }
        }
        done += later.len();
        progress(done as u64, pairs.len() as u64);
    }
    Ok(changed)
}

fn is_same([old, new]: [&Field; 2], a: &Value<'_>, b: &Value<'_>) -> bool {
    fn class<'a>(field: &'a Field, value: &Value<'_>) -> Option<&'a String> {
        field.classes().get(usize::try_from(value.as_int()?).ok()?)
    }
    if !old.classes().is_empty() && !new.classes().is_empty() && class(old, a).or(class(new, b)).is_some() {
        return class(old, a) == class(new, b);
    }
    match (a, b, number(old, a).zip(number(new, b))) {
        (_, _, Some((a, b))) => is_same_number(a, b),
        (Value::Array(a), Value::Array(b), _) => {
            a == b
                || (a.shape() == b.shape() && numbers(a).into_iter().zip(numbers(b)).all(|(a, b)| is_same_number(a, b)))
        }
        _ => a == b,
    }
}

fn number(field: &Field, value: &Value<'_>) -> Option<Number> {
    match (field.kind(), value) {
        (_, Value::Bool(truth)) => Some(Number::Int((*truth).into())),
        (_, Value::Int(integer)) => Some(integer.widen()),
        (FieldType::Number(dtype), Value::Float(float)) => Some(Number::Float(rounded(*float, Some(*dtype)))),
        _ => None,
    }
}

fn numbers(array: &Array<'_>) -> Vec<Number> {
    with_element!(array.dtype(), T => elements::<T>(array.bytes()).map(T::widen).collect())
}

fn is_same_number(a: Number, b: Number) -> bool {
    match (a, b) {
        (Number::Float(a), Number::Float(b)) => is_same_float(a, b),
        (Number::Int(a), Number::Int(b)) => a == b,
        _ => i64::exact(a).is_some_and(|a| i64::exact(b) == Some(a)),
    }
}
