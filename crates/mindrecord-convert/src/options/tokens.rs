//! The options for turning text into tokens.

use std::path::PathBuf;

use serde::Deserialize;

/// How text becomes token ids.
#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TokenOptions {
    /// Turn a column of text into input_ids with this tokenizer.json, or that of a model's folder
    #[arg(long, value_name = "PATH")]
    pub tokenizer: Option<PathBuf>,
    /// The column to tokenize, by default text. For chats, the one that has the messages
    #[arg(long, value_name = "COLUMN", requires = "tokenizer")]
    pub text_column: Option<String>,
    /// A token to put after each row's, such as `</s>`
    #[arg(long, value_name = "TOKEN", requires = "tokenizer")]
    pub end_token: Option<String>,
    /// Turn chats into input_ids and labels with the model's chat template
    #[arg(long, requires = "tokenizer")]
    pub chat: bool,
    /// A file with the chat template, in place of the model's own
    #[arg(long, value_name = "FILE", requires = "chat")]
    pub chat_template: Option<PathBuf>,
    /// What a model learns of a chat: answers (the default), the last of them, or all tokens
    #[arg(long, value_name = "TURNS", requires = "chat", value_enum)]
    pub train_on: Option<TrainOn>,
}

/// The tokens of a chat that get labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TrainOn {
    /// Each of the assistant's turns
    Answers,
    /// The assistant's last turn
    Last,
    /// The whole chat
    All,
}
