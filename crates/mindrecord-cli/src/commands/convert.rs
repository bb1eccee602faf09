//! `mindrecord convert`

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use mindrecord::WriteOptions;
use mindrecord_convert::{Arguments, Report, convert};
use serde_json::json;

use super::{info, names, shard_range};
use crate::arguments::{Key, usage};
use crate::terminal::{self, Bar};

const EXAMPLES: &str = "\
Examples:
  mindrecord convert photos/ photos.mindrecord --shards 8 --skip-bad
  mindrecord convert coco/ coco.mindrecord --resize 512
  mindrecord convert sales.csv sales.mindrecord --type zip=string --null NA --fill 0
  mindrecord convert cifar-10-python.tar.gz cifar.mindrecord
  mindrecord convert train-*.tfrecord train.mindrecord --shard-size 1GB
  mindrecord convert corpus/ tokens.mindrecord --tokenizer tokenizer.json --end-token '</s>'
  mindrecord convert a.mindrecord b.mindrecord cats.mindrecord --where 'label == 3'";

/// Make a dataset from files, tables, text, WebDataset, TFRecord, COCO, VOC, YOLO, CIFAR, MNIST or other datasets
///
/// Each source's format is detected, and each column's type is decided from all of its values. Rows keep their
/// order unless they are shuffled. If the conversion fails, the destination is unchanged.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "mindrecord convert [OPTIONS] <SOURCE>... <DEST>")]
pub struct Convert {
    /// The files or folders to read (- is standard input), followed by the path of the new dataset. With several
    /// shards, each file gets its number appended
    // As one list, they may have flags between them.
    #[arg(value_name = "SOURCE", required = true)]
    paths: Vec<PathBuf>,
    /// Report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    arguments: Arguments,
    #[command(flatten)]
    key: Key,
}

impl Convert {
    /// A forgotten DEST makes the last source the destination, which --overwrite would then replace.
    fn check_name(destination: &Path) -> Result<()> {
        const FOREIGN: [&str; 15] = [
            "csv",
            "tsv",
            "jsonl",
            "json",
            "parquet",
            "arrow",
            "feather",
            "tfrecord",
            "tfrecords",
            "tar",
            "idx",
            "gz",
            "zst",
            "bz2",
            "xz",
        ];
        let name = destination.display();
        let extension = destination.extension().unwrap_or_default();
        if FOREIGN.iter().any(|foreign| extension.eq_ignore_ascii_case(foreign)) {
            let advice = "end the line with the new dataset's name, or use `mindrecord export` to leave MindRecord";
            return Err(usage(format!("{name} has the extension of another format; {advice}")));
        }
        Ok(())
    }

    pub fn run(self) -> Result<()> {
        let [sources @ .., destination] = &self.paths[..] else { unreachable!("clap asks for a path") };
        if sources.is_empty() {
            return Err(usage("the new dataset has no name; write mindrecord convert SOURCE DEST"));
        }
        Self::check_name(destination)?;
        let read = self.key.read_options()?;
        let mut write = WriteOptions::default();
        write.encryption = read.encryption.clone();
        let options = self.arguments.into_options(read, write)?;
        let mut bar = Bar::new("Converting");
        let report = convert(sources, destination, &options, &mut |progress| bar.advance(progress))?;
        drop(bar);
        if self.json {
            let mut whole = as_json(&report);
            whole["others"] = report.others.iter().map(as_json).collect();
            return terminal::print_json(&whole);
        }
        let reports = || std::iter::once(&report).chain(&report.others);
        let mut told = HashSet::new();
        let notices = reports().flat_map(|report| &report.notices).filter(|notice| told.insert(*notice));
        notices.for_each(|notice| terminal::tell("note", notice));
        reports().flat_map(|report| &report.skipped).for_each(|reason| terminal::tell("skipped", reason));
        terminal::print_lines(&[reports().map(summary).collect(), info::field_lines(&report.schema)].concat())
    }
}

fn as_json(report: &Report) -> serde_json::Value {
    json!({
        "files": names(&report.files),
        "rows": report.rows,
        "split": report.split,
        "fields": info::fields_json(&report.schema),
        "notices": report.notices,
        "skipped": report.skipped,
    })
}

fn summary(report: &Report) -> String {
    let split = report.split.as_ref().map(|name| format!(" of the split {name:?}")).unwrap_or_default();
    let mut line = format!("Wrote {}{split} to {}", terminal::count(report.rows, "row"), shard_range(&report.files));
    if !report.skipped.is_empty() {
        line += &format!(", and skipped {}", terminal::grouped(report.skipped.len() as u64));
    }
    line
}
