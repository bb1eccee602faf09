//! Random numbers that depend only on a seed.

use rand_mt::Mt;

use crate::draws::Draws;

/// The SplitMix64 generator. Resume states rely on its output, so it can never change.
///
/// One that is made by [`mindspore`](Self::mindspore) also holds the generators that MindSpore's transforms would have,
/// and a [`Chain`](crate::Chain) draws from those.
#[derive(Clone, Debug)]
pub struct Rng {
    state: u64,
    worker: Option<Box<Worker>>,
}

/// The generators of one of the workers of MindSpore's `map`, which has one for each random transform.
#[derive(Clone, Debug)]
struct Worker {
    seed: u32,
    number: u32,
    generators: Vec<Option<Mt>>,
}

/// Tells a chain's random transforms apart.
#[derive(Clone, Copy)]
pub(crate) struct Stream {
    /// How many random transforms come before it.
    pub number: usize,
    /// Whether another transform picks it. MindSpore then gives it the same seed in every worker.
    pub is_nested: bool,
}

impl Rng {
    /// The generator for a seed.
    #[inline]
    pub fn new(seed: u64) -> Self {
        Self { state: seed, worker: None }
    }

    /// Gives one chain the draws of this worker of MindSpore's `map`, if it is kept for all that worker's rows.
    pub fn mindspore(seed: u32, worker: u32) -> Self {
        Self { state: seed.into(), worker: Some(Box::new(Worker { seed, number: worker, generators: Vec::new() })) }
    }

    /// 64 random bits.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.state ^ (self.state >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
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

    /// What a transform draws from. One that is not random has no stream.
    pub(crate) fn draws(&mut self, stream: Option<Stream>) -> Draws<'_> {
        let Some(stream) = stream.filter(|_| self.worker.is_some()) else { return Draws::ByPosition(self) };
        let worker = self.worker.as_mut().expect("it was just seen");
        if worker.generators.len() <= stream.number {
            worker.generators.resize(stream.number + 1, None);
        }
        let seed = worker.seed.wrapping_add(if stream.is_nested { 0 } else { worker.number });
        Draws::Twister(worker.generators[stream.number].get_or_insert_with(|| Mt::new(seed)))
    }
}
