//! The conversions of MindSpore's converter classes, which have its fixed schemas.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use mindrecord::{Access, DType, FieldType, WriteOptions, pool};
use mindrecord_loader::{Column as Tensors, Source};
use mindrecord_transforms::{check_image, encode_jpeg};

use crate::error::At;
use crate::formats::tfrecord::fixed::FixedTable;
use crate::io::files;
use crate::pipeline::convert_table;
use crate::table::Column;
use crate::table::source::SourceTable;
use crate::{Conversion, ConvertOptions, Error, FixedFeature, Report, Result, check_destination, media};

/// MindSpore encodes with OpenCV's default.
const JPEG_QUALITY: u8 = 95;

/// Without `index`, every number and string is indexed.
fn options(description: &str, index: Option<Vec<String>>, write: &WriteOptions) -> ConvertOptions {
    ConvertOptions {
        description: Some(description.into()),
        index,
        index_all: true,
        write: write.clone(),
        ..ConvertOptions::default()
    }
}

/// A loader source as a table whose fields have these types.
fn table(
    name: &Path,
    source: Arc<dyn Source>,
    kinds: impl IntoIterator<Item = FieldType>,
    row_bytes: usize,
) -> SourceTable {
    let columns = source.columns().into_iter().zip(kinds).map(|(name, kind)| Column::field(name, kind)).collect();
    SourceTable {
        name: name.display().to_string(),
        source,
        columns,
        file_splits: Vec::new(),
        row_bytes,
        access: Access::default(),
    }
}

fn push_bytes(column: &mut Tensors, bytes: &[u8]) {
    column.push(DType::UInt8, &[bytes.len()]).copy_from_slice(bytes);
}

/// Pixels and labels as `data`, which is a JPEG file, the labels, and perhaps `id`.
struct Jpegs {
    pixels: Arc<dyn Source>,
    has_ids: bool,
}

impl Source for Jpegs {
    fn columns(&self) -> Vec<String> {
        let labels = self.pixels.columns().into_iter().skip(1);
        std::iter::once("data".into()).chain(labels).chain(self.has_ids.then(|| "id".into())).collect()
    }

    fn files(&self) -> Vec<u64> {
        self.pixels.files()
    }

    fn read(&self, rows: &[u64], seeds: &[u64], columns: &mut [Tensors]) -> mindrecord_loader::Result<()> {
        let (own, ids) = columns.split_at_mut(columns.len() - usize::from(self.has_ids));
        self.pixels.read(rows, seeds, own)?;
        let images = std::mem::take(&mut own[0]);
        for (position, &row) in rows.iter().enumerate() {
            push_bytes(&mut own[0], &encode_jpeg(images.get(position), JPEG_QUALITY, None).map_err(Error::Caller)?);
            ids.iter_mut().for_each(|ids| ids.push_elements(&[])[0] = row as i64);
        }
        Ok(())
    }

    fn describe(&self, row: u64) -> String {
        self.pixels.describe(row)
    }

    fn identity(&self) -> String {
        self.pixels.identity()
    }
}

/// Writes CIFAR or MNIST with its images as JPEG files: each source to its destination with its description, and none
/// before all are whole.
pub fn convert_pixels(
    splits: &[(Arc<dyn Source>, PathBuf, String)],
    has_ids: bool,
    index: Option<Vec<String>>,
    write: &WriteOptions,
) -> Result<Vec<Report>> {
    /// About the size of one CIFAR image.
    const ROW_BYTES: usize = 3 << 10;
    let all_options =
        Vec::from_iter(splits.iter().map(|(_, _, description)| options(description, index.clone(), write)));
    let mut conversions = Vec::new();
    for ((pixels, destination, _), options) in splits.iter().zip(&all_options) {
        check_destination(destination, options)?;
        let kinds = std::iter::once(FieldType::Bytes).chain(std::iter::repeat(FieldType::Number(DType::Int64)));
        let table = table(destination, Arc::new(Jpegs { pixels: pixels.clone(), has_ids }), kinds, ROW_BYTES);
        conversions.push((Conversion::of_table(|| Ok(table), options)?, destination.as_path()));
    }
    Conversion::write_together(conversions)
}

/// Files as `image`, `label` and `file_name`.
struct LabelledFiles {
    files: Vec<(PathBuf, i32)>,
    /// The rows that cannot be decoded, and why.
    faults: Mutex<std::collections::BTreeMap<u64, String>>,
}

impl Source for LabelledFiles {
    fn columns(&self) -> Vec<String> {
        ["image", "label", "file_name"].map(String::from).into()
    }

    fn files(&self) -> Vec<u64> {
        vec![self.files.len() as u64]
    }

    fn read(&self, rows: &[u64], _seeds: &[u64], columns: &mut [Tensors]) -> mindrecord_loader::Result<()> {
        for &row in rows {
            let (path, label) = &self.files[row as usize];
            let name = path.to_str().ok_or_else(|| Error::input(path.display(), "its path is not UTF-8; rename it"))?;
            files::refuse_placeholder(path)?;
            let image = fs::read(path).at(path)?;
            if let Err(fault) = check_image(&image) {
                pool::lock(&self.faults).insert(row, fault.to_string());
            }
            push_bytes(&mut columns[0], &media::upright(image));
            columns[1].push_elements(&[])[0] = *label;
            columns[2].push_text(name);
        }
        Ok(())
    }

    fn describe(&self, row: u64) -> String {
        self.files[row as usize].0.display().to_string()
    }

    fn identity(&self) -> String {
        format!("{:?}", self.files)
    }
}

/// Writes image files with their labels. One that cannot be decoded is kept, with a notice.
pub fn convert_images(files: Vec<(PathBuf, i32)>, destination: &Path, write: &WriteOptions) -> Result<Report> {
    /// The size of so many files stands for that of all.
    const MEASURED: usize = 100;
    let sizes = files.iter().step_by(files.len().div_ceil(MEASURED).max(1)).map(|(path, _)| files::size(path) as usize);
    let row_bytes = sizes.clone().sum::<usize>() / sizes.count().max(1);
    let source = Arc::new(LabelledFiles { files, faults: Mutex::default() });
    let kinds = [FieldType::Bytes, FieldType::Number(DType::Int32), FieldType::String];
    let options = options("imagenet_schema", Some(vec!["label".into(), "file_name".into()]), write);
    let mut report = convert_table(table(destination, source.clone(), kinds, row_bytes), destination, &options)?;
    let faults = pool::lock(&source.faults);
    report.notices.extend(faults.first_key_value().map(|(&row, fault)| {
        format!("{} was stored, but cannot be decoded: {fault} ({} such in all)", source.describe(row), faults.len())
    }));
    Ok(report)
}

/// Writes these features of the examples in a TFRecord file.
pub fn convert_examples(
    path: PathBuf,
    features: Vec<FixedFeature>,
    destination: &Path,
    write: &WriteOptions,
) -> Result<Report> {
    convert_table(FixedTable { path, features }, destination, &options("TFRecord to MindRecord", None, write))
}
