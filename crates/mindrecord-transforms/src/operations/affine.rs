//! Turning, moving, scaling and shearing.

use crate::kernels::planes::Size;
use crate::parameters::{LARGEST, range, require, within};
use crate::registry::{Form, Operation, RandomAffine, RandomRotation};
use crate::step::Plan;
use crate::{Cause, Interpolation};

/// How a warp computes its pixels, and what it puts where the image is not.
#[derive(Clone, Copy)]
pub(super) struct Sampling(Interpolation, [u8; 3]);

/// A map about the middle of an image. Angles are in degrees, and pairs are x and y.
pub(super) struct Affine {
    pub degrees: f64,
    pub pixels: [f64; 2],
    pub scale: f64,
    pub shear: [f64; 2],
}

impl Affine {
    pub const NONE: Self = Self { degrees: 0.0, pixels: [0.0; 2], scale: 1.0, shear: [0.0; 2] };
}

fn middle(size: Size) -> [f32; 2] {
    [size.width, size.height].map(|side| (side - 1) as f32 / 2.0)
}

impl Sampling {
    pub fn new(method: Interpolation, fill: [u8; 3]) -> Result<Self, String> {
        require(method != Interpolation::PilCubic, "Inter.PILCUBIC is for resizing; use Inter.BICUBIC")
            .map(|()| Self(method, fill))
    }

    /// The matrix is in single precision, as MindSpore's is.
    pub fn affine(self, plan: &mut Plan<'_>, map: Affine) -> Result<(), Cause> {
        let [turn, across, down] =
            [map.degrees, map.shear[0], map.shear[1]].map(|degrees| f64::from(degrees as f32).to_radians() as f32);
        let scale = map.scale as f32;
        let [x, y] = middle(plan.size);
        let [right, lower] = map.pixels.map(|pixels| pixels as f32);
        let cos = (turn - down).cos();
        let sin = (turn - down).sin();
        let [a, c] = [cos, sin].map(|part| scale * part / down.cos());
        let b = scale * (-cos * across.tan() / down.cos() - turn.sin());
        let d = scale * (-sin * across.tan() / down.cos() + turn.cos());
        let forth = [[a, b, (1.0 - a) * x - b * y + right], [c, d, (1.0 - d) * y - c * x + lower]];
        plan.warp(forth.map(|row| row.map(f64::from)), plan.size, self.0, self.1)
    }

    pub fn rotate(
        self,
        plan: &mut Plan<'_>,
        degrees: f64,
        center: Option<[f64; 2]>,
        expand: bool,
    ) -> Result<(), Cause> {
        let (sin, cos) = f64::from(degrees as f32).to_radians().sin_cos();
        let [x, y] = center.map_or(middle(plan.size), |center| center.map(|at| at as f32)).map(f64::from);
        let [height, width] = [plan.size.height, plan.size.width].map(|side| side as f64);
        let turned =
            |own: f64, other: f64| if expand { f64::from((own * cos.abs() + other * sin.abs()) as f32) } else { own };
        let tall = turned(height, width);
        let wide = turned(width, height);
        let forth = [
            [cos, sin, (1.0 - cos) * x - sin * y + (wide - width) / 2.0],
            [-sin, cos, sin * x + (1.0 - cos) * y + (tall - height) / 2.0],
        ];
        plan.warp(forth, [tall, wide].map(|side| side.round_ties_even() as usize).into(), self.0, self.1)
    }

    /// Moves each pixel, for x and for y, by `factors` times its distance from the top or from the left edge.
    pub fn shear(self, plan: &mut Plan<'_>, [across, down]: [f64; 2]) -> Result<(), Cause> {
        // The edge is half a pixel before the middle of the first.
        plan.warp([[1.0, -across, -across / 2.0], [-down, 1.0, -down / 2.0]], plan.size, self.0, self.1)
    }
}

impl Operation for RandomRotation {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let Self { degrees, resample, expand, center, fill_value } = self;
        range("degrees", &degrees, -LARGEST, LARGEST).and(within(
            "center",
            &center.unwrap_or_default(),
            -LARGEST,
            LARGEST,
        ))?;
        let sampling = Sampling::new(resample, fill_value)?;
        Form::steps(move |plan, draws| sampling.rotate(plan, draws.about_middle(degrees), center, expand))
    }
}

impl Operation for RandomAffine {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let Self { degrees, translate, scale, shear, resample, fill_value } = self;
        range("degrees", &degrees, -LARGEST, LARGEST).and(range("scale", &scale, 0.0, LARGEST))?;
        translate.iter().try_for_each(|ends| range("translate", ends, -1.0, 1.0))?;
        shear.iter().try_for_each(|ends| range("shear", ends, -LARGEST, LARGEST))?;
        let sampling = Sampling::new(resample, fill_value)?;
        Form::steps(move |plan, draws| {
            let degrees = draws.uniform(degrees);
            let degrees = if draws.is_mindspores() { degrees % 360.0 } else { degrees };
            let pixels =
                [draws.share_of(plan.size.width, translate[0]), draws.share_of(plan.size.height, translate[1])];
            let scale = draws.uniform(scale);
            let shear = shear.map(|ends| draws.uniform(ends));
            sampling.affine(plan, Affine { degrees, pixels, scale, shear })
        })
    }
}
