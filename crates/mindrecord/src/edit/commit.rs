//! Decides how an edit is made in each shard, and commits them all together.

use std::sync::Arc;
use std::time::SystemTime;

use super::plan::Plan;
use super::undo::histories;
use super::{Edited, Editor};
use crate::format::header::Header;
use crate::format::history::{History, LONGEST_LOG, Undoing};
use crate::write::adopt::{Adoption, is_changeable};
use crate::write::copy::{Sizes, Stop};
use crate::write::in_place::{Layout, ShardEdit, has_room};
use crate::write::revision::{Revision, within};
use crate::write::set::NewSet;
use crate::{Edit, Reader, Result, Schema, Shard};

/// How an edit is made in one shard.
enum Way {
    /// None of its rows changes, so it only gets the new commit's header.
    Reseal,
    InPlace(Box<Layout>),
    /// A new file: for deleted rows, dropped columns, new bytes or arrays and purges, and wherever the old file is
    /// linked, encrypted or short of room.
    WriteAgain,
}

impl Editor {
    /// Makes the changes visible, all shards at once, and durable unless the options say otherwise.
    ///
    /// `progress` gets the rows done and the total.
    pub fn commit(mut self, mut progress: impl FnMut(u64, u64)) -> Result<Edited> {
        if self.set.as_ref().is_some_and(NewSet::is_forked) {
            return Err(self.refusal("an edit cannot be committed by a forked process"));
        }
        let mut histories = histories(self.reader.shards());
        let last_edit = histories[0].edits;
        if self.undoes {
            self.take_back(&mut histories)?;
        }
        let mut plan = self.plan()?;
        let is_edit = plan.edit != Edit::default();
        if self.undoes {
            plan.edit.number = last_edit;
        } else if is_edit {
            self.add_to_log(&mut plan, &mut histories);
        }
        if self.purges || (is_edit && !self.undoes && !plan.edit.is_undoable) {
            histories.iter_mut().for_each(forget_earlier_values);
        }

        let target = empty_header(&self.reader, &plan.schema);
        let edits: Vec<_> = histories
            .into_iter()
            .enumerate()
            .map(|(number, history)| self.shard_edit(number, history, &plan))
            .collect();
        let mut ways = edits.iter().map(|edit| self.choose_way(edit, &plan, &target)).collect::<Result<Vec<_>>>()?;
        let has_effect = self.undoes || is_edit || ways.iter().any(|way| !matches!(way, Way::Reseal));
        let mut warnings = plan.warnings.clone();
        let files: Vec<_> = self.reader.shards().iter().map(Shard::path).collect();
        if let Some(set) = self.set.take().filter(|_| has_effect) {
            warnings.extend(write(set, &edits, &mut ways, &plan.deleted, target, &mut progress)?);
        }

        let is_rewritten = |way: &Way| matches!(way, Way::WriteAgain);
        let holds_earlier_values = edits.iter().zip(&ways).any(|(edit, way)| match way {
            Way::Reseal => edit.shard().holds_earlier_values(),
            Way::InPlace(_) => true,
            Way::WriteAgain => edit.history.last.is_some() || !edit.earlier_values.is_empty(),
        });
        Ok(Edited {
            rewritten: files
                .iter()
                .zip(&ways)
                .filter(|(_, way)| is_rewritten(way))
                .map(|(file, _)| file.clone())
                .collect(),
            rows: self.reader.len() - plan.edit.deleted_rows,
            edit: plan.edit,
            changed_values: plan.changed_values,
            examples: plan.examples,
            deleted: plan.deleted,
            files,
            has_effect,
            holds_earlier_values,
            warnings,
        })
    }

    /// Gives the edit its number, and enters it in the log.
    fn add_to_log(&self, plan: &mut Plan, histories: &mut [History]) {
        let removes =
            !(plan.deleted.is_empty() && plan.edit.dropped_columns.is_empty() && plan.revision.blobs.is_empty());
        plan.edit.is_undoable = !removes && !self.purges && !plan.revision.scalars.is_empty();
        plan.edit.number = histories[0].edits + 1;
        plan.edit.time = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
        histories.iter_mut().for_each(|history| history.edits = plan.edit.number);
        let log = &mut histories[0].log;
        log.push(plan.edit.clone());
        log.drain(..log.len().saturating_sub(LONGEST_LOG));
    }

    fn shard_edit<'a>(&self, number: usize, history: History, plan: &'a Plan) -> ShardEdit<'a> {
        let mut earlier_values = Vec::new();
        if plan.edit.is_undoable && !within(&plan.revision.scalars, self.reader.shard_rows(number)).is_empty() {
            let fields = plan.schema.fields().iter().map(|field| field.name().into()).collect();
            let undoing = Undoing { rows: self.reader.len(), fields, added: plan.edit.added_columns.clone() };
            earlier_values = plan.earlier[number].to_bytes(&undoing);
        }
        ShardEdit { reader: self.reader.clone(), number, revision: &plan.revision, history, earlier_values }
    }

    fn choose_way(&self, edit: &ShardEdit<'_>, plan: &Plan, target: &Header) -> Result<Way> {
        let shard = edit.shard();
        let rows = self.reader.shard_rows(edit.number);
        let loses_rows = plan
            .deleted
            .get(plan.deleted.partition_point(|&row| row < rows.start))
            .is_some_and(|row| rows.contains(row));
        let loses_columns = !self.undoes && !plan.edit.dropped_columns.is_empty();
        let gets_blobs = !within(&plan.revision.blobs, rows.clone()).is_empty();
        let gets_scalars = !within(&plan.revision.scalars, rows).is_empty() || shard.schema() != &plan.schema;
        // MindSpore's rows may be those of an edited file that it has appended to.
        let may_be_stale = shard.holds_earlier_values() || shard.checksummed_rows() < shard.rows();
        Ok(if loses_rows || loses_columns || gets_blobs || (self.purges && (gets_scalars || may_be_stale)) {
            Way::WriteAgain
        } else if !gets_scalars {
            Way::Reseal
        } else if shard.rows() > 0 && is_changeable(shard)? {
            edit.lay_out(target)?.map_or(Way::WriteAgain, |layout| Way::InPlace(layout.into()))
        } else {
            Way::WriteAgain
        })
    }
}

/// The header that the shards of a dataset are to have, without their pages and seals.
fn empty_header(reader: &Reader, schema: &Schema) -> Header {
    Header {
        schema: Arc::new(schema.clone()),
        shard_names: reader.shards().iter().map(|shard| shard.name.clone()).collect(),
        pages: Vec::new(),
        seal: None,
        ..reader.shards()[0].header.clone()
    }
}

/// Commits new files with the same rows and earlier values, in which every row has checksums. Returns the warnings.
pub(crate) fn write_all_again(set: NewSet, reader: &Reader) -> Result<Vec<String>> {
    let revision = &Revision::default();
    let unchanged =
        |(number, history)| ShardEdit { reader: reader.clone(), number, revision, history, earlier_values: Vec::new() };
    let edits: Vec<_> = histories(reader.shards()).into_iter().enumerate().map(unchanged).collect();
    let mut ways: Vec<_> = edits.iter().map(|_| Way::WriteAgain).collect();
    write(set, &edits, &mut ways, &[], empty_header(reader, reader.schema()), &mut |_, _| {})
}

/// Gives up the earlier values, so that no edit so far can be undone.
fn forget_earlier_values(history: &mut History) {
    history.settled = history.edits;
    history.last = None;
    history.stale += std::mem::take(&mut history.kept);
}

/// Writes and commits the shards, and returns the warnings. If the sizes have to grow, all are written again.
fn write(
    mut set: NewSet,
    edits: &[ShardEdit<'_>],
    ways: &mut [Way],
    deleted: &[u64],
    mut target: Header,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<Vec<String>> {
    let reader = &edits[0].reader;
    let path = edits[0].shard().path();
    for (edit, way) in edits.iter().zip(&mut *ways) {
        if matches!(way, Way::Reseal) && !has_room(&edit.shard().header) {
            *way = Way::WriteAgain;
        }
    }
    let mut positions;
    let mut done;
    let mut total: u64;
    // These come first, since they can be tried again, and what is written in place cannot.
    loop {
        positions = (0..edits.len()).filter(|&number| matches!(ways[number], Way::WriteAgain)).collect::<Vec<_>>();
        let affected = edits.iter().zip(&*ways).filter(|(_, way)| !matches!(way, Way::Reseal));
        total = affected.map(|(edit, _)| edit.shard().rows()).sum();
        done = 0;
        if positions.is_empty() {
            break;
        }
        let again: Vec<_> = positions.iter().map(|&number| &edits[number]).collect();
        again.iter().try_for_each(|edit| set.can_change(edit.shard()).map(drop))?;
        let outcome;
        (set, outcome) = set.write_again(&again, deleted, &target, &mut |rows| {
            done += rows;
            progress(done, total);
        })?;
        let Err(stop) = outcome else { break };
        grow(&mut target, stop, &path)?;
        ways.fill_with(|| Way::WriteAgain);
    }
    for (edit, way) in edits.iter().zip(&*ways) {
        match way {
            Way::Reseal => set.adopt(reader, edit.number, &edit.shard().name, Adoption::Reseal(&edit.history))?,
            Way::InPlace(layout) => set.edit_in_place(edit, layout, &mut |rows| {
                done += rows;
                progress(done, total);
            })?,
            Way::WriteAgain => continue,
        }
        positions.push(edit.number);
    }
    set.arrange(&positions);
    let changes = set.finish(&target.shard_names)?;
    let mut warnings = set.commit(changes)?;
    let old = &edits[0].shard().header;
    if (old.header_size, old.page_size) != (target.header_size, target.page_size) {
        warnings.push(format!(
            "{}: to make room, the dataset now has a header of {} bytes and pages of {}. MindSpore opens it in a list \
             only with datasets of the same sizes",
            path.display(),
            target.header_size,
            target.page_size
        ));
    }
    Ok(warnings)
}

fn grow(target: &mut Header, stop: Stop, path: &std::path::Path) -> Result<()> {
    let sizes = Sizes::at_least(target.header_size.into(), target.page_size.into()).after(stop, path)?;
    target.header_size = sizes.header as u32;
    target.page_size = sizes.page as u32;
    Ok(())
}
