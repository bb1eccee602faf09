//! A long array in sections that can be read and checked by themselves.

use std::ops::Range;

use super::{Malformed, StoredArray, packing, table};
use crate::DType;

/// The elements of a section.
const SECTION: usize = 512;

/// Where the sections of an array lie in its payload, with a checksum for each.
pub(crate) struct Sections {
    dtype: DType,
    packed: bool,
    count: usize,
    /// Where the values of the first begin.
    start: u32,
    /// Where the values of each end, and the checksum of its values and width codes.
    ends: Box<[(u32, u32)]>,
}

fn checksum(codes: &[u8], values: &[u8]) -> u32 {
    table::crc(codes).rotate_left(16) ^ table::crc(values)
}

impl Sections {
    /// Returns `None` for an array whose bytes do not add up.
    pub fn of(array: &StoredArray<'_>) -> Option<Self> {
        let &StoredArray { dtype, packed, count, payload, .. } = array;
        let start = if packed { packing::codes(0..count).end } else { 0 };
        let mut sections = Self { dtype, packed, count, start: start.try_into().ok()?, ends: Box::default() };
        let mut end = start;
        let measure = |number: usize| {
            let codes = payload.get(sections.codes(number..number + 1))?;
            let size = if packed { packing::values_size(codes) } else { SECTION * dtype.stored().size() };
            let from = end;
            end = if (number + 1) * SECTION >= count { payload.len() } else { from + size };
            Some((end.try_into().ok()?, checksum(codes, payload.get(from..end)?)))
        };
        sections.ends = (0..count.div_ceil(SECTION)).map(measure).collect::<Option<_>>()?;
        Some(sections)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.ends)
    }

    fn covering(elements: &Range<usize>) -> Range<usize> {
        elements.start / SECTION..elements.end.div_ceil(SECTION)
    }

    fn elements(&self, sections: Range<usize>) -> Range<usize> {
        sections.start * SECTION..self.count.min(sections.end * SECTION)
    }

    fn codes(&self, sections: Range<usize>) -> Range<usize> {
        if self.packed { packing::codes(self.elements(sections)) } else { 0..0 }
    }

    fn values(&self, sections: Range<usize>) -> Range<usize> {
        let border = |section: usize| section.checked_sub(1).map_or(self.start, |before| self.ends[before].0) as usize;
        border(sections.start)..border(sections.end)
    }

    /// The two ranges of the payload that hold some elements, of which there must be one at least.
    pub fn ranges(&self, elements: &Range<usize>) -> [Range<usize>; 2] {
        [self.codes(Self::covering(elements)), self.values(Self::covering(elements))]
    }

    /// Makes `payload` that of the sections whose two ranges are in `bytes`, if those are what they were.
    pub fn check(&self, elements: &Range<usize>, bytes: &[u8], payload: &mut Vec<u8>) -> bool {
        let sections = Self::covering(elements);
        let (mut codes, mut values) = bytes.split_at(self.codes(sections.clone()).len());
        payload.clear();
        if self.packed {
            payload.extend((self.elements(sections.clone()).len() as u32).to_be_bytes());
        }
        payload.extend_from_slice(bytes);
        sections.into_iter().all(|number| {
            let own_codes = codes.split_off(..self.codes(number..number + 1).len());
            let own_values = values.split_off(..self.values(number..number + 1).len());
            own_codes.zip(own_values).is_some_and(|(codes, values)| checksum(codes, values) == self.ends[number].1)
        })
    }

    /// Writes `wanted` to `out`, from the payload that [`check`](Self::check) has made for `elements`.
    pub fn unpack(
        &self,
        elements: &Range<usize>,
        payload: &[u8],
        wanted: Range<usize>,
        out: &mut [u8],
    ) -> Result<(), Malformed> {
        let held = self.elements(Self::covering(elements));
        let array = StoredArray { dtype: self.dtype, packed: self.packed, count: held.len(), declared: &[-1], payload };
        array.copy_range_to(wanted.start - held.start..wanted.end - held.start, out)
    }
}
