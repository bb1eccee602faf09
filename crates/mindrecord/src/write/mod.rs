//! Writing: rows are encoded, checksummed and placed on the caller's thread, then indexed and written on others.

pub(crate) mod adopt;
mod batch;
mod compact;
pub(crate) mod coordinator;
pub(crate) mod copy;
mod cursor;
mod encoded;
mod grow;
mod history;
pub(crate) mod in_place;
mod indexer;
mod lanes;
mod lengths;
pub(crate) mod locked;
mod options;
mod permit;
mod placement;
pub(crate) mod replace;
pub(crate) mod revision;
mod row_encoder;
pub(crate) mod set;
mod shard;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use adopt::Adoption;
pub use batch::Batch;
use cursor::Cursor;
use encoded::Encoded;
use locked::Locked;
pub use options::{CommitCheck, WriteOptions};
use permit::Permit;
use placement::{PlacedRun, Placement, Portion, Spread};
pub use row_encoder::{EncodedRows, RowEncoder};
use set::NewSet;

use crate::format::header::{Header, MAX_SHARDS, Seal, Version};
use crate::format::history::History;
use crate::format::record::Codec;
use crate::storage::{self, Folder};
use crate::{Error, Result, Schema, Value, names};

const DEFAULT_HEADER_SIZE: u64 = 16 << 20;
pub(crate) const DEFAULT_PAGE_SIZE: u64 = 32 << 20;
/// A bucket stores padding, so sizes are small there. Together these allow a shard of about 20 GB.
const REMOTE_HEADER_SIZE: u64 = 1 << 20;
const REMOTE_PAGE_SIZE: u64 = 4 << 20;
/// Rows are handed to the writing threads once there are this many bytes of them, plus a share for each shard.
const FLUSH_BYTES: usize = 1 << 20;
const FLUSH_BYTES_PER_SHARD: usize = 32 << 10;
/// The caller waits while the threads are further behind than this, which keeps the rows in the processor's cache.
const BEHIND_BYTES: usize = 4 << 20;
/// MindSpore's documentation advises against larger shards.
const ADVISED_SHARD_SIZE: u64 = 20_000_000_000;

/// What the files are called at the commit.
enum Naming {
    /// A new dataset, whose names follow from its number of shards.
    Base {
        base: String,
        overwrite: bool,
    },
    Fixed {
        names: Vec<String>,
        removals: Vec<String>,
    },
    /// One shard of the set that the header names, which another process commits.
    Delegated,
}

/// Writes a dataset, or appends to one.
///
/// Nothing is visible before [`commit`](Self::commit), and everything after it. A writer that is dropped, fails or
/// is killed leaves the dataset as it was. Memory grows only by about two bytes a row for each
/// array that varies in length.
pub struct Writer {
    set: NewSet,
    /// The header of a shard that has no rows.
    header: Header,
    codec: Codec,
    placement: Placement,
    naming: Naming,
    compact: bool,
    /// Whether the page size was left to us.
    grows: bool,
    pending: Encoded,
    runs: Vec<PlacedRun>,
    /// Buffers that the threads have or have had, oldest first.
    sent: VecDeque<Arc<Encoded>>,
    rows: u64,
    /// The batches that have sent rows on before they were finished.
    trials: u64,
    full_shards: usize,
    warnings: Vec<String>,
    warned_of_size: bool,
    warned_of_nan: bool,
    failed: bool,
}

/// What a commit made.
#[derive(Clone, Debug)]
pub struct Committed {
    /// The data files, in order.
    pub files: Vec<PathBuf>,
    /// The rows that this writer added.
    pub rows: u64,
    /// Warnings that [`Writer::take_warnings`] has not given.
    pub warnings: Vec<String>,
    /// With a permit, nothing is visible yet, and this goes to [`Coordinator::commit`](crate::Coordinator::commit).
    pub receipt: Option<String>,
}

impl Writer {
    /// Starts a dataset. One shard is called `path`, and several get their numbers added to it.
    pub fn create(path: impl AsRef<Path>, schema: Schema, options: &WriteOptions) -> Result<Self> {
        let (folder, base) = storage::locate(path.as_ref(), &options.storage)?;
        Self::create_in(folder, base, schema, options)
    }

    pub(crate) fn create_in(
        folder: Arc<dyn Folder>,
        base: String,
        schema: Schema,
        options: &WriteOptions,
    ) -> Result<Self> {
        options.check()?;
        names::check_writable(&base)?;
        let (header_size, page_size) = match folder.is_remote() {
            true => options.check_for_bucket().map(|()| (REMOTE_HEADER_SIZE, REMOTE_PAGE_SIZE))?,
            false => (DEFAULT_HEADER_SIZE, DEFAULT_PAGE_SIZE),
        };
        let mut set;
        let names;
        let claimed;
        let naming;
        if let Some(permit) = options.permit.as_deref().map(Permit::parse).transpose()? {
            claimed = names::shard_names(&base, permit.shards);
            names = vec![claimed[permit.position].clone()];
            set = NewSet::join(folder, &base, permit, options)?;
            naming = Naming::Delegated;
        } else {
            names = names::shard_names(&base, options.shards);
            claimed =
                if options.shard_size.is_some() { names::first_shard_names(&base).collect() } else { names.clone() };
            set = NewSet::begin(folder, &base, &claimed, options)?;
            replace::claim_place(&mut set, &base, &claimed, options.overwrite)?;
            naming = Naming::Base { base, overwrite: options.overwrite };
        }

        let header = Header {
            version: Version::Three,
            header_size: options.header_size.unwrap_or(header_size) as u32,
            page_size: options.page_size.unwrap_or(page_size) as u32,
            schema: Arc::new(schema),
            statistics: Vec::new(),
            compression_size: 0,
            shard_names: claimed.into(),
            shard_id: None,
            pages: Vec::new(),
            seal: Some(set.empty_seal()),
        };
        for name in &names {
            crate::check_interrupt()?;
            set.add(name, &header)?;
        }
        let cursors = vec![Cursor::default(); names.len()];
        let spread = Spread::new(options, names.len());
        let mut writer = Self::assemble(set, header, cursors, spread, naming)?;
        writer.compact = options.compact;
        writer.grows = options.page_size.is_none() && options.permit.is_none();
        Ok(writer)
    }

    /// Goes on with the dataset that `path` belongs to. A few rows go to its smallest shard, and more are spread over all.
    ///
    /// Old rows stay where they are, unless the file is encrypted or has a hash trailer. Of `options`, only
    /// `durable` and `encryption` apply.
    pub fn append(path: impl AsRef<Path>, options: &WriteOptions) -> Result<Self> {
        storage::check_local(path.as_ref(), "appending")?;
        let (folder, name) = storage::locate(path.as_ref(), &options.storage)?;
        Self::append_in(&folder, &name, options)
    }

    pub(crate) fn append_in(folder: &Arc<dyn Folder>, name: &str, options: &WriteOptions) -> Result<Self> {
        let Locked { mut set, reader, names } = Locked::open(folder, name, options)?;
        for (number, name) in names.iter().enumerate() {
            set.adopt(&reader, number, name, Adoption::Extend)?;
        }
        let first = &reader.shards()[0].header;
        let seal = Seal { history: first.history().map(|_| History::LONGEST), ..set.empty_seal() };
        let header = Header { shard_names: names.as_slice().into(), seal: Some(seal), ..first.clone() };
        let cursors: Vec<_> = reader.shards().iter().map(|shard| Cursor::after(&shard.header, &shard.groups)).collect();
        let spread = Spread::after(&cursors);
        Self::assemble(set, header, cursors, spread, Naming::Fixed { names, removals: Vec::new() })
    }

    fn assemble(set: NewSet, header: Header, cursors: Vec<Cursor>, spread: Spread, naming: Naming) -> Result<Self> {
        let placement = Placement::new(&header, cursors, spread, set.encryption.is_some());
        if placement.header_needed() > header.header_size.into() {
            return Err(Error::Usage(format!(
                "{}: the header needs {} bytes, but has {}; store fewer fields, or use a larger header size",
                set.path.display(),
                placement.header_needed(),
                header.header_size
            )));
        }
        Ok(Self::with_placement(set, header, placement, naming))
    }

    fn with_placement(set: NewSet, header: Header, placement: Placement, naming: Naming) -> Self {
        Self {
            codec: Codec::new(&header.schema, header.version),
            warnings: set.take_warnings(),
            set,
            header,
            placement,
            naming,
            compact: false,
            grows: false,
            pending: Encoded::default(),
            runs: Vec::new(),
            sent: VecDeque::new(),
            rows: 0,
            trials: 0,
            full_shards: 0,
            warned_of_size: false,
            warned_of_nan: false,
            failed: false,
        }
    }

    /// The schema. Its fields are sorted by name.
    pub fn schema(&self) -> &Schema {
        &self.header.schema
    }

    /// The number of rows written so far.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Writes one row, given as names and values in any order.
    pub fn write_row<'a>(&mut self, row: impl IntoIterator<Item = (&'a str, Value<'a>)>) -> Result<()> {
        let schema = self.header.schema.clone();
        let mut values = vec![None; schema.fields().len()];
        for (name, value) in row {
            values[schema.require(name)?] = Some(value);
        }
        let mut batch = self.batch()?;
        let given = values.into_iter().zip(schema.fields());
        let values =
            given.map(|(value, field)| value.ok_or_else(|| batch.refusal(field.name(), "the row has no value for it")));
        batch.push(&values.collect::<Result<Vec<_>>>()?)?;
        batch.finish()
    }

    /// Writes one row, given as values in the order of the schema's fields.
    pub fn write(&mut self, values: &[Value<'_>]) -> Result<()> {
        let mut batch = self.batch()?;
        batch.push(values)?;
        batch.finish()
    }

    /// Starts a batch of rows, which are written together or not at all.
    pub fn batch(&mut self) -> Result<Batch<'_>> {
        self.check_usable()?;
        self.set.transaction.keep_readable(self.grows);
        Ok(Batch::new(self))
    }

    /// What the user should be told since the last call. Each kind of warning comes once.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    fn check_usable(&self) -> Result<()> {
        let reason = if self.failed {
            "an earlier write failed, so nothing can be committed; start a new writer"
        } else if self.set.is_forked() {
            "a writer cannot be shared with a forked process; send the rows to one process, or give each a dataset of its own"
        } else {
            return Ok(());
        };
        Err(Error::Usage(format!("{}: {reason}", self.set.path.display())))
    }

    /// Gives pending rows their places.
    fn place(&mut self, portion: Portion) -> Result<()> {
        let last = self.rows + portion.total as u64 - 1;
        self.placement.place(&self.pending, portion, &mut self.runs).map_err(|reason| {
            Error::Usage(format!(
                "{}: rows {} to {last} were refused, because {reason}. The rows before them can still be committed",
                self.set.path.display(),
                self.rows
            ))
        })
    }

    /// Makes a batch that has its places part of the dataset.
    fn accept(&mut self, count: usize, non_finite_field: Option<usize>) {
        let path = self.set.path.display();
        self.rows += count as u64;
        if let Some(position) = non_finite_field.filter(|_| !self.warned_of_nan) {
            self.warned_of_nan = true;
            self.warnings.push(non_finite_warning(&self.set.path, self.schema().fields()[position].name()));
        }
        let is_large = |run: &PlacedRun| self.placement.cursors[run.shard].data_size > ADVISED_SHARD_SIZE;
        if !self.warned_of_size && self.runs.last().is_some_and(is_large) {
            self.warned_of_size = true;
            self.warnings.push(format!(
                "{path}: a shard has passed 20 GB, the format's advised limit; use more shards, or a shard size"
            ));
        }
    }

    fn is_full(&self) -> bool {
        self.pending.size() >= FLUSH_BYTES + FLUSH_BYTES_PER_SHARD * self.set.len()
    }

    /// Hands the pending rows to the threads, and waits if they are far behind.
    fn flush(&mut self) -> Result<()> {
        self.failed = true;
        while let (Naming::Base { base, .. }, true) = (&self.naming, self.set.len() < self.placement.cursors.len()) {
            self.set.add(&names::shard_names(base, MAX_SHARDS)[self.set.len()], &self.header)?;
        }
        let encoded = Arc::new(std::mem::take(&mut self.pending));
        let filling = self.placement.filling();
        self.set.write(&encoded, std::mem::take(&mut self.runs), filling.len())?;
        (std::mem::replace(&mut self.full_shards, filling.start)..filling.start)
            .try_for_each(|shard| self.set.leave(shard))?;
        let unwritten = || self.sent.iter().filter(|buffer| Arc::strong_count(buffer) > 1).map(|buffer| buffer.size());
        let waited = self.set.wait_while(|| unwritten().sum::<usize>() > BEHIND_BYTES);
        self.sent.push_back(encoded);
        // Waiting can be interrupted without harm.
        waited.inspect_err(|error| self.failed = !matches!(error, Error::Interrupted))?;
        if let Some(free) = self.sent.iter().position(|buffer| Arc::strong_count(buffer) == 1) {
            self.pending = self.sent.remove(free).and_then(Arc::into_inner).unwrap_or_default();
            self.pending.truncate(0);
        }
        self.failed = false;
        Ok(())
    }

    /// Makes the rows visible, all shards at once, and durable unless the options say otherwise.
    pub fn commit(mut self) -> Result<Committed> {
        self.check_usable()?;
        self.set.transaction.keep_readable(false);
        self.flush()?;
        let Self { mut set, naming, rows, mut warnings, compact, header, .. } = self;
        let names = match &naming {
            Naming::Base { base, .. } => names::shard_names(base, set.len()),
            Naming::Fixed { names, .. } => names.clone(),
            Naming::Delegated => header.shard_names.to_vec(),
        };
        let mut changes = set.finish(&names)?;
        match naming {
            Naming::Base { base, overwrite } => replace::make_way(&mut set, &base, &names, overwrite, &mut changes)?,
            Naming::Delegated => {
                let receipt = Some(coordinator::receipt(set, &header, changes, rows)?);
                return Ok(Committed { files: Vec::new(), rows, warnings, receipt });
            }
            Naming::Fixed { removals, .. } => changes.removals = removals,
        }
        let files = names.iter().map(|name| set.folder.path(name)).collect();
        if compact {
            let reader = set.read_back(&changes)?;
            warnings.extend(compact::commit(&reader, set, names, changes.removals)?);
        } else {
            warnings.extend(set.commit(changes)?);
        }
        Ok(Committed { files, rows, warnings, receipt: None })
    }
}

pub(crate) fn non_finite_warning(dataset: &Path, field: &str) -> String {
    format!(
        "{}: the indexed field {field:?} holds NaN or infinity. MindSpore reads such a dataset, but aborts if it \
         appends to it; leave the field out of the index to avoid that",
        dataset.display()
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Field, FieldType};

    #[test]
    fn a_shard_that_passes_the_advised_size_warns_once() {
        let folder = tempfile::tempdir().unwrap();
        let schema = Schema::new([Field::new("a", FieldType::Bytes)]);
        let mut writer = Writer::create(folder.path().join("x"), schema.unwrap(), &WriteOptions::default()).unwrap();
        writer.placement.cursors[0].data_size = ADVISED_SHARD_SIZE - 200;
        let warnings = [(); 3].map(|()| writer.write(&[vec![0; 100].into()]).map(|()| writer.take_warnings().len()));
        assert_eq!(warnings.map(Result::unwrap), [0, 1, 0]);
    }
}
