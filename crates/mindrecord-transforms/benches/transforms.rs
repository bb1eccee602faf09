//! One benchmark for each kernel, through a chain that does little else, and three whole pipelines.

use divan::Bencher;
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};
use mindrecord_transforms::{Chain, Scratch};
use mindrecord_transforms::{Column, Rng, Tensor};

const NORMALIZE: &str = r#"{"op": "Normalize", "mean": [124, 116, 104], "std": [58, 57, 57], "is_hwc": true},
    {"op": "HWC2CHW"}"#;
const FLIP: &str = r#"{"op": "RandomHorizontalFlip", "prob": 0.5}"#;

fn main() {
    divan::main();
}

/// Gradients and noise, which compress about as well as a photo.
fn picture(height: usize, width: usize) -> Vec<u8> {
    let mut rng = Rng::new(0);
    let pixel = |index: usize| {
        let (y, x, noise) = (index / width, index % width, rng.below(20) as usize);
        [x / 3, y / 2, (x + y) / 5].map(|level| (level + noise) as u8)
    };
    (0..height * width).flat_map(pixel).collect()
}

fn run(bencher: Bencher, transforms: &str, input: Tensor<'_>) {
    let chain = Chain::new(serde_json::from_str(&format!("[{transforms}]")).unwrap()).unwrap();
    let (mut rng, mut scratch, mut output) = (Rng::new(0), Scratch::default(), Column::default());
    bencher.bench_local(|| {
        output.clear();
        chain.apply(input, &mut rng, &mut scratch, &mut output).unwrap();
    });
}

fn on_array(bencher: Bencher, transforms: &str, height: usize, width: usize) {
    run(bencher, transforms, Tensor::new(&[height, width, 3], &picture(height, width)));
}

fn on_jpeg(bencher: Bencher, after_decode: &str, subsampled: bool) {
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, 90);
    encoder.set_sampling_factor(if subsampled { SamplingFactor::F_2_2 } else { SamplingFactor::F_1_1 });
    encoder.encode(&picture(375, 500), 500, 375, ColorType::Rgb).unwrap();
    run(bencher, &format!(r#"{{"op": "Decode"}}, {after_decode}"#), Tensor::new(&[file.len()], &file));
}

#[divan::bench]
fn jpeg_huffman(bencher: Bencher) {
    on_jpeg(bencher, r#"{"op": "CenterCrop", "size": [1, 1]}"#, false);
}

#[divan::bench(args = [false, true])]
fn jpeg_huffman_idct_and_color(bencher: Bencher, subsampled: bool) {
    on_jpeg(bencher, r#"{"op": "HWC2CHW"}"#, subsampled);
}

#[divan::bench(args = ["nearest", "linear", "cubic", "area", "pilcubic"])]
fn resize(bencher: Bencher, method: &str) {
    on_array(bencher, &format!(r#"{{"op": "Resize", "size": [224, 224], "interpolation": "{method}"}}"#), 375, 500);
}

#[divan::bench(args = [0.0, 0.1])]
fn color(bencher: Bencher, hue: f64) {
    let ranges = r#""brightness": [0.6, 1.4], "contrast": [0.6, 1.4], "saturation": [0.6, 1.4]"#;
    on_array(bencher, &format!(r#"{{"op": "RandomColorAdjust", {ranges}, "hue": [0, {hue}]}}"#), 224, 224);
}

#[divan::bench]
fn lookup(bencher: Bencher) {
    on_array(bencher, NORMALIZE, 224, 224);
}

#[divan::bench]
fn pipeline_train(bencher: Bencher) {
    let crop = r#"{"op": "RandomResizedCrop", "size": [224, 224], "scale": [0.08, 1], "ratio": [0.75, 1.33],
        "interpolation": "linear", "max_attempts": 10}"#;
    on_jpeg(bencher, &[crop, FLIP, NORMALIZE].join(","), true);
}

#[divan::bench]
fn pipeline_eval(bencher: Bencher) {
    let crop = r#"{"op": "Resize", "size": 256, "interpolation": "linear"}, {"op": "CenterCrop", "size": [224, 224]}"#;
    on_jpeg(bencher, &[crop, NORMALIZE].join(","), true);
}

#[divan::bench]
fn pipeline_cifar(bencher: Bencher) {
    let crop = r#"{"op": "RandomCrop", "size": [32, 32], "padding": [4, 4, 4, 4], "pad_if_needed": false,
        "fill_value": [0, 0, 0], "padding_mode": "constant"}"#;
    on_array(bencher, &[crop, FLIP, NORMALIZE].join(","), 32, 32);
}
