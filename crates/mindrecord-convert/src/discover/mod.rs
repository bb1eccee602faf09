//! From the paths that the user names to tables, each with the columns that its place gives it.

pub(crate) mod complete;
mod gather;
mod pipe;
mod places;
pub(crate) mod split;
mod stores;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use mindrecord::Access;

use crate::formats::Format;
use crate::io::files;
use crate::io::privacy::Privacy;
use crate::table::Table;
use crate::{ConvertOptions, Datum, Error, Result};

/// A table, and the values that all its rows have.
pub(crate) struct Source {
    pub name: String,
    pub table: Box<dyn Table>,
    pub constants: Vec<(String, Datum<'static>)>,
}

/// The sources of a conversion.
#[derive(Default)]
pub(crate) struct Sources {
    pub list: Vec<Source>,
    /// The condition that rows must meet, unless the tables apply it themselves.
    pub condition: Option<String>,
    pub notices: Vec<String>,
    /// What the files that were found allow. A table answers for any others that it reads.
    pub access: Access,
    /// The splits that the paths name, and the first file whose path names none.
    named_splits: BTreeSet<String>,
    unnamed: Option<String>,
}

/// The paths that the user gave, each of which can be read more than once.
pub(crate) struct Inputs {
    paths: Vec<PathBuf>,
    /// The temporary copies of those that were pipes.
    copies: Vec<crate::io::scratch::ScratchFolder>,
    /// Whether one of them is standard input.
    has_stdin: bool,
}

impl Inputs {
    pub fn new(given: &[impl AsRef<Path>], options: &ConvertOptions) -> Result<Self> {
        let given: Vec<_> = given.iter().flat_map(|path| mindrecord_os::expand_argument(path.as_ref())).collect();
        let mut paths = Vec::new();
        let mut copies = Vec::new();
        for path in given.iter().filter(|path| !gather::is_companion(path, &given)) {
            mindrecord::check_interrupt()?;
            let (folder, copy) = pipe::copy(path, options)?.unzip();
            paths.push(copy.unwrap_or_else(|| path.into()));
            copies.extend(folder);
        }
        Ok(Self { paths, copies, has_stdin: given.iter().any(|path| path == Path::new("-")) })
    }

    /// What the files allow, and their folders up to those that the user named. A pipe does not tell who may read it.
    fn access(&self, found: &[Located]) -> Access {
        let mut privacy = Privacy::default();
        let named: HashSet<_> = self.paths.iter().map(PathBuf::as_path).collect();
        for path in found.iter().map(|located| &located.path) {
            if !self.copies.iter().any(|copy| path.starts_with(copy.path())) {
                privacy.add(path, path.ancestors().filter(|folder| named.contains(folder)).last().unwrap_or(path));
            }
        }
        let stdin = Path::new("/dev/stdin");
        if self.has_stdin && stdin.is_file() {
            privacy.add_alone(stdin);
        }
        privacy.access()
    }
}

/// A file or folder whose format is known.
struct Located {
    path: PathBuf,
    format: &'static dyn Format,
    /// How many names of its path, counted from the end, lie within a folder that the user named.
    depth: usize,
    /// The split that it belongs to.
    split: Option<String>,
    constants: Vec<(String, Datum<'static>)>,
}

impl Located {
    fn new(path: impl Into<PathBuf>, format: &'static dyn Format, depth: usize) -> Self {
        Self { path: path.into(), format, depth, split: None, constants: Vec::new() }
    }

    /// Whether its table knows its own splits.
    fn has_own_splits(&self) -> bool {
        self.format.has_own_splits()
    }
}

/// The user's condition, and with `by_column` one for the split that was asked for.
fn condition(options: &ConvertOptions, by_column: bool) -> Option<String> {
    let split =
        options.chosen_split().filter(|_| by_column).map(|split| format!("split == '{}'", split.replace('\'', "''")));
    match (&options.filter, split) {
        (Some(filter), Some(split)) => Some(format!("({filter}) and {split}")),
        (filter, split) => split.or(filter.clone()),
    }
}

impl Sources {
    pub fn of(table: impl Table + 'static, options: &ConvertOptions) -> Self {
        let source = Source { name: table.name(), table: Box::new(table), constants: Vec::new() };
        Self { list: vec![source], condition: condition(options, true), ..Self::default() }
    }

    pub fn open(inputs: &Inputs, options: &ConvertOptions) -> Result<Self> {
        let mut sources = Self::default();
        let mut search = gather::Search::new(options);
        for path in &inputs.paths {
            mindrecord::check_interrupt()?;
            search.add(path)?;
        }
        let (mut found, mut empty) = search.finish(&mut sources.notices)?;
        places::add_partitions(&mut found);
        let by_column = places::add_splits(&mut found, options, &mut sources.notices)?;
        sources.notices.extend(complete::check(&found, options)?);
        sources.access = inputs.access(&found);
        sources.named_splits = found.iter().filter_map(|located| located.split.clone()).collect();
        let unnamed = found.iter().find(|located| located.split.is_none() && !located.has_own_splits());
        sources.unnamed = unnamed.map(|located| located.path.display().to_string());
        for run in found.chunk_by(|a, b| a.format == b.format) {
            sources.add(run, options)?;
        }
        if let (Some(asked), []) = (options.chosen_split(), &sources.list[..]) {
            return Err(split::no_such(found[0].path.display(), asked, []));
        }
        // The types of a file without rows are often made up, and its columns may be missing.
        if sources.list.len() > 1 {
            let (hollow, filled) = sources.list.into_iter().partition::<Vec<_>, _>(|source| source.table.is_empty());
            empty.extend(hollow.iter().filter(|_| !filled.is_empty()).map(|source| source.name.clone()));
            sources.list = if filled.is_empty() { hollow } else { filled };
        }
        sources.notices.extend(crate::io::files::left_out(&empty, "it is empty"));
        sources.condition = condition(options, by_column);
        sources.narrow(options);
        Ok(sources)
    }

    /// The splits that are each to become a dataset, or none if all rows make one.
    pub fn separate_splits(&self, options: &ConvertOptions) -> Result<Vec<String>> {
        let mut names = self.named_splits.clone();
        if options.split.is_some() {
            return Ok(Vec::new());
        } else if let Some((file, held_out)) =
            self.unnamed.as_ref().zip(names.iter().find(|name| split::is_held_out(name)))
        {
            let reason = format!(
                "its name does not say which split it is in, while other files are in the split {held_out:?}, which \
                 is not for training; put train in its name or leave it out, or take all rows together with {}",
                options.spelling.with("split", "all")
            );
            return Err(Error::input(file, reason));
        }
        names.extend(self.list.iter().flat_map(|source| source.table.splits()));
        let are_splits = names.len() > 1 && names.iter().any(|name| split::split_in_name(name).is_some());
        Ok(if are_splits { names.into_iter().collect() } else { Vec::new() })
    }

    /// Opens sources of one format.
    fn add(&mut self, run: &[Located], options: &ConvertOptions) -> Result<()> {
        let paths: Vec<_> = run.iter().map(|located| located.path.clone()).collect();
        for (first, table) in run[0].format.open(&paths, options)? {
            self.list.push(Source { name: table.name(), table, constants: run[first].constants.clone() });
        }
        Ok(())
    }

    /// Leaves the condition to the tables if all can use it. It is about the new labels, which they do not know.
    fn narrow(&mut self, options: &ConvertOptions) {
        let Some(condition) = self.condition.as_ref().filter(|_| options.classes.is_empty()) else { return };
        if let Some(tables) =
            self.list.iter().map(|source| source.table.narrowed(condition)).collect::<Option<Vec<_>>>()
        {
            self.list.iter_mut().zip(tables).for_each(|(source, table)| source.table = table);
            self.condition = None;
        }
    }
}

fn no_source(empty: &[String]) -> Error {
    match empty.first() {
        Some(name) => Error::input(name, "it is empty, so there are no columns"),
        None => Error::Usage("there is no source to convert".into()),
    }
}

/// The names of a path's folders and then its own, from the outermost on.
fn names(path: &Path) -> Vec<String> {
    path.iter().map(|name| files::name(name.as_ref())).collect()
}
