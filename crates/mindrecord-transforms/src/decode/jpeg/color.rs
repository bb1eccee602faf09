//! Chroma upsampling and conversion to RGB, with libjpeg's rounding.

/// Weighs the nearer of two chroma rows three to one. The sums are four times too large.
#[inline(always)]
pub(super) fn blend(near: &[u8], far: &[u8], sums: &mut [u16]) {
    for ((sum, &near), &far) in sums.iter_mut().zip(near).zip(far) {
        *sum = 3 * u16::from(near) + u16::from(far);
    }
}

/// Makes two samples of each sum but the outer two, which are only neighbours.
#[inline(always)]
pub(super) fn widen(sums: &[u16], rounding: [u16; 2], samples: &mut [u8]) {
    let neighbours = sums.iter().zip(&sums[1..]).zip(&sums[2..]);
    for (pair, ((&left, &middle), &right)) in samples.as_chunks_mut().0.iter_mut().zip(neighbours) {
        let first = (3 * middle + left + rounding[0]) >> 4;
        let second = (3 * middle + right + rounding[1]) >> 4;
        *pair = (first | second << 8).to_le_bytes();
    }
}

/// `(a * b + 2^14) >> 15`, which is one instruction for 16-bit lanes.
#[inline(always)]
fn scale(a: i16, b: i16) -> i16 {
    ((((i32::from(a) * i32::from(b)) >> 14) + 1) >> 1) as i16
}

#[inline(always)]
fn pixel(luma: u8, cb: u8, cr: u8) -> [u8; 3] {
    let luma = i16::from(luma);
    let cb = i16::from(cb) - 128;
    let cr = i16::from(cr) - 128;
    let green = ((-22554 * i32::from(cb) + 18734 * i32::from(cr) + 32768) >> 16) as i16 - cr;
    let byte = |offset: i16| (luma + offset).clamp(0, 255) as u8;
    [byte(cr + scale(cr, 13173)), byte(green), byte(2 * cb + scale(cb, -7471))]
}

#[inline(always)]
pub(super) fn to_rgb(luma: &[u8], cb: &[u8], cr: &[u8], red: &mut [u8], green: &mut [u8], blue: &mut [u8]) {
    for ((((&luma, &cb), &cr), red), (green, blue)) in
        luma.iter().zip(cb).zip(cr).zip(red).zip(green.iter_mut().zip(blue))
    {
        [*red, *green, *blue] = pixel(luma, cb, cr);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_chroma_converts_as_with_16_bit_constants() {
        let fixed = |factor: f64| (factor * 65536.0).round() as i32;
        for (cb, cr, luma) in (0..=255).flat_map(|cb| (0..=255).flat_map(move |cr| [(cb, cr, 10), (cb, cr, 245)])) {
            let b = i32::from(cb) - 128;
            let r = i32::from(cr) - 128;
            let offsets = [fixed(1.402) * r, -fixed(0.34414) * b - fixed(0.71414) * r, fixed(1.772) * b];
            let expected = offsets.map(|offset| (i32::from(luma) + ((offset + 32768) >> 16)).clamp(0, 255) as u8);
            assert_eq!(pixel(luma, cb, cr), expected, "{luma} {cb} {cr}");
        }
    }
}
