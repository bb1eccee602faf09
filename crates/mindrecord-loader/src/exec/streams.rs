//! Shapes of stream that several steps share.

use mindrecord::check_interrupt;

use super::{Cursor, ItemPlan, PlanStream};
use crate::Result;

/// A [`PlanStream`] whose whole cursor is its position, the number of items that it has given or skipped.
pub(crate) trait FlatStream: Send {
    fn next_item(&mut self) -> Result<Option<ItemPlan>>;

    fn skip_items(&mut self, count: u64) -> Result<u64>;

    fn position(&mut self) -> &mut u64;
}

impl<S: FlatStream> PlanStream for S {
    fn next(&mut self) -> Result<Option<ItemPlan>> {
        self.next_item()
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        self.skip_items(count)
    }

    fn cursor(&mut self) -> Result<Cursor> {
        Ok(Cursor::new([*self.position()], []))
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        [*self.position()] = cursor.at()?;
        Ok(())
    }
}

/// A stream whose items are found by their positions.
pub(crate) struct Numbered<F> {
    at: F,
    position: u64,
    length: u64,
}

impl<F: FnMut(u64) -> Result<ItemPlan> + Send + 'static> Numbered<F> {
    pub fn open(length: u64, at: F) -> Result<Box<dyn PlanStream>> {
        Ok(Box::new(Self { at, position: 0, length }))
    }
}

impl<F: FnMut(u64) -> Result<ItemPlan> + Send + 'static> FlatStream for Numbered<F> {
    fn next_item(&mut self) -> Result<Option<ItemPlan>> {
        (self.skip_items(1)? == 1).then(|| (self.at)(self.position - 1)).transpose()
    }

    fn skip_items(&mut self, count: u64) -> Result<u64> {
        let skipped = count.min(self.length.saturating_sub(self.position));
        self.position += skipped;
        Ok(skipped)
    }

    fn position(&mut self) -> &mut u64 {
        &mut self.position
    }
}

/// A stream that can only be walked from its start, so that its cursor is a count.
pub(crate) struct Counted<F> {
    next: F,
    position: u64,
    /// How far `next` has come. It catches up only when an item is wanted.
    walked: u64,
    length: Option<u64>,
}

impl<F: FnMut() -> Result<Option<ItemPlan>> + Send + 'static> Counted<F> {
    /// With a `length`, skipping is arithmetic.
    pub fn open(length: Option<u64>, next: F) -> Result<Box<dyn PlanStream>> {
        Ok(Box::new(Self { next, position: 0, walked: 0, length }))
    }

    fn walk(&mut self) -> Result<Option<ItemPlan>> {
        let item = if self.length == Some(self.walked) { None } else { (self.next)()? };
        self.walked += u64::from(item.is_some());
        if item.is_none() {
            self.length = Some(self.walked);
        }
        self.position = if item.is_some() { self.position.max(self.walked) } else { self.walked };
        Ok(item)
    }

    fn catch_up(&mut self) -> Result<()> {
        while self.walked < self.position {
            if self.walked % 1024 == 1023 {
                check_interrupt()?;
            }
            self.walk()?;
        }
        Ok(())
    }
}

impl<F: FnMut() -> Result<Option<ItemPlan>> + Send + 'static> FlatStream for Counted<F> {
    fn next_item(&mut self) -> Result<Option<ItemPlan>> {
        if self.length.is_some_and(|length| self.position >= length) {
            return Ok(None);
        }
        self.catch_up()?;
        self.walk()
    }

    fn skip_items(&mut self, count: u64) -> Result<u64> {
        let before = self.position;
        self.position = before.saturating_add(count).min(self.length.unwrap_or(u64::MAX));
        if self.length.is_none() {
            self.catch_up()?;
        }
        Ok(self.position.saturating_sub(before))
    }

    fn position(&mut self) -> &mut u64 {
        &mut self.position
    }
}

/// The streams that an [`InTurn`] runs through.
pub(crate) trait Turns: Send + 'static {
    /// Starts a turn, if there is one. The `empty` turns just before it gave nothing.
    fn open(&mut self, turn: u64, empty: u64) -> Result<Option<Box<dyn PlanStream>>>;

    /// How many turns from this one on are known to be equally long, and how long.
    fn alike(&mut self, turn: u64) -> Result<(u64, u64)>;
}

/// Several streams, one after another.
pub(crate) struct InTurn<P> {
    turns: P,
    /// The turn after the present one.
    next_turn: u64,
    current: Option<Box<dyn PlanStream>>,
    empty: u64,
}

impl<P: Turns> InTurn<P> {
    pub fn open(turns: P) -> Result<Box<dyn PlanStream>> {
        Ok(Box::new(Self { turns, next_turn: 0, current: None, empty: 0 }))
    }

    /// Starts the next turn, if there is one.
    fn advance(&mut self) -> Result<bool> {
        check_interrupt()?;
        // The last stream goes first, so that its order can be reused.
        self.current = None;
        self.current = self.turns.open(self.next_turn, self.empty)?;
        let started = u64::from(self.current.is_some());
        self.next_turn = self.next_turn.saturating_add(started);
        self.empty += started;
        Ok(self.current.is_some())
    }
}

impl<P: Turns> PlanStream for InTurn<P> {
    fn next(&mut self) -> Result<Option<ItemPlan>> {
        loop {
            if let Some(item) = self.current.as_mut().map(|current| current.next()).transpose()?.flatten() {
                self.empty = 0;
                return Ok(Some(item));
            } else if !self.advance()? {
                return Ok(None);
            }
        }
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        let mut rest = count;
        while rest > 0 {
            if let Some(skipped @ 1..) = self.current.as_mut().map(|current| current.skip(rest)).transpose()? {
                rest -= skipped;
                self.empty = 0;
                continue;
            }
            let (turns, length) = self.turns.alike(self.next_turn)?;
            let whole = turns.min((rest - 1).checked_div(length).unwrap_or(turns));
            rest -= whole * length;
            self.next_turn = self.next_turn.saturating_add(whole);
            if !self.advance()? {
                break;
            }
        }
        Ok(count - rest)
    }

    fn cursor(&mut self) -> Result<Cursor> {
        Ok(Cursor::new([self.next_turn], self.current.as_mut().map(|current| current.cursor()).transpose()?))
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        [self.next_turn] = cursor.at()?;
        if cursor.has_inputs() {
            self.current = self.turns.open(self.next_turn.saturating_sub(1), 0)?;
        }
        self.current.as_mut().map_or(Ok(()), |current| current.seek(cursor.input(0)?))
    }
}

/// A stream without its first items. They are skipped on the thread that first asks for one.
pub(crate) fn skipping(input: Box<dyn PlanStream>, count: u64) -> Box<dyn PlanStream> {
    Box::new(Skipping { input, left: count })
}

struct Skipping {
    input: Box<dyn PlanStream>,
    left: u64,
}

impl Skipping {
    #[inline]
    fn rest(&mut self) -> Result<&mut dyn PlanStream> {
        if self.left > 0 {
            self.input.skip(std::mem::take(&mut self.left))?;
        }
        Ok(self.input.as_mut())
    }
}

impl PlanStream for Skipping {
    fn next(&mut self) -> Result<Option<ItemPlan>> {
        self.rest()?.next()
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        self.rest()?.skip(count)
    }

    fn cursor(&mut self) -> Result<Cursor> {
        Ok(Cursor::new([self.left], [self.input.cursor()?]))
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        [self.left] = cursor.at()?;
        self.input.seek(cursor.input(0)?)
    }
}
