//! Our fast path for 8-bit RGB PNG files must give the pixels that the `png` crate gives.

#![no_main]

use std::io::Cursor;

use mindrecord_transforms::{Chain, Column, Rng, Scratch, Tensor, Transform};

const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
/// The header's depth, colour type, compression, filter method and interlacing.
const RGB: [u8; 5] = [8, 2, 0, 0, 0];

fn add_chunk(file: &mut Vec<u8>, kind: &[u8], data: &[u8]) {
    let chunk = [kind, data].concat();
    file.extend((data.len() as u32).to_be_bytes());
    file.extend(&chunk);
    file.extend(crc32fast::hash(&chunk).to_be_bytes());
}

/// A file of this size, with its header. The fuzzer would hardly find the checksums by itself.
fn start_file([height, width]: [usize; 2]) -> Vec<u8> {
    let mut file = SIGNATURE.to_vec();
    add_chunk(&mut file, b"IHDR", &[&(width as u32).to_be_bytes()[..], &(height as u32).to_be_bytes(), &RGB].concat());
    file
}

/// A sound file, whose rows and their filters are these bytes.
fn of_rows(size: [usize; 2], bytes: &[u8]) -> Vec<u8> {
    let stride = 1 + 3 * size[1];
    let mut rows = Vec::from_iter(bytes.iter().copied().chain([0]).cycle().take(size[0] * stride));
    rows.iter_mut().step_by(stride).for_each(|filter| *filter %= 5);
    let mut file = start_file(size);
    fdeflate::compress_to_vec(&rows).chunks(1 + bytes.len()).for_each(|data| add_chunk(&mut file, b"IDAT", data));
    add_chunk(&mut file, b"IEND", &[]);
    file
}

/// A file that may be damaged. Each of its chunks is given as a byte of length, four of type, and the data.
fn of_chunks(size: [usize; 2], mut bytes: &[u8]) -> Vec<u8> {
    let mut file = start_file(size);
    while let Some((&[length, ref kind @ ..], rest)) = bytes.split_first_chunk::<5>() {
        let (data, rest) = rest.split_at(rest.len().min(length.into()));
        add_chunk(&mut file, kind, data);
        bytes = rest;
    }
    file
}

fn our_pixels(file: &[u8], coordinates: [usize; 2], size: [usize; 2]) -> Option<Vec<u8>> {
    let decode = Transform::Decode { upright: Some(false), unchanged: false, allow_truncated: false, to_8_bits: false };
    let chain = Chain::new(vec![decode, Transform::Crop { coordinates, size }]).unwrap();
    let mut output = Column::default();
    chain.apply(Tensor::new(&[file.len()], file), &mut Rng::new(0), &mut Scratch::default(), &mut output).ok()?;
    Some(output.get(0).bytes.into())
}

fn their_pixels(file: &[u8], [top, left]: [usize; 2], [height, width]: [usize; 2]) -> Option<Vec<u8>> {
    let mut reader = png::Decoder::new(Cursor::new(file)).read_info().ok()?;
    let mut pixels = vec![0; reader.output_buffer_size()?];
    reader.next_frame(&mut pixels).ok()?;
    let rows = pixels.chunks(3 * reader.info().width as usize).skip(top).take(height);
    Some(rows.flat_map(|row| &row[3 * left..][..3 * width]).copied().collect())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((choices, bytes)) = bytes.split_first_chunk::<6>() else { return };
    let choices = choices.map(usize::from);
    let size = [0, 1].map(|axis| 1 + choices[axis] % 24);
    let corner = [0, 1].map(|axis| choices[2 + axis] % size[axis]);
    let window = [0, 1].map(|axis| 1 + choices[4 + axis] % (size[axis] - corner[axis]));

    let sound = of_rows(size, bytes);
    assert_eq!(our_pixels(&sound, corner, window).unwrap(), their_pixels(&sound, corner, window).unwrap());

    let doubtful = of_chunks(size, bytes);
    if let Some(ours) = our_pixels(&doubtful, corner, window) {
        assert_eq!(Some(ours), their_pixels(&doubtful, corner, window));
    }
});
