//! What the values of a column say about its type.

use std::sync::Arc;

use mindrecord::{DType, FieldType, Value};
use smallvec::SmallVec;

use crate::formats::json;
use crate::infer::number::{self, Parsed};
use crate::table::{Column, Place, datum, excerpt};
use crate::{Datum, Notation};

/// How often something was met, and where first.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub count: u64,
    pub place: String,
    pub example: String,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, place: impl ToString, example: impl FnOnce() -> String) {
        if self.count == 0 {
            self.place = place.to_string();
            self.example = example();
        }
        self.count += 1;
    }

    fn merge(&mut self, later: Self) {
        if self.count == 0 && (later.count > 0 || self.place.is_empty()) {
            self.place = later.place;
            self.example = later.example;
        }
        self.count += later.count;
    }

    pub fn any(&self) -> bool {
        self.count > 0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Axis {
    Unknown,
    Fixed(usize),
    Varies,
}

impl Axis {
    fn merge(&mut self, other: Self) {
        *self = match (*self, other) {
            (Self::Unknown, known) | (known, Self::Unknown) => known,
            (own, other) if own == other => own,
            _ => Self::Varies,
        };
    }
}

#[derive(Default)]
pub(super) struct TypeStats {
    /// The first declaration. `is_field` is cleared if a later one differs.
    pub column: Column,
    /// Whether the source being read has declared the type, which its values then do not change.
    declared: bool,
    /// The source of the first declaration.
    pub source: String,
    pub class_lists: super::classes::ClassLists,
    /// The rows that had a cell.
    pub cells: u64,
    pub dtype: Option<DType>,
    pub numbers: Tally,
    /// `true` and `false` in untyped text, and `nan` and `inf`, which are words too.
    pub truth_words: Tally,
    pub float_words: u64,
    pub strings: Tally,
    /// How many strings, from the first on, are numbers with a unit.
    pub quantities: u64,
    /// How many strings are numbers after all, such as `007`, and how many of those are integers of 64 bits.
    pub number_strings: u64,
    pub integer_strings: u64,
    pub longest_string: usize,
    pub bytes: Tally,
    pub arrays: Tally,
    pub axes: Vec<Axis>,
    /// The axis that the source's own type leaves free.
    pub free_axis: Option<usize>,
    pub nulls: Tally,
    /// Untyped text that is empty. Unlike a null, it needs no stand-in in a column of text.
    pub blanks: Tally,
    pub null_elements: Tally,
    /// Integers that a double would round.
    pub inexact: Tally,
    /// Lists of arrays that differ in shape.
    pub ragged: Tally,
    /// Values that are no arrays of numbers, with what they are as the example.
    pub nested: Tally,
    /// Whether some nested values contain bytes, and whether some are more than flat lists of bytes.
    pub has_nested_bytes: bool,
    pub has_structure: bool,
    /// Arrays that cannot be stored as such, with what they are as the example.
    pub foreign: Tally,
    pub decimals: Tally,
    /// Of the column that is tokenized: its texts that are lists or objects, up to the first that is not.
    pub is_tokenized: bool,
    pub structures: Tally,
    pub has_prose: bool,
}

/// The narrowest type, of those that inference gives, that holds both.
pub(super) fn promote(a: DType, b: DType) -> DType {
    match (a, b) {
        _ if a == b => a,
        _ if a.is_float() || b.is_float() => DType::Float64,
        _ => DType::Int64,
    }
}

impl TypeStats {
    pub fn new(column: &Column, source: &str, is_tokenized: bool) -> Self {
        let class_lists = vec![(source.into(), column.classes.clone())];
        Self { column: column.clone(), source: source.into(), class_lists, is_tokenized, ..Self::default() }
    }

    /// Adds the statistics of the rows that come next.
    pub fn merge(&mut self, later: Self) {
        self.column.is_field &= later.column.is_field && later.column.kind == self.column.kind;
        self.column.is_optional &= later.column.is_optional;
        for (source, list) in later.class_lists {
            if self.class_lists.iter().all(|(_, own)| !Arc::ptr_eq(own, &list) && *own != list) {
                self.class_lists.push((source, list));
            }
        }
        later.dtype.into_iter().for_each(|dtype| self.widen(dtype));
        if !later.axes.is_empty() {
            self.merge_axes(&later.arrays.place, later.axes.into_iter());
        }
        self.free_axis = self.free_axis.or(later.free_axis);
        self.longest_string = self.longest_string.max(later.longest_string);
        self.cells += later.cells;
        self.float_words += later.float_words;
        self.quantities += later.quantities;
        self.number_strings += later.number_strings;
        self.integer_strings += later.integer_strings;
        self.has_nested_bytes |= later.has_nested_bytes;
        self.has_structure |= later.has_structure;
        self.has_prose |= later.has_prose;
        macro_rules! merge {
            ($($tally:ident),*) => { $(self.$tally.merge(later.$tally);)* };
        }
        merge!(numbers, truth_words, strings, bytes, arrays, nulls, blanks, null_elements);
        merge!(inexact, ragged, nested, foreign, decimals, structures);
    }

    pub fn declare(&mut self, column: &Column, source: &str) {
        self.column.is_field &= column.is_field && column.kind == self.column.kind;
        self.column.is_optional &= column.is_optional;
        self.declared = column.kind.is_some();
        if let Some(FieldType::Number(dtype) | FieldType::Array(dtype, _)) = column.kind {
            self.widen(dtype);
        }
        match &column.kind {
            None => {}
            Some(FieldType::String) => self.strings.add(source, String::new),
            Some(FieldType::Bytes) => self.bytes.add(source, String::new),
            Some(FieldType::Number(_)) => self.numbers.add(source, String::new),
            Some(FieldType::Array(_, shape)) => {
                self.arrays.add(source, String::new);
                self.free_axis = self.free_axis.or(shape.iter().position(|&axis| axis < 0));
                let free = if column.is_field { Axis::Varies } else { Axis::Unknown };
                self.merge_axes(source, shape.iter().map(|&axis| axis.try_into().map_or(free, Axis::Fixed)));
            }
        }
    }

    #[inline]
    pub fn widen(&mut self, dtype: DType) {
        let dtype = if dtype == DType::UInt64 { DType::Int64 } else { dtype };
        self.dtype = Some(self.dtype.map_or(dtype, |own| promote(own, dtype)));
    }

    fn merge_axes(&mut self, place: impl ToString, axes: impl Iterator<Item = Axis>) {
        let axes: SmallVec<[Axis; 4]> = axes.collect();
        // Lists that end in empty ones may be of any greater depth.
        let shallower = if axes.len() < self.axes.len() { &axes[..] } else { &self.axes };
        if axes.len() != self.axes.len() && shallower.last().is_some_and(|&last| last != Axis::Fixed(0)) {
            return self.foreign.add(place, || "lists of different depths".into());
        }
        self.axes.resize(self.axes.len().max(axes.len()), Axis::Unknown);
        self.axes.iter_mut().zip(axes).for_each(|(own, axis)| own.merge(axis));
    }

    /// Returns the number, if the value is untyped text that plainly stands for one.
    #[inline(always)]
    pub fn observe(&mut self, datum: &Datum<'_>, place: Place<'_>, null_words: &[String]) -> Option<Parsed> {
        if self.is_tokenized && !self.has_prose {
            self.observe_prose(datum, place);
        }
        // Most values are like those before them, and need only be counted.
        let is_int = self.dtype == Some(DType::Int64);
        let is_float = self.dtype == Some(DType::Float64);
        match datum {
            _ if !null_words.is_empty() => {}
            Datum::Value(Value::Str(text)) | Datum::Text(text, _)
                if self.count_word(text, matches!(datum, Datum::Value(_))) =>
            {
                return None;
            }
            _ if !self.numbers.any() => {}
            Datum::Text(text, Notation::Plain) => match number::parse_short(text) {
                Some(parsed) if is_float || (is_int && matches!(parsed, Parsed::Int(_))) => {
                    self.numbers.count += 1;
                    self.longest_string = self.longest_string.max(text.len());
                    return Some(parsed);
                }
                _ => {}
            },
            Datum::Value(Value::Int(integer)) if (is_int || is_float) && number::is_exact_as_float(*integer) => {
                self.numbers.count += 1;
                return None;
            }
            Datum::Value(Value::Float(_)) if is_float => {
                self.numbers.count += 1;
                return None;
            }
            _ => {}
        }
        self.observe_any(datum, place, null_words);
        None
    }

    /// Counts a text if it is plainly one more string, and returns whether it was.
    #[inline(always)]
    pub fn count_word(&mut self, text: &str, is_typed: bool) -> bool {
        let is_word = self.strings.count > self.quantities && (is_typed || number::is_word(text));
        if is_word {
            self.strings.count += 1;
            self.longest_string = self.longest_string.max(text.len());
        }
        is_word
    }

    fn observe_prose(&mut self, datum: &Datum<'_>, place: Place<'_>) {
        match datum.as_text().map(str::trim) {
            None | Some("" | "null") => {}
            Some(text) if is_stored_structure(text) => self.structures.add(place, || excerpt(text)),
            Some(_) => self.has_prose = true,
        }
    }

    fn observe_any(&mut self, datum: &Datum<'_>, place: Place<'_>, null_words: &[String]) {
        match datum {
            Datum::Null => self.nulls.add(place, String::new),
            Datum::Text(text, notation) => {
                self.longest_string = self.longest_string.max(text.len());
                if is_missing(text, null_words) {
                    return self.blanks.add(place, String::new);
                }
                match number::infer(text, *notation) {
                    None => {
                        self.quantities +=
                            u64::from(self.quantities == self.strings.count && number::is_quantity(text));
                        self.strings.add(place, || excerpt(text));
                        let number = number::parse(text, *notation);
                        self.number_strings += u64::from(number.is_some());
                        self.integer_strings += u64::from(matches!(number, Some(Value::Int(_))));
                    }
                    Some(Value::Bool(_)) => self.truth_words.add(place, || excerpt(text)),
                    Some(value) => {
                        self.float_words += u64::from(value.as_float().is_some_and(|float| !float.is_finite()));
                        self.numbers.add(place, String::new);
                        self.observe_number(&value, place);
                    }
                }
            }
            Datum::Value(Value::Str(text)) => {
                self.longest_string = self.longest_string.max(text.len());
                if null_words.iter().any(|word| word == text) {
                    self.blanks.add(place, String::new);
                } else {
                    self.strings.add(place, || excerpt(text));
                }
            }
            Datum::Value(Value::Bytes(_)) => self.bytes.add(place, String::new),
            Datum::Value(Value::Array(array)) if array.shape().is_empty() => {
                match datum::element(array.dtype(), array.bytes()) {
                    Datum::Value(_) => {
                        self.numbers.add(place, String::new);
                        self.observe_elements(datum, place);
                    }
                    digits => self.observe_any(&digits, place, null_words),
                }
            }
            Datum::Value(Value::Array(_)) | Datum::List(_) | Datum::Record(_) => self.observe_nest(datum, place),
            Datum::Value(number) => {
                self.numbers.add(place, String::new);
                self.observe_number(number, place);
            }
            Datum::Decimal(_) => self.decimals.add(place, String::new),
        }
    }

    fn observe_number(&mut self, number: &Value<'_>, place: Place<'_>) {
        self.check_exact(number, place);
        if !self.declared {
            self.widen(match number {
                Value::Bool(_) => DType::Bool,
                Value::Int(_) => DType::Int64,
                _ => DType::Float64,
            });
        }
    }

    fn check_exact(&mut self, number: &Value<'_>, place: Place<'_>) {
        if let Some(integer) = number.as_int().filter(|&integer| !number::is_exact_as_float(integer)) {
            self.inexact.add(place, || integer.to_string());
        }
    }

    fn observe_nest(&mut self, datum: &Datum<'_>, place: Place<'_>) {
        let is_bytes = |item: &Datum<'_>| matches!(item, Datum::Value(Value::Bytes(_)));
        self.has_structure |= !matches!(datum, Datum::List(items) if items.iter().all(is_bytes));
        let unlike_numbers = datum.try_for_each_leaf(&mut |leaf| match leaf {
            Datum::Record(_) if std::ptr::eq(leaf, datum) => Err("objects with free keys"),
            Datum::Record(_) => Err("lists of objects"),
            Datum::Value(Value::Str(_) | Value::Bytes(_)) => Err("lists of text"),
            Datum::Decimal(_) => Err("lists of exact decimals"),
            _ => Ok(()),
        });
        match unlike_numbers {
            Ok(()) => self.observe_array(datum, place),
            Err(what) => {
                self.nested.add(place, || what.into());
                self.has_nested_bytes = self.has_nested_bytes || datum.has_bytes();
            }
        }
    }

    fn observe_array(&mut self, datum: &Datum<'_>, place: Place<'_>) {
        self.arrays.add(place, String::new);
        if !self.declared && matches!(datum, Datum::List(_)) {
            self.free_axis = Some(0);
        }
        match datum.shape() {
            None => self.observe_ragged(datum, place),
            // An empty list says nothing of the depth. Like a null, it needs the first axis to be free.
            Some(shape) if *shape == [0] => self.blanks.add(place, String::new),
            Some(shape) => self.merge_axes(place, measured(&shape)),
        }
        let Ok(()) = datum.try_for_each_leaf::<std::convert::Infallible>(&mut |leaf| {
            self.observe_elements(leaf, place);
            Ok(())
        });
    }

    fn observe_ragged(&mut self, datum: &Datum<'_>, place: Place<'_>) {
        let Datum::List(items) = datum else { unreachable!("only a list can lack a shape") };
        let shapes = items.iter().map(|item| item.shape().filter(|shape| !shape.is_empty()));
        let Some(mut shapes) = shapes.collect::<Option<Vec<_>>>() else {
            return self.nested.add(place, || "lists that are uneven at several depths".into());
        };
        self.ragged.add(place, String::new);
        // An empty list among others says nothing of the depth.
        shapes.retain(|shape| **shape != [0]);
        for shape in shapes {
            self.merge_axes(place, std::iter::once(Axis::Varies).chain(measured(&shape)));
        }
    }

    fn observe_elements(&mut self, leaf: &Datum<'_>, place: Place<'_>) {
        match leaf {
            Datum::Null => self.null_elements.add(place, String::new),
            Datum::Value(Value::Array(array)) => {
                if !self.declared {
                    self.widen(array.dtype());
                }
                if matches!(array.dtype(), DType::Int64 | DType::UInt64) {
                    // Only a large element needs a closer look.
                    let is_large = |bytes: &&[u8; 8]| i64::from_le_bytes(**bytes).unsigned_abs() >> 53 != 0;
                    let unsigned = array.dtype() == DType::UInt64;
                    for bytes in array.bytes().as_chunks().0.iter().filter(|bytes| is_large(bytes) || unsigned) {
                        match datum::element(array.dtype(), bytes) {
                            Datum::Value(number) => self.check_exact(&number, place),
                            digits => self.observe_elements(&digits, place),
                        }
                    }
                }
            }
            Datum::Value(number @ (Value::Bool(_) | Value::Int(_) | Value::Float(_))) => {
                self.observe_number(number, place);
            }
            Datum::Text(text, notation) => match number::infer(text, *notation) {
                Some(number) => self.observe_number(&number, place),
                None => self.foreign.add(place, || "lists of numbers too large for 64 bits".into()),
            },
            _ => {}
        }
    }
}

/// The axes of a shape. Below one of no length there is nothing to measure.
fn measured(shape: &[usize]) -> impl Iterator<Item = Axis> {
    let known = shape.iter().position(|&length| length == 0).unwrap_or(shape.len());
    shape
        .iter()
        .enumerate()
        .map(move |(depth, &length)| if depth <= known { Axis::Fixed(length) } else { Axis::Unknown })
}

/// Whether a text means a missing value in a column of numbers.
#[inline]
pub(super) fn is_missing(text: &str, null_words: &[String]) -> bool {
    let text = number::trim(text);
    text.is_empty() || null_words.iter().any(|word| word == text)
}

/// Whether a text is a list or an object, in JSON or as Python prints it.
fn is_stored_structure(text: &str) -> bool {
    let is_python = ["[{'", "{'", "['"].iter().any(|start| text.starts_with(start)) && text.ends_with([']', '}']);
    is_python || (text.starts_with(['[', '{']) && json::parse(text).is_ok())
}
