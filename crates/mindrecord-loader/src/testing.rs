//! For tests: sources and functions whose rows say where they came from.

use std::sync::Arc;

use crate::{Call, Column, Dataset, Function, Loader, Rank, Result, RowError, Sampler, Shuffle};
use crate::{Source, Stream, StreamReader};

/// Rows of one number: `first`, `first + 1` and so on.
#[derive(Clone)]
pub struct Numbers {
    pub first: u64,
    pub rows: u64,
}

fn push(column: &mut Column, value: u64) {
    column.push_elements::<u64>(&[1])[0] = value;
}

impl Source for Numbers {
    fn columns(&self) -> Vec<String> {
        vec!["id".into()]
    }

    fn files(&self) -> Vec<u64> {
        vec![self.rows / 3, self.rows - self.rows / 3]
    }

    fn read(&self, rows: &[u64], _: &[u64], columns: &mut [Column]) -> Result<()> {
        rows.iter().for_each(|row| push(&mut columns[0], self.first + row));
        Ok(())
    }

    fn describe(&self, row: u64) -> String {
        format!("row {row}")
    }

    fn identity(&self) -> String {
        format!("{} {}", self.first, self.rows)
    }
}

impl Stream for Numbers {
    fn columns(&self) -> Vec<String> {
        vec!["id".into()]
    }

    fn size(&self) -> Option<u64> {
        None
    }

    fn open(&self) -> Result<Box<dyn StreamReader>> {
        Ok(Box::new(self.clone()))
    }
}

impl StreamReader for Numbers {
    fn read(&mut self, limit: usize, columns: &mut [Column]) -> Result<()> {
        let count = self.rows.min(limit as u64);
        (0..count).for_each(|row| push(&mut columns[0], self.first + row));
        self.first += count;
        self.rows -= count;
        Ok(())
    }
}

pub fn numbers(first: u64, rows: u64, samplers: Vec<Sampler>) -> Dataset {
    Dataset::from_source(Arc::new(Numbers { first, rows }), samplers).unwrap()
}

pub fn in_order(rows: u64) -> Dataset {
    numbers(0, rows, vec![])
}

pub fn shuffled(rows: u64) -> Dataset {
    numbers(0, rows, vec![Sampler::Shuffled(Shuffle::Global)])
}

struct Watched<F> {
    numbers: Numbers,
    is_user_code: bool,
    on_read: F,
}

impl<F: Fn(u64) -> Result<()> + Send + Sync> Source for Watched<F> {
    fn columns(&self) -> Vec<String> {
        Source::columns(&self.numbers)
    }

    fn files(&self) -> Vec<u64> {
        self.numbers.files()
    }

    fn read(&self, rows: &[u64], seeds: &[u64], columns: &mut [Column]) -> Result<()> {
        rows.iter().try_for_each(|&row| (self.on_read)(row))?;
        Source::read(&self.numbers, rows, seeds, columns)
    }

    fn describe(&self, row: u64) -> String {
        self.numbers.describe(row)
    }

    fn identity(&self) -> String {
        self.numbers.identity()
    }

    fn keeps_state(&self) -> bool {
        self.is_user_code
    }
}

/// Numbers in order, with a call before each is read.
pub fn watched(rows: u64, is_user_code: bool, on_read: impl Fn(u64) -> Result<()> + Send + Sync + 'static) -> Dataset {
    Dataset::from_source(Arc::new(Watched { numbers: Numbers { first: 0, rows }, is_user_code, on_read }), vec![])
        .unwrap()
}

struct RowFunction<F>(F);

impl<F: Fn(Vec<u64>, u64) -> Vec<u64> + Send + Sync> Function for RowFunction<F> {
    fn name(&self) -> String {
        "test".into()
    }

    fn call(&self, inputs: Vec<Column>, call: &Call<'_>) -> Result<Vec<Column>, RowError> {
        let mut output = Column::default();
        for (row, &seed) in call.seeds.iter().enumerate() {
            let values = inputs.iter().flat_map(|column| column.get(row).elements::<u64>().unwrap()).copied();
            let made = self.0(values.collect(), seed);
            output.push_elements(&[made.len()]).copy_from_slice(&made);
        }
        Ok(vec![output])
    }
}

/// Makes one row of numbers from those of all the inputs, and the row's seed.
pub fn function(of_row: impl Fn(Vec<u64>, u64) -> Vec<u64> + Send + Sync + 'static) -> Arc<dyn Function> {
    Arc::new(RowFunction(of_row))
}

pub fn mapped(dataset: &Dataset, of_row: impl Fn(Vec<u64>, u64) -> Vec<u64> + Send + Sync + 'static) -> Dataset {
    dataset.map(function(of_row), dataset.columns(), &["id"]).unwrap()
}

pub fn without_thirds(dataset: &Dataset) -> Dataset {
    dataset.filter(function(|values, _| vec![values[0] % 3]), &["id"]).unwrap()
}

pub fn zipped(left: &Dataset, right: &Dataset) -> Dataset {
    Dataset::zip(&[left.clone(), right.rename(&["id"], &["other"]).unwrap()]).unwrap()
}

/// The numbers in the next item's first column, or `None` at the end of an epoch.
pub fn next(loader: &mut Loader) -> Option<Vec<u64>> {
    loader.next().map(|item| item.unwrap().get("id").unwrap().elements().unwrap().to_vec())
}

pub fn rest(loader: &mut Loader) -> Vec<Vec<u64>> {
    std::iter::from_fn(|| next(loader)).collect()
}

/// The numbers of the first epoch.
pub fn ids(dataset: &Dataset) -> Vec<u64> {
    rest(&mut Loader::new(dataset, 3)).concat()
}

/// The numbers of the first two.
pub fn epochs(dataset: &Dataset) -> [Vec<u64>; 2] {
    let mut loader = Loader::new(dataset, 3);
    [(); 2].map(|()| rest(&mut loader).concat())
}

/// The numbers that each of a framework's ranks gets.
pub fn of_ranks(count: u64, equal: bool, dataset: impl Fn(u64) -> Dataset) -> Vec<Vec<u64>> {
    let share = |id| rest(&mut Loader::new(&dataset(id), 3).for_rank(Rank { count, id, equal }).unwrap()).concat();
    (0..count).map(share).collect()
}

/// The message of the first epoch's error.
pub fn failure(dataset: &Dataset) -> String {
    Loader::new(dataset, 3).find_map(Result::err).expect("the epoch should fail").to_string()
}

pub fn sorted(mut ids: Vec<u64>) -> Vec<u64> {
    ids.sort_unstable();
    ids
}

pub fn distinct(ids: Vec<u64>) -> Vec<u64> {
    let mut ids = sorted(ids);
    ids.dedup();
    ids
}

pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
