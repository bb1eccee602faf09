//! The coded data of a scan, and the way through its restart intervals.

use std::ops::Range;

use super::damage::Damage;
use super::huffman::Bits;

const PADDING: [u8; 8] = [0; 8];

/// A scan without stuffing and markers.
#[derive(Default)]
pub(super) struct Coded {
    bytes: Vec<u8>,
    /// Padding follows each. `None` is one that the numbers of the markers pass over.
    intervals: Vec<Option<Range<usize>>>,
    /// The markers were misnumbered in a file that is not cut short. Parts may then be missing, as in libjpeg.
    pub is_misnumbered: bool,
}

impl Coded {
    /// Takes a scan's data off `rest`.
    pub fn load(&mut self, rest: &mut &[u8]) {
        self.bytes.clear();
        self.intervals.clear();
        let mut start = Some(0);
        let mut is_misnumbered = false;
        loop {
            let plain = memchr::memchr(0xFF, rest).unwrap_or(rest.len());
            self.bytes.extend_from_slice(&rest[..plain]);
            let marker = rest[plain..].iter().position(|&byte| byte != 0xFF).map_or(rest.len(), |at| plain + at);
            let code = rest.get(marker).copied();
            if code == Some(0) {
                self.bytes.push(0xFF);
            } else {
                self.intervals.extend(start.map(|start| Some(start..self.bytes.len())));
                self.bytes.extend(PADDING);
                let Some(restart @ 0xD0..=0xD7) = code else {
                    *rest = &rest[plain..];
                    self.is_misnumbered = is_misnumbered && code.is_some();
                    return;
                };
                // libjpeg believes a marker that is one or two ahead, and passes over one that is as far behind.
                let ahead = (usize::from(restart) + 1).wrapping_sub(self.intervals.len()) % 8;
                self.intervals.extend(std::iter::repeat_n(None, if ahead <= 2 { ahead } else { 0 }));
                start = (ahead < 6).then_some(self.bytes.len());
                is_misnumbered = is_misnumbered || ahead > 0;
            }
            *rest = &rest[marker + 1..];
        }
    }

    /// `restart_interval` is the number of units between markers, or 0.
    #[inline(always)]
    pub fn units(&self, restart_interval: usize, may_be_cut: bool) -> Units<'_> {
        let interval = if restart_interval == 0 { usize::MAX } else { restart_interval };
        let bits = Bits::new(&PADDING, 0);
        let is_lenient = may_be_cut || (self.is_misnumbered && restart_interval > 0);
        Units { coded: self, bits, end: 0, next: 0, interval, left: 0, is_lenient, is_dry: false, is_patched: false }
    }
}

/// Reads the coded units of a scan in turn.
pub(super) struct Units<'a> {
    coded: &'a Coded,
    pub bits: Bits<'a>,
    /// Where the present interval ends, the number of the next, and the units in each and in the rest of this one.
    end: usize,
    next: usize,
    interval: usize,
    left: usize,
    is_lenient: bool,
    /// The interval's data has run out, so its other units hold nothing.
    pub is_dry: bool,
    pub is_patched: bool,
}

impl Units<'_> {
    /// Goes to the next unit, and returns whether an interval starts with it.
    #[inline(always)]
    pub fn begin(&mut self) -> bool {
        let restarts = self.left == 0;
        if restarts {
            (self.bits, self.end) = match self.coded.intervals.get(self.next).cloned().flatten() {
                Some(Range { start, end }) => {
                    self.is_dry = false;
                    (Bits::new(&self.coded.bytes[..end + PADDING.len()], start), end)
                }
                None => (Bits::new(&PADDING, 0), 0),
            };
            self.left = self.interval;
            self.next += 1;
        }
        self.left -= 1;
        restarts
    }

    /// Goes to just before a unit that begins at this bit, in a scan that lacks nothing.
    #[inline(always)]
    pub fn jump(&mut self, unit: usize, bit: u32) {
        let number = unit / self.interval;
        let end = self.coded.intervals.get(number).cloned().flatten().map_or(0, |interval| interval.end);
        self.bits = Bits::at_bit(&self.coded.bytes[..end + PADDING.len()], bit as usize);
        self.end = end;
        self.next = number + 1;
        self.left = self.interval - unit % self.interval;
    }

    /// Ends a unit, whose reading gave `outcome`.
    #[inline(always)]
    pub fn finish(&mut self, outcome: Result<(), Damage>) -> Result<(), Damage> {
        if self.bits.position() <= self.end {
            return outcome;
        }
        self.is_dry = true;
        self.is_patched = true;
        if self.is_lenient { Ok(()) } else { Err(Damage::Short) }
    }
}
