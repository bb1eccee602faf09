//! Text to token ids, through Hugging Face's `tokenizers`.

mod chat;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mindrecord::{DType, Value};
use tokenizers::{DecodeOptions, EncodeOptions, Override};

use crate::ConvertOptions;
use crate::error::{At, Error, Result};

use crate::steps::RowStep;
use crate::table::datum;

/// A model's `tokenizer.json`.
#[derive(Clone)]
pub struct Tokenizer {
    path: PathBuf,
    inner: tokenizers::Tokenizer,
    /// The tokens that are found in a text before it is cut into words, by id.
    added: Arc<HashMap<u32, Added>>,
    /// The tokens that it puts before and after every text.
    specials: Vec<u32>,
    end: Option<u32>,
}

struct Added {
    text: String,
    /// Whether its text is that token wherever it stands. Others are found only after a space, or once normalized.
    is_always_found: bool,
}

/// The step that turns chats into ids and labels, if the options ask for it.
pub(crate) fn chat_step(options: &ConvertOptions) -> Result<Option<Box<dyn RowStep>>> {
    Ok(chat::ChatStep::open(options)?.map(|step| Box::new(step) as _))
}

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark.
fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).at(path)?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (_, _, true) => Err(Error::input(path.display(), "this is not UTF-8 text; save it as that")),
        (text, ..) if text.starts_with("version https://git-lfs") => {
            Err(Error::input(path.display(), "this is a Git LFS pointer; fetch the file with `git lfs pull`"))
        }
        (text, ..) => Ok(text.into_owned()),
    }
}

impl Tokenizer {
    /// Loads a `tokenizer.json`, or that of a model's folder.
    pub fn load(path: &Path) -> Result<Self> {
        let file = if path.is_dir() { path.join("tokenizer.json") } else { path.into() };
        let advice = "name the tokenizer.json that a model's folder has, or that save_pretrained writes";
        if path.is_dir() && !file.exists() {
            return Err(Error::input(path.display(), format!("this folder has no tokenizer.json; {advice}")));
        }
        let refuse = |cause: &dyn std::fmt::Display| {
            Error::input(file.display(), format!("this is not a usable tokenizer ({cause}); {advice}"))
        };
        let text = read_text(&file).map_err(|error| match error {
            Error::Input { reason, .. } => refuse(&reason),
            other => other,
        })?;
        let inner = tokenizers::from_str(&text).map_err(|cause| refuse(&cause))?;
        let normalizes = !inner.get_normalizers().is_empty();
        let added = inner.get_added_vocabulary().get_added_tokens_decoder().map(|(id, token)| {
            (
                id,
                Added {
                    is_always_found: !(token.single_word || (token.normalized && normalizes)),
                    text: token.content,
                },
            )
        });
        let added = Arc::new(added.collect());
        let tokenizer = Self { path: file.clone(), inner, added, specials: Vec::new(), end: None };
        Ok(Self { specials: tokenizer.ids("", true).map_err(|cause| refuse(&cause))?, ..tokenizer })
    }

    /// Loads the tokenizer that the options name for a column of plain text, if they name one.
    pub(crate) fn open(options: &ConvertOptions) -> Result<Option<Self>> {
        let path = options.tokens.checked_path(options.spelling)?.filter(|_| !options.tokens.chat);
        path.map(|path| Self::load(path)?.ending_with(options.tokens.end_token.as_deref())).transpose()
    }

    /// The same, with a token for the end of each row.
    fn ending_with(self, token: Option<&str>) -> Result<Self> {
        let Some(token) = token else { return Ok(self) };
        // A vocabulary may spell a token otherwise than its text, as with a line break among bytes.
        let by_text = || self.encode_bare(token).ok()?.into_iter().find(|&id| self.decode(&[id]) == token);
        let end = self.inner.token_to_id(token).or_else(by_text).ok_or_else(|| {
            let file = self.path.display();
            Error::Usage(format!("{token:?} is not one token of {file}; give the token's text, such as </s>"))
        })?;
        Ok(Self { end: Some(end), ..self })
    }

    /// The text of some tokens, special ones included. An id that is not in the vocabulary gives none.
    pub fn decode(&self, ids: &[u32]) -> String {
        self.inner.decode(ids, &DecodeOptions::keep_specials()).unwrap_or_default()
    }

    fn ids(&self, text: &str, adds_specials: bool) -> Result<Vec<u32>, String> {
        // A file keeps the truncation and padding of the last call before it was saved, which say nothing of a corpus.
        let options = EncodeOptions::default().with_truncation(Override::Off).with_padding(Override::Off);
        let mut tokens = Vec::with_capacity(text.len() / 2 + 1);
        self.inner
            .encode_into(text, &options.with_add_special_tokens(adds_specials), &mut tokens)
            .map_err(|cause| format!("the tokenizer fails on this text: {cause}"))?;
        Ok(tokens.into_iter().map(|token| token.id()).collect())
    }

    /// The ids of just what is in the text.
    fn encode_bare(&self, text: &str) -> Result<Vec<u32>, String> {
        self.ids(text, false)
    }

    /// The text of a special token, if the tokenizer always splits at it, whatever stands around it.
    fn special(&self, id: u32) -> Option<&str> {
        self.added.get(&id).filter(|added| added.is_always_found).map(|added| added.text.as_str())
    }

    /// Whether a text makes one token.
    fn has(&self, token: &str) -> bool {
        self.added.values().any(|added| added.text == token) || self.encode_bare(token).is_ok_and(|ids| ids.len() <= 1)
    }

    /// How many characters spell a token in the vocabulary. The sum is the same however a text is cut into tokens.
    fn width(&self, id: u32) -> usize {
        self.inner.id_to_token(id).map_or(0, |token| token.chars().count())
    }

    /// The ids as an int32 array.
    pub(crate) fn encode(&self, text: &str) -> Result<Value<'static>, String> {
        let mut ids = self.ids(text, true)?;
        if ids != self.specials {
            self.drop_doubles(text.trim(), &mut ids);
        }
        ids.extend(self.end.filter(|end| ids.last() != Some(end)));
        Ok(datum::view(DType::Int32, &[ids.len()], bytemuck::cast_slice(&ids).to_vec()))
    }

    /// Text that a chat template has rendered has its start and end tokens already. It must spell them out, since
    /// an unknown word may have the same id.
    fn drop_doubles(&self, text: &str, ids: &mut Vec<u32>) {
        let spelling = |id: u32| self.decode(&[id]);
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
