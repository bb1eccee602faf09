//! Runs neighbouring image transforms as one: perhaps a decoder, then steps, then perhaps tables.

use mindrecord::{DType, Shape};

use crate::decode::{Decoder, Encoded};
use crate::kernels::cpu::Cpu;
use crate::kernels::filter;
use crate::kernels::lookup::Lookup;
use crate::kernels::planes::{Planes, Size, with_size};
use crate::kernels::resize::Resizer;
use crate::kernels::scalar::number_type;
use crate::random::Stream;
use crate::registry::Form;
use crate::step::{Action, Plan, Step};
use crate::{Cause, Column, Rng, Tensor};

/// The working memory of a fused run.
#[derive(Default)]
pub(crate) struct Fused {
    pub cpu: Cpu,
    pub decoder: Decoder,
    resizer: Resizer,
    steps: Vec<Step>,
    planes: [Planes; 2],
}

/// An image's shape, split around its height and width.
struct Axes<'a> {
    frames: &'a [usize],
    size: Size,
    channels: Option<usize>,
}

fn array_image<'a>(input: &Tensor<'a>) -> Result<(DType, Axes<'a>), Cause> {
    let dtype = number_type(input)?;
    match *input.shape {
        [height, width] => Ok((dtype, Axes { frames: &[], size: Size { height, width }, channels: None })),
        [ref frames @ .., height, width, channels] => {
            Ok((dtype, Axes { frames, size: Size { height, width }, channels: Some(channels) }))
        }
        ref shape => {
            Err(format!("it needs an image but got the shape {shape:?}; if that is an image file, put Decode first")
                .into())
        }
    }
}

impl Fused {
    /// An error comes with the position of the transform at fault.
    pub fn run(
        &mut self,
        forms: &[Form],
        streams: &[Option<Stream>],
        lookup: Option<&Lookup>,
        input: Tensor<'_>,
        rng: &mut Rng,
        output: &mut Column,
    ) -> Result<(), (usize, Cause)> {
        let first = |cause| (0, cause);
        let file = match &forms[0] {
            Form::Decode(decoding) => Some(Encoded::from_tensor(input, decoding).map_err(first)?),
            _ => None,
        };
        let (dtype, axes) = match &file {
            Some(file) => (DType::UInt8, Axes { frames: &[], size: file.size, channels: Some(3) }),
            None => array_image(&input).map_err(first)?,
        };
        let frames = axes.frames.iter().product::<usize>();
        let channels = axes.channels.unwrap_or(1);

        self.steps.clear();
        let size = axes.size.check(frames * channels).map_err(first)?;
        let mut plan = Plan { steps: &mut self.steps, size, dtype, frames, channels };
        file.iter().try_for_each(|file| file.turn_upright(&mut plan)).map_err(first)?;
        for (position, form) in forms.iter().enumerate() {
            if let Form::Steps(add) = form {
                add(&mut plan, &mut rng.draws(streams[position])).map_err(|cause| (position, cause))?;
            }
        }
        let window = plan.finish();

        let image = &mut self.planes[0];
        match file {
            Some(file) => self.decoder.decode(self.cpu, file, &window, image).map_err(first)?,
            None => image.split(self.cpu, dtype, input.bytes, [frames, size.height, size.width, channels], &window),
        }
        self.run_steps(dtype, channels);

        let image = &self.planes[0];
        if let Some(lookup) = lookup {
            lookup.apply(self.cpu, image, output);
            return Ok(());
        }
        let Size { height, width } = image.size();
        let shape: Shape = axes.frames.iter().copied().chain([height, width]).chain(axes.channels).collect();
        let target = output.push(dtype, &shape);
        with_size!(dtype.size(), T => self.cpu.run(#[inline(always)] || {
            image.join(channels, bytemuck::cast_slice_mut(target), |_, element: T| element);
        }));
        Ok(())
    }

    /// Before and after each step, the first planes hold just the window that is needed.
    fn run_steps(&mut self, dtype: DType, channels: usize) {
        let [image, spare] = &mut self.planes;
        let cpu = self.cpu;
        for &Step { action, from, to, ref window } in &self.steps {
            match action {
                Action::Crop { .. } => {}
                Action::Color(adjustment, amount) => adjustment.apply(cpu, dtype, amount, image),
                Action::Tone(tone) => tone.apply(cpu, dtype, image),
                Action::Flip => image.flip(cpu, dtype, spare),
                Action::Upend => image.upend(dtype, spare),
                Action::Transpose => image.transpose(dtype, spare),
                Action::Pad(padding) => padding.apply(dtype, channels, from, window, image, spare),
                Action::Resize(method) => {
                    self.resizer.resize(cpu, method, (dtype, channels), (from, to, window), image, spare)
                }
                Action::Warp(warp) => warp.apply(cpu, dtype, channels, window, image, spare),
                Action::Sharpen(amount) => filter::sharpen(cpu, dtype, amount, image, spare),
                Action::Blur(lengths, sigmas) => filter::blur(cpu, dtype, lengths, sigmas, image, spare),
            }
            if !matches!(action, Action::Crop { .. } | Action::Color(..) | Action::Tone(_)) {
                std::mem::swap(image, spare);
            }
            if action.makes_all() {
                image.crop(window);
            }
        }
    }
}
