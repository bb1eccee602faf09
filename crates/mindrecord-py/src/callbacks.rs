//! Python functions and generators as stages and sources of the loader.
//!
//! Each Python callable here takes a list of rows, a list of seeds and the worker to which they were dealt, if any. It
//! returns an iterator of rows. A row is copied before the next is asked for, so users' code may reuse its arrays.

use mindrecord_loader::{
    Call, Cause, Column, Error, Function, Result, RowError, Source, Stream, StreamReader, dealt_worker,
};
use mindrecord_transforms::Undecodable;
use numpy::{PyArray1, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList, PyTuple};

use crate::helpers::helpers;
use crate::interpreter::attach;
use crate::tensor::{self, Arrays};

/// Adds rows to `columns`, counting them in `done`.
fn drain(rows: &Bound<'_, PyIterator>, columns: &mut [Column], done: &mut usize) -> PyResult<()> {
    for row in rows.clone() {
        let row = row?.cast_into::<PyTuple>()?;
        if row.len() != columns.len() {
            return Err(PyValueError::new_err(format!(
                "it gave {} values for {} columns; name a column for each",
                row.len(),
                columns.len()
            )));
        }
        columns.iter_mut().zip(row).try_for_each(|(column, value)| tensor::push(column, &value))?;
        *done += 1;
    }
    Ok(())
}

/// A mapped function, a filter's predicate or a function of a batch.
pub struct Mapped {
    pub name: String,
    pub run: Py<PyAny>,
}

impl Mapped {
    fn rows(&self, py: Python<'_>, inputs: Vec<Column>, call: &Call<'_>, done: &mut usize) -> PyResult<Vec<Column>> {
        let mut lists = Vec::new();
        for column in inputs {
            let rows = column.len();
            let mut arrays = Arrays::new(py, column)?;
            lists.push((0..rows).map(|row| arrays.get(py, row, None)).collect::<PyResult<Vec<_>>>()?);
        }
        let mut outputs: Vec<Column> = (0..call.outputs).map(|_| Column::with_capacity(call.seeds.len())).collect();
        let Some(batch) = call.batch else {
            let rows = (0..call.seeds.len()).map(|row| PyTuple::new(py, lists.iter().map(|list| &list[row])));
            let made = self
                .run
                .bind(py)
                .call1((rows.collect::<PyResult<Vec<_>>>()?, call.seeds, dealt_worker()))?
                .try_iter()?;
            return drain(&made, &mut outputs, done).map(|()| outputs);
        };
        // A batch is one row of lists.
        let mut made =
            self.run.bind(py).call1(([(lists, batch.epoch, batch.number)], call.seeds, dealt_worker()))?.try_iter()?;
        let lists = made.next().transpose()?.map(|lists| lists.cast_into::<PyTuple>()).transpose()?;
        outputs.resize_with(lists.as_ref().map_or(0, |lists| lists.len()), Column::default);
        for (column, list) in outputs.iter_mut().zip(lists.into_iter().flatten()) {
            list.try_iter()?.try_for_each(|value| tensor::push(column, &value?))?;
        }
        // Running the iterator out lets it release its worker.
        made.try_for_each(|rest| rest.map(drop)).map(|()| outputs)
    }
}

impl Function for Mapped {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn call(&self, inputs: Vec<Column>, call: &Call<'_>) -> Result<Vec<Column>, RowError> {
        let mut position = 0;
        attach(|py| self.rows(py, inputs, call, &mut position))
            .map_err(|error| RowError { position, cause: cause(error) })
    }
}

/// An exception, in the form by which the loader knows an image that it may skip.
fn cause(error: PyErr) -> Cause {
    let reason =
        attach(|py| Ok(error.is_instance(py, helpers()?.undecodable.bind(py)).then(|| error.value(py).to_string())));
    match reason {
        Ok(Some(reason)) => Undecodable(reason.trim_start_matches("Decode: ").into()).into(),
        _ => error.into(),
    }
}

/// An object that can be indexed.
pub struct Indexed {
    pub name: String,
    pub run: Py<PyAny>,
    pub columns: Vec<String>,
    pub length: u64,
}

impl Source for Indexed {
    fn columns(&self) -> Vec<String> {
        self.columns.clone()
    }

    fn files(&self) -> Vec<u64> {
        vec![self.length]
    }

    fn read(&self, rows: &[u64], seeds: &[u64], columns: &mut [Column]) -> Result<()> {
        let mut done = 0;
        let outcome = attach(|py| {
            let arguments = PyList::new(py, rows.iter().map(|&row| (row.cast_signed(),)))?;
            drain(&self.run.bind(py).call1((arguments, seeds, dealt_worker()))?.try_iter()?, columns, &mut done)
        });
        outcome.map_err(|error| failure(&self.name, rows[done.min(rows.len() - 1)], error))
    }

    fn describe(&self, row: u64) -> String {
        format!("row {} of the {}", row.cast_signed(), self.name)
    }

    fn identity(&self) -> String {
        self.length.to_string()
    }

    fn keeps_state(&self) -> bool {
        true
    }

    fn takes_any_row(&self) -> bool {
        true
    }
}

fn failure(name: &str, row: u64, error: PyErr) -> Error {
    Error::Stage { stage: name.into(), origin: format!("row {}", row.cast_signed()), cause: error.into() }
}

/// A function that starts an epoch. It returns two: one gives an iterator of up to so many more rows, and one ends it.
pub struct Generated {
    pub start: Py<PyAny>,
    pub columns: Vec<String>,
    pub length: Option<u64>,
}

const GENERATOR: &str = "GeneratorDataset";

impl Stream for Generated {
    fn columns(&self) -> Vec<String> {
        self.columns.clone()
    }

    fn size(&self) -> Option<u64> {
        self.length
    }

    fn open(&self) -> Result<Box<dyn StreamReader>> {
        let started = attach(|py| self.start.bind(py).call0()?.extract());
        let (read, close) = started.map_err(|error| failure(GENERATOR, 0, error))?;
        Ok(Box::new(Generating { read, close, done: 0, ended: false }))
    }
}

struct Generating {
    read: Py<PyAny>,
    close: Py<PyAny>,
    done: usize,
    /// Some iterators start again when they have ended, so none is asked after that.
    ended: bool,
}

impl StreamReader for Generating {
    fn read(&mut self, limit: usize, columns: &mut [Column]) -> Result<()> {
        if !self.ended {
            let before = self.done;
            let outcome = attach(|py| drain(&self.read.bind(py).call1((limit,))?.try_iter()?, columns, &mut self.done));
            outcome.map_err(|error| failure(GENERATOR, self.done as u64, error))?;
            self.ended = self.done - before < limit;
        }
        Ok(())
    }
}

impl Drop for Generating {
    /// The generator's own clean-up runs now, and on the thread on which it ran.
    fn drop(&mut self) {
        drop(attach(|py| self.close.call0(py).map(drop)));
    }
}

/// Calls a function that returns an array of row numbers.
pub fn call_sampler(function: &Py<PyAny>, argument: u64) -> Result<Vec<u64>, Cause> {
    let rows = |py: Python<'_>| Ok(function.bind(py).call1((argument,))?.cast_into::<PyArray1<u64>>()?.to_vec()?);
    attach(rows).map_err(Into::into)
}

/// Calls a function that takes and returns plain values.
pub fn call_plain<A, T>(function: &Py<PyAny>, arguments: A) -> Result<T, Cause>
where
    A: for<'py> pyo3::call::PyCallArgs<'py>,
    T: for<'py> FromPyObjectOwned<'py>,
{
    attach(|py| function.bind(py).call1(arguments)?.extract().map_err(Into::into)).map_err(|error: PyErr| error.into())
}
