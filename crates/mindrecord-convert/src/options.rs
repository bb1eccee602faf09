//! What can be asked of a conversion, and what it reports.

use std::collections::BTreeMap;
use std::path::PathBuf;

use mindrecord::{FieldType, ReadOptions, Schema, WriteOptions};

use crate::{Error, Notation, Result};

/// How to read the sources of a conversion, and how to write its result.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ConvertOptions {
    /// The format of every source. By default each one's is detected.
    pub format: Option<Format>,
    /// The columns to keep. The name of a struct stands for all of its members.
    pub columns: Option<Vec<String>>,
    /// A condition that rows must meet, as [`Reader::filter`](mindrecord::Reader::filter) takes it.
    pub filter: Option<String>,
    /// The types of some columns, in place of the inferred ones. Floats are rounded to fit.
    pub types: BTreeMap<String, FieldType>,
    /// The number that stands for every missing number, in place of NaN.
    pub fill: Option<String>,
    /// The value that stands for a missing one in some columns.
    pub fill_columns: BTreeMap<String, String>,
    /// Words, such as `NA`, that mean a missing value in a column of numbers.
    pub null_words: Vec<String>,
    /// The class names of some label columns. Labels that have names in the source are matched by those.
    pub classes: BTreeMap<String, Vec<String>>,
    /// The fields to index.
    pub index: Index,
    /// The dataset's description. By default it is the first source's, if that has one.
    pub description: Option<String>,
    /// The one split to take, such as `train`: by the names of files and folders, or else by a column `split`.
    /// `all` takes all into one dataset. By default each becomes a dataset of its own.
    pub split: Option<String>,
    /// A seed, with which the rows are written in random order.
    pub shuffle: Option<u64>,
    /// A Hugging Face `tokenizer.json`, with which a column of text becomes `input_ids`.
    pub tokenizer: Option<PathBuf>,
    /// The column to tokenize, by default `text`.
    pub text_column: Option<String>,
    /// A token, such as `</s>`, to put after the tokens of each row.
    pub end_token: Option<String>,
    /// Columns of Base64 text, to be stored as the bytes that it stands for.
    pub base64: Vec<String>,
    /// Whether to list and leave out broken images and malformed lines, rather than stop at the first.
    pub skip_bad: bool,
    /// The encoding of text files, by a name such as `gbk`. By default it is detected.
    pub encoding: Option<String>,
    /// The layout of CSV files.
    pub csv: CsvOptions,
    /// How to open sources that are MindRecord.
    pub read: ReadOptions,
    /// How to write. The converter sets the number of rows, and raises the page size if a row needs that.
    pub write: WriteOptions,
    /// How messages name these options.
    pub spelling: Spelling,
}

impl ConvertOptions {
    pub(crate) fn chosen_split(&self) -> Option<&str> {
        self.split.as_deref().filter(|&name| name != "all")
    }

    pub(crate) fn tokenized_column(&self) -> Option<&str> {
        self.tokenizer.as_ref().map(|_| self.text_column.as_deref().unwrap_or("text"))
    }
}

/// The layout of a CSV file. Whatever is not given is detected.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CsvOptions {
    /// The ASCII character between cells.
    pub delimiter: Option<u8>,
    /// How numbers are written.
    pub notation: Option<Notation>,
    /// The line, counted from 1, that names the columns. With 0 they are `column_1`, `column_2` and so on.
    pub header_line: Option<u64>,
    /// Whether double quotes enclose cells, rather than being part of their text.
    pub quotes: Option<bool>,
    /// Lines whose rows are left out.
    pub drop_lines: Vec<u64>,
    /// Lines that are data although they look like units or totals.
    pub keep_lines: Vec<u64>,
    /// Keeps all such lines, and keeps cells such as `1,234` as text unless the file uses semicolons.
    pub literal: bool,
}

impl CsvOptions {
    pub(crate) fn keeps(&self, line: u64) -> bool {
        self.literal || self.keep_lines.contains(&line)
    }
}

/// A format that can be converted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A folder of images, sounds or other files, with a folder for each class.
    Images,
    /// CSV or TSV.
    Csv,
    /// JSON Lines, or one JSON array of objects.
    JsonLines,
    /// Parquet.
    Parquet,
    /// An Arrow IPC file or stream, which Feather is too.
    Arrow,
    /// TFRecord files of `tf.train.Example`.
    TfRecord,
    /// CIFAR-10 or CIFAR-100.
    Cifar,
    /// MNIST, or another dataset in its layout.
    Mnist,
    /// MindRecord.
    MindRecord,
    /// WebDataset's tar files.
    WebDataset,
    /// Megatron's `.bin` and `.idx`.
    Megatron,
    /// COCO's annotations, with their images.
    Coco,
    /// Plain text, with a row for each line.
    Text,
}

impl Format {
    /// Every format, with its name.
    pub const ALL: &[(&str, Self)] = &[
        ("images", Self::Images),
        ("csv", Self::Csv),
        ("jsonl", Self::JsonLines),
        ("parquet", Self::Parquet),
        ("arrow", Self::Arrow),
        ("tfrecord", Self::TfRecord),
        ("cifar", Self::Cifar),
        ("mnist", Self::Mnist),
        ("mindrecord", Self::MindRecord),
        ("webdataset", Self::WebDataset),
        ("megatron", Self::Megatron),
        ("coco", Self::Coco),
        ("text", Self::Text),
    ];
}

/// Which fields are indexed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Index {
    /// Those that the source indexes. For other formats: integers, truth values and short strings.
    #[default]
    Automatic,
    /// Every number and string.
    All,
    /// These.
    Fields(Vec<String>),
}

/// How a message names the option that would settle a matter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Spelling {
    /// As the command's flags: `--type price=float64`.
    #[default]
    Flags,
    /// As Python's keyword arguments: `types={"price": "float64"}`.
    Keywords,
}

impl Spelling {
    fn pair(self, flag: &str, keyword: &str, column: &str, value: &str) -> String {
        let is_one_word = column.chars().chain(value.chars()).all(|c| c.is_alphanumeric() || "_.-,".contains(c));
        match self {
            Self::Flags if is_one_word => format!("--{flag} {column}={value}"),
            Self::Flags => format!("--{flag} '{}'", format!("{column}={value}").replace('\'', r"'\''")),
            Self::Keywords => format!("{keyword}={{{column:?}: {value}}}"),
        }
    }

    pub(crate) fn kind(self, column: &str, kind: &str) -> String {
        let kind = if self == Self::Keywords { format!("{kind:?}") } else { kind.into() };
        self.pair("type", "types", column, &kind)
    }

    pub(crate) fn fill(self, column: &str) -> String {
        self.pair("fill", "fill", column, "VALUE")
    }

    /// With the names themselves, unless they are too many for a message.
    pub(crate) fn classes(self, column: &str, names: &[String]) -> String {
        let list = match self {
            _ if names.len() > 50 => "ALL_NAMES".into(),
            Self::Flags => names.join(","),
            Self::Keywords => format!("{names:?}"),
        };
        self.pair("classes", "classes", column, &list)
    }

    pub(crate) fn skip_bad(self) -> &'static str {
        if self == Self::Flags { "--skip-bad" } else { "skip_bad=True" }
    }

    pub(crate) fn split(self, name: &str) -> String {
        match self {
            Self::Flags if name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c)) => format!("--split {name}"),
            Self::Flags => format!("--split '{}'", name.replace('\'', r"'\''")),
            Self::Keywords => format!("split={name:?}"),
        }
    }

    pub(crate) fn text_column(self) -> &'static str {
        if self == Self::Flags { "--text-column" } else { "text_column=" }
    }

    pub(crate) fn columns(self) -> &'static str {
        if self == Self::Flags { "--columns" } else { "columns=" }
    }
}

/// Reads a type as it is displayed: `int32`, `string`, `float32[-1, 4]`.
pub fn parse_type(text: &str) -> Result<FieldType> {
    let Some((name, axes)) = text.trim().split_once('[') else { return Ok(FieldType::parse(text.trim(), None)?) };
    let lengths = |axes: &str| axes.split_terminator(',').map(|axis| axis.trim().parse().ok()).collect();
    let shape: Option<Vec<i64>> = axes.strip_suffix(']').and_then(lengths);
    let shape = shape.ok_or_else(|| Error::Usage(format!("{text:?} is not a type; write a shape like int32[-1,4]")))?;
    Ok(FieldType::parse(name.trim(), Some(shape))?)
}

/// How far a conversion or an export has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The rows done in this pass.
    pub rows: u64,
    /// The rows in all. It is unknown during the first pass.
    pub total: Option<u64>,
    /// The bytes of the sources that this pass has read.
    pub bytes: u64,
    /// The bytes of all sources. An export knows only its rows.
    pub total_bytes: Option<u64>,
}

impl Progress {
    pub(crate) fn of_rows(rows: u64, total: u64) -> Self {
        Self { rows, total: Some(total), bytes: 0, total_bytes: None }
    }
}

/// What a conversion did.
#[derive(Clone, Debug)]
pub struct Report {
    /// The data files of the new dataset.
    pub files: Vec<PathBuf>,
    /// The schema of the new dataset.
    pub schema: Schema,
    /// The rows written.
    pub rows: u64,
    /// Decisions that the user should know of.
    pub notices: Vec<String>,
    /// Why each row that was left out could not be read.
    pub skipped: Vec<String>,
    /// See [`Committed`](mindrecord::Committed).
    pub receipt: Option<String>,
    /// The split that the dataset holds, if each became one.
    pub split: Option<String>,
    /// The reports on the datasets of the other splits.
    pub others: Vec<Report>,
}
