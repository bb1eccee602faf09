//! Text to token ids, through Hugging Face's `tokenizers`.

use std::sync::Arc;

use mindrecord::{DType, Value};
use tokenizers::{DecodeOptions, EncodeOptions, Override, Token};

use crate::error::{At, Error, Result};
use crate::{ConvertOptions, datum};

/// The column that takes the place of the text.
pub(crate) const COLUMN: &str = "input_ids";

#[derive(Clone)]
pub(crate) struct Tokenizer {
    inner: Arc<tokenizers::Tokenizer>,
    end: Option<Token>,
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
        let inner = Arc::new(tokenizers::from_str(text).map_err(|cause| refuse(&cause))?);

        let bare = EncodeOptions::no_specials().with_truncation(Override::Off);
        let find = |token: &String| {
            // A vocabulary may spell a token otherwise than its text, as with a line break among bytes.
            let found = inner.token_to_id(token).map(Token::from).or_else(|| {
                let (mut ids, all) = (Vec::new(), DecodeOptions::keep_specials());
                inner.encode_into(token, &bare, &mut ids).ok()?;
                ids.into_iter().find(|id| inner.decode(&[id.id()], &all).is_ok_and(|text| text == *token))
            });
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
                let padded = self.inner.encode(text, &options).wait();
                padded.map(|all| ids.extend(all.iter().flat_map(|one| one.ids()).copied().map(Token::from)))
            }
        };
        encoded.map_err(|cause| format!("the tokenizer fails on this text: {cause}"))?;
        ids.extend(self.end);
        let words: Vec<[u8; 4]> = ids.into_iter().map(|id| id.id().to_le_bytes()).collect();
        Ok(datum::view(DType::Int32, &[words.len()], words.into_flattened()))
    }
}
