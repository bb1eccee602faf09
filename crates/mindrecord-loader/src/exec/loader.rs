//! Iterating over a pipeline, epoch by epoch, and resuming.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use mindrecord_transforms::Recycling;

use super::scheduler::{Feed, Producer};
use super::{Block, Delivery, EMPTY_EPOCHS, EpochSpec, Runtime, Skipped, Stage, Threads, lock};
use crate::checkpoint::{Identity, Place, Release, State};
use crate::plan::{Distribution, Workload};
use crate::{Column, Dataset, Error, Item, Rank, Result, Sharding, Stats, guarded};

/// Runs a [`Dataset`]. As an iterator it ends with each epoch, and then starts the next.
///
/// Work starts when the first item is asked for, and stops when the loader is dropped. Native steps run ahead into
/// the next epoch, and users' code does not. After an error the loader stays where it was.
pub struct Loader {
    /// As it was given. What runs is a rank's share of it, or what an earlier release made of it.
    dataset: Dataset,
    distribution: Option<Distribution>,
    /// The release whose state it goes on from, if that ran the dataset in another way.
    release: Option<Release>,
    threads: Threads,
    /// It comes before the runtime, so that it is dropped first.
    feed: Option<Feed>,
    runtime: Arc<Runtime>,
    identity: OnceLock<Identity>,
    place: Place,
    /// Whether an item of this epoch has been asked for.
    has_begun_epoch: bool,
    /// Whether the order of a later epoch can be worked out without running users' code.
    can_run_ahead: bool,
    epochs_left: Option<u64>,
    /// The block whose rows the iterator is giving out.
    current: Option<(Arc<Block>, Range<usize>)>,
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
}

fn can_run_ahead(plan: &Dataset) -> bool {
    // Where a step must see its rows, working out the order runs the steps before it.
    let needs_user_code = |step: &Dataset| {
        step.properties.orders_by_user_code || (step.properties.workload == Workload::UserCode && !plan.stream().seeks)
    };
    !plan.steps().any(needs_user_code)
}

impl Loader {
    /// A loader at the start of the first epoch. `seed` decides all that is random, but for sharded orders.
    pub fn new(dataset: &Dataset, seed: u32) -> Self {
        let threads = Threads::default();
        let runtime = Runtime::new(Stage::all(dataset), threads);
        Self {
            dataset: dataset.clone(),
            distribution: None,
            release: None,
            threads,
            feed: None,
            place: Place::new(&runtime.stages, seed),
            runtime,
            identity: OnceLock::new(),
            has_begun_epoch: false,
            can_run_ahead: can_run_ahead(dataset),
            epochs_left: None,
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

    /// Gives only one rank's share of whatever is not sharded yet. All ranks need the same seed.
    ///
    /// With equal shares, each rank runs a filter or a bucketing on all rows, and takes its share of the result.
    /// Damaged rows that are skipped are made up for by others.
    pub fn for_rank(self, rank: Rank) -> Result<Self> {
        Sharding::new(rank.count, rank.id, 0).check()?;
        let distribution = Distribution::new(rank, self.place.seed);
        let share = Self::new(&self.dataset.distribute(&distribution)?, self.place.seed);
        let share = share.with_shared_seed(self.place.shared_seed).with_settings(self.threads);
        Ok(Self { dataset: self.dataset, distribution: Some(distribution), epochs_left: self.epochs_left, ..share })
    }

    /// Sets how many finished jobs may wait, by default 16. A job is one batch, or under 1 MB of smaller ones.
    pub fn with_prefetch(self, jobs: usize) -> Self {
        let threads = Threads { prefetch: jobs.max(1), ..self.threads };
        self.with_settings(threads)
    }

    /// Works as on a host of its own with this many cores. By default it takes this rank's share of the real one.
    pub fn with_threads(self, cores: usize) -> Self {
        let threads = Threads { cores: cores.max(1), share: cores.max(1), ..self.threads };
        self.with_settings(threads)
    }

    /// Tells it that only this many epochs will be read, so that no work is spent on the one after them.
    pub fn with_epochs(mut self, epochs: u64) -> Self {
        self.epochs_left = Some(epochs);
        self
    }

    fn with_settings(mut self, threads: Threads) -> Self {
        self.stop();
        self.threads = threads;
        self.runtime = Runtime::new(self.runtime.stages.clone(), threads);
        self
    }

    pub(super) fn plan(&self) -> &Dataset {
        &self.runtime.stages[0].plan
    }

    /// The number of the present epoch, from 0.
    pub fn epoch(&self) -> u64 {
        self.place.epoch
    }

    /// The runtime, or in a forked child a new one.
    fn runtime(&self) -> Arc<Runtime> {
        match self.runtime.scheduler.is_forked() {
            true => Runtime::new(self.runtime.stages.clone(), self.threads),
            false => self.runtime.clone(),
        }
    }

    /// The [size](Dataset::size) of the present epoch, under the loader's seeds.
    pub fn size(&self) -> Result<u64> {
        let root = self.place.run(&self.runtime()).root();
        guarded(|| root.length(EpochSpec { once: self.plan().stream().endless, ..root.run.whole_epoch() }))
    }

    /// The damaged rows that have been left out so far, each once.
    pub fn skipped(&self) -> Vec<Skipped> {
        lock(&self.runtime().skipped).iter().cloned().collect()
    }

    /// Warnings that have come up since the last call. Each step gives at most one.
    pub fn take_warnings(&self) -> Vec<String> {
        lock(&self.runtime().warnings).values_mut().filter_map(Option::take).collect()
    }

    /// Where the time has gone since the loader was made.
    pub fn stats(&self) -> Stats {
        let elapsed = self.asked.as_ref().map_or(Duration::ZERO, |asked| asked.end - asked.start);
        Stats::new(&self.runtime(), self.waited, elapsed)
    }

    /// Where the loader is: just after the last item that it gave.
    pub fn state(&mut self) -> State {
        self.state_before(self.current.as_ref().map_or(0, |(_, rest)| rest.len()))
    }

    /// The state as it was before the last `unread` rows of [`next_columns`](Self::next_columns).
    pub fn state_before(&mut self, unread: usize) -> State {
        let place = Place { position: self.place.position - unread as u64, ..self.place.clone() };
        State::new(&self.runtime.stages, self.identity(), place, self.release)
    }

    fn identity(&self) -> &Identity {
        self.identity.get_or_init(|| Identity::new(&self.runtime.stages))
    }

    /// Goes on from a saved state, exactly, with its seeds and without reading the rows before it.
    ///
    /// The state may be that of any rank of a run with other numbers of ranks and other batch sizes, if its ranks
    /// were in step. The rest of its epoch is then dealt out afresh. Where a row could be lost or repeated by that,
    /// it is an [`Error::State`].
    pub fn restore(&mut self, saved: &State) -> Result<()> {
        let earlier = guarded(|| saved.earlier_plan(&self.dataset, self.distribution))?;
        let release = earlier.as_ref().map(|earlier| earlier.release);
        if release == self.release {
            self.place = guarded(|| saved.place(&self.runtime(), self.identity()))?;
            self.stop();
            return Ok(());
        }
        let (plan, identity) = match earlier {
            Some(earlier) => (earlier.plan, Some(earlier.identity)),
            None => (self.distribution.map_or(Ok(self.dataset.clone()), |how| self.dataset.distribute(&how))?, None),
        };
        let runtime = Runtime::new(Stage::all(&plan), self.threads);
        let identity = identity.unwrap_or_else(|| Identity::new(&runtime.stages));
        self.place = guarded(|| saved.place(&runtime, &identity))?;
        self.stop();
        self.release = release;
        self.can_run_ahead = can_run_ahead(&plan);
        self.runtime = runtime;
        self.identity = identity.into();
        Ok(())
    }

    /// Moves to a position, counted in items from the start of an epoch.
    pub fn seek(&mut self, epoch: u64, position: u64) -> Result<()> {
        let is_at_start = !self.has_begun_epoch && self.place.cursor.is_none() && self.place.position == 0;
        // Frameworks name each epoch as they come to it, which must not waste the work that has run ahead.
        if !(is_at_start && (epoch, position) == (self.place.epoch, 0)) {
            self.stop();
            self.place = Place { epoch, cursor: None, position, ..self.place.clone() };
        }
        Ok(())
    }

    /// Moves to a position, counted in items from the start of the first epoch. If only reading tells how long the
    /// epochs are, it reads one, or each one if they may differ.
    pub fn seek_through_epochs(&mut self, mut position: u64) -> Result<()> {
        self.stop();
        let stream = self.plan().stream();
        let runtime = self.runtime();
        let mut place = Place { epoch: 0, cursor: None, ..self.place.clone() };
        let mut empty_epochs = 0;
        while !stream.endless && empty_epochs < EMPTY_EPOCHS {
            let root = place.run(&runtime).root();
            let length = guarded(|| place.open(&root)?.skip(position.saturating_add(1)))?;
            if length > position || (stream.same_length && length == 0) {
                break;
            }
            let epochs = if stream.same_length { position / length } else { 1 };
            position -= epochs * length;
            empty_epochs = if length == 0 { empty_epochs + 1 } else { 0 };
            place.epoch += epochs;
            place.step_state = lock(&root.run.step_state).clone();
            if stream.same_length {
                break;
            }
        }
        self.place = Place { position, ..place };
        Ok(())
    }

    fn stop(&mut self) {
        self.feed = None;
        self.current = None;
        self.has_begun_epoch = false;
    }

    fn start(&self) -> Result<Feed> {
        let root = self.place.run(&self.runtime).root();
        // Opening is brief, and an interruption in it would waste it.
        let items = mindrecord::interruptible(|| false, || guarded(|| self.place.open(&root)))?;
        Ok(Feed::start(Producer::for_loader(root, items, self.place.position)))
    }

    fn next_block(&mut self) -> Result<Option<Block>> {
        let asked = Instant::now();
        let outcome = self.wait_for_block();
        let answered = Instant::now();
        self.waited += answered - asked;
        self.asked.get_or_insert(asked..answered).end = answered;
        if outcome.as_ref().is_err_and(|error| !matches!(error, Error::Dataset(mindrecord::Error::Interrupted))) {
            self.stop();
        }
        outcome
    }

    fn wait_for_block(&mut self) -> Result<Option<Block>> {
        if self.runtime.scheduler.is_forked() {
            self.stop();
            self.runtime = self.runtime();
        }
        if self.feed.is_none() {
            self.feed = Some(self.start()?);
        }
        self.has_begun_epoch = true;
        let runs_ahead = self.can_run_ahead && self.epochs_left.is_none_or(|epochs| epochs > 1);
        match self.feed.as_mut().expect("it was just started").next(runs_ahead)? {
            Delivery::Job { block, .. } => {
                // Users' code may itself raise the error of an interruption, and its job is lost like any other's.
                let block = block.inspect_err(|_| self.feed = None)?;
                self.place.position += block.len() as u64;
                Ok(Some(block))
            }
            Delivery::EndOfEpoch(step_state) => {
                let epoch = self.place.epoch.wrapping_add(1);
                self.place = Place { epoch, cursor: None, position: 0, step_state, ..self.place };
                self.has_begun_epoch = false;
                self.epochs_left = self.epochs_left.map(|epochs| epochs.saturating_sub(1));
                Ok(None)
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
                let names = self.runtime.stages[0].plan.columns.names.clone();
                return Some(Ok(Item { names, block: block.clone(), row }));
            }
            self.current = None;
            match self.next_block().transpose()? {
                Ok(block) => self.current = Some(0..block.len()).map(|rows| (Arc::new(block), rows)),
                Err(error) => return Some(Err(error)),
            }
        }
    }
}
