//! Files that are one JSON object with a whole table in it, as pandas and many web services write them.

use std::borrow::Cow;
use std::collections::HashMap;

use super::parse::{parse, split_list, split_object};
use crate::discover::split::split_in_name;
use crate::table::Reading;
use crate::table::flatten::Members;
use crate::{Datum, Notation};

/// With this many keys, objects of one make are rows or columns even if the keys are no numbers.
const MANY_KEYS: usize = 20;
const ROW_KEYS: [&str; 6] = ["data", "rows", "records", "items", "results", "examples"];

type Texts<'a> = Vec<(Cow<'a, str>, &'a str)>;

/// A row whose values have not been parsed yet.
#[derive(Default)]
pub(super) struct Row<'a> {
    /// An object, whose members are columns.
    object: Option<&'a str>,
    cells: Texts<'a>,
    /// A column that the row's place in the document gives.
    key: Option<(&'static str, Cow<'a, str>)>,
}

impl<'a> Row<'a> {
    pub fn split(&self) -> Option<&str> {
        self.key.as_ref().filter(|(column, _)| *column == "split").map(|(_, name)| &**name)
    }

    pub fn parse(self) -> Result<Members<'a>, String> {
        let mut members = match self.object.map(parse).transpose()? {
            Some(Datum::Record(members)) => members,
            Some(_) => return Err("a row must be a JSON object".into()),
            None => Vec::new(),
        };
        for (name, text) in self.cells {
            members.push((name, parse(text)?));
        }
        let key = self.key.filter(|(name, _)| members.iter().all(|(own, _)| own != name));
        members.extend(key.map(|(name, text)| (name.into(), Datum::Text(text, Notation::Plain))));
        Ok(members)
    }
}

/// The rows of an object and what to tell the user, unless it is just an ordinary row. In a file that is named as JSON
/// Lines, only pandas' own layouts count.
pub(super) fn rows<'a>(text: &'a str, is_lines: bool, reading: &Reading<'_>) -> Option<(Vec<Row<'a>>, String)> {
    let members = split_object(text).ok().filter(|members| !members.is_empty())?;
    let as_one = || (vec![Row { object: Some(text), ..Row::default() }], "it is one object, so it is one row".into());
    // A type for one of its keys shows that the object is meant as a row.
    if members.iter().any(|(key, _)| reading.options.type_of(key).is_some()) {
        return None;
    }
    let told = |orient: &str, rows| (rows, format!("read as the table that pandas writes with orient=\"{orient}\""));
    let is_nested = members.iter().all(|(_, value)| value.starts_with(['[', '{']));
    (by_split(&members).map(|rows| told("split", rows)))
        .or_else(|| by_keys(&members, is_lines).map(|(orient, rows)| told(orient, rows)))
        .or_else(|| {
            under_keys(&members).filter(|_| !is_lines || get(&members, "schema").and(get(&members, "data")).is_some())
        })
        .or_else(|| (is_nested && !is_lines).then(as_one))
}

fn get<'a>(members: &Texts<'a>, name: &str) -> Option<&'a str> {
    members.iter().find(|(key, _)| key == name).map(|(_, value)| *value)
}

/// Whether these are the numbers from 0 on, as pandas gives rows that have no index of their own.
fn are_positions<'k>(keys: impl Iterator<Item = &'k str>) -> bool {
    keys.enumerate().all(|(position, key)| key.parse() == Ok(position))
}

fn are_numbers(members: &Texts<'_>) -> bool {
    !members.is_empty() && members.iter().all(|(key, _)| key.parse::<i64>().is_ok())
}

/// `{"columns": [...], "index": [...], "data": [[...]]}`
fn by_split<'a>(members: &Texts<'a>) -> Option<Vec<Row<'a>>> {
    if !members.iter().all(|(key, _)| ["columns", "index", "data"].contains(&&**key)) {
        return None;
    }
    let name = |text| Some(Cow::<str>::Owned(parse(text).ok()?.as_text()?.into()));
    let names: Vec<_> = split_list(get(members, "columns")?).ok()?.into_iter().map(name).collect::<Option<_>>()?;
    let mut index = get(members, "index").map_or(Ok(Vec::new()), split_list).ok()?;
    if are_positions(index.iter().copied()) || names.contains(&"index".into()) {
        index.clear();
    }
    let row = |(position, text)| {
        let values = split_list(text).ok().filter(|values| values.len() == names.len())?;
        let own = index.get(position).map(|&key: &&str| ("index".into(), key));
        Some(Row { cells: names.iter().cloned().zip(values).chain(own).collect(), ..Row::default() })
    };
    split_list(get(members, "data")?).ok()?.into_iter().enumerate().map(row).collect()
}

/// `{column: {row: value}}` and `{row: {column: value}}`
fn by_keys<'a>(members: &Texts<'a>, is_lines: bool) -> Option<(&'static str, Vec<Row<'a>>)> {
    let first = split_object(members[0].1).ok().filter(|first| !first.is_empty())?;
    let has_same_keys = |(_, text): &(_, &str)| {
        split_object(text).is_ok_and(|own| own.iter().map(|(key, _)| key).eq(first.iter().map(|(key, _)| key)))
    };
    let is_table = members.iter().all(has_same_keys);
    let is_by_rows = match (are_numbers(members), are_numbers(&first)) {
        (_, true) if is_table && (!is_lines || are_positions(first.iter().map(|(key, _)| &**key))) => false,
        _ if is_lines => return None,
        (true, _) => true,
        _ if members.len().max(first.len()) < MANY_KEYS => return None,
        _ => members.len() >= first.len(),
    };
    let keys = if is_by_rows { members } else { &first };
    let has_index = !are_positions(keys.iter().map(|(key, _)| &**key));
    let keyed = |(key, _): &(Cow<'a, str>, _)| Row { key: has_index.then(|| ("index", key.clone())), ..Row::default() };
    if is_by_rows {
        let row =
            |member: &(_, &'a str)| member.1.starts_with('{').then(|| Row { object: Some(member.1), ..keyed(member) });
        return Some(("index", members.iter().map(row).collect::<Option<_>>()?));
    } else if !is_table {
        return None;
    }
    let mut rows: Vec<_> = first.iter().map(keyed).collect();
    for (name, column) in members {
        rows.iter_mut()
            .zip(split_object(column).ok()?)
            .for_each(|(row, (_, text))| row.cells.push((name.clone(), text)));
    }
    Some(("columns", rows))
}

/// `{"version": 1, "data": [{...}]}` and `{"train": [{...}], "test": [{...}]}`
fn under_keys<'a>(members: &Texts<'a>) -> Option<(Vec<Row<'a>>, String)> {
    let has_rows = |text: &str| text.strip_prefix('[').is_some_and(|items| items.trim_ascii_start().starts_with('{'));
    let mut lists: Vec<_> = members.iter().filter(|(_, text)| has_rows(text)).collect();
    let splits: HashMap<_, _> = lists.iter().filter_map(|(key, _)| Some((key, split_in_name(key)?))).collect();
    let has_splits = lists.len() > 1 && splits.len() == lists.len();
    if lists.len() > 1 && !has_splits {
        lists.retain(|(key, _)| ROW_KEYS.contains(&&**key));
    }
    if lists.len() != 1 && !has_splits {
        return None;
    }
    let mut rows = Vec::new();
    for (key, text) in &lists {
        let row =
            |object| Row { object: Some(object), key: has_splits.then(|| ("split", key.clone())), ..Row::default() };
        rows.extend(split_list(text).ok()?.into_iter().map(row));
    }
    let taken: Vec<_> = lists.iter().map(|(key, _)| key).collect();
    let others: Vec<_> = members.iter().map(|(key, _)| key).filter(|key| !taken.contains(key)).take(20).collect();
    let marked = if has_splits { ", marked in the column \"split\"" } else { "" };
    let left = if others.is_empty() { String::new() } else { format!(", and left out {others:?}") };
    Some((rows, format!("took the rows under {taken:?}{marked}{left}; named .jsonl, the file would be one row")))
}
