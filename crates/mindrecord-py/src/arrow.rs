//! Arrow's stream protocol, in both directions.

use std::ffi::CStr;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use mindrecord_convert::ArrowBatches;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::reader::Reader;

const STREAM: &CStr = c"arrow_array_stream";

/// A stream that nobody takes is released when its capsule drops it.
#[pyfunction]
pub fn arrow_stream<'py>(py: Python<'py>, reader: &Reader) -> PyResult<Bound<'py, PyCapsule>> {
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(ArrowBatches::new(&reader.inner))), STREAM)
}

/// Moves the stream out of a capsule.
pub fn take_stream(capsule: &Bound<'_, PyCapsule>) -> PyResult<RecordBatchStreamReader> {
    let stream = capsule.pointer_checked(Some(STREAM))?.cast();
    // SAFETY: by the protocol, a capsule of this name holds an `ArrowArrayStream`, which its consumer may move out.
    unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr()) }
        .map_err(|error| PyValueError::new_err(format!("the Arrow stream is not one of record batches: {error}")))
}
