//! State that Python's threads take turns with.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, MutexGuard};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;

/// How many forks lie between this process and the one that imported the module.
static FORKS: AtomicUsize = AtomicUsize::new(0);

#[pyfunction]
pub fn note_fork() {
    FORKS.fetch_add(1, Relaxed);
}

fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

/// A fair lock that is waited for without the GIL. Where waiting could never end, it says why instead.
pub struct Shared<T> {
    /// What messages call it.
    name: &'static str,
    value: Mutex<T>,
    /// The thread that holds the lock, and the number of forks when it took it.
    holder: (AtomicUsize, AtomicUsize),
}

pub struct Turn<'a, T>(MutexGuard<'a, T>, &'a AtomicUsize);

impl<T> Shared<T> {
    pub fn new(name: &'static str, value: T) -> Self {
        Self { name, value: Mutex::new(value), holder: Default::default() }
    }

    #[inline]
    pub fn lock(&self, py: Python<'_>) -> PyResult<Turn<'_, T>> {
        crate::interpreter::outlive_exit();
        let guard = self.value.try_lock().map_or_else(|| self.wait(py), Ok)?;
        self.holder.1.store(FORKS.load(Relaxed), Relaxed);
        self.holder.0.store(this_thread(), Relaxed);
        Ok(Turn(guard, &self.holder.0))
    }

    #[cold]
    fn wait(&self, py: Python<'_>) -> PyResult<MutexGuard<'_, T>> {
        let name = self.name;
        let holder = self.holder.0.load(Relaxed);
        let reason = if holder == this_thread() {
            "a signal handler or a function that it called cannot use it; do that after the call has returned"
        } else if holder != 0 && self.holder.1.load(Relaxed) != FORKS.load(Relaxed) {
            "another thread was using it when this process was forked; make a new one here"
        } else {
            return Ok(self.value.lock_py_attached(py));
        };
        Err(PyRuntimeError::new_err(format!("the {name} is in the middle of a call: {reason}")))
    }
}

impl<T> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        self.1.store(0, Relaxed);
    }
}

impl<T> Deref for Turn<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Turn<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
