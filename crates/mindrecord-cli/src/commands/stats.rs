//! `mindrecord stats`

use anyhow::Result;
use serde_json::{Value, json};

use crate::arguments::{Dataset, Subset};
use crate::summary::{Category, Numbers, Summary, summarize};
use crate::terminal::{self, count, grouped};

const BAR_WIDTH: u64 = 30;
const EXAMPLES: &str = "\
Examples:
  mindrecord stats train.mindrecord
  mindrecord stats train.mindrecord --columns label --where \"split == 'test'\" --json";

/// Show each column's range, distinct values, class counts and lengths
///
/// It reads every row. With --columns that names only numbers and strings, no images or arrays are read. Distinct
/// values are counted up to a million, shared among the columns.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Stats {
    #[command(flatten)]
    dataset: Dataset,
    #[command(flatten)]
    subset: Subset,
    /// Draw bars for at most this many classes of a column
    #[arg(long, value_name = "N", default_value_t = 30)]
    top: usize,
    /// Report as JSON, with every class
    #[arg(long)]
    json: bool,
}

fn range_json(numbers: &Numbers) -> Value {
    let range = numbers
        .range
        .map(|(min, max)| json!({"min": Value::from(min), "max": Value::from(max), "mean": numbers.mean()}));
    range.into()
}

fn column_json(summary: &Summary<'_>) -> Value {
    let category =
        |category: &Category| json!({"value": category.value, "class": category.class, "count": category.count});
    json!({
        "name": summary.field.name(),
        "type": summary.field.kind().name(),
        "shape": summary.field.kind().shape(),
        "values": range_json(&summary.numbers),
        "lengths": range_json(&summary.lengths),
        "nan": summary.numbers.nan,
        "infinite": summary.numbers.infinite,
        "distinct": summary.distinct().and_then(Result::ok),
        "counts": summary.categories().map(|categories| categories.iter().map(category).collect::<Value>()),
    })
}

fn bars(categories: &[Category], rows: u64, top: usize) -> Vec<String> {
    let most = categories.iter().map(|category| category.count).max().unwrap_or(0).max(1);
    let row = |category: &Category| {
        let share = format!("{:5.1}%", 100.0 * category.count as f64 / rows.max(1) as f64);
        let bar = "█".repeat((category.count * BAR_WIDTH).div_ceil(most) as usize);
        vec![category.label(), format!("{:>1$}", grouped(category.count), grouped(most).len()), share, bar]
    };
    let mut lines = terminal::table(4, &categories.iter().take(top).map(row).collect::<Vec<_>>());
    lines
        .extend((categories.len() > top).then(|| format!("    and {} more", grouped((categories.len() - top) as u64))));
    lines
}

impl Stats {
    pub fn run(self) -> Result<()> {
        let reader = self.subset.of(self.dataset.open()?)?;
        let summaries = summarize(&reader)?;
        if self.json {
            return terminal::print_json(
                &json!({"rows": reader.len(), "columns": summaries.iter().map(column_json).collect::<Value>()}),
            );
        }
        let mut lines = vec![count(reader.len(), "row")];
        for summary in &summaries {
            lines.extend([String::new(), format!("{}  {}", summary.field.name(), summary.field.kind())]);
            lines.extend(
                Some(summary.facts().join("; ")).filter(|facts| !facts.is_empty()).map(|facts| format!("  {facts}")),
            );
            lines.extend(bars(&summary.categories().unwrap_or_default(), reader.len(), self.top));
        }
        terminal::print_lines(&lines)
    }
}
