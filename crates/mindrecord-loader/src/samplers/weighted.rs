//! Draws in proportion to a weight for each row.

use super::Order;
use crate::Rng;
use crate::random::derive;

pub(super) fn draws(weights: &[f64], length: u64, key: u64) -> Order {
    let largest = weights.iter().copied().fold(0.0, f64::max);
    let sums: Vec<f64> =
        weights.iter().scan(0.0, |sum, weight| Some(*sum + weight / largest).inspect(|next| *sum = *next)).collect();
    let total = sums[sums.len() - 1];
    Order::new(length, move |position| {
        let point = Rng::new(derive(key, position)).uniform(0.0, total).min(total.next_down());
        sums.partition_point(|&sum| sum <= point) as u64
    })
}

/// Without replacement: each row waits a random time with its weight as the rate, and the first ones win.
pub(super) fn race(weights: &[f64], length: u64, key: u64) -> Vec<u64> {
    let mut random = Rng::new(key);
    let drawable = weights.iter().zip(0..).filter(|(weight, _)| **weight > 0.0);
    earliest(drawable.map(|(weight, row)| (-random.uniform(1.0, 0.0).ln() / weight, row)), weights, length)
}

/// The rows with the shortest times, of those that have a weight.
pub(super) fn earliest(times: impl Iterator<Item = (f64, u64)>, weights: &[f64], length: u64) -> Vec<u64> {
    let mut times: Vec<(f64, u64)> = times.filter(|&(_, row)| weights[row as usize] > 0.0).collect();
    times.sort_by(|a, b| a.0.total_cmp(&b.0));
    times.into_iter().take(length as usize).map(|(_, row)| row).collect()
}
