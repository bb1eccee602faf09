//! A JPEG whose scans each add some coefficients, or a bit of them.
//!
//! To read a scan it is enough to know which coefficients are not zero. Only the wanted blocks keep their values.

use super::coded::{Coded, Units};
use super::damage::Damage;
use super::header::{Jpeg, Scan};
use super::huffman::{Bits, Cached, Code};
use super::idct::{Block, POSITIONS};
use super::samples::Canvas;
use crate::kernels::cpu::Cpu;
use crate::kernels::planes::Window;

/// Encoders write about ten. Each takes time for every block, however short it is.
const MAX_SCANS: usize = 100;

/// The blocks of one component.
#[derive(Default)]
struct Layer {
    /// The blocks that hold pixels.
    rows: usize,
    columns: usize,
    /// For each of those, a bit for each coefficient that is not zero.
    present: Vec<u64>,
    wanted: Window,
    blocks: Vec<Block>,
    /// A bit for each coefficient that a scan has completed.
    complete: u64,
}

impl Layer {
    #[inline(always)]
    fn slot(&self, row: usize, column: usize) -> Option<usize> {
        let Window { rows, columns } = &self.wanted;
        (rows.contains(&row) && columns.contains(&column))
            .then(|| (row - rows.start) * columns.len() + column - columns.start)
    }
}

#[derive(Default)]
pub(super) struct Progressive {
    codes: [Cached<Code>; 3],
    layers: [Layer; 3],
}

/// The bits of the coefficients from `start` up to `end`, which is at least 1.
#[inline(always)]
fn span(start: usize, end: usize) -> u64 {
    u64::MAX << start & u64::MAX >> (64 - end)
}

impl Progressive {
    /// Puts the `wanted` units on the canvas, and returns whether the file lacked a part.
    #[inline(always)]
    pub fn read(
        &mut self,
        cpu: Cpu,
        jpeg: &Jpeg<'_>,
        may_be_cut: bool,
        wanted: &Window,
        coded: &mut Coded,
        canvas: &mut Canvas,
    ) -> Result<bool, Damage> {
        self.prepare(jpeg, wanted);
        let mut tables = jpeg.tables.clone();
        let mut rest = jpeg.data;
        let mut is_patched = false;
        let mut next = Some(Some(jpeg.first_scan));
        let mut count = 0;
        while let Some(Some(header)) = next {
            let is_valid = |Scan { members, band, shift, .. }: &Scan<'_>| {
                (*band == (0..1) || (0 < band.start && band.start < band.end && band.end <= 64 && members.len() == 1))
                    && *shift < 14
            };
            let scan =
                jpeg.scan(&tables, header).filter(|scan| is_valid(scan) && count < MAX_SCANS).ok_or(Damage::Scan)?;
            for member in &scan.members {
                if scan.band.start > 0 || !scan.refines {
                    self.codes[member.component]
                        .define(if scan.band.start > 0 { member.ac.1 } else { member.dc.1 }, Code::new)?;
                }
                self.layers[member.component].complete |=
                    if scan.shift == 0 { span(scan.band.start, scan.band.end) } else { 0 };
            }
            coded.load(&mut rest);
            let units = coded.units(tables.restart_interval, may_be_cut);
            is_patched |=
                if scan.band.start == 0 { self.read_levels(jpeg, &scan, units) } else { self.read_band(&scan, units) }?;
            next = tables.next_scan(&mut rest);
            count += 1;
        }
        let layers = self.layers.iter().zip(&jpeg.components);
        let is_cut = next.is_none() && layers.clone().any(|(layer, _)| layer.complete != u64::MAX);
        if is_cut && !may_be_cut {
            return Err(Damage::Short);
        }
        for (number, (layer, component)) in layers.enumerate() {
            for (row, blocks) in layer.blocks.chunks_exact(layer.wanted.columns.len()).enumerate() {
                for (column, block) in blocks.iter().enumerate() {
                    canvas.put(cpu, number, [row, column], block, &component.quantisers);
                }
            }
        }
        Ok(is_patched || is_cut)
    }

    fn prepare(&mut self, jpeg: &Jpeg<'_>, Window { rows, columns }: &Window) {
        let luma = &jpeg.components[0];
        for (layer, component) in self.layers.iter_mut().zip(&jpeg.components) {
            let across = component.across;
            let down = component.down;
            layer.rows = (jpeg.size.height * down).div_ceil(8 * luma.down);
            layer.columns = (jpeg.size.width * across).div_ceil(8 * luma.across);
            layer.wanted = Window {
                rows: rows.start * down..rows.end * down,
                columns: columns.start * across..columns.end * across,
            };
            layer.present.clear();
            layer.present.resize(layer.rows * layer.columns, 0);
            layer.blocks.clear();
            layer.blocks.resize(layer.wanted.rows.len() * layer.wanted.columns.len(), Block::ZERO);
            layer.complete = 0;
        }
    }

    /// A scan of each block's first coefficient. With one component, each block is a unit.
    #[inline(always)]
    fn read_levels(&mut self, jpeg: &Jpeg<'_>, scan: &Scan<'_>, mut units: Units<'_>) -> Result<bool, Damage> {
        let luma = &jpeg.components[0];
        let first = &self.layers[scan.members[0].component];
        let is_alone = scan.members.len() == 1;
        let mut levels = [0i16; 3];
        let (rows, columns) = match is_alone {
            true => (first.rows, first.columns),
            false => (jpeg.size.height.div_ceil(8 * luma.down), jpeg.size.width.div_ceil(8 * luma.across)),
        };
        for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
            if units.begin() {
                levels = [0; 3];
            }
            let mut outcome = Ok(());
            for number in scan.members.iter().map(|member| member.component).filter(|_| !units.is_dry) {
                let component = &jpeg.components[number];
                let layer = &mut self.layers[number];
                let level = &mut levels[number];
                let (down, across) = if is_alone { (1, 1) } else { (component.down, component.across) };
                for y in row * down..(row + 1) * down {
                    for x in column * across..(column + 1) * across {
                        if scan.refines {
                            units.bits.refill();
                            *level = (units.bits.take(1) >> 63) as i16;
                        } else if let Ok(size @ ..16) = units.bits.symbol(self.codes[number].get()) {
                            *level = level.wrapping_add(units.bits.take_number(size.into()));
                        } else {
                            outcome = Err(Damage::Code);
                        }
                        if let Some(slot) = layer.slot(y, x) {
                            layer.blocks[slot].0[0] |= *level << scan.shift;
                        }
                    }
                }
            }
            units.finish(outcome)?;
        }
        Ok(units.is_patched)
    }

    /// A scan of some higher coefficients of one component.
    #[inline(always)]
    fn read_band(&mut self, scan: &Scan<'_>, mut units: Units<'_>) -> Result<bool, Damage> {
        let number = scan.members[0].component;
        let layer = &mut self.layers[number];
        let mut unwanted = Block::ZERO;
        let mut band = Band {
            code: self.codes[number].get(),
            start: scan.band.start,
            end: scan.band.end,
            shift: scan.shift,
            ended: 0,
        };
        for row in 0..layer.rows {
            for column in 0..layer.columns {
                if units.begin() {
                    band.ended = 0;
                }
                let slot = layer.slot(row, column);
                let present = &mut layer.present[row * layer.columns + column];
                let bits = &mut units.bits;
                let outcome = match slot {
                    _ if units.is_dry => Ok(()),
                    _ if !scan.refines => {
                        band.begin(bits, present, slot.map_or(&mut unwanted, |slot| &mut layer.blocks[slot]))
                    }
                    Some(slot) => band.refine::<true>(bits, present, &mut layer.blocks[slot]),
                    None => band.refine::<false>(bits, present, &mut unwanted),
                };
                units.finish(outcome)?;
            }
        }
        Ok(units.is_patched)
    }
}

struct Band<'a> {
    code: &'a Code,
    start: usize,
    end: usize,
    shift: u32,
    /// The blocks, from this one on, that get no new coefficient.
    ended: u64,
}

#[inline(always)]
fn coefficient(block: &mut Block, place: usize) -> &mut i16 {
    &mut block.0[usize::from(POSITIONS[place & 63] & 63)]
}

impl Band<'_> {
    #[inline(always)]
    fn read_end(&mut self, bits: &mut Bits<'_>, size: u32) {
        self.ended = (1 << size) + (bits.take(size) >> 1 >> (63 - size));
    }

    #[inline(always)]
    fn begin(&mut self, bits: &mut Bits<'_>, present: &mut u64, block: &mut Block) -> Result<(), Damage> {
        let mut place = if self.ended == 0 { self.start } else { self.end };
        while place < self.end {
            let symbol = bits.symbol(self.code)?;
            place += usize::from(symbol >> 4);
            if symbol & 15 != 0 {
                if place > 63 {
                    return Err(Damage::Code);
                }
                *coefficient(block, place) = bits.take_number((symbol & 15).into()) << self.shift;
                *present |= 1 << place;
            } else if symbol < 0xF0 {
                self.read_end(bits, (symbol >> 4).into());
                break;
            }
            place += 1;
        }
        self.ended = self.ended.saturating_sub(1);
        Ok(())
    }

    /// Each symbol passes some zeros, and the coefficients among them each have a bit that follows it.
    #[inline(always)]
    fn refine<const KEEP: bool>(
        &mut self,
        bits: &mut Bits<'_>,
        present: &mut u64,
        block: &mut Block,
    ) -> Result<(), Damage> {
        let all = span(self.start, self.end);
        let mut known = all & *present;
        let mut zeros = all & !*present;
        while self.ended == 0 && known | zeros != 0 {
            let symbol = bits.symbol(self.code)?;
            if symbol & 15 == 0 && symbol < 0xF0 {
                self.read_end(bits, (symbol >> 4).into());
                break;
            }
            let is_new = symbol & 15 != 0;
            let is_positive = bits.take(is_new.into()) >> 63 == 1;
            // Most runs are short, and these steps need no branch.
            zeros &= zeros.wrapping_sub((symbol >= 0x10).into());
            zeros &= zeros.wrapping_sub((symbol >= 0x20).into());
            zeros &= zeros.wrapping_sub((symbol >= 0x30).into());
            (3..symbol >> 4).for_each(|_| zeros &= zeros.wrapping_sub(1));
            let passed = zeros ^ zeros.wrapping_sub(1);
            self.correct::<KEEP>(bits, known & passed, block);
            if is_new {
                if zeros == 0 {
                    return Err(Damage::Code);
                } else if KEEP {
                    *coefficient(block, zeros.trailing_zeros() as usize) =
                        if is_positive { 1 } else { -1 } << self.shift;
                }
                *present |= zeros & passed;
            }
            known &= !passed;
            zeros &= !passed;
        }
        self.correct::<KEEP>(bits, known, block);
        self.ended = self.ended.saturating_sub(1);
        Ok(())
    }

    /// Reads a bit for each of these coefficients. One that is set moves it away from zero.
    #[inline(always)]
    fn correct<const KEEP: bool>(&self, bits: &mut Bits<'_>, mut places: u64, block: &mut Block) {
        let mut count = places.count_ones();
        loop {
            let taken = count.min(24);
            bits.refill();
            let mut word = bits.take(taken);
            while KEEP && word & !(u64::MAX >> taken) != 0 {
                let value = coefficient(block, places.trailing_zeros() as usize);
                *value = value.wrapping_add((value.signum() << self.shift) * (word >> 63) as i16);
                word = (word & !(u64::MAX >> taken)) << 1;
                places = places & places.wrapping_sub(1);
            }
            count -= taken;
            if count == 0 {
                return;
            }
            (count..places.count_ones()).for_each(|_| places &= places - 1);
        }
    }
}
