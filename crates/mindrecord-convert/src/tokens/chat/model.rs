//! What a model's folder says about chats: its templates, its special tokens, and those that end an answer.

use std::path::Path;

use serde_json::Value as Json;

use super::template::Template;
use crate::error::{Error, Result};
use crate::tokens::{Tokenizer, read_text};
use crate::{ConvertOptions, Spelling};

pub(super) struct Model {
    pub template: Template,
    /// Some models have another for chats with tools.
    pub tool_template: Option<Template>,
    /// The tokens at which generation stops.
    pub stop_tokens: Vec<String>,
    /// The most tokens that it takes.
    pub max_length: Option<usize>,
}

/// A template's text, and the file that it is from.
type TemplateText = (String, String);

/// It is null if there is no such file.
fn read_json(path: &Path) -> Result<Json> {
    if !path.exists() {
        return Ok(Json::Null);
    }
    let refuse = |cause| Error::input(path.display(), format!("this cannot be read as JSON ({cause}); get a new copy"));
    serde_json::from_str(&read_text(path)?).map_err(refuse)
}

/// The template of a name in a configuration, which has either one for all or a list of named ones.
fn configured(path: &Path, name: &str) -> Result<Option<TemplateText>> {
    let config = read_json(path)?;
    let text = match &config["chat_template"] {
        Json::Array(all) => all.iter().find(|named| named["name"] == name).and_then(|named| named["template"].as_str()),
        Json::Object(all) => all.get(name).and_then(Json::as_str),
        one => one.as_str().filter(|_| name == "default"),
    };
    Ok(text.map(|text| (text.into(), path.display().to_string())))
}

/// The template of a name, from the user's file or else from the first of the folder's that has any.
fn find_template(folder: &Path, chosen: Option<&Path>, name: &str) -> Result<Option<TemplateText>> {
    let whole = |path: &Path| Ok(Some((read_text(path)?, path.display().to_string())));
    let own = folder.join("chat_template.jinja");
    let additional = folder.join(format!("additional_chat_templates/{name}.jinja"));
    match chosen {
        Some(path) if path.is_dir() => find_template(path, None, name),
        Some(path) if path.is_file() && path.extension().is_some_and(|ending| ending == "json") => {
            configured(path, name)
        }
        Some(path) if name == "default" => whole(path),
        Some(_) => Ok(None),
        None if additional.exists() => whole(&additional),
        None if own.exists() && name == "default" => whole(&own),
        None if own.exists() => Ok(None),
        None => match configured(&folder.join("tokenizer_config.json"), name)? {
            None => configured(&folder.join("chat_template.json"), name),
            found => Ok(found),
        },
    }
}

/// The tokens of an id or a list of ids.
fn tokens_of(ids: &Json, tokenizer: &Tokenizer) -> Vec<String> {
    let ids = ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice);
    ids.iter().filter_map(|id| Some(tokenizer.decode(&[id.as_u64()?.try_into().ok()?]))).collect()
}

/// `bos_token` and its like, by name.
fn special_tokens(folder: &Path, config: &Json, tokenizer: &Tokenizer) -> Result<Vec<(String, String)>> {
    let older = read_json(&folder.join("special_tokens_map.json"))?;
    let mut tokens = Vec::new();
    // A later token of the same name counts. transformers reads the older file only beside an older configuration.
    let is_older = config.get("added_tokens_decoder").is_none();
    for named in [config, &config["extra_special_tokens"]].into_iter().chain(is_older.then_some(&older)) {
        for (name, token) in named.as_object().into_iter().flatten().filter(|(name, _)| name.ends_with("_token")) {
            tokens.extend(token.as_str().or(token["content"].as_str()).map(|token| (name.clone(), token.to_owned())));
        }
    }
    // A model's own class of tokenizer has defaults, which the model's configuration repeats as ids.
    if !matches!(config["tokenizer_class"].as_str(), Some("PreTrainedTokenizerFast" | "TokenizersBackend")) {
        let model = read_json(&folder.join("config.json"))?;
        for name in ["bos_token", "eos_token"].into_iter().filter(|name| config.get(name).is_none()) {
            let default = tokens_of(&model[format!("{name}_id")], tokenizer).into_iter().next();
            tokens.splice(..0, default.map(|token| (name.into(), token)));
        }
    }
    Ok(tokens)
}

impl Model {
    pub fn open(folder: &Path, tokenizer: &Tokenizer, options: &ConvertOptions) -> Result<Self> {
        let config = read_json(&folder.join("tokenizer_config.json"))?;
        let tokens = special_tokens(folder, &config, tokenizer)?;
        let token = |name: &str| tokens.iter().rfind(|(own, _)| own == name).map(|(_, token)| token.clone());
        let compile = |(text, name): TemplateText| {
            let refuse = |reason: String| Error::input(&name, reason);
            let template = Template::new(name.clone(), &text, &tokens)
                .map_err(|cause| refuse(format!("the chat template cannot be used: {cause}")))?;
            // transformers would add such a token to the tokenizer, and give other ids.
            let added = config["added_tokens_decoder"].as_object().into_iter().flatten();
            let listed = added.filter_map(|(_, token)| token["content"].as_str()).filter(|token| text.contains(token));
            let named = tokens.iter().filter(|(name, token)| text.contains(token) || template.reads(name));
            if let Some(token) =
                listed.chain(named.map(|(_, token)| token.as_str())).find(|token| !tokenizer.has(token))
            {
                return Err(refuse(format!(
                    "the template uses the special token {token:?}, which tokenizer.json lacks; load the tokenizer \
                     with transformers, and save it again with save_pretrained"
                )));
            }
            let is_unknown = |name: &&str| config.is_null() && token(name).is_none() && template.reads(name);
            match ["bos_token", "eos_token"].into_iter().find(is_unknown) {
                Some(name) => Err(refuse(format!(
                    "the template needs the model's {name}; put its tokenizer_config.json beside its tokenizer.json"
                ))),
                None => Ok(template),
            }
        };
        let chosen = options.tokens.chat_template.as_deref();
        let default = find_template(folder, chosen, "default")?;
        let default = default.ok_or_else(|| no_template(chosen.unwrap_or(folder), options.spelling))?;

        let generation = read_json(&folder.join("generation_config.json"))?;
        let mut stop_tokens = tokens_of(&generation["eos_token_id"], tokenizer);
        stop_tokens.extend(token("eos_token").into_iter().chain(options.tokens.end_token.clone()));
        stop_tokens.retain(|token| !token.trim().is_empty());
        Ok(Self {
            template: compile(default)?,
            tool_template: find_template(folder, chosen, "tool_use")?.map(compile).transpose()?,
            stop_tokens,
            max_length: config["model_max_length"].as_u64().map(|length| length as usize),
        })
    }
}

fn no_template(place: &Path, spelling: Spelling) -> Error {
    let reason = format!(
        "there is no chat template here, in chat_template.jinja or tokenizer_config.json; take the folder of the \
         model's instruction-tuned version, or name a template's file with {}",
        spelling.name("chat_template")
    );
    Error::input(place.display(), reason)
}
