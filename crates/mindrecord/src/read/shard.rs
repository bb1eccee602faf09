//! One open data file.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::ReadOptions;
use super::cache::BlockCache;
use super::ends::Offsets;
use super::replaced::Watch;
use crate::crypto::{self, DecryptError, hash};
use crate::format::header::{self, Header};
use crate::format::page::Group;
use crate::format::record::{Codec, PREFIX};
use crate::storage::{Folder, Input, Medium, REMOTE_FIRST_READ, io_error, read_range};
use crate::{Encryption, Error, Result, Schema, names};

/// The smallest header size: one read of this much gets most headers whole.
const FIRST_READ: u64 = 16 << 10;

/// One data file of a dataset.
pub struct Shard {
    pub(crate) folder: Arc<dyn Folder>,
    pub(crate) name: String,
    pub(crate) input: Arc<dyn Input>,
    pub(crate) header: Header,
    pub(crate) groups: Vec<Group>,
    pub(crate) codec: Codec,
    /// Whether the file is encrypted or has a hash trailer, and so cannot be changed in place.
    pub(crate) wrapped: bool,
    pub(super) encryption: Option<Encryption>,
    pub(super) offsets: Offsets,
    pub(super) cache: BlockCache,
    pub(super) watch: Watch,
    /// Stands for the rows that have no checksums. See [`Seal::origin`](header::Seal::origin).
    pub(crate) origin: u64,
    stored_size: u64,
}

impl Shard {
    /// Opens a file of `folder`. A missing one is [`Error::NotFound`].
    pub(crate) fn open(folder: &Arc<dyn Folder>, name: &str, options: &ReadOptions) -> Result<Self> {
        match folder.open(name) {
            Ok(input) => Self::from_input(folder, name, input, options),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Error::NotFound { path: folder.path(name) }),
            Err(error) => Err(io_error(folder.path(name))(error)),
        }
    }

    /// Opens a file that may be absent or something else. Only a failure to look is an error.
    pub(crate) fn open_if_sound(folder: &Arc<dyn Folder>, name: &str, options: &ReadOptions) -> Result<Option<Self>> {
        match Self::open(folder, name, options) {
            Err(Error::NotFound { .. } | Error::Damaged { .. } | Error::Unusable { .. }) => Ok(None),
            Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::IsADirectory => Ok(None),
            opened => opened.map(Some),
        }
    }

    pub(crate) fn from_input(
        folder: &Arc<dyn Folder>,
        name: &str,
        stored: Arc<dyn Input>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let path = folder.path(name);
        let failed = |error| io_error(&path)(error);
        let unusable = |reason: &str| Error::Unusable { path: path.clone(), reason: reason.into() };
        let damaged = |reason: String| Error::Damaged { path: path.clone(), row: None, reason };

        let stored_size = stored.len();
        let stamp = stored.stamp();
        let input = unwrap(stored, options.encryption.as_ref(), &path)?;
        let first_read = if input.medium() == Medium::Network { REMOTE_FIRST_READ } else { FIRST_READ };
        let mut bytes = read_range(input.as_ref(), 0..input.len().min(first_read)).map_err(failed)?;
        let Some(length) = header::json_length(&bytes) else {
            return Err(unusable(if options.encryption.is_some() {
                "it cannot be decrypted: the key is wrong, or the file is damaged"
            } else if crypto::is_encrypted(input.as_ref(), &bytes).map_err(failed)? {
                "it is encrypted; set its key first"
            } else if bytes.starts_with(b"SQLite format 3") {
                "this is an index; name the data file, which has no .db at the end"
            } else if bytes.iter().all(|&byte| byte == 0) {
                "it has no header: it is empty, or its writer never committed; write it again"
            } else {
                "this is not a MindRecord file, or its first bytes are damaged"
            }));
        };
        let json_end = (PREFIX + length) as u64;
        if json_end > input.len() {
            return Err(damaged("the file ends inside its header".into()));
        } else if json_end > first_read {
            bytes.extend(read_range(input.as_ref(), first_read..json_end).map_err(failed)?);
        }
        let header = Header::parse(&bytes[PREFIX..json_end as usize], !options.salvaging).map_err(damaged)?;
        let groups = header.groups().map_err(damaged)?;

        let digest = match header.seal {
            Some(_) => None,
            None => hash::find(input.as_ref(), header.data_end().unwrap_or(json_end)).map_err(failed)?,
        };
        if let Some(start) = digest.filter(|_| options.check_hash && !options.salvaging)
            && !hash::matches(input.as_ref(), start).map_err(failed)?
        {
            return Err(damaged("the file does not match its hash trailer".into()));
        }
        Ok(Self {
            folder: folder.clone(),
            name: name.to_owned(),
            codec: Codec::new(&header.schema, header.version),
            wrapped: digest.is_some() || options.encryption.is_some(),
            encryption: options.encryption.clone(),
            offsets: Offsets::new(groups.len()),
            cache: BlockCache::new(input.as_ref(), header.data_end().unwrap_or(0)),
            watch: Watch::new(&header, &bytes[..json_end as usize], stamp),
            origin: header.seal.as_ref().and_then(|seal| seal.origin).unwrap_or(stamp),
            input,
            header,
            groups,
            stored_size,
        })
    }

    /// The same open file, for another reader.
    pub(super) fn reopened(&self) -> Self {
        Self {
            folder: self.folder.clone(),
            name: self.name.clone(),
            codec: Codec::new(&self.header.schema, self.header.version),
            encryption: self.encryption.clone(),
            offsets: Offsets::new(self.groups.len()),
            cache: BlockCache::new(self.input.as_ref(), self.header.data_end().unwrap_or(0)),
            input: self.input.clone(),
            header: self.header.clone(),
            groups: self.groups.clone(),
            watch: self.watch.clone(),
            ..*self
        }
    }

    /// The path of the data file.
    pub fn path(&self) -> PathBuf {
        self.folder.path(&self.name)
    }

    /// The schema in this file's header.
    pub fn schema(&self) -> &Schema {
        &self.header.schema
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.groups.last().map_or(0, |group| u64::from(group.first_row) + u64::from(group.rows))
    }

    /// The number of rows in each row group. Reading a group needs nothing from the others.
    pub fn row_groups(&self) -> impl ExactSizeIterator<Item = u64> {
        self.groups.iter().map(|group| group.rows.into())
    }

    /// How many rows have checksums: those that MindSpore did not write.
    pub fn checksummed_rows(&self) -> u64 {
        self.groups.iter().filter(|group| group.first_slot.is_some()).map(|group| u64::from(group.rows)).sum()
    }

    /// The length of the file, padding included.
    pub fn file_size(&self) -> u64 {
        self.stored_size
    }

    /// The bytes that the rows take.
    pub fn data_size(&self) -> u64 {
        self.groups.iter().map(|group| u64::from(group.blob_end) + u64::from(group.raw_end - group.raw_start)).sum()
    }

    /// The space kept for the header.
    pub fn header_size(&self) -> u64 {
        self.header.header_size.into()
    }

    /// The size of a page, which limits the size of a row.
    pub fn page_size(&self) -> u64 {
        self.header.page_size.into()
    }

    /// The version of the format: `"2.0"` or `"3.0"`.
    pub fn version(&self) -> &'static str {
        if self.header.version == header::Version::Two { "2.0" } else { "3.0" }
    }

    /// Differs between files whose rows or schemas differ. Rows that MindSpore wrote have no checksums, so for those
    /// the time of the file's last change stands in.
    pub fn content_id(&self) -> u64 {
        let outline = Header { pages: Vec::new(), shard_names: [].into(), seal: None, ..self.header.clone() };
        let digest = self.header.seal.as_ref().map_or(0, |seal| seal.digest);
        let origin = if self.checksummed_rows() < self.rows() { self.origin } else { 0 };
        let mut words =
            vec![crc_fast::crc64_nvme(&outline.to_bytes()), self.rows(), self.data_size(), digest.into(), origin];
        words.extend(self.digest_of_edits());
        crc_fast::crc64_nvme(bytemuck::cast_slice(&words))
    }

    /// The shard's position in its set.
    pub(crate) fn position(&self) -> Option<usize> {
        let names = &self.header.shard_names;
        let by_name = || names.iter().position(|name| *name == self.name).or((names.len() == 1).then_some(0));
        self.header.shard_id.or_else(by_name).filter(|&position| position < names.len())
    }

    /// Whether the file has one of the names that its header lists.
    pub(super) fn is_listed(&self) -> bool {
        let names = &self.header.shard_names;
        self.position().is_some_and(|position| names[position] == self.name) || names.contains(&self.name)
    }

    /// The bytes of the index, decrypted if need be.
    pub(crate) fn index_input(&self) -> Result<Arc<dyn Input>> {
        let name = names::index_name(&self.name);
        let path = self.folder.path(&name);
        unwrap(self.folder.open(&name).map_err(io_error(&path))?, self.encryption.as_ref(), &path)
    }

    /// As [`index_input`](Self::index_input), but in a bucket it first looks for one that a commit has yet to put there.
    pub(crate) fn committed_index_input(&self) -> Result<Arc<dyn Input>> {
        let seal = self.header.seal.as_ref().filter(|_| self.header.shard_names.len() == 1);
        // Keys that may not list can still read the index that is in place.
        match seal.and_then(|seal| self.folder.pending_index(&self.name, &seal.commit).ok().flatten()) {
            Some(pending) => unwrap(pending, self.encryption.as_ref(), &self.path()),
            None => self.index_input(),
        }
    }

    pub(crate) fn damaged(&self, row: u32, reason: impl Into<String>) -> Error {
        Error::Damaged { path: self.path(), row: Some(row.into()), reason: reason.into() }
    }

    /// The error for a read that failed while `row` was wanted.
    pub(super) fn unreadable(&self, row: u32, error: io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => self.damaged(row, CUT_SHORT),
            _ => io_error(self.path())(error),
        }
    }
}

pub(super) const CUT_SHORT: &str = "the file is cut short, and ends before this row does";

fn unwrap(stored: Arc<dyn Input>, encryption: Option<&Encryption>, path: &std::path::Path) -> Result<Arc<dyn Input>> {
    match encryption.map(|encryption| crypto::decrypt(stored.as_ref(), encryption)) {
        None => Ok(stored),
        Some(Ok(plain)) => Ok(Arc::new(plain)),
        Some(Err(DecryptError::Unusable(reason))) => Err(Error::Unusable { path: path.into(), reason }),
        Some(Err(DecryptError::Io(error))) => Err(io_error(path)(error)),
    }
}
