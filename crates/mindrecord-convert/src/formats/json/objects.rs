//! Finds the objects in JSON Lines, or in one JSON array, without parsing them.

use memchr::{memchr2_iter, memchr3};

use crate::io::text;

/// How far the reading of a file has come.
#[derive(Clone, Copy, Default)]
pub(crate) struct Objects {
    pub has_begun: bool,
    pub in_array: bool,
    /// Whether any object may take several lines. If not, a line that is cut short spoils only itself.
    pub spans_lines: bool,
}

impl Objects {
    /// Passes over what stands between objects, and returns where the next starts, or the line that stands in its
    /// place.
    #[inline]
    pub fn start(&mut self, bytes: &[u8], mut at: usize) -> Option<usize> {
        loop {
            match &bytes[at..] {
                [] => return None,
                [b'[', rest @ ..] if !self.has_begun && matches!(rest.trim_ascii_start(), [] | [b'{' | b']', ..]) => {
                    self.in_array = true;
                    self.has_begun = true;
                }
                [b']', ..] if self.in_array => (self.in_array, self.has_begun) = (false, false),
                [b' ' | b'\t' | b'\r' | b'\n' | b',', ..] => {}
                // Each of the files that were joined may have a byte-order mark.
                [0xef, 0xbb, 0xbf, ..] => at += 2,
                [b'/', b'/', ..] | [b'`', b'`', b'`', ..] => at = text::line_end(bytes, at).0 - 1,
                [first, ..] => {
                    self.has_begun |= *first == b'{';
                    return Some(at);
                }
            }
            at += 1;
        }
    }

    /// Whether the object that starts a line of these bytes may go on past its end.
    #[inline]
    pub fn may_span(self, line: &[u8]) -> bool {
        self.spans_lines || self.in_array || line.trim_ascii_end() == b"{"
    }

    /// Where that which starts at `start` ends, unless the bytes end first.
    pub fn end(self, bytes: &[u8], start: usize) -> Option<usize> {
        let mut at = start;
        let mut depth = 0usize;
        if bytes[start] != b'{' {
            return Some(text::line_end(bytes, start).0).filter(|&end| end < bytes.len());
        }
        let mut may_span = None;
        loop {
            match *bytes.get(at)? {
                b'\n' | b'\r' if !*may_span.get_or_insert_with(|| self.may_span(&bytes[start..at])) => return Some(at),
                b'"' => loop {
                    at += 1 + memchr3(b'"', b'\\', b'\n', bytes.get(at + 1..)?)?;
                    match bytes[at] {
                        b'"' => break,
                        b'\n' => return Some(at - usize::from(bytes[at - 1] == b'\r')),
                        _ => at += usize::from(*bytes.get(at + 1)? != b'\n'),
                    }
                },
                b'{' => depth += 1,
                b'}' if depth == 1 => return Some(at + 1),
                b'}' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
    }

    /// The length of the whole objects that some bytes start with. The reading moves on past them.
    pub fn boundary(&mut self, bytes: &[u8]) -> usize {
        let lines = &bytes[..text::whole_lines(bytes)];
        let opens_object = |end| lines[..end].iter().rfind(|byte| !b" \t".contains(byte)) == Some(&b'{');
        // In true JSON Lines, every line end will do.
        if self.has_begun
            && !self.may_span(b"")
            && !lines.is_empty()
            && !memchr2_iter(b'\n', b'\r', lines).any(opens_object)
        {
            return lines.len();
        }
        let mut state = *self;
        let mut whole = 0;
        while let Some(end) = state.start(bytes, whole).and_then(|start| state.end(bytes, start)) {
            *self = state;
            whole = end;
        }
        whole
    }
}
