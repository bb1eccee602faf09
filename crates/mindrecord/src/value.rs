//! Values as programs give and get them.

use std::borrow::Cow;
use std::ops::Index;
use std::sync::Arc;

use crate::dtype::{DType, Element, elements};
use crate::{Error, Result, Schema, Shape};

/// One field of one row, borrowed or owned.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// A truth value.
    Bool(bool),
    /// An integer of any width.
    Int(i64),
    /// A float of any width. A `float32` field keeps the double that it was given.
    Float(f64),
    /// Text.
    Str(Cow<'a, str>),
    /// Bytes, such as an encoded image.
    Bytes(Cow<'a, [u8]>),
    /// An array of numbers.
    Array(Array<'a>),
}

impl Value<'_> {
    /// The same value, borrowing nothing.
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Bool(value) => Value::Bool(value),
            Self::Int(value) => Value::Int(value),
            Self::Float(value) => Value::Float(value),
            Self::Str(text) => Value::Str(text.into_owned().into()),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
            Self::Array(Array { dtype, shape, data }) => {
                Value::Array(Array { dtype, shape, data: data.into_owned().into() })
            }
        }
    }

    /// The integer, if this is one.
    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    /// The float, if this is one.
    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float(value) = self { Some(*value) } else { None }
    }

    /// The text, if this is text.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    /// The bytes, if this is bytes.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    /// The array, if this is one.
    pub fn as_array(&self) -> Option<&Array<'_>> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }
}

macro_rules! values_from {
    ($($type:ty => $variant:ident),*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
values_from!(bool => Bool, i8 => Int, u8 => Int, i16 => Int, u16 => Int, i32 => Int, u32 => Int, i64 => Int,
    f32 => Float, f64 => Float, &'a str => Str, String => Str, &'a [u8] => Bytes, Vec<u8> => Bytes, Array<'a> => Array);

/// Numbers in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array<'a> {
    dtype: DType,
    shape: Shape,
    data: Cow<'a, [u8]>,
}

impl<'a> Array<'a> {
    /// Borrows `elements` as an array of one axis. A writer gives it the shape of its field.
    pub fn new<T: Element>(elements: &'a [T]) -> Self {
        Self {
            dtype: T::DTYPE,
            shape: Shape::from_slice(&[elements.len()]),
            data: bytemuck::cast_slice(elements).into(),
        }
    }

    /// An array over little-endian `data`, which needs no alignment. Fails if the sizes disagree.
    #[inline]
    pub fn from_bytes(dtype: DType, shape: &[usize], data: impl Into<Cow<'a, [u8]>>) -> Result<Self> {
        let data = data.into();
        if shape.iter().try_fold(dtype.size(), |size, &axis| size.checked_mul(axis)) != Some(data.len()) {
            return Err(Error::Usage(format!("{} bytes are not a {dtype} array of shape {shape:?}", data.len())));
        }
        Ok(Self { dtype, shape: Shape::from_slice(shape), data })
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    /// The elements as little-endian bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.data
    }

    /// The elements, if they are of type `T`. Booleans come as `u8`.
    pub fn to_vec<T: Element>(&self) -> Option<Vec<T>> {
        let matches = self.dtype == T::DTYPE || (self.dtype, T::DTYPE) == (DType::Bool, DType::UInt8);
        matches.then(|| elements(&self.data).collect())
    }
}

/// A row that was read. Index it by field name: `row["label"]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub(crate) schema: Arc<Schema>,
    pub(crate) values: Vec<Value<'static>>,
}

impl Row {
    /// The value of a field, if the row has it.
    pub fn get(&self, name: &str) -> Option<&Value<'static>> {
        self.schema.position(name).map(|position| &self.values[position])
    }

    /// The values, in the order of the schema's fields.
    pub fn values(&self) -> &[Value<'static>] {
        &self.values
    }

    /// Gives up the values, in the order of the schema's fields.
    pub fn into_values(self) -> Vec<Value<'static>> {
        self.values
    }

    /// Each field's name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value<'static>)> {
        self.schema.fields().iter().map(|field| field.name()).zip(&self.values)
    }
}

impl Index<&str> for Row {
    type Output = Value<'static>;

    /// Panics if there is no such field; [`Row::get`] does not.
    fn index(&self, name: &str) -> &Self::Output {
        self.get(name).unwrap_or_else(|| panic!("the row has no field {name:?}"))
    }
}
