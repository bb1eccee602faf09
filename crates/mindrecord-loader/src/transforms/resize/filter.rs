//! Resizing with any number of taps, along the rows and then down the columns.

use std::ops::{Add, Mul};

use mindrecord::DType;

use super::taps::{Axis, Tap};
use crate::transforms::Interpolation;
use crate::transforms::cpu::Cpu;
use crate::transforms::planes::Planes;
use crate::transforms::scalar::Scalar;

/// Rows go through the first pass this many at a time, one in each lane of a vector.
const LANES: usize = 8;

#[derive(Default)]
struct Taps {
    taps: Vec<Tap>,
    /// Where the taps of each new pixel start, and then where the last end.
    bounds: Vec<usize>,
}

impl Taps {
    fn fill(&mut self, axis: &Axis, add: impl Fn(usize, &mut Vec<Tap>)) {
        self.taps.clear();
        self.bounds.clear();
        self.bounds.push(0);
        for index in axis.wanted.clone() {
            add(index, &mut self.taps);
            self.bounds.push(self.taps.len());
        }
    }

    #[inline(always)]
    fn iter(&self) -> impl Iterator<Item = &[Tap]> {
        self.bounds.windows(2).map(|ends| &self.taps[ends[0]..ends[1]])
    }
}

/// What becomes of a sum.
#[derive(Clone, Copy, Default)]
enum Rounding {
    #[default]
    ToEven,
    /// The weights are all 1, and the sum is multiplied by this before it is rounded to even.
    Mean(f32),
    /// The weights are all 1, and a quarter of the sum is rounded half up.
    Quarter,
    /// Half up, after each of the two passes.
    Pillow,
}

#[derive(Default)]
pub(super) struct Filter {
    rows: Taps,
    columns: Taps,
    rounding: Rounding,
    /// Sums of either precision.
    sums: [Vec<u64>; 3],
}

impl Filter {
    pub fn prepare(
        &mut self,
        method: Interpolation,
        averages: bool,
        (dtype, channels): (DType, usize),
        rows: &Axis,
        columns: &Axis,
    ) {
        let factors = rows.whole_factor().zip(columns.whole_factor()).filter(|_| averages);
        self.rounding = match factors {
            Some((2, 2)) if !dtype.is_float() && matches!(channels, 1 | 3 | 4) => Rounding::Quarter,
            Some((down, across)) => Rounding::Mean(1.0 / (down * across) as f32),
            None if method == Interpolation::PilCubic => Rounding::Pillow,
            None => Rounding::ToEven,
        };
        // For bytes, OpenCV's weights have 11 bits.
        let coarse = |(place, weight): Tap| (place, (weight * 2048.0).round_ties_even() / 2048.0);
        for (taps, axis, across) in [(&mut self.rows, rows, false), (&mut self.columns, columns, true)] {
            taps.fill(axis, |index, taps| match method {
                _ if factors.is_some() => {
                    let factor = axis.from / axis.to;
                    taps.extend((0..factor).map(|offset| (index * factor + offset - axis.first, 1.0)));
                }
                _ if averages => axis.area(index, taps),
                Interpolation::PilCubic => axis.pillow_cubic(index, taps),
                Interpolation::Cubic if dtype.size() == 1 => taps.extend(axis.cubic(index).map(coarse)),
                Interpolation::Cubic => taps.extend(axis.cubic(index)),
                _ => taps.extend(axis.linear(index, method == Interpolation::Area, across)),
            });
        }
    }

    pub fn resize(&mut self, cpu: Cpu, dtype: DType, input: &Planes, output: &mut Planes) {
        // These sums of bytes must be exact, which takes double precision.
        let exact = matches!(self.rounding, Rounding::Pillow | Rounding::Mean(_));
        cpu.run(
            #[inline(always)]
            || match dtype {
                DType::Float64 => self.run::<f64, f64>(None, input, output),
                DType::Float32 => self.run::<f32, f32>(None, input, output),
                DType::UInt16 => self.run::<u16, f32>(Some([0.0, 65535.0]), input, output),
                DType::Int16 => self.run::<i16, f32>(Some([-32768.0, 32767.0]), input, output),
                DType::Bool => self.run::<u8, f32>(Some([0.0, 1.0]), input, output),
                _ if exact => self.run::<u8, f64>(Some([0.0, 255.0]), input, output),
                _ => self.run::<u8, f32>(Some([0.0, 255.0]), input, output),
            },
        );
    }

    /// Sums elements of type `T` in type `S`. An integer type has `limits`.
    #[inline(always)]
    fn run<T: Scalar, S>(&mut self, limits: Option<[f64; 2]>, input: &Planes, output: &mut Planes)
    where
        S: Scalar + Add<Output = S> + Mul<Output = S>,
    {
        let (from, width, rounding) = (input.size(), output.size().width, self.rounding);
        let [lanes, narrowed, totals] = &mut self.sums;
        let lanes = room::<S>(lanes, from.width * LANES).as_chunks_mut::<LANES>().0;
        let narrowed = room::<S>(narrowed, from.height.next_multiple_of(LANES) * width);
        let totals = room::<S>(totals, width);
        let pillow = matches!(rounding, Rounding::Pillow);

        for plane in 0..input.count() {
            for (group, rows) in narrowed.chunks_exact_mut(LANES * width).enumerate() {
                for lane in 0..LANES {
                    let row = input.row::<T>(plane, (group * LANES + lane).min(from.height - 1));
                    lanes.iter_mut().zip(row).for_each(|(slots, &element)| slots[lane] = S::cast(element));
                }
                for (x, taps) in self.columns.iter().enumerate() {
                    let mut sums = [S::zeroed(); LANES];
                    taps.iter().for_each(|&(place, weight)| accumulate(&mut sums, &lanes[place], weight));
                    sums.iter().enumerate().for_each(|(lane, &sum)| rows[lane * width + x] = sum);
                }
                if pillow {
                    rows.iter_mut().for_each(|sum| *sum = S::cast((sum.to_f64() + 0.5).floor().clamp(0.0, 255.0)));
                }
            }
            for (y, taps) in self.rows.iter().enumerate() {
                totals.fill(S::zeroed());
                taps.iter().for_each(|&(place, weight)| accumulate(totals, &narrowed[place * width..], weight));
                for (slot, total) in output.row_mut::<T>(plane, y).iter_mut().zip(&*totals) {
                    let value = match rounding {
                        Rounding::ToEven => total.to_f64(),
                        Rounding::Mean(factor) if limits.is_none() => total.to_f64() * f64::from(factor),
                        Rounding::Mean(factor) => (total.to_f32() * factor).into(),
                        Rounding::Quarter => (total.to_f64() / 4.0 + 0.5).floor(),
                        Rounding::Pillow => (total.to_f64() + 0.5).floor(),
                    };
                    *slot = T::cast(limits.map_or(value, |[low, high]| value.round_ties_even().clamp(low, high)));
                }
            }
        }
    }
}

fn room<S: Scalar>(words: &mut Vec<u64>, count: usize) -> &mut [S] {
    words.resize(words.len().max(count), 0);
    &mut bytemuck::cast_slice_mut(words)[..count]
}

#[inline(always)]
fn accumulate<S: Scalar + Add<Output = S> + Mul<Output = S>>(sums: &mut [S], values: &[S], weight: f32) {
    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum = *sum + value * S::cast(weight));
}
