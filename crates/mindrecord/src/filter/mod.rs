//! Conditions on a row's numbers and strings. They are parsed and evaluated here, and never become SQL.

mod parser;
mod ranges;
mod tokens;

use std::cmp::Ordering;

pub(crate) use ranges::Alternative;

use crate::{Cell, DType, Error, Result, Schema, f16};

#[derive(Clone, Debug, PartialEq)]
enum Literal {
    Int(i128),
    Float(f64),
    Text(String),
}

#[derive(Debug)]
enum Operand {
    /// A position in [`Filter::fields`], and the field's type if it is a number.
    Field(usize, Option<DType>),
    Literal(Literal),
}

/// Which outcomes of a comparison make it true: less, equal, greater, and unordered as with NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Comparison([bool; 4]);

#[derive(Debug)]
enum Condition {
    Compare(Operand, Comparison, Operand),
    /// The list is sorted.
    In(Operand, Vec<Literal>),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

/// A condition, as [`Reader::filter`](crate::Reader::filter) takes it, for rows that are in no dataset yet.
pub struct Filter {
    fields: Vec<String>,
    condition: Condition,
}

impl Filter {
    /// Parses a condition on the fields of `schema`.
    pub fn parse(text: &str, schema: &Schema) -> Result<Self> {
        let parsed = tokens::split(text).and_then(|tokens| parser::parse(&tokens, schema));
        let shown: String = text.chars().take(200).collect();
        parsed.map_err(|reason| Error::Usage(format!("the condition {shown:?} is wrong: {reason}")))
    }

    /// Whether a condition names a field, whatever else may be wrong with it.
    pub(crate) fn mentions(text: &str, name: &str) -> bool {
        let is_it = |(token, _): &(tokens::Token, &str)| matches!(token, tokens::Token::Name(own) if own == name);
        tokens::split(text).is_ok_and(|tokens| tokens.iter().any(is_it))
    }

    /// The names of the fields that it needs, sorted.
    pub fn fields(&self) -> &[String] {
        &self.fields
    }

    /// `cells` holds the values of [`fields`](Self::fields).
    pub fn matches(&self, cells: &[Cell<'_>]) -> bool {
        self.condition.holds(cells)
    }
}

#[derive(Clone, Copy)]
enum Term<'a> {
    Int(i128),
    Float(f64),
    Text(&'a str),
}

impl Literal {
    fn term(&self) -> Term<'_> {
        match self {
            Self::Int(value) => Term::Int(*value),
            Self::Float(value) => Term::Float(*value),
            Self::Text(text) => Term::Text(text),
        }
    }
}

/// A float as a field of this type means it, so that `x == 0.1` holds for a `float32` however it was given.
pub(crate) fn rounded(value: f64, dtype: Option<DType>) -> f64 {
    match dtype {
        Some(DType::Float32) => (value as f32).into(),
        Some(DType::Float16) => f16::from_f64(value).into(),
        _ => value,
    }
}

impl Operand {
    fn term<'a>(&'a self, cells: &[Cell<'a>]) -> Term<'a> {
        match self {
            Self::Literal(literal) => literal.term(),
            Self::Field(position, dtype) => Term::of(cells[*position], *dtype),
        }
    }
}

impl<'a> Term<'a> {
    fn of(cell: Cell<'a>, dtype: Option<DType>) -> Self {
        match cell {
            Cell::Bool(value) => Term::Int(value.into()),
            Cell::Int(value) => Term::Int(value.into()),
            Cell::Float(value) => Term::Float(rounded(value, dtype)),
            Cell::Str(text) => Term::Text(text),
            Cell::Bytes(_) | Cell::Array(_) => unreachable!("the parser takes only scalar fields"),
        }
    }
}

/// A position in a [`Comparison`].
fn outcome(a: Term<'_>, b: Term<'_>) -> usize {
    compare(a, b).map_or(3, |order| (order as i8 + 1) as usize)
}

/// Exact, also between an integer and a float.
fn compare(a: Term<'_>, b: Term<'_>) -> Option<Ordering> {
    match (a, b) {
        (Term::Int(a), Term::Int(b)) => Some(a.cmp(&b)),
        (Term::Float(a), Term::Float(b)) => a.partial_cmp(&b),
        (Term::Text(a), Term::Text(b)) => Some(a.cmp(b)),
        (Term::Int(a), Term::Float(b)) => (a as f64).partial_cmp(&b).map(|order| order.then(a.cmp(&(b as i128)))),
        (Term::Float(_), Term::Int(_)) => compare(b, a).map(Ordering::reverse),
        _ => None,
    }
}

impl Condition {
    fn holds(&self, cells: &[Cell<'_>]) -> bool {
        match self {
            Self::Compare(a, Comparison(outcomes), b) => outcomes[outcome(a.term(cells), b.term(cells))],
            Self::In(operand, list) => {
                let term = operand.term(cells);
                list.binary_search_by(|literal| compare(literal.term(), term).unwrap_or(Ordering::Less)).is_ok()
            }
            Self::Not(condition) => !condition.holds(cells),
            Self::All(conditions) => conditions.iter().all(|condition| condition.holds(cells)),
            Self::Any(conditions) => conditions.iter().any(|condition| condition.holds(cells)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Field, FieldType};

    fn outcome(text: &str) -> Result<bool> {
        let row = [
            ("big", FieldType::Number(DType::Int64), Cell::Int((1 << 53) + 1)),
            ("data", FieldType::Bytes, Cell::Bytes(b"")),
            ("flag", FieldType::Number(DType::Bool), Cell::Bool(true)),
            ("label", FieldType::Number(DType::Int32), Cell::Int(4)),
            ("missing", FieldType::Number(DType::Float64), Cell::Float(f64::NAN)),
            ("my name", FieldType::String, Cell::Str("it's")),
            ("pet", FieldType::Number(DType::Int32), Cell::Int(1)),
            ("score", FieldType::Number(DType::Float32), Cell::Float(0.1f32.into())),
            ("类别", FieldType::String, Cell::Str("猫")),
        ];
        let classes = |name| if name == "pet" { vec!["cat".into(), "dog".into(), "0".into()] } else { Vec::new() };
        let schema = Schema::new(
            row.iter().map(|(name, kind, _)| Field::new(*name, kind.clone()).with_classes(classes(*name))),
        )?;
        let filter = Filter::parse(text, &schema)?;
        let cells: Vec<_> = filter.fields().iter().map(|name| row[schema.position(name).unwrap()].2).collect();
        Ok(filter.matches(&cells))
    }

    #[test]
    fn conditions_mean_what_they_do_in_python_and_sql() {
        for (text, expected) in [
            ("label in (1, 4) and big >= 50", true),
            ("label not in [9, 4,]", false),
            ("label in ()", false),
            ("pet == 'dog' and 'cat' != pet and pet in ('0', 1) and pet not in ('cat', '0')", true),
            ("pet == 'cat' or pet == '0'", false),
            ("label = 1 OR label = 4 AND NOT flag", false),
            ("not label <> 4", true),
            ("1 < label <= 4", true),
            ("label > -1e3 and label < 4.5", true),
            ("big == 9007199254740992.0", false),
            ("score == 0.1 and score in (0.1, 7)", true),
            ("missing != missing and not missing >= 0", true),
            ("`my name` == 'it''s' and `my name` == \"it's\"", true),
            ("类别 == '猫' and flag == true", true),
        ] {
            assert_eq!(outcome(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_wrong_condition_is_explained() {
        let deep = format!("{}flag", "(not ".repeat(10_000));
        for (text, hint) in [
            ("lable == 1", "no field \"lable\""),
            ("label == '1'", "a number with text"),
            ("pet == 'Dog'", "no class \"Dog\"; its classes are [\"cat\""),
            ("pet < 'dog'", "no order"),
            ("data == 1", "numbers and strings"),
            ("label == 1; DROP TABLE INDEXES", "';'"),
            ("label ==", "ends too soon"),
            ("类别 == 'x", "never closed"),
            ("label", "compar"),
            ("1 == 1", "names no field"),
            (&deep, "nested"),
        ] {
            let message = outcome(text).unwrap_err().to_string();
            assert!(message.contains(hint), "{message}");
        }
    }
}
