//! Takes an edit back, by making one that sets its earlier values and drops its new columns.

use super::Editor;
use crate::format::history::{EarlierValues, History, Undoing};
use crate::write::revision::Change;
use crate::{Result, Shard, check_interrupt};

/// The history of each shard as it is now. One that has none gets an empty one.
pub(super) fn histories(shards: &[Shard]) -> Vec<History> {
    shards.iter().map(|shard| shard.header.history().cloned().unwrap_or_default()).collect()
}

impl Editor {
    /// Asks for the changes that undo the last edit, and takes that out of `histories`.
    pub(super) fn take_back(&mut self, histories: &mut [History]) -> Result<()> {
        if !(self.columns.is_empty() && self.deleted.is_empty() && self.dropped.is_empty()) {
            return Err(self.refusal("an undo cannot go together with other changes; make two edits"));
        }
        let History { edits, settled, .. } = histories[0];
        if edits == settled {
            return Err(self.refusal(self.why_not(edits)));
        }
        let reader = self.reader.clone();
        let mut found = None;
        for (number, (shard, history)) in reader.shards().iter().zip(&mut *histories).enumerate() {
            let bytes = take_last_edit(shard, history)?;
            history.edits = edits - 1;
            history.log.retain(|edit| edit.number < edits);
            if !bytes.is_empty() {
                found = Some(self.restore(number, &bytes)?);
            }
        }
        let undoing = found.ok_or_else(|| reader.shards()[0].damaged_history("no shard has those of the last edit"))?;
        if !undoing.added.is_empty() && undoing.rows != reader.len() {
            return Err(self.refusal(format!(
                "the last edit added {:?}, and rows have been appended since, whose values there an undo would lose; \
                 drop the columns if that is what you want",
                undoing.added
            )));
        }
        self.dropped = undoing.added;
        Ok(())
    }

    fn why_not(&self, edits: u64) -> String {
        let removed = |edit: &crate::Edit| edit.deleted_rows > 0 || !edit.dropped_columns.is_empty();
        match self.reader.edits().pop() {
            _ if edits == 0 && self.reader.shards()[0].header.seal.is_none() => {
                "there is no edit to undo: MindSpore wrote the dataset last, and its append forgets all edits".into()
            }
            _ if edits == 0 => "there is no edit to undo".into(),
            Some(edit) if removed(&edit) => {
                format!("edit {edits} removed rows or columns for good, and cannot be undone")
            }
            _ => format!(
                "edit {edits} cannot be undone, since it changed bytes or arrays or its earlier values have been purged"
            ),
        }
    }

    /// Asks for the earlier values of one shard.
    fn restore(&mut self, number: usize, bytes: &[u8]) -> Result<Undoing> {
        let reader = self.reader.clone();
        let shard = &reader.shards()[number];
        let (undoing, values) = EarlierValues::parse(bytes).map_err(|reason| shard.damaged_history(&reason))?;
        let fields = reader.schema().fields();
        let misfit = || shard.damaged_history("they are not those of its rows and columns");
        if !fields.iter().map(crate::Field::name).eq(&undoing.fields) {
            return Err(misfit());
        }
        let mut columns = vec![None; fields.len()];
        for value in values {
            let position = value.field as usize;
            let field =
                fields.get(position).filter(|field| field.kind().is_scalar() && u64::from(value.row) < shard.rows());
            let field = field.ok_or_else(misfit)?;
            let column = columns[position].map_or_else(|| self.column(field), Ok)?;
            columns[position] = Some(column);
            let start = self.stored.len();
            self.stored.extend_from_slice(value.stored);
            let row = reader.shard_rows(number).start + u64::from(value.row);
            self.changes.push(Change { row, field: column, value: start..self.stored.len() });
        }
        Ok(undoing)
    }
}

/// What the blocks of the last edit hold, if the shard has any. They leave its chain.
fn take_last_edit(shard: &Shard, history: &mut History) -> Result<Vec<u8>> {
    let mut parts = Vec::new();
    while let Some(link) = history.last {
        check_interrupt()?;
        let own = shard.with_history_block(link, |block| {
            (block.edit == history.edits).then(|| (block.previous, block.part.to_vec()))
        })?;
        let Some((previous, part)) = own else { break };
        parts.push(part);
        history.last = previous;
        history.kept = history.kept.saturating_sub(link.size.into());
        history.stale += u64::from(link.size);
    }
    parts.reverse();
    Ok(parts.concat())
}
