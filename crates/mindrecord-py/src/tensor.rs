//! The loader's columns to and from NumPy.

use std::sync::Arc;

use mindrecord::DType;
use mindrecord_loader::{Column, Kind, Object, Tensor};
use numpy::PyArrayDescr;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyType};

use crate::helpers::helpers;
use crate::ndarray;

/// The base of every array that is made from one column.
#[pyclass(frozen, module = "mindrecord._native")]
struct Memory(Column);

/// A column that has been handed to Python. Its tensors become arrays without a copy.
pub struct Arrays {
    memory: Py<Memory>,
    address: usize,
    last_descriptor: Option<(Kind, Py<PyArrayDescr>)>,
}

impl Arrays {
    pub fn new(py: Python<'_>, mut column: Column) -> PyResult<Self> {
        let address = column.as_mut_ptr().expose_provenance();
        Ok(Self { memory: Py::new(py, Memory(column))?, address, last_descriptor: None })
    }

    /// The tensor of one row. Arrays of numbers are of `subclass`, which must derive from `ndarray`.
    pub fn get<'py>(
        &mut self,
        py: Python<'py>,
        row: usize,
        subclass: Option<&Bound<'py, PyType>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let column = &self.memory.get().0;
        let (kind, shape, offset) = column.layout(row);
        match kind {
            Kind::Object => return objects(py, column.get(row)),
            // NumPy's own empty strings have a character of padding.
            Kind::Text(0) => return py.import("numpy")?.call_method1("zeros", (shape, "U1")),
            _ => {}
        }
        let descriptor = match &self.last_descriptor {
            Some((last, descriptor)) if *last == kind => descriptor,
            _ => &self.last_descriptor.insert((kind, ndarray::descriptor(py, kind)?.unbind())).1,
        };
        let (data, owner) = (std::ptr::with_exposed_provenance_mut(self.address + offset), self.memory.bind(py));
        let subclass = subclass.filter(|_| matches!(kind, Kind::Number(_)));
        // SAFETY: the column has this tensor at this offset, aligned. Its memory never moves, and Rust leaves it alone.
        unsafe { ndarray::view(descriptor.bind(py).clone(), subclass, shape, data, owner.clone().into_any()) }
    }
}

fn objects<'py>(py: Python<'py>, tensor: Tensor<'_>) -> PyResult<Bound<'py, PyAny>> {
    let bound =
        |object: &Object| object.downcast_ref::<Py<PyAny>>().map_or_else(|| py.None(), |object| object.clone_ref(py));
    match tensor.objects {
        [object] if tensor.shape.is_empty() => Ok(bound(object).into_bound(py)),
        all => helpers()?.collate.bind(py).call1((PyList::new(py, all.iter().map(bound))?, tensor.shape)),
    }
}

/// Adds a Python value to a column: an array or whatever makes one, a string, bytes, or a dictionary as it is.
pub fn push(column: &mut Column, value: &Bound<'_, PyAny>) -> PyResult<()> {
    if push_in_place(column, value)?
        || push_plain(column, value)?
        || push_plain(column, &helpers()?.as_tensor.bind(value.py()).call1((value,))?)?
    {
        return Ok(());
    }
    Err(PyTypeError::new_err(format!(
        "a {} cannot be a column's value; give numbers, strings or bytes",
        value.get_type().name()?
    )))
}

/// Shared memory that a worker process has filled, and will leave alone until `_owner` is collected.
struct Lease {
    _owner: Py<PyAny>,
    address: usize,
    length: usize,
}

impl Lease {
    /// Takes the memory that `value` starts, if a channel has lent it to the engine and nobody has taken it yet.
    fn take(value: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        let found = ndarray::addresses(value).map(|[_, data]| data).zip(ndarray::base(value));
        let Some((address, owner)) = found else { return Ok(None) };
        let is_for_engine = pyo3::intern!(value.py(), "is_for_engine");
        if !owner.get_type().is(&helpers()?.lease)
            || ndarray::data_pointer(owner.cast()?).cast_const() != address
            || !owner.getattr(is_for_engine)?.is_truthy()?
        {
            return Ok(None);
        }
        owner.setattr(is_for_engine, false)?;
        Ok(Some(Self { address: address.expose_provenance(), length: owner.len()?, _owner: owner.unbind() }))
    }
}

impl mindrecord_transforms::Memory for Lease {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the owner keeps this much mapped. The views of memory that is lent to the engine go to `push` alone,
        // so no Python code writes through them.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(self.address), self.length) }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above. It is writable, and `take` gives it out only once.
        unsafe { std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(self.address), self.length) }
    }
}

/// Adds an array that lies in a lease without copying it, if the column's tensors so far lie just before it.
fn push_in_place(column: &mut Column, value: &Bound<'_, PyAny>) -> PyResult<bool> {
    if column.is_empty()
        && let Some(lease) = Lease::take(value)?
    {
        column.borrow_from(Box::new(lease));
    }
    Ok(column.is_borrowing()
        // SAFETY: adopting only compares the address and copies the shape.
        && unsafe { ndarray::contents(value) }
            .is_some_and(|(kind, shape, bytes)| column.adopt(Tensor { kind, shape, bytes, objects: &[] })))
}

fn push_plain(column: &mut Column, value: &Bound<'_, PyAny>) -> PyResult<bool> {
    // SAFETY: the bytes are copied at once, by code that calls no Python.
    if let Some((kind, shape, bytes)) = unsafe { ndarray::contents(value) } {
        // One string is as long as its text: NumPy gives even an empty one a character of padding.
        let padding = || bytes.rchunks_exact(4).take_while(|character| *character == [0; 4]).count();
        let kind = match kind {
            Kind::Text(width) if shape.is_empty() => Kind::Text(width - padding()),
            other => other,
        };
        let target = column.push(kind, shape);
        target.copy_from_slice(&bytes[..target.len()]);
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        column.push(Kind::Bytes(bytes.as_bytes().len()), &[]).copy_from_slice(bytes.as_bytes());
    } else if let Ok(text) = value.cast::<PyString>() {
        column.push_text(&text.to_cow()?);
    } else if let Some(number) =
        value.cast_exact::<pyo3::types::PyInt>().ok().and_then(|number| number.extract::<i64>().ok())
    {
        column.push(DType::Int64, &[]).copy_from_slice(&number.to_ne_bytes());
    } else if value.is_instance_of::<PyDict>() {
        let objects: [Object; 1] = [Arc::new(value.clone().unbind())];
        column.push_copy(Tensor { kind: Kind::Object, shape: &[], bytes: &[], objects: &objects });
    } else {
        return Ok(false);
    }
    Ok(true)
}
