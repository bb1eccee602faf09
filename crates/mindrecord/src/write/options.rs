//! How a dataset is written.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::format::header::{HEADER_SIZES, MAX_SHARDS, PAGE_SIZES};
use crate::{Access, Encryption, Error, Result, StorageOptions};

/// Is asked just before a commit. If it fails, so does the commit, and nothing is left of the new rows.
#[derive(Clone)]
pub struct CommitCheck(pub Arc<dyn Fn() -> Result<()> + Send + Sync>);

impl fmt::Debug for CommitCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CommitCheck(..)")
    }
}

/// How a dataset is written. Start from [`default`](Self::default) and change fields.
#[derive(Clone, Debug)]
pub struct WriteOptions {
    /// The number of data files, from 1 to 1,000. Each batch is cut into one run per shard, so several shards
    /// keep the written order only with [`total_rows`](Self::total_rows).
    pub shards: usize,
    /// In place of `shards`: starts a new shard whenever the rows of the present one would pass this many bytes.
    /// The written order is kept.
    pub shard_size: Option<u64>,
    /// The number of rows that will come. Each shard then gets a consecutive range, and the last any surplus.
    pub total_rows: Option<u64>,
    /// Gives whole batches to the shards in turn, as MindSpore's `parallel_writer` does.
    pub whole_batches: bool,
    /// Replaces a dataset of the same name, with any number of shards, at the moment of the commit.
    pub overwrite: bool,
    /// Syncs the data and the folder before the commit returns. On by default.
    pub durable: bool,
    /// The space for the header, 16 KiB to 128 MiB. It limits the number of pages. The default is 16 MiB, and
    /// 1 MiB in a bucket.
    pub header_size: Option<u64>,
    /// The size of a page, 32 KiB to 256 MiB. It limits the size of a row. The default is 32 MiB, and 4 MiB in
    /// a bucket. It grows when a row needs more, for which the rows so far are copied.
    pub page_size: Option<u64>,
    /// Fits the header and page sizes to the data, in a second pass at the commit. The files are as small as they
    /// can be, but MindSpore opens them in a list only with others of the same sizes.
    pub compact: bool,
    /// Encrypts the dataset, which must be a single shard of at most 4 GiB.
    pub encryption: Option<Encryption>,
    /// The new files are no more open than this, nor than any that they replace. For rows that come from a dataset,
    /// give its [`access`](crate::Reader::access).
    pub access: Access,
    /// How to reach an `s3://` URL.
    pub storage: StorageOptions,
    /// From a [`Coordinator`](crate::Coordinator): the writer makes one shard of that set, and leaves the commit to it.
    pub permit: Option<String>,
    /// For a program whose settings, such as the key, may have changed since the writer started.
    pub before_commit: Option<CommitCheck>,
    /// The most threads that write.
    pub(crate) lanes: usize,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            shards: 1,
            shard_size: None,
            total_rows: None,
            whole_batches: false,
            overwrite: false,
            durable: true,
            header_size: None,
            page_size: None,
            compact: false,
            encryption: None,
            access: Access::default(),
            storage: StorageOptions::default(),
            permit: None,
            before_commit: None,
            lanes: 4,
        }
    }
}

impl WriteOptions {
    /// Fails if a setting is out of range, or two contradict each other. Creating a writer checks this too.
    pub fn check(&self) -> Result<()> {
        let misfit =
            |size: Option<u64>, range: RangeInclusive<u64>| size.filter(|size| !range.contains(size) || size % 4 != 0);
        Err(Error::Usage(if !(1..=MAX_SHARDS).contains(&self.shards) {
            format!("a dataset has 1 to {MAX_SHARDS} shards, not {}", self.shards)
        } else if let Some(size) = misfit(self.header_size, HEADER_SIZES) {
            format!("the header size must be a multiple of 4 from 16 KiB to 128 MiB, not {size}")
        } else if let Some(size) = misfit(self.page_size, PAGE_SIZES) {
            format!("the page size must be a multiple of 4 from 32 KiB to 256 MiB, not {size}")
        } else if self.shard_size.is_some_and(|size| size == 0 || self.shards > 1) {
            "give either a number of shards or a shard size above 0, and not both".into()
        } else if self.encryption.is_some() && (self.shards > 1 || self.shard_size.is_some()) {
            "MindSpore reads an encrypted dataset only as a single shard; write several datasets of one shard".into()
        } else if self.permit.is_some() && (self.shards > 1 || self.shard_size.is_some() || self.compact) {
            "a permit is for exactly one shard, of fixed sizes".into()
        } else {
            return Ok(());
        }))
    }

    /// Fails if a setting cannot work in a bucket.
    pub(super) fn check_for_bucket(&self) -> Result<()> {
        let reason =
            "compact needs a second pass, which a bucket does not allow; leave it out, as sizes are small there anyway";
        if self.compact { Err(Error::Usage(reason.into())) } else { Ok(()) }
    }
}
