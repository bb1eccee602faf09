//! MindSpore's orders for a seed, on sources that are read by number and are no MindRecord files.

use std::sync::Arc;

use mindrecord_transforms::Draws;
use rand_mt::Mt;

use super::{Epoch, Order, OrderCache, Sampler, Share, Shuffle};
use crate::Result;

/// Above this many rows or draws, an order is not stored as MindSpore's is.
const MOST_STORED: u64 = 100_000_000;

/// The `length` rows of an epoch, unless the sampler has the same order for every kind of source.
pub(super) fn order(sampler: &Sampler, length: u64, epoch: Epoch<'_>, cache: &OrderCache) -> Result<Option<Order>> {
    let rows = epoch.rows();
    if rows.max(length) > MOST_STORED {
        return Ok(None);
    }
    let twister = || Mt::new(epoch.seed.wrapping_add(epoch.number as u32));
    // Each epoch shuffles the rows as the one before has left them, with a seed that grows by `step`.
    let reshuffled = |seed: u32, step: u32| {
        cache.reshuffled(seed, rows, epoch.number, |mut order, number| {
            shuffle(&mut order, seed.wrapping_add(step.wrapping_mul(number as u32)));
            Ok(order)
        })
    };
    let listed = |rows: Vec<u32>| Order::listed(Arc::new(rows));
    let is_global = |shuffle: &Shuffle| matches!(shuffle, Shuffle::Global | Shuffle::Adaptive);
    Ok(Some(match sampler {
        Sampler::Shuffled(shuffle) | Sampler::Sample { shuffle, .. } if is_global(shuffle) => {
            reshuffled(epoch.seed, 1)?.first(length)
        }
        Sampler::Reordered => reshuffled(epoch.seed, 0)?,
        Sampler::Sharded(sharding) if is_global(&sharding.shuffle) && sharding.share != Share::Files => {
            sharding.in_turn_of(&reshuffled(sharding.seed.wrapping_add(1), 1)?).first(length)
        }
        Sampler::Sharded(sharding) if sharding.shuffle == Shuffle::Off && sharding.share != Share::Files => {
            sharding.in_turn_of(&Order::stored(rows)).first(length)
        }
        Sampler::Draws(_) => {
            let mut twister = twister();
            listed((0..length).map(|_| Draws::Twister(&mut twister).below(rows as usize) as u32).collect())
        }
        Sampler::Weighted { weights, replacement: true, .. } => {
            cache.shared([epoch.key(), length], || Ok(listed(weighted_draws(weights, length, twister()))))?
        }
        Sampler::Weighted { weights, .. } => cache.shared([epoch.key(), length], || {
            let mut twister = twister();
            let times = weights.iter().map(|weight| -(1.0 - Draws::Twister(&mut twister).fraction()).ln() / weight);
            Ok(Order::listed(Arc::new(super::weighted::earliest(times.zip(0..), weights, length))))
        })?,
        Sampler::PerClass { classes, count, shuffle: is_shuffled } => {
            let mut classes: Vec<&Vec<u64>> = classes.iter().filter(|rows| !rows.is_empty()).collect();
            let mut twister = twister();
            // The classes are put in order once, by the generator that then goes on to the first epoch's rows.
            if *is_shuffled {
                let mut first = Mt::new(epoch.seed);
                Draws::Twister(&mut first).shuffle(&mut classes);
                if epoch.number == 0 {
                    twister = first;
                }
            }
            let mut draws = Draws::Twister(&mut twister);
            let picks = classes.into_iter().flat_map(|rows| std::iter::repeat_n(rows, *count as usize));
            listed(picks.map(|rows| rows[draws.below(rows.len())] as u32).collect())
        }
        _ => return Ok(None),
    }))
}

/// `std::shuffle` driven by `std::mt19937`.
pub(super) fn shuffle<T>(items: &mut [T], seed: u32) {
    Draws::Twister(&mut Mt::new(seed)).shuffle(items);
}

/// `std::discrete_distribution`.
fn weighted_draws(weights: &[f64], length: u64, mut twister: Mt) -> Vec<u32> {
    // A power of two changes no quotient, and keeps the sum of the largest weights finite.
    let scale = if weights.iter().sum::<f64>().is_finite() { 1.0 } else { 0.5f64.powi(64) };
    let total: f64 = weights.iter().map(|weight| weight * scale).sum();
    let mut end = 0.0;
    let ends = weights.iter().map(|weight| {
        end += weight * scale / total;
        end
    });
    let ends: Vec<f64> = ends.collect();
    let first = weights.iter().position(|&weight| weight > 0.0).unwrap_or(0);
    let last = weights.iter().rposition(|&weight| weight > 0.0).unwrap_or(0);
    let draw = |_| {
        let point = Draws::Twister(&mut twister).fraction();
        ends.partition_point(|&end| end < point).clamp(first, last) as u32
    };
    (0..length).map(draw).collect()
}
