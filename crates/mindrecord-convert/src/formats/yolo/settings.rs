//! What a dataset's `data.yaml` or list of names says.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_norway::Value as Yaml;

use crate::discover::split::is_split;
use crate::io::files;
use crate::io::text::{TextFile, filled_lines};
use crate::media::listing::{Listing, split_name};
use crate::{ConvertOptions, Error, Result};

#[derive(Default)]
pub(super) struct Settings {
    pub file: Option<PathBuf>,
    pub classes: Vec<String>,
    /// The number of an object's keypoints, and of the values of each.
    pub keypoints: Option<[usize; 2]>,
    /// Folders of images, each with a final `/`, and their splits.
    pub folders: Vec<(String, &'static str)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    names: Yaml,
    kpt_shape: Option<[usize; 2]>,
    train: Yaml,
    val: Yaml,
    test: Yaml,
}

pub(super) fn is_list_of_names(name: &str) -> bool {
    let file = split_name(name).1.to_lowercase();
    ["classes.txt", "labels.txt", "names.txt", "_darknet.labels"].contains(&&*file) || file.ends_with(".names")
}

fn text(value: &Yaml) -> Option<String> {
    match value {
        Yaml::String(text) => Some(text.clone()),
        Yaml::Number(number) => Some(number.to_string()),
        Yaml::Bool(truth) => Some(truth.to_string()),
        _ => None,
    }
}

/// The names of a list, or of a mapping from 0, 1, 2 and so on.
fn classes(names: &Yaml) -> Option<Vec<String>> {
    let Some(mapping) = names.as_mapping() else { return names.as_sequence()?.iter().map(text).collect() };
    let numbered = mapping.iter().map(|(label, name)| Some((text(label)?.parse::<usize>().ok()?, text(name)?)));
    let numbered: BTreeMap<_, _> = numbered.collect::<Option<_>>()?;
    numbered.keys().copied().eq(0..numbered.len()).then(|| numbered.into_values().collect())
}

impl Settings {
    fn of_yaml(path: PathBuf, options: &ConvertOptions) -> Result<Option<Self>> {
        let content = TextFile::read(&path, options)?;
        if !content.contains("names") {
            return Ok(None);
        }
        let refuse = |reason: String| Error::input(path.display(), reason + "; fix the file");
        let document: Document = serde_norway::from_str(&content)
            .map_err(|cause| refuse(format!("this cannot be read as YAML: {cause}")))?;
        if document.names.is_null() {
            return Ok(None);
        }
        let classes = classes(&document.names)
            .ok_or_else(|| refuse("\"names\" must be a list, or a mapping from 0, 1, 2 and so on".into()))?;
        let mut folders = Vec::new();
        for (split, places) in [("train", document.train), ("val", document.val), ("test", document.test)] {
            for place in places.as_sequence().map_or(std::slice::from_ref(&places), |list| list).iter().filter_map(text)
            {
                folders.push((
                    format!("{}/", place.replace('\\', "/").trim_start_matches(['.', '/']).trim_end_matches('/')),
                    split,
                ));
            }
        }
        Ok(Some(Self { classes, keypoints: document.kpt_shape, folders, file: Some(path) }))
    }

    pub fn find(listing: &Listing, options: &ConvertOptions) -> Result<Self> {
        let is_yaml = |path: &PathBuf| ["yaml", "yml"].contains(&&*files::extension(path));
        let mut paths =
            Vec::from_iter(listing.names().filter(|name| name.ends_with("ml")).map(|name| listing.path(name)));
        // The folder of one split may have been named.
        if is_split(&files::name(&listing.root)) {
            paths.extend(files::list(files::parent(&listing.root)).unwrap_or_default());
        }
        let mut found = Vec::new();
        for path in paths.into_iter().filter(is_yaml) {
            found.extend(Self::of_yaml(path, options)?);
        }
        let has_yaml = !found.is_empty();
        for path in listing.names().filter(|name| !has_yaml && is_list_of_names(name)).map(|name| listing.path(name)) {
            let classes = filled_lines(&TextFile::read(&path, options)?).map(|(_, name)| name.into()).collect();
            found.push(Self { classes, file: Some(path), ..Self::default() });
        }
        if let Some([one, other]) = found.windows(2).find(|pair| pair[0].classes != pair[1].classes) {
            let [one, other] = [one, other].map(|settings| settings.file.clone().unwrap_or_default());
            let reason =
                format!("it names other classes than {} does; remove the one that does not apply", one.display());
            return Err(Error::input(other.display(), reason));
        }
        Ok(found.into_iter().next().unwrap_or_default())
    }
}
