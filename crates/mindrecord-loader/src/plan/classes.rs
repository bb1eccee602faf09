//! The names of the classes that columns of labels stand for.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::{Error, Result};

/// By column, the name of each class by its number. A number that no class has gets an empty name.
#[derive(Clone, Default)]
pub(crate) struct Classes(BTreeMap<String, ClassList>);

#[derive(Clone)]
struct ClassList {
    names: Arc<[String]>,
    /// The column was made from those numbers, as a one-hot vector is, and may no longer hold them.
    is_derived: bool,
}

impl FromIterator<(String, Arc<[String]>)> for Classes {
    fn from_iter<T: IntoIterator<Item = (String, Arc<[String]>)>>(columns: T) -> Self {
        let named = columns.into_iter().filter(|(_, names)| !names.is_empty());
        Self(named.map(|(column, names)| (column, ClassList { names, is_derived: false })).collect())
    }
}

impl Classes {
    /// The names of the numbers in a column, if it is sure to hold them still.
    pub fn of(&self, column: &str) -> &[String] {
        self.0.get(column).filter(|list| !list.is_derived).map_or(&[], |list| &list.names)
    }

    /// The classes of the columns of several datasets side by side.
    pub fn joined<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        Self(all.into_iter().flat_map(|classes| classes.0.clone()).collect())
    }

    /// The classes of the columns that `rename` gives a name.
    pub fn renamed(&self, rename: impl Fn(&str) -> Option<String>) -> Self {
        Self(self.0.iter().filter_map(|(column, list)| Some((rename(column)?, list.clone()))).collect())
    }

    /// After a column has been made from its own values. Its class list is kept only to check `concat` and `mix`.
    pub fn mark_derived(&mut self, column: &str) {
        self.0.get_mut(column).into_iter().for_each(|list| list.is_derived = true);
    }

    /// The classes of rows that come from several datasets, in all of which a number must mean the same.
    pub fn agreed<'a>(datasets: impl Iterator<Item = &'a Self>, describe: impl Fn(usize) -> String) -> Result<Self> {
        let mut agreed = BTreeMap::<String, (Vec<String>, bool)>::new();
        for (dataset, classes) in datasets.enumerate() {
            for (column, list) in &classes.0 {
                let (names, is_derived) = agreed.entry(column.clone()).or_default();
                *is_derived |= list.is_derived;
                add(names, &list.names).map_err(|conflict| {
                    Error::Classes(format!(
                        "the labels in column {column:?} of {} mean other classes than those before it: {conflict}. \
                         Convert the sources in one command, which gives them one list of classes, give each \
                         the same classes, or renumber the labels with a map of that column alone",
                        describe(dataset)
                    ))
                })?;
            }
        }
        let list = |(column, (names, is_derived))| (column, ClassList { names: Vec::into(names), is_derived });
        Ok(Self(agreed.into_iter().map(list).collect()))
    }
}

/// Adds a list of classes to those that are known, or says where they disagree.
fn add(known: &mut Vec<String>, names: &[String]) -> Result<(), String> {
    let numbers: HashMap<String, usize> = known.iter().cloned().zip(0..).collect();
    known.resize(known.len().max(names.len()), String::new());
    for (number, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        match (known[number].as_str(), numbers.get(name)) {
            ("", None) => known[number].clone_from(name),
            ("", Some(other)) => return Err(format!("{name:?} is {number} there, and {other} before")),
            (other, _) if other != name => return Err(format!("{number} is {name:?} there, and {other:?} before")),
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agreed(lists: &[&[&str]]) -> Result<Vec<String>> {
        let classes = |names: &&[&str]| Classes::from_iter([("label".into(), crate::plan::owned(names).into())]);
        let datasets: Vec<Classes> = lists.iter().map(classes).collect();
        Classes::agreed(datasets.iter(), |number| format!("dataset {number}")).map(|all| all.of("label").into())
    }

    #[test]
    fn lists_agree_if_no_number_or_name_has_two_meanings() {
        assert_eq!(agreed(&[&["a"], &[], &["a", "b"], &["", "", "c"]]).unwrap(), ["a", "b", "c"]);
        let refusal = |lists| agreed(lists).unwrap_err().to_string();
        assert!(refusal(&[&["a", "b"], &["a", "c"]]).contains(r#"1 is "c" there, and "b" before"#));
        assert!(refusal(&[&["a"], &["", "a"]]).contains(r#""a" is 1 there, and 0 before"#));
    }
}
