//! What the pages have in common. Every text of a dataset's passes through [`escape`].

mod annotated;
mod thumbnail;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mindrecord::{Field, Reader, Result, Row, Value};

pub use self::annotated::annotated;
use crate::summary::{Figure, class_name, for_each_element, shorten};
use crate::terminal::{escape_controls, size};

const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";
const SHOWN_ELEMENTS: usize = 8;

pub fn escape(text: &str) -> String {
    let entity = |c: char| if "&<>\"'".contains(c) { format!("&#{};", u32::from(c)) } else { c.into() };
    escape_controls(text).chars().map(entity).collect()
}

/// How the pages of a command start.
fn start(command: &str) -> String {
    format!("<!doctype html>\n<meta charset=\"utf-8\">\n<meta name=\"generator\" content=\"mindrecord {command}\">\n")
}

/// Whether a file is a page that this command wrote.
pub fn is_page_of(command: &str, path: &std::path::Path) -> bool {
    starts_with(path, &start(command))
}

/// Whether there is a regular file that starts with a text.
pub fn starts_with(path: &std::path::Path, text: &str) -> bool {
    let mut found = vec![0; text.len()];
    let mut read = || std::io::Read::read_exact(&mut std::fs::File::open(path)?, &mut found);
    path.is_file() && read().is_ok() && found == text.as_bytes()
}

/// A whole page, which has no scripts and loads nothing.
pub fn page(command: &str, title: &str, body: &str) -> String {
    let title = escape(title);
    format!(
        "{}<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{}</style>\n<h1>{title}</h1>\n{body}",
        start(command),
        include_str!("style.css"),
    )
}

/// The address of a small picture, if the value is an image.
pub fn picture(value: &Value<'_>) -> Option<String> {
    thumbnail::of(value).map(|file| address(&file))
}

fn address(png: &[u8]) -> String {
    format!("data:image/png;base64,{}", STANDARD.encode(png))
}

/// A value in a few words, with a label as its class's name.
pub fn brief(field: &Field, value: &Value<'_>) -> String {
    if let Some(class) = class_name(field, value) {
        return class.into();
    }
    match value {
        Value::Bool(truth) => truth.to_string(),
        Value::Int(integer) => integer.to_string(),
        Value::Float(float) => Figure::Float(*float).to_string(),
        Value::Str(text) => shorten(text, 200),
        Value::Bytes(bytes) => size(bytes.len() as u64),
        Value::Array(array) => {
            let mut first = Vec::new();
            for_each_element(array, |figure| first.extend((first.len() < SHOWN_ELEMENTS).then(|| figure.to_string())));
            format!("[{}{}]", first.join(", "), if array.len() > SHOWN_ELEMENTS { ", …" } else { "" })
        }
    }
}

fn cell(field: &Field, value: &Value<'_>) -> String {
    match picture(value) {
        Some(address) => format!("<td><img alt=\"\" style=\"max-width:88px;max-height:88px\" src=\"{address}\"></td>"),
        None => format!("<td>{}</td>", escape(&brief(field, value))),
    }
}

/// Numbered rows as a table.
pub fn table(fields: &[Field], rows: &[(u64, Row)]) -> String {
    let header: String = fields.iter().map(|field| format!("<th>{}</th>", escape(field.name()))).collect();
    let line = |(number, row): &(u64, Row)| {
        format!(
            "<tr><th>{number}</th>{}</tr>\n",
            fields.iter().zip(row.values()).map(|(field, value)| cell(field, value)).collect::<String>()
        )
    };
    format!("<table>\n<tr><th>row</th>{header}</tr>\n{}</table>", rows.iter().map(line).collect::<String>())
}

/// The first rows of a dataset as an HTML table, with small pictures of their images.
pub fn head_as_html(reader: &Reader, count: u64) -> Result<String> {
    let rows = (0..count.min(reader.len())).map(|number| Ok((number, reader.get(number)?)));
    Ok(table(reader.schema().fields(), &rows.collect::<Result<Vec<_>>>()?))
}
