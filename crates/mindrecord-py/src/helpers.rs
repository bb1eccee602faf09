//! What the package hands to this module when it is imported, so that imports go one way.

use std::sync::OnceLock;

use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;

/// A dict of these keys.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Helpers {
    pub warn: Py<PyAny>,
    pub as_field_value: Py<PyAny>,
    pub as_tensor: Py<PyAny>,
    pub collate: Py<PyAny>,
    pub memory_error: Py<PyAny>,
    pub undecodable: Py<PyAny>,
    /// The type of the arrays whose memory a column may take over.
    pub lease: Py<PyAny>,
}

static HELPERS: OnceLock<Helpers> = OnceLock::new();

#[pyfunction]
pub fn set_helpers(helpers: Helpers) {
    HELPERS.get_or_init(|| helpers);
}

pub fn helpers() -> PyResult<&'static Helpers> {
    HELPERS.get().ok_or_else(|| PyImportError::new_err("import mindrecord, and not its extension module alone"))
}
