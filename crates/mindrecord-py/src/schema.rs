//! Schemas.

use mindrecord::{Field, FieldType};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

#[pyclass(frozen, module = "mindrecord._native")]
pub struct Schema(pub mindrecord::Schema);

fn invalid(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

#[pymethods]
impl Schema {
    /// `fields` has each field's name, type and shape.
    #[new]
    fn new(fields: Vec<(String, String, Option<Vec<i64>>)>, description: String) -> PyResult<Self> {
        let field = |(name, kind, shape): (String, String, _)| match FieldType::parse(&kind, shape) {
            Ok(kind) => Ok(Field::new(name, kind)),
            Err(error) => Err(invalid(format!("field {name:?}: {error}"))),
        };
        let fields = fields.into_iter().map(field).collect::<PyResult<Vec<_>>>()?;
        Ok(Self(mindrecord::Schema::new(fields).map_err(invalid)?.with_description(description)))
    }

    fn with_index(&self, names: Vec<String>) -> PyResult<Self> {
        self.0.clone().with_index(&names).map(Self).map_err(invalid)
    }

    /// In the form that `add_schema` takes.
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let fields = PyDict::new(py);
        for field in self.0.fields() {
            let entry = PyDict::new(py);
            field.kind().shape().map(|shape| entry.set_item("shape", shape)).transpose()?;
            entry.set_item("type", field.kind().name())?;
            fields.set_item(field.name(), entry)?;
        }
        Ok(fields)
    }

    fn index(&self) -> Vec<&str> {
        self.0.index().map(Field::name).collect()
    }

    /// The stored name and the class names of a field.
    fn details(&self, name: String) -> PyResult<(&str, &[String])> {
        let field = &self.0.fields()[self.0.require(&name).map_err(invalid)?];
        Ok((field.stored_name(), field.classes()))
    }
}
