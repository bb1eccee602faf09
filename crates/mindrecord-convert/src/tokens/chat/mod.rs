//! Chats to token ids, with labels for the tokens that a model is to learn.
//!
//! A row's columns become messages ([`forms`]), the model's template makes a text of them ([`template`]), the
//! assistant's turns are found in that ([`turns`]), and then among its tokens ([`positions`]).

mod forms;
mod lengths;
mod model;
mod outline;
mod positions;
mod python;
mod step;
mod template;
mod turns;

use minijinja::Value;

use self::forms::{Chat, Message, Role};
use self::model::Model;
use self::positions::Positions;
pub(super) use self::step::ChatStep;
use self::template::Template;
use self::turns::{Turn, TurnFinder};
use super::Tokenizer;
use crate::TrainOn;

/// The label of a token that is not learned.
const IGNORED: i64 = -100;

/// Why a chat has no tokens.
#[derive(Debug)]
enum Refusal {
    /// Something is wrong with it, or the template cannot show it.
    Chat(String),
    /// Its turns cannot be told in the template's text.
    Turns(String),
    /// The template ends it with no token at which a model could stop.
    NoEnd,
    /// The template did not come to an end.
    Runaway,
}

#[derive(Default)]
struct Encoded {
    ids: Vec<u32>,
    /// PyTorch's losses take no narrower type. On disk they take no more room for it.
    labels: Vec<i64>,
    /// What the template has left out, and may have meant to.
    remarks: Vec<&'static str>,
}

struct ChatEncoder {
    tokenizer: Tokenizer,
    model: Model,
    train_on: TrainOn,
    /// The user's token for the end of a chat. An empty one says that there is to be none.
    end_token: Option<String>,
}

impl ChatEncoder {
    fn template(&self, chat: &Chat) -> &Template {
        self.model.tool_template.as_ref().filter(|_| !chat.tools.is_none()).unwrap_or(&self.model.template)
    }

    fn encode(&self, chat: &mut Chat) -> Result<Encoded, Refusal> {
        let template = self.template(chat);
        let text = render(template, chat)?;
        let mut turns = match (self.turns(template, chat, &text), self.train_on) {
            (Err(Refusal::Turns(_)), TrainOn::All) => Vec::new(),
            (turns, _) => turns?,
        };
        let mut ids = self.tokenizer.encode_bare(&text).map_err(Refusal::Chat)?;
        let last = turns.last().filter(|turn| turn.message + 1 == chat.messages.len());
        let added = match &self.end_token {
            None if last.is_some_and(|turn| !turn.has_end) => return Err(Refusal::NoEnd),
            Some(token) if last.is_some() || self.train_on == TrainOn::All => {
                self.tokenizer.end.filter(|_| !text.trim_end().ends_with(token.trim_end()))
            }
            _ => None,
        };

        turns.retain(|turn| chat.messages[turn.message].is_target);
        if self.train_on == TrainOn::Last {
            turns.drain(..turns.len().saturating_sub(1));
        }
        let mut labels = vec![IGNORED; ids.len()];
        let mut learn = |tokens: std::ops::Range<usize>| tokens.for_each(|at| labels[at] = ids[at].into());
        if self.train_on == TrainOn::All {
            learn(0..ids.len());
        } else {
            let mut positions = Positions::new(&self.tokenizer, &text, &ids);
            for turn in turns.iter().filter(|turn| !turn.span.is_empty()) {
                learn(positions.of(&turn.span).map_err(Refusal::Chat)?);
            }
        }
        if labels.iter().all(|&label| label == IGNORED) {
            return Err(Refusal::Chat("the template leaves nothing of the answers to learn".into()));
        }
        let ends_learned =
            self.train_on == TrainOn::All || turns.last().is_some_and(|turn| turn.message + 1 == chat.messages.len());
        labels.extend(added.map(|id| if ends_learned { id.into() } else { IGNORED }));
        ids.extend(added);
        Ok(Encoded { ids, labels, remarks: left_out(chat, &text) })
    }

    /// The assistant's turns. A template's own generation blocks say where they are, but none ends before its end
    /// token.
    fn turns(&self, template: &Template, chat: &Chat, text: &str) -> Result<Vec<Turn>, Refusal> {
        let found = TurnFinder::new(template, &self.model.stop_tokens, chat).and_then(|mut finder| finder.find(text));
        let answers = (0..chat.messages.len()).filter(|&number| chat.messages[number].role == Role::Assistant);
        let blocks = template.generation_blocks(chat, text).filter(|blocks| blocks.len() == answers.clone().count());
        match (found, blocks) {
            (Ok(mut turns), Some(blocks)) if turns.len() == blocks.len() => {
                for (turn, block) in turns.iter_mut().zip(blocks) {
                    turn.span = block.start..block.end.max(turn.span.end);
                }
                Ok(turns)
            }
            (Err(Refusal::Turns(_)), Some(blocks)) => {
                Ok(answers.zip(blocks).map(|(message, span)| Turn { message, span, has_end: true }).collect())
            }
            (found, _) => found,
        }
    }
}

/// OpenAI's files have a call's arguments as JSON text. They are parsed for a template that takes only objects.
fn render(template: &Template, chat: &mut Chat) -> Result<String, Refusal> {
    template.render(chat, &chat.values(), false).or_else(|refusal| {
        if !matches!(refusal, Refusal::Chat(_)) {
            return Err(refusal);
        }
        let parse = |arguments: &Value| forms::parsed(arguments).unwrap_or_else(|_| arguments.clone());
        chat.messages.iter_mut().for_each(|message| message.change_arguments(&parse));
        template.render(chat, &chat.values(), false)
    })
}

/// Templates may reword a system message or a tool, so each is looked for by one word.
fn left_out(chat: &Chat, text: &str) -> Vec<&'static str> {
    let lacks_words = |message: &Message| {
        let words = message.get("content").and_then(Value::as_str).unwrap_or_default().split(' ');
        let longest = words.filter(|word| word.chars().all(char::is_alphanumeric)).max_by_key(|word| word.len());
        longest.is_some_and(|word| !text.contains(word))
    };
    let lacks_tool = |tool: &Value| {
        let name = forms::member(&forms::member(tool, "function").unwrap_or_else(|| tool.clone()), "name");
        name.is_some_and(|name| !text.contains(&name.to_string()))
    };
    let mut remarks = Vec::new();
    if chat.messages.iter().any(|message| message.role == Role::System && lacks_words(message)) {
        remarks.push("the template leaves out the system message");
    }
    if forms::items(&chat.tools).iter().any(lacks_tool) {
        remarks.push("the template leaves out the list of tools");
    }
    remarks
}
