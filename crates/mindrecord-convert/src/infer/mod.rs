//! From the statistics of each column to a schema, and to the way in which rows become records.

pub(crate) mod classes;
mod columns;
mod decide;
mod encode;
mod form;
pub(crate) mod number;
mod table_stats;
mod target;
mod type_stats;

use std::collections::{HashMap, HashSet};

use mindrecord::{DType, Field, FieldType, Filter, RowEncoder, Schema};

use self::decide::Decision;
pub(crate) use self::encode::{Encoding, Rows};
use self::form::Form;
pub(crate) use self::table_stats::TableStats;
pub(crate) use self::target::Target;
use self::type_stats::TypeStats;
use crate::table::origin::{self, Metadata};
use crate::table::{Indexed, LONGEST_INDEXED, Reading};
use crate::tokens::Tokenizer;
use crate::{Error, Result};

pub(crate) struct Plan {
    pub schema: Schema,
    pub notices: Vec<String>,
    /// Sorted by name.
    columns: Vec<Planned>,
    /// The number of values in a row: the schema's, and then those that only the condition needs.
    width: usize,
    /// The condition, and the positions of the values that it takes.
    filter: Option<(Filter, Vec<usize>)>,
    encoder: RowEncoder,
    tokenizer: Option<Tokenizer>,
}

/// A column of the sources.
#[derive(PartialEq)]
struct Planned {
    name: String,
    form: Form,
    /// The position of each of its values in a row.
    fields: Vec<usize>,
    /// Whether the condition needs it.
    is_tested: bool,
}

/// The rank of a column in the automatic index, if it belongs there.
fn index_rank(seen: &TypeStats, form: &Form) -> Option<usize> {
    let (Form::Plain(target) | Form::Labels(target, _)) = form else { return None };
    let suits = match target.kind {
        FieldType::Number(dtype) => !dtype.is_float(),
        FieldType::String => seen.longest_string <= LONGEST_INDEXED && !seen.nested.any() && !seen.foreign.any(),
        _ => false,
    };
    match seen.column.index {
        Indexed::At(position) => Some(position),
        Indexed::Unknown if suits => Some(usize::MAX),
        _ => None,
    }
}

/// What the source knows of a column's origin, and how its values were made to fit.
fn metadata(seen: &TypeStats, form: &Form) -> Metadata {
    let has_singles =
        [&seen.numbers, &seen.truth_words, &seen.strings, &seen.bytes].into_iter().any(|tally| tally.any());
    let how = match form {
        Form::Json => Some(origin::JSON_TEXT),
        Form::Shaped(..) => Some(origin::SHAPED),
        Form::Ragged(..) => Some(origin::RAGGED),
        Form::Plain(target)
            if target.kind == FieldType::String && !has_singles && (seen.nested.any() || seen.arrays.any()) =>
        {
            Some(origin::JSON_TEXT)
        }
        _ => None,
    };
    let mut metadata = seen.column.metadata.clone();
    metadata.extend(how.map(|how| (origin::FORM.into(), how.into())));
    metadata
}

impl Plan {
    /// A refusal names every column at fault.
    pub fn new(stats: &TableStats, reading: &Reading<'_>) -> Result<Self> {
        let options = reading.options;
        let mut kept = stats.kept_columns();
        kept.sort_by_key(|&slot| stats.name(slot));
        let mut columns = Vec::new();
        let mut fields = Vec::new();
        let mut hidden = Vec::new();
        let mut indexed = Vec::new();
        let mut notices = Vec::new();
        let mut faults = Vec::new();
        for seen in kept.into_iter().map(|slot| &stats.columns[slot]) {
            let name = &seen.column.name;
            let is_chosen = reading.is_chosen(name);
            let notices = if is_chosen { &mut notices } else { &mut Vec::new() };
            let form = match Decision::new(seen, stats.rows, reading, notices).form() {
                Ok(form) => form,
                Err(fault) => {
                    faults.extend(is_chosen.then_some(fault));
                    continue;
                }
            };
            let classes = options.classes.get(name).map_or(&*seen.column.classes, |asked| asked);
            let own = form.fields(name).into_iter().enumerate().map(|(number, (name, kind))| {
                let metadata = if name == seen.column.name { metadata(seen, &form) } else { Metadata::new() };
                Field::new(name, kind)
                    .with_classes(if number == 0 { classes.into() } else { Vec::new() })
                    .with_metadata(metadata)
            });
            if is_chosen { &mut fields } else { &mut hidden }.extend(own);
            indexed.extend(index_rank(seen, &form).filter(|_| is_chosen).map(|rank| (rank, name)));
            columns.push(Planned { name: name.clone(), form, fields: Vec::new(), is_tested: false });
        }
        Error::all_of(faults)?;

        let schema = Schema::new(fields.iter().cloned())?;
        let schema = match &options.index {
            None if options.index_all => schema,
            Some(names) => schema.with_index(names)?,
            None => {
                indexed.sort();
                let can_be_indexed: HashSet<_> = schema.index().map(Field::name).collect();
                indexed.retain(|(_, name)| can_be_indexed.contains(name.as_str()));
                let is_sorted = stats.columns.iter().any(|seen| seen.column.is_sorted);
                schema
                    .with_index(&indexed.into_iter().map(|(_, name)| name).collect::<Vec<_>>())?
                    .with_sorted_index(is_sorted)
            }
        };
        let after: HashMap<_, _> = hidden.iter().map(Field::name).zip(fields.len()..).collect();
        let position = |name: &str| {
            schema.position(name).or_else(|| after.get(name).copied()).expect("every field is in one of the lists")
        };
        for column in &mut columns {
            column.fields = column.form.fields(&column.name).iter().map(|(name, _)| position(name)).collect();
        }
        let parse = |condition: &String| -> Result<_> {
            let all = Schema::new(fields.iter().chain(&hidden).cloned())?;
            if options.chosen_split().is_some() && all.position("split").is_none() {
                let reason =
                    "no file or folder is named as a split, such as train or test, and there is no column \"split\"";
                return Err(Error::Usage(format!("a split cannot be selected: {reason}")));
            }
            let filter = Filter::parse(condition, &all)?;
            let positions: Vec<_> = filter.fields().iter().map(|name| position(name)).collect();
            Ok((filter, positions))
        };
        let filter = reading.condition.as_ref().map(parse).transpose()?;
        let needed = filter.as_ref().map_or(&[][..], |(_, positions)| positions);
        for column in &mut columns {
            column.is_tested = column.fields.iter().any(|field| needed.contains(field));
        }
        let width = fields.len() + hidden.len();
        let encoder = RowEncoder::new(&schema);
        Ok(Self { schema, notices, columns, width, filter, encoder, tokenizer: None })
    }

    pub fn with(self, description: String, tokenizer: Option<Tokenizer>) -> Self {
        Self { schema: self.schema.with_description(description), tokenizer, ..self }
    }

    /// Whether both turn any row into the same records, and index them alike.
    pub fn is_like(&self, other: &Self) -> bool {
        self.columns == other.columns
            && self.schema.fields() == other.schema.fields()
            && self.schema.fields().iter().map(Field::metadata).eq(other.schema.fields().iter().map(Field::metadata))
            && self.schema.index().eq(other.schema.index())
    }

    /// Gives every plain number field the type that MindSpore sees.
    pub fn with_stored_types(mut self) -> Result<Self> {
        let mut fields = self.schema.fields().to_vec();
        for column in &mut self.columns {
            if let (
                Form::Plain(target) | Form::Labels(target, _) | Form::Shaped(target, _) | Form::Ragged(target, _),
                Some(field),
            ) = (&mut column.form, fields.get_mut(column.fields[0]))
                && let FieldType::Number(dtype) | FieldType::Array(dtype, _) = &mut target.kind
            {
                *dtype = DType::stored(*dtype);
                *field = Field::new(field.name(), target.kind.clone()).with_classes(field.classes().into());
            }
        }
        let index: Vec<_> = self.schema.index().map(Field::name).collect();
        let schema = Schema::new(fields)?.with_description(self.schema.description()).with_index(&index)?;
        let schema = schema.with_sorted_index(self.schema.is_index_sorted());
        Ok(Self { encoder: RowEncoder::new(&schema), schema, ..self })
    }
}
