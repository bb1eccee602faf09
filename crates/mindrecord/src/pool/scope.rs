//! Tasks that borrow from their caller, as with [`std::thread::scope`].

use std::cell::RefCell;
use std::io;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::{Task, spawn};

/// Starts tasks that may borrow whatever outlives the call of [`scope`].
pub struct Scope<'env> {
    tasks: RefCell<Vec<Task<()>>>,
    /// Invariant, so that the lifetime cannot shrink to that of a value within the scope.
    borrows: PhantomData<&'env mut &'env ()>,
}

impl<'env> Scope<'env> {
    /// As [`spawn`].
    pub fn spawn(&self, work: impl FnOnce() + Send + 'env) -> io::Result<()> {
        let work: Box<dyn FnOnce() + Send + 'env> = Box::new(work);
        // SAFETY: only the lifetime changes. `scope` does not return, or unwind, before it has joined the task, by
        // which time `work` has been called and dropped. If the task cannot start, `work` is dropped at once.
        let work: Box<dyn FnOnce() + Send> = unsafe { std::mem::transmute(work) };
        let mut tasks = self.tasks.borrow_mut();
        tasks.reserve(1);
        tasks.push(spawn(work)?);
        Ok(())
    }
}

/// Runs `work`, and then waits for the tasks that it started. A panic in any of them goes on from here.
pub fn scope<'env, T>(work: impl FnOnce(&Scope<'env>) -> T) -> T {
    let scope = Scope { tasks: RefCell::default(), borrows: PhantomData };
    let outcome = catch_unwind(AssertUnwindSafe(|| work(&scope)));
    let panics: Vec<_> = scope.tasks.take().into_iter().filter_map(|task| task.join().err()).collect();
    match (outcome, panics.into_iter().next()) {
        (Err(panic), _) | (_, Some(panic)) => resume_unwind(panic),
        (Ok(result), None) => result,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_end_before_the_scope_does_even_if_it_panics() {
        let mut numbers = [0; 8];
        let fill = AssertUnwindSafe(|| {
            scope(|scope| {
                for number in &mut numbers {
                    let slowly = || {
                        std::thread::sleep(std::time::Duration::from_millis(20));
                        *number = 1;
                    };
                    scope.spawn(slowly).unwrap();
                }
                panic!("on purpose")
            })
        });
        assert!(catch_unwind::<_, ()>(fill).is_err());
        assert_eq!(numbers, [1; 8]);
    }
}
