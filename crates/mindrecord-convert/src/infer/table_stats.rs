//! The statistics of all columns, of one piece or of many that were merged in order.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::classes;
use super::type_stats::TypeStats;
use crate::discover::Source;
use crate::infer::number::Parsed;
use crate::table::{Column, INPUT_IDS, LONGEST_NAMES, Place, Reading, is_within, name_and_structs};
use crate::{Datum, Error, Result};

const MAX_COLUMNS: usize = 100_000;
/// An object's keys are data if there are more than this many, and a row has on average under a tenth of them.
const MANY_KEYS: usize = 200;
/// The keys of the rows themselves cannot be kept as one value, so it takes more to refuse them.
const MANY_TOP_KEYS: usize = 2000;

#[derive(Default)]
pub(crate) struct TableStats {
    /// The name of every column met, and the position of its statistics if it is wanted.
    slots: HashMap<String, Option<usize>>,
    pub(super) columns: Vec<TypeStats>,
    /// The columns that no row has lacked so far.
    complete: Vec<usize>,
    /// The columns of each source, by its number.
    declared: BTreeMap<usize, BTreeSet<usize>>,
    pub(super) rows: u64,
    first_row: String,
    /// The total length of the names of `columns`.
    name_bytes: usize,
    overflows: bool,
}

impl TableStats {
    pub fn slot(&self, name: &str) -> Option<usize> {
        *self.slots.get(name)?
    }

    pub fn name(&self, slot: usize) -> &str {
        &self.columns[slot].column.name
    }

    /// Whether columns were passed over, as there are too many.
    pub fn overflows(&self) -> bool {
        self.overflows
    }

    pub fn declare(&mut self, column: &Column, source: &str, reading: &Reading<'_>) -> Option<usize> {
        if !self.slots.contains_key(&column.name) {
            let wanted = reading.wants(&column.name);
            let is_full = self.columns.len() >= MAX_COLUMNS || self.name_bytes > LONGEST_NAMES;
            if is_full || (!wanted && self.slots.len() >= MAX_COLUMNS) {
                self.overflows |= wanted;
                return None;
            }
            self.slots.insert(column.name.clone(), wanted.then_some(self.columns.len()));
            self.name_bytes += if wanted { column.name.len() } else { 0 };
            self.complete.extend(wanted.then_some(self.columns.len()));
            let is_tokenized = reading.options.tokenized_column() == Some(&column.name);
            self.columns.extend(wanted.then(|| TypeStats::new(column, source, is_tokenized)));
        }
        self.slot(&column.name).inspect(|&slot| self.columns[slot].declare(column, source))
    }

    /// Returns the number, if the cell is untyped text that stands for one.
    #[inline]
    pub fn observe(
        &mut self,
        slot: usize,
        datum: &Datum<'_>,
        place: Place<'_>,
        null_words: &[String],
    ) -> Option<Parsed> {
        let seen = &mut self.columns[slot];
        if seen.cells == 0 && self.rows > 0 && seen.nulls.place.is_empty() {
            seen.nulls.place = format!("the rows before {place}");
        }
        seen.cells += 1;
        seen.observe(datum, place, null_words)
    }

    #[inline]
    pub fn end_row(&mut self, place: Place<'_>, cells: usize, has_cell: impl Fn(usize) -> bool) {
        if self.rows == 0 {
            self.first_row = place.to_string();
        }
        self.rows += 1;
        if cells == self.columns.len() {
            return;
        }
        self.complete.retain(|&slot| {
            let nulls = &mut self.columns[slot].nulls;
            if !has_cell(slot) && nulls.place.is_empty() {
                nulls.place = place.to_string();
            }
            has_cell(slot)
        });
    }

    /// The declared columns, as if this many rows had been seen with a value in each.
    pub fn assuming_rows(mut self, rows: u64, source: &Source) -> Self {
        for (name, datum) in &source.constants {
            let undeclared = self.slot(name).filter(|&slot| self.columns[slot].column.kind.is_none());
            if let Some(seen) = undeclared.map(|slot| &mut self.columns[slot]) {
                seen.observe(datum, Place::whole(&source.name), &[]);
                seen.nulls.count *= rows;
            }
        }
        self.columns.iter_mut().for_each(|seen| seen.cells = rows);
        Self { rows, first_row: source.name.clone(), ..self }
    }

    /// Adds the statistics of the rows that come next, which are of the source with this number.
    pub fn merge(&mut self, later: Self, source: usize) {
        self.overflows |= later.overflows;
        if later.rows > 0 {
            self.complete.retain(|&slot| {
                let seen = &mut self.columns[slot];
                let is_there = later.slots.contains_key(&seen.column.name);
                if !is_there && seen.nulls.place.is_empty() {
                    seen.nulls.place.clone_from(&later.first_row);
                }
                is_there
            });
        }
        for mut seen in later.columns {
            let slot = self.slot(&seen.column.name).unwrap_or(self.columns.len());
            if slot < self.columns.len() {
                self.columns[slot].merge(seen);
            } else if slot < MAX_COLUMNS && self.name_bytes <= LONGEST_NAMES {
                self.name_bytes += seen.column.name.len();
                if self.rows > 0 && seen.cells > 0 && seen.nulls.place.is_empty() {
                    seen.nulls.place = format!("the rows before {}", later.first_row);
                }
                self.slots.insert(seen.column.name.clone(), Some(slot));
                self.complete.push(slot);
                self.columns.push(seen);
            } else {
                self.overflows = true;
                break;
            }
            self.declared.entry(source).or_default().insert(slot);
        }
        let room = MAX_COLUMNS.saturating_sub(self.slots.len());
        self.slots.extend(later.slots.into_iter().filter(|(_, slot)| slot.is_none()).take(room));
        self.rows += later.rows;
    }

    /// The objects whose keys are data, such as words or ids, and would otherwise make columns without end.
    pub fn map_columns(&self, sources: &[Source], reading: &Reading<'_>) -> Result<Vec<String>> {
        // For each object, the most cells that any column under each of its keys has.
        let mut objects = BTreeMap::<&str, HashMap<&str, u64>>::new();
        for seen in self.columns.iter().filter(|seen| seen.column.kind.is_none()) {
            let name = &seen.column.name;
            for start in std::iter::once(0).chain(name.match_indices('.').map(|(dot, _)| dot + 1)) {
                let key = name[start..].split('.').next().unwrap_or_default();
                let cells = objects.entry(&name[..start.saturating_sub(1)]).or_default().entry(key).or_default();
                *cells = seen.cells.max(*cells);
            }
        }
        let is_free = |keys: &HashMap<&str, u64>, many: usize| {
            let is_sparse =
                keys.values().sum::<u64>().saturating_mul(10) < (keys.len() as u64).saturating_mul(self.rows);
            keys.len() > many && (is_sparse || self.overflows)
        };
        let is_new = |name: &str| !name.is_empty() && !reading.keeps_whole(name);
        // Someone who names a member wants it as a column.
        let options = reading.options;
        let named = || options.columns.iter().flatten().chain(options.types.keys()).chain(options.fill.columns.keys());
        let is_named_within =
            |name: &str| !self.overflows && named().any(|asked| asked != name && is_within(asked, name));
        let found =
            objects.iter().filter(|(name, keys)| is_new(name) && is_free(keys, MANY_KEYS) && !is_named_within(name));
        let found: Vec<_> = found.map(|(&name, _)| name.to_owned()).collect();
        let has_free_rows =
            options.columns.is_none() && objects.get("").is_some_and(|keys| is_free(keys, MANY_TOP_KEYS));
        if found.is_empty() && (self.overflows || has_free_rows) {
            let columns = match self.overflows {
                true if self.name_bytes > LONGEST_NAMES => "columns whose names take over 16 MiB",
                true => "over 100,000 columns",
                false => "thousands of mostly empty columns",
            };
            let reason = format!(
                "it has {columns}; if its keys are data, put them in an object under one key, or else name the \
                 columns to keep with {}",
                options.spelling.name("columns")
            );
            return Err(Error::input(&sources[0].name, reason));
        }
        Ok(found)
    }

    /// All but the columns without values that are mere padding, or that are a struct's own null.
    pub(super) fn kept_columns(&self) -> Vec<usize> {
        let structs: BTreeSet<_> =
            self.slots.keys().flat_map(|name| name.match_indices('.').map(|(dot, _)| &name[..dot])).collect();
        let is_kept = |seen: &TypeStats| {
            let is_empty = seen.column.kind.is_none() && seen.cells == seen.nulls.count + seen.blanks.count;
            let is_struct = !seen.blanks.any() && seen.nulls.any() && structs.contains(&*seen.column.name);
            !is_empty || seen.arrays.any() || !(seen.column.is_optional || is_struct)
        };
        (0..self.columns.len()).filter(|&slot| is_kept(&self.columns[slot])).collect()
    }

    /// Checks the statistics of all rows against the options, and the sources against each other.
    pub fn check(&self, sources: &[Source], reading: &Reading<'_>) -> Result<()> {
        if self.slots.is_empty() {
            return Err(Error::input(&sources[0].name, "it is empty, so there are no columns"));
        }
        self.check_names(reading)?;
        let mut kept = self.kept_columns();
        kept.retain(|&slot| reading.is_chosen(self.name(slot)));
        for (number, source) in sources.iter().enumerate().filter(|(_, source)| !source.table.is_sparse()) {
            let lacks = |slot: &&usize| self.declared.get(&number).is_none_or(|own| !own.contains(slot));
            let lacking: Vec<_> = kept.iter().filter(lacks).map(|&slot| format!("{:?}", self.name(slot))).collect();
            if !lacking.is_empty() {
                let names = lacking.join(" or ");
                let flag = reading.options.spelling.name("columns");
                let reason =
                    format!("it has no column {names}, which another source has; name the shared ones with {flag}");
                let or_split = if source.constants.iter().any(|(name, _)| name == "split") {
                    format!(", or take one split with {}", reading.options.spelling.name("split"))
                } else {
                    String::new()
                };
                return Err(Error::input(&source.name, reason + &or_split));
            }
        }
        Error::all_of(kept.iter().map(|&slot| &self.columns[slot]).filter_map(|seen| {
            let has_names_as_text = seen.strings.any() && reading.options.type_of(&seen.column.name).is_some();
            classes::check(&seen.column.name, &seen.class_lists, has_names_as_text, reading.options).err()
        }))
    }

    /// The name and the lists of class names of each column.
    pub fn class_lists(&self) -> impl Iterator<Item = (&str, &classes::ClassLists)> {
        self.columns.iter().map(|seen| (&*seen.column.name, &seen.class_lists))
    }

    /// Checks that every column that an option names exists.
    fn check_names(&self, reading: &Reading<'_>) -> Result<()> {
        let options = reading.options;
        let text = options.tokenized_column();
        let known: HashSet<_> = self.slots.keys().flat_map(|name| name_and_structs(name)).collect();
        let exists =
            |asked: &str| known.contains(asked) || (text.is_some() && asked == INPUT_IDS) || reading.steps.takes(asked);
        let whole = options.columns.iter().flatten().map(String::as_str).filter(|asked| !exists(asked));
        let typed = options.types.keys().filter(|name| text.is_none() || *name != INPUT_IDS);
        let exact = typed
            .chain(options.fill.columns.keys())
            .chain(options.classes.keys().filter(|name| !options.type_hints.contains_key(*name)));
        let exact = exact.chain(&options.base64).map(String::as_str).chain(text);
        let unknown: Vec<_> =
            whole.chain(exact.filter(|&name| !self.slots.contains_key(name) && !reading.steps.takes(name))).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let mut names: Vec<_> = self.slots.keys().collect();
        names.sort_unstable();
        names.truncate(100);
        let advice = match text.is_some_and(|text| unknown.contains(&text)) {
            true => format!(
                "; name the one to tokenize with {}, or for chats use {}",
                options.spelling.name("text_column"),
                options.spelling.on("chat")
            ),
            false => String::new(),
        };
        let unknown: Vec<_> = unknown.iter().map(|name| format!("{name:?}")).collect();
        Err(Error::Usage(format!("there is no column {}; the columns are {names:?}{advice}", unknown.join(" or "))))
    }
}
