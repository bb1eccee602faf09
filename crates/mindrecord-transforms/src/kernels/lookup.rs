//! A run of pointwise transforms on a `uint8` image, as one table for each channel.
//!
//! The tables are made by running the transforms themselves on all 256 values, so the results cannot differ.

use mindrecord::DType;

use super::cpu::Cpu;
use super::planes::{Planes, Size, with_size};
use super::pointwise::{self, Pointwise};
use crate::{Column, Kind, Tensor};

#[derive(Clone, Debug)]
pub(crate) struct Lookup {
    /// How many transforms it stands for.
    pub length: usize,
    pub channels: usize,
    kind: Kind,
    channels_first: bool,
    /// 256 elements for each channel.
    words: Vec<u64>,
    /// Whether only the layout changes.
    identity: bool,
    /// For each channel, arithmetic that gives just what its table has. Vectors compute it faster than they look it up.
    formulas: Option<Vec<Formula>>,
}

/// A `Rescale` and then a `Normalize`.
#[derive(Clone, Copy, Debug)]
struct Formula {
    factor: f32,
    shift: f32,
    mean: f32,
    std: f32,
}

impl Formula {
    fn guess(transforms: &[&Pointwise], channel: usize) -> Self {
        let add = |formula: Self, transform: &&Pointwise| match **transform {
            Pointwise::Rescale { rescale: factor, shift } => Self { factor, shift, ..formula },
            Pointwise::ToTensor { .. } => Self { factor: pointwise::ONE_IN_255, ..formula },
            Pointwise::Normalize { ref mean, ref std, .. } => {
                Self { mean: mean[channel % mean.len()], std: std[channel % std.len()], ..formula }
            }
            _ => formula,
        };
        transforms.iter().fold(Self { factor: 1.0, shift: 0.0, mean: 0.0, std: 1.0 }, add)
    }

    #[inline(always)]
    fn of(self, value: u8) -> f32 {
        (f32::from(value).mul_add(self.factor, self.shift) - self.mean) / self.std
    }
}

impl Lookup {
    /// For as many of the first `transforms` as treat each channel alike throughout, if there are any.
    pub fn new(cpu: Cpu, transforms: &[&Pointwise], channels: usize) -> Option<Self> {
        let ramp: Vec<u8> = (0..=255).flat_map(|value| std::iter::repeat_n(value, channels)).collect();
        let mut values = Column::default();
        let mut spare = Default::default();
        values.push_copy(Tensor::new(&[1, 256, channels], &ramp));
        let mut length = 0;
        let mut channels_first = false;
        for transform in transforms {
            let moves = matches!(transform, Pointwise::HwcToChw | Pointwise::ToTensor { .. });
            let fits = match transform {
                Pointwise::Normalize { mean, is_hwc, .. } => mean.len() == 1 || *is_hwc != channels_first,
                _ => !(moves && channels_first),
            };
            let mut next = Column::default();
            if !fits || pointwise::apply(cpu, transform, values.get(0), &mut spare, &mut next).is_err() {
                break;
            }
            values = next;
            length += 1;
            channels_first = channels_first || moves;
        }
        if length == 0 {
            return None;
        }
        let mut planar = Column::default();
        if !channels_first {
            pointwise::apply(cpu, &Pointwise::HwcToChw, values.get(0), &mut spare, &mut planar).ok()?;
            values = planar;
        }
        let Tensor { kind, bytes, .. } = values.get(0);
        let identity = kind.size() == 1 && bytes.iter().enumerate().all(|(index, &byte)| byte == index as u8);
        let words = bytes.chunks_exact(8).map(bytemuck::pod_read_unaligned).collect();
        let formulas: Vec<_> = (0..channels).map(|channel| Formula::guess(&transforms[..length], channel)).collect();
        let computed = formulas.iter().flat_map(|formula| (0..=255).flat_map(|value| formula.of(value).to_ne_bytes()));
        let is_exact = kind == DType::Float32.into() && computed.eq(bytes.iter().copied());
        let formulas = (is_exact && cpu.has_vectors()).then_some(formulas);
        Some(Self { length, channels, kind, channels_first, words, identity, formulas })
    }

    pub fn apply(&self, cpu: Cpu, image: &Planes, output: &mut Column) {
        let Size { height, width } = image.size();
        let channels = self.channels;
        let shape = if self.channels_first { [channels, height, width] } else { [height, width, channels] };
        let target = output.push(self.kind, &shape);
        if let Some(formulas) = self.formulas.as_ref().filter(|_| self.channels_first && cpu.has_vectors()) {
            let planes = bytemuck::cast_slice_mut::<_, f32>(target).chunks_exact_mut(height * width);
            return cpu.run(
                #[inline(always)]
                || {
                    for (channel, (plane, &formula)) in planes.zip(formulas).enumerate() {
                        for (slots, row) in plane.chunks_exact_mut(width).zip(image.rows::<u8>(channel)) {
                            slots.iter_mut().zip(row).for_each(|(slot, &value)| *slot = formula.of(value));
                        }
                    }
                },
            );
        }
        with_size!(self.kind.size(), T => {
            let tables = bytemuck::cast_slice::<_, T>(&self.words).as_chunks::<256>().0;
            let target = bytemuck::cast_slice_mut::<_, T>(target);
            if !self.channels_first {
                return image.join(channels, target, |channel, value: u8| tables[channel][usize::from(value)]);
            }
            for (channel, (plane, table)) in target.chunks_exact_mut(height * width).zip(tables).enumerate() {
                for (slots, row) in plane.chunks_exact_mut(width).zip(image.rows::<u8>(channel)) {
                    if self.identity {
                        slots.copy_from_slice(bytemuck::cast_slice(row));
                    } else {
                        look_up(table, row, slots);
                    }
                }
            }
        });
    }
}

#[inline(always)]
fn look_up<T: Copy>(table: &[T; 256], values: &[u8], output: &mut [T]) {
    let (runs, rest) = values.as_chunks::<8>();
    let (output_runs, output_rest) = output.as_chunks_mut::<8>();
    for (slots, run) in output_runs.iter_mut().zip(runs) {
        *slots = std::array::from_fn(|index| table[usize::from(run[index])]);
    }
    output_rest.iter_mut().zip(rest).for_each(|(slot, &value)| *slot = table[usize::from(value)]);
}
