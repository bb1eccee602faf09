//! The right to change a dataset. It rests on no lock: a new writer takes it from all before it, dead or alive.
//!
//! Each writer has a *gate*, a folder of its own within the staging folder. Whatever it puts under a name that others
//! use is renamed out of the gate, and whatever it removes from such a name is renamed into it. So once a successor
//! has removed the gate, those renames fail, however long the writer had been stalled. Every writer makes its gate
//! before it looks for others, so of any two at least one loses its own.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::Disk;
use super::{Access, Output, optional, os, random_id};

const GATE_SUFFIX: &str = ".gate";
/// Within the gate: the file whose presence proves ownership, and the one that is passing through.
const TOKEN: &str = "token";
const PASSING: &str = "passing";
/// Within a writer's folder, starts the name of an empty file that says that it may write into that data file.
const EDIT_MARK: char = '!';
/// Starts the name of a file in the dataset's folder that is about to be deleted.
pub(super) const DISCARDED: &str = ".mindrecord-discarded-";

#[derive(Clone)]
pub(super) struct Ownership {
    pub disk: Arc<dyn Disk>,
    /// The dataset's folder.
    pub folder: PathBuf,
    pub staging: PathBuf,
    /// The name of this writer's folder within the staging folder: its process's name, a dash and random digits.
    pub writer: String,
}

/// The error of a writer that has lost its ownership.
fn ousted() -> io::Error {
    io::Error::other("nothing was committed, because another writer has started on this dataset since")
}

pub(super) fn is_gate(name: &str) -> bool {
    name.ends_with(GATE_SUFFIX)
}

/// The process of the writer whose folder has this name.
pub(super) fn process_of(writer: &str) -> &str {
    writer.split_once('-').map_or(writer, |(process, _)| process)
}

/// The data file that an entry of a writer's folder marks, if it is a mark.
pub(super) fn marked_file(entry: &str) -> Option<&str> {
    entry.strip_prefix(EDIT_MARK)
}

/// The entries of a folder that may be gone, in order.
pub(super) fn entries(disk: &dyn Disk, folder: &Path) -> io::Result<Vec<(String, bool)>> {
    let mut entries = optional(disk.list(folder))?.unwrap_or_default();
    entries.sort();
    Ok(entries)
}

impl Ownership {
    /// It owns nothing before [`acquire`](Self::acquire).
    pub fn new(disk: Arc<dyn Disk>, folder: PathBuf, staging: PathBuf) -> io::Result<Self> {
        let writer = format!("{}-{}", disk.process_name(), &random_id()?[..16]);
        Ok(Self { disk, folder, staging, writer })
    }

    /// Where this writer stages its files.
    pub fn own_folder(&self) -> PathBuf {
        self.staging.join(&self.writer)
    }

    fn gate(&self) -> PathBuf {
        self.staging.join(format!("{}{GATE_SUFFIX}", self.writer))
    }

    /// Takes the ownership from every other writer. Fails with `NotFound` if one of them was quicker.
    pub fn acquire(&self) -> io::Result<()> {
        let gate = self.gate();
        self.remove_gate(&gate)?;
        self.disk.create_folder(&gate)?;
        self.disk.create(&gate.join(TOKEN), &Access::default(), false)?.finish(0)?;
        for (name, _) in entries(self.disk.as_ref(), &self.staging)? {
            if is_gate(&name) && self.staging.join(&name) != gate {
                self.remove_gate(&self.staging.join(name))?;
            }
        }
        match self.disk.create_folder(&self.own_folder()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            created => created,
        }
    }

    /// Gives up the ownership, and removes the writer's files.
    pub fn release(&self) -> io::Result<()> {
        self.remove_tree(&self.own_folder())?;
        self.remove_gate(&self.gate())
    }

    fn remove_gate(&self, gate: &Path) -> io::Result<()> {
        /// Each try fails only if a live owner has just put a file there, and it does not go on for long.
        const TRIES: usize = 100;
        for _ in 0..TRIES {
            // First, so that its owner knows why what follows makes it fail.
            self.discard(&gate.join(TOKEN))?;
            if self.remove_tree(gate)? {
                return Ok(());
            }
        }
        Err(io::Error::other(format!("{} cannot be emptied; another writer may be at work", gate.display())))
    }

    /// Removes a folder of files. Returns false if more have been put there meanwhile.
    pub fn remove_tree(&self, folder: &Path) -> io::Result<bool> {
        entries(self.disk.as_ref(), folder)?.iter().try_for_each(|(name, _)| self.discard(&folder.join(name)))?;
        match optional(self.disk.remove_folder(folder)) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(false),
            removed => removed.map(|_| true),
        }
    }

    /// Deletes a file of the staging folder. NFS and FUSE keep a deleted file in its folder for as long as it is open,
    /// and that folder could then not be removed. So it leaves the staging folder first.
    pub fn discard(&self, path: &Path) -> io::Result<()> {
        let outside = self.folder.join(format!("{DISCARDED}{}", random_id()?));
        let remove = |path| optional(self.disk.remove(path)).map(drop);
        match optional(self.disk.rename(path, &outside)) {
            Ok(None) => Ok(()),
            Ok(Some(())) => remove(&outside).or_else(|_| remove(&outside)),
            // A full disk may have no room for the name.
            Err(_) => remove(path),
        }
    }

    /// Whether no successor has got to work yet. If so, each will see all that this writer has done until now.
    pub fn is_held(&self) -> io::Result<bool> {
        // NFS asks its server when a file is opened, while a mere look may be answered from a cache.
        Ok(optional(self.disk.open(&self.gate().join(TOKEN)))?.is_some())
    }

    /// Fails unless it [is held](Self::is_held).
    pub fn check(&self) -> io::Result<()> {
        if self.is_held()? { Ok(()) } else { Err(ousted()) }
    }

    /// The error to show for a failure, which may only be a consequence of having been ousted.
    pub fn explain(&self, error: io::Error) -> io::Error {
        if matches!(self.is_held(), Ok(false)) { ousted() } else { error }
    }

    /// Puts a new file at `path`, whole and only while the ownership is held. `fill` writes and finishes it.
    pub fn publish_with(
        &self,
        path: &Path,
        access: &Access,
        durable: bool,
        fill: impl FnOnce(Box<dyn Output>) -> io::Result<()>,
    ) -> io::Result<()> {
        let passing = self.gate().join(PASSING);
        let create = || self.disk.create(&passing, access, durable);
        let output = match create() {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => self.discard(&passing).and_then(|()| create()),
            created => created,
        };
        fill(output?)?;
        self.disk.rename(&passing, path)
    }

    /// As [`publish_with`](Self::publish_with), for a small file that is no secret.
    pub fn publish(&self, path: &Path, bytes: &[u8], durable: bool) -> io::Result<()> {
        self.publish_with(path, &Access::default(), durable, |output| output.write_whole(bytes))
    }

    /// Renames a file of a decided commit to its place.
    ///
    /// Where an open file cannot be replaced, that one is moved away first. A kill between the two steps loses
    /// nothing, since readers and successors find the new file through the commit record.
    pub fn replace(&self, staged: &Path, path: &Path) -> io::Result<()> {
        match self.disk.rename(staged, path) {
            Err(error) if os::is_target_open(&error) => {}
            renamed => return renamed,
        }
        let passing = self.gate().join(PASSING);
        let has_moved = optional(self.disk.rename(path, &passing))?.is_some();
        match self.disk.rename(staged, path) {
            Ok(()) => self.discard(&passing),
            // An ousted owner may have been quicker, and then what was moved away is the new file.
            Err(error) if has_moved => self.disk.rename(&passing, path).and(Err(error)),
            Err(error) => Err(error),
        }
    }

    /// Removes a file, and returns whether it did. It does not if the file is missing, or the ownership is lost.
    pub fn remove(&self, path: &Path) -> io::Result<bool> {
        let passing = self.gate().join(PASSING);
        optional(self.disk.rename(path, &passing))?.map_or(Ok(false), |()| self.discard(&passing).map(|()| true))
    }

    /// Tells successors that this writer may change a data file.
    pub fn mark(&self, name: &str) -> io::Result<()> {
        let mark = self.own_folder().join(format!("{EDIT_MARK}{name}"));
        if self.disk.exists(&mark)? { Ok(()) } else { self.publish(&mark, &[], false) }
    }

    /// Opens a data file to write into it. Nobody can stop writes to an open file, so a successor that finds the mark
    /// of a process that may be alive puts a copy in the file's place.
    pub fn edit(&self, name: &str, durable: bool) -> io::Result<Box<dyn Output>> {
        self.mark(name)?;
        let ownership = self.clone();
        self.disk.edit(&self.folder.join(name), durable, Box::new(move || ownership.check()))
    }
}
