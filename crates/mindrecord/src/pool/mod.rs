//! The threads of the process, which the writer, the readers, the loader and the converter share.
//!
//! The pool has no queue and no size. A task starts at once, on an idle thread or a new one, and each user limits how
//! many it has under way. So a task that waits, for a disk, a bucket or another task, never holds up other work.
//! A forked child starts with an empty pool.

mod cores;
mod map;
mod scope;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use cores::{cores, rank_cores};
pub use map::map;
use once_cell::race::OnceBox;
pub use scope::{Scope, scope};

/// A thread that has had no task for this long ends, and frees the memory that its tasks kept for the next.
const IDLE_LIFE: Duration = Duration::from_secs(2);
/// Users' Python code runs on these threads, and expects the stack of a main thread.
const STACK_BYTES: usize = 8 << 20;

/// What a thread runs. It calls its argument once it is done but for telling so, which makes the thread available to
/// whoever was waiting for it.
type Work = Box<dyn FnOnce(&dyn Fn()) + Send>;

/// A value that one thread puts and another waits for.
struct Mailbox<T> {
    value: Mutex<Option<T>>,
    filled: Condvar,
}

impl<T> Mailbox<T> {
    fn new() -> Arc<Self> {
        Arc::new(Self { value: Mutex::new(None), filled: Condvar::new() })
    }

    fn put(&self, value: T) {
        *lock(&self.value) = Some(value);
        self.filled.notify_one();
    }

    fn take(&self, patience: Duration) -> Option<T> {
        let waited = self.filled.wait_timeout_while(lock(&self.value), patience, |value| value.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.take()
    }
}

/// Locks a mutex even if a thread has panicked with it. Use it for data that a panic cannot leave half changed.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Pool {
    process: u32,
    /// The last one has the warmest caches, and is used first.
    idle: Mutex<Vec<Arc<Mailbox<Work>>>>,
    /// The pool of a forked child. Finding it takes no lock, which the fork could have left held.
    child: OnceBox<Pool>,
}

impl Pool {
    fn of_this_process() -> &'static Self {
        static FIRST: OnceBox<Pool> = OnceBox::new();
        let process = std::process::id();
        let new = || Box::new(Self { process, idle: Mutex::default(), child: OnceBox::new() });
        let mut pool = FIRST.get_or_init(new);
        // A descendant can get the number of an ancestor that has ended, so only the last pool counts.
        while pool.process != process || pool.child.get().is_some() {
            pool = pool.child.get_or_init(new);
        }
        pool
    }

    fn start(&'static self, work: Work) -> io::Result<()> {
        let idle = lock(&self.idle).pop();
        if let Some(mailbox) = idle {
            mailbox.put(work);
            return Ok(());
        }
        let thread = std::thread::Builder::new().name("mindrecord".into()).stack_size(STACK_BYTES);
        thread.spawn(move || self.serve(work)).map(drop)
    }

    fn serve(&self, first: Work) {
        let mailbox = Mailbox::new();
        let mut next = Some(first);
        while let Some(work) = next {
            work(&|| lock(&self.idle).push(mailbox.clone()));
            next = self.wait_for_work(&mailbox);
        }
    }

    fn wait_for_work(&self, mailbox: &Arc<Mailbox<Work>>) -> Option<Work> {
        loop {
            if let Some(work) = mailbox.take(IDLE_LIFE) {
                return Some(work);
            }
            // If it is no longer listed, work is on its way.
            let mut idle = lock(&self.idle);
            if let Some(position) = idle.iter().position(|other| Arc::ptr_eq(other, mailbox)) {
                idle.remove(position);
                return None;
            }
        }
    }
}

/// A task that has been started. Dropping this lets it run on.
pub struct Task<T>(Arc<Mailbox<std::thread::Result<T>>>);

impl<T> Task<T> {
    /// Waits for its result, or its panic. In a forked child, a task of the parent never ends.
    pub fn join(self) -> std::thread::Result<T> {
        loop {
            if let Some(outcome) = self.0.take(Duration::MAX) {
                return outcome;
            }
        }
    }
}

/// Runs `work` on another thread, at once. It fails only if the system refuses a new thread.
pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<Task<T>> {
    let result = Mailbox::new();
    let task = Task(result.clone());
    Pool::of_this_process().start(Box::new(move |become_idle| {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        become_idle();
        result.put(outcome);
    }))?;
    Ok(task)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn tasks_that_wait_for_each_other_all_run() {
        let barrier = Arc::new(Barrier::new(100));
        let meet = |barrier: Arc<Barrier>| spawn(move || barrier.wait().is_leader()).unwrap();
        let tasks: Vec<_> = std::iter::repeat_n(barrier, 100).map(meet).collect();
        assert_eq!(tasks.into_iter().map(|task| task.join().unwrap()).filter(|&leads| leads).count(), 1);
    }

    #[test]
    fn threads_serve_many_tasks() {
        let thread = |_| spawn(|| std::thread::current().id()).unwrap().join().unwrap();
        // Other tests take and return threads meanwhile.
        assert!((0..2000).map(thread).collect::<HashSet<_>>().len() < 1000);
    }

    #[test]
    fn a_panic_goes_to_whoever_joins() {
        let payload = spawn::<()>(|| panic!("on purpose")).unwrap().join().unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&"on purpose"));
    }
}
