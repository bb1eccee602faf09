//! How the files of a shard set are named.

use crate::{Error, Result};

/// A shard's number has at most three digits.
const MAX_DIGITS: usize = 3;

/// The data files of the dataset `base` with `count` shards.
pub(crate) fn shard_names(base: &str, count: usize) -> Vec<String> {
    if count == 1 {
        return vec![base.to_owned()];
    }
    let width = digits(count);
    (0..count).map(|number| format!("{base}{number:0width$}")).collect()
}

/// How many digits the names of a set of `count` shards end in.
fn digits(count: usize) -> usize {
    if count == 1 { 0 } else { (count - 1).to_string().len() }
}

/// The name of a data file's index.
pub(crate) fn index_name(data_file: &str) -> String {
    format!("{data_file}.db")
}

/// Whether a file's name is that of an index.
pub(crate) fn is_index_name(name: &str) -> bool {
    name.ends_with(".db")
}

/// The data file that a file is, or is the index of.
pub(crate) fn data_name(name: &str) -> &str {
    name.strip_suffix(".db").unwrap_or(name)
}

/// The names that the first shard of the dataset `base` can have.
pub(crate) fn first_shard_names(base: &str) -> impl Iterator<Item = String> {
    (0..=MAX_DIGITS).map(move |width| format!("{base}{}", "0".repeat(width)))
}

/// The names that any shard of the dataset `base` can have.
pub(crate) fn possible_shard_names(base: &str) -> impl Iterator<Item = String> {
    (0..=MAX_DIGITS as u32).flat_map(move |width| shard_names(base, 10usize.pow(width)))
}

/// Stands for the name of a set whose files were renamed to no common pattern.
pub(crate) const IRREGULAR: &str = "";

/// The datasets of which `name` could be a shard, longest first.
pub(crate) fn possible_bases(name: &str) -> impl Iterator<Item = &str> {
    let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count().min(MAX_DIGITS);
    (0..=digits).map(move |width| &name[..name.len() - width]).chain([IRREGULAR])
}

/// Whether two different datasets can have a file in common.
pub(crate) fn are_related(a: &str, b: &str) -> bool {
    a != b && (possible_bases(a).any(|base| base == b) || possible_bases(b).any(|base| base == a))
}

/// The dataset whose shards are `names`.
pub(crate) fn base_of(names: &[String]) -> &str {
    possible_bases(&names[0]).find(|base| shard_names(base, names.len()) == names).unwrap_or(IRREGULAR)
}

/// Every set of `count` names that holds `name` at `position` and differs from it only in the shard's number.
pub(crate) fn patterns(name: &str, position: usize, count: usize) -> Vec<Vec<String>> {
    let mut sets = Vec::new();
    // People number from 1 as well as from 0.
    for (first, width) in (0..=1).flat_map(|first| (1..=8).map(move |width| (first, width))) {
        let number = format!("{:0width$}", first + position);
        for start in (0..name.len()).filter(|&start| name.as_bytes()[start..].starts_with(number.as_bytes())) {
            let before = &name[..start];
            let after = &name[start + number.len()..];
            let set: Vec<_> = (first..first + count).map(|number| format!("{before}{number:0width$}{after}")).collect();
            if !sets.contains(&set) {
                sets.push(set);
            }
        }
    }
    sets
}

/// Orders names as people do: `x2` before `x10`.
pub(crate) fn natural_key(name: &str) -> Vec<u8> {
    let mut key = Vec::new();
    for run in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            key.extend(std::iter::repeat_n(b'0', 20usize.saturating_sub(run.len())));
        }
        key.extend(run);
    }
    key
}

/// Refuses a name that MindSpore would not open.
pub(crate) fn check_writable(name: &str) -> Result<()> {
    let reason = if name.contains(['\\', '/', ':', '*', '?', '"', '<', '>', '|', '`', '&', '\'', ';', '\0']) {
        r#"has one of \ / : * ? " < > | ` & ' ; in it, which MindSpore refuses"#
    } else if name.is_empty() || name.starts_with(' ') || name.ends_with(' ') {
        "is empty, or starts or ends with a space, which MindSpore refuses"
    } else if is_index_name(name) {
        "ends in .db, which is kept for index files"
    } else if mindrecord_os::is_reserved_name(name) {
        "ends in a dot or names a device, which Windows does not allow"
    } else {
        return Ok(());
    };
    Err(Error::Usage(format!("the file name {name:?} {reason}; choose another")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_padded_to_the_width_of_the_last() {
        assert_eq!(shard_names("x", 10)[9], "x9");
        assert_eq!(shard_names("x", 11)[0], "x00");
    }

    #[test]
    fn a_base_may_itself_end_in_digits() {
        for (base, count) in [("x0", 10), ("x", 11), ("v100", 2), ("7", 1000), ("x1", 1)] {
            assert_eq!(base_of(&shard_names(base, count)), base);
        }
        assert_eq!(base_of(&["a0.bak".into(), "a1.bak".into()]), IRREGULAR);
    }
}
