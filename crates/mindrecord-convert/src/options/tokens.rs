//! The options for turning text into tokens.

use std::path::PathBuf;

use serde::Deserialize;

/// How text becomes token ids.
#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TokenOptions {
    /// Turn a column of text into input_ids with this tokenizer.json
    #[arg(long, value_name = "FILE")]
    pub tokenizer: Option<PathBuf>,
    /// The column to tokenize, by default text
    #[arg(long, value_name = "COLUMN", requires = "tokenizer")]
    pub text_column: Option<String>,
    /// A token to put after each row's, such as `</s>`
    #[arg(long, value_name = "TOKEN", requires = "tokenizer")]
    pub end_token: Option<String>,
}
