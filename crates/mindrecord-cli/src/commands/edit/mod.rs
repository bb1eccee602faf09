//! `mindrecord edit`

mod report;

use std::path::{Path, PathBuf};

use anyhow::Result;
use mindrecord::{Editor, Filter, Table};
use mindrecord_convert::{Classes, ConvertOptions, CsvOptions, Fill, Types, load_table};

use self::report::Report;
use crate::arguments::{Durability, Key, usage};
use crate::terminal::{self, Bar};

const EXAMPLES: &str = "\
Examples:
  mindrecord edit train.mindrecord --set fixes.csv --on file_name --dry-run
  mindrecord edit train.mindrecord --set scores.parquet --on id
  mindrecord edit train.mindrecord --undo
  mindrecord edit train.mindrecord --delete \"label == 'unknown'\" --drop email
  mindrecord edit train.mindrecord --delete duplicates.csv";

/// Correct values, add or drop columns and delete rows, in place and atomically
///
/// Changes to numbers and strings do not rewrite images, and can be undone. Deleting rows and dropping columns is
/// permanent. If any part of an edit fails, nothing changes.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
pub struct Edit {
    /// The dataset: any of its files, or its name without the shard number
    #[arg(value_name = "DATASET")]
    path: PathBuf,
    /// Set values from a table in any format that `convert` reads, and add its new columns. May be repeated
    #[arg(long, value_name = "TABLE", group = "change", requires = "on")]
    set: Vec<PathBuf>,
    /// The key columns that match the table's rows to the dataset's. `row` means the row number, counted from 0
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    on: Vec<String>,
    /// Delete the rows that meet a condition, or that a table lists. May be repeated
    #[arg(long, value_name = "CONDITION|TABLE", group = "change", allow_hyphen_values = true)]
    delete: Vec<String>,
    /// If a key in the --delete table matches several rows, delete them all instead of stopping
    #[arg(long, requires = "delete")]
    all_matches: bool,
    /// Remove columns
    #[arg(long, value_name = "A,B", value_delimiter = ',', group = "change")]
    drop: Vec<String>,
    /// Undo the last edit
    #[arg(long, group = "change", conflicts_with_all = ["set", "delete", "drop"])]
    undo: bool,
    /// Erase the old values that edits keep for undoing. Earlier edits can then no longer be undone
    #[arg(long, group = "change")]
    purge: bool,
    /// Show what would change, without changing anything
    #[arg(long)]
    dry_run: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    durability: Durability,
    #[command(flatten)]
    key: Key,
    #[command(flatten, next_help_heading = "Reading a table, as in `convert`")]
    reading: Reading,
}

#[derive(clap::Args)]
struct Reading {
    /// Set only these of the table's columns
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "set")]
    columns: Option<Vec<String>>,
    /// The format of the table, if detection fails
    #[arg(long)]
    format: Option<String>,
    #[command(flatten)]
    types: Types,
    #[command(flatten)]
    classes: Classes,
    #[command(flatten)]
    fill: Fill,
    /// A word that means a missing number, such as NA. May be repeated
    #[arg(long, value_name = "WORD", allow_hyphen_values = true)]
    null: Vec<String>,
    /// Decode these columns from Base64 and store them as bytes
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    base64: Vec<String>,
    /// The encoding of a text file, if detection fails
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    #[command(flatten)]
    csv: CsvOptions,
}

impl Edit {
    pub fn run(self) -> Result<()> {
        let options = self.durability.write_options(&self.key)?;
        let mut editor =
            if self.dry_run { Editor::dry_run(&self.path, &options) } else { Editor::open(&self.path, &options) }?;
        let before = editor.reader().clone();
        terminal::warn(before.warnings());
        editor.drop_columns(&self.drop)?;
        for path in &self.set {
            let (table, notices) = self.load(path, &editor, self.reading.columns.as_deref())?;
            editor.set(table, &self.on)?;
            notices.iter().for_each(|notice| terminal::tell("note", notice));
        }
        self.delete.iter().try_for_each(|rows| self.delete(rows, &mut editor))?;
        if self.undo {
            editor.undo()?;
        }
        if self.purge {
            editor.purge();
        }
        let mut bar = Bar::new("Editing");
        let edited = editor.commit(|rows, total| bar.set(rows, Some(total)))?;
        drop(bar);
        terminal::warn(&edited.warnings);
        let report = Report { command: &self, before: &before, edited: &edited };
        if self.json { terminal::print_json(&report.json()) } else { terminal::print_lines(&report.lines()) }
    }

    /// `rows` is a condition if it can be one, and otherwise the path of a table.
    fn delete(&self, rows: &str, editor: &mut Editor) -> Result<()> {
        let path = Path::new(rows);
        if Filter::parse(rows, editor.reader().schema()).is_ok() {
            Ok(editor.delete_where(rows)?)
        } else if rows == "-" || path.exists() || mindrecord::is_url(path) {
            Ok(editor.delete_listed(self.load(path, editor, None)?.0, &self.on, self.all_matches)?)
        } else if !rows.contains(['=', '<', '>', '(', '[']) && path.extension().is_some() {
            Err(usage(format!("{rows}: no such table; check the path")))
        } else {
            Ok(editor.delete_where(rows)?)
        }
    }

    fn load(&self, path: &Path, editor: &Editor, columns: Option<&[String]>) -> Result<(Table, Vec<String>)> {
        let reading = &self.reading;
        let mut options = ConvertOptions::default();
        options.columns = columns.map(|columns| {
            let keys = self.on.iter().filter(|key| !columns.contains(key));
            columns.iter().chain(keys).cloned().collect()
        });
        options.format = reading.format.clone();
        options.types = reading.types.clone();
        options.classes = reading.classes.clone();
        options.fill = reading.fill.clone();
        options.null_words = reading.null.clone();
        options.base64 = reading.base64.clone();
        options.encoding = reading.encoding.clone();
        options.csv = reading.csv.clone();
        options.read = self.key.read_options()?;
        options.write.encryption = options.read.encryption.clone();
        Ok(terminal::while_busy("Reading", || load_table(&[path], editor.reader().schema(), &options))?)
    }
}
