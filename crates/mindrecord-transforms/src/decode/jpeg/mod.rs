//! A decoder for the usual kinds of JPEG that computes only a window of the image, with libjpeg-turbo's pixels.
//!
//! It reads the codes of every block, so a file is accepted or refused whatever the window. Outside the window it
//! keeps no coefficient, and leaves out the inverse DCT, upsampling and colour conversion. With the [`JpegIndex`] of an
//! earlier reading, which has vouched for the file, it reads only the codes around the window.

mod coded;
mod color;
mod damage;
mod header;
mod huffman;
mod idct;
mod index;
mod means;
mod progressive;
mod samples;
mod sequential;

use self::coded::Coded;
pub(crate) use self::damage::Damage;
pub(crate) use self::header::{Jpeg, exif, scanned_components, tidy};
pub use self::index::{Indexing, JpegIndex};
pub(crate) use self::means::BlockMeans;
use self::progressive::Progressive;
use self::samples::Canvas;
use self::sequential::{Reading, Sequential};
use crate::kernels::cpu::Cpu;
use crate::kernels::planes::{Planes, Window};

#[derive(Default)]
pub(crate) struct Decoder {
    coded: Coded,
    sequential: Sequential,
    progressive: Progressive,
    canvas: Canvas,
    places: Vec<index::Place>,
    pub indexing: Indexing,
}

impl Decoder {
    /// Decodes a window into red, green and blue planes, and returns whether the file lacked a part.
    pub fn decode(
        &mut self,
        cpu: Cpu,
        file: &[u8],
        jpeg: &Jpeg<'_>,
        may_be_cut: bool,
        window: &Window,
        rgb: &mut Planes,
    ) -> Result<bool, Damage> {
        if !may_be_cut {
            jpeg.check_length()?;
        }
        let Self { coded, sequential, progressive, canvas, places, indexing } = self;
        let units = canvas.prepare(jpeg, window);
        places.clear();
        let pays = *window != jpeg.size.whole() && file.len() < (u32::MAX / 16) as usize;
        let reading = match indexing.known_for(file) {
            Some(index) => Reading::Indexed(&index.places),
            None => Reading::Whole((pays && matches!(indexing, Indexing::Wanted)).then_some(&mut *places)),
        };
        let is_patched = cpu.run(
            #[inline(always)]
            || match jpeg.is_progressive {
                true => progressive.read(cpu, jpeg, may_be_cut, &units, coded, canvas),
                false => sequential.read(cpu, jpeg, may_be_cut, (&units, reading), coded, canvas),
            },
        )?;
        if !places.is_empty() && !is_patched && !coded.is_misnumbered {
            *indexing = Indexing::made(file, places);
        }
        canvas.finish(cpu, jpeg, window, rgb);
        Ok(is_patched)
    }
}
