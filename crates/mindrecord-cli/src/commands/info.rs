//! `mindrecord info`

use anyhow::Result;
use mindrecord::{Edit, Field, Reader, Schema, Shard};
use serde_json::{Value, json};

use crate::arguments::Dataset;
use crate::shown;
use crate::terminal::{self, count, grouped, size};

const SHOWN_CLASSES: usize = 4;
const SHOWN_SHARDS: usize = 12;
const SHOWN_EDITS: usize = 12;
const EXAMPLES: &str = "\
Examples:
  mindrecord info train.mindrecord
  mindrecord info 'data/part*' --json";

/// Show a dataset's schema, rows, shards, sizes and edits, from its headers alone
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Info {
    #[command(flatten)]
    dataset: Dataset,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn is_indexed(schema: &Schema, field: &Field) -> bool {
    schema.index().any(|indexed| indexed.name() == field.name())
}

pub fn fields_json(schema: &Schema) -> Value {
    let field = |field: &Field| {
        json!({
            "name": field.name(),
            "stored_name": field.stored_name(),
            "type": field.kind().name(),
            "shape": field.kind().shape(),
            "indexed": is_indexed(schema, field),
            "classes": field.classes(),
        })
    };
    schema.fields().iter().map(field).collect()
}

pub fn field_lines(schema: &Schema) -> Vec<String> {
    let row = |field: &Field| {
        let mut notes = Vec::from_iter(is_indexed(schema, field).then(|| "indexed".to_owned()));
        if field.stored_name() != field.name() {
            notes.push(format!("{} to MindSpore", field.stored_name()));
        }
        if let classes @ [_, ..] = field.classes() {
            let more = if classes.len() > SHOWN_CLASSES { ", …" } else { "" };
            let noun = if classes.len() == 1 { "class" } else { "classes" };
            notes.push(format!(
                "{} {noun}: {}{more}",
                classes.len(),
                classes[..classes.len().min(SHOWN_CLASSES)].join(", ")
            ));
        }
        vec![field.name().to_owned(), field.kind().to_string(), notes.join("; ")]
    };
    terminal::table(2, &schema.fields().iter().map(row).collect::<Vec<_>>())
}

fn shard_json(shard: &Shard) -> Value {
    json!({
        "path": shard.path().to_string_lossy(),
        "rows": shard.rows(),
        "checksummed_rows": shard.checksummed_rows(),
        "data_size": shard.data_size(),
        "file_size": shard.file_size(),
        "header_size": shard.header_size(),
        "page_size": shard.page_size(),
        "version": shard.version(),
    })
}

fn edit_lines(reader: &Reader) -> Vec<String> {
    let edits = reader.edits();
    let (earlier, latest) = edits.split_at(edits.len().saturating_sub(SHOWN_EDITS));
    let mut lines = Vec::new();
    if let Some(first) = edits.first() {
        // The log has forgotten those before its first.
        lines.push(count(first.number - 1 + edits.len() as u64, "edit"));
    }
    if !earlier.is_empty() {
        lines.push(format!("  after {} more, which --json lists:", grouped(earlier.len() as u64)));
    }
    let row = |edit: &Edit| {
        let state = if edit.is_undoable { "can be undone" } else { "final" };
        vec![edit.number.to_string(), shown::time(edit), shown::changes(edit).join("; "), state.into()]
    };
    lines.extend(terminal::table(2, &latest.iter().map(row).collect::<Vec<_>>()));
    if reader.shards().iter().any(Shard::holds_earlier_values) {
        lines.push(shown::EARLIER_VALUES.into());
    }
    lines
}

impl Info {
    pub fn run(self) -> Result<()> {
        let mut options = self.dataset.key.read_options()?;
        // An old hash trailer covers the whole file.
        options.check_hash = false;
        let reader = self.dataset.open_with(&options)?;
        let schema = reader.schema();
        let shards = reader.shards();
        let total = |of: fn(&Shard) -> u64| shards.iter().map(of).sum::<u64>();
        let checksummed = total(Shard::checksummed_rows);
        let data_size = total(Shard::data_size);
        let file_size = total(Shard::file_size);
        let index: Vec<_> = schema.index().map(Field::name).collect();
        if self.json {
            return terminal::print_json(&json!({
                "rows": reader.len(),
                "description": schema.description(),
                "fields": fields_json(schema),
                "index": index,
                "checksummed_rows": checksummed,
                "data_size": data_size,
                "file_size": file_size,
                "edits": reader.edits().iter().map(shown::edit_json).collect::<Value>(),
                "holds_earlier_values": shards.iter().any(Shard::holds_earlier_values),
                "shards": shards.iter().map(shard_json).collect::<Value>(),
            }));
        }
        let checksums = match checksummed {
            _ if checksummed == reader.len() => "yes".into(),
            0 => "no; `mindrecord repair --add-checksums` adds them".into(),
            _ => format!("on {} of the rows", grouped(checksummed)),
        };
        let first = &shards[0];
        let facts = [
            ("Description", schema.description().to_owned()),
            ("Rows", grouped(reader.len())),
            ("Size", format!("{} of rows, in {} of files with their padding", size(data_size), size(file_size))),
            (
                "Format",
                format!(
                    "{}; header {}, pages {}",
                    first.version(),
                    indicatif::HumanBytes(first.header_size()),
                    indicatif::HumanBytes(first.page_size())
                ),
            ),
            ("Checksums", checksums),
            ("Index", if index.is_empty() { "none".into() } else { index.join(", ") }),
        ];
        let facts = facts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| vec![name.into(), text]);
        let mut lines = terminal::table(0, &facts.collect::<Vec<_>>());
        lines.push(count(schema.fields().len() as u64, "field"));
        lines.extend(field_lines(schema));
        lines.push(count(shards.len() as u64, "shard"));
        let row = |shard: &Shard| {
            vec![shard.path().display().to_string(), count(shard.rows(), "row"), size(shard.data_size())]
        };
        lines.extend(terminal::table(2, &shards.iter().take(SHOWN_SHARDS).map(row).collect::<Vec<_>>()));
        if shards.len() > SHOWN_SHARDS {
            lines.push(format!("  and {} more, which --json lists", shards.len() - SHOWN_SHARDS));
        }
        lines.extend(edit_lines(&reader));
        terminal::print_lines(&lines)
    }
}
