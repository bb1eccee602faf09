//! The loader's sources for files of other formats.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use mindrecord::DType;
use mindrecord_convert::sources::{
    CifarSource, CsvSource, FeatureColumn, FeatureKind, ImageFolderSource, MnistSource, TfRecordSource,
};
use mindrecord_convert::{CifarKind, Split};
use mindrecord_loader::{Error, Source};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::convert_readers::jpeg_rows;
use crate::errors::call;

#[pyclass(frozen, module = "mindrecord._native")]
pub struct FileSource(pub Arc<dyn Source>);

fn open<S: Source + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> mindrecord_convert::Result<S> + Send,
) -> PyResult<FileSource> {
    call(py, || work().map_err(Error::from)).map(|source| FileSource(Arc::new(source)))
}

/// `None` for `string`.
fn dtype(name: &str) -> PyResult<Option<DType>> {
    let unknown = || PyValueError::new_err(format!("{name:?} is not a type"));
    (name != "string").then(|| DType::from_name(name).ok_or_else(unknown)).transpose()
}

#[pymethods]
impl FileSource {
    #[staticmethod]
    fn cifar(py: Python<'_>, folder: PathBuf, classes: u8, usage: String) -> PyResult<Self> {
        let kind = if classes == 100 { CifarKind::Hundred } else { CifarKind::Ten };
        open(py, || CifarSource::open(folder, kind, Split::from_name(&usage)))
    }

    #[staticmethod]
    fn mnist(py: Python<'_>, folder: PathBuf, usage: String) -> PyResult<Self> {
        open(py, || MnistSource::open(folder, Split::from_name(&usage)))
    }

    #[staticmethod]
    fn csv(
        py: Python<'_>,
        paths: Vec<PathBuf>,
        delimiter: u8,
        names: Option<Vec<String>>,
        types: Vec<String>,
    ) -> PyResult<Self> {
        let types = types.iter().map(|name| dtype(name)).collect::<PyResult<_>>()?;
        open(py, || CsvSource::open(&paths, delimiter, names, types))
    }

    /// Each column is a name, a type or `None` for the stored one, and a shape. With none, all features are read.
    #[staticmethod]
    fn tfrecord(
        py: Python<'_>,
        paths: Vec<PathBuf>,
        columns: Vec<(String, Option<String>, Vec<i64>)>,
    ) -> PyResult<Self> {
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
    #[staticmethod]
    fn images(
        py: Python<'_>,
        folder: PathBuf,
        extensions: Option<Vec<String>>,
        labels: Option<BTreeMap<String, i32>>,
        decrypt: Option<Py<PyAny>>,
    ) -> PyResult<(Self, BTreeMap<String, i32>)> {
        let mut classes = BTreeMap::new();
        let source = open(py, || {
            let source = ImageFolderSource::open(folder, extensions.as_deref(), labels.as_ref())?;
            classes.clone_from(source.classes());
            let Some(decrypt) = decrypt else { return Ok(source) };
            Ok(source.load_with(move |path| {
                let load = |py: Python<'_>| -> PyResult<Vec<u8>> {
                    Ok(decrypt.bind(py).call1((path.as_os_str(),))?.cast::<PyBytes>()?.as_bytes().to_vec())
                };
                Ok(Python::attach(load)?)
            }))
        })?;
        Ok((source, classes))
    }

    fn __len__(&self) -> usize {
        self.0.files().iter().sum::<u64>() as usize
    }

    /// For CIFAR and MNIST: the rows in a range, each as a JPEG file and its labels.
    fn jpeg_rows(&self, py: Python<'_>, start: u64, stop: u64) -> PyResult<Vec<(Vec<u8>, Vec<u32>)>> {
        let rows: Vec<_> = (start..stop.min(self.__len__() as u64)).collect();
        call(py, || jpeg_rows(self.0.as_ref(), &rows))
    }
}
