//! Bilinear resizing of bytes, in OpenCV's fixed-point arithmetic.

use super::taps::{Axis, Tap};
use crate::kernels::cpu::Cpu;
use crate::kernels::planes::Planes;

/// Two weights add up to this.
const UNIT: f32 = 2048.0;

/// Two places, and their weights.
#[derive(Clone, Copy)]
struct Pair([usize; 2], [i16; 2]);

impl Pair {
    #[inline(always)]
    fn new([first, second]: [Tap; 2]) -> Self {
        let fixed = |weight: f32| (weight * UNIT).round_ties_even() as i16;
        Self([first.0, second.0], [fixed(first.1), fixed(second.1)])
    }
}

/// The pairs of 16 new pixels, as four shuffles that each read 16 bytes.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
struct Shuffles {
    /// Widens 8 bytes to 16 bits: an index of 128 gives zero.
    picks: [[u8; 16]; 4],
    weights: [[i16; 8]; 4],
    starts: [usize; 4],
}

impl Shuffles {
    /// Gives `None` if the pixels are too far apart, as when the width shrinks to less than a quarter.
    fn new(pairs: &[Pair]) -> Option<Self> {
        let mut shuffles = Self::default();
        for (quarter, pairs) in pairs.chunks(4).enumerate() {
            let start = pairs[0].0[0];
            shuffles.starts[quarter] = start;
            for (index, Pair(places, weights)) in pairs.iter().enumerate() {
                let pick = |place: usize| (place - start < 16).then_some((place - start) as u8);
                shuffles.picks[quarter][4 * index..][..4].copy_from_slice(&[
                    pick(places[0])?,
                    128,
                    pick(places[1])?,
                    128,
                ]);
                shuffles.weights[quarter][2 * index..][..2].copy_from_slice(weights);
            }
        }
        Some(shuffles)
    }
}

#[derive(Default)]
pub(super) struct Linear {
    rows: Vec<Pair>,
    columns: Vec<Pair>,
    /// Empty if they cannot be used.
    shuffles: Vec<Shuffles>,
    /// Input rows after the first pass: the latest even one and the latest odd one.
    narrowed: [Vec<[i16; 16]>; 2],
}

impl Linear {
    pub fn resize(&mut self, cpu: Cpu, boxed: bool, rows: &Axis, columns: &Axis, input: &Planes, output: &mut Planes) {
        cpu.run(
            #[inline(always)]
            || {
                self.prepare(cpu, boxed, rows, columns);
                (0..input.count()).for_each(
                    #[inline(always)]
                    |plane| self.resize_plane(plane, input, output),
                );
            },
        );
    }

    #[inline(always)]
    fn prepare(&mut self, cpu: Cpu, boxed: bool, rows: &Axis, columns: &Axis) {
        for (pairs, axis, across) in [(&mut self.rows, rows, false), (&mut self.columns, columns, true)] {
            pairs.clear();
            for index in axis.wanted.clone() {
                pairs.push(Pair::new(axis.linear(index, boxed, across)));
            }
        }
        let groups = self.columns.len().div_ceil(16);
        self.narrowed.iter_mut().for_each(|row| row.resize(groups, [0; 16]));
        self.shuffles.clear();
        self.shuffles.extend(self.columns.chunks(16).map_while(Shuffles::new));
        if self.shuffles.len() < groups || !cpu.has_vectors() {
            self.shuffles.clear();
        }
    }

    #[inline(always)]
    fn resize_plane(&mut self, plane: usize, input: &Planes, output: &mut Planes) {
        let mut held = [usize::MAX; 2];
        for (index, &Pair(places, weights)) in self.rows.iter().enumerate() {
            for y in places {
                if std::mem::replace(&mut held[y % 2], y) != y {
                    across(&self.columns, &self.shuffles, input.row_onward(plane, y), &mut self.narrowed[y % 2]);
                }
            }
            let upper = &self.narrowed[places[0] % 2];
            let lower = &self.narrowed[places[1] % 2];
            down(upper.as_flattened(), lower.as_flattened(), weights, output.row_mut(plane, index));
        }
    }
}

/// The first pass. There are `shuffles` only if the processor has vectors.
#[inline(always)]
fn across(pairs: &[Pair], shuffles: &[Shuffles], row: &[u8], output: &mut [[i16; 16]]) {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if !shuffles.is_empty() {
        // SAFETY: the processor has AVX2 or NEON.
        return unsafe { across_in_vectors(shuffles, row, output) };
    }
    for (slot, &Pair([left, right], weights)) in output.as_flattened_mut().iter_mut().zip(pairs) {
        let sum = i32::from(row[left]) * i32::from(weights[0]) + i32::from(row[right]) * i32::from(weights[1]);
        *slot = (sum >> 4) as i16;
    }
}

#[cfg(target_arch = "x86_64")]
#[inline]
#[target_feature(enable = "avx2")]
fn across_in_vectors(shuffles: &[Shuffles], row: &[u8], output: &mut [[i16; 16]]) {
    use std::arch::x86_64::*;

    use bytemuck::{cast, pod_read_unaligned};
    for (slots, Shuffles { picks, weights, starts }) in output.iter_mut().zip(shuffles) {
        let (picks, weights): ([__m256i; 2], [__m256i; 2]) = (cast(*picks), cast(*weights));
        let load = |quarter: usize| pod_read_unaligned(&row[starts[quarter]..starts[quarter] + 16]);
        let sums = |half: usize| {
            let pixels = _mm256_shuffle_epi8(_mm256_set_m128i(load(2 * half + 1), load(2 * half)), picks[half]);
            _mm256_srai_epi32::<4>(_mm256_madd_epi16(pixels, weights[half]))
        };
        *slots = cast(_mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packs_epi32(sums(0), sums(1))));
    }
}

#[cfg(target_arch = "aarch64")]
#[inline]
#[target_feature(enable = "neon")]
fn across_in_vectors(shuffles: &[Shuffles], row: &[u8], output: &mut [[i16; 16]]) {
    use std::arch::aarch64::*;

    use bytemuck::{cast, pod_read_unaligned};
    for (slots, Shuffles { picks, weights, starts }) in output.iter_mut().zip(shuffles) {
        let sums = |quarter: usize| {
            let bytes = pod_read_unaligned(&row[starts[quarter]..starts[quarter] + 16]);
            let pixels = cast(vqtbl1q_u8(bytes, cast(picks[quarter])));
            let weights = cast(weights[quarter]);
            let low = vmull_s16(vget_low_s16(pixels), vget_low_s16(weights));
            vshrn_n_s32::<4>(vpaddq_s32(low, vmull_high_s16(pixels, weights)))
        };
        *slots = cast([sums(0), sums(1), sums(2), sums(3)]);
    }
}

/// The second pass.
#[inline(always)]
fn down(upper: &[i16], lower: &[i16], weights: [i16; 2], output: &mut [u8]) {
    let high = |value: i16, weight: i16| ((i32::from(value) * i32::from(weight)) >> 16) as i16;
    for ((slot, &upper), &lower) in output.iter_mut().zip(upper).zip(lower) {
        *slot = ((high(upper, weights[0]) + high(lower, weights[1]) + 2) >> 2).clamp(0, 255) as u8;
    }
}

#[cfg(test)]
mod tests {
    use mindrecord::DType;

    use super::*;
    use crate::Rng;

    #[test]
    fn vectors_match_the_plain_version() {
        let mut rng = Rng::new(3);
        for _ in 0..200 {
            let mut axis = |most| {
                let from = 1 + rng.below(most) as usize;
                let to = 1 + rng.below(most) as usize;
                Axis { from, to, wanted: 0..to, first: 0 }
            };
            let rows = axis(6);
            let columns = axis(120);
            let mut input = Planes::default();
            input.reset(DType::UInt8, 1, [rows.from, columns.from].into());
            (0..rows.from).for_each(|y| input.row_mut(0, y).fill_with(|| rng.next_u64() as u8));
            let resize = |cpu| {
                let mut output = Planes::default();
                output.reset(DType::UInt8, 1, [rows.to, columns.to].into());
                Linear::default().resize(cpu, false, &rows, &columns, &input, &mut output);
                output.row_onward::<u8>(0, 0).to_vec()
            };
            assert_eq!(resize(Cpu::detect()), resize(Cpu::PLAIN));
        }
    }
}
