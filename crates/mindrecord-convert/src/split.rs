//! The parts into which published datasets are divided.

/// The training or the test part of CIFAR or MNIST.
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

    /// The part with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Train, Self::Test].into_iter().find(|split| split.name() == name)
    }
}

/// The words that name a part, with those that mean the same side by side.
const PARTS: [&[&str]; 4] =
    [&["train", "training"], &["test", "testing"], &["val", "valid", "validation", "dev"], &["eval", "evaluation"]];

fn group(word: &str) -> Option<usize> {
    PARTS.iter().position(|words| words.iter().any(|known| known.eq_ignore_ascii_case(word)))
}

/// The word that names a part within a name such as `c4-train.00001.json` or `val2017`, in lower case.
pub(crate) fn part_in_name(name: &str) -> Option<String> {
    name.rsplit(|c: char| !c.is_alphabetic()).find(|word| group(word).is_some()).map(str::to_lowercase)
}

/// Whether a name is that of a part and no more, but for a year or a number.
pub(crate) fn is_part(name: &str) -> bool {
    group(name.trim_end_matches(|c: char| !c.is_alphabetic())).is_some()
}

/// Those of some parts that the user means by `asked`: the one of that very name, or else those of like meaning.
pub(crate) fn meant<'a>(asked: &str, parts: impl Iterator<Item = &'a str> + Clone) -> Vec<&'a str> {
    let exact: Vec<_> = parts.clone().filter(|&part| part == asked).collect();
    let is_alike = |part: &&str| {
        group(asked).is_some() && is_part(part) && part_in_name(part).and_then(|word| group(&word)) == group(asked)
    };
    if exact.is_empty() { parts.filter(is_alike).collect() } else { exact }
}

/// What to tell the user when several parts are converted together.
pub(crate) fn merged_notice<'a>(place: impl std::fmt::Display, parts: impl IntoIterator<Item = &'a str>) -> String {
    let parts = Vec::from_iter(parts).join(", ");
    format!("{place}: took the parts {parts}, marked in the column \"split\"; --split takes one")
}

/// The error for a part that is not among those that there are.
pub(crate) fn no_such<'a>(
    place: impl std::fmt::Display,
    asked: &str,
    parts: impl IntoIterator<Item = &'a str>,
) -> crate::Error {
    let parts = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty()));
    let found = if parts.is_empty() { "it has no parts".into() } else { format!("the parts are {}", parts.join(", ")) };
    crate::Error::input(place, format!("there is no part called {asked:?}; {found}"))
}
