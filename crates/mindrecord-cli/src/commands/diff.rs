//! `mindrecord diff`

use std::path::{Path, PathBuf};

use anyhow::Result;
use mindrecord::{ChangedRow, Field, Reader, Value};
use serde_json::json;

use crate::Exit;
use crate::arguments::{self, Key, usage};
use crate::shown::{self, RowNames};
use crate::terminal::{self, Bar, count, grouped};

const SHOWN_ROWS: usize = 20;

const EXAMPLES: &str = "\
Examples:
  mindrecord diff old.mindrecord new.mindrecord --on file_name
  mindrecord diff old.mindrecord new.mindrecord --on id --columns label --json";

/// Show the rows and columns in which two datasets differ; exit with 1 if there are any
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Diff {
    /// The earlier dataset
    old: PathBuf,
    /// The later dataset
    new: PathBuf,
    /// The key columns by which rows are matched [default: match by position]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    on: Vec<String>,
    /// Compare only these columns. If all are numbers and strings, no image is read
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// List at most this many rows of each kind [default: 20, and with --json all]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    key: Key,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

/// One of the two datasets.
struct Side {
    reader: Reader,
    row_names: RowNames,
}

impl Side {
    fn field(&self, name: &str) -> &Field {
        let schema = self.reader.schema();
        &schema.fields()[schema.position(name).expect("the comparison found it")]
    }

    fn show<T>(&self, row: u64, column: &str, show: fn(&Field, &Value<'_>) -> T) -> Result<T> {
        Ok(show(self.field(column), &self.reader.select(&[column])?.get(row)?.values()[0]))
    }
}

struct Report {
    old: Side,
    new: Side,
    found: mindrecord::Diff,
    limit: usize,
}

impl Diff {
    fn open(&self, path: &Path) -> Result<Side> {
        let mut reader = arguments::open(path, &self.key.read_options()?)?;
        let row_names = RowNames::new(&reader, &self.on);
        if let Some(columns) = &self.columns {
            let names = reader.schema().fields().iter().map(Field::name);
            let chosen: Vec<_> =
                names.filter(|name| columns.iter().chain(&self.on).any(|chosen| chosen == name)).collect();
            if chosen.is_empty() {
                return Err(usage(format!("{} has none of the columns {columns:?}", path.display())));
            }
            reader = reader.select(&chosen)?;
        }
        Ok(Side { reader, row_names })
    }

    pub fn run(self) -> Result<Exit> {
        let old = self.open(&self.old)?;
        let new = self.open(&self.new)?;
        let is_unknown = |name: &&String| [&old, &new].iter().all(|side| side.reader.schema().position(name).is_none());
        if let Some(name) = self.columns.iter().flatten().find(is_unknown) {
            return Err(usage(format!("neither dataset has a column {name:?}")));
        }
        let mut bar = Bar::new("Comparing");
        let found = mindrecord::diff(&old.reader, &new.reader, &self.on, |rows, total| bar.set(rows, Some(total)))?;
        drop(bar);
        let exit = if found.is_empty() { Exit::Success } else { Exit::Failure };
        let limit = self.limit.unwrap_or(if self.json { usize::MAX } else { SHOWN_ROWS });
        let report = Report { old, new, found, limit };
        if self.json { terminal::print_json(&report.json()?) } else { terminal::print_lines(&report.lines()?) }?;
        Ok(exit)
    }
}

impl Report {
    /// Each column of a row that differs, with its old and its new value.
    fn values<T>(&self, row: &ChangedRow, show: fn(&Field, &Value<'_>) -> T) -> Result<Vec<(&str, [T; 2])>> {
        mindrecord::check_interrupt()?;
        let names = row.columns.iter().map(|&column| self.found.compared_columns[column].as_str());
        names
            .map(|name| Ok((name, [self.old.show(row.old, name, show)?, self.new.show(row.new, name, show)?])))
            .collect()
    }

    /// Each column in which rows differ, and how many do.
    fn changed_values(&self) -> Vec<(String, u64)> {
        let mut counts: Vec<_> = self.found.compared_columns.iter().map(|name| (name.clone(), 0)).collect();
        self.found.changed_rows.iter().flat_map(|row| &row.columns).for_each(|&column| counts[column].1 += 1);
        counts.retain(|(_, count)| *count > 0);
        counts
    }

    fn json(&self) -> Result<serde_json::Value> {
        let found = &self.found;
        let listed = |side: &Side, rows: &[u64]| -> Result<serde_json::Value> {
            rows.iter().take(self.limit).map(|&row| Ok(json!({"row": row, "key": side.row_names.json(row)?}))).collect()
        };
        let changed = |row: &ChangedRow| {
            let values = self.values(row, shown::value_json)?.into_iter();
            let values: serde_json::Value =
                values.map(|(name, [old, new])| (name, json!({"old": old, "new": new}))).collect();
            Ok(
                json!({"old_row": row.old, "new_row": row.new, "key": self.new.row_names.json(row.new)?, "values": values}),
            )
        };
        Ok(json!({
            "same": found.is_empty(),
            "reordered": found.is_reordered,
            "added_columns": found.added_columns,
            "removed_columns": found.removed_columns,
            "retyped_columns": found.retyped_columns,
            "same_rows": found.same_rows,
            "added_rows": found.added_rows.len(),
            "removed_rows": found.removed_rows.len(),
            "changed_rows": found.changed_rows.len(),
            "changed_values": self.changed_values().into_iter().collect::<serde_json::Value>(),
            "added": listed(&self.new, &found.added_rows)?,
            "removed": listed(&self.old, &found.removed_rows)?,
            "changed": found.changed_rows.iter().take(self.limit).map(changed).collect::<Result<serde_json::Value>>()?,
        }))
    }

    fn lines(&self) -> Result<Vec<String>> {
        let found = &self.found;
        let kind = |side: &Side, name: &str| match side.field(name) {
            field if field.classes().is_empty() => field.kind().to_string(),
            field => format!("{} with {} class names", field.kind(), field.classes().len()),
        };
        let mut lines = Vec::new();
        lines.extend(found.removed_columns.iter().map(|name| format!("- column {name}: {}", kind(&self.old, name))));
        lines.extend(found.added_columns.iter().map(|name| format!("+ column {name}: {}", kind(&self.new, name))));
        lines.extend(found.retyped_columns.iter().map(|name| match [kind(&self.old, name), kind(&self.new, name)] {
            [old, new] if old == new => format!("~ column {name}: its class names differ"),
            [old, new] => format!("~ column {name}: {old} -> {new}"),
        }));

        let mut rows = Vec::new();
        for (sign, side, numbers) in [("-", &self.old, &found.removed_rows), ("+", &self.new, &found.added_rows)] {
            for &row in numbers.iter().take(self.limit) {
                rows.push([vec![sign.to_owned()], side.row_names.cells(row)?].concat());
            }
        }
        for row in found.changed_rows.iter().take(self.limit) {
            let show = |(name, [old, new]): (&str, [String; 2])| match old == new {
                true => format!("{name} differs"),
                false => format!("{name}: {old} -> {new}"),
            };
            let values: Vec<_> = self.values(row, shown::value)?.into_iter().map(show).collect();
            rows.push([vec!["~".into()], self.new.row_names.cells(row.new)?, vec![values.join("; ")]].concat());
        }
        lines.extend(terminal::table(0, &rows));
        let [removed, added, changed] =
            [found.removed_rows.len(), found.added_rows.len(), found.changed_rows.len()].map(|rows| rows as u64);
        let more = removed + added + changed - rows.len() as u64;
        lines.extend((more > 0).then(|| format!("and {} more, which --json lists", grouped(more))));

        let by_column: Vec<_> =
            self.changed_values().iter().map(|(name, rows)| format!("{name} in {}", grouped(*rows))).collect();
        let by_column = if changed > 0 { format!(" ({})", by_column.join(", ")) } else { String::new() };
        let order = if found.is_reordered { ". The rows are in another order" } else { "" };
        lines.push(match found.is_empty() {
            true => format!("No difference in {}{order}", count(found.same_rows, "row")),
            false => format!(
                "{} removed, {} added, {} changed{by_column}, {} the same{order}",
                count(removed, "row"),
                grouped(added),
                grouped(changed),
                grouped(found.same_rows)
            ),
        });
        Ok(lines)
    }
}
