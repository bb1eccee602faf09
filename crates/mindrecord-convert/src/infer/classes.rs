//! Matches a source's class names with those that the user gave.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use mindrecord::Value;

use crate::table::datum;
use crate::{ConvertOptions, Datum, Error, Result};

/// Whether `asked` gives new names to the labels as they are, rather than new labels to the names.
pub(super) fn renames(own: &[String], asked: &[String]) -> bool {
    // A list that shares a name with the source's is of the same classes, and must match all of them by name.
    let positions = positions(asked);
    !own.is_empty() && own.len() <= asked.len() && own.iter().all(|name| !positions.contains_key(&**name))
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

/// Each different list of a column's class names, with the first source that has it.
pub(crate) type ClassLists = Vec<(String, Arc<[String]>)>;

/// The names of all the lists, each once, in the order in which they come.
pub(crate) fn union(lists: &ClassLists) -> Vec<String> {
    let mut met = HashSet::new();
    lists.iter().flat_map(|(_, list)| list.iter()).filter(|name| met.insert(*name)).cloned().collect()
}

/// Refuses sources in which one label would mean different things, or one class would get several labels.
/// With `has_names_as_text`, the sources without a list hold the names themselves.
pub(crate) fn check(name: &str, lists: &ClassLists, has_names_as_text: bool, options: &ConvertOptions) -> Result<()> {
    let [_, (second, _), ..] = &lists[..] else { return Ok(()) };
    let asked = options.classes.get(name);
    let named: Vec<_> = lists.iter().filter(|(_, list)| !list.is_empty()).collect();
    if let Some((source, _)) = lists.iter().find(|(_, list)| list.is_empty() && !has_names_as_text) {
        let reason = format!(
            "column {name:?} has no class names, but has them in {}, so nothing shows that equal labels mean the same; \
             first convert this source by itself, with the names that its own labels have, as in {}",
            named[0].0,
            options.spelling.classes(name, &["NAME_OF_0".into(), "NAME_OF_1".into()])
        );
        return Err(Error::input(source, reason));
    }
    // New names go to labels by number, which must not bring different lists together.
    if asked.is_some_and(|asked| named.len() == 1 || named.iter().all(|(_, list)| !renames(list, asked))) {
        return Ok(());
    }
    let mut all = union(lists);
    all.sort_unstable();
    let reason = format!(
        "column {name:?} has other class names than in the first source, so equal labels would mean different things; \
         match them by name with {}",
        options.spelling.classes(name, &all)
    );
    Err(Error::input(second, reason))
}
