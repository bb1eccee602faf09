//! Image folders for the loader.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use mindrecord::DType;
use mindrecord_loader::Source;
use mindrecord_transforms::{Cause, Column};

use crate::error::{At, Error, Result};
use crate::io::files;

type Load = Box<dyn Fn(&Path) -> Result<Vec<u8>, Cause> + Send + Sync>;

/// The files in a folder's class folders: `image` as the file's bytes in uint8, and `label` as int32.
/// Hidden files and those that systems leave, such as `Thumbs.db`, are neither samples nor classes.
pub struct ImageFolderSource {
    classes: BTreeMap<String, i32>,
    samples: Vec<(PathBuf, i32)>,
    load: Option<Load>,
}

impl ImageFolderSource {
    /// Lists the classes and their files in the order of their names.
    ///
    /// With `extensions`, such as `.jpg`, only files that end so and lie directly in a class folder count.
    /// With `labels`, only those folders count; otherwise classes are numbered from 0.
    pub fn open(
        folder: impl AsRef<Path>,
        extensions: Option<&[String]>,
        labels: Option<&BTreeMap<String, i32>>,
    ) -> Result<Self> {
        let mut source = Self { classes: BTreeMap::new(), samples: Vec::new(), load: None };
        for (position, class) in files::folders(folder.as_ref())?.into_iter().enumerate() {
            let name = files::name(&class);
            let Some(label) = labels.map_or(Some(position as i32), |labels| labels.get(&name).copied()) else {
                continue;
            };
            let mut paths = files::walk(&class)?;
            if let Some(extensions) = extensions {
                let counts = |name: String| extensions.iter().any(|extension| name.ends_with(extension));
                paths.retain(|path| path.parent() == Some(&class) && counts(files::name(path)));
            }
            source.samples.extend(paths.into_iter().map(|path| (path, label)));
            source.classes.insert(name, label);
        }
        let is_nested = |(path, _): &(PathBuf, i32)| path.ancestors().nth(2) != Some(folder.as_ref());
        if super::layout::are_splits(&source.classes.keys().map(String::as_str).collect())
            && source.samples.iter().any(is_nested)
        {
            let reason =
                "its folders are splits, and not classes; name the one that holds the class folders, such as train";
            return Err(Error::input(folder.as_ref().display(), reason));
        }
        if source.samples.is_empty() {
            let reason = "no class folder in it has a file that counts; it needs a folder of images for each class";
            return Err(Error::input(folder.as_ref().display(), reason));
        }
        Ok(source)
    }

    /// Gets each file's bytes from `load`, which may decrypt them, instead of reading the file.
    pub fn load_with(self, load: impl Fn(&Path) -> Result<Vec<u8>, Cause> + Send + Sync + 'static) -> Self {
        Self { load: Some(Box::new(load)), ..self }
    }

    /// The label of each class.
    pub fn classes(&self) -> &BTreeMap<String, i32> {
        &self.classes
    }

    /// The path and label of each row.
    pub fn samples(&self) -> &[(PathBuf, i32)] {
        &self.samples
    }

    fn push_file(&self, path: &Path, column: &mut Column) -> Result<()> {
        if let Some(load) = &self.load {
            let bytes = load(path).map_err(|cause| Error::input(path.display(), cause))?;
            column.push(DType::UInt8, &[bytes.len()]).copy_from_slice(&bytes);
            return Ok(());
        }
        let size = fs::metadata(path).at(path)?.len() as usize;
        File::open(path).and_then(|mut file| file.read_exact(column.push(DType::UInt8, &[size]))).at(path)
    }
}

impl Source for ImageFolderSource {
    fn columns(&self) -> Vec<String> {
        vec!["image".into(), "label".into()]
    }

    fn files(&self) -> Vec<u64> {
        vec![self.samples.len() as u64]
    }

    fn read(&self, rows: &[u64], _seeds: &[u64], columns: &mut [Column]) -> mindrecord_loader::Result<()> {
        for &row in rows {
            let (path, label) = &self.samples[row as usize];
            self.push_file(path, &mut columns[0])?;
            columns[1].push_elements(&[])[0] = *label;
        }
        Ok(())
    }

    fn labels(&self) -> Option<Vec<i64>> {
        Some(self.samples.iter().map(|&(_, label)| label.into()).collect())
    }

    /// A loader of the user's is their own code.
    fn keeps_state(&self) -> bool {
        self.load.is_some()
    }

    fn describe(&self, row: u64) -> String {
        self.samples[row as usize].0.display().to_string()
    }

    fn identity(&self) -> String {
        let mut digest = crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc64Nvme);
        self.samples
            .iter()
            .for_each(|(path, label)| digest.update(format!("{label}/{}/", files::name(path)).as_bytes()));
        format!("{:?}{:x}", self.classes, digest.finalize())
    }
}
