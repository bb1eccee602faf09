//! A table with a row for each file of a list, and what is known of that file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mindrecord::{Access, FieldType};

use super::listing::{Listed, Listing, SplitLists, split_of};
use crate::discover::{complete, split};
use crate::io::files;
use crate::io::privacy::Privacy;
use crate::table::{self, Column, Piece, PieceSink, Place, RowSink, Table};
use crate::{ConvertOptions, Datum, Error, Result};

/// What a format knows of one sample.
pub(crate) trait Annotation: Sync {
    /// Reads the sample's file, and gives `data` and the format's own columns. Nothing, if it was reported as a bad
    /// row.
    fn cells(&self, path: &Path, sink: &mut dyn RowSink) -> Result<Option<Vec<Datum<'_>>>>;
}

pub(crate) struct Sample<T> {
    /// Its path below the root.
    pub name: String,
    pub split: Option<String>,
    pub annotation: Option<T>,
}

/// A file that cannot become a row. It is reported as a bad row.
struct Rejected {
    split: Option<String>,
    place: String,
    reason: String,
}

pub(crate) struct Samples<T> {
    pub name: String,
    root: PathBuf,
    /// The columns that follow `file_name` and `data`.
    columns: Vec<Column>,
    pub samples: Vec<Sample<T>>,
    /// What is wrong with a sample that has no annotation.
    if_unannotated: &'static str,
    rejected: Vec<Rejected>,
    /// The samples that only the split lists of other VOC tasks name.
    elsewhere: Vec<PathBuf>,
    splits: BTreeSet<String>,
    /// The files that the annotations come from.
    pub sources: Vec<PathBuf>,
    pub notices: Vec<String>,
}

/// A table for each folder that has the split which is asked for.
pub(crate) fn open<T: Annotation>(
    folders: &[PathBuf],
    options: &ConvertOptions,
    list: impl Fn(&Listing) -> Result<Samples<T>>,
) -> Result<Vec<(usize, Samples<T>)>> {
    let mut tables = Vec::new();
    for folder in folders {
        let listing = Listing::of(folder)?;
        complete::refuse_leftovers(&Vec::from_iter(listing.names().map(|name| listing.path(name))))?;
        let mut table = list(&listing)?;
        if table.samples.iter().all(|sample| sample.annotation.is_none()) && table.rejected.is_empty() {
            return Err(Error::input(
                folder.display(),
                match options.format {
                    Some(_) => format!(
                        "it has no annotated samples of the format that was named; leave out {}",
                        options.spelling.name("format")
                    ),
                    None => "its files of annotations list no sample; download them again".into(),
                },
            ));
        }
        // Folders that are named one by one may be the splits.
        let own = split_of(&format!("{}/", files::name(folder)))
            .filter(|_| folders.len() > 1 || options.chosen_split().is_some());
        if table.samples.iter().all(|sample| sample.split.is_none()) {
            table.samples.iter_mut().for_each(|sample| sample.split.clone_from(&own));
        }
        table.splits = table.samples.iter().filter_map(|sample| sample.split.clone()).collect();
        table.notices.extend(files::left_out(&table.elsewhere, "only the lists of other tasks have it"));
        tables.push(table);
    }
    let splits: BTreeSet<String> = tables.iter().flat_map(|table| table.splits.clone()).collect();
    let splits = splits.iter().map(String::as_str);
    if let Some(asked) = options.chosen_split() {
        let meant = split::meant(asked, splits.clone());
        if meant.is_empty() {
            return Err(split::no_such(folders[0].display(), asked, splits));
        }
        tables.iter_mut().for_each(|table| table.take_split(&meant, options));
    }
    let mut tables = Vec::from_iter(tables.into_iter().enumerate());
    tables.retain(|(_, table)| !table.samples.is_empty() || !table.rejected.is_empty());
    tables.iter_mut().for_each(|(_, table)| table.reject_unannotated());
    Ok(tables)
}

impl<T: Annotation> Samples<T> {
    /// `if_unannotated` says what is wrong with a sample that has no annotation.
    pub fn new(root: &Path, columns: Vec<Column>, if_unannotated: &'static str) -> Self {
        Self {
            name: root.display().to_string(),
            root: root.into(),
            columns,
            samples: Vec::new(),
            if_unannotated,
            rejected: Vec::new(),
            elsewhere: Vec::new(),
            splits: BTreeSet::new(),
            sources: Vec::new(),
            notices: Vec::new(),
        }
    }

    /// Adds a sample, in the split that its folders or the lists give it. An annotation that cannot be read spoils only
    /// it.
    pub fn add(&mut self, name: &str, lists: &SplitLists, annotation: Result<Option<T>>) -> Result<()> {
        let split = match lists.find(name) {
            Listed::In(split) => Some(split),
            Listed::Nowhere => None,
            Listed::Elsewhere => {
                self.elsewhere.push(self.root.join(name));
                return Ok(());
            }
        };
        match annotation {
            Ok(annotation) => self.samples.push(Sample { name: name.into(), split, annotation }),
            Err(Error::Input { place, reason }) => self.rejected.push(Rejected { split, place, reason }),
            Err(other) => return Err(other),
        }
        Ok(())
    }

    /// Records a file that cannot become a row.
    pub fn reject(&mut self, name: &str, split: Option<String>, reason: impl Into<String>) {
        self.rejected.push(Rejected {
            split,
            place: self.root.join(name).display().to_string(),
            reason: reason.into(),
        });
    }

    /// Adds files of annotations that belong to no sample.
    pub fn add_orphans(&mut self, names: &[&str]) {
        for name in names {
            self.reject(name, split_of(name), "there is no sample of its name, or more than one");
        }
    }

    fn take_split(&mut self, meant: &[&str], options: &ConvertOptions) {
        for sample in std::mem::take(&mut self.samples) {
            match sample.split.as_deref() {
                Some(split) if meant.contains(&split) => self.samples.push(sample),
                Some(_) => {}
                None => self.reject(&sample.name, None, split::not_in_any(options)),
            }
        }
        let is_meant = |split: &str| {
            meant.iter().any(|one| *one == split || (split::are_alike(one, split) && !self.splits.contains(split)))
        };
        self.rejected.retain(|file| file.split.as_deref().is_none_or(is_meant));
    }

    /// A split may come without annotations, as test sets do. Otherwise each sample needs its own.
    fn reject_unannotated(&mut self) {
        if !self.splits.is_empty() && self.samples.iter().all(|sample| sample.annotation.is_none()) {
            self.columns.clear();
            let split = self.samples.first().and_then(|sample| sample.split.as_ref());
            self.notices.extend(split.map(|split| {
                format!("{}: the split {split:?} has no annotations, so its rows have only the files", self.name)
            }));
            return;
        }
        for sample in Vec::from_iter(self.samples.extract_if(.., |sample| sample.annotation.is_none())) {
            self.reject(&sample.name, sample.split, self.if_unannotated);
        }
    }

    fn declare(&self, sink: &mut dyn RowSink) -> Result<Vec<Option<usize>>> {
        let split =
            if self.splits.is_empty() { None } else { sink.column(&Column::field("split", FieldType::String))? };
        let file = [Column::field("file_name", FieldType::String), Column::field("data", FieldType::Bytes)];
        Ok([vec![split], table::declare(sink, &file)?, table::declare(sink, &self.columns)?].concat())
    }

    fn scan(&self, samples: &[&Sample<T>], sink: &mut dyn RowSink) -> Result<()> {
        let slots = self.declare(sink)?;
        for sample in samples {
            let path = self.root.join(&sample.name);
            let cells = match &sample.annotation {
                Some(annotation) => annotation.cells(&path, sink)?,
                None => super::read_sample(&path, sink)?.map(|file| vec![file.into()]),
            };
            let Some(cells) = cells else { continue };
            let first = [sample.split.as_deref().unwrap_or_default(), &sample.name].map(Datum::from);
            table::emit(sink, Place::whole(&path.display().to_string()), &slots, first.into_iter().chain(cells))?;
        }
        Ok(())
    }

    fn file_size(&self, sample: &Sample<T>) -> u64 {
        files::size(&self.root.join(&sample.name))
    }
}

impl<T: Annotation> Table for Samples<T> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn size(&self) -> u64 {
        self.samples.iter().map(|sample| self.file_size(sample)).sum()
    }

    fn access(&self) -> Result<Access> {
        let own = self.samples.iter().map(|sample| self.root.join(&sample.name));
        Ok(Privacy::of(own.chain(self.sources.iter().cloned()), &self.root))
    }

    fn splits(&self) -> Vec<String> {
        self.splits.iter().cloned().collect()
    }

    fn notices(&self) -> Vec<String> {
        self.notices.clone()
    }

    fn declare_if_known(&self, sink: &mut dyn RowSink) -> Result<Option<u64>> {
        // To count the good files, all have to be checked.
        let is_known = !sink.reading().options.skip_bad && self.columns.iter().all(|column| column.is_field);
        is_known.then(|| self.declare(sink).map(|_| self.samples.len() as u64)).transpose()
    }

    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
        pieces.push(Piece::new(0, 0, |sink| {
            self.rejected.iter().try_for_each(|file| sink.bad_row(Error::input(&file.place, &file.reason)))
        }))?;
        let mut samples = self.samples.iter();
        table::in_runs(
            || Ok(samples.next()),
            |sample| self.file_size(sample) as usize,
            |samples, bytes, _| pieces.push(Piece::new(bytes as u64, bytes, move |sink| self.scan(&samples, sink))),
        )
    }
}
