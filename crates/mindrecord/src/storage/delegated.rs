//! Files that a process stages in the local transaction of another.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::Disk;
use super::journal::staged_path;
use super::{Changes, Input, Output, Transaction, io_error, random_id};
use crate::Result;

/// The owner of the staging folder commits these files or clears them away.
pub(super) struct Delegated {
    disk: Arc<dyn Disk>,
    /// The folder of the writer that commits.
    staging: PathBuf,
    /// Keeps two attempts at one shard apart.
    attempt: String,
    durable: bool,
}

impl Delegated {
    pub fn new(disk: Arc<dyn Disk>, staging: PathBuf, durable: bool) -> io::Result<Self> {
        if !disk.exists(&staging)? {
            let text =
                "the write has ended, or this machine does not share its folder; use a shared file system or s3://";
            return Err(io::Error::other(text));
        }
        Ok(Self { disk, staging, attempt: random_id()?[..12].into(), durable })
    }
}

impl Transaction for Delegated {
    fn create(&mut self, staged: &str) -> io::Result<Box<dyn Output>> {
        let own = self.hand_over(staged)?;
        let access = self.disk.access(&staged_path(&self.staging, staged))?;
        self.disk.create(&staged_path(&self.staging, &own), &access, self.durable)
    }

    fn open(&self, _: &str) -> io::Result<Arc<dyn Input>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn link(&mut self, _: &Path, _: &str) -> bool {
        false
    }

    fn extend(&mut self, _: &str) -> io::Result<Box<dyn Output>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn claim(&mut self, _: &Changes) -> Result<()> {
        Err(io_error(&self.staging)(io::ErrorKind::Unsupported.into()))
    }

    fn commit(self: Box<Self>, _: Changes) -> Result<()> {
        Err(io_error(self.staging)(io::ErrorKind::Unsupported.into()))
    }

    fn hand_over(&mut self, staged: &str) -> io::Result<String> {
        Ok(format!("{}-{staged}", self.attempt))
    }
}
