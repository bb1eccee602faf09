//! Images with masks for segmentation: in folders side by side, or beside them with names such as `7_mask.png`.

use std::path::{Path, PathBuf};

use mindrecord::FieldType;

use super::{Contents, FolderProbe, Format, Storage, Tables};
use crate::io::files;
use crate::media::listing::{self, Listing, Paired, SplitLists, stem};
use crate::media::roles::{self, Certainty};
use crate::media::samples::{self, Annotation, Samples};
use crate::media::{self, masks};
use crate::table::{Column, Indexed, RowSink};
use crate::{ConvertOptions, Datum, Result};

pub(super) struct Masks;

impl Format for Masks {
    fn name(&self) -> &'static str {
        "masks"
    }

    fn storage(&self) -> Storage {
        Storage::Whole
    }

    fn probe_folder(&self, folder: &FolderProbe<'_>) -> Result<Option<Contents>> {
        folder.whole_if(|listing| paired(listing, false).is_annotated_dataset())
    }

    fn has_own_splits(&self) -> bool {
        true
    }

    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables> {
        samples::open(paths, options, |listing| list(listing, options)).map(super::boxed)
    }
}

/// Pairs images with masks. With `takes_doubtful`, folders that might also be classes count as folders of masks.
fn paired(listing: &Listing, takes_doubtful: bool) -> Paired<'_> {
    let mut folders = roles::annotation_folders(listing.names());
    folders.retain(|_, certainty| takes_doubtful || *certainty == Certainty::Sure);
    let is_named_as_mask = |name: &str| {
        let stem = stem(name);
        // Most names have none of these, which is quicker to see than their words.
        let may_be = || ["mask", "seg", "label", "gt"].iter().any(|word| stem.to_lowercase().contains(word));
        let roles = || stem.split_once(roles::bare_stem(stem)).unwrap_or_default();
        may_be() && <[&str; 2]>::from(roles()).into_iter().any(roles::hints_at_annotations)
    };
    let is_mask = |name: &&str| {
        if folders.is_empty() { is_named_as_mask(name) } else { roles::folder_around(name, &folders).is_some() }
    };
    let (masks, images): (Vec<_>, Vec<_>) = listing.images().into_iter().partition(is_mask);
    Paired::new(&images, &masks)
}

/// Ranks the masks of one image, lowest first. The best holds class numbers, rather than colours or instances.
fn drawbacks(name: &str) -> [bool; 3] {
    let words = roles::words(name);
    let has = |any: &[&str]| words.iter().any(|word| any.contains(&word.as_str()));
    [
        has(&["color", "colour", "instance", "instances", "object", "segmentationobject"]),
        has(&["gtcoarse"]),
        words.windows(2).any(|pair| pair == ["train", "ids"]),
    ]
}

struct Mask {
    name: String,
    path: PathBuf,
}

impl Annotation for Mask {
    fn cells(&self, path: &Path, sink: &mut dyn RowSink) -> Result<Option<Vec<Datum<'_>>>> {
        let Some((mut photo, _)) = media::read_image(path, sink)? else { return Ok(None) };
        let mask = masks::read_for(&mut photo, &self.path, sink)?;
        Ok(mask.map(|mask| vec![photo.into(), self.name.as_str().into(), mask.into()]))
    }
}

fn list(listing: &Listing, options: &ConvertOptions) -> Result<Samples<Mask>> {
    let name = Column { index: Indexed::No, ..Column::field("mask_file_name", FieldType::String) };
    let mut table = Samples::new(&listing.root, vec![name, Column::field("mask", FieldType::Bytes)], "it has no mask");
    let paired = paired(listing, options.format.is_some());
    let lists = SplitLists::of_task(listing, "Segmentation", options)?;
    let mut others = Vec::new();
    for (image, own) in &paired.samples {
        let fewest = own.iter().map(|name| drawbacks(name)).min();
        let (best, rest): (Vec<&str>, Vec<&str>) = own.iter().partition(|name| Some(drawbacks(name)) == fewest);
        let mask = |name: &str| Mask { name: name.into(), path: listing.path(name) };
        table.add(image, &lists, listing::only(listing, image, &best).map(|name| name.map(mask)))?;
        table.sources.extend(best.into_iter().map(|name| listing.path(name)));
        others.extend(rest.into_iter().map(|name| listing.path(name)));
    }
    table.sources.extend(lists.files);
    table.add_orphans(&paired.orphans);
    table
        .notices
        .extend(files::left_out(&others, "its image has another mask, which holds the numbers of the classes"));
    Ok(table)
}
