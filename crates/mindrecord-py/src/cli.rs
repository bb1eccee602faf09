//! The command, for the wheel's `mindrecord` script.

use std::ffi::OsString;

use pyo3::prelude::*;

#[pyfunction]
pub fn run_command(py: Python<'_>, args: Vec<OsString>) -> u8 {
    py.detach(|| mindrecord_cli::run(args))
}
