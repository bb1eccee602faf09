//! Folders of images, sounds or other files, with a folder for each class.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mindrecord::{Access, DType, FieldType};

use super::layout::{self, Layout};
use super::metadata::{self, Description, Metadata};
use crate::discover::{complete, split};
use crate::error::{At, Error, Result};
use crate::io::files::{self, left_out};
use crate::io::privacy::Privacy;
use crate::media::listing::name_within;
use crate::media::roles::{self, Certainty};
use crate::media::{self, is_recording, list_images, upright};
use crate::table::flatten::NamedRows;
use crate::table::{self, Column, Indexed, Piece, PieceSink, Place, RowSink, Table};
use crate::{ConvertOptions, Datum};

struct Sample {
    root: usize,
    /// The path below the root, with `/` between the names.
    name: String,
    split: Option<Arc<str>>,
    class: Option<Arc<str>>,
    size: u64,
    /// What a table beside it says of it. Each of these makes a row.
    described: Vec<Description>,
}

struct Root {
    path: PathBuf,
    name: String,
    has_images: bool,
}

#[derive(Default)]
pub(crate) struct FolderTable {
    roots: Vec<Root>,
    samples: Vec<Sample>,
    classes: BTreeSet<Arc<str>>,
    splits: Vec<String>,
    columns: Vec<Column>,
    /// The columns that metadata has in place of ours.
    replaced: BTreeSet<&'static str>,
    has_metadata: bool,
    /// Files that cannot be samples, and why.
    rejected: Vec<(PathBuf, String)>,
    notices: Vec<String>,
    privacy: Privacy,
}

/// The files that are samples, the others, and whether the first are images.
fn list_samples(folder: &Path) -> Result<(Vec<PathBuf>, Vec<PathBuf>, bool)> {
    let (images, others) = list_images(folder)?;
    let recordings = others.iter().filter(|path| is_recording(path)).count();
    if images.len() >= recordings.max(1) {
        return Ok((images, others, true));
    }
    let mut counts = BTreeMap::<_, u64>::new();
    others
        .iter()
        .filter(|path| !metadata::is_metadata(path))
        .for_each(|path| *counts.entry(files::extension(path)).or_default() += 1);
    let usual = counts.into_iter().max_by_key(|&(_, count)| count).map(|(extension, _)| extension);
    // Notes beside the class folders may have the extension of the samples.
    let has_folders = others.iter().any(|path| path.parent() != Some(folder));
    let is_usual =
        |path: &Path| Some(files::extension(path)) == usual && !(has_folders && path.parent() == Some(folder));
    let (samples, others): (_, Vec<_>) =
        others.into_iter().partition(|path| if recordings > 0 { is_recording(path) } else { is_usual(path) });
    Ok((samples, [others, images].concat(), false))
}

fn folders_of(name: &str) -> Vec<&str> {
    name.rsplit_once('/').map_or(Vec::new(), |(folders, _)| folders.split('/').collect())
}

fn shared(names: &mut BTreeSet<Arc<str>>, name: &str) -> Arc<str> {
    if !names.contains(name) {
        names.insert(name.into());
    }
    names.get(name).expect("it was just added").clone()
}

impl FolderTable {
    /// Lists several folders as one, so that a class has one label in all of them.
    pub fn open(folders: &[PathBuf], options: &ConvertOptions) -> Result<Self> {
        let names = folders.iter().map(|folder| Ok(files::name(&folder.canonicalize().at(folder)?)));
        let names = names.collect::<Result<Vec<_>>>()?;
        let words: BTreeSet<_> = names.iter().filter_map(|name| split::split_in_name(name)).collect();
        // A folder called `test` that has no folders in it may be a class.
        let is_held_out = |(folder, name): (&PathBuf, &String)| {
            split::is_split(name) && split::is_held_out(name) && files::folders(folder).is_ok_and(|own| !own.is_empty())
        };
        let are_splits = words.len() > 1
            || (folders.iter().zip(&names).any(is_held_out) && !names.iter().all(|name| split::is_held_out(name)));
        let mut table = Self::default();
        let mut splits = BTreeSet::new();
        for (folder, name) in folders.iter().zip(names) {
            let is_split = are_splits || (options.chosen_split().is_some() && split::is_split(&name));
            table.add(folder, name, is_split, options, &mut splits)?;
        }
        let splits = splits.iter().map(|split| &**split);
        if let Some(asked) = options.chosen_split() {
            let meant = split::meant(asked, splits.clone());
            if meant.is_empty() {
                return Err(split::no_such(table.name(), asked, splits));
            }
            let outside = table.samples.iter().filter(|sample| sample.split.is_none());
            let outside = outside.map(|sample| table.roots[sample.root].path.join(&sample.name));
            table.rejected.extend(outside.map(|path| (path, split::not_in_any(options))));
            table.samples.retain(|sample| sample.split.as_deref().is_some_and(|split| meant.contains(&split)));
        }
        if table.samples.is_empty() && table.rejected.is_empty() {
            return Err(Error::input(table.name(), "there are no images or other samples in it"));
        }
        table.splits = splits.clone().map(String::from).collect();
        table.choose_columns(splits.len() > 0, options);
        Ok(table)
    }

    /// With `is_split`, the folder's own name is that of a split.
    fn add(
        &mut self,
        folder: &Path,
        own_name: String,
        is_split: bool,
        options: &ConvertOptions,
        splits: &mut BTreeSet<Arc<str>>,
    ) -> Result<()> {
        let (mut paths, mut others, has_images) = list_samples(folder)?;
        complete::refuse_leftovers(&paths).and(complete::refuse_leftovers(&others))?;
        others.iter().try_for_each(|path| files::refuse_placeholder(path))?;
        if !has_images {
            complete::refuse_copies(paths.iter())?;
        }
        for table in others.iter().filter(|path| metadata::is_metadata(path) || metadata::is_class_list(path)) {
            self.privacy.add(table, folder);
        }
        let mut metadata = Metadata::take(folder, &mut others, options)?;
        let listed = metadata::listed_classes(folder, &mut others);
        self.notices.append(&mut metadata.notices);
        let present: HashSet<_> = paths.iter().chain(&others).map(|path| name_within(folder, path)).collect();
        let further = metadata.settle_files(&present);
        for list in [&mut paths, &mut others] {
            list.retain(|path| {
                let name = name_within(folder, path);
                !further.contains(&name) || metadata.rows.contains_key(&name)
            });
        }
        for name in &further {
            self.privacy.add(&folder.join(name), folder);
        }
        if let Some(absent) = further.iter().filter(|name| name.starts_with("..")).min() {
            return Err(Error::input(
                folder.join(absent).display(),
                "the metadata names it, but it is not within the folder; move it there",
            ));
        }
        let annotations =
            roles::annotation_folders(BTreeSet::from_iter(present.iter().map(String::as_str)).into_iter());
        self.notices.extend(left_out(
            &others,
            if has_images { "it is not an image" } else { "it is not of the samples' file type" },
        ));
        self.replaced.extend(["label", "split"].into_iter().filter(|column| metadata.has_column(column)));
        self.has_metadata |= !metadata.rows.is_empty();

        let mut names = Vec::with_capacity(paths.len());
        for path in paths {
            match path.strip_prefix(folder).ok().and_then(Path::to_str) {
                Some(name) => names.push(name.replace(std::path::MAIN_SEPARATOR, "/")),
                None => self.rejected.push((path, "its path is not UTF-8, so it cannot be stored as text".into())),
            }
        }
        let folders: BTreeSet<_> = names.iter().map(|name| folders_of(name)).collect();
        let is_explained = is_split
            || split::is_split(&own_name)
            || ["label", "split"].into_iter().any(|column| metadata.has_column(column));
        let layout = Layout::of(&folders, is_explained, options);
        let is_flat = folders.iter().all(Vec::is_empty);
        let undescribed = names.iter().filter(|name| !metadata.rows.contains_key(*name));
        let with_samples = undescribed.filter_map(|name| roles::folder_around(name, &annotations));
        // Annotations of other kinds beside real classes are only left out.
        let has_labels = !metadata.rows.is_empty() || layout.has_classes(&folders);
        let unread = annotations.iter().filter(|(_, certainty)| !has_labels && **certainty == Certainty::Sure);
        layout::refuse_annotations(folder, with_samples.chain(unread), options)?;
        layout.check(folder)?;
        if !is_flat && further.is_empty() {
            self.classes.extend(layout.listed_classes(folder)?.into_iter().map(Arc::from));
        }
        for name in names {
            mindrecord::check_interrupt()?;
            let folders = folders_of(&name);
            let described = metadata.rows.remove(&name).unwrap_or_default();
            let by_metadata = described
                .iter()
                .flat_map(|row| &row.cells)
                .find(|(key, _)| key == "split")
                .and_then(|(_, cell)| cell.as_text());
            let split = layout
                .split(&folders)
                .or(is_split.then_some(&*own_name))
                .or(by_metadata.filter(|name| !name.is_empty()));
            let split = split.map(|split| shared(splits, split));
            let class = listed
                .get(&name)
                .map(String::as_str)
                .or(layout.class(&folders))
                .or((is_flat && !is_split).then_some(&*own_name));
            let class = class.map(|class| shared(&mut self.classes, class));
            let size = self.privacy.add(&folder.join(&name), folder);
            self.samples.push(Sample { root: self.roots.len(), name, split, class, size, described });
        }
        let absent = metadata
            .rows
            .into_keys()
            .map(|name| (folder.join(name), "the metadata lists it, but there is no such sample".into()));
        self.rejected.extend(absent);
        self.roots.push(Root { path: folder.into(), name: own_name, has_images });
        Ok(())
    }

    fn choose_columns(&mut self, has_splits: bool, options: &ConvertOptions) {
        self.columns = vec![Column::field("file_name", FieldType::String), Column::field("data", FieldType::Bytes)];
        if has_splits && !self.replaced.contains("split") {
            self.columns.push(Column::field("split", FieldType::String));
        }
        let with_class = self.samples.iter().filter(|sample| sample.class.is_some()).count();
        if self.has_metadata
            && (self.replaced.contains("label") || self.classes.len() < 2 || with_class < self.samples.len())
        {
            return;
        } else if with_class == 0 {
            return self
                .notices
                .push(format!("{}: no folder in it is a class, so the rows have no label", self.name()));
        }
        let rejected = self.samples.extract_if(.., |sample| sample.class.is_none()).map(|sample| {
            let reason = match sample.split {
                Some(_) => format!(
                    "it lies in no class folder, so it has no label; leave out {}, and each split becomes a dataset",
                    options.spelling.with("split", "all")
                ),
                None => "it lies beside the class folders, so it has no class".into(),
            };
            (self.roots[sample.root].path.join(sample.name), reason)
        });
        self.rejected.extend(rejected);
        let classes: Arc<[String]> = self.classes.iter().map(|class| class.to_string()).collect();
        let numbers: Option<Vec<usize>> = classes.iter().map(|class| class.parse().ok()).collect();
        let moved = numbers.and_then(|numbers| numbers.into_iter().enumerate().find(|(label, number)| label != number));
        if let Some((label, _)) = moved.filter(|_| !options.classes.contains_key("label")) {
            self.notices.push(format!(
                "{}: classes are numbered in the order of their names as text, so folder {} has the label {label}; \
                 {} and so on gives each its own number",
                self.name(),
                classes[label],
                options.spelling.classes("label", &["0", "1", "2"].map(String::from))
            ));
        }
        let label = Column::field("label", FieldType::Number(DType::Int32));
        self.columns.push(Column { classes, index: Indexed::At(0), ..label });
    }

    fn scan(&self, samples: &[&Sample], sink: &mut dyn RowSink) -> Result<()> {
        let slots = table::declare(sink, &self.columns)?;
        let mut named = NamedRows::default();
        for sample in samples {
            let root = &self.roots[sample.root];
            let path = root.path.join(&sample.name);
            let bytes = match root.has_images {
                true => media::read_image(&path, sink)?.map(|(bytes, _)| bytes),
                false => media::read(&path, sink)?,
            };
            let Some(mut bytes) = bytes else { continue };
            let name =
                if self.roots.len() > 1 { format!("{}/{}", root.name, sample.name) } else { sample.name.clone() };
            let file = path.display().to_string();
            let none = [Description::default()];
            for described in if sample.described.is_empty() { &none[..] } else { &sample.described } {
                let Some(further) = root.read_further(described, &mut bytes, sink)? else { continue };
                let value = |column: &Column| match &*column.name {
                    "file_name" => Datum::from(&*name),
                    "data" => bytes[..].into(),
                    "split" => sample.split.as_deref().unwrap_or_default().into(),
                    _ => {
                        (column.classes.partition_point(|other| Some(&**other) < sample.class.as_deref()) as i32).into()
                    }
                };
                let mut cells = self
                    .columns
                    .iter()
                    .zip(&slots)
                    .filter_map(|(column, &slot)| Some((slot?, value(column))))
                    .collect();
                let members = described.cells.iter().map(|(name, datum)| (&**name, datum.borrowed())).chain(further);
                let members =
                    members.map(|(name, datum)| (if name == "data" { "metadata.data" } else { name }.into(), datum));
                named.emit(sink, Place::whole(&file), members, &mut cells)?;
            }
        }
        Ok(())
    }
}

impl Root {
    /// Reads the further files of a row, and marks the sample's own if it is to be turned upright, which a mask may
    /// forbid. Nothing, if one was reported as a bad row.
    fn read_further<'a>(
        &self,
        row: &'a Description,
        own: &mut Vec<u8>,
        sink: &mut dyn RowSink,
    ) -> Result<Option<Vec<(&'a str, Datum<'a>)>>> {
        let is_mask = |column: &str, name: &str| {
            self.has_images && roles::hints_at_annotations(column) && media::is_named_as_image(name)
        };
        if self.has_images && !row.files.iter().any(|(column, name)| is_mask(column, name)) {
            *own = upright(std::mem::take(own));
        }
        let mut read = |(column, name): &'a (String, String)| {
            let path = self.path.join(name);
            let file = if is_mask(column, name) {
                media::masks::read_for(own, &path, sink)?
            } else {
                media::read_sample(&path, sink)?
            };
            Ok(file.map(|file| (column.as_str(), Datum::from(file))))
        };
        row.files.iter().map(&mut read).collect()
    }
}

impl Table for FolderTable {
    fn name(&self) -> String {
        self.roots[0].path.display().to_string()
    }

    fn size(&self) -> u64 {
        self.samples.iter().map(|sample| sample.size).sum()
    }

    fn notices(&self) -> Vec<String> {
        self.notices.clone()
    }

    fn access(&self) -> Result<Access> {
        Ok(self.privacy.access())
    }

    fn splits(&self) -> Vec<String> {
        self.splits.clone()
    }

    fn declare_if_known(&self, sink: &mut dyn RowSink) -> Result<Option<u64>> {
        // To count the good images, all have to be checked.
        let is_known = !sink.reading().options.skip_bad && !self.has_metadata;
        is_known.then(|| table::declare(sink, &self.columns).map(|_| self.samples.len() as u64)).transpose()
    }

    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
        pieces.push(Piece::new(0, 0, |sink| {
            self.rejected.iter().try_for_each(|(path, reason)| sink.bad_row(Error::input(path.display(), reason)))
        }))?;
        let mut samples = self.samples.iter();
        table::in_runs(
            || Ok(samples.next()),
            |sample| sample.size as usize,
            |samples, bytes, _| pieces.push(Piece::new(bytes as u64, bytes, move |sink| self.scan(&samples, sink))),
        )
    }
}
