//! A conversion. Types follow from all values, but they are guessed from the first and written at once.
//! Only if the guess turns out wrong are the sources read again.

mod output;
mod pass;
mod scan;
mod shuffle;
mod workers;

use std::path::Path;

use arrow_array::RecordBatchReader;
use mindrecord::{Field, FieldType, Schema, WriteOptions, Writer};

use self::output::Output;
use self::pass::{Found, Pass};
use crate::find::Sources;
use crate::plan::{Plan, Survey};
use crate::table::{Reading, changed};
use crate::tokens::Tokenizer;
use crate::{ConvertOptions, Error, Progress, Report, Result, RowSpool};

/// The types are guessed from this many bytes of rows.
const GUESS_BYTES: usize = 2 << 20;

/// Converts files or folders of any [`Format`](crate::Format) to one dataset, keeping their order.
///
/// Rows are streamed. If this fails, the destination is as it was.
pub fn convert(
    sources: &[impl AsRef<Path>],
    destination: impl AsRef<Path>,
    options: &ConvertOptions,
    progress: &mut dyn FnMut(Progress),
) -> Result<Report> {
    let destination = destination.as_ref();
    check_destination(destination, options)?;
    let mut job = Job::new(|| Sources::open(sources, options), options)?;
    // Several shards are consecutive ranges, so their rows are counted first.
    let limit = if options.write.shards > 1 { usize::MAX } else { GUESS_BYTES };
    let mut found = job.survey(limit, progress)?;
    if !found.is_whole {
        let mut settings = options.write.clone();
        found = match job.plan(&found.survey) {
            Err(_) => job.survey(usize::MAX, progress)?,
            Ok(guess) => match job.write(&guess, None, destination, &mut settings, progress)? {
                Written::Done(report) => return Ok(report),
                Written::Wrong(Some(found)) => *found,
                Written::Wrong(None) => job.survey(usize::MAX, progress)?,
            },
        };
    }
    Conversion::decide(job, &found)?.write(destination, progress)
}

/// Fails now, and not after a pass over the sources, if a dataset cannot be written at `destination`.
pub fn check_destination(destination: &Path, options: &ConvertOptions) -> Result<()> {
    let any_schema = Schema::new([Field::new("any", FieldType::Bytes)])?;
    Ok(Writer::create(destination, any_schema, &options.write).map(drop)?)
}

/// Sources whose schema has been decided, ready to be written.
pub struct Conversion<'a> {
    job: Job<'a>,
    plan: Plan,
    rows: u64,
}

impl<'a> Conversion<'a> {
    /// Reads files or folders as far as is needed to decide their schema. `-` is standard input.
    pub fn of_files(
        paths: &[impl AsRef<Path>],
        options: &'a ConvertOptions,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        Self::new(|| Sources::open(paths, options), options, progress)
    }

    /// Decides the schema of rows that the program collected.
    pub fn of_rows(rows: RowSpool, options: &'a ConvertOptions) -> Result<Self> {
        Self::new(|| Ok(Sources::of(rows.into_table()?, options)), options, &mut drop)
    }

    /// Reads an Arrow stream into `spool`, which must be empty, and decides its schema.
    pub fn of_batches(batches: impl RecordBatchReader, spool: RowSpool, options: &'a ConvertOptions) -> Result<Self> {
        Self::new(|| Ok(Sources::of(spool.of_batches(batches)?, options)), options, &mut drop)
    }

    fn new(
        open: impl FnOnce() -> Result<Sources>,
        options: &'a ConvertOptions,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let mut job = Job::new(open, options)?;
        let found = job.survey(usize::MAX, progress)?;
        Self::decide(job, &found)
    }

    fn decide(job: Job<'a>, found: &Found) -> Result<Self> {
        found.survey.check(&job.sources.list, &job.reading)?;
        Ok(Self { plan: job.plan(&found.survey)?, job, rows: found.rows_read })
    }

    /// The schema that the dataset will have.
    pub fn schema(&self) -> &Schema {
        &self.plan.schema
    }

    /// Gives every number field the type that MindSpore sees, such as int32 for truth values.
    pub fn with_stored_types(mut self) -> Result<Self> {
        self.plan = self.plan.with_stored_types()?;
        Ok(self)
    }

    /// Writes and commits the dataset. If this fails, the destination is as it was.
    pub fn write(mut self, destination: impl AsRef<Path>, progress: &mut dyn FnMut(Progress)) -> Result<Report> {
        let mut settings = self.job.reading.options.write.clone();
        settings.total_rows = Some(match self.job.reading.condition {
            Some(_) if settings.shards > 1 => {
                self.job.pass(Some(&self.plan), Some(self.rows)).run(None, progress)?.rows_encoded
            }
            _ => self.rows,
        });
        match self.job.write(&self.plan, Some(self.rows), destination.as_ref(), &mut settings, progress)? {
            Written::Done(report) => Ok(report),
            Written::Wrong(_) => Err(changed(&self.job.sources.list[0].name)),
        }
    }
}

/// The sources, and how they are read.
struct Job<'a> {
    sources: Sources,
    reading: Reading<'a>,
    tokenizer: Option<Tokenizer>,
}

enum Written {
    Done(Report),
    /// The plan does not suit the rows, and nothing was committed. The survey is here if it still holds.
    Wrong(Option<Box<Found>>),
}

impl<'a> Job<'a> {
    fn new(open: impl FnOnce() -> Result<Sources>, options: &'a ConvertOptions) -> Result<Self> {
        let (tokenizer, sources) = (Tokenizer::open(options)?, open()?);
        Ok(Self { reading: Reading::new(options, sources.condition.clone()), sources, tokenizer })
    }

    /// A pass that surveys unless the rows have been counted.
    fn pass<'p>(&'p self, plan: Option<&'p Plan>, rows: Option<u64>) -> Pass<'p> {
        Pass {
            sources: &self.sources.list,
            reading: &self.reading,
            surveys: rows.is_none(),
            plan,
            limit: usize::MAX,
            rows,
        }
    }

    fn plan(&self, survey: &Survey) -> Result<Plan> {
        let first = || self.sources.list.first()?.table.description();
        let description = self.reading.options.description.clone().or_else(first).unwrap_or_default();
        Ok(Plan::new(survey, &self.reading)?.with(description, self.tokenizer.clone()))
    }

    /// Gathers evidence, again and again until the way to read the sources is settled.
    fn survey(&mut self, limit: usize, progress: &mut dyn FnMut(Progress)) -> Result<Found> {
        loop {
            let found = Pass { limit, ..self.pass(None, None) }.run(None, progress)?;
            if !self.learn(&found)? {
                return Ok(found);
            }
        }
    }

    /// Returns whether a survey has shown that the sources must be read in another way.
    fn learn(&mut self, found: &Found) -> Result<bool> {
        let free_keyed = found.survey.free_keyed(&self.sources.list, &self.reading)?;
        let mut differs = !free_keyed.is_empty();
        self.reading.free_keyed.extend(free_keyed);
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
            None => match found.survey.check(&self.sources.list, &self.reading).and(self.plan(&found.survey))? {
                decided if decided.is_like(plan) && !found.gave_up => decided.notices,
                _ => return Ok(Written::Wrong(Some(found.into()))),
            },
        };
        if let (Some(split), 0, None) = (&options.split, found.rows_encoded, &options.filter) {
            return Err(Error::input(&self.sources.list[0].name, format!("no row is in a part called {split:?}")));
        }
        let committed = output.commit()?;
        let mut notices = self.sources.notices.clone();
        notices.extend(self.sources.list.iter().flat_map(|source| source.table.notices()));
        notices.extend(found.remarks.into_notices().chain(of_types));
        if let Some(size) = settings.page_size.filter(|_| settings.page_size != options.write.page_size) {
            notices.push(format!("pages of {} MiB were chosen, to fit the largest row", size >> 20));
        }
        notices.extend(committed.warnings);
        let (files, receipt, schema) = (committed.files, committed.receipt, plan.schema.clone());
        Ok(Written::Done(Report { files, schema, rows: found.rows_encoded, notices, skipped: found.skipped, receipt }))
    }
}
