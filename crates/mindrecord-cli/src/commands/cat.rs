//! `mindrecord cat`

use std::io::{BufWriter, Write};

use anyhow::Result;
use mindrecord_convert::row_to_json;

use crate::arguments::{Dataset, Subset};
use crate::terminal::stdout_error;

const EXAMPLES: &str = "\
Examples:
  mindrecord cat train.mindrecord -n 3
  mindrecord cat train.mindrecord --columns file_name --where \"label == 3 and split == 'test'\"";

/// Print rows as JSON Lines
///
/// Bytes are in Base64. Floats that are not finite are NaN, Infinity and -Infinity, which Python's json module reads.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Cat {
    #[command(flatten)]
    dataset: Dataset,
    #[command(flatten)]
    subset: Subset,
    /// Print at most this many rows
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
}

impl Cat {
    pub fn run(self) -> Result<()> {
        let reader = self.subset.of(self.dataset.open()?)?;
        let mut out = BufWriter::new(std::io::stdout().lock());
        for row in reader.rows().take(self.limit.unwrap_or(usize::MAX)) {
            mindrecord::check_interrupt()?;
            writeln!(out, "{}", row_to_json(row?.iter())).map_err(stdout_error)?;
        }
        Ok(out.flush().map_err(stdout_error)?)
    }
}
