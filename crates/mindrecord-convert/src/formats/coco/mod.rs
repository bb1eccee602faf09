//! COCO's annotations, with a row for each image.

mod document;
mod places;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use mindrecord::{DType, FieldType, Value};

use self::document::{Category, Document, is_annotations};
use super::{Contents, FileProbe, FolderProbe, Format, Sign, Storage, Tables};
use crate::infer::number;
use crate::io::files;
use crate::io::text::TextFile;
use crate::media::detection::{self, AnnotatedImage};
use crate::media::samples::{Sample, Samples};
use crate::{ConvertOptions, Error, Notation, Result};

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
        let (annotations, left_out) = places::annotations(folder.path)?;
        Ok((!annotations.is_empty()).then(|| Contents { left_out, ..Contents::of(annotations) }))
    }

    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables> {
        super::open_each(paths, |path| open(path, options))
    }
}

/// The class names that all splits of a file's dataset share, and the label of each of the file's own category ids.
fn classes(path: &Path, own: &[Category], options: &ConvertOptions) -> (Vec<String>, HashMap<String, i32>) {
    let mut all = Vec::new();
    let mut differ = false;
    for other in places::of_all_splits(path) {
        let categories = match other.canonicalize().ok() == path.canonicalize().ok() {
            true => own.to_vec(),
            // A file that is no whole document is refused when its own turn comes.
            false => TextFile::read(&other, options)
                .and_then(|text| Document::new(&text, &other)?.categories())
                .unwrap_or_default(),
        };
        differ |= !categories.is_empty() && categories != own;
        all.extend(categories);
    }
    if !differ {
        let labels = own.iter().zip(0..).map(|(category, label)| (category.id.clone(), label));
        return (own.iter().map(|category| category.name.clone()).collect(), labels.collect());
    }
    // The training split comes first, and its order holds unless all splits give each name the same id.
    let ids: HashSet<_> = all.iter().map(|category| &category.id).collect();
    let pairs: HashSet<_> = all.iter().map(|category| (&category.id, &category.name)).collect();
    let names: HashSet<_> = all.iter().map(|category| &category.name).collect();
    if ids.len() == pairs.len() && names.len() == pairs.len() {
        all.sort_by_key(|category| category.id.parse::<i64>().ok());
    }
    let mut labels = HashMap::new();
    let mut names = Vec::new();
    for Category { name, .. } in all {
        labels.entry(name).or_insert_with_key(|name| {
            names.push(name.clone());
            names.len() as i32 - 1
        });
    }
    (names, own.iter().map(|category| (category.id.clone(), labels[&category.name])).collect())
}

fn open(path: &Path, options: &ConvertOptions) -> Result<Samples<AnnotatedImage>> {
    /// So many images are looked for, to find their folder although some are missing.
    const SOUGHT: usize = 20;
    let text = TextFile::read(path, options)?;
    let document = Document::new(&text, path)?;
    let (classes, labels) = classes(path, &document.categories()?, options);
    let (images, lost) = document.images(&labels)?;
    let first = Vec::from_iter(images.iter().take(SOUGHT).map(|(name, _)| name.as_str()));
    let folder = if first.is_empty() { Some(files::parent(path).into()) } else { places::images(path, &first) };
    let Some(folder) = folder else {
        let reason = format!(
            "its images are neither beside it nor in a folder named for its split, such as ../val2017; put them there, \
             or take another split with {}",
            options.spelling.name("split")
        );
        return Err(Error::input(path.display(), reason));
    };
    let has_numbers =
        images.iter().all(|(_, image)| matches!(number::infer(&image.id, Notation::Plain), Some(Value::Int(_))));
    let id_type = if has_numbers { FieldType::Number(DType::Int64) } else { FieldType::String };
    let mut table = Samples::new(&folder, detection::columns(classes, id_type), "it has no annotations");
    table.name = path.display().to_string();
    table.samples.extend(images.into_iter().map(|(name, image)| Sample { name, split: None, annotation: Some(image) }));
    if lost > 0 {
        table.notices.push(format!("{}: left out {lost} annotations, as their images are not listed", table.name));
    }
    Ok(table)
}
