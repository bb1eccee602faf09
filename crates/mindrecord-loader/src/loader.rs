//! Iterating over a pipeline, epoch by epoch, and resuming.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use mindrecord_transforms::Recycling;

use crate::block::Block;
use crate::engine::Flow;
use crate::engine::{self, Clocks, EMPTY_PASSES, Execution, Notices, Pass, Skipped, Stage, Workers, lock};
use crate::state::{Identity, Place, State};
use crate::steps::skip::skipping;
use crate::{Column, Dataset, Error, Item, Result, Stats, guarded};

const DEFAULT_PREFETCH: usize = 16;

/// Runs a [`Dataset`]. As an iterator it ends with each epoch, and then starts the next.
///
/// Threads start with an epoch's first item, and stop at its end or when the loader is dropped. After an error the
/// loader stays where it was.
pub struct Loader {
    stages: Arc<[Stage]>,
    place: Place,
    identity: OnceLock<Identity>,
    prefetch: usize,
    skipped: Arc<Mutex<BTreeSet<Skipped>>>,
    notices: Arc<Notices>,
    running: Option<(Arc<Execution>, Workers)>,
    /// The block whose rows the iterator is giving out.
    current: Option<(Arc<Block>, Range<usize>)>,
    clocks: Arc<Clocks>,
    /// When the consumer first asked and when it was last answered, and how long it has waited.
    asked: Option<Range<Instant>>,
    waited: Duration,
    _recycling: Recycling,
}

impl Dataset {
    /// The rows or batches in an epoch; an endless repeat counts once. It reads rows only for a filter or a stream.
    pub fn size(&self) -> Result<u64> {
        self.size_with_seed(0)
    }

    /// The [`size`](Self::size) of the first epoch under a seed, which matters for a filter of a random sample.
    pub fn size_with_seed(&self, seed: u32) -> Result<u64> {
        Loader::new(self, seed).size()
    }

    /// Whether the [`size`](Self::size) is found without reading a row or running a function.
    pub fn is_sized(&self) -> bool {
        self.flow().sized
    }

    /// Whether all epochs have one length, and any position in them is reached without reading a row.
    pub fn can_seek(&self) -> bool {
        self.flow().is_steady()
    }
}

impl Loader {
    /// A loader at the start of the first epoch. `seed` decides all that is random, but for sharded orders.
    pub fn new(dataset: &Dataset, seed: u32) -> Self {
        let stages = engine::stages(dataset);
        Self {
            place: Place::new(&stages, seed),
            clocks: Arc::new(Clocks::new(stages.len())),
            stages,
            identity: OnceLock::new(),
            prefetch: DEFAULT_PREFETCH,
            skipped: Arc::default(),
            notices: Arc::default(),
            running: None,
            current: None,
            asked: None,
            waited: Duration::ZERO,
            _recycling: Recycling::start(),
        }
    }

    /// Sets the seed of the orders that are then sharded, on which all ranks must agree. By default it is the loader's.
    pub fn with_shared_seed(mut self, seed: u32) -> Self {
        self.place.shared_seed = seed;
        self
    }

    /// Sets how many finished jobs may wait, by default 16. A job is one batch, or under 1 MB of smaller ones.
    pub fn with_prefetch(mut self, jobs: usize) -> Self {
        self.prefetch = jobs.max(1);
        self
    }

    /// The number of the present epoch, from 0.
    pub fn epoch(&self) -> u64 {
        self.place.epoch
    }

    /// The [size](Dataset::size) of the present epoch, under the loader's seeds.
    pub fn size(&self) -> Result<u64> {
        let run = Arc::new(self.place.run(&self.stages));
        let pass = Pass { counting: true, once: self.flow().endless, ..run.pass() };
        guarded(|| run.open(pass)?.skip(u64::MAX))
    }

    /// The damaged rows that have been left out so far, each once.
    pub fn skipped(&self) -> Vec<Skipped> {
        lock(&self.skipped).iter().cloned().collect()
    }

    /// Warnings that have come up since the last call. Each step gives at most one.
    pub fn take_warnings(&self) -> Vec<String> {
        lock(&self.notices).values_mut().filter_map(Option::take).collect()
    }

    /// Where the time has gone since the loader was made.
    pub fn stats(&self) -> Stats {
        let elapsed = self.asked.as_ref().map_or(Duration::ZERO, |asked| asked.end - asked.start);
        Stats { steps: crate::stats::of_steps(&self.stages, &self.clocks), waited: self.waited, elapsed }
    }

    /// Where the loader is: just after the last item that it gave.
    pub fn state(&mut self) -> State {
        self.state_before(self.current.as_ref().map_or(0, |(_, rest)| rest.len()))
    }

    /// The state as it was before the last `unread` rows of [`next_columns`](Self::next_columns).
    pub fn state_before(&mut self, unread: usize) -> State {
        let place = Place { position: self.place.position - unread as u64, ..self.place.clone() };
        State::new(&self.stages, self.identity(), place)
    }

    fn identity(&self) -> &Identity {
        self.identity.get_or_init(|| Identity::new(&self.stages))
    }

    /// Goes on from a saved state, exactly, with its seeds and without reading the rows before it.
    ///
    /// The state may be that of any rank of a run with other numbers of ranks and other batch sizes, if its ranks
    /// were in step. The rest of its epoch is then dealt out afresh. Where a row could be lost or repeated by that,
    /// it is an [`Error::State`].
    pub fn restore(&mut self, saved: &State) -> Result<()> {
        self.place = guarded(|| saved.place(&self.stages, self.identity()))?;
        self.stop();
        Ok(())
    }

    /// Moves to a position, counted in items from the start of an epoch.
    pub fn seek(&mut self, epoch: u64, position: u64) -> Result<()> {
        self.stop();
        (self.place.epoch, self.place.cursor, self.place.position) = (epoch, None, position);
        Ok(())
    }

    /// Moves to a position, counted in items from the start of the first epoch. If only reading tells how long the
    /// epochs are, it reads one, or each one if they may differ.
    pub fn seek_through_epochs(&mut self, mut position: u64) -> Result<()> {
        let flow = self.flow();
        let (mut place, mut empty) = (Place { epoch: 0, cursor: None, ..self.place.clone() }, 0);
        while !flow.endless && empty < EMPTY_PASSES {
            let run = Arc::new(place.run(&self.stages));
            let length = guarded(|| place.open(&run)?.skip(position.saturating_add(1)))?;
            if length > position || (flow.same_length && length == 0) {
                break;
            }
            let epochs = if flow.same_length { position / length } else { 1 };
            (position, empty) = (position - epochs * length, if length == 0 { empty + 1 } else { 0 });
            (place.epoch, place.notes) = (place.epoch + epochs, lock(&run.notes).clone());
            if flow.same_length {
                break;
            }
        }
        self.place = place;
        self.seek(self.place.epoch, position)
    }

    pub(crate) fn flow(&self) -> Flow {
        self.stages[0].plan.flow()
    }

    fn stop(&mut self) {
        (self.running, self.current) = (None, None);
    }

    fn start(&self) -> Result<(Arc<Execution>, Workers)> {
        let (prefetch, skipped, clocks) = (self.prefetch, self.skipped.clone(), self.clocks.clone());
        let run = Arc::new(Execution {
            prefetch,
            skipped,
            clocks,
            notices: self.notices.clone(),
            ..self.place.run(&self.stages)
        });
        // Opening is brief, and an interruption in it would waste it.
        let tickets = mindrecord::interruptible(|| false, || guarded(|| self.place.open(&run)))?;
        Workers::for_plan(&run, skipping(tickets, self.place.position)).map(|workers| (run, workers))
    }

    fn next_block(&mut self) -> Result<Option<Block>> {
        let asked = Instant::now();
        let outcome = self.wait_for_block();
        let answered = Instant::now();
        self.waited += answered - asked;
        self.asked.get_or_insert(asked..answered).end = answered;
        outcome
    }

    fn wait_for_block(&mut self) -> Result<Option<Block>> {
        if self.running.as_ref().is_none_or(|(_, workers)| workers.is_forked()) {
            self.running = Some(self.start()?);
        }
        let (run, workers) = self.running.as_mut().expect("it was just started");
        match workers.next() {
            Ok(Some((block, _))) => {
                self.place.position += block.len() as u64;
                Ok(Some(block))
            }
            Ok(None) => {
                self.place.notes = lock(&run.notes).clone();
                self.seek(self.place.epoch.wrapping_add(1), 0).map(|()| None)
            }
            Err(error @ Error::Dataset(mindrecord::Error::Interrupted)) => Err(error),
            Err(error) => {
                self.stop();
                Err(error)
            }
        }
    }

    /// The next few items as whole columns, for bindings that hand their memory on. Not to be mixed with `next`.
    pub fn next_columns(&mut self) -> Result<Option<Vec<Column>>> {
        Ok(self.next_block()?.map(|block| block.columns))
    }
}

impl Iterator for Loader {
    type Item = Result<Item>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some((block, rest)) = &mut self.current
                && let Some(row) = rest.next()
            {
                return Some(Ok(Item { names: self.stages[0].plan.columns.clone(), block: block.clone(), row }));
            }
            self.current = None;
            match self.next_block().transpose()? {
                Ok(block) => self.current = Some(0..block.len()).map(|rows| (Arc::new(block), rows)),
                Err(error) => return Some(Err(error)),
            }
        }
    }
}
