//! From places in a text to positions among its tokens. The tokenizer tells no offsets, so the text up to each place
//! is tokenized again.

use std::ops::Range;

use crate::tokens::Tokenizer;

pub(super) struct Positions<'a> {
    tokenizer: &'a Tokenizer,
    text: &'a str,
    ids: &'a [u32],
    /// The last special token that was passed, in bytes and in tokens. Nothing before one changes what comes after it.
    restart: (usize, usize),
}

impl<'a> Positions<'a> {
    pub fn new(tokenizer: &'a Tokenizer, text: &'a str, ids: &'a [u32]) -> Self {
        Self { tokenizer, text, ids, restart: (0, 0) }
    }

    /// The tokens that have any of these bytes. Spans must be asked for in order.
    pub fn of(&mut self, span: &Range<usize>) -> Result<Range<usize>, String> {
        Ok(self.around(span.start)?.start..self.around(span.end)?.end)
    }

    /// The token that `place` is inside of, or an empty range if it lies between two.
    fn around(&mut self, place: usize) -> Result<Range<usize>, String> {
        if place == self.text.len() {
            return Ok(self.ids.len()..self.ids.len());
        }
        let (byte, first) = if self.restart.0 < place { self.restart } else { (0, 0) };
        let start = self.tokenizer.encode_bare(&self.text[byte..place])?;
        let same = start.iter().zip(&self.ids[first..]).take_while(|(a, b)| a == b).count();
        if same == 0 && byte > 0 {
            self.restart = (0, 0);
            return self.around(place);
        }
        if let Some(last) = start[..same].iter().rposition(|&id| self.tokenizer.special(id).is_some())
            && let Some(spelling) = self.tokenizer.special(start[last])
            && let Some(at) = self.text[byte..place].rfind(spelling)
            && same == start.len()
        {
            self.restart = (byte + at, first + last);
        }
        // The last few tokens may be cut otherwise once the text goes on. Their spellings tell how far they reach.
        let mut left: usize = start[same..].iter().map(|&id| self.tokenizer.width(id)).sum();
        let mut position = first + same;
        while left > 0 && position < self.ids.len() {
            match left.checked_sub(self.tokenizer.width(self.ids[position])) {
                Some(rest) => left = rest,
                None => return Ok(position..position + 1),
            }
            position += 1;
        }
        Ok(position..position)
    }
}
