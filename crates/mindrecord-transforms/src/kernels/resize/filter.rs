//! Resizing with any number of taps, along the rows and then down the columns.

use std::ops::{Add, Mul};

use mindrecord::DType;

use super::taps::{Axis, Tap};
use crate::Interpolation;
use crate::kernels::cpu::Cpu;
use crate::kernels::planes::Planes;
use crate::kernels::scalar::Scalar;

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
        let from = input.size();
        let width = output.size().width;
        let rounding = self.rounding;
        let [lanes, narrowed, totals] = &mut self.sums;
        let lanes = room::<T>(lanes, from.width * LANES).as_chunks_mut::<LANES>().0;
        let narrowed = room::<S>(narrowed, from.height.next_multiple_of(LANES) * width);
        let totals = room::<S>(totals, width);
        let pillow = matches!(rounding, Rounding::Pillow);

        for plane in 0..input.count() {
            for (group, rows) in narrowed.chunks_exact_mut(LANES * width).enumerate() {
                let row = |lane: usize| input.row::<T>(plane, (group * LANES + lane).min(from.height - 1));
                interleave([row(0), row(1), row(2), row(3), row(4), row(5), row(6), row(7)], lanes);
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
                let row = output.row_mut::<T>(plane, y);
                let half_up = |value: f64| (value + 0.5).floor();
                match rounding {
                    Rounding::ToEven => store(totals, limits, row, S::to_f64),
                    Rounding::Mean(factor) if limits.is_none() => {
                        store(totals, limits, row, |total| total.to_f64() * f64::from(factor));
                    }
                    Rounding::Mean(factor) => store(totals, limits, row, |total| (total.to_f32() * factor).into()),
                    Rounding::Quarter => store(totals, limits, row, |total| half_up(total.to_f64() / 4.0)),
                    Rounding::Pillow => store(totals, limits, row, |total| half_up(total.to_f64())),
                }
            }
        }
    }
}

#[inline(always)]
fn interleave<T: Copy>(rows: [&[T]; LANES], lanes: &mut [[T; LANES]]) {
    let [a, b, c, d, e, f, g, h] = rows.map(|row| &row[..lanes.len()]);
    for x in 0..lanes.len() {
        lanes[x] = [a[x], b[x], c[x], d[x], e[x], f[x], g[x], h[x]];
    }
}

#[inline(always)]
fn store<S: Scalar, T: Scalar>(totals: &[S], limits: Option<[f64; 2]>, row: &mut [T], finish: impl Fn(S) -> f64) {
    // Adding this rounds to even and leaves the integer in the low bits. Unlike a cast, that vectorises.
    const NO_FRACTION: f64 = (3u64 << 51) as f64;
    for (slot, &total) in row.iter_mut().zip(totals) {
        *slot = match limits {
            Some([low, high]) => T::cast((finish(total).clamp(low, high) + NO_FRACTION).to_bits() as i32),
            None => T::cast(finish(total)),
        };
    }
}

fn room<S: Scalar>(words: &mut Vec<u64>, count: usize) -> &mut [S] {
    words.resize(words.len().max(count), 0);
    &mut bytemuck::cast_slice_mut(words)[..count]
}

#[inline(always)]
fn accumulate<S: Scalar + Add<Output = S> + Mul<Output = S>>(sums: &mut [S], values: &[impl Scalar], weight: f32) {
    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum = *sum + S::cast(value) * S::cast(weight));
}
