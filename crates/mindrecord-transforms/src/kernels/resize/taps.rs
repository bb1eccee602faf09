//! Which pixels along one axis make each new pixel, and with what weights.
//!
//! The precision and order of every operation here is that of OpenCV or Pillow. Changing either changes pixels.

use std::ops::Range;

/// Pillow's weights are whole multiples of one over this.
const PILLOW_UNIT: f64 = (1 << 22) as f64;

/// A place in the part of the input that is at hand, and its weight.
pub(super) type Tap = (usize, f32);

pub(super) struct Axis {
    /// The whole length, before and after.
    pub from: usize,
    pub to: usize,
    /// The places to compute.
    pub wanted: Range<usize>,
    /// The first place of the input that is at hand.
    pub first: usize,
}

impl Axis {
    #[inline]
    fn scale(&self) -> f64 {
        1.0 / (self.to as f64 / self.from as f64)
    }

    #[inline]
    fn place(&self, position: i64) -> usize {
        position.clamp(0, self.from as i64 - 1) as usize - self.first
    }

    /// The input position at or before the centre of new pixel `index`, and how far past it that centre is.
    #[inline(always)]
    fn centre(&self, index: usize) -> (i64, f32) {
        let centre = ((index as f64 + 0.5) * self.scale() - 0.5) as f32;
        (centre.floor() as i64, centre - centre.floor())
    }

    /// By how much the axis shrinks, if that is a whole number.
    pub fn whole_factor(&self) -> Option<usize> {
        ((self.scale() - self.scale().round()).abs() < f64::EPSILON).then(|| self.from / self.to)
    }

    pub fn nearest(&self, index: usize) -> usize {
        self.place((index as f64 * self.scale()) as i64)
    }

    /// `boxed` weighs by overlap. `across` gives all weight to one tap at the edges, which rounds differently.
    #[inline(always)]
    pub fn linear(&self, index: usize, boxed: bool, across: bool) -> [Tap; 2] {
        let (position, mut fraction) = if boxed {
            let position = (index as f64 * self.scale()) as i64;
            let overlap = ((index + 1) as f64 - (position + 1) as f64 * (self.to as f64 / self.from as f64)) as f32;
            (position, if overlap <= 0.0 { 0.0 } else { overlap - overlap.floor() })
        } else {
            self.centre(index)
        };
        if across && !(0..self.from as i64 - 1).contains(&position) {
            fraction = 0.0;
        }
        [(self.place(position), 1.0 - fraction), (self.place(position + 1), fraction)]
    }

    pub fn cubic(&self, index: usize) -> [Tap; 4] {
        const A: f32 = -0.75;
        let (position, x) = self.centre(index);
        let near = |x: f32| ((A + 2.0) * x - (A + 3.0)) * x * x + 1.0;
        let far = ((A * (x + 1.0) - 5.0 * A) * (x + 1.0) + 8.0 * A) * (x + 1.0) - 4.0 * A;
        let weights = [far, near(x), near(1.0 - x), 1.0 - far - near(x) - near(1.0 - x)];
        std::array::from_fn(|tap| (self.place(position + tap as i64 - 1), weights[tap]))
    }

    pub fn area(&self, index: usize, taps: &mut Vec<Tap>) {
        let scale = self.scale();
        let length = self.from as f64;
        let start = index as f64 * scale;
        let end = index as f64 * scale + scale;
        let width = scale.min(length - start);
        let last = end.floor().min(length - 1.0);
        let first = start.ceil().min(last);
        let mut add = |position: i64, share: f64| taps.push((self.place(position), (share / width) as f32));
        if first - start > 1e-3 {
            add(first as i64 - 1, first - start);
        }
        (first as i64..last as i64).for_each(|position| add(position, 1.0));
        if end - last > 1e-3 {
            add(last as i64, (end - last).min(1.0).min(width));
        }
    }

    pub fn pillow_cubic(&self, index: usize, taps: &mut Vec<Tap>) {
        let scale = self.from as f64 / self.to as f64;
        let centre = (index as f64 + 0.5) * scale;
        let stretch = scale.max(1.0);
        let bound = |position: f64| ((position + 0.5) as i64).clamp(0, self.from as i64);
        let positions = bound(centre - 2.0 * stretch)..bound(centre + 2.0 * stretch);
        let weight = |position: i64| match ((position as f64 - centre + 0.5) * (1.0 / stretch)).abs() {
            x @ ..1.0 => (1.5 * x - 2.5) * x * x + 1.0,
            x @ ..2.0 => (((x - 5.0) * x + 8.0) * x - 4.0) * -0.5,
            _ => 0.0,
        };
        let total: f64 = positions.clone().map(weight).sum();
        let rounded = |position| ((weight(position) / total * PILLOW_UNIT).round() / PILLOW_UNIT) as f32;
        taps.extend(positions.map(|position| (self.place(position), rounded(position))));
    }
}
