//! The files of a dataset in which each sample has a file of annotations with a like name.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::roles::{bare_stem, hints_at_annotations, own_words, words};
use crate::discover::split::{self, is_split, split_in_name};
use crate::io::files;
use crate::io::text::{TextFile, filled_lines};
use crate::{ConvertOptions, Error, Result};

/// All files in a folder and below it. Each goes by its *name*, which is its path from there with `/` between the
/// parts.
pub(crate) struct Listing {
    pub root: PathBuf,
    names: Vec<String>,
}

/// The name of a file below a folder.
pub(crate) fn name_within(root: &Path, path: &Path) -> String {
    path.strip_prefix(root).unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// The folders of a name, and the file's own name.
pub(crate) fn split_name(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}

/// The file's own name without its extension.
pub(crate) fn stem(name: &str) -> &str {
    let (_, file) = split_name(name);
    file.rsplit_once('.').map_or(file, |(stem, _)| stem)
}

/// The split that a file's folders tell: a word such as `train` for `train_images`, or else the folder's whole name.
pub(crate) fn split_of(name: &str) -> Option<String> {
    let (folder, word) = split_name(name)
        .0
        .split('/')
        .find_map(|folder| Some((folder, words(folder).iter().find_map(|word| split_in_name(word))?)))?;
    Some(if own_words(folder).is_empty() { word } else { folder.into() })
}

impl Listing {
    pub fn of(root: &Path) -> Result<Self> {
        Ok(Self { root: root.into(), names: files::walk(root)?.iter().map(|path| name_within(root, path)).collect() })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.names.iter().map(String::as_str)
    }

    pub fn images(&self) -> Vec<&str> {
        self.names().filter(|name| super::is_named_as_image(name)).collect()
    }

    /// The names that end so, in any letter case.
    pub fn ending_in(&self, ending: &str) -> Vec<&str> {
        let ends_so = |name: &&str| {
            name.len() >= ending.len()
                && name.as_bytes()[name.len() - ending.len()..].eq_ignore_ascii_case(ending.as_bytes())
        };
        self.names().filter(ends_so).collect()
    }
}

/// Finds the sample that a file of annotations belongs to. Their paths may differ in words that tell roles, as
/// `images/train/7.jpg` and `train_masks/7_mask.png` do.
struct Pairing<'a> {
    /// For each closeness, the position of the sample with a key, unless several have it.
    samples: [HashMap<(usize, &'a str), Option<usize>>; 3],
    /// A number for each folder's name without roles, and the same for the folders as they are called.
    bare_folders: HashMap<Vec<String>, usize>,
    folders: HashMap<&'a str, (usize, usize)>,
    with_samples: HashSet<usize>,
}

impl<'a> Pairing<'a> {
    fn new(samples: &[&'a str]) -> Self {
        let mut pairing = Self {
            samples: Default::default(),
            bare_folders: HashMap::new(),
            folders: HashMap::new(),
            with_samples: HashSet::new(),
        };
        for (position, name) in samples.iter().enumerate() {
            let keys = pairing.keys(name);
            pairing.with_samples.insert(keys[0].0);
            for (samples, key) in pairing.samples.iter_mut().zip(keys) {
                samples.entry(key).and_modify(|only| *only = None).or_insert(Some(position));
            }
        }
        pairing
    }

    /// From the closest on: the same folder and stem, the same folder and bare stem, and the same split and bare stem.
    fn keys(&mut self, name: &'a str) -> [(usize, &'a str); 3] {
        let (folders, _) = split_name(name);
        let (folder, split) = *self.folders.entry(folders).or_insert_with(|| {
            let split = folders
                .split('/')
                .flat_map(words)
                .find_map(|word| split::meaning(&word))
                .map_or(0, |meaning| meaning + 1);
            let bare = folders.split('/').flat_map(own_words).chain([split.to_string()]).collect();
            let next = self.bare_folders.len();
            (*self.bare_folders.entry(bare).or_insert(next), split)
        });
        let bare = bare_stem(stem(name));
        [(folder, stem(name)), (folder, bare), (split, bare)]
    }

    /// The position of its sample.
    fn find(&mut self, name: &'a str) -> Option<usize> {
        let keys = self.keys(name);
        // If its own folder has samples, one of the same name in another folder is not its own.
        let tried = if self.with_samples.contains(&keys[0].0) { 2 } else { 3 };
        self.samples.iter().zip(keys).take(tried).find_map(|(samples, key)| samples.get(&key)).copied()?
    }
}

/// The files of annotations that each sample has.
pub(crate) struct Paired<'a> {
    pub samples: Vec<(&'a str, Vec<&'a str>)>,
    /// Those that belong to no sample, or to one of several.
    pub orphans: Vec<&'a str>,
}

impl<'a> Paired<'a> {
    pub fn new(samples: &[&'a str], annotations: &[&'a str]) -> Self {
        let mut paired =
            Self { samples: samples.iter().map(|&name| (name, Vec::new())).collect(), orphans: Vec::new() };
        if !annotations.is_empty() {
            let mut pairing = Pairing::new(samples);
            for &name in annotations {
                pairing.find(name).map_or(&mut paired.orphans, |position| &mut paired.samples[position].1).push(name);
            }
        }
        paired
    }

    /// The files that belong to a sample.
    pub fn annotations(&self) -> impl Iterator<Item = &'a str> {
        self.samples.iter().flat_map(|(_, own)| own).copied()
    }

    /// Whether the folder is a dataset of this kind: most samples have one, or they have a folder of their own.
    pub fn is_annotated_dataset(&self) -> bool {
        let annotated = self.samples.iter().filter(|(_, own)| !own.is_empty()).count();
        let has_folder = |name: &str| split_name(name).0.split('/').any(hints_at_annotations);
        annotated > 0 && (2 * annotated >= self.samples.len() || self.annotations().take(1).any(has_folder))
    }
}

/// The one file of annotations that a sample has, if it has any.
pub(crate) fn only<'a>(listing: &Listing, sample: &str, annotations: &[&'a str]) -> Result<Option<&'a str>> {
    match *annotations {
        [one, other, ..] => Err(Error::input(
            listing.path(sample).display(),
            format!("both {one} and {other} annotate it, and a row takes one"),
        )),
        _ => Ok(annotations.first().copied()),
    }
}

/// The splits that files such as `train.txt` give to the samples that they list.
#[derive(Default)]
pub(crate) struct SplitLists {
    /// For each folder that has lists, the split of each stem. One that only the lists of other tasks have has none.
    folders: HashMap<String, HashMap<String, Option<String>>>,
    pub files: Vec<PathBuf>,
}

/// What the lists say of a sample.
pub(crate) enum Listed {
    In(String),
    /// It is only for another task.
    Elsewhere,
    Nowhere,
}

impl SplitLists {
    /// Those in VOC's `ImageSets`, where each task has a folder.
    pub fn of_task(listing: &Listing, task: &str, options: &ConvertOptions) -> Result<Self> {
        let mut lists = Self::default();
        let names = Vec::from_iter(listing.ending_in(".txt").into_iter().filter(|name| is_split(stem(name))));
        for name in &names {
            let Some((folder, within)) = name.split_once("ImageSets/") else { continue };
            let is_own = |name: &str| {
                [task, ""].contains(&split_name(name.split_once("ImageSets/").map_or("other/", |(_, within)| within)).0)
            };
            if names.iter().any(|other| other.starts_with(folder) && is_own(other)) {
                lists.add(listing, name, folder, [task, ""].contains(&split_name(within).0), options)?;
            }
        }
        Ok(lists)
    }

    /// Reads a list whose lines start with the stem or the path of a sample below `folder`.
    pub fn add(
        &mut self,
        listing: &Listing,
        name: &str,
        folder: &str,
        is_own: bool,
        options: &ConvertOptions,
    ) -> Result<()> {
        let path = listing.path(name);
        let split = split_in_name(stem(name)).filter(|_| is_own);
        // It only joins two other lists.
        if stem(name) == "trainval" && path.with_file_name("train.txt").is_file() {
            return Ok(());
        }
        let splits = self.folders.entry(folder.into()).or_default();
        for (number, line) in filled_lines(&TextFile::read(&path, options)?) {
            let line = line.replace('\\', "/");
            let sample = if super::is_named_as_image(&line) {
                stem(&line)
            } else {
                line.split_whitespace().next().unwrap_or_default()
            };
            let known = splits.entry(sample.into()).or_default();
            if let Some((one, other)) = known.as_ref().zip(split.as_ref()).filter(|(one, other)| one != other) {
                let reason = format!("{sample:?} is listed for both {one} and {other}; remove it from one list");
                return Err(Error::input(format!("{}, line {number}", path.display()), reason));
            }
            *known = known.take().or(split.clone());
        }
        self.files.push(path);
        Ok(())
    }

    /// The split of a sample, by its folders or else by the lists.
    pub fn find(&self, name: &str) -> Listed {
        let listed = || {
            self.folders
                .iter()
                .filter(|(folder, _)| name.starts_with(*folder))
                .find_map(|(_, splits)| splits.get(stem(name)))
        };
        match split_of(name).map(Some).or_else(|| listed().cloned()) {
            Some(Some(split)) => Listed::In(split),
            Some(None) => Listed::Elsewhere,
            None => Listed::Nowhere,
        }
    }
}
