//! One pass over the sources. The caller's thread cuts pieces and takes the results in order, and workers scan them.

use mindrecord::pool;

use super::output::Output;
use super::scan::{Remarks, Scan, Scanned};
use super::workers::Workers;
use crate::discover::Source;
use crate::infer::{Plan, Rows, TableStats};
use crate::table::{Piece, PieceSink, Reading};
use crate::{Error, LoadedRow, Progress, Result};

/// What a pass is to do.
pub(super) struct Pass<'a> {
    pub sources: &'a [Source],
    pub reading: &'a Reading<'a>,
    /// Whether to gather statistics on the types.
    pub infers: bool,
    /// What to encode the rows by. In a pass that also infers, it is a guess.
    pub plan: Option<&'a Plan>,
    /// The pass ends early once its pieces weigh this much.
    pub limit: usize,
    /// The number of rows, if an earlier pass has counted them.
    pub rows: Option<u64>,
    /// Whether to keep the rows as values, and not encode them.
    pub loads: bool,
}

/// What a pass found.
#[derive(Default)]
pub(super) struct PassResult {
    pub stats: TableStats,
    /// Whether it reached the end of the sources.
    pub is_whole: bool,
    pub rows_read: u64,
    pub rows_encoded: u64,
    /// Whether the rows of a guess stopped being written, as it turned out wrong.
    pub gave_up: bool,
    pub skipped: Vec<String>,
    pub remarks: Remarks,
    pub loaded: Vec<LoadedRow>,
}

struct Runner<'scope, 'a, 'r> {
    pass: &'a Pass<'a>,
    workers: Workers<'scope, 'a, (usize, u64, Result<Scanned>)>,
    output: Option<&'r mut Output>,
    progress: &'r mut dyn FnMut(Progress),
    shown: Progress,
    found: PassResult,
    /// The source that is being cut, and whether its values count as statistics.
    source: usize,
    observes: bool,
    /// The weight of the pieces that were submitted, and the number of results that were taken.
    weight: usize,
    taken: u64,
    buffers: Vec<Rows>,
    /// Whether the error that ended the cutting came from this runner, and not from the table.
    has_stopped: bool,
    /// Whether the pass has reached its limit.
    has_seen_enough: bool,
}

impl Pass<'_> {
    pub fn run(&self, output: Option<&mut Output>, progress: &mut dyn FnMut(Progress)) -> Result<PassResult> {
        let bytes = self.sources.iter().map(|source| source.table.size()).sum();
        let shown = Progress { rows: 0, total: self.rows, bytes: 0, total_bytes: Some(bytes) };
        self.reading.steps.begin_pass();
        pool::scope(|scope| {
            let mut runner = Runner {
                pass: self,
                workers: Workers::new(scope),
                output,
                progress,
                shown,
                found: PassResult::default(),
                source: 0,
                observes: false,
                weight: 0,
                taken: 0,
                buffers: Vec::new(),
                has_stopped: false,
                has_seen_enough: false,
            };
            runner.run().map(|()| runner.found)
        })
    }
}

impl<'a> Runner<'_, 'a, '_> {
    fn run(&mut self) -> Result<()> {
        match self.cut_all() {
            Err(_) if self.has_stopped && self.has_seen_enough => return Ok(()),
            Err(error) if self.has_stopped => return Err(error),
            // A fault in an earlier piece is told first.
            outcome => self.drain().and(outcome)?,
        }
        self.found.is_whole = true;
        Ok(())
    }

    fn cut_all(&mut self) -> Result<()> {
        let pass = self.pass;
        for (number, source) in pass.sources.iter().enumerate() {
            self.source = number;
            self.observes = pass.infers;
            // Only the values tell whether a column is prose.
            if pass.infers && pass.reading.options.tokens.tokenizer.is_none() && pass.reading.steps.is_empty() {
                let mut scan = Scan::new(pass.reading, source, false, None, Rows::default());
                if let Some(rows) = source.table.declare_if_known(&mut scan)? {
                    self.drain().inspect_err(|_| self.has_stopped = true)?;
                    self.found.stats.merge(scan.finish()?.stats.assuming_rows(rows, source), number);
                    self.observes = false;
                    if pass.plan.is_none() {
                        self.found.rows_read += rows;
                        continue;
                    }
                }
            }
            source.table.cut(self)?;
        }
        Ok(())
    }

    fn drain(&mut self) -> Result<()> {
        while self.take()? {}
        Ok(())
    }

    /// Takes the oldest result, if any is to come.
    fn take(&mut self) -> Result<bool> {
        let Some((source, read, scanned)) = self.workers.next()? else { return Ok(false) };
        let mut scanned = scanned?;
        let pass = self.pass;
        let found = &mut self.found;
        self.taken += 1;
        found.rows_read += scanned.count;
        found.skipped.append(&mut scanned.skipped);
        found.remarks.merge(scanned.remarks);
        if pass.infers {
            found.stats.merge(scanned.stats, source);
        }
        match (pass.plan, scanned.misfit) {
            (_, Some(misfit)) if !pass.infers => return Err(misfit),
            (_, Some(_)) => found.gave_up = true,
            // Looking now and then keeps the work on a wrong guess short.
            (Some(guess), None) if pass.infers && !found.gave_up && self.taken.is_multiple_of(256) => {
                found.gave_up = !Plan::new(&found.stats, pass.reading).is_ok_and(|plan| plan.is_like(guess));
            }
            _ => {}
        }
        if !found.gave_up {
            found.rows_encoded += scanned.rows.encoded.records().len() as u64;
            found.loaded.extend(scanned.rows.loaded.take().into_iter().flatten());
            if let Some(output) = &mut self.output {
                output.write(&mut scanned.rows.encoded)?;
                self.buffers.push(scanned.rows);
            }
        }
        self.shown.rows = found.rows_read;
        self.shown.bytes += read;
        (self.progress)(self.shown);
        Ok(true)
    }

    fn submit(&mut self, piece: Piece<'a>) -> Result<()> {
        while self.workers.is_full(piece.weight) {
            self.take()?;
        }
        if self.weight >= self.pass.limit || self.found.stats.overflows() {
            self.drain()?;
            self.has_seen_enough = true;
            // This only unwinds the table's loop. `run` drops it.
            return Err(Error::Usage("the pass has seen enough".into()));
        }
        self.weight += piece.weight;
        let pass = self.pass;
        let number = self.source;
        let observes = self.observes;
        let plan = pass.plan.filter(|_| !self.found.gave_up);
        let buffer = Rows { loaded: pass.loads.then(Vec::new), ..self.buffers.pop().unwrap_or_default() };
        self.workers.submit(piece.weight, move || {
            let mut scan = Scan::new(pass.reading, &pass.sources[number], observes, plan, buffer);
            let scanned = pass.reading.steps.scan(piece.scan, &mut scan).and_then(|()| scan.finish());
            let keep_stats = |scanned: Scanned| match observes {
                true => scanned,
                false => Scanned { stats: TableStats::default(), ..scanned },
            };
            (number, piece.read, scanned.map(keep_stats))
        })
    }
}

impl<'a> PieceSink<'a> for Runner<'_, 'a, '_> {
    fn reading(&self) -> &'a Reading<'a> {
        self.pass.reading
    }

    fn push(&mut self, piece: Piece<'a>) -> Result<()> {
        self.submit(piece).inspect_err(|_| self.has_stopped = true)
    }
}
