//! Rust errors as Python exceptions, and calls that release the GIL and still answer Ctrl-C.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyOSError, PyRuntimeError};
use pyo3::prelude::*;

use crate::helpers::helpers;
use crate::interpreter::{attach, outlive_exit};

/// Looking for signals takes the GIL, so a long call does it only this often.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

thread_local! {
    /// What a signal handler raised, on its way out of the call that it interrupted.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// An error that has a Python form.
pub trait Raise {
    fn raise(self) -> PyErr;
}

/// MindSpore's callers catch `RuntimeError` for whatever goes wrong with a file or a row.
fn runtime_error(message: String, cause: Option<PyErr>) -> PyErr {
    let chained = attach(|py| {
        let error = match &cause {
            Some(cause) if cause.is_instance_of::<PyKeyboardInterrupt>(py) => return Ok(cause.clone_ref(py)),
            Some(cause) if cause.is_instance_of::<PyMemoryError>(py) => memory_error(py, message)?,
            _ => PyRuntimeError::new_err(message),
        };
        error.set_cause(py, cause);
        Ok(error)
    });
    chained.unwrap_or_else(|error| error)
}

/// On Windows the code is no `errno`. Given as the fourth argument, Python finds the `errno` and the subclass for it.
fn os_error(code: i32, text: String) -> PyErr {
    if cfg!(windows) { PyOSError::new_err((0, text, None::<&str>, code)) } else { PyOSError::new_err((code, text)) }
}

fn memory_error(py: Python<'_>, message: String) -> PyResult<PyErr> {
    helpers()?.memory_error.bind(py).call1((message,)).map(PyErr::from_value)
}

impl Raise for mindrecord::Error {
    fn raise(self) -> PyErr {
        let message = self.to_string();
        match self {
            Self::Interrupted => RAISED.take().unwrap_or_else(|| PyKeyboardInterrupt::new_err(())),
            Self::Io { cause, .. } => match cause.raw_os_error() {
                Some(code) => runtime_error(message, Some(os_error(code, cause.to_string()))),
                None => runtime_error(message, cause.downcast().ok()),
            },
            Self::Exists { .. } => runtime_error(message + " with overwrite=True", None),
            _ => runtime_error(message, None),
        }
    }
}

impl Raise for mindrecord_loader::Error {
    fn raise(self) -> PyErr {
        let message = self.to_string();
        let cause = match self {
            Self::Dataset(error) => return error.raise(),
            Self::Source(cause) | Self::Stage { cause, .. } => cause,
            Self::Memory(_) => return attach(|py| memory_error(py, message)).unwrap_or_else(|error| error),
            _ => return runtime_error(message, None),
        };
        match cause.downcast::<mindrecord::Error>() {
            Ok(error) if matches!(*error, mindrecord::Error::Interrupted) => error.raise(),
            Ok(_) => runtime_error(message, None),
            // The user's own exception keeps its traceback.
            Err(cause) => runtime_error(message, cause.downcast().ok().map(|error| *error)),
        }
    }
}

impl Raise for PyErr {
    fn raise(self) -> PyErr {
        self
    }
}

/// Runs `work` without the GIL. Signal handlers run meanwhile, and one that raises stops it.
pub fn detached<T: Send, E: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T, E> + Send) -> Result<T, E> {
    outlive_exit();
    py.detach(|| {
        let last = Cell::new(Instant::now());
        let stopped = Cell::new(false);
        let should_stop = move || {
            if !stopped.get() && last.get().elapsed() >= SIGNAL_INTERVAL {
                let raised = Python::try_attach(|py| py.check_signals()).and_then(Result::err);
                stopped.set(raised.is_some());
                RAISED.set(raised);
                last.set(Instant::now());
            }
            stopped.get()
        };
        mindrecord::interruptible(should_stop, work)
    })
}

/// As [`detached`], with the error raised.
pub fn call<T: Send, E: Raise + Send>(py: Python<'_>, work: impl FnOnce() -> Result<T, E> + Send) -> PyResult<T> {
    let outcome = detached(py, work).map_err(Raise::raise);
    // The work may have ended by itself just after the signal.
    RAISED.take().map_or(outcome, Err)
}

/// Drops a writer without the GIL. While a `KeyboardInterrupt` is being handled, it tidies up in a hurry.
pub fn discard(py: Python<'_>, writer: impl Send) {
    let handled = py.import("sys").and_then(|sys| sys.call_method0("exc_info")?.get_item(1));
    let is_hurried = handled.is_ok_and(|error| error.is_instance_of::<PyKeyboardInterrupt>());
    py.detach(|| mindrecord::interruptible(move || is_hurried, || drop(writer)));
}

/// Shows warnings at the line of the user's call.
pub fn warn(py: Python<'_>, warnings: &[String]) -> PyResult<()> {
    warnings.iter().try_for_each(|warning| helpers()?.warn.call1(py, (warning,)).map(drop))
}
