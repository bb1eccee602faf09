//! What each transform is, and which parameters it accepts.

use mindrecord::DType;
use serde::{Deserialize, Serialize};

/// The most that a size or a padding can be.
const MAX_LENGTH: usize = i32::MAX as usize;

/// One transform with its parameters. Names and meanings are MindSpore's.
///
/// Images have the shape `(height, width)` or `(.., height, width, channels)`, and sizes are `[height, width]`.
/// In JSON a transform is an object whose `op` is its [`name`](Self::name).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "op")]
#[non_exhaustive]
pub enum Transform {
    /// Decodes a JPEG, PNG, BMP, TIFF or WebP file to RGB `uint8`. Alpha and EXIF rotation are ignored.
    Decode,
    /// Resizes an image.
    Resize {
        /// The new size.
        size: ResizeTo,
        /// How pixels are computed.
        interpolation: Interpolation,
    },
    /// Takes the middle of an image, padding with zeros if the image is too small.
    CenterCrop {
        /// The size of the result.
        size: [usize; 2],
    },
    /// Pads an image, then takes a part at random.
    RandomCrop {
        /// The size of the result.
        size: [usize; 2],
        /// Left, top, right and bottom.
        padding: [usize; 4],
        /// Whether to pad further, on both sides, an axis that is still too short.
        pad_if_needed: bool,
        /// Red, green and blue of a constant border.
        fill_value: [u8; 3],
        /// What the border holds.
        padding_mode: Border,
    },
    /// Takes a part of random area and shape, and resizes it.
    RandomResizedCrop {
        /// The size of the result.
        size: [usize; 2],
        /// The least and the greatest share of the area.
        scale: [f64; 2],
        /// The least and the greatest width over height.
        ratio: [f64; 2],
        /// How pixels are computed.
        interpolation: Interpolation,
        /// After this many draws that do not fit, the middle is taken.
        max_attempts: u32,
    },
    /// Adds a border.
    Pad {
        /// Left, top, right and bottom.
        padding: [usize; 4],
        /// Red, green and blue of a constant border.
        fill_value: [u8; 3],
        /// What the border holds.
        padding_mode: Border,
    },
    /// Mirrors left and right, at random.
    RandomHorizontalFlip {
        /// The probability of a flip.
        prob: f64,
    },
    /// Changes the colours of an RGB image in four ways, in random order, each by an amount drawn from its range.
    RandomColorAdjust {
        /// A factor; 0 is black.
        brightness: [f64; 2],
        /// A factor; 0 is flat grey.
        contrast: [f64; 2],
        /// A factor; 0 is greyscale.
        saturation: [f64; 2],
        /// A turn of the colour wheel, from -0.5 to 0.5.
        hue: [f64; 2],
    },
    /// `(x - mean) / std` as `float32`.
    Normalize {
        /// One for each channel, or one for all.
        mean: Vec<f32>,
        /// As many as `mean`.
        std: Vec<f32>,
        /// Whether channels are the last axis, rather than the one before height and width.
        is_hwc: bool,
    },
    /// `x * rescale + shift` as `float32`.
    Rescale {
        /// The factor.
        rescale: f32,
        /// The term.
        shift: f32,
    },
    /// Moves channels to the first axis. An image with no such axis stays as it is.
    #[serde(rename = "HWC2CHW")]
    HwcToChw,
    /// Moves channels to the first axis, which it adds if there is none, and divides by 255.
    ToTensor {
        /// The type of the result.
        #[serde(with = "dtype_name")]
        output_type: DType,
    },
    /// Converts numbers. Floats truncate and integers wrap.
    TypeCast {
        /// The type of the result.
        #[serde(with = "dtype_name")]
        data_type: DType,
    },
    /// Turns each label into a row that marks its class.
    OneHot {
        /// The length of a row.
        num_classes: usize,
        /// The share that is spread over all classes. Unless it is 0, the result is `float64`.
        smoothing_rate: f64,
    },
    /// Pads or cuts each axis at its end.
    PadEnd {
        /// The new length of each axis. `None` keeps the length.
        pad_shape: Vec<Option<usize>>,
        /// `None` is zero or the empty string.
        pad_value: Option<PadValue>,
    },
    /// Selects along the leading axes. No axis is dropped.
    Slice {
        /// One for each axis, from the first.
        slices: Vec<Selection>,
    },
}

/// The size that [`Transform::Resize`] gives.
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
#[non_exhaustive]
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
#[non_exhaustive]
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

/// What [`Transform::PadEnd`] pads with. A number is cast to the array's type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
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

/// What [`Transform::Slice`] takes of one axis. Negative positions count from the end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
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

impl Transform {
    /// MindSpore's name for the transform.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Decode => "Decode",
            Self::Resize { .. } => "Resize",
            Self::CenterCrop { .. } => "CenterCrop",
            Self::RandomCrop { .. } => "RandomCrop",
            Self::RandomResizedCrop { .. } => "RandomResizedCrop",
            Self::Pad { .. } => "Pad",
            Self::RandomHorizontalFlip { .. } => "RandomHorizontalFlip",
            Self::RandomColorAdjust { .. } => "RandomColorAdjust",
            Self::Normalize { .. } => "Normalize",
            Self::Rescale { .. } => "Rescale",
            Self::HwcToChw => "HWC2CHW",
            Self::ToTensor { .. } => "ToTensor",
            Self::TypeCast { .. } => "TypeCast",
            Self::OneHot { .. } => "OneHot",
            Self::PadEnd { .. } => "PadEnd",
            Self::Slice { .. } => "Slice",
        }
    }

    /// Whether it draws random numbers.
    pub fn is_random(&self) -> bool {
        matches!(
            self,
            Self::RandomCrop { .. }
                | Self::RandomResizedCrop { .. }
                | Self::RandomHorizontalFlip { .. }
                | Self::RandomColorAdjust { .. }
        )
    }

    /// Says which parameter is wrong, if any.
    pub(super) fn check(&self) -> Result<(), String> {
        let largest = f64::from(f32::MAX);
        match self {
            Self::Decode | Self::HwcToChw | Self::ToTensor { .. } | Self::TypeCast { .. } => Ok(()),
            Self::Resize { size: ResizeTo::ShorterSide(side), .. } => lengths("size", &[*side], 1),
            Self::Resize { size: ResizeTo::Exact(size), .. } | Self::CenterCrop { size } => lengths("size", size, 1),
            Self::RandomCrop { size, padding, .. } => lengths("size", size, 1).and(lengths("padding", padding, 0)),
            Self::RandomResizedCrop { size, scale, ratio, max_attempts, .. } => lengths("size", size, 1)
                .and(range("scale", scale, 0.0, largest))
                .and(require(scale[1] > 0.0, "the greatest scale must be above 0"))
                .and(require(ratio[0] > 0.0, "ratio must be above 0"))
                .and(range("ratio", ratio, 0.0, largest))
                .and(lengths("max_attempts", &[*max_attempts as usize], 1)),
            Self::Pad { padding, .. } => lengths("padding", padding, 0),
            Self::RandomHorizontalFlip { prob } => within("prob", &[*prob], 0.0, 1.0),
            Self::RandomColorAdjust { brightness, contrast, saturation, hue } => {
                range("brightness", brightness, 0.0, largest)
                    .and(range("contrast", contrast, 0.0, largest))
                    .and(range("saturation", saturation, 0.0, largest))
                    .and(range("hue", hue, -0.5, 0.5))
            }
            Self::Normalize { mean, std, .. } => {
                require(!mean.is_empty() && mean.len() == std.len(), "mean and std must have one length, of 1 or more")
                    .and(within("mean", mean, 0.0, 255.0))
                    .and(require(std.iter().all(|&std| std > 0.0), "std must be above 0"))
                    .and(within("std", std, 0.0, 255.0))
            }
            Self::Rescale { rescale, shift } => {
                require(rescale.is_finite() && shift.is_finite(), "rescale and shift must be finite in float32")
            }
            Self::OneHot { num_classes, smoothing_rate } => {
                lengths("num_classes", &[*num_classes], 1).and(within("smoothing_rate", &[*smoothing_rate], 0.0, 1.0))
            }
            Self::PadEnd { pad_shape, .. } => {
                pad_shape.iter().try_for_each(|length| lengths("pad_shape", length.as_slice(), 1))
            }
            Self::Slice { slices } => require(
                !slices.iter().any(|slice| matches!(slice, Selection::Range { step: 0, .. })),
                "the step of a slice cannot be 0",
            ),
        }
    }
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.into()) }
}

fn within<T: PartialOrd + std::fmt::Debug>(name: &str, values: &[T], low: T, high: T) -> Result<(), String> {
    let wrong = values.iter().find(|value| !(&low..=&high).contains(value));
    wrong.map_or(Ok(()), |value| Err(format!("{name} must be from {low:?} to {high:?}, not {value:?}")))
}

fn lengths(name: &str, values: &[usize], low: usize) -> Result<(), String> {
    within(name, values, low, MAX_LENGTH)
}

fn range(name: &str, ends: &[f64; 2], low: f64, high: f64) -> Result<(), String> {
    within(name, ends, low, high)?;
    require(ends[0] <= ends[1], &format!("{name} must be (least, greatest), not ({}, {})", ends[0], ends[1]))
}

mod dtype_name {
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

mod float_text {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&format!("{value:?}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
