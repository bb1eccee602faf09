//! What has been learned of rows, to save work when they come again.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, RwLock};

const STRIPES: usize = 64;
/// What an entry takes beside its value.
const ENTRY_BYTES: usize = 64;

/// A source, and a row of it.
type RowId = (usize, u64);

/// It stops growing at `BUDGET` bytes, and evicts nothing: under a shuffle, every row is as likely to come next.
/// It never waits for a lock, so one that was held during a fork cannot block the child.
pub(crate) struct RowCache<T: ?Sized, const BUDGET: usize> {
    stripes: [RwLock<HashMap<RowId, Arc<T>>>; STRIPES],
    bytes: AtomicUsize,
}

impl<T: ?Sized, const BUDGET: usize> Default for RowCache<T, BUDGET> {
    fn default() -> Self {
        Self { stripes: std::array::from_fn(|_| RwLock::default()), bytes: AtomicUsize::new(0) }
    }
}

impl<T: ?Sized, const BUDGET: usize> RowCache<T, BUDGET> {
    pub fn has_room(&self) -> bool {
        self.bytes.load(Relaxed) < BUDGET
    }

    pub fn get(&self, row: RowId) -> Option<Arc<T>> {
        if self.bytes.load(Relaxed) == 0 {
            return None;
        }
        self.stripes[row.1 as usize % STRIPES].try_read().ok()?.get(&row).cloned()
    }

    /// Keeps a value that takes this many bytes, unless the row has one.
    pub fn put(&self, row: RowId, value: Arc<T>, bytes: usize) {
        if let Ok(mut stripe) = self.stripes[row.1 as usize % STRIPES].try_write() {
            stripe.entry(row).or_insert_with(|| {
                self.bytes.fetch_add(bytes + ENTRY_BYTES, Relaxed);
                value
            });
        }
    }
}
