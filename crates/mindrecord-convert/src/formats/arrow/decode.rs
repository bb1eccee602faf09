//! Calls into the decoders of Arrow and Parquet.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::{Error, Result};

thread_local! {
    static DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Catches a panic of `work` without its message. All other panics reach the program's hook as before.
fn catch_quietly<T>(work: impl FnOnce() -> T) -> std::thread::Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !DECODING.get() {
                previous(panic);
            }
        }));
    });
    DECODING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    DECODING.set(false);
    outcome
}

/// Runs a decoder. Some damage makes these libraries panic rather than fail.
pub(crate) fn decode<T, E: Display>(name: &str, work: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let cause = match catch_quietly(work) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(cause)) => cause.to_string(),
        Err(_) => "the decoder gave up".into(),
    };
    Err(Error::input(name, format!("the file is damaged, cut short or of another format ({cause}); get a new copy")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_of_a_decoder_is_an_error_that_names_the_file() {
        let message = decode::<(), String>("t.parquet", || panic!("out of bounds")).unwrap_err().to_string();
        assert!(message.starts_with("t.parquet: the file is damaged"), "{message}");
    }
}
