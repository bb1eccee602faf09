//! Reading rows as dictionaries.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use mindrecord::{Error, ReadOptions, Records, Scan, Value};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyType};

use crate::encryption::Encryption;
use crate::errors::{Raise, call, detached, warn};
use crate::schema::Schema;
use crate::shared::Shared;
use crate::values::RowMaker;

/// Rows per fetch, which bounds the memory beside the result and the wait for Ctrl-C.
const FETCH_ROWS: usize = 256;

#[derive(FromPyObject)]
enum Paths {
    /// The whole set that it belongs to.
    One(PathBuf),
    Exactly(Vec<PathBuf>),
}

#[pyclass(frozen, module = "mindrecord._native")]
pub struct Reader {
    pub inner: mindrecord::Reader,
    maker: RowMaker,
}

impl Reader {
    fn wrap(py: Python<'_>, inner: mindrecord::Reader) -> Self {
        Self { maker: RowMaker::new(py, inner.schema()), inner }
    }
}

#[pymethods]
impl Reader {
    /// If nothing is at a path, raises `missing`: MindSpore's classes differ in that.
    #[new]
    fn new(
        paths: Paths,
        encryption: Option<&Encryption>,
        check_hash: bool,
        allow_damage: bool,
        missing: Bound<'_, PyType>,
        storage: BTreeMap<String, String>,
    ) -> PyResult<Self> {
        let py = missing.py();
        let mut options = ReadOptions::default();
        options.check_hash = check_hash;
        options.allow_damage = allow_damage;
        options.encryption = encryption.map(|encryption| encryption.0.clone());
        options.storage = storage.into_iter().collect();
        let opened = detached(py, || match paths {
            Paths::One(path) => mindrecord::Reader::open_with(path, &options),
            Paths::Exactly(paths) => mindrecord::Reader::open_files(&paths, &options),
        });
        let reader = opened.map_err(|error| match error {
            Error::NotFound { .. } => PyErr::from_type(missing, error.to_string()),
            _ => error.raise(),
        })?;
        warn(py, reader.warnings())?;
        Ok(Self::wrap(py, reader.with_mapping(true)))
    }

    fn __len__(&self) -> usize {
        self.inner.len() as usize
    }

    fn schema(&self) -> Schema {
        Schema(self.inner.schema().clone())
    }

    fn files(&self) -> Vec<std::ffi::OsString> {
        self.inner.shards().iter().map(|shard| shard.path().into()).collect()
    }

    /// For each data file: its path, what tells its contents from others, the bytes of its rows, and the rows of each group.
    fn layout(&self) -> Vec<(std::ffi::OsString, u64, u64, Vec<u64>)> {
        let shards = self.inner.shards().iter();
        shards
            .map(|shard| (shard.path().into(), shard.content_id(), shard.data_size(), shard.row_groups().collect()))
            .collect()
    }

    fn slice(&self, py: Python<'_>, start: u64, stop: u64) -> Self {
        Self::wrap(py, self.inner.subset(start..stop.min(self.inner.len())))
    }

    fn fingerprint(&self, py: Python<'_>) -> String {
        py.detach(|| self.inner.fingerprint())
    }

    /// The first rows as an HTML table.
    fn head_as_html(&self, py: Python<'_>, count: u64) -> PyResult<String> {
        call(py, || mindrecord_cli::head_as_html(&self.inner, count))
    }

    fn select(&self, py: Python<'_>, columns: Vec<String>) -> PyResult<Self> {
        Ok(Self::wrap(py, self.inner.select(&columns).map_err(Raise::raise)?))
    }

    fn filter(&self, py: Python<'_>, condition: String) -> PyResult<Self> {
        match detached(py, || self.inner.filter(&condition)) {
            Ok(reader) => Ok(Self::wrap(py, reader)),
            Err(Error::Usage(reason)) => Err(PyValueError::new_err(reason)),
            Err(error) => Err(error.raise()),
        }
    }

    fn take<'py>(&self, py: Python<'py>, rows: Vec<u64>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let mut records = Records::default();
        let mut found = Vec::with_capacity(rows.len());
        for chunk in rows.chunks(FETCH_ROWS) {
            py.check_signals()?;
            call(py, || self.inner.fetch(chunk, &mut records))?;
            for row in 0..chunk.len() {
                found.push(self.maker.make(py, &records, row)?);
            }
        }
        Ok(found)
    }

    /// Each value of a field, in rising order, and its rows as the bytes of 64-bit integers.
    fn groups<'py>(&self, py: Python<'py>, name: String) -> PyResult<Vec<(Bound<'py, PyAny>, Bound<'py, PyBytes>)>> {
        let group = |(value, rows): (Value<'_>, Vec<u64>)| {
            let value = match value {
                Value::Bool(truth) => truth.into_bound_py_any(py),
                Value::Int(integer) => integer.into_bound_py_any(py),
                Value::Float(float) => float.into_bound_py_any(py),
                text => text.as_str().into_bound_py_any(py),
            };
            Ok((value?, PyBytes::new(py, bytemuck::cast_slice(&rows))))
        };
        call(py, || self.inner.groups(&name))?.into_iter().map(group).collect()
    }

    fn scan(&self, py: Python<'_>, start: u64, stop: u64) -> Rows {
        let position = Shared::new("reader", Some((self.inner.scan_range(start..stop), 0..0)));
        Rows { position, maker: RowMaker::new(py, self.inner.schema()) }
    }
}

fn next_chunk(py: Python<'_>, scan: &mut Scan) -> PyResult<bool> {
    py.check_signals()?;
    call(py, || scan.next_chunk().transpose().map(|chunk| chunk.is_some()))
}

#[pyclass(frozen, module = "mindrecord._native")]
struct Rows {
    /// The scan, and the rows of its present chunk that are left.
    position: Shared<Option<(Scan, Range<usize>)>>,
    maker: RowMaker,
}

#[pymethods]
impl Rows {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        let mut position = self.position.lock(py)?;
        let Some((scan, in_chunk)) = &mut *position else { return Ok(None) };
        if Range::is_empty(in_chunk) {
            if !next_chunk(py, scan)? {
                *position = None;
                return Ok(None);
            }
            *in_chunk = 0..scan.current().len();
        }
        in_chunk.next().map(|row| self.maker.make(py, scan.current(), row)).transpose()
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.position.lock(py).map(|mut position| *position = None)
    }
}
