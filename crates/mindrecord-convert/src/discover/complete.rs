//! Refuses sources that would lose rows or have them twice, as far as the names of their files tell.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::Located;
use crate::formats::Storage;
use crate::io::files;
use crate::table::skip_or_fail;
use crate::{ConvertOptions, Error, Result};

/// What browsers and download tools add to the name of a file until they have all of it.
const UNFINISHED: [&str; 6] = [".part", ".partial", ".crdownload", ".download", ".incomplete", ".aria2"];

/// A name such as `train-00001-of-00004.parquet`.
struct ShardName {
    /// What the names of all shards of its set share: all before the number, and the extension.
    set: (String, String),
    number: u64,
    count: u64,
}

impl ShardName {
    fn of(path: &Path) -> Option<Self> {
        let name = files::unpacked_name(path);
        let (before, after) = ["-of-", "_of_", ".of.", "-of", "_of"].iter().find_map(|mark| name.rsplit_once(mark))?;
        let prefix = before.trim_end_matches(|c: char| c.is_ascii_digit());
        let suffix = after.trim_start_matches(|c: char| c.is_ascii_digit());
        // Hugging Face has put a hash of the shard between its count and its extension.
        let is_hash = |text: &str| text.len() >= 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let (tag, extension) = suffix.split_once('.').unwrap_or((suffix, ""));
        let ending =
            if tag.strip_prefix('-').is_some_and(is_hash) { extension } else { suffix.trim_start_matches('.') };
        let number = before[prefix.len()..].parse().ok()?;
        let count = after[..after.len() - suffix.len()].parse().ok()?;
        (number <= count).then(|| Self { set: (prefix.into(), ending.into()), number, count })
    }
}

/// Returns what to tell the user of shards that were allowed to be missing.
pub(super) fn check(found: &[Located], options: &ConvertOptions) -> Result<Vec<String>> {
    let tables = || found.iter().filter(|located| located.format.storage() != Storage::Whole);
    refuse_copies(tables().map(|located| &located.path))?;
    let mut sets = BTreeMap::<_, Vec<_>>::new();
    for (located, name) in tables().filter_map(|located| Some((located, ShardName::of(&located.path)?))) {
        sets.entry((located.path.parent(), name.set.clone())).or_default().push((located, name));
    }
    let mut notices = Vec::new();
    for shards in sets.values() {
        refuse_two_exports(shards)?;
        let Some(finding) = missing_shards(shards)? else { continue };
        let (first, _) = shards[0];
        // Someone who names one shard means just that.
        notices.push(match shards.len() == 1 && first.depth == 0 {
            true => format!("{}: {finding}", first.path.display()),
            false => skip_or_fail(
                options,
                Error::input(first.path.display(), finding + ", as after an unfinished download"),
            )?,
        });
    }
    Ok(notices)
}

fn refuse_two_exports(shards: &[(&Located, ShardName)]) -> Result<()> {
    let mut numbers = HashMap::new();
    for (located, name) in shards {
        let other =
            if name.count == shards[0].1.count { numbers.insert(name.number, *located) } else { Some(shards[0].0) };
        if let Some(other) = other {
            let reason = format!(
                "it and {} are shards of two different exports, so rows would come twice; remove the older export",
                files::name(&other.path)
            );
            return Err(Error::input(located.path.display(), reason));
        }
    }
    Ok(())
}

/// What is wrong, if the folder lacks shards of this set. Those that it has and the user did not name are not missed.
fn missing_shards(shards: &[(&Located, ShardName)]) -> Result<Option<String>> {
    let (first, ShardName { set, count, .. }) = &shards[0];
    let may_be_empty = !["parquet", "arrow", "tar"].contains(&&*files::extension(&first.path));
    let is_there = |path: &PathBuf| may_be_empty || files::size(path) > 0;
    let beside = files::list(files::parent(&first.path))?.into_iter().filter(is_there);
    let of_set = beside.filter_map(|path| ShardName::of(&path)).filter(|name| name.set == *set && name.count == *count);
    let present: BTreeSet<_> = of_set.map(|name| name.number).collect();
    let start = u64::from(!present.contains(&0) && present.contains(count));
    Ok((start..start.saturating_add(*count)).find(|number| !present.contains(number)).map(|number| {
        format!(
            "its name says that there are {count} shards, but shard {number} is missing and there are {}",
            present.len()
        )
    }))
}

/// The name of the file of which a file manager or a browser made this copy.
fn original_name(name: &str) -> Option<String> {
    let (stem, extension) = name.split_at(name.find('.')?);
    let numbered = stem.strip_suffix(')').and_then(|stem| stem.trim_end_matches(char::is_numeric).strip_suffix('('));
    let marked = || [" - copy", " copy", " - 副本", "_副本"].iter().find_map(|mark| stem.strip_suffix(mark));
    Some(numbered.or_else(marked)?.trim_end().to_owned() + extension)
}

/// Refuses a file that is there twice: by two paths, beside its compressed form, or beside a copy of it.
pub(crate) fn refuse_copies<'a>(paths: impl Iterator<Item = &'a PathBuf> + Clone) -> Result<()> {
    let mut folders = HashMap::new();
    let mut key = |path: &'a PathBuf, name: String| {
        let folder = files::parent(path);
        (folders.entry(folder).or_insert_with(|| folder.canonicalize().unwrap_or_else(|_| folder.into())).clone(), name)
    };
    let mut met = HashMap::<_, &PathBuf>::new();
    for path in paths.clone() {
        let name = files::name(path);
        // Letter case counts, as `A.csv` and `a.csv` are two files.
        let name = match name.strip_suffix(".tgz") {
            Some(stem) => format!("{stem}.tar"),
            None => files::without_packing(&name).to_owned(),
        };
        if let Some(other) = met.insert(key(path, name), path) {
            let cause = match files::name(other) == files::name(path) {
                true => "it is among the sources twice".into(),
                false => format!("it and {} are one file, compressed and not", files::name(other)),
            };
            return Err(Error::input(path.display(), format!("{cause}, so its rows would come twice; leave one out")));
        }
    }
    let mut by_lower_case = HashMap::new();
    by_lower_case.extend(met.iter().map(|((folder, name), &path)| ((folder.clone(), name.to_lowercase()), path)));
    for path in paths {
        let original = original_name(&files::unpacked_name(path)).and_then(|name| by_lower_case.get(&key(path, name)));
        if let Some(original) = original.filter(|original| files::are_equal(original, path)) {
            let reason = format!("it is a copy of {}, so its rows would come twice; remove it", files::name(original));
            return Err(Error::input(path.display(), reason));
        }
    }
    Ok(())
}

/// Refuses the files of a folder if they are a download that is under way, or the inner files of another library's
/// store.
pub(crate) fn refuse_leftovers(paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        let name = files::name(path).to_lowercase();
        if UNFINISHED.iter().any(|ending| name.ends_with(ending)) {
            return Err(Error::input(path.display(), "its download is not finished; finish it, or remove the file"));
        }
        super::stores::refuse(path)?;
    }
    Ok(())
}
