//! Blurring and sharpening, with OpenCV's arithmetic for `uint8`.

use mindrecord::DType;

use super::cpu::Cpu;
use super::planes::{Planes, Size};
use super::scalar::{Pixel, with_pixel};

/// The weights of a Gaussian. For `uint8` they are multiples of 1/256, so that every sum is exact.
fn weights(length: usize, sigma: f64, dtype: DType) -> Vec<f32> {
    let half = length / 2;
    let curve: Vec<f64> = (0..length).map(|at| (-0.5 * ((at as f64 - half as f64) / sigma).powi(2)).exp()).collect();
    let total: f64 = curve.iter().sum();
    let mut weights: Vec<f32> = curve.iter().map(|height| (height / total) as f32).collect();
    if dtype == DType::UInt8 {
        let mut carried = 0.0;
        for at in 0..half {
            let wanted = curve[at] / total * 256.0 + carried;
            carried = wanted - wanted.round_ties_even();
            weights[at] = wanted.round_ties_even() as f32 / 256.0;
            weights[length - 1 - at] = weights[at];
        }
        weights[half] = 1.0 - 2.0 * weights[..half].iter().sum::<f32>();
    }
    weights
}

/// The place that the mirror image, without the edge, has at `position - before`.
#[inline(always)]
fn mirrored(position: usize, before: usize, length: usize) -> usize {
    let phase = position.abs_diff(before) % (2 * length - 2).max(1);
    phase.min(2 * length - 2 - phase)
}

/// `lengths` and `sigmas` are across, then down.
pub(crate) fn blur(cpu: Cpu, dtype: DType, lengths: [usize; 2], sigmas: [f64; 2], input: &Planes, output: &mut Planes) {
    let [across, down] = [0, 1].map(|axis| weights(lengths[axis], sigmas[axis], dtype));
    let Size { height, width } = input.size();
    let margin = across.len() / 2;
    let mut column_sums = vec![0f32; width + 2 * margin];
    let mut sums = vec![0f32; width];
    output.reset(dtype, input.count(), input.size());
    with_pixel!(dtype, T => cpu.run(#[inline(always)] || {
        for (plane, y) in (0..input.count()).flat_map(|plane| (0..height).map(move |y| (plane, y))) {
            column_sums.fill(0.0);
            for (tap, weight) in down.iter().enumerate() {
                let row = input.row::<T>(plane, mirrored(y + tap, down.len() / 2, height));
                column_sums[margin..].iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value.level());
            }
            for x in (0..margin).chain(margin + width..2 * margin + width) {
                column_sums[x] = column_sums[margin + mirrored(x, margin, width)];
            }
            sums.fill(0.0);
            for (tap, weight) in across.iter().enumerate() {
                sums.iter_mut().zip(&column_sums[tap..]).for_each(|(sum, value)| *sum += weight * value);
            }
            output.row_mut(plane, y).iter_mut().zip(&sums).for_each(|(slot, &sum)| *slot = T::half_up(sum));
        }
    }));
}

/// Blends the image with a smoothed one: 0 gives that one, and 1 changes nothing. The outermost pixels stay.
pub(crate) fn sharpen(cpu: Cpu, dtype: DType, amount: f32, input: &Planes, output: &mut Planes) {
    let Size { height, width } = input.size();
    output.reset(dtype, input.count(), input.size());
    with_pixel!(dtype, T => cpu.run(#[inline(always)] || {
        for (plane, y) in (0..input.count()).flat_map(|plane| (0..height).map(move |y| (plane, y))) {
            let target = output.row_mut::<T>(plane, y);
            target.copy_from_slice(input.row(plane, y));
            if y == 0 || y + 1 == height || width < 3 {
                continue;
            }
            let [above, own, below] = [y - 1, y, y + 1].map(|y| &input.row::<T>(plane, y)[..width]);
            for (x, slot) in target[1..width - 1].iter_mut().enumerate() {
                let three = |row: &[T]| row[x].level() + row[x + 1].level() + row[x + 2].level();
                let middle = own[x + 1].level();
                let smooth = T::nearest((three(above) + three(own) + three(below) + 4.0 * middle) * (1.0 / 13.0));
                *slot = T::nearest(middle.mul_add(amount, smooth.level() * (1.0 - amount)));
            }
        }
    }));
}
