//! Reads an index through SQLite. Nothing that it says is taken on trust.

use std::ops::Range;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

use super::{PLACE_COLUMNS, indexed_text, place_values};
use crate::Schema;
use crate::format::page::Place;
use crate::format::{Cell, Malformed};
use crate::storage::{Input, Sequential};

pub(crate) struct Index(Connection);

fn explain(error: impl std::fmt::Display) -> Malformed {
    format!("it cannot be read ({error})")
}

/// `immutable` keeps SQLite from locking the file or making others beside it.
fn read_only_uri(path: &Path) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b':');
    let escaped = percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED).to_string();
    format!("file:{}{escaped}?immutable=1", if escaped.starts_with('/') { "//" } else { "" })
}

impl Index {
    pub fn open(input: &dyn Input) -> Result<Self, Malformed> {
        let connection = match input.local_path() {
            Some(path) => {
                let flags =
                    OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
                Connection::open_with_flags(read_only_uri(&mindrecord_os::long_path(path)), flags).map_err(explain)?
            }
            None => {
                let mut connection = Connection::open_in_memory().map_err(explain)?;
                let bytes = Sequential::new(input, 0..input.len());
                connection.deserialize_read_exact("main", bytes, input.len() as usize, true).map_err(explain)?;
                connection
            }
        };
        // A view of the same name could run for ever.
        let sql = "SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name IN ('INDEXES', 'SHARD_NAME')";
        match connection.query_row(sql, [], |row| row.get::<_, i64>(0)).map_err(explain)? {
            2 => Ok(Self(connection)),
            _ => Err("it is not the index of a MindRecord file".into()),
        }
    }

    /// Where these rows' blob records end within their pages.
    pub fn blob_ends(&self, rows: Range<u32>) -> Option<Vec<u32>> {
        let sql = "SELECT PAGE_OFFSET_BLOB_END FROM INDEXES WHERE ROW_ID >= ? AND ROW_ID < ? ORDER BY ROW_ID";
        let mut statement = self.0.prepare(sql).ok()?;
        let ends = statement.query_map([rows.start, rows.end], |row| row.get(0)).ok()?;
        ends.take(rows.len() + 1).collect::<Result<Vec<u32>, _>>().ok().filter(|ends| ends.len() == rows.len())
    }

    /// Checks the database's own structure, its row count and the name that it gives its data file.
    pub fn check(&self, shard_name: &str, rows: u64) -> Result<(), Malformed> {
        let text = |sql| self.0.query_row(sql, [], |row| row.get::<_, String>(0)).map_err(explain);
        let structure = text("PRAGMA integrity_check(1)")?;
        let name = text("SELECT NAME FROM SHARD_NAME")?;
        let count = text("SELECT CAST(count(*) AS TEXT) FROM INDEXES")?;
        if structure != "ok" {
            Err(explain(structure.replace('\n', " ")))
        } else if name != shard_name {
            Err(format!("it was made for a file called {name:?}"))
        } else if count != rows.to_string() {
            Err(format!("it has {count} rows, and the data file {rows}"))
        } else {
            Ok(())
        }
    }

    /// Compares each row with its place and the values of its index fields.
    pub fn check_rows<'a>(
        &self,
        schema: &Schema,
        rows: impl Iterator<Item = (Place, Vec<Cell<'a>>)>,
    ) -> Result<(), Malformed> {
        // Stored names are letters, digits and underscores, so they are safe in SQL.
        let values: String = schema.index().map(|field| format!(", {}_0", field.stored_name())).collect();
        let sql = format!("SELECT {}{values} FROM INDEXES WHERE ROW_ID = ?", PLACE_COLUMNS.join(", "));
        let mut statement = self.0.prepare(&sql).map_err(explain)?;
        for (place, cells) in rows {
            let expected = place_values(&place).into_iter().map(|value| Cell::Int(value.into())).chain(cells);
            let agrees = statement.query_row([place.row], |row| {
                Ok(expected.enumerate().all(|(column, cell)| row.get_ref(column).is_ok_and(|found| same(found, cell))))
            });
            if !agrees.unwrap_or(false) {
                return Err(format!("it disagrees with the data file about row {}", place.row));
            }
        }
        Ok(())
    }
}

/// Allows for MindSpore's releases: some index numbers as text of 15 digits, and the first quotes its strings.
fn same(found: ValueRef<'_>, expected: Cell<'_>) -> bool {
    let text = found.as_str().ok();
    match (expected, found) {
        (Cell::Bool(value), _) => same(found, Cell::Int(value.into())),
        (Cell::Int(value), _) => found.as_i64().ok().or_else(|| text?.parse().ok()) == Some(value),
        (Cell::Float(value), ValueRef::Null) => value.is_nan(),
        (Cell::Float(value), _) => {
            let number =
                found.as_f64().ok().or(found.as_i64().ok().map(|int| int as f64)).or_else(|| text?.parse().ok());
            number.is_some_and(|number| number == value || (number - value).abs() <= value.abs() * 1e-14)
        }
        (Cell::Str(value), _) => text.is_some_and(|text| {
            text == indexed_text(value) || serde_json::from_str::<String>(text).is_ok_and(|text| text == value)
        }),
        _ => false,
    }
}
