//! The distributions that transforms draw from.
//!
//! Each takes as many numbers from its generator, and makes the same of them, as its counterpart in the C++ library that
//! MindSpore is built with: libstdc++ up to GCC 10. With a Mersenne Twister behind them they give MindSpore's draws.

use rand_mt::Mt;

use crate::Rng;

/// A generator, as the distributions see it.
pub enum Draws<'a> {
    /// One that was seeded for this row.
    ByPosition(&'a mut Rng),
    /// `std::mt19937`.
    Twister(&'a mut Mt),
}

/// Up to this many items, a shuffle makes two swaps of one draw.
const PAIRED_UP_TO: usize = 65535;

impl Draws<'_> {
    #[inline]
    fn bits(&mut self) -> u32 {
        match self {
            Self::ByPosition(rng) => (rng.next_u64() >> 32) as u32,
            Self::Twister(twister) => twister.next_u32(),
        }
    }

    /// A whole number below `bound`, which must be from 1 to `u32::MAX`.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        let step = u32::MAX as usize / bound;
        loop {
            let number = self.bits() as usize / step;
            if number < bound {
                return number;
            }
        }
    }

    /// A whole number within a range, both ends included.
    pub(crate) fn between(&mut self, [low, high]: [u8; 2]) -> u8 {
        low + self.below(usize::from(high - low) + 1) as u8
    }

    /// A number from 0 up to 1.
    pub fn fraction(&mut self) -> f64 {
        let low = f64::from(self.bits());
        let high = f64::from(self.bits());
        ((low + high * 2f64.powi(32)) / 2f64.powi(64)).min(1f64.next_down())
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        self.fraction() < probability
    }

    /// A number within a range, evenly spread, in single precision.
    pub(crate) fn uniform(&mut self, [low, high]: [f32; 2]) -> f32 {
        (self.bits() as f32 / 2f32.powi(32)).min(1f32.next_down()) * (high - low) + low
    }

    /// The same, as a step from the middle of the range.
    pub(crate) fn about_middle(&mut self, [low, high]: [f32; 2]) -> f32 {
        (high + low) / 2.0 + self.uniform([-1.0, 1.0]) * ((high - low) / 2.0)
    }

    /// Puts up to `u32::MAX` items in random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        if items.len() > PAIRED_UP_TO {
            return (1..items.len()).for_each(|position| items.swap(position, self.below(position + 1)));
        }
        let is_even = items.len().is_multiple_of(2);
        if is_even && !items.is_empty() {
            items.swap(1, self.below(2));
        }
        for position in (1 + usize::from(is_even)..items.len()).step_by(2) {
            let pair = self.below((position + 1) * (position + 2));
            items.swap(position, pair / (position + 2));
            items.swap(position + 1, pair % (position + 2));
        }
    }
}

/// The standard normal distribution, by Marsaglia's polar method, which gives two numbers at a time.
#[derive(Default)]
pub(crate) struct Normal {
    saved: Option<f32>,
}

impl Normal {
    pub fn draw(&mut self, draws: &mut Draws<'_>) -> f32 {
        if let Some(saved) = self.saved.take() {
            return saved;
        }
        loop {
            let [x, y] = [(); 2].map(|()| draws.uniform([-1.0, 1.0]));
            let square = x * x + y * y;
            if square > 0.0 && square <= 1.0 {
                let factor = (-2.0 * square.ln() / square).sqrt();
                self.saved = Some(x * factor);
                return y * factor;
            }
        }
    }
}

/// The beta distribution with two equal parameters, as the share of one of two gamma variates in their sum.
pub(crate) struct Beta {
    shape: f32,
    normals: [Normal; 2],
}

impl Beta {
    pub fn new(shape: f64) -> Self {
        Self { shape: shape as f32, normals: Default::default() }
    }

    pub fn draw(&mut self, draws: &mut Draws<'_>) -> f32 {
        let shape = self.shape;
        let [(one, one_root), (other, other_root)] = self.normals.each_mut().map(|normal| gamma(shape, normal, draws));
        // With a small shape both can be too small to hold. One is then far the greater.
        if (one + other).is_normal() { one / (one + other) } else { f32::from(one_root > other_root) }
    }
}

/// A gamma variate by Marsaglia and Tsang's method, and the number whose power scaled it for a shape below 1.
fn gamma(shape: f32, normal: &mut Normal, draws: &mut Draws<'_>) -> (f32, f32) {
    let base = if shape < 1.0 { shape + 1.0 } else { shape } - 1.0 / 3.0;
    let spread = 1.0 / (9.0 * base).sqrt();
    let cube = loop {
        let deviation = normal.draw(draws);
        let root = 1.0 + spread * deviation;
        if root <= 0.0 {
            continue;
        }
        let cube = root * root * root;
        let test = f64::from(draws.uniform([0.0, 1.0]));
        let square = f64::from(deviation).powi(2);
        let bound = square / 2.0 + f64::from(base) * (1.0 - f64::from(cube) + f64::from(cube.ln()));
        if test <= 1.0 - 0.0331 * square * square || test.ln() <= bound {
            break cube;
        }
    };
    if shape >= 1.0 {
        return (base * cube, 1.0);
    }
    loop {
        let root = draws.uniform([0.0, 1.0]);
        if root > 0.0 {
            return (root.powf(1.0 / shape) * base * cube, root);
        }
    }
}

/// The ends of a range in single precision, in which MindSpore draws.
pub(crate) fn single(ends: [f64; 2]) -> [f32; 2] {
    ends.map(|end| end as f32)
}
