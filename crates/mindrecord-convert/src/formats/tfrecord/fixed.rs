//! Examples by a schema that the user gives, as TensorFlow's `FixedLenFeature` reads them.

use std::path::PathBuf;

use mindrecord::{DType, Field, FieldType, Value};

use super::{Example, Feature, cut_records, emit_example, example};
use crate::infer::Target;
use crate::io::files;
use crate::table::{self, Column, PieceSink, Place, Table, datum};
use crate::{Datum, Error, Result};

/// A feature with a fixed number of values, and the field that it becomes.
#[derive(Clone, Debug)]
pub struct FixedFeature {
    /// Its name in the examples.
    pub key: String,
    /// A string, bytes, a number, or an array with one axis.
    pub field: Field,
    /// What a record that lacks it gets: bytes, or an array of the field's numbers.
    pub default: Option<Value<'static>>,
}

impl FixedFeature {
    fn convert<'a>(&'a self, feature: Option<&'a Feature<'a>>) -> Result<Value<'a>, String> {
        let kind = self.field.kind();
        let (count, given) = match (feature, &self.default) {
            (Some(Feature::Bytes(values)), _) => {
                (values.len(), Value::from(values.first().copied().unwrap_or_default()))
            }
            (Some(Feature::Floats(values)), _) => (values.len(), mindrecord::Array::new(values).into()),
            (Some(Feature::Integers(values)), _) => (values.len(), mindrecord::Array::new(values).into()),
            (Some(Feature::Empty), _) => return Err("it has no values".into()),
            (None, Some(default)) => (default.as_array().map_or(1, |array| array.len()), datum::borrow(default)),
            (None, None) => return Err("the record lacks it".into()),
        };
        let expected = kind.shape().map_or(1, |shape| shape.iter().product::<i64>() as usize);
        let is_float = match kind {
            FieldType::Number(dtype) | FieldType::Array(dtype, _) => Some(dtype.is_float()),
            _ => None,
        };
        let found = given.as_array().map(|array| array.dtype());
        if count != expected {
            return Err(format!("it has {count} values, not {expected}"));
        } else if found.map(DType::is_float) != is_float {
            return Err(format!("it holds {}, not {}", found.map_or("bytes", DType::name), kind.name()));
        }
        let value = Target { kind: kind.clone(), fill: None, rounds: false }.value(given.into(), &[]);
        value.map_err(|reason| {
            if *kind == FieldType::String { "it is not UTF-8 text, so list it in bytes_fields".into() } else { reason }
        })
    }

    /// Its value in an example, which messages call `place`.
    pub fn value<'a>(&'a self, example: &'a Example<'a>, place: impl std::fmt::Display) -> Result<Value<'a>> {
        self.convert(example.get(&*self.key))
            .map_err(|reason| Error::input(format!("{place}, feature '{}'", self.key), reason))
    }
}

pub(crate) struct FixedTable {
    pub path: PathBuf,
    pub features: Vec<FixedFeature>,
}

impl Table for FixedTable {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn size(&self) -> u64 {
        files::size(&self.path)
    }

    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
        cut_records(&self.path, pieces, move |records, first, sink| {
            let file = self.name();
            let columns = Vec::from_iter(
                self.features.iter().map(|feature| Column::field(feature.field.name(), feature.field.kind().clone())),
            );
            let slots = table::declare(sink, &columns)?;
            (first..).zip(records).try_for_each(|(number, record)| {
                let place = Place { file: &file, unit: "record", number };
                let example = example::parse(record).map_err(|reason| Error::input(place, reason))?;
                let cells = self
                    .features
                    .iter()
                    .map(|feature| Ok((&feature.key, Datum::Value(feature.value(&example, place)?))));
                emit_example(sink, place, &slots, cells.collect::<Result<_>>()?)
            })
        })
    }
}
