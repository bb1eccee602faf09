//! `mindrecord convert`

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use mindrecord::FieldType;
use mindrecord_convert::{ConvertOptions, CsvOptions, Format, Index, Notation, Report, convert, parse_type};
use serde_json::json;

use super::{info, names, shard_range};
use crate::arguments::{Durability, Key, Subset, choice, usage};
use crate::terminal::{self, Bar};

const EXAMPLES: &str = "\
Examples:
  mindrecord convert photos/ photos.mindrecord --shards 8 --skip-bad
  mindrecord convert sales.csv sales.mindrecord --type zip=string --null NA --fill 0
  mindrecord convert cifar-10-python.tar.gz cifar.mindrecord
  mindrecord convert train-*.tfrecord train.mindrecord --shard-size 1GB
  mindrecord convert corpus/ tokens.mindrecord --tokenizer tokenizer.json --end-token '</s>' --shuffle 1
  mindrecord convert a.mindrecord b.mindrecord cats.mindrecord --where 'label == 3'";

/// Make a dataset from files, tables, text, WebDataset, TFRecord, COCO, CIFAR, MNIST or other datasets
///
/// Each source's format is detected, and each column's type is decided from all of its values. Rows keep their
/// order unless they are shuffled. If the conversion fails, the destination is as it was.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "mindrecord convert [OPTIONS] <SOURCE>... <DEST>")]
pub struct Convert {
    /// Files or folders, or - for standard input, and last the new dataset. Several shards get their numbers added to
    /// its name
    // As one list, they may have flags between them.
    #[arg(value_name = "SOURCE", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    subset: Subset,
    /// The format of the sources, if detection fails
    #[arg(long, value_parser = choice(Format::ALL))]
    format: Option<Format>,
    /// A column's type, such as zip=string or 'box=float32[-1,4]'; may be repeated
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = typed_column)]
    types: Vec<(String, FieldType)>,
    /// What stands for missing numbers, in place of NaN, or for one column's missing values; may be repeated
    #[arg(long, value_name = "[COLUMN=]VALUE", allow_hyphen_values = true)]
    fill: Vec<String>,
    /// A word that means a missing number, such as NA; may be repeated
    #[arg(long, value_name = "WORD", allow_hyphen_values = true)]
    null: Vec<String>,
    /// The names of a label column's classes, from 0 on. Those of the source are matched by name; may be repeated
    #[arg(long, value_name = "COLUMN=A,B")]
    classes: Vec<String>,
    /// Columns of Base64 text to store as bytes, such as an export writes
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    base64: Vec<String>,
    /// Take one split, such as train, by the names of files and folders or by a column called split. With all, take
    /// every split into one dataset [default: a dataset for each, and DEST for train]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
    /// List and leave out broken images and malformed lines, rather than stop
    #[arg(long)]
    skip_bad: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    tokens: Tokens,
    #[command(flatten)]
    text: Text,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Tokens")]
struct Tokens {
    /// Turn a column of text into input_ids with this tokenizer.json
    #[arg(long, value_name = "FILE")]
    tokenizer: Option<PathBuf>,
    /// The column to tokenize [default: text]
    #[arg(long, value_name = "COLUMN", requires = "tokenizer")]
    text_column: Option<String>,
    /// A token to put after each row's, such as '</s>'
    #[arg(long, value_name = "TOKEN", requires = "tokenizer")]
    end_token: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The new dataset")]
struct Output {
    /// Write this many shards, each a consecutive range of the rows
    #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "shard_size")]
    shards: usize,
    /// Start a new shard at this size, such as 500MB or 2GiB
    #[arg(long, value_name = "SIZE", value_parser = mindrecord::parse_size)]
    shard_size: Option<u64>,
    /// Write the rows in the random order of this seed
    #[arg(long, value_name = "SEED")]
    shuffle: Option<u64>,
    /// The fields to index [default: the source's, or integers, truth values and short strings]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    index: Option<Vec<String>>,
    /// A description to keep with the schema
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Fit the header and pages to the data, for the smallest files
    #[arg(long)]
    compact: bool,
    /// Replace a dataset of the same name, once the new one is whole
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    durability: Durability,
    #[command(flatten)]
    key: Key,
    /// With a key: the MindRecord sources are not encrypted
    #[arg(long)]
    plain_source: bool,
    /// With a key: do not encrypt the new dataset
    #[arg(long)]
    plain_output: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Text files, where detection is not enough")]
struct Text {
    /// Such as utf-8, gb18030, shift_jis or windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The character between cells, or tab
    #[arg(long, value_name = "CHARACTER", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// The decimal mark. The other mark may group thousands
    #[arg(long, value_name = "MARK", value_parser = choice(&[(".", Notation::Point), (",", Notation::Comma)]))]
    decimal: Option<Notation>,
    /// The line, counted from 1, that names the columns
    #[arg(long, value_name = "LINE", value_parser = clap::value_parser!(u64).range(1..))]
    header_line: Option<u64>,
    /// No line names the columns; call them column_1, column_2 and so on
    #[arg(long, conflicts_with = "header_line")]
    no_header: bool,
    /// Double quotes enclose cells
    #[arg(long)]
    quotes: bool,
    /// Double quotes are part of the text
    #[arg(long, conflicts_with = "quotes")]
    no_quotes: bool,
    /// Leave out the rows on these lines, such as units or totals
    #[arg(long, value_name = "LINES", value_delimiter = ',')]
    drop_lines: Vec<u64>,
    /// Keep the rows on these lines, although they look like units or totals
    #[arg(long, value_name = "LINES", value_delimiter = ',')]
    keep_lines: Vec<u64>,
}

fn typed_column(text: &str) -> Result<(String, FieldType)> {
    let (column, kind) = text.rsplit_once('=').ok_or_else(|| usage("write it as COLUMN=TYPE"))?;
    Ok((column.into(), parse_type(kind)?))
}

fn delimiter(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err(usage("give one ASCII character other than a quote or a line end, or the word tab")),
    }
}

impl Text {
    fn csv(&self) -> CsvOptions {
        let mut csv = CsvOptions::default();
        csv.delimiter = self.delimiter;
        csv.notation = self.decimal;
        csv.header_line = if self.no_header { Some(0) } else { self.header_line };
        csv.quotes = (self.quotes || self.no_quotes).then_some(self.quotes);
        csv.drop_lines = self.drop_lines.clone();
        csv.keep_lines = self.keep_lines.clone();
        csv
    }
}

impl Convert {
    fn options(&self) -> Result<ConvertOptions> {
        let mut options = ConvertOptions::default();
        options.columns = self.subset.columns.clone();
        options.filter = self.subset.filter.clone();
        options.format = self.format;
        options.split = self.split.clone();
        options.skip_bad = self.skip_bad;
        options.types = self.types.iter().cloned().collect();
        options.null_words.clone_from(&self.null);
        for fill in &self.fill {
            match fill.rsplit_once('=') {
                Some((column, value)) => options.fill_columns.insert(column.into(), value.into()),
                None => options.fill.replace(fill.clone()),
            };
        }
        for classes in &self.classes {
            let (column, names) = classes.split_once('=').ok_or_else(|| usage("write --classes as COLUMN=A,B"))?;
            options.classes.insert(column.into(), names.split(',').map(String::from).collect());
        }
        options.encoding = self.text.encoding.clone();
        options.csv = self.text.csv();
        let Tokens { tokenizer, text_column, end_token } = &self.tokens;
        options.tokenizer = tokenizer.clone();
        options.text_column = text_column.clone();
        options.end_token = end_token.clone();
        options.base64 = self.base64.clone();

        let output = &self.output;
        options.shuffle = output.shuffle;
        options.write.durable = !output.durability.no_sync;
        options.index = output.index.clone().map_or(Index::Automatic, Index::Fields);
        options.description.clone_from(&output.description);
        options.write.shards = output.shards;
        options.write.shard_size = output.shard_size;
        options.write.compact = output.compact;
        options.write.overwrite = output.overwrite;
        let encryption = output.key.encryption()?;
        options.read.encryption = encryption.clone().filter(|_| !output.plain_source);
        options.write.encryption = encryption.filter(|_| !output.plain_output);
        Ok(options)
    }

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
            return Err(usage(format!("{name} is named as another format; {advice}")));
        }
        Ok(())
    }

    pub fn run(self) -> Result<()> {
        let [sources @ .., destination] = &self.paths[..] else { unreachable!("clap asks for a path") };
        if sources.is_empty() {
            return Err(usage("the new dataset has no name; write mindrecord convert SOURCE DEST"));
        }
        Self::check_name(destination)?;
        let options = self.options()?;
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
