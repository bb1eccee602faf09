//! Editing, splitting, merging and comparing datasets.

use std::path::PathBuf;

use mindrecord::{Error, Part, ReadOptions, Schema, SplitOptions, Table};
use mindrecord_convert::{Conversion, ConvertOptions, RowSpool, load_table};
use pyo3::exceptions::{PyFileNotFoundError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCapsule, PyDict};

use crate::convert::{arguments, collect};
use crate::errors::{Raise, call, discard, warn};
use crate::reader::Reader;
use crate::shared::Shared;
use crate::writer::WriteOptions;
use crate::{arrow, progress};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Editor>()?;
    module.add_class::<TableLoader>()?;
    module.add_function(wrap_pyfunction!(split, module)?)?;
    module.add_function(wrap_pyfunction!(merge, module)?)?;
    module.add_function(wrap_pyfunction!(diff, module)?)
}

/// MindSpore has none of these calls, so their errors need not all be `RuntimeError`.
struct Refusal(Error);

impl Raise for Refusal {
    fn raise(self) -> PyErr {
        match self.0 {
            Error::Table { .. } | Error::Usage(_) | Error::Schema(_) => PyValueError::new_err(self.0.to_string()),
            Error::NotFound { .. } => PyFileNotFoundError::new_err(self.0.to_string()),
            other => other.raise(),
        }
    }
}

fn run<T: Send>(py: Python<'_>, work: impl FnOnce() -> mindrecord::Result<T> + Send) -> PyResult<T> {
    call(py, || work().map_err(Refusal))
}

fn bar(verb: &'static str) -> impl FnMut(u64, u64) + Send {
    let mut bar = progress::rows_bar(verb);
    move |rows, total| bar(rows, Some(total))
}

/// Takes what a `Converter` does, and keeps it for an [`Editor`].
#[pyclass(frozen, module = "mindrecord._native")]
pub struct TableLoader {
    dataset: Schema,
    options: ConvertOptions,
    /// With the notices, which hold only if the editor takes it.
    table: Shared<(Table, Vec<String>)>,
}

impl TableLoader {
    fn spool(&self) -> RowSpool {
        RowSpool::new(std::env::temp_dir().join("table"), &self.options)
    }

    /// Returns the number of rows.
    fn load(
        &self,
        py: Python<'_>,
        work: impl FnOnce() -> mindrecord_convert::Result<(Table, Vec<String>)> + Send,
    ) -> PyResult<usize> {
        let (table, notices) = call(py, work)?;
        let rows = table.rows.len();
        *self.table.lock(py)? = (table, notices);
        Ok(rows)
    }

    fn take(&self, py: Python<'_>) -> PyResult<(Table, Vec<String>)> {
        Ok(std::mem::take(&mut *self.table.lock(py)?))
    }
}

#[pymethods]
impl TableLoader {
    fn write_dicts(&self, dicts: &Bound<'_, PyAny>, as_columns: bool, simplify: &Bound<'_, PyAny>) -> PyResult<usize> {
        let spool = collect(self.spool(), dicts, as_columns, simplify)?;
        self.load(dicts.py(), || Ok(Conversion::of_rows(spool, &self.options)?.load()?.into_table("data".into())))
    }

    fn write_stream(&self, capsule: &Bound<'_, PyCapsule>) -> PyResult<usize> {
        let batches = arrow::take_stream(capsule)?;
        let load =
            || Ok(Conversion::of_batches(batches, self.spool(), &self.options)?.load()?.into_table("data".into()));
        self.load(capsule.py(), load)
    }

    fn write_files(&self, py: Python<'_>, sources: Vec<PathBuf>) -> PyResult<usize> {
        self.load(py, || load_table(&sources, &self.dataset, &self.options))
    }
}

#[pyclass(frozen, module = "mindrecord._native")]
pub struct Editor {
    inner: Shared<Option<mindrecord::Editor>>,
    options: mindrecord::WriteOptions,
}

fn ended() -> PyErr {
    PyRuntimeError::new_err("this edit has been committed or discarded; start another")
}

impl Editor {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut mindrecord::Editor) -> mindrecord::Result<T> + Send,
    ) -> PyResult<T> {
        let mut inner = self.inner.lock(py)?;
        let editor = inner.as_mut().ok_or_else(ended)?;
        run(py, || work(editor))
    }

    fn schema(&self, py: Python<'_>) -> PyResult<Schema> {
        self.with(py, |editor| Ok(editor.reader().schema().clone()))
    }
}

#[pymethods]
impl Editor {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, options: &WriteOptions, dry_run: bool) -> PyResult<Self> {
        let open = if dry_run { mindrecord::Editor::dry_run } else { mindrecord::Editor::open };
        let editor = run(py, || open(path, &options.0))?;
        warn(py, editor.reader().warnings())?;
        Ok(Self { inner: Shared::new("edit", Some(editor)), options: options.0.clone() })
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        self.with(py, |editor| Ok(editor.reader().len() as usize))
    }

    /// `keywords` are those of `mindrecord.write`.
    fn loader(&self, keywords: &Bound<'_, PyDict>) -> PyResult<TableLoader> {
        let dataset = self.schema(keywords.py())?;
        let mut read = ReadOptions::default();
        read.encryption = self.options.encryption.clone();
        let mut options = arguments(keywords)?.into_options(read, self.options.clone()).map_err(Raise::raise)?;
        options.expect_fields_of(&dataset);
        Ok(TableLoader { dataset, options, table: Shared::new("table", Default::default()) })
    }

    fn set(&self, py: Python<'_>, table: &TableLoader, on: Vec<String>) -> PyResult<()> {
        let (table, notices) = table.take(py)?;
        self.with(py, |editor| editor.set(table, &on))?;
        warn(py, &notices)
    }

    /// With `is_broadcast`, the table's one row is for all of these.
    fn set_rows(&self, py: Python<'_>, table: &TableLoader, rows: Vec<u64>, is_broadcast: bool) -> PyResult<()> {
        let (table, notices) = table.take(py)?;
        let set = if is_broadcast { mindrecord::Editor::fill_rows } else { mindrecord::Editor::set_rows };
        self.with(py, |editor| set(editor, table, &rows))?;
        warn(py, &notices)
    }

    fn rows_where(&self, py: Python<'_>, condition: String) -> PyResult<Vec<u64>> {
        self.with(py, |editor| editor.rows_where(&condition))
    }

    fn delete(&self, py: Python<'_>, rows: Vec<u64>) -> PyResult<()> {
        self.with(py, |editor| editor.delete(&rows))
    }

    fn delete_where(&self, py: Python<'_>, condition: String) -> PyResult<()> {
        self.with(py, |editor| editor.delete_where(&condition))
    }

    fn delete_listed(&self, py: Python<'_>, table: &TableLoader, on: Vec<String>, all_matches: bool) -> PyResult<()> {
        let (table, _) = table.take(py)?;
        self.with(py, |editor| editor.delete_listed(table, &on, all_matches))
    }

    fn drop(&self, py: Python<'_>, columns: Vec<String>) -> PyResult<()> {
        self.with(py, |editor| editor.drop_columns(&columns))
    }

    fn undo(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, mindrecord::Editor::undo)
    }

    fn purge(&self, py: Python<'_>) -> PyResult<()> {
        self.inner.lock(py)?.as_mut().ok_or_else(ended).map(mindrecord::Editor::purge)
    }

    fn commit<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let editor = self.inner.lock(py)?.take().ok_or_else(ended)?;
        let edited = run(py, || editor.commit(bar("Editing")))?;
        warn(py, &edited.warnings)?;
        let edit = edited.edit;
        let report = PyDict::new(py);
        report.set_item("rows", edited.rows)?;
        report.set_item("changed_rows", edit.changed_rows)?;
        report.set_item(
            "changed_values",
            edit.changed_columns.into_iter().zip(edited.changed_values).into_py_dict(py)?,
        )?;
        report.set_item("added_columns", edit.added_columns)?;
        report.set_item("deleted_rows", edit.deleted_rows)?;
        report.set_item("dropped_columns", edit.dropped_columns)?;
        report.set_item("can_be_undone", edit.is_undoable)?;
        report.set_item("holds_earlier_values", edited.holds_earlier_values)?;
        report.set_item("rewritten", edited.rewritten.iter().map(|path| path.as_os_str()).collect::<Vec<_>>())?;
        Ok(report)
    }

    fn discard(&self, py: Python<'_>) -> PyResult<()> {
        discard(py, self.inner.lock(py)?.take());
        Ok(())
    }
}

/// Returns the rows of each part.
#[pyfunction]
fn split(
    py: Python<'_>,
    source: &Reader,
    parts: Vec<(PathBuf, f64)>,
    on: Vec<String>,
    stratify: Option<String>,
    seed: u64,
    write: &WriteOptions,
) -> PyResult<Vec<u64>> {
    let parts: Vec<_> = parts.into_iter().map(|(path, share)| Part { path, share }).collect();
    let how = SplitOptions { on, stratify, seed };
    let split = run(py, || mindrecord::split(&source.inner, &parts, &how, &write.0, bar("Splitting")))?;
    split.parts.iter().map(|part| warn(py, &part.warnings).map(|()| part.rows)).collect()
}

#[pyfunction]
fn merge(py: Python<'_>, sources: Vec<PathBuf>, target: PathBuf, write: &WriteOptions) -> PyResult<u64> {
    let mut read = ReadOptions::default();
    read.encryption = write.0.encryption.clone();
    read.storage = write.0.storage.clone();
    let merged = run(py, || mindrecord::merge(&sources, &read, target, &write.0, bar("Merging")))?;
    warn(py, &merged.warnings).map(|()| merged.rows)
}

#[pyfunction]
fn diff<'py>(py: Python<'py>, old: &Reader, new: &Reader, on: Vec<String>) -> PyResult<Bound<'py, PyDict>> {
    let found = run(py, || mindrecord::diff(&old.inner, &new.inner, &on, bar("Comparing")))?;
    let names = |columns: &[usize]| columns.iter().map(|&column| &found.compared_columns[column]).collect::<Vec<_>>();
    let changed: Vec<_> = found.changed_rows.iter().map(|row| (row.old, row.new, names(&row.columns))).collect();
    let report = PyDict::new(py);
    report.set_item("added_columns", &found.added_columns)?;
    report.set_item("removed_columns", &found.removed_columns)?;
    report.set_item("retyped_columns", &found.retyped_columns)?;
    report.set_item("added", &found.added_rows)?;
    report.set_item("removed", &found.removed_rows)?;
    report.set_item("changed", changed)?;
    report.set_item("is_reordered", found.is_reordered)?;
    Ok(report)
}
