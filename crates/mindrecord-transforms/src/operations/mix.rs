//! Mixing the rows of a batch of images, and their labels with them.

use mindrecord::{DType, with_element};

use crate::draws::Beta;
use crate::kernels::scalar::{Scalar, cast, number_type};
use crate::parameters::{require, within};
use crate::registry::{CutMixBatch, Form, MixUpBatch, Operation};
use crate::{Cause, Column, Draws, Tensor};

/// A batch, with a partner for each of its rows.
struct Pairs<'a> {
    dtype: DType,
    images: Tensor<'a>,
    labels: Tensor<'a>,
    partners: Vec<usize>,
}

impl<'a> Pairs<'a> {
    fn new(inputs: &[Tensor<'a>], draws: &mut Draws<'_>) -> Result<Self, Cause> {
        let &[images, labels] = inputs else {
            return Err(format!("it needs 2 columns, images and labels, but got {}", inputs.len()).into());
        };
        let is_batch =
            images.shape.len() == 4 && matches!(labels.shape.len(), 2 | 3) && images.shape[0] == labels.shape[0];
        if !is_batch || images.bytes.is_empty() || labels.bytes.is_empty() {
            let shapes = format!("{:?} and {:?}", images.shape, labels.shape);
            return Err(format!(
                "it needs batches of images and one-hot labels but got {shapes}; put OneHot and batch first"
            )
            .into());
        }
        number_type(&labels)?;
        let mut partners: Vec<usize> = (0..images.shape[0]).collect();
        draws.shuffle(&mut partners);
        Ok(Self { dtype: number_type(&images)?, images, labels, partners })
    }

    /// Pushes the labels as `float32`. Each row keeps its share of its own.
    fn mix_labels(&self, shares: &[f32], output: &mut Column) -> Result<(), Cause> {
        let mut own = vec![0f32; self.labels.shape.iter().product()];
        cast(number_type(&self.labels)?, self.labels.bytes, DType::Float32, bytemuck::cast_slice_mut(&mut own));
        self.blend(&own, output.push_elements(self.labels.shape), |row, own, other| {
            shares[row] * own + (1.0 - shares[row]) * other
        });
        Ok(())
    }

    fn blend<T: Copy>(&self, values: &[T], target: &mut [T], mix: impl Fn(usize, T, T) -> T) {
        let length = values.len() / self.partners.len();
        for (row, (slots, partner)) in target.chunks_exact_mut(length).zip(&self.partners).enumerate() {
            let pairs = values[row * length..].iter().zip(&values[partner * length..]);
            slots.iter_mut().zip(pairs).for_each(|(slot, (&own, &other))| *slot = mix(row, own, other));
        }
    }
}

fn check_alpha(alpha: f64) -> Result<(), String> {
    require(alpha > 0.0, "alpha must be above 0").and(within("alpha", &[alpha], 1e-30, 16_777_216.0))
}

impl Operation for MixUpBatch {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        check_alpha(self.alpha)?;
        Form::columns(2, move |inputs, draws, outputs| {
            let mut beta = Beta::new(self.alpha);
            let early = draws.is_mindspores().then(|| beta.draw(draws));
            let pairs = Pairs::new(inputs, draws)?;
            let share = early.unwrap_or_else(|| beta.draw(draws)) as f32;
            let target = outputs[0].push(pairs.dtype, pairs.images.shape);
            with_element!(pairs.dtype, T => {
                pairs.blend(bytemuck::cast_slice(pairs.images.bytes), bytemuck::cast_slice_mut(target), |_, own: T, other| {
                    let mixed = share * Scalar::to_f32(own) + (1.0 - share) * Scalar::to_f32(other);
                    T::cast(if <T as mindrecord::Element>::DTYPE.is_float() { mixed } else { mixed.round_ties_even() })
                });
            });
            pairs.mix_labels(&vec![share; pairs.partners.len()], &mut outputs[1])
        })
    }
}

impl Operation for CutMixBatch {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        check_alpha(self.alpha).and(within("prob", &[self.prob], 0.0, 1.0))?;
        Form::columns(2, move |inputs, draws, outputs| {
            let pairs = Pairs::new(inputs, draws)?;
            let Tensor { shape, bytes, .. } = pairs.images;
            let size = pairs.dtype.size();
            let [planes, height, width, pixel] = if self.is_hwc {
                [1, shape[1], shape[2], shape[3] * size]
            } else {
                [shape[1], shape[2], shape[3], size]
            };
            let target = outputs[0].push(pairs.dtype, shape);
            let mut shares = vec![1.0; shape[0]];
            target.copy_from_slice(bytes);
            let mut beta = Beta::new(self.alpha);
            for (row, &partner) in pairs.partners.iter().enumerate() {
                let early = draws.is_mindspores().then(|| beta.draw(draws));
                if !draws.chance(self.prob) {
                    continue;
                }
                let cut = (1.0 - early.unwrap_or_else(|| beta.draw(draws))).sqrt();
                let [rows, columns] = draws.for_sides([height, width], |draws, side| {
                    let middle = draws.below(side + 1);
                    let half = (side as f64 * cut) as usize / 2;
                    let start = middle.saturating_sub(half).min(side - 1);
                    // MindSpore pastes a pixel at least.
                    start..(middle + half).min(side - 1).max(start + usize::from(draws.is_mindspores()))
                });
                shares[row] = 1.0 - (rows.len() * columns.len()) as f32 / (height * width) as f32;
                for (plane, y) in (0..planes).flat_map(|plane| rows.clone().map(move |y| (plane, y))) {
                    let start = |row: usize| (((row * planes + plane) * height + y) * width + columns.start) * pixel;
                    target[start(row)..][..columns.len() * pixel]
                        .copy_from_slice(&bytes[start(partner)..][..columns.len() * pixel]);
                }
            }
            pairs.mix_labels(&shares, &mut outputs[1])
        })
    }
}
