//! Where templates can tell Python's Jinja from MiniJinja: how values are printed, and a few tests and methods.

use std::fmt::Write;

use minijinja::value::{Kwargs, Tuple, ValueKind, from_args};
use minijinja::{Environment, Error, ErrorKind, State, Value};

/// Deeper than any chat, and far from the end of the stack.
const MAX_DEPTH: usize = 100;
/// MiniJinja's own rate for text that is made.
const BYTES_PER_FUEL: usize = 64;

pub(super) fn add_to(environment: &mut Environment<'_>) {
    environment.set_unknown_method_callback(method);
    environment.set_formatter(|out, state, value| match value.as_str() {
        Some(text) => Ok(out.write_str(text)?),
        None => Ok(out.write_str(&printed(state, value)?)?),
    });
    environment.add_filter("string", |state: &State<'_, '_>, value: &Value| printed(state, value));
    environment.add_filter("trim", trim);
    environment.add_filter("tojson", to_json);
    environment.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
    environment.add_test("sequence", |value: &Value| value.is_undefined() || value.len().is_some());
}

/// What `str.strip` takes off.
pub(super) fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

fn invalid(reason: &'static str) -> Error {
    Error::new(ErrorKind::InvalidOperation, reason)
}

fn trim(state: &State<'_, '_>, value: &Value, characters: Option<&str>) -> Result<Value, Error> {
    let is_trimmed = |c| characters.map_or_else(|| is_space(c), |characters| characters.contains(c));
    Ok(match value.as_str() {
        Some(text) => text.trim_matches(is_trimmed).into(),
        None => printed(state, value)?.trim_matches(is_trimmed).into(),
    })
}

fn method(state: &mut State<'_, '_>, value: &Value, name: &str, args: &[Value]) -> Result<Value, Error> {
    let Some(text) = value.as_str() else {
        return minijinja_contrib::pycompat::unknown_method_callback(state, value, name, args);
    };
    let argument = || from_args(args).map(|(argument,): (&str,)| argument);
    Ok(match name {
        "strip" if args.is_empty() => text.trim_matches(is_space).into(),
        "lstrip" if args.is_empty() => text.trim_start_matches(is_space).into(),
        "rstrip" if args.is_empty() => text.trim_end_matches(is_space).into(),
        "removeprefix" => text.strip_prefix(argument()?).unwrap_or(text).into(),
        "removesuffix" => text.strip_suffix(argument()?).unwrap_or(text).into(),
        "partition" | "rpartition" => {
            let separator = argument()?;
            let parts = match name {
                "partition" => text.split_once(separator).map_or([text, "", ""], |(a, b)| [a, separator, b]),
                _ => text.rsplit_once(separator).map_or(["", "", text], |(a, b)| [a, separator, b]),
            };
            Tuple::from(parts.map(Value::from)).into()
        }
        "rsplit" => {
            let (separator, most): (&str, Option<i64>) = from_args(args)?;
            let count = most.and_then(|most| usize::try_from(most).ok()).map_or(usize::MAX, |most| most + 1);
            let parts: Vec<_> = text.rsplitn(count, separator).collect();
            parts.into_iter().rev().map(Value::from).collect()
        }
        "index" => {
            let at = text.find(argument()?).ok_or_else(|| invalid("substring not found"))?;
            text[..at].chars().count().into()
        }
        _ => return minijinja_contrib::pycompat::unknown_method_callback(state, value, name, args),
    })
}

/// Python's `str`.
fn printed(state: &State<'_, '_>, value: &Value) -> Result<String, Error> {
    let is_plain = !matches!(value.kind(), ValueKind::Number | ValueKind::Seq | ValueKind::Iterable | ValueKind::Map);
    if is_plain { Ok(value.to_string()) } else { Printer::default().print(state, value) }
}

/// `json.dumps`, with the arguments that transformers passes on.
fn to_json(state: &State<'_, '_>, value: &Value, ascii: Option<Value>, keywords: Kwargs) -> Result<String, Error> {
    let given = |name| keywords.get::<Option<Value>>(name).map(|value| value.filter(|value| !value.is_none()));
    let indent = given("indent")?.map(|indent| match indent.as_str() {
        Some(text) => text.to_owned(),
        None => " ".repeat(indent.as_usize().unwrap_or(0).min(MAX_DEPTH)),
    });
    let [comma, colon] = match given("separators")? {
        Some(pair) => [pair.get_item_by_index(0)?.to_string(), pair.get_item_by_index(1)?.to_string()],
        None => [if indent.is_some() { "," } else { ", " }.into(), ": ".into()],
    };
    let printer = Printer {
        is_json: true,
        is_ascii: given("ensure_ascii")?.or(ascii).is_some_and(|value| value.is_true()),
        sorts_keys: given("sort_keys")?.is_some_and(|value| value.is_true()),
        indent,
        comma,
        colon,
    };
    keywords.assert_all_used()?;
    printer.print(state, value)
}

/// Writes values as JSON, or as Python's `repr` does.
struct Printer {
    is_json: bool,
    is_ascii: bool,
    sorts_keys: bool,
    indent: Option<String>,
    comma: String,
    colon: String,
}

impl Default for Printer {
    fn default() -> Self {
        Self {
            is_json: false,
            is_ascii: false,
            sorts_keys: false,
            indent: None,
            comma: ", ".into(),
            colon: ": ".into(),
        }
    }
}

impl Printer {
    fn print(&self, state: &State<'_, '_>, value: &Value) -> Result<String, Error> {
        let mut out = String::new();
        self.value(state, &mut out, value, 0).map(|()| out)
    }

    fn value(&self, state: &State<'_, '_>, out: &mut String, value: &Value, depth: usize) -> Result<(), Error> {
        // A list may hold one value many times over, so its text can be far larger than what it cost to make.
        let layout = self.comma.len() + self.colon.len() + 2 * depth * self.indent.as_ref().map_or(0, String::len);
        state.consume_fuel(1 + ((layout + value.as_str().map_or(0, str::len)) / BYTES_PER_FUEL) as u64)?;
        if depth > MAX_DEPTH {
            return Err(invalid("a value is nested too deeply to be printed"));
        }
        match value.kind() {
            ValueKind::String if self.is_json => self.json_string(out, value.as_str().unwrap_or_default())?,
            ValueKind::String => python_string(out, value.as_str().unwrap_or_default())?,
            ValueKind::Number if !value.is_integer() => self.float(out, value.clone().try_into()?)?,
            ValueKind::Bool if self.is_json => write!(out, "{}", value.is_true())?,
            ValueKind::None if self.is_json => out.push_str("null"),
            ValueKind::Number | ValueKind::Bool | ValueKind::None => write!(out, "{value}")?,
            ValueKind::Seq | ValueKind::Iterable | ValueKind::Map => self.items(state, out, value, depth)?,
            _ if self.is_json => return Err(invalid("a value that is undefined cannot be written as JSON")),
            _ => write!(out, "{value}")?,
        }
        Ok(())
    }

    fn items(&self, state: &State<'_, '_>, out: &mut String, value: &Value, depth: usize) -> Result<(), Error> {
        let is_map = value.kind() == ValueKind::Map;
        let [open, close] = match is_map {
            true => ['{', '}'],
            false if value.is_tuple() && !self.is_json => ['(', ')'],
            false => ['[', ']'],
        };
        let break_line = |out: &mut String, depth| {
            out.extend(self.indent.iter().flat_map(|indent| ["\n".to_owned(), indent.repeat(depth)]));
        };
        let items: Box<dyn Iterator<Item = Value>> = if is_map && self.sorts_keys {
            let mut keys: Vec<_> = value.try_iter()?.collect();
            keys.sort();
            Box::new(keys.into_iter())
        } else {
            Box::new(value.try_iter()?)
        };
        out.push(open);
        let mut count = 0;
        for item in items {
            if count > 0 {
                out.push_str(&self.comma);
            }
            count += 1;
            break_line(out, depth + 1);
            if is_map {
                let is_quoted = self.is_json && item.as_str().is_none();
                let key = if is_quoted { self.print(state, &item)?.into() } else { item.clone() };
                self.value(state, out, &key, depth + 1)?;
                out.push_str(&self.colon);
                self.value(state, out, &value.get_item(&item)?, depth + 1)?;
            } else {
                self.value(state, out, &item, depth + 1)?;
            }
        }
        if count > 0 {
            break_line(out, depth);
        }
        out.extend((count == 1 && open == '(').then_some(','));
        out.push(close);
        Ok(())
    }

    fn float(&self, out: &mut String, float: f64) -> std::fmt::Result {
        // Rust turns to exponents at the same sizes as Python, but writes them with no sign or second digit.
        let text = format!("{float:?}");
        match text.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
            Some((digits, power)) => write!(out, "{digits}e{power:+03}"),
            None if self.is_json => out.write_str(&text.replace("inf", "Infinity")),
            None => out.write_str(&text.to_lowercase()),
        }
    }

    fn json_string(&self, out: &mut String, text: &str) -> std::fmt::Result {
        let quoted = serde_json::Value::from(text).to_string();
        if !self.is_ascii {
            return out.write_str(&quoted);
        }
        quoted.encode_utf16().try_for_each(|unit| match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => out.write_char(byte.into()),
            _ => write!(out, "\\u{unit:04x}"),
        })
    }
}

fn python_string(out: &mut String, text: &str) -> std::fmt::Result {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    // After a letter, Rust escapes the characters that Python does: those that show nothing.
    let is_shown = |c: char| format!("a{c}").escape_debug().nth(1) == Some(c);
    out.push(quote);
    for c in text.chars() {
        match (c, u32::from(c)) {
            ('\\' | '\n' | '\r' | '\t', _) => out.extend(c.escape_default()),
            _ if c == quote => out.extend(['\\', c]),
            (' '..='~', _) => out.push(c),
            _ if is_shown(c) => out.push(c),
            (_, code @ ..0x100) => write!(out, "\\x{code:02x}")?,
            (_, code @ ..0x1_0000) => write!(out, "\\u{code:04x}")?,
            (_, code) => write!(out, "\\U{code:08x}")?,
        }
    }
    out.write_char(quote)
}
