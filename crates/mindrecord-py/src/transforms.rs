//! Transforms that are called at once, outside a pipeline.

use std::cell::RefCell;

use mindrecord_loader::transforms::{self, Scratch};
use mindrecord_loader::{Column, Rng, guarded};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::errors::Raise;
use crate::interpreter::outlive_exit;
use crate::tensor::{self, Arrays};

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

#[pyclass(frozen, module = "mindrecord._native")]
pub struct Chain(transforms::Chain);

#[pymethods]
impl Chain {
    /// Takes a JSON list of transforms.
    #[new]
    fn new(steps: &str) -> PyResult<Self> {
        let steps = serde_json::from_str(steps).map_err(|fault| PyValueError::new_err(fault.to_string()))?;
        transforms::Chain::new(steps).map(Self).map_err(|fault| PyValueError::new_err(fault.to_string()))
    }

    fn apply<'py>(&self, value: &Bound<'py, PyAny>, seed: u64) -> PyResult<Bound<'py, PyAny>> {
        // The input is copied, because another thread may change it while the GIL is released.
        let (py, mut input, mut output) = (value.py(), Column::default(), Column::default());
        guarded(|| Ok(tensor::push(&mut input, value))).map_err(Raise::raise)??;
        let apply = |scratch: &mut Scratch| Ok(self.0.apply(input.get(0), &mut Rng::new(seed), scratch, &mut output));
        outlive_exit();
        let outcome = py.detach(|| guarded(|| SCRATCH.with_borrow_mut(apply))).map_err(Raise::raise)?;
        outcome.map_err(|cause| PyRuntimeError::new_err(cause.to_string()))?;
        Arrays::new(py, output)?.get(py, 0, None)
    }
}
