//! The HTML of a preview.

use mindrecord::{Field, Reader, Result, Row, Shard};
use mindrecord_convert::Tokenizer;

use super::chats;
use crate::commands::info::is_indexed;
use crate::html::{self, brief, escape};
use crate::summary::{Category, Figure, Numbers, Summary};
use crate::terminal::{count, grouped, size};

const SHOWN_CLASSES: usize = 12;

pub fn render(
    title: &str,
    reader: &Reader,
    summaries: &[Summary<'_>],
    samples: &[u64],
    tokenizer: Option<&Tokenizer>,
) -> Result<String> {
    let schema = reader.schema();
    let shards = reader.shards();
    let mut facts = vec![
        count(reader.len(), "row"),
        count(schema.fields().len() as u64, "field"),
        count(shards.len() as u64, "shard"),
        size(shards.iter().map(Shard::data_size).sum()),
    ];
    facts.extend(Some(escape(schema.description())).filter(|text| !text.is_empty()));
    let cards: String = summaries.iter().map(|summary| card(summary, is_indexed(schema, summary.field))).collect();
    let samples = chats::section(reader, samples, tokenizer)? + &sample_section(reader, samples)?;
    let body =
        format!("<p>{}</p>\n<h2>Fields</h2>\n<div class=\"cards\">\n{cards}</div>\n{samples}", facts.join(" · "));
    Ok(html::page("preview", title, &body))
}

fn card(summary: &Summary<'_>, is_indexed: bool) -> String {
    let varies = |numbers: &Numbers| numbers.range.is_some_and(|(least, greatest)| least != greatest);
    let chart = match summary.categories() {
        Some(categories) => class_bars(&categories),
        None if varies(&summary.lengths) => histogram(&summary.lengths, "length"),
        None if varies(&summary.numbers) => histogram(&summary.numbers, "value"),
        None => String::new(),
    };
    format!(
        "<section><h3>{} <code>{}{}</code></h3><p>{}</p>{chart}</section>\n",
        escape(summary.field.name()),
        summary.field.kind(),
        if is_indexed { ", indexed" } else { "" },
        summary.facts().join(" · "),
    )
}

fn percent(count: u64, most: Option<u64>) -> f64 {
    100.0 * count as f64 / most.unwrap_or(0).max(1) as f64
}

fn class_bars(categories: &[Category]) -> String {
    let most = categories.iter().map(|category| category.count).max();
    let bar = |category: &Category| {
        let label = escape(&category.label());
        let width = percent(category.count, most);
        format!(
            "<span title=\"{label}\">{label}</span><div><i style=\"width:{width:.1}%\"></i></div><b>{}</b>",
            grouped(category.count)
        )
    };
    let hidden = categories.len().saturating_sub(SHOWN_CLASSES) as u64;
    let more = if hidden > 0 { format!("<p>and {} more</p>", grouped(hidden)) } else { String::new() };
    format!("<div class=\"classes\">{}</div>{more}", categories.iter().take(SHOWN_CLASSES).map(bar).collect::<String>())
}

fn histogram(numbers: &Numbers, what: &str) -> String {
    let Some((least, greatest)) = numbers.range else { return String::new() };
    let bins = numbers.histogram();
    let most = bins.iter().map(|bin| bin.1).max();
    let bar = |&(start, count): &(f64, u64)| {
        // A bin that holds anything stays visible.
        let height = if count > 0 { percent(count, most).max(1.0) } else { 0.0 };
        format!("<i style=\"height:{height:.1}%\" title=\"from {}: {}\"></i>", Figure::Float(start), grouped(count))
    };
    let bars: String = bins.iter().map(bar).collect();
    format!(
        "<div class=\"histogram\">{bars}</div><p class=\"axis\"><span>{least}</span>{what}<span>{greatest}</span></p>"
    )
}

/// The first image of a row with its label, if it has an image.
fn figure(fields: &[Field], number: u64, row: &Row) -> Option<String> {
    let plain = || {
        row.values()
            .iter()
            .find_map(html::picture)
            .map(|address| format!("<img alt=\"row {number}\" src=\"{address}\">"))
    };
    let image = html::annotated(fields, row).or_else(plain)?;
    let scalars = fields.iter().zip(row.values()).filter(|(field, _)| field.kind().is_scalar());
    let rank = |field: &Field| {
        (
            !field.classes().is_empty(),
            field.name().contains("label"),
            field.name().contains("class"),
            field.name() == "file_name",
        )
    };
    let label = scalars.clone().rev().max_by_key(|(field, _)| (rank(field), field.classes().len()));
    let caption = escape(&label.map(|(field, value)| brief(field, value)).unwrap_or_default());
    let details: String =
        scalars.map(|(field, value)| escape(&format!("{}: {}", field.name(), brief(field, value))) + "\n").collect();
    Some(format!(
        "<figure title=\"{details}row {number}\">{image}\
         <figcaption>{caption}</figcaption></figure>\n"
    ))
}

/// A grid of the rows that have an image, and a table of the others.
fn sample_section(reader: &Reader, samples: &[u64]) -> Result<String> {
    let fields = reader.schema().fields();
    let mut grid = String::new();
    let mut table = Vec::new();
    for &number in samples {
        mindrecord::check_interrupt()?;
        let row = reader.get(number)?;
        match figure(fields, number, &row) {
            Some(figure) => grid += &figure,
            None => table.push((number, row)),
        }
    }
    let mut section = if samples.is_empty() { String::new() } else { "<h2>Samples</h2>\n".to_owned() };
    if !grid.is_empty() {
        section += &format!("<div class=\"grid\">\n{grid}</div>\n");
    }
    if !table.is_empty() {
        section += &format!("<div class=\"rows\">{}</div>\n", html::table(fields, &table));
    }
    Ok(section)
}
