//! Affine maps of an image, with OpenCV's fixed-point positions.

use mindrecord::{DType, with_element};

use super::cpu::Cpu;
use super::planes::{Planes, Size, Window};
use super::scalar::{Pixel, Scalar, with_pixel};
use crate::Interpolation;

/// Positions have this many bits of fraction, of which interpolation uses the first five.
const FRACTION: u32 = 10;
/// Farther positions are outside any image, and would overflow.
const FARTHEST: f64 = (1 << 29) as f64;
/// The longest side whose positions stay below that.
pub(crate) const MAX_SIDE: usize = 1 << 18;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Warp {
    /// From a pixel of the result, as x, y and 1, to its x and its y in the input.
    back: [[f64; 3]; 2],
    method: Interpolation,
    fill: [u8; 3],
}

impl Warp {
    /// `forth` maps the input's pixels to the result's.
    pub fn new(forth: [[f64; 3]; 2], method: Interpolation, fill: [u8; 3]) -> Self {
        let [[a, b, x], [c, d, y]] = forth;
        let scale = if a * d == b * c { 0.0 } else { 1.0 / (a * d - b * c) };
        let rows = [[d * scale, -b * scale], [-c * scale, a * scale]];
        Self { back: rows.map(|[p, q]| [p, q, -p * x - q * y]), method, fill }
    }

    /// Makes `window` of the result from the whole input.
    pub fn apply(&self, cpu: Cpu, dtype: DType, channels: usize, window: &Window, input: &Planes, output: &mut Planes) {
        let fixed = |value: f64| (value * f64::from(1 << FRACTION)).round_ties_even().clamp(-FARTHEST, FARTHEST) as i32;
        let along = |[step, ..]: [f64; 3]| window.columns.clone().map(|x| fixed(step * x as f64)).collect::<Vec<_>>();
        let steps = self.back.map(along);
        let mut places = vec![0; window.columns.len()];
        let fill = |plane: usize| self.fill.get(plane % channels).copied().unwrap_or(0);
        output.reset(dtype, input.count(), window.size());
        for (index, y) in window.rows.clone().enumerate() {
            let [left, top] = self.back.map(|[_, step, start]| fixed(step * y as f64 + start));
            let points = steps[0].iter().zip(&steps[1]).map(|(x, y)| [left + x, top + y]);
            if self.method == Interpolation::Nearest {
                cpu.run(
                    #[inline(always)]
                    || nearest_places(points, input, &mut places),
                );
                with_element!(dtype, T => for plane in 0..input.count() {
                    let pixels = input.row_onward::<T>(plane, 0);
                    let fill = T::cast(fill(plane));
                    let pairs = output.row_mut(plane, index).iter_mut().zip(&places);
                    pairs.for_each(|(slot, &place)| *slot = *pixels.get(place as usize).unwrap_or(&fill));
                });
                continue;
            }
            with_pixel!(dtype, T => cpu.run(#[inline(always)] || match self.method {
                Interpolation::Cubic => interpolate::<T, 4>(points, cubic, fill, input, output, index),
                _ => interpolate::<T, 2>(points, |part| [1.0 - part, part], fill, input, output, index),
            }));
        }
    }
}

/// The offset of each point's nearest pixel, or one past any image.
#[inline(always)]
fn nearest_places(points: impl Iterator<Item = [i32; 2]>, input: &Planes, places: &mut [u32]) {
    let Size { height, width } = input.size();
    let stride = input.row_stride() as u32;
    for (place, [x, y]) in places.iter_mut().zip(points) {
        let whole = |position: i32| ((position + (1 << (FRACTION - 1))) >> FRACTION) as u32;
        let is_inside = (whole(x) < width as u32) & (whole(y) < height as u32);
        *place = if is_inside { whole(y).wrapping_mul(stride).wrapping_add(whole(x)) } else { u32::MAX };
    }
}

#[inline(always)]
fn cubic(part: f32) -> [f32; 4] {
    let near = |distance: f32| (1.25 * distance - 2.25) * distance * distance + 1.0;
    let far = ((-0.75 * (part + 1.0) + 3.75) * (part + 1.0) - 6.0) * (part + 1.0) + 3.0;
    [far, near(part), near(1.0 - part), 1.0 - far - near(part) - near(1.0 - part)]
}

/// Makes row `y` of every plane from the `N` by `N` pixels around each point.
#[inline(always)]
fn interpolate<T: Pixel, const N: usize>(
    points: impl Iterator<Item = [i32; 2]> + Clone,
    weights: impl Fn(f32) -> [f32; N],
    fill: impl Fn(usize) -> u8,
    input: &Planes,
    output: &mut Planes,
    y: usize,
) {
    let Size { height, width } = input.size();
    let stride = input.row_stride();
    let table: [[f32; N]; 32] = std::array::from_fn(|part| weights(part as f32 / 32.0));
    let split = |position: i32| {
        let fine = (position + 16) >> (FRACTION - 5);
        (((fine >> 5) + 1 - N as i32 / 2) as usize, &table[(fine & 31) as usize])
    };
    for plane in 0..input.count() {
        let pixels = input.row_onward::<T>(plane, 0);
        let fill = f32::from(fill(plane));
        for (slot, [x, y]) in output.row_mut(plane, y).iter_mut().zip(points.clone()) {
            let (left, across) = split(x);
            let (top, down) = split(y);
            let mut sum = 0.0;
            for (row, row_weight) in down.iter().enumerate() {
                let y = top.wrapping_add(row);
                let mut row_sum = 0.0;
                for (column, weight) in across.iter().enumerate() {
                    let x = left.wrapping_add(column);
                    row_sum += weight * if x < width && y < height { pixels[y * stride + x].level() } else { fill };
                }
                sum += row_weight * row_sum;
            }
            *slot = T::half_up(sum);
        }
    }
}
