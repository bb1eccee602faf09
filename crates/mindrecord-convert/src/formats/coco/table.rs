//! The images of a file of annotations, as rows.

use std::path::PathBuf;

use mindrecord::{Access, Array, DType, Value};

use super::{Objects, turning};
use crate::io::files;
use crate::io::privacy::Privacy;
use crate::media::{read_image, upright};
use crate::table::datum;
use crate::table::{self, Column, Piece, Pieces, Place, Sink, Table};
use crate::{Datum, Notation, Result};

pub(super) struct Image {
    pub id: String,
    /// Its path within the folder of the images.
    pub file: String,
    /// The width and height that the annotations give it.
    pub size: Option<[f64; 2]>,
    pub objects: Objects,
}

pub(crate) struct CocoTable {
    pub(super) name: String,
    pub(super) folder: PathBuf,
    pub(super) columns: Vec<Column>,
    pub(super) images: Vec<Image>,
    pub(super) notices: Vec<String>,
}

impl CocoTable {
    fn file_size(&self, image: &Image) -> u64 {
        files::size(&self.folder.join(&image.file))
    }

    fn scan(&self, images: &[&Image], first: u64, sink: &mut dyn Sink) -> Result<()> {
        let slots = table::declare(sink, &self.columns)?;
        let needs_files = ["data", "boxes", "annotations"].iter().any(|name| sink.reading().wants(name));
        for (number, image) in (first..).zip(images) {
            let path = self.folder.join(&image.file);
            let read = if needs_files { read_image(&path, sink)? } else { Some(Default::default()) };
            let Some((mut file, info)) = read else { continue };
            let mut objects = image.objects.clone();
            if let Some(info) = info {
                let outcome = turning::make_upright(&mut objects, image.size, &info);
                if let Some(text) = outcome.remark() {
                    sink.remark(Place::whole(&path.display().to_string()), text);
                }
                if outcome != turning::Outcome::Stored {
                    file = upright(file);
                }
            }
            let row = [
                image.file.as_str().into(),
                file.into(),
                Datum::Text(image.id.as_str().into(), Notation::Plain),
                datum::view(DType::Float32, &[objects.labels.len(), 4], bytemuck::cast_slice(&objects.boxes)).into(),
                Value::from(Array::new(&objects.labels)).into(),
                format!("[{}]", objects.rest.join(",")).into(),
            ];
            table::emit(sink, Place::row(&self.name, number), &slots, row)?;
        }
        Ok(())
    }
}

impl Table for CocoTable {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn access(&self) -> Result<Access> {
        Ok(Privacy::of(self.images.iter().map(|image| self.folder.join(&image.file)), &self.folder))
    }

    fn size(&self) -> u64 {
        self.images.iter().map(|image| self.file_size(image)).sum()
    }

    fn notices(&self) -> Vec<String> {
        self.notices.clone()
    }

    fn outline(&self, sink: &mut dyn Sink) -> Result<Option<u64>> {
        // To count the good images, all have to be checked.
        let is_known = !sink.reading().options.skip_bad;
        is_known.then(|| table::declare(sink, &self.columns).map(|_| self.images.len() as u64)).transpose()
    }

    fn cut<'a>(&'a self, pieces: &mut dyn Pieces<'a>) -> Result<()> {
        let mut images = self.images.iter();
        table::in_runs(
            || Ok(images.next()),
            |image| self.file_size(image) as usize,
            |images, bytes, first| {
                pieces.push(Piece::new(bytes as u64, bytes, move |sink| self.scan(&images, first, sink)))
            },
        )
    }
}
