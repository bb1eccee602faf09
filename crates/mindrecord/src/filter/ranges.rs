//! What a condition says of all the rows whose value in one field lies within a range, for the sorted index.

use std::cmp::Ordering;

use super::{Comparison, Condition, Filter, Operand, Term, compare, outcome};
use crate::Cell;

/// One of the conditions that a filter joins with `or`.
#[derive(Clone, Copy)]
pub(crate) struct Alternative<'a>(&'a Condition);

impl Filter {
    pub(crate) fn alternatives(&self) -> impl Iterator<Item = Alternative<'_>> {
        match &self.condition {
            Condition::Any(conditions) => conditions.iter().map(Alternative),
            other => std::slice::from_ref(other).iter().map(Alternative),
        }
    }
}

impl Operand {
    /// Its least and greatest value, unless it is another field.
    fn range<'a>(&'a self, field: usize, range: [Cell<'a>; 2]) -> Option<[Term<'a>; 2]> {
        match self {
            Self::Literal(literal) => Some([literal.term(); 2]),
            Self::Field(position, dtype) => (*position == field).then(|| range.map(|cell| Term::of(cell, *dtype))),
        }
    }
}

impl Alternative<'_> {
    /// `field` is a position in [`Filter::fields`].
    pub fn mentions(self, field: usize) -> bool {
        let is_it = |operand: &Operand| matches!(operand, Operand::Field(position, _) if *position == field);
        match self.0 {
            Condition::Compare(a, _, b) => is_it(a) || is_it(b),
            Condition::In(operand, _) => is_it(operand),
            Condition::Not(inner) => Alternative(inner).mentions(field),
            Condition::All(operands) | Condition::Any(operands) => {
                operands.iter().any(|operand| Alternative(operand).mentions(field))
            }
        }
    }

    /// Whether it holds, if that is the same for all such rows. In a range, NaN is the greatest value.
    pub fn verdict(self, field: usize, range: [Cell<'_>; 2]) -> Option<bool> {
        match self.0 {
            Condition::Compare(a, Comparison(outcomes), b) => {
                let a = a.range(field, range)?;
                let b = b.range(field, range)?;
                let [first, last] = [0, 1].map(|end| outcome(a[end], b[end]));
                let possible = &outcomes[first.min(last)..=first.max(last)];
                let is_known = (first == 3) == (last == 3) && possible.iter().all(|&holds| holds == possible[0]);
                is_known.then_some(possible[0])
            }
            Condition::In(operand, list) => {
                let [least, greatest] = operand.range(field, range)?;
                let next = list.partition_point(|literal| compare(literal.term(), least).is_none_or(Ordering::is_lt));
                match list.get(next).map(|literal| compare(literal.term(), greatest)) {
                    None | Some(Some(Ordering::Greater)) => Some(false),
                    _ => (compare(least, greatest) == Some(Ordering::Equal)).then_some(true),
                }
            }
            Condition::Not(inner) => Alternative(inner).verdict(field, range).map(|holds| !holds),
            Condition::All(operands) | Condition::Any(operands) => {
                let decisive = matches!(self.0, Condition::Any(_));
                let mut verdict = Some(!decisive);
                for operand in operands {
                    match Alternative(operand).verdict(field, range) {
                        Some(holds) if holds == decisive => return Some(decisive),
                        other => verdict = verdict.and(other),
                    }
                }
                verdict
            }
        }
    }
}
