//! How a dataset is opened.

use crate::{Encryption, StorageOptions};

/// How a dataset is opened.
#[derive(Clone, Debug)]
pub struct ReadOptions {
    /// The key, for an encrypted dataset.
    pub encryption: Option<Encryption>,
    /// Opens a file that is cut short, and lets a filter pass the rows that it cannot read.
    /// Reading a damaged row is an error all the same, for the caller to skip.
    pub allow_damage: bool,
    /// Checks the hash trailer of MindSpore 2.3 and 2.4, which reads the whole file. On by default.
    pub check_hash: bool,
    /// How to reach an `s3://` URL.
    pub storage: StorageOptions,
    /// Takes even a header that does not match its checksum.
    pub(crate) salvaging: bool,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            encryption: None,
            allow_damage: false,
            check_hash: true,
            storage: StorageOptions::default(),
            salvaging: false,
        }
    }
}
