//! Borders.

use std::ops::Range;

use bytemuck::Pod;
use mindrecord::{DType, with_element};

use super::planes::{Planes, Size, Window};
use super::scalar::Scalar;
use crate::Border;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Padding {
    pub top: usize,
    pub left: usize,
    pub fill: [u8; 3],
    pub border: Border,
}

impl Padding {
    /// The place that `position` copies, on an axis of `length` that gets `before` more at its start.
    #[inline]
    fn source(&self, position: usize, before: usize, length: usize) -> Option<usize> {
        if let Some(inside) = position.checked_sub(before).filter(|&inside| inside < length) {
            return Some(inside);
        }
        let position = position as i64 - before as i64;
        let length = length as i64;
        let folded = |period: i64, back: i64| {
            let phase = position.rem_euclid(period.max(1));
            Some(if phase < length { phase } else { back - phase } as usize)
        };
        match self.border {
            Border::Constant => None,
            Border::Edge => Some(position.clamp(0, length - 1) as usize),
            Border::Reflect => folded(2 * length - 2, 2 * length - 2),
            Border::Symmetric => folded(2 * length, 2 * length - 1),
        }
    }

    /// The part of an image of size `from` that `window` of the result is made of. It is never empty.
    pub fn needs(&self, from: Size, window: &Window) -> Window {
        let axis = |wanted: &Range<usize>, before: usize, length: usize| match self.border {
            Border::Reflect | Border::Symmetric => 0..length,
            Border::Constant | Border::Edge => {
                let nearest = |position: usize| position.saturating_sub(before).min(length - 1);
                nearest(wanted.start)..nearest(wanted.end - 1) + 1
            }
        };
        Window {
            rows: axis(&window.rows, self.top, from.height),
            columns: axis(&window.columns, self.left, from.width),
        }
    }

    /// Makes `window` of the result from the part that it [`needs`](Self::needs).
    pub fn apply(
        &self,
        dtype: DType,
        channels: usize,
        from: Size,
        window: &Window,
        input: &Planes,
        output: &mut Planes,
    ) {
        output.reset(dtype, input.count(), window.size());
        with_element!(dtype, T => {
            let fill = self.fill.map(|value| T::cast(if dtype == DType::Bool { value.min(1) } else { value }));
            self.copy(|plane| fill[(plane % channels).min(2)], from, window, input, output);
        });
    }

    fn copy<T: Pod>(
        &self,
        fill: impl Fn(usize) -> T,
        from: Size,
        window: &Window,
        input: &Planes,
        output: &mut Planes,
    ) {
        let have = self.needs(from, window);
        let Range { start, end } = window.columns.clone();
        let inside = self.left.clamp(start, end)..(self.left + from.width).clamp(start, end);
        let constant = self.border == Border::Constant;
        for plane in 0..input.count() {
            let pixels = output.plane_mut(plane);
            if constant {
                pixels.fill(fill(plane));
            }
            for (target, y) in pixels.chunks_exact_mut(end - start).zip(window.rows.clone()) {
                let Some(y) = self.source(y, self.top, from.height) else { continue };
                let row = input.row(plane, y - have.rows.start);
                if !inside.is_empty() {
                    let pixels = &row[inside.start - self.left - have.columns.start..][..inside.len()];
                    target[inside.start - start..inside.end - start].copy_from_slice(pixels);
                }
                if constant {
                    continue;
                }
                for x in (start..inside.start).chain(inside.end..end) {
                    if let Some(source) = self.source(x, self.left, from.width) {
                        target[x - start] = row[source - have.columns.start];
                    }
                }
            }
        }
    }
}
