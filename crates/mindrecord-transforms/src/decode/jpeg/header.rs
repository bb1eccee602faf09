//! The segments of a JPEG, around its coded data.

use std::ops::Range;

use smallvec::SmallVec;

use super::damage::Damage;
use super::idct::{Block, POSITIONS};
use crate::kernels::planes::Size;

pub(super) struct Component {
    id: u8,
    /// Blocks across and down in each coded unit.
    pub across: usize,
    pub down: usize,
    pub quantisers: Block,
}

/// An 8-bit JPEG with Huffman codes, grey or YCbCr. It is progressive, or has all its components in one scan.
pub(crate) struct Jpeg<'a> {
    pub size: Size,
    /// Luma first. Chroma has one block in each unit.
    pub(super) components: SmallVec<[Component; 3]>,
    pub is_progressive: bool,
    pub(super) tables: Tables<'a>,
    /// The header of the first scan.
    pub(super) first_scan: &'a [u8],
    /// From the coded data to the end of the file.
    pub(super) data: &'a [u8],
}

/// What a file may define anew before each scan.
#[derive(Clone, Default)]
pub(super) struct Tables<'a> {
    huffman: [[Option<&'a [u8]>; 4]; 2],
    /// Units between restart markers, or 0.
    pub restart_interval: usize,
}

/// A component's part in a scan: its number, and the slot and the definition of its two Huffman tables.
pub(super) struct ScanComponent<'a> {
    pub component: usize,
    pub dc: (usize, &'a [u8]),
    pub ac: (usize, &'a [u8]),
}

pub(super) struct Scan<'a> {
    pub members: SmallVec<[ScanComponent<'a>; 3]>,
    /// The coefficients that it holds, the lowest of their bits, and whether it only adds that bit.
    pub band: Range<usize>,
    pub shift: u32,
    pub refines: bool,
}

/// What only the segments before the first scan say.
#[derive(Default)]
struct Front<'a> {
    frame: Option<(u8, &'a [u8])>,
    quantisers: [Option<Block>; 4],
    jfif: bool,
    adobe_transform: Option<u8>,
}

const END_OF_IMAGE: u8 = 0xD9;
const START_OF_SCAN: u8 = 0xDA;

fn number(bytes: &[u8]) -> Option<usize> {
    Some(u16::from_be_bytes(*bytes.first_chunk()?).into())
}

/// Takes the next segment off `rest`, and returns its marker and its body.
fn next_segment<'a>(rest: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    // Some cameras leave stray bytes between segments, and give an empty one the length 0.
    *rest = &rest[rest.windows(2).position(|pair| pair[0] == 0xFF && !matches!(pair[1], 0 | 0xFF))?..];
    let marker = rest.split_off(..2)?[1];
    let length = if marker == END_OF_IMAGE { 0 } else { number(rest)?.max(2) };
    Some((marker, rest.split_off(..length)?.get(2..).unwrap_or_default()))
}

/// Each marker and body up to the first scan's, with what follows it.
fn front(file: &[u8]) -> impl Iterator<Item = (u8, &[u8], &[u8])> {
    let mut rest = file.get(2..).unwrap_or_default();
    std::iter::from_fn(move || {
        let (marker, body) = next_segment(&mut rest)?;
        Some((marker, body, if marker == START_OF_SCAN { std::mem::take(&mut rest) } else { rest }))
    })
}

/// Copies a JPEG without the stray bytes in its header, and tells whether it has Adobe's segment.
pub(crate) fn tidy(file: &[u8]) -> Option<(Vec<u8>, bool)> {
    let mut copy = vec![0xFF, 0xD8];
    let mut adobe = false;
    for (marker, body, rest) in front(file).filter(|(_, body, _)| !body.is_empty()) {
        copy.extend([0xFF, marker].iter().chain(&(body.len() as u16 + 2).to_be_bytes()).chain(body));
        adobe |= marker == 0xEE && body.starts_with(b"Adobe");
        if marker == START_OF_SCAN {
            copy.extend_from_slice(rest);
            return Some((copy, adobe));
        }
    }
    None
}

/// Counts the components in each scan's header. A whole file has each of its own there at least once.
pub(crate) fn scanned_components(file: &[u8]) -> usize {
    let Some((START_OF_SCAN, first, data)) = front(file).last() else { return 0 };
    let later = memchr::memmem::find_iter(data, &[0xFF, START_OF_SCAN]).filter_map(|at| data.get(at + 4));
    first.first().into_iter().chain(later).map(|&count| usize::from(count)).sum()
}

pub(crate) fn exif(file: &[u8]) -> Option<&[u8]> {
    front(file).find_map(|(marker, body, _)| body.strip_prefix(b"Exif\0\0").filter(|_| marker == 0xE1))
}

impl<'a> Jpeg<'a> {
    /// Gives `None` for any other kind of JPEG, and for a damaged header.
    pub fn parse(file: &'a [u8]) -> Option<Self> {
        let mut known = Front::default();
        let mut tables = Tables::default();
        for (marker, body, rest) in front(file) {
            match marker {
                0xC0..=0xC2 if known.frame.is_none() => known.frame = Some((marker, body)),
                START_OF_SCAN => return known.start(tables, body, rest),
                0xDB => known.define_quantisers(body)?,
                0xE0 if body.starts_with(b"JFIF\0") => known.jfif = true,
                0xEE if body.starts_with(b"Adobe") => known.adobe_transform = body.get(11).copied(),
                _ => tables.define(marker, body)?,
            }
        }
        None
    }

    /// A block takes a bit at least. This stops a small file from claiming much memory.
    pub(super) fn check_length(&self) -> Result<(), Damage> {
        if self.size.height * self.size.width / 512 > self.data.len() { Err(Damage::Short) } else { Ok(()) }
    }

    pub fn is_grey(&self) -> bool {
        self.components.len() == 1
    }

    /// A table that is not defined is empty.
    pub(super) fn scan(&self, tables: &Tables<'a>, header: &[u8]) -> Option<Scan<'a>> {
        let (&count, rest) = header.split_first()?;
        let (selected, &[first, last, bits]) = rest.split_last_chunk()?;
        let (selected, []) = selected.as_chunks::<2>() else { return None };
        let mut members = SmallVec::new();
        let mut components = self.components.iter().enumerate();
        for &[id, slots] in selected {
            let table = |class: usize, slot: u8| {
                Some((slot.into(), tables.huffman[class].get(usize::from(slot))?.unwrap_or_default()))
            };
            let (component, _) = components.find(|(_, component)| component.id == id)?;
            members.push(ScanComponent { component, dc: table(0, slots >> 4)?, ac: table(1, slots & 15)? });
        }
        let band = usize::from(first)..usize::from(last) + 1;
        let shift = u32::from(bits & 15);
        (count > 0 && selected.len() == usize::from(count)).then_some(Scan {
            members,
            band,
            shift,
            refines: bits >> 4 > 0,
        })
    }
}

impl<'a> Tables<'a> {
    /// Gives `None` for a segment that does not belong between scans.
    fn define(&mut self, marker: u8, mut body: &'a [u8]) -> Option<()> {
        match marker {
            0xC4 => {
                while let Some(&id) = body.split_off_first() {
                    let symbols: usize = body.get(..16)?.iter().map(|&count| usize::from(count)).sum();
                    let slot = self.huffman.get_mut(usize::from(id >> 4))?.get_mut(usize::from(id & 15))?;
                    *slot = Some(body.split_off(..16 + symbols)?);
                }
            }
            0xDD => self.restart_interval = number(body)?,
            0xDB | 0xE0..=0xEF | 0xFE => {}
            _ => return None,
        }
        Some(())
    }

    /// Reads on to the next scan's header, or to `Some(None)` at the end of the image.
    pub fn next_scan(&mut self, rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
        loop {
            match next_segment(rest)? {
                (START_OF_SCAN, header) => return Some(Some(header)),
                (END_OF_IMAGE, _) => return Some(None),
                (marker, body) => self.define(marker, body)?,
            }
        }
    }
}

impl<'a> Front<'a> {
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

    fn start(&self, tables: Tables<'a>, first_scan: &'a [u8], data: &'a [u8]) -> Option<Jpeg<'a>> {
        let (kind, frame) = self.frame?;
        let (&[8, h0, h1, w0, w1, count @ (1 | 3)], declared) = frame.split_first_chunk()? else { return None };
        let (declared, []) = declared.as_chunks::<3>() else { return None };
        let named_rgb = declared.iter().map(|component| &component[0]).eq(b"RGB");
        let is_rgb = count == 3 && !self.jfif && self.adobe_transform.map_or(named_rgb, |transform| transform == 0);
        if is_rgb || declared.len() != usize::from(count) {
            return None;
        }

        let mut components = SmallVec::new();
        for &[id, sampling, quantisers] in declared {
            // A lone component is coded block by block, whatever its sampling says.
            let [across, down] = if count == 1 { [1, 1] } else { [sampling >> 4, sampling & 15].map(usize::from) };
            if across.max(down) > 4 || !(1..=if components.is_empty() { 8 } else { 1 }).contains(&(across * down)) {
                return None;
            }
            components.push(Component {
                id,
                across,
                down,
                quantisers: (*self.quantisers.get(usize::from(quantisers))?)?,
            });
        }
        let size = Size { height: number(&[h0, h1])?, width: number(&[w0, w1])? };
        let jpeg = Jpeg { size, components, is_progressive: kind == 0xC2, tables, first_scan, data };
        let members = jpeg.scan(&jpeg.tables, first_scan)?.members;
        let whole = members.iter().filter(|member| !member.dc.1.is_empty() && !member.ac.1.is_empty());
        (jpeg.is_progressive || whole.count() == declared.len()).then_some(jpeg)
    }
}
