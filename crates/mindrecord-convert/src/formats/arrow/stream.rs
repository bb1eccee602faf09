//! Arrow streams that a program supplies. They can be read only once, so they are spooled first.

use arrow_array::RecordBatchReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::ArrowError;
use mindrecord::check_interrupt;

use super::ipc::{Ipc, IpcTable};
use crate::table::spool::{IN_MEMORY, NAME};
use crate::{Conversion, ConvertOptions, Error, Result, RowSpool};

impl<'a> Conversion<'a> {
    /// Reads an Arrow stream into `spool`, which must be empty, and decides its schema.
    pub fn of_batches(batches: impl RecordBatchReader, spool: RowSpool, options: &'a ConvertOptions) -> Result<Self> {
        Self::of_table(|| spooled(batches, spool), options)
    }
}

fn spooled(batches: impl RecordBatchReader, spool: RowSpool) -> Result<IpcTable> {
    let file = spool.keep_bytes(|file, folder| {
        let failed = |error| match error {
            ArrowError::IoError(_, cause) => Error::io(folder, cause),
            other => Error::input(NAME, other),
        };
        let mut writer = StreamWriter::try_new(file, &batches.schema()).map_err(failed)?;
        for batch in batches {
            let batch = batch.map_err(|error| Error::input(NAME, error))?;
            // A whole table may come as one batch, and each is held in memory when it is read back.
            let step = (batch.num_rows() / (batch.get_array_memory_size() / IN_MEMORY + 1)).max(1);
            for start in (0..batch.num_rows()).step_by(step) {
                check_interrupt()?;
                writer.write(&batch.slice(start, step.min(batch.num_rows() - start))).map_err(failed)?;
            }
        }
        writer.finish().map_err(failed)
    })?;
    Ok(IpcTable::new(NAME.into(), file.size, move || Ok(Ipc::Streams(Box::new(file.reader())))))
}
