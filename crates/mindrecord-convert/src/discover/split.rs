//! The splits into which published datasets are divided.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The training or the test split of CIFAR or MNIST.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Split {
    /// The rows to train on.
    Train,
    /// The rows held out.
    Test,
}

impl Split {
    /// `train` or `test`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Test => "test",
        }
    }

    /// The split with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Train, Self::Test].into_iter().find(|split| split.name() == name)
    }

    /// The one that the options ask for, if they ask for one.
    pub(crate) fn chosen(options: &crate::ConvertOptions) -> crate::Result<Option<Self>> {
        let option = options.spelling.name("split");
        let unknown = |name| crate::Error::Usage(format!("{option} takes train, test or all, not {name:?}"));
        options.chosen_split().map(|name| Self::from_name(name).ok_or_else(|| unknown(name))).transpose()
    }
}

/// The words that name a split, with those that mean the same side by side. All after `train` are held out.
const SPLITS: [&[&str]; 6] = [
    &["trainval", "trainvalid", "trainvalidation"],
    &["train", "training", "trn", "训练"],
    &["test", "testing", "tst", "测试"],
    &["val", "valid", "validation", "dev", "验证"],
    &["eval", "evaluation"],
    &["holdout", "heldout"],
];
/// What follows such a word without a break and adds nothing to it, as in `valset`.
const SET_ENDINGS: [&str; 3] = ["set", "split", "集"];
/// What follows it to say what the split holds, as in `traindata`. Not every ending may: `testimony` is no split.
const CONTENT_ENDINGS: [&str; 12] =
    ["data", "dataset", "db", "dir", "features", "file", "files", "images", "img", "imgs", "list", "samples"];

fn group(word: &str) -> Option<usize> {
    SPLITS.iter().position(|words| words.iter().any(|known| known.eq_ignore_ascii_case(word)))
}

/// `word` in lower case and without any of these endings, if that names a split.
fn split_word<'a>(word: &str, endings: impl IntoIterator<Item = &'a &'a str>) -> Option<String> {
    let word = word.to_lowercase();
    let stems = endings.into_iter().filter_map(|ending| word.strip_suffix(ending));
    stems.chain([&*word]).find(|stem| group(stem).is_some()).map(String::from)
}

/// The words that capitals mark in a run of letters, such as `MNIST`, `Train` and `Data`.
pub(crate) fn capitalized_words(run: &str) -> Vec<&str> {
    let mut starts = vec![0];
    for (at, capital) in run.match_indices(char::is_uppercase).filter(|&(at, _)| at > 0) {
        if run[..at].ends_with(char::is_lowercase) || run[at + capital.len()..].starts_with(char::is_lowercase) {
            starts.push(at);
        }
    }
    starts.push(run.len());
    starts.windows(2).map(|ends| &run[ends[0]..ends[1]]).collect()
}

/// The last of some words that names a split, by itself or with the one before it, as in `held_out`.
fn last_split_word(words: &[&str]) -> Option<String> {
    let named = |word: &str| split_word(word, SET_ENDINGS.iter().chain(&CONTENT_ENDINGS));
    (0..words.len()).rev().find_map(|at| named(&words[at.saturating_sub(1)..=at].concat()).or_else(|| named(words[at])))
}

/// The word that names a split within a name such as `c4-train.00001.json`, `val2017` or `testData`, in lower case.
pub(crate) fn split_in_name(name: &str) -> Option<String> {
    let runs: Vec<_> = name.split(|c: char| !c.is_alphabetic()).collect();
    // A word that stands apart counts first, so `train_HumanEval` is for training.
    last_split_word(&runs).or_else(|| last_split_word(&Vec::from_iter(runs.into_iter().flat_map(capitalized_words))))
}

/// Whether a name is that of a split and no more, but for a year or a number.
pub(crate) fn is_split(name: &str) -> bool {
    split_word(name.trim_end_matches(|c: char| !c.is_alphabetic()), &SET_ENDINGS).is_some()
}

/// The splits that the user means by `asked`: the one with exactly that name, or else its synonyms, such as `valid` for
/// `val`, or else the only one with such a word in its name. If there is no `train`, that name selects `trainval`.
pub(crate) fn meant<'a>(asked: &str, splits: impl Iterator<Item = &'a str> + Clone) -> Vec<&'a str> {
    if let Some(exact) = splits.clone().find(|&split| split == asked) {
        return vec![exact];
    }
    let with_word = |word: &str| -> Vec<&'a str> {
        let is_alike = |split: &&str| split_in_name(split).is_some_and(|own| group(&own) == group(word));
        splits.clone().filter(is_alike).collect()
    };
    let mut alike = with_word(asked);
    if alike.is_empty() && group(asked) == group("train") {
        alike = with_word("trainval");
    }
    if alike.len() > 1 {
        alike.retain(|split| is_split(split));
    }
    alike
}

/// Whether two names tell the same split, as `val2017` and `valid` do, or both tell none.
pub(crate) fn are_alike(one: &str, other: &str) -> bool {
    meaning(one) == meaning(other)
}

/// A number that is the same for all names that tell the same split.
pub(crate) fn meaning(name: &str) -> Option<usize> {
    group(&split_in_name(name)?)
}

/// Whether a name is that of a split of rows that are not trained on.
pub(crate) fn is_held_out(name: &str) -> bool {
    split_in_name(name).and_then(|word| group(&word)) > group("train")
}

/// Where each of a source's splits is written, in their order.
///
/// The training split gets `destination` itself. The name of any other goes before its extension, as in
/// `photos.val.mindrecord`, so that no pattern for the shards of the one takes in the other.
pub fn split_destinations(destination: &Path, splits: &[String]) -> Vec<PathBuf> {
    let training = meant("train", splits.iter().map(String::as_str));
    let of_split = |name: &String| {
        if training == [name] {
            return destination.to_owned();
        }
        let mut ending = OsString::from(name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_"));
        if let Some(extension) = destination.extension() {
            ending.extend([".".as_ref(), extension]);
        }
        destination.with_extension(ending)
    };
    splits.iter().map(of_split).collect()
}

/// The error for a split that is not among those that there are.
pub(crate) fn no_such<'a>(
    place: impl std::fmt::Display,
    asked: &str,
    splits: impl IntoIterator<Item = &'a str>,
) -> crate::Error {
    let splits = Vec::from_iter(splits.into_iter().filter(|split| !split.is_empty()));
    let found = if splits.is_empty() {
        "no file or folder is named after a split".into()
    } else {
        format!("the splits are {}", splits.join(", "))
    };
    crate::Error::input(place, format!("there is no split called {asked:?}; {found}"))
}

/// What is wrong with a file that is in no split, when one is taken.
pub(crate) fn not_in_any(options: &crate::ConvertOptions) -> String {
    format!("it is in no split, so it would be left out ({} takes every file)", options.spelling.with("split", "all"))
}
