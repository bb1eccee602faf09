//! The columns of a Parquet file: fields within the structs that they came in, described as Hugging Face describes
//! them.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, StringArray, StructArray};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field, Schema};
use mindrecord::{FieldType, Row, Value};
use mindrecord_transforms::UPRIGHT_MARK;
use serde_json::{Value as Json, json};

use crate::formats::arrow::write::as_class_labels;
use crate::table::origin::{self, Member, Object};

/// One column of the file.
pub(super) struct Leaf {
    /// That of its field in the dataset.
    pub position: usize,
    pub keys: Vec<String>,
    /// The positions of both fields, if it is the bytes or the path of an image, a sound or the like.
    media: Option<[usize; 2]>,
}

struct Structs<'a> {
    fields: &'a [mindrecord::Field],
    /// With a column for each field.
    flat: &'a Schema,
    /// In the order of the file.
    leaves: Vec<Leaf>,
}

/// The type in which a field is written if it is one of Hugging Face's labels, whose names must differ.
pub(super) fn label_type(field: &mindrecord::Field) -> Option<FieldType> {
    let classes = field.classes();
    as_class_labels(field.kind())
        .filter(|_| !classes.is_empty() && classes.iter().collect::<HashSet<_>>().len() == classes.len())
}

/// `label` describes its elements, if they are labels.
fn feature(data_type: &DataType, label: Option<Json>) -> Json {
    match data_type {
        DataType::List(item) => json!({"_type": "Sequence", "feature": feature(item.data_type(), label)}),
        DataType::FixedSizeList(item, length) => {
            json!({"_type": "Sequence", "feature": feature(item.data_type(), label), "length": length})
        }
        DataType::Utf8 => json!({"_type": "Value", "dtype": "string"}),
        DataType::Boolean => json!({"_type": "Value", "dtype": "bool"}),
        other => label.unwrap_or_else(|| json!({"_type": "Value", "dtype": other.to_string().to_lowercase()})),
    }
}

/// The file's schema and its columns. `flat` has a column for each field.
pub(super) fn layout(fields: &[mindrecord::Field], flat: &Schema) -> (Schema, Vec<Leaf>) {
    let mut structs = Structs { fields, flat, leaves: Vec::new() };
    let (columns, features) = structs.add(&origin::objects(fields, |_| true), &[]);
    let mut metadata = flat.metadata().clone();
    metadata.insert("huggingface".to_owned(), json!({"info": {"features": features}}).to_string());
    (Schema::new_with_metadata(columns, metadata), structs.leaves)
}

impl Structs<'_> {
    /// The positions of the bytes and the path, and their description, if an object is an image, a sound or the like.
    fn media(&self, object: &Object) -> Option<([usize; 2], Json)> {
        let (Some(&Member::Field(bytes)), Some(&Member::Field(path)), 2) =
            (object.get("bytes"), object.get("path"), object.len())
        else {
            return None;
        };
        let has_types =
            [bytes, path].map(|position| self.fields[position].kind()) == [&FieldType::Bytes, &FieldType::String];
        let feature = self.fields[bytes].metadata().get(origin::FEATURE).filter(|_| has_types)?;
        Some(([bytes, path], serde_json::from_str(feature).ok()?))
    }

    /// Adds the leaves of an object, and returns its members and their description.
    fn add(&mut self, object: &Object, keys: &[String]) -> (Vec<Field>, Json) {
        let (media, described) = self.media(object).filter(|_| !keys.is_empty()).unzip();
        let mut members = Vec::new();
        let mut features = serde_json::Map::new();
        for (key, member) in object {
            let keys = [keys, std::slice::from_ref(key)].concat();
            let (field, own) = match *member {
                Member::Field(position) => {
                    self.leaves.push(Leaf { position, keys, media });
                    let own = &self.fields[position];
                    let flat = self.flat.field(position);
                    let label = label_type(own).map(|_| json!({"_type": "ClassLabel", "names": own.classes()}));
                    (flat.clone().with_name(key), feature(flat.data_type(), label))
                }
                Member::Object(ref inner) => {
                    let (members, features) = self.add(inner, &keys);
                    (Field::new_struct(key, members, true), features)
                }
            };
            members.push(field);
            features.insert(key.clone(), own);
        }
        (members, described.unwrap_or(features.into()))
    }
}

impl Leaf {
    /// The column of these rows within its structs, each of which has just this member. `flat` gives it without them.
    pub fn nested<E>(&self, rows: &[Row], flat: impl FnOnce() -> Result<ArrayRef, E>) -> Result<(Field, ArrayRef), E> {
        let values = |position: usize| rows.iter().map(move |row| &row.values()[position]);
        let mut nulls = None;
        // What was missing was stored as empty, and Hugging Face follows a photo's tag without our mark.
        let mut array: ArrayRef = match self.media {
            None => flat()?,
            Some([bytes, path]) => {
                let files = values(bytes)
                    .map(|file| file.as_bytes().map(|file| file.strip_suffix(UPRIGHT_MARK).unwrap_or(file)));
                let files = files.map(|file| file.filter(|file| !file.is_empty()));
                let paths = values(path).map(Value::as_str).map(|path| path.filter(|path| !path.is_empty()));
                nulls = Some(NullBuffer::from_iter(
                    files.clone().zip(paths.clone()).map(|(file, path)| file.is_some() || path.is_some()),
                ));
                if self.position == bytes {
                    Arc::new(BinaryArray::from_iter(files))
                } else {
                    Arc::new(StringArray::from_iter(paths))
                }
            }
        };
        for key in self.keys[1..].iter().rev() {
            let member = Field::new(key, array.data_type().clone(), true);
            array = Arc::new(StructArray::new(vec![member].into(), vec![array], nulls.take()));
        }
        Ok((Field::new(&self.keys[0], array.data_type().clone(), true), array))
    }
}
