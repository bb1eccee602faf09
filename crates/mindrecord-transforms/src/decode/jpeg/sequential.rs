//! A JPEG that has all its coefficients in one scan.

use smallvec::SmallVec;

use super::coded::Coded;
use super::damage::Damage;
use super::header::{Component, Jpeg};
use super::huffman::{AcCode, Cached, Code, read_block};
use super::idct::Block;
use super::index::{Place, SPACING};
use super::samples::Canvas;
use crate::kernels::cpu::Cpu;
use crate::kernels::planes::Window;

#[derive(Default)]
pub(super) struct Sequential {
    dc: [Cached<Code>; 4],
    ac: [Cached<AcCode>; 4],
}

/// Which codes are read.
pub(super) enum Reading<'a> {
    /// All of them, perhaps to note the places for an index.
    Whole(Option<&'a mut Vec<Place>>),
    /// Those of the wanted units, each row of them from the nearest of these places.
    Indexed(&'a [Place]),
}

/// One of the blocks in a coded unit.
struct UnitBlock<'a> {
    number: usize,
    component: &'a Component,
    dc: &'a Code,
    ac: &'a AcCode,
    place: [usize; 2],
}

impl Sequential {
    /// Puts the `wanted` units on the canvas, and returns whether the file lacked a part.
    #[inline(always)]
    pub fn read(
        &mut self,
        cpu: Cpu,
        jpeg: &Jpeg<'_>,
        may_be_cut: bool,
        (wanted, mut reading): (&Window, Reading<'_>),
        coded: &mut Coded,
        canvas: &mut Canvas,
    ) -> Result<bool, Damage> {
        let members = jpeg.scan(&jpeg.tables, jpeg.first_scan).ok_or(Damage::Scan)?.members;
        for member in &members {
            self.dc[member.dc.0].define(member.dc.1, Code::new)?;
            self.ac[member.ac.0].define(member.ac.1, AcCode::new)?;
        }
        let mut slots = SmallVec::<[UnitBlock<'_>; 6]>::new();
        for (member, component) in members.iter().zip(&jpeg.components) {
            let number = member.component;
            let dc = self.dc[member.dc.0].get();
            let ac = self.ac[member.ac.0].get();
            let places = (0..component.down).flat_map(|row| (0..component.across).map(move |column| [row, column]));
            slots.extend(places.map(|place| UnitBlock { number, component, dc, ac, place }));
        }
        coded.load(&mut { jpeg.data });
        let slots = slots.as_slice();
        let luma = &jpeg.components[0];
        let mut units = coded.units(jpeg.tables.restart_interval, may_be_cut);
        let mut levels = [0; 3];
        let mut block = Block::ZERO;

        let width = jpeg.size.width.div_ceil(8 * luma.across);
        let rows = match reading {
            Reading::Whole(_) => 0..jpeg.size.height.div_ceil(8 * luma.down),
            Reading::Indexed(_) => wanted.rows.clone(),
        };
        let mut next = 0;
        for row in rows {
            let columns = if wanted.rows.contains(&row) { wanted.columns.clone() } else { 0..0 };
            let kept = row * width + columns.start..row * width + columns.end;
            let mut end = (row + 1) * width;
            if let Reading::Indexed(places) = reading {
                end = kept.end;
                let nearest = kept.start / SPACING;
                if let Some(place) = places.get(nearest).filter(|_| nearest * SPACING > next) {
                    next = nearest * SPACING;
                    units.jump(next, place.bit);
                    levels = place.levels;
                }
            }
            for unit in std::mem::replace(&mut next, end)..end {
                if units.begin() {
                    levels = [0; 3];
                }
                if let (Reading::Whole(Some(places)), 0) = (&mut reading, unit % SPACING) {
                    places.push(Place { bit: units.bits.bit() as u32, levels });
                }
                let mut outcome = Ok(());
                if kept.contains(&unit) {
                    let down = row - wanted.rows.start;
                    let across = unit - kept.start;
                    for &UnitBlock { number, component, dc, ac, place } in slots {
                        if !units.is_dry {
                            outcome = outcome.and(read_block::<true>(
                                &mut units.bits,
                                dc,
                                ac,
                                &mut levels[number],
                                &mut block,
                            ));
                        }
                        let place = [down * component.down + place[0], across * component.across + place[1]];
                        canvas.put(cpu, number, place, &block, &component.quantisers);
                        block = Block::ZERO;
                    }
                } else if !units.is_dry {
                    for &UnitBlock { number, dc, ac, .. } in slots {
                        outcome =
                            outcome.and(read_block::<false>(&mut units.bits, dc, ac, &mut levels[number], &mut block));
                    }
                }
                units.finish(outcome)?;
            }
        }
        Ok(units.is_patched)
    }
}
