//! `mindrecord preview`

mod chats;
mod page;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use mindrecord::Reader;

use crate::arguments::{Dataset, Subset};
use crate::summary::summarize;
use crate::{html, terminal};

const EXAMPLES: &str = "\
Examples:
  mindrecord preview train.mindrecord
  mindrecord preview train.mindrecord cats.html --where 'label == 3' -n 200
  mindrecord preview sft.mindrecord --tokenizer MODEL_FOLDER";

/// Write one self-contained HTML page with the schema, histograms and sample images
///
/// The histograms count every row. The page has no scripts and loads nothing.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Preview {
    #[command(flatten)]
    dataset: Dataset,
    /// The page to write [default: the dataset's name with .html, in the current folder]
    #[arg(conflicts_with = "output")]
    out: Option<PathBuf>,
    /// The same as OUT
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    subset: Subset,
    /// Show this many sample rows, spread over the whole dataset
    #[arg(short = 'n', long, value_name = "N", default_value_t = 48, value_parser = clap::value_parser!(u64).range(0..=2000))]
    samples: u64,
    /// Show input_ids as text, using this tokenizer.json or model folder, and highlight the tokens that count in the
    /// loss
    #[arg(long, value_name = "PATH")]
    tokenizer: Option<PathBuf>,
    /// Replace an existing file. An earlier preview is always replaced
    #[arg(long)]
    overwrite: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

/// One row from each of `count` equal stretches. A fixed step would keep step with labels that come in turn.
fn spread(reader: &Reader, count: u64) -> Vec<u64> {
    let rows = reader.len();
    let count = count.min(reader.len());
    let pick = |stretch: u64| {
        let start = stretch * rows / count;
        let end = (stretch + 1) * rows / count;
        start + (stretch.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % (end - start)
    };
    (0..count).map(pick).collect()
}

impl Preview {
    pub fn run(self) -> Result<()> {
        let reader = self.subset.of(self.dataset.open()?)?;
        let tokenizer = self.tokenizer.as_deref().map(mindrecord_convert::Tokenizer::load).transpose()?;
        let first = reader.shards()[0].path();
        let title = self.dataset.path.file_name().or(first.file_name()).unwrap_or_default().to_string_lossy();
        let out = self.out.or(self.output).unwrap_or_else(|| format!("{}.html", title.replace(['*', '?'], "")).into());
        mindrecord_convert::replace_file(
            &[&reader],
            &out,
            self.overwrite || html::is_page_of("preview", &out),
            |mut file| {
                let samples = spread(&reader, self.samples);
                let page = page::render(&title, &reader, &summarize(&reader)?, &samples, tokenizer.as_ref())?;
                Ok(file
                    .write_all(page.as_bytes())
                    .map_err(|cause| mindrecord::Error::Io { path: out.clone(), cause })?)
            },
        )?;
        if self.json {
            return terminal::print_json(&serde_json::json!({"path": out.to_string_lossy(), "rows": reader.len()}));
        }
        terminal::print_lines(&[format!("Wrote {}", out.display())])
    }
}
