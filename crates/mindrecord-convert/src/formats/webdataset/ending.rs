//! Tells a whole tar file from one that is cut short, or whose rest was never written.
//!
//! Zeros in the last 10 kB look like padding. They are noticed only if they damage an image, a text or a compressed
//! recording.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use mindrecord_transforms::check_image;

use crate::media;

const BLOCK: u64 = 512;
/// An archive ends in two blocks of zeros, and is then mostly filled up to a multiple of this.
const RECORD: u64 = 20 * BLOCK;
/// Long names and other attributes come before a file's header, and take less than this.
const LONGEST_ATTRIBUTES: u64 = 64 << 10;

/// Counts the bytes that are read.
pub(super) struct Counted<'a, R>(pub R, pub &'a AtomicU64);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(out)?;
        self.1.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

/// Where the entries so far end.
#[derive(Default)]
pub(super) struct Extent(u64);

const NEVER_WRITTEN: &str = "it has zeros where files should be, as after an unfinished download; get a new copy";

impl Extent {
    pub fn add(&mut self, entry: &tar::Entry<'_, impl Read>) -> Result<(), &'static str> {
        let gap = entry.raw_header_position().saturating_sub(self.0);
        let size = if entry.header().entry_type().is_gnu_sparse() {
            entry.header().entry_size().unwrap_or(0)
        } else {
            entry.size()
        };
        self.0 = entry.raw_file_position().saturating_add(size.saturating_add(BLOCK - 1) / BLOCK * BLOCK);
        if gap > RECORD + LONGEST_ATTRIBUTES { Err(NEVER_WRITTEN) } else { Ok(()) }
    }

    /// Checks what follows the last entry of an archive of this length, and the last file.
    pub fn finish(&self, length: u64, last: Option<&(String, Vec<u8>)>) -> Result<(), &'static str> {
        let zeros = length.saturating_sub(self.0);
        // `tar -b` fills up to another size, which people choose as a power of two.
        let record =
            if length.is_multiple_of(RECORD) { RECORD } else { RECORD.max(1 << length.trailing_zeros().min(20)) };
        if zeros < BLOCK {
            Err("it lacks the end of a tar file, so it is cut short; get a new copy")
        } else if zeros >= record + 2 * BLOCK || last.is_some_and(|(extension, bytes)| trails_off(extension, bytes)) {
            Err(NEVER_WRITTEN)
        } else {
            Ok(())
        }
    }
}

/// Whether a file ends in zeros that no file of its kind ends in.
fn trails_off(extension: &str, bytes: &[u8]) -> bool {
    /// More than the tags at the end of a compressed recording have.
    const MANY: usize = 256;
    let zeros = bytes.iter().rev().take_while(|&&byte| byte == 0).count();
    match extension.rsplit('.').next().unwrap_or_default() {
        _ if zeros == 0 => false,
        "cls" | "cls2" | "txt" | "text" | "json" => true,
        "flac" | "ogg" | "opus" | "mp3" => zeros > MANY,
        kind => media::is_image_extension(kind) && check_image(bytes).is_err(),
    }
}
