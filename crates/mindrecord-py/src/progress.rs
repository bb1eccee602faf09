//! Progress bars on standard error, if that is a terminal. They need no GIL, and are gone once dropped.

use mindrecord_cli::Bar;
use mindrecord_convert::Progress;

/// Takes the rows that are done, and the rows in all if they are known.
pub fn rows_bar(verb: &'static str) -> impl FnMut(u64, Option<u64>) + Send {
    let mut bar = Bar::new(verb);
    move |done, total| bar.set(done, total)
}

/// For the converter.
pub fn conversion_bar() -> impl FnMut(Progress) + Send {
    let mut bar = Bar::new("Writing");
    move |progress| bar.advance(progress)
}
