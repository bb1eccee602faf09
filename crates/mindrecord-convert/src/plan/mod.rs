//! The first pass of a conversion, which decides each column's type from all of its values.

mod decide;
mod evidence;
mod target;

use std::collections::HashMap;

use mindrecord::{Field, FieldType, Schema, check_interrupt};

use self::decide::Decision;
use self::evidence::Evidence;
pub(crate) use self::target::Target;
use crate::table::{Cells, Column, Indexed, Place, Sink, Table};
use crate::{ConvertOptions, Error, Index, Progress, Result};

/// The index holds a second copy of each value, and nobody looks up prose by its whole text.
pub(crate) const LONGEST_INDEXED: usize = 256;
/// Rows that use data as keys, such as word counts, would otherwise make columns without end.
const MAX_COLUMNS: usize = 100_000;

pub(crate) struct Plan {
    pub schema: Schema,
    /// One for each field of the schema.
    pub targets: Vec<Target>,
    pub rows: u64,
    pub notices: Vec<String>,
}

struct Survey<'a> {
    options: &'a ConvertOptions,
    progress: &'a mut dyn FnMut(Progress),
    source: String,
    /// The name of every column met, and the position of its evidence if it is wanted.
    slots: HashMap<String, Option<usize>>,
    columns: Vec<Evidence>,
    /// The columns of the source being read.
    declared: Vec<usize>,
    rows: u64,
    notices: Vec<String>,
}

/// Whether `name` is the column `asked` or a member of it.
fn is_within(name: &str, asked: &str) -> bool {
    name.strip_prefix(asked).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl Sink for Survey<'_> {
    fn options(&self) -> &ConvertOptions {
        self.options
    }

    fn column(&mut self, column: Column) -> Result<Option<usize>> {
        if !self.slots.contains_key(&column.name) {
            let asked = self.options.columns.as_ref();
            let wanted = asked.is_none_or(|asked| asked.iter().any(|asked| is_within(&column.name, asked)));
            if wanted && self.columns.len() == MAX_COLUMNS {
                let as_text = self.options.spelling.kind(column.name.split('.').next().unwrap_or_default(), "string");
                let reason =
                    format!("it has over {MAX_COLUMNS} columns; if keys are data, keep them as JSON with {as_text}");
                return Err(Error::input(&self.source, reason));
            }
            self.slots.insert(column.name.clone(), wanted.then_some(self.columns.len()));
            self.columns.extend(wanted.then(|| Evidence::new(&column)));
        }
        let Some(slot) = self.slots[&column.name] else { return Ok(None) };
        let seen = &mut self.columns[slot];
        if seen.column.classes != column.classes && !self.options.classes.contains_key(&column.name) {
            let reason = format!(
                "column {:?} has other class names than in the first source, so equal labels would mean different \
                 things; convert the original folders together, or name the classes with --classes",
                column.name
            );
            return Err(Error::input(&self.source, reason));
        }
        seen.declare(&column, &self.source);
        self.declared.push(slot);
        Ok(Some(slot))
    }

    fn row(&mut self, place: Place<'_>, cells: &mut Cells<'_>) -> Result<()> {
        check_interrupt()?;
        let count = cells.len();
        for (slot, datum) in cells.drain(..) {
            let seen = &mut self.columns[slot];
            if seen.last_row.replace(self.rows) == Some(self.rows) {
                return Err(Error::input(place, format!("{:?} occurs twice; rename or remove one", seen.column.name)));
            }
            if seen.cells == 0 && self.rows > 0 && !seen.nulls.any() {
                seen.nulls.place = format!("the rows before {place}");
            }
            seen.cells += 1;
            seen.observe(&datum, place, &self.options.null_words);
        }
        if count < self.columns.len() {
            let absent = self.columns.iter_mut().filter(|seen| seen.last_row != Some(self.rows));
            absent.filter(|seen| seen.nulls.place.is_empty()).for_each(|seen| seen.nulls.place = place.to_string());
        }
        self.rows += 1;
        (self.progress)(Progress { rows: self.rows, total: None });
        Ok(())
    }

    fn bad_row(&mut self, error: Error) -> Result<()> {
        unless_skipping(self.options, error).map(drop)
    }

    fn notice(&mut self, text: String) {
        self.notices.push(text);
    }
}

/// What is wrong with a row that may be skipped, or the error that ends the conversion.
pub(crate) fn unless_skipping(options: &ConvertOptions, error: Error) -> Result<String> {
    match error {
        Error::Input { .. } if options.skip_bad => Ok(error.to_string()),
        Error::Input { place, reason } => {
            Err(Error::Input { place, reason: format!("{reason}; fix it, or leave out all such with --skip-bad") })
        }
        other => Err(other),
    }
}

impl Plan {
    pub fn new(
        tables: &[Box<dyn Table>],
        options: &ConvertOptions,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let mut survey = Survey {
            options,
            progress,
            source: String::new(),
            slots: HashMap::new(),
            columns: Vec::new(),
            declared: Vec::new(),
            rows: 0,
            notices: Vec::new(),
        };
        let mut declared = Vec::new();
        for table in tables {
            survey.source = table.name();
            match table.outline(&mut survey)? {
                None => table.scan(&mut survey)?,
                Some(rows) => {
                    survey.rows += rows;
                    survey.declared.iter().for_each(|&slot| survey.columns[slot].cells += rows);
                }
            }
            declared.push(std::mem::take(&mut survey.declared));
        }
        survey.check_names()?;
        let kept = survey.kept_columns();
        for (table, mut declared) in tables.iter().zip(declared).filter(|(table, _)| !table.is_sparse()) {
            declared.sort_unstable();
            if let Some(&slot) = kept.iter().find(|slot| declared.binary_search(slot).is_err()) {
                let (name, flag) = (&survey.columns[slot].column.name, options.spelling.columns());
                let reason =
                    format!("it has no column {name:?}, which another source has; name the shared ones with {flag}");
                return Err(Error::input(table.name(), reason));
            }
        }
        let description = options.description.clone().or_else(|| tables.first()?.description());
        survey.finish(kept, description.unwrap_or_default())
    }
}

impl Survey<'_> {
    /// Checks that every column that an option names exists.
    fn check_names(&self) -> Result<()> {
        if self.slots.is_empty() {
            return Err(Error::input(&self.source, "it is empty, so there are no columns to make a schema of"));
        }
        let ConvertOptions { columns, types, fill_columns, classes, .. } = self.options;
        let mut whole = columns.iter().flatten().filter(|asked| !self.slots.keys().any(|name| is_within(name, asked)));
        let mut exact = types.keys().chain(fill_columns.keys()).chain(classes.keys());
        let Some(unknown) = whole.next().or_else(|| exact.find(|name| !self.slots.contains_key(*name))) else {
            return Ok(());
        };
        let mut names: Vec<_> = self.slots.keys().collect();
        names.sort_unstable();
        names.truncate(100);
        Err(Error::Usage(format!("there is no column {unknown:?}; the columns are {names:?}")))
    }

    /// All but the columns without values that are mere padding, or that are a struct's own null.
    fn kept_columns(&self) -> Vec<usize> {
        let is_kept = |seen: &Evidence| {
            let is_struct =
                || self.slots.keys().any(|name| *name != seen.column.name && is_within(name, &seen.column.name));
            let is_empty = seen.column.kind.is_none() && seen.cells == seen.nulls.count + seen.blanks.count;
            !is_empty
                || seen.arrays.any()
                || !(seen.column.is_optional || (!seen.blanks.any() && seen.nulls.any() && is_struct()))
        };
        (0..self.columns.len()).filter(|&slot| is_kept(&self.columns[slot])).collect()
    }

    fn finish(mut self, mut kept: Vec<usize>, description: String) -> Result<Plan> {
        kept.sort_by_key(|&slot| &self.columns[slot].column.name);
        let (mut fields, mut targets, mut indexed) = (Vec::new(), Vec::new(), Vec::new());
        for slot in kept {
            let seen = &mut self.columns[slot];
            seen.nulls.count += self.rows - seen.cells;
            if seen.nulls.place.is_empty() {
                seen.nulls.place.clone_from(&self.source);
            }
            let target = Decision { seen, options: self.options, notices: &mut self.notices }.target()?;
            let Column { name, classes, index, .. } = &seen.column;
            let suits_index = match target.kind {
                FieldType::Number(dtype) => !dtype.is_float(),
                FieldType::String => seen.longest_string <= LONGEST_INDEXED && !seen.foreign.any(),
                _ => false,
            };
            match index {
                Indexed::At(position) => indexed.push((*position, name.clone())),
                Indexed::Unknown if suits_index => indexed.push((usize::MAX, name.clone())),
                _ => {}
            }
            let classes = self.options.classes.get(name).unwrap_or(classes);
            fields.push(Field::new(name, target.kind.clone()).with_classes(classes.clone()));
            targets.push(target);
        }
        let schema = Schema::new(fields)?.with_description(description);
        let schema = match &self.options.index {
            Index::All => schema,
            Index::Fields(names) => schema.with_index(names)?,
            Index::Automatic => {
                indexed.sort();
                indexed.retain(|(_, name)| schema.index().any(|field| field.name() == name));
                schema.with_index(&indexed.into_iter().map(|(_, name)| name).collect::<Vec<_>>())?
            }
        };
        Ok(Plan { schema, targets, rows: self.rows, notices: self.notices })
    }
}
