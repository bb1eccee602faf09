//! The mean of each block of a JPEG, which is its first coefficient and so needs no inverse DCT.

use mindrecord::DType;
use smallvec::SmallVec;

use super::coded::Coded;
use super::damage::Damage;
use super::header::Jpeg;
use super::huffman::{AcCode, Cached, Code, read_block};
use super::idct::Block;
use crate::kernels::planes::{Planes, Size};

#[derive(Default)]
pub(crate) struct BlockMeans {
    coded: Coded,
    dc: [Cached<Code>; 4],
    ac: [Cached<AcCode>; 4],
}

impl BlockMeans {
    /// Fills a plane each of luma and the two chromas, with a sample for each square of 8 pixels. The file must not be
    /// progressive. It is refused just when decoding would refuse it.
    #[inline(always)]
    pub fn read(&mut self, jpeg: &Jpeg<'_>, planes: &mut Planes) -> Result<(), Damage> {
        jpeg.check_length()?;
        let members = jpeg.scan(&jpeg.tables, jpeg.first_scan).ok_or(Damage::Scan)?.members;
        for member in &members {
            self.dc[member.dc.0].define(member.dc.1, Code::new)?;
            self.ac[member.ac.0].define(member.ac.1, AcCode::new)?;
        }
        let codes = members.iter().map(|member| (self.dc[member.dc.0].get(), self.ac[member.ac.0].get()));
        let codes: SmallVec<[_; 3]> = codes.collect();
        let luma = &jpeg.components[0];
        let rows = jpeg.size.height.div_ceil(8 * luma.down);
        let columns = jpeg.size.width.div_ceil(8 * luma.across);
        planes.reset(DType::UInt8, 3, Size { height: rows * luma.down, width: columns * luma.across });
        (0..3).for_each(|plane| planes.plane_mut::<u8>(plane).fill(128));

        self.coded.load(&mut { jpeg.data });
        let mut units = self.coded.units(jpeg.tables.restart_interval, false);
        let mut levels = [0; 3];
        let mut unused = Block::ZERO;
        for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
            if units.begin() {
                levels = [0; 3];
            }
            let mut outcome = Ok(());
            for (plane, (component, (dc, ac))) in jpeg.components.iter().zip(&codes).enumerate() {
                let level = &mut levels[plane];
                for y in 0..luma.down {
                    for x in 0..luma.across {
                        // A chroma has one block for the whole unit.
                        if !units.is_dry && y < component.down && x < component.across {
                            outcome = outcome.and(read_block::<false>(&mut units.bits, dc, ac, level, &mut unused));
                        }
                        let mean = 128 + ((i32::from(*level) * i32::from(component.quantisers.0[0]) + 4) >> 3);
                        let samples = planes.row_mut::<u8>(plane, row * luma.down + y);
                        samples[column * luma.across + x] = mean.clamp(0, 255) as u8;
                    }
                }
            }
            units.finish(outcome)?;
        }
        Ok(())
    }
}
