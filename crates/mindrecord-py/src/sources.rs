//! The loader's sources for files of other formats.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use mindrecord::DType;
use mindrecord_convert::sources::{
    CifarSource, CsvSource, FeatureColumn, FeatureKind, ImageFolderSource, MnistSource, TfRecordSource,
};
use mindrecord_convert::{CifarKind, Split};
use mindrecord_loader::Error;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::call;
use crate::interpreter::attach;
use crate::plan::Source;

fn open<S: mindrecord_loader::Source + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> mindrecord_convert::Result<S> + Send,
) -> PyResult<Source> {
    call(py, || work().map_err(Error::from)).map(|source| Source(Arc::new(source)))
}

/// `None` for `string`.
fn dtype(name: &str) -> PyResult<Option<DType>> {
    let unknown = || PyValueError::new_err(format!("{name:?} is not a type"));
    (name != "string").then(|| DType::from_name(name).ok_or_else(unknown)).transpose()
}

#[pyfunction]
fn open_cifar(py: Python<'_>, folder: PathBuf, classes: u8, usage: String) -> PyResult<Source> {
    let kind = if classes == 100 { CifarKind::Hundred } else { CifarKind::Ten };
    open(py, || CifarSource::open(folder, kind, Split::from_name(&usage)))
}

#[pyfunction]
fn open_mnist(py: Python<'_>, folder: PathBuf, usage: String) -> PyResult<Source> {
    open(py, || MnistSource::open(folder, Split::from_name(&usage)))
}

#[pyfunction]
fn open_csv(
    py: Python<'_>,
    paths: Vec<PathBuf>,
    delimiter: u8,
    names: Option<Vec<String>>,
    types: Vec<String>,
) -> PyResult<Source> {
    let types = types.iter().map(|name| dtype(name)).collect::<PyResult<_>>()?;
    open(py, || CsvSource::open(&paths, delimiter, names, types))
}

/// Each column is a name, a type or `None` for the stored one, and a shape. With none, all features are read.
#[pyfunction]
fn open_tfrecord(
    py: Python<'_>,
    paths: Vec<PathBuf>,
    columns: Vec<(String, Option<String>, Vec<i64>)>,
) -> PyResult<Source> {
    let column = |(name, kind, shape): (String, Option<String>, _)| {
        let kind = match kind {
            None => FeatureKind::Stored,
            Some(kind) => dtype(&kind)?.map_or(FeatureKind::Text, FeatureKind::Number),
        };
        Ok(FeatureColumn { name, kind, shape })
    };
    let columns: Vec<_> = columns.into_iter().map(column).collect::<PyResult<_>>()?;
    open(py, || TfRecordSource::open(&paths, Some(columns)))
}

/// Returns the source, and the label of each class.
#[pyfunction]
fn open_images(
    py: Python<'_>,
    folder: PathBuf,
    extensions: Option<Vec<String>>,
    labels: Option<BTreeMap<String, i32>>,
    decrypt: Option<Py<PyAny>>,
) -> PyResult<(Source, BTreeMap<String, i32>)> {
    let mut classes = BTreeMap::new();
    let source = open(py, || {
        let source = ImageFolderSource::open(folder, extensions.as_deref(), labels.as_ref())?;
        classes.clone_from(source.classes());
        let Some(decrypt) = decrypt else { return Ok(source) };
        Ok(source.load_with(move |path| {
            let load = |py: Python<'_>| -> PyResult<Vec<u8>> {
                Ok(decrypt.bind(py).call1((path.as_os_str(),))?.cast::<PyBytes>()?.as_bytes().to_vec())
            };
            Ok(attach(load)?)
        }))
    })?;
    Ok((source, classes))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(open_cifar, module)?)?;
    module.add_function(wrap_pyfunction!(open_mnist, module)?)?;
    module.add_function(wrap_pyfunction!(open_csv, module)?)?;
    module.add_function(wrap_pyfunction!(open_tfrecord, module)?)?;
    module.add_function(wrap_pyfunction!(open_images, module)?)
}
