//! Brightness, contrast, saturation and hue, with OpenCV's arithmetic for `uint8`.

use bytemuck::Pod;
use mindrecord::DType;

use super::cpu::Cpu;
use super::planes::Planes;
use super::scalar::round;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Adjustment {
    Brightness,
    Contrast,
    Saturation,
    Hue,
}

pub(crate) trait Channel: Pod + Into<f32> {
    fn from_f32(value: f32) -> Self;
    fn grey(pixel: [Self; 3]) -> Self;
    fn turn(pixel: [Self; 3], turns: f32) -> [Self; 3];
    fn sum(values: impl Iterator<Item = Self>) -> f64;
}

impl Channel for u8 {
    #[inline(always)]
    fn from_f32(value: f32) -> Self {
        round(value.clamp(0.0, 255.0)) as u8
    }

    #[inline(always)]
    fn grey([red, green, blue]: [u8; 3]) -> u8 {
        ((9798 * u32::from(red) + 19235 * u32::from(green) + 3735 * u32::from(blue) + (1 << 14)) >> 15) as u8
    }

    /// Goes through 8-bit hue, saturation and value, so even a turn of 0 can change a pixel a little.
    #[inline(always)]
    fn turn([red, green, blue]: [u8; 3], turns: f32) -> [u8; 3] {
        let (value, spread, hue) = hue_parts([red.into(), green.into(), blue.into()]);
        let divide = |top: f32, scale: f32, bottom: f32| (round(top) * round(scale / bottom.max(1.0)) + 2048) >> 12;
        let saturation = divide(spread, 255.0 * 4096.0, value);
        let hue = (divide(hue, 256.0 * 4096.0 / 6.0, spread) + (turns * 255.0) as i32) & 255;
        let [red, green, blue] =
            from_hsv(hue as f32 * (6.0 / 255.0), saturation as f32 * (1.0 / 255.0), value * (1.0 / 255.0));
        [Self::from_f32(red * 255.0), Self::from_f32(green * 255.0), Self::from_f32(blue * 255.0)]
    }

    #[inline(always)]
    fn sum(values: impl Iterator<Item = u8>) -> f64 {
        values.map(u64::from).sum::<u64>() as f64
    }
}

impl Channel for f32 {
    #[inline(always)]
    fn from_f32(value: f32) -> Self {
        value
    }

    #[inline(always)]
    fn grey([red, green, blue]: [f32; 3]) -> f32 {
        0.299 * red + 0.587 * green + 0.114 * blue
    }

    #[inline(always)]
    fn turn(pixel: [f32; 3], turns: f32) -> [f32; 3] {
        let (value, spread, hue) = hue_parts(pixel);
        if spread == 0.0 || value == 0.0 {
            return pixel;
        }
        from_hsv((hue / spread + 6.0 * turns).rem_euclid(6.0), spread / value, value)
    }

    #[inline(always)]
    fn sum(values: impl Iterator<Item = f32>) -> f64 {
        values.map(f64::from).sum()
    }
}

/// The largest channel, its distance from the least, and that distance times the hue in sixths of a turn.
#[inline(always)]
fn hue_parts([red, green, blue]: [f32; 3]) -> (f32, f32, f32) {
    let value = red.max(green).max(blue);
    let spread = value - red.min(green).min(blue);
    let not_red = if value == green { blue - red + 2.0 * spread } else { red - green + 4.0 * spread };
    (value, spread, if value == red { green - blue } else { not_red })
}

#[inline(always)]
fn from_hsv(sixths: f32, saturation: f32, value: f32) -> [f32; 3] {
    // Each channel is full within one sixth of its own hue, and least from two sixths away.
    let channel = |distance: f32| value * (1.0 - saturation * (distance - 1.0).clamp(0.0, 1.0));
    let around = |own: f32| (sixths - own).abs().min(6.0 - (sixths - own).abs());
    [channel(around(0.0)), channel(around(2.0)), channel(around(4.0))]
}

impl Adjustment {
    /// Changes an RGB image of `uint8` or `float32` in place.
    pub fn apply(self, cpu: Cpu, dtype: DType, amount: f32, image: &mut Planes) {
        cpu.run(
            #[inline(always)]
            || match dtype {
                DType::UInt8 => self.apply_to::<u8>(amount, image),
                _ => self.apply_to::<f32>(amount, image),
            },
        );
    }

    #[inline(always)]
    fn apply_to<T: Channel>(self, amount: f32, image: &mut Planes) {
        match self {
            Self::Brightness => each_pixel(
                image,
                #[inline(always)]
                |pixel| blend::<T>(pixel, 0.0, amount),
            ),
            Self::Contrast => {
                let size = image.size();
                let mut total = 0.0;
                for y in 0..size.height {
                    let pixels = image.row(0, y).iter().zip(image.row(1, y)).zip(image.row(2, y));
                    total += T::sum(pixels.map(|((&red, &green), &blue)| T::grey([red, green, blue])));
                }
                let mean = T::from_f32((total / (size.height * size.width) as f64) as f32).into();
                each_pixel(
                    image,
                    #[inline(always)]
                    |pixel| blend::<T>(pixel, mean, amount),
                );
            }
            Self::Saturation => each_pixel(
                image,
                #[inline(always)]
                |pixel| blend(pixel, T::grey(pixel).into(), amount),
            ),
            Self::Hue => each_pixel(
                image,
                #[inline(always)]
                |pixel| T::turn(pixel, amount),
            ),
        }
    }
}

#[inline(always)]
fn blend<T: Channel>([red, green, blue]: [T; 3], grey: f32, amount: f32) -> [T; 3] {
    let channel = |value: T| T::from_f32(grey.mul_add(1.0 - amount, value.into() * amount));
    [channel(red), channel(green), channel(blue)]
}

#[inline(always)]
fn each_pixel<T: Channel>(image: &mut Planes, change: impl Fn([T; 3]) -> [T; 3]) {
    for y in 0..image.size().height {
        let [red, green, blue] = image.rgb_mut(y);
        for ((red, green), blue) in red.iter_mut().zip(green).zip(blue) {
            [*red, *green, *blue] = change([*red, *green, *blue]);
        }
    }
}
