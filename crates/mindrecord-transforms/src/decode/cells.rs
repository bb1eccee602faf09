//! An image as the mean colours of a grid's cells, by which images of any size and format can be compared.

use super::jpeg::{self, BlockMeans};
use super::{Codec, Decoder, Encoded, INSPECTING, ImageInfo};
use crate::Cause;
use crate::kernels::cpu::Cpu;
use crate::kernels::planes::{Planes, Size};

/// With cells of this many pixels each way, the means of a JPEG's blocks do for its pixels.
const LEAST_CELL_FOR_BLOCKS: usize = 16;

/// Reads image files as grids. It keeps its memory from one to the next.
#[derive(Default)]
pub struct CellReader {
    decoder: Decoder,
    means: BlockMeans,
    planes: Planes,
}

impl CellReader {
    /// The luma and the two chromas of `side` by `side` cells, row by row as the image is stored, from 0 to 255.
    /// It succeeds just when [`check_image`](super::check_image) does.
    pub fn read(&mut self, bytes: &[u8], side: usize) -> Result<(ImageInfo, Vec<[f32; 3]>), Cause> {
        let cpu = Cpu::detect();
        let file = Encoded::open(bytes, &INSPECTING)?;
        let Size { height, width } = file.size;
        let info = ImageInfo { format: file.format, width, height, orientation: file.orientation };
        let Self { decoder, means, planes } = self;
        if let Codec::Jpeg(jpeg) = &file.codec
            && !jpeg.is_progressive
            && height.min(width) >= side * LEAST_CELL_FOR_BLOCKS
        {
            let read = cpu.run(
                #[inline(always)]
                || means.read(jpeg, planes),
            );
            read.map_err(jpeg::Damage::into_cause)?;
            return Ok((info, average(planes, [height as f32 / 8.0, width as f32 / 8.0], side)));
        }
        let whole = file.size.whole();
        decoder.decode(cpu, file, &whole, planes)?;
        let to_ycbcr = |[red, green, blue]: [f32; 3]| {
            let luma = 0.299 * red + 0.587 * green + 0.114 * blue;
            [luma, 128.0 + 0.564 * (blue - luma), 128.0 + 0.713 * (red - luma)]
        };
        Ok((info, average(planes, [height as f32, width as f32], side).into_iter().map(to_ycbcr).collect()))
    }
}

/// The samples in a cell along one axis, each with its share of the cell.
fn shares(cell: usize, side: usize, length: f32) -> impl Iterator<Item = (usize, f32)> {
    let start = cell as f64 * f64::from(length) / side as f64;
    let end = (cell + 1) as f64 * f64::from(length) / side as f64;
    let share = move |at: usize| (end.min(at as f64 + 1.0) - start.max(at as f64)) / (end - start);
    (start as usize..end.ceil() as usize).map(move |at| (at, share(at) as f32))
}

/// The mean of each cell. The image reaches to `height` and `width` in the planes, which may be within a sample.
fn average(planes: &Planes, [height, width]: [f32; 2], side: usize) -> Vec<[f32; 3]> {
    let columns: Vec<Vec<_>> = (0..side).map(|column| shares(column, side, width).collect()).collect();
    let mut cells = vec![[0.0; 3]; side * side];
    let mut sums = vec![0.0; planes.size().width];
    for (row, cells) in cells.chunks_exact_mut(side).enumerate() {
        for plane in 0..3 {
            sums.fill(0.0);
            for (y, share) in shares(row, side, height) {
                let samples = planes.row::<u8>(plane, y);
                sums.iter_mut().zip(samples).for_each(|(sum, &sample)| *sum += share * f32::from(sample));
            }
            for (cell, shares) in cells.iter_mut().zip(&columns) {
                cell[plane] = shares.iter().map(|&(x, share)| share * sums[x]).sum();
            }
        }
    }
    cells
}

#[cfg(test)]
mod tests {
    use jpeg_encoder::{ColorType, Encoder, SamplingFactor};

    use super::*;

    #[test]
    fn the_means_of_blocks_give_the_cells_that_pixels_do() {
        let [width, height] = [301, 277];
        let pixel = |at: usize| [at % width * 255 / width, at / width * 255 / height, 90].map(|level| level as u8);
        let pixels: Vec<u8> = (0..width * height).flat_map(pixel).collect();
        for sampling in [SamplingFactor::F_1_1, SamplingFactor::F_2_1, SamplingFactor::F_2_2] {
            let [quick, whole] = [false, true].map(|is_progressive| {
                let mut file = Vec::new();
                let mut encoder = Encoder::new(&mut file, 90);
                encoder.set_sampling_factor(sampling);
                encoder.set_progressive(is_progressive);
                encoder.encode(&pixels, width as u16, height as u16, ColorType::Rgb).unwrap();
                assert!(CellReader::default().read(&file[..file.len() / 2], 16).is_err());
                CellReader::default().read(&file, 16).unwrap().1
            });
            let errors = quick.as_flattened().iter().zip(whole.as_flattened()).map(|(a, b)| (a - b).abs());
            assert!(errors.fold(0.0, f32::max) < 3.0, "{sampling:?}");
        }
    }
}
