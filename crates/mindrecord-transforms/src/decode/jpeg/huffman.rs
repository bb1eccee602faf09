//! Huffman decoding of one block. Most of the time that a JPEG takes is spent here.

use super::damage::Damage;
use super::idct::{Block, POSITIONS};

/// Codes of up to this many bits are found with one look-up.
const SHORT_BITS: u32 = 10;
/// The bits that a [`Step`] can cover. More make the tables too large for the first-level cache.
const STEP_BITS: u32 = 11;

/// Reads bits from bytes that hold no markers or stuffing. Zeros follow the end.
#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    bytes: &'a [u8],
    next: usize,
    /// The coming bits, from the top down. Between symbols, at least 25 of them are valid.
    ahead: u64,
    valid: u32,
}

impl<'a> Bits<'a> {
    /// The last 8 of `bytes` must be padding.
    #[inline(always)]
    pub fn new(bytes: &'a [u8], start: usize) -> Self {
        let mut bits = Self { bytes, next: start, ahead: 0, valid: 0 };
        bits.refill();
        bits
    }

    #[inline(always)]
    pub fn at_bit(bytes: &'a [u8], bit: usize) -> Self {
        let mut bits = Self::new(bytes, bit / 8);
        bits.skip(bit as u32 % 8);
        bits
    }

    /// The number of bits that have been read.
    #[inline(always)]
    pub fn bit(&self) -> usize {
        8 * self.next - self.valid as usize
    }

    /// The number of bytes that have been read, in whole or in part.
    #[inline(always)]
    pub fn position(&self) -> usize {
        self.next - self.valid as usize / 8
    }

    /// Makes at least 56 bits valid.
    #[inline(always)]
    pub fn refill(&mut self) {
        if let Some(word) = self.bytes.get(self.next..self.next + 8).and_then(<[u8]>::first_chunk) {
            self.ahead |= u64::from_be_bytes(*word) >> self.valid;
        }
        self.next += (self.valid as usize ^ 63) >> 3;
        self.valid |= 56;
    }

    #[inline(always)]
    fn skip(&mut self, count: u32) {
        self.ahead <<= count;
        self.valid -= count;
    }

    #[inline(always)]
    pub fn symbol(&mut self, code: &Code) -> Result<u8, Damage> {
        let (length, symbol) = code.find(self.ahead)?;
        self.refill();
        self.skip(length);
        Ok(symbol)
    }

    /// The next `count` bits, at the top of a word. The bits below them are the later ones.
    #[inline(always)]
    pub fn take(&mut self, count: u32) -> u64 {
        let bits = self.ahead;
        self.skip(count);
        bits
    }

    #[inline(always)]
    pub fn take_number(&mut self, size: u32) -> i16 {
        let number = number(self.ahead, size);
        self.skip(size);
        number
    }
}

/// The signed number in the top `size` bits. One that starts with 0 is negative.
#[inline(always)]
fn number(bits: u64, size: u32) -> i16 {
    let negative = (!bits as i64 >> 63) as i32;
    ((bits >> 1 >> (63 - size)) as i32 - (negative & ((1 << size) - 1))) as i16
}

/// A Huffman code.
pub(super) struct Code {
    /// The length and symbol that each run of bits starts with. The length is 0 if the code is longer.
    short: [[u8; 2]; 1 << SHORT_BITS],
    /// By length: the first code that is too large, and what turns a code into its index among `symbols`.
    longer: [(u32, u32); 17],
    symbols: [u8; 256],
}

impl Code {
    /// Takes 16 counts of codes, by length, and then their symbols.
    pub fn new(definition: &[u8]) -> Result<Self, Damage> {
        let (counts, symbols) = definition.split_at_checked(16).ok_or(Damage::Table)?;
        let mut code = Self { short: [[0; 2]; _], longer: [(0, 0); _], symbols: [0; _] };
        code.symbols.get_mut(..symbols.len()).ok_or(Damage::Table)?.copy_from_slice(symbols);
        let mut first = 0u32;
        let mut index = 0u32;
        for (length, &count) in (1..).zip(counts) {
            let end = first + u32::from(count);
            if end > 1 << length {
                return Err(Damage::Table);
            }
            code.longer[length as usize] = (end, index.wrapping_sub(first));
            if let Some(spare) = SHORT_BITS.checked_sub(length) {
                let runs = code.short[(first << spare) as usize..(end << spare) as usize].chunks_mut(1 << spare);
                runs.zip(&symbols[index as usize..]).for_each(|(run, &symbol)| run.fill([length as u8, symbol]));
            }
            first = end << 1;
            index += u32::from(count);
        }
        Ok(code)
    }

    #[inline(always)]
    fn short(&self, bits: u64) -> Option<(u32, u8)> {
        let [length, symbol] = self.short[(bits >> (64 - SHORT_BITS)) as usize];
        (length > 0).then_some((length.into(), symbol))
    }

    #[inline(always)]
    fn long(&self, bits: u64) -> Option<(u32, u8)> {
        // Counting needs no branch, where searching would mispredict.
        let code = |length: u32| (bits >> (64 - length)) as u32;
        let too_short = (SHORT_BITS + 1..17).filter(|&length| code(length) >= self.longer[length as usize].0).count();
        let length = SHORT_BITS + 1 + too_short as u32;
        let to_index = self.longer.get(length as usize)?.1;
        Some((length, self.symbols[usize::from(code(length).wrapping_add(to_index) as u8)]))
    }

    #[inline(always)]
    fn find(&self, bits: u64) -> Result<(u32, u8), Damage> {
        self.short(bits).or_else(|| self.long(bits)).ok_or(Damage::Code)
    }
}

/// All that the next [`STEP_BITS`] bits say: up to two coefficients, and perhaps the end of the block.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Step {
    bits: u8,
    /// How far to move along the block. 64 or more ends it.
    advance: u8,
    /// Where the values go, from the present place. A value that is lacking is a zero for the next free place.
    offsets: [u8; 2],
    values: [i16; 2],
}

impl Step {
    const EMPTY: Self = Self { bits: 0, advance: 0, offsets: [0; 2], values: [0; 2] };
    /// Reaches past any block, so it is never taken.
    const NONE: Self = Self { offsets: [64; 2], ..Self::EMPTY };

    /// One more coefficient, before this step of one at most.
    fn after(self, bits: u8, zeros: u8, value: i16) -> Self {
        Self {
            bits: bits + self.bits,
            advance: zeros + 1 + self.advance,
            offsets: [zeros, zeros + 1 + self.offsets[0]],
            values: [value, self.values[0]],
        }
    }

    /// Fills `table`, whose length is a power of two, with the step that each index spells. Each coefficient goes
    /// before the step that `tails` has for the bits left over: those for `n` bits start at `1 << n`.
    fn fill(table: &mut [Self], definition: &[u8], tails: Option<&[Self]>) {
        let room = table.len().ilog2();
        let mut symbols = &definition[16..];
        let mut rest = table;
        for (length, &count) in (1..=room).zip(definition) {
            for &symbol in symbols.split_off(..count.into()).unwrap_or_default() {
                let steps = rest.split_off_mut(..1 << (room - length)).unwrap_or_default();
                let zeros = symbol >> 4;
                let size = u32::from(symbol & 15);
                if size == 0 && zeros < 15 {
                    steps.fill(Self { bits: length as u8, advance: 64, ..Self::EMPTY });
                } else if let (Some(tails), Some(left)) = (tails, room.checked_sub(length + size)) {
                    for (bits, steps) in steps.chunks_exact_mut(1 << left).enumerate() {
                        let value = number((bits as u64) << 1 << (63 - size), size);
                        let pairs = steps.iter_mut().zip(&tails[1 << left..]);
                        pairs.for_each(|(step, tail)| *step = tail.after((length + size) as u8, zeros, value));
                    }
                }
            }
        }
    }
}

/// The code for the 63 higher coefficients of a block.
pub(super) struct AcCode {
    steps: [Step; 1 << STEP_BITS],
    code: Code,
}

/// A table, kept with its definition: most files have the same ones as the file before.
pub(super) struct Cached<T>(Option<Box<(Vec<u8>, T)>>);

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Cached<T> {
    pub fn define(&mut self, definition: &[u8], build: fn(&[u8]) -> Result<T, Damage>) -> Result<(), Damage> {
        match &mut self.0 {
            Some(kept) if kept.0 == definition => {}
            Some(kept) => {
                kept.1 = build(definition)?;
                definition.clone_into(&mut kept.0);
            }
            None => self.0 = Some(Box::new((definition.to_vec(), build(definition)?))),
        }
        Ok(())
    }

    pub fn get(&self) -> &T {
        &self.0.as_ref().expect("tables are defined before the scan").1
    }
}

impl AcCode {
    pub fn new(definition: &[u8]) -> Result<Self, Damage> {
        let mut ac = Self { code: Code::new(definition)?, steps: [Step::NONE; _] };
        // Steps of no coefficient, and of one at most.
        let [mut ends, mut singles] = [[Step::EMPTY; 1 << STEP_BITS]; 2];
        for room in 0..STEP_BITS {
            Step::fill(&mut ends[1 << room..2 << room], definition, None);
            Step::fill(&mut singles[1 << room..2 << room], definition, Some(&ends));
        }
        Step::fill(&mut ac.steps, definition, Some(&singles));
        Ok(ac)
    }
}

/// Reads a block, and adds to the running `level` of its first coefficient. With `KEEP` it fills in `block`, which
/// must be zero.
#[inline(always)]
pub(super) fn read_block<const KEEP: bool>(
    bits: &mut Bits<'_>,
    dc: &Code,
    ac: &AcCode,
    level: &mut i16,
    block: &mut Block,
) -> Result<(), Damage> {
    let mut put = |place: usize, value| {
        if KEEP {
            block.0[usize::from(POSITIONS[place & 63] & 63)] = value;
        }
    };
    // Each look-up comes before the refill, so that it need not wait for it.
    let size @ ..16 = bits.symbol(dc)? else { return Err(Damage::Code) };
    *level = level.wrapping_add(bits.take_number(size.into()));
    put(0, *level);

    let mut place = 1;
    while place < 64 {
        let step = &ac.steps[(bits.ahead >> (64 - STEP_BITS)) as usize];
        bits.refill();
        // After the last coefficient comes the next block, which a step would misread.
        let last = place + usize::from(step.offsets[1]);
        if last < 63 {
            put(place + usize::from(step.offsets[0]), step.values[0]);
            put(last, step.values[1]);
            bits.skip(step.bits.into());
            place += usize::from(step.advance);
            continue;
        }
        let (length, symbol) = ac.code.find(bits.ahead)?;
        bits.skip(length);
        place += usize::from(symbol >> 4);
        match symbol & 15 {
            0 if symbol < 0xF0 => break,
            0 => {}
            size if place < 64 => put(place, bits.take_number(size.into())),
            _ => return Err(Damage::Code),
        }
        place += 1;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    #[test]
    fn steps_read_what_single_symbols_do() {
        let dc = Code::new(&[0, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 5, 15]).unwrap();
        let counts = [0, 2, 2, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2];
        let symbols = [1, 2, 0x11, 3, 0x21, 5, 10, 0, 0xF0, 0xF1, 0x32, 4, 6, 7, 8, 9, 0x12, 0x13, 0x14, 15];
        let definition = [&counts[..], &symbols].concat();
        let fast = AcCode::new(&definition).unwrap();
        let plain = AcCode { steps: [Step::NONE; _], code: Code::new(&definition).unwrap() };
        let mut rng = Rng::new(1);
        let bytes: Vec<u8> = (0..4000).map(|_| rng.next_u64() as u8).collect();
        let mut whole_blocks = 0;
        for start in 0..3000 {
            let read = |ac| {
                let mut bits = Bits::new(&bytes, start);
                let mut block = Block::ZERO;
                read_block::<true>(&mut bits, &dc, ac, &mut 0, &mut block).map(|()| (block.0, bits.position()))
            };
            assert_eq!(read(&fast), read(&plain));
            whole_blocks += usize::from(read(&fast).is_ok());
        }
        assert!(whole_blocks > 1000, "{whole_blocks}");
    }

    #[test]
    fn a_table_with_too_many_codes_is_refused() {
        assert!(Code::new(&[3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3]).is_err());
    }
}
