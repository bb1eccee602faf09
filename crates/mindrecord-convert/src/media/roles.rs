//! What the name of a folder or file says that it holds: samples, or what is known of them.

use std::collections::{BTreeMap, BTreeSet};

use crate::discover::split;

const SAMPLE_WORDS: &str = "image images img imgs jpeg jpegimages leftimg8bit photo photos pictures frames rgb input inputs \
    sat audio clips flac mp3 wav wav48 wavs videos";
/// These are never classes.
const ANNOTATION_WORDS: &str = "annotation annotations groundtruth gtfine gtcoarse imagesets segmentationclass \
    segmentationobject trimaps";
/// These may be classes, as `masks` beside `gloves` and `hats`.
const PLURAL_WORDS: &str = "annot anno anns gts labels masks segmentation segmentations segs transcripts xmls";
/// These often are.
const SINGULAR_WORDS: &str = "ann gt label mask seg";
/// These say how a mask is coded.
const CODING_WORDS: &str = "class color colour id ids instance instances l object semantic train";
const FILLER_WORDS: &str = "data dir folder set txt";

fn is_among(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

/// What a word says by itself, from the least on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hint {
    Singular,
    Plural,
    Annotation,
}

fn hint(word: &str) -> Option<Hint> {
    let lists = [(ANNOTATION_WORDS, Hint::Annotation), (PLURAL_WORDS, Hint::Plural), (SINGULAR_WORDS, Hint::Singular)];
    lists.into_iter().find(|(words, _)| is_among(words, word)).map(|(_, hint)| hint)
}

/// Whether a word only tells what kind of file this is.
fn is_role(word: &str) -> bool {
    hint(word).is_some() || is_among(SAMPLE_WORDS, word) || is_among(FILLER_WORDS, word)
}

/// The words of a name in lower case. `trainannot`, `TrainMasks` and `ground_truth` are understood.
pub(crate) fn words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in name.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty()) {
        let whole = run.to_lowercase();
        let split_and_role = || {
            (3..whole.len().min(11))
                .filter_map(|at| whole.split_at_checked(at))
                .find(|(start, end)| is_role(end) && split::is_split(start))
        };
        if is_role(&whole) || !run.contains(char::is_alphabetic) {
            words.push(whole);
        } else if let Some((start, end)) = split_and_role() {
            words.extend([start, end].map(String::from));
        } else {
            words.extend(split::capitalized_words(run).into_iter().map(str::to_lowercase));
        }
    }
    if let Some(at) = words.windows(2).position(|pair| pair == ["ground", "truth"]) {
        words.splice(at..at + 2, ["groundtruth".to_owned()]);
    }
    words
}

/// Whether a name has a word such as `mask` or `labels`.
pub fn hints_at_annotations(name: &str) -> bool {
    words(name).iter().any(|word| hint(word).is_some())
}

/// The words of a folder's name that tell neither a role nor a split.
pub(crate) fn own_words(folder: &str) -> Vec<String> {
    Vec::from_iter(words(folder).into_iter().filter(|word| !is_role(word) && !split::is_split(word)))
}

/// A file's stem without the words at its ends that tell its role, so that `img_7` and `7_mask` are both `7`.
pub(crate) fn bare_stem(stem: &str) -> &str {
    const BREAKS: [char; 4] = ['_', '-', '.', ' '];
    let tells_role = |run: &str| {
        let is_coding = |word: &str| is_among(CODING_WORDS, word) && run != "train";
        !run.starts_with(char::is_numeric) && words(run).iter().all(|word| is_role(word) || is_coding(word))
    };
    let mut stem = stem;
    while let Some((rest, _)) = stem.rsplit_once(BREAKS).filter(|(_, last)| tells_role(last)) {
        stem = rest;
    }
    match stem.split_once(BREAKS) {
        Some((first, rest)) if is_role(&first.to_lowercase()) => rest,
        None if is_role(&stem.to_lowercase()) => "",
        _ => stem,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Certainty {
    Sure,
    /// It may as well be a class.
    Doubtful,
}

/// What the folders that lie side by side are called.
struct Siblings {
    /// The own words of those that hint at no annotations.
    others: BTreeSet<Vec<String>>,
    /// Whether one is named as the absence of a thing, as `no_mask` is.
    has_contrast: bool,
}

impl Siblings {
    fn of(names: &BTreeSet<&str>) -> Self {
        let is_contrast = |name: &&str| {
            let name = name.to_lowercase();
            let is_negated = ["no", "un", "with"].iter().any(|word| name.starts_with(word));
            is_negated && (name.contains("mask") || name.contains("label"))
        };
        let others = names.iter().filter(|name| !hints_at_annotations(name)).map(|name| own_words(name));
        Self { others: others.collect(), has_contrast: names.iter().any(is_contrast) }
    }

    fn certainty(&self, folder: &str) -> Option<Certainty> {
        /// Beside more folders than this with names of their own, `images` or `train` is one class among many.
        const FEW: usize = 4;
        let hint = words(folder).iter().filter_map(|word| hint(word)).max()?;
        let own = own_words(folder);
        let has_partner = self.others.contains(&own) && self.others.len() <= FEW;
        match hint {
            Hint::Annotation => Some(Certainty::Sure),
            _ if self.others.is_empty() || (self.has_contrast && !(has_partner && own.is_empty())) => None,
            _ if has_partner && (own.is_empty() || hint == Hint::Plural) => Some(Certainty::Sure),
            _ if has_partner || (own.is_empty() && (hint == Hint::Plural || self.others.len() == 1)) => {
                Some(Certainty::Doubtful)
            }
            _ => None,
        }
    }
}

/// The folders that hold annotations, each as its path with a final `/`. `names` are the paths of all files.
pub(crate) fn annotation_folders<'a>(names: impl Iterator<Item = &'a str>) -> BTreeMap<String, Certainty> {
    let mut children = BTreeMap::<&str, BTreeSet<&str>>::new();
    let mut last = None;
    for name in names {
        let folder = &name[..name.rfind('/').map_or(0, |slash| slash + 1)];
        let is_image = super::is_named_as_image(name);
        if last.replace((folder, is_image)) == Some((folder, is_image)) {
            continue;
        }
        let mut start = 0;
        for (slash, _) in folder.match_indices('/') {
            children.entry(&folder[..start]).or_default().insert(&folder[start..slash]);
            start = slash + 1;
        }
        // Images that lie beside folders are as if in one without a name.
        children.entry(folder).or_default().extend(is_image.then_some(""));
    }
    let mut found = BTreeMap::new();
    for (parent, names) in &children {
        let siblings = Siblings::of(names);
        found.extend(names.iter().filter_map(|name| Some((format!("{parent}{name}/"), siblings.certainty(name)?))));
    }
    found
}

/// The outermost of those folders that a file is in.
pub(crate) fn folder_around<'a>(
    name: &str,
    folders: &'a BTreeMap<String, Certainty>,
) -> Option<(&'a String, &'a Certainty)> {
    name.match_indices('/').find_map(|(slash, _)| folders.get_key_value(&name[..=slash]))
}
