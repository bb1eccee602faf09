//! Keys, and ciphers written in Python.

use std::io;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::interpreter::attach;

#[pyclass(frozen, module = "mindrecord._native")]
pub struct Encryption(pub mindrecord::Encryption);

#[pymethods]
impl Encryption {
    #[new]
    fn new(key: String) -> PyResult<Self> {
        mindrecord::Encryption::new(&key).map(Self).map_err(|error| PyValueError::new_err(error.to_string()))
    }

    /// Each function takes the bytes of a whole file and returns them changed.
    #[staticmethod]
    fn custom(encrypt: Py<PyAny>, decrypt: Py<PyAny>) -> Self {
        Self(mindrecord::Encryption::custom(Arc::new(Functions { encrypt, decrypt })))
    }
}

struct Functions {
    encrypt: Py<PyAny>,
    decrypt: Py<PyAny>,
}

fn run(function: &Py<PyAny>, bytes: &[u8]) -> io::Result<Vec<u8>> {
    let call = |py: Python<'_>| -> PyResult<Vec<u8>> {
        Ok(function.bind(py).call1((PyBytes::new(py, bytes),))?.cast::<PyBytes>()?.as_bytes().to_vec())
    };
    attach(call).map_err(io::Error::other)
}

impl mindrecord::Cipher for Functions {
    fn encrypt(&self, plain: &[u8]) -> io::Result<Vec<u8>> {
        run(&self.encrypt, plain)
    }

    fn decrypt(&self, encrypted: &[u8]) -> io::Result<Vec<u8>> {
        run(&self.decrypt, encrypted)
    }
}
