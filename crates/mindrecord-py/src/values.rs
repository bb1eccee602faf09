//! A field's value to and from Python.

use mindrecord::{Array, Cell, Records, Schema, Value};
use mindrecord_loader::Kind;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyString};
use smallvec::SmallVec;

use crate::errors::Raise;
use crate::helpers::helpers;
use crate::ndarray;

/// Whether an object is of one of the types that [`borrow`] takes.
pub fn is_usual(object: &Bound<'_, PyAny>) -> bool {
    // SAFETY: the value is dropped at once.
    unsafe { borrow(object) }.is_some()
}

/// The value of an object of one of the usual types. It runs no Python code unless it returns `None`.
///
/// # Safety
/// As for [`ndarray::contents`].
#[inline]
pub unsafe fn borrow<'a>(object: &'a Bound<'_, PyAny>) -> Option<Value<'a>> {
    // SAFETY: the caller has promised the same.
    if let Some((Kind::Number(dtype), shape, bytes)) = unsafe { ndarray::contents(object) } {
        Array::from_bytes(dtype, shape, bytes).ok().map(Value::Array)
    } else if let Ok(number) = object.cast_exact::<PyInt>() {
        number.extract().ok().map(Value::Int)
    } else if let Ok(bytes) = object.cast_exact::<PyBytes>() {
        Some(bytes.as_bytes().into())
    } else if let Ok(text) = object.cast_exact::<PyString>() {
        text.to_cow().ok().map(Value::Str)
    } else if let Ok(number) = object.cast_exact::<PyFloat>() {
        Some(Value::Float(number.value()))
    } else {
        object.cast_exact::<PyBool>().ok().map(|truth| Value::Bool(truth.is_true()))
    }
}

/// An equal object that [`borrow`] takes. Raises `ValueError` with the reason if there is none.
pub fn make_usual<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    helpers()?.as_field_value.bind(object.py()).call1((object,))
}

/// Makes the dictionaries of one schema's rows.
pub struct RowMaker {
    /// Numbers and strings first, as MindSpore orders them.
    keys: Vec<(usize, Py<PyString>)>,
}

impl RowMaker {
    pub fn new(py: Python<'_>, schema: &Schema) -> Self {
        let mut fields: Vec<_> = schema.fields().iter().enumerate().collect();
        fields.sort_by_key(|(_, field)| !field.kind().is_scalar());
        Self {
            keys: fields
                .iter()
                .map(|(position, field)| (*position, PyString::intern(py, field.name()).unbind()))
                .collect(),
        }
    }

    pub fn make<'py>(&self, py: Python<'py>, records: &Records, row: usize) -> PyResult<Bound<'py, PyDict>> {
        let mut cells: SmallVec<[Cell<'_>; 8]> = SmallVec::from_elem(Cell::Bool(false), self.keys.len());
        records.decode(row, |position, cell| cells[position] = cell).map_err(Raise::raise)?;
        let dict = PyDict::new(py);
        for (position, key) in &self.keys {
            dict.set_item(key, object(py, records, row, cells[*position])?)?;
        }
        Ok(dict)
    }
}

#[inline]
fn object<'py>(py: Python<'py>, records: &Records, row: usize, cell: Cell<'_>) -> PyResult<Bound<'py, PyAny>> {
    Ok(match cell {
        Cell::Bool(value) => PyBool::new(py, value).to_owned().into_any(),
        Cell::Int(value) => PyInt::new(py, value).into_any(),
        Cell::Float(value) => PyFloat::new(py, value).into_any(),
        Cell::Str(text) => PyString::new(py, text).into_any(),
        Cell::Bytes(bytes) => PyBytes::new(py, bytes).into_any(),
        Cell::Array(array) => {
            let shape = array.shape();
            let filled = ndarray::filled(py, array.dtype(), &shape, |out| {
                records.unpack(row, &array, out).map_err(Raise::raise)
            })?;
            if shape.is_empty() { filled.call_method0("item")? } else { filled }
        }
    })
}
