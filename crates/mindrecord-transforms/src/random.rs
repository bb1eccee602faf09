//! Random numbers that depend only on a seed.

/// The SplitMix64 generator. Resume states rely on its output, so it can never change.
#[derive(Clone, Debug)]
pub struct Rng(u64);

impl Rng {
    /// The generator for a seed.
    #[inline]
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// 64 random bits.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ (mixed >> 31)
    }

    /// A whole number below `bound`, or 0 if that is 0.
    #[inline]
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.next_u64()) * u128::from(bound)) >> 64) as u64
    }

    /// A number from `low` up to `high`, evenly spread.
    #[inline]
    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * ((self.next_u64() >> 11) as f64 / (1u64 << 53) as f64)
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        self.uniform(0.0, 1.0) < probability
    }

    /// A whole number from `low` to `high`, both included.
    pub(crate) fn between(&mut self, low: i64, high: i64) -> i64 {
        low + self.below(high.abs_diff(low) + 1) as i64
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|index| items.swap(index, self.below(index as u64 + 1) as usize));
    }

    /// The distributions are written out, since a library may change its stream, and resume states rely on this one.
    pub(crate) fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform(1.0, 0.0).ln()).sqrt() * self.uniform(0.0, std::f64::consts::TAU).cos()
    }

    /// The logarithm of a gamma variate, by Marsaglia and Tsang's method.
    fn log_gamma(&mut self, shape: f64) -> f64 {
        let base = shape + 2.0 / 3.0;
        loop {
            let normal = self.normal();
            let cube = (1.0 + normal / (9.0 * base).sqrt()).powi(3);
            if cube > 0.0 && self.uniform(1.0, 0.0).ln() <= normal * normal / 2.0 + base * (1.0 - cube + cube.ln()) {
                return (base * cube).ln() + self.uniform(1.0, 0.0).ln() / shape;
            }
        }
    }

    /// From the beta distribution with both parameters `shape`.
    pub(crate) fn beta(&mut self, shape: f64) -> f64 {
        1.0 / (1.0 + (self.log_gamma(shape) - self.log_gamma(shape)).exp())
    }
}
