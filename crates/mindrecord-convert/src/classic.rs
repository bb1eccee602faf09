//! CIFAR and MNIST as tables: `image` as uint8 pixels, the labels, and `split`.

use std::path::{Path, PathBuf};

use mindrecord::{Access, DType, FieldType};

use crate::privacy::Privacy;
use crate::table::{self, Column, PIECE_BYTES, Piece, Pieces, Place, Sink, Table};
use crate::{CifarKind, ConvertOptions, Datum, Error, Result, Split, cifar, datum, files, mnist};

fn wanted_split(options: &ConvertOptions) -> Result<Option<Split>> {
    let by_name = |name| {
        Split::from_name(name).ok_or_else(|| Error::Usage(format!("--split takes train, test or all, not {name:?}")))
    };
    options.chosen_split().map(by_name).transpose()
}

/// Whether a path is one of CIFAR's or MNIST's files, and of another split than the one that is wanted.
pub(crate) fn is_of_other_split(path: &Path, options: &ConvertOptions) -> Result<bool> {
    let name = files::name(path);
    let of_cifar = CifarKind::of_file(&name).map(|(_, split)| split);
    let own = of_cifar.or_else(|| mnist::is_images(&name).then(|| mnist::split_of(&name)));
    Ok(wanted_split(options)?.zip(own).is_some_and(|(wanted, own)| path.is_file() && wanted != own))
}

fn columns(shape: [usize; 3], labels: impl IntoIterator<Item = (&'static str, Vec<String>)>) -> Vec<Column> {
    let image = Column::field("image", FieldType::Array(DType::UInt8, shape.map(|axis| axis as i64).into()));
    let label = |(name, classes)| Column {
        classes: Vec::into(classes),
        ..Column::field(name, FieldType::Number(DType::Int32))
    };
    [image, Column::field("split", FieldType::String)].into_iter().chain(labels.into_iter().map(label)).collect()
}

pub(crate) struct CifarTable {
    path: PathBuf,
    columns: Vec<Column>,
    batches: Vec<cifar::Batch>,
    unpacked: Option<crate::spool::ScratchFolder>,
}

impl CifarTable {
    /// Opens a folder, one batch, or an archive.
    pub fn open(path: &Path, options: &ConvertOptions) -> Result<Self> {
        let kind_of = |path: &PathBuf| CifarKind::of_file(&files::name(path)).map(|(kind, _)| kind);
        let is_archive = path.is_file() && kind_of(&path.to_owned()).is_none();
        let unpacked = is_archive.then(|| cifar::unpack(path, options)).transpose()?;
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
        Ok(Self { path: path.into(), columns: columns(cifar::SHAPE, labels), batches, unpacked })
    }
}

impl Table for CifarTable {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn access(&self) -> Result<Access> {
        // Those of an archive are our own copies.
        let batches = self.batches.iter().filter(|_| self.unpacked.is_none());
        Ok(Privacy::of(batches.map(|batch| &batch.path), &self.path))
    }

    fn size(&self) -> u64 {
        self.batches.iter().map(|batch| batch.rows * cifar::IMAGE_SIZE as u64).sum()
    }

    fn splits(&self) -> Vec<String> {
        self.batches.iter().map(|batch| batch.split.name().into()).collect()
    }

    fn outline(&self, sink: &mut dyn Sink) -> Result<Option<u64>> {
        table::declare(sink, &self.columns).map(|_| Some(self.batches.iter().map(|batch| batch.rows).sum()))
    }

    fn cut<'a>(&'a self, pieces: &mut dyn Pieces<'a>) -> Result<()> {
        const STEP: usize = PIECE_BYTES / cifar::IMAGE_SIZE;
        for (batch, start) in
            self.batches.iter().flat_map(|batch| (0..batch.rows).step_by(STEP).map(move |start| (batch, start)))
        {
            let mut rows = start..batch.rows.min(start + STEP as u64);
            pieces.push(Piece::new((rows.end - start) * cifar::IMAGE_SIZE as u64, PIECE_BYTES, move |sink| {
                let slots = table::declare(sink, &self.columns)?;
                let file = batch.path.display().to_string();
                let mut pixels = [0; cifar::IMAGE_SIZE];
                rows.try_for_each(|number| {
                    let [first, second] = batch.read(number, &mut pixels)?;
                    let image = datum::view(DType::UInt8, &cifar::SHAPE, &pixels[..]);
                    let row = [Datum::from(image), batch.split.name().into(), first.into(), second.into()];
                    table::emit(sink, Place::row(&file, number), &slots, row)
                })
            }))?;
        }
        Ok(())
    }
}

pub(crate) struct MnistTable {
    path: PathBuf,
    columns: Vec<Column>,
    splits: Vec<mnist::SplitFiles>,
}

impl MnistTable {
    pub fn open(path: &Path, options: &ConvertOptions) -> Result<Self> {
        let mut splits = mnist::find(path, wanted_split(options)?)?;
        splits.sort_by_key(|split_files| split_files.split);
        if let Some(pair) =
            splits.windows(2).find(|pair| pair[0].split == pair[1].split || pair[0].shape != pair[1].shape)
        {
            let first = files::name(&pair[0].images);
            let second = files::name(&pair[1].images);
            return Err(Error::input(
                path.display(),
                format!("{first} and {second} are different datasets; name the files that you want"),
            ));
        }
        Ok(Self { path: path.into(), columns: columns(splits[0].shape, [("label", Vec::new())]), splits })
    }
}

impl Table for MnistTable {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn access(&self) -> Result<Access> {
        let paths = self.splits.iter().flat_map(|split_files| [&split_files.images, &split_files.labels]);
        Ok(Privacy::of(paths, &self.path))
    }

    fn size(&self) -> u64 {
        self.splits
            .iter()
            .map(|split_files| split_files.rows * split_files.shape.iter().product::<usize>() as u64)
            .sum()
    }

    fn splits(&self) -> Vec<String> {
        self.splits.iter().map(|split_files| split_files.split.name().into()).collect()
    }

    fn outline(&self, sink: &mut dyn Sink) -> Result<Option<u64>> {
        table::declare(sink, &self.columns).map(|_| Some(self.splits.iter().map(|split_files| split_files.rows).sum()))
    }

    fn cut<'a>(&'a self, pieces: &mut dyn Pieces<'a>) -> Result<()> {
        for split_files in &self.splits {
            let mut images = Vec::new();
            let mut labels = Vec::new();
            let mut done = 0;
            split_files.for_each(|pixels, label| {
                images.extend_from_slice(pixels);
                labels.push(label);
                done += 1;
                if images.len() < PIECE_BYTES && done < split_files.rows {
                    return Ok(());
                }
                let images = std::mem::take(&mut images);
                let labels = std::mem::take(&mut labels);
                let first = done - labels.len() as u64;
                pieces.push(Piece::new(images.len() as u64, images.len(), move |sink| {
                    let slots = table::declare(sink, &self.columns)?;
                    let file = split_files.images.display().to_string();
                    (first..).zip(images.chunks(images.len() / labels.len()).zip(labels)).try_for_each(
                        |(number, (pixels, label))| {
                            let image = datum::view(DType::UInt8, &split_files.shape, pixels);
                            table::emit(
                                sink,
                                Place::row(&file, number),
                                &slots,
                                [Datum::from(image), split_files.split.name().into(), label.into()],
                            )
                        },
                    )
                }))
            })?;
        }
        Ok(())
    }
}
