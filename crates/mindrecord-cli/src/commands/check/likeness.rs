//! Whether two photos are the same but for size or encoding. A coarse sketch of each finds the likely pairs, and
//! those are read again and compared closely.
//!
//! The limits are in levels of 0 to 255. They lie between what resizing and compressing did to real photos and scans,
//! and the differences of the most similar pictures that are not the same. `bench/jobs_check.py` measures them.

use std::cell::RefCell;

use mindrecord_transforms::{CellReader, ImageFormat, ImageInfo, Orientation};

/// The cells of a sketch, each way.
pub const SIDE: usize = 16;
/// The most cells each way in a close comparison. A cell has four pixels each way or more, if the images have that
/// many.
const CLOSE_SIDE: usize = 192;
/// The root of the mean square by which sketches, and close grids, may differ.
const SKETCH_LIMIT: u32 = 7;
const CLOSE_LIMIT: f32 = 4.3;
/// How much of the mean step from one cell to the next that difference may be. This tells dark or faint images apart.
const SHARE_OF_DETAIL: f32 = 0.65;
/// A single cell may differ by this much, and by a share of the contrast around it. That share is larger between
/// sizes, since edges move with resizing.
const CELL_LIMIT: f32 = 15.0;
const SHARE_OF_CONTRAST: f32 = 0.2;
const SHARE_OF_CONTRAST_RESIZED: f32 = 0.42;

thread_local! {
    /// It keeps its buffers from one image to the next.
    static READER: RefCell<CellReader> = RefCell::default();
}

pub struct Sketch {
    pub luma: [u8; SIDE * SIDE],
    info: ImageInfo,
    /// Whether it is turned as its EXIF tag says.
    is_turned: bool,
}

/// The cells of a square grid as a viewer shows them.
fn turned(cells: &[[f32; 3]], side: usize, orientation: Orientation) -> Vec<[f32; 3]> {
    let mut upright = cells.to_vec();
    for (at, &cell) in cells.iter().enumerate() {
        let [x, y] = orientation.turn([at % side, at / side].map(|place| place as f64 + 0.5), [side as f64; 2]);
        upright[y as usize * side + x as usize] = cell;
    }
    upright
}

fn root_mean_square(values: impl Iterator<Item = f32>) -> f32 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value * value, count + 1.0));
    f32::sqrt(sum / count)
}

impl Sketch {
    /// A photo with an orientation has two, since a copy may have been turned or may have lost the tag. An image of one
    /// shade has none, since it is like too many.
    pub fn of(file: &[u8]) -> Result<Vec<Self>, String> {
        let (info, cells) =
            READER.with_borrow_mut(|reader| reader.read(file, SIDE)).map_err(|cause| cause.to_string())?;
        let sketch = |cells: &[[f32; 3]], is_turned| Self {
            luma: std::array::from_fn(|at| cells[at][0].round() as u8),
            info,
            is_turned,
        };
        let mut sketches = vec![sketch(&cells, false)];
        if info.orientation != Orientation::AS_STORED {
            sketches.push(sketch(&turned(&cells, SIDE, info.orientation), true));
        }
        sketches.retain(|sketch| sketch.luma.iter().any(|level| level.abs_diff(sketch.luma[0]) > 2));
        Ok(sketches)
    }

    pub fn pixels(&self) -> u32 {
        (self.info.width * self.info.height) as u32
    }

    /// The sum of the squared differences, if the two may be the same photo.
    pub fn distance(&self, other: &Self) -> Option<u32> {
        let squares = self.luma.iter().zip(&other.luma).map(|(a, b)| u32::from(a.abs_diff(*b)).pow(2));
        Some(squares.sum()).filter(|&sum| sum <= SKETCH_LIMIT.pow(2) * (SIDE * SIDE) as u32)
    }

    fn grid(&self, file: &[u8], side: usize) -> Option<Vec<[f32; 3]>> {
        let cells = READER.with_borrow_mut(|reader| reader.read(file, side)).ok()?.1;
        Some(if self.is_turned { turned(&cells, side, self.info.orientation) } else { cells })
    }
}

/// Compares two files closely.
pub fn are_alike(sketches: [&Sketch; 2], files: [&[u8]; 2]) -> bool {
    let [one, other] = sketches.map(|sketch| sketch.info);
    let shortest = one.width.min(one.height).min(other.width).min(other.height);
    let side = (shortest / 4).clamp(SIDE, CLOSE_SIDE);
    let [Some(first), Some(second)] = [0, 1].map(|at| sketches[at].grid(files[at], side)) else { return false };
    let difference = |at: usize, plane: usize| first[at][plane] - second[at][plane];
    let cells = || 0..side * side;

    let is_same_size = [one.width, one.height] == [other.width, other.height];

    // Neither a size nor an encoding explains any difference between these.
    let is_lossless = |info: ImageInfo| matches!(info.format, ImageFormat::Png | ImageFormat::Bmp);
    if is_lossless(one) && is_lossless(other) && is_same_size {
        return cells().all(|at| (0..3).all(|plane| difference(at, plane).abs() < 2.0));
    }

    let mean = |at: usize| (first[at][0] + second[at][0]) / 2.0;
    let across = cells().filter(|at| at % side > 0).map(|at| mean(at) - mean(at - 1));
    let detail = root_mean_square(across.chain((side..side * side).map(|at| mean(at) - mean(at - side))));
    let around = |place: usize| place.saturating_sub(1)..(place + 2).min(side);
    let contrast = |at: usize| {
        let levels = around(at / side).flat_map(|y| around(at % side).map(move |x| mean(y * side + x)));
        let (least, most) =
            levels.fold((f32::MAX, f32::MIN), |(least, most), level| (least.min(level), most.max(level)));
        most - least
    };
    let share = if is_same_size { SHARE_OF_CONTRAST } else { SHARE_OF_CONTRAST_RESIZED };
    let is_near = |at: usize, level: f32| level <= CELL_LIMIT || level <= CELL_LIMIT + share * contrast(at);
    // Files keep colour at a lower resolution, which shows in small ones.
    let colour = root_mean_square(cells().flat_map(|at| [difference(at, 1), difference(at, 2)]));
    root_mean_square(cells().map(|at| difference(at, 0))) <= CLOSE_LIMIT.min(SHARE_OF_DETAIL * (detail + 1.0))
        && colour <= 5.0 + 128.0 / shortest as f32
        && cells().all(|at| is_near(at, difference(at, 0).abs()))
}
