//! Byte shuffles for quads of 32-bit elements, one for each combination of widths.

/// Selects a zero byte, in both AVX2 and NEON.
const ZERO: u8 = 0x80;

#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub(super) struct Pack {
    pub shuffle: [u8; 16],
    pub code: u8,
    pub length: u8,
}

/// Bit `i` of the position is set if element `i` needs more than one byte, and bit `4 + i` if more than two.
pub(super) static PACK: [Pack; 256] = {
    let mut table = [Pack { shuffle: [ZERO; 16], code: 0, length: 0 }; 256];
    let mut step = 0;
    while step < 256 * 4 {
        let flags = step / 4;
        let element = step % 4;
        let entry = &mut table[flags];
        let code = ((flags >> element) & 1) + ((flags >> (4 + element)) & 1);
        entry.code |= (code as u8) << (6 - 2 * element);
        let mut byte = 0;
        while byte < 1 << code {
            entry.shuffle[entry.length as usize] = 4 * element as u8 + byte;
            entry.length += 1;
            byte += 1;
        }
        step += 1;
    }
    table
};

/// Puts each element at the top of its lane, so that an arithmetic shift to the right extends its sign.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub(super) struct Unpack {
    pub shuffle: [u8; 16],
    pub shifts: [i32; 4],
}

/// By code byte: the shuffle, and the bytes that the quad takes, or 0 if it has an 8-byte element.
pub(super) static UNPACK: ([Unpack; 256], [u8; 256]) = {
    let mut table = [Unpack { shuffle: [ZERO; 16], shifts: [0; 4] }; 256];
    let mut lengths = [0; 256];
    let mut step = 0;
    while step < 256 * 4 {
        let codes = step / 4;
        let element = step % 4;
        if codes & (codes >> 1) & 0b0101_0101 == 0 {
            let width = 1 << ((codes >> (6 - 2 * element)) & 3);
            table[codes].shifts[element] = 32 - 8 * width as i32;
            let mut byte = 4 - width;
            while byte < 4 {
                table[codes].shuffle[4 * element + byte] = lengths[codes];
                lengths[codes] += 1;
                byte += 1;
            }
        }
        step += 1;
    }
    (table, lengths)
};
