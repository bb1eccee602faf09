//! The types of transforms' parameters, and checks of their values.

use serde::{Deserialize, Serialize};

/// The most that a size or a padding can be.
const MAX_LENGTH: usize = i32::MAX as usize;
/// The most that a factor can be.
pub(crate) const LARGEST: f64 = f32::MAX as f64;

/// The size that `Resize` gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ResizeTo {
    /// The length of the shorter side. The longer keeps the proportion, rounded down.
    ShorterSide(usize),
    /// Height and width.
    Exact([usize; 2]),
}

/// How a resized image's pixels are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Interpolation {
    /// As OpenCV's `INTER_NEAREST`.
    Nearest,
    /// As OpenCV's `INTER_LINEAR`, with no antialiasing.
    Linear,
    /// As OpenCV's `INTER_CUBIC`, with no antialiasing.
    Cubic,
    /// As OpenCV's `INTER_AREA`.
    Area,
    /// As Pillow's bicubic filter, which antialiases. For `uint8` only.
    PilCubic,
}

/// What a border holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Border {
    /// The fill value.
    Constant,
    /// The nearest pixel.
    Edge,
    /// The mirror image, without the edge: `c b | a b c`.
    Reflect,
    /// The mirror image, with the edge: `b a | a b c`.
    Symmetric,
}

/// A value for `PadEnd`, `Fill`, `Mask` or the padding of a batch. A number is cast to the array's type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PadValue {
    /// A whole number.
    Int(i64),
    /// Any other number. It is a string in JSON, which has no infinity.
    Float(#[serde(with = "float_text")] f64),
    /// For an array of strings.
    Text(String),
    /// For an array of byte strings.
    Bytes(Vec<u8>),
}

/// What `Slice` takes of one axis. Negative positions count from the end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Selection {
    /// These positions, in this order.
    Indices(Vec<i64>),
    /// As a Python slice.
    Range {
        /// The first position.
        start: Option<i64>,
        /// The position to stop before.
        stop: Option<i64>,
        /// The distance between positions; not 0.
        step: i64,
    },
}

/// The dataset on which the policy of `AutoAugment` was learnt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Policy {
    ImageNet,
    Cifar10,
    Svhn,
}

/// How `Mask` compares an element with its constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Relation {
    Eq,
    Ne,
    Gt,
    Ge,
    Lt,
    Le,
}

pub(crate) fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.into()) }
}

pub(crate) fn within<T: PartialOrd + std::fmt::Debug>(name: &str, values: &[T], low: T, high: T) -> Result<(), String> {
    let wrong = values.iter().find(|value| !(&low..=&high).contains(value));
    wrong.map_or(Ok(()), |value| Err(format!("{name} must be from {low:?} to {high:?}, not {value:?}")))
}

pub(crate) fn lengths(name: &str, values: &[usize], low: usize) -> Result<(), String> {
    within(name, values, low, MAX_LENGTH)
}

pub(crate) fn range(name: &str, ends: &[f64; 2], low: f64, high: f64) -> Result<(), String> {
    within(name, ends, low, high)?;
    require(ends[0] <= ends[1], &format!("{name} must be (least, greatest), not ({}, {})", ends[0], ends[1]))
}

pub(crate) mod dtype_name {
    use mindrecord::DType;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(dtype: &DType, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(dtype.name())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DType, D::Error> {
        let name = String::deserialize(deserializer)?;
        DType::from_name(&name).ok_or_else(|| de::Error::custom(format!("{name:?} is not a number type")))
    }
}

pub(crate) mod float_text {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&format!("{value:?}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
