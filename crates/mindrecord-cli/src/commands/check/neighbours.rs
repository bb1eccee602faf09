//! Finds each photo's likeliest copies in near linear time.
//!
//! A sketch's signature has a bit for the side that it lies on of each of many random planes, so copies agree in nearly
//! all. Sorted by a run of those bits, they come to lie close, unless they differ early in that run. So several are
//! tried.

use anyhow::Result;
use mindrecord::pool;
use mindrecord_transforms::Rng;

use super::likeness::SIDE;
use super::survey::Photo;

const CELLS: usize = SIDE * SIDE;
/// How many runs of bits are sorted by, and how many of the photos before it each is then compared with.
const ORDERS: usize = 16;
const WINDOW: usize = 6;
/// How many candidates a photo keeps.
const KEPT: usize = 2;

type Signature = [u64; CELLS / 64];
/// The distance to an earlier photo, and its position.
pub type Candidate = (u32, usize);

/// The Walsh-Hadamard transform, which with random signs projects on many directions in few steps.
fn rotate(vector: &mut [i32; CELLS]) {
    for half in (0..CELLS.ilog2()).map(|step| 1 << step) {
        for (low, high) in vector.chunks_exact_mut(2 * half).map(|block| block.split_at_mut(half)) {
            low.iter_mut().zip(high).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
        }
    }
}

fn signatures(photos: &[&Photo]) -> Vec<Signature> {
    // Planes through the mean photo also part those that look much alike, such as scans of pages.
    let mut sums = [0; CELLS];
    photos
        .iter()
        .for_each(|photo| sums.iter_mut().zip(photo.sketch.luma).for_each(|(sum, cell)| *sum += cell as usize));
    let mean = sums.map(|sum| (sum / photos.len().max(1)) as i32);
    let mut random = Rng::new(0);
    let signs: [i32; CELLS] = std::array::from_fn(|_| if random.below(2) == 0 { 1 } else { -1 });
    let sign = |photo: &&Photo| {
        let mut vector = std::array::from_fn(|at| signs[at] * (i32::from(photo.sketch.luma[at]) - mean[at]));
        rotate(&mut vector);
        std::array::from_fn(|word| {
            vector[64 * word..][..64].iter().fold(0, |bits, &part| bits << 1 | u64::from(part > 0))
        })
    };
    photos.iter().map(sign).collect()
}

/// For each photo, the nearest of those before it that may be the same, the nearest first.
pub fn candidates(photos: &[&Photo]) -> Result<Vec<Vec<Candidate>>> {
    let signatures = signatures(photos);
    let keep = |nearest: &mut Vec<Candidate>, candidate| {
        if let Err(place) = nearest.binary_search(&candidate) {
            nearest.insert(place, candidate);
            nearest.truncate(KEPT);
        }
    };
    let pairs_in_order = |order: &usize| {
        let first_bit = order * CELLS / ORDERS;
        let key = |words: &Signature| {
            let [high, low] = [0, 1].map(|next| u128::from(words[(first_bit / 64 + next) % words.len()]));
            ((high << 64 | low) << (first_bit % 64) >> 64) as u64
        };
        let mut sorted: Vec<(u64, usize)> = signatures.iter().map(key).zip(0..).collect();
        sorted.sort_unstable();
        let mut pairs = Vec::new();
        for (place, &(_, one)) in sorted.iter().enumerate() {
            for &(_, other) in &sorted[place.saturating_sub(WINDOW)..place] {
                let differing: u32 =
                    signatures[one].iter().zip(signatures[other]).map(|(a, b)| (a ^ b).count_ones()).sum();
                let [earlier, later] = [one.min(other), one.max(other)].map(|at| photos[at]);
                if differing as usize <= CELLS / 4 && earlier.row != later.row && earlier.rest == later.rest {
                    let distance = earlier.sketch.distance(&later.sketch);
                    pairs.extend(distance.map(|distance| (one.max(other), (distance, one.min(other)))));
                }
            }
        }
        // Of each photo's pairs only the nearest can count.
        pairs.sort_unstable();
        Ok(pairs.chunk_by(|a, b| a.0 == b.0).flat_map(|own| own.iter().take(KEPT).copied()).collect::<Vec<_>>())
    };
    let mut nearest = vec![Vec::new(); photos.len()];
    let orders = Vec::from_iter(0..ORDERS);
    for (later, candidate) in pool::map(&orders, pool::cores(), pairs_in_order, drop)?.into_iter().flatten() {
        keep(&mut nearest[later], candidate);
    }
    Ok(nearest)
}
