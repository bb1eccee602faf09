//! Conversions whose schema is inferred, for `mindrecord.write`.

use std::borrow::Cow;
use std::path::PathBuf;

use mindrecord_convert::{
    Arguments, Conversion, ConvertOptions, Datum, Error, Notation, Report, RowSpool, check_destination, convert,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyCapsule, PyDict, PyFloat, PyInt, PyList, PyString};

use crate::encryption::Encryption;
use crate::errors::{Raise, call, warn};
use crate::progress;
use crate::reader::Reader;
use crate::schema::Schema;
use crate::writer::WriteOptions;
use crate::{arrow, ndarray};

/// Deeper than any array, and it ends a list that holds itself.
const MAX_DEPTH: usize = 64;

impl Raise for Error {
    fn raise(self) -> PyErr {
        match self {
            Self::Dataset(mindrecord::Error::Schema(reason)) => PyValueError::new_err(reason),
            Self::Dataset(error) => error.raise(),
            other => PyValueError::new_err(other.to_string()),
        }
    }
}

/// Copies a Python value. `simplify` turns any other type into one that is known here, or into a `Decimal`.
fn datum(object: &Bound<'_, PyAny>, simplify: &Bound<'_, PyAny>, depth: usize) -> PyResult<Datum<'static>> {
    if depth > MAX_DEPTH {
        return Err(PyValueError::new_err(format!("values are nested more than {MAX_DEPTH} deep")));
    }
    Ok(if object.is_none() {
        Datum::Null
    } else if let Ok(truth) = object.cast::<PyBool>() {
        truth.is_true().into()
    } else if let Ok(integer) = object.cast_exact::<PyInt>() {
        integer.extract::<i64>().map_or_else(|_| Datum::Text(integer.to_string().into(), Notation::Plain), Datum::from)
    } else if let Ok(float) = object.cast::<PyFloat>() {
        float.value().into()
    } else if let Ok(text) = object.cast::<PyString>() {
        text.to_cow()?.into_owned().into()
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        bytes.as_bytes().to_vec().into()
    } else if let Some(array) = ndarray::copy_of(object) {
        array.map_err(Raise::raise)?.into()
    } else if let Ok(list) = object.cast::<PyList>() {
        Datum::List(list.iter().map(|item| datum(&item, simplify, depth + 1)).collect::<PyResult<_>>()?)
    } else if let Ok(dict) = object.cast::<PyDict>() {
        let member =
            |(name, item): (Bound<'_, PyAny>, _)| Ok((name.to_string().into(), datum(&item, simplify, depth + 1)?));
        Datum::Record(dict.copy()?.iter().map(member).collect::<PyResult<_>>()?)
    } else {
        match simplify.call1((object,))? {
            decimal if decimal.is(object) => Datum::Decimal(decimal.to_string().into()),
            simpler => datum(&simpler, simplify, depth + 1)?,
        }
    })
}

/// Reads keywords whose values JSON can hold.
pub fn arguments(keywords: &Bound<'_, PyDict>) -> PyResult<Arguments> {
    let text: String = keywords.py().import("json")?.call_method1("dumps", (keywords,))?.extract()?;
    let keywords = serde_json::from_str(&text)
        .map_err(|reason| PyValueError::new_err(format!("an option's value cannot be used: {reason}")))?;
    Arguments::from_keywords(keywords).map_err(Raise::raise)
}

/// Adds dicts to a spool. Each is a row or, with `as_columns`, holds whole columns.
pub fn collect(
    mut spool: RowSpool,
    dicts: &Bound<'_, PyAny>,
    as_columns: bool,
    simplify: &Bound<'_, PyAny>,
) -> PyResult<RowSpool> {
    crate::interpreter::outlive_exit();
    let py = dicts.py();
    let mut reading = progress::rows_bar("Reading");
    for (number, item) in dicts.try_iter()?.enumerate() {
        py.check_signals()?;
        let item = item?;
        let item = if item.is_instance_of::<PyDict>() { item } else { simplify.call1((item,))? };
        let wrong =
            || PyTypeError::new_err(format!("data, row {number}: a row must be a dict of column names and values"));
        let mut members: Vec<(Cow<'_, str>, _)> = Vec::new();
        for (name, value) in item.cast::<PyDict>().map_err(|_| wrong())?.copy()? {
            let name = name.to_string();
            let value = datum(&value, simplify, 0).map_err(|error| {
                let row = if as_columns { String::new() } else { format!(", row {number}") };
                let is_ours = error.is_instance_of::<PyTypeError>(py) || error.is_instance_of::<PyValueError>(py);
                if is_ours {
                    PyValueError::new_err(format!("data{row}, column {name:?}: {}", error.value(py)))
                } else {
                    error
                }
            })?;
            members.push((name.into(), value));
        }
        if as_columns { spool.push_columns(&members) } else { spool.push_row(&members) }.map_err(Raise::raise)?;
        if !as_columns {
            reading(number as u64 + 1, None);
        }
    }
    Ok(spool)
}

/// The settings of one call of `mindrecord.write`.
#[pyclass(frozen, module = "mindrecord._native")]
pub struct Converter {
    destination: PathBuf,
    options: ConvertOptions,
}

impl Converter {
    fn spool(&self) -> RowSpool {
        RowSpool::new(&self.destination, &self.options)
    }

    fn convert_stream(&self, capsule: &Bound<'_, PyCapsule>) -> PyResult<Report> {
        let py = capsule.py();
        let batches = arrow::take_stream(capsule)?;
        let spool = self.spool();
        let mut bar = progress::conversion_bar();
        call(py, || Conversion::of_batches(batches, spool, &self.options)?.write(&self.destination, &mut bar))
    }
}

pub fn tell(py: Python<'_>, report: Report) -> PyResult<u64> {
    let reports = || std::iter::once(&report).chain(&report.others);
    let mut warnings = Vec::new();
    for report in reports() {
        warnings.extend(report.notices.iter().cloned());
        warnings.extend(report.skipped.iter().map(|reason| format!("skipped {reason}")));
        if let Some((name, file)) = report.split.as_ref().zip(report.files.first()) {
            warnings.push(format!("the split {name:?} was written to {}, by itself", file.display()));
        }
    }
    warn(py, &warnings).map(|()| reports().map(|report| report.rows).sum())
}

#[pymethods]
impl Converter {
    /// `write` has the key and the storage, and `keywords` the user's options. `source` is the dataset that the rows
    /// come from, and `source_key` the key for any that is named by its path.
    #[new]
    #[pyo3(signature = (destination, write, keywords, source=None, source_key=None))]
    fn new(
        destination: PathBuf,
        write: &WriteOptions,
        keywords: &Bound<'_, PyDict>,
        source: Option<&Reader>,
        source_key: Option<&Encryption>,
    ) -> PyResult<Self> {
        let py = keywords.py();
        let mut read = mindrecord::ReadOptions::default();
        read.encryption = source_key.map(|key| key.0.clone());
        read.storage = write.0.storage.clone();
        let mut options = arguments(keywords)?.into_options(read, write.0.clone()).map_err(Raise::raise)?;
        if let Some(source) = source {
            options.write.access.narrow(&call(py, || source.inner.access())?);
        }
        call(py, || check_destination(&destination, &options))?;
        Ok(Self { destination, options })
    }

    /// The name and the help of each keyword, and whether it is a switch.
    #[staticmethod]
    fn keywords() -> Vec<(String, String, bool)> {
        Arguments::keywords()
    }

    /// Where each of a source's splits is written.
    #[staticmethod]
    fn split_destinations(destination: PathBuf, splits: Vec<String>) -> Vec<std::ffi::OsString> {
        mindrecord_convert::split_destinations(&destination, &splits).into_iter().map(Into::into).collect()
    }

    /// A duration of `ticks` seconds with this many decimals, as the text that is stored.
    #[staticmethod]
    fn duration_text(ticks: i128, decimals: u32) -> String {
        mindrecord_convert::duration_text(ticks, decimals)
    }

    /// The type that MindSpore sees for numbers of this NumPy type, if there is such a type.
    #[staticmethod]
    fn stored_type(name: String) -> Option<&'static str> {
        mindrecord::DType::from_name(&name).map(|dtype| dtype.stored().name())
    }

    /// Writes what [`collect`] takes.
    fn write_dicts(&self, dicts: &Bound<'_, PyAny>, as_columns: bool, simplify: &Bound<'_, PyAny>) -> PyResult<u64> {
        let py = dicts.py();
        let spool = collect(self.spool(), dicts, as_columns, simplify)?;
        let write =
            || Conversion::of_rows(spool, &self.options)?.write(&self.destination, &mut progress::conversion_bar());
        tell(py, call(py, write)?)
    }

    fn write_files(&self, py: Python<'_>, sources: Vec<PathBuf>) -> PyResult<u64> {
        tell(py, call(py, || convert(&sources, &self.destination, &self.options, &mut progress::conversion_bar()))?)
    }

    fn write_stream(&self, capsule: &Bound<'_, PyCapsule>) -> PyResult<u64> {
        tell(capsule.py(), self.convert_stream(capsule)?)
    }

    /// For options with a permit. Returns the receipt, the schema and the notices.
    fn write_shard(&self, capsule: &Bound<'_, PyCapsule>) -> PyResult<(Option<String>, Schema, Vec<String>)> {
        self.convert_stream(capsule).map(|report| (report.receipt, Schema(report.schema), report.notices))
    }
}
