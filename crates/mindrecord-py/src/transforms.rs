//! Transforms that are called at once, outside a pipeline.

use std::cell::RefCell;

use mindrecord_loader::guarded;
use mindrecord_transforms::{self as transforms, Cause, Column, Correction, Rng, Scratch, Transform, Undecodable};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::errors::{Raise, warn};
use crate::helpers::helpers;
use crate::interpreter::outlive_exit;
use crate::tensor::{self, Arrays};

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

/// The generators that one of the workers of MindSpore's `map` has for one chain.
#[pyclass(module = "mindrecord._native")]
pub struct WorkerDraws(Rng);

#[pymethods]
impl WorkerDraws {
    #[new]
    fn new(seed: u32, worker: u32) -> Self {
        Self(Rng::mindspore(seed, worker))
    }

    fn copy(&self) -> Self {
        Self(self.0.clone())
    }
}

#[derive(FromPyObject)]
enum Seed<'py> {
    OfRow(u64),
    OfWorker(PyRefMut<'py, WorkerDraws>),
}

/// The names of the corrections that transforms of this process have made, of those that only the data shows.
#[pyfunction]
fn corrections_made() -> Vec<&'static str> {
    let all = [(Correction::Upright, "UPRIGHT"), (Correction::SeveralLabels, "SMOOTHING")];
    all.into_iter().filter(|(correction, _)| correction.has_been_made()).map(|(_, name)| name).collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(corrections_made, module)?)?;
    module.add_class::<Chain>()?;
    module.add_class::<WorkerDraws>()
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
        mut seed: Seed<'py>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        // The inputs are copied, because another thread may change them while the GIL is released.
        let mut input = Column::default();
        let mut of_row;
        let rng = match &mut seed {
            Seed::OfRow(seed) => {
                of_row = Rng::new(*seed);
                &mut of_row
            }
            Seed::OfWorker(worker) => &mut worker.0,
        };
        guarded(|| Ok(values.iter().try_for_each(|value| tensor::push(&mut input, value)))).map_err(Raise::raise)??;
        let mut outputs: Vec<Column> = (0..self.0.outputs().unwrap_or(1)).map(|_| Column::default()).collect();
        let apply = |scratch: &mut Scratch| {
            let outcome = match self.0.outputs() {
                Some(_) => self.0.apply_to_columns(&input.iter().collect::<Vec<_>>(), rng, &mut outputs),
                None => self.0.apply(input.get(0), rng, scratch, &mut outputs[0]),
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
