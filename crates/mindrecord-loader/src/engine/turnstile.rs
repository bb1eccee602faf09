//! Lets jobs through a stage one at a time and in order, for users' code that keeps state.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex, PoisonError};

use super::lock;

#[derive(Default)]
pub(super) struct Turnstile {
    /// The job whose turn it is, and the later ones that need none.
    state: Mutex<(u64, BTreeSet<u64>)>,
    turned: Condvar,
}

impl Turnstile {
    /// Waits until every earlier job has left. Jobs start in order, so the earliest never waits.
    pub fn enter(&self, job: u64) {
        drop(
            self.turned.wait_while(lock(&self.state), |(turn, _)| *turn < job).unwrap_or_else(PoisonError::into_inner),
        );
    }

    /// Every job must call this, whether it entered or not. Calling it again does nothing.
    pub fn leave(&self, job: u64) {
        let (turn, left) = &mut *lock(&self.state);
        if job >= *turn {
            left.insert(job);
            while left.remove(turn) {
                *turn += 1;
            }
            self.turned.notify_all();
        }
    }
}
