//! The quad steps with NEON.

use std::arch::aarch64::*;

use bytemuck::cast;

use super::Integer;
use super::shuffles::{PACK, UNPACK};

#[target_feature(enable = "neon")]
pub(super) fn pack<T: Integer>(elements: &[u8], out: &mut Vec<u8>) {
    let (low_bits, high_bits): (uint32x4_t, uint32x4_t) = (cast([1u32, 2, 4, 8]), cast([16u32, 32, 64, 128]));
    super::pack_with::<T>(elements, out, |values, target| {
        let values: int32x4_t = cast(values);
        let magnitudes = veorq_s32(values, vshrq_n_s32::<31>(values));
        let over_one = vandq_u32(vcgtq_s32(magnitudes, vdupq_n_s32(127)), low_bits);
        let over_two = vandq_u32(vcgtq_s32(magnitudes, vdupq_n_s32(32767)), high_bits);
        let entry = &PACK[usize::from(vaddvq_u32(vorrq_u32(over_one, over_two)) as u8)];
        *target = cast(vqtbl1q_u8(cast(values), cast(entry.shuffle)));
        Some((entry.code, entry.length.into()))
    });
}

#[target_feature(enable = "neon")]
pub(super) fn unpack<T: Integer>(payload: &[u8], out: &mut [u8]) -> Option<()> {
    super::unpack_with::<T>(payload, out, |code, bytes| {
        let entry = &UNPACK.0[usize::from(code)];
        let length = UNPACK.1[usize::from(code)];
        // A negative count shifts to the right.
        let values = vshlq_s32(cast(vqtbl1q_u8(cast(*bytes), cast(entry.shuffle))), vnegq_s32(cast(entry.shifts)));
        (length > 0).then_some((cast(values), length.into()))
    })
}
