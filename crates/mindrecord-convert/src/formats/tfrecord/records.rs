//! The framing of a TFRecord file: each record has a length, and a checksum of both.

use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use crate::error::{At, Error, Result};
use crate::io::files;
use crate::io::unpack::{self, BytesRead, Packing, Unpacked};

pub(crate) const HEADER: usize = 12;
const FOOTER: usize = 4;
/// Protocol Buffers allow no longer message.
const LONGEST: u64 = i32::MAX as u64;

fn matches(bytes: &[u8], checksum: &[u8]) -> bool {
    crc_fast::crc32_iscsi(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes() == checksum
}

/// The length that a record's header gives, if the header is whole and its checksum agrees.
pub(crate) fn length(header: &[u8]) -> Option<u64> {
    let (length, checksum) = header.get(..HEADER)?.split_first_chunk()?;
    matches(length, checksum).then(|| u64::from_le_bytes(*length)).filter(|&length| length <= LONGEST)
}

/// The content of a record that is given with its footer.
pub(crate) fn content(record: &[u8]) -> Result<&[u8], &'static str> {
    let (content, checksum) = record.split_at(record.len().saturating_sub(FOOTER));
    if matches(content, checksum) {
        Ok(content)
    } else {
        Err("the record does not match its checksum, so it is damaged")
    }
}

/// Reads records in order.
pub(crate) struct Records {
    path: PathBuf,
    reader: Box<dyn BufRead + Send + Sync>,
    pub is_compressed: bool,
    pub bytes_read: BytesRead,
    /// The records read so far.
    pub count: u64,
}

impl Records {
    /// Opens a file that is plain or compressed.
    pub fn open(path: &Path) -> Result<Self> {
        // A record's length can look like the start of a compressed stream, so the checksum is asked first.
        let Unpacked { reader, bytes_read, is_compressed } = unpack::open_as(path, |head| match *head {
            _ if length(head).is_some() => Packing::None,
            [0x78, flags, ..] if u16::from_be_bytes([0x78, flags]).is_multiple_of(31) => Packing::Zlib,
            _ => Packing::of(head),
        })?;
        Ok(Self { path: path.into(), reader, is_compressed, bytes_read, count: 0 })
    }

    /// Whether a file starts with a record.
    pub fn recognize(path: &Path) -> bool {
        let head = Self::open(path).ok().and_then(|records| files::read_up_to(records.reader, HEADER).ok());
        head.is_some_and(|head| length(&head).is_some())
    }

    /// Reads the next record with its footer into `record`, if there is one. [`content`] checks it.
    pub fn read(&mut self, record: &mut Vec<u8>) -> Result<bool> {
        let mut fill = |count: u64, record: &mut Vec<u8>| {
            record.clear();
            self.reader.by_ref().take(count).read_to_end(record).at(&self.path)
        };
        if fill(HEADER as u64, record)? == 0 {
            return Ok(false);
        }
        let size = checked_size(&self.path, self.count, record)?;
        if (fill(size, record)? as u64) < size {
            return Err(cut_short(&self.path, self.count));
        }
        self.count += 1;
        Ok(true)
    }
}

/// The size of the record that follows this header, with its footer.
pub(crate) fn checked_size(path: &Path, record: u64, header: &[u8]) -> Result<u64> {
    let reason = match length(header) {
        Some(length) => return Ok(length + FOOTER as u64),
        None if record == 0 => "this is not a TFRecord file, or its start is damaged",
        None if header.len() < HEADER => return Err(cut_short(path, record)),
        None => "the record's length does not match its checksum, so the file is damaged; get a new copy",
    };
    Err(Error::input(format!("{}, record {record}", path.display()), reason))
}

pub(crate) fn cut_short(path: &Path, record: u64) -> Error {
    Error::input(format!("{}, record {record}", path.display()), "the file is cut short; get a new copy")
}
