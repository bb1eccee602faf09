//! The segments before a JPEG's first scan.

use smallvec::SmallVec;

use super::idct::{Block, POSITIONS};
use crate::transforms::planes::Size;

pub(super) struct Component<'a> {
    /// Blocks across and down in each coded unit.
    pub across: usize,
    pub down: usize,
    pub quantisers: Block,
    /// The slot and the definition of each Huffman table.
    pub dc: (usize, &'a [u8]),
    pub ac: (usize, &'a [u8]),
}

/// A sequential 8-bit JPEG, grey or YCbCr, that has all its components in one scan.
pub(in crate::transforms) struct Baseline<'a> {
    pub size: Size,
    /// Luma first. Chroma has one block in each unit.
    pub(super) components: SmallVec<[Component<'a>; 3]>,
    /// Units between restart markers, or 0.
    pub(super) restart_interval: usize,
    /// From the coded data to the end of the file.
    pub(super) scan: &'a [u8],
}

#[derive(Default)]
struct Segments<'a> {
    frame: Option<&'a [u8]>,
    quantisers: [Option<Block>; 4],
    huffman: [[Option<&'a [u8]>; 4]; 2],
    restart_interval: usize,
    jfif: bool,
    adobe_transform: Option<u8>,
}

fn number(bytes: &[u8]) -> Option<usize> {
    Some(u16::from_be_bytes(*bytes.first_chunk()?).into())
}

/// Takes the next segment, with its marker and length, off `rest`.
fn next_segment<'a>(rest: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    // Some cameras leave stray bytes between segments.
    *rest = &rest[rest.windows(2).position(|pair| pair[0] == 0xFF && !matches!(pair[1], 0 | 0xFF))?..];
    let segment = rest.split_off(..2 + number(&rest[2..]).filter(|&length| length >= 2)?)?;
    Some((segment[1], segment))
}

/// Copies a JPEG without the stray bytes in its header, and tells whether it has Adobe's segment.
pub(in crate::transforms) fn tidy(file: &[u8]) -> Option<(Vec<u8>, bool)> {
    let (start, mut rest) = file.split_at_checked(2)?;
    let (mut copy, mut adobe) = (start.to_vec(), false);
    loop {
        let (marker, segment) = next_segment(&mut rest)?;
        copy.extend_from_slice(segment);
        adobe |= marker == 0xEE && segment[4..].starts_with(b"Adobe");
        if marker == 0xDA {
            copy.extend_from_slice(rest);
            return Some((copy, adobe));
        }
    }
}

impl<'a> Baseline<'a> {
    /// Gives `None` for any other kind of JPEG, and for a damaged header.
    pub fn parse(file: &'a [u8]) -> Option<Self> {
        let mut rest = file.strip_prefix(&[0xFF, 0xD8])?;
        let mut segments = Segments::default();
        loop {
            let (marker, segment) = next_segment(&mut rest)?;
            let body = &segment[4..];
            match marker {
                0xC0 | 0xC1 if segments.frame.is_none() => segments.frame = Some(body),
                0xC4 => segments.define_huffman(body)?,
                0xDA => return segments.start_scan(body, rest),
                0xDB => segments.define_quantisers(body)?,
                0xDD => segments.restart_interval = number(body)?,
                0xE0 if body.starts_with(b"JFIF\0") => segments.jfif = true,
                0xEE if body.starts_with(b"Adobe") => segments.adobe_transform = body.get(11).copied(),
                0xE0..=0xEF | 0xFE => {}
                _ => return None,
            }
        }
    }
}

impl<'a> Segments<'a> {
    fn define_huffman(&mut self, mut body: &'a [u8]) -> Option<()> {
        while let Some(&id) = body.split_off_first() {
            let symbols: usize = body.get(..16)?.iter().map(|&count| usize::from(count)).sum();
            let slot = self.huffman.get_mut(usize::from(id >> 4))?.get_mut(usize::from(id & 15))?;
            *slot = Some(body.split_off(..16 + symbols)?);
        }
        Some(())
    }

    fn define_quantisers(&mut self, mut body: &[u8]) -> Option<()> {
        while let Some(&id) = body.split_off_first() {
            let width = if id >> 4 == 0 { 1 } else { 2 };
            let mut table = Block::ZERO;
            for (bytes, position) in body.split_off(..64 * width)?.chunks_exact(width).zip(POSITIONS) {
                table.0[usize::from(position)] = bytes.iter().fold(0, |value, &byte| value << 8 | i16::from(byte));
            }
            *self.quantisers.get_mut(usize::from(id & 15))? = Some(table);
        }
        Some(())
    }

    fn start_scan(&self, body: &[u8], scan: &'a [u8]) -> Option<Baseline<'a>> {
        let (&[8, h0, h1, w0, w1, count @ (1 | 3)], declared) = self.frame?.split_first_chunk()? else { return None };
        let (declared, []) = declared.as_chunks::<3>() else { return None };
        let (selected, []) = body.strip_prefix(&[count])?.split_last_chunk::<3>()?.0.as_chunks::<2>() else {
            return None;
        };
        let named_rgb = declared.iter().map(|component| &component[0]).eq(b"RGB");
        let is_rgb = count == 3 && !self.jfif && self.adobe_transform.map_or(named_rgb, |transform| transform == 0);
        if is_rgb || declared.len() != usize::from(count) || selected.len() != declared.len() {
            return None;
        }

        let mut components = SmallVec::new();
        for (&[id, sampling, quantisers], &[selected_id, tables]) in declared.iter().zip(selected) {
            // A lone component is coded block by block, whatever its sampling says.
            let sampling = if count == 1 { 0x11 } else { sampling };
            let usual = sampling == 0x11 || (components.is_empty() && matches!(sampling, 0x12 | 0x21 | 0x22));
            if id != selected_id || !usual {
                return None;
            }
            let table = |class: usize, slot: u8| Some((slot.into(), (*self.huffman[class].get(usize::from(slot))?)?));
            components.push(Component {
                across: (sampling >> 4).into(),
                down: (sampling & 15).into(),
                quantisers: (*self.quantisers.get(usize::from(quantisers))?)?,
                dc: table(0, tables >> 4)?,
                ac: table(1, tables & 15)?,
            });
        }
        let size = Size { height: number(&[h0, h1])?, width: number(&[w0, w1])? };
        Some(Baseline { size, components, restart_interval: self.restart_interval, scan })
    }
}
