//! Splits a condition into words, literals and signs.

use super::{Comparison, Literal};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    Name(String),
    Literal(Literal),
    Comparison(Comparison),
    /// A keyword in lower case, a bracket or a comma.
    Sign(&'static str),
}

const COMPARISONS: [(&str, [bool; 4]); 8] = [
    ("==", [false, true, false, false]),
    ("!=", [true, false, true, true]),
    ("<>", [true, false, true, true]),
    ("<=", [true, true, false, false]),
    (">=", [false, true, true, false]),
    ("=", [false, true, false, false]),
    ("<", [true, false, false, false]),
    (">", [false, false, true, false]),
];

/// Each token with its text.
pub(super) fn split(text: &str) -> Result<Vec<(Token, &str)>, String> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let comparison = COMPARISONS.iter().find(|(sign, _)| rest.starts_with(sign));
        let (token, length) = if let Some((sign, outcomes)) = comparison {
            (Token::Comparison(Comparison(*outcomes)), sign.len())
        } else if let Some(sign) = ["(", ")", "[", "]", ","].into_iter().find(|sign| rest.starts_with(sign)) {
            (Token::Sign(sign), 1)
        } else if matches!(first, '\'' | '"' | '`') {
            let (content, length) = quoted(rest, first)?;
            (if first == '`' { Token::Name(content) } else { Token::Literal(Literal::Text(content)) }, length)
        } else {
            word(rest, first)?
        };
        tokens.push((token, &rest[..length]));
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

/// A doubled quote stands for itself. A backslash is no escape, so that Windows paths need no care.
fn quoted(text: &str, quote: char) -> Result<(String, usize), String> {
    let mut content = String::new();
    let mut rest = &text[1..];
    loop {
        let (quoted, after) = rest.split_once(quote).ok_or(format!("a {quote} is never closed"))?;
        content.push_str(quoted);
        match after.strip_prefix(quote) {
            Some(after) => rest = after,
            None => return Ok((content, text.len() - after.len())),
        }
        content.push(quote);
    }
}

fn word(text: &str, first: char) -> Result<(Token, usize), String> {
    let numeric = first.is_ascii_digit() || matches!(first, '-' | '+' | '.');
    let belongs = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.') || (numeric && matches!(c, '-' | '+'));
    let word = text.split(|c| !belongs(c)).next().unwrap_or_default();
    let lower = word.to_lowercase();
    let token = match lower.as_str() {
        "" => return Err(format!("{first:?} has no meaning here; join comparisons with and, or and not")),
        "true" | "false" => Token::Literal(Literal::Int((lower == "true").into())),
        _ if numeric => match (word.parse(), word.parse::<f64>()) {
            (Ok(value), _) => Token::Literal(Literal::Int(value)),
            (_, Ok(value)) if !value.is_nan() => Token::Literal(Literal::Float(value)),
            _ => return Err(format!("{word} is no number; put text in quotes, and an unusual name in backquotes")),
        },
        _ => ["and", "or", "not", "in"]
            .into_iter()
            .find(|keyword| *keyword == lower)
            .map_or(Token::Name(word.into()), Token::Sign),
    };
    Ok((token, word.len()))
}
