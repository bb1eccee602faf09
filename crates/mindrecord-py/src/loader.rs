//! Iterating over a pipeline.

use std::ffi::OsString;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use mindrecord_loader::{Error, State};
use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyType};

use crate::errors::{Raise, call, detached, warn};
use crate::plan::{Context, Plan};
use crate::shared::Shared;
use crate::tensor::Arrays;

/// Must be closed, because its threads may need the GIL in order to end.
#[pyclass(frozen, module = "mindrecord._native")]
pub struct Loader {
    open: Shared<Option<Open>>,
    /// For rows that are dictionaries.
    keys: Option<Vec<Py<PyString>>>,
    subclass: Option<Py<PyType>>,
    /// Whether its waits for the engine count in [`WAITED_NANOSECONDS`].
    counts_waits: AtomicBool,
}

static WAITED_NANOSECONDS: AtomicU64 = AtomicU64::new(0);

struct Open {
    loader: mindrecord_loader::Loader,
    columns: Vec<Arrays>,
    unread: Range<usize>,
}

/// A step's name, items, processor and wall seconds, threads, whether it runs users' code, and for a read from a
/// bucket whether each row takes a request.
type StepStats = (String, u64, f64, f64, usize, bool, Option<bool>);

impl Open {
    fn forget_rows(&mut self) {
        self.columns.clear();
        self.unread = 0..0;
    }
}

impl Loader {
    fn with<T>(&self, py: Python<'_>, work: impl FnOnce(&mut Open) -> PyResult<T>) -> PyResult<T> {
        let stopped = || PyRuntimeError::new_err("the iterator is closed, since it was stopped; make a new one");
        work(self.open.lock(py)?.as_mut().ok_or_else(stopped)?)
    }

    fn row<'py>(&self, py: Python<'py>, open: &mut Open) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Some(row) = open.unread.next() else { return Ok(None) };
        let subclass = self.subclass.as_ref().map(|class| class.bind(py));
        let values = open.columns.iter_mut().map(|arrays| arrays.get(py, row, subclass));
        let Some(keys) = &self.keys else {
            return Ok(Some(PyList::new(py, values.collect::<PyResult<Vec<_>>>()?)?.into_any()));
        };
        let dict = PyDict::new(py);
        keys.iter().zip(values).try_for_each(|(key, value)| dict.set_item(key, value?))?;
        Ok(Some(dict.into_any()))
    }

    /// The next row or the end of the epoch, if it comes within a moment.
    fn poll<'py>(
        &self,
        py: Python<'py>,
        open: &mut Open,
        warnings: &mut Vec<String>,
    ) -> PyResult<Option<Option<Bound<'py, PyAny>>>> {
        if open.unread.is_empty() {
            open.forget_rows();
            let start = self.counts_waits.load(Relaxed).then(Instant::now);
            let outcome = py.detach(|| mindrecord::interruptible(|| true, || open.loader.next_columns()));
            if let Some(start) = start {
                WAITED_NANOSECONDS.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
            }
            let columns = match outcome {
                Err(Error::Dataset(mindrecord::Error::Interrupted)) => return Ok(None),
                outcome => outcome.map_err(Raise::raise)?.unwrap_or_default(),
            };
            warnings.extend(open.loader.take_warnings());
            open.unread = 0..columns.first().map_or(0, |column| column.len());
            open.columns = columns.into_iter().map(|column| Arrays::new(py, column)).collect::<PyResult<_>>()?;
        }
        self.row(py, open).map(Some)
    }
}

#[pymethods]
impl Loader {
    #[new]
    fn new(
        py: Python<'_>,
        plan: &Plan,
        context: Context,
        epochs: Option<u64>,
        prefetch: usize,
        as_dicts: bool,
        subclass: Option<Bound<'_, PyType>>,
    ) -> PyResult<Self> {
        if !subclass.as_ref().map_or(Ok(true), |class| class.is_subclass_of::<numpy::PyUntypedArray>())? {
            return Err(PyTypeError::new_err("the class of the values must derive from ndarray"));
        }
        let loader = plan
            .loader(&context)
            .map_err(Raise::raise)?
            .with_prefetch(prefetch)
            .with_epochs(epochs.unwrap_or(u64::MAX));
        Ok(Self {
            counts_waits: AtomicBool::new(false),
            open: Shared::new("iterator", Some(Open { loader, columns: Vec::new(), unread: 0..0 })),
            keys: as_dicts.then(|| plan.0.columns().iter().map(|name| PyString::intern(py, name).unbind()).collect()),
            subclass: subclass.map(Bound::unbind),
        })
    }

    /// The next row, or `None` at the end of an epoch. While it waits, other threads and signal handlers get turns.
    fn next<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        loop {
            py.check_signals()?;
            let mut warnings = Vec::new();
            if let Some(row) = self.with(py, |open| self.poll(py, open, &mut warnings))? {
                warn(py, &warnings)?;
                return Ok(row);
            }
        }
    }

    /// Has its waits added to `seconds_waited`.
    fn count_waits(&self) {
        self.counts_waits.store(true, Relaxed);
    }

    /// Of all the loaders that count them, also those that are gone.
    #[staticmethod]
    fn seconds_waited() -> f64 {
        Duration::from_nanos(WAITED_NANOSECONDS.load(Relaxed)).as_secs_f64()
    }

    fn epoch(&self, py: Python<'_>) -> PyResult<u64> {
        self.with(py, |open| Ok(open.loader.epoch()))
    }

    fn state(&self, py: Python<'_>) -> PyResult<String> {
        self.with(py, |Open { loader, unread, .. }| Ok(py.detach(|| loader.state_before(unread.len()).to_json())))
    }

    fn restore(&self, py: Python<'_>, state: String) -> PyResult<()> {
        self.with(py, |open| {
            detached(py, || open.loader.restore(&State::from_json(&state)?)).map_err(|error| match error {
                Error::State(_) => PyValueError::new_err(error.to_string()),
                _ => error.raise(),
            })?;
            open.forget_rows();
            Ok(())
        })
    }

    /// Without an epoch, the position is counted through all of them.
    fn seek(&self, py: Python<'_>, epoch: Option<u64>, position: u64) -> PyResult<()> {
        self.with(py, |open| {
            call(py, || match epoch {
                Some(epoch) => open.loader.seek(epoch, position),
                None => open.loader.seek_through_epochs(position),
            })?;
            open.forget_rows();
            Ok(())
        })
    }

    fn skipped(&self, py: Python<'_>) -> PyResult<Vec<(OsString, u64, String)>> {
        let skipped = self.with(py, |open| Ok(open.loader.skipped()))?;
        Ok(skipped.into_iter().map(|skipped| (skipped.path.into(), skipped.row, skipped.reason)).collect())
    }

    /// The steps, the seconds that the consumer waited, those that have passed, and those of scheduling.
    fn stats(&self, py: Python<'_>) -> PyResult<(Vec<StepStats>, f64, f64, f64)> {
        let stats = self.with(py, |open| Ok(open.loader.stats()))?;
        let steps = stats.steps.into_iter().map(|step| {
            let [cpu, busy] = [step.cpu, step.busy].map(|time| time.as_secs_f64());
            (step.name, step.items, cpu, busy, step.threads, step.runs_user_code, step.requests_each_row)
        });
        Ok((steps.collect(), stats.waited.as_secs_f64(), stats.elapsed.as_secs_f64(), stats.scheduling.as_secs_f64()))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let loader = self.open.lock(py)?.take().map(|open| open.loader);
        py.detach(|| drop(loader));
        Ok(())
    }
}
