//! Matches a source's class names with those that the user gave.

use std::collections::HashMap;
use std::sync::Arc;

use mindrecord::Value;

use super::evidence::Evidence;
use crate::{ConvertOptions, Datum, Error, Result, datum};

/// Whether `asked` gives new names to the labels as they are, rather than new labels to the names.
pub(super) fn renames(own: &[String], asked: &[String]) -> bool {
    let positions = positions(asked);
    let shared = || own.iter().zip(0..).filter_map(|(name, own)| Some((own, *positions.get(&**name)?)));
    let fits = own.len() == asked.len() || (own.len() < asked.len() && shared().next().is_none());
    fits && shared().all(|(own, asked)| own == asked) && shared().count() < own.len()
}

pub(super) fn positions(names: &[String]) -> HashMap<&str, i64> {
    // The first of equal names counts.
    names.iter().enumerate().rev().map(|(label, name)| (&**name, label as i64)).collect()
}

/// The new label of each of a source's labels.
pub(crate) struct Relabelling {
    own: Arc<[String]>,
    labels: Vec<Option<i64>>,
}

impl Relabelling {
    /// Nothing, if the labels stay as they are.
    pub fn new(own: &Arc<[String]>, asked: &[String]) -> Option<Self> {
        if asked.starts_with(own) || renames(own, asked) {
            return None;
        }
        let positions = positions(asked);
        Some(Self { own: own.clone(), labels: own.iter().map(|name| positions.get(&**name).copied()).collect() })
    }

    pub fn apply(&self, datum: &mut Datum<'_>) -> Result<(), String> {
        match datum {
            // A negative label means that there is none.
            Datum::Value(Value::Int(label @ 0..)) => {
                let Some(name) = self.own.get(*label as usize) else {
                    return Err(format!("the label {label} has no class name, so it cannot be matched by name"));
                };
                *label = self.labels[*label as usize]
                    .ok_or_else(|| format!("its class {name:?} is not among the classes that were given; add it"))?;
            }
            Datum::Value(Value::Array(array)) => {
                let labels = datum::elements(array).collect();
                *datum = Datum::List(labels);
                self.apply(datum)?;
            }
            Datum::List(items) => items.iter_mut().try_for_each(|item| self.apply(item))?,
            _ => {}
        }
        Ok(())
    }
}

/// Refuses sources in which one label would mean different things, or one class would get several labels.
pub(super) fn check(seen: &Evidence, options: &ConvertOptions) -> Result<()> {
    let ([_, (source, _), ..], name) = (&seen.class_lists[..], &seen.column.name) else { return Ok(()) };
    let lists = || seen.class_lists.iter().map(|(_, list)| list);
    if let Some(asked) = options.classes.get(name) {
        let (by_name, mut labels) = (positions(asked), HashMap::new());
        let agrees = |list: &Arc<[String]>| {
            let is_renamed = renames(list, asked);
            list.iter().zip(0..).all(|(name, own)| {
                let label = if is_renamed { Some(own) } else { by_name.get(&**name).copied() };
                *labels.entry(name.clone()).or_insert(label) == label
            })
        };
        if lists().all(agrees) {
            return Ok(());
        }
    }
    let mut all: Vec<_> = lists().flat_map(|list| list.iter().cloned()).collect();
    all.sort_unstable();
    all.dedup();
    let reason = format!(
        "column {name:?} has other class names than in the first source, so equal labels would mean different things; \
         match them by name with {}",
        options.spelling.classes(name, &all)
    );
    Err(Error::input(source, reason))
}
