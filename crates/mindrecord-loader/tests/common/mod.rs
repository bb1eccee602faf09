//! Sources and functions whose rows say where they came from.
#![allow(dead_code, reason = "each test file uses some of it")]

use std::sync::Arc;

use mindrecord_loader::{
    Call, Column, Dataset, Function, Loader, Result, RowError, Sampler, Source, Stream, StreamReader,
};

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
        (self.first, self.rows) = (self.first + count, self.rows - count);
        Ok(())
    }
}

pub fn numbers(first: u64, rows: u64, samplers: Vec<Sampler>) -> Dataset {
    Dataset::from_source(Arc::new(Numbers { first, rows }), samplers).unwrap()
}

/// Makes one row of numbers from those of all the inputs, and the row's seed.
pub struct RowFunction(pub fn(Vec<u64>, u64) -> Vec<u64>);

impl Function for RowFunction {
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

pub fn mapped(dataset: &Dataset, function: fn(Vec<u64>, u64) -> Vec<u64>) -> Dataset {
    dataset.map(Arc::new(RowFunction(function)), dataset.columns(), &["id"]).unwrap()
}

pub fn without_thirds(dataset: &Dataset) -> Dataset {
    dataset.filter(Arc::new(RowFunction(|values, _| vec![values[0] % 3])), &["id"]).unwrap()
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

pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
