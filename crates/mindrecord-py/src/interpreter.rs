//! Calling Python from threads that may outlive it.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

/// Runs `work` with the GIL, or fails if the interpreter has begun to end.
pub fn attach<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> PyResult<T> {
    outlive_exit();
    Python::try_attach(work).unwrap_or_else(|| Err(PyRuntimeError::new_err("the interpreter is exiting")))
}

/// Makes this thread safe from the interpreter's exit.
///
/// Before 3.14, Python calls `pthread_exit` in any thread that wants the GIL once the exit has begun. With glibc that
/// unwinds the stack, and aborts the process at the first Rust frame that called Python. So the thread goes to sleep
/// for good at that point, which is what later Pythons do themselves.
#[inline]
pub fn outlive_exit() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    let _ = glibc::HANDLER.try_with(|_| ());
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::ffi::{c_int, c_void};

    /// The size of `struct _pthread_cleanup_buffer` in `pthread.h`.
    type Buffer = [usize; 4];

    unsafe extern "C" {
        fn _pthread_cleanup_push(buffer: *mut Buffer, routine: extern "C" fn(*mut c_void), argument: *mut c_void);
        fn _pthread_cleanup_pop(buffer: *mut Buffer, execute: c_int);
    }

    /// glibc runs a handler when the unwinding has passed its buffer, so one on the heap runs before any frame is left.
    pub struct Handler(*mut Buffer);

    thread_local! {
        pub static HANDLER: Handler = {
            let buffer = Box::into_raw(Box::default());
            // SAFETY: the buffer stays until this thread ends, and glibc has none of its own pushed while we run.
            unsafe { _pthread_cleanup_push(buffer, sleep_if_exiting, std::ptr::null_mut()) };
            Handler(buffer)
        };
    }

    impl Drop for Handler {
        fn drop(&mut self) {
            // SAFETY: the buffer was pushed on this thread and came from a box. Popping only restores the list's head.
            unsafe {
                _pthread_cleanup_pop(self.0, 0);
                drop(Box::from_raw(self.0));
            }
        }
    }

    extern "C" fn sleep_if_exiting(_: *mut c_void) {
        // SAFETY: this call only reads a flag, and needs no interpreter.
        while unsafe { pyo3::ffi::Py_IsInitialized() } == 0 {
            std::thread::sleep(std::time::Duration::MAX);
        }
    }
}
