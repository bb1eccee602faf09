//! Parses JSON as Python writes it: numbers keep their digits, and `NaN` and `Infinity` are numbers.

use std::borrow::Cow;

use mindrecord::Value;

use crate::table::block::{Block, Values};
use crate::table::excerpt;
use crate::table::flatten::Members;
use crate::{Datum, Notation};

type Result<T, E = String> = std::result::Result<T, E>;

/// Deeper than any array or struct, and far from the end of the stack.
const MAX_DEPTH: usize = 64;

/// Each value takes about a hundred bytes while its row is converted.
const MAX_VALUES: usize = 16_000_000;

/// The one value that `text` holds.
pub(crate) fn parse(text: &str) -> Result<Datum<'_>> {
    let mut parser = Parser::new(text);
    let datum = parser.value(0)?;
    parser.end().map(|()| datum)
}

/// Adds the members of the object that `text` starts with, and returns the length of the object.
#[inline]
pub(super) fn parse_object<'a>(text: &'a str, members: &mut Members<'a>) -> Result<usize> {
    let mut parser = Parser::new(text);
    parser.open(b'{')?;
    parser.items(b'}', members, |parser| parser.member(|parser| parser.value(1)))?;
    Ok(text.len() - parser.rest.len())
}

/// Adds the values of the object that `text` starts with to a block, and returns the object's length, if it has just
/// these keys in this order, with a string or a number under each as the block's columns have.
#[inline]
pub(super) fn parse_flat_object<'a>(text: &'a str, keys: &[String], block: &mut Block<'a>) -> Option<usize> {
    let mut parser = Parser::new(text);
    let mut before = b'{';
    for (key, (_, values)) in keys.iter().zip(&mut block.columns) {
        parser.eat(std::mem::replace(&mut before, b',')).then_some(())?;
        parser.eat(b'"').then_some(())?;
        // Keys are too short to repay a call of `memcmp`.
        let (own, rest) = parser.rest.split_at_checked(key.len())?;
        parser.rest = rest.strip_prefix('"').filter(|_| own.bytes().zip(key.bytes()).all(|(a, b)| a == b))?;
        parser.eat(b':').then_some(())?;
        parser.rest = parser.rest.trim_ascii_start();
        match values {
            Values::Strs(texts) if parser.rest.starts_with('"') => texts.push(parser.string().ok()?),
            Values::Texts(texts, _) => texts.push(parser.number()?.into()),
            _ => return None,
        }
    }
    parser.eat(b'}').then(|| text.len() - parser.rest.len())
}

/// The members of an object, each as its text, which is not checked yet. This takes little memory for any size.
pub(crate) fn split_object(text: &str) -> Result<Vec<(Cow<'_, str>, &str)>> {
    let mut parser = Parser::new(text);
    let mut members = Vec::new();
    parser.open(b'{')?;
    parser.items(b'}', &mut members, |parser| parser.member(Parser::skip))?;
    parser.end().map(|()| members)
}

/// The items of a list, as [`split_object`] gives members.
pub(crate) fn split_list(text: &str) -> Result<Vec<&str>> {
    let mut parser = Parser::new(text);
    let mut items = Vec::new();
    parser.open(b'[')?;
    parser.items(b']', &mut items, Parser::skip)?;
    parser.end().map(|()| items)
}

/// The length of the string that some bytes start with, and whether it has escapes.
#[inline]
fn string_length(bytes: &[u8]) -> Option<(usize, bool)> {
    let mut end = 1;
    let mut has_escapes = false;
    loop {
        end += memchr::memchr2(b'"', b'\\', bytes.get(end..)?)?;
        if bytes[end] == b'"' {
            return Some((end + 1, has_escapes));
        }
        end += 2;
        has_escapes = true;
    }
}

/// The text that stands between the quotes of a string, with its escapes resolved.
fn unescaped(mut rest: &str) -> Result<String, &'static str> {
    fn unit(text: &str) -> Option<u16> {
        let digits = text.strip_prefix("\\u")?.get(..4).filter(|digits| !digits.starts_with('+'))?;
        u16::from_str_radix(digits, 16).ok()
    }
    let mut text = String::with_capacity(rest.len());
    while let Some(at) = if rest.starts_with('\\') { Some(0) } else { memchr::memchr(b'\\', rest.as_bytes()) } {
        text += &rest[..at];
        rest = &rest[at..];
        let (c, length) = match rest.as_bytes()[1] {
            byte @ (b'"' | b'\\' | b'/') => (byte.into(), 2),
            b'n' => ('\n', 2),
            b't' => ('\t', 2),
            b'r' => ('\r', 2),
            b'b' => ('\u{8}', 2),
            b'f' => ('\u{c}', 2),
            _ => {
                let first = unit(rest).ok_or("it has an unknown escape")?;
                let second = std::iter::from_fn(|| unit(&rest[6..]));
                let decoded = char::decode_utf16(std::iter::once(first).chain(second)).next().and_then(Result::ok);
                let c = decoded.ok_or("it has half of a surrogate pair, as is left when an emoji is cut in two")?;
                (c, 6 * c.len_utf16())
            }
        };
        text.push(c);
        rest = &rest[length..];
    }
    Ok(text + rest)
}

struct Parser<'a> {
    rest: &'a str,
    values: usize,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Self {
        Self { rest: text, values: 0 }
    }

    fn open(&mut self, bracket: u8) -> Result<()> {
        if self.eat(bracket) { Ok(()) } else { Err(self.expected(&char::from(bracket).to_string())) }
    }

    fn end(&self) -> Result<()> {
        if self.rest.trim().is_empty() { Ok(()) } else { Err(self.expected("the end")) }
    }

    #[cold]
    fn expected(&self, what: &str) -> String {
        let found = if self.rest.trim().is_empty() { "the end".into() } else { excerpt(self.rest.trim_end()) };
        format!("expected {what}, found {found}")
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        self.rest = self.rest.trim_ascii_start();
        let found = self.rest.as_bytes().first() == Some(&byte);
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    /// The items up to `close`. A comma may follow the last.
    #[inline]
    fn items<T>(&mut self, close: u8, items: &mut Vec<T>, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<()> {
        while !self.eat(close) {
            self.values += 1;
            if self.values > MAX_VALUES {
                return Err("a row can have at most 16,000,000 values".into());
            }
            items.push(item(self)?);
            if !self.eat(b',') && self.rest.as_bytes().first() != Some(&close) {
                return Err(self.expected(&format!("a comma or {}", char::from(close))));
            }
        }
        Ok(())
    }

    #[inline]
    fn member<T>(&mut self, value: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Cow<'a, str>, T)> {
        let key = self.string()?;
        if self.eat(b':') { Ok((key, value(self)?)) } else { Err(self.expected("a colon")) }
    }

    /// Passes over a value by its brackets and quotes alone, and returns its text.
    fn skip(&mut self) -> Result<&'a str> {
        self.rest = self.rest.trim_ascii_start();
        let bytes = self.rest.as_bytes();
        let mut at = 0;
        let mut depth = 0usize;
        loop {
            match *bytes.get(at).ok_or("it ends too soon")? {
                b',' | b']' | b'}' if depth == 0 => break,
                b'"' => at += string_length(&bytes[at..]).ok_or("a string is never closed")?.0 - 1,
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
        let (text, rest) = self.rest.split_at(at);
        self.rest = rest;
        Ok(text.trim_ascii_end())
    }

    fn value(&mut self, depth: usize) -> Result<Datum<'a>> {
        if depth > MAX_DEPTH {
            return Err(format!("values are nested more than {MAX_DEPTH} deep"));
        }
        if self.eat(b'[') {
            let mut items = Vec::new();
            return self.items(b']', &mut items, |parser| parser.value(depth + 1)).map(|()| Datum::List(items));
        }
        match self.rest.as_bytes().first() {
            Some(b'"') => return self.string().map(|text| Value::Str(text).into()),
            Some(b'{') => {
                let mut members = Vec::new();
                let member = |parser: &mut Self| parser.member(|parser| parser.value(depth + 1));
                return self
                    .open(b'{')
                    .and_then(|()| self.items(b'}', &mut members, member))
                    .map(|()| Datum::Record(members));
            }
            _ => {}
        }
        if let Some(digits) = self.number() {
            return Ok(Datum::Text(digits.into(), Notation::Plain));
        }
        let (word, rest) = self.word();
        let datum = match word {
            "null" => Datum::Null,
            "true" | "false" => (word == "true").into(),
            _ => return Err(self.expected("a value")),
        };
        self.rest = rest;
        Ok(datum)
    }

    /// The letters, digits and signs that come next, and what follows them.
    #[inline]
    fn word(&self) -> (&'a str, &'a str) {
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        self.rest.split_at(self.rest.bytes().take_while(is_part).count())
    }

    /// Takes a number, if one comes next.
    #[inline]
    fn number(&mut self) -> Option<&'a str> {
        let bytes = self.rest.as_bytes();
        let digits_from = |start: usize| start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let sign = usize::from(bytes.first() == Some(&b'-'));
        let whole = digits_from(sign);
        let end = if bytes.get(whole) == Some(&b'.') { digits_from(whole + 1) } else { whole };
        let (word, rest) = match bytes.get(end) {
            Some(b',' | b'}' | b']') if whole > sign => self.rest.split_at(end),
            _ => Some(self.word()).filter(|(word, _)| word.parse::<f64>().is_ok())?,
        };
        self.rest = rest;
        Some(word)
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Cow<'a, str>> {
        self.rest = self.rest.trim_ascii_start();
        if !self.rest.starts_with('"') {
            return Err(self.expected("a name in double quotes"));
        }
        let (length, has_escapes) = string_length(self.rest.as_bytes()).ok_or("a string is never closed")?;
        let text = &self.rest[1..length - 1];
        self.rest = &self.rest[length..];
        if !has_escapes {
            return Ok(text.into());
        }
        unescaped(text).map(Cow::Owned).map_err(|reason| format!("the string {} is malformed: {reason}", excerpt(text)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::json::to_text;

    #[test]
    fn digits_and_escapes_survive() {
        let text = r#"{"a":[1.50,-Infinity,123456789012345678901],"b\n":{"c":"\"é\\"},"d":null,"e":true}"#;
        assert_eq!(to_text(&parse(text).unwrap()), text);
        assert!(text.char_indices().all(|(end, _)| parse(&text[..end]).is_err()));
        assert!(parse(&"[".repeat(100_000)).unwrap_err().contains("nested"));
    }

    #[test]
    fn escapes_mean_what_they_do_to_another_parser() {
        for inner in
            [r"a\u00e9\ud83d\ude00\/\b\f\r\t", r"\ud83d", r"\ude00x", r"\ud83d\u0041", r"\u+123", r"\u12é", r"\é"]
        {
            let text = format!("\"{inner}\"");
            assert_eq!(parse(&text).ok(), serde_json::from_str::<String>(&text).ok().map(Datum::from), "{text}");
        }
    }
}
