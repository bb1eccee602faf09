//! Tables of new values or of rows to delete, and the rows of the dataset that they mean.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::Editor;
use super::keys::{Keys, USUAL_KEYS, describe, extend_key};
use super::values::ValueEncoder;
use crate::format::splice::read_value;
use crate::write::revision::Change;
use crate::{Error, Field, Result, Value, check_interrupt};

/// Stands for a row's number, in a dataset that has no field of this name.
const ROW: &str = "row";
/// In a list of rows by their numbers: `v` and the [fingerprint](crate::Reader::fingerprint) of their dataset.
const VERSION: &str = "version";

/// What the converter calls the column of a plain list.
const UNNAMED: [&str; 2] = ["column_1", "text"];

/// Rows that say what to change in a dataset.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// For messages.
    pub name: String,
    /// The columns. One that the dataset lacks gets the type and the classes that it has here.
    pub fields: Vec<Field>,
    /// The rows.
    pub rows: Vec<TableRow>,
}

/// One row of a [`Table`].
#[derive(Clone, Debug)]
pub struct TableRow {
    /// For messages, such as `fixes.csv, line 7`.
    pub place: String,
    /// One for each field, or none where it is missing.
    pub values: Vec<Option<Value<'static>>>,
}

impl Table {
    fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name() == name)
    }

    fn require(&self, name: &str) -> Result<usize> {
        self.position(name).ok_or_else(|| {
            let names: Vec<_> = self.fields.iter().map(Field::name).collect();
            self.refusal(format!("it has no column {name:?} to find rows by; its columns are {names:?}"))
        })
    }

    fn refusal(&self, reason: impl Into<String>) -> Error {
        Error::Table { place: self.name.clone(), reason: reason.into() }
    }
}

impl TableRow {
    fn refusal(&self, reason: impl Into<String>) -> Error {
        Error::Table { place: self.place.clone(), reason: reason.into() }
    }

    fn wrong_value(&self, field: &Field, reason: impl Into<String>) -> Error {
        Error::Table { place: format!("{}, column {:?}", self.place, field.name()), reason: reason.into() }
    }

    fn value(&self, column: usize, field: &Field) -> Result<&Value<'static>> {
        let value = self.values.get(column).and_then(Option::as_ref);
        value.ok_or_else(|| self.wrong_value(field, "the value is missing; give one, or leave the row out"))
    }
}

/// What a key may stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Matching {
    /// One row, which no other key stands for.
    OneToOne,
    OneRow,
    AnyRows,
}

impl Editor {
    /// Gives rows the values that a table has for them, and adds its columns that are new.
    ///
    /// Rows are found by the columns `on`, and each key must match exactly one. If the dataset has no field `row`,
    /// that name stands for the rows' numbers. Without any, the table has one row for each of the dataset's, in order.
    pub fn set(&mut self, table: Table, on: &[String]) -> Result<()> {
        let is_key = |name: &&str| table.position(name).is_some() && self.reader.schema().position(name).is_some();
        if let Some(name) = USUAL_KEYS.into_iter().find(is_key).filter(|_| on.is_empty() && table.fields.len() > 1) {
            return Err(table.refusal(format!(
                "it has the column {name:?}, which would be replaced too. Say that rows are to be found by it, or choose \
                 the rows by their numbers"
            )));
        }
        let rows = match on {
            [] if table.rows.len() as u64 == self.reader.len() => (0..self.reader.len()).collect(),
            [] => {
                return Err(table.refusal(format!(
                    "it has {} rows and the dataset {}, so say which column to find the rows by",
                    table.rows.len(),
                    self.reader.len()
                )));
            }
            _ => self.find(&table, on, Matching::OneToOne)?,
        };
        self.set_columns(table, on, &rows)
    }

    /// As [`set`](Self::set), for a table that has one row for each of these.
    pub fn set_rows(&mut self, table: Table, rows: &[u64]) -> Result<()> {
        if table.rows.len() != rows.len() {
            return Err(table.refusal(format!(
                "it has values for {} rows, but {} are chosen",
                table.rows.len(),
                rows.len()
            )));
        }
        let mut seen = HashMap::new();
        for (&row, values) in rows.iter().zip(&table.rows) {
            self.check_row(row)?;
            if let Some(first) = seen.insert(row, values) {
                return Err(values.refusal(listed_twice(&format!("row {row}"), first)));
            }
        }
        self.set_columns(table, &[], rows)
    }

    /// Gives all of these rows the values of a table's one row.
    pub fn fill_rows(&mut self, table: Table, rows: &[u64]) -> Result<()> {
        if table.rows.len() != 1 {
            return Err(table.refusal(format!("it has {} rows, and not one", table.rows.len())));
        }
        rows.iter().try_for_each(|&row| self.check_row(row))?;
        self.set_columns(table, &[], rows)
    }

    fn set_columns(&mut self, table: Table, keys: &[String], rows: &[u64]) -> Result<()> {
        let given: Vec<_> =
            table.fields.iter().enumerate().filter(|(_, field)| !keys.iter().any(|key| key == field.name())).collect();
        if given.is_empty() && !rows.is_empty() {
            return Err(table.refusal("it has no column to set, beside those that rows are found by"));
        }
        let rows_each = if table.rows.len() == 1 { rows.len().max(1) } else { 1 };
        self.all_or_nothing(|editor| {
            let columns = given.iter().map(|(_, field)| editor.column(field)).collect::<Result<Vec<_>>>()?;
            let encoder =
                |(&column, &(_, field)): (&usize, _)| ValueEncoder::new(&editor.columns[column], field, &editor.reader);
            let encoders: Vec<_> = columns.iter().zip(&given).map(encoder).collect();
            for (values, rows) in table.rows.into_iter().zip(rows.chunks(rows_each)) {
                check_interrupt()?;
                for ((&(position, field), encoder), &column) in given.iter().zip(&encoders).zip(&columns) {
                    let value = encoder.write(values.value(position, field)?, &mut editor.stored);
                    let value = value.map_err(|reason| values.wrong_value(field, reason))?;
                    editor.changes.extend(rows.iter().map(|&row| Change { row, field: column, value: value.clone() }));
                }
            }
            Ok(())
        })
    }

    /// Removes the rows that a table lists for good. They are found by the columns `on`, as in [`set`](Self::set).
    ///
    /// Without `all_matches`, a key that matches several rows is an error. No columns need be named for a table of
    /// one, or for one that has the columns `row` and `version`, as `mindrecord check` writes it.
    pub fn delete_listed(&mut self, mut table: Table, on: &[String], all_matches: bool) -> Result<()> {
        if let ([only], [key]) = (&mut table.fields[..], on)
            && UNNAMED.contains(&only.name())
        {
            *only = Field::new(key, only.kind().clone());
        }
        let table = &table;
        if let Some(rows) = self.rows_of_this_version(table, on)? {
            return self.delete(&rows);
        }
        let on = match (on, &table.fields[..]) {
            _ if table.rows.is_empty() => return Ok(()),
            ([], [only]) => vec![only.name().to_owned()],
            ([], _) => return Err(table.refusal("it has several columns, so say which to find the rows by")),
            _ => on.into(),
        };
        if let Some(name) = on.iter().find(|name| self.columns.iter().any(|column| column.name() == *name)) {
            return Err(self.is_tested_and_set(name));
        }
        let rows = self.find(table, &on, if all_matches { Matching::AnyRows } else { Matching::OneRow })?;
        self.deleted.extend(rows);
        self.tested.extend(on);
        Ok(())
    }

    /// The rows that a table lists by their numbers in this very version of the dataset, if it is such a table.
    fn rows_of_this_version(&self, table: &Table, on: &[String]) -> Result<Option<Vec<u64>>> {
        let (Some(row_column), Some(version_column)) = (table.position(ROW), table.position(VERSION)) else {
            return Ok(None);
        };
        let own = format!("v{}", self.reader.fingerprint());
        let is_version = |text: &&str| text.len() == own.len() && text.starts_with('v');
        let versions =
            table.rows.iter().map(|row| row.values.get(version_column)?.as_ref()?.as_str().filter(is_version));
        let Some(versions) = versions.collect::<Option<Vec<&str>>>() else { return Ok(None) };
        if versions.contains(&own.as_str()) {
            let listed = table.rows.iter().zip(versions).filter(|(_, version)| *version == own);
            return listed
                .map(|(row, _)| self.row_number(row, row_column, &table.fields[row_column]))
                .collect::<Result<_>>()
                .map(Some);
        }
        let has_other_keys = on.iter().any(|name| name != ROW);
        if versions.is_empty() || (has_other_keys && versions.iter().all(|version| *version == versions[0])) {
            return Ok(None);
        }
        Err(table.refusal(format!(
            "it lists no row of {} as that is now, but only of other datasets or of earlier versions; check the dataset \
             again",
            self.path.display()
        )))
    }

    fn row_number(&self, row: &TableRow, column: usize, field: &Field) -> Result<u64> {
        let rows = self.reader.len();
        let number = row.value(column, field)?.as_int().and_then(|number| u64::try_from(number).ok());
        let wrong =
            || row.wrong_value(field, format!("this is no row's number: the dataset has {rows} rows, counted from 0"));
        number.filter(|&number| number < rows).ok_or_else(wrong)
    }

    /// The dataset's rows that a table's keys stand for. If they are one to one, they are in the table's order.
    fn find(&self, table: &Table, on: &[String], matching: Matching) -> Result<Vec<u64>> {
        if on == [ROW] && self.reader.schema().position(ROW).is_none() {
            return self.find_by_number(table, matching);
        }
        let keys = Keys::new(&self.reader, on)?;
        if table.rows.is_empty() {
            return Ok(Vec::new());
        }
        let columns = keys.fields().iter().map(|field| table.require(field.name())).collect::<Result<Vec<_>>>()?;
        let described = |line: usize| {
            let values = columns
                .iter()
                .filter_map(|&column| Some((table.fields[column].name(), table.rows[line].values[column].as_ref()?)));
            describe(values)
        };

        let encoders: Vec<_> = (keys.fields().iter().zip(&columns))
            .map(|(field, &column)| ValueEncoder::new(field, &table.fields[column], &self.reader))
            .collect();
        let mut lines: HashMap<Vec<u8>, usize> = HashMap::with_capacity(table.rows.len());
        let mut stored = Vec::new();
        for (line, row) in table.rows.iter().enumerate() {
            check_interrupt()?;
            let mut key = Vec::new();
            for ((field, encoder), &column) in keys.fields().iter().zip(&encoders).zip(&columns) {
                stored.clear();
                let wrong = |reason| row.wrong_value(field, reason);
                encoder.write(row.value(column, field)?, &mut stored).map_err(wrong)?;
                let cell = read_value(field.kind(), &stored, self.reader.shards()[0].header.version).map_err(wrong)?;
                extend_key(&mut key, field.kind(), cell);
            }
            match lines.entry(key) {
                Entry::Vacant(entry) => _ = entry.insert(line),
                Entry::Occupied(first) if matching == Matching::OneToOne => {
                    return Err(row.refusal(listed_twice(&described(line), &table.rows[*first.get()])));
                }
                Entry::Occupied(_) => {}
            }
        }

        let mut found = vec![None; table.rows.len()];
        let mut further = Vec::new();
        keys.for_each(|row, key| {
            let Some(&line) = lines.get(key) else { return Ok(()) };
            match found[line].replace(row) {
                Some(first) if matching == Matching::AnyRows => further.push(first),
                Some(first) => {
                    let or_all =
                        if matching == Matching::OneRow { ", or ask for all matches to be deleted" } else { "" };
                    return Err(table.rows[line].refusal(format!(
                        "several rows have {}, such as rows {first} and {row}; find them by more columns, or by \
                         their numbers in a column `row`{or_all}",
                        described(line)
                    )));
                }
                None => {}
            }
            Ok(())
        })?;
        let unmatched: Vec<usize> = lines.into_values().filter(|&line| found[line].is_none()).collect();
        if let Some(&line) = unmatched.iter().min() {
            let more = match unmatched.len() - 1 {
                0 => String::new(),
                more => format!(", nor any of {more} more of the table's keys"),
            };
            let reason = format!("no row of {} has {}{more}", self.path.display(), described(line));
            return Err(table.rows[line].refusal(reason));
        }
        Ok(found.into_iter().flatten().chain(further).collect())
    }

    fn find_by_number(&self, table: &Table, matching: Matching) -> Result<Vec<u64>> {
        if table.rows.is_empty() {
            return Ok(Vec::new());
        }
        let column = table.require(ROW)?;
        let mut seen = HashMap::new();
        let number = |row| {
            let number = self.row_number(row, column, &table.fields[column])?;
            match seen.insert(number, row).filter(|_| matching == Matching::OneToOne) {
                Some(first) => Err(row.refusal(listed_twice(&format!("row {number}"), first))),
                None => Ok(number),
            }
        };
        table.rows.iter().map(number).collect()
    }
}

fn listed_twice(key: &str, first: &TableRow) -> String {
    format!("{key} is also at {}; list each row once", first.place)
}
