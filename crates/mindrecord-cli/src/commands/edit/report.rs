//! What an edit has changed, or would.

use mindrecord::{ChangedValue, Edited, Field, Reader};
use serde_json::{Value, json};

use super::Edit;
use crate::commands::{names, shard_range};
use crate::shown::{self, RowNames};
use crate::terminal::{self, count, grouped};

const SHOWN_DELETIONS: usize = 10;

pub struct Report<'a> {
    pub command: &'a Edit,
    /// The dataset as it was.
    pub before: &'a Reader,
    pub edited: &'a Edited,
}

impl Report<'_> {
    fn field(&self, example: &ChangedValue) -> &Field {
        let schema = self.before.schema();
        &schema.fields()[schema.position(&example.column).expect("a value was there before")]
    }

    pub fn json(&self) -> Value {
        let Edited { edit, .. } = self.edited;
        let example = |example: &ChangedValue| {
            let [old, new] = [&example.old, &example.new].map(|value| shown::value_json(self.field(example), value));
            json!({"row": example.row, "column": example.column, "old": old, "new": new})
        };
        let changed_values = edit.changed_columns.iter().cloned().zip(self.edited.changed_values.iter().copied());
        json!({
            "dry_run": self.command.dry_run,
            "has_effect": self.edited.has_effect,
            "edit": (edit.number > 0).then_some(edit.number),
            "undone": self.command.undo,
            "rows": self.edited.rows,
            "changed_rows": edit.changed_rows,
            "changed_values": changed_values.collect::<Value>(),
            "examples": self.edited.examples.iter().map(example).collect::<Value>(),
            "added_columns": edit.added_columns,
            "deleted_rows": edit.deleted_rows,
            "dropped_columns": edit.dropped_columns,
            "can_be_undone": edit.is_undoable,
            "holds_earlier_values": self.edited.holds_earlier_values,
            "files": names(&self.edited.files),
            "rewritten": names(&self.edited.rewritten),
        })
    }

    pub fn lines(&self) -> Vec<String> {
        let Edit { dry_run, undo, purge, .. } = *self.command;
        let Edited { edit, files, rewritten, .. } = self.edited;
        let dataset = shard_range(files);
        if !self.edited.has_effect {
            return vec![format!("Nothing to change in {dataset}")];
        }
        let mut changes = shown::changes(edit);
        changes.extend(purge.then(|| "purged the earlier values".into()));
        let heading = match (dry_run, undo) {
            (true, _) => format!("Dry run on {dataset}, so nothing was written"),
            (_, true) => format!("Undid edit {} of {dataset}", edit.number),
            _ => format!("Edited {dataset}"),
        };
        let mut lines = vec![format!("{heading}: {}", changes.join("; "))];
        lines.extend(self.row_lines());
        if !rewritten.is_empty() {
            let verb = if dry_run {
                "would be"
            } else if rewritten.len() == 1 {
                "was"
            } else {
                "were"
            };
            let shards = count(files.len() as u64, "shard");
            lines.push(format!(
                "{} of {shards} {verb} written again, leaving {}.",
                rewritten.len(),
                count(self.edited.rows, "row")
            ));
        }
        if edit.is_undoable {
            lines.push("`mindrecord edit --undo` takes this edit back.".into());
        } else if !undo {
            lines.push("This cannot be undone, and nor can any earlier edit.".into());
        }
        lines.extend(self.edited.holds_earlier_values.then(|| shown::EARLIER_VALUES.into()));
        lines
    }

    /// The first rows that change, and in a dry run the first that go.
    fn row_lines(&self) -> Vec<String> {
        let Edited { examples, deleted, changed_values, .. } = self.edited;
        let row_names = RowNames::new(self.before, &self.command.on);
        // The edit is made, so a name that can no longer be read must not look like its failure.
        let cells = |row: u64| row_names.cells(row).unwrap_or_else(|_| vec![format!("row {row}")]);
        let changed = examples.iter().map(|example| {
            let [old, new] = [&example.old, &example.new].map(|value| shown::value(self.field(example), value));
            [cells(example.row), vec![format!("{}: {old} -> {new}", example.column)]].concat()
        });
        let gone = if self.command.dry_run { deleted.as_slice() } else { &[] };
        let shown = gone.iter().take(SHOWN_DELETIONS).map(|&row| [cells(row), vec!["deleted".into()]].concat());
        let rows: Vec<_> = changed.chain(shown).collect();
        let more = changed_values.iter().sum::<u64>() + gone.len() as u64 - rows.len() as u64;
        let mut lines = terminal::table(2, &rows);
        lines.extend((more > 0).then(|| format!("  and {} more", grouped(more))));
        lines
    }
}
