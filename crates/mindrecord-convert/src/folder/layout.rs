//! Which of the folders above a sample is its split, and which its class.

use std::collections::BTreeSet;
use std::path::Path;

use crate::split::{is_split, split_in_name};
use crate::{Error, Result, files};

/// Folders that hold samples whatever their class.
const CONTAINERS: [&str; 9] = ["images", "image", "imgs", "img", "jpegimages", "audio", "wavs", "clips", "videos"];
/// Folders beside those, with what is known of the samples.
const ANNOTATIONS: [&str; 9] = [
    "annotations",
    "annotation",
    "labels",
    "masks",
    "mask",
    "imagesets",
    "segmentationclass",
    "segmentationobject",
    "gt",
];

fn is_among(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Whether some folders, side by side, are splits. Among many classes there may be a `train` and a `test_tube`.
pub(crate) fn are_splits(names: &BTreeSet<&str>) -> bool {
    let words: Vec<_> = names.iter().filter_map(|name| split_in_name(name)).collect();
    let are_several = words.iter().any(|word| *word != words[0]) && 2 * words.len() >= names.len();
    are_several || (!names.is_empty() && names.iter().all(|name| is_split(name)))
}

/// The depths, among the folders below the root, of splits and classes.
pub(super) struct Layout {
    split: Option<usize>,
    class: usize,
}

impl Layout {
    /// `folders` are those that hold samples, each as its names below the root.
    pub fn of(folders: &BTreeSet<Vec<&str>>) -> Self {
        let level =
            |depth: usize| -> BTreeSet<&str> { folders.iter().filter_map(|names| names.get(depth).copied()).collect() };
        // One folder that holds everything is passed over, if what is in it explains more.
        let is_wrapper = |depth: usize| {
            let names = level(depth);
            let below = level(depth + 1);
            let is_container = names.first().is_some_and(|name| is_among(&CONTAINERS, name));
            names.len() == 1 && !are_splits(&names) && !below.is_empty() && (is_container || are_splits(&below))
        };
        let top = (0..).find(|&depth| !is_wrapper(depth)).expect("folders are not endlessly deep");
        let below = level(top + 1);
        if are_splits(&level(top)) {
            Self { split: Some(top), class: top + 1 + usize::from(is_wrapper(top + 1)) }
        } else {
            Self { split: (below.len() > 1 && are_splits(&below)).then_some(top + 1), class: top }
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
        let names: Vec<_> = folders.iter().map(|folder| files::name(folder)).collect();
        Ok(if names.iter().any(|name| is_among(&CONTAINERS, name)) { Vec::new() } else { names })
    }

    /// Refuses a dataset for detection or segmentation, whose folders would pass for classes.
    pub fn check(&self, root: &Path, folders: &BTreeSet<Vec<&str>>) -> Result<()> {
        let classes: BTreeSet<_> = folders.iter().map(|names| self.class(names)).collect();
        let containers = folders
            .iter()
            .filter_map(|names| Some(&names[..=names.iter().position(|name| is_among(&CONTAINERS, name))?]));
        for container in containers.collect::<BTreeSet<_>>() {
            let images = root.join(container.join("/"));
            let above = &container[..container.len() - 1];
            for sibling in files::folders(&root.join(above.join("/")))?.iter().map(|folder| files::name(folder)) {
                let has_samples = || {
                    folders.iter().any(|names| names.starts_with(above) && names.get(above.len()) == Some(&&*sibling))
                };
                if is_among(&ANNOTATIONS, &sibling) && (classes.len() < 2 || classes.contains(&None) || has_samples()) {
                    let reason = format!(
                        "its folders are no classes, as {sibling:?} annotates the images, and only COCO's annotations are \
                         read; name {} to take the images alone, or pair them with mindrecord.write",
                        images.display()
                    );
                    return Err(Error::input(root.display(), reason));
                }
            }
        }
        Ok(())
    }
}
