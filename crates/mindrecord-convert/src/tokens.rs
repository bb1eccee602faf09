//! Text to token ids, through Hugging Face's `tokenizers`.

use std::sync::Arc;

use mindrecord::{DType, Value};
use tokenizers::pipeline::{EncodeOptions, Override, PipelineToken, PipelineTokenizer};

use crate::error::{At, Error, Result};
use crate::{ConvertOptions, datum};

/// The column that takes the place of the text.
pub(crate) const COLUMN: &str = "input_ids";

#[derive(Clone)]
pub(crate) struct Tokenizer {
    inner: Arc<PipelineTokenizer>,
    end: Option<PipelineToken>,
}

impl Tokenizer {
    /// Loads the tokenizer that the options name, if they name one.
    pub fn open(options: &ConvertOptions) -> Result<Option<Self>> {
        let Some(path) = &options.tokenizer else {
            return match options.text_column.is_some() || options.end_token.is_some() {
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
        let canonical = tokenizers::canonicalize_str(text).map_err(|cause| refuse(&cause))?;
        let inner = Arc::new(tokenizers::from_json(&canonical).map_err(|cause| refuse(&cause))?);

        let bare = EncodeOptions { truncation: Override::Off, ..EncodeOptions::no_specials() };
        let find = |token: &String| {
            let mut ids = Vec::new();
            let is_spelled = |id: &PipelineToken| {
                inner.decode(&[id.id()], false).is_ok_and(|text| text == *token)
                    || inner.decode_tokens(&[id.id()], false) == [token.as_str()]
            };
            // What is not in the vocabulary may still come out as the one token for unknown words.
            let found = inner.encode_into(token, &bare, &mut ids).ok().and(ids.into_iter().find(is_spelled));
            found.ok_or_else(|| {
                let file = path.display();
                Error::Usage(format!("{token:?} is not one token of {file}; give the token's text, such as </s>"))
            })
        };
        let end = options.end_token.as_ref().map(find).transpose()?;
        Ok(Some(Self { inner, end }))
    }

    /// The ids as an int32 array.
    pub fn encode(&self, text: &str) -> Result<Value<'static>, String> {
        let (options, mut ids) = (EncodeOptions::default(), Vec::with_capacity(text.len() / 2 + 1));
        let encoded = match self.inner.get_padding() {
            None => self.inner.encode_into(text, &options, &mut ids),
            Some(_) => {
                self.inner.encode(text, &options).wait().map(|all| ids.extend(all.iter().flat_map(|one| one.ids())))
            }
        };
        encoded.map_err(|cause| format!("the tokenizer fails on this text: {cause}"))?;
        ids.extend(self.end);
        let bytes: &[u8] = bytemuck::cast_slice(PipelineToken::cast_slice(&ids));
        Ok(datum::view(DType::Int32, &[ids.len()], bytes.to_vec()))
    }
}
