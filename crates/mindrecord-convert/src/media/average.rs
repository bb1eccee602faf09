//! Shrinks 8-bit pixels by giving each the mean of those that it covers.
//!
//! The loader's `Resize` must round just as OpenCV does, which takes floats and as long as decoding the photo. Here the
//! weights are 256ths, so all sums fit 16 bits, and lines are joined first, so that few remain to be narrowed.

/// For each of `to` pixels in a line of `from`: the first that it covers, and then `count` weights that add up to 256.
struct Taps {
    firsts: Vec<usize>,
    weights: Vec<u16>,
    count: usize,
}

impl Taps {
    fn new(from: usize, to: usize) -> Self {
        let count = from.div_ceil(to) + 1;
        let firsts = Vec::from_iter((0..to).map(|pixel| pixel * from / to));
        let mut weights = Vec::with_capacity(to * count);
        for (pixel, &first) in firsts.iter().enumerate() {
            // The share of the pixel that lies before an edge between two of the old ones.
            let before =
                |edge: usize| (((edge * to).saturating_sub(pixel * from).min(from) * 256 + from / 2) / from) as u16;
            weights.extend((first..first + count).map(|edge| before(edge + 1) - before(edge)));
        }
        Self { firsts, weights, count }
    }

    fn iter(&self) -> impl Iterator<Item = (usize, &[u16])> {
        self.firsts.iter().copied().zip(self.weights.chunks_exact(self.count))
    }
}

/// Narrows a line, four samples at a time in one integer. Both lines have room for that after their last pixel.
#[inline(always)]
fn narrow(line: &[u16], taps: &Taps, count: usize, channels: usize, out: &mut [u16]) {
    const HALVES: u64 = 0x0080_0080_0080_0080;
    for (pixel, (first, weights)) in taps.iter().enumerate() {
        let covered = &line[first * channels..][..(count - 1) * channels + 4];
        let four =
            |tap: usize| bytemuck::pod_read_unaligned::<u64>(bytemuck::cast_slice(&covered[tap * channels..][..4]));
        let sums = (0..count).zip(weights).fold(HALVES, |sums, (tap, &weight)| sums + four(tap) * u64::from(weight));
        out[pixel * channels..][..4].copy_from_slice(&bytemuck::cast::<u64, [u16; 4]>(sums));
    }
}

/// `from` and `to` are a width and a height, and a pixel has up to four channels.
pub(super) fn shrink(pixels: &[u8], channels: usize, from: [usize; 2], to: [usize; 2]) -> Vec<u8> {
    let [across, down] = [0, 1].map(|axis| Taps::new(from[axis], to[axis]));
    let length = from[0] * channels;
    let mut line = vec![0u16; length + across.count * channels + 4];
    let mut sums = vec![0u16; to[0] * channels + 4];
    let mut shrunk = Vec::with_capacity(to[0] * to[1] * channels);
    for (first, weights) in down.iter() {
        line[..length].fill(128);
        for (old, &weight) in pixels.chunks_exact(length).skip(first).zip(weights).filter(|(_, weight)| **weight > 0) {
            line.iter_mut().zip(old).for_each(|(sum, &sample)| *sum += u16::from(sample) * weight);
        }
        line.iter_mut().for_each(|sum| *sum >>= 8);
        // The compiler unrolls the usual case.
        match (across.count, channels) {
            (3, 3) => narrow(&line, &across, 3, 3, &mut sums),
            (count, _) => narrow(&line, &across, count, channels, &mut sums),
        }
        shrunk.extend(sums[..to[0] * channels].iter().map(|sum| (sum >> 8) as u8));
    }
    shrunk
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn each_sample_is_near_its_exact_mean(to in [1..6usize, 1..6], more in [0..9usize, 0..9], channels in 1..5usize, seed: u8) {
            let from = [to[0] + more[0], to[1] + more[1]];
            let pixels = Vec::from_iter((0..from[0] * from[1] * channels).map(|at| (at * at * 37) as u8 ^ seed));
            for (at, found) in super::shrink(&pixels, channels, from, to).into_iter().enumerate() {
                // On a grid that is `to` times as fine, each new pixel covers whole cells.
                let cells = |axis: usize, pixel: usize| (pixel * from[axis]..(pixel + 1) * from[axis]).map(move |cell| cell / to[axis]);
                let covered = cells(1, at / channels / to[0]).flat_map(|y| cells(0, at / channels % to[0]).map(move |x| y * from[0] + x));
                let sum: f64 = covered.map(|pixel| f64::from(pixels[pixel * channels + at % channels])).sum();
                prop_assert!((sum / (from[0] * from[1]) as f64 - f64::from(found)).abs() <= 4.0);
            }
        }
    }
}
