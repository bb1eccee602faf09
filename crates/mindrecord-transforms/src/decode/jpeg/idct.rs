//! The inverse DCT, with the constants and rounding of libjpeg's exact integer method.
//!
//! Each of its two passes is linear up to one rounding, so it is written here as a product with an integer matrix.

use crate::kernels::cpu::Cpu;

/// The order in which frequencies are kept: in pairs that are multiplied and added in one instruction.
const ORDER: [usize; 8] = [0, 4, 2, 6, 1, 3, 5, 7];

/// The weight of each frequency, in [`ORDER`], in samples 0 to 3. Samples 7 to 4 negate the odd frequencies.
const WEIGHTS: [[i16; 8]; 4] = [
    [8192, 8192, 10703, 4433, 11363, 9633, 6437, 2260],
    [8192, -8192, 4433, -10704, 9633, -2259, -11362, -6436],
    [8192, -8192, -4433, 10704, 6437, -11362, 2261, 9633],
    [8192, 8192, -10703, -4433, 2260, -6436, 9633, -11363],
];

/// The bits that are rounded away after the pass down the columns, and after the pass along the rows.
const FIRST_SHIFT: i32 = 11;
const SECOND_SHIFT: i32 = 18;

/// Coefficients or quantisers. Rows and columns are in [`ORDER`], and each pair of rows is interleaved.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct Block(pub [i16; 64]);

impl Block {
    pub const ZERO: Self = Self([0; 64]);

    const fn position(row: usize, column: usize) -> usize {
        row / 2 * 16 + column * 2 + row % 2
    }
}

/// Where in a [`Block`] each coefficient of the file's zigzag order belongs.
pub(super) const POSITIONS: [u8; 64] = {
    let mut rank = [0; 8];
    let mut index = 0;
    while index < 8 {
        rank[ORDER[index]] = index;
        index += 1;
    }
    let mut positions = [0; 64];
    let mut place = 0;
    let mut y = 0;
    let mut x = 0;
    while place < 64 {
        positions[place] = Block::position(rank[y], rank[x]) as u8;
        (y, x) = match ((y + x) % 2 == 0, y, x) {
            (true, _, 7) | (false, ..7, 0) => (y + 1, x),
            (true, 0, _) | (false, 7, _) => (y, x + 1),
            (true, ..) => (y - 1, x + 1),
            (false, ..) => (y + 1, x - 1),
        };
        place += 1;
    }
    positions
};

/// Writes a block's 8 rows of samples, `stride` apart.
#[inline(always)]
pub(super) fn inverse(cpu: Cpu, block: &Block, quantisers: &Block, output: &mut [u8], stride: usize) {
    let rows = match cpu.has_vectors() {
        // SAFETY: the processor has AVX2.
        #[cfg(target_arch = "x86_64")]
        true => unsafe { avx2::inverse(block, quantisers) },
        // SAFETY: the processor has NEON.
        #[cfg(target_arch = "aarch64")]
        true => unsafe { neon::inverse(block, quantisers) },
        _ => plain(block, quantisers),
    };
    for (y, row) in rows.iter().enumerate() {
        output[y * stride..][..8].copy_from_slice(row);
    }
}

fn plain(block: &Block, quantisers: &Block) -> [[u8; 8]; 8] {
    // Only a damaged file can overflow.
    fn pass(frequencies: [i16; 8], shift: i32) -> [i16; 8] {
        let mut samples = [0; 8];
        for (index, weights) in WEIGHTS.iter().enumerate() {
            let term = |at: usize| i32::from(frequencies[at]) * i32::from(weights[at]);
            let even = (0..4).map(term).fold(1 << (shift - 1), i32::wrapping_add);
            let odd = (4..8).map(term).fold(0, i32::wrapping_add);
            samples[index] = (even.wrapping_add(odd) >> shift).clamp(-32768, 32767) as i16;
            samples[7 - index] = (even.wrapping_sub(odd) >> shift).clamp(-32768, 32767) as i16;
        }
        samples
    }
    use std::array::from_fn;
    let coefficient = |position: usize| block.0[position].wrapping_mul(quantisers.0[position]);
    let columns: [_; 8] = from_fn(|x| pass(from_fn(|y| coefficient(Block::position(y, x))), FIRST_SHIFT));
    from_fn(|y| pass(from_fn(|x| columns[x][y]), SECOND_SHIFT).map(|sample| (sample + 128).clamp(0, 255) as u8))
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{Block, FIRST_SHIFT, SECOND_SHIFT, WEIGHTS};

    /// Transforms 8 lanes, each with its frequencies in 4 pairs. Packs samples 0 and 1, 2 and 3, and so on.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn pass<const SHIFT: i32>(pairs: [__m256i; 4]) -> [__m256i; 4] {
        let sample = |index: usize| {
            let weights: [i32; 4] = cast(WEIGHTS[index]);
            let term = |pair: usize| _mm256_madd_epi16(pairs[pair], _mm256_set1_epi32(weights[pair]));
            let even = _mm256_add_epi32(_mm256_add_epi32(term(0), _mm256_set1_epi32(1 << (SHIFT - 1))), term(1));
            let odd = _mm256_add_epi32(term(2), term(3));
            let sum = _mm256_add_epi32(even, odd);
            let difference = _mm256_sub_epi32(even, odd);
            (_mm256_srai_epi32::<SHIFT>(sum), _mm256_srai_epi32::<SHIFT>(difference))
        };
        let (s0, s7) = sample(0);
        let (s1, s6) = sample(1);
        let (s2, s5) = sample(2);
        let (s3, s4) = sample(3);
        [_mm256_packs_epi32(s0, s1), _mm256_packs_epi32(s2, s3), _mm256_packs_epi32(s4, s5), _mm256_packs_epi32(s6, s7)]
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn inverse(block: &Block, quantisers: &Block) -> [[u8; 8]; 8] {
        let (block, quantisers): ([__m256i; 4], [__m256i; 4]) = (cast(block.0), cast(quantisers.0));
        let scaled = |pair: usize| _mm256_mullo_epi16(block[pair], quantisers[pair]);
        let [a, b, c, d]: [__m256; 4] = cast(pass::<FIRST_SHIFT>([scaled(0), scaled(1), scaled(2), scaled(3)]));

        // Neighbouring columns are the second pass's pairs, so 32-bit moves are enough to transpose.
        let top_even = _mm256_shuffle_ps::<0x88>(a, b);
        let top_odd = _mm256_shuffle_ps::<0xDD>(a, b);
        let bottom_even = _mm256_shuffle_ps::<0x88>(c, d);
        let bottom_odd = _mm256_shuffle_ps::<0xDD>(c, d);
        let [a, b, c, d] = pass::<SECOND_SHIFT>(cast([
            _mm256_permute2f128_ps::<0x20>(top_even, bottom_even),
            _mm256_permute2f128_ps::<0x20>(top_odd, bottom_odd),
            _mm256_permute2f128_ps::<0x31>(top_even, bottom_even),
            _mm256_permute2f128_ps::<0x31>(top_odd, bottom_odd),
        ]));

        let transpose: __m256i = cast([[0u8, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15]; 2]);
        let bytes =
            |a, b| _mm256_shuffle_epi8(_mm256_xor_si256(_mm256_packs_epi16(a, b), _mm256_set1_epi8(-128)), transpose);
        let left = bytes(a, b);
        let right = bytes(c, d);
        let [r0, r1, r4, r5]: [[u8; 8]; 4] = cast(_mm256_unpacklo_epi32(left, right));
        let [r2, r3, r6, r7]: [[u8; 8]; 4] = cast(_mm256_unpackhi_epi32(left, right));
        [r0, r1, r2, r3, r4, r5, r6, r7]
    }
}

#[cfg(target_arch = "aarch64")]
mod neon {
    use std::arch::aarch64::*;
    use std::array::from_fn;

    use bytemuck::cast;

    use super::{Block, FIRST_SHIFT, SECOND_SHIFT, WEIGHTS};

    #[inline]
    #[target_feature(enable = "neon")]
    fn pass<const SHIFT: i32>(frequencies: [int16x8_t; 8]) -> [int16x8_t; 8] {
        let mut samples = frequencies;
        for (index, weights) in WEIGHTS.iter().enumerate() {
            let sum = |first: usize, start: i32| {
                (first..first + 4).fold((vdupq_n_s32(start), vdupq_n_s32(start)), |(low, high), at| {
                    let low = vmlal_n_s16(low, vget_low_s16(frequencies[at]), weights[at]);
                    (low, vmlal_high_n_s16(high, frequencies[at], weights[at]))
                })
            };
            let narrow = |low, high| vqmovn_high_s32(vqmovn_s32(vshrq_n_s32::<SHIFT>(low)), vshrq_n_s32::<SHIFT>(high));
            let even = sum(0, 1 << (SHIFT - 1));
            let odd = sum(4, 0);
            samples[index] = narrow(vaddq_s32(even.0, odd.0), vaddq_s32(even.1, odd.1));
            samples[7 - index] = narrow(vsubq_s32(even.0, odd.0), vsubq_s32(even.1, odd.1));
        }
        samples
    }

    /// Three perfect shuffles of 64 elements make a transposition.
    #[inline]
    #[target_feature(enable = "neon")]
    fn transpose(rows: [int16x8_t; 8]) -> [int16x8_t; 8] {
        let shuffle = |rows: [int16x8_t; 8]| {
            from_fn(|index| match (rows[index / 2], rows[index / 2 + 4]) {
                (a, b) if index % 2 == 0 => vzip1q_s16(a, b),
                (a, b) => vzip2q_s16(a, b),
            })
        };
        shuffle(shuffle(shuffle(rows)))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn inverse(block: &Block, quantisers: &Block) -> [[u8; 8]; 8] {
        let (block, quantisers): ([int16x8_t; 8], [int16x8_t; 8]) = (cast(block.0), cast(quantisers.0));
        let scaled = |index: usize| vmulq_s16(block[index], quantisers[index]);
        let rows = from_fn(|row| match (scaled(row & !1), scaled(row | 1)) {
            (a, b) if row % 2 == 0 => vuzp1q_s16(a, b),
            (a, b) => vuzp2q_s16(a, b),
        });
        let samples = transpose(pass::<SECOND_SHIFT>(transpose(pass::<FIRST_SHIFT>(rows))));
        samples.map(|row| cast(veor_s8(vqmovn_s16(row), vdup_n_s8(-128))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    #[test]
    fn vectors_match_the_plain_version_even_in_overflow() {
        let mut rng = Rng::new(2);
        for spread in [3, 20, 200, 65536].repeat(200) {
            let block = Block(std::array::from_fn(|_| (rng.below(spread) as i64 - spread as i64 / 2) as i16));
            let quantisers = Block(std::array::from_fn(|_| 1 + rng.below(9) as i16));
            let mut samples = [0; 64];
            inverse(Cpu::detect(), &block, &quantisers, &mut samples, 8);
            assert_eq!(samples, plain(&block, &quantisers).as_flattened());
        }
    }
}
