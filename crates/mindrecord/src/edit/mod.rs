//! Changing a dataset without writing it all again, and making others of its rows.

mod commit;
mod diff;
mod keys;
mod merge;
mod plan;
mod split;
mod table;
mod undo;
mod values;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use commit::write_all_again;
pub use diff::{ChangedRow, Diff, diff};
pub use merge::merge;
pub use plan::ChangedValue;
pub use split::{Part, Split, SplitOptions, split};
pub use table::{Table, TableRow};
use values::ValueEncoder;

use crate::storage::{self, Folder};
use crate::write::locked::{self, Locked};
use crate::write::revision::Change;
use crate::write::set::NewSet;
use crate::{Edit, Error, Field, Filter, Reader, Result, Value, WriteOptions};

/// Changes to one dataset, which take effect together at the [`commit`](Self::commit) or not at all.
///
/// Row numbers, keys and conditions all mean the dataset as it was opened. A call that fails leaves the editor as it
/// was. New values are held in memory until the commit.
pub struct Editor {
    /// The dataset, for messages.
    path: PathBuf,
    reader: Reader,
    /// The transaction. A dry run has none.
    set: Option<NewSet>,
    /// The fields that get values, whether the dataset has them or not. Changes are numbered by these.
    columns: Vec<Field>,
    changes: Vec<Change>,
    stored: Vec<u8>,
    deleted: Vec<u64>,
    dropped: Vec<String>,
    /// The fields that conditions for deleting have looked at.
    tested: Vec<String>,
    undoes: bool,
    purges: bool,
}

/// What a commit has changed, or what a dry run would.
#[derive(Clone, Debug)]
pub struct Edited {
    /// The data files, in order.
    pub files: Vec<PathBuf>,
    /// Those of them that are written again.
    pub rewritten: Vec<PathBuf>,
    /// The rows that are left.
    pub rows: u64,
    /// What changed. After an undo it has the number of the edit that was undone.
    pub edit: Edit,
    /// For each of its changed columns, the number of values that were replaced.
    pub changed_values: Vec<u64>,
    /// The first few of those values.
    pub examples: Vec<ChangedValue>,
    /// The deleted rows, by the numbers that they had.
    pub deleted: Vec<u64>,
    /// Whether any file is affected. Giving rows the values that they have is no edit.
    pub has_effect: bool,
    /// Whether values that this or an earlier edit replaced are still in the data files.
    pub holds_earlier_values: bool,
    /// What the user should be told.
    pub warnings: Vec<String>,
}

impl Editor {
    /// Starts to edit the dataset that `path` belongs to, and keeps other writers off it.
    /// Of `options`, only `durable` and `encryption` apply.
    pub fn open(path: impl AsRef<Path>, options: &WriteOptions) -> Result<Self> {
        let (folder, name) = locate(path.as_ref())?;
        Self::open_in(&folder, &name, options)
    }

    pub(crate) fn open_in(folder: &Arc<dyn Folder>, name: &str, options: &WriteOptions) -> Result<Self> {
        let Locked { set, reader, names } = Locked::open(folder, name, options)?;
        names.iter().try_for_each(|name| crate::names::check_writable(name))?;
        Ok(Self::new(folder.path(name), reader, Some(set)))
    }

    /// As [`open`](Self::open), for an editor whose commit only tells what would change. It writes nothing.
    pub fn dry_run(path: impl AsRef<Path>, options: &WriteOptions) -> Result<Self> {
        let (folder, name) = locate(path.as_ref())?;
        Ok(Self::new(folder.path(&name), locked::as_edited(&folder, &name, options)?, None))
    }

    fn new(path: PathBuf, reader: Reader, set: Option<NewSet>) -> Self {
        Self {
            path,
            reader,
            set,
            columns: Vec::new(),
            changes: Vec::new(),
            stored: Vec::new(),
            deleted: Vec::new(),
            dropped: Vec::new(),
            tested: Vec::new(),
            undoes: false,
            purges: false,
        }
    }

    /// The dataset as it was opened.
    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    fn refusal(&self, reason: impl std::fmt::Display) -> Error {
        Error::Usage(format!("{}: {reason}", self.path.display()))
    }

    /// The number of a field among those that get values. `given` becomes a new field if the dataset has none such.
    fn column(&mut self, given: &Field) -> Result<usize> {
        let name = given.name();
        if self.dropped.iter().any(|dropped| dropped == name) {
            return Err(self.is_dropped_and_set(name));
        } else if self.tested.iter().any(|tested| tested == name) {
            return Err(self.is_tested_and_set(name));
        } else if let Some(number) = self.columns.iter().position(|column| column.name() == name) {
            return Ok(number);
        }
        let schema = self.reader.schema();
        if schema.position(name).is_none() {
            let plain = |name: &str| name.trim().to_lowercase();
            let mut kept = schema
                .fields()
                .iter()
                .map(Field::name)
                .filter(|own| !self.dropped.iter().any(|dropped| dropped == own));
            if let Some(similar) = kept.find(|own| plain(own) == plain(name)) {
                return Err(self.refusal(format!(
                    "it has a column {similar:?}, so it is unclear whether {name:?} is that or a new one; rename it"
                )));
            }
        }
        let new = || {
            Field::new(name, given.kind().clone())
                .with_classes(given.classes().into())
                .with_metadata(given.metadata().clone())
        };
        self.columns.push(schema.position(name).map_or_else(new, |position| schema.fields()[position].clone()));
        Ok(self.columns.len() - 1)
    }

    fn is_dropped_and_set(&self, name: &str) -> Error {
        self.refusal(format!("{name:?} cannot be both dropped and set; make two edits"))
    }

    fn is_tested_and_set(&self, name: &str) -> Error {
        self.refusal(format!(
            "{name:?} is both set and used to choose rows to delete, so it is unclear which of its values are meant; \
             make two edits"
        ))
    }

    fn check_row(&self, row: u64) -> Result<()> {
        let rows = self.reader.len();
        if row < rows {
            Ok(())
        } else {
            Err(self.refusal(format!("there is no row {row}: the dataset has {rows} rows")))
        }
    }

    /// Runs `work`, and takes back the values that it has set if it fails.
    fn all_or_nothing(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let [columns, changes, stored] = [self.columns.len(), self.changes.len(), self.stored.len()];
        work(self).inspect_err(|_| {
            self.columns.truncate(columns);
            self.changes.truncate(changes);
            self.stored.truncate(stored);
        })
    }

    /// Gives one row a value in `field`, which is added unless the dataset has a field of its name.
    ///
    /// A label may be given by its class name. Of two values for one row and field, the later counts.
    pub fn set_value(&mut self, row: u64, field: &Field, value: &Value<'_>) -> Result<()> {
        self.check_row(row)?;
        self.all_or_nothing(|editor| {
            let column = editor.column(field)?;
            let encoder = ValueEncoder::new(&editor.columns[column], field, &editor.reader);
            let value = encoder.write(value, &mut editor.stored).map_err(|reason| Error::Table {
                place: format!("{}, row {row}, column {:?}", editor.path.display(), field.name()),
                reason,
            })?;
            editor.changes.push(Change { row, field: column, value });
            Ok(())
        })
    }

    /// Removes these rows for good.
    pub fn delete(&mut self, rows: &[u64]) -> Result<()> {
        rows.iter().try_for_each(|&row| self.check_row(row))?;
        self.deleted.extend(rows);
        Ok(())
    }

    /// The numbers of the rows that meet a [condition](Reader::filter).
    pub fn rows_where(&self, condition: &str) -> Result<Vec<u64>> {
        Ok(self.reader.filter(condition)?.stored_rows())
    }

    /// Removes the rows that meet a [condition](Reader::filter) for good.
    pub fn delete_where(&mut self, condition: &str) -> Result<()> {
        if let Some(name) = self.columns.iter().map(Field::name).find(|name| Filter::mentions(condition, name)) {
            return Err(self.is_tested_and_set(name));
        }
        let filter = Filter::parse(condition, self.reader.schema())?;
        self.deleted.extend(self.rows_where(condition)?);
        self.tested.extend_from_slice(filter.fields());
        Ok(())
    }

    /// Removes columns for good.
    pub fn drop_columns(&mut self, names: &[impl AsRef<str>]) -> Result<()> {
        for name in names.iter().map(AsRef::as_ref) {
            if self.columns.iter().any(|column| column.name() == name) {
                return Err(self.is_dropped_and_set(name));
            }
            self.reader.schema().require(name).map_err(|error| self.refusal(error))?;
        }
        self.dropped.extend(names.iter().map(|name| name.as_ref().to_owned()));
        self.dropped.sort();
        self.dropped.dedup();
        Ok(())
    }

    /// Has the commit take back the dataset's last edit. It can make no other change but a [`purge`](Self::purge).
    pub fn undo(&mut self) -> Result<()> {
        if self.undoes {
            return Err(self.refusal("one commit undoes one edit; start another for the edit before it"));
        }
        self.undoes = true;
        Ok(())
    }

    /// Has the commit remove all earlier values from the files. No edit so far can be undone after that.
    pub fn purge(&mut self) {
        self.purges = true;
    }
}

fn locate(path: &Path) -> Result<(Arc<dyn Folder>, String)> {
    storage::check_local(path, "editing")?;
    if path.is_dir() {
        return Err(Error::Usage(format!("{} is a folder; name one dataset in it", path.display())));
    }
    storage::locate(path, &Default::default())
}
