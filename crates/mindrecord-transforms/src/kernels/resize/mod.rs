//! Resizing, with the pixels of OpenCV or Pillow. Any window of the result can be computed alone.

mod filter;
mod linear;
mod taps;

use std::ops::Range;

use mindrecord::DType;

use self::filter::Filter;
use self::linear::Linear;
use self::taps::Axis;
use super::cpu::Cpu;
use super::planes::{Planes, Size, Window, with_size};
use crate::{Cause, Interpolation};

/// Positions are computed in single precision, which is good to a small part of a pixel up to this length.
const MAX_SIDE: usize = 1 << 20;

/// Refuses what cannot be resized.
pub(crate) fn check(method: Interpolation, dtype: DType, from: Size, to: Size) -> Result<(), Cause> {
    use DType::*;
    let (fits, types) = match method {
        Interpolation::Nearest => (true, ""),
        Interpolation::PilCubic => (dtype == UInt8, "uint8"),
        _ => (
            matches!(dtype, Bool | UInt8 | UInt16 | Int16 | Float32 | Float64),
            "uint8, uint16, int16, float32 or float64",
        ),
    };
    let longest = from.height.max(from.width).max(to.height).max(to.width);
    if !fits {
        Err(format!("{method:?} interpolation needs {types} but got {dtype}; put TypeCast first").into())
    } else if longest > MAX_SIDE {
        Err(format!("a side of {longest} pixels is past the limit of {MAX_SIDE}").into())
    } else {
        Ok(())
    }
}

/// The part of the input that holds all that `window` of the result is made of.
pub(crate) fn needs(method: Interpolation, from: Size, to: Size, window: &Window) -> Window {
    let axis = |wanted: &Range<usize>, from: usize, to: usize| {
        let margin = match method {
            Interpolation::Nearest | Interpolation::Linear | Interpolation::Area => 2,
            Interpolation::Cubic => 3,
            Interpolation::PilCubic => 2 * from.div_ceil(to) + 1,
        };
        (wanted.start * from / to).saturating_sub(margin)..((wanted.end * from).div_ceil(to) + margin).min(from)
    };
    Window { rows: axis(&window.rows, from.height, to.height), columns: axis(&window.columns, from.width, to.width) }
}

#[derive(Default)]
pub(crate) struct Resizer {
    linear: Linear,
    filter: Filter,
    nearest: Vec<usize>,
}

impl Resizer {
    /// Makes a window of the result from the part that it [`needs`], for an image of this type and number of channels.
    pub fn resize(
        &mut self,
        cpu: Cpu,
        method: Interpolation,
        (dtype, channels): (DType, usize),
        (from, to, window): (Size, Size, &Window),
        input: &Planes,
        output: &mut Planes,
    ) {
        let have = needs(method, from, to, window);
        let rows = Axis { from: from.height, to: to.height, wanted: window.rows.clone(), first: have.rows.start };
        let columns =
            Axis { from: from.width, to: to.width, wanted: window.columns.clone(), first: have.columns.start };
        output.reset(dtype, input.count(), window.size());

        // OpenCV halves an image by its area method, which rounds differently for some numbers of channels.
        let halves = (from.height, from.width) == (2 * to.height, 2 * to.width);
        let same_rounding = dtype.size() == 1 && matches!(channels, 1 | 3 | 4);
        let method =
            if method == Interpolation::Linear && halves && !same_rounding { Interpolation::Area } else { method };
        // Unless both axes shrink, OpenCV's area method is a linear one with other weights.
        let boxed = method == Interpolation::Area;
        let averages = boxed && to.height <= from.height && to.width <= from.width;
        match method {
            Interpolation::Nearest => self.nearest(dtype, &rows, &columns, input, output),
            Interpolation::Linear | Interpolation::Area if !averages && dtype.size() == 1 => {
                self.linear.resize(cpu, boxed, &rows, &columns, input, output);
            }
            _ => {
                self.filter.prepare(method, averages, (dtype, channels), &rows, &columns);
                self.filter.resize(cpu, dtype, input, output);
            }
        }
    }

    fn nearest(&mut self, dtype: DType, rows: &Axis, columns: &Axis, input: &Planes, output: &mut Planes) {
        self.nearest.clear();
        self.nearest.extend(columns.wanted.clone().map(|x| columns.nearest(x)));
        with_size!(dtype.size(), T => for plane in 0..input.count() {
            for (index, y) in rows.wanted.clone().enumerate() {
                let row = input.row::<T>(plane, rows.nearest(y));
                output.row_mut(plane, index).iter_mut().zip(&self.nearest).for_each(|(slot, &x)| *slot = row[x]);
            }
        });
    }
}
