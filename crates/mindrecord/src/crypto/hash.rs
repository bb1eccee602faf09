//! The hash trailer of MindSpore 2.3 and 2.4: a digest, its length, and `HASH`.

use std::io;

use sha2::Digest;

use crate::check_interrupt;
use crate::storage::{Input, read_range};

const STEP: u64 = 4 << 20;

/// Where the digest starts, if the file has a trailer after its first `used` bytes.
pub(crate) fn find(input: &dyn Input, used: u64) -> io::Result<Option<u64>> {
    let Some(end) = input.len().checked_sub(8).filter(|&end| end > used) else { return Ok(None) };
    let mut trailer = [[0; 4]; 2];
    input.read_at(end, trailer.as_flattened_mut())?;
    let start = end.checked_sub(u32::from_be_bytes(trailer[0]).into());
    Ok(start.filter(|&start| &trailer[1] == b"HASH" && start >= used))
}

/// Whether the digest at `start` is right. The algorithm is not recorded, so both of its length are tried.
/// A digest of another length is a user's own, and passes.
pub(crate) fn matches(input: &dyn Input, start: u64) -> io::Result<bool> {
    Ok(match input.len() - 8 - start {
        32 => matches_as::<sha2::Sha256>(input, start)? || matches_as::<sha3::Sha3_256>(input, start)?,
        48 => matches_as::<sha2::Sha384>(input, start)? || matches_as::<sha3::Sha3_384>(input, start)?,
        64 => matches_as::<sha2::Sha512>(input, start)? || matches_as::<sha3::Sha3_512>(input, start)?,
        _ => true,
    })
}

fn matches_as<D: Digest>(input: &dyn Input, start: u64) -> io::Result<bool> {
    let mut digest = D::new();
    for position in (0..start).step_by(STEP as usize) {
        check_interrupt().map_err(io::Error::other)?;
        digest.update(read_range(input, position..start.min(position + STEP))?);
    }
    Ok(digest.finalize()[..] == read_range(input, start..input.len() - 8)?[..])
}
