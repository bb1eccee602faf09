//! The forms in which chats come, told by a row's columns, as the messages that templates take.

use mindrecord::Value as Stored;
use minijinja::Value;
use minijinja::value::ValueKind;

use crate::Datum;
use crate::formats::json;
use crate::table::{datum, excerpt};

type Result<T> = std::result::Result<T, String>;

// The columns of each meaning. Of several that a row has, the first counts.
const WHOLE: &[&str] = &["messages", "conversations", "conversation"];
const PROMPT: &[&str] = &["instruction", "prompt", "question"];
const INPUT: &[&str] = &["input", "context"];
const ANSWER: &[&str] = &["output", "completion", "response", "answer"];
pub(super) const PAIR: [&str; 2] = ["chosen", "rejected"];
const SYSTEM: &[&str] = &["system", "system_prompt"];
const HISTORY: &[&str] = &["history"];
const TOOLS: &[&str] = &["tools"];
const VARIABLES: &[&str] = &["chat_template_kwargs"];

/// The names under which a message has its reasoning. transformers copies it to the first two.
pub(super) const REASONING: [&str; 3] = ["reasoning_content", "thinking", "reasoning"];

/// The name in lower case, if a column of this name may be part of a chat.
pub(super) fn known(column: &str) -> Option<&'static str> {
    let all = [WHOLE, PROMPT, INPUT, ANSWER, &PAIR, SYSTEM, HISTORY, TOOLS, VARIABLES];
    all.into_iter().flatten().copied().find(|name| name.eq_ignore_ascii_case(column))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    System,
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Message {
    pub role: Role,
    pub members: Vec<(Value, Value)>,
    /// Whether it is an answer that is to be learned, and not only context.
    pub is_target: bool,
}

#[derive(Clone)]
pub(super) struct Chat {
    pub messages: Vec<Message>,
    pub tools: Value,
    /// More variables for the template.
    pub variables: Vec<(String, Value)>,
    /// About the size of all its text.
    pub bytes: usize,
}

impl Chat {
    pub fn values(&self) -> Vec<Value> {
        self.messages.iter().map(Message::to_value).collect()
    }
}

pub(super) enum Example {
    Single(Chat),
    /// The chosen and the rejected.
    Pair([Chat; 2]),
}

/// A member of an object, unless it is missing or null.
pub(super) fn member(object: &Value, name: &str) -> Option<Value> {
    object.get_attr(name).ok().filter(|value| !value.is_undefined() && !value.is_none())
}

pub(super) fn members(object: &Value) -> Vec<(Value, Value)> {
    object.as_object().and_then(|object| object.try_iter_pairs()).into_iter().flatten().collect()
}

/// The items of a list. Anything else has none.
pub(super) fn items(list: &Value) -> Vec<Value> {
    list.try_iter().into_iter().flatten().take_while(|_| list.kind() == ValueKind::Seq).collect()
}

pub(super) fn is_blank(value: &Value) -> bool {
    value.as_str().map_or_else(|| value.len() == Some(0), |text| text.trim().is_empty())
}

/// About the bytes that a value takes as text.
pub(super) fn size(value: &Value) -> usize {
    match value.as_object().and_then(|object| object.try_iter_pairs()) {
        Some(items) => items.map(|(name, item)| size(&name) + size(&item)).sum(),
        None => 8 + value.as_str().map_or(0, str::len),
    }
}

/// A value as templates see it. `drops_nulls` is for formats in which all objects of a column have the same members.
pub(super) fn to_value(datum: &Datum<'_>, drops_nulls: bool) -> Value {
    match datum {
        Datum::Null => Value::from(()),
        Datum::Value(Stored::Bool(truth)) => (*truth).into(),
        Datum::Value(Stored::Int(integer)) => (*integer).into(),
        Datum::Value(Stored::Float(float)) => (*float).into(),
        Datum::Value(Stored::Str(text)) => text.as_ref().into(),
        Datum::Value(Stored::Bytes(bytes)) => Value::from_bytes(bytes.to_vec()),
        Datum::Value(Stored::Array(array)) => datum::elements(array).map(|item| to_value(&item, false)).collect(),
        Datum::Text(digits, _) | Datum::Decimal(digits) => {
            let number = digits.parse::<i128>().map(Value::from).or_else(|_| digits.parse::<f64>().map(Value::from));
            number.unwrap_or_else(|_| digits.as_ref().into())
        }
        Datum::List(items) => items.iter().map(|item| to_value(item, drops_nulls)).collect(),
        Datum::Record(members) => {
            let kept = members.iter().filter(|(_, item)| !drops_nulls || *item != Datum::Null);
            Value::from_pairs(kept.map(|(name, item)| (name.as_ref(), to_value(item, drops_nulls))))
        }
    }
}

/// What a text of JSON stands for. Any other value stands for itself.
pub(super) fn parsed(value: &Value) -> Result<Value> {
    let Some(text) = value.as_str() else { return Ok(value.clone()) };
    json::parse(text).map(|datum| to_value(&datum, false)).map_err(|cause| match text.trim_start() {
        text if text.starts_with("[{'") || text.starts_with("{'") => {
            format!("{} is Python's repr, not JSON; save it with json.dumps", excerpt(text))
        }
        text => format!("{} is not JSON: {cause}", excerpt(text)),
    })
}

impl Message {
    fn plain(role: Role, name: &str, content: Value) -> Self {
        let members = vec![("role".into(), name.into()), ("content".into(), content)];
        Self { role, members, is_target: role == Role::Assistant }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.members.iter().find(|(own, _)| own.as_str() == Some(name)).map(|(_, value)| value)
    }

    pub fn set(&mut self, name: &str, value: Value) {
        match self.members.iter_mut().find(|(own, _)| own.as_str() == Some(name)) {
            Some((_, old)) => *old = value,
            None => self.members.push((name.into(), value)),
        }
    }

    pub fn to_value(&self) -> Value {
        Value::from_pairs(self.members.iter().cloned())
    }

    pub fn calls(&self) -> Vec<Value> {
        self.get("tool_calls").map(items).unwrap_or_default()
    }

    /// Gives each tool call the arguments that `change` makes of its own.
    pub fn change_arguments(&mut self, change: &impl Fn(&Value) -> Value) {
        fn changed(call: &Value, change: &impl Fn(&Value) -> Value) -> Value {
            let mut members = members(call);
            let position = |name| members.iter().position(|(own, _)| own.as_str() == Some(name));
            match (position("function"), position("arguments")) {
                (Some(at), _) => members[at].1 = changed(&members[at].1, change),
                (_, Some(at)) => members[at].1 = change(&members[at].1),
                _ => members.push(("arguments".into(), change(&Value::UNDEFINED))),
            }
            Value::from_pairs(members)
        }
        let calls = self.calls();
        if !calls.is_empty() {
            self.set("tool_calls", calls.iter().map(|call| changed(call, change)).collect());
        }
    }

    /// Whether it has any text or calls a tool.
    pub fn says_something(&self) -> bool {
        let is_said = |value: &Value| match value.kind() {
            ValueKind::Seq => items(value).iter().any(|part| member(part, "text").is_none_or(|text| !is_blank(&text))),
            _ => !is_blank(value),
        };
        ["content", "tool_calls"].iter().filter_map(|name| self.get(name)).any(is_said)
    }

    fn read(object: &Value) -> Result<Self> {
        let mut message = match (member(object, "role"), member(object, "from")) {
            (Some(role), _) => Self::with_role(&role, object)?,
            (None, Some(speaker)) => Self::of_sharegpt(&speaker, object)?,
            (None, None) => return Err(format!("{} has no \"role\" or \"from\"", excerpt(&object.to_string()))),
        };
        message.check_content()?;
        if let Some(calls) = message.get("tool_calls").filter(|calls| calls.as_str().is_some() && !is_blank(calls)) {
            message.set("tool_calls", parsed(calls)?);
        }
        if message.get("tool_calls").is_some_and(|calls| calls.kind() != ValueKind::Seq && !is_blank(calls)) {
            return Err("its \"tool_calls\" must be a list".into());
        }
        if let Some(reasoning) = REASONING.iter().find_map(|name| message.get(name)).cloned() {
            if message.get("thinking").is_none() {
                message.members.insert(0, ("thinking".into(), reasoning.clone()));
            }
            message.set("reasoning_content", reasoning);
        }
        // OpenAI's files keep an answer from being learned with a weight of 0.
        message.is_target &= member(object, "weight").is_none_or(|weight| weight.is_true());
        Ok(message)
    }

    fn with_role(name: &Value, object: &Value) -> Result<Self> {
        let role = match name.as_str() {
            Some("system" | "developer") => Role::System,
            Some("user") => Role::User,
            Some("assistant") => Role::Assistant,
            Some("tool" | "ipython") => Role::Tool,
            _ => return Err(unknown_role(name, "system, developer, user, assistant or tool")),
        };
        let mut members = members(object);
        members.retain(|(_, value)| !value.is_none());
        Ok(Self { role, members, is_target: role == Role::Assistant })
    }

    fn of_sharegpt(speaker: &Value, object: &Value) -> Result<Self> {
        let content = member(object, "value").or_else(|| member(object, "content"));
        let (role, name) = match speaker.as_str() {
            Some("system") => (Role::System, "system"),
            Some("human" | "user") => (Role::User, "user"),
            Some("gpt" | "chatgpt" | "assistant" | "function_call") => (Role::Assistant, "assistant"),
            Some("observation" | "tool") => (Role::Tool, "tool"),
            _ => return Err(unknown_role(speaker, "system, human, gpt, function_call or observation")),
        };
        let mut message = Self::plain(role, name, content.clone().unwrap_or_default());
        message.members.retain(|(_, value)| !value.is_undefined());
        let is_extra = |name: &Value| !matches!(name.as_str(), Some("from" | "value" | "content"));
        message.members.extend(members(object).into_iter().filter(|(name, value)| is_extra(name) && !value.is_none()));
        if speaker.as_str() == Some("function_call") {
            let called = parsed(&content.unwrap_or_default())?;
            let functions = if called.kind() == ValueKind::Map { vec![called] } else { items(&called) };
            let call = |function| Value::from_pairs([("type", Value::from("function")), ("function", function)]);
            message.set("content", "".into());
            message.set("tool_calls", functions.into_iter().map(call).collect());
        }
        Ok(message)
    }

    fn check_content(&self) -> Result<()> {
        let Some(content) = self.get("content") else {
            return if self.calls().is_empty() { Err("it has no content".into()) } else { Ok(()) };
        };
        let is_medium = |kind: &Value| ["image", "audio", "video"].iter().any(|name| kind.to_string().contains(name));
        match content.kind() {
            ValueKind::String => Ok(()),
            _ if self.role == Role::Tool => Ok(()),
            ValueKind::Seq => match items(content).iter().filter_map(|part| member(part, "type")).find(is_medium) {
                Some(kind) => Err(format!("it has a part of the type {kind}, but only text can be tokenized")),
                None => Ok(()),
            },
            _ => Err(format!("its content {} is not text", excerpt(&content.to_string()))),
        }
    }
}

fn unknown_role(name: &Value, known: &str) -> String {
    format!("the role {} is unknown, and must be {known}", excerpt(&name.to_string()))
}

/// The cells of a row that may be part of a chat. Those that are get taken out.
pub(super) struct Columns<'a> {
    pub cells: Vec<(&'a str, Value)>,
    pub bytes: usize,
}

impl<'a> Columns<'a> {
    /// A stored dataset has an empty text where a value was missing.
    fn has(&self, names: &[&str]) -> bool {
        self.cells.iter().any(|(name, value)| names.contains(name) && !is_blank(value))
    }

    fn take(&mut self, names: &[&str]) -> Option<(&'a str, Value)> {
        self.cells.retain(|(name, value)| !names.contains(name) || !is_blank(value));
        let at = names.iter().find_map(|name| self.cells.iter().position(|(own, _)| own == name))?;
        Some(self.cells.remove(at))
    }

    /// A list or an object, which may be there as JSON.
    fn take_nested(&mut self, names: &[&str]) -> Result<Option<Value>> {
        let read = |(name, value)| parsed(&value).map_err(|reason| format!("in {name:?}, {reason}"));
        Ok(self.take(names).map(read).transpose()?.filter(|value| !value.is_none() && !is_blank(value)))
    }

    /// The messages of a column. Plain text is one message of `role`.
    fn take_messages(&mut self, names: &[&str], role: Option<Role>) -> Result<Vec<Message>> {
        let Some((column, value)) = self.take(names) else { return Ok(Vec::new()) };
        let in_column = |reason| format!("in {column:?}, {reason}");
        let is_message = |item: &Value| {
            let has = |name| member(item, name).is_some();
            (has("role") && (has("content") || has("tool_calls"))) || (has("from") && has("value"))
        };
        let nested = match (role, value.as_str().map(str::trim_start)) {
            (None, _) => parsed(&value).map_err(in_column)?,
            (_, Some(text)) if text.starts_with("[{'role'") || text.starts_with("[{'content'") => {
                parsed(&value).map_err(in_column)?
            }
            // A prompt or an answer may well be JSON itself, so only messages are taken for more than text.
            (_, Some(text)) if text.starts_with(['[', '{']) => {
                let has_messages = |nested: &Value| is_message(items(nested).first().unwrap_or(nested));
                parsed(&value).ok().filter(has_messages).unwrap_or(value)
            }
            _ => value,
        };
        let objects = match (nested.kind(), role) {
            (ValueKind::Seq, _) => items(&nested),
            (ValueKind::Map, Some(_)) => vec![nested],
            (ValueKind::String | ValueKind::Number, Some(role)) => return Ok(vec![text_message(role, &nested)]),
            _ => return Err(in_column(format!("{} is not a list of messages", excerpt(&nested.to_string())))),
        };
        let read = |(number, object)| Message::read(object).map_err(|reason| format!("message {number}: {reason}"));
        (1..).zip(&objects).map(read).collect::<Result<_>>().map_err(in_column)
    }

    /// What comes before an answer that has a column of its own.
    fn take_prompt(&mut self) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        let history = self.take_nested(HISTORY)?;
        let malformed = || Err("\"history\" must be a list of pairs of a question and an answer".into());
        if history.as_ref().is_some_and(|history| history.kind() != ValueKind::Seq) {
            return malformed();
        }
        for exchange in history.as_ref().map(items).unwrap_or_default() {
            let [question, answer] = &items(&exchange)[..] else { return malformed() };
            messages.extend([text_message(Role::User, question), text_message(Role::Assistant, answer)]);
        }
        let mut prompt = self.take_messages(PROMPT, Some(Role::User))?;
        prompt.iter_mut().for_each(|message| message.is_target = false);
        if let Some((column, input)) = self.take(INPUT) {
            if !matches!(input.kind(), ValueKind::String | ValueKind::Number) {
                return Err(format!("{column:?} must be text, and is {}", excerpt(&input.to_string())));
            }
            match prompt.last_mut().filter(|last| last.role == Role::User) {
                Some(last) => {
                    let question = last.get("content").and_then(Value::as_str);
                    let question = question
                        .ok_or_else(|| format!("{column:?} can be added only to a prompt that is plain text"))?;
                    last.set("content", format!("{question}\n\n{input}").into());
                }
                None => prompt.push(text_message(Role::User, &input)),
            }
        }
        messages.append(&mut prompt);
        Ok(messages)
    }

    fn take_pair(&mut self) -> Result<[Vec<Message>; 2]> {
        let [chosen, rejected] = PAIR.map(|name| self.take_messages(&[name], Some(Role::Assistant)));
        let mut sides = [chosen?, rejected?];
        if let Some((name, _)) = PAIR.iter().zip(&sides).find(|(_, side)| side.is_empty()) {
            return Err(format!("the pair has no {name} answer"));
        }
        // Each side is either a whole chat, or what follows a prompt.
        if sides[0][0].role == Role::Assistant {
            let prompt = if self.has(WHOLE) { self.take_messages(WHOLE, None)? } else { self.take_prompt()? };
            sides = sides.map(|side| [prompt.clone(), side].concat());
        }
        let shared = sides[0].iter().zip(&sides[1]).take_while(|(chosen, rejected)| chosen == rejected).count();
        for side in &mut sides {
            let last_answer = side.iter().rposition(|message| message.role == Role::Assistant).unwrap_or(0);
            side[..shared.min(last_answer)].iter_mut().for_each(|message| message.is_target = false);
        }
        Ok(sides)
    }

    /// The chat or the pair of the row. `chosen` is the column that the user has named as that of the chats.
    pub fn take_example(&mut self, chosen: Option<&str>) -> Result<Example> {
        let tools = self.take_nested(TOOLS)?.unwrap_or(Value::from(()));
        if !matches!(tools.kind(), ValueKind::None | ValueKind::Seq) {
            return Err("\"tools\" must be a list".into());
        }
        let variables = self.take_nested(VARIABLES)?.as_ref().map(members).unwrap_or_default();
        let variables: Vec<_> = variables.into_iter().map(|(name, value)| (name.to_string(), value)).collect();
        let system = self.take(SYSTEM).map(|(_, text)| text_message(Role::System, &text));
        let bytes = self.bytes;
        let chat = |mut messages: Vec<Message>| {
            if !messages.iter().any(|message| message.is_target && message.says_something()) {
                return Err("the chat has no answer to learn".to_owned());
            }
            if messages.iter().all(|message| message.role == Role::Assistant) {
                return Err("the chat has an answer, but no prompt".to_owned());
            }
            let text = |message: &Message| message.get("content").map(|content| content.to_string().trim().to_owned());
            match &system {
                Some(system) if messages[0].role != Role::System => messages.insert(0, system.clone()),
                Some(system) if text(system) != text(&messages[0]) => {
                    return Err(
                        "the chat starts with a system message, and its system column holds a different one".to_owned()
                    );
                }
                _ => {}
            }
            Ok(Chat { messages, tools: tools.clone(), variables: variables.clone(), bytes })
        };
        let messages = match chosen {
            Some(name) if PAIR.contains(&name) => self.take_pair()?.into_iter().nth(usize::from(name == PAIR[1])),
            Some(name) => Some(self.take_messages(&[name], None)?),
            None if self.has(&PAIR) => {
                let [chosen, rejected] = self.take_pair()?;
                return Ok(Example::Pair([chat(chosen)?, chat(rejected)?]));
            }
            None if self.has(WHOLE) => Some(self.take_messages(WHOLE, None)?),
            None if !self.has(PROMPT) && !self.has(ANSWER) => {
                return Err("there is no chat in a column messages or conversations, nor in instruction and output, \
                            prompt and completion, or chosen and rejected"
                    .into());
            }
            None => Some([self.take_prompt()?, self.take_messages(ANSWER, Some(Role::Assistant))?].concat()),
        };
        chat(messages.unwrap_or_default()).map(Example::Single)
    }
}

fn text_message(role: Role, text: &Value) -> Message {
    let name = match role {
        Role::System => "system",
        Role::User => "user",
        Role::Assistant => "assistant",
        Role::Tool => "tool",
    };
    Message::plain(role, name, if text.as_str().is_some() { text.clone() } else { text.to_string().into() })
}
