//! Pascal VOC: images, and an XML file with the objects of each.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mindrecord::{DType, FieldType};
use serde::Deserialize;

use super::{Contents, FolderProbe, Format, Storage, Tables};
use crate::io::files;
use crate::io::text::TextFile;
use crate::media::detection::{self, AnnotatedImage, Frame, Objects};
use crate::media::listing::{self, Listing, Paired, SplitLists};
use crate::media::roles;
use crate::media::samples::{self, Samples};
use crate::{ConvertOptions, Datum, Error, Notation, Result};

pub(super) struct Voc;

impl Format for Voc {
    fn name(&self) -> &'static str {
        "voc"
    }

    fn storage(&self) -> Storage {
        Storage::Whole
    }

    fn probe_folder(&self, folder: &FolderProbe<'_>) -> Result<Option<Contents>> {
        folder.whole_if(is_voc)
    }

    fn has_own_splits(&self) -> bool {
        true
    }

    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables> {
        samples::open(paths, options, |listing| list(listing, options)).map(super::boxed)
    }
}

fn paired(listing: &Listing) -> Paired<'_> {
    let annotations = listing.ending_in(".xml");
    let mut images = if annotations.is_empty() { Vec::new() } else { listing.images() };
    // Masks have the names of their images.
    let folders = roles::annotation_folders(listing.names().filter(|_| !images.is_empty()));
    images.retain(|name| {
        roles::folder_around(name, &folders).is_none_or(|(_, certainty)| *certainty != roles::Certainty::Sure)
    });
    Paired::new(&images, &annotations)
}

fn is_annotation(path: &Path) -> bool {
    // Without its zeros, UTF-16 reads as ASCII.
    let letters = |head: Vec<u8>| Vec::from_iter(head.into_iter().filter(|&byte| byte != 0));
    // An empty one is taken too, to be refused rather than left out.
    files::head(path, 1024)
        .is_ok_and(|head| head.is_empty() || memchr::memmem::find(&letters(head), b"<annotation").is_some())
}

fn is_voc(listing: &Listing) -> bool {
    let paired = paired(listing);
    paired.is_annotated_dataset() && paired.annotations().take(20).any(|name| is_annotation(&listing.path(name)))
}

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    size: Size,
    #[serde(default)]
    object: Vec<Object>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Size {
    width: String,
    height: String,
}

#[derive(Deserialize)]
struct Object {
    name: String,
    bndbox: Corners,
    difficult: Option<String>,
    truncated: Option<String>,
    occluded: Option<String>,
    pose: Option<String>,
}

#[derive(Deserialize)]
struct Corners {
    xmin: String,
    ymin: String,
    xmax: String,
    ymax: String,
}

impl Corners {
    fn numbers(&self) -> [f64; 4] {
        [&self.xmin, &self.ymin, &self.xmax, &self.ymax].map(|text| text.trim().parse().unwrap_or(f64::NAN))
    }
}

impl Document {
    fn read(path: &Path, options: &ConvertOptions) -> Result<Self> {
        let refuse = |cause| Error::input(path.display(), format!("this is not a VOC annotation ({cause})"));
        quick_xml::de::from_str(&TextFile::read(path, options)?).map_err(refuse)
    }

    /// `origin` is the number of the first pixel.
    fn annotated(&self, id: usize, classes: &[String], origin: f64) -> Result<AnnotatedImage, String> {
        let mut objects = Objects::default();
        for (number, object) in self.object.iter().enumerate() {
            let [left, top, right, bottom] = object.bndbox.numbers();
            let sides = [left - origin, top - origin, right - left + origin, bottom - top + origin];
            let label = classes.partition_point(|class| class.as_str() < object.name.trim());
            let flags =
                [("difficult", &object.difficult), ("truncated", &object.truncated), ("occluded", &object.occluded)];
            let flag = |(key, text): (_, &Option<String>)| {
                Some((key, Datum::Text(text.as_ref()?.trim().parse::<u8>().ok()?.to_string().into(), Notation::Plain)))
            };
            let pose = object.pose.as_deref().map(|pose| ("pose", Datum::from(pose)));
            let more = flags.into_iter().filter_map(flag).chain(pose).collect();
            objects.add_box(label as i32, sides, more).map_err(|reason| format!("in object {number}, {reason}"))?;
        }
        let [width, height] = [&self.size.width, &self.size.height].map(|text| text.trim().parse().ok());
        Ok(AnnotatedImage { id: id.to_string(), frame: Frame::of_size(width, height), objects })
    }
}

fn list(listing: &Listing, options: &ConvertOptions) -> Result<Samples<AnnotatedImage>> {
    let mut paired = paired(listing);
    let mut documents = Vec::new();
    for (image, own) in &paired.samples {
        mindrecord::check_interrupt()?;
        let read = |name| Document::read(&listing.path(name), options).map(|document| (name, document));
        documents.push(listing::only(listing, image, own).and_then(|name| name.map(read).transpose()));
    }
    let objects = || documents.iter().flatten().flatten().flat_map(|(_, document)| &document.object);
    let classes = Vec::from_iter(objects().map(|object| object.name.trim().to_owned()).collect::<BTreeSet<_>>());
    // VOC counts pixels from 1 and includes the last. A corner at 0 shows a tool that gives the edges of boxes instead.
    let has_zero = objects().any(|object| object.bndbox.numbers()[..2].iter().any(|&corner| corner < 1.0));

    let columns = detection::columns(classes.clone(), FieldType::Number(DType::Int64));
    let mut table = Samples::new(&listing.root, columns, "it has no XML file of annotations");
    let lists = SplitLists::of_task(listing, "Main", options)?;
    for (id, ((image, _), document)) in paired.samples.iter().zip(documents).enumerate() {
        let annotated = |(name, document): (&str, Document)| {
            let origin = if has_zero { 0.0 } else { 1.0 };
            document
                .annotated(id, &classes, origin)
                .map_err(|reason| Error::input(listing.path(name).display(), reason))
        };
        table.add(image, &lists, document.and_then(|document| document.map(annotated).transpose()))?;
    }
    table.sources.extend(paired.annotations().map(|name| listing.path(name)).chain(lists.files));
    paired.orphans.retain(|name| is_annotation(&listing.path(name)));
    table.add_orphans(&paired.orphans);
    Ok(table)
}
