//! Iterating over a pipeline.

use std::ffi::OsString;
use std::ops::Range;
use std::sync::Mutex;

use mindrecord_loader::State;
use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyType};

use crate::errors::{Raise, call, detached};
use crate::plan::Plan;
use crate::tensor::Arrays;

/// Must be closed, because its threads may need the GIL in order to end.
#[pyclass(module = "mindrecord._native")]
pub struct Loader {
    /// The mutex only makes the class `Sync`.
    inner: Mutex<Option<mindrecord_loader::Loader>>,
    /// For rows that are dictionaries.
    keys: Option<Vec<Py<PyString>>>,
    subclass: Option<Py<PyType>>,
    columns: Vec<Arrays>,
    unread: Range<usize>,
}

impl Loader {
    fn inner(&mut self) -> PyResult<&mut mindrecord_loader::Loader> {
        self.inner
            .get_mut()
            .ok()
            .and_then(Option::as_mut)
            .ok_or_else(|| PyRuntimeError::new_err("the iterator is closed"))
    }

    fn forget_rows(&mut self) {
        self.columns.clear();
        self.unread = 0..0;
    }
}

#[pymethods]
impl Loader {
    #[new]
    fn new(
        py: Python<'_>,
        plan: &Plan,
        seed: u32,
        prefetch: usize,
        as_dicts: bool,
        subclass: Option<Bound<'_, PyType>>,
    ) -> PyResult<Self> {
        if !subclass.as_ref().map_or(Ok(true), |class| class.is_subclass_of::<numpy::PyUntypedArray>())? {
            return Err(PyTypeError::new_err("the class of the values must derive from ndarray"));
        }
        Ok(Self {
            inner: Mutex::new(Some(mindrecord_loader::Loader::new(&plan.0, seed).with_prefetch(prefetch))),
            keys: as_dicts.then(|| plan.0.columns().iter().map(|name| PyString::intern(py, name).unbind()).collect()),
            subclass: subclass.map(Bound::unbind),
            columns: Vec::new(),
            unread: 0..0,
        })
    }

    /// The next row, or `None` at the end of an epoch.
    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        if self.unread.is_empty() {
            self.forget_rows();
            py.check_signals()?;
            let loader = self.inner()?;
            let Some(columns) = detached(py, || loader.next_columns()).map_err(Raise::raise)? else { return Ok(None) };
            self.unread = 0..columns.first().map_or(0, |column| column.len());
            self.columns = columns.into_iter().map(|column| Arrays::new(py, column)).collect::<PyResult<_>>()?;
        }
        let Some(row) = self.unread.next() else { return Ok(None) };
        let subclass = self.subclass.as_ref().map(|class| class.bind(py));
        let values = self.columns.iter_mut().map(|arrays| arrays.get(py, row, subclass));
        let Some(keys) = &self.keys else {
            return Ok(Some(PyList::new(py, values.collect::<PyResult<Vec<_>>>()?)?.into_any()));
        };
        let dict = PyDict::new(py);
        keys.iter().zip(values).try_for_each(|(key, value)| dict.set_item(key, value?))?;
        Ok(Some(dict.into_any()))
    }

    fn epoch(&mut self) -> PyResult<u64> {
        Ok(self.inner()?.epoch())
    }

    fn state(&mut self, py: Python<'_>) -> PyResult<String> {
        let (unread, loader) = (self.unread.len(), self.inner()?);
        Ok(py.detach(|| loader.state_before(unread).to_json()))
    }

    fn restore(&mut self, py: Python<'_>, state: String) -> PyResult<()> {
        let loader = self.inner()?;
        detached(py, || loader.restore(&State::from_json(&state)?)).map_err(|error| match error {
            mindrecord_loader::Error::State(_) => PyValueError::new_err(error.to_string()),
            _ => error.raise(),
        })?;
        self.forget_rows();
        Ok(())
    }

    fn seek(&mut self, py: Python<'_>, epoch: u64, position: u64) -> PyResult<()> {
        self.forget_rows();
        let loader = self.inner()?;
        call(py, || loader.seek(epoch, position))
    }

    fn skipped(&mut self) -> PyResult<Vec<(OsString, u64, String)>> {
        Ok(self
            .inner()?
            .skipped()
            .into_iter()
            .map(|skipped| (skipped.path.into(), skipped.row, skipped.reason))
            .collect())
    }

    fn close(&mut self, py: Python<'_>) {
        self.forget_rows();
        let loader = self.inner.get_mut().ok().and_then(Option::take);
        py.detach(|| drop(loader));
    }
}
