//! One shard set whose shards are written by other processes, and committed by this one.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::permit::{Permit, parse};
use super::set::NewSet;
use super::{Committed, WriteOptions, replace};
use crate::format::header::Header;
use crate::storage::{self, Changes, Folder, io_error};
use crate::{Error, Result, names};

/// What one attempt has made.
#[derive(Serialize, Deserialize)]
struct Receipt {
    rows: u64,
    /// A digest of all that the headers of a set have in common.
    digest: u64,
    page_size: u32,
    /// For each file, what the storage needs to find it, and its name.
    files: Vec<(String, String)>,
}

/// Hands back the files of a shard that is finished. `header` has no pages.
pub(super) fn receipt(mut set: NewSet, header: &Header, changes: Changes, rows: u64) -> Result<String> {
    let files = changes.moves.into_iter().map(|(staged, name)| Ok((set.transaction.hand_over(&staged)?, name)));
    let files = files.collect::<std::io::Result<_>>().map_err(io_error(&set.path))?;
    let receipt =
        Receipt { rows, digest: crc_fast::crc64_nvme(&header.to_bytes()), page_size: header.page_size, files };
    Ok(serde_json::to_string(&receipt).expect("a receipt has only text keys"))
}

/// The side of a distributed write that commits. Dropping it discards all that the others wrote.
///
/// Each shard's [`Writer`](crate::Writer) gets one of the permits in its options, and its commit gives a receipt.
pub struct Coordinator {
    set: NewSet,
    base: String,
    names: Vec<String>,
    overwrite: bool,
    permits: Vec<String>,
}

impl Coordinator {
    /// Of `options`, only the number of shards, `overwrite`, `durable` and `storage` apply.
    pub fn begin(path: impl AsRef<Path>, options: &WriteOptions) -> Result<Self> {
        let (folder, base): (Arc<dyn Folder>, _) = storage::locate(path.as_ref(), &options.storage)?;
        options.check()?;
        names::check_writable(&base)?;
        let names = names::shard_names(&base, options.shards);
        let mut set = NewSet::begin(folder, &base, &names, options)?;
        replace::claim_place(&mut set, &base, &names, options.overwrite)?;
        let files: Vec<_> = replace::with_indexes(&names).collect();
        let tokens = set.transaction.delegate(&files).map_err(io_error(&set.path))?;
        let permit = |(position, tokens): (usize, &[String])| {
            let permit =
                Permit { commit: set.empty_seal().commit, shards: names.len(), position, tokens: tokens.into() };
            serde_json::to_string(&permit).expect("a permit has only text keys")
        };
        let permits = tokens.chunks(2).enumerate().map(permit).collect();
        Ok(Self { set, base, names, overwrite: options.overwrite, permits })
    }

    /// One for each shard.
    pub fn permits(&self) -> &[String] {
        &self.permits
    }

    /// The page size that a shard was written with. All must have the same.
    pub fn page_size(receipt: &str) -> Result<u64> {
        parse::<Receipt>(receipt).map(|receipt| receipt.page_size.into())
    }

    /// Makes the shards visible. It takes one receipt for each, in order.
    pub fn commit(self, receipts: &[String]) -> Result<Committed> {
        let Self { mut set, base, names, overwrite, .. } = self;
        let receipts = receipts.iter().map(|text| parse(text)).collect::<Result<Vec<Receipt>>>()?;
        let given = receipts.iter().flat_map(|receipt| &receipt.files);
        let expected = names.iter().flat_map(|name| [names::index_name(name), name.clone()]);
        if !given.clone().map(|(_, name)| name.clone()).eq(expected)
            || receipts.iter().any(|other| other.digest != receipts[0].digest)
        {
            let reason = "each shard must be written once, and all with the same schema and sizes";
            return Err(Error::Usage(format!("{}: {reason}", set.path.display())));
        }
        let moves = given.map(|(token, name)| Ok((set.transaction.take_over(token)?, name.clone())));
        let moves = moves.collect::<std::io::Result<_>>().map_err(io_error(&set.path))?;
        let mut changes = Changes { moves, ..Changes::default() };
        replace::make_way(&mut set, &base, &names, overwrite, &mut changes)?;
        let files = names.iter().map(|name| set.folder.path(name)).collect();
        let warnings = set.commit(changes)?;
        Ok(Committed { files, rows: receipts.iter().map(|receipt| receipt.rows).sum(), warnings, receipt: None })
    }
}
