//! Samplers outside a pipeline, for `mindrecord run` to work out the rows of MindSpore's chains and splits.

use mindrecord_loader::{Sampler, guarded};
use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::Raise;

fn parse(samplers: &str) -> PyResult<Vec<Sampler>> {
    serde_json::from_str(samplers).map_err(|fault| PyValueError::new_err(fault.to_string()))
}

/// The rows that a JSON list of samplers picks in an epoch, from this many of a source that is no MindRecord dataset.
#[pyfunction]
fn sampled_rows<'py>(
    py: Python<'py>,
    samplers: &str,
    rows: u64,
    seed: u32,
    epoch: u64,
) -> PyResult<Bound<'py, PyArray1<u64>>> {
    let samplers = parse(samplers)?;
    let picked = py.detach(|| guarded(|| mindrecord_loader::sampled_rows(&samplers, rows, seed, epoch)));
    Ok(PyArray1::from_vec(py, picked.map_err(Raise::raise)?))
}

/// How many `sampled_rows` there are.
#[pyfunction]
fn sampled_length(samplers: &str, rows: u64) -> PyResult<Option<u64>> {
    mindrecord_loader::sampled_length(&parse(samplers)?, rows).map_err(Raise::raise)
}

/// The numbers below `count`, as MindSpore shuffles the rows of MindRecord files.
#[pyfunction]
fn stored_shuffle(py: Python<'_>, count: i32, seed: u32) -> PyResult<Bound<'_, PyArray1<i64>>> {
    let mut rows: Vec<i64> = (0..count.into()).collect();
    let outcome = py.detach(|| mindrecord_loader::stored_shuffle(&mut rows, seed));
    outcome.map_err(|fault| PyValueError::new_err(fault.to_string()))?;
    Ok(PyArray1::from_vec(py, rows))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(sampled_rows, module)?)?;
    module.add_function(wrap_pyfunction!(sampled_length, module)?)?;
    module.add_function(wrap_pyfunction!(stored_shuffle, module)?)
}
