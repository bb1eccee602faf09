//! Values as JSON text.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mindrecord::{DType, Value};

use crate::Datum;
use crate::table::datum;

/// A row as one line of JSON, without a line end.
///
/// Bytes are in Base64 and arrays are nested lists. Floats that are not finite are `NaN`, `Infinity` and
/// `-Infinity`, as Python writes and reads them. Characters that a terminal would obey are escaped.
pub fn row_to_json<'a, 'v: 'a>(row: impl IntoIterator<Item = (&'a str, &'a Value<'v>)>) -> String {
    let mut out = String::new();
    list(&mut out, ['{', '}'], row, |out, (name, item)| {
        string(out, name);
        out.push(':');
        value(out, item);
    });
    out
}

pub(crate) fn to_text(item: &Datum<'_>) -> String {
    let mut out = String::new();
    any(&mut out, item);
    out
}

fn list<T>(out: &mut String, ends: [char; 2], items: impl IntoIterator<Item = T>, each: impl Fn(&mut String, T)) {
    out.push(ends[0]);
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        each(out, item);
    }
    out.push(ends[1]);
}

fn any(out: &mut String, item: &Datum<'_>) {
    match item {
        Datum::Null => out.push_str("null"),
        Datum::Value(item) => value(out, item),
        Datum::Text(digits, _) | Datum::Decimal(digits) => out.push_str(digits),
        Datum::List(items) => list(out, ['[', ']'], items, any),
        Datum::Record(members) => list(out, ['{', '}'], members, |out, (name, item)| {
            string(out, name);
            out.push(':');
            any(out, item);
        }),
    }
}

fn put(out: &mut String, text: std::fmt::Arguments<'_>) {
    out.write_fmt(text).expect("a string takes any text");
}

pub(crate) fn value(out: &mut String, item: &Value<'_>) {
    match item {
        Value::Bool(truth) => put(out, format_args!("{truth}")),
        Value::Int(integer) => put(out, format_args!("{integer}")),
        Value::Float(float) if float.is_infinite() => out.push_str(if *float > 0.0 { "Infinity" } else { "-Infinity" }),
        Value::Float(float) => put(out, format_args!("{float:?}")),
        Value::Str(text) => string(out, text),
        Value::Bytes(bytes) => {
            out.push('"');
            STANDARD.encode_string(bytes, out);
            out.push('"');
        }
        Value::Array(items) => array(out, items.dtype(), items.shape(), items.bytes()),
    }
}

fn array(out: &mut String, dtype: DType, shape: &[usize], bytes: &[u8]) {
    let [length, inner @ ..] = shape else { return any(out, &datum::element(dtype, bytes)) };
    let step = bytes.len() / length.max(&1);
    list(out, ['[', ']'], 0..*length, |out, position| array(out, dtype, inner, &bytes[position * step..][..step]));
}

/// Whether a terminal would obey this character, or let it reorder the text around it.
pub fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn string(out: &mut String, text: &str) {
    out.push('"');
    let mut rest = text;
    while let Some(at) = rest.bytes().position(|byte| !matches!(byte, b' ' | b'!' | b'#'..=b'[' | b']'..=b'~')) {
        let c = rest[at..].chars().next().expect("a character starts there");
        out.push_str(&rest[..at]);
        rest = &rest[at + c.len_utf8()..];
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            _ if is_terminal_control(c) => put(out, format_args!("\\u{:04x}", u32::from(c))),
            _ => out.push(c),
        }
    }
    out.push_str(rest);
    out.push('"');
}
