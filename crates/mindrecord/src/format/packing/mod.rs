//! Packed integers: a count, a 2-bit width code for each element, then each element in 1, 2, 4 or 8 bytes.
//!
//! One code byte covers a *quad* of four elements. The loops here are shared by every processor; the vector
//! modules supply only the step for a quad whose elements fit 32 bits.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod shuffles;

use crate::DType;
use mindrecord_os::prefetch;

const COUNT: usize = 4;
const WIDEST_QUAD: usize = 32;
/// Packing checks its bounds once for this many quads, against a window with room for each step's whole vector.
const BLOCK: usize = 4;
const WINDOW: usize = (BLOCK + 1) * WIDEST_QUAD;
/// Packing is quicker than memory, so it asks for the elements this many bytes ahead.
const READ_AHEAD: usize = 2048;

/// The two stored integer types.
trait Integer: bytemuck::Pod + Into<i64> + From<i32> + TryFrom<i64> {}
impl Integer for i32 {}
impl Integer for i64 {}

/// The number of elements, if the payload is long enough to hold that many.
#[inline]
pub(super) fn count(payload: &[u8]) -> Option<usize> {
    let (count, rest) = payload.split_first_chunk::<COUNT>()?;
    let count = u32::from_be_bytes(*count) as usize;
    (count + count.div_ceil(4) <= rest.len()).then_some(count)
}

/// Appends the packed form of `elements`, which are little-endian and of type `Int32` or `Int64`.
#[inline]
pub fn pack(dtype: DType, elements: &[u8], out: &mut Vec<u8>) {
    match dtype {
        DType::Int32 => pack_fastest::<i32>(elements, out),
        _ => pack_fastest::<i64>(elements, out),
    }
}

/// Fills `out` with the elements. Fails if they are not as many, do not fit the type or leave bytes over.
#[inline]
pub fn unpack(dtype: DType, payload: &[u8], out: &mut [u8]) -> Option<()> {
    match dtype {
        DType::Int32 => unpack_fastest::<i32>(payload, out),
        _ => unpack_fastest::<i64>(payload, out),
    }
}

/// The bytes that the elements of each code byte take.
const QUAD_SIZES: [u8; 256] = {
    let mut sizes = [0; 256];
    let mut codes = 0;
    while codes < 256 {
        sizes[codes] = (1 << (codes >> 6)) + (1 << (codes >> 4 & 3)) + (1 << (codes >> 2 & 3)) + (1 << (codes & 3));
        codes += 1;
    }
    sizes
};

/// Where the width codes of some elements lie in a payload. The first of them must begin a quad.
pub(super) fn codes(elements: std::ops::Range<usize>) -> std::ops::Range<usize> {
    COUNT + elements.start / 4..COUNT + elements.end.div_ceil(4)
}

/// The bytes that the values of whole quads take.
pub(super) fn values_size(codes: &[u8]) -> usize {
    codes.iter().map(|&quad| usize::from(QUAD_SIZES[usize::from(quad)])).sum()
}

/// Makes `out` the payload of a run of elements. It starts with a quad, and ends with one or with the last element.
pub(super) fn excerpt(payload: &[u8], elements: std::ops::Range<usize>, out: &mut Vec<u8>) -> Option<()> {
    let count = count(payload)?;
    let (codes, values) = payload[COUNT..].split_at(count.div_ceil(4));
    let start = values_size(&codes[..elements.start / 4]);
    let own = &codes[elements.start / 4..elements.end.div_ceil(4)];
    let end = if elements.end == count { values.len() } else { start + values_size(own) };
    out.clear();
    for bytes in [&(elements.len() as u32).to_be_bytes(), own, values.get(start..end)?] {
        out.extend_from_slice(bytes);
    }
    Some(())
}

fn pack_fastest<T: Integer>(elements: &[u8], out: &mut Vec<u8>) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { avx2::pack::<T>(elements, out) };
    }
    #[cfg(target_arch = "aarch64")]
    if std::arch::is_aarch64_feature_detected!("neon") {
        // SAFETY: the processor has NEON.
        return unsafe { neon::pack::<T>(elements, out) };
    }
    pack_with::<T>(elements, out, |_, _| None);
}

fn unpack_fastest<T: Integer>(payload: &[u8], out: &mut [u8]) -> Option<()> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { avx2::unpack::<T>(payload, out) };
    }
    #[cfg(target_arch = "aarch64")]
    if std::arch::is_aarch64_feature_detected!("neon") {
        // SAFETY: the processor has NEON.
        return unsafe { neon::unpack::<T>(payload, out) };
    }
    unpack_with::<T>(payload, out, |_, _| None)
}

/// `pack_quad` writes four elements and returns their code byte and length, or leaves them to the plain code.
#[inline(always)]
fn pack_with<T: Integer>(
    elements: &[u8],
    out: &mut Vec<u8>,
    pack_quad: impl Fn([i32; 4], &mut [u8; 16]) -> Option<(u8, usize)>,
) {
    let count = elements.len() / size_of::<T>();
    out.extend_from_slice(&(count as u32).to_be_bytes());
    let start = out.len();
    out.resize(start + count.div_ceil(4) + elements.len() + WINDOW, 0);
    let (codes, data) = out[start..].split_at_mut(count.div_ceil(4));
    let mut used = 0;
    let quad_size = 4 * size_of::<T>();
    let blocks = elements.chunks_exact(BLOCK * quad_size);
    let rest = blocks.remainder().chunks(quad_size).zip(blocks.len() * BLOCK..);
    for (block, codes) in blocks.zip(codes.as_chunks_mut::<BLOCK>().0) {
        prefetch(block.as_ptr().wrapping_add(READ_AHEAD));
        let window = &mut data[used..][..WINDOW];
        let mut at = 0;
        for (quad, code) in block.chunks_exact(quad_size).zip(codes) {
            // The remainder changes nothing, but shows the compiler that the bounds hold.
            at += pack_step::<T>(quad, code, &mut window[at % (BLOCK * WIDEST_QUAD)..], &pack_quad);
        }
        used += at;
    }
    for (quad, position) in rest {
        used += pack_step::<T>(quad, &mut codes[position], &mut data[used..], &pack_quad);
    }
    out.truncate(start + count.div_ceil(4) + used);
}

/// Packs up to four elements in the quickest way that suits them, and returns their length.
#[inline(always)]
fn pack_step<T: Integer>(
    quad: &[u8],
    code: &mut u8,
    out: &mut [u8],
    pack_quad: &impl Fn([i32; 4], &mut [u8; 16]) -> Option<(u8, usize)>,
) -> usize {
    if let (Ok(values), Some(target)) = (bytemuck::try_pod_read_unaligned::<[T; 4]>(quad), out.first_chunk_mut())
        && let wide = values.map(T::into)
        && wide.iter().fold(0, |high, &value: &i64| high | (value.wrapping_add(1 << 31) >> 32)) == 0
        && let Some((quad_code, length)) = pack_quad(wide.map(|value| value as i32), target)
    {
        *code = quad_code;
        return length;
    }
    let length;
    (*code, length) = pack_plain::<T>(quad, out);
    length
}

/// Packs up to four elements.
#[inline]
fn pack_plain<T: Integer>(elements: &[u8], out: &mut [u8]) -> (u8, usize) {
    let mut codes = 0;
    let mut used = 0;
    for (position, element) in elements.chunks_exact(size_of::<T>()).enumerate() {
        let value: i64 = bytemuck::pod_read_unaligned::<T>(element).into();
        let magnitude = value ^ (value >> 63);
        let code = u8::from(magnitude >= 1 << 7) + u8::from(magnitude >= 1 << 15) + u8::from(magnitude >= 1 << 31);
        out[used..used + 8].copy_from_slice(&value.to_le_bytes());
        used += 1 << code;
        codes |= code << (6 - 2 * position);
    }
    (codes, used)
}

/// `unpack_quad` returns four elements and the bytes that they took, or leaves them to the plain code.
#[inline(always)]
fn unpack_with<T: Integer>(
    payload: &[u8],
    out: &mut [u8],
    unpack_quad: impl Fn(u8, &[u8; 16]) -> Option<([i32; 4], usize)>,
) -> Option<()> {
    let count = count(payload).filter(|count| count * size_of::<T>() == out.len())?;
    let (codes, mut data) = payload[COUNT..].split_at(count.div_ceil(4));
    let mut quads = out.chunks_exact_mut(4 * size_of::<T>());
    for (quad, &code) in quads.by_ref().zip(codes) {
        data = match data.first_chunk().and_then(|bytes| unpack_quad(code, bytes)) {
            Some((values, length)) => {
                quad.copy_from_slice(bytemuck::bytes_of(&values.map(T::from)));
                data.get(length..)?
            }
            None => unpack_plain::<T>(code, data, quad)?,
        };
    }
    unpack_plain::<T>(codes.last().copied().unwrap_or(0), data, quads.into_remainder())?.is_empty().then_some(())
}

/// Unpacks up to four elements, and returns the rest of `data`.
#[inline]
fn unpack_plain<'a, T: Integer>(codes: u8, mut data: &'a [u8], out: &mut [u8]) -> Option<&'a [u8]> {
    for (position, slot) in out.chunks_exact_mut(size_of::<T>()).enumerate() {
        let value = match *data.split_off(..1 << ((codes >> (6 - 2 * position)) & 3))? {
            [a] => (a as i8).into(),
            [a, b] => i16::from_le_bytes([a, b]).into(),
            [a, b, c, d] => i32::from_le_bytes([a, b, c, d]).into(),
            ref eight => i64::from_le_bytes(eight.try_into().ok()?),
        };
        slot.copy_from_slice(bytemuck::bytes_of(&T::try_from(value).ok()?));
    }
    Some(data)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Values on both sides of every width's limits, in an order that reaches every code byte.
    fn samples<T: Integer>(count: usize) -> Vec<T> {
        let mut state = count as u64;
        let draws = std::iter::repeat_with(|| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let limit = 1i64 << [0, 3, 7, 7, 15, 15, 31, 62][(state >> 61) as usize];
            [limit - 1, limit, -limit, -limit - 1][(state >> 59) as usize & 3]
        });
        draws.filter_map(|value| T::try_from(value).ok()).take(count).collect()
    }

    fn vector_code_matches_plain<T: Integer>() {
        for count in (0..40).chain([20_000]) {
            let values = samples::<T>(count);
            let elements: &[u8] = bytemuck::cast_slice(&values);
            let mut fast = Vec::new();
            let mut plain = Vec::new();
            pack_fastest::<T>(elements, &mut fast);
            pack_with::<T>(elements, &mut plain, |_, _| None);
            assert_eq!(fast, plain);

            let mut fast = vec![0; elements.len()];
            let mut slow = vec![0; elements.len()];
            unpack_fastest::<T>(&plain, &mut fast).unwrap();
            unpack_with::<T>(&plain, &mut slow, |_, _| None).unwrap();
            assert_eq!((fast.as_slice(), slow.as_slice()), (elements, elements));
            assert_eq!(unpack_fastest::<T>(&plain[..plain.len() - 1], &mut fast), None);
            plain.push(0);
            assert_eq!(unpack_fastest::<T>(&plain, &mut fast), None);
        }
    }

    #[test]
    fn both_widths_match_the_plain_code() {
        vector_code_matches_plain::<i32>();
        vector_code_matches_plain::<i64>();
    }

    #[test]
    fn each_element_takes_its_smallest_width() {
        let mut packed = Vec::new();
        pack(DType::Int32, bytemuck::cast_slice(&[1, -2, 300, 70000, 5]), &mut packed);
        assert_eq!(packed, [0, 0, 0, 5, 0x06, 0x00, 0x01, 0xfe, 0x2c, 0x01, 0x70, 0x11, 0x01, 0x00, 0x05]);
    }

    #[test]
    fn a_wide_element_does_not_fit_a_narrow_array() {
        let mut packed = Vec::new();
        pack(DType::Int64, bytemuck::cast_slice(&[1i64 << 40; 8]), &mut packed);
        assert_eq!(unpack(DType::Int32, &packed, &mut [0; 32]), None);
    }
}
