//! The options for turning text into tokens.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Spelling;
use crate::{Error, Result};

/// How text becomes token ids.
#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TokenOptions {
    /// Tokenize a text column into input_ids. Give a Hugging Face tokenizer.json, or the model folder that holds it
    #[arg(long, value_name = "PATH")]
    pub tokenizer: Option<PathBuf>,
    /// The column to tokenize, by default "text". For chats, the column that holds the messages
    #[arg(long, value_name = "COLUMN", requires = "tokenizer")]
    pub text_column: Option<String>,
    /// A token to append to each row, such as `</s>`. For chats it follows the last answer and counts as a stop token,
    /// and an empty one means that none is wanted
    #[arg(long, value_name = "TOKEN", requires = "tokenizer")]
    pub end_token: Option<String>,
    /// Turn chats into input_ids and labels with the model's chat template
    #[arg(long, requires = "tokenizer")]
    pub chat: bool,
    /// A file with a chat template to use instead of the model's own
    #[arg(long, value_name = "FILE", requires = "chat")]
    pub chat_template: Option<PathBuf>,
    /// Which tokens of a chat count in the loss: answers (the default), last or all
    #[arg(long, value_name = "TURNS", requires = "chat", value_enum)]
    pub train_on: Option<TrainOn>,
}

impl TokenOptions {
    /// The tokenizer's path, if one is named. Options that lack another which they depend on are refused.
    pub(crate) fn checked_path(&self, spelling: Spelling) -> Result<Option<&Path>> {
        let has_tokenizer = self.tokenizer.is_some();
        let dependencies = [
            (self.chat_template.is_some() && !self.chat, spelling.name("chat_template"), spelling.on("chat")),
            (self.train_on.is_some() && !self.chat, spelling.name("train_on"), spelling.on("chat")),
            (self.chat && !has_tokenizer, spelling.on("chat"), spelling.name("tokenizer")),
            (self.text_column.is_some() && !has_tokenizer, spelling.name("text_column"), spelling.name("tokenizer")),
            (self.end_token.is_some() && !has_tokenizer, spelling.name("end_token"), spelling.name("tokenizer")),
        ];
        match dependencies.into_iter().find(|(is_unmet, ..)| *is_unmet) {
            Some((_, given, needed)) => Err(Error::Usage(format!("{given} needs {needed} too"))),
            None => Ok(self.tokenizer.as_deref()),
        }
    }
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
