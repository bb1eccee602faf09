//! The rows laid end to end, each with its end token.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::documents::{Corpus, Documents};
use super::end_tokens::{EndToken, Ended};
use crate::Result;

/// The lengths of more rows than this are not read just to find the fullest window, which would take seconds.
const MOST_MEASURED: u64 = 1 << 25;

pub(crate) struct Ring {
    pub documents: Arc<Documents>,
    /// One for each corpus.
    spacings: Vec<Spacing>,
}

/// Where the rows of a corpus lie in the ring.
#[derive(PartialEq)]
enum Spacing {
    /// Every row gets this many tokens added.
    Even(u64),
    /// Only some rows get an end token. This is where each row ends.
    Listed(Vec<u64>),
}

impl Ring {
    /// Adds `gap` tokens to every row, whatever it ends in.
    pub fn with_gap(documents: Arc<Documents>, gap: u64) -> Self {
        let spacings = documents.corpora.iter().map(|_| Spacing::Even(gap)).collect();
        Self { documents, spacings }
    }

    /// Adds the end token to the rows that lack it. `progress` is told of a scan of all rows.
    pub(super) fn with_end_token(
        documents: Arc<Documents>,
        token: EndToken<'_>,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<Self> {
        let spacing = |corpus: &Corpus| match token.find(corpus, &mut progress)? {
            Ended::NoRow => Ok(Spacing::Even(1)),
            Ended::EveryRow => Ok(Spacing::Even(0)),
            Ended::Rows(is_ended) => Spacing::listed(corpus, &is_ended),
        };
        let spacings = documents.corpora.iter().map(spacing).collect::<Result<_>>()?;
        Ok(Self { documents, spacings })
    }

    /// Whether it is the ring that [`with_gap`](Self::with_gap) makes.
    pub fn has_gap(&self, gap: u64) -> bool {
        self.spacings.iter().all(|spacing| *spacing == Spacing::Even(gap))
    }

    /// The number of tokens.
    pub(super) fn len(&self) -> u64 {
        self.documents.corpora.iter().zip(&self.spacings).map(|(corpus, spacing)| spacing.len(corpus)).sum()
    }

    /// Visits the rows from the one that holds the token at `start`. `visit` gets a row's number, its length with its
    /// end token, and how many of its tokens come before `start`.
    pub(super) fn walk(&self, mut start: u64, mut visit: impl FnMut(u64, u64, u64) -> ControlFlow<()>) -> Result<()> {
        let mut first_row = 0;
        let mut flow = ControlFlow::Continue(());
        for (corpus, spacing) in self.documents.corpora.iter().zip(&self.spacings) {
            spacing.walk(corpus, start, |row, length, before| {
                flow = visit(first_row + row, length, before);
                flow
            })?;
            if flow.is_break() {
                break;
            }
            start = start.saturating_sub(spacing.len(corpus));
            first_row += corpus.reader.len();
        }
        Ok(())
    }

    /// A bound on the rows that a window touches, wherever it begins. The ring must be at least as long.
    pub(super) fn most_in_window(&self, window: usize) -> Result<usize> {
        if self.documents.rows() > MOST_MEASURED {
            return Ok(window);
        }
        let last_start = self.len() + window as u64;
        // The ends of the latest rows: as many as any window has touched so far. It never shrinks, so it is the answer.
        let mut ends = VecDeque::new();
        let mut start = 0;
        for _lap in 0..2 {
            self.walk(0, |_, length, _| {
                if length > 0 {
                    if ends.front().is_some_and(|&end| end + window as u64 <= start + 1) {
                        ends.pop_front();
                    }
                    start += length;
                    ends.push_back(start);
                }
                if start < last_start { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
        }
        Ok(ends.len().max(1))
    }
}

impl Spacing {
    fn listed(corpus: &Corpus, is_ended: &[bool]) -> Result<Self> {
        let mut ends = Vec::with_capacity(is_ended.len());
        let mut end = 0;
        // With a gap, the walk visits empty rows too.
        corpus.lengths.walk(0, 1, |row, stored, _| {
            end += stored + u64::from(!is_ended[row as usize]);
            ends.push(end);
            ControlFlow::Continue(())
        })?;
        Ok(Self::Listed(ends))
    }

    fn len(&self, corpus: &Corpus) -> u64 {
        match self {
            Self::Even(gap) => corpus.lengths.total() + corpus.reader.len() * gap,
            Self::Listed(ends) => ends.last().copied().unwrap_or(0),
        }
    }

    /// As [`Ring::walk`], within one corpus.
    fn walk(&self, corpus: &Corpus, start: u64, mut visit: impl FnMut(u64, u64, u64) -> ControlFlow<()>) -> Result<()> {
        match self {
            &Self::Even(gap) => {
                corpus.lengths.walk(start, gap, |row, stored, before| visit(row, stored + gap, before))?
            }
            Self::Listed(ends) => {
                for row in ends.partition_point(|&end| end <= start)..ends.len() {
                    let begin = ends[..row].last().copied().unwrap_or(0);
                    if visit(row as u64, ends[row] - begin, start.saturating_sub(begin)).is_break() {
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}
