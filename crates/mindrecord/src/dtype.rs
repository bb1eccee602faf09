//! Element types, and conversion between them without loss.

use std::fmt;

use half::f16;

/// The type of a number or of an array's elements. Names and layouts are NumPy's, little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum DType {
    Bool,
    Int8,
    UInt8,
    Int16,
    UInt16,
    Int32,
    UInt32,
    Int64,
    /// Accepted in values, but no field has this type.
    UInt64,
    Float16,
    Float32,
    Float64,
}

/// Runs `$body` with `$T` standing for the Rust type of `$dtype`. `Bool` is `u8`.
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::with_element!(@arms $dtype, $T, $body; Bool u8, Int8 i8, UInt8 u8, Int16 i16, UInt16 u16, Int32 i32,
            UInt32 u32, Int64 i64, UInt64 u64, Float16 $crate::f16, Float32 f32, Float64 f64)
    };
    (@arms $dtype:expr, $T:ident, $body:expr; $($variant:ident $type:ty),*) => {
        match $dtype { $($crate::DType::$variant => { type $T = $type; $body })* }
    };
}

impl DType {
    /// Every element type.
    pub const ALL: [DType; 12] = {
        use DType::*;
        [Bool, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Float16, Float32, Float64]
    };

    /// NumPy's name for the type, such as `int32`.
    pub fn name(self) -> &'static str {
        const NAMES: [&str; 12] = [
            "bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float16", "float32",
            "float64",
        ];
        NAMES[self as usize]
    }

    /// The type with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|dtype| dtype.name() == name)
    }

    /// Bytes per element.
    #[inline]
    pub fn size(self) -> usize {
        with_element!(self, T => size_of::<T>())
    }

    /// Whether this is one of the three floating-point types.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float16 | Self::Float32 | Self::Float64)
    }

    /// The type, of the format's four, in which this one is stored and which MindSpore sees.
    #[inline]
    pub fn stored(self) -> Self {
        match self {
            Self::UInt32 | Self::Int64 | Self::UInt64 => Self::Int64,
            Self::Float16 | Self::Float32 => Self::Float32,
            Self::Float64 => Self::Float64,
            _ => Self::Int32,
        }
    }

    /// Whether this type has a value equal to `number`.
    #[inline]
    pub(crate) fn holds(self, number: Number) -> bool {
        match self {
            Self::Bool => matches!(u8::exact(number), Some(0 | 1)),
            _ => with_element!(self, T => T::exact(number).is_some()),
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Any element, widened so that nothing is lost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// An integer of any width, or a truth value.
    Int(i128),
    /// A float of any width.
    Float(f64),
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// A Rust number type that arrays can be made of.
pub trait Element: bytemuck::Pod {
    /// The matching [`DType`].
    const DTYPE: DType;
    /// The same value, in a type that holds all.
    fn widen(self) -> Number;
    /// The number as this type, if that holds it exactly.
    fn exact(number: Number) -> Option<Self>;
}

macro_rules! integers {
    ($($type:ty: $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
            #[inline]
            fn widen(self) -> Number {
                Number::Int(self.into())
            }
            #[inline]
            fn exact(number: Number) -> Option<Self> {
                match number {
                    Number::Int(value) => value.try_into().ok(),
                    // The cast saturates far outside every element type, so the range check still holds.
                    Number::Float(value) if value.fract() == 0.0 => (value as i128).try_into().ok(),
                    Number::Float(_) => None,
                }
            }
        }
    )*};
}
integers!(i8: Int8, u8: UInt8, i16: Int16, u16: UInt16, i32: Int32, u32: UInt32, i64: Int64, u64: UInt64);

macro_rules! floats {
    ($($type:ty: $dtype:ident, $round:expr);*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
            #[inline]
            fn widen(self) -> Number {
                Number::Float(self.into())
            }
            #[inline]
            fn exact(number: Number) -> Option<Self> {
                let value = match number {
                    Number::Int(value) => Some(value as f64).filter(|&wide| wide as i128 == value)?,
                    Number::Float(value) => value,
                };
                Some($round(value)).filter(|&rounded| f64::from(rounded) == value || value.is_nan())
            }
        }
    )*};
}
floats!(f16: Float16, f16::from_f64; f32: Float32, |value| value as f32; f64: Float64, |value: f64| value);

/// The elements of a little-endian array at any alignment.
#[inline]
pub(crate) fn elements<T: Element>(bytes: &[u8]) -> impl ExactSizeIterator<Item = T> + Clone {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

/// Converts every element of `source` into `target`, or returns the first that `to` cannot hold.
pub(crate) fn convert(from: DType, source: &[u8], to: DType, target: &mut [u8]) -> Result<(), Number> {
    fn typed<S: Element, T: Element>(source: &[u8], target: &mut [u8]) -> Result<(), Number> {
        // No early exit, so that the loop can be vectorised.
        let mut all_fit = true;
        for (element, slot) in elements::<S>(source).zip(target.chunks_exact_mut(size_of::<T>())) {
            let converted = T::exact(element.widen());
            all_fit &= converted.is_some();
            slot.copy_from_slice(bytemuck::bytes_of(&converted.unwrap_or(T::zeroed())));
        }
        if all_fit {
            return Ok(());
        }
        elements::<S>(source).map(S::widen).find(|&number| T::exact(number).is_none()).map_or(Ok(()), Err)
    }

    with_element!(from, S => with_element!(to, T => typed::<S, T>(source, target)))?;
    match target.iter().find(|&&byte| to == DType::Bool && byte > 1) {
        Some(&byte) => Err(byte.widen()),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_holds_only_what_it_can_give_back() {
        assert!(DType::Float32.holds(Number::Int(1 << 24)));
        assert!(!DType::Float32.holds(Number::Int((1 << 24) + 1)));
        assert!(!DType::Float64.holds(Number::Int(i64::MAX.into())));
        assert!(!DType::Int64.holds(Number::Float(2f64.powi(63))));
        assert!(!DType::Int32.holds(Number::Float(f64::INFINITY)));
        assert!(!DType::Float32.holds(Number::Float(0.1)));
        assert!(DType::Float16.holds(Number::Float(f64::NAN)));
        assert!(!DType::Bool.holds(Number::Int(2)));
    }

    #[test]
    fn conversion_reports_the_first_misfit() {
        let source = [1i32, 300, -1];
        let outcome = convert(DType::Int32, bytemuck::cast_slice(&source), DType::UInt8, &mut [0; 3]);
        assert_eq!(outcome, Err(Number::Int(300)));
    }
}
