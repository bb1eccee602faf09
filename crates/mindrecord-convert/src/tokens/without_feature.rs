//! Takes the place of `mod.rs` in a build without the `tokenizer` feature.

use std::path::Path;

use mindrecord::Value;

use crate::steps::RowStep;
use crate::{ConvertOptions, Error, Result};

/// A model's `tokenizer.json`. This build lacks the `tokenizer` feature, so none can be loaded.
#[derive(Clone)]
pub enum Tokenizer {}

impl Tokenizer {
    /// Fails with an error that names the feature.
    pub fn load(path: &Path) -> Result<Self> {
        Err(Error::needs_feature("tokenizer", path, "using a tokenizer"))
    }

    /// The text of some tokens.
    pub fn decode(&self, _ids: &[u32]) -> String {
        match *self {}
    }

    pub(crate) fn open(options: &ConvertOptions) -> Result<Option<Self>> {
        options.tokens.checked_path(options.spelling)?.map(Self::load).transpose()
    }

    pub(crate) fn encode(&self, _text: &str) -> Result<Value<'static>, String> {
        match *self {}
    }
}

pub(crate) fn chat_step(options: &ConvertOptions) -> Result<Option<Box<dyn RowStep>>> {
    Tokenizer::open(options).map(|_| None)
}
