//! YOLO: images, and a text file with a line for each object, in fractions of the image's size.

mod settings;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use mindrecord::{DType, FieldType};

use self::settings::{Settings, is_list_of_names};
use super::{Contents, FolderProbe, Format, Storage, Tables};
use crate::discover::split::split_in_name;
use crate::io::text::{TextFile, filled_lines};
use crate::media::detection::{self, AnnotatedImage, Frame, Objects};
use crate::media::listing::{self, Listing, Paired, SplitLists, split_of, stem};
use crate::media::samples::{self, Samples};
use crate::table::{Place, excerpt};
use crate::{ConvertOptions, Datum, Error, Result, media};

/// Boxes reach this far past an image's edge by rounding and careless drawing. Pixels go much further.
const FRACTIONS: std::ops::RangeInclusive<f64> = -0.5..=1.5;

pub(super) struct Yolo;

impl Format for Yolo {
    fn name(&self) -> &'static str {
        "yolo"
    }

    fn storage(&self) -> Storage {
        Storage::Whole
    }

    fn probe_folder(&self, folder: &FolderProbe<'_>) -> Result<Option<Contents>> {
        folder.whole_if(|listing| is_yolo(listing, folder.options))
    }

    fn has_own_splits(&self) -> bool {
        true
    }

    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables> {
        samples::open(paths, options, |listing| list(listing, options)).map(super::boxed)
    }
}

fn paired(listing: &Listing) -> Paired<'_> {
    let mut labels = listing.ending_in(".txt");
    labels.retain(|name| !is_list_of_names(name));
    Paired::new(&if labels.is_empty() { Vec::new() } else { listing.images() }, &labels)
}

fn first_line(path: &Path, options: &ConvertOptions) -> Option<String> {
    filled_lines(&TextFile::read(path, options).ok()?).next().map(|(_, line)| line.into())
}

fn numbers(line: &str) -> Option<Vec<f64>> {
    line.split_whitespace().map(|word| word.parse().ok()).collect()
}

fn is_object(line: &str) -> bool {
    numbers(line).is_some_and(|numbers| numbers.len() >= 5)
}

fn is_yolo(listing: &Listing, options: &ConvertOptions) -> bool {
    let paired = paired(listing);
    let mut lines = paired.annotations().filter_map(|name| first_line(&listing.path(name), options)).take(20);
    paired.is_annotated_dataset() && lines.any(|line| is_object(&line))
}

fn list_of(numbers: &[f64]) -> Datum<'static> {
    Datum::List(numbers.iter().map(|&number| number.into()).collect())
}

/// A line is a class and then a box by its centre and size, perhaps with a score or keypoints, or else a polygon.
fn add_object(objects: &mut Objects, line: &str, settings: &Settings) -> Result<(), String> {
    let malformed = || format!("{} is not a class with a box or a polygon", excerpt(line));
    let numbers = numbers(line).ok_or_else(malformed)?;
    let (&class, rest) = numbers.split_first().ok_or_else(malformed)?;
    let label = class as i32;
    if f64::from(label) != class || label < 0 {
        return Err(malformed());
    } else if !settings.classes.is_empty() && label as usize >= settings.classes.len() {
        return Err(format!("it has the class {label}, but only {} classes have names", settings.classes.len()));
    }
    let around = |x: f64, y: f64, width: f64, height: f64| [x - width / 2.0, y - height / 2.0, width, height];
    let (sides, more) = match (rest, settings.keypoints) {
        (&[x, y, width, height], _) => (around(x, y, width, height), None),
        (&[x, y, width, height, score], _) => (around(x, y, width, height), Some(("score", score.into()))),
        (&[x, y, width, height, ref points @ ..], Some([count, size @ (2 | 3)]))
            if count.checked_mul(size) == Some(points.len()) =>
        {
            // COCO has a third value for each: 0 if it was not labelled, and 2 if it is visible.
            let visibility =
                |point: &[f64]| point.get(2).copied().unwrap_or(if point[..2] == [0.0; 2] { 0.0 } else { 2.0 });
            let points = Vec::from_iter(points.chunks(size).flat_map(|point| [point[0], point[1], visibility(point)]));
            (around(x, y, width, height), Some(("keypoints", list_of(&points))))
        }
        (corners, None) if corners.len() >= 6 && corners.len().is_multiple_of(2) => {
            let along = |axis: usize| corners.iter().skip(axis).step_by(2).copied();
            let [left, top] = [0, 1].map(|axis| along(axis).fold(f64::INFINITY, f64::min));
            let [right, bottom] = [0, 1].map(|axis| along(axis).fold(f64::NEG_INFINITY, f64::max));
            ([left, top, right - left, bottom - top], Some(("segmentation", Datum::List(vec![list_of(corners)]))))
        }
        _ => return Err(malformed()),
    };
    if !sides.iter().all(|side| FRACTIONS.contains(side)) {
        return Err(format!("{} is not in fractions of the image's size, as YOLO's lines are", excerpt(line)));
    }
    objects.add_box(label, sides, more.into_iter().collect())
}

fn read(path: &Path, settings: &Settings, options: &ConvertOptions) -> Result<Objects> {
    let mut objects = Objects::default();
    for (number, line) in filled_lines(&TextFile::read(path, options)?) {
        add_object(&mut objects, line, settings)
            .map_err(|reason| Error::input(Place::line(&path.display().to_string(), number), reason))?;
    }
    Ok(objects)
}

fn list(listing: &Listing, options: &ConvertOptions) -> Result<Samples<AnnotatedImage>> {
    let paired = paired(listing);
    let settings = Settings::find(listing, options)?;
    let columns = detection::columns(settings.classes.clone(), FieldType::Number(DType::Int64));
    let mut table = Samples::new(&listing.root, columns, "its split has no files of labels");
    let mut lists = SplitLists::default();
    for &name in &paired.orphans {
        match first_line(&listing.path(name), options) {
            Some(line) if is_object(&line) => table.add_orphans(&[name]),
            Some(line) if media::is_named_as_image(&line) && split_in_name(stem(name)).is_some() => {
                lists.add(listing, name, "", true, options)?
            }
            _ => {}
        }
    }
    let labelled: HashSet<_> =
        paired.samples.iter().filter(|(_, own)| !own.is_empty()).map(|(image, _)| split_of(image)).collect();
    let mut backgrounds = Vec::new();
    for (id, (image, own)) in paired.samples.iter().enumerate() {
        mindrecord::check_interrupt()?;
        let objects = listing::only(listing, image, own).and_then(|name| match name {
            Some(name) => read(&listing.path(name), &settings, options).map(Some),
            None if labelled.contains(&split_of(image)) => {
                backgrounds.push(listing.path(image));
                Ok(Some(Objects::default()))
            }
            None => Ok(None),
        });
        let annotated = |objects| AnnotatedImage { id: id.to_string(), frame: Frame::Fractions, objects };
        table.add(image, &lists, objects.map(|objects| objects.map(annotated)))?;
    }
    for sample in table.samples.iter_mut().filter(|sample| sample.split.is_none()) {
        let folder = settings.folders.iter().find(|(folder, _)| sample.name.starts_with(folder));
        sample.split = folder.map(|&(_, split)| split.into());
    }
    if let Some(first) = backgrounds.first() {
        let count = backgrounds.len();
        table.notices.push(format!(
            "{}: it has no file of labels, so it has no objects ({count} such images in all)",
            first.display()
        ));
    }
    table.sources.extend(paired.annotations().map(|name| listing.path(name)).chain(lists.files).chain(settings.file));
    Ok(table)
}
