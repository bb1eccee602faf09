//! `mindrecord mv`

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::{names, shard_range};
use crate::arguments::{Key, usage};
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  mindrecord mv train.mindrecord0 archive/train_v1.mindrecord";

/// Rename or move a dataset, with all its shards and indexes, so that MindSpore still reads it
///
/// If it is interrupted, the dataset is intact under one of the two names. It never overwrites another dataset.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Mv {
    /// Any shard of the dataset
    old: PathBuf,
    /// The new path. With several shards, each file gets its number appended
    new: PathBuf,
    #[command(flatten)]
    key: Key,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Mv {
    pub fn run(self) -> Result<()> {
        if self.new.is_dir() {
            return Err(usage(format!("{} is a folder; give the dataset's new name within it", self.new.display())));
        }
        let encryption = self.key.encryption()?;
        let mindrecord::Updated { files, warnings } = match terminal::while_busy("Moving", || {
            mindrecord::rename(&self.old, &self.new, encryption.as_ref())
        }) {
            Err(mindrecord::Error::Exists { path }) => bail!("{} exists already; choose another name", path.display()),
            outcome => outcome?,
        };
        terminal::warn(&warnings);
        if self.json {
            return terminal::print_json(&serde_json::json!({"files": names(&files)}));
        }
        terminal::print_lines(&[format!("Moved to {}", shard_range(&files))])
    }
}
