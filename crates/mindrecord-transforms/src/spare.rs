//! Large buffers that are kept for the next batch. One thread fills a buffer and another frees it, so all share them.
//!
//! Each spare buffer has a lock of its own, which is only ever tried. No thread waits for another, and a fork in
//! mid-use costs the child one place and nothing else.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The allocator returns blocks of 64 KiB and more to the system, and faulting them in again costs more than
/// filling them. Smaller blocks it recycles well enough itself. Sizes here are in words of 8 bytes.
const SMALLEST: usize = (64 << 10) / 8;
/// The buffers in use and the spare ones together take at most 256 MiB more than were ever in use at once.
const ALLOWANCE: usize = (256 << 20) / 8;
/// For each power of two, this many buffers can be kept.
const PLACES: usize = 64;
/// The largest power of two is of buffers from 32 GiB on.
const POWERS: usize = 20;

struct Place {
    /// The buffer's length, or 0, so that a search need not lock it.
    length: AtomicUsize,
    buffer: Mutex<Vec<u64>>,
}

struct Spares {
    /// A row for each power of two. Both taking and keeping start at its front, which keeps buffers warm in the cache.
    places: [[Place; PLACES]; POWERS],
    users: AtomicUsize,
    kept: AtomicUsize,
    in_use: AtomicUsize,
    most_in_use: AtomicUsize,
}

static SPARES: Spares = Spares::new();

fn power(length: usize) -> usize {
    ((length / SMALLEST).ilog2() as usize).min(POWERS - 1)
}

impl Spares {
    const fn new() -> Self {
        Self {
            places: [const { [const { Place { length: AtomicUsize::new(0), buffer: Mutex::new(Vec::new()) } }; PLACES] };
                POWERS],
            users: AtomicUsize::new(0),
            kept: AtomicUsize::new(0),
            in_use: AtomicUsize::new(0),
            most_in_use: AtomicUsize::new(0),
        }
    }

    fn take(&self, place: &Place, suits: impl Fn(usize) -> bool) -> Option<Vec<u64>> {
        let mut buffer = suits(place.length.load(Relaxed)).then(|| place.buffer.try_lock().ok())??;
        suits(buffer.len()).then(|| {
            place.length.store(0, Relaxed);
            self.kept.fetch_sub(buffer.len(), Relaxed);
            std::mem::take(&mut *buffer)
        })
    }

    fn take_or_allocate(&self, length: usize) -> Option<Vec<u64>> {
        let suits = |found| (length..=2 * length).contains(&found);
        let mut places = self.places[power(length)..].iter().take(2).flatten();
        let allocate =
            || bytemuck::try_zeroed_vec(length).ok().inspect(|new: &Vec<u64>| mindrecord_os::prefer_huge_pages(new));
        let buffer: Vec<u64> = places.find_map(|place| self.take(place, suits)).or_else(allocate)?;
        let in_use = self.in_use.fetch_add(buffer.len(), Relaxed) + buffer.len();
        self.most_in_use.fetch_max(in_use, Relaxed);
        self.trim(ALLOWANCE + self.most_in_use.load(Relaxed).saturating_sub(in_use));
        Some(buffer)
    }

    fn give_back(&self, buffer: Vec<u64>) {
        self.in_use.fetch_sub(buffer.len(), Relaxed);
        if self.users.load(Relaxed) == 0 {
            return;
        }
        let row = &self.places[power(buffer.len())];
        let free = row.iter().filter(|place| place.length.load(Relaxed) == 0);
        // In a full row the last place is given up, so that buffers of a size that is past cannot hold all.
        for place in free.chain(row.last()) {
            if let Ok(mut held) = place.buffer.try_lock() {
                self.kept.fetch_add(buffer.len(), Relaxed);
                self.kept.fetch_sub(held.len(), Relaxed);
                place.length.store(buffer.len(), Relaxed);
                *held = buffer;
                return;
            }
        }
    }

    /// Frees buffers, the largest and least used first, until no more than this is kept.
    fn trim(&self, most: usize) {
        let places = self.places.iter().flatten().rev().take_while(|_| self.kept.load(Relaxed) > most);
        places.for_each(|place| drop(self.take(place, |length| length > 0)));
    }

    fn leave(&self) {
        if self.users.fetch_sub(1, Relaxed) == 1 {
            self.trim(0);
            self.most_in_use.store(self.in_use.load(Relaxed), Relaxed);
        }
    }
}

/// A buffer of at least this length, with zeros or old contents. It must go to [`give_back`] at the same length.
pub(crate) fn take_or_allocate(length: usize) -> Option<Vec<u64>> {
    if length < SMALLEST { bytemuck::try_zeroed_vec(length).ok() } else { SPARES.take_or_allocate(length) }
}

#[inline]
pub(crate) fn give_back(buffer: Vec<u64>) {
    if buffer.len() >= SMALLEST {
        SPARES.give_back(buffer);
    }
}

/// Buffers are kept for reuse only while one of these exists.
pub struct Recycling(());

impl Recycling {
    /// Starts to keep them.
    pub fn start() -> Self {
        SPARES.users.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Recycling {
    fn drop(&mut self) {
        SPARES.leave();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A batch of 256 images of 224 by 224 in `float32`. Memory that is never touched costs nothing.
    const BATCH: usize = 256 * 3 * 224 * 224 * 4 / 8;

    fn in_use() -> Box<Spares> {
        let spares = Box::new(Spares::new());
        spares.users.store(1, Relaxed);
        spares
    }

    #[test]
    fn many_large_batches_are_all_used_again() {
        let spares = in_use();
        for round in 0..3 {
            let mut batches: Vec<_> = (0..8).map(|_| spares.take_or_allocate(BATCH).unwrap()).collect();
            assert!(batches.iter().all(|batch| batch[0] == round));
            batches.iter_mut().for_each(|batch| batch[0] += 1);
            batches.into_iter().for_each(|batch| spares.give_back(batch));
        }
        spares.leave();
        assert_eq!(spares.kept.load(Relaxed), 0);
    }

    #[test]
    fn buffers_of_sizes_that_are_past_do_not_pile_up() {
        let spares = in_use();
        for length in (1..=40).map(|step| step * BATCH / 20) {
            spares.give_back(spares.take_or_allocate(length).unwrap());
            assert!(spares.kept.load(Relaxed) <= length + ALLOWANCE);
        }
    }

    #[test]
    fn the_counts_stay_right_among_many_threads() {
        let spares = in_use();
        std::thread::scope(|scope| {
            for thread in 0..64 {
                let spares = &spares;
                scope.spawn(move || {
                    for _ in 0..200 {
                        let buffer = spares.take_or_allocate(SMALLEST + thread).unwrap();
                        assert!(buffer.len() >= SMALLEST + thread);
                        std::thread::yield_now();
                        spares.give_back(buffer);
                    }
                });
            }
        });
        let lengths = spares.places.iter().flatten().map(|place| place.buffer.lock().unwrap().len());
        assert_eq!(spares.kept.load(Relaxed), lengths.sum::<usize>());
        assert_eq!(spares.in_use.load(Relaxed), 0);
    }
}
