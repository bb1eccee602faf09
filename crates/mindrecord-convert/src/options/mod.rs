//! What can be asked of a conversion. Each option is defined once, here. Its field gives the command's flag and
//! Python's keyword, and its comment their help.

mod arguments;
mod columns;
mod csv;
mod spelling;
mod tokens;

use std::num::NonZeroU32;

use clap::builder::PossibleValuesParser;
use mindrecord::{FieldType, ReadOptions, WriteOptions};
use serde::Deserialize;

pub use self::arguments::Arguments;
pub use self::columns::{Classes, Fill, Types, parse_type};
pub use self::csv::CsvOptions;
pub use self::spelling::Spelling;
pub use self::tokens::{TokenOptions, TrainOn};
use crate::formats;

/// How to read the sources of a conversion, and how to write its result.
#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ConvertOptions {
    /// Keep only these columns. The name of a struct selects all of its members
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub columns: Option<Vec<String>>,
    /// Keep only the rows that meet a condition, such as "label in (1, 4) and id >= 50". It tests the values as they
    /// will be stored, and may name columns that are not kept
    #[arg(long = "where", id = "where", value_name = "CONDITION")]
    #[serde(rename = "where")]
    pub filter: Option<String>,
    /// The format of the sources, if detection fails
    #[arg(long, value_parser = PossibleValuesParser::new(formats::names()))]
    pub format: Option<String>,
    /// The types of some columns, in place of the inferred ones. Floats are rounded to fit.
    #[command(flatten)]
    pub types: Types,
    /// What stands for missing values.
    #[command(flatten)]
    pub fill: Fill,
    /// A word that means a missing number, such as NA. May be repeated
    #[arg(long = "null", id = "null", value_name = "WORD", allow_hyphen_values = true)]
    #[serde(rename = "null")]
    pub null_words: Vec<String>,
    /// The class names of some label columns. Labels that have names in the source are matched by those.
    #[command(flatten)]
    pub classes: Classes,
    /// Decode these columns from Base64 and store them as bytes
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub base64: Vec<String>,
    /// Convert only this split, such as train. Splits are found in file and folder names, or in a column called split.
    /// "all" puts every split into one dataset. By default each split becomes its own dataset, and the training split
    /// gets the destination's name
    #[arg(long, value_name = "NAME")]
    pub split: Option<String>,
    /// Skip and list bad rows instead of stopping: broken images and annotations, malformed lines and chats, and
    /// TFRecord records with a wrong checksum. Also allows missing shards
    #[arg(long)]
    pub skip_bad: bool,
    /// Shrink images whose shorter side is longer than this, and scale their boxes and masks to match
    #[arg(long, value_name = "PIXELS")]
    pub resize: Option<NonZeroU32>,
    /// The JPEG quality of resized images, from 1 to 100. The default is 90
    #[arg(long, value_name = "N")]
    pub quality: Option<u8>,
    /// Shuffle the rows with this seed. They wait in a temporary file beside the destination, or in memory if it is
    /// encrypted
    #[arg(long, value_name = "SEED")]
    pub shuffle: Option<u64>,
    /// Index these fields, sorted for fast searches. The default is the index of a MindRecord source, or else an
    /// unsorted index of the integers, the booleans and the strings of up to 256 bytes
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub index: Option<Vec<String>>,
    /// A description to store with the schema. The default is that of the first source
    #[arg(long, value_name = "TEXT")]
    pub description: Option<String>,
    /// The encoding of text files, such as utf-8, gb18030, shift_jis or windows-1252. By default it is detected
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// How text becomes token ids.
    #[command(flatten, next_help_heading = "Tokens")]
    #[serde(flatten)]
    pub tokens: TokenOptions,
    /// The layout of CSV files.
    #[command(flatten, next_help_heading = "CSV, where detection is not enough")]
    #[serde(flatten)]
    pub csv: CsvOptions,
    /// As [`types`](Self::types), which come first, for columns that the sources need not have.
    #[arg(skip)]
    pub type_hints: Types,
    /// Whether to index every number and string, unless [`index`](Self::index) names the fields.
    #[arg(skip)]
    #[serde(skip)]
    pub index_all: bool,
    /// How to open sources that are MindRecord.
    #[arg(skip)]
    #[serde(skip)]
    pub read: ReadOptions,
    /// How to write. The converter sets the number of rows, and raises the page size if a row needs that.
    #[arg(skip)]
    #[serde(skip)]
    pub write: WriteOptions,
    /// How messages name these options.
    #[arg(skip)]
    #[serde(skip)]
    pub spelling: Spelling,
}

impl ConvertOptions {
    /// The type that was asked for a column.
    pub(crate) fn type_of(&self, column: &str) -> Option<&FieldType> {
        self.types.get(column).or_else(|| self.type_hints.get(column))
    }

    pub(crate) fn chosen_split(&self) -> Option<&str> {
        self.split.as_deref().filter(|&name| name != "all")
    }

    pub(crate) fn tokenized_column(&self) -> Option<&str> {
        let is_plain = self.tokens.tokenizer.is_some() && !self.tokens.chat;
        is_plain.then(|| self.tokens.text_column.as_deref().unwrap_or("text"))
    }
}
