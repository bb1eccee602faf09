//! From the evidence on a column to its type, and to what stands for its missing values.

use mindrecord::{DType, FieldType, Value};

use super::evidence::{Axis, Evidence, Tally, promote};
use super::target::Target;
use crate::{ConvertOptions, Error, Notation, Result, Spelling, number};

pub(super) struct Decision<'a> {
    pub seen: &'a Evidence,
    pub options: &'a ConvertOptions,
    pub notices: &'a mut Vec<String>,
}

impl<'a> Decision<'a> {
    pub fn target(mut self) -> Result<Target> {
        let name = self.name();
        let asked = self.options.types.get(name);
        let mut kind = match asked {
            Some(kind) => kind.clone(),
            None => self.infer()?,
        };
        let fill = match &mut kind {
            FieldType::Number(dtype) => self.fill_numbers(dtype, self.missing(), asked.is_some())?,
            FieldType::Array(dtype, _) => {
                self.tell_of_stand_in(self.seen.nulls.count, &self.seen.nulls, "empty arrays");
                let elements = &self.seen.null_elements;
                self.fill_numbers(dtype, (elements.count, elements), asked.is_some())?
            }
            text => {
                let fill = self.options.fill_columns.get(name).cloned().unwrap_or_default();
                self.tell_of_stand_in(self.seen.nulls.count, &self.seen.nulls, &format!("{fill:?}"));
                Some(if *text == FieldType::String { fill.into() } else { fill.into_bytes().into() })
            }
        };
        if asked.is_none() && self.seen.inexact.any() && kind.name().starts_with("float") {
            return Err(self.refuse_rounding());
        }
        Ok(Target { kind, fill, rounds: asked.is_some() })
    }

    fn name(&self) -> &'a str {
        &self.seen.column.name
    }

    fn as_type(&self, kind: &str) -> String {
        self.options.spelling.kind(self.name(), kind)
    }

    fn refuse(&self, at: &Tally, reason: String) -> Error {
        Error::input(format!("{}, column {:?}", at.place, self.name()), reason)
    }

    /// The number of missing cells, and the tally that has the place of one.
    fn missing(&self) -> (u64, &'a Tally) {
        let Evidence { nulls, blanks, .. } = self.seen;
        (nulls.count + blanks.count, if blanks.any() { blanks } else { nulls })
    }

    fn infer(&mut self) -> Result<FieldType> {
        let seen = self.seen;
        let scalars = [&seen.numbers, &seen.truth_words, &seen.strings].into_iter().find(|tally| tally.any());
        if seen.decimals.any() {
            let (float, text) = (self.as_type("float64"), self.as_type("string"));
            let reason =
                format!("MindRecord has no exact decimals; round them with {float}, or keep their digits with {text}");
            return Err(self.refuse(&seen.decimals, reason));
        }
        if seen.foreign.any() {
            return Err(self.refuse_form(&seen.foreign, &seen.foreign.example));
        }
        if let (true, Some(kind)) = (seen.column.is_field && !seen.nulls.any(), &seen.column.kind) {
            return Ok(kind.clone());
        }
        if seen.arrays.any() {
            return match scalars.or(Some(&seen.bytes).filter(|bytes| bytes.any())) {
                Some(single) => Err(self.refuse_form(single, "both lists and single values in a column")),
                None => Ok(FieldType::Array(seen.dtype.unwrap_or(DType::Int64), self.shape()?)),
            };
        }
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
                    let (Tally { place, example, .. }, name) = (&seen.strings, self.name());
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
        if number::is_numeral(word.example.trim_matches('"'), Notation::Plain) {
            notice += &format!("; if that is a number too, pass {}", self.as_type("int64"));
        } else if self.options.spelling == Spelling::Flags && !word.example.is_empty() {
            notice += "; if that means a missing number, name it with --null";
        }
        self.notices.push(notice);
    }

    fn refuse_form(&self, at: &Tally, what: &str) -> Error {
        let (text, columns) = (self.as_type("string"), self.options.spelling.columns());
        self.refuse(at, format!("MindRecord cannot hold {what}; store them as JSON text with {text}, or leave the column out with {columns}"))
    }

    fn shape(&self) -> Result<Vec<i64>> {
        let mut axes = self.seen.axes.clone();
        if axes.is_empty() {
            axes.push(Axis::Varies);
        }
        if self.missing().0 > 0 {
            axes[0] = Axis::Varies;
        }
        let length = |axis: &Axis| if let Axis::Fixed(length @ 1..) = *axis { length as i64 } else { -1 };
        let mut shape: Vec<i64> = axes.iter().map(length).collect();
        match (shape.iter().filter(|&&axis| axis == -1).count(), self.seen.free_axis) {
            (0, Some(free)) => shape[free] = -1,
            (0 | 1, _) => {}
            _ => return Err(self.refuse_form(&self.seen.arrays, "arrays that vary in more than one axis")),
        }
        Ok(shape)
    }

    fn tell_of_stand_in(&mut self, count: u64, first: &Tally, stand_in: &str) {
        if count > 0 {
            let (place, name) = (&first.place, self.name());
            let plural = if count == 1 { "" } else { "s" };
            self.notices
                .push(format!("{place}: column {name:?} has {count} missing value{plural}, stored as {stand_in}"));
        }
    }

    /// Chooses what stands for a missing number, and widens an inferred type to hold it.
    fn fill_numbers(
        &mut self,
        dtype: &mut DType,
        missing: (u64, &Tally),
        is_fixed: bool,
    ) -> Result<Option<Value<'static>>> {
        let (name, (count, first)) = (self.name(), missing);
        let advice = self.options.spelling.fill(name);
        let Some(text) = self.options.fill_columns.get(name).or(self.options.fill.as_ref()) else {
            if count > 0 && !dtype.is_float() {
                if is_fixed {
                    return Err(self
                        .refuse(first, format!("a value is missing, and {dtype} has no NaN; give one with {advice}")));
                }
                *dtype = DType::Float64;
            }
            self.tell_of_stand_in(count, first, &format!("NaN in a {dtype} column; {advice} gives another"));
            return Ok(dtype.is_float().then_some(Value::Float(f64::NAN)));
        };
        let fill = number::parse(text, Notation::Plain).ok_or_else(|| {
            Error::Usage(format!("column {name:?} holds numbers, so it cannot be filled with {text:?}; give a number"))
        })?;
        if count > 0 && !is_fixed && !dtype.is_float() && !super::target::holds(*dtype, &fill) {
            *dtype = promote(*dtype, if fill.as_float().is_some() { DType::Float64 } else { DType::Int64 });
        }
        self.tell_of_stand_in(count, first, text);
        Ok(Some(fill))
    }

    fn refuse_rounding(&self) -> Error {
        let (inexact, text) = (&self.seen.inexact, self.as_type("string"));
        let example = &inexact.example;
        let (count, first) = if self.seen.null_elements.any() { (1, &self.seen.null_elements) } else { self.missing() };
        if count > 0 && !self.seen.dtype.is_some_and(DType::is_float) {
            let fill = self.options.spelling.fill(self.name());
            let reason = format!(
                "a value is missing, but NaN needs a float column, which would round {example} ({}); \
                 give an integer with {fill}, or keep the digits with {text}",
                inexact.place
            );
            return self.refuse(first, reason);
        }
        let float = self.as_type("float64");
        let reason = format!(
            "the column has fractions, but a float would round {example}; allow that with {float}, or keep the digits with {text}"
        );
        self.refuse(inexact, reason)
    }
}
