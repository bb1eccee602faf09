//! What each column is to a check: content, label or name.

use anyhow::Result;
use mindrecord::{Field, FieldType, Reader};

use crate::arguments::usage;

/// The likeliest first.
const NAMES: &[&str] = &[
    "file_name",
    "filename",
    "__key__",
    "path",
    "file_path",
    "filepath",
    "image.path",
    "file",
    "name",
    "id",
    "key",
    "uid",
    "uuid",
    "guid",
    "url",
    "index",
    "idx",
];
const LABEL_WORDS: &[&str] = &[
    "label",
    "labels",
    "class",
    "cls",
    "category",
    "target",
    "targets",
    "mask",
    "masks",
    "boxes",
    "bbox",
    "objects",
    "annotation",
    "annotations",
    "tags",
    "iscrowd",
];
/// They say when or where a row was collected, which may differ between its copies.
const ORIGIN_WORDS: &[&str] =
    &["date", "time", "timestamp", "datetime", "created", "updated", "source", "dump", "meta", "metadata"];
const PROSE_WORDS: &[&str] = &[
    "text",
    "txt",
    "content",
    "sentence",
    "caption",
    "question",
    "prompt",
    "instruction",
    "messages",
    "conversations",
    "completion",
    "answer",
    "output",
    "response",
    "input",
    "context",
    "query",
    "title",
    "chosen",
    "rejected",
    "premise",
    "hypothesis",
];
/// A column of strings that are this long on average is text, and not a fact about the row.
const PROSE_LENGTH: usize = 40;
const SAMPLED_ROWS: u64 = 200;

#[derive(clap::Args)]
pub struct Choice {
    /// The columns to compare [default: all but names, labels, dates and sources. Beside a bytes column, only arrays
    /// and long texts count]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    content: Option<Vec<String>>,
    /// The label columns, which should agree between duplicates [default: those with class names, or with a name such
    /// as label, target or mask]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    label: Option<Vec<String>>,
    /// The column that identifies a row in the report [default: file_name, path, id or the like]
    #[arg(long, value_name = "COLUMN")]
    name: Option<String>,
}

/// Positions in a dataset's schema.
pub struct Roles {
    pub content: Vec<usize>,
    /// What must also be equal for rows of one dataset to be duplicates. Beside a file these are texts and arrays, since
    /// one photo may well have several captions. Beside a text or an array they are numbers and short strings, since
    /// one product may well come in several sizes.
    pub context: Vec<usize>,
    pub labels: Vec<usize>,
    pub name: Option<usize>,
}

fn has_word(field: &Field, words: &[&str]) -> bool {
    let name = field.name().to_lowercase();
    name.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word))
}

/// Whether it tells one row from another, or says where it is from.
fn is_about_row(field: &Field) -> bool {
    let name = field.name().to_lowercase();
    let is_named = NAMES.contains(&&*name) || name == "split" || name.starts_with("unnamed");
    field.kind().is_scalar() && (is_named || ["_id", "_path", ".path", "_url"].iter().any(|end| name.ends_with(end)))
}

fn is_prose(reader: &Reader, field: &Field) -> Result<bool> {
    if *field.kind() != FieldType::String || has_word(field, PROSE_WORDS) {
        return Ok(*field.kind() == FieldType::String);
    }
    let step = reader.len().div_ceil(SAMPLED_ROWS).max(1);
    let sample = reader.subset((0..reader.len()).step_by(step as usize)).select(&[field.name()])?;
    let lengths = sample.rows().map(|row| Ok(row?.values()[0].as_str().map_or(0, str::len)));
    Ok(lengths.sum::<Result<usize>>()? > PROSE_LENGTH * sample.len() as usize)
}

impl Choice {
    pub fn roles(&self, reader: &Reader) -> Result<Roles> {
        let schema = reader.schema();
        let fields = schema.fields();
        let chosen = |names: &Option<Vec<String>>| -> Result<Option<Vec<usize>>> {
            let positions =
                |names: &Vec<String>| names.iter().map(|name| schema.require(name)).collect::<Result<_, _>>();
            Ok(names.as_ref().map(positions).transpose()?)
        };
        let all = |test: &dyn Fn(usize) -> bool| (0..fields.len()).filter(|&at| test(at)).collect::<Vec<_>>();
        let content = chosen(&self.content)?;
        let is_label = |at: usize| {
            let field = &fields[at];
            let is_named = has_word(field, LABEL_WORDS) && field.name() != "attention_mask";
            (is_named || !field.classes().is_empty()) && content.as_ref().is_none_or(|content| !content.contains(&at))
        };
        let labels = chosen(&self.label)?.unwrap_or_else(|| all(&is_label));
        let name = match &self.name {
            Some(name) => Some(schema.require(name)?),
            None => NAMES.iter().filter_map(|name| schema.position(name)).find(|&at| fields[at].kind().is_scalar()),
        };
        if let Some(content) = content {
            return Ok(Roles { content, context: Vec::new(), labels, name });
        }

        let rest = all(&|at| !labels.contains(&at) && Some(at) != name && !is_about_row(&fields[at]));
        let (files, others): (Vec<usize>, Vec<usize>) =
            rest.iter().partition(|&&at| *fields[at].kind() == FieldType::Bytes);
        let (scalars, mut large): (Vec<usize>, Vec<usize>) =
            others.iter().partition(|&&at| fields[at].kind().is_scalar());
        for at in scalars {
            large.extend(is_prose(reader, &fields[at])?.then_some(at));
        }
        if !files.is_empty() {
            Ok(Roles { content: files, context: large, labels, name })
        } else if rest.is_empty() {
            Err(usage("it has only names and labels; say which columns to compare with --content"))
        } else if large.is_empty() {
            Ok(Roles { content: rest, context: Vec::new(), labels, name })
        } else {
            let is_context = |at: &&usize| !large.contains(at) && !has_word(&fields[**at], ORIGIN_WORDS);
            let context = rest.iter().filter(is_context).copied().collect();
            Ok(Roles { content: large, context, labels, name })
        }
    }
}
