//! Writing rows that are dictionaries.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use mindrecord::{Batch, CommitCheck, Value};
use pyo3::exceptions::{PyException, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use crate::encryption::Encryption;
use crate::errors::{Raise, call, discard, warn};
use crate::interpreter::attach;
use crate::schema::Schema;
use crate::shared::Shared;
use crate::{prefetch, values};

/// Rows between two looks for Ctrl-C.
const SIGNAL_ROWS: usize = 64;

#[pyfunction]
pub fn parse_size(text: String) -> PyResult<u64> {
    mindrecord::parse_size(&text).map_err(|error| PyValueError::new_err(error.to_string()))
}

#[pyclass(frozen, module = "mindrecord._native")]
pub struct WriteOptions(pub mindrecord::WriteOptions);

#[pymethods]
impl WriteOptions {
    /// Raises `RuntimeError` if a setting is out of range.
    #[new]
    #[pyo3(signature = (*, shards=1, shard_size=None, whole_batches=false, overwrite=false, durable=true,
        header_size=None, page_size=None, compact=false, encryption=None, storage=None, permit=None,
        sources=Vec::new()))]
    #[allow(clippy::too_many_arguments, reason = "they are keywords")]
    fn new(
        py: Python<'_>,
        shards: usize,
        shard_size: Option<u64>,
        whole_batches: bool,
        overwrite: bool,
        durable: bool,
        header_size: Option<u64>,
        page_size: Option<u64>,
        compact: bool,
        encryption: Option<&Encryption>,
        storage: Option<BTreeMap<String, String>>,
        permit: Option<String>,
        sources: Vec<PathBuf>,
    ) -> PyResult<Self> {
        let mut options = mindrecord::WriteOptions::default();
        options.shards = shards;
        options.shard_size = shard_size;
        options.whole_batches = whole_batches;
        options.overwrite = overwrite;
        options.durable = durable;
        options.compact = compact;
        options.header_size = header_size;
        options.page_size = page_size;
        options.encryption = encryption.map(|encryption| encryption.0.clone());
        options.storage = storage.into_iter().flatten().collect();
        options.permit = permit;
        options.access.narrow(&mindrecord_convert::access_for(&sources));
        options.before_commit = Some(key_check(py)?);
        options.check().map(|()| Self(options)).map_err(Raise::raise)
    }
}

/// Stops a commit if a key has been set since now, as by the code that makes the rows.
fn key_check(py: Python<'_>) -> PyResult<CommitCheck> {
    let check = py.import("mindrecord.config")?.call_method0("_key_check")?.unbind();
    Ok(CommitCheck(Arc::new(move || {
        let refusal = attach(|py| Ok(check.call0(py).err().map(|error| error.value(py).to_string())));
        refusal
            .unwrap_or_else(|error| Some(error.to_string()))
            .map_or(Ok(()), |reason| Err(mindrecord::Error::Usage(reason)))
    })))
}

#[pyclass(frozen, module = "mindrecord._native")]
pub struct Writer {
    inner: Shared<Option<mindrecord::Writer>>,
    keys: Vec<Py<PyString>>,
}

impl Writer {
    fn new(py: Python<'_>, writer: mindrecord::Writer) -> Self {
        let keys = writer.schema().fields().iter().map(|field| PyString::intern(py, field.name()).unbind()).collect();
        Self { inner: Shared::new("writer", Some(writer)), keys }
    }
}

fn closed() -> PyErr {
    PyRuntimeError::new_err("an earlier write failed, so nothing can be committed; start a new writer")
}

#[pymethods]
impl Writer {
    #[staticmethod]
    fn create(py: Python<'_>, path: PathBuf, schema: &Schema, options: &WriteOptions) -> PyResult<Self> {
        Ok(Self::new(py, call(py, || mindrecord::Writer::create(path, schema.0.clone(), &options.0))?))
    }

    #[staticmethod]
    fn append(py: Python<'_>, path: PathBuf, options: &WriteOptions) -> PyResult<Self> {
        Ok(Self::new(py, call(py, || mindrecord::Writer::append(path, &options.0))?))
    }

    /// Writes all the rows or none. Returns false, having written none, if one is not a dictionary.
    fn write(&self, py: Python<'_>, rows: &Bound<'_, PyList>) -> PyResult<bool> {
        let mut inner = self.inner.lock(py)?;
        let writer = inner.as_mut().ok_or_else(closed)?;
        // A copy, since the list could change while the GIL is released.
        let outcome = write_batch(writer, &self.keys, &rows.to_tuple());
        let warnings = writer.take_warnings();
        // A writer that cannot go on clears its files away at once.
        if outcome.is_err() && writer.batch().is_err() {
            discard(py, inner.take());
        }
        drop(inner);
        warn(py, &warnings).and(outcome)
    }

    fn commit(&self, py: Python<'_>) -> PyResult<()> {
        let writer = self.inner.lock(py)?.take().ok_or_else(closed)?;
        warn(py, &call(py, || writer.commit())?.warnings)
    }

    /// Returns whether any rows were lost by it.
    fn discard(&self, py: Python<'_>) -> PyResult<bool> {
        let writer = self.inner.lock(py)?.take();
        let had_rows = writer.as_ref().is_some_and(|writer| writer.rows() > 0);
        discard(py, writer);
        Ok(had_rows)
    }
}

fn write_batch(writer: &mut mindrecord::Writer, keys: &[Py<PyString>], rows: &Bound<'_, PyTuple>) -> PyResult<bool> {
    let py = rows.py();
    let mut objects = Vec::with_capacity(keys.len());
    let mut batch = writer.batch().map_err(Raise::raise)?;
    for (number, row) in rows.iter_borrowed().enumerate() {
        if batch.can_send_on() {
            let total = rows.len();
            call(py, || batch.send_on(total))?;
        }
        prefetch::rows_after(rows, number, keys.len());
        let Ok(row) = row.cast::<PyDict>() else { return Ok(false) };
        objects.clear();
        for key in keys {
            let missing = || batch.refusal(&key.to_string(), "the row has no value for it; add one").raise();
            objects.push(row.get_item(key)?.ok_or_else(missing)?);
        }
        if !push_usual(&mut batch, &objects)? {
            convert(&batch, keys, &mut objects)?;
            assert!(push_usual(&mut batch, &objects)?, "the values were converted");
        }
        if number % SIGNAL_ROWS == 0 {
            py.check_signals()?;
        }
    }
    call(py, || batch.finish()).map(|()| true)
}

/// Pushes the row if all its values are of the usual types.
#[inline]
fn push_usual(batch: &mut Batch<'_>, objects: &[Bound<'_, PyAny>]) -> PyResult<bool> {
    let mut row: Vec<Value<'_>> = Vec::with_capacity(objects.len());
    // SAFETY: pushing only encodes, and keeps the GIL. After a value that is not usual, none is used.
    row.extend(objects.iter().map_while(|object| unsafe { values::borrow(object) }));
    let outcome = if row.len() == objects.len() { batch.push(&row).map(|()| true) } else { Ok(false) };
    drop(row);
    outcome.map_err(Raise::raise)
}

#[cold]
fn convert(batch: &Batch<'_>, keys: &[Py<PyString>], objects: &mut [Bound<'_, PyAny>]) -> PyResult<()> {
    for (object, key) in objects.iter_mut().zip(keys).filter(|(object, _)| !values::is_usual(object)) {
        let py = object.py();
        let reason = match values::make_usual(object) {
            Ok(usual) if values::is_usual(&usual) => {
                *object = usual;
                continue;
            }
            Ok(_) => format!("a {} cannot be stored", object.get_type().name()?),
            Err(error) if error.is_instance_of::<PyException>(py) => error.value(py).to_string(),
            Err(error) => return Err(error),
        };
        return Err(batch.refusal(&key.to_string(), reason).raise());
    }
    Ok(())
}
