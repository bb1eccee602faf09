//! A field's type, classes and place in the index as JSON. Exports carry this, so that they convert back as they were.

use mindrecord::{Field, Schema};
use serde_json::{Value as Json, json};

use super::{Column, Indexed};
use crate::parse_type;

pub(crate) fn index_position(schema: &Schema, field: &Field) -> Option<usize> {
    schema.index().position(|indexed| indexed.name() == field.name())
}

pub(crate) fn to_json(schema: &Schema, field: &Field) -> Json {
    json!({
        "type": field.kind().to_string(),
        "classes": field.classes(),
        "index": index_position(schema, field),
        "metadata": field.metadata(),
    })
}

pub(crate) fn to_column(name: &str, saved: &Json) -> Option<Column> {
    Some(Column {
        classes: serde_json::from_value::<Vec<String>>(saved["classes"].clone()).ok()?.into(),
        metadata: serde_json::from_value(saved["metadata"].clone()).unwrap_or_default(),
        index: saved["index"].as_u64().map_or(Indexed::No, |position| Indexed::At(position as usize)),
        ..Column::field(name, parse_type(saved["type"].as_str()?).ok()?)
    })
}
