//! One file of annotations.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path};

use mindrecord::check_interrupt;

use crate::formats::json;
use crate::io::files;
use crate::io::text::TextFile;
use crate::media::detection::{AnnotatedImage, Frame, Objects};
use crate::media::geometry;
use crate::{ConvertOptions, Datum, Error, Result};

/// Whether a file starts as one object with COCO's keys.
pub(super) fn starts_as_annotations(path: &Path) -> bool {
    const KEYS: [&str; 6] = ["info", "licenses", "images", "annotations", "categories", "type"];
    let head = if files::extension(path) == "json" { files::head(path, files::BUFFER).ok() } else { None };
    let head = String::from_utf8_lossy(head.as_deref().unwrap_or_default());
    let first =
        head.trim_start_matches('\u{feff}').trim_start().strip_prefix('{').and_then(|rest| rest.split('"').nth(1));
    first.is_some_and(|key| KEYS.contains(&key)) && !head.contains("\n{\"")
}

pub(super) fn is_annotations(path: &Path) -> bool {
    let has_lists = |text: String| {
        Document::new(&text, path)
            .is_ok_and(|document| document.images.first().is_some_and(|image| image.contains("\"file_name\"")))
    };
    // This reads any bytes, so that a fault of the encoding is told later and as such.
    let options = ConvertOptions { encoding: Some("windows-1252".into()), ..ConvertOptions::default() };
    starts_as_annotations(path) && TextFile::read(path, &options).is_ok_and(has_lists)
}

#[derive(Clone, PartialEq)]
pub(super) struct Category {
    pub id: String,
    pub name: String,
}

/// The text of each item in the three lists.
pub(super) struct Document<'a> {
    path: &'a Path,
    images: Vec<&'a str>,
    annotations: Vec<&'a str>,
    categories: Vec<&'a str>,
}

fn text_of<'a>(item: &'a Datum<'_>, key: &str) -> Result<&'a str, String> {
    item.member(key).and_then(Datum::as_text).ok_or_else(|| format!("it has no {key:?}"))
}

/// Refuses a value that an earlier item had.
fn add_once(met: &mut HashSet<String>, key: &str, value: &str) -> Result<(), String> {
    match met.insert(value.into()) {
        true => Ok(()),
        false => Err(format!("its {key} {value} is also that of an earlier one, as after files were merged")),
    }
}

impl<'a> Document<'a> {
    pub fn new(text: &'a str, path: &'a Path) -> Result<Self> {
        let split = || -> Result<Self, String> {
            let members = json::split_object(text)?;
            let list = |name: &str| {
                members.iter().find(|(key, _)| key == name).map(|(_, text)| json::split_list(text)).transpose()
            };
            let needed = |name: &str| list(name)?.ok_or_else(|| format!("it has no {name:?}"));
            let categories = list("categories")?.unwrap_or_default();
            Ok(Self { path, images: needed("images")?, annotations: needed("annotations")?, categories })
        };
        split().map_err(|reason| Error::input(path.display(), format!("these are not COCO annotations: {reason}")))
    }

    /// Parses each item of a list, and says which if `visit` refuses one.
    fn for_each(
        &self,
        kind: &str,
        items: &[&str],
        mut visit: impl FnMut(Datum<'_>) -> Result<(), String>,
    ) -> Result<()> {
        items.iter().enumerate().try_for_each(|(number, text)| {
            check_interrupt()?;
            let refuse = |reason| {
                Error::input(format!("{}, {kind} {number}", self.path.display()), format!("{reason}; fix the file"))
            };
            json::parse(text).and_then(&mut visit).map_err(refuse)
        })
    }

    /// In the order of their ids.
    pub fn categories(&self) -> Result<Vec<Category>> {
        let mut categories = Vec::new();
        let mut ids = HashSet::new();
        self.for_each("category", &self.categories, |item| {
            let id = text_of(&item, "id")?;
            categories.push(Category { id: id.into(), name: text_of(&item, "name")?.into() });
            add_once(&mut ids, "id", id)
        })?;
        categories.sort_by_key(|category| category.id.parse::<i64>().ok());
        Ok(categories)
    }

    /// Each image with its file's name, and the number of annotations whose images are not listed.
    pub fn images(&self, labels: &HashMap<String, i32>) -> Result<(Vec<(String, AnnotatedImage)>, usize)> {
        let mut annotated = HashMap::<String, Objects>::new();
        let mut ids = HashSet::new();
        self.for_each("annotation", &self.annotations, |item| {
            text_of(&item, "id").map_or(Ok(()), |id| add_once(&mut ids, "id", id))?;
            annotated.entry(text_of(&item, "image_id")?.into()).or_default().add(&item, || {
                let category = text_of(&item, "category_id")?;
                labels.get(category).copied().ok_or_else(|| format!("its category {category} is not listed"))
            })
        })?;

        let mut images = Vec::new();
        let mut ids = HashSet::new();
        let mut names = HashSet::new();
        self.for_each("image", &self.images, |item| {
            let id = text_of(&item, "id")?;
            let name = text_of(&item, "file_name")?.replace('\\', "/");
            if !Path::new(&name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
                return Err(format!("{name:?} is not within the folder of the images"));
            }
            add_once(&mut ids, "id", id)?;
            add_once(&mut names, "file_name", &name)?;
            let [width, height] = ["width", "height"].map(|key| item.member(key).and_then(geometry::number));
            let objects = annotated.remove(id).unwrap_or_default();
            images.push((name, AnnotatedImage { id: id.into(), frame: Frame::of_size(width, height), objects }));
            Ok(())
        })?;
        Ok((images, annotated.values().map(Objects::len).sum()))
    }
}
