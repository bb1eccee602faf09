//! The distributions that transforms draw from.
//!
//! With a Mersenne Twister behind it, each takes as many numbers, and makes the same of them, as its counterpart in the
//! C++ library that MindSpore is built with: libstdc++ up to GCC 10. By position, each gives what it always has, so
//! that a seed keeps its augmentations from release to release.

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
    /// A few transforms take their draws in another order in MindSpore.
    pub(crate) fn is_mindspores(&self) -> bool {
        matches!(self, Self::Twister(_))
    }

    /// A whole number below `bound`, which must be from 1 to `u32::MAX`.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        let twister = match self {
            Self::ByPosition(rng) => return rng.below(bound as u64) as usize,
            Self::Twister(twister) => twister,
        };
        let step = u32::MAX as usize / bound;
        loop {
            let number = twister.next_u32() as usize / step;
            if number < bound {
                return number;
            }
        }
    }

    /// Draws something for the height and for the width. MindSpore takes the width first.
    pub(crate) fn for_sides<T>(
        &mut self,
        mut sides: [usize; 2],
        mut draw: impl FnMut(&mut Self, usize) -> T,
    ) -> [T; 2] {
        let turns = usize::from(self.is_mindspores());
        sides.rotate_left(turns);
        let mut drawn = sides.map(|side| draw(self, side));
        drawn.rotate_left(turns);
        drawn
    }

    /// A whole number within a range, both ends included.
    pub(crate) fn between(&mut self, [low, high]: [u8; 2]) -> u8 {
        low + self.below(usize::from(high - low) + 1) as u8
    }

    /// A number from 0 up to 1.
    pub fn fraction(&mut self) -> f64 {
        match self {
            Self::ByPosition(rng) => rng.uniform(0.0, 1.0),
            Self::Twister(twister) => {
                let [low, high] = [(); 2].map(|()| f64::from(twister.next_u32()));
                ((low + high * 2f64.powi(32)) / 2f64.powi(64)).min(1f64.next_down())
            }
        }
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        self.fraction() < probability
    }

    /// A number within a range, evenly spread.
    pub(crate) fn uniform(&mut self, [low, high]: [f64; 2]) -> f64 {
        match self {
            Self::ByPosition(rng) => rng.uniform(low, high),
            Self::Twister(twister) => single(twister, [low as f32, high as f32]).into(),
        }
    }

    /// The same, which MindSpore takes as a step from the middle of the range.
    pub(crate) fn about_middle(&mut self, ends: [f64; 2]) -> f64 {
        let Self::Twister(twister) = self else { return self.uniform(ends) };
        let [low, high] = ends.map(|end| end as f32);
        ((high + low) / 2.0 + single(twister, [-1.0, 1.0]) * ((high - low) / 2.0)).into()
    }

    /// The same within a range that is given in shares of `whole`.
    pub(crate) fn share_of(&mut self, whole: usize, shares: [f64; 2]) -> f64 {
        let Self::Twister(twister) = self else { return self.uniform(shares) * whole as f64 };
        single(twister, shares.map(|share| share as f32 * whole as f32)).into()
    }

    /// Puts up to `u32::MAX` items in random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        if !self.is_mindspores() || items.len() > PAIRED_UP_TO {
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

/// A number within a range, in the single precision in which MindSpore draws.
fn single(twister: &mut Mt, [low, high]: [f32; 2]) -> f32 {
    (twister.next_u32() as f32 / 2f32.powi(32)).min(1f32.next_down()) * (high - low) + low
}

/// The standard normal distribution, by Box and Muller's method.
pub(crate) fn normal(draws: &mut Draws<'_>) -> f64 {
    (-2.0 * (1.0 - draws.fraction()).ln()).sqrt() * (std::f64::consts::TAU * draws.fraction()).cos()
}

/// The same by Marsaglia's polar method, which gives two numbers at a time.
#[derive(Default)]
struct Polar {
    saved: Option<f32>,
}

impl Polar {
    fn draw(&mut self, twister: &mut Mt) -> f32 {
        if let Some(saved) = self.saved.take() {
            return saved;
        }
        loop {
            let [x, y] = [(); 2].map(|()| single(twister, [-1.0, 1.0]));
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
    shape: f64,
    normals: [Polar; 2],
}

impl Beta {
    pub fn new(shape: f64) -> Self {
        Self { shape, normals: Default::default() }
    }

    pub fn draw(&mut self, draws: &mut Draws<'_>) -> f64 {
        let shape = self.shape;
        let Draws::Twister(twister) = draws else {
            return 1.0 / (1.0 + (log_gamma(shape, draws) - log_gamma(shape, draws)).exp());
        };
        let [(one, one_root), (other, other_root)] =
            self.normals.each_mut().map(|normal| gamma(shape as f32, normal, twister));
        // With a small shape both can be too small to hold. One is then far the greater.
        if (one + other).is_normal() { one / (one + other) } else { f32::from(one_root > other_root) }.into()
    }
}

/// The logarithm of a gamma variate, by Marsaglia and Tsang's method.
fn log_gamma(shape: f64, draws: &mut Draws<'_>) -> f64 {
    let base = shape + 2.0 / 3.0;
    loop {
        let normal = normal(draws);
        let cube = (1.0 + normal / (9.0 * base).sqrt()).powi(3);
        if cube > 0.0 && (1.0 - draws.fraction()).ln() <= normal * normal / 2.0 + base * (1.0 - cube + cube.ln()) {
            return (base * cube).ln() + (1.0 - draws.fraction()).ln() / shape;
        }
    }
}

/// A gamma variate as libstdc++ makes it by that method, and the number whose power scaled it for a shape below 1.
fn gamma(shape: f32, normal: &mut Polar, twister: &mut Mt) -> (f32, f32) {
    let base = if shape < 1.0 { shape + 1.0 } else { shape } - 1.0 / 3.0;
    let spread = 1.0 / (9.0 * base).sqrt();
    let cube = loop {
        let deviation = normal.draw(twister);
        let root = 1.0 + spread * deviation;
        if root <= 0.0 {
            continue;
        }
        let cube = root * root * root;
        let test = f64::from(single(twister, [0.0, 1.0]));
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
        let root = single(twister, [0.0, 1.0]);
        if root > 0.0 {
            return (root.powf(1.0 / shape) * base * cube, root);
        }
    }
}
