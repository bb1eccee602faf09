//! `mindrecord split`

use anyhow::Result;
use mindrecord::{Committed, Part, SplitOptions};
use serde_json::json;

use super::{names, shard_range};
use crate::arguments::{Dataset, NewDatasets, usage};
use crate::terminal::{self, Bar, count};

const EXAMPLES: &str = "\
Examples:
  mindrecord split all.mindrecord train.mindrecord=0.9 val.mindrecord=0.1
  mindrecord split all.mindrecord train.mindrecord=0.8 val.mindrecord=0.2 --group patient";

/// Split a dataset into new ones, such as a training and a validation set
///
/// A hash of each row's key decides where it goes, so a row stays in its split when others are added or removed. Rows
/// keep their order, and the source is unchanged.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Split {
    #[command(flatten)]
    dataset: Dataset,
    /// Each new dataset and its share, such as val.mindrecord=0.2 or val.mindrecord=20%
    #[arg(value_name = "NEW=SHARE", required = true, value_parser = part)]
    parts: Vec<Part>,
    /// The key columns to hash [default: file_name, or else id, or else all but labels]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    on: Vec<String>,
    /// Keep rows together that share a value in these columns, such as a patient's id
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with = "on")]
    group: Vec<String>,
    /// Apply the shares within each class of this column
    #[arg(long, value_name = "COLUMN")]
    stratify: Option<String>,
    /// Another seed gives another split
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    output: NewDatasets,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

fn part(text: &str) -> Result<Part> {
    let wrong = || usage("write it as NAME=SHARE, such as val.mindrecord=0.2");
    let (path, share) = text.rsplit_once('=').ok_or_else(wrong)?;
    let (number, whole) = share.strip_suffix('%').map_or((share, 1.0), |percent| (percent, 100.0));
    Ok(Part { path: path.into(), share: number.parse::<f64>().map_err(|_| wrong())? / whole })
}

impl Split {
    pub fn run(self) -> Result<()> {
        let options = self.output.write_options(&self.dataset.key)?;
        let source = self.dataset.open()?;
        let how = SplitOptions { on: [self.on, self.group].concat(), stratify: self.stratify, seed: self.seed };
        let mut bar = Bar::new("Splitting");
        let split = mindrecord::split(&source, &self.parts, &how, &options, |rows, total| bar.set(rows, Some(total)))?;
        drop(bar);
        split.parts.iter().for_each(|part| terminal::warn(&part.warnings));
        if self.json {
            let part = |part: &Committed| json!({"files": names(&part.files), "rows": part.rows});
            return terminal::print_json(
                &json!({"on": split.on, "parts": split.parts.iter().map(part).collect::<Vec<_>>()}),
            );
        }
        let line = |part: &Committed| {
            let percent = 100.0 * part.rows as f64 / source.len().max(1) as f64;
            format!("Wrote {} ({percent:.1}%) to {}", count(part.rows, "row"), shard_range(&part.files))
        };
        let mut lines: Vec<_> = split.parts.iter().map(line).collect();
        lines.push(format!("Rows were assigned by a hash of {}.", split.on.join(", ")));
        terminal::print_lines(&lines)
    }
}
