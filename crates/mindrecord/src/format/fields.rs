//! A schema as the header holds it: the stored fields, and a note of what the user called them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::Malformed;
use crate::schema::is_plain_name;
use crate::{Field, FieldType, Schema};

const NOTE_VERSION: u32 = 1;
/// How the note is told from other `statistics` entries.
const NOTE_START: &str = r#"{"mindrecord":"#;

#[derive(Serialize, Deserialize)]
pub(super) struct SchemaEntry {
    #[serde(skip_deserializing)]
    blob_fields: Vec<String>,
    #[serde(default)]
    desc: String,
    schema: BTreeMap<String, StoredField>,
}

#[derive(Serialize, Deserialize)]
struct StoredField {
    #[serde(skip_serializing_if = "Option::is_none")]
    shape: Option<Vec<i64>>,
    #[serde(rename = "type")]
    type_name: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct IndexEntry {
    index_field: String,
    schema_id: u32,
}

/// Kept as the text of a `statistics` entry, the one place for it that outlives an append by MindSpore.
#[derive(Serialize, Deserialize)]
struct Note {
    mindrecord: u32,
    fields: BTreeMap<String, FieldNote>,
}

#[derive(Serialize, Deserialize)]
struct FieldNote {
    name: String,
    #[serde(rename = "type")]
    type_name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    classes: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<String, String>,
}

/// The header's schema entry and index list, and the `statistics` entry with our note if one is needed.
pub(super) fn to_entries(schema: &Schema) -> (SchemaEntry, Vec<IndexEntry>, Option<Json>) {
    let mut entry = SchemaEntry { blob_fields: Vec::new(), desc: schema.description().into(), schema: BTreeMap::new() };
    let mut note = Note { mindrecord: NOTE_VERSION, fields: BTreeMap::new() };
    for field in schema.fields() {
        let name = field.stored_name().to_owned();
        let kind = field.kind().stored();
        if name != field.name() || kind != *field.kind() || !field.classes().is_empty() || !field.metadata().is_empty()
        {
            let type_name = field.kind().name().into();
            let classes = field.classes().to_vec();
            note.fields.insert(
                name.clone(),
                FieldNote { name: field.name().into(), type_name, classes, metadata: field.metadata().clone() },
            );
        }
        if !kind.is_scalar() {
            entry.blob_fields.push(name.clone());
        }
        entry.schema.insert(name, StoredField { shape: kind.shape().map(Vec::from), type_name: kind.name().into() });
    }
    entry.blob_fields.sort();
    let index = schema.index().map(|field| IndexEntry { index_field: field.stored_name().into(), schema_id: 0 });
    let statistic = (!note.fields.is_empty()).then(|| {
        let text = serde_json::to_string(&note).expect("a note has only text keys");
        json!({"desc": text, "statistics": {"level": []}})
    });
    (entry, index.collect(), statistic)
}

/// The reverse of [`to_entries`]. Our note is taken out of `statistics`.
pub(super) fn from_entries(
    entry: SchemaEntry,
    index: &[IndexEntry],
    statistics: &mut Vec<Json>,
) -> Result<Schema, Malformed> {
    let mut notes = BTreeMap::new();
    let is_note = |entry: &Json| entry["desc"].as_str().is_some_and(|text| text.starts_with(NOTE_START));
    if let Some(position) = statistics.iter().position(is_note) {
        let note: Note = serde_json::from_str(statistics.remove(position)["desc"].as_str().unwrap_or_default())
            .map_err(|error| format!("the note of field names cannot be read: {error}"))?;
        if note.mindrecord > NOTE_VERSION {
            return Err("its field names were noted by a later version of mindrecord; upgrade".into());
        }
        notes = note.fields;
    }

    let mut fields = Vec::new();
    for (stored_name, stored) in entry.schema {
        let parse = |name| FieldType::parse(name, stored.shape.clone()).map_err(|error| error.to_string());
        let kind = parse(&stored.type_name)?;
        let mut field = match notes.remove(&stored_name) {
            Some(note) => {
                Field::new(note.name, parse(&note.type_name)?).with_classes(note.classes).with_metadata(note.metadata)
            }
            None => Field::new(&stored_name, kind.clone()),
        };
        if field.kind().stored() != kind || !is_plain_name(&stored_name) {
            return Err(format!("field {stored_name:?} has a name or type that the format does not allow"));
        }
        field.stored_name = stored_name;
        fields.push(field);
    }
    let schema = Schema::new(fields).map_err(|error| error.to_string())?.with_description(entry.desc);
    let names: BTreeMap<_, _> = schema.fields().iter().map(|field| (field.stored_name(), field.name())).collect();
    let name = |entry: &IndexEntry| names.get(entry.index_field.as_str()).map(|&name| name.to_owned());
    let index: Vec<String> = index.iter().map(name).collect::<Option<_>>().ok_or("an index field is not a field")?;
    schema.with_index(&index).map_err(|error| error.to_string())
}
