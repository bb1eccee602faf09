//! Transforms that are called at once, outside a pipeline.

use std::cell::RefCell;

use mindrecord_loader::guarded;
use mindrecord_transforms::{self as transforms, Cause, Column, Rng, Scratch, Transform, Undecodable};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::errors::{Raise, warn};
use crate::helpers::helpers;
use crate::interpreter::outlive_exit;
use crate::tensor::{self, Arrays};

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

#[pyclass(frozen, module = "mindrecord._native")]
pub struct Chain(transforms::Chain);

#[pymethods]
impl Chain {
    #[classattr]
    const UPRIGHT_MARK: &'static [u8] = transforms::UPRIGHT_MARK;

    /// Takes a JSON list of transforms.
    #[new]
    fn new(steps: &str) -> PyResult<Self> {
        let steps = serde_json::from_str(steps).map_err(|fault| PyValueError::new_err(fault.to_string()))?;
        transforms::Chain::new(steps).map(Self).map_err(|fault| PyValueError::new_err(fault.to_string()))
    }

    #[getter]
    fn is_random(&self) -> bool {
        self.0.transforms().iter().any(Transform::is_random)
    }

    /// The columns that it makes, if it is one transform of several.
    #[getter]
    fn outputs(&self) -> Option<usize> {
        self.0.outputs()
    }

    /// Takes one value, or for a transform of several columns one of each.
    fn apply<'py>(
        &self,
        py: Python<'py>,
        values: Vec<Bound<'py, PyAny>>,
        seed: u64,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        // The inputs are copied, because another thread may change them while the GIL is released.
        let mut input = Column::default();
        let mut rng = Rng::new(seed);
        guarded(|| Ok(values.iter().try_for_each(|value| tensor::push(&mut input, value)))).map_err(Raise::raise)??;
        let mut outputs: Vec<Column> = (0..self.0.outputs().unwrap_or(1)).map(|_| Column::default()).collect();
        let apply = |scratch: &mut Scratch| {
            let outcome = match self.0.outputs() {
                Some(_) => self.0.apply_to_columns(&input.iter().collect::<Vec<_>>(), &mut rng, &mut outputs),
                None => self.0.apply(input.get(0), &mut rng, scratch, &mut outputs[0]),
            };
            Ok((outcome, scratch.take_patched()))
        };
        outlive_exit();
        let (outcome, is_patched) = py.detach(|| guarded(|| SCRATCH.with_borrow_mut(apply))).map_err(Raise::raise)?;
        outcome.or_else(|cause| Err(exception(py, cause)?))?;
        warn(py, is_patched.then(|| "Decode: a JPEG lacks a part, which was filled in".into()).as_slice())?;
        outputs.into_iter().map(|output| Arrays::new(py, output)?.get(py, 0, None)).collect()
    }
}

fn exception(py: Python<'_>, cause: Cause) -> PyResult<PyErr> {
    match cause.is::<Undecodable>() {
        true => helpers()?.undecodable.bind(py).call1((cause.to_string(),)).map(PyErr::from_value),
        false => Ok(PyRuntimeError::new_err(cause.to_string())),
    }
}
