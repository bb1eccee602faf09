//! Reads a file in order, and unpacks it on the way if it is compressed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

use crate::error::{At, Error, Result};

/// Larger reads go past the buffer, so it need only spare small ones their system calls.
const BUFFER: usize = 64 << 10;
/// A file is refused once it has unpacked to more than this, and to more than this many times its size.
/// gzip reaches about 1,030 on nothing but repetition, and real data stays far below.
const BOMB_BYTES: u64 = 512 << 20;
const BOMB_RATIO: u64 = 1000;
/// The largest window that the tools of Zstandard write, and the largest dictionary of xz's presets, with some room.
const ZSTD_WINDOW_LOG: u32 = 31;
const XZ_MEMORY_KB: u32 = 1 << 20;

pub(crate) const EXTENSIONS: [&str; 5] = [".gz", ".zst", ".zstd", ".bz2", ".xz"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Packing {
    None,
    Gzip,
    Zlib,
    Zstandard,
    Bzip2,
    Xz,
}

impl Packing {
    /// Zlib is not among these, as its mark is too weak to tell it from text.
    pub fn of(head: &[u8]) -> Self {
        match head {
            [0x1f, 0x8b, 8, ..] => Self::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstandard,
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] | [b'B', b'Z', b'h', _, 0x17, b'r', ..] => {
                Self::Bzip2
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            _ => Self::None,
        }
    }
}

/// Counts how much of a file has been read, before any unpacking.
#[derive(Clone)]
pub(crate) struct BytesRead {
    file: Arc<File>,
    told: u64,
}

impl BytesRead {
    fn total(&self) -> u64 {
        (&*self.file).stream_position().unwrap_or(self.told)
    }

    /// The bytes read since the last call.
    pub fn take(&mut self) -> u64 {
        let total = self.total();
        total - std::mem::replace(&mut self.told, total)
    }
}

pub(crate) struct Unpacked {
    pub reader: Box<dyn BufRead + Send + Sync>,
    pub bytes_read: BytesRead,
    pub is_compressed: bool,
}

pub(crate) fn open(path: &Path) -> Result<Unpacked> {
    open_as(path, Packing::of)
}

/// `packing` tells from the first bytes how the file is packed. Streams that were joined are all read.
pub(crate) fn open_as(path: &Path, packing: impl FnOnce(&[u8]) -> Packing) -> Result<Unpacked> {
    let bytes_read = BytesRead { file: File::open(path).at(path)?.into(), told: 0 };
    let mut file = BufReader::with_capacity(BUFFER, bytes_read.file.clone());
    let head = file.fill_buf().at(path)?;
    if let Some(fault) = super::files::placeholder_fault(head) {
        return Err(Error::input(path.display(), fault));
    }
    let decoder: Box<dyn Read + Send + Sync> = match packing(head) {
        Packing::None => return Ok(Unpacked { reader: Box::new(file), bytes_read, is_compressed: false }),
        Packing::Gzip => Box::new(MultiGzDecoder::new(file)),
        Packing::Zlib => Box::new(MultiZlib(Some(ZlibDecoder::new(file)))),
        Packing::Zstandard => {
            let mut decoder = zstd::Decoder::with_buffer(file).at(path)?;
            decoder.window_log_max(ZSTD_WINDOW_LOG).at(path)?;
            Box::new(decoder)
        }
        Packing::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        Packing::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(file, true, XZ_MEMORY_KB)),
    };
    let bounded = Bounded { decoder, bytes_read: bytes_read.clone(), unpacked: 0 };
    Ok(Unpacked { reader: Box::new(BufReader::with_capacity(BUFFER, bounded)), bytes_read, is_compressed: true })
}

struct MultiZlib<R>(Option<ZlibDecoder<R>>);

impl<R: BufRead> Read for MultiZlib<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.0 {
            let count = decoder.read(out)?;
            if count > 0 || out.is_empty() || decoder.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
            self.0 = self.0.take().map(|ended| ZlibDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

struct Bounded {
    decoder: Box<dyn Read + Send + Sync>,
    bytes_read: BytesRead,
    unpacked: u64,
}

impl Read for Bounded {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(out).map_err(as_damage)?;
        self.unpacked += count as u64;
        // What waits in the buffer has not been unpacked yet.
        let packed = self.bytes_read.total().saturating_sub(BUFFER as u64);
        if self.unpacked > BOMB_BYTES && self.unpacked / BOMB_RATIO > packed {
            let reason = "it unpacks to over 512 MiB and over 1,000 times its size; if that is meant, unpack it first";
            return Err(io::Error::new(ErrorKind::FileTooLarge, reason));
        }
        Ok(count)
    }
}

/// Decoders give their own faults all sorts of kinds. The system's errors have a code.
pub(crate) fn as_damage(cause: io::Error) -> io::Error {
    match cause.raw_os_error().is_some() || cause.kind() == ErrorKind::FileTooLarge {
        true => cause,
        false => io::Error::new(ErrorKind::InvalidData, cause),
    }
}
