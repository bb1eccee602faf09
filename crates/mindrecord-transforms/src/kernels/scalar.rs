//! Conversion between element types, as a C++ cast does it on x86-64.

use mindrecord::{DType, Element, f16, with_element};

use crate::{Cause, Kind, Tensor};

pub(crate) trait Scalar: Element {
    fn to_f32(self) -> f32;
    fn to_f64(self) -> f64;
    /// A float out of range gives the least value.
    fn to_i32(self) -> i32;
    fn to_i64(self) -> i64;
    #[inline(always)]
    fn to_u64(self) -> u64 {
        let wide = self.to_f64();
        if Self::DTYPE.is_float() && wide >= 0.0 { wide as u64 } else { self.to_i64() as u64 }
    }
    /// Floats truncate and integers wrap.
    fn cast(value: impl Scalar) -> Self;
}

macro_rules! integers {
    ($($type:ty: $through:ident),*) => {$(
        impl Scalar for $type {
            #[inline(always)]
            fn to_f32(self) -> f32 { self as f32 }
            #[inline(always)]
            fn to_f64(self) -> f64 { self as f64 }
            #[inline(always)]
            fn to_i32(self) -> i32 { self as i32 }
            #[inline(always)]
            fn to_i64(self) -> i64 { self as i64 }
            #[inline(always)]
            fn cast(value: impl Scalar) -> Self { value.$through() as Self }
        }
    )*};
}
integers!(i8: to_i32, u8: to_i32, i16: to_i32, u16: to_i32, i32: to_i32, u32: to_i64, i64: to_i64, u64: to_u64);

macro_rules! floats {
    ($($type:ty: $value:ident => $cast:expr),*) => {$(
        impl Scalar for $type {
            #[inline(always)]
            fn to_f32(self) -> f32 { f64::from(self) as f32 }
            #[inline(always)]
            fn to_f64(self) -> f64 { self.into() }
            #[inline(always)]
            fn to_i32(self) -> i32 {
                if f64::from(self).abs() < 2f64.powi(31) { f64::from(self) as i32 } else { i32::MIN }
            }
            #[inline(always)]
            fn to_i64(self) -> i64 {
                if f64::from(self).abs() < 2f64.powi(63) { f64::from(self) as i64 } else { i64::MIN }
            }
            #[inline(always)]
            fn cast($value: impl Scalar) -> Self { $cast }
        }
    )*};
}
floats!(f16: value => f16::from_f32(value.to_f32()), f32: value => value.to_f32(), f64: value => value.to_f64());

/// The type of a tensor that has to hold numbers.
pub(crate) fn number_type(tensor: &Tensor<'_>) -> Result<DType, Cause> {
    match tensor.kind {
        Kind::Number(dtype) => Ok(dtype),
        Kind::Bytes(_) => Err("it needs numbers but got bytes; if they are an image file, put Decode first".into()),
        kind => Err(format!("it needs numbers but got the type {kind}").into()),
    }
}

/// Converts every element. Both sides must be aligned.
pub(crate) fn cast(from: DType, source: &[u8], to: DType, target: &mut [u8]) {
    fn each<S: Scalar, T: Scalar>(source: &[u8], target: &mut [u8], convert: impl Fn(S) -> T) {
        let pairs = bytemuck::cast_slice_mut(target).iter_mut().zip(bytemuck::cast_slice(source));
        pairs.for_each(|(slot, &element)| *slot = convert(element));
    }
    if from == to {
        target.copy_from_slice(source);
    } else if source.is_empty() {
        // An empty slice need not be aligned.
    } else if to == DType::Bool {
        with_element!(from, S => each(source, target, |element: S| u8::from(element.to_f64() != 0.0)));
    } else {
        with_element!(from, S => with_element!(to, T => each::<S, T>(source, target, T::cast)));
    }
}

/// One number as the bytes of an element of type `to`.
pub(crate) fn element_bytes<S: Scalar>(value: S, to: DType) -> Vec<u8> {
    let mut word = 0u64;
    let bytes = &mut bytemuck::bytes_of_mut(&mut word)[..to.size()];
    cast(S::DTYPE, bytemuck::bytes_of(&value), to, bytes);
    bytes.to_vec()
}

/// Rounds half to even, for values within 2²². It vectorises, which a saturating cast does not.
#[inline(always)]
pub(crate) fn round(value: f32) -> i32 {
    const NO_FRACTION: f32 = 12_582_912.0;
    (value + NO_FRACTION).to_bits() as i32 - NO_FRACTION.to_bits() as i32
}

/// An element of an image that can be filtered, which is done in single precision.
pub(crate) trait Pixel: Scalar {
    const RANGE: Option<[f32; 2]>;

    fn level(self) -> f32;

    #[inline(always)]
    fn nearest(value: f32) -> Self {
        Self::RANGE.map_or_else(|| Self::cast(value), |[low, high]| Self::cast(round(value.clamp(low, high))))
    }

    /// For a sum of multiples of 2⁻¹⁶.
    #[inline(always)]
    fn half_up(value: f32) -> Self {
        let nearest = Self::nearest(value);
        if Self::RANGE.is_some() && value - nearest.level() == 0.5 { Self::nearest(value + 0.5) } else { nearest }
    }
}

macro_rules! pixels {
    ($($type:ty: $range:expr),*) => {$(
        impl Pixel for $type {
            const RANGE: Option<[f32; 2]> = $range;
            #[inline(always)]
            fn level(self) -> f32 { self as f32 }
        }
    )*};
}
pixels!(u8: Some([0.0, 255.0]), u16: Some([0.0, 65535.0]), i16: Some([-32768.0, 32767.0]), f32: None, f64: None);

/// The types that are [`Pixel`]s.
pub(crate) const PIXELS: &[DType] = &[DType::UInt8, DType::UInt16, DType::Int16, DType::Float32, DType::Float64];

/// Runs `$body` with `$T` standing for one of the [`PIXELS`].
macro_rules! with_pixel {
    ($dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            DType::UInt8 => with_pixel!(@as $T, u8, $body),
            DType::UInt16 => with_pixel!(@as $T, u16, $body),
            DType::Int16 => with_pixel!(@as $T, i16, $body),
            DType::Float32 => with_pixel!(@as $T, f32, $body),
            _ => with_pixel!(@as $T, f64, $body),
        }
    };
    (@as $T:ident, $type:ty, $body:expr) => {{
        type $T = $type;
        $body
    }};
}
pub(crate) use with_pixel;
