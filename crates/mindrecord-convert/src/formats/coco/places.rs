//! Where the files of annotations lie, and where their images.

use std::path::{Path, PathBuf};

use super::document::{is_annotations, starts_as_annotations};
use crate::Result;
use crate::discover::split::{self, is_split, split_in_name};
use crate::io::files;
use crate::media::roles;

fn is_annotations_folder(path: &Path) -> bool {
    files::name(path).eq_ignore_ascii_case("annotations")
}

fn is_within_dataset(folder: &Path) -> bool {
    is_annotations_folder(folder) || is_split(&files::name(folder))
}

/// The files that may be annotations, in a folder and in those below it that are named for annotations or for splits.
fn candidates(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for (path, is_folder) in files::entries(folder)? {
        let is_named = || {
            let name = format!("{}/{}", files::name(folder), files::name(&path)).to_lowercase();
            ["annotation", "coco", "instances", "labels"].iter().any(|word| name.contains(word))
                || split_in_name(&files::name(&path)).is_some()
        };
        if is_folder && depth > 0 && is_within_dataset(&path) {
            found.extend(candidates(&path, depth - 1)?);
        } else if !is_folder
            && files::extension(&path) == "json"
            && is_named()
            && (starts_as_annotations(&path) || is_damaged(&path))
        {
            found.push(path);
        }
    }
    Ok(found)
}

/// The annotations to take from a folder, and the others. Those of objects come before captions and keypoints.
pub(super) fn annotations(folder: &Path) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let found = candidates(folder, 2)?;
    let is_of_objects = |path: &PathBuf| files::name(path).starts_with("instances");
    let has_objects = found.iter().any(is_of_objects);
    Ok(found
        .into_iter()
        .partition(|path| if has_objects { is_of_objects(path) } else { is_annotations(path) || is_damaged(path) }))
}

/// Whether a file is named as annotations are, and is empty or has something before their start. It is to be refused
/// rather than left out.
fn is_damaged(path: &Path) -> bool {
    let name = files::name(path);
    let is_spoilt = |head: Vec<u8>| {
        let head = String::from_utf8_lossy(&head);
        let before = head.split(['{', '[']).next().unwrap_or_default();
        head.trim().is_empty() || before.contains(|c: char| c.is_ascii_graphic())
    };
    (name == "annotations.json" || name.ends_with(".coco.json")) && files::head(path, 1024).is_ok_and(is_spoilt)
}

/// The folders around a file of annotations that belong to its dataset, from the nearest on.
fn around(path: &Path) -> Vec<PathBuf> {
    let beside = files::parent(path);
    let mut folders = vec![beside.canonicalize().unwrap_or_else(|_| beside.into())];
    while let Some(last) = folders.last().filter(|last| folders.len() < 3 && is_within_dataset(last)) {
        folders.push(files::parent(last).into());
    }
    folders
}

/// The annotations of all splits of a file's dataset, whose paths differ from its own only in the word for the split.
pub(super) fn of_all_splits(path: &Path) -> Vec<PathBuf> {
    let around = around(path);
    let root = &around[around.len() - 1];
    let pattern = |path: &Path| {
        let names = path.strip_prefix(root).unwrap_or(path).iter().map(|name| name.to_string_lossy().to_lowercase());
        Vec::from_iter(names.map(|name| split_in_name(&name).map_or(name.clone(), |word| name.replace(&word, "*"))))
    };
    let own = around[0].join(files::name(path));
    // The folder above may be one that the user cannot list.
    let mut found = candidates(root, 2).unwrap_or_default();
    found.retain(|other| *other != own && pattern(other) == pattern(&own));
    found.push(own);
    found.sort_by_cached_key(|other| (split_below(other, root), other.clone()));
    found
}

/// The meaning of the last name below the root that tells a split.
fn split_below(path: &Path, root: &Path) -> Option<usize> {
    path.strip_prefix(root).unwrap_or(path).iter().rev().find_map(|name| split::meaning(&name.to_string_lossy()))
}

/// The folder of the images. One that is named for the file's own split comes first, even if it lacks some of them,
/// since other splits may have other images of the same names. `first` are the names of the first images.
pub(super) fn images(path: &Path, first: &[&str]) -> Option<PathBuf> {
    let mut around = around(path);
    if around.len() == 1 {
        around.push(files::parent(&around[0]).into());
    }
    let root = &around[around.len() - 1];
    let name = files::name(path);
    let stem = name.split('.').next().unwrap_or_default();
    let own_split = split_below(&around[0].join(&name), root);
    let is_likely = |folder: &PathBuf| {
        let name = files::name(folder);
        let is_role = roles::own_words(&name).is_empty() && !roles::hints_at_annotations(&name);
        is_role || stem.ends_with(&name)
    };
    let inner = |folder: &PathBuf| files::folders(folder).unwrap_or_default().into_iter().filter(is_likely);
    let mut places = Vec::new();
    for folder in &around {
        let children = Vec::from_iter(inner(folder));
        let below = Vec::from_iter(children.iter().flat_map(inner));
        places.extend(children.into_iter().chain(below).chain([folder.clone()]));
    }
    let has_any = |place: &PathBuf| first.iter().any(|name| place.join(name).is_file());
    let is_own = |place: &&PathBuf| own_split.is_some() && split_below(place, root) == own_split;
    let is_named = |place: &&PathBuf| stem.ends_with(&files::name(place));
    let has_images = |place: &&PathBuf| {
        files::list(place)
            .is_ok_and(|paths| paths.iter().any(|path| crate::media::is_named_as_image(&files::name(path))))
    };
    let holding = Vec::from_iter(places.iter().filter(|place| has_any(place)));
    let holding = || holding.iter().copied();
    (holding().filter(is_own).find(is_named))
        .or_else(|| holding().find(is_own))
        .or_else(|| places.iter().filter(is_own).filter(|_| !first[0].contains('/')).find(has_images))
        .or_else(|| holding().find(is_named))
        .or_else(|| holding().find(|place| split_below(place, root).is_none()))
        // Annotations may have been divided into splits after the images were filed.
        .or_else(|| holding().next().filter(|only| holding().all(|place| place == *only)))
        .cloned()
}
