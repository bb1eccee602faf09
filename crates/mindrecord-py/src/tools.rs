//! The work of MindSpore's converter classes.

use std::ffi::OsString;
use std::path::PathBuf;

use mindrecord::{Field, Value};
use mindrecord_convert::{
    Conversion, ConvertOptions, Error, FixedFeature, Spelling, TfRecordReader, check_destination, parse_type, tools,
};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::convert::tell;
use crate::errors::{Raise, call};
use crate::ndarray;
use crate::plan::Source;
use crate::shared::Shared;
use crate::writer::WriteOptions;

/// Converts as MindSpore's `CsvToMR` does: in the format's own types, with every column indexed.
#[pyfunction]
pub fn convert_csv(
    py: Python<'_>,
    source: PathBuf,
    destination: PathBuf,
    write: &WriteOptions,
    columns: Option<Vec<String>>,
) -> PyResult<u64> {
    let mut options = ConvertOptions::default();
    options.format = Some("csv".into());
    options.spelling = Spelling::Command;
    options.columns = columns;
    options.index_all = true;
    options.write = write.0.clone();
    options.description = Some("csv_schema".into());
    options.csv.literal = true;
    let raise = |error: Error| match error {
        Error::Usage(reason) => PyRuntimeError::new_err(reason),
        other => other.raise(),
    };
    let convert = || {
        check_destination(&destination, &options)?;
        let conversion = Conversion::of_files(&[&source], &options, &mut drop)?.with_stored_types()?;
        let mut names = conversion.schema().fields().iter().map(|field| field.name());
        if let Some(name) = names.find(|name| name.bytes().all(|byte| byte.is_ascii_digit())) {
            let reason = format!("the column name {name:?} is a number; the first line must name the columns");
            return Err(Error::Input { place: source.display().to_string(), reason });
        }
        conversion.write(&destination, &mut drop)
    };
    tell(py, call(py, || convert().map_err(raise))?)
}

/// Converts the splits of CIFAR or MNIST, each given with its destination and description.
#[pyfunction]
pub fn convert_pixels(
    py: Python<'_>,
    splits: Vec<(PyRef<'_, Source>, PathBuf, String)>,
    has_ids: bool,
    index: Option<Vec<String>>,
    write: &WriteOptions,
) -> PyResult<()> {
    let splits =
        Vec::from_iter(splits.into_iter().map(|(source, path, description)| (source.0.clone(), path, description)));
    // MindSpore's callers catch what its writer raises.
    let raise = |error: Error| match error {
        Error::Dataset(error) => error.raise(),
        other => PyRuntimeError::new_err(other.to_string()),
    };
    let reports = call(py, || tools::convert_pixels(&splits, has_ids, index, &write.0).map_err(raise))?;
    reports.into_iter().try_for_each(|report| tell(py, report).map(drop))
}

/// The images in a folder and below it, and the other files.
#[pyfunction]
pub fn list_images(py: Python<'_>, folder: PathBuf) -> PyResult<(Vec<OsString>, Vec<OsString>)> {
    let (images, others) = call(py, || mindrecord_convert::list_images(folder))?;
    let names = |paths: Vec<PathBuf>| paths.into_iter().map(Into::into).collect();
    Ok((names(images), names(others)))
}

#[pyfunction]
pub fn convert_images(
    py: Python<'_>,
    files: Vec<(PathBuf, i32)>,
    destination: PathBuf,
    write: &WriteOptions,
) -> PyResult<u64> {
    tell(py, call(py, || tools::convert_images(files, &destination, &write.0))?)
}

/// A feature's key, its field's name and type, and its default as bytes or as an array.
type FeatureTuple<'py> = (String, String, String, Option<Bound<'py, PyAny>>);

fn fixed_features(given: Vec<FeatureTuple<'_>>) -> PyResult<Vec<FixedFeature>> {
    let default = |object: Bound<'_, PyAny>| match ndarray::copy_of(&object) {
        Some(array) => array.map(Value::from).map_err(Raise::raise),
        None => Ok(object.cast::<PyBytes>()?.as_bytes().to_vec().into()),
    };
    let feature = |(key, name, kind, own): FeatureTuple<'_>| {
        let field = Field::new(name, parse_type(&kind).map_err(Raise::raise)?);
        Ok(FixedFeature { key, field, default: own.map(default).transpose()? })
    };
    given.into_iter().map(feature).collect()
}

#[pyfunction]
pub fn convert_examples(
    py: Python<'_>,
    source: PathBuf,
    features: Vec<FeatureTuple<'_>>,
    destination: PathBuf,
    write: &WriteOptions,
) -> PyResult<u64> {
    let features = fixed_features(features)?;
    tell(py, call(py, || tools::convert_examples(source, features, &destination, &write.0))?)
}

/// Yields the rows that `convert_examples` would write.
#[pyclass(frozen, module = "mindrecord._native")]
pub struct Examples {
    path: PathBuf,
    /// With the number of the next record.
    reader: Shared<(TfRecordReader, u64)>,
    features: Vec<FixedFeature>,
}

#[pymethods]
impl Examples {
    #[new]
    fn new(path: PathBuf, features: Vec<FeatureTuple<'_>>) -> PyResult<Self> {
        let reader = Shared::new("reader", (TfRecordReader::open(&path).map_err(Raise::raise)?, 0));
        Ok(Self { path, reader, features: fixed_features(features)? })
    }

    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        let (reader, number) = &mut *self.reader.lock(py)?;
        let Some(example) = reader.read().map_err(Raise::raise)? else { return Ok(None) };
        let place = format!("{}, record {number}", self.path.display());
        *number += 1;
        let row = PyDict::new(py);
        for feature in &self.features {
            let value = match feature.value(&example, &place).map_err(Raise::raise)? {
                Value::Bool(truth) => truth.into_bound_py_any(py),
                Value::Int(integer) => integer.into_bound_py_any(py),
                Value::Float(float) => float.into_bound_py_any(py),
                Value::Str(text) => text.into_bound_py_any(py),
                Value::Bytes(bytes) => bytes.into_bound_py_any(py),
                Value::Array(array) => ndarray::filled(py, array.dtype(), array.shape(), |out| {
                    out.copy_from_slice(array.bytes());
                    Ok(())
                }),
            };
            row.set_item(feature.field.name(), value?)?;
        }
        Ok(Some(row))
    }
}
