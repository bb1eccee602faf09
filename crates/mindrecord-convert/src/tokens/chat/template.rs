//! A model's chat template, rendered as transformers renders it.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Kwargs;
use minijinja::{AutoEscape, Environment, ErrorKind, State, Value};

use super::forms::Chat;
use super::{Refusal, python};

const NAME: &str = "template";
/// A template is stopped after this many steps, or more for a long chat. Making 64 bytes counts as one step.
const LEAST_FUEL: u64 = 2_000_000;
/// Real templates recurse only through the nesting of a tool's parameters.
const RECURSION_LIMIT: usize = 150;

/// What `{% generation %}` calls, and the variable that makes it put these two characters around its text.
const GENERATION: &str = "generation_block";
const SHOWS_BLOCKS: &str = "shows_generation_blocks";
const BLOCK_ENDS: [char; 2] = ['\u{fdd0}', '\u{fdd1}'];

pub(super) struct Template {
    /// The file that it came from.
    pub name: String,
    environment: Environment<'static>,
    has_generation_blocks: bool,
}

/// What is within the tag that a text starts with, after its `{%`.
fn tag(text: &str) -> &str {
    text.split_once("%}").map_or("", |(tag, _)| tag).trim_matches(['-', '+']).trim()
}

/// The names that a tag gives values to.
fn assigned(tag: &str) -> impl Iterator<Item = &str> {
    let targets = match tag.split_once(char::is_whitespace) {
        Some(("set" | "with", rest)) => rest.split(['=', '|']).next(),
        Some(("for", rest)) => rest.split(" in ").next(),
        Some(("macro", rest)) => rest.split_once('(').map(|(_, parameters)| parameters),
        _ => None,
    };
    let names = targets.unwrap_or_default().split(',').filter_map(|name| name.split(['=', ')']).next()).map(str::trim);
    names.filter(|name| {
        name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    })
}

/// A template as MiniJinja takes it.
///
/// In transformers a generation block is a call, and so it is here. MiniJinja lets a call or a macro see only the outer
/// variables that it finds read there, and overlooks some, as in `text[1:]` or `set ns.count = 1`. So each names them
/// all.
fn adapted(source: &str) -> String {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let names: BTreeSet<_> = source.split("{%").skip(1).flat_map(|part| assigned(tag(part))).collect();
    let names = Vec::from_iter(names).join(", ");
    let mut parts = source.split("{%");
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let own = tag(part);
        let word = own.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
        let named = |tag: &str| format!("{tag} %}}{{% if false and [{names}] %}}{{% endif");
        let changed = match word {
            "generation" => named(&format!("call {GENERATION}()")),
            "endgeneration" => "endcall".into(),
            "macro" | "call" => named(own),
            _ => own.into(),
        };
        out.extend(["{%", &part.replacen(own, &changed, 1)]);
    }
    out
}

fn generation_block(state: &mut State<'_, '_>, keywords: Kwargs) -> Result<Value, minijinja::Error> {
    let text = keywords.get::<Value>("caller")?.call(state, &[])?;
    let [open, close] = BLOCK_ENDS;
    Ok(if state.lookup(SHOWS_BLOCKS).is_some() { format!("{open}{text}{close}").into() } else { text })
}

fn describe(error: &minijinja::Error) -> String {
    let cause = error.detail().map_or_else(|| error.kind().to_string(), String::from);
    error.line().map_or(cause.clone(), |line| format!("{cause} (its line {line})"))
}

impl Template {
    /// Compiles a template, which sees `tokens` such as `bos_token`. It has no way to load a file.
    pub fn new(name: String, source: &str, tokens: &[(String, String)]) -> Result<Self, String> {
        let failure = |reason: String| minijinja::Error::new(ErrorKind::InvalidOperation, reason);
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
        environment.set_syntax(syntax.expect("the delimiters are the usual ones"));
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_fuel(Some(LEAST_FUEL));
        environment.set_recursion_limit(RECURSION_LIMIT);
        python::add_to(&mut environment);
        environment.add_function("raise_exception", move |reason: String| Err::<Value, _>(failure(reason)));
        // All chats of a conversion get one time.
        let now = chrono::Local::now();
        environment.add_function("strftime_now", move |format: &str| {
            let mut text = String::new();
            let written = write!(text, "{}", now.format(format));
            written.map(|()| text).map_err(|_| failure(format!("{format:?} is not a date format")))
        });
        environment.add_function(GENERATION, generation_block);
        for (name, token) in tokens {
            environment.add_global(name.clone(), token.as_str());
        }
        let source = adapted(source);
        let has_generation_blocks = source.contains(GENERATION);
        environment.add_template_owned(NAME, source).map_err(|error| describe(&error))?;
        Ok(Self { name, environment, has_generation_blocks })
    }

    /// Whether it reads a variable that it does not set itself.
    pub fn reads(&self, variable: &str) -> bool {
        self.environment
            .get_template(NAME)
            .is_ok_and(|template| template.undeclared_variables(false).contains(variable))
    }

    /// The text of `messages`, with the tools and variables of `chat`. With `prompts`, it goes on to ask for an answer.
    pub fn render(&self, chat: &Chat, messages: &[Value], prompts: bool) -> Result<String, Refusal> {
        self.render_with(chat, messages, ("add_generation_prompt", prompts))
    }

    /// Where the template's own `{% generation %}` blocks are in `text`, if it has any that can be found there.
    pub fn generation_blocks(&self, chat: &Chat, text: &str) -> Option<Vec<Range<usize>>> {
        if !self.has_generation_blocks {
            return None;
        }
        let shown = self.render_with(chat, &chat.values(), (SHOWS_BLOCKS, true)).ok()?;
        let mut plain = String::with_capacity(text.len());
        let mut blocks = Vec::new();
        for (number, part) in shown.split(BLOCK_ENDS).enumerate() {
            blocks.extend((number % 2 == 1).then(|| plain.len()..plain.len() + part.len()));
            plain.push_str(part);
        }
        (plain == text).then_some(blocks)
    }

    fn render_with(&self, chat: &Chat, messages: &[Value], switch: (&str, bool)) -> Result<String, Refusal> {
        let given = [
            ("messages", messages.iter().cloned().collect()),
            ("tools", chat.tools.clone()),
            ("documents", Value::from(())),
            ("add_generation_prompt", false.into()),
            (switch.0, switch.1.into()),
        ];
        let variables = chat.variables.iter().map(|(name, value)| (name.as_str(), value.clone()));
        let context = Value::from_pairs(variables.chain(given));
        let render = |environment: &Environment<'_>| environment.get_template(NAME)?.render(context.clone());
        let rendered = render(&self.environment).or_else(|error| {
            if error.kind() != ErrorKind::OutOfFuel {
                return Err(error);
            }
            // A large chat gets more: templates copy each text several times, and look at all messages for each.
            let count = chat.messages.len() as u64;
            let mut environment = self.environment.clone();
            environment.set_fuel(Some(LEAST_FUEL + chat.bytes as u64 + 2000 * count + 30 * count * count));
            render(&environment)
        });
        rendered.map_err(|error| match error.kind() {
            ErrorKind::OutOfFuel => Refusal::Runaway,
            _ => Refusal::Chat(format!("the template refuses this chat: {}", describe(&error))),
        })
    }
}
