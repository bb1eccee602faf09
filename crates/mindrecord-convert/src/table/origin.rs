//! What a field was before it was stored. That is kept in the field's metadata, so that an export gives it back.

use std::collections::BTreeMap;

use mindrecord::Field;

pub(crate) type Metadata = BTreeMap<String, String>;

/// For a member of an object: the keys that lead to it as a JSON list, or a dot if they are the parts of its name.
const KEYS: &str = "keys";
/// How a nested value was made to fit: one of the next three.
pub(crate) const FORM: &str = "form";
pub(crate) const JSON_TEXT: &str = "json";
/// Its elements, beside a field with its shape.
pub(crate) const SHAPED: &str = "shaped";
/// Its elements, beside a field with the length or shape of each item.
pub(crate) const RAGGED: &str = "ragged";
/// For the bytes of an image, a sound or the like: Hugging Face's description of the struct that they are in.
pub(crate) const FEATURE: &str = "feature";

/// The metadata of a column that these keys lead to.
pub(crate) fn of_member(keys: &[&str]) -> Metadata {
    let text = match keys {
        [_] => return Metadata::new(),
        _ if keys.iter().any(|key| key.contains('.')) => serde_json::Value::from(keys).to_string(),
        _ => ".".into(),
    };
    Metadata::from([(KEYS.into(), text)])
}

pub(crate) fn form(metadata: &Metadata) -> Option<&str> {
    metadata.get(FORM).map(String::as_str)
}

/// The keys that lead to a field.
fn keys(field: &Field) -> Vec<String> {
    /// Deeper than any source allows, and far from the end of the stack.
    const DEEPEST: usize = 100;
    let keys = match field.metadata().get(KEYS).map(String::as_str) {
        Some(".") => Some(field.name().split('.').map(String::from).collect()),
        listed => listed.and_then(|list| serde_json::from_str::<Vec<String>>(list).ok()),
    };
    keys.filter(|keys| keys.len() < DEEPEST && keys.join(".") == field.name())
        .unwrap_or_else(|| vec![field.name().into()])
}

/// The fields of a schema, as the objects that they came in.
pub(crate) type Object = BTreeMap<String, Member>;

pub(crate) enum Member {
    /// By its position.
    Field(usize),
    Object(Object),
}

/// Leaves out the fields that are not wanted. A member whose object is also a field by itself keeps its dotted name.
pub(crate) fn objects(fields: &[Field], is_wanted: impl Fn(usize) -> bool) -> Object {
    let mut row = Object::new();
    // A field comes before those whose names start with its own.
    for (position, field) in fields.iter().enumerate().filter(|&(position, _)| is_wanted(position)) {
        if insert(&mut row, &keys(field), position).is_none() {
            row.insert(field.name().into(), Member::Field(position));
        }
    }
    row
}

fn insert(object: &mut Object, keys: &[String], position: usize) -> Option<()> {
    match keys.split_first()? {
        (key, []) => object.insert(key.clone(), Member::Field(position)).is_none().then_some(()),
        (key, rest) => match object.entry(key.clone()).or_insert_with(|| Member::Object(Object::new())) {
            Member::Object(inner) => insert(inner, rest, position),
            Member::Field(_) => None,
        },
    }
}
