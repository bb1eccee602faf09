//! Iterating over a pipeline, epoch by epoch, and resuming.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::block::Block;
use crate::buffer::Recycling;
use crate::engine::{self, Pass, Run, Skipped, Stage, Workers, lock};
use crate::order::Handover;
use crate::plan::Op;
use crate::state::{State, shardings};
use crate::{Column, Dataset, Error, Item, Result, Sampler, Sharding};

const DEFAULT_PREFETCH: usize = 16;

/// Runs a [`Dataset`]. As an iterator it ends with each epoch, and then starts the next.
///
/// Threads start with an epoch's first item, and stop at its end or when the loader is dropped. After an error the
/// loader stays where it was.
pub struct Loader {
    /// As it was given. The stages have the seeds of a loaded state.
    plan: Dataset,
    stages: Arc<[Stage]>,
    state: State,
    prefetch: usize,
    skipped: Arc<Mutex<BTreeSet<Skipped>>>,
    running: Option<(Arc<Run>, Workers)>,
    /// The block whose rows the iterator is giving out.
    current: Option<(Arc<Block>, Range<usize>)>,
    _recycling: Recycling,
}

impl Dataset {
    /// The rows or batches in an epoch; an endless repeat counts once. It reads rows only for a filter or a stream.
    pub fn size(&self) -> Result<u64> {
        let run = Arc::new(Run::new(engine::stages(self), 0, &[]));
        engine::open(&run, 0, Pass { counting: true, once: self.is_endless(), ..Pass::default() }).skip(u64::MAX)
    }

    /// This plan with each sharding, in the order of the stages, changed.
    fn with_shardings(&self, change: &mut dyn FnMut(&mut Sharding)) -> Self {
        let mut changed = self.clone();
        if let Op::Source { samplers, .. } = &mut changed.op {
            for sampler in Arc::make_mut(samplers) {
                if let Sampler::Sharded(sharding) = sampler {
                    change(sharding);
                }
            }
        }
        changed.inputs = self.inputs.iter().map(|input| input.with_shardings(change)).collect();
        changed
    }

    /// Whether ranks in step have all consumed the start of one sequence of rows.
    fn can_change_ranks(&self) -> bool {
        !self.any(&|step| match &step.op {
            Op::Source { samplers, .. } => {
                !matches!(&samplers[..], [Sampler::Sharded(sharding)] if sharding.can_hand_over())
            }
            op => {
                !matches!(op, Op::Transform { .. } | Op::Map { .. } | Op::Select(_) | Op::Batch { .. } | Op::Repeat(_))
            }
        })
    }
}

impl Loader {
    /// A loader at the start of the first epoch. `seed` decides all that is random, but for sharded orders.
    pub fn new(dataset: &Dataset, seed: u32) -> Self {
        let stages = engine::stages(dataset);
        let (plan, state) = (dataset.clone(), State::new(&stages, seed));
        Self {
            plan,
            stages,
            state,
            prefetch: DEFAULT_PREFETCH,
            skipped: Arc::default(),
            running: None,
            current: None,
            _recycling: Recycling::start(),
        }
    }

    /// Sets how many finished jobs may wait, by default 16. A job is one batch, or under 1 MB of smaller ones.
    pub fn with_prefetch(mut self, jobs: usize) -> Self {
        self.prefetch = jobs.max(1);
        self
    }

    /// The number of the present epoch, from 0.
    pub fn epoch(&self) -> u64 {
        self.state.epoch
    }

    /// The damaged rows that have been left out so far, each once.
    pub fn skipped(&self) -> Vec<Skipped> {
        lock(&self.skipped).iter().cloned().collect()
    }

    /// Where the loader is: just after the last item that it gave.
    pub fn state(&mut self) -> State {
        self.state_before(self.current.as_ref().map_or(0, |(_, rest)| rest.len()))
    }

    /// The state as it was before the last `unread` rows of [`next_columns`](Self::next_columns).
    #[doc(hidden)]
    pub fn state_before(&mut self, unread: usize) -> State {
        self.state.identify(&self.stages);
        let mut state = self.state.clone();
        state.position -= unread as u64;
        state
    }

    /// Goes on from a saved state, exactly, with its seeds and without reading the rows before it.
    ///
    /// If the pipeline is one sharded source followed only by maps, batches and repeats, the state may be that of
    /// any rank of a run with another number of ranks. The rest of its epoch is then dealt out afresh.
    pub fn restore(&mut self, saved: &State) -> Result<()> {
        self.state.identify(&self.stages);
        self.state.check_matches(saved)?;
        let mut seeds = saved.shardings.iter();
        let stages = engine::stages(
            &self.plan.with_shardings(&mut |sharding| sharding.seed = seeds.next().map_or(0, |saved| saved.1)),
        );
        let mut state = saved.clone();
        state.shardings = shardings(&stages).map(|sharding| (sharding.count, sharding.seed)).collect();
        if state.shardings != saved.shardings {
            if !self.plan.can_change_ranks() {
                return Err(Error::State(
                    "the number of ranks has changed, which works only for one sharded source followed by map, batch \
                     and repeat; resume with as many ranks as before"
                        .into(),
                ));
            }
            (state.handover, state.position) = (self.handover(saved)?, 0);
        }
        self.stop();
        (self.stages, self.state) = (stages, state);
        Ok(())
    }

    /// Retraces the steps of the first of the old ranks, which is never the shortest, to find how far all came.
    fn handover(&self, saved: &State) -> Result<Option<Handover>> {
        if saved.position == 0 {
            return Ok(saved.handover);
        }
        let count = saved.shardings[0].0;
        let old = self.plan.with_shardings(&mut |sharding| (sharding.count, sharding.id) = (count, 0));
        let mut run = Run::new(engine::stages(&old), saved.seed, &[]);
        run.handover = saved.handover;
        let run = Arc::new(run);
        engine::open(&run, 0, Pass::of_epoch(saved.epoch)).skip(saved.position)?;
        let (epoch, rows) = *lock(&run.progress);
        let before =
            saved.handover.filter(|handover| handover.epoch == epoch).unwrap_or(Handover { epoch, count, start: 0 });
        Ok(Some(Handover { start: before.start + rows * count, ..before }))
    }

    /// Moves to a position, counted in items from the start of an epoch.
    pub fn seek(&mut self, epoch: u64, position: u64) -> Result<()> {
        self.stop();
        let run = Arc::new(Run::new(self.stages.clone(), self.state.seed, &[]));
        // A buffer shuffle's generator runs on through the epochs.
        if self.plan.any(&|step| matches!(step.op, Op::Shuffle(_))) && !self.plan.is_endless() {
            (0..epoch)
                .try_for_each(|earlier| engine::open(&run, 0, Pass::of_epoch(earlier)).skip(u64::MAX).map(drop))?;
        }
        (self.state.epoch, self.state.position, self.state.draws, self.state.handover) =
            (epoch, position, run.draws(), None);
        Ok(())
    }

    fn stop(&mut self) {
        (self.running, self.current) = (None, None);
    }

    fn start(&self) -> Result<(Arc<Run>, Workers)> {
        let mut run = Run::new(self.stages.clone(), self.state.seed, &self.state.draws);
        (run.prefetch, run.handover, run.skipped) = (self.prefetch, self.state.handover, self.skipped.clone());
        let run = Arc::new(run);
        let tickets = engine::open_at(&run, Pass::of_epoch(self.state.epoch), self.state.position);
        Workers::for_plan(&run, tickets).map(|workers| (run, workers))
    }

    fn next_block(&mut self) -> Result<Option<Block>> {
        if self.running.as_ref().is_none_or(|(_, workers)| workers.is_forked()) {
            self.running = Some(self.start()?);
        }
        let (run, workers) = self.running.as_mut().expect("it was just started");
        match workers.next() {
            Ok(Some((block, _))) => {
                self.state.position += block.len() as u64;
                Ok(Some(block))
            }
            Ok(None) => {
                (self.state.epoch, self.state.position) = (self.state.epoch + 1, 0);
                (self.state.draws, self.state.handover) = (run.draws(), None);
                self.stop();
                Ok(None)
            }
            Err(error @ Error::Dataset(mindrecord::Error::Interrupted)) => Err(error),
            Err(error) => {
                self.stop();
                Err(error)
            }
        }
    }

    /// The next few items as whole columns, for bindings that hand their memory on. Not to be mixed with `next`.
    #[doc(hidden)]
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
                return Some(Ok(Item { names: self.plan.columns.clone(), block: block.clone(), row }));
            }
            self.current = None;
            match self.next_block().transpose()? {
                Ok(block) => self.current = Some(0..block.len()).map(|rows| (Arc::new(block), rows)),
                Err(error) => return Some(Err(error)),
            }
        }
    }
}
