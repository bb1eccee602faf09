//! Reads every byte that a dataset uses, and compares its indexes with its data.

use std::path::{Path, PathBuf};

use crate::index::Index;
use crate::{Cell, Error, ReadOptions, Reader, Records, Result, names};

/// A report lists this many problems, and only counts the rest.
const MAX_PROBLEMS: usize = 1000;

/// What [`verify`] found.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The number of data files.
    pub shards: usize,
    /// The number of rows, damaged ones included.
    pub rows: u64,
    /// How many rows have checksums. Of the others only the structure can be checked.
    pub checksummed_rows: u64,
    /// How many rows cannot be read.
    pub damaged_rows: u64,
    /// The problems: every one of a whole file, and those of the first thousand rows.
    pub problems: Vec<Problem>,
}

impl Report {
    /// Whether nothing is wrong, for us or for MindSpore.
    pub fn is_clean(&self) -> bool {
        self.problems.is_empty()
    }
}

/// One thing that is wrong.
#[derive(Clone, Debug)]
pub struct Problem {
    /// What it concerns, and so what mends it.
    pub kind: ProblemKind,
    /// The file.
    pub path: PathBuf,
    /// The row within that file, for a problem of one row.
    pub row: Option<u64>,
    /// What was found.
    pub reason: String,
}

/// What a [`Problem`] concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProblemKind {
    /// A row is lost. [`salvage`](crate::salvage) saves the others.
    Row,
    /// An index is missing or wrong. We do without it, but MindSpore needs a [`repair`](crate::repair).
    Index,
    /// A file was renamed. We find it, but MindSpore needs a [`repair`](crate::repair).
    Name,
    /// The stored lengths are damaged. Packing reads the rows for them, until a [`repair`](crate::repair) adds them.
    Lengths,
    /// The values that edits have replaced are damaged. No row is, but an undo fails, until a purge removes them.
    History,
}

/// Checks every checksum, the structure of every row, and each index against its data file.
///
/// `progress` gets the rows done and the total. A dataset that cannot be opened is an error and not a report.
pub fn verify(path: impl AsRef<Path>, options: &ReadOptions, mut progress: impl FnMut(u64, u64)) -> Result<Report> {
    let reader = Reader::open_with(path, &ReadOptions { allow_damage: true, ..options.clone() })?.verbatim(true);
    let mut report = Report { shards: reader.shards().len(), rows: reader.len(), ..Report::default() };
    for (number, shard) in reader.shards().iter().enumerate() {
        report.checksummed_rows += shard.checksummed_rows();
        let stored_name = shard.position().map(|position| &shard.header.shard_names[position]);
        if let Some(name) = stored_name.filter(|name| **name != shard.name) {
            let reason = format!("it was written as {name:?}");
            report.problems.push(Problem { kind: ProblemKind::Name, path: shard.path(), row: None, reason });
        }

        let mut index = match shard.committed_index_input() {
            Ok(input) => {
                Index::open(input.as_ref()).and_then(|index| index.check(&shard.name, shard.rows()).map(|()| index))
            }
            Err(Error::Io { cause, .. }) if cause.kind() == std::io::ErrorKind::NotFound => Err("it is missing".into()),
            Err(Error::Unusable { reason, .. }) => Err(reason),
            Err(error) => return Err(error),
        };
        for group in 0..shard.groups.len() {
            crate::check_interrupt()?;
            // A read that fails here fails again below, where it has a row.
            let _ = shard.distrust_index(group);
        }
        let mut scan = reader.scan_range(reader.shard_rows(number));
        while let Some(chunk) = scan.next_chunk() {
            match chunk {
                Ok(records) => {
                    let intact = (0..records.len()).filter_map(|row| match index_values(records, row, &reader) {
                        Ok(cells) => Some(Ok((*records.place(row), cells))),
                        Err(error) => report.add_row(error).err().map(Err),
                    });
                    let intact = intact.collect::<Result<Vec<_>>>()?;
                    index =
                        index.and_then(|index| index.check_rows(shard.schema(), intact.into_iter()).map(|()| index));
                }
                Err(error) => report.add_row(error)?,
            }
            progress(scan.position(), reader.len());
        }
        if let Err(reason) = index.and_then(|_| shard.check_sorted_index()) {
            let path = shard.folder.path(&names::index_name(&shard.name));
            report.problems.push(Problem { kind: ProblemKind::Index, path, row: None, reason });
        }
    }
    for shard in reader.shards() {
        match shard.history_blocks(shard.header.history().and_then(|history| history.last)) {
            Err(Error::Unusable { path, reason }) => {
                report.problems.push(Problem { kind: ProblemKind::History, path, row: None, reason });
            }
            checked => _ = checked?,
        }
    }
    if report.damaged_rows == 0 {
        for (number, shard) in reader.shards().iter().enumerate() {
            let reason = reader.of_shard(number)?.lengths_fault()?;
            let problem = |reason| Problem { kind: ProblemKind::Lengths, path: shard.path(), row: None, reason };
            report.problems.extend(reason.map(problem));
        }
    }
    Ok(report)
}

impl Report {
    fn add_row(&mut self, error: Error) -> Result<()> {
        let Error::Damaged { path, row, reason } = error else { return Err(error) };
        self.damaged_rows += 1;
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(Problem { kind: ProblemKind::Row, path, row, reason });
        }
        Ok(())
    }
}

/// Decodes a whole row, and returns the values of its shard's index fields.
fn index_values<'a>(records: &'a Records, row: usize, reader: &Reader) -> Result<Vec<Cell<'a>>> {
    let mut cells = vec![Cell::Bool(false); reader.schema().fields().len()];
    records.decode(row, |position, cell| cells[position] = cell)?;
    for cell in &cells {
        if let Cell::Array(array) = cell {
            records.unpack(row, array, &mut vec![0; array.size()])?;
        }
    }
    Ok(records.shard(row).schema().index.iter().map(|&position| cells[position]).collect())
}
