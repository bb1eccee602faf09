//! Runs a list of transforms.

use mindrecord::{DType, Shape};

use super::color::Adjustment;
use super::cpu::Cpu;
use super::decode::{Decoder, Encoded};
use super::lookup::Lookup;
use super::planes::{Planes, Size, with_size};
use super::resize::Resizer;
use super::scalar::number_type;
use super::step::{Action, Plan, Step, has_steps};
use super::{Transform, array, pointwise};
use crate::{Cause, Column, Error, Kind, Result, Rng, Tensor};

/// Transforms that have been checked and are ready to run.
#[derive(Clone, Debug)]
pub struct Chain {
    transforms: Vec<Transform>,
    /// For each place where pointwise transforms begin: their tables for grey and for colour images.
    lookups: Vec<Vec<Lookup>>,
}

/// Working memory for [`Chain::apply`]. Keep one for each thread; any chain can use it.
#[derive(Default)]
pub struct Scratch {
    /// What one stage hands to the next.
    between: [Column; 2],
    stage: StageScratch,
}

#[derive(Default)]
struct StageScratch {
    cpu: Cpu,
    spare: [Column; 2],
    decoder: Decoder,
    resizer: Resizer,
    steps: Vec<Step>,
    planes: [Planes; 2],
}

/// Transforms that run together.
enum Stage<'a> {
    Single(&'a Transform),
    /// Perhaps `Decode`, then transforms that have steps, then perhaps tables.
    Image(&'a [Transform], Option<&'a Lookup>),
}

/// An image's shape, split around its height and width.
struct Axes<'a> {
    frames: &'a [usize],
    size: Size,
    channels: Option<usize>,
}

impl<'a> Axes<'a> {
    fn of(shape: &'a [usize]) -> Option<Self> {
        match *shape {
            [height, width] => Some(Self { frames: &[], size: Size { height, width }, channels: None }),
            [ref frames @ .., height, width, channels] => {
                Some(Self { frames, size: Size { height, width }, channels: Some(channels) })
            }
            _ => None,
        }
    }
}

/// Names the transform that failed.
fn blame(transform: &Transform) -> impl Fn(Cause) -> Cause {
    move |cause| format!("{}: {cause}", transform.name()).into()
}

impl Chain {
    /// Checks the parameters and prepares the fusion.
    pub fn new(transforms: Vec<Transform>) -> Result<Self> {
        let mut lookups = vec![Vec::new(); transforms.len() + 1];
        for transform in &transforms {
            transform.check().map_err(|fault| Error::Plan(format!("{}: {fault}", transform.name())))?;
        }
        for start in 0..transforms.len() {
            if start == 0 || !pointwise::is_pointwise(&transforms[start - 1]) {
                let tables = |channels| Lookup::new(Cpu::detect(), &transforms[start..], channels);
                lookups[start].extend([1, 3].into_iter().filter_map(tables));
            }
        }
        Ok(Self { transforms, lookups })
    }

    /// The transforms, in order.
    pub fn transforms(&self) -> &[Transform] {
        &self.transforms
    }

    /// Transforms `input` and pushes the one result onto `output`. After an error nothing has been pushed.
    ///
    /// The result and the draws from `rng` are those of running the transforms one by one.
    pub fn apply(
        &self,
        input: Tensor<'_>,
        rng: &mut Rng,
        scratch: &mut Scratch,
        output: &mut Column,
    ) -> Result<(), Cause> {
        if self.transforms.is_empty() {
            output.push_copy(input);
            return Ok(());
        }
        let [mut latest, mut next] = scratch.between.each_mut();
        let mut done = 0;
        while done < self.transforms.len() {
            let input = if done == 0 { input } else { latest.get(0) };
            let (stage, length) = self.stage(done, &input);
            done += length;
            next.clear();
            let target = if done == self.transforms.len() { &mut *output } else { &mut *next };
            match stage {
                Stage::Single(transform) => scratch.stage.single(transform, input, target).map_err(blame(transform))?,
                Stage::Image(transforms, lookup) => scratch.stage.image(transforms, lookup, input, rng, target)?,
            }
            std::mem::swap(&mut latest, &mut next);
        }
        Ok(())
    }

    /// The stage that begins at `start`, and how many transforms it takes.
    fn stage(&self, start: usize, input: &Tensor<'_>) -> (Stage<'_>, usize) {
        let rest = &self.transforms[start..];
        let decodes = matches!(rest[0], Transform::Decode);
        let count = usize::from(decodes) + rest[decodes.into()..].iter().take_while(|&next| has_steps(next)).count();
        let lookup = self.lookups[start + count].iter().find(|lookup| match (input.kind, input.shape) {
            _ if decodes => lookup.channels == 3,
            (Kind::Number(DType::UInt8), &[_, _, channels]) => lookup.channels == channels && !input.bytes.is_empty(),
            _ => false,
        });
        match count + lookup.map_or(0, |lookup| lookup.length) {
            0 | 1 if count == 0 => (Stage::Single(&rest[0]), 1),
            length => (Stage::Image(&rest[..length], lookup), length),
        }
    }
}

impl StageScratch {
    fn single(&mut self, transform: &Transform, input: Tensor<'_>, output: &mut Column) -> Result<(), Cause> {
        match transform {
            Transform::OneHot { num_classes, smoothing_rate } => {
                array::one_hot(input, *num_classes, *smoothing_rate, output)
            }
            Transform::PadEnd { pad_shape, pad_value } => array::pad_end(input, pad_shape, pad_value.as_ref(), output),
            Transform::Slice { slices } => array::slice(input, slices, output),
            _ => pointwise::apply(self.cpu, transform, input, &mut self.spare, output),
        }
    }

    fn image(
        &mut self,
        transforms: &[Transform],
        lookup: Option<&Lookup>,
        input: Tensor<'_>,
        rng: &mut Rng,
        output: &mut Column,
    ) -> Result<(), Cause> {
        let first = blame(&transforms[0]);
        let file = matches!(transforms[0], Transform::Decode).then(|| Encoded::from_tensor(input));
        let file = file.transpose().map_err(&first)?;
        let (dtype, axes) = match &file {
            Some(file) => (DType::UInt8, Axes { frames: &[], size: file.size, channels: Some(3) }),
            None => array_image(&input).map_err(&first)?,
        };
        let (frames, channels) = (axes.frames.iter().product::<usize>(), axes.channels.unwrap_or(1));

        self.steps.clear();
        let size = axes.size.check(frames * channels).map_err(&first)?;
        let mut plan = Plan { steps: &mut self.steps, size, dtype, frames, channels };
        for transform in transforms.iter().filter(|transform| has_steps(transform)) {
            plan.add(transform, rng).map_err(blame(transform))?;
        }
        let window = plan.finish();

        let image = &mut self.planes[0];
        match file {
            Some(file) => self.decoder.decode(self.cpu, file, &window, image).map_err(&first)?,
            None => image.split(self.cpu, dtype, input.bytes, [frames, size.height, size.width, channels], &window),
        }
        self.run_steps(dtype, channels);

        let image = &self.planes[0];
        if let Some(lookup) = lookup {
            lookup.apply(image, output);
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
        for step in &self.steps {
            match step.action {
                Action::Crop { .. } => {}
                Action::Flip => {
                    image.flip(self.cpu, dtype, spare);
                    std::mem::swap(image, spare);
                }
                Action::Color(adjustment, amount) => {
                    adjustment.apply(self.cpu, dtype, amount, image);
                    if matches!(adjustment, Adjustment::Contrast) {
                        image.crop(&step.window);
                    }
                }
                Action::Pad(padding) => {
                    padding.apply(dtype, channels, step.from, &step.window, image, spare);
                    std::mem::swap(image, spare);
                }
                Action::Resize(method) => {
                    self.resizer.resize(self.cpu, method, (dtype, channels), step, image, spare);
                    std::mem::swap(image, spare);
                }
            }
        }
    }
}

fn array_image<'a>(input: &Tensor<'a>) -> Result<(DType, Axes<'a>), Cause> {
    let dtype = number_type(input)?;
    let axes = Axes::of(input.shape).ok_or_else(|| {
        format!("it needs an image but got the shape {:?}; if that is an image file, put Decode first", input.shape)
    })?;
    Ok((dtype, axes))
}
