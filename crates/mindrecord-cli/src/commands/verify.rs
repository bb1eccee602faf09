//! `mindrecord verify`

use anyhow::Result;
use mindrecord::{Problem, ProblemKind};
use serde_json::json;

use crate::Exit;
use crate::arguments::Dataset;
use crate::terminal::{self, Bar, count, grouped};

const EXAMPLES: &str = "\
Examples:
  mindrecord verify train.mindrecord
  mindrecord verify train.mindrecord --json > report.json";

/// Check every checksum, every row's structure and each index; exit with 1 if anything is wrong
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Verify {
    #[command(flatten)]
    dataset: Dataset,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

fn problem_json(problem: &Problem) -> serde_json::Value {
    let kind = format!("{:?}", problem.kind).to_lowercase();
    json!({"kind": kind, "path": problem.path.to_string_lossy(), "row": problem.row, "reason": problem.reason})
}

impl Verify {
    pub fn run(self) -> Result<Exit> {
        let options = self.dataset.key.read_options()?;
        let mut bar = Bar::new("Verifying");
        let report = mindrecord::verify(&self.dataset.path, &options, |rows, total| bar.set(rows, Some(total)))?;
        drop(bar);
        let exit = if report.is_clean() { Exit::Success } else { Exit::Failure };
        if self.json {
            terminal::print_json(&json!({
                "clean": report.is_clean(),
                "shards": report.shards,
                "rows": report.rows,
                "checksummed_rows": report.checksummed_rows,
                "damaged_rows": report.damaged_rows,
                "problems": report.problems.iter().map(problem_json).collect::<Vec<_>>(),
            }))?;
            return Ok(exit);
        }
        let line = |problem: &Problem| {
            let row = problem.row.map(|row| format!(", row {row}")).unwrap_or_default();
            format!("{}{row}: {}", problem.path.display(), problem.reason)
        };
        let mut lines: Vec<_> = report.problems.iter().map(line).collect();
        let whole = format!("{} in {}", count(report.rows, "row"), count(report.shards as u64, "shard"));
        lines.push(if report.is_clean() {
            format!("OK: {whole}")
        } else if report.problems.iter().any(|problem| problem.kind == ProblemKind::Row) {
            format!(
                "Damaged: {} of {whole}. `mindrecord repair DATASET --salvage NEW` saves the others",
                grouped(report.damaged_rows)
            )
        } else if report.problems.iter().all(|problem| problem.kind == ProblemKind::History) {
            format!("All {whole} can be read, but the edits cannot be undone")
        } else if report.problems.iter().any(|problem| problem.kind == ProblemKind::Lengths) {
            format!("All {whole} can be read, and `mindrecord repair --add-lengths` mends the rest")
        } else {
            format!("All {whole} can be read here, but MindSpore needs a `mindrecord repair`")
        });
        if report.checksummed_rows < report.rows {
            let unchecked = count(report.rows - report.checksummed_rows, "row");
            lines.push(format!("Only the structure was checked in {unchecked} without checksums"));
        }
        terminal::print_lines(&lines).map(|()| exit)
    }
}
