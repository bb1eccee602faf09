//! The buffer of a shuffle. A split holds all its rows in one, so a stored row takes ten bytes there.

use crate::Result;
use crate::exec::{Content, ItemPlan, Key};

/// Marks an item that is kept whole.
const WHOLE: u16 = u16::MAX;
/// An item's origin is looked for among this many of the latest.
const RECENT: usize = 16;

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Entry {
    origin: u16,
    position: u32,
    /// For an item that is kept whole, its place.
    row: u32,
}

#[derive(Default)]
pub(super) struct Buffer {
    entries: Vec<Entry>,
    /// The stage and the key that all items of one epoch of a source share.
    origins: Vec<(usize, u64)>,
    whole: Vec<Option<ItemPlan>>,
    vacant: Vec<u32>,
}

impl Buffer {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn push(&mut self, item: ItemPlan) -> Result<()> {
        self.entries.try_reserve(1)?;
        let entry = match self.packed(&item) {
            Some(entry) => entry,
            None => {
                let place = self.vacant.pop().unwrap_or(self.whole.len() as u32);
                self.whole.try_reserve(1)?;
                self.whole.resize_with(self.whole.len().max(place as usize + 1), || None);
                self.whole[place as usize] = Some(item);
                Entry { origin: WHOLE, position: 0, row: place }
            }
        };
        self.entries.push(entry);
        Ok(())
    }

    fn packed(&mut self, item: &ItemPlan) -> Option<Entry> {
        let Content::Stored(row) = item.content else { return None };
        let row = row.try_into().ok()?;
        let position = item.key.position.try_into().ok()?;
        let own = (item.stage, item.key.epoch);
        let known = self.origins.len();
        let origin =
            (known.saturating_sub(RECENT)..known).rfind(|&origin| self.origins[origin] == own).unwrap_or(known);
        let origin = u16::try_from(origin).ok().filter(|&origin| origin != WHOLE)?;
        if usize::from(origin) == known {
            self.origins.push(own);
        }
        Some(Entry { origin, position, row })
    }

    /// Takes an item out, and puts the last one in its place.
    pub fn swap_remove(&mut self, index: usize) -> Option<ItemPlan> {
        let Entry { origin, position, row } = self.entries.swap_remove(index);
        if origin == WHOLE {
            self.vacant.push(row);
            return self.whole[row as usize].take();
        }
        let (stage, epoch) = self.origins[usize::from(origin)];
        Some(ItemPlan { stage, key: Key { epoch, position: position.into() }, content: Content::Stored(row.into()) })
    }
}
