//! Text to token ids, through Hugging Face's `tokenizers`.

use std::sync::Arc;

use mindrecord::{DType, Value};
use tokenizers::{DecodeOptions, EncodeOptions, Override, Token};

use crate::ConvertOptions;
use crate::error::{At, Error, Result};
use crate::formats::json;
use crate::table::datum;

/// The column that takes the place of the text.
pub(crate) const COLUMN: &str = "input_ids";

#[derive(Clone)]
pub(crate) struct Tokenizer {
    inner: Arc<tokenizers::Tokenizer>,
    /// The tokens that it puts before and after every text.
    specials: Vec<u32>,
    end: Option<u32>,
}

/// A file keeps the truncation and padding of the last call before it was saved, which are nothing to do with a corpus.
fn whole() -> EncodeOptions {
    EncodeOptions::default().with_truncation(Override::Off).with_padding(Override::Off)
}

impl Tokenizer {
    /// Loads the tokenizer that the options name, if they name one.
    pub fn open(options: &ConvertOptions) -> Result<Option<Self>> {
        let Some(path) = &options.tokens.tokenizer else {
            return match options.tokens.text_column.is_some() || options.tokens.end_token.is_some() {
                true => Err(Error::Usage("a text column or an end token needs a tokenizer; name one".into())),
                false => Ok(None),
            };
        };
        let path = if path.is_dir() { &path.join("tokenizer.json") } else { path };
        let refuse = |cause: &dyn std::fmt::Display| {
            let advice = "name the tokenizer.json that a model's folder has, or that save_pretrained writes";
            Error::input(path.display(), format!("this is no tokenizer that can be used ({cause}); {advice}"))
        };
        let bytes = std::fs::read(path).at(path)?;
        let text = str::from_utf8(&bytes).map_err(|cause| refuse(&cause))?.trim_start_matches('\u{feff}');
        let inner = Arc::new(tokenizers::from_str(text).map_err(|cause| refuse(&cause))?);

        let bare = EncodeOptions::no_specials().with_truncation(Override::Off).with_padding(Override::Off);
        let find = |token: &String| {
            // A vocabulary may spell a token otherwise than its text, as with a line break among bytes.
            let found = inner.token_to_id(token).map(Token::from).or_else(|| {
                let mut ids = Vec::new();
                let all = DecodeOptions::keep_specials();
                inner.encode_into(token, &bare, &mut ids).ok()?;
                ids.into_iter().find(|id| inner.decode(&[id.id()], &all).is_ok_and(|text| text == *token))
            });
            found.ok_or_else(|| {
                let file = path.display();
                Error::Usage(format!("{token:?} is not one token of {file}; give the token's text, such as </s>"))
            })
        };
        let end = options.tokens.end_token.as_ref().map(find).transpose()?.map(|token| token.id());
        let mut specials = Vec::new();
        inner.encode_into("", &whole(), &mut specials).map_err(|cause| refuse(&cause))?;
        Ok(Some(Self { inner, specials: specials.into_iter().map(|token| token.id()).collect(), end }))
    }

    /// The ids as an int32 array.
    pub fn encode(&self, text: &str) -> Result<Value<'static>, String> {
        let mut tokens = Vec::with_capacity(text.len() / 2 + 1);
        self.inner
            .encode_into(text, &whole(), &mut tokens)
            .map_err(|cause| format!("the tokenizer fails on this text: {cause}"))?;
        let mut ids: Vec<u32> = tokens.into_iter().map(|token| token.id()).collect();
        if ids != self.specials {
            self.drop_doubles(text.trim(), &mut ids);
        }
        ids.extend(self.end.filter(|end| ids.last() != Some(end)));
        let words: Vec<[u8; 4]> = ids.into_iter().map(u32::to_le_bytes).collect();
        Ok(datum::view(DType::Int32, &[words.len()], words.into_flattened()))
    }

    /// Text that a chat template has rendered has its start and end tokens already. It must spell them out, since
    /// an unknown word may have the same id.
    fn drop_doubles(&self, text: &str, ids: &mut Vec<u32>) {
        let spelling = |id: u32| self.inner.decode(&[id], &DecodeOptions::keep_specials()).unwrap_or_default();
        let counts = || (1..=self.specials.len()).rev();
        let mut starts = counts().map(|count| &self.specials[..count]);
        if let Some(start) = starts.find(|&start| ids.strip_prefix(start).is_some_and(|rest| rest.starts_with(start)))
            && text.starts_with(spelling(start[0]).trim())
        {
            ids.drain(..start.len());
        }
        let mut ends = counts().map(|count| &self.specials[self.specials.len() - count..]);
        if let Some(end) = ends.find(|&end| ids.strip_suffix(end).is_some_and(|rest| rest.ends_with(end)))
            && text.ends_with(spelling(end[end.len() - 1]).trim())
        {
            ids.truncate(ids.len() - end.len());
        }
    }
}

/// Whether a text is a list or an object, in JSON or as Python prints it.
pub(crate) fn is_stored_structure(text: &str) -> bool {
    let is_python = ["[{'", "{'", "['"].iter().any(|start| text.starts_with(start)) && text.ends_with([']', '}']);
    is_python || (text.starts_with(['[', '{']) && json::parse(text).is_ok())
}
