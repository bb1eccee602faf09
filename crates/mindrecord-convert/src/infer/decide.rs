//! From the statistics of a column to its type, and to what stands for its missing values.

use mindrecord::{DType, FieldType, Value};

use super::classes;
use super::form::Form;
use super::target::Target;
use super::type_stats::{Axis, Tally, TypeStats, promote};
use crate::infer::number;
use crate::table::{INPUT_IDS, Reading};
use crate::{ConvertOptions, Error, Notation, Result};

pub(super) struct Decision<'a> {
    seen: &'a TypeStats,
    /// The values that are null, and the rows that have none.
    nulls: Tally,
    options: &'a ConvertOptions,
    notices: &'a mut Vec<String>,
}

impl<'a> Decision<'a> {
    /// For a column of a table with this many rows.
    pub fn new(seen: &'a TypeStats, rows: u64, reading: &'a Reading<'_>, notices: &'a mut Vec<String>) -> Self {
        let place = if seen.nulls.place.is_empty() { &seen.source } else { &seen.nulls.place };
        let nulls = Tally { count: seen.nulls.count + rows - seen.cells, place: place.clone(), example: String::new() };
        Self { seen, nulls, options: reading.options, notices }
    }

    pub fn form(mut self) -> Result<Form> {
        let seen = self.seen;
        let name = self.name();
        let options = self.options;
        if options.tokenized_column() == Some(name) {
            return self.tokens();
        } else if options.base64.iter().any(|asked| asked == name) {
            return Ok(Form::Base64);
        }
        let classes = options.classes.get(name);
        self.tell_of_classes(classes);
        let form = match (options.type_of(name), classes) {
            (Some(kind @ FieldType::Number(_)), Some(classes)) if seen.strings.any() => {
                let labels = classes::positions(classes).into_iter().map(|(name, label)| (name.into(), label));
                return Ok(Form::Labels(self.target(kind.clone(), true)?, labels.collect()));
            }
            (Some(kind), _) => return self.target(kind.clone(), true).map(Form::Plain),
            (None, _) => self.infer()?,
        };
        let fields: Vec<_> = form.fields(name).into_iter().map(|(name, _)| name).collect();
        let (at, how) = match &form {
            Form::Json => (&seen.nested, format!("has {}, so it is stored as JSON text", seen.nested.example)),
            Form::Shaped(..) => {
                (&seen.arrays, format!("has arrays of several shapes; it is stored flat, with {:?}", fields[1]))
            }
            Form::Ragged(..) => (&seen.ragged, format!("has uneven lists; it is stored flat, with {:?}", fields[1])),
            Form::Files { .. } => (
                &seen.nested,
                format!("has several bytes in a row; they are joined in {:?}, with {:?}", fields[0], fields[1]),
            ),
            _ => return Ok(form),
        };
        self.notices.push(format!("{}: column {name:?} {how}", at.place));
        Ok(form)
    }

    fn tokens(&mut self) -> Result<Form> {
        let seen = self.seen;
        let flag = self.options.spelling.name("text_column");
        let chat = self.options.spelling.on("chat");
        if let Some(other) = [&seen.nested, &seen.arrays].into_iter().find(|tally| tally.any()) {
            return Err(self.refuse(
                other,
                format!("it holds no plain text to tokenize; name another with {flag}, or for chats use {chat}"),
            ));
        }
        if seen.structures.any() && !seen.has_prose && self.options.type_of(self.name()) != Some(&FieldType::String) {
            let reason = format!(
                "it holds JSON, such as {}, and no plain text to tokenize; for chats use {chat}, or name another \
                 column with {flag}. If a model is to learn the JSON itself, pass {}",
                seen.structures.example,
                self.as_type("string")
            );
            return Err(self.refuse(&seen.structures, reason));
        }
        let kind = match self.options.type_of(INPUT_IDS) {
            None => FieldType::Array(DType::Int32, vec![-1]),
            Some(FieldType::Number(dtype)) => FieldType::Array(*dtype, vec![-1]),
            Some(array @ FieldType::Array(..)) => array.clone(),
            Some(other) => {
                return Err(Error::Usage(format!("token ids cannot be {other}; give a type such as uint16[-1]")));
            }
        };
        Ok(Form::Tokens {
            text: self.target(FieldType::String, true)?,
            ids: Target { kind, fill: None, rounds: false },
        })
    }

    fn tell_of_classes(&mut self, asked: Option<&Vec<String>>) {
        let Some(asked) = asked else { return };
        let name = self.name();
        for (source, own) in self.seen.class_lists.iter().filter(|(_, own)| classes::renames(own, asked)) {
            let (old, new) = own.iter().zip(asked).find(|(old, new)| old != new).expect("some class is renamed");
            self.notices.push(format!(
                "{source}: the classes given for column {name:?} are not its own, so they rename those in order, as \
                 {old:?} to {new:?}"
            ));
        }
        if self.seen.strings.any() && self.options.type_of(name).is_none() {
            let place = &self.seen.strings.place;
            let flag = self.as_type("int32");
            self.notices.push(format!("{place}: column {name:?} stays text; {flag} stores the labels of its classes"));
        }
    }

    /// With `is_asked`, the user chose the type.
    fn target(&mut self, mut kind: FieldType, is_asked: bool) -> Result<Target> {
        let name = self.name();
        let nulls = &self.nulls.clone();
        let fill = match &mut kind {
            FieldType::Number(dtype) => self.fill_numbers(dtype, &self.missing(), is_asked)?,
            FieldType::Array(dtype, _) => {
                self.tell_of_stand_in(nulls, "empty arrays");
                self.fill_numbers(dtype, &self.seen.null_elements, is_asked)?
            }
            text => {
                let fill = self.options.fill.columns.get(name).cloned().unwrap_or_default();
                self.tell_of_stand_in(nulls, &format!("{fill:?}"));
                Some(if *text == FieldType::String { fill.into() } else { fill.into_bytes().into() })
            }
        };
        if !is_asked && self.seen.inexact.any() && kind.name().starts_with("float") {
            return Err(self.refuse_rounding());
        }
        Ok(Target { kind, fill, rounds: is_asked })
    }

    fn name(&self) -> &'a str {
        &self.seen.column.name
    }

    fn as_type(&self, kind: &str) -> String {
        self.options.spelling.kind(self.name(), kind)
    }

    fn refuse(&self, at: &Tally, reason: String) -> Error {
        Error::in_column(&at.place, self.name(), reason)
    }

    /// The missing cells, with the place of one.
    fn missing(&self) -> Tally {
        let blanks = &self.seen.blanks;
        Tally { count: self.nulls.count + blanks.count, ..if blanks.any() { blanks } else { &self.nulls }.clone() }
    }

    fn infer(&mut self) -> Result<Form> {
        let seen = self.seen;
        let single =
            [&seen.numbers, &seen.truth_words, &seen.strings, &seen.bytes].into_iter().find(|tally| tally.any());
        if seen.decimals.any() {
            let float = self.as_type("float64");
            let text = self.as_type("string");
            let reason =
                format!("MindRecord has no exact decimals; round them with {float}, or keep their digits with {text}");
            return Err(self.refuse(&seen.decimals, reason));
        }
        if let Some(kind) =
            seen.column.kind.as_ref().filter(|_| seen.column.is_field && !self.nulls.any() && !seen.foreign.any())
        {
            return self.target(kind.clone(), false).map(Form::Plain);
        } else if let Some(single) = single.filter(|_| seen.arrays.any() || seen.nested.any()) {
            return Err(self.refuse_form(single, "both lists and single values in a column"));
        } else if seen.nested.any() {
            return Ok(if seen.has_nested_bytes {
                Form::Files { has_structure: seen.has_structure }
            } else {
                Form::Json
            });
        } else if seen.foreign.any() {
            return Err(self.refuse_form(&seen.foreign, &seen.foreign.example));
        }
        let dtype = seen.dtype.unwrap_or(DType::Int64);
        let kind = match seen.arrays.any().then(|| self.shape().filter(|_| !seen.ragged.any())) {
            None => self.infer_single()?,
            Some(Some(shape)) => FieldType::Array(dtype, shape),
            Some(None) => {
                let flat = self.target(FieldType::Array(dtype, vec![-1]), false)?;
                let rank = seen.axes.len();
                return Ok(if seen.ragged.any() { Form::Ragged(flat, rank - 1) } else { Form::Shaped(flat, rank) });
            }
        };
        self.target(kind, false).map(Form::Plain)
    }

    fn infer_single(&mut self) -> Result<FieldType> {
        let seen = self.seen;
        let scalars = [&seen.numbers, &seen.truth_words, &seen.strings].into_iter().find(|tally| tally.any());
        if seen.bytes.any() {
            let reason =
                format!("the column mixes bytes with other values; store all as bytes with {}", self.as_type("bytes"));
            return scalars.map_or(Ok(FieldType::Bytes), |other| Err(self.refuse(other, reason)));
        }
        let numerals = seen.numbers.count - seen.float_words;
        let words = seen.strings.count + seen.truth_words.count;
        Ok(match seen.dtype {
            Some(dtype) if words == 0 => FieldType::Number(dtype),
            None if seen.truth_words.any() && !seen.strings.any() => FieldType::Number(DType::Bool),
            _ => {
                if seen.strings.any() && seen.quantities == seen.strings.count {
                    let Tally { place, example, .. } = &seen.strings;
                    let name = self.name();
                    self.notices.push(format!(
                        "{place}: column {name:?} is stored as text, because its numbers have units, as in {example}"
                    ));
                } else if numerals >= words && words > 0 {
                    self.tell_of_text(if seen.strings.any() { &seen.strings } else { &seen.truth_words });
                }
                FieldType::String
            }
        })
    }

    fn tell_of_text(&mut self, word: &Tally) {
        let mut notice = format!(
            "{}: column {:?} is stored as text, although it is mostly numbers, because of {}",
            word.place,
            self.name(),
            if word.example.is_empty() { "this source" } else { &word.example }
        );
        let seen = self.seen;
        let has_floats = seen.dtype.is_some_and(DType::is_float) || self.missing().any();
        if seen.strings.any() && seen.integer_strings == seen.strings.count && !has_floats {
            notice += &format!("; if that is a number too, use {}", self.as_type("int64"));
        } else if seen.strings.any() && seen.number_strings == seen.strings.count {
            notice += &format!("; {} stores numbers, rounded to 15 digits or more", self.as_type("float64"));
        } else if !word.example.is_empty() && !number::is_numeral(word.example.trim_matches('"'), Notation::Plain) {
            notice += &format!("; if that means a missing number, name it with {}", self.options.spelling.name("null"));
        }
        self.notices.push(notice);
    }

    fn refuse_form(&self, at: &Tally, what: &str) -> Error {
        let text = self.as_type("string");
        let columns = self.options.spelling.name("columns");
        self.refuse(at, format!("MindRecord cannot hold {what}; store them as JSON text with {text}, or leave the column out with {columns}"))
    }

    /// Nothing, if more than one axis varies.
    fn shape(&self) -> Option<Vec<i64>> {
        let mut axes = self.seen.axes.clone();
        if axes.is_empty() {
            axes.push(Axis::Varies);
        }
        if self.missing().any() {
            axes[0] = Axis::Varies;
        }
        let length = |axis: &Axis| if let Axis::Fixed(length @ 1..) = *axis { length as i64 } else { -1 };
        let mut shape: Vec<i64> = axes.iter().map(length).collect();
        match (shape.iter().filter(|&&axis| axis == -1).count(), self.seen.free_axis) {
            (0, Some(free)) => shape[free] = -1,
            (0 | 1, _) => {}
            _ => return None,
        }
        Some(shape)
    }

    fn tell_of_stand_in(&mut self, missing: &Tally, stand_in: &str) {
        if missing.any() {
            let Tally { place, count, .. } = missing;
            let name = self.name();
            let plural = if *count == 1 { "" } else { "s" };
            self.notices
                .push(format!("{place}: column {name:?} has {count} missing value{plural}, stored as {stand_in}"));
        }
    }

    /// Chooses what stands for a missing number, and widens an inferred type to hold it.
    fn fill_numbers(&mut self, dtype: &mut DType, missing: &Tally, is_fixed: bool) -> Result<Option<Value<'static>>> {
        let name = self.name();
        let count = missing.count;
        let advice = self.options.spelling.fill(name);
        let Some(text) = self.options.fill.columns.get(name).or(self.options.fill.numbers.as_ref()) else {
            if count > 0 && !dtype.is_float() {
                if is_fixed {
                    return Err(self.refuse(
                        missing,
                        format!("a value is missing, and {dtype} has no NaN; give one with {advice}"),
                    ));
                }
                *dtype = DType::Float64;
            }
            self.tell_of_stand_in(missing, &format!("NaN in a {dtype} column; {advice} gives another"));
            return Ok(dtype.is_float().then_some(Value::Float(f64::NAN)));
        };
        let fill = number::parse(text, Notation::Plain).ok_or_else(|| {
            Error::Usage(format!("column {name:?} holds numbers, so it cannot be filled with {text:?}; give a number"))
        })?;
        if count > 0 && !is_fixed && !dtype.is_float() && !super::target::holds(*dtype, &fill) {
            *dtype = promote(*dtype, if fill.as_float().is_some() { DType::Float64 } else { DType::Int64 });
        }
        self.tell_of_stand_in(missing, text);
        Ok(Some(fill))
    }

    fn refuse_rounding(&self) -> Error {
        let inexact = &self.seen.inexact;
        let text = self.as_type("string");
        let example = &inexact.example;
        let missing = if self.seen.null_elements.any() { &self.seen.null_elements } else { &self.missing() };
        if missing.any() && !self.seen.dtype.is_some_and(DType::is_float) {
            let fill = self.options.spelling.fill(self.name());
            let reason = format!(
                "a value is missing, but NaN needs a float column, which would round {example} ({}); \
                 give an integer with {fill}, or keep the digits with {text}",
                inexact.place
            );
            return self.refuse(missing, reason);
        }
        let float = self.as_type("float64");
        let reason = format!(
            "the column has fractions, but a float would round {example}; allow that with {float}, or keep the digits \
             with {text}"
        );
        self.refuse(inexact, reason)
    }
}
