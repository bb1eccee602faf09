//! Copies what can still be read of a dataset.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::read::discover::{Discovery, mixed, same_commit};
use crate::storage::{self, Folder};
use crate::write::DEFAULT_PAGE_SIZE;
use crate::{Error, ReadOptions, Reader, Result, Shard, WriteOptions, Writer};

/// What [`salvage`] saved and what it could not.
#[derive(Debug)]
pub struct Salvaged {
    /// The data files of the new dataset.
    pub files: Vec<PathBuf>,
    /// The number of rows in them.
    pub rows: u64,
    /// The rows that could not be read, in order.
    pub lost_rows: Vec<LostRow>,
    /// Why whole shards could not be read: they are missing, or their headers are beyond reading.
    pub lost_shards: Vec<Error>,
    /// What else the user should be told.
    pub warnings: Vec<String>,
}

/// A row that [`salvage`] left out.
#[derive(Clone, Debug)]
pub struct LostRow {
    /// The data file that held it.
    pub path: PathBuf,
    /// Its number within that file.
    pub row: u64,
    /// What is wrong with it.
    pub reason: String,
}

/// Copies every intact row of `source`, in order, to the new dataset `target`, and lists the others.
///
/// The source is only read, with the encryption of `options`. `progress` gets the rows done and the total.
pub fn salvage(
    source: impl AsRef<Path>,
    target: impl AsRef<Path>,
    options: &WriteOptions,
    mut progress: impl FnMut(u64, u64),
) -> Result<Salvaged> {
    let read = ReadOptions {
        encryption: options.encryption.clone(),
        storage: options.storage.clone(),
        allow_damage: true,
        salvaging: true,
        ..ReadOptions::default()
    };
    let (reader, lost_shards) = match Reader::open_with(&source, &read) {
        Err(error @ (Error::Damaged { .. } | Error::Unusable { .. })) => {
            let (folder, name) = storage::locate(source.as_ref(), &options.storage)?;
            surviving_shards(&folder, &name, &read).ok_or(error)?
        }
        opened => (opened?, Vec::new()),
    };
    let mut options = options.clone();
    let largest = reader.shards().iter().map(Shard::page_size).max().unwrap_or(0);
    options.page_size = options.page_size.or((largest > DEFAULT_PAGE_SIZE).then(|| largest.next_multiple_of(4)));
    options.access.narrow(&reader.access()?);
    options.total_rows = Some(reader.len());

    let mut writer = Writer::create(target, reader.schema().clone(), &options)?;
    let mut lost_rows = Vec::new();
    let mut lose = |row: u64, error| {
        let reason = match error {
            Error::Damaged { reason, .. } => reason,
            Error::Io { cause, .. } if !reader.is_remote() => cause.to_string(),
            Error::Value { field, reason, .. } => format!("field {field:?}: {reason}"),
            other => return Err(other),
        };
        let (shard, row) = reader.locate(row);
        lost_rows.push(LostRow { path: shard.path(), row, reason });
        Ok(())
    };
    let mut scan = reader.scan();
    let mut next = 0;
    while let Some(chunk) = scan.next_chunk() {
        match chunk {
            Ok(records) => {
                let mut batch = writer.batch()?;
                for row in 0..records.len() {
                    records
                        .values(row)
                        .and_then(|values| batch.push(&values))
                        .or_else(|error| lose(next + row as u64, error))?;
                }
                batch.finish()?;
            }
            Err(error) => lose(next, error)?,
        }
        next = scan.position();
        progress(next, reader.len());
    }
    let committed = writer.commit()?;
    Ok(Salvaged { files: committed.files, rows: committed.rows, lost_rows, lost_shards, warnings: committed.warnings })
}

/// The shards of a set that still open under the names that they were written with, and why the others do not.
fn surviving_shards(folder: &Arc<dyn Folder>, name: &str, options: &ReadOptions) -> Option<(Reader, Vec<Error>)> {
    let discovery = Discovery::new(options);
    let witness =
        Shard::open(folder, name, options).ok().or_else(|| discovery.sets_called(folder, name).ok()?.pop())?;
    let mut shards = Vec::new();
    let mut lost = Vec::new();
    for sibling in witness.header.shard_names.iter().filter(|_| witness.header.shard_names.contains(&witness.name)) {
        match Shard::open(folder, sibling, options) {
            Ok(shard) if same_commit(&witness, &shard) => shards.push(shard),
            Ok(shard) => lost.push(mixed(&shard, &witness)),
            Err(error) => lost.push(error),
        }
    }
    Some((Reader::from_shards(shards, Vec::new(), true).ok()?, lost))
}
