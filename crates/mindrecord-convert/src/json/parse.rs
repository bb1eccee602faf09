//! Parses JSON as Python writes it: numbers keep their digits, and `NaN` and `Infinity` are numbers.

use std::borrow::Cow;

use mindrecord::Value;

use crate::table::excerpt;
use crate::{Datum, Notation};

type Result<T> = std::result::Result<T, String>;

/// Deeper than any array or struct, and far from the end of the stack.
const MAX_DEPTH: usize = 64;

/// The one value that `text` holds.
pub(crate) fn parse(text: &str) -> Result<Datum<'_>> {
    let mut parser = Parser { rest: text };
    let datum = parser.value(0)?;
    if parser.rest.trim().is_empty() { Ok(datum) } else { Err(parser.expected("the end")) }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> String {
        let found = if self.rest.trim().is_empty() { "the end".into() } else { excerpt(self.rest.trim_end()) };
        format!("expected {what}, found {found}")
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.rest = self.rest.trim_ascii_start();
        let found = self.rest.as_bytes().first() == Some(&byte);
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    /// The items up to `close`. A comma may follow the last.
    fn items<T>(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(b',') && self.rest.as_bytes().first() != Some(&close) {
                return Err(self.expected(&format!("a comma or {}", char::from(close))));
            }
        }
        Ok(items)
    }

    fn value(&mut self, depth: usize) -> Result<Datum<'a>> {
        if depth > MAX_DEPTH {
            return Err(format!("values are nested more than {MAX_DEPTH} deep"));
        }
        if self.eat(b'[') {
            return self.items(b']', |parser| parser.value(depth + 1)).map(Datum::List);
        }
        if self.eat(b'{') {
            let member = |parser: &mut Self| {
                let key = parser.string()?;
                if parser.eat(b':') { Ok((key, parser.value(depth + 1)?)) } else { Err(parser.expected("a colon")) }
            };
            return self.items(b'}', member).map(Datum::Record);
        }
        if self.rest.starts_with('"') {
            return self.string().map(|text| Value::Str(text).into());
        }
        let length = self.rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
        let (word, rest) = self.rest.split_at(length);
        let datum = match word {
            "null" => Datum::Null,
            "true" | "false" => (word == "true").into(),
            _ if word.bytes().all(|byte| byte.is_ascii_digit()) && length > 0 || word.parse::<f64>().is_ok() => {
                Datum::Text(word.into(), Notation::Plain)
            }
            _ => return Err(self.expected("a value")),
        };
        self.rest = rest;
        Ok(datum)
    }

    fn string(&mut self) -> Result<Cow<'a, str>> {
        self.rest = self.rest.trim_ascii_start();
        if !self.rest.starts_with('"') {
            return Err(self.expected("a name in double quotes"));
        }
        let (bytes, mut end, mut has_escapes) = (self.rest.as_bytes(), 1, false);
        loop {
            let next = bytes.get(end..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest));
            end += next.ok_or("a string is never closed")?;
            if bytes[end] == b'"' {
                break;
            }
            (end, has_escapes) = (end + 2, true);
        }
        let (quoted, rest) = self.rest.split_at(end + 1);
        self.rest = rest;
        if !has_escapes {
            return Ok(quoted[1..end].into());
        }
        serde_json::from_str::<String>(quoted).map(Cow::Owned).map_err(|error| {
            let message = error.to_string();
            format!(
                "the string {} is malformed: {}",
                excerpt(quoted),
                message.split(" at line").next().unwrap_or_default()
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::to_text;

    #[test]
    fn digits_and_escapes_survive() {
        let text = r#"{"a":[1.50,-Infinity,123456789012345678901],"b\n":{"c":"\"é\\"},"d":null,"e":true}"#;
        assert_eq!(to_text(&parse(text).unwrap()), text);
        assert!(text.char_indices().all(|(end, _)| parse(&text[..end]).is_err()));
        assert!(parse(&"[".repeat(100_000)).unwrap_err().contains("nested"));
    }
}
