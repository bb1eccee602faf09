//! What each column of a dataset holds, from one pass over its rows.

mod numbers;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use mindrecord::{Element, Field, FieldType, Number, Reader, Result, Value, with_element};

pub use self::numbers::{Figure, Numbers};
use crate::terminal::{Bar, grouped};

/// Distinct values are counted exactly, up to a limit that bounds the memory of all columns together.
const DISTINCT_IN_ALL: usize = 1_000_000;
const DISTINCT_AT_LEAST: usize = 1000;
const LONGEST_LABEL: usize = 60;
/// With no more values than this, a column without class names is still taken for categories.
const FEW: usize = 30;

pub struct Summary<'a> {
    pub field: &'a Field,
    /// Of a number, or of an array's elements.
    pub numbers: Numbers,
    /// In characters, bytes or elements.
    pub lengths: Numbers,
    /// Each value and its count, until there are too many. Long text is cut short, and known by its hash.
    counts: Option<HashMap<u64, (Value<'static>, u64)>>,
    limit: usize,
    hasher: RandomState,
    rows: u64,
}

pub struct Category {
    pub value: serde_json::Value,
    pub class: Option<String>,
    pub count: u64,
}

impl Category {
    pub fn label(&self) -> String {
        let value =
            self.value.as_str().filter(|text| !text.is_empty()).map_or_else(|| self.value.to_string(), String::from);
        self.class.as_ref().map_or_else(|| value.clone(), |class| format!("{value} {class}"))
    }
}

pub fn summarize(reader: &Reader) -> Result<Vec<Summary<'_>>> {
    let fields = reader.schema().fields();
    let limit = (DISTINCT_IN_ALL / fields.len()).max(DISTINCT_AT_LEAST);
    let mut summaries: Vec<_> = fields.iter().map(|field| Summary::new(field, limit)).collect();
    if let [summary] = &mut summaries[..]
        && reader.schema().is_index_sorted()
        && is_label(summary.field)
    {
        for (value, rows) in reader.groups(summary.field.name())? {
            rows.iter().for_each(|_| summary.add(value.clone()));
        }
        return Ok(summaries);
    }
    let mut scan = reader.scan();
    let mut bar = Bar::new("Counting");
    let mut done = 0;
    while let Some(records) = scan.next_chunk().transpose()? {
        mindrecord::check_interrupt()?;
        for row in 0..records.len() {
            summaries.iter_mut().zip(records.values(row)?).for_each(|(summary, value)| summary.add(value));
        }
        done += records.len() as u64;
        bar.set(done, Some(reader.len()));
    }
    Ok(summaries)
}

fn is_label(field: &Field) -> bool {
    !field.classes().is_empty() || field.name().to_lowercase().contains("label")
}

pub fn shorten(text: &str, length: usize) -> String {
    text.char_indices().nth(length).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// The elements of an array.
pub fn for_each_element(array: &mindrecord::Array<'_>, mut visit: impl FnMut(Figure)) {
    with_element!(array.dtype(), T => {
        for bytes in array.bytes().chunks_exact(size_of::<T>()) {
            visit(match bytemuck::pod_read_unaligned::<T>(bytes).widen() {
                Number::Int(integer) => Figure::Int(integer as i64),
                Number::Float(float) => Figure::Float(float),
            });
        }
    });
}

impl<'a> Summary<'a> {
    fn new(field: &'a Field, limit: usize) -> Self {
        let counts = field.kind().is_scalar().then(HashMap::new);
        Self {
            field,
            numbers: Default::default(),
            lengths: Default::default(),
            counts,
            limit: limit.max(field.classes().len()),
            hasher: RandomState::new(),
            rows: 0,
        }
    }

    fn add(&mut self, value: Value<'_>) {
        self.rows += 1;
        let length = |length: usize| Figure::Int(length as i64);
        let key = match &value {
            &Value::Bool(truth) => u64::from(truth),
            &Value::Int(integer) => {
                self.numbers.add(Figure::Int(integer));
                integer as u64
            }
            &Value::Float(float) => {
                self.numbers.add(Figure::Float(float));
                // Adding zero makes -0.0 and 0.0 one value.
                if float.is_nan() { f64::NAN } else { float + 0.0 }.to_bits()
            }
            Value::Str(text) => {
                self.lengths.add(length(text.chars().count()));
                self.hasher.hash_one(text)
            }
            Value::Bytes(bytes) => return self.lengths.add(length(bytes.len())),
            Value::Array(array) => {
                self.lengths.add(length(array.len()));
                return for_each_element(array, |figure| self.numbers.add(figure));
            }
        };
        if let Some(counts) = &mut self.counts {
            let label = || {
                value.as_str().map_or_else(|| value.clone().into_owned(), |text| shorten(text, LONGEST_LABEL).into())
            };
            counts.entry(key).or_insert_with(|| (label(), 0)).1 += 1;
        }
        self.counts.take_if(|counts| counts.len() > self.limit);
    }

    /// The number of distinct values of a number or string, or a number that it exceeds.
    pub fn distinct(&self) -> Option<Result<u64, u64>> {
        let count = self.counts.as_ref().map(|counts| counts.len() as u64).ok_or(self.limit as u64);
        self.field.kind().is_scalar().then_some(count)
    }

    /// The count of each value if the column looks like classes: by value if they are few, or else commonest first.
    pub fn categories(&self) -> Option<Vec<Category>> {
        let counts = self.counts.as_ref()?;
        let classes = self.field.classes();
        let repeats =
            (counts.len() as u64) < self.rows && (counts.len() <= FEW || counts.len() as u64 * 20 <= self.rows);
        let is_measure = counts.len() > FEW && matches!(self.field.kind(), FieldType::Number(_));
        if self.field.kind().name().starts_with("float") || !(is_label(self.field) || (repeats && !is_measure)) {
            return None;
        }
        let absent = (0..classes.len() as i64).filter(|&label| !counts.contains_key(&(label as u64)));
        let mut entries: Vec<_> = counts.values().cloned().collect();
        entries.extend(absent.filter(|_| *self.field.kind() != FieldType::String).map(|label| (Value::Int(label), 0)));
        entries.sort_by_cached_key(|(value, _)| {
            (value.as_int(), value.as_str().map(String::from), *value == Value::Bool(true))
        });
        if entries.len() > FEW {
            entries.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        }
        let category = |(value, count): (Value<'_>, u64)| Category {
            class: class_name(self.field, &value).map(String::from),
            value: match value {
                Value::Bool(truth) => truth.into(),
                Value::Int(integer) => integer.into(),
                text => text.as_str().into(),
            },
            count,
        };
        Some(entries.into_iter().map(category).collect())
    }

    /// The figures in words, such as `0 to 9` and `10 distinct`.
    pub fn facts(&self) -> Vec<String> {
        let span = |numbers: &Numbers, unit: &str| {
            let (least, greatest) = numbers.range?;
            let mean = Figure::Float(numbers.mean()?);
            Some(if least == greatest {
                format!("always {least}{unit}")
            } else {
                format!("{least} to {greatest}{unit}, mean {mean}")
            })
        };
        let unit = match self.field.kind() {
            FieldType::String => " characters",
            FieldType::Bytes => " bytes",
            _ => " elements",
        };
        let of_elements = if self.field.kind().is_scalar() { "" } else { "values " };
        let tally = |count: u64, what: &str| (count > 0).then(|| format!("{} {what}", grouped(count)));
        let distinct = self.distinct().map(|count| match count {
            Ok(count) => format!("{} distinct", grouped(count)),
            Err(limit) => format!("over {} distinct", grouped(limit)),
        });
        let values = span(&self.numbers, "").map(|span| format!("{of_elements}{span}"));
        let nan = tally(self.numbers.nan, "NaN");
        let infinite = tally(self.numbers.infinite, "infinite");
        [span(&self.lengths, unit), values, distinct, nan, infinite].into_iter().flatten().collect()
    }
}

pub fn class_name<'a>(field: &'a Field, label: &Value<'_>) -> Option<&'a str> {
    field.classes().get(usize::try_from(label.as_int()?).ok()?).map(String::as_str)
}
