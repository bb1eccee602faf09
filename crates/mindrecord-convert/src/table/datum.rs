//! Values as other formats have them, before their columns have types.

use std::borrow::Cow;

use mindrecord::{Array, DType, Element, Number, Shape, Value, with_element};

/// A value of any form. What a column becomes is decided from all of its values.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum<'a> {
    /// A missing value.
    Null,
    /// A value that has a type. An array with no axes counts as a number of its type.
    Value(Value<'a>),
    /// A number or boolean if its whole column reads as such, and otherwise text.
    Text(Cow<'a, str>, Notation),
    /// An exact decimal number, in digits. It is refused unless its column is given a type.
    Decimal(Cow<'a, str>),
    /// A list, which becomes an array if it holds only numbers, or lists of one length.
    List(Vec<Datum<'a>>),
    /// Named values, which become columns with dotted names.
    Record(Vec<(Cow<'a, str>, Datum<'a>)>),
}

/// How numbers are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
pub enum Notation {
    /// `1234.5`
    #[value(skip)]
    #[serde(skip)]
    Plain,
    /// `1,234.5` or `1234.5`
    #[value(name = ".")]
    #[serde(rename = ".")]
    Point,
    /// `1.234,5` or `1234,5`
    #[value(name = ",")]
    #[serde(rename = ",")]
    Comma,
}

impl<'a, T: Into<Value<'a>>> From<T> for Datum<'a> {
    fn from(value: T) -> Self {
        Self::Value(value.into())
    }
}

impl Datum<'_> {
    /// The same datum, borrowing from this one.
    pub(crate) fn borrowed(&self) -> Datum<'_> {
        match self {
            Self::Value(value) => Datum::Value(borrow(value)),
            other => other.clone(),
        }
    }

    pub(crate) fn into_owned(self) -> Datum<'static> {
        let own = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        match self {
            Self::Null => Datum::Null,
            Self::Value(value) => Datum::Value(value.into_owned()),
            Self::Text(text, notation) => Datum::Text(own(text), notation),
            Self::Decimal(digits) => Datum::Decimal(own(digits)),
            Self::List(items) => Datum::List(items.into_iter().map(Self::into_owned).collect()),
            Self::Record(members) => {
                Datum::Record(members.into_iter().map(|(name, item)| (own(name), item.into_owned())).collect())
            }
        }
    }

    /// The value or the text, without a copy.
    #[inline(always)]
    pub(crate) fn lend(&self) -> Value<'_> {
        match self {
            Self::Value(Value::Int(integer)) => Value::Int(*integer),
            Self::Value(Value::Float(float)) => Value::Float(*float),
            Self::Text(text, _) | Self::Value(Value::Str(text)) => Value::Str(Cow::Borrowed(text)),
            Self::Value(value) => borrow(value),
            _ => unreachable!("only a value or a text is lent"),
        }
    }

    /// The text, whether it has a type or not.
    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Self::Text(text, _) | Self::Value(Value::Str(text)) = self { Some(text) } else { None }
    }

    /// The value of a member, if this is an object that has it.
    pub(crate) fn member(&self, name: &str) -> Option<&Self> {
        let Self::Record(members) = self else { return None };
        members.iter().find(|(own, _)| own == name).map(|(_, item)| item)
    }

    /// Whether there are bytes at any depth.
    pub(crate) fn has_bytes(&self) -> bool {
        match self {
            Self::List(items) => items.iter().any(Self::has_bytes),
            Self::Record(members) => members.iter().any(|(_, item)| item.has_bytes()),
            other => matches!(other, Self::Value(Value::Bytes(_))),
        }
    }

    /// Calls `visit` with everything in a nest of lists that is not a list, in order.
    pub(crate) fn try_for_each_leaf<E>(&self, visit: &mut impl FnMut(&Self) -> Result<(), E>) -> Result<(), E> {
        match self {
            Self::List(items) => items.iter().try_for_each(|item| item.try_for_each_leaf(visit)),
            leaf => visit(leaf),
        }
    }

    /// The lengths of a nest of lists, unless lists side by side differ.
    pub(crate) fn shape(&self) -> Option<Shape> {
        match self {
            Self::Value(Value::Array(array)) => Some(array.shape().into()),
            Self::List(items) => {
                let mut shape = items.first().map_or(Some(Shape::new()), Self::shape)?;
                if items.iter().skip(1).any(|item| item.shape().as_ref() != Some(&shape)) {
                    return None;
                }
                shape.insert(0, items.len());
                Some(shape)
            }
            _ => Some(Shape::new()),
        }
    }
}

pub(crate) fn borrow<'a>(value: &'a Value<'_>) -> Value<'a> {
    match value {
        Value::Str(text) => Value::Str(Cow::Borrowed(text)),
        Value::Bytes(bytes) => Value::Bytes(Cow::Borrowed(bytes)),
        Value::Array(array) => view(array.dtype(), array.shape(), array.bytes()),
        number => number.clone(),
    }
}

/// About the bytes that a value takes in memory.
pub(crate) fn size(value: &Value<'_>) -> usize {
    size_of::<Value<'_>>()
        + match value {
            Value::Str(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::Array(array) => array.bytes().len(),
            _ => 0,
        }
}

/// An array over bytes that the caller has sized to match.
pub(crate) fn view<'a>(dtype: DType, shape: &[usize], bytes: impl Into<Cow<'a, [u8]>>) -> Value<'a> {
    Array::from_bytes(dtype, shape, bytes).expect("the caller sized the bytes by the shape").into()
}

/// One element of an array. An integer too large for 64 signed bits comes as its digits.
pub(crate) fn element(dtype: DType, bytes: &[u8]) -> Datum<'static> {
    match with_element!(dtype, T => bytemuck::pod_read_unaligned::<T>(bytes).widen()) {
        Number::Int(value) if dtype == DType::Bool => (value != 0).into(),
        Number::Int(value) => {
            i64::try_from(value).map_or_else(|_| Datum::Text(value.to_string().into(), Notation::Plain), Datum::from)
        }
        Number::Float(value) => value.into(),
    }
}

/// Each element of an array, as [`element`] gives it.
pub(crate) fn elements<'a>(array: &'a Array<'_>) -> impl Iterator<Item = Datum<'static>> + 'a {
    let dtype = array.dtype();
    array.bytes().chunks_exact(dtype.size()).map(move |bytes| element(dtype, bytes))
}

/// The number or boolean, if this is one.
pub(crate) fn number(value: &Value<'_>) -> Option<Number> {
    match *value {
        Value::Bool(truth) => Some(Number::Int(truth.into())),
        Value::Int(integer) => Some(Number::Int(integer.into())),
        Value::Float(float) => Some(Number::Float(float)),
        _ => None,
    }
}

/// A duration as ISO 8601 text, such as `PT1.5S`. It is `ticks` seconds with this many `decimals`, at most 18.
pub fn duration_text(ticks: i128, decimals: u32) -> String {
    let sign = if ticks < 0 { "-" } else { "" };
    let ticks = ticks.unsigned_abs();
    let per_second = 10u128.pow(decimals);
    let fraction = format!(".{:01$}", ticks % per_second, decimals as usize);
    format!("{sign}PT{}{}S", ticks / per_second, fraction.trim_end_matches('0').trim_end_matches('.'))
}
