//! Values as CSV text.

use mindrecord::Value;

use crate::Notation;
use crate::formats::json;
use crate::infer::number;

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

/// Texts as a line of CSV. One that a spreadsheet would run as a formula gets a `'` before it.
pub fn csv_line<'a>(cells: impl IntoIterator<Item = &'a str>) -> String {
    let mut out = String::new();
    line(&mut out, &cells.into_iter().map(Value::from).collect::<Vec<_>>(), true);
    out
}

/// Whether a spreadsheet would run this text rather than show it.
fn is_formula(text: &str) -> bool {
    // Spreadsheets pass over NUL and a byte-order mark, as they do over spaces.
    let bare = text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}');
    let is_marked = text.starts_with(['\t', '\r']) || bare.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    is_marked && !(text.starts_with('-') && number::is_numeral(text, Notation::Plain))
}

fn cell(out: &mut String, text: &str, escape_formulas: bool) {
    let mark = if escape_formulas && is_formula(text) { "'" } else { "" };
    // Readers may split on more than commas, or drop a byte-order mark, and a row of empty cells must not look blank.
    if text.contains([',', '"', '\n', '\r', ';', '\t', '|', '\u{feff}']) || text.trim() != text || text.is_empty() {
        out.extend(["\"", mark, &text.replace('"', "\"\""), "\""]);
    } else {
        out.extend([mark, text]);
    }
}
