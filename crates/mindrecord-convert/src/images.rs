//! Folders of images, with a folder for each class.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use mindrecord::{DType, FieldType};
use mindrecord_loader::transforms::{ImageFormat, check_image};

use crate::error::{At, Error, Result};
use crate::table::{self, Column, Indexed, Place, Sink, Table};
use crate::{ConvertOptions, Datum, files};

const EXTENSIONS: [&str; 9] = ["jpg", "jpeg", "jpe", "jfif", "png", "bmp", "tif", "tiff", "webp"];
/// Images that nothing here decodes. They count, so that they are reported and not passed over.
const UNDECODED: [&str; 7] = ["gif", "heic", "heif", "avif", "jxl", "ppm", "pgm"];
const SPLITS: [&str; 8] = ["train", "training", "test", "testing", "val", "valid", "validation", "dev"];
/// Checking takes far longer than reading, so files are checked in runs, on every core.
const RUN_FILES: usize = 256;
const RUN_BYTES: usize = 16 << 20;
const LARGEST_FILE: u64 = 256 << 20;

/// Whether a file is an image by its extension, in any letter case, or failing that by its first bytes.
pub(crate) fn is_image(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    // Two letters are all that marks a BMP file, and text may start with them.
    let looks_it = |head: Vec<u8>| ImageFormat::of(&head).is_some_and(|format| format != ImageFormat::Bmp);
    EXTENSIONS.iter().chain(&UNDECODED).any(|&known| known == extension)
        || (path.is_file() && fs::File::open(path).and_then(|file| files::read_up_to(file, 16)).is_ok_and(looks_it))
}

/// The images in a folder and in all folders below it, sorted, and the other files.
/// Hidden files and those that systems leave, such as `Thumbs.db`, are in neither list.
pub fn list_images(folder: impl AsRef<Path>) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    Ok(files::walk(folder.as_ref())?.into_iter().partition(|path| is_image(path)))
}

struct Sample {
    root: usize,
    /// The path below the root, with `/` between the names.
    name: String,
}

pub(crate) struct ImageTable {
    roots: Vec<Root>,
    samples: Vec<Sample>,
    classes: Vec<String>,
    /// Files that cannot be samples, and why.
    strays: Vec<(PathBuf, &'static str)>,
    notices: Vec<String>,
}

struct Root {
    path: PathBuf,
    name: String,
    layout: Layout,
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// `1.jpg`: the folder is the one class.
    Flat,
    /// `cat/1.jpg`
    Classes,
    /// `train/cat/1.jpg`
    Splits,
}

impl Root {
    /// The part and the class of a file, unless it lies outside the class folders.
    fn place<'a>(&'a self, name: &'a str) -> Option<(&'a str, &'a str)> {
        let mut folders = name.rsplit_once('/').into_iter().flat_map(|(folders, _)| folders.split('/'));
        match self.layout {
            Layout::Flat => Some(("", &self.name)),
            Layout::Classes => Some(("", folders.next()?)),
            Layout::Splits => Some((folders.next()?, folders.next()?)),
        }
    }
}

impl ImageTable {
    /// Lists several folders as one, so that a class has one label in all of them.
    pub fn open(folders: &[PathBuf], options: &ConvertOptions) -> Result<Self> {
        let mut table = Self {
            roots: Vec::new(),
            samples: Vec::new(),
            classes: Vec::new(),
            strays: Vec::new(),
            notices: Vec::new(),
        };
        let mut classes = BTreeSet::new();
        for folder in folders {
            table.add(folder, options, &mut classes)?;
        }
        table.classes = classes.into_iter().collect();
        if table.samples.is_empty() && table.strays.is_empty() {
            let part = options.split.as_ref().map(|split| format!(" in a part called {split:?}")).unwrap_or_default();
            return Err(Error::input(table.name(), format!("there are no images{part}")));
        }
        Ok(table)
    }

    fn add(&mut self, folder: &Path, options: &ConvertOptions, classes: &mut BTreeSet<String>) -> Result<()> {
        let (images, others) = list_images(folder)?;
        if let Some(first) = others.first() {
            self.notices.push(format!(
                "{}: left out, as it is no image ({} such files in all)",
                first.display(),
                others.len()
            ));
        }
        let mut names = Vec::with_capacity(images.len());
        for path in images {
            match path.strip_prefix(folder).ok().and_then(Path::to_str) {
                Some(name) => names.push(name.replace(std::path::MAIN_SEPARATOR, "/")),
                None => self.strays.push((path, "its path is not UTF-8, so it cannot be stored as text")),
            }
        }
        let tops: BTreeSet<_> = names.iter().filter_map(|name| Some(name.split_once('/')?.0)).collect();
        let is_split = |top: &&str| SPLITS.iter().any(|split| split.eq_ignore_ascii_case(top));
        let layout = match tops.iter().all(is_split) && names.iter().any(|name| name.matches('/').count() > 1) {
            _ if tops.is_empty() => Layout::Flat,
            true => Layout::Splits,
            false => Layout::Classes,
        };
        let root = Root { path: folder.into(), name: files::name(&folder.canonicalize().at(folder)?), layout };
        match layout {
            // An empty folder keeps its number, as it does in other tools, so that labels agree with theirs.
            Layout::Classes => classes.extend(files::folders(folder)?.iter().map(|class| files::name(class))),
            Layout::Splits if options.split.is_none() => {
                let parts = Vec::from_iter(tops).join(", ");
                self.notices.push(format!(
                    "{}: took the parts {parts}, marked in the column \"split\"; --split takes one",
                    folder.display()
                ));
            }
            _ => {}
        }
        for name in names {
            let part = name.split('/').next().filter(|_| layout == Layout::Splits);
            let is_wanted = options.split.is_none() || options.split.as_deref() == part;
            match root.place(&name) {
                Some((_, class)) if !classes.contains(class) => drop(classes.insert(class.to_owned())),
                Some(_) => {}
                None if is_wanted => {
                    self.strays.push((folder.join(name), "it lies beside the class folders, so it has no class"));
                    continue;
                }
                None => {}
            }
            self.samples.extend(is_wanted.then_some(Sample { root: self.roots.len(), name }));
        }
        self.roots.push(root);
        Ok(())
    }

    fn declare(&self, sink: &mut dyn Sink) -> Result<Vec<Option<usize>>> {
        self.notices.iter().for_each(|notice| sink.notice(notice.clone()));
        let label = Column::field("label", FieldType::Number(DType::Int32));
        let has_splits = self.roots.iter().any(|root| root.layout == Layout::Splits);
        let columns = [
            Column::field("file_name", FieldType::String),
            Column { classes: self.classes.clone(), index: Indexed::At(0), ..label },
            Column::field("data", FieldType::Bytes),
        ];
        table::declare(sink, columns.into_iter().chain(has_splits.then(|| Column::field("split", FieldType::String))))
    }

    fn path(&self, sample: &Sample) -> PathBuf {
        self.roots[sample.root].path.join(&sample.name)
    }

    fn emit(&self, sink: &mut dyn Sink, slots: &[Option<usize>], sample: &Sample, bytes: &[u8]) -> Result<()> {
        let root = &self.roots[sample.root];
        let (split, class) = root.place(&sample.name).expect("files without a class are strays");
        let label = self.classes.partition_point(|other| other.as_str() < class) as i32;
        let name = if self.roots.len() > 1 { format!("{}/{}", root.name, sample.name) } else { sample.name.clone() };
        let file = self.path(sample).display().to_string();
        let row = [Datum::from(name), label.into(), bytes.into(), split.into()];
        table::emit(sink, Place { file: &file, unit: "", number: 0 }, slots, row)
    }
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    match fs::metadata(path) {
        Ok(about) if !about.is_file() => Err("it is not a regular file".into()),
        Ok(about) if about.len() > LARGEST_FILE => Err("it is over 256 MiB, which no page holds".into()),
        _ => fs::read(path).map_err(|cause| format!("it cannot be read: {cause}")),
    }
}

/// Replaces each file that does not decode by the reason.
fn check(run: &mut [Result<Vec<u8>, String>]) {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(8);
    std::thread::scope(|scope| {
        for share in run.chunks_mut(run.len().div_ceil(threads)) {
            scope.spawn(|| {
                for file in share {
                    if let Ok(Err(cause)) = file.as_deref().map(check_image) {
                        *file = Err(cause.to_string());
                    }
                }
            });
        }
    });
}

impl Table for ImageTable {
    fn name(&self) -> String {
        self.roots[0].path.display().to_string()
    }

    fn outline(&self, sink: &mut dyn Sink) -> Result<Option<u64>> {
        // To count the good images, all have to be checked.
        let is_known = !sink.options().skip_bad;
        is_known.then(|| self.declare(sink).map(|_| self.samples.len() as u64)).transpose()
    }

    fn scan(&self, sink: &mut dyn Sink) -> Result<()> {
        let slots = self.declare(sink)?;
        self.strays.iter().try_for_each(|(path, reason)| sink.bad_row(Error::input(path.display(), reason)))?;
        let mut rest = self.samples.as_slice();
        while !rest.is_empty() {
            let (mut run, mut size) = (Vec::new(), 0);
            while run.len() < RUN_FILES.min(rest.len()) && size < RUN_BYTES {
                mindrecord::check_interrupt()?;
                let file = read(&self.path(&rest[run.len()]));
                size += file.as_ref().map_or(0, Vec::len);
                run.push(file);
            }
            check(&mut run);
            for (sample, file) in rest.iter().zip(&run) {
                match file {
                    Ok(bytes) => self.emit(sink, &slots, sample, bytes)?,
                    Err(reason) => sink.bad_row(Error::input(self.path(sample).display(), reason))?,
                }
            }
            rest = &rest[run.len()..];
        }
        Ok(())
    }
}
