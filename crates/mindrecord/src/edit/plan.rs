//! From what an editor was asked to what really changes. Nothing is written here.

use std::collections::BTreeMap;

use smallvec::smallvec;

use super::Editor;
use super::values::{as_meant, is_same_float};
use crate::format::Malformed;
use crate::format::history::{EarlierValue, EarlierValues};
use crate::format::splice::read_value;
use crate::write::revision::{Change, Revision, StoredValues, take_row};
use crate::{Cell, Edit, Error, Field, Reader, Result, Schema, Value};

/// A report shows this many changed values.
const EXAMPLES: usize = 10;

/// One value that an edit replaces.
#[derive(Clone, Debug)]
pub struct ChangedValue {
    /// The row's number before the edit.
    pub row: u64,
    /// The field's name.
    pub column: String,
    /// What it held.
    pub old: Value<'static>,
    /// What it holds afterwards.
    pub new: Value<'static>,
}

pub(super) struct Plan {
    pub schema: Schema,
    /// The new values, less those that their rows have already and those of deleted rows.
    pub revision: Revision,
    /// Sorted.
    pub deleted: Vec<u64>,
    /// The numbers and strings that are replaced, for each shard.
    pub earlier: Vec<EarlierValues>,
    /// The entry for the log, still without its number and time.
    pub edit: Edit,
    pub changed_values: Vec<u64>,
    pub examples: Vec<ChangedValue>,
    pub warnings: Vec<String>,
}

impl Editor {
    /// Uses up the changes that were asked for.
    pub(super) fn plan(&mut self) -> Result<Plan> {
        let old = self.reader.schema();
        let added: Vec<&Field> = self.columns.iter().filter(|column| old.position(column.name()).is_none()).collect();
        let kept = old.fields().iter().filter(|field| !self.dropped.iter().any(|dropped| dropped == field.name()));
        let fields: Vec<Field> = kept.chain(added.iter().copied()).cloned().collect();
        if fields.is_empty() {
            return Err(self.refusal("a dataset needs at least one column, so not all can be dropped"));
        }
        let schema = old.with_fields(fields)?;

        let mut deleted = std::mem::take(&mut self.deleted);
        deleted.sort_unstable();
        deleted.dedup();
        let positions = self.columns.iter().map(|column| schema.require(column.name())).collect::<Result<Vec<_>>>()?;
        let mut changes = std::mem::take(&mut self.changes);
        changes.retain(|change| deleted.binary_search(&change.row).is_err());
        changes.iter_mut().for_each(|change| change.field = positions[change.field]);
        // Of two values for one row and field, the later must come first. It lies further on in `stored`.
        changes.sort_unstable_by_key(|change| {
            (change.row, change.field, std::cmp::Reverse((change.value.start, change.value.end)))
        });
        changes.dedup_by_key(|change| (change.row, change.field));
        for field in &added {
            self.check_filled(field, schema.require(field.name())?, &changes, &deleted)?;
        }

        let edit = Edit {
            added_columns: added.iter().map(|field| field.name().into()).collect(),
            deleted_rows: deleted.len() as u64,
            dropped_columns: self.dropped.clone(),
            ..Edit::default()
        };
        let (scalars, blobs) = changes.into_iter().partition(|change| schema.fields()[change.field].kind().is_scalar());
        let mut revision = Revision { scalars, blobs, stored: std::mem::take(&mut self.stored) };
        let mut comparison = Comparison::new(&self.reader, &schema, &revision.stored);
        comparison.keep_differing(&mut revision.scalars, false)?;
        comparison.keep_differing(&mut revision.blobs, true)?;
        let Comparison { earlier, counts, mut changed_rows, mut examples, non_finite_field, .. } = comparison;
        changed_rows.sort_unstable();
        changed_rows.dedup();
        examples.sort_by_key(|example| example.row);
        examples.truncate(EXAMPLES);
        let name = |position: usize| schema.fields()[position].name().to_owned();
        let warning = |position| crate::write::non_finite_warning(&self.path, &name(position));
        Ok(Plan {
            edit: Edit {
                changed_rows: changed_rows.len() as u64,
                changed_columns: counts.keys().copied().map(name).collect(),
                ..edit
            },
            changed_values: counts.into_values().collect(),
            warnings: non_finite_field.map(warning).into_iter().collect(),
            schema,
            revision,
            deleted,
            earlier,
            examples,
        })
    }

    /// Fails unless every row that stays has a value in a new field.
    fn check_filled(&self, field: &Field, position: usize, changes: &[Change], deleted: &[u64]) -> Result<()> {
        let filled = || changes.iter().filter(|change| change.field == position).map(|change| change.row);
        let staying = self.reader.len() - deleted.len() as u64;
        let empty = staying - filled().count() as u64;
        if empty == 0 {
            return Ok(());
        }
        let mut filled = filled();
        let mut rows = (0..self.reader.len()).filter(|row| deleted.binary_search(row).is_err());
        let first = rows.find(|&row| filled.next() != Some(row)).expect("a row is empty");
        let names: Vec<_> = self.reader.schema().fields().iter().map(Field::name).collect();
        Err(Error::Table {
            place: format!("{}, column {:?}", self.path.display(), field.name()),
            reason: format!(
                "the column is new, and {empty} of the {staying} rows get no value in it, the first being row {first}. \
                 Give each row one, leave the column out, or name it as one of {names:?}"
            ),
        })
    }
}

/// Compares new values with those that their rows have.
struct Comparison<'a> {
    reader: &'a Reader,
    schema: &'a Schema,
    stored: &'a [u8],
    /// For each new field, its position in the dataset.
    origins: Vec<Option<usize>>,
    earlier: Vec<EarlierValues>,
    /// The values that differ, by their new fields.
    counts: BTreeMap<usize, u64>,
    changed_rows: Vec<u64>,
    examples: Vec<ChangedValue>,
    non_finite_field: Option<usize>,
}

impl<'a> Comparison<'a> {
    fn new(reader: &'a Reader, schema: &'a Schema, stored: &'a [u8]) -> Self {
        Self {
            origins: schema.fields().iter().map(|field| reader.schema().position(field.name())).collect(),
            earlier: reader.shards().iter().map(|_| EarlierValues::default()).collect(),
            counts: BTreeMap::new(),
            changed_rows: Vec::new(),
            examples: Vec::new(),
            non_finite_field: None,
            reader,
            schema,
            stored,
        }
    }

    /// Takes out the changes that would change nothing. They are all of blobs, or all of numbers and strings.
    fn keep_differing(&mut self, changes: &mut Vec<Change>, are_blobs: bool) -> Result<()> {
        let replacing = changes.iter().filter(|change| self.origins[change.field].is_some());
        let mut rows: Vec<u64> = replacing.map(|change| change.row).collect();
        rows.dedup();
        let mut scan = self.reader.subset(rows.iter().copied()).verbatim(are_blobs).scan();
        let mut rows = rows.into_iter();
        let mut rest = changes.as_slice();
        let mut is_same = vec![false; changes.len()];
        let mut shown = 0;
        while let Some(records) = scan.next_chunk().transpose()? {
            for (in_chunk, row) in (0..records.len()).zip(&mut rows) {
                let shard = records.shard(in_chunk);
                let damaged = |why| records.damaged(in_chunk, why);
                let mut old: StoredValues<'_> = smallvec![&[][..]; shard.schema().fields().len()];
                match are_blobs {
                    true => shard.codec.split_blob(records.blob(in_chunk), &mut old),
                    false => shard.codec.split_raw(records.raw(in_chunk), &mut old),
                }
                .map_err(damaged)?;
                let own = take_row(&mut rest, row);
                for (number, change) in (changes.len() - rest.len() - own.len()..).zip(own) {
                    let Some(stored) = self.origins[change.field].map(|origin| old[origin]) else { continue };
                    is_same[number] = !self.note_if_differing(change, stored, shown < EXAMPLES).map_err(damaged)?;
                    shown += usize::from(!is_same[number]);
                    if !is_same[number] && !are_blobs {
                        let earlier =
                            EarlierValue { row: records.place(in_chunk).row, field: change.field as u32, stored };
                        self.earlier[records.shard_number(in_chunk)].push(earlier);
                    }
                }
            }
        }
        let mut is_same = is_same.into_iter();
        changes.retain(|_| is_same.next() == Some(false));
        Ok(())
    }

    fn note_if_differing(&mut self, change: &Change, old: &[u8], is_shown: bool) -> Result<bool, Malformed> {
        let field = &self.schema.fields()[change.field];
        let new = &self.stored[change.value.clone()];
        if old == new {
            return Ok(false);
        }
        let version = self.reader.shards()[0].header.version;
        let new = read_value(field.kind(), new, version)?;
        // MindSpore can append a value that its field does not hold, and an edit must be able to correct that.
        let stored_kind = field.kind().stored();
        let old = read_value(field.kind(), old, version).or_else(|_| read_value(&stored_kind, old, version))?;
        match [old, new].map(|cell| as_meant(field.kind(), cell)) {
            [Cell::Float(old), Cell::Float(new)] if is_same_float(old, new) => return Ok(false),
            [_, Cell::Float(new)] if !new.is_finite() && self.schema.index.contains(&change.field) => {
                self.non_finite_field = Some(change.field);
            }
            _ => {}
        }
        *self.counts.entry(change.field).or_default() += 1;
        self.changed_rows.push(change.row);
        if is_shown && let (Ok(old), Ok(new)) = (old.to_value(), new.to_value()) {
            let column = field.name().into();
            self.examples.push(ChangedValue { row: change.row, column, old: old.into_owned(), new: new.into_owned() });
        }
        Ok(true)
    }
}
