//! Changes of tone, in which each value of a channel becomes another.

use mindrecord::{DType, with_element};

use super::cpu::Cpu;
use super::planes::Planes;
use super::scalar::Scalar;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Tone {
    /// Inverts the values from the first to the second.
    Solarize(f64, f64),
    /// Keeps this many of the high bits.
    Posterize(u8),
    Equalize,
    /// Stretches each channel over the whole range. The lightest and darkest `cutoff` per cent do not count, nor
    /// do the values whose bits are set in `ignored`.
    Stretch {
        cutoff: f32,
        ignored: [u64; 4],
    },
}

impl Tone {
    pub const INVERT: Self = Self::Solarize(f64::NEG_INFINITY, f64::INFINITY);

    pub fn counts_pixels(self) -> bool {
        matches!(self, Self::Equalize | Self::Stretch { .. })
    }

    /// All but `Solarize` need `uint8`.
    pub fn apply(self, cpu: Cpu, dtype: DType, image: &mut Planes) {
        for plane in 0..image.count() {
            match self {
                Self::Solarize(low, high) if dtype == DType::UInt8 => {
                    let inverted = low as u8..=high as u8;
                    change(
                        cpu,
                        image,
                        plane,
                        #[inline(always)]
                        |value| if inverted.contains(&value) { !value } else { value },
                    );
                }
                Self::Solarize(low, high) => with_element!(dtype, T => change(cpu, image, plane, |value: T| {
                    let wide = Scalar::to_f64(value);
                    if (low..=high).contains(&wide) { T::cast(255.0 - wide) } else { value }
                })),
                Self::Posterize(bits) => {
                    let kept = (0xFF00u16 >> bits) as u8;
                    change(
                        cpu,
                        image,
                        plane,
                        #[inline(always)]
                        |value: u8| value & kept,
                    );
                }
                Self::Equalize => look_up(image, plane, equalized),
                Self::Stretch { cutoff, ignored } => look_up(image, plane, |counts| stretched(counts, cutoff, ignored)),
            }
        }
    }
}

#[inline(always)]
fn change<T: Scalar>(cpu: Cpu, image: &mut Planes, plane: usize, to: impl Fn(T) -> T) {
    cpu.run(
        #[inline(always)]
        || {
            for y in 0..image.size().height {
                image.row_mut(plane, y).iter_mut().for_each(|value| *value = to(*value));
            }
        },
    );
}

/// Changes a plane by the table, if any, that is made from the count of each value.
fn look_up(image: &mut Planes, plane: usize, table: impl Fn([u32; 256]) -> Option<[u8; 256]>) {
    // Neighbours are often equal, and counting them in one place would wait for the last count.
    let mut counts = [[0u32; 256]; 4];
    for run in image.rows::<u8>(plane).flat_map(|row| row.chunks(4)) {
        counts.iter_mut().zip(run).for_each(|(counts, &value)| counts[usize::from(value)] += 1);
    }
    let Some(table) = table(std::array::from_fn(|value| counts.iter().map(|counts| counts[value]).sum())) else {
        return;
    };
    for y in 0..image.size().height {
        image.row_mut(plane, y).iter_mut().for_each(|value: &mut u8| *value = table[usize::from(*value)]);
    }
}

fn equalized(mut counts: [u32; 256]) -> Option<[u8; 256]> {
    *counts.iter_mut().find(|count| **count > 0)? = 0;
    let total = counts.iter().sum::<u32>();
    let mut below = 0;
    let scale = 255.0 / total as f32;
    (total > 0).then(|| {
        counts.map(|count| {
            below += count;
            (below as f32 * scale).round_ties_even() as u8
        })
    })
}

fn stretched(mut counts: [u32; 256], cutoff: f32, ignored: [u64; 4]) -> Option<[u8; 256]> {
    (0..256).filter(|value| ignored[value / 64] >> (value % 64) & 1 == 1).for_each(|value| counts[value] = 0);
    let cut = (f64::from(cutoff) / 100.0 * f64::from(counts.iter().sum::<u32>())) as u32;
    let past_the_cut = || {
        let mut passed = 0;
        move |&count: &u32| {
            passed += count;
            passed > cut
        }
    };
    let low = counts.iter().position(past_the_cut())?;
    let high = counts.iter().rposition(past_the_cut())?;
    let scale = 255.0 / (high as f32 - low as f32);
    (low < high).then(|| std::array::from_fn(|value| (value as f32 * scale - low as f32 * scale) as u8))
}
