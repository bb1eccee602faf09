//! `mindrecord check`

mod columns;
mod groups;
mod likeness;
mod neighbours;
mod report;
mod survey;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mindrecord::Reader;

use self::columns::Choice;
use self::report::{Report, TABLE_HEADER};
use self::survey::{Input, Survey};
use crate::arguments::{Key, usage};
use crate::terminal::{self, Bar};
use crate::{Exit, html};

const EXAMPLES: &str = "\
Examples:
  mindrecord check train.mindrecord val.mindrecord
  mindrecord check train.mindrecord val.mindrecord --table bad.csv --page pairs.html
  mindrecord edit train.mindrecord --delete bad.csv";

/// Find duplicates, leaks between datasets, conflicting labels and broken images; exit with 1 if there are any
///
/// Photos also count as the same if they differ only in size or encoding. A leaked row is listed for
/// deletion from the earlier dataset, so name the training set first. It needs about 500 bytes of memory per photo.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// The datasets, such as one for training and one for validation
    #[arg(value_name = "DATASET", required = true)]
    datasets: Vec<PathBuf>,
    #[command(flatten)]
    key: Key,
    #[command(flatten)]
    choice: Choice,
    /// Write the rows to delete as a CSV file, for `edit --delete`
    #[arg(long, value_name = "FILE")]
    table: Option<PathBuf>,
    /// Write an HTML page that shows the pairs side by side
    #[arg(long, value_name = "FILE")]
    page: Option<PathBuf>,
    /// Replace existing files. The output of an earlier check is always replaced
    #[arg(long)]
    overwrite: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

fn files_of(reader: &Reader) -> impl Iterator<Item = PathBuf> {
    reader.shards().iter().map(|shard| shard.path().canonicalize().unwrap_or_else(|_| shard.path()))
}

impl Check {
    fn open(&self) -> Result<Vec<Input>> {
        let options = self.key.read_options()?;
        let mut inputs: Vec<Input> = Vec::new();
        for path in &self.datasets {
            let name = path.display().to_string();
            let reader = Reader::open_with(path, &options)?;
            // A shell's `train*` names each shard of a set, and its index.
            let files: Vec<_> = files_of(&reader).collect();
            match inputs.iter().find(|input| files_of(&input.reader).any(|file| files.contains(&file))) {
                Some(same) if files_of(&same.reader).eq(files.iter().cloned()) => continue,
                Some(other) => return Err(usage(format!("{name} and {} share a file; name each once", other.name))),
                None => {}
            }
            terminal::warn(reader.warnings());
            let roles = self.choice.roles(&reader).with_context(|| name.clone())?;
            inputs.push(Input { name, reader, roles });
        }
        let kinds = |input: &Input| -> Vec<_> {
            let kinds = input.roles.content.iter().map(|&at| input.reader.schema().fields()[at].kind());
            kinds.map(|kind| (kind.is_scalar(), matches!(kind.name(), "bytes" | "string"))).collect()
        };
        if let Some(other) = inputs.iter().find(|input| kinds(input) != kinds(&inputs[0])) {
            let names = format!("{} and {}", inputs[0].name, other.name);
            return Err(usage(format!(
                "{names} have different kinds of columns; name those to compare with --content"
            )));
        }
        Ok(inputs)
    }

    fn write(&self, inputs: &[Input], path: &Path, is_earlier: bool, text: &str) -> Result<()> {
        let readers: Vec<_> = inputs.iter().map(|input| &input.reader).collect();
        let fill = |mut file: &std::fs::File| {
            Ok(file.write_all(text.as_bytes()).map_err(|cause| mindrecord::Error::Io { path: path.into(), cause })?)
        };
        Ok(mindrecord_convert::replace_file(&readers, path, self.overwrite || is_earlier, fill)?)
    }

    pub fn run(self) -> Result<Exit> {
        let inputs = self.open()?;
        let is_earlier_table = |path: &PathBuf| html::starts_with(path, TABLE_HEADER);
        let is_earlier_page = |path: &PathBuf| html::is_page_of("check", path);
        let others = self.table.iter().filter(|path| !is_earlier_table(path));
        let mut others = others.chain(self.page.iter().filter(|path| !is_earlier_page(path)));
        if let Some(path) = others.find(|path| path.exists() && !self.overwrite) {
            return Err(mindrecord::Error::Exists { path: path.clone() }.into());
        }

        let has_classes = |input: &Input| {
            input.roles.labels.iter().any(|&at| !input.reader.schema().fields()[at].classes().is_empty())
        };
        let rows = inputs.iter().map(|input| input.reader.len()).sum();
        let mut bar = Bar::new("Reading");
        let survey = Survey::of(&inputs, inputs.iter().all(has_classes), |done| bar.set(done, Some(rows)))?;
        drop(bar);
        let mut bar = Bar::new("Comparing");
        let findings = groups::findings(&inputs, &survey, |done, total| bar.set(done, Some(total)))?;
        drop(bar);

        let report = Report::new(&inputs, &findings)?;
        if let Some(path) = &self.table {
            self.write(&inputs, path, is_earlier_table(path), &report.table())?;
        }
        if let Some(path) = &self.page {
            self.write(&inputs, path, is_earlier_page(path), &report.page()?)?;
        }
        if self.json { terminal::print_json(&report.json()) } else { terminal::print_lines(&report.lines()) }?;
        Ok(if findings.is_empty() { Exit::Success } else { Exit::Failure })
    }
}
