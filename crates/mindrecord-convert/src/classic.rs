//! CIFAR and MNIST as tables: `image` as uint8 pixels, the labels, and `split`.

use std::path::{Path, PathBuf};

use mindrecord::{DType, FieldType};

use crate::table::{self, Column, Place, Sink, Table};
use crate::{CifarKind, ConvertOptions, Datum, Error, Result, Split, cifar, datum, files, mnist};

fn wanted_split(options: &ConvertOptions) -> Result<Option<Split>> {
    let by_name =
        |name| Split::from_name(name).ok_or_else(|| Error::Usage(format!("--split takes train or test, not {name:?}")));
    options.split.as_deref().map(by_name).transpose()
}

fn columns(shape: [usize; 3], labels: impl IntoIterator<Item = (&'static str, Vec<String>)>) -> Vec<Column> {
    let image = Column::field("image", FieldType::Array(DType::UInt8, shape.map(|axis| axis as i64).into()));
    let label = |(name, classes)| Column { classes, ..Column::field(name, FieldType::Number(DType::Int32)) };
    [image, Column::field("split", FieldType::String)].into_iter().chain(labels.into_iter().map(label)).collect()
}

/// Declares the columns and counts the rows of parts that are sorted by split.
fn outline(table: &dyn Table, sink: &mut dyn Sink, columns: &[Column], parts: &[(Split, u64)]) -> Result<Option<u64>> {
    table::declare(sink, columns.to_vec())?;
    if parts.first().map(|part| part.0) != parts.last().map(|part| part.0) {
        sink.notice(format!(
            "{}: took both train and test rows, marked in the column \"split\"; --split takes one",
            table.name()
        ));
    }
    Ok(Some(parts.iter().map(|part| part.1).sum()))
}

pub(crate) struct CifarTable {
    path: PathBuf,
    columns: Vec<Column>,
    batches: Vec<cifar::Batch>,
    _unpacked: Option<tempfile::TempDir>,
}

impl CifarTable {
    /// Opens a folder, one batch, or an archive.
    pub fn open(path: &Path, options: &ConvertOptions) -> Result<Self> {
        let kind_of = |path: &PathBuf| CifarKind::of_file(&files::name(path)).map(|(kind, _)| kind);
        let is_archive = path.is_file() && kind_of(&path.to_owned()).is_none();
        let unpacked = is_archive.then(|| cifar::unpack(path)).transpose()?;
        let root = unpacked.as_ref().map_or(path, |folder| folder.path());
        let (folder, entries) = match root.is_dir() {
            true => (root, files::list(root)?),
            false => (root.parent().unwrap_or(root), vec![root.to_owned()]),
        };
        let kind = entries.iter().find_map(kind_of).ok_or_else(|| {
            Error::input(
                path.display(),
                "it holds no CIFAR batches; if it is an archive of something else, unpack it first",
            )
        })?;
        let mut batches = cifar::find(root, kind, wanted_split(options)?)?;
        batches.sort_by_key(|batch| batch.split);
        let labels = kind.labels().iter().map(|&label| (label, cifar::class_names(folder, label)));
        Ok(Self { path: path.into(), columns: columns(cifar::SHAPE, labels), batches, _unpacked: unpacked })
    }
}

impl Table for CifarTable {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn outline(&self, sink: &mut dyn Sink) -> Result<Option<u64>> {
        outline(
            self,
            sink,
            &self.columns,
            &self.batches.iter().map(|batch| (batch.split, batch.rows)).collect::<Vec<_>>(),
        )
    }

    fn scan(&self, sink: &mut dyn Sink) -> Result<()> {
        let slots = table::declare(sink, self.columns.clone())?;
        let mut pixels = [0; cifar::IMAGE_SIZE];
        for batch in &self.batches {
            let file = batch.path.display().to_string();
            for number in 0..batch.rows {
                let [first, second] = batch.read(number, &mut pixels)?;
                let image = datum::view(DType::UInt8, &cifar::SHAPE, &pixels[..]);
                let row = [Datum::from(image), batch.split.name().into(), first.into(), second.into()];
                table::emit(sink, Place { file: &file, unit: "row", number }, &slots, row)?;
            }
        }
        Ok(())
    }
}

pub(crate) struct MnistTable {
    path: PathBuf,
    columns: Vec<Column>,
    parts: Vec<mnist::Part>,
}

impl MnistTable {
    pub fn open(path: &Path, options: &ConvertOptions) -> Result<Self> {
        let mut parts = mnist::find(path, wanted_split(options)?)?;
        parts.sort_by_key(|part| part.split);
        if let Some(pair) =
            parts.windows(2).find(|pair| pair[0].split == pair[1].split || pair[0].shape != pair[1].shape)
        {
            let (first, second) = (files::name(&pair[0].images), files::name(&pair[1].images));
            return Err(Error::input(
                path.display(),
                format!("{first} and {second} are different datasets; name the files that you want"),
            ));
        }
        Ok(Self { path: path.into(), columns: columns(parts[0].shape, [("label", Vec::new())]), parts })
    }
}

impl Table for MnistTable {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn outline(&self, sink: &mut dyn Sink) -> Result<Option<u64>> {
        outline(self, sink, &self.columns, &self.parts.iter().map(|part| (part.split, part.rows)).collect::<Vec<_>>())
    }

    fn scan(&self, sink: &mut dyn Sink) -> Result<()> {
        let slots = table::declare(sink, self.columns.clone())?;
        for part in &self.parts {
            let file = part.images.display().to_string();
            let mut place = Place { file: &file, unit: "row", number: 0 };
            part.for_each(|pixels, label| {
                let image = datum::view(DType::UInt8, &part.shape, pixels);
                table::emit(sink, place, &slots, [Datum::from(image), part.split.name().into(), label.into()])?;
                place.number += 1;
                Ok(())
            })?;
        }
        Ok(())
    }
}
