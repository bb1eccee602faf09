//! A conversion. Types follow from all values, but they are guessed from the first and written at once.
//! Only if the guess turns out wrong are the sources read again.

mod output;
mod pass;
mod report;
mod scan;
mod shuffle;
mod splits;
mod workers;

use std::path::Path;

use mindrecord::{Field, FieldType, Schema, WriteOptions, Writer};

use self::output::Output;
use self::pass::{Pass, PassResult};
pub use self::report::{Loaded, LoadedRow, Progress, Report};
use self::scan::Remarks;
use crate::discover::{Inputs, Sources};
use crate::infer::{Plan, TableStats};
use crate::steps::Steps;
use crate::table::{Reading, Table, changed};
use crate::tokens::Tokenizer;
use crate::{ConvertOptions, Error, Result, RowSpool};

/// The types are guessed from this many bytes of rows.
const GUESS_BYTES: usize = 2 << 20;

/// Converts files or folders of any known format to a dataset, keeping their order.
///
/// If they have splits, such as `train` and `val`, and the options choose none, each becomes a dataset, at the places
/// that [`split_destinations`](crate::split_destinations) gives. Rows are streamed. Nothing is committed before all
/// are written.
pub fn convert(
    sources: &[impl AsRef<Path>],
    destination: impl AsRef<Path>,
    options: &ConvertOptions,
    progress: &mut dyn FnMut(Progress),
) -> Result<Report> {
    let destination = destination.as_ref();
    check_destination(destination, options)?;
    let tokenizer = Tokenizer::open(options)?;
    let steps = Steps::open(options)?;
    let inputs = Inputs::new(sources, options)?;
    let mut opened = OpenSources::new(Sources::open(&inputs, options)?, tokenizer.clone(), steps.clone(), options);
    if opened.sources.separate_splits(options)?.is_empty() {
        let first = opened.infer_first(progress)?;
        // A JSON document shows its splits only now.
        if opened.sources.separate_splits(options)?.is_empty() {
            return opened.write_all(first, destination, progress)?.commit();
        }
    }
    let names = opened.sources.separate_splits(options)?;
    drop(opened);
    splits::convert(&inputs, &names, destination, tokenizer, steps, options, progress)
}

/// Converts one table, which is read only once unless its first rows mislead.
pub(crate) fn convert_table(
    table: impl Table + 'static,
    destination: &Path,
    options: &ConvertOptions,
) -> Result<Report> {
    check_destination(destination, options)?;
    let mut opened = OpenSources::new(Sources::of(table, options), None, Steps::default(), options);
    let first = opened.infer_first(&mut drop)?;
    opened.write_all(first, destination, &mut drop)?.commit()
}

/// Fails now, and not after a pass over the sources, if a dataset cannot be written at `destination`.
pub fn check_destination(destination: &Path, options: &ConvertOptions) -> Result<()> {
    let any_schema = Schema::new([Field::new("any", FieldType::Bytes)])?;
    Ok(Writer::create(destination, any_schema, &options.write).map(drop)?)
}

/// Sources whose schema has been decided, ready to be written.
pub struct Conversion<'a> {
    opened: OpenSources<'a>,
    plan: Plan,
    rows: u64,
    /// Keeps the temporary copies of pipes alive.
    _inputs: Option<Inputs>,
}

impl<'a> Conversion<'a> {
    /// Reads files or folders as far as is needed to decide their schema. `-` is standard input.
    /// Several splits make one dataset.
    pub fn of_files(
        paths: &[impl AsRef<Path>],
        options: &'a ConvertOptions,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let inputs = Inputs::new(paths, options)?;
        let conversion = Self::new(|| Sources::open(&inputs, options), options, progress)?;
        Ok(Self { _inputs: Some(inputs), ..conversion })
    }

    /// Decides the schema of rows that the program collected.
    pub fn of_rows(rows: RowSpool, options: &'a ConvertOptions) -> Result<Self> {
        Self::of_table(|| rows.into_table(), options)
    }

    /// `open` is called once the options have been checked, since it may take long.
    pub(crate) fn of_table<T: Table + 'static>(
        open: impl FnOnce() -> Result<T>,
        options: &'a ConvertOptions,
    ) -> Result<Self> {
        Self::new(|| Ok(Sources::of(open()?, options)), options, &mut drop)
    }

    /// Writes each to its destination, and commits none before all are written.
    pub(crate) fn write_together(conversions: Vec<(Self, &Path)>) -> Result<Vec<Report>> {
        let staged = conversions.into_iter().map(|(conversion, destination)| conversion.stage(destination, &mut drop));
        staged.collect::<Result<Vec<_>>>()?.into_iter().map(Staged::commit).collect()
    }

    fn new(
        open: impl FnOnce() -> Result<Sources>,
        options: &'a ConvertOptions,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let tokenizer = Tokenizer::open(options)?;
        let steps = Steps::open(options)?;
        let mut opened = OpenSources::new(open()?, tokenizer, steps, options);
        let found = opened.infer(usize::MAX, progress)?;
        Self::decide(opened, &found)
    }

    fn decide(opened: OpenSources<'a>, found: &PassResult) -> Result<Self> {
        found.stats.check(&opened.sources.list, &opened.reading)?;
        Ok(Self { plan: opened.plan(&found.stats)?, opened, rows: found.rows_read, _inputs: None })
    }

    /// The schema that the dataset will have.
    pub fn schema(&self) -> &Schema {
        &self.plan.schema
    }

    /// Gives every number field the type that MindSpore sees, such as int32 for booleans.
    pub fn with_stored_types(mut self) -> Result<Self> {
        self.plan = self.plan.with_stored_types()?;
        Ok(self)
    }

    /// Writes and commits the dataset. If this fails, the destination is as it was.
    pub fn write(self, destination: impl AsRef<Path>, progress: &mut dyn FnMut(Progress)) -> Result<Report> {
        self.stage(destination.as_ref(), progress)?.commit()
    }

    /// Reads all rows into memory, in place of writing them.
    pub fn load(self) -> Result<Loaded> {
        let found = Pass { loads: true, ..self.opened.pass(Some(&self.plan), Some(self.rows)) }.run(None, &mut drop)?;
        let mut notices = self.opened.notices(found.remarks);
        notices.extend(self.plan.notices);
        notices.extend(found.skipped.iter().map(|reason| format!("skipped {reason}")));
        Ok(Loaded { schema: self.plan.schema, rows: found.loaded, notices })
    }

    fn stage(mut self, destination: &Path, progress: &mut dyn FnMut(Progress)) -> Result<Staged> {
        let mut settings = self.opened.write_options()?;
        settings.total_rows = Some(match self.opened.reading.condition {
            Some(_) if settings.shards > 1 => {
                self.opened.pass(Some(&self.plan), Some(self.rows)).run(None, progress)?.rows_encoded
            }
            _ => self.rows,
        });
        match self.opened.write(&self.plan, Some(self.rows), destination, &mut settings, progress)? {
            Written::Done(staged) => Ok(*staged),
            Written::Wrong(_) => Err(changed(&self.opened.sources.list[0].name)),
        }
    }
}

/// The sources, and how they are read.
struct OpenSources<'a> {
    sources: Sources,
    reading: Reading<'a>,
    tokenizer: Option<Tokenizer>,
}

/// A dataset that is written but not yet committed.
struct Staged {
    output: Output,
    report: Report,
}

impl Staged {
    fn commit(self) -> Result<Report> {
        let Self { output, mut report } = self;
        let committed = output.commit()?;
        report.notices.extend(committed.warnings);
        Ok(Report { files: committed.files, receipt: committed.receipt, ..report })
    }
}

enum Written {
    Done(Box<Staged>),
    /// The plan does not suit the rows, and nothing was committed. What was found is here if it still holds.
    Wrong(Option<Box<PassResult>>),
}

impl<'a> OpenSources<'a> {
    fn new(sources: Sources, tokenizer: Option<Tokenizer>, steps: Steps, options: &'a ConvertOptions) -> Self {
        Self { reading: Reading { steps, ..Reading::new(options, sources.condition.clone()) }, sources, tokenizer }
    }

    /// The user's write options, with permissions no wider than those of any source.
    fn write_options(&self) -> Result<WriteOptions> {
        let mut settings = self.reading.options.write.clone();
        settings.access.narrow(&self.sources.access);
        for source in &self.sources.list {
            settings.access.narrow(&source.table.access()?);
        }
        Ok(settings)
    }

    /// Reads as much as is needed before writing can begin.
    fn infer_first(&mut self, progress: &mut dyn FnMut(Progress)) -> Result<PassResult> {
        // Several shards are consecutive ranges, so their rows are counted first.
        self.infer(if self.reading.options.write.shards > 1 { usize::MAX } else { GUESS_BYTES }, progress)
    }

    fn write_all(
        mut self,
        mut found: PassResult,
        destination: &Path,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Staged> {
        if !found.is_whole {
            let mut settings = self.write_options()?;
            found = match self.plan(&found.stats) {
                Err(_) => self.infer(usize::MAX, progress)?,
                Ok(guess) => match self.write(&guess, None, destination, &mut settings, progress)? {
                    Written::Done(staged) => return Ok(*staged),
                    Written::Wrong(Some(found)) => *found,
                    Written::Wrong(None) => self.infer(usize::MAX, progress)?,
                },
            };
        }
        Conversion::decide(self, &found)?.stage(destination, progress)
    }

    /// A pass that infers unless the rows have been counted.
    fn pass<'p>(&'p self, plan: Option<&'p Plan>, rows: Option<u64>) -> Pass<'p> {
        Pass {
            sources: &self.sources.list,
            reading: &self.reading,
            infers: rows.is_none(),
            plan,
            limit: usize::MAX,
            rows,
            loads: false,
        }
    }

    fn notices(&self, remarks: Remarks) -> Vec<String> {
        let of_tables = self.sources.list.iter().flat_map(|source| source.table.notices());
        let of_rows = remarks.into_notices().chain(self.reading.steps.notices());
        self.sources.notices.iter().cloned().chain(of_tables).chain(of_rows).collect()
    }

    fn plan(&self, stats: &TableStats) -> Result<Plan> {
        let first = || self.sources.list.first()?.table.description();
        let description = self.reading.options.description.clone().or_else(first).unwrap_or_default();
        Ok(Plan::new(stats, &self.reading)?.with(description, self.tokenizer.clone()))
    }

    /// Gathers statistics, again and again until the way to read the sources is settled.
    fn infer(&mut self, limit: usize, progress: &mut dyn FnMut(Progress)) -> Result<PassResult> {
        loop {
            let found = Pass { limit, ..self.pass(None, None) }.run(None, progress)?;
            if !self.learn(&found)? {
                return Ok(found);
            }
        }
    }

    /// Returns whether a pass has shown that the sources must be read in another way.
    fn learn(&mut self, found: &PassResult) -> Result<bool> {
        let map_columns = found.stats.map_columns(&self.sources.list, &self.reading)?;
        let mut differs = !map_columns.is_empty();
        self.reading.map_columns.extend(map_columns);
        for source in self.sources.list.iter().filter(|_| found.is_whole) {
            differs |= source.table.settle(self.reading.options)?;
        }
        Ok(differs)
    }

    /// Writes by a plan, which is a guess unless `rows` have been counted.
    fn write(
        &mut self,
        plan: &Plan,
        rows: Option<u64>,
        destination: &Path,
        settings: &mut WriteOptions,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Written> {
        loop {
            match self.attempt(plan, rows, destination, settings, progress) {
                // The page at least doubles each time, so there are few attempts.
                Err(Error::Dataset(mindrecord::Error::RowTooLarge { needed, .. })) => {
                    settings.page_size = Some(needed.next_power_of_two());
                }
                outcome => return outcome,
            }
        }
    }

    fn attempt(
        &mut self,
        plan: &Plan,
        rows: Option<u64>,
        destination: &Path,
        settings: &WriteOptions,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Written> {
        let options = self.reading.options;
        let mut output = Output::create(destination, &plan.schema, settings, options)?;
        let found = self.pass(Some(plan), rows).run(Some(&mut output), progress)?;
        let of_types = match rows {
            Some(rows) if rows == found.rows_read => plan.notices.clone(),
            Some(_) => return Ok(Written::Wrong(None)),
            None if self.learn(&found)? => return Ok(Written::Wrong(None)),
            None => match found.stats.check(&self.sources.list, &self.reading).and(self.plan(&found.stats))? {
                decided if decided.is_like(plan) && !found.gave_up => decided.notices,
                _ => return Ok(Written::Wrong(Some(found.into()))),
            },
        };
        if let (Some(split), 0, None) = (options.chosen_split(), found.rows_encoded, &options.filter) {
            return Err(Error::input(&self.sources.list[0].name, format!("no row is in a split called {split:?}")));
        }
        let mut notices = self.notices(found.remarks);
        notices.extend(of_types);
        if let Some(size) = settings.page_size.filter(|_| settings.page_size != options.write.page_size) {
            notices.push(format!("pages of {} MiB were chosen, to fit the largest row", size >> 20));
        }
        let report = Report {
            files: Vec::new(),
            schema: plan.schema.clone(),
            rows: found.rows_encoded,
            notices,
            skipped: found.skipped,
            receipt: None,
            split: None,
            others: Vec::new(),
        };
        Ok(Written::Done(Staged { output, report }.into()))
    }
}
