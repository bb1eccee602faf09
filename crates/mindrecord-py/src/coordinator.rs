//! The driver's side of a write whose shards other processes make.

use std::path::PathBuf;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::errors::{Raise, call, discard, warn};
use crate::shared::Shared;
use crate::writer::WriteOptions;

#[pyclass(frozen, module = "mindrecord._native")]
pub struct Coordinator {
    inner: Shared<Option<mindrecord::Coordinator>>,
    #[pyo3(get)]
    permits: Vec<String>,
}

#[pymethods]
impl Coordinator {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, options: &WriteOptions) -> PyResult<Self> {
        let writer = call(py, || mindrecord::Coordinator::begin(path, &options.0))?;
        Ok(Self { permits: writer.permits().into(), inner: Shared::new("writer", Some(writer)) })
    }

    #[staticmethod]
    fn page_size(receipt: String) -> PyResult<u64> {
        mindrecord::Coordinator::page_size(&receipt).map_err(Raise::raise)
    }

    fn commit(&self, py: Python<'_>, receipts: Vec<String>) -> PyResult<u64> {
        let writer = self.inner.lock(py)?.take().ok_or_else(|| PyRuntimeError::new_err("the writer is closed"))?;
        let committed = call(py, || writer.commit(&receipts))?;
        warn(py, &committed.warnings).map(|()| committed.rows)
    }

    fn discard(&self, py: Python<'_>) -> PyResult<()> {
        self.inner.lock(py).map(|mut inner| discard(py, inner.take()))
    }
}
