//! Values, rows and edits as reports show them.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use mindrecord::{Edit, Field, Reader, Value};
use serde_json::json;

use crate::summary::class_name;
use crate::terminal::{count, size};

pub const EARLIER_VALUES: &str =
    "Earlier values stay inside the data files, until `mindrecord edit --purge` removes them.";

const SHOWN_CHARACTERS: usize = 60;
/// Without keys, a row is shown with the first of these fields that it has.
const NAMING_FIELDS: [&str; 2] = ["file_name", "id"];
/// The last second of the year 9999.
const LATEST_TIME: u64 = 253_402_300_799;

/// A value in a few words. A label is shown by its class name.
pub fn value(field: &Field, value: &Value<'_>) -> String {
    match value {
        Value::Bool(truth) => truth.to_string(),
        Value::Int(integer) => class_name(field, value).map_or_else(|| integer.to_string(), String::from),
        Value::Float(float) if field.kind().name() == "float64" => format!("{float:?}"),
        Value::Float(float) => format!("{:?}", *float as f32),
        Value::Str(text) => match text.char_indices().nth(SHOWN_CHARACTERS) {
            Some((end, _)) => format!("{:?}…", &text[..end]),
            None => format!("{text:?}"),
        },
        Value::Bytes(bytes) => size(bytes.len() as u64),
        Value::Array(array) => format!("{}{:?}", array.dtype(), array.shape()),
    }
}

/// A number or a string as it is, and anything else in a few words.
pub fn value_json(field: &Field, given: &Value<'_>) -> serde_json::Value {
    match given {
        Value::Bool(truth) => json!(truth),
        Value::Int(integer) => json!(integer),
        Value::Float(float) if float.is_finite() => json!(float),
        Value::Str(text) => json!(text),
        other => json!(value(field, other)),
    }
}

/// The fields by which people know a dataset's rows.
pub struct RowNames(Option<Reader>);

impl RowNames {
    /// By those of `keys` that the dataset has.
    pub fn new(dataset: &Reader, keys: &[String]) -> Self {
        let schema = dataset.schema();
        let is_scalar = |name: &&str| schema.position(name).is_some_and(|at| schema.fields()[at].kind().is_scalar());
        let mut names: Vec<&str> = keys.iter().map(String::as_str).filter(is_scalar).collect();
        if names.is_empty() {
            names.extend(NAMING_FIELDS.into_iter().find(is_scalar));
        }
        Self(dataset.select(&names).ok())
    }

    fn map<T>(&self, row: u64, show: impl Fn(&Field, &Value<'_>) -> T) -> Result<Vec<T>> {
        let Some(reader) = &self.0 else { return Ok(Vec::new()) };
        Ok(reader
            .schema()
            .fields()
            .iter()
            .zip(reader.get(row)?.values())
            .map(|(field, own)| show(field, own))
            .collect())
    }

    /// `row 17` and `"a.jpg"`
    pub fn cells(&self, row: u64) -> Result<Vec<String>> {
        Ok([vec![format!("row {row}")], self.map(row, value)?].concat())
    }

    pub fn json(&self, row: u64) -> Result<serde_json::Value> {
        Ok(self.map(row, |field, own| (field.name().to_owned(), value_json(field, own)))?.into_iter().collect())
    }
}

pub fn time(edit: &Edit) -> String {
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_secs(edit.time.min(LATEST_TIME)))
        .to_string()
}

/// `changed label in 50 rows`, `added score`
pub fn changes(edit: &Edit) -> Vec<String> {
    let listed = |verb: &str, names: &[String]| (!names.is_empty()).then(|| format!("{verb} {}", names.join(", ")));
    let changes = [
        listed("changed", &edit.changed_columns).map(|text| format!("{text} in {}", count(edit.changed_rows, "row"))),
        listed("added", &edit.added_columns),
        (edit.deleted_rows > 0).then(|| format!("deleted {}", count(edit.deleted_rows, "row"))),
        listed("dropped", &edit.dropped_columns),
    ];
    changes.into_iter().flatten().collect()
}

pub fn edit_json(edit: &Edit) -> serde_json::Value {
    json!({
        "number": edit.number,
        "time": time(edit),
        "changed_rows": edit.changed_rows,
        "changed_columns": edit.changed_columns,
        "added_columns": edit.added_columns,
        "deleted_rows": edit.deleted_rows,
        "dropped_columns": edit.dropped_columns,
        "can_be_undone": edit.is_undoable,
    })
}
