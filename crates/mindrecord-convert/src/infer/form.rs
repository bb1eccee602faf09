//! How a column becomes fields. What no one field holds is kept exactly, in several.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mindrecord::{DType, FieldType, Value};

use super::target::Target;
use crate::Datum;
use crate::formats::json;
use crate::table::{INPUT_IDS, datum, excerpt};
use crate::tokens::Tokenizer;

#[derive(PartialEq)]
pub(super) enum Form {
    /// One field.
    Plain(Target),
    /// Labels, which may be given as the names of their classes.
    Labels(Target, HashMap<String, i64>),
    /// Nested values as JSON text.
    Json,
    /// Arrays with this many axes, of which several vary: their elements, and `.shape`.
    Shaped(Target, usize),
    /// Lists of arrays with this many axes: their elements, and `.lengths` or `.shapes`.
    Ragged(Target, usize),
    /// Nested values with bytes in them: those joined in `.bytes`, and `.lengths`. Unless the values are mere lists of
    /// bytes, all else is kept as JSON text in which each of the bytes is its position.
    Files { has_structure: bool },
    /// Bytes that are given as Base64 text.
    Base64,
    /// Text, as token ids.
    Tokens { text: Target, ids: Target },
}

fn integers(numbers: impl IntoIterator<Item = usize>) -> Value<'static> {
    let bytes: Vec<u8> = numbers.into_iter().flat_map(|number| (number as i64).to_ne_bytes()).collect();
    datum::view(DType::Int64, &[bytes.len() / 8], bytes)
}

/// The shape of a nest of lists, with no length below one that is empty or missing.
fn shape_of(datum: &Datum<'_>, rank: usize) -> impl Iterator<Item = usize> + use<> {
    datum.shape().unwrap_or_default().into_iter().chain(std::iter::repeat(0)).take(rank)
}

/// Moves all bytes out of a nested value, and leaves their positions in their stead.
fn take_bytes(datum: &mut Datum<'_>, joined: &mut Vec<u8>, lengths: &mut Vec<usize>) {
    match datum {
        Datum::Value(Value::Bytes(bytes)) => {
            joined.extend_from_slice(bytes);
            lengths.push(bytes.len());
            *datum = Datum::from(lengths.len() as i64 - 1);
        }
        Datum::List(items) => items.iter_mut().for_each(|item| take_bytes(item, joined, lengths)),
        Datum::Record(members) => members.iter_mut().for_each(|(_, item)| take_bytes(item, joined, lengths)),
        _ => {}
    }
}

impl Form {
    /// The names and types of the fields, in the order of [`values`](Self::values).
    pub fn fields(&self, name: &str) -> Vec<(String, FieldType)> {
        let own = |kind: &FieldType| (name.to_owned(), kind.clone());
        let sizes =
            |suffix: &str, shape: &[i64]| (format!("{name}.{suffix}"), FieldType::Array(DType::Int64, shape.into()));
        match self {
            Self::Plain(target) | Self::Labels(target, _) => vec![own(&target.kind)],
            Self::Json => vec![own(&FieldType::String)],
            Self::Shaped(target, rank) => vec![own(&target.kind), sizes("shape", &[*rank as i64])],
            Self::Ragged(target, 1) => vec![own(&target.kind), sizes("lengths", &[-1])],
            Self::Ragged(target, rank) => vec![own(&target.kind), sizes("shapes", &[-1, *rank as i64])],
            Self::Files { has_structure } => [(format!("{name}.bytes"), FieldType::Bytes), sizes("lengths", &[-1])]
                .into_iter()
                .chain(has_structure.then(|| own(&FieldType::String)))
                .collect(),
            Self::Base64 => vec![own(&FieldType::Bytes)],
            Self::Tokens { ids, .. } => vec![(INPUT_IDS.into(), ids.kind.clone())],
        }
    }

    /// Gives `put` the value of each field, with the field's number.
    pub fn values<'a>(
        &self,
        mut datum: Datum<'a>,
        null_words: &[String],
        tokenizer: Option<&Tokenizer>,
        mut put: impl FnMut(usize, Value<'a>),
    ) -> Result<(), String> {
        match self {
            Self::Plain(target) => put(0, target.value(datum, null_words)?),
            Self::Labels(target, labels) => {
                let label = datum.as_text().and_then(|name| labels.get(name).or_else(|| labels.get(name.trim())));
                let unknown = |reason| format!("{reason}, or add it to the classes");
                put(0, target.value(label.map_or(datum, |&label| label.into()), null_words).map_err(unknown)?);
            }
            Self::Json => put(0, json::to_text(&datum).into()),
            Self::Shaped(target, rank) => {
                put(1, integers(shape_of(&datum, *rank)));
                put(0, target.elements(&datum, null_words)?);
            }
            Self::Ragged(target, rank) => {
                put(0, target.elements(&datum, null_words)?);
                let count = shape_of(&datum, 1).next().unwrap_or(0);
                put(
                    1,
                    match &datum {
                        Datum::List(items) => integers(items.iter().flat_map(|item| shape_of(item, *rank))),
                        array => integers((0..count).flat_map(|_| shape_of(array, rank + 1).skip(1))),
                    },
                );
            }
            Self::Files { has_structure } => {
                let mut joined = Vec::new();
                let mut lengths = Vec::new();
                take_bytes(&mut datum, &mut joined, &mut lengths);
                put(0, joined.into());
                put(1, integers(lengths));
                if *has_structure {
                    put(2, json::to_text(&datum).into());
                }
            }
            Self::Base64 => {
                let text = if datum == Datum::Null { Some("") } else { datum.as_text() };
                // A CSV export marks text that starts with a plus, as a spreadsheet would run it.
                let bytes = text.and_then(|text| STANDARD.decode(text.trim().trim_start_matches('\'')).ok());
                put(0, bytes.ok_or_else(|| format!("{} is not Base64", excerpt(&json::to_text(&datum))))?.into());
            }
            Self::Tokens { text, ids } => {
                let text = text.value(datum, null_words)?;
                let tokenizer = tokenizer.expect("a plan that writes has it");
                let tokens = tokenizer.encode(text.as_str().expect("the target is a string"))?;
                put(0, ids.value(tokens.into(), null_words)?);
            }
        }
        Ok(())
    }
}
