//! The two wrappers that MindSpore puts around a finished file: encryption and hash trailers.

mod container;
pub(crate) mod hash;

use std::ops::Range;
use std::sync::Arc;
use std::{fmt, io};

use crate::format::header;
use crate::storage::{Input, Output, read_range};
use crate::{Error, Result};

/// An encrypted file is held in memory whole, so that no plaintext touches the disk.
pub(crate) const MAX_ENCRYPTED: u64 = 4 << 30;

const MARK: &[u8] = b"ENCRYPT";
const CUSTOM: &[u8] = b"UDF-ENC";
/// Four zero bytes, the mode and the mark.
const TRAILER: u64 = 18;

/// A cipher of the user's own, as MindSpore's `set_enc_mode` and `set_dec_mode` take one.
pub trait Cipher: Send + Sync {
    /// Encrypts a whole file.
    fn encrypt(&self, plain: &[u8]) -> io::Result<Vec<u8>>;
    /// Decrypts a whole file.
    fn decrypt(&self, encrypted: &[u8]) -> io::Result<Vec<u8>>;
}

/// How files are encrypted. While it is set, plain files are refused.
#[derive(Clone)]
pub struct Encryption(Method);

#[derive(Clone)]
enum Method {
    Key(Vec<u8>),
    Custom(Arc<dyn Cipher>),
}

impl fmt::Debug for Encryption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Encryption(..)")
    }
}

impl Encryption {
    /// Writes AES-GCM, and reads that, AES-CBC and SM4-CBC. `key` has 16, 24 or 32 characters.
    ///
    /// As in MindSpore, a key of `k` characters stands for the first `k` bytes of its UTF-8 form.
    pub fn new(key: &str) -> Result<Self> {
        match key.chars().count() {
            length @ (16 | 24 | 32) => Ok(Self(Method::Key(key.as_bytes()[..length].to_vec()))),
            length => Err(Error::Usage(format!("an encryption key has 16, 24 or 32 characters, not {length}"))),
        }
    }

    /// Writes and reads with a cipher of the user's own.
    pub fn custom(cipher: Arc<dyn Cipher>) -> Self {
        Self(Method::Custom(cipher))
    }

    /// An output that collects the plain file in memory, and at its finish writes it encrypted to `target`.
    pub(crate) fn wrap(&self, target: Box<dyn Output>) -> Box<dyn Output> {
        Box::new(Encrypting { method: self.0.clone(), plain: Vec::new(), target })
    }
}

/// Why a file could not be decrypted.
pub(crate) enum DecryptError {
    Unusable(String),
    Io(io::Error),
}

impl From<io::Error> for DecryptError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

fn refuse<T>(reason: &str) -> Result<T, DecryptError> {
    Err(DecryptError::Unusable(reason.into()))
}

/// The mode that a file's trailer names, if it has one.
fn mode(input: &dyn Input) -> io::Result<Option<Vec<u8>>> {
    let Some(start) = input.len().checked_sub(TRAILER) else { return Ok(None) };
    Ok(read_range(input, start + 4..input.len())?.strip_suffix(MARK).map(Vec::from))
}

/// Whether a file that starts with these bytes is encrypted. A plain one may end in the mark by chance.
pub(crate) fn is_encrypted(input: &dyn Input, start: &[u8]) -> io::Result<bool> {
    Ok(header::json_length(start).is_none() && mode(input)?.is_some())
}

/// The plain contents of an encrypted file.
pub(crate) fn decrypt(input: &dyn Input, encryption: &Encryption) -> Result<Vec<u8>, DecryptError> {
    let Some(mode) = mode(input)? else {
        return refuse(
            "an encryption key is set, but the file is not encrypted or is cut short; unset the key to read plain files",
        );
    };
    // The slack is for the container's own bytes.
    if input.len() > MAX_ENCRYPTED + (1 << 20) {
        return refuse("an encrypted file is read in memory, and this one is above the limit of 4 GiB");
    }
    let body = 0..input.len() - TRAILER;
    match (&encryption.0, mode == CUSTOM) {
        (Method::Key(key), false) => container::decrypt(input, body, key),
        (Method::Custom(cipher), true) => Ok(cipher.decrypt(&read_range(input, body)?)?),
        (Method::Key(_), true) => {
            refuse("it was encrypted by a function of its maker's own; set the matching one for decryption")
        }
        (Method::Custom(_), false) => refuse("it was encrypted by a built-in mode; unset the decryption function"),
    }
}

struct Encrypting {
    method: Method,
    plain: Vec<u8>,
    target: Box<dyn Output>,
}

impl Output for Encrypting {
    fn write_at(&mut self, position: u64, bytes: &[u8]) -> io::Result<()> {
        let end = position as usize + bytes.len();
        if end as u64 > MAX_ENCRYPTED {
            return Err(io::Error::other("an encrypted file is built in memory, and cannot pass 4 GiB"));
        }
        self.plain.resize(self.plain.len().max(end), 0);
        self.plain[position as usize..end].copy_from_slice(bytes);
        Ok(())
    }

    fn settle(&mut self, _: Range<u64>) -> io::Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>, length: u64) -> io::Result<()> {
        let Self { method, mut plain, mut target } = *self;
        plain.resize(length as usize, 0);
        let mut position = 0;
        let mut emit = |bytes: &[u8]| {
            let start = position;
            position += bytes.len() as u64;
            target.write_at(start, bytes).and_then(|()| target.settle(start..position))
        };
        let mode = match method {
            Method::Key(key) => container::encrypt(&mut plain, &key, &mut emit).map(|()| container::WRITTEN_MODE)?,
            Method::Custom(cipher) => emit(&cipher.encrypt(&plain)?).map(|()| CUSTOM)?,
        };
        emit(&[&[0; 4], mode, MARK].concat())?;
        target.finish(position)
    }
}
