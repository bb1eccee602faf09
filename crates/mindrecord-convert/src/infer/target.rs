//! Turns the data of a column into values of its field.

use mindrecord::{Array, DType, Element, FieldType, Number, Value, f16, with_element};

use super::type_stats::is_missing;
use crate::formats::json;
use crate::infer::number;
use crate::table::{datum, excerpt};
use crate::{Datum, Notation};

type Result<T> = std::result::Result<T, String>;

pub(crate) struct Target {
    pub kind: FieldType,
    /// What stands for a missing value, or for a missing element of an array.
    pub fill: Option<Value<'static>>,
    /// Whether the user chose the type, and so accepts that floats are rounded to it.
    pub rounds: bool,
}

/// A fill of NaN is equal to itself here.
impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        let bits = |target: &Self| target.fill.as_ref().and_then(Value::as_float).map(f64::to_bits);
        let same_fill = self.fill == other.fill || (bits(self).is_some() && bits(self) == bits(other));
        self.kind == other.kind && self.rounds == other.rounds && same_fill
    }
}

/// Whether `dtype` has a value equal to this number.
pub(super) fn holds(dtype: DType, value: &Value<'_>) -> bool {
    datum::number(value).is_some_and(|number| match dtype {
        DType::Bool => matches!(u8::exact(number), Some(0 | 1)),
        _ => with_element!(dtype, T => T::exact(number).is_some()),
    })
}

fn round(dtype: DType, float: f64) -> Result<f64> {
    let rounded = match dtype {
        DType::Float16 => f16::from_f64(float).into(),
        DType::Float32 => (float as f32).into(),
        _ => float,
    };
    if rounded.is_infinite() && float.is_finite() {
        return Err(format!("{float:e} is too large for {dtype}; choose a wider type"));
    }
    Ok(rounded)
}

/// Appends the elements of an array as another type, if that holds them all.
fn widen(array: &Array<'_>, dtype: DType, bytes: &mut Vec<u8>) -> bool {
    let start = bytes.len();
    let fits = with_element!(array.dtype(), From => with_element!(dtype, To => {
        array.bytes().chunks_exact(size_of::<From>()).all(|element| {
            let exact = To::exact(bytemuck::pod_read_unaligned::<From>(element).widen());
            exact.inspect(|element| bytes.extend_from_slice(bytemuck::bytes_of(element))).is_some()
        })
    }));
    if !fits {
        bytes.truncate(start);
    }
    fits
}

impl Target {
    /// Whether [`Datum::lend`] gives the same as [`value`](Self::value), as it does for the commonest cells.
    #[inline]
    pub fn takes_as_it_is(&self, datum: &Datum<'_>) -> bool {
        match (&self.kind, datum) {
            (FieldType::Number(DType::Int64), Datum::Value(Value::Int(_)))
            | (FieldType::Number(DType::Float64), Datum::Value(Value::Float(_)))
            | (FieldType::String, Datum::Value(Value::Str(_)))
            | (FieldType::Bytes, Datum::Value(Value::Bytes(_))) => true,
            (FieldType::String, Datum::Text(text, _)) => !text.is_empty(),
            _ => false,
        }
    }

    /// All the numbers in a nest of lists of any shapes, as a flat array.
    pub fn elements(&self, datum: &Datum<'_>, null_words: &[String]) -> Result<Value<'static>> {
        let FieldType::Array(dtype, _) = self.kind else { unreachable!("the target is an array") };
        let mut bytes = Vec::new();
        if matches!(datum, Datum::List(_) | Datum::Value(Value::Array(_))) {
            datum.try_for_each_leaf(&mut |leaf| self.append(dtype, leaf, null_words, &mut bytes))?;
        }
        Ok(datum::view(dtype, &[bytes.len() / dtype.size()], bytes))
    }

    pub fn value<'a>(&self, datum: Datum<'a>, null_words: &[String]) -> Result<Value<'a>> {
        match (&self.kind, datum) {
            (FieldType::Number(dtype), datum) => self.number(*dtype, &datum, null_words, self.rounds),
            (FieldType::Array(dtype, shape), datum) => self.array(*dtype, shape, datum, null_words),
            (_, Datum::Null) => self.stand_in(),
            (_, Datum::Text(text, _)) if text.is_empty() => self.stand_in(),
            (FieldType::Bytes, Datum::Value(bytes @ Value::Bytes(_))) => Ok(bytes),
            (FieldType::Bytes, Datum::Value(Value::Array(array))) if array.dtype() == DType::UInt8 => {
                Ok(array.bytes().to_vec().into())
            }
            (FieldType::String, Datum::Value(Value::Bytes(bytes))) => String::from_utf8(bytes.into_owned())
                .map(Value::from)
                .map_err(|_| "the bytes are not UTF-8 text; give the column the type bytes".into()),
            (kind, datum) => {
                let text = match datum {
                    Datum::Value(Value::Str(text)) | Datum::Text(text, _) | Datum::Decimal(text) => text,
                    other => json::to_text(&other).into(),
                };
                Ok(if *kind == FieldType::String { Value::Str(text) } else { text.into_owned().into_bytes().into() })
            }
        }
    }

    fn stand_in(&self) -> Result<Value<'static>> {
        self.fill.clone().ok_or_else(|| "a value is missing, and the type has no NaN; give a value to fill in".into())
    }

    /// A number that `dtype` holds. A scalar float32 keeps a double unless `rounds`, as the format does.
    fn number(&self, dtype: DType, datum: &Datum<'_>, null_words: &[String], rounds: bool) -> Result<Value<'static>> {
        let parse = |text: &str, notation| match number::parse(text, notation) {
            _ if is_missing(text, null_words) => self.stand_in(),
            // An integer column may be written `12.0`, but a long one must not pass through a float.
            Some(Value::Float(float)) if !dtype.is_float() && float.abs() >= 2f64.powi(53) => {
                Err(format!("{} does not fit {dtype}; string keeps its digits, and float64 rounds it", excerpt(text)))
            }
            Some(number) => Ok(number),
            None => Err(format!("{} is not a number; choose another type", excerpt(text))),
        };
        let value = match datum {
            Datum::Null => self.stand_in()?,
            Datum::Text(text, notation) => parse(text, *notation)?,
            Datum::Decimal(text) | Datum::Value(Value::Str(text)) => parse(text, Notation::Plain)?,
            Datum::Value(Value::Array(array)) if array.len() == 1 => {
                return self.number(dtype, &datum::element(array.dtype(), array.bytes()), null_words, rounds);
            }
            Datum::List(items) if items.len() == 1 => return self.number(dtype, &items[0], null_words, rounds),
            Datum::Value(value) if datum::number(value).is_some() => value.clone().into_owned(),
            other => return Err(format!("{} is not one number; choose another type", excerpt(&json::to_text(other)))),
        };
        let number = datum::number(&value).expect("every arm above gives a number");
        let (integer, float) = match number {
            Number::Int(integer) => (integer as i64, integer as f64),
            Number::Float(float) => (float as i64, float),
        };
        match dtype {
            _ if dtype.is_float() && rounds => round(dtype, float).map(Value::Float),
            DType::Float32 if value.as_float().is_some() => Ok(value),
            _ if !holds(dtype, &value) => Err(format!("{number} does not fit {dtype}; choose another type")),
            _ if dtype.is_float() => Ok(Value::Float(float)),
            DType::Bool => Ok(Value::Bool(integer == 1)),
            _ => Ok(Value::Int(integer)),
        }
    }

    fn array<'a>(&self, dtype: DType, shape: &[i64], datum: Datum<'a>, null_words: &[String]) -> Result<Value<'a>> {
        let given = datum.shape();
        let mut bytes = Vec::new();
        match &given {
            None => return Err("the inner lists differ in length; store the column as a string".into()),
            // A flat list takes the field's shape, but a nest of another shape would be scrambled.
            Some(given) if given.len() > 1 && given.len() == shape.len() && !given.contains(&0) => {
                if given.iter().zip(shape).any(|(&length, &axis)| axis != -1 && axis != length as i64) {
                    return Err(format!("the shape {given:?} is not {shape:?}; choose another type"));
                }
            }
            Some(_) => {}
        }
        match datum {
            Datum::Value(Value::Array(array)) if array.dtype() == dtype => return Ok(array.into()),
            Datum::Value(Value::Bytes(bytes)) if dtype == DType::UInt8 => {
                return Ok(datum::view(dtype, &[bytes.len()], bytes));
            }
            Datum::Null => {}
            Datum::Text(text, _) | Datum::Value(Value::Str(text)) if is_missing(&text, null_words) => {}
            Datum::Text(text, _) | Datum::Value(Value::Str(text)) if text.trim_start().starts_with('[') => {
                let list =
                    json::parse(&text).map_err(|reason| format!("{} is not a list: {reason}", excerpt(&text)))?;
                return self.array(dtype, shape, list, null_words).map(Value::into_owned);
            }
            datum => datum.try_for_each_leaf(&mut |leaf| self.append(dtype, leaf, null_words, &mut bytes))?,
        }
        Ok(datum::view(dtype, &[bytes.len() / dtype.size()], bytes))
    }

    fn append(&self, dtype: DType, leaf: &Datum<'_>, null_words: &[String], bytes: &mut Vec<u8>) -> Result<()> {
        if let Datum::Value(Value::Array(array)) = leaf {
            if array.dtype() == dtype {
                bytes.extend_from_slice(array.bytes());
                return Ok(());
            }
            // Integers that fit need no look at each as a value of its own.
            if !array.dtype().is_float() && !dtype.is_float() && dtype != DType::Bool && widen(array, dtype, bytes) {
                return Ok(());
            }
            return datum::elements(array).try_for_each(|element| self.append(dtype, &element, null_words, bytes));
        }
        let rounds = self.rounds || *leaf == Datum::Null;
        let number = datum::number(&self.number(dtype, leaf, null_words, rounds)?).expect("`number` gives numbers");
        with_element!(dtype, T => {
            let element = T::exact(number).ok_or_else(|| format!("{number} does not fit {dtype}; choose another type"))?;
            bytes.extend_from_slice(bytemuck::bytes_of(&element));
        });
        Ok(())
    }
}
