//! COCO's annotations, with a row for each image.

mod table;
mod turning;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use mindrecord::{DType, FieldType, Value, check_interrupt};

use self::table::{CocoTable, Image};
use super::{Contents, FileProbe, FolderProbe, Format, Sign, Storage, Tables};
use crate::formats::json;
use crate::infer::number;
use crate::io::text::TextFile;
use crate::io::{files, text};
use crate::table::{Column, Indexed, PIECE_BYTES};
use crate::{ConvertOptions, Datum, Error, Notation, Result};

/// The file is held in memory. COCO's own largest has 450 MB.
const LARGEST: usize = 1 << 30;

pub(super) struct Coco;

impl Format for Coco {
    fn name(&self) -> &'static str {
        "coco"
    }

    fn storage(&self) -> Storage {
        Storage::Text
    }

    fn probe_file(&self, file: &FileProbe<'_>) -> Option<Sign> {
        is_annotations(file.path).then_some(Sign::Signature)
    }

    fn probe_folder(&self, folder: &FolderProbe<'_>) -> Result<Option<Contents>> {
        let (annotations, left_out) = find(folder.path)?;
        Ok((!annotations.is_empty()).then(|| Contents { left_out, ..Contents::of(annotations) }))
    }

    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables> {
        super::open_each(paths, |path| open(path, options))
    }
}

/// Whether a file starts as one object with COCO's keys.
fn starts_as_annotations(path: &Path) -> bool {
    const KEYS: [&str; 6] = ["info", "licenses", "images", "annotations", "categories", "type"];
    let head = if files::extension(path) == "json" { files::head(path, files::BUFFER).ok() } else { None };
    let head = String::from_utf8_lossy(head.as_deref().unwrap_or_default());
    let first =
        head.trim_start_matches('\u{feff}').trim_start().strip_prefix('{').and_then(|rest| rest.split('"').nth(1));
    first.is_some_and(|key| KEYS.contains(&key)) && !head.contains("\n{\"")
}

pub(crate) fn is_annotations(path: &Path) -> bool {
    let has_lists = |text: String| {
        Document::new(&text)
            .is_ok_and(|document| document.images.first().is_some_and(|image| image.contains("\"file_name\"")))
    };
    starts_as_annotations(path) && read(path).is_ok_and(has_lists)
}

/// The annotations to take from a folder, and the others. Those of objects come before captions and keypoints.
pub(crate) fn find(folder: &Path) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let mut places = vec![folder.to_owned()];
    let is_likely = |name: &str| name.eq_ignore_ascii_case("annotations") || crate::discover::split::is_split(name);
    places.extend(files::folders(folder)?.into_iter().filter(|inner| is_likely(&files::name(inner))));
    let mut found = Vec::new();
    for place in places {
        let is_named = |path: &PathBuf| {
            let name = format!("{}/{}", files::name(&place), files::name(path)).to_lowercase();
            ["annotation", "coco", "instances", "labels"].iter().any(|word| name.contains(word))
        };
        found.extend(files::list(&place)?.into_iter().filter(|path| is_named(path) && starts_as_annotations(path)));
    }
    let is_of_objects = |path: &PathBuf| files::name(path).starts_with("instances");
    let has_objects = found.iter().any(is_of_objects);
    Ok(found.into_iter().partition(|path| if has_objects { is_of_objects(path) } else { is_annotations(path) }))
}

fn read(path: &Path) -> Result<String> {
    let file = TextFile::open(path, &ConvertOptions::default())?;
    let mut whole = String::new();
    let mut chunks = file.chunks(PIECE_BYTES)?;
    // It is often one line, so it is cut between any two characters.
    let boundary =
        |bytes: &[u8]| text::whole_lines(bytes).max(bytes.iter().rposition(|&byte| byte == b',').unwrap_or(0));
    while let Some(chunk) = chunks.next(boundary, "check that it is JSON")? {
        if whole.len() + chunk.bytes.len() > LARGEST {
            return Err(Error::input(path.display(), "it is over 1 GiB; divide the annotations among several files"));
        }
        whole += chunk.text()?;
    }
    Ok(whole)
}

/// The text of each item in the three lists.
struct Document<'a> {
    images: Vec<&'a str>,
    annotations: Vec<&'a str>,
    categories: Vec<&'a str>,
}

impl<'a> Document<'a> {
    fn new(text: &'a str) -> Result<Self, String> {
        let members = json::split_object(text)?;
        let list = |name: &str| {
            members.iter().find(|(key, _)| key == name).map(|(_, text)| json::split_list(text)).transpose()
        };
        let needed = |name: &str| list(name)?.ok_or_else(|| format!("it has no {name:?}"));
        Ok(Self {
            images: needed("images")?,
            annotations: needed("annotations")?,
            categories: list("categories")?.unwrap_or_default(),
        })
    }
}

fn text_of<'a>(item: &'a Datum<'_>, key: &str) -> Result<&'a str, String> {
    item.member(key).and_then(Datum::as_text).ok_or_else(|| format!("it has no {key:?}"))
}

/// What is annotated in one image.
#[derive(Clone, Default)]
struct Objects {
    boxes: Vec<f32>,
    labels: Vec<i32>,
    rest: Vec<String>,
}

impl Objects {
    fn add(&mut self, annotation: &Datum<'_>, text: &str, labels: &HashMap<String, i32>) -> Result<(), String> {
        if let Some(bbox) =
            annotation.member("bbox").filter(|bbox| **bbox != Datum::Null && **bbox != Datum::List(Vec::new()))
        {
            let side = |side: &Datum<'_>| side.as_text()?.parse::<f32>().ok();
            let sides =
                if let Datum::List(sides) = bbox { sides.iter().map(side).collect::<Option<Vec<_>>>() } else { None };
            self.boxes.extend(sides.filter(|sides| sides.len() == 4).ok_or("its \"bbox\" is not four numbers")?);
            let category = text_of(annotation, "category_id")?;
            self.labels.push(*labels.get(category).ok_or_else(|| format!("its category {category} is not listed"))?);
        }
        self.rest.push(if text::spans_lines(text.as_bytes()) { json::to_text(annotation) } else { text.into() });
        Ok(())
    }
}

/// The folder of the images, which is found by the first of them.
fn image_folder(path: &Path, first: &str) -> Option<PathBuf> {
    let beside = path.parent()?;
    let name = files::name(path);
    let stem = name.split('.').next()?;
    let above = beside.join("..");
    let split = stem.rsplit('_').next()?;
    let inner = [split, stem, &format!("images/{split}"), "images", "data", ""].map(String::from);
    let mut places = [beside, &above].into_iter().flat_map(|place| inner.iter().map(move |inner| place.join(inner)));
    places.find(|place| place.join(first).is_file())
}

fn open(path: &Path, options: &ConvertOptions) -> Result<CocoTable> {
    let name = path.display().to_string();
    let text = read(path)?;
    let refuse = |kind: &'static str, number: usize| {
        let name = &name;
        move |reason: String| Error::input(format!("{name}, {kind} {number}"), format!("{reason}; fix the file"))
    };
    let document = Document::new(&text)
        .map_err(|reason| Error::input(&name, format!("these are no COCO annotations: {reason}")))?;

    let mut categories = Vec::new();
    for (number, category) in document.categories.iter().enumerate() {
        let names = json::parse(category)
            .and_then(|item| Ok([text_of(&item, "id")?, text_of(&item, "name")?].map(String::from)));
        categories.push(names.map_err(refuse("category", number))?);
    }
    categories.sort_by_key(|[id, _]| id.parse::<i64>().ok());
    let labels = categories.iter().zip(0..).map(|([id, _], label)| (id.clone(), label)).collect();

    let mut annotated = HashMap::<String, Objects>::new();
    for (number, text) in document.annotations.iter().enumerate() {
        check_interrupt()?;
        let mut add = |item: Datum<'_>| {
            annotated.entry(text_of(&item, "image_id")?.into()).or_default().add(&item, text, &labels)
        };
        json::parse(text).and_then(&mut add).map_err(refuse("annotation", number))?;
    }

    let mut rows = Vec::new();
    let mut folder = None;
    let mut has_numbers = true;
    for (number, text) in document.images.iter().enumerate() {
        let mut row = |image: Datum<'_>| {
            let id = text_of(&image, "id")?;
            let file = text_of(&image, "file_name")?.replace('\\', "/");
            if !Path::new(&file).components().all(|name| matches!(name, Component::Normal(_) | Component::CurDir)) {
                return Err(format!("{file:?} is not within the folder of the images"));
            }
            folder = folder.take().or_else(|| image_folder(path, &file));
            let objects = annotated.remove(id).unwrap_or_default();
            has_numbers &= matches!(number::infer(id, Notation::Plain), Some(Value::Int(_)));
            let side = |key: &str| text_of(&image, key).ok()?.parse().ok();
            let size = side("width").zip(side("height")).map(<[f64; 2]>::from);
            Ok(Image { id: id.into(), file, size, objects })
        };
        rows.push(json::parse(text).and_then(&mut row).map_err(refuse("image", number))?);
    }
    let Some(folder) = folder.or(rows.is_empty().then(PathBuf::new)) else {
        let reason = format!(
            "its images are neither beside it nor in a folder named for its split, such as ../val2017; put them there, \
                      or take another split with {}",
            options.spelling.name("split")
        );
        return Err(Error::input(&name, reason));
    };
    let lost = annotated.values().map(|objects| objects.rest.len()).sum::<usize>();
    let notices = (lost > 0).then(|| format!("{name}: left out {lost} annotations, as their images are not listed"));
    let classes = categories.into_iter().map(|[_, name]| name).collect();
    let columns = vec![
        Column::field("file_name", FieldType::String),
        Column::field("data", FieldType::Bytes),
        Column::field("image_id", if has_numbers { FieldType::Number(DType::Int64) } else { FieldType::String }),
        Column::field("boxes", FieldType::Array(DType::Float32, vec![-1, 4])),
        Column { classes, ..Column::field("labels", FieldType::Array(DType::Int32, vec![-1])) },
        Column { index: Indexed::No, ..Column::field("annotations", FieldType::String) },
    ];
    Ok(CocoTable { name, folder, columns, images: rows, notices: notices.into_iter().collect() })
}
