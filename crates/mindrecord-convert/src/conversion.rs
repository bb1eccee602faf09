//! A conversion: a pass that decides the types, then one that writes.

use std::path::Path;

use arrow_array::RecordBatchReader;
use mindrecord::{Committed, DType, Field, FieldType, Schema, WriteOptions, Writer, check_interrupt};

use crate::detect::Sources;
use crate::plan::{Plan, unless_skipping};
use crate::table::{Cells, Column, Place, Sink};
use crate::{ConvertOptions, Datum, Error, Progress, Report, Result, RowSpool, text};

const LARGEST_PAGE: u64 = 256 << 20;

/// Converts files or folders of any [`Format`](crate::Format) to one dataset, keeping their order.
///
/// Rows are streamed. If this fails, the destination is as it was.
pub fn convert(
    sources: &[impl AsRef<Path>],
    destination: impl AsRef<Path>,
    options: &ConvertOptions,
    progress: &mut dyn FnMut(Progress),
) -> Result<Report> {
    check_destination(destination.as_ref(), options)?;
    Conversion::of_files(sources, options, progress)?.write(destination, progress)
}

/// Fails now, and not after a pass over the sources, if a dataset cannot be written at `destination`.
pub fn check_destination(destination: &Path, options: &ConvertOptions) -> Result<()> {
    let any_schema = Schema::new([Field::new("any", FieldType::Bytes)])?;
    Ok(Writer::create(destination, any_schema, &options.write).map(drop)?)
}

/// Sources whose schema has been decided, ready to be written.
pub struct Conversion<'a> {
    sources: Sources,
    plan: Plan,
    options: &'a ConvertOptions,
}

impl<'a> Conversion<'a> {
    /// Reads files or folders as far as is needed to decide their schema. `-` is standard input.
    pub fn of_files(
        paths: &[impl AsRef<Path>],
        options: &'a ConvertOptions,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        Self::new(Sources::open(paths, options)?, options, progress)
    }

    /// Decides the schema of rows that the program collected.
    pub fn of_rows(rows: RowSpool, options: &'a ConvertOptions) -> Result<Self> {
        Self::new(Sources::of(rows.into_table()?), options, &mut drop)
    }

    /// Reads an Arrow stream into `spool`, which must be empty, and decides its schema.
    pub fn of_batches(batches: impl RecordBatchReader, spool: RowSpool, options: &'a ConvertOptions) -> Result<Self> {
        Self::new(Sources::of(spool.of_batches(batches)?), options, &mut drop)
    }

    fn new(sources: Sources, options: &'a ConvertOptions, progress: &mut dyn FnMut(Progress)) -> Result<Self> {
        Ok(Self { plan: Plan::new(&sources.tables, options, progress)?, sources, options })
    }

    /// The schema that the dataset will have.
    pub fn schema(&self) -> &Schema {
        &self.plan.schema
    }

    /// Gives every number field the type that MindSpore sees, such as int32 for truth values.
    pub fn with_stored_types(mut self) -> Result<Self> {
        let old = &self.plan.schema;
        let mut fields = Vec::new();
        for (field, target) in old.fields().iter().zip(&mut self.plan.targets) {
            if let FieldType::Number(dtype) | FieldType::Array(dtype, _) = &mut target.kind {
                *dtype = DType::stored(*dtype);
            }
            fields.push(Field::new(field.name(), target.kind.clone()).with_classes(field.classes().into()));
        }
        let index: Vec<_> = old.index().map(Field::name).collect();
        self.plan.schema = Schema::new(fields)?.with_description(old.description()).with_index(&index)?;
        Ok(self)
    }

    /// Writes and commits the dataset. If this fails, the destination is as it was.
    pub fn write(self, destination: impl AsRef<Path>, progress: &mut dyn FnMut(Progress)) -> Result<Report> {
        let mut settings = self.options.write.clone();
        settings.total_rows = Some(self.plan.rows);
        let (committed, skipped) = loop {
            match self.attempt(destination.as_ref(), &settings, progress) {
                // The page at least doubles each time, so there are few attempts.
                Err(Error::Dataset(mindrecord::Error::RowTooLarge { needed, .. })) => {
                    settings.page_size = Some(needed.next_power_of_two());
                }
                outcome => break outcome?,
            }
        };
        let Plan { schema, rows, mut notices, .. } = self.plan;
        notices.extend(
            settings
                .page_size
                .filter(|_| settings.page_size != self.options.write.page_size)
                .map(|size| format!("pages of {} MiB were chosen, to fit the largest row", size >> 20)),
        );
        notices.extend(committed.warnings);
        Ok(Report { files: committed.files, schema, rows, notices, skipped, receipt: committed.receipt })
    }

    fn attempt(
        &self,
        destination: &Path,
        settings: &WriteOptions,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(Committed, Vec<String>)> {
        let writer = Writer::create(destination, self.plan.schema.clone(), settings)?;
        let mut output =
            Output { plan: &self.plan, options: self.options, writer, rows: 0, skipped: Vec::new(), progress };
        self.sources.tables.iter().try_for_each(|table| table.scan(&mut output))?;
        if output.rows != self.plan.rows {
            return Err(text::changed(self.sources.tables[0].name()));
        }
        Ok((output.writer.commit()?, output.skipped))
    }
}

struct Output<'a> {
    plan: &'a Plan,
    options: &'a ConvertOptions,
    writer: Writer,
    rows: u64,
    skipped: Vec<String>,
    progress: &'a mut dyn FnMut(Progress),
}

impl Sink for Output<'_> {
    fn options(&self) -> &ConvertOptions {
        self.options
    }

    fn column(&mut self, column: Column) -> Result<Option<usize>> {
        Ok(self.plan.schema.position(&column.name))
    }

    fn row(&mut self, place: Place<'_>, cells: &mut Cells<'_>) -> Result<()> {
        check_interrupt()?;
        if self.rows == self.plan.rows {
            return Err(text::changed(place));
        }
        let refuse = |name: &str, reason: &str| Error::input(format!("{place}, column {name:?}"), reason);
        cells.sort_unstable_by_key(|&(position, _)| position);
        let mut cells = cells.drain(..).peekable();
        let mut values = Vec::with_capacity(self.plan.targets.len());
        for (position, (target, field)) in self.plan.targets.iter().zip(self.plan.schema.fields()).enumerate() {
            let datum = cells.next_if(|cell| cell.0 == position).map_or(Datum::Null, |cell| cell.1);
            values.push(target.value(datum, &self.options.null_words).map_err(|reason| refuse(field.name(), &reason))?);
        }
        if let Some((position, _)) = cells.next() {
            return Err(refuse(self.plan.schema.fields()[position].name(), "it occurs twice; rename or remove one"));
        }
        self.writer.write(&values).map_err(|error| match error {
            mindrecord::Error::Value { field, reason, .. } => refuse(&field, &reason),
            mindrecord::Error::RowTooLarge { field, needed, .. } if needed > LARGEST_PAGE => refuse(
                &field,
                &format!("the row takes {needed} bytes, and no page holds over 256 MiB; cut it into several"),
            ),
            other => other.into(),
        })?;
        self.rows += 1;
        (self.progress)(Progress { rows: self.rows, total: Some(self.plan.rows) });
        Ok(())
    }

    fn bad_row(&mut self, error: Error) -> Result<()> {
        self.skipped.push(unless_skipping(self.options, error)?);
        Ok(())
    }

    /// The first pass has taken the notices.
    fn notice(&mut self, _text: String) {}
}
