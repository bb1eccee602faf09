//! Makes the pages of a new dataset larger, for a row that does not fit them.

use super::placement::Placement;
use super::{Naming, Writer};
use crate::format::header::PAGE_SIZES;
use crate::{Reader, Result, names};

impl Writer {
    /// Whether the pages can be made to hold this many bytes.
    pub(super) fn can_grow(&self, needed: u64) -> bool {
        self.grows && needed <= *PAGE_SIZES.end()
    }

    /// Copies the rows so far into files with larger pages. All pending rows must have their places.
    ///
    /// `before_trial` is the placement before a batch that has sent rows on, which can still be taken back afterwards.
    pub(super) fn grow(&mut self, needed: u64, before_trial: Option<&mut Placement>) -> Result<()> {
        self.flush()?;
        self.failed = true;
        let Naming::Base { base, .. } = &self.naming else { unreachable!("only a new dataset grows") };
        let names = names::shard_names(base, self.set.len());
        let changes = self.set.finish(&names)?;
        let old = self.set.read_back(&changes)?;

        // The size at least doubles, so rows are copied a few times at most.
        self.header.page_size = needed.next_power_of_two() as u32;
        for name in &names {
            self.set.add(&format!("{name}.{}", self.header.page_size), &self.header)?;
        }
        let all = old.rows_per_shard();
        let settled = before_trial.as_deref().map_or_else(|| all.clone(), Placement::rows);
        self.placement.start_again(self.header.page_size);
        self.copy(&old, &vec![0; all.len()], &settled, None)?;
        if let Some(before) = before_trial {
            before.start_again(self.header.page_size);
            before.cursors.clone_from(&self.placement.cursors);
            self.copy(&old, &settled, &all, Some(self.trials))?;
        }
        self.failed = false;
        Ok(())
    }

    /// Adds to each shard a range of the rows that it has in `old`.
    fn copy(&mut self, old: &Reader, starts: &[u64], ends: &[u64], trial: Option<u64>) -> Result<()> {
        for (shard, (start, end)) in starts.iter().zip(ends).enumerate() {
            let first = old.shard_rows(shard).start;
            let mut scan = old.verbatim(true).scan_range(first + start..first + end);
            while let Some(records) = scan.next_chunk().transpose()? {
                (0..records.len()).for_each(|row| self.pending.push_records(records.raw(row), records.blob(row)));
                let placed = self.placement.fill(shard, &self.pending, 0..records.len(), &mut self.runs);
                placed.map_err(|reason| crate::Error::Usage(format!("{}: {reason}", self.set.path.display())))?;
                self.runs.iter_mut().for_each(|run| run.trial = trial);
                let flushed = self.flush();
                self.failed = true;
                flushed?;
            }
        }
        Ok(())
    }
}
