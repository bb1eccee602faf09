//! The chunks of an encrypted file.

use std::io;
use std::ops::Range;

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::consts::U12;
use aes::cipher::{BlockModeDecrypt, KeyIvInit};
use aes_gcm::aead::AeadInOut;
use aes_gcm::{AesGcm, KeyInit};

use super::{DecryptError, refuse};
use crate::check_interrupt;
use crate::storage::{Input, read_range};

pub(super) const WRITTEN_MODE: &[u8] = b"AES-GCM";
const CHUNK: usize = 64 << 20;
const AES_GCM: u32 = 0x7F3A_5ED8;
const AES_CBC: u32 = 0x7F3A_5ED9;
const SM4_CBC: u32 = 0x7F3A_5EDA;

/// Runs `$body` with `$Aes` standing for the cipher of the key's length.
macro_rules! with_aes {
    ($key:expr, $Aes:ident => $body:expr) => {
        with_aes!(@arms $key, $Aes, $body; 16 Aes128, 24 Aes192, 32 Aes256)
    };
    (@arms $key:expr, $Aes:ident, $body:expr; $($length:literal $cipher:ident),*) => {
        match $key.len() { $($length => { type $Aes = aes::$cipher; $body })* _ => None }
    };
}

/// GCM uses only the first 12 of the 16 stored bytes.
fn nonce(iv: &[u8; 16]) -> [u8; 12] {
    *iv.first_chunk().expect("12 is less than 16")
}

/// Encrypts `plain` in place and hands out the container's bytes in order.
pub(super) fn encrypt(plain: &mut [u8], key: &[u8], emit: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    for chunk in plain.chunks_mut(CHUNK) {
        check_interrupt().map_err(io::Error::other)?;
        let mut iv = [0; 16];
        getrandom::fill(&mut iv).map_err(|error| io::Error::other(error.to_string()))?;
        let tag: Option<[u8; 16]> = with_aes!(key, Aes => AesGcm::<Aes, U12>::new_from_slice(key).ok().and_then(|cipher| {
            cipher.encrypt_inout_detached(&nonce(&iv).into(), &[], (&mut *chunk).into()).ok().map(Into::into)
        }));
        let tag = tag.expect("the key's length was checked, and a chunk is far below GCM's limit");
        let length = chunk.len() as u32;
        let [magic, body_length, iv_length, text_length] = [AES_GCM, 24 + length, 16, length].map(u32::to_le_bytes);
        emit(&[&(48 + length).to_be_bytes()[..], &magic, &tag, &body_length, &iv_length, &iv, &text_length].concat())?;
        emit(chunk)?;
    }
    Ok(())
}

pub(super) fn decrypt(input: &dyn Input, mut body: Range<u64>, key: &[u8]) -> Result<Vec<u8>, DecryptError> {
    let mut plain = Vec::with_capacity(body.end as usize);
    while !body.is_empty() {
        check_interrupt().map_err(io::Error::other)?;
        let mut length = [0; 4];
        input.read_at(body.start, &mut length)?;
        let chunk = body.start + 4..body.start + 4 + u64::from(u32::from_be_bytes(length));
        if chunk.end > body.end {
            return refuse("the encrypted file is damaged: a chunk runs past its end; restore it from a copy");
        }
        body.start = chunk.end;
        match decrypt_chunk(&mut read_range(input, chunk)?, key) {
            Some(text) => plain.extend_from_slice(text),
            None => return refuse("it cannot be decrypted: the key is wrong, or the file is damaged"),
        }
    }
    Ok(plain)
}

fn decrypt_chunk<'a>(mut chunk: &'a mut [u8], key: &[u8]) -> Option<&'a [u8]> {
    fn take<const N: usize>(bytes: &mut &mut [u8]) -> Option<[u8; N]> {
        bytes.split_off_mut(..N)?.first_chunk().copied()
    }
    let magic = u32::from_le_bytes(take(&mut chunk)?);
    let tag = if magic == AES_GCM { take(&mut chunk)? } else { [0; 16] };
    let _lengths = take::<8>(&mut chunk)?;
    let iv = take::<16>(&mut chunk)?;
    let length = take(&mut chunk)?;
    match magic {
        _ if u32::from_le_bytes(length) as usize != chunk.len() => None,
        AES_GCM => with_aes!(key, Aes => {
            let cipher = AesGcm::<Aes, U12>::new_from_slice(key).ok()?;
            cipher.decrypt_inout_detached(&nonce(&iv).into(), &[], (&mut *chunk).into(), &tag.into()).ok()?;
            Some(chunk)
        }),
        AES_CBC => {
            with_aes!(key, Aes => cbc::Decryptor::<Aes>::new_from_slices(key, &iv).ok()?.decrypt_padded::<Pkcs7>(chunk).ok())
        }
        SM4_CBC => cbc::Decryptor::<sm4::Sm4>::new_from_slices(key, &iv).ok()?.decrypt_padded::<Pkcs7>(chunk).ok(),
        _ => None,
    }
}
