//! What the process that commits a set tells those that write its shards.

use serde::{Deserialize, Serialize};

use super::WriteOptions;
use crate::{Error, Result};

/// The right to write one shard. Any number of attempts may use it, and the commit takes one of them.
#[derive(Serialize, Deserialize)]
pub(super) struct Permit {
    pub commit: String,
    pub shards: usize,
    pub position: usize,
    /// What the storage needs to stage the shard's files.
    pub tokens: Vec<String>,
}

pub(super) fn parse<T: for<'a> Deserialize<'a>>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|_| Error::Usage("all machines need the same version of mindrecord".into()))
}

impl Permit {
    pub fn parse(text: &str) -> Result<Self> {
        let permit: Self = parse(text)?;
        WriteOptions { shards: permit.shards, ..WriteOptions::default() }.check()?;
        if permit.position < permit.shards { Ok(permit) } else { Err(Error::Usage("the permit names no shard".into())) }
    }
}
