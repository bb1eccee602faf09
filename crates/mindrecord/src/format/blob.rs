//! Arrays in a blob record.

use std::cell::RefCell;
use std::ops::Range;

use super::version::Version;
use super::{Malformed, packing};
use crate::dtype::convert;
use crate::schema::resolve_shape;
use crate::{Array, DType, Shape};

const UNEVEN: &str = "an array's packed integers do not add up";

thread_local! {
    /// Holds an array between its user's type and its stored one.
    static WIDE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    /// Holds whole quads of an array, packed and unpacked.
    static EXCERPT: RefCell<[Vec<u8>; 2]> = const { RefCell::new([Vec::new(), Vec::new()]) };
}

fn with_wide<T>(length: usize, work: impl FnOnce(&mut [u8]) -> T) -> T {
    WIDE.with_borrow_mut(|wide| {
        wide.resize(wide.len().max(length), 0);
        work(&mut wide[..length])
    })
}

fn is_packed(dtype: DType, version: Version) -> bool {
    version == Version::Three && !dtype.is_float()
}

/// Appends the payload of `array`, for a field of type `dtype` and shape `declared`.
#[inline]
pub(super) fn write_array(
    array: &Array<'_>,
    (dtype, declared): (DType, &[i64]),
    version: Version,
    out: &mut Vec<u8>,
) -> Result<(), String> {
    let count = array.len();
    let given = array.dtype();
    let stored = dtype.stored();
    if resolve_shape(declared, count).is_none() {
        return Err(format!("an array of shape {:?} does not fit the shape {declared:?}", array.shape()));
    }
    let mut write = |elements: &[u8]| match is_packed(stored, version) {
        true => packing::pack(stored, elements, out),
        false => out.extend_from_slice(elements),
    };
    if given == stored && dtype == stored {
        write(array.bytes());
        return Ok(());
    }
    let misfit = |number| {
        format!(
            "{dtype} cannot hold {number} exactly; cast the array to {dtype} yourself, or give the field a wider type"
        )
    };
    with_wide(count * stored.size(), |wide| {
        if dtype != stored && (given != dtype || dtype == DType::Bool) {
            convert(given, array.bytes(), dtype, &mut wide[..count * dtype.size()]).map_err(misfit)?;
        }
        convert(given, array.bytes(), stored, wide).map_err(misfit)?;
        write(wide);
        Ok(())
    })
}

/// An array as it lies in the file. [`Records::unpack`](crate::Records::unpack) gives its elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StoredArray<'a> {
    pub(super) dtype: DType,
    pub(super) packed: bool,
    pub(super) count: usize,
    pub(super) declared: &'a [i64],
    pub(super) payload: &'a [u8],
}

impl<'a> StoredArray<'a> {
    /// The element count is at most the payload's length, so it is safe to allocate for.
    #[inline]
    pub(super) fn parse(
        payload: &'a [u8],
        (dtype, declared): (DType, &'a [i64]),
        version: Version,
    ) -> Result<Self, Malformed> {
        let packed = is_packed(dtype, version);
        let size = dtype.stored().size();
        let count = match packed {
            true => packing::count(payload),
            false => payload.len().is_multiple_of(size).then_some(payload.len() / size),
        };
        match count.filter(|&count| resolve_shape(declared, count).is_some()) {
            Some(count) => Ok(Self { dtype, packed, count, declared, payload }),
            None => Err(format!("its {} bytes are no array of shape {declared:?}", payload.len())),
        }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis.
    #[inline]
    pub fn shape(&self) -> Shape {
        resolve_shape(self.declared, self.count).expect("parsing checked the count")
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The bytes that the elements take once unpacked.
    pub fn size(&self) -> usize {
        self.count * self.dtype.size()
    }

    /// Where its payload begins in a record, if that is the one that it was found in.
    pub(crate) fn offset_in(&self, record: &[u8]) -> Option<usize> {
        let start = self.payload.as_ptr();
        record.as_ptr_range().contains(&start).then(|| start.addr() - record.as_ptr().addr())
    }

    /// As [`copy_to`](Self::copy_to), for some of the elements. The others are not unpacked.
    pub(crate) fn copy_range_to(&self, range: Range<usize>, out: &mut [u8]) -> Result<(), Malformed> {
        assert!(range.end <= self.count, "the array has no such elements");
        if range.len() == self.count {
            return self.copy_to(out);
        } else if !self.packed {
            let size = self.dtype.stored().size();
            return Self { count: range.len(), payload: &self.payload[range.start * size..range.end * size], ..*self }
                .copy_to(out);
        }
        let quads = range.start / 4 * 4..self.count.min(range.end.next_multiple_of(4));
        let size = self.dtype.size();
        EXCERPT.with_borrow_mut(|[payload, elements]| {
            packing::excerpt(self.payload, quads.clone(), payload).ok_or(UNEVEN)?;
            elements.resize(elements.len().max(quads.len() * size), 0);
            StoredArray { count: quads.len(), payload, ..*self }.copy_to(&mut elements[..quads.len() * size])?;
            out.copy_from_slice(&elements[(range.start - quads.start) * size..][..range.len() * size]);
            Ok(())
        })
    }

    pub(crate) fn copy_to(&self, out: &mut [u8]) -> Result<(), Malformed> {
        assert_eq!(out.len(), self.size(), "the buffer does not match the array");
        let dtype = self.dtype;
        let stored = self.dtype.stored();
        let copy = |out: &mut [u8]| match self.packed {
            true => packing::unpack(stored, self.payload, out).ok_or(UNEVEN.into()),
            false => {
                out.copy_from_slice(self.payload);
                Ok(())
            }
        };
        if dtype == stored {
            return copy(out);
        }
        with_wide(self.count * stored.size(), |wide| {
            copy(wide)?;
            convert(stored, wide, dtype, out).map_err(|number| format!("a {dtype} array holds {number}"))
        })
    }
}
