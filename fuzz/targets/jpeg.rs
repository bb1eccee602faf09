#![no_main]

use mindrecord_transforms::{Chain, Column, Rng, Scratch, Tensor, Transform};

/// The middle of an image, decoded alone or cut from the whole.
fn middle(file: &[u8], is_fused: bool) -> Option<Vec<u8>> {
    let decode = Transform::Decode { upright: Some(true), unchanged: false, allow_truncated: true, to_8_bits: true };
    let apart = (!is_fused).then_some(Transform::Slice { slices: Vec::new() });
    let chain = Chain::new([decode].into_iter().chain(apart).chain([Transform::CenterCrop { size: [9, 9] }]).collect());
    let (mut output, shape) = (Column::default(), [file.len()]);
    chain.unwrap().apply(Tensor::new(&shape, file), &mut Rng::new(0), &mut Scratch::default(), &mut output).ok()?;
    Some(output.get(0).bytes.into())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A large image would only slow the search.
    let is_large = |frame: &[u8]| frame[0] == 0xFF && frame[1] >> 4 == 0xC && frame[1] != 0xC4 && frame[5] | frame[7] > 0;
    if bytes.starts_with(&[0xFF, 0xD8]) && !bytes.windows(9).any(is_large) {
        // Damage below the middle stops only the whole image.
        let (alone, of_whole) = (middle(bytes, true), middle(bytes, false));
        assert!(of_whole.is_none() || alone == of_whole);
    }
});
