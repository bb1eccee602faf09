//! Values as CSV text.

use mindrecord::Value;

use crate::{Notation, json, number};

/// Appends a line. Arrays are JSON lists and bytes are Base64.
pub(crate) fn line<'a, 'v: 'a>(
    out: &mut String,
    values: impl IntoIterator<Item = &'a Value<'v>>,
    escape_formulas: bool,
) {
    let mut json = String::new();
    for value in values {
        json.clear();
        if let Value::Str(text) = value {
            cell(out, text, escape_formulas);
        } else {
            json::write::value(&mut json, value);
            cell(out, json.trim_matches('"'), escape_formulas && matches!(value, Value::Bytes(_)));
        }
        out.push(',');
    }
    out.pop();
    out.push('\n');
}

/// Whether a spreadsheet would run this text rather than show it.
fn is_formula(text: &str) -> bool {
    let is_marked =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    is_marked && !(text.starts_with('-') && number::is_numeral(text, Notation::Plain))
}

fn cell(out: &mut String, text: &str, escape_formulas: bool) {
    let mark = if escape_formulas && is_formula(text) { "'" } else { "" };
    // A spreadsheet may split on semicolons or tabs too, and a row of empty cells must not look blank.
    if text.contains([',', '"', '\n', '\r', ';', '\t', '|']) || text.trim() != text || text.is_empty() {
        out.extend(["\"", mark, &text.replace('"', "\"\""), "\""]);
    } else {
        out.extend([mark, text]);
    }
}
