//! The driver's side of a write whose shards other processes make.

use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::errors::{Raise, call, discard};
use crate::writer::WriteOptions;

#[pyclass(module = "mindrecord._native")]
pub struct TeamWriter {
    /// The mutex only makes the class `Sync`.
    inner: Mutex<Option<mindrecord::TeamWriter>>,
    #[pyo3(get)]
    tickets: Vec<String>,
}

impl TeamWriter {
    fn take(&mut self) -> Option<mindrecord::TeamWriter> {
        self.inner.get_mut().ok()?.take()
    }
}

#[pymethods]
impl TeamWriter {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, options: &WriteOptions) -> PyResult<Self> {
        let writer = call(py, || mindrecord::TeamWriter::begin(path, &options.0))?;
        Ok(Self { tickets: writer.tickets().into(), inner: Mutex::new(Some(writer)) })
    }

    #[staticmethod]
    fn page_size(receipt: String) -> PyResult<u64> {
        mindrecord::TeamWriter::page_size(&receipt).map_err(Raise::raise)
    }

    fn commit(&mut self, py: Python<'_>, receipts: Vec<String>) -> PyResult<u64> {
        let writer = self.take().ok_or_else(|| PyRuntimeError::new_err("the writer is closed"))?;
        Ok(call(py, || writer.commit(&receipts))?.rows)
    }

    fn discard(&mut self, py: Python<'_>) {
        discard(py, self.take());
    }
}
