//! `mindrecord export`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::Result;
use mindrecord_convert::{ExportFormat, ExportOptions, export, export_to};

use crate::arguments::{Dataset, Durability, Subset, choice, usage};
use crate::terminal::{self, Bar};

const EXAMPLES: &str = "\
Examples:
  mindrecord export train.mindrecord train.parquet
  mindrecord export train.mindrecord labels.csv --columns file_name,label
  mindrecord export train.mindrecord cats/ --where 'label == 3'";

/// Write a dataset as Parquet, JSON Lines, CSV or a folder of files
///
/// Parquet and folders convert back to the same rows and schema. In Parquet, a float32 field that holds doubles is
/// exported as doubles. In JSON Lines and CSV, bytes are Base64.
///
/// A folder gets a file for each bytes value and each uint8 image, and metadata.jsonl for the other fields. Files are
/// named after the row's file_name, or else CLASS/ROW.EXTENSION. Special characters become _, no name leads out of the
/// folder, and a name that is taken gets the row's number.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Export {
    #[command(flatten)]
    dataset: Dataset,
    /// A .parquet, .jsonl or .csv file, a folder, or - for standard output
    out: PathBuf,
    #[command(flatten)]
    subset: Subset,
    /// The format, if OUT's extension does not give it
    #[arg(long, value_parser = choice(&ExportFormat::NAMES))]
    format: Option<ExportFormat>,
    /// Do not put a ' before CSV cells that a spreadsheet would run as formulas
    #[arg(long)]
    raw: bool,
    /// Replace an existing file. A folder that is not empty is never replaced
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    durability: Durability,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let is_stdout = self.out == Path::new("-");
        let is_folder = self.out.is_dir() || self.out.to_string_lossy().ends_with(std::path::is_separator);
        let implied = if is_folder { Some(ExportFormat::Folder) } else { ExportFormat::of_path(&self.out) };
        let format = self.format.or(implied.filter(|_| !is_stdout)).ok_or_else(|| {
            usage("the format is not clear from the name; end it in .parquet, .jsonl, .csv or /, or pass --format")
        })?;
        if is_stdout && format != ExportFormat::JsonLines && std::io::stdout().is_terminal() {
            return Err(usage(
                "this format can hold control characters, which are unsafe to print on a terminal; redirect it, or \
                 use `mindrecord cat`",
            ));
        }
        let options = ExportOptions { overwrite: self.overwrite, raw: self.raw, no_sync: self.durability.no_sync };
        let reader = self.subset.of(self.dataset.open()?)?;
        if is_stdout {
            return Ok(export_to(&reader, std::io::stdout(), terminal::STDOUT.as_ref(), format, &options, &mut drop)?);
        }
        let mut bar = Bar::new("Exporting");
        export(&reader, &self.out, format, &options, &mut |progress| bar.advance(progress))?;
        drop(bar);
        if self.json {
            return terminal::print_json(
                &serde_json::json!({"path": self.out.to_string_lossy(), "rows": reader.len()}),
            );
        }
        terminal::print_lines(&[format!("Wrote {} to {}", terminal::count(reader.len(), "row"), self.out.display())])
    }
}
