//! Building pipelines from their specs.

use std::path::PathBuf;
use std::sync::Arc;

use mindrecord_loader::{
    BatchInfo, BatchSize, Column, CustomSampler, Dataset, Error, Function, Loader, MindSource, Progress, Rank, Stream,
};
use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::callbacks::{Generated, Indexed, Mapped, call_plain, call_sampler};
use crate::errors::{Raise, call, warn};
use crate::reader::Reader;
use crate::tensor;
use crate::writer::WriteOptions;

/// Rows that can be read by number.
#[pyclass(frozen, module = "mindrecord._native")]
pub struct Source(pub Arc<dyn mindrecord_loader::Source>);

#[pymethods]
impl Source {
    /// `filler` is a padding row and the number of its copies.
    #[staticmethod]
    fn of_reader(
        reader: &Reader,
        columns: Option<Vec<String>>,
        filler: Option<(Vec<Bound<'_, PyAny>>, u64)>,
    ) -> PyResult<Self> {
        let mut source = MindSource::new(&reader.inner, columns).map_err(Raise::raise)?;
        if let Some((values, count)) = filler {
            let mut row: Vec<Column> = values.iter().map(|_| Column::with_capacity(1)).collect();
            row.iter_mut().zip(&values).try_for_each(|(column, value)| tensor::push(column, value))?;
            source = source.with_filler(row, count).map_err(Raise::raise)?;
        }
        Ok(Self(Arc::new(source)))
    }

    #[staticmethod]
    fn of_function(name: String, run: Py<PyAny>, columns: Vec<String>, length: u64) -> Self {
        Self(Arc::new(Indexed { name, run, columns, length }))
    }

    /// The rows in each file.
    fn files(&self) -> Vec<u64> {
        self.0.files()
    }

    /// The class of each row, if that is known without reading the rows.
    fn labels(&self) -> Option<Vec<i64>> {
        self.0.labels()
    }

    /// The rows of a block that suit a MindRecord dataset.
    fn block_rows(&self) -> Option<u64> {
        self.0.as_mind_record().map(|source| source.block_rows().get())
    }
}

/// Python code in one of the roles that a spec can give it.
#[pyclass(frozen, module = "mindrecord._native")]
pub struct Callback(mindrecord_loader::Attachment);

#[pymethods]
impl Callback {
    #[staticmethod]
    fn function(name: String, run: Py<PyAny>) -> Self {
        Self(Arc::new(Arc::new(Mapped { name, run }) as Arc<dyn Function>))
    }

    #[staticmethod]
    fn stream(start: Py<PyAny>, columns: Vec<String>, length: Option<u64>) -> Self {
        Self(Arc::new(Arc::new(Generated { start, columns, length }) as Arc<dyn Stream>))
    }

    #[staticmethod]
    fn sampler(pick: Py<PyAny>) -> Self {
        Self(Arc::new(CustomSampler(Arc::new(move |argument| call_sampler(&pick, argument)))))
    }

    #[staticmethod]
    fn batch_size(choose: Py<PyAny>) -> Self {
        Self(Arc::new(BatchSize::Chosen(Arc::new(move |info: BatchInfo| {
            call_plain(&choose, (info.epoch, info.number))
        }))))
    }
}

#[derive(FromPyObject)]
enum Attachment<'py> {
    Callback(PyRef<'py, Callback>),
    Source(PyRef<'py, Source>),
    Plan(PyRef<'py, Plan>),
    /// It is called while the plan is built.
    Progress(Py<PyAny>),
}

/// What a pipeline is run with: its own seed, the one that all ranks share, and a framework's rank if there is one.
#[derive(FromPyObject)]
pub struct Context {
    seeds: (u32, u32),
    rank: Option<(u64, u64, bool)>,
}

#[pyclass(frozen, module = "mindrecord._native")]
pub struct Plan(pub Dataset);

impl Plan {
    pub fn loader(&self, context: &Context) -> mindrecord_loader::Result<Loader> {
        let loader = Loader::new(&self.0, context.seeds.0).with_shared_seed(context.seeds.1);
        match context.rank {
            Some((count, id, equal)) => loader.for_rank(Rank { count, id, equal }),
            None => Ok(loader),
        }
    }
}

#[pymethods]
impl Plan {
    #[new]
    fn new(py: Python<'_>, spec: &str, attachments: Vec<Attachment<'_>>) -> PyResult<Self> {
        let raised = Arc::new(Mutex::new(None));
        let attach = |attachment| -> mindrecord_loader::Attachment {
            match attachment {
                Attachment::Callback(callback) => callback.0.clone(),
                Attachment::Source(source) => Arc::new(source.0.clone()),
                Attachment::Plan(plan) => Arc::new(plan.0.clone()),
                Attachment::Progress(tell) => {
                    let raised = raised.clone();
                    Arc::new(Arc::new(move |done, total| {
                        if let Err(error) = Python::attach(|py| tell.call1(py, (done, total))) {
                            raised.lock().get_or_insert(error);
                        }
                    }) as Progress)
                }
            }
        };
        let attachments: Vec<_> = attachments.into_iter().map(attach).collect();
        let dataset = call(py, || {
            Dataset::from_spec(spec, &attachments).map_err(|error| match error {
                Error::Classes(message) => PyValueError::new_err(message),
                other => other.raise(),
            })
        })?;
        raised.lock().take().map_or(Ok(Self(dataset)), Err)
    }

    fn columns(&self) -> &[String] {
        self.0.columns()
    }

    fn can_seek(&self) -> bool {
        self.0.can_seek()
    }

    fn is_sized(&self) -> bool {
        self.0.is_sized()
    }

    fn is_shuffled(&self) -> bool {
        self.0.is_shuffled()
    }

    /// As JSON.
    fn summary(&self) -> String {
        self.0.summary().to_string()
    }

    fn size(&self, py: Python<'_>, context: Context) -> PyResult<u64> {
        call(py, || self.loader(&context)?.size())
    }

    fn save(
        &self,
        py: Python<'_>,
        path: PathBuf,
        context: Context,
        keep_types: bool,
        options: &WriteOptions,
    ) -> PyResult<()> {
        let save = || self.loader(&context)?.save(path, keep_types, &options.0, crate::progress::rows_bar("Saving"));
        warn(py, &call(py, save)?.warnings)
    }
}

/// This rank's share of the cores, and the most workers that a step of users' code gets.
#[pyfunction]
fn worker_limits() -> (usize, usize) {
    (mindrecord::pool::rank_cores(), mindrecord_loader::most_user_workers())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Callback>()?;
    module.add_class::<Plan>()?;
    module.add_class::<Source>()?;
    module.add_function(wrap_pyfunction!(worker_limits, module)?)
}
