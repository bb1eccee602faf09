//! Building pipelines. Settings that are plain data come as JSON.

use std::path::PathBuf;
use std::sync::Arc;

use mindrecord_loader::{
    BatchInfo, BatchSize, Batching, Bucketing, Column, CustomSampler, Dataset, Filler, Ingredient, Loader, MindSource,
    Padding, Part, Sampler,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::callbacks::{Generated, Indexed, PyFunction, call_plain};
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
}

#[pyclass(frozen, module = "mindrecord._native")]
pub struct Plan(pub Dataset);

fn planned(outcome: mindrecord_loader::Result<Dataset>) -> PyResult<Plan> {
    outcome.map(Plan).map_err(Raise::raise)
}

fn parsed<T: serde::de::DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))
}

#[derive(FromPyObject)]
enum ValueOrFunction<T> {
    Value(T),
    Function(Py<PyAny>),
}

#[derive(FromPyObject)]
enum PyFiller {
    Int(i64),
    Float(f64),
    Text(String),
}

/// A column's name, its padded shape and what fills it.
type PaddedColumn = (String, Option<Vec<Option<usize>>>, Option<PyFiller>);

fn padded((name, shape, filler): PaddedColumn) -> (String, Padding) {
    let filler = match filler {
        None => Filler::Zero,
        Some(PyFiller::Int(value)) => Filler::Int(value),
        Some(PyFiller::Float(value)) => Filler::Float(value),
        Some(PyFiller::Text(text)) => Filler::Text(text),
    };
    (name, Padding { shape, filler })
}

#[pymethods]
impl Plan {
    #[staticmethod]
    fn from_source(source: &Source, samplers: Vec<ValueOrFunction<String>>) -> PyResult<Self> {
        let sampler = |given| match given {
            ValueOrFunction::<String>::Value(json) => parsed(&json),
            ValueOrFunction::Function(pick) => {
                Ok(Sampler::Custom(CustomSampler(Arc::new(move |rows| call_plain(&pick, (rows,))))))
            }
        };
        planned(Dataset::from_source(source.0.clone(), samplers.into_iter().map(sampler).collect::<PyResult<_>>()?))
    }

    #[staticmethod]
    fn from_generator(start: Py<PyAny>, columns: Vec<String>, length: Option<u64>) -> PyResult<Self> {
        planned(Dataset::from_stream(Arc::new(Generated { start, columns, length })))
    }

    /// Also gives the items and the size of each dataset.
    #[staticmethod]
    fn mix(
        py: Python<'_>,
        plans: Vec<(String, PyRef<'_, Self>, f64)>,
        size: Option<u64>,
        source_column: Option<String>,
    ) -> PyResult<(Self, Vec<(u64, u64)>)> {
        let ingredients: Vec<_> = plans
            .into_iter()
            .map(|(name, plan, weight)| Ingredient { name, dataset: plan.0.clone(), weight })
            .collect();
        let (dataset, quotas) = call(py, || Dataset::mix(&ingredients, size, source_column.as_deref()))?;
        Ok((Self(dataset), quotas.iter().map(|quota| (quota.items, quota.size)).collect()))
    }

    /// Also gives the counts as JSON, and the files that were scanned.
    fn pack(&self, py: Python<'_>, packing: &str, progress: Py<PyAny>) -> PyResult<(Self, String, Vec<PathBuf>)> {
        let (packing, mut failure) = (parsed(packing)?, None);
        let tell = |done, total| {
            failure = failure.take().or_else(|| Python::attach(|py| progress.call1(py, (done, total)).err()));
        };
        let (dataset, packed) = call(py, || self.0.pack(&packing, tell))?;
        failure.map_or_else(|| Ok((Self(dataset), serde_json::json!(packed).to_string(), packed.scanned)), Err)
    }

    #[staticmethod]
    fn concat(plans: Vec<PyRef<'_, Self>>) -> PyResult<Self> {
        planned(Dataset::concat(&plans.iter().map(|plan| plan.0.clone()).collect::<Vec<_>>()))
    }

    /// Each plan comes with its size.
    #[staticmethod]
    fn concat_sharded(plans: Vec<(PyRef<'_, Self>, u64)>, sharding: &str) -> PyResult<Self> {
        let sized: Vec<_> = plans.iter().map(|(plan, size)| (plan.0.clone(), *size)).collect();
        planned(Dataset::concat_sharded(&sized, &parsed(sharding)?))
    }

    #[staticmethod]
    fn zip(plans: Vec<PyRef<'_, Self>>) -> PyResult<Self> {
        planned(Dataset::zip(&plans.iter().map(|plan| plan.0.clone()).collect::<Vec<_>>()))
    }

    fn columns(&self) -> &[String] {
        self.0.columns()
    }

    fn with_workers(&self, workers: Option<usize>) -> Self {
        Self(workers.into_iter().fold(self.0.clone(), Dataset::with_workers))
    }

    fn skip_damaged(&self) -> PyResult<Self> {
        planned(self.0.skip_damaged())
    }

    fn transform(&self, column: String, transforms: String, decoder: Option<PyFunction>) -> PyResult<Self> {
        planned(self.0.transform_or_else(&column, parsed(&transforms)?, decoder.map(|decoder| decoder.0)))
    }

    fn transform_columns(&self, transform: String, inputs: Vec<String>, outputs: Vec<String>) -> PyResult<Self> {
        planned(self.0.transform_columns(parsed(&transform)?, &inputs, &outputs))
    }

    fn skip_undecodable(&self) -> Self {
        Self(self.0.skip_undecodable())
    }

    /// `buckets` are the boundaries and the batch sizes, and `flags` whether to pad to the former and to drop the rest.
    fn bucket(
        &self,
        columns: Vec<String>,
        length: Option<PyFunction>,
        buckets: (Vec<u64>, Vec<usize>),
        padding: Vec<PaddedColumn>,
        flags: (bool, bool),
    ) -> PyResult<Self> {
        let mut how = Bucketing::default();
        (how.columns, how.length, how.padding) =
            (columns, length.map(|length| length.0), padding.into_iter().map(padded).collect());
        ((how.boundaries, how.sizes), (how.pad_to_boundary, how.drop_remainder)) = (buckets, flags);
        planned(self.0.bucket(how))
    }

    fn map(&self, function: PyFunction, inputs: Vec<String>, outputs: Vec<String>) -> PyResult<Self> {
        planned(self.0.map(function.0, &inputs, &outputs))
    }

    fn filter(&self, function: PyFunction, inputs: Vec<String>) -> PyResult<Self> {
        planned(self.0.filter(function.0, &inputs))
    }

    fn batch(
        &self,
        size: ValueOrFunction<usize>,
        drop_remainder: bool,
        padding: Vec<PaddedColumn>,
        function: Option<(PyFunction, Vec<String>, Vec<String>)>,
    ) -> PyResult<Self> {
        let mut batching = Batching::from(match size {
            ValueOrFunction::Value(size) => BatchSize::Fixed(size),
            ValueOrFunction::Function(choose) => {
                BatchSize::Chosen(Arc::new(move |info: BatchInfo| call_plain(&choose, (info.epoch, info.number))))
            }
        });
        batching.drop_remainder = drop_remainder;
        batching.padding = padding.into_iter().map(padded).collect();
        batching.function = function.map(|(function, inputs, outputs)| (function.0, inputs, outputs));
        planned(self.0.batch(batching))
    }

    fn project(&self, columns: Vec<String>) -> PyResult<Self> {
        planned(self.0.project(&columns))
    }

    fn rename(&self, from: Vec<String>, to: Vec<String>) -> PyResult<Self> {
        planned(self.0.rename(&from, &to))
    }

    fn repeat(&self, count: Option<u64>) -> Self {
        Self(self.0.repeat(count))
    }

    fn shuffle(&self, buffer: usize) -> Self {
        Self(self.0.shuffle(buffer))
    }

    fn skip(&self, count: u64) -> Self {
        Self(self.0.skip(count))
    }

    fn take(&self, count: u64) -> Self {
        Self(self.0.take(count))
    }

    fn shard(&self, count: u64, id: u64, equal: bool) -> PyResult<Self> {
        planned(self.0.shard(count, id, equal))
    }

    fn part(&self, total: u64, rows: (u64, u64), randomize: bool, seed: u32, sharding: Option<&str>) -> PyResult<Self> {
        let part = Part { total, ranges: std::iter::once(rows.0..rows.1).collect(), randomize, seed };
        match sharding {
            Some(sharding) => planned(self.0.part_sharded(part, &parsed(sharding)?)),
            None => Ok(Self(self.0.part(part))),
        }
    }

    fn can_seek(&self) -> bool {
        self.0.can_seek()
    }

    fn is_sized(&self) -> bool {
        self.0.is_sized()
    }

    fn size(&self, py: Python<'_>, seeds: (u32, u32)) -> PyResult<u64> {
        call(py, || Loader::new(&self.0, seeds.0).with_shared_seed(seeds.1).size())
    }

    fn save(
        &self,
        py: Python<'_>,
        path: PathBuf,
        seeds: (u32, u32),
        keep_types: bool,
        options: &WriteOptions,
    ) -> PyResult<()> {
        let save = || Loader::new(&self.0, seeds.0).with_shared_seed(seeds.1).save(path, keep_types, &options.0);
        warn(py, &call(py, save)?.warnings)
    }
}
