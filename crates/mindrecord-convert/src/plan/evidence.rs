//! What the values of a column say about its type.

use mindrecord::{DType, FieldType, Value};
use smallvec::SmallVec;

use crate::table::{Column, Place, excerpt};
use crate::{Datum, datum, number};

/// How often something was met, and where first.
#[derive(Default)]
pub(super) struct Tally {
    pub count: u64,
    pub place: String,
    pub example: String,
}

impl Tally {
    pub fn add(&mut self, place: impl ToString, example: impl FnOnce() -> String) {
        if self.count == 0 {
            (self.place, self.example) = (place.to_string(), example());
        }
        self.count += 1;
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
pub(super) struct Evidence {
    /// The first declaration. It stops being a field's if a later one differs.
    pub column: Column,
    /// Whether the source being read has declared the type, which its values then do not change.
    declared: bool,
    /// The rows that had a cell, and the last of them.
    pub cells: u64,
    pub last_row: Option<u64>,
    pub dtype: Option<DType>,
    pub numbers: Tally,
    /// `true` and `false` in untyped text, and `nan` and `inf`, which are words too.
    pub truth_words: Tally,
    pub float_words: u64,
    pub strings: Tally,
    /// How many strings, from the first on, are numbers with a unit.
    pub quantities: u64,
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
    /// Values that no field can hold, with what they are as the example.
    pub foreign: Tally,
    pub decimals: Tally,
}

/// The narrowest type, of those that inference gives, that holds both.
pub(super) fn promote(a: DType, b: DType) -> DType {
    match (a, b) {
        _ if a == b => a,
        _ if a.is_float() || b.is_float() => DType::Float64,
        _ => DType::Int64,
    }
}

impl Evidence {
    pub fn new(column: &Column) -> Self {
        Self { column: column.clone(), ..Self::default() }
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

    fn widen(&mut self, dtype: DType) {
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

    pub fn observe(&mut self, datum: &Datum<'_>, place: Place<'_>, null_words: &[String]) {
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
                    digits => self.observe(&digits, place, null_words),
                }
            }
            Datum::Value(Value::Array(_)) | Datum::List(_) => self.observe_array(datum, place),
            Datum::Value(number) => {
                self.numbers.add(place, String::new);
                self.observe_number(number, place);
            }
            Datum::Decimal(_) => self.decimals.add(place, String::new),
            Datum::Record(_) => self.foreign.add(place, || "maps".into()),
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

    fn observe_array(&mut self, datum: &Datum<'_>, place: Place<'_>) {
        self.arrays.add(place, String::new);
        if !self.declared && matches!(datum, Datum::List(_)) {
            self.free_axis = Some(0);
        }
        match datum.shape() {
            None => self.foreign.add(place, || "lists whose inner lists differ in length".into()),
            // An empty list says nothing of the depth. Like a null, it needs the first axis to be free.
            Some(shape) if *shape == [0] => self.blanks.add(place, String::new),
            Some(shape) => {
                // Below an axis of no length there is nothing to measure.
                let known = shape.iter().position(|&length| length == 0).unwrap_or(shape.len());
                let axis = |(depth, &length)| if depth <= known { Axis::Fixed(length) } else { Axis::Unknown };
                self.merge_axes(place, shape.iter().enumerate().map(axis));
            }
        }
        let Ok(()) = datum.try_for_each_leaf::<std::convert::Infallible>(&mut |leaf| {
            self.observe_elements(leaf, place);
            Ok(())
        });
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
            Datum::Decimal(_) => self.foreign.add(place, || "lists of exact decimals".into()),
            Datum::Value(_) => self.foreign.add(place, || "lists of text or bytes".into()),
            _ => self.foreign.add(place, || "lists of structs or maps".into()),
        }
    }
}

/// Whether a text means a missing value in a column of numbers.
pub(super) fn is_missing(text: &str, null_words: &[String]) -> bool {
    let text = text.trim();
    text.is_empty() || null_words.iter().any(|word| word == text)
}
