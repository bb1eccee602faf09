//! Finds the assistant's turns in the text of a chat, for any template.
//!
//! A turn starts where the template's prompt for an answer ends, and ends with what the template closes an answer
//! with. Both are learned by rendering the start of the chat's [`Outline`]. The outline is then matched against the
//! real text from start to end, so no message can pass for a header, and a template may rewrite earlier turns.

use std::collections::HashMap;
use std::ops::Range;

use minijinja::Value;

use super::Refusal;
use super::forms::{Chat, Role};
use super::outline::{self, Mark, Outline};
use super::python::is_space;
use super::template::Template;
use crate::table::excerpt;

type Result<T> = std::result::Result<T, Refusal>;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Turn {
    pub message: usize,
    /// Its bytes in the text.
    pub span: Range<usize>,
    /// Whether the template closes it with more than white space.
    pub has_end: bool,
}

/// An answer in the outline.
struct Answer {
    message: usize,
    /// From its first mark to its last.
    span: Range<usize>,
    /// The mark before its first.
    previous: Option<Mark>,
    /// Where the next mark is, or the end of the text.
    next: usize,
    calls_tools: bool,
}

/// What stands before an answer.
struct Opening {
    /// What the model is given when it is asked for one, if the template has a prompt for that.
    prompt: Option<String>,
    /// All that the template puts before a plain answer.
    plain: String,
}

pub(super) struct TurnFinder<'a> {
    template: &'a Template,
    stop_tokens: &'a [String],
    chat: &'a Chat,
    marked: Vec<Value>,
    outline: Outline,
    /// What earlier turns have shown, by the outline's text there. It spares a long chat most of its renderings.
    openings: HashMap<String, Opening>,
    closings: Vec<(String, usize)>,
}

/// The length of what two texts start with, cut back to where a word or a tag ends.
fn shared_length(text: &str, other: &str) -> usize {
    let same = text.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    let is_border = |at: &usize| {
        let ends = |c: char| c.is_whitespace() || ">]".contains(c);
        let starts = |c: char| c.is_whitespace() || "<[".contains(c);
        text.is_char_boundary(*at)
            && (*at == other.len() || text[..*at].ends_with(ends) || text[*at..].starts_with(starts))
    };
    if same == text.len() { same } else { (0..=same).rev().find(is_border).unwrap_or(0) }
}

/// The start of a text up to the end of a tag such as `<|end|>` or `[END]`, if one comes first.
fn first_tag(text: &str) -> Option<&str> {
    let tag = text.trim_start().split_inclusive(['>', ']']).next()?;
    let is_tag = tag.starts_with(['<', '[']) && tag.ends_with(['>', ']']) && !tag.contains(char::is_whitespace);
    is_tag.then(|| &text[..text.len() - text.trim_start().len() + tag.len()])
}

fn not_located(message: usize) -> Refusal {
    Refusal::Turns(format!("it is unclear where the template puts message {}", message + 1))
}

impl<'a> TurnFinder<'a> {
    /// Refuses a chat of which the template drops a part, as it does with what it does not know.
    pub fn new(template: &'a Template, stop_tokens: &'a [String], chat: &'a Chat) -> Result<Self> {
        let marked = chat.messages.iter().enumerate().map(|(number, message)| outline::marked(message, number));
        let (marked, has_marks): (Vec<_>, Vec<_>) = marked.map(|(message, has)| (message.to_value(), has)).unzip();
        let rendered = template.render(chat, &marked, false).map_err(|refusal| match refusal {
            Refusal::Chat(_) => Refusal::Turns("the template refuses the chat once its answers are changed".into()),
            other => other,
        })?;
        let outline = Outline::new(&rendered, marked.len());
        let finder =
            Self { template, stop_tokens, chat, marked, outline, openings: HashMap::new(), closings: Vec::new() };
        has_marks.into_iter().enumerate().try_for_each(|(number, has_mark)| finder.check_shown(number, has_mark))?;
        Ok(finder)
    }

    fn check_shown(&self, number: usize, has_mark: bool) -> Result<()> {
        let message = &self.chat.messages[number];
        let calls = message.calls().len();
        let is_shown =
            |outline: &Outline| outline.count(number, false) >= has_mark.into() && outline.count(number, true) >= calls;
        // A template that shows a message while it is the latest drops it on purpose.
        if is_shown(&self.outline) || self.start(number + 1, false)?.is_some_and(|start| is_shown(&start)) {
            let before = self.outline.marks.iter().find(|mark| mark.message == number).map_or(0, |mark| mark.at);
            let is_parts =
                message.role != Role::Tool && message.get("content").is_some_and(|all| all.as_str().is_none());
            if is_parts && self.outline.text[..before].rsplit('\n').next().is_some_and(|line| line.contains("'text': "))
            {
                let reason = format!("the template takes text, but message {} has a list of parts", number + 1);
                return Err(Refusal::Chat(reason));
            }
            return Ok(());
        }
        let what = match message.get("content") {
            _ if calls > 0 => "a tool call".into(),
            content => format!("the text {}", excerpt(&content.map(Value::to_string).unwrap_or_default())),
        };
        Err(Refusal::Chat(format!("the template leaves out {what} of message {}", number + 1)))
    }

    /// The outline of some messages, unless the template refuses them.
    fn outline_of(&self, messages: &[Value], prompts: bool) -> Result<Option<Outline>> {
        match self.template.render(self.chat, messages, prompts) {
            Ok(text) => Ok(Some(Outline::new(&text, self.marked.len()))),
            Err(Refusal::Runaway) => Err(Refusal::Runaway),
            Err(_) => Ok(None),
        }
    }

    fn start(&self, messages: usize, prompts: bool) -> Result<Option<Outline>> {
        self.outline_of(&self.marked[..messages], prompts)
    }

    fn answers(&self) -> Result<Vec<Answer>> {
        let marks = &self.outline.marks;
        let mut answers: Vec<Answer> = Vec::new();
        let mut first = 0;
        for run in marks.chunk_by(|a, b| a.message == b.message) {
            let message = run[0].message;
            if self.chat.messages[message].role == Role::Assistant {
                if answers.last().is_some_and(|last| last.message >= message) {
                    return Err(not_located(message));
                }
                answers.push(Answer {
                    message,
                    span: run[0].at..run[run.len() - 1].at,
                    previous: marks[..first].last().copied(),
                    next: marks.get(first + run.len()).map_or(self.outline.text.len(), |mark| mark.at),
                    calls_tools: run.iter().any(|mark| mark.is_call),
                });
            }
            first += run.len();
        }
        Ok(answers)
    }

    /// What stands between the mark before an answer and the answer.
    fn opening(&mut self, answer: &Answer) -> Result<&Opening> {
        let before = &self.outline.text[answer.previous.map_or(0, |mark| mark.at)..answer.span.start];
        if !self.openings.contains_key(before) {
            let previous = answer.previous.map(|mark| mark.message);
            let after_previous = |prompts| -> Result<_> {
                Ok(self.start(answer.message, prompts)?.and_then(|start| start.after(previous).map(String::from)))
            };
            let unprompted = after_previous(false)?;
            let prompt = after_previous(true)?.filter(|prompt| Some(prompt) != unprompted.as_ref());
            let mut plain = before.to_owned();
            if answer.calls_tools {
                let message = outline::plain_answer(&self.chat.messages[answer.message], answer.message);
                let messages = [&self.marked[..answer.message], &[message.to_value()]].concat();
                let mut other = self.outline_of(&messages, false)?.ok_or_else(|| not_located(answer.message))?;
                let own = other.marks.iter().position(|mark| mark.message == answer.message);
                let own = own.ok_or_else(|| not_located(answer.message))?;
                other.text.truncate(other.marks[own].at);
                other.marks.truncate(own);
                plain = other.after(previous).ok_or_else(|| not_located(answer.message))?.into();
            }
            // Tokenizers take a space for the start of the next word.
            plain.truncate(plain.trim_end_matches(' ').len());
            self.openings.insert(before.into(), Opening { prompt, plain });
        }
        Ok(&self.openings[before])
    }

    /// Whether a tag after an answer ends that turn, and does not start the next. Headers never follow what a user
    /// says, and those of the user and the assistant have come before any answer.
    fn is_end_tag(&self, tag: &str, next: Role) -> bool {
        let Outline { text, marks } = &self.outline;
        let first = |role| marks.iter().find(|mark| self.chat.messages[mark.message].role == role).map(|mark| mark.at);
        let (Some(question), Some(answer)) = (first(Role::User), first(Role::Assistant)) else { return false };
        let is_new = matches!(next, Role::User | Role::Assistant) && !text[..answer.max(question)].contains(tag);
        let follows_question = text[question..answer.max(question)].trim().strip_prefix(tag);
        is_new || follows_question.is_some_and(|header| !header.is_empty())
    }

    /// What the template puts after an answer whether or not the chat goes on.
    fn shared_closing(&self, answer: &Answer) -> Result<&str> {
        let after = &self.outline.text[answer.span.end..answer.next];
        let ending = |prompts| -> Result<String> {
            let start = self.start(answer.message + 1, prompts)?;
            Ok(start.as_ref().and_then(|start| start.after(Some(answer.message))).unwrap_or_default().into())
        };
        let is_last = answer.message + 1 == self.marked.len();
        let stopped = if is_last { after.into() } else { ending(false)? };
        let other = if is_last { ending(true)? } else { stopped.clone() };
        let (shared, rest) = after.split_at(shared_length(after, &other));

        // Some templates end every text with the header of a further answer.
        let before = &self.outline.text[answer.previous.map_or(0, |mark| mark.at)..answer.span.start];
        if !answer.calls_tools && !before.trim().is_empty() && stopped.trim_end().ends_with(before.trim_end()) {
            return Ok(first_tag(shared).unwrap_or(shared));
        }
        // Others close the last answer in a way of its own.
        if is_last {
            return Ok(if shared.trim().is_empty() { after } else { shared });
        }
        let next = self.chat.messages[answer.message + 1].role;
        let is_unlike_last = !stopped[shared.len()..].trim().is_empty();
        let tag = first_tag(rest).filter(|tag| is_unlike_last && self.is_end_tag(tag.trim_start(), next));
        Ok(&after[..shared.len() + tag.map_or(0, str::len)])
    }

    /// How much of the text after an answer's last mark belongs to the answer.
    fn closing(&mut self, answer: &Answer) -> Result<usize> {
        let after = &self.outline.text[answer.span.end..answer.next];
        // A closing may depend on what follows it, so it is remembered with a little of that.
        let with_more =
            |length: usize| after[..length].chars().chain(after[length..].chars().take(6)).collect::<String>();
        let is_known = |(known, length): &&(String, usize)| after.starts_with(known) && with_more(*length) == *known;
        if let Some(&(_, length)) = self.closings.iter().find(is_known) {
            return Ok(length);
        }
        // It reaches to the first stop token within it or right after it. That may be the header of the next turn.
        let closing = self.shared_closing(answer)?;
        let reach = after.len() - after[closing.len()..].trim_start().len();
        let stops = self.stop_tokens.iter().filter_map(|token| after.find(token).map(|at| at..at + token.len()));
        let length = match stops.filter(|stop| stop.start <= reach).min_by_key(|stop| stop.start) {
            Some(stop) => stop.end,
            None if closing.trim().is_empty() => closing.len(),
            None => closing.trim_end().len(),
        };
        self.closings.push((with_more(length), length));
        Ok(length)
    }

    /// The turns in `text`, which is what the template makes of the chat.
    pub fn find(&mut self, text: &str) -> Result<Vec<Turn>> {
        let answers = self.answers()?;
        let outline = self.outline.text.clone();
        let anchor = |answer: &Answer| answer.previous.map_or(0, |mark| mark.at);
        let mut turns = Vec::with_capacity(answers.len());
        // Where the mark before the present answer would be in the text, and how far the last turn reaches.
        let mut at = answers.first().map_or(0, anchor);
        let mut reached = 0;
        for (number, answer) in answers.iter().enumerate() {
            let not_located = || not_located(answer.message);
            let rest = text.get(at..).filter(|_| number > 0 || text[..at] == outline[..at]).ok_or_else(not_located)?;
            let header = match self.opening(answer)? {
                Opening { prompt: Some(prompt), .. } if rest.starts_with(prompt) => prompt.len(),
                Opening { plain, .. } if plain.is_empty() => 0,
                Opening { plain, .. } => {
                    Some(shared_length(rest, plain)).filter(|&any| any > 0).ok_or_else(not_located)?
                }
            };
            let start = reached.max(at + header);

            // What follows the answer in the outline must follow it in the text. After a call, that holds only from
            // the end token on, since what closes the arguments depends on their type.
            let closing = &outline[answer.span.end..][..self.closing(answer)?];
            let varying = match closing.rfind('<') {
                _ if !answer.calls_tools => 0,
                Some(tag) if closing.ends_with('>') => tag,
                _ => closing.len(),
            };
            let next = answers.get(number + 1).map_or(outline.len(), anchor);
            let following = &outline[answer.span.end + varying..next.max(answer.span.end + closing.len())];
            let message = &self.chat.messages[answer.message];
            let said = message.get("content").and_then(Value::as_str).filter(|_| !answer.calls_tools);
            let verbatim = said.into_iter().flat_map(|said| [said, said.trim_matches(is_space)]).find_map(|said| {
                let after = rest.strip_prefix(&outline[anchor(answer)..answer.span.start])?.strip_prefix(said)?;
                after.starts_with(following).then(|| text.len() - after.len())
            });
            let body_end = if number + 1 == answers.len() {
                text.strip_suffix(following).map(str::len)
            } else if verbatim.is_some() {
                verbatim
            } else if following.trim().is_empty() || message.members.iter().any(|(_, own)| holds(own, following)) {
                None
            } else {
                text[start..].find(following).map(|length| start + length)
            };
            let body_end = body_end.filter(|&end| end >= start).ok_or_else(not_located)?;
            reached = body_end + closing.len() - varying;
            at = (body_end + next - answer.span.end).checked_sub(varying).ok_or_else(not_located)?;
            turns.push(Turn { message: answer.message, span: start..reached, has_end: !closing.trim().is_empty() });
        }
        Ok(turns)
    }
}

/// Whether any text in a value has `part` in it.
fn holds(value: &Value, part: &str) -> bool {
    match value.as_object().and_then(|object| object.try_iter_pairs()) {
        Some(mut items) => items.any(|(_, item)| holds(&item, part)),
        None => value.as_str().is_some_and(|text| text.contains(part)),
    }
}
