//! Numbers and booleans in text.

use std::borrow::Cow;

use mindrecord::Value;

use crate::Notation;

/// A number that was read from text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Parsed {
    Int(i64),
    Float(f64),
}

/// What [`infer`] gives in plain notation, if a text is at most 15 digits with perhaps a minus and a point.
#[inline]
pub(crate) fn parse_short(text: &str) -> Option<Parsed> {
    const POWERS: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    if digits.len() > 15 || !matches!(digits, [b'1'..=b'9', ..] | [b'0'] | [b'0', b'.', ..]) {
        return None;
    }
    let mut whole = 0;
    let mut decimals = None;
    for (position, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => whole = whole * 10 + i64::from(byte - b'0'),
            b'.' if decimals.is_none() => decimals = Some(digits.len() - position - 1),
            _ => return None,
        }
    }
    let sign = if digits.len() < text.len() { -1 } else { 1 };
    // A double holds both numbers exactly, so their quotient is rounded correctly.
    Some(
        decimals.map_or(Parsed::Int(sign * whole), |decimals| {
            Parsed::Float(sign as f64 * (whole as f64 / POWERS[decimals]))
        }),
    )
}

/// Whether a glance shows that a text is no number or boolean. The longest that starts with a letter is `infinity`.
#[inline]
pub(crate) fn is_word(text: &str) -> bool {
    let first = text.as_bytes().first();
    let later = text.as_bytes().iter().skip(8).take(2);
    first.is_some_and(|first| {
        first.is_ascii_alphabetic()
            && (!b"fint".contains(&(first | 0x20)) || later.into_iter().any(u8::is_ascii_graphic))
    })
}

/// Whether a text is a few digits with one point among them.
#[inline]
pub(crate) fn is_short_fraction(text: &str) -> bool {
    let mut others = text.bytes().filter(|byte| !byte.is_ascii_digit());
    (2..32).contains(&text.len()) && others.next() == Some(b'.') && others.next().is_none()
}

/// As `str::trim`, but quick where there is nothing to do.
#[inline]
pub(crate) fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => text,
        _ => text.trim(),
    }
}

/// The number or boolean that a text stands for, if reading it so loses nothing:
/// `007`, `+8613800138000` and integers too long for 64 bits stay text.
pub(crate) fn infer(text: &str, notation: Notation) -> Option<Value<'static>> {
    let plain = to_plain(text, notation)?;
    let digits = plain.strip_prefix(['-', '+']).unwrap_or(&plain).as_bytes();
    let whole = digits.iter().all(u8::is_ascii_digit);
    let padded = digits.len() > 1 && digits[0] == b'0' && digits[1].is_ascii_digit();
    if padded || (whole && plain.starts_with('+')) {
        None
    } else if whole {
        plain.parse().ok().map(Value::Int)
    } else {
        parse_plain(&plain)
    }
}

/// The number or boolean in a text whose column is known to hold such.
pub(crate) fn parse(text: &str, notation: Notation) -> Option<Value<'static>> {
    parse_plain(&to_plain(text, notation)?)
}

/// Whether a text is a number written with digits, however padded.
pub(crate) fn is_numeral(text: &str, notation: Notation) -> bool {
    text.contains(char::is_numeric) && parse(text, notation).is_some()
}

/// Whether a text is a number with a currency, a percent sign or a unit, such as `$1.50` or `12 kg`.
pub(crate) fn is_quantity(text: &str) -> bool {
    let is_sign = |c: char| "$€£¥￥₹₩₽%‰°℃元".contains(c);
    let bare = match text.len() {
        ..32 => text.trim().trim_matches(is_sign),
        _ => return false,
    };
    let has_unit = |(_, unit): &(&str, &str)| (1..=3).contains(&unit.len()) && unit.chars().all(char::is_alphabetic);
    let bare = bare.rsplit_once(' ').filter(has_unit).map_or(bare, |(number, _)| number);
    bare.len() < text.trim().len() && (is_numeral(bare, Notation::Point) || is_numeral(bare, Notation::Comma))
}

fn parse_plain(text: &str) -> Option<Value<'static>> {
    if let Ok(integer) = text.parse() {
        return Some(Value::Int(integer));
    }
    let Ok(float) = text.parse::<f64>() else {
        return [false, true]
            .into_iter()
            .zip(["false", "true"])
            .find(|word| word.1.eq_ignore_ascii_case(text))
            .map(|word| word.0.into());
    };
    // Codes such as `12E999` or `1e-999` are beyond every float.
    let has_digit = |text: &str, range: std::ops::RangeInclusive<u8>| text.bytes().any(|byte| range.contains(&byte));
    let overflowed = float.is_infinite() && has_digit(text, b'0'..=b'9');
    let vanished = float == 0.0 && has_digit(text.split(['e', 'E']).next().unwrap_or(text), b'1'..=b'9');
    (!overflowed && !vanished).then_some(Value::Float(float))
}

/// Rewrites a number with ASCII digits, a decimal point and no grouping.
fn to_plain(text: &str, notation: Notation) -> Option<Cow<'_, str>> {
    /// Longer than any float needs, so that prose is turned away at once.
    const LONGEST: usize = 400;
    let text = text.trim();
    if text.len() > LONGEST {
        return None;
    }
    if text.is_ascii() && (notation == Notation::Plain || !text.contains([',', '.', ' '])) {
        return Some(text.into());
    }
    let narrow = |c: char| match c {
        '\u{2212}' => Some('-'),
        '\u{a0}' | '\u{202f}' | '\u{2009}' => Some(' '),
        '０'..='９' | '．' | '－' => char::from_u32(u32::from(c) - 0xfee0),
        _ => c.is_ascii().then_some(c),
    };
    // Plain spaces group the digits of telephone numbers too, so they count only before a decimal mark.
    if text.contains(' ') && !text.contains([',', '.']) {
        return None;
    }
    let text: String = text.chars().map(narrow).collect::<Option<_>>()?;
    let (point, separator) = match notation {
        Notation::Plain => return Some(text.into()),
        Notation::Point => ('.', ','),
        Notation::Comma => (',', '.'),
    };
    let (whole, fraction) = text.split_once(point).map_or((&*text, None), |(whole, rest)| (whole, Some(rest)));
    let mut groups = whole.split([separator, ' ']);
    let mut plain = groups.next()?.to_owned();
    let leading = plain.trim_start_matches(['-', '+']);
    let can_group = (1..=3).contains(&leading.len()) && !leading.starts_with('0');
    for group in groups {
        if !can_group || group.len() != 3 || !group.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        plain += group;
    }
    if let Some(fraction) = fraction {
        plain.push('.');
        plain += fraction;
    }
    Some(plain.into())
}

/// Whether a double holds this integer exactly.
#[inline]
pub(crate) fn is_exact_as_float(integer: i64) -> bool {
    integer.unsigned_abs() <= 1 << 53 || integer as f64 as i128 == i128::from(integer)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Notation::{Comma, Plain, Point};

    #[test]
    fn what_a_number_would_alter_stays_text() {
        for text in ["00123", "+4912345", "NA", "9223372036854775808", "12E999", "1e-999", "1_000", "", "-", "1,5"] {
            assert_eq!(infer(text, Plain), None, "{text}");
        }
        assert_eq!(parse("00123", Plain), Some(Value::Int(123)));
    }

    proptest::proptest! {
        #[test]
        fn the_quick_readings_agree_with_the_full_one(text in "-?[0-9]{0,9}\\.?[0-9]{0,8}|(inf|infinity|nan|true|x)[ a]{0,7}") {
            let quick = parse_short(&text).map(|parsed| match parsed {
                Parsed::Int(integer) => Value::Int(integer),
                Parsed::Float(float) => Value::Float(float),
            });
            if quick.is_some() || is_word(&text) {
                assert_eq!(format!("{quick:?}"), format!("{:?}", infer(&text, Plain)));
            }
        }
    }

    #[test]
    fn each_notation_reads_its_own_marks() {
        assert_eq!(infer("1,234.5", Point), Some(Value::Float(1234.5)));
        assert_eq!(infer("1.234,5", Comma), Some(Value::Float(1234.5)));
        assert_eq!(infer("\u{2212}1\u{a0}234,5", Comma), Some(Value::Float(-1234.5)));
        assert_eq!(infer("1.234", Comma), Some(Value::Int(1234)));
        assert_eq!(infer("１．５", Plain), Some(Value::Float(1.5)));
        assert_eq!([infer("1,23", Point), infer("0.123", Comma), infer("31.01.2024", Comma)], [None, None, None]);
    }
}
