//! The rows of an epoch by their positions, and what is remembered of them.

use std::sync::{Arc, Mutex, Weak};

use super::Mixing;
use super::seeded::BufferGenerator;
use crate::Result;

type RowAt = dyn Fn(u64) -> u64 + Send + Sync;

/// The row at each position of an epoch.
#[derive(Clone)]
pub(crate) struct Order {
    pub len: u64,
    pub(super) row_at: Arc<RowAt>,
    /// If it mixes runs of rows: how.
    pub mixing: Option<Arc<Mixing>>,
}

impl Order {
    pub(super) fn new(len: u64, row_at: impl Fn(u64) -> u64 + Send + Sync + 'static) -> Self {
        Self { len, row_at: Arc::new(row_at), mixing: None }
    }

    pub(super) fn stored(rows: u64) -> Self {
        Self::new(rows, |position| position)
    }

    pub(super) fn first(self, len: u64) -> Self {
        Self { len: len.min(self.len), ..self }
    }

    pub(super) fn listed<T: Copy + Into<u64> + Send + Sync + 'static>(rows: Arc<Vec<T>>) -> Self {
        Self::new(rows.len() as u64, move |position| rows[position as usize].into())
    }

    /// An order that takes the rows at other positions of this one.
    pub(super) fn pick(&self, len: u64, position_at: impl Fn(u64) -> u64 + Send + Sync + 'static) -> Self {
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

/// A sampler's latest orders. It never waits for a lock, so one that was held during a fork cannot block the child.
#[derive(Default)]
pub(crate) struct OrderCache {
    /// The seed, number and order of the last epoch of a sampler that builds each epoch on the last.
    last: Mutex<Option<Remembered>>,
    /// An order that is still in use, with what it was made from and its length.
    in_use: Mutex<Option<InUse>>,
    pub(super) generator: BufferGenerator,
}

impl OrderCache {
    /// The order of an epoch, where `shuffle` makes each from that of the one before and from its number.
    pub(super) fn reshuffled(
        &self,
        seed: u32,
        rows: u64,
        epoch: u64,
        shuffle: impl Fn(Vec<u32>, u64) -> Result<Vec<u32>>,
    ) -> Result<Order> {
        let fits =
            |(last_seed, last, order): &Remembered| (*last_seed, order.len() as u64) == (seed, rows) && *last <= epoch;
        let remembered = self.last.try_lock().ok().and_then(|mut last| last.take()).filter(fits);
        let (first, mut order) = match remembered {
            Some((_, last, order)) => (last + 1, order),
            None => (0, Arc::new(in_order(rows)?)),
        };
        for number in first..=epoch {
            mindrecord::check_interrupt()?;
            order = Arc::new(shuffle(Arc::unwrap_or_clone(order), number)?);
        }
        if let Ok(mut last) = self.last.try_lock() {
            *last = Some((seed, epoch, order.clone()));
        }
        Ok(Order::listed(order))
    }

    /// Makes an order once for all the ranks whose shares are open at the same time.
    pub(super) fn shared(&self, key: [u64; 2], make: impl FnOnce() -> Result<Order>) -> Result<Order> {
        let Ok(mut in_use) = self.in_use.try_lock() else { return make() };
        if let Some((_, len, row_at)) = in_use.as_ref().filter(|(other, ..)| *other == key)
            && let Some(row_at) = row_at.upgrade()
        {
            return Ok(Order { len: *len, row_at, mixing: None });
        }
        make().inspect(|order| *in_use = Some((key, order.len, Arc::downgrade(&order.row_at))))
    }
}

pub(super) fn in_order(rows: u64) -> Result<Vec<u32>> {
    let mut order = Vec::new();
    order.try_reserve_exact(rows as usize)?;
    order.extend(0..rows as u32);
    Ok(order)
}
