//! The outline of a chat: its text with a mark in place of each answer, and one at the end of what others say.
//! All that is left around the answers' marks is in the real text too, which shows where the answers are there.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::forms::{self, Message, REASONING, Role};
use super::python::is_space;

/// Marks are digits, which no escaping or change of case alters. These are followed by a kind and a message's number.
const MARK: &str = "9081726354453627";
const NUMBER_DIGITS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mark {
    pub message: usize,
    /// Whether it stands for the arguments of a tool call.
    pub is_call: bool,
    /// Its place in the text without marks.
    pub at: usize,
}

pub(super) struct Outline {
    pub text: String,
    pub marks: Vec<Mark>,
}

impl Outline {
    /// Takes the marks out of what a template made of [`marked`] messages.
    pub fn new(rendered: &str, messages: usize) -> Self {
        let mut text = String::with_capacity(rendered.len());
        let mut marks = Vec::new();
        let mut parts = rendered.split(MARK);
        text.extend(parts.next());
        for part in parts {
            let number = part.get(1..=NUMBER_DIGITS).and_then(|digits| digits.parse().ok());
            match number.filter(|&number| number < messages) {
                Some(message) => {
                    marks.push(Mark { message, is_call: part.starts_with('1'), at: text.len() });
                    text.push_str(&part[1 + NUMBER_DIGITS..]);
                }
                None => text.extend([MARK, part]),
            }
        }
        Self { text, marks }
    }

    /// The text after the last mark, if that is one of this message. With no message, it must have no marks.
    pub fn after(&self, message: Option<usize>) -> Option<&str> {
        let last = self.marks.last();
        (last.map(|mark| mark.message) == message).then(|| &self.text[last.map_or(0, |mark| mark.at)..])
    }

    pub fn count(&self, message: usize, is_call: bool) -> usize {
        self.marks.iter().filter(|mark| mark.message == message && mark.is_call == is_call).count()
    }
}

fn mark(number: usize, is_call: bool) -> String {
    format!("{MARK}{}{number:0NUMBER_DIGITS$}", u8::from(is_call))
}

/// Content with a mark after its last word, if it has any.
fn with_mark(content: &Value, mark: &str) -> Option<Value> {
    match content.kind() {
        ValueKind::String => {
            let text = content.as_str()?;
            let words = text.trim_end_matches(is_space);
            (!words.is_empty()).then(|| [words, mark, &text[words.len()..]].concat().into())
        }
        ValueKind::Seq => {
            let mut parts = forms::items(content);
            let (at, marked) =
                parts.iter().enumerate().rev().find_map(|(at, part)| Some((at, with_mark(part, mark)?)))?;
            parts[at] = marked;
            Some(parts.into())
        }
        ValueKind::Map => {
            let mut members = forms::members(content);
            let (_, text) = members.iter_mut().find(|(name, _)| name.as_str() == Some("text"))?;
            *text = with_mark(text, mark)?;
            Some(Value::from_pairs(members))
        }
        _ => None,
    }
}

/// An answer that is only a mark, in the form that `message` has.
pub(super) fn plain_answer(message: &Message, number: usize) -> Message {
    let text = Value::from(mark(number, false));
    let content = match message.get("content").map(Value::kind) {
        Some(ValueKind::Seq) => vec![Value::from_pairs([("type", Value::from("text")), ("text", text)])].into(),
        _ => text,
    };
    let mut answer = message.clone();
    answer
        .members
        .retain(|(name, _)| name.as_str().is_none_or(|name| name != "tool_calls" && !REASONING.contains(&name)));
    answer.set("content", content);
    answer
}

/// A message as the outline has it, and whether its content has a mark. A system message stays as it is, since
/// templates look for switches in it.
pub(super) fn marked(message: &Message, number: usize) -> (Message, bool) {
    let mut marked = message.clone();
    let content = message.get("content").and_then(|content| with_mark(content, &mark(number, false)));
    match (message.role, content) {
        (Role::Assistant, _) if message.calls().is_empty() => {
            marked = plain_answer(message, number);
            marked.members.extend(message.get("tool_calls").map(|none| ("tool_calls".into(), none.clone())));
            (marked, true)
        }
        (Role::Assistant, content) => {
            marked.members.retain(|(name, _)| name.as_str().is_none_or(|name| !REASONING.contains(&name)));
            if let (Some(_), Some(text)) = (content, plain_answer(message, number).get("content")) {
                marked.set("content", text.clone());
            }
            let mark = mark(number, true);
            marked.change_arguments(&|arguments| match arguments.kind() {
                ValueKind::String => format!("{{\"x\": \"{mark}\"}}").into(),
                _ => Value::from_pairs([("x", mark.as_str())]),
            });
            // Many templates leave out what is said beside a call.
            (marked, false)
        }
        (Role::User | Role::Tool, Some(content)) => {
            marked.set("content", content);
            (marked, true)
        }
        _ => (marked, false),
    }
}
