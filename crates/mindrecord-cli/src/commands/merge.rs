//! `mindrecord merge`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::{names, shard_range};
use crate::arguments::{Key, NewDatasets, usage};
use crate::terminal::{self, Bar, count};

const EXAMPLES: &str = "\
Examples:
  mindrecord merge january.mindrecord february.mindrecord all.mindrecord
  mindrecord merge parts/ all.mindrecord --shards 8";

/// Join datasets with the same columns into a new one, without decoding their rows
///
/// Rows keep their order. `convert` joins datasets whose columns or classes differ.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "mindrecord merge [OPTIONS] <SOURCE>... <DEST>")]
pub struct Merge {
    /// The datasets to join (or folders of them, or quoted globs), followed by the path of the new dataset
    #[arg(value_name = "SOURCE", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    output: NewDatasets,
    #[command(flatten)]
    key: Key,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Merge {
    pub fn run(self) -> Result<()> {
        let [sources @ .., target] = &self.paths[..] else { unreachable!("clap asks for a path") };
        if sources.is_empty() {
            return Err(usage("the new dataset has no name; write mindrecord merge SOURCE... DEST"));
        }
        let read = self.key.read_options()?;
        let write = self.output.write_options(&self.key)?;
        let mut bar = Bar::new("Merging");
        let merged = mindrecord::merge(sources, &read, target, &write, |rows, total| bar.set(rows, Some(total)))?;
        drop(bar);
        terminal::warn(&merged.warnings);
        if self.json {
            return terminal::print_json(&json!({"files": names(&merged.files), "rows": merged.rows}));
        }
        terminal::print_lines(&[format!("Wrote {} to {}", count(merged.rows, "row"), shard_range(&merged.files))])
    }
}
