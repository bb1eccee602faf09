//! Every transform with its parameters, and the trait that gives each its behaviour.

use mindrecord::DType;
use serde::{Deserialize, Serialize};

use crate::kernels::pointwise::Pointwise;
use crate::parameters::{Border, Interpolation, PadValue, Policy, Relation, ResizeTo, Selection, dtype_name};
use crate::step::Plan;
use crate::{Cause, Column, Draws, Tensor};

/// What a transform does. The registry makes a type of each one's parameters, and `operations/` implements this for it.
pub(crate) trait Operation {
    /// Whether it draws random numbers.
    const RANDOM: bool;

    /// Checks the parameters, and says how it runs.
    fn prepare(self) -> Result<Form, String>;
}

type Outcome = Result<(), Cause>;
pub(crate) type AddSteps = dyn Fn(&mut Plan<'_>, &mut Draws<'_>) -> Outcome + Send + Sync;
type Kernel = dyn Fn(Tensor<'_>, &mut Draws<'_>, &mut Column) -> Outcome + Send + Sync;
type Joint = dyn Fn(&[Tensor<'_>], &mut Draws<'_>, &mut [Column]) -> Outcome + Send + Sync;
type Choose = dyn Fn(&mut Draws<'_>) -> Vec<usize> + Send + Sync;

/// The ways in which a transform can run. The first three fuse with their neighbours.
pub(crate) enum Form {
    Decode(Decode),
    /// It makes its random choices for an image, and adds steps to its plan.
    Steps(Box<AddSteps>),
    Pointwise(Pointwise),
    /// It makes one tensor of another, and pushes nothing if it fails.
    Kernel(Box<Kernel>),
    /// It makes this many tensors of those of several columns.
    Columns(usize, Box<Joint>),
    /// It picks some of these lists of transforms, which then run in the order picked.
    Choice(Vec<Vec<Transform>>, Box<Choose>),
}

impl Form {
    pub fn steps(
        add: impl Fn(&mut Plan<'_>, &mut Draws<'_>) -> Outcome + Send + Sync + 'static,
    ) -> Result<Self, String> {
        Ok(Self::Steps(Box::new(add)))
    }

    pub fn kernel(
        run: impl Fn(Tensor<'_>, &mut Draws<'_>, &mut Column) -> Outcome + Send + Sync + 'static,
    ) -> Result<Self, String> {
        Ok(Self::Kernel(Box::new(run)))
    }

    pub fn columns(
        outputs: usize,
        run: impl Fn(&[Tensor<'_>], &mut Draws<'_>, &mut [Column]) -> Outcome + Send + Sync + 'static,
    ) -> Result<Self, String> {
        Ok(Self::Columns(outputs, Box::new(run)))
    }
}

macro_rules! registry {
    ($(
        $(#[$note:meta])* $name:ident $(as $text:literal)?
        $({ $($(#[$field_note:meta])* $field:ident: $type:ty),* $(,)? })?,
    )*) => {
        /// One transform with its parameters. Names and meanings are MindSpore's.
        ///
        /// Images have the shape `(height, width)` or `(.., height, width, channels)`, and sizes are `[height, width]`.
        /// In JSON a transform is an object whose `op` is its [`name`](Self::name).
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "op")]
        #[allow(missing_docs, reason = "a transform's own text covers the plainer fields")]
        pub enum Transform {
            $($(#[$note])* $(#[serde(rename = $text)])? $name $({ $($(#[$field_note])* $field: $type),* })?,)*
        }

        $(#[derive(Clone)] pub(crate) struct $name { $($(pub $field: $type),*)? })*

        impl Transform {
            /// The name of every transform.
            pub const NAMES: &[&str] = &[$([$($text,)? stringify!($name)][0]),*];

            /// MindSpore's name for the transform.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name { .. } => [$($text,)? stringify!($name)][0],)*
                }
            }

            /// Whether it draws random numbers.
            pub fn is_random(&self) -> bool {
                match self {
                    $(Self::$name { .. } => $name::RANDOM,)*
                }
            }

            pub(crate) fn prepare(&self) -> Result<Form, String> {
                match self.clone() {
                    $(Self::$name { $($($field),*)? } => $name { $($($field),*)? }.prepare(),)*
                }
            }
        }
    };
}

impl Transform {
    /// [`Decode`](Self::Decode) with its defaults.
    pub const DECODE: Self = Self::Decode { upright: None, unchanged: false, allow_truncated: false, to_8_bits: false };

    /// Whether it takes an image file.
    pub fn decodes(&self) -> bool {
        matches!(self, Self::Decode { .. })
    }
}

registry! {
    /// Decodes a JPEG, PNG, BMP, GIF, TIFF or WebP file to RGB `uint8`. Alpha is dropped.
    Decode {
        /// Whether to turn the image as its EXIF tag says. `None` turns just those that
        /// [`mark_upright`](crate::mark_upright) has marked.
        #[serde(default)]
        upright: Option<bool>,
        /// Keeps the file's channels and depth, and a palette's indices.
        #[serde(default)]
        unchanged: bool,
        /// Fills in with grey what a JPEG that is cut short lacks.
        #[serde(default)]
        allow_truncated: bool,
        /// Takes the high byte of a grey image of 16 bits, which is otherwise refused.
        #[serde(default)]
        to_8_bits: bool,
    },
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
    HwcToChw as "HWC2CHW",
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
    /// Takes the part whose top and left are `coordinates`.
    Crop { coordinates: [usize; 2], size: [usize; 2] },
    /// Mirrors left and right.
    HorizontalFlip,
    /// Mirrors top and bottom.
    VerticalFlip,
    /// Mirrors top and bottom, with this probability.
    RandomVerticalFlip { prob: f64 },
    /// Resizes by one of OpenCV's four methods.
    RandomResize { size: ResizeTo },
    /// Turns an image anticlockwise about `center`, which is x and y.
    RandomRotation { degrees: [f64; 2], resample: Interpolation, expand: bool, center: Option<[f64; 2]>, fill_value: [u8; 3] },
    /// Turns, moves, scales and shears. `translate`, in shares of the size, and `shear` have a range for x and for y.
    RandomAffine {
        degrees: [f64; 2],
        translate: [[f64; 2]; 2],
        scale: [f64; 2],
        shear: [[f64; 2]; 2],
        resample: Interpolation,
        fill_value: [u8; 3],
    },
    /// Sets squares to zero. They may reach past the edges.
    CutOut { length: usize, num_patches: usize, is_hwc: bool },
    /// Fills a rectangle of an image whose channels come first: with one value, one for each channel, or given none
    /// with normal noise.
    RandomErasing { prob: f64, scale: [f64; 2], ratio: [f64; 2], value: Vec<f64>, max_attempts: u32 },
    /// Stretches each channel over the whole range. `cutoff` per cent at each end, and `ignore`, do not count.
    AutoContrast { cutoff: f32, ignore: Vec<u8> },
    /// Evens out each channel's histogram.
    Equalize,
    /// `255 - x`.
    Invert,
    /// Blurs. Both parameters are across, then down. A sigma of 0 follows from the size.
    GaussianBlur { kernel_size: [usize; 2], sigma: [f64; 2] },
    /// Changes the saturation by a factor from this range.
    RandomColor { degrees: [f64; 2] },
    /// Changes the sharpness by a factor from this range.
    RandomSharpness { degrees: [f64; 2] },
    /// Keeps a number of the high bits from this range.
    RandomPosterize { bits: [u8; 2] },
    /// Inverts the values between two that are drawn from this range, or above them if they are equal.
    RandomSolarize { threshold: [u8; 2] },
    /// Makes an RGB image grey as Pillow does, with 1 or 3 channels.
    Grayscale { num_output_channels: usize },
    /// Makes an image grey with this probability, and keeps its shape.
    RandomGrayscale { prob: f64 },
    /// Reorders, adds or drops channels, by OpenCV's code from 0 to 11.
    ConvertColor { convert_mode: u8 },
    /// `Normalize`, and then one more channel of zeros.
    NormalizePad { mean: Vec<f32>, std: Vec<f32>, #[serde(with = "dtype_name")] dtype: DType, is_hwc: bool },
    /// Makes `num_ops` changes of one magnitude.
    RandAugment {
        num_ops: usize,
        magnitude: usize,
        num_magnitude_bins: usize,
        interpolation: Interpolation,
        fill_value: [u8; 3],
    },
    /// Makes one change of any magnitude.
    TrivialAugmentWide { num_magnitude_bins: usize, interpolation: Interpolation, fill_value: [u8; 3] },
    /// Makes one of the pairs of changes of a learnt policy.
    AutoAugment { policy: Policy, interpolation: Interpolation, fill_value: [u8; 3] },
    /// Runs all the transforms with this probability.
    RandomApply { transforms: Vec<Transform>, prob: f64 },
    /// Runs one of the lists.
    RandomChoice { transforms: Vec<Vec<Transform>> },
    /// Runs all the lists, in any order.
    RandomOrder { transforms: Vec<Vec<Transform>> },
    /// Picks a subpolicy, and runs each of its lists with its probability.
    RandomSelectSubpolicy { policy: Vec<Vec<(Vec<Transform>, f64)>> },
    /// Sets every element.
    Fill { fill_value: PadValue },
    /// Compares each element with a constant, which is first cast to the array's type.
    Mask { operator: Relation, constant: PadValue, #[serde(with = "dtype_name")] dtype: DType },
    /// Of a batch of images and one of one-hot labels: blends each row with another.
    MixUpBatch { alpha: f64 },
    /// Of a batch of images and one of one-hot labels: pastes a part of another image into each.
    CutMixBatch { is_hwc: bool, alpha: f64, prob: f64 },
    /// Makes two columns of one.
    Duplicate,
    /// Joins columns that have one axis, between these values.
    Concatenate { prepend: Vec<PadValue>, append: Vec<PadValue> },
}
