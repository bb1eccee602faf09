//! What the path of a file says of its rows: their split, such as `train`, and partitions, such as `year=2024`.

use std::collections::{BTreeMap, BTreeSet};

use super::{Located, names};
use crate::discover::split::{self, is_split, split_in_name};
use crate::table::skip_or_fail;
use crate::{ConvertOptions, Datum, Error, Notation, Result};

/// What Hive, Spark and pyarrow call the partition of missing values.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) fn partition(name: &str) -> Option<(&str, &str)> {
    name.split_once('=').filter(|(key, _)| !key.is_empty())
}

/// Resolves escapes such as `%20`.
fn unescaped(text: &str) -> String {
    let mut runs = text.split('%');
    let mut bytes = Vec::from(runs.next().unwrap_or_default());
    for run in runs {
        match run
            .get(..2)
            .filter(|digits| !digits.starts_with('+'))
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
        {
            Some(byte) => bytes.extend([byte].into_iter().chain(run[2..].bytes())),
            None => bytes.extend("%".bytes().chain(run.bytes())),
        }
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.into())
}

/// Makes columns of the folders around each file that are named as partitions.
pub(super) fn add_partitions(found: &mut [Located]) {
    // Each with its value, and whether it is surely one: other files lie in folders such as `lr=0.1` by chance.
    let of_file = |located: &Located| -> Vec<(String, String, bool)> {
        let folders = names(located.path.parent().filter(|_| !located.has_own_splits()).unwrap_or("".as_ref()));
        let around = folders
            .iter()
            .rev()
            .zip(2..)
            .take_while(|&(name, depth)| depth <= located.depth || partition(name).is_some());
        let is_sure = |depth| depth <= located.depth || located.format.name() == "parquet";
        around
            .filter_map(|(name, depth)| {
                partition(name).map(|(key, value)| (unescaped(key), unescaped(value), is_sure(depth)))
            })
            .collect()
    };
    let partitions: Vec<_> = found.iter().map(of_file).collect();
    let mut values = BTreeMap::<_, BTreeSet<_>>::new();
    partitions.iter().flatten().for_each(|(key, value, _)| values.entry(key).or_default().extend([value]));
    for (located, own) in found.iter_mut().zip(&partitions) {
        for (key, value, _) in own.iter().filter(|(key, _, is_sure)| *is_sure || values[key].len() > 1) {
            let datum =
                if value == NULL_PARTITION { Datum::Null } else { Datum::Text(value.clone().into(), Notation::Plain) };
            located.constants.push((key.clone(), datum));
        }
    }
}

/// What comes before the numbers in a name such as `validation_matched-00000-of-00002.parquet`.
pub(super) fn shard_prefix(name: &str) -> Option<&str> {
    let (prefix, number) = name.split_once("-of-")?.0.rsplit_once('-')?;
    let is_word = prefix.chars().all(|c| c.is_alphanumeric() || c == '_');
    (is_word && number.len() == 5 && number.parse::<u32>().is_ok()).then_some(prefix)
}

/// The split that a file's path names. Its first `shared` names are those of all other files too.
fn split_of(located: &Located, shared: usize) -> Option<String> {
    let names = names(&located.path);
    let (file, folders) = names.split_last()?;
    let folders = || folders.iter().enumerate().rev().filter(|(_, name)| partition(name).is_none());
    let is_given = |position: usize| position >= shared || position + located.depth + 1 >= names.len();
    let prefix = shard_prefix(file).filter(|prefix| prefix.split('_').next().is_some_and(is_split));
    (folders().find(|&(position, name)| position >= shared && is_split(name)).and_then(|(_, name)| split_in_name(name)))
        .or_else(|| prefix.map(String::from))
        .or_else(|| split_in_name(file))
        .or_else(|| {
            folders()
                .find(|&(position, name)| is_given(position) && is_split(name))
                .and_then(|(_, name)| split_in_name(name))
        })
        .or_else(|| folders().filter(|&(position, _)| position >= shared).find_map(|(_, name)| split_in_name(name)))
}

/// Marks files of several splits with a column `split`, and keeps only the split that was asked for.
/// Returns whether that is left to a column that the files have themselves.
pub(super) fn add_splits(
    found: &mut Vec<Located>,
    options: &ConvertOptions,
    notices: &mut Vec<String>,
) -> Result<bool> {
    let folders: Vec<_> = found.iter().map(|located| names(located.path.parent().unwrap_or("".as_ref()))).collect();
    let shared =
        folders.iter().map(|own| own.iter().zip(&folders[0]).take_while(|(a, b)| a == b).count()).min().unwrap_or(0);
    for located in found.iter_mut().filter(|located| !located.has_own_splits()) {
        let by_partition =
            located.constants.iter().find(|(key, _)| key == "split").and_then(|(_, value)| value.as_text());
        located.split = located.split.take().or(by_partition.map(String::from)).or_else(|| split_of(located, shared));
    }
    if found.iter().all(|located| located.split.is_none()) {
        return Ok(found.iter().any(|located| !located.has_own_splits()));
    }
    // Beside train and test, Hugging Face's splits can have any name.
    for located in found.iter_mut().filter(|located| located.split.is_none() && !located.has_own_splits()) {
        located.split = shard_prefix(&crate::io::files::name(&located.path)).map(String::from);
    }
    let splits: BTreeSet<String> = found.iter().filter_map(|located| located.split.clone()).collect();
    let splits = splits.iter().map(String::as_str);
    let place = found[0].path.display().to_string();
    match options.chosen_split() {
        None if splits.len() == 1 && found.iter().all(|located| located.split.is_some()) => return Ok(false),
        None if splits.len() == 1 && !splits.clone().any(split::is_held_out) => return Ok(false),
        None => {}
        Some(asked) => {
            let meant = split::meant(asked, splits.clone());
            for located in found.iter().filter(|located| located.split.is_none() && !located.has_own_splits()) {
                if !meant.is_empty() {
                    notices
                        .push(skip_or_fail(options, Error::input(located.path.display(), split::not_in_any(options)))?);
                }
            }
            found.retain(|located| {
                located.has_own_splits() || located.split.as_deref().is_some_and(|split| meant.contains(&split))
            });
            if found.is_empty() {
                return Err(split::no_such(place, asked, splits));
            }
        }
    }
    for located in found.iter_mut().filter(|located| !located.has_own_splits()) {
        located.constants.retain(|(key, _)| key != "split");
        located.constants.push(("split".into(), located.split.clone().unwrap_or_default().into()));
    }
    Ok(false)
}
