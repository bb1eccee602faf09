//! The quad steps with AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::Integer;
use super::shuffles::{PACK, UNPACK};

#[target_feature(enable = "avx2")]
pub(super) fn pack<T: Integer>(elements: &[u8], out: &mut Vec<u8>) {
    let limits: __m256i = cast([127, 127, 127, 127, 32767, 32767, 32767, 32767]);
    super::pack_with::<T>(elements, out, |values, target| {
        let values: __m128i = cast(values);
        let magnitudes = _mm256_broadcastsi128_si256(_mm_xor_si128(values, _mm_srai_epi32::<31>(values)));
        let flags = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(magnitudes, limits)));
        let entry = &PACK[usize::from(flags as u8)];
        *target = cast(_mm_shuffle_epi8(values, cast(entry.shuffle)));
        Some((entry.code, entry.length.into()))
    });
}

#[target_feature(enable = "avx2")]
pub(super) fn unpack<T: Integer>(payload: &[u8], out: &mut [u8]) -> Option<()> {
    super::unpack_with::<T>(payload, out, |code, bytes| {
        let entry = &UNPACK.0[usize::from(code)];
        let length = UNPACK.1[usize::from(code)];
        let values = _mm_srav_epi32(_mm_shuffle_epi8(cast(*bytes), cast(entry.shuffle)), cast(entry.shifts));
        (length > 0).then_some((cast(values), length.into()))
    })
}
