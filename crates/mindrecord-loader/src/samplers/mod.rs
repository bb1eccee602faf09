//! The order of an epoch. It is a function of the seed and the epoch, worked out on row numbers before any read.

mod computed;
pub(crate) mod seeded;
mod sharding;
mod shuffle;

use std::borrow::Borrow;
use std::fmt;
use std::sync::{Arc, Mutex, Weak};

pub(crate) use computed::Permutation;
use serde::{Deserialize, Serialize};
pub use sharding::{Sharding, Share};
pub use shuffle::Shuffle;

use crate::Rng;
use crate::random::derive;
use crate::{Cause, Error, Result};

/// Picks rows for each epoch. In a list of samplers, each picks from what the one before it gives.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sampler {
    /// Every row.
    Shuffled(Shuffle),
    /// One rank's share.
    Sharded(Sharding),
    /// Consecutive rows, as far as there are any.
    Range {
        /// The first row.
        start: u64,
        /// The most rows.
        count: Option<u64>,
    },
    /// The start of a shuffled order, so that no row comes twice.
    Sample {
        /// What is shuffled.
        shuffle: Shuffle,
        /// The most rows.
        count: u64,
    },
    /// This many draws with replacement, by default as many as there are rows.
    Draws(Option<u64>),
    /// These rows. Negative numbers count from the end, so -1 is the last row.
    Subset(Vec<i64>),
    /// Draws in proportion to a weight for each row.
    Weighted {
        /// Rows beyond these are never drawn.
        weights: Vec<f64>,
        /// The number of draws, by default the number of rows.
        count: Option<u64>,
        /// Whether a row can be drawn again.
        replacement: bool,
    },
    /// The same number of rows from each class, class after class. Small classes repeat their rows.
    PerClass {
        /// The rows of each class.
        classes: Vec<Vec<u64>>,
        /// How many to take of each.
        count: u64,
        /// Whether to take them at random, and not from the first on.
        shuffle: bool,
    },
    /// The rows that a function gives for the number of an epoch. It must always give the same for that number.
    #[serde(skip_deserializing)]
    ByEpoch {
        /// The rows of each epoch.
        length: u64,
        /// The function.
        #[serde(skip)]
        rows: CustomSampler,
    },
    /// The rows that a function of the user's gives, when told how many there are. Resuming calls it again.
    #[serde(skip_deserializing)]
    Custom(#[serde(skip)] CustomSampler),
}

/// Gives an epoch's rows.
#[derive(Clone)]
pub struct CustomSampler(pub Arc<dyn Fn(u64) -> Result<Vec<u64>, Cause> + Send + Sync>);

impl fmt::Debug for CustomSampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CustomSampler")
    }
}

type RowAt = dyn Fn(u64) -> u64 + Send + Sync;

/// The row at each position of an epoch.
#[derive(Clone)]
pub(crate) struct Order {
    pub len: u64,
    row_at: Arc<RowAt>,
}

impl Order {
    fn new(len: u64, row_at: impl Fn(u64) -> u64 + Send + Sync + 'static) -> Self {
        Self { len, row_at: Arc::new(row_at) }
    }

    fn listed<T: Copy + Into<u64> + Send + Sync + 'static>(rows: Arc<Vec<T>>) -> Self {
        Self::new(rows.len() as u64, move |position| rows[position as usize].into())
    }

    /// An order that takes the rows at other positions of this one.
    fn pick(&self, len: u64, position_at: impl Fn(u64) -> u64 + Send + Sync + 'static) -> Self {
        let inner = self.row_at.clone();
        Self::new(len, move |position| inner(position_at(position)))
    }

    #[inline]
    pub fn at(&self, position: u64) -> u64 {
        (self.row_at)(position)
    }
}

type Remembered = (u32, u64, Arc<Vec<u32>>);
type InUse = ([u64; 2], u64, Weak<RowAt>);

/// What a sampler remembers. Its locks are only ever tried, so that a fork cannot leave them held.
#[derive(Default)]
pub(crate) struct OrderCache {
    /// The seed, number and order of the last epoch of a sampler that builds each epoch on the last.
    last: Mutex<Option<Remembered>>,
    /// An order that is still in use, with what it was made from and its length.
    in_use: Mutex<Option<InUse>>,
}

impl OrderCache {
    fn take(&self) -> Option<Remembered> {
        self.last.try_lock().ok()?.take()
    }

    fn put(&self, remembered: Remembered) {
        if let Ok(mut last) = self.last.try_lock() {
            *last = Some(remembered);
        }
    }

    /// Makes an order once for all the ranks whose shares are open at the same time.
    fn shared(&self, key: [u64; 2], make: impl FnOnce() -> Result<Order>) -> Result<Order> {
        let Ok(mut in_use) = self.in_use.try_lock() else { return make() };
        if let Some((_, len, row_at)) = in_use.as_ref().filter(|(other, ..)| *other == key)
            && let Some(row_at) = row_at.upgrade()
        {
            return Ok(Order { len: *len, row_at });
        }
        make().inspect(|order| *in_use = Some((key, order.len, Arc::downgrade(&order.row_at))))
    }
}

/// MindSpore counts epochs from 1, and adds them to the seed.
fn epoch_seed(seed: u32, epoch: u64) -> u32 {
    seed.wrapping_add(epoch as u32).wrapping_add(1)
}

/// What an epoch's order depends on beside its samplers.
#[derive(Clone, Copy)]
pub(crate) struct Epoch {
    pub number: u64,
    pub seed: u32,
}

/// The number of rows that a list of samplers gives, unless one of them must be asked.
pub(crate) fn length(samplers: &[impl Borrow<Sampler>], rows: u64) -> Option<u64> {
    samplers.iter().try_fold(rows, |rows, sampler| sampler.borrow().len(rows))
}

/// The order that a list of samplers gives. There is one cache for each.
pub(crate) fn order(
    samplers: &[impl Borrow<Sampler>],
    caches: &[OrderCache],
    files: &[u64],
    epoch: Epoch,
) -> Result<Order> {
    let mut order = Order::new(files.iter().sum(), |position| position);
    for (number, (sampler, cache)) in samplers.iter().map(Borrow::<Sampler>::borrow).zip(caches).enumerate() {
        let picks =
            if number == 0 { sampler.order(files, epoch, cache) } else { sampler.order(&[order.len], epoch, cache) }?;
        order = if number == 0 { picks } else { order.pick(picks.len, move |position| picks.at(position)) };
    }
    Ok(order)
}

impl Sampler {
    pub(crate) fn check(&self) -> Result<()> {
        match self {
            Self::Sharded(sharding) => sharding.check(),
            Self::Weighted { weights, .. } if !weights.iter().all(|weight| weight.is_finite() && *weight >= 0.0) => {
                Err(Error::Plan("weights must be finite and not negative".into()))
            }
            _ => Ok(()),
        }
    }

    /// If it gives every row once: what it shuffles.
    pub(crate) fn whole_order(&self) -> Option<Shuffle> {
        match self {
            Self::Shuffled(shuffle) => Some(*shuffle),
            Self::Range { start: 0, count: None } => Some(Shuffle::Off),
            _ => None,
        }
    }

    /// Whether the order differs between epochs.
    pub(crate) fn is_random(&self) -> bool {
        match self {
            Self::Shuffled(shuffle) | Self::Sample { shuffle, .. } | Self::Sharded(Sharding { shuffle, .. }) => {
                *shuffle != Shuffle::Off
            }
            Self::PerClass { shuffle, .. } => *shuffle,
            Self::Range { .. } | Self::Subset(_) => false,
            Self::Draws(_) | Self::Weighted { .. } | Self::ByEpoch { .. } | Self::Custom(_) => true,
        }
    }

    fn len(&self, rows: u64) -> Option<u64> {
        Some(match self {
            Self::Custom(_) => return None,
            _ if rows == 0 => 0,
            Self::ByEpoch { length, .. } => *length,
            Self::Shuffled(_) => rows,
            Self::Sharded(sharding) => sharding.len(rows),
            Self::Range { start, count } => rows.saturating_sub(*start).min(count.unwrap_or(u64::MAX)),
            Self::Sample { count, .. } => rows.min(*count),
            Self::Draws(count) => count.unwrap_or(rows),
            Self::Subset(indices) => indices.len() as u64,
            Self::Weighted { weights, count, replacement } => {
                let drawable = weights.iter().filter(|&&weight| weight > 0.0).count() as u64;
                count.unwrap_or(rows).min(if *replacement && drawable > 0 { u64::MAX } else { drawable })
            }
            Self::PerClass { classes, count, .. } => {
                classes.iter().filter(|rows| !rows.is_empty()).count() as u64 * count
            }
        })
    }

    fn order(&self, files: &[u64], epoch: Epoch, cache: &OrderCache) -> Result<Order> {
        let rows: u64 = files.iter().sum();
        let length = self.len(rows).unwrap_or(0);
        let key = derive(epoch.seed.into(), epoch.number);
        let listed = |list: Vec<u64>| match list.iter().find(|&&row| row >= rows) {
            Some(&row) => Err(no_such_row(row.into(), rows)),
            None => Ok(Order::listed(Arc::new(list))),
        };
        match self {
            Self::Custom(CustomSampler(pick)) => listed(pick(rows).map_err(Error::Source)?),
            _ if length == 0 => listed(Vec::new()),
            Self::ByEpoch { rows: CustomSampler(pick), .. } => match pick(epoch.number).map_err(Error::Source)? {
                list if list.len() as u64 == length => listed(list),
                list => Err(Error::Plan(format!("a sampler gave {} rows in place of {length}", list.len()))),
            },
            Self::Shuffled(shuffle) => shuffle.cumulative(files, epoch.seed, epoch.number, cache),
            Self::Sample { shuffle, .. } => {
                shuffle.cumulative(files, epoch.seed, epoch.number, cache).map(|all| Order { len: length, ..all })
            }
            Self::Sharded(sharding) => sharding.order(files, epoch.number, cache),
            &Self::Range { start, .. } => Ok(Order::new(length, move |position| start + position)),
            // The first epoch is MindSpore's. Its later ones draw only from the one before, so they are not copied.
            Self::Draws(_) => Ok(Order::new(length, move |position| match u32::try_from(rows) {
                Ok(rows) if epoch.number == 0 => seeded::draw(epoch_seed(epoch.seed, position), rows),
                _ => Rng::new(derive(key, position)).below(rows),
            })),
            Self::Subset(indices) => {
                let row = |&index: &i64| if index < 0 { rows.checked_add_signed(index) } else { Some(index as u64) };
                let row = |index| row(index).ok_or_else(|| no_such_row((*index).into(), rows));
                listed(indices.iter().map(row).collect::<Result<_>>()?)
            }
            Self::Weighted { weights, .. } if weights.len() as u64 > rows => {
                Err(Error::Plan(format!("there are {} weights for {rows} rows", weights.len())))
            }
            Self::Weighted { weights, replacement: true, .. } => {
                cache.shared([key, length], || Ok(weighted_draws(weights, length, key)))
            }
            Self::Weighted { weights, .. } => {
                cache.shared([key, length], || listed(weighted_race(weights, length, key)))
            }
            Self::PerClass { classes, count, shuffle } => {
                let picks = classes.iter().zip(0..).filter(|(rows, _)| !rows.is_empty()).flat_map(|(rows, class)| {
                    let size = rows.len() as u64;
                    let random = Permutation::new(size, derive(key, class));
                    (0..*count)
                        .map(move |pick| rows[if *shuffle { random.at(pick % size) } else { pick % size } as usize])
                });
                listed(picks.collect())
            }
        }
    }
}

fn no_such_row(row: i128, rows: u64) -> Error {
    Error::Plan(format!("a sampler gave row {row}, but there are {rows} rows; give it numbers from 0 below that"))
}

fn weighted_draws(weights: &[f64], length: u64, key: u64) -> Order {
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
fn weighted_race(weights: &[f64], length: u64, key: u64) -> Vec<u64> {
    let mut random = Rng::new(key);
    let drawable = weights.iter().zip(0..).filter(|(weight, _)| **weight > 0.0);
    let mut times: Vec<(f64, u64)> =
        drawable.map(|(weight, row)| (-random.uniform(1.0, 0.0).ln() / weight, row)).collect();
    times.sort_by(|a, b| a.0.total_cmp(&b.0));
    times.into_iter().take(length as usize).map(|(_, row)| row).collect()
}
