//! The order of an epoch. It is a function of the seed and the epoch, worked out on row numbers before any read.

mod computed;
mod indexed;
mod mixing;
mod order;
mod records;
mod rules;
pub(crate) mod seeded;
mod sharding;
mod shuffle;
mod weighted;

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

pub(crate) use computed::Permutation;
pub(crate) use mixing::Mixing;
pub(crate) use order::{Order, OrderCache};
pub(crate) use records::RecordFiles;
pub(crate) use rules::{Epoch, OrderRules, SourceKind, Window};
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
    /// The rows of a [`Subset`](Self::Subset), in another order in each epoch.
    Reordered,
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
        /// In a MindRecord dataset: whether to take them at random, and not from the first on. In other sources they
        /// are drawn with replacement, and this shuffles the classes.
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

/// MindSpore counts epochs from 1, and adds them to the seed.
fn epoch_seed(seed: u32, epoch: u64) -> u32 {
    seed.wrapping_add(epoch as u32).wrapping_add(1)
}

/// The number of rows that a list of samplers gives, unless one of them must be asked.
pub(crate) fn length(samplers: &[impl Borrow<Sampler>], epoch: Epoch<'_>) -> Option<u64> {
    let Some((first, rest)) = samplers.split_first() else { return Some(epoch.rows()) };
    rest.iter().try_fold(first.borrow().len(epoch)?, |rows, sampler| sampler.borrow().len(epoch.after(&rows)))
}

/// The order that a list of samplers gives. There is one cache for each.
pub(crate) fn order(samplers: &[impl Borrow<Sampler>], caches: &[OrderCache], epoch: Epoch<'_>) -> Result<Order> {
    let mut samplers = samplers.iter().map(Borrow::<Sampler>::borrow).zip(caches);
    let Some((first, cache)) = samplers.next() else { return Ok(Order::stored(epoch.rows())) };
    let rules = OrderRules { takes_any_row: epoch.rules.takes_any_row && caches.len() == 1, ..epoch.rules };
    samplers.try_fold(first.order(Epoch { rules, ..epoch }, cache)?, |order, (sampler, cache)| {
        let picks = sampler.order(epoch.after(&order.len), cache)?;
        Ok(order.pick(picks.len, move |position| picks.at(position)))
    })
}

/// The rules for a source that is read by number, and is no MindRecord dataset.
const INDEXED: OrderRules = OrderRules { kind: SourceKind::Indexed, window: None, takes_any_row: false };

/// The rows that some samplers pick in an epoch, from this many of a source that is no MindRecord dataset.
pub fn sampled_rows(samplers: &[Sampler], rows: u64, seed: u32, epoch: u64) -> Result<Vec<u64>> {
    samplers.iter().try_for_each(Sampler::check)?;
    let caches: Vec<OrderCache> = samplers.iter().map(|_| OrderCache::default()).collect();
    let order = order(samplers, &caches, Epoch { number: epoch, seed, files: &[rows], rules: INDEXED })?;
    Ok((0..order.len).map(|position| order.at(position)).collect())
}

/// How many [`sampled_rows`] there are, without picking them. It is unknown if one is a [`Sampler::Custom`].
pub fn sampled_length(samplers: &[Sampler], rows: u64) -> Result<Option<u64>> {
    samplers.iter().try_for_each(Sampler::check)?;
    Ok(length(samplers, Epoch { number: 0, seed: 0, files: &[rows], rules: INDEXED }))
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

    /// What it shuffles, if it has a level for that.
    pub(crate) fn shuffle(&self) -> Option<Shuffle> {
        match self {
            Self::Shuffled(shuffle) | Self::Sample { shuffle, .. } | Self::Sharded(Sharding { shuffle, .. }) => {
                Some(*shuffle)
            }
            _ => None,
        }
    }

    /// Whether the order differs between epochs.
    pub(crate) fn is_random(&self, kind: SourceKind) -> bool {
        match self {
            Self::Shuffled(_) | Self::Sample { .. } | Self::Sharded(_) => self.shuffle() != Some(Shuffle::Off),
            Self::PerClass { shuffle, .. } => *shuffle || kind != SourceKind::MindRecord,
            Self::Range { .. } | Self::Subset(_) => false,
            Self::Draws(_) | Self::Reordered | Self::Weighted { .. } | Self::ByEpoch { .. } | Self::Custom(_) => true,
        }
    }

    /// Whether the number of rows differs between epochs, as the first sampler of these files.
    pub(crate) fn length_varies(&self, files: &[u64]) -> bool {
        matches!(self, Self::Sharded(sharding) if records::length_varies(sharding, files))
    }

    fn len(&self, epoch: Epoch<'_>) -> Option<u64> {
        let rows = epoch.rows();
        Some(match self {
            Self::Custom(_) => return None,
            _ if rows == 0 => 0,
            Self::ByEpoch { length, .. } => *length,
            Self::Shuffled(_) | Self::Reordered => rows,
            Self::Sharded(sharding) if sharding.share == Share::Files => records::length(sharding, epoch),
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

    fn order(&self, epoch: Epoch<'_>, cache: &OrderCache) -> Result<Order> {
        let rows = epoch.rows();
        let length = self.len(epoch).unwrap_or(0);
        if let Self::Weighted { weights, .. } = self
            && length > 0
            && weights.len() as u64 > rows
        {
            return Err(Error::Plan(format!("there are {} weights for {rows} rows", weights.len())));
        }
        let of_kind = match epoch.rules.kind {
            _ if length == 0 => None,
            SourceKind::MindRecord => None,
            SourceKind::Indexed => indexed::order(self, length, epoch, cache)?,
            SourceKind::Records(files) => files.order(self, length, epoch, cache)?,
        };
        of_kind.map_or_else(|| self.usual_order(length, epoch, cache), Ok)
    }

    /// The order for MindRecord files, and for other sources where they have none of their own.
    fn usual_order(&self, length: u64, epoch: Epoch<'_>, cache: &OrderCache) -> Result<Order> {
        let rows = epoch.rows();
        let key = epoch.key();
        let listed = |list: Vec<u64>| match list.iter().find(|&&row| row >= rows) {
            Some(&row) => Err(no_such_row(row.into(), rows)),
            None => Ok(Order::listed(Arc::new(list))),
        };
        match self {
            Self::Custom(CustomSampler(pick)) if epoch.rules.takes_any_row => {
                Ok(Order::listed(Arc::new(pick(rows).map_err(Error::Source)?)))
            }
            Self::Custom(CustomSampler(pick)) => listed(pick(rows).map_err(Error::Source)?),
            _ if length == 0 => listed(Vec::new()),
            Self::ByEpoch { rows: CustomSampler(pick), .. } => match pick(epoch.number).map_err(Error::Source)? {
                list if list.len() as u64 == length => listed(list),
                list => Err(Error::Plan(format!("a sampler gave {} rows in place of {length}", list.len()))),
            },
            Self::Shuffled(shuffle) | Self::Sample { shuffle, .. } => {
                Ok(shuffle.cumulative(epoch, cache)?.first(length))
            }
            Self::Reordered => Shuffle::Global.cumulative(epoch, cache),
            Self::Sharded(sharding) => sharding.order(epoch, cache),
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
            Self::Weighted { weights, replacement: true, .. } => {
                cache.shared([key, length], || Ok(weighted::draws(weights, length, key)))
            }
            Self::Weighted { weights, .. } => {
                cache.shared([key, length], || listed(weighted::race(weights, length, key)))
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
