//! Makes the index of one shard, as its rows go by.

use std::fmt::Write;
use std::io;

use super::btree::{self, Pages, Record, Table};
use super::reopen::Unfinished;
use super::sorting::{self, Sorter};
use super::{PLACE_COLUMNS, indexed_text, place_values};
use crate::format::header::IndexLink;
use crate::format::page::Place;
use crate::format::sorted::Link;
use crate::format::{Cell, table};
use crate::storage::Output;
use crate::{FieldType, Schema};

pub(crate) struct IndexBuilder {
    output: Box<dyn Output>,
    definition: String,
    pages: Pages,
    table: Table,
    record: Record,
    sorter: Option<Sorter>,
}

/// A saved state of an index, to go back to if a batch is refused.
pub(crate) struct Mark(btree::Mark, Option<sorting::Mark>);

impl IndexBuilder {
    pub fn new(schema: &Schema, output: Box<dyn Output>) -> Self {
        // As the table's own key, ROW_ID needs no second tree.
        let mut definition = "CREATE TABLE INDEXES(ROW_ID INTEGER PRIMARY KEY".to_owned();
        for column in &PLACE_COLUMNS[1..] {
            let _ = write!(definition, ", {column} INT NOT NULL");
        }
        for (number, field) in schema.index().enumerate() {
            let column_type = match field.kind() {
                FieldType::Number(dtype) if dtype.is_float() => "REAL",
                FieldType::Number(_) => "INTEGER",
                _ => "TEXT",
            };
            let _ = write!(definition, ", INC_{number} INT, {}_0 {column_type}", field.stored_name());
        }
        definition.push(')');
        let sorter = schema.is_index_sorted().then(Sorter::default);
        Self { output, definition, pages: Pages::new(), table: Table::default(), record: Record::default(), sorter }
    }

    /// Goes on with an index whose first pages are in the output already.
    pub fn resume(&mut self, Unfinished { pages, table, sorter }: Unfinished) {
        self.pages = pages;
        self.table = table;
        self.sorter = sorter;
    }

    /// Adds the next row, with the values of its index fields.
    #[inline]
    pub fn push<'a>(&mut self, place: &Place, values: impl Iterator<Item = &'a Cell<'a>>) {
        let record = &mut self.record;
        record.null();
        record.integers(&place_values(place)[1..]);
        for (field, value) in values.enumerate() {
            if let Some(sorter) = &mut self.sorter {
                sorter.push(field, place.row, value);
            }
            record.integer(0);
            match *value {
                Cell::Bool(value) => record.integer(value.into()),
                Cell::Int(value) => record.integer(value),
                Cell::Float(value) if !value.is_nan() => record.real(value),
                Cell::Str(text) => record.text(indexed_text(text)),
                _ => record.null(),
            }
        }
        self.table.push(place.row, record, &mut self.pages);
    }

    /// Writes the pages that are full, and sorts the rows that wait for it if they take more than `room` bytes.
    pub fn flush(&mut self, room: usize) -> io::Result<()> {
        if let Some(sorter) = self.sorter.as_mut().filter(|sorter| sorter.size() > room) {
            sorter.end_segment(&mut self.pages);
        }
        write_ready(&mut self.pages, self.output.as_mut())
    }

    /// As [`flush`](Self::flush), for an index that waits to be finished and should hold little memory meanwhile.
    pub fn pause(&mut self) -> io::Result<()> {
        self.flush(0)
    }

    /// The present state, just after a flush.
    pub fn mark(&mut self) -> Mark {
        Mark(self.table.mark(&self.pages), self.sorter.as_mut().map(|sorter| sorter.mark(&self.pages)))
    }

    /// Forgets the rows since `mark`, just after a flush.
    pub fn go_back(&mut self, Mark(table, sorted): Mark) {
        self.table.go_back(table, &mut self.pages);
        self.sorter.iter_mut().zip(sorted).for_each(|(sorter, mark)| sorter.go_back(mark, &mut self.pages));
    }

    /// Completes the file, for the data file of this name. Returns the link to it, and the root of its sorted index.
    pub fn finish(self, shard_name: &str) -> io::Result<(IndexLink, Option<Link>)> {
        let Self { mut output, definition, mut pages, table, mut record, mut sorter } = self;
        sorter.iter_mut().for_each(|sorter| sorter.end_large_segment(&mut pages));
        let kept = pages.count();
        let (nodes, root) = sorter.map(|sorter| sorter.finish(&mut pages)).unzip();
        let mut names = Table::default();
        record.text(shard_name);
        names.push(1, &mut record, &mut pages);

        let mut catalogue = Table::default();
        let tables = [
            ("INDEXES", table, definition.as_str()),
            ("SHARD_NAME", names, "CREATE TABLE SHARD_NAME(NAME TEXT NOT NULL)"),
        ];
        let sorted = nodes.map(|nodes| ("SORTED", nodes, "CREATE TABLE SORTED(NODE BLOB NOT NULL)"));
        let mut roots = Vec::new();
        for (key, (name, table, definition)) in (1..).zip(tables.into_iter().chain(sorted)) {
            ["table", name, name].into_iter().for_each(|text| record.text(text));
            let root = table.finish(&mut pages);
            roots.push(root);
            record.integer(root.into());
            record.text(definition);
            catalogue.push(key, &mut record, &mut pages);
        }
        let first_page = catalogue.finish_as_catalogue(&mut pages);
        write_ready(&mut pages, output.as_mut())?;
        output.write_at(0, &first_page)?;
        let link = IndexLink { crc: table::crc(&first_page), kept, rows: roots[0], nodes: roots.get(2).copied() };
        output.finish(pages.size()).map(|()| (link, root))
    }
}

fn write_ready(pages: &mut Pages, output: &mut dyn Output) -> io::Result<()> {
    let (position, bytes) = pages.take();
    if !bytes.is_empty() {
        output.write_at(position, &bytes)?;
        output.settle(position..position + bytes.len() as u64)?;
    }
    Ok(())
}
