//! The options for CSV files.

use std::num::NonZeroU64;

use serde::{Deserialize, Deserializer, de};

use crate::Notation;

/// The layout of a CSV file. Whatever is not given is detected.
#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CsvOptions {
    /// The character between cells, or tab
    #[arg(long, value_name = "CHARACTER", value_parser = parse_delimiter)]
    #[serde(deserialize_with = "deserialize_delimiter")]
    pub delimiter: Option<u8>,
    /// The decimal mark, which is a point or a comma. The other mark may group thousands
    #[arg(long, value_name = "MARK", hide_possible_values = true)]
    pub decimal: Option<Notation>,
    /// The number of the header line, counted from 1
    #[arg(long, value_name = "LINE")]
    pub header_line: Option<NonZeroU64>,
    /// The file has no header. Its columns are called column_1, column_2 and so on
    #[arg(long)]
    pub no_header: bool,
    /// Treat double quotes as enclosing cells
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub quotes: Option<bool>,
    /// Treat double quotes as ordinary text
    #[arg(long)]
    pub no_quotes: bool,
    /// Leave out the rows on these lines, such as units or totals
    #[arg(long, value_name = "LINES", value_delimiter = ',')]
    pub drop_lines: Vec<u64>,
    /// Keep the rows on these lines, although they look like units or totals
    #[arg(long, value_name = "LINES", value_delimiter = ',')]
    pub keep_lines: Vec<u64>,
    /// Takes the file to have a header, keeps all lines below it, and keeps cells such as `1,234` as text unless the
    /// file uses semicolons.
    #[arg(skip)]
    #[serde(skip)]
    pub literal: bool,
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("give one ASCII character other than a quote or a line end, or the word tab"),
    }
}

fn deserialize_delimiter<'de, D: Deserializer<'de>>(given: D) -> Result<Option<u8>, D::Error> {
    parse_delimiter(&String::deserialize(given)?).map(Some).map_err(de::Error::custom)
}

impl CsvOptions {
    pub(crate) fn keeps(&self, line: u64) -> bool {
        self.literal || self.keep_lines.contains(&line)
    }

    /// The line of the header if the user gave it, with 0 for none.
    pub(crate) fn given_header(&self) -> Option<u64> {
        if self.no_header { Some(0) } else { self.header_line.map(NonZeroU64::get) }
    }

    /// Whether quotes enclose cells, if the user said so.
    pub(crate) fn given_quotes(&self) -> Option<bool> {
        if self.no_quotes { Some(false) } else { self.quotes }
    }
}
