//! Lets a program stop a long call, as on Ctrl-C.

use std::cell::RefCell;
use std::rc::Rc;

use crate::{Error, Result};

type Hook = Rc<dyn Fn() -> bool>;

thread_local! {
    static HOOK: RefCell<Option<Hook>> = const { RefCell::new(None) };
}

/// Runs `work`. Long calls that it makes on this thread ask `should_stop` many times a second,
/// and end with [`Error::Interrupted`] when it returns true.
pub fn interruptible<T>(should_stop: impl Fn() -> bool + 'static, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Hook>);
    impl Drop for Restore {
        fn drop(&mut self) {
            HOOK.set(self.0.take());
        }
    }
    let _restore = Restore(HOOK.replace(Some(Rc::new(should_stop))));
    work()
}

/// Asks the hook of [`interruptible`], if there is one. Call it from long loops of your own.
pub fn check_interrupt() -> Result<()> {
    match HOOK.with_borrow(Clone::clone) {
        Some(should_stop) if should_stop() => Err(Error::Interrupted),
        _ => Ok(()),
    }
}
