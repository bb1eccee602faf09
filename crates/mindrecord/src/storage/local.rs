//! A directory, as it will be once every decided commit is carried out. Looking at it writes nothing.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::delegated::Delegated;
use super::disk::Disk;
use super::journal::{Record, header_path, staged_base, staged_path, staging_name};
use super::staging::Staging;
use super::{Access, Folder, Input, Intent, Medium, Transaction, Warnings, claims, optional, read_range};
use crate::{Result, names};

pub(crate) struct LocalFolder {
    disk: Arc<dyn Disk>,
    /// Absolute, so that a change of the working directory does no harm.
    root: PathBuf,
    as_given: PathBuf,
}

impl LocalFolder {
    pub fn new(disk: Arc<dyn Disk>, path: &Path) -> io::Result<Self> {
        let root = std::path::absolute(if path.as_os_str().is_empty() { Path::new(".") } else { path })?;
        Ok(Self { disk, root, as_given: path.to_owned() })
    }

    /// Opens a file of `root` as a decided commit will leave it, if there is such a commit for that file.
    fn open_committed(&self, root: &Path, name: &str) -> io::Result<Option<Arc<dyn Input>>> {
        names::possible_bases(names::data_name(name))
            .find_map(|base| self.open_pending(root, &root.join(staging_name(base)), name).transpose())
            .transpose()
    }

    fn open_pending(&self, root: &Path, staging: &Path, name: &str) -> io::Result<Option<Arc<dyn Input>>> {
        let disk = self.disk.as_ref();
        let Some(record) = Record::load(disk, staging)? else { return Ok(None) };
        if record.removals.iter().any(|removed| removed == name)
            && record.due_removals(disk, root, staging)?.iter().any(|removed| *removed == name)
        {
            return Err(io::ErrorKind::NotFound.into());
        }
        let files = record.files(staging);
        // Whatever has left the staging folder meanwhile is in its place.
        let header = match record.headers.iter().any(|patched| patched == name) {
            true => optional(disk.open(&header_path(&files, name)))?,
            false => None,
        };
        let staged = match record.moves.iter().find(|(_, target)| target == name) {
            Some((staged, _)) => optional(disk.open(&staged_path(&files, staged)))?,
            None => None,
        };
        let Some(header) = header else { return Ok(staged) };
        let rest = staged.map_or_else(|| disk.open(&root.join(name)), Ok)?;
        Ok(Some(Arc::new(Patched { header: read_range(header.as_ref(), 0..header.len())?, rest })))
    }
}

impl Folder for LocalFolder {
    fn path(&self, name: &str) -> PathBuf {
        self.as_given.join(name)
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn Input>> {
        if let Some(input) = self.open_committed(&self.root, name)? {
            return Ok(input);
        }
        // A writer follows a link, so its commit lies beside the real file.
        if let Some(target) = self.link_target(name)?
            && let (Some(root), Some(name)) = (target.parent(), target.file_name().and_then(|name| name.to_str()))
            && let Some(input) = self.open_committed(root, name)?
        {
            return Ok(input);
        }
        self.disk.open(&self.root.join(name))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let (folders, files): (Vec<_>, Vec<_>) = self.disk.list(&self.root)?.into_iter().partition(|entry| entry.1);
        let mut names: BTreeSet<String> = files.into_iter().map(|(name, _)| name).collect();
        for (staging, _) in folders.iter().filter(|(name, _)| staged_base(name).is_some()) {
            let disk = self.disk.as_ref();
            let staging = self.root.join(staging);
            if let Some(record) = Record::load(disk, &staging)? {
                record.due_removals(disk, &self.root, &staging)?.into_iter().for_each(|name| _ = names.remove(name));
                names.extend(record.moves.into_iter().map(|(_, name)| name));
            }
        }
        Ok(names.into_iter().collect())
    }

    fn link_target(&self, name: &str) -> io::Result<Option<PathBuf>> {
        self.disk.link_target(&self.root.join(name))
    }

    fn is_shared(&self, name: &str) -> io::Result<bool> {
        self.disk.is_shared(&self.root.join(name))
    }

    fn warnings(&self) -> Option<&Warnings> {
        Some(self.disk.warnings())
    }

    fn is_being_edited(&self, name: &str) -> io::Result<bool> {
        let path = self.link_target(name)?.unwrap_or_else(|| self.root.join(name));
        let Some(name) = path.file_name().and_then(|name| name.to_str()) else { return Ok(false) };
        for base in names::possible_bases(name) {
            if claims::is_marked(self.disk.as_ref(), &path.with_file_name(staging_name(base)), name)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn access(&self, name: &str) -> io::Result<Access> {
        self.disk.access(&self.root.join(name))
    }

    fn join(&self, base: &str, tokens: &[String], durable: bool) -> io::Result<Box<dyn Transaction>> {
        let writer =
            tokens.first().and_then(|token| Path::new(token).file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(Box::new(Delegated::new(self.disk.clone(), self.root.join(staging_name(base)).join(writer), durable)?))
    }

    fn begin(&self, intent: &Intent<'_>) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(Staging::begin(&self.disk, &self.root, self.path(intent.base), intent)?))
    }

    fn recover(&self, base: &str) -> Result<bool> {
        let had_staging = self.disk.exists(&self.root.join(staging_name(base))).unwrap_or(false);
        let access = &Access::default();
        self.begin(&Intent { base, names: &[], commit: "", overwrite: false, durable: true, access })?;
        Ok(had_staging)
    }
}

/// A data file with the header that it is about to get.
struct Patched {
    header: Vec<u8>,
    rest: Arc<dyn Input>,
}

impl Input for Patched {
    fn len(&self) -> u64 {
        self.rest.len().max(Input::len(&self.header))
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        let header = self.header.get(position as usize..).unwrap_or_default();
        let (front, back) = buffer.split_at_mut(header.len().min(buffer.len()));
        front.copy_from_slice(&header[..front.len()]);
        if back.is_empty() { Ok(()) } else { self.rest.read_at(position + front.len() as u64, back) }
    }

    fn medium(&self) -> Medium {
        self.rest.medium()
    }

    fn is_slow(&self) -> bool {
        self.rest.is_slow()
    }

    fn read_if_ready(&self, _: u64, _: &mut [u8]) -> io::Result<bool> {
        Ok(false)
    }
}
