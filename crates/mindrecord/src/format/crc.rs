//! CRC32C. The library prepares for each long input anew, which takes longer than all of a short record does.

/// The library's three streams side by side repay that from about this length.
#[cfg(target_arch = "x86_64")]
const SHORT: usize = 1024;

/// The CRC32C of a record with its length prefix.
#[inline]
pub(crate) fn crc(record: &[u8]) -> u32 {
    #[cfg(target_arch = "x86_64")]
    if record.len() < SHORT && is_x86_feature_detected!("sse4.2") {
        // SAFETY: the processor has the feature.
        return unsafe { by_instruction(record) };
    }
    crc_fast::crc32_iscsi(record)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "sse4.2")]
fn by_instruction(bytes: &[u8]) -> u32 {
    use std::arch::x86_64::{_mm_crc32_u8, _mm_crc32_u64};
    let (words, rest) = bytes.as_chunks();
    let state = words.iter().fold(u32::MAX.into(), |state, word| _mm_crc32_u64(state, u64::from_le_bytes(*word)));
    !rest.iter().fold(state as u32, |state, &byte| _mm_crc32_u8(state, byte))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_length_agrees_with_the_library() {
        let bytes = Vec::from_iter((0..1100u32).map(|at| ((at * at) >> 3) as u8));
        assert!((0..bytes.len()).all(|length| super::crc(&bytes[..length]) == crc_fast::crc32_iscsi(&bytes[..length])));
    }
}
