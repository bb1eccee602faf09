//! Finds the encoding of a text file.

use std::io::BufRead;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{EUC_KR, Encoding, GB18030, GBK, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use mindrecord::check_interrupt;

use super::{Malformed, decode};
use crate::error::{At, Error, Result};
use crate::files;
use crate::table::excerpt;

/// The detector is slow, and has long made up its mind by this many bytes.
const SAMPLE: usize = 256 << 10;
/// With fewer bytes outside ASCII, the detector confuses scripts.
const CONVINCING: usize = 200;

/// The encoding, and whether it is a guess.
pub(super) fn encoding(path: &Path, label: Option<&str>) -> Result<(&'static Encoding, bool)> {
    let head = files::read_up_to(files::open(path)?, 4096).at(path)?;
    let known = match label {
        Some(label) => Some(by_label(label, &head)?),
        None => by_first_bytes(path, &head)?,
    };
    let at_line = |line: u64| format!("{}, line {line}", path.display());
    let (encoding, is_guess) = match (known, first_malformed_line(path, known.unwrap_or(UTF_8))?) {
        (known, None) => return Ok((known.unwrap_or(UTF_8), false)),
        (Some(known), Some(_)) => (known, false),
        (None, Some(line)) => (guess(&sample(path)?).map_err(|reason| Error::input(at_line(line), reason))?, true),
    };
    let Some(line) = first_malformed_line(path, encoding)? else { return Ok((encoding, is_guess)) };
    let reason =
        format!("the text is not valid {}; name its encoding with --encoding, or fix the line", encoding.name());
    Err(Error::input(at_line(line), reason))
}

fn by_label(label: &str, head: &[u8]) -> Result<&'static Encoding> {
    let spellings =
        [label.to_owned(), label.replace('_', "-"), label.replace(['-', '_'], ""), label.replace("-sig", "")];
    let named = spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    let named = named.ok_or_else(|| {
        Error::Usage(format!(
            "{label:?} is not an encoding; try utf-8, utf-16, gb18030, big5, shift_jis or windows-1252"
        ))
    })?;
    Ok(Encoding::for_bom(head).map_or(named, |(marked, _)| marked))
}

fn by_first_bytes(path: &Path, head: &[u8]) -> Result<Option<&'static Encoding>> {
    if head.starts_with(b"\xff\xfe\0\0") || head.starts_with(b"\0\0\xfe\xff") {
        return Err(Error::input(path.display(), "the text is UTF-32, which is not read; save it as UTF-8"));
    }
    if let Some((marked, _)) = Encoding::for_bom(head) {
        return Ok(Some(marked));
    }
    // Unmarked UTF-16 has a zero beside each digit, separator and line end, always on the same side.
    let zeros = |side: usize| head.iter().skip(side).step_by(2).filter(|&&byte| byte == 0).count();
    let leans = |side: usize| zeros(side) > head.len() / 16 && zeros(side) > 4 * zeros(1 - side) + 1;
    Ok([UTF_16BE, UTF_16LE].into_iter().enumerate().find(|&(side, _)| leans(side)).map(|(_, encoding)| encoding))
}

fn first_malformed_line(path: &Path, encoding: &'static Encoding) -> Result<Option<u64>> {
    let mut reader = decode(path, encoding)?;
    let (mut feeds, mut returns, mut pending) = (0, 0, Vec::new());
    loop {
        check_interrupt()?;
        let chunk = match reader.fill_buf() {
            Err(error) if error.get_ref().is_some_and(|cause| cause.is::<Malformed>()) => break,
            other => other.at(path)?,
        };
        let count = chunk.len();
        pending.extend_from_slice(chunk);
        reader.consume(count);
        let valid = Encoding::utf8_valid_up_to(&pending);
        feeds += memchr::memchr_iter(b'\n', &pending[..valid]).count();
        returns += memchr::memchr_iter(b'\r', &pending[..valid]).count();
        pending.drain(..valid);
        // Up to three bytes may be a character that the next chunk completes.
        match (count, pending.len()) {
            (0, 0) => return Ok(None),
            (0, _) | (_, 4..) => break,
            _ => {}
        }
    }
    Ok(Some(feeds.max(returns) as u64 + 1))
}

/// The first lines that are not ASCII.
fn sample(path: &Path) -> Result<Vec<Vec<u8>>> {
    let mut reader = files::open(path)?;
    let (mut lines, mut size, mut line) = (Vec::new(), 0, Vec::new());
    while size < SAMPLE && super::read_line(&mut reader, &mut line).at(path)? > 0 {
        check_interrupt()?;
        if !line.is_ascii() {
            size += line.len();
            lines.push(line.clone());
        }
        line.clear();
    }
    Ok(lines)
}

fn guess(lines: &[Vec<u8>]) -> Result<&'static Encoding, String> {
    // Other encodings are seldom valid UTF-8 by chance.
    if lines.iter().filter(|line| str::from_utf8(line).is_ok()).count() * 2 >= lines.len() {
        return Err(
            "the file is UTF-8 but for this line; fix the line, or name another encoding with --encoding".into()
        );
    }
    let bytes = lines.concat();
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..bytes.len().min(2 * SAMPLE)], false);
    let best = detector.guess(None, Utf8Detection::Deny);
    let read = |encoding: &'static Encoding| encoding.decode_without_bom_handling_and_without_replacement(&bytes);
    let is_convincing = bytes.iter().filter(|byte| !byte.is_ascii()).count() >= CONVINCING;
    if best == GBK || (!is_convincing && read(GB18030).is_some() && is_common_chinese(&bytes, best)) {
        return Ok(GB18030);
    }
    if read(best) == read(WINDOWS_1252) {
        return Ok(WINDOWS_1252);
    }
    if is_convincing {
        return Ok(best);
    }
    let word = bytes.split(|byte| b",;\t\"\r\n".contains(byte)).find(|word| !word.is_ascii()).unwrap_or_default();
    let readings: Vec<_> = [best, GB18030, WINDOWS_1252]
        .into_iter()
        .filter(|&encoding| read(encoding).is_some())
        .map(|encoding| {
            let text = excerpt(&encoding.decode_without_bom_handling(word).0);
            format!("--encoding {} reads {text}", encoding.name().to_lowercase())
        })
        .collect();
    Err(format!(
        "the text is not UTF-8, and too little of it is outside ASCII to tell what it is: {}",
        readings.join("; ")
    ))
}

/// Whether the bytes are all punctuation and everyday characters of GB 2312, and not likely to be what
/// the detector took them for. Korean and Japanese use the same codes, but Korean ends at 0xC8 and
/// everyday Japanese at 0xCF.
fn is_common_chinese(bytes: &[u8], rival: &'static Encoding) -> bool {
    let (mut rest, mut highest, mut count) = (bytes, 0, 0);
    while let Some(start) = rest.iter().position(|byte| !byte.is_ascii()) {
        let [lead @ (0xa1 | 0xa3 | 0xb0..=0xd7), 0xa1..=0xfe, tail @ ..] = &rest[start..] else { return false };
        (rest, highest, count) = (tail, highest.max(*lead), count + 1);
    }
    if rival != EUC_KR {
        return if rival.is_single_byte() { count > 1 } else { highest > 0xcf };
    }
    // Nearly all Korean syllables end in a vowel or one of six consonants. Chinese, misread, has many others.
    let is_odd =
        |&c: &char| ('가'..='힣').contains(&c) && ![0, 1, 4, 8, 16, 17, 21].contains(&((u32::from(c) - 0xac00) % 28));
    highest > 0xc8 || 4 * rival.decode(bytes).0.chars().filter(is_odd).count() >= count
}
