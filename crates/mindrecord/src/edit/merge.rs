//! New datasets from the rows of others, made by copying their pages.

use std::collections::HashSet;
use std::path::Path;

use crate::write::copy::{Copying, Sizes};
use crate::write::revision::Revision;
use crate::{Committed, Error, ReadOptions, Reader, Result, Shard, WriteOptions, Writer, is_url};

/// Writes the rows of some datasets, one after the other, as a new one. They must have the same fields and classes.
///
/// Each path stands for what it does in [`Reader::open_first`]. No image is decoded, and one that has a checksum is
/// not even read. `progress` gets the rows done and the total.
pub fn merge(
    sources: &[impl AsRef<Path>],
    read: &ReadOptions,
    target: impl AsRef<Path>,
    options: &WriteOptions,
    progress: impl FnMut(u64, u64),
) -> Result<Committed> {
    let mut readers = Vec::new();
    let mut rest: Vec<&Path> = sources.iter().map(AsRef::as_ref).collect();
    // A shell's `train*` gives the indexes too.
    let given: HashSet<&Path> = rest.iter().copied().collect();
    rest.retain(|path| {
        !path.to_str().and_then(|text| text.strip_suffix(".db")).is_some_and(|data| given.contains(Path::new(data)))
    });
    let mut rest = rest.as_slice();
    while !rest.is_empty() {
        let reader;
        (reader, rest) = Reader::open_first(rest, read)?;
        readers.push(reader);
    }
    let reader = Reader::joined(&readers)?;
    let mut committed =
        distribute(&reader, &[(target.as_ref(), reader.len())], &|_| Some(0), options, progress)?.remove(0);
    committed.warnings.extend(readers.iter().chain([&reader]).flat_map(Reader::warnings).cloned());
    Ok(committed)
}

/// Copies each row to the one of some new datasets that `destination` says. Each comes with its number of rows.
pub(super) fn distribute(
    reader: &Reader,
    targets: &[(&Path, u64)],
    destination: &dyn Fn(u64) -> Option<usize>,
    options: &WriteOptions,
    mut progress: impl FnMut(u64, u64),
) -> Result<Vec<Committed>> {
    let mut options = options.clone();
    options.access.narrow(&reader.access()?);
    // With the sizes of their source, MindSpore can open them in one list with it. A bucket would store the padding.
    let largest = |size: fn(&Shard) -> u64| reader.shards().iter().map(size).max().unwrap_or(0);
    let mut sizes = match targets.iter().any(|(path, _)| is_url(path)) {
        true => Sizes::REMOTE,
        false => Sizes::at_least(largest(Shard::header_size), largest(Shard::page_size)),
    };
    sizes.header = options.header_size.unwrap_or(sizes.header);
    sizes.page = options.page_size.unwrap_or(sizes.page);
    let revision = &Revision::default();
    loop {
        options.header_size = Some(sizes.header);
        options.page_size = Some(sizes.page);
        let create = |&(path, rows): &(&Path, u64)| {
            Writer::create(path, reader.schema().clone(), &WriteOptions { total_rows: Some(rows), ..options.clone() })
        };
        let mut writers = targets.iter().map(create).collect::<Result<Vec<_>, Error>>()?;
        let mut done = 0;
        let mut advance = |rows| {
            done += rows;
            progress(done, reader.len());
        };
        let copy = |number| Copying { reader, number, revision, destination }.run(&mut writers, &mut advance);
        match (0..reader.shards().len()).try_for_each(copy) {
            Ok(()) => return writers.into_iter().map(Writer::commit).collect(),
            Err(stop) => sizes = sizes.after(stop, targets[0].0)?,
        }
    }
}
