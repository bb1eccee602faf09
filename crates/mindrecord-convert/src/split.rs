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
}

/// The words that name a split, with those that mean the same side by side.
const SPLITS: [&[&str]; 4] =
    [&["train", "training"], &["test", "testing"], &["val", "valid", "validation", "dev"], &["eval", "evaluation"]];

fn group(word: &str) -> Option<usize> {
    SPLITS.iter().position(|words| words.iter().any(|known| known.eq_ignore_ascii_case(word)))
}

/// The word that names a split within a name such as `c4-train.00001.json` or `val2017`, in lower case.
pub(crate) fn split_in_name(name: &str) -> Option<String> {
    name.rsplit(|c: char| !c.is_alphabetic()).find(|word| group(word).is_some()).map(str::to_lowercase)
}

/// Whether a name is that of a split and no more, but for a year or a number.
pub(crate) fn is_split(name: &str) -> bool {
    group(name.trim_end_matches(|c: char| !c.is_alphabetic())).is_some()
}

/// Those of some splits that the user means by `asked`: the one of that very name, or else those of like meaning.
pub(crate) fn meant<'a>(asked: &str, splits: impl Iterator<Item = &'a str> + Clone) -> Vec<&'a str> {
    let exact: Vec<_> = splits.clone().filter(|&split| split == asked).collect();
    let is_alike = |split: &&str| {
        group(asked).is_some() && is_split(split) && split_in_name(split).and_then(|word| group(&word)) == group(asked)
    };
    if exact.is_empty() { splits.filter(is_alike).collect() } else { exact }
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
    let found =
        if splits.is_empty() { "no name tells of one".into() } else { format!("the splits are {}", splits.join(", ")) };
    crate::Error::input(place, format!("there is no split called {asked:?}; {found}"))
}
