//! Runs of rows, column by column.

use std::sync::Arc;

use crate::{Column, Tensor};

/// Which source's row a row was made from, for messages. A batch has that of its first row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    pub stage: usize,
    pub row: u64,
}

/// What a task makes: consecutive rows, or batches.
#[derive(Debug)]
pub(crate) struct Block {
    pub columns: Vec<Column>,
    pub origins: Vec<Origin>,
}

impl Block {
    pub fn with_capacity(columns: usize, rows: usize) -> Self {
        Self { columns: (0..columns).map(|_| Column::with_capacity(rows)).collect(), origins: Vec::with_capacity(rows) }
    }

    pub fn len(&self) -> usize {
        self.origins.len()
    }

    pub fn size(&self) -> usize {
        self.columns.iter().map(Column::size).sum()
    }

    /// The rows of several blocks with the same columns, in turn. A single block is not copied.
    pub fn concat(mut blocks: Vec<Self>) -> Self {
        if blocks.len() == 1 {
            return blocks.remove(0);
        }
        let mut joined = Self::with_capacity(blocks[0].columns.len(), blocks.iter().map(Self::len).sum());
        for block in blocks {
            (0..block.len()).for_each(|row| joined.push_copy(&block, row));
        }
        joined
    }

    /// A copy of some columns, as the arguments of a function that must leave the rows as they are.
    pub fn copy_columns(&self, columns: &[usize]) -> Vec<Column> {
        columns.iter().map(|&column| self.columns[column].copy(0..self.len())).collect()
    }

    /// Adds a copy of a row of a block with the same columns.
    pub fn push_copy(&mut self, other: &Self, row: usize) {
        self.columns.iter_mut().zip(&other.columns).for_each(|(column, from)| column.push_copy(from.get(row)));
        self.origins.push(other.origins[row]);
    }
}

/// One row, or one batch, that a [`Loader`](crate::Loader) gave.
#[derive(Clone, Debug)]
pub struct Item {
    pub(crate) names: Arc<[String]>,
    pub(crate) block: Arc<Block>,
    pub(crate) row: usize,
}

impl Item {
    /// The tensor of a column, if there is one of this name.
    pub fn get(&self, name: &str) -> Option<Tensor<'_>> {
        self.iter().find(|(column, _)| *column == name).map(|(_, tensor)| tensor)
    }

    /// Each column's name and tensor, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Tensor<'_>)> {
        self.names.iter().zip(&self.block.columns).map(|(name, column)| (name.as_str(), column.get(self.row)))
    }
}
