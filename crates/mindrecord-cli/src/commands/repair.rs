//! `mindrecord repair`

use std::path::{Path, PathBuf};

use anyhow::Result;
use mindrecord::{LostRow, RepairOptions, WriteOptions};
use serde_json::json;

use super::{names, shard_range};
use crate::Exit;
use crate::arguments::Dataset;
use crate::terminal::{self, Bar, count};

const EXAMPLES: &str = "\
Examples:
  mindrecord repair renamed.mindrecord
  mindrecord repair from_mindspore.mindrecord --add-checksums
  mindrecord repair damaged.mindrecord --salvage saved.mindrecord";

/// Rebuild indexes and shard names so that MindSpore reads a dataset again, or save its intact rows
///
/// A repair is atomic. --salvage leaves the dataset unchanged, and exits with 3 if rows were lost.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Repair {
    #[command(flatten)]
    dataset: Dataset,
    /// Also add checksums to rows that have none. This needs disk space for a second copy
    #[arg(long)]
    add_checksums: bool,
    /// Also store the lengths of the rows' arrays, so that packing starts without reading the rows
    #[arg(long)]
    add_lengths: bool,
    /// Also sort the index, so that conditions on its fields need not read the rows
    #[arg(long)]
    sort_index: bool,
    /// Copy every intact row to this new dataset, and list the others
    #[arg(long, value_name = "NEW", conflicts_with_all = ["add_checksums", "add_lengths", "sort_index"])]
    salvage: Option<PathBuf>,
    /// With --salvage, replace an existing dataset called NEW
    #[arg(long, requires = "salvage")]
    overwrite: bool,
    /// With --salvage, skip fsync
    #[arg(long, requires = "salvage")]
    no_sync: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Repair {
    pub fn run(self) -> Result<Exit> {
        if let Some(target) = &self.salvage {
            return self.salvage(target);
        }
        let options = RepairOptions {
            add_checksums: self.add_checksums,
            add_lengths: self.add_lengths,
            sort_index: self.sort_index,
            encryption: self.dataset.key.encryption()?,
        };
        let mindrecord::Updated { files, warnings } =
            terminal::while_busy("Repairing", || mindrecord::repair(&self.dataset.path, &options))?;
        terminal::warn(&warnings);
        if self.json {
            terminal::print_json(&json!({"files": names(&files)}))?;
        } else {
            terminal::print_lines(&[format!(
                "Rebuilt the indexes and names of {}. `mindrecord verify` checks the rows",
                shard_range(&files)
            )])?;
        }
        Ok(Exit::Success)
    }

    fn salvage(&self, target: &Path) -> Result<Exit> {
        let mut options = WriteOptions::default();
        options.overwrite = self.overwrite;
        options.encryption = self.dataset.key.encryption()?;
        options.durable = !self.no_sync;
        let mut bar = Bar::new("Salvaging");
        let saved =
            mindrecord::salvage(&self.dataset.path, target, &options, |rows, total| bar.set(rows, Some(total)))?;
        drop(bar);
        terminal::warn(&saved.warnings);
        let lost_shards: Vec<_> = saved.lost_shards.iter().map(ToString::to_string).collect();
        if self.json {
            let row =
                |lost: &LostRow| json!({"path": lost.path.to_string_lossy(), "row": lost.row, "reason": lost.reason});
            let lost_rows: Vec<_> = saved.lost_rows.iter().map(row).collect();
            let files = names(&saved.files);
            terminal::print_json(
                &json!({"files": files, "rows": saved.rows, "lost_rows": lost_rows, "lost_shards": lost_shards}),
            )?;
        } else {
            let row = |lost: &LostRow| format!("{}, row {}: {}", lost.path.display(), lost.row, lost.reason);
            let mut lines: Vec<_> = saved.lost_rows.iter().map(row).chain(lost_shards.iter().cloned()).collect();
            let rows = count(saved.lost_rows.len() as u64, "row");
            let shards = count(lost_shards.len() as u64, "whole shard");
            lines.push(format!(
                "Saved {} to {}; lost {rows} and {shards}",
                count(saved.rows, "row"),
                shard_range(&saved.files)
            ));
            terminal::print_lines(&lines)?;
        }
        Ok(if saved.lost_rows.is_empty() && lost_shards.is_empty() { Exit::Success } else { Exit::Loss })
    }
}
