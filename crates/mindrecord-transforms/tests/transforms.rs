//! Fusion changes no result, and no file can make decoding panic.

use jpeg_encoder::{ColorType, Encoder, SamplingFactor};
use mindrecord::DType;
use mindrecord_transforms::{
    Border, Chain, ImageFormat, Indexing, Interpolation, PadValue, ResizeTo, Scratch, Selection, Transform, check_image,
};
use mindrecord_transforms::{Column, Kind, Rng, Tensor};

type Outcome = Result<(Kind, Vec<usize>, Vec<u8>), String>;

struct Dice(Rng);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0.below(bound as u64) as usize
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn size(&mut self) -> [usize; 2] {
        [(); 2].map(|()| {
            let most = self.pick(&[5, 20, 70]);
            1 + self.below(most)
        })
    }

    fn pixels(&mut self, count: usize) -> Vec<u8> {
        let noise = self.pick(&[4, 40, 256]);
        (0..count).map(|index| (index / 7 + self.below(noise)) as u8).collect()
    }

    fn jpeg(&mut self, [height, width]: [usize; 2], progressive: bool) -> Vec<u8> {
        use SamplingFactor::*;
        let mut file = Vec::new();
        let mut encoder = Encoder::new(&mut file, self.pick(&[30, 90, 100]));
        encoder.set_sampling_factor(self.pick(&[F_1_1, F_2_2, F_2_1, F_1_2, F_4_1]));
        encoder.set_restart_interval(self.pick(&[0, 0, 1, 3]));
        encoder.set_progressive(progressive);
        let (color, channels) = self.pick(&[(ColorType::Rgb, 3), (ColorType::Rgb, 3), (ColorType::Luma, 1)]);
        encoder.encode(&self.pixels(height * width * channels), width as u16, height as u16, color).unwrap();
        file
    }

    fn transform(&mut self) -> Transform {
        use Interpolation::*;
        let (size, interpolation) = (self.size(), self.pick(&[Nearest, Linear, Linear, Cubic, Area, PilCubic]));
        let (padding, fill_value) = ([(); 4].map(|()| self.below(9)), [1, 2, 3]);
        let padding_mode = self.pick(&[Border::Constant, Border::Edge, Border::Reflect, Border::Symmetric]);
        let resample = if interpolation == PilCubic { Nearest } else { interpolation };
        match self.below(22) {
            14 => Transform::RandomVerticalFlip { prob: 0.7 },
            15 => {
                Transform::RandomRotation { degrees: [-90.0, 90.0], resample, expand: true, center: None, fill_value }
            }
            16 => Transform::GaussianBlur { kernel_size: [3, 7], sigma: [0.0; 2] },
            17 => Transform::RandomApply { transforms: vec![self.transform()], prob: 0.6 },
            18 => Transform::CutOut { length: 4, num_patches: 2, is_hwc: true },
            19..=21 => Transform::RandAugment {
                num_ops: 2,
                magnitude: 9,
                num_magnitude_bins: 31,
                interpolation: resample,
                fill_value,
            },
            0 => Transform::Resize { size: ResizeTo::Exact(size), interpolation },
            1 => Transform::Resize { size: ResizeTo::ShorterSide(size[0].min(12)), interpolation },
            2 | 3 => Transform::CenterCrop { size },
            4 => Transform::RandomCrop { size, padding, pad_if_needed: true, fill_value, padding_mode },
            5 => Transform::RandomResizedCrop {
                size,
                scale: [0.1, 1.0],
                ratio: [0.5, 2.0],
                interpolation,
                max_attempts: 2,
            },
            6 => Transform::Pad { padding, fill_value, padding_mode },
            7 => Transform::RandomHorizontalFlip { prob: 0.7 },
            8 => {
                let [brightness, contrast, saturation] = [(); 3].map(|()| self.pick(&[[1.0, 1.0], [0.5, 1.5]]));
                Transform::RandomColorAdjust { brightness, contrast, saturation, hue: [-0.2, 0.2] }
            }
            9 => Transform::Normalize {
                mean: vec![1.0, 20.0, 99.0],
                std: vec![0.3, 7.0, 58.0],
                is_hwc: self.below(3) > 0,
            },
            10 => Transform::Rescale { rescale: 0.37, shift: -3.0 },
            11 => Transform::HwcToChw,
            12 => Transform::ToTensor { output_type: self.pick(&[DType::Float32, DType::Float16]) },
            _ => Transform::TypeCast { data_type: self.pick(&DType::ALL) },
        }
    }
}

fn apply(transforms: &[Transform], input: Tensor<'_>, rng: &mut Rng, scratch: &mut Scratch) -> Outcome {
    let mut output = Column::default();
    let outcome = Chain::new(transforms.to_vec()).unwrap().apply(input, rng, scratch, &mut output);
    assert_eq!(output.len(), usize::from(outcome.is_ok()));
    outcome.map_err(|cause| cause.to_string())?;
    let Tensor { kind, shape, bytes, .. } = output.get(0);
    Ok((kind, shape.to_vec(), bytes.to_vec()))
}

fn decode(file: &[u8], then: &[Transform], scratch: &mut Scratch) -> Outcome {
    apply(&[&[Transform::DECODE], then].concat(), Tensor::new(&[file.len()], file), &mut Rng::new(0), scratch)
}

fn one_by_one(transforms: &[Transform], input: Tensor<'_>, rng: &mut Rng) -> Outcome {
    let (kind, shape, bytes) = apply(&transforms[..1], input, rng, &mut Scratch::default())?;
    if transforms.len() == 1 {
        return Ok((kind, shape, bytes));
    }
    let mut aligned = Column::default();
    aligned.push(kind, &shape).copy_from_slice(&bytes);
    one_by_one(&transforms[1..], aligned.get(0), rng)
}

#[test]
fn fusion_changes_neither_results_nor_draws() {
    let (mut dice, mut scratch, mut successes) = (Dice(Rng::new(1)), Scratch::default(), 0);
    for seed in 0..900 {
        let mut transforms: Vec<_> = (0..2 + dice.below(4)).map(|_| dice.transform()).collect();
        let [height, width] = dice.size();
        let mut shape = dice
            .pick(&[&[height, width, 3][..], &[height, width, 1], &[height, width], &[2, height, width, 3]])
            .to_vec();
        let mut bytes = dice.pixels(shape.iter().product());
        if seed % 2 == 0 {
            bytes = dice.jpeg([height, width], seed % 10 == 0);
            shape = vec![bytes.len()];
            transforms.insert(0, Transform::DECODE);
        }
        let (input, mut rng, mut twin) = (Tensor::new(&shape, &bytes), Rng::new(seed), Rng::new(seed));
        let fused = apply(&transforms, input, &mut rng, &mut scratch);
        assert!(fused == one_by_one(&transforms, input, &mut twin), "{shape:?} {transforms:?}");
        assert_eq!(rng.next_u64(), twin.next_u64());
        successes += usize::from(fused.is_ok());
    }
    assert!(successes > 350, "{successes}");
}

#[test]
fn every_window_of_a_jpeg_matches_another_decoder() {
    use zune_jpeg::zune_core::bytestream::ZCursor;
    let (mut dice, mut scratch) = (Dice(Rng::new(2)), Scratch::default());
    for _ in 0..150 {
        let [height, width] = dice.size();
        let file = dice.jpeg([height, width], false);
        let expected = zune_jpeg::JpegDecoder::new(ZCursor::new(&file)).decode().unwrap();
        assert!(decode(&file, &[], &mut scratch).unwrap().2 == expected, "{height} x {width}");
        for seed in 0..6 {
            let size = [1 + dice.below(height), 1 + dice.below(width)];
            let (padding, fill_value, padding_mode) = ([0; 4], [0; 3], Border::Constant);
            let crop = Transform::RandomCrop { size, padding, pad_if_needed: false, fill_value, padding_mode };
            let both = [Transform::DECODE, crop];
            let part = apply(&both, Tensor::new(&[file.len()], &file), &mut Rng::new(seed), &mut scratch);
            let cut = apply(&both[1..], Tensor::new(&[height, width, 3], &expected), &mut Rng::new(seed), &mut scratch);
            assert!(part == cut, "{size:?} of {height} x {width}");
        }
    }
}

#[test]
fn an_index_changes_no_pixel_and_vouches_only_for_its_own_file() {
    let mut dice = Dice(Rng::new(7));
    let mut scratch = Scratch::default();
    let mut indexed_files = 0;
    for _ in 0..100 {
        let [height, width] = dice.size().map(|side| 2 * side);
        let file = dice.jpeg([height, width], false);
        let mut crop = |file: &[u8], size, seed, indexing| {
            let crop = Transform::RandomCrop {
                size,
                padding: [0; 4],
                pad_if_needed: false,
                fill_value: [0; 3],
                padding_mode: Border::Constant,
            };
            *scratch.indexing() = indexing;
            let shape = [file.len()];
            let input = Tensor::new(&shape, file);
            let pixels = apply(&[Transform::DECODE, crop], input, &mut Rng::new(seed), &mut scratch);
            (pixels, std::mem::take(scratch.indexing()))
        };
        let (_, Indexing::Made(index)) = crop(&file, [1, 1], 0, Indexing::Wanted) else { continue };
        indexed_files += 1;
        let index = std::sync::Arc::new(index);
        for seed in 0..8 {
            let size = [1 + dice.below(height), 1 + dice.below(width)];
            let indexed = crop(&file, size, seed, Indexing::Known(index.clone())).0;
            assert!(indexed.is_ok() && indexed == crop(&file, size, seed, Indexing::Off).0, "{size:?}");
        }
        let cut = [&file[..file.len() - 4], &[0xFF, 0xD9]].concat();
        assert!(crop(&cut, [1, 1], 0, Indexing::Known(index)).0.is_err());
    }
    // The others have a scan for each colour.
    assert!(indexed_files > 75, "{indexed_files}");
}

#[test]
fn a_jpeg_cut_anywhere_is_refused_whatever_the_crop() {
    let (mut dice, mut scratch) = (Dice(Rng::new(3)), Scratch::default());
    for progressive in [false, false, false, true] {
        let file = dice.jpeg([40, 9], progressive);
        for length in (0..file.len() - 2).rev().step_by(if progressive { 7 } else { 1 }) {
            let crop = [Transform::CenterCrop { size: [1, 1] }];
            assert!(decode(&file[..length], &crop, &mut scratch).is_err(), "{length} of {}", file.len());
            if !progressive {
                let with_end_marker = [&file[..length], &[0xFF, 0xD9]].concat();
                assert!(decode(&with_end_marker, &crop, &mut scratch).is_err(), "{length} of {}", file.len());
            }
        }
    }
}

#[test]
fn damaged_jpegs_are_judged_alike_by_decode_and_check_image() {
    let (mut dice, mut scratch, mut refused) = (Dice(Rng::new(4)), Scratch::default(), 0);
    for round in 0..1200 {
        let mut file = dice.jpeg([17, 19], round % 8 == 0);
        let size_at = file.windows(2).position(|pair| matches!(pair, [0xFF, 0xC0 | 0xC2])).unwrap() + 5;
        for _ in 0..1 + dice.below(3) {
            // A much larger image would only slow the test.
            let position = Some(dice.below(file.len())).filter(|&at| at != size_at && at != size_at + 2).unwrap_or(9);
            let random = dice.below(256) as u8;
            file[position] = dice.pick(&[0, 0xFF, random, random]);
        }
        let outcome = decode(&file, &[], &mut scratch);
        assert_eq!(outcome.is_ok(), check_image(&file).is_ok());
        refused += usize::from(outcome.is_err());
    }
    assert!((200..1100).contains(&refused), "{refused}");
}

#[test]
fn check_image_describes_a_file_and_refuses_a_huge_one() {
    let mut file = Dice(Rng::new(5)).jpeg([10, 20], false);
    let info = check_image(&file).unwrap();
    assert_eq!((info.format, info.height, info.width), (ImageFormat::Jpeg, 10, 20));
    assert_eq!(info.format.mime_type(), "image/jpeg");
    let size_at = file.windows(2).position(|pair| pair == [0xFF, 0xC0]).unwrap() + 5;
    file[size_at..size_at + 4].fill(0xF0);
    assert!(check_image(&file).unwrap_err().to_string().contains("past the limit of 134217728 pixels"));
    assert!(check_image(b"<html>").unwrap_err().to_string().contains("starting \"<html>\""));
}

#[test]
fn transforms_survive_json() {
    let mut dice = Dice(Rng::new(6));
    let mut transforms: Vec<_> = (0..100).map(|_| dice.transform()).collect();
    transforms.extend([
        Transform::OneHot { num_classes: 3, smoothing_rate: 0.1 + 0.2 },
        Transform::PadEnd { pad_shape: vec![None, Some(2)], pad_value: Some(PadValue::Float(f64::NEG_INFINITY)) },
        Transform::Slice { slices: vec![Selection::Range { start: None, stop: Some(-1), step: 2 }] },
    ]);
    for transform in transforms {
        let text = serde_json::to_string(&transform).unwrap();
        assert!(text.starts_with(&format!(r#"{{"op":"{}""#, transform.name())), "{text}");
        assert_eq!(serde_json::from_str::<Transform>(&text).unwrap(), transform);
    }
}

#[test]
fn bad_parameters_name_the_transform() {
    let fault = Chain::new(vec![Transform::RandomHorizontalFlip { prob: f64::NAN }]).unwrap_err();
    assert_eq!(fault.to_string(), "RandomHorizontalFlip: prob must be from 0.0 to 1.0, not NaN");
}
