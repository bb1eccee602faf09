//! Finds rows by their numbers and strings: in the sorted index where there is one, and otherwise by reading them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Reader, RecordKinds, Scan, Shard, View};
use crate::filter::{Alternative, Filter};
use crate::format::sorted::{self, Link};
use crate::index::Search;
use crate::storage::Input;
use crate::{Cell, Error, Result, Value, pool};

/// The rows that one thread reads at a time.
const CHUNK_ROWS: u64 = 1 << 16;
/// If the index leaves more than one row in this many in doubt, reading them all in order is quicker.
const DOUBTFUL_ONE_IN: usize = 8;

/// A shard's sorted index.
struct Sorted<'a> {
    shard: &'a Shard,
    input: &'a dyn Input,
    root: Link,
    first_row: u64,
}

/// What an index tells, and the rows that must be read to know the rest.
#[derive(Default)]
struct Answer<T> {
    known: T,
    doubtful: Vec<u64>,
}

type RowsByValue = BTreeMap<Vec<u8>, Vec<u64>>;

impl Sorted<'_> {
    /// A [`Search`] of this field, with the rows numbered through all shards.
    fn search(
        &self,
        name: &str,
        wants: impl Fn([Cell<'_>; 2]) -> bool,
        mut found: impl FnMut(Option<Cell<'_>>, &mut dyn Iterator<Item = u64>) -> Option<()>,
    ) -> Option<()> {
        let (number, field) = self.shard.schema().index().enumerate().find(|(_, field)| field.name() == name)?;
        let mut found = |value: Option<Cell<'_>>, rows: &[[u8; 4]]| {
            let rows = rows.iter().map(|row| u64::from(u32::from_le_bytes(*row)));
            rows.clone().max().filter(|&last| last < self.shard.rows())?;
            found(value, &mut rows.map(|row| self.first_row + row))
        };
        let input = self.input;
        let kind = field.kind();
        Search { input, field: number as u16, kind, wants: &wants, found: &mut found }.run(self.root).then_some(())
    }

    fn matching(&self, filter: &Filter) -> Option<Answer<Vec<u64>>> {
        let mut all = Answer::<Vec<u64>>::default();
        let most = self.shard.rows() as usize / DOUBTFUL_ONE_IN;
        for alternative in filter.alternatives() {
            let mut best: Option<Answer<_>> = None;
            for (field, name) in filter.fields().iter().enumerate().filter(|(field, _)| alternative.mentions(*field)) {
                let most = best.as_ref().map_or(most - all.doubtful.len(), |best| best.doubtful.len());
                best = self.matching_by(alternative, field, name, most).or(best);
            }
            let best = best?;
            all.known.extend(best.known);
            all.doubtful.extend(best.doubtful);
        }
        Some(all)
    }

    /// Gives up once more than `most` rows are in doubt.
    fn matching_by(&self, wanted: Alternative<'_>, field: usize, name: &str, most: usize) -> Option<Answer<Vec<u64>>> {
        let mut answer = Answer::<Vec<u64>>::default();
        let wants = |range: [Cell<'_>; 2]| wanted.verdict(field, range) != Some(false);
        self.search(name, wants, |value, rows| {
            match value.and_then(|value| wanted.verdict(field, [value; 2])) {
                Some(true) => answer.known.extend(rows),
                Some(false) => {}
                None => answer.doubtful.extend(rows),
            }
            (answer.doubtful.len() <= most).then_some(())
        })?;
        Some(answer)
    }

    fn groups(&self, name: &str) -> Option<Answer<RowsByValue>> {
        let mut answer = Answer::default();
        let found = |value: Option<Cell<'_>>, rows: &mut dyn Iterator<Item = u64>| {
            match value {
                Some(value) => add(&mut answer.known, value, rows),
                None => answer.doubtful.extend(rows),
            }
            Some(())
        };
        self.search(name, |_| true, found).map(|()| answer)
    }
}

fn add(groups: &mut RowsByValue, value: Cell<'_>, rows: impl Iterator<Item = u64>) {
    sorted::with_value_bytes(value, |bytes| match groups.get_mut(bytes) {
        Some(group) => group.extend(rows),
        None => drop(groups.insert(bytes.into(), rows.collect())),
    });
}

impl Reader {
    /// A reader of just the rows that meet a condition, such as `label in (1, 4) and id >= 50`.
    ///
    /// A condition compares numbers and strings with `== != < <= > >=` and `in`, and joins them with `and`, `or`
    /// and `not`. Names that are not plain words go in backquotes. What a [sorted index](crate::Schema::with_index)
    /// cannot tell is found in the rows' numbers and strings, on all cores. No blob is read. Filter first and
    /// [`select`](Self::select) afterwards, if the condition needs other fields.
    pub fn filter(&self, condition: &str) -> Result<Self> {
        let filter = Filter::parse(condition, self.schema())?;
        let keep = |rows: &mut Vec<u64>, row, cells: Result<&[Cell<'_>]>| {
            let is_kept = match cells {
                Err(Error::Damaged { .. }) if self.files.allow_damage => true,
                cells => filter.matches(cells?),
            };
            rows.extend(is_kept.then_some(row));
            Ok(())
        };
        let mut rows = self.select(filter.fields())?.search(|sorted| sorted.matching(&filter), keep)?.concat();
        rows.sort_unstable();
        rows.dedup();
        rows.iter_mut().for_each(|row| *row = self.stored_row(*row));
        let want = RecordKinds { raw: self.view.want.raw || self.files.allow_damage, ..self.view.want };
        Ok(self.with_view(View { rows: Some(rows.into()), want, ..View::clone(&self.view) }))
    }

    /// Each value of a number or string field, in rising order and with NaN last, and the rows that have it.
    /// With a [sorted index](crate::Schema::with_index) of the field, no row is read.
    pub fn groups(&self, field: &str) -> Result<Vec<(Value<'static>, Vec<u64>)>> {
        let column = self.select(&[field])?;
        let kind = column.schema().fields()[0].kind();
        if !kind.is_scalar() {
            return Err(Error::Usage(format!("{field:?} holds {kind}, and only numbers and strings can be grouped")));
        }
        let note = |groups: &mut _, row, cells: Result<&[Cell<'_>]>| {
            cells.map(|cells| add(groups, cells[0], std::iter::once(row)))
        };
        let mut all = RowsByValue::new();
        for (value, rows) in column.search(|sorted| sorted.groups(field), note)?.into_iter().flatten() {
            all.entry(value).or_default().extend(rows);
        }
        let group = |(bytes, mut rows): (Vec<u8>, Vec<u64>)| {
            rows.sort_unstable();
            Some((sorted::value(&bytes, kind)?.to_value().ok()?.into_owned(), rows))
        };
        Ok(all.into_iter().filter_map(group).collect())
    }

    /// Asks each shard's index, and gives `visit` the rows that are then left, with their numbers in this reader.
    fn search<T: Default + Send>(
        &self,
        ask: impl Fn(&Sorted<'_>) -> Option<Answer<T>> + Sync,
        visit: impl Fn(&mut T, u64, Result<&[Cell<'_>]>) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        // An index does not know which rows are damaged, and the result must not depend on having one.
        let uses_index = self.view.rows.is_none() && !self.files.allow_damage;
        let shards: Vec<_> = self.shards().iter().zip(&self.files.starts).collect();
        let ask = |&(shard, &first_row): &(&Shard, &u64)| {
            let root = shard.header.seal.as_ref().and_then(|seal| seal.sorted).filter(|_| uses_index);
            Ok(root.and_then(|root| ask(&Sorted { shard, input: shard.index_input().ok()?.as_ref(), root, first_row })))
        };
        let answers = pool::map(&shards, if uses_index { self.threads(shards.len()) } else { 1 }, ask, drop)?;

        let mut results = Vec::new();
        let mut doubtful = Vec::new();
        let mut chunks = Vec::new();
        let mut start = 0;
        for (answer, rows) in answers.into_iter().zip(self.rows_per_shard()) {
            match answer {
                Some(answer) => {
                    results.push(answer.known);
                    doubtful.extend(answer.doubtful);
                }
                None => chunks.extend(chunks_of(start..start + rows).map(|chunk| (false, chunk))),
            }
            start += rows;
        }
        let doubtful = self.subset(doubtful);
        chunks.extend(chunks_of(0..doubtful.len()).map(|chunk| (true, chunk)));
        let read = |(is_doubtful, rows): &(bool, Range<u64>)| {
            let mut result = T::default();
            let mut numbers = rows.clone();
            let mut scan = Scan::new(if *is_doubtful { &doubtful } else { self }.clone(), rows.clone()).alone();
            let mut visit = |cells: Result<&[Cell<'_>]>| {
                let row = numbers.next().expect("a scan gives each row once");
                visit(&mut result, if *is_doubtful { doubtful.stored_row(row) } else { row }, cells)
            };
            while let Some(chunk) = scan.next_chunk() {
                let mut cells = vec![Cell::Bool(false); self.schema().fields().len()];
                match chunk {
                    Err(error) => visit(Err(error))?,
                    Ok(records) => (0..records.len()).try_for_each(|row| {
                        visit(records.decode(row, |position, cell| cells[position] = cell).map(|()| &cells[..]))
                    })?,
                }
            }
            Ok(result)
        };
        results.extend(pool::map(&chunks, self.threads(chunks.len()), read, drop)?);
        Ok(results)
    }
}

fn chunks_of(rows: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    rows.clone().step_by(CHUNK_ROWS as usize).map(move |start| start..rows.end.min(start + CHUNK_ROWS))
}

impl Shard {
    /// Checks every node of the sorted index, if there should be one.
    pub(crate) fn check_sorted_index(&self) -> Result<(), String> {
        let Some(root) = self.header.seal.as_ref().and_then(|seal| seal.sorted) else { return Ok(()) };
        let is_sound = self.committed_index_input().is_ok_and(|input| {
            let sorted = Sorted { shard: self, input: input.as_ref(), root, first_row: 0 };
            self.schema().index().all(|field| sorted.search(field.name(), |_| true, |_, _| Some(())).is_some())
        });
        is_sound.then_some(()).ok_or_else(|| "its sorted part is damaged, or was made for other rows".into())
    }
}
