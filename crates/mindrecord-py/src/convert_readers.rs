//! The readers behind the converters whose schema is fixed, which write through `FileWriter`.

use std::ffi::OsString;
use std::path::PathBuf;

use jpeg_encoder::{ChromaSubsamplingMethod, ColorType, Encoder, SamplingFactor};
use mindrecord::DType;
use mindrecord_convert::{Feature, TfRecordReader};
use mindrecord_loader::Error;
use mindrecord_transforms::{Column, Tensor, check_image};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};

use crate::errors::{Raise, call};
use crate::ndarray;
use crate::plan::Source;
use crate::shared::Shared;

/// MindSpore encodes with OpenCV's defaults, which are this quality and 4:2:0.
const JPEG_QUALITY: u8 = 95;

fn to_jpeg(image: Tensor<'_>) -> Result<Vec<u8>, Error> {
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, JPEG_QUALITY);
    encoder.set_sampling_factor(SamplingFactor::R_4_2_0);
    encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
    let color = if image.shape[2] == 1 { ColorType::Luma } else { ColorType::Rgb };
    let encoded = encoder.encode(image.bytes, image.shape[1] as u16, image.shape[0] as u16, color);
    encoded.map(|()| file).map_err(|error| Error::Source(error.into()))
}

/// The rows of CIFAR or MNIST in a range, each as a JPEG file and its labels.
#[pyfunction]
pub fn jpeg_rows(py: Python<'_>, source: &Source, start: u64, stop: u64) -> PyResult<Vec<(Vec<u8>, Vec<u32>)>> {
    let rows: Vec<_> = (start..stop.min(source.0.files().iter().sum())).collect();
    call(py, || -> Result<_, Error> {
        let mut columns: Vec<_> = source.0.columns().iter().map(|_| Column::with_capacity(rows.len())).collect();
        source.0.read(&rows, &rows, &mut columns)?;
        let labels =
            |row| columns[1..].iter().filter_map(|column| Some(column.get(row).elements::<u32>()?[0])).collect();
        (0..rows.len()).map(|row| Ok((to_jpeg(columns[0].get(row))?, labels(row)))).collect()
    })
}

/// The images in a folder and below it, and the other files.
#[pyfunction]
pub fn list_images(py: Python<'_>, folder: PathBuf) -> PyResult<(Vec<OsString>, Vec<OsString>)> {
    let (images, others) = call(py, || mindrecord_convert::list_images(folder))?;
    let names = |paths: Vec<PathBuf>| paths.into_iter().map(Into::into).collect();
    Ok((names(images), names(others)))
}

/// Why `Decode` would refuse an image file, if it would.
#[pyfunction]
pub fn image_fault(py: Python<'_>, file: &[u8]) -> PyResult<Option<String>> {
    call(py, || Ok::<_, Error>(check_image(file).err().map(|cause| cause.to_string())))
}

/// Yields each example of a TFRecord file as a dict of arrays and of lists of bytes.
#[pyclass(frozen, module = "mindrecord._native")]
pub struct Examples(Shared<TfRecordReader>);

#[pymethods]
impl Examples {
    #[new]
    fn new(path: PathBuf) -> PyResult<Self> {
        TfRecordReader::open(path).map(|reader| Self(Shared::new("reader", reader))).map_err(Raise::raise)
    }

    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        let mut reader = self.0.lock(py)?;
        let Some(example) = reader.read().map_err(Raise::raise)? else { return Ok(None) };
        let array = |dtype: DType, bytes: &[u8]| {
            ndarray::filled(py, dtype, &[bytes.len() / dtype.size()], |out| {
                out.copy_from_slice(bytes);
                Ok(())
            })
        };
        let features = PyDict::new(py);
        for (name, feature) in example {
            let values = match feature {
                Feature::Empty => PyList::empty(py).into_any(),
                Feature::Bytes(values) => {
                    PyList::new(py, values.iter().map(|bytes| PyBytes::new(py, bytes)))?.into_any()
                }
                Feature::Floats(values) => array(DType::Float32, mindrecord::Array::new(&values).bytes())?,
                Feature::Integers(values) => array(DType::Int64, mindrecord::Array::new(&values).bytes())?,
            };
            features.set_item(name, values)?;
        }
        Ok(Some(features))
    }
}
