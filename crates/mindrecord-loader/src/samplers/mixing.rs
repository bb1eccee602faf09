//! Mixes the rows of several runs, so that a batch has rows from all over the data while the reads stay long.
//!
//! The order is cut into as many lanes as the window has runs. In each round every lane gives one row, with the lanes
//! in a new order. A lane goes through its runs one after the other, and through the rows of each at random. So a
//! batch that is no larger than the window has each of its rows from another run.

use std::ops::Range;
use std::sync::Arc;

use super::{Order, Permutation, Window};
use crate::random::derive;

/// With this many runs in a lane, it pays to cut one in two, so that the lanes do not all need their next run at once.
const STAGGERED_FROM: u64 = 4;

pub(crate) struct Mixing {
    /// The rows of the runs, one run after the other.
    unmixed: Order,
    run_rows: u64,
    /// All lanes but the last have this many rows.
    lane_rows: u64,
    lanes: u64,
    key: u64,
}

/// Where a row of the mixed order comes from.
pub(crate) struct PlaceInRun {
    /// The positions of its run in the unmixed order.
    pub run: Range<u64>,
    pub index: usize,
    /// Whether the run has no later row.
    pub is_last: bool,
}

impl Mixing {
    pub(super) fn order(unmixed: Order, window: Window, key: u64) -> Order {
        let run_rows = window.run_rows.get();
        let runs_in_lane = unmixed.len.div_ceil(run_rows).div_ceil(window.runs.get()).max(1);
        let lane_rows = runs_in_lane * run_rows + u64::from(runs_in_lane >= STAGGERED_FROM && run_rows > 1);
        let length = unmixed.len;
        let mixing = Arc::new(Self { lanes: length.div_ceil(lane_rows), unmixed, run_rows, lane_rows, key });
        let own = mixing.clone();
        let order = Order::new(length, move |position| {
            let place = own.place(position);
            own.unmixed.at(place.run.start + place.index as u64)
        });
        Order { mixing: Some(mixing), ..order }
    }

    pub fn place(&self, position: u64) -> PlaceInRun {
        let full_rounds = self.unmixed.len - (self.lanes - 1) * self.lane_rows;
        let (round, turn, lanes) = match position.checked_sub(full_rounds * self.lanes) {
            None => (position / self.lanes, position % self.lanes, self.lanes),
            Some(rest) => (full_rounds + rest / (self.lanes - 1), rest % (self.lanes - 1), self.lanes - 1),
        };
        let lane_start = Permutation::new(lanes, derive(self.key, 2 * round)).at(turn) * self.lane_rows;
        let reached = lane_start + round;
        let border = reached - reached % self.run_rows;
        let end = (border + self.run_rows).min(lane_start + self.lane_rows).min(self.unmixed.len);
        let run = border.max(lane_start)..end;
        let rows = Permutation::new(run.end - run.start, derive(self.key, 2 * run.start + 1));
        PlaceInRun { index: rows.at(reached - run.start) as usize, is_last: reached + 1 == run.end, run }
    }

    pub fn rows(&self, run: Range<u64>) -> Vec<u64> {
        run.map(|position| self.unmixed.at(position)).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn mixed(rows: u64, runs: u64, run_rows: u64) -> Order {
        let window = Window { runs: runs.try_into().unwrap(), run_rows: run_rows.try_into().unwrap() };
        Mixing::order(Order::stored(rows), window, 3)
    }

    #[test]
    fn every_row_comes_once_and_no_more_runs_are_open_than_the_window_has() {
        for (rows, runs, run_rows) in [(1, 4, 4), (7, 4, 1), (50, 1, 7), (1000, 8, 5), (1003, 8, 200), (999, 500, 3)] {
            let order = mixed(rows, runs, run_rows);
            assert!((0..rows).map(|position| order.at(position)).collect::<BTreeSet<_>>().into_iter().eq(0..rows));
            let mut open = BTreeSet::new();
            for place in (0..rows).map(|position| order.mixing.as_ref().unwrap().place(position)) {
                open.insert(place.run.start);
                assert!(open.len() as u64 <= runs);
                if place.is_last {
                    open.remove(&place.run.start);
                }
            }
            assert!(open.is_empty());
        }
    }

    #[test]
    fn long_lanes_begin_their_runs_at_different_times() {
        let mixing = mixed(100_000, 64, 16).mixing.unwrap();
        let ends_in_round =
            |round: u64| (0..64).filter(|turn| mixing.place(round * mixing.lanes + turn).is_last).count();
        assert!((0..100).all(|round| ends_in_round(round) <= 8));
    }
}
