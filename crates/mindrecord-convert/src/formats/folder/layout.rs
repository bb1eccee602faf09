//! Which of the folders above a sample is its split, and which its class.
//!
//! Folders are splits if their names say so. Those that hold the same class folders are splits if half of their names
//! say so, as with `train/cat` and `unseen/cat`. If no name does, as with `a/{cat,dog}` and `b/{cat,dog}`, the user is
//! asked. They are taken for classes without asking if there are more than four, if they outnumber the folders in
//! them, or if those are dates or portions such as `batch1`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::discover::split::{is_split, split_in_name};
use crate::io::files;
use crate::media::roles::{self, Certainty};
use crate::{ConvertOptions, Error, Result};

/// Folders that hold samples whatever their class.
const CONTAINERS: [&str; 9] = ["images", "image", "imgs", "img", "jpegimages", "audio", "wavs", "clips", "videos"];

/// With a number, these name a portion of the samples, as in `fold1` or `cam_2`.
const PORTIONS: [&str; 14] = [
    "batch", "cam", "camera", "chunk", "clip", "day", "fold", "part", "run", "session", "set", "shard", "split",
    "video",
];
/// More folders than this are not taken for splits unless their names say so.
const MOST_SPLITS: usize = 4;

fn is_among(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Whether some folders, side by side, are splits. Among many classes there may be a `train` and a `test_tube`.
pub(crate) fn are_splits(names: &BTreeSet<&str>) -> bool {
    let words: Vec<_> = names.iter().filter_map(|name| split_in_name(name)).collect();
    let are_several = words.iter().any(|word| *word != words[0]) && 2 * words.len() >= names.len();
    are_several || (!names.is_empty() && names.iter().all(|name| is_split(name)))
}

/// Whether some folders are numbered portions, years or dates, and so no classes.
fn are_portions(names: &BTreeSet<&str>) -> bool {
    names.iter().all(|name| {
        let word = name.trim_end_matches(|c: char| !c.is_alphabetic());
        let is_date = word.is_empty() && name.len() >= 4 && (name.starts_with("19") || name.starts_with("20"));
        is_date || (word != *name && is_among(&PORTIONS, word))
    })
}

/// Whether there are several folders, and the names of at least half of them tell a split.
fn are_partly_splits(names: &BTreeSet<&str>) -> bool {
    names.len() > 1 && 2 * names.iter().filter_map(|name| split_in_name(name)).count() >= names.len()
}

/// The folders that recur within most of those at some depth, as classes do within splits, if there are several.
fn recurring<'a>(folders: &BTreeSet<Vec<&'a str>>, depth: usize) -> Option<BTreeSet<&'a str>> {
    let mut within = BTreeMap::<&str, BTreeSet<&str>>::new();
    for (outer, below) in folders.iter().filter_map(|names| names.get(depth..)?.split_first()) {
        within.entry(outer).or_default().extend(below.iter().find(|name| !is_among(&CONTAINERS, name)));
    }
    let fullest = within.values().max_by_key(|inner| inner.len())?;
    // A small split may lack some classes.
    let alike = within.values().filter(|inner| 2 * inner.intersection(fullest).count() > inner.len()).count();
    (fullest.len() > 1 && alike > 1 && 2 * alike > within.len()).then(|| fullest.clone())
}

/// The depths, among the folders below the root, of splits and classes.
pub(super) struct Layout {
    split: Option<usize>,
    class: usize,
    /// Why the folders that are taken for classes may as well be splits, and how the user can tell which.
    doubt: Option<String>,
}

impl Layout {
    /// `folders` are those that hold samples, each as its names below the root. With `is_explained`, the root's name or
    /// its metadata tell splits or labels, so that nothing is inferred from folders that recur.
    pub fn of(folders: &BTreeSet<Vec<&str>>, is_explained: bool, options: &ConvertOptions) -> Self {
        let level =
            |depth: usize| -> BTreeSet<&str> { folders.iter().filter_map(|names| names.get(depth).copied()).collect() };
        let are_given_classes = |depth: usize| {
            let given = options.classes.get("label");
            given.is_some_and(|given| level(depth).iter().all(|name| given.iter().any(|class| class == name)))
        };
        let inner_classes = |depth: usize| {
            let inner = recurring(folders, depth).filter(|inner| !are_splits(inner) && !are_portions(inner));
            inner.filter(|_| !is_explained && !are_given_classes(depth))
        };
        let has_splits = |depth: usize| {
            are_splits(&level(depth)) || (are_partly_splits(&level(depth)) && inner_classes(depth).is_some())
        };
        // One folder that holds everything is passed over, if what is in it explains more.
        let is_wrapper = |depth: usize| {
            let names = level(depth);
            let is_container = names.first().is_some_and(|name| is_among(&CONTAINERS, name));
            names.len() == 1
                && !are_splits(&names)
                && !level(depth + 1).is_empty()
                && (is_container || has_splits(depth + 1))
        };
        let top = (0..).find(|&depth| !is_wrapper(depth)).expect("folders are not endlessly deep");
        let outer = level(top);
        let below = level(top + 1);
        let splits_first = || Self { split: Some(top), class: top + 1 + usize::from(is_wrapper(top + 1)), doubt: None };
        if has_splits(top) {
            return splits_first();
        } else if (below.len() > 1 && are_splits(&below))
            || (are_partly_splits(&below) && !is_explained && recurring(folders, top).is_some())
        {
            return Self { split: Some(top + 1), class: top, doubt: None };
        }
        let may_be_splits = |inner: &BTreeSet<&str>| {
            let is_likely = outer.len() <= inner.len() || outer.iter().any(|name| is_split(name));
            (is_likely && outer.len() <= MOST_SPLITS) || are_portions(&outer)
        };
        match inner_classes(top).filter(may_be_splits) {
            Some(_) if options.split.is_some() => splits_first(),
            inner => Self { split: None, class: top, doubt: inner.map(|inner| doubt(&outer, &inner, options)) },
        }
    }

    pub fn split<'a>(&self, folders: &[&'a str]) -> Option<&'a str> {
        folders.get(self.split?).copied()
    }

    pub fn class<'a>(&self, folders: &[&'a str]) -> Option<&'a str> {
        folders.get(self.class).copied().filter(|name| !is_among(&CONTAINERS, name))
    }

    /// The classes that have folders, even empty ones. Those keep their number, as they do in other tools.
    pub fn listed_classes(&self, root: &Path) -> Result<Vec<String>> {
        let folders = if self.class == 0 { files::folders(root)? } else { Vec::new() };
        let mut names: Vec<_> = folders.iter().map(|folder| files::name(folder)).collect();
        // One of these that has samples and is a class is added with them.
        names.retain(|name| !roles::hints_at_annotations(name) || !roles::own_words(name).is_empty());
        Ok(if names.iter().any(|name| is_among(&CONTAINERS, name)) { Vec::new() } else { names })
    }

    /// Whether every sample is in a class, and there are several.
    pub fn has_classes(&self, folders: &BTreeSet<Vec<&str>>) -> bool {
        let classes: BTreeSet<_> = folders.iter().map(|names| self.class(names)).collect();
        classes.len() > 1 && !classes.contains(&None)
    }

    /// Refuses a dataset whose classes are in doubt.
    pub fn check(&self, root: &Path) -> Result<()> {
        self.doubt.as_ref().map_or(Ok(()), |reason| Err(Error::input(root.display(), reason)))
    }
}

/// Refuses folders of annotations that no format has read, unless they may be classes and the user says that they are.
pub(super) fn refuse_annotations<'a>(
    root: &Path,
    mut folders: impl Iterator<Item = (&'a String, &'a Certainty)>,
    options: &ConvertOptions,
) -> Result<()> {
    let are_classes = options.format.is_some() || options.classes.contains_key("label");
    let Some((folder, certainty)) = folders.find(|(_, certainty)| **certainty == Certainty::Sure || !are_classes)
    else {
        return Ok(());
    };
    let folder = folder.trim_end_matches('/');
    let [classes, masks] = ["images", "masks"].map(|format| options.spelling.with("format", format));
    let reason = match certainty {
        Certainty::Doubtful => format!(
            "{folder:?} may be a class, or annotate the other files; use {classes} if it is a class, or {masks} if it \
             holds masks"
        ),
        Certainty::Sure => format!(
            "its folders are not classes: {folder:?} holds annotations, in a form other than COCO, VOC, YOLO or masks \
             named like their images; name the folder of the samples to take those alone, or pair them in a \
             metadata.csv with the columns file_name and mask_file_name"
        ),
    };
    Err(Error::input(root.display(), reason))
}

fn doubt(outer: &BTreeSet<&str>, inner: &BTreeSet<&str>, options: &ConvertOptions) -> String {
    let outer = Vec::from_iter(outer.iter().map(|&name| name.to_owned()));
    let inner = Vec::from_iter(inner);
    format!(
        "its folders, such as {:?} and {:?}, hold the same folders, such as {:?} and {:?}, so they may be splits \
         rather than classes; if they are splits, take one with {} or all with {}; if they are classes, say so with \
         {}",
        outer[0],
        outer[1],
        inner[0],
        inner[1],
        options.spelling.with("split", &outer[0]),
        options.spelling.with("split", "all"),
        options.spelling.classes("label", &outer)
    )
}
