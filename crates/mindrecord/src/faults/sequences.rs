//! Any action that is cut off anywhere, then any action on either name, then a repair of both and a power cut.
//! The second action must act on the outcome of the first, and nothing may undo it later.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::{Fault, FaultyDisk, ROOT};
use super::edits::{commit, correct};
use super::{Seen, coin, options, schema, seen_in};
use crate::storage::Folder;
use crate::storage::disk::Disk;
use crate::storage::local::LocalFolder;
use crate::upkeep::{rename_in, repair_in};
use crate::{Editor, Error, Result, WriteOptions, Writer};

const NAMES: [&str; 2] = ["x", "y"];
pub(super) const X: usize = 0;
pub(super) const Y: usize = 1;

/// What is under each name.
pub(super) type Datasets = [Seen; 2];

/// Each starts with the number of its name.
#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    /// With this many shards.
    Overwrite(usize, usize),
    Append(usize),
    Repair(usize),
    /// To the other name.
    Move(usize),
    /// Gives the row with the least id another, in place.
    Correct(usize),
    /// Deletes the row with the least id.
    Delete(usize),
}

impl Action {
    pub(super) fn all(name: usize) -> [Self; 5] {
        [Self::Overwrite(name, 1), Self::Overwrite(name, 2), Self::Append(name), Self::Repair(name), Self::Move(name)]
    }

    /// What it should make of `state`, unless it should be refused.
    pub(super) fn expected(self, mut state: Datasets, ids: Range<i64>) -> Option<Datasets> {
        match self {
            Self::Overwrite(name, _) => state[name] = Some(ids.collect()),
            Self::Append(name) => state[name].as_mut()?.extend(ids),
            Self::Repair(name) => _ = state[name].as_ref()?,
            Self::Move(name) if state[name].is_some() && state[1 - name].is_none() => state.swap(X, Y),
            Self::Move(_) => return None,
            Self::Correct(name) | Self::Delete(name) => {
                let present = state[name].as_mut()?;
                present.sort_unstable();
                present.remove(0);
                present.extend(ids.take(matches!(self, Self::Correct(_)).into()));
                present.sort_unstable();
            }
        }
        Some(state)
    }
}

/// The folders of the two names.
pub(super) struct Places([PathBuf; 2]);

impl Places {
    fn folder(&self, disk: &FaultyDisk, name: usize) -> Arc<dyn Folder> {
        Arc::new(LocalFolder::new(Arc::new(disk.clone()), &self.0[name]).unwrap())
    }

    fn are_apart(&self) -> bool {
        self.0[X] != self.0[Y]
    }

    pub(super) fn run(&self, disk: &FaultyDisk, action: Action, mut ids: Range<i64>) -> Result<()> {
        let folder = |name| self.folder(disk, name);
        let plain = options(1);
        let mut writer = match action {
            Action::Overwrite(name, shards) => {
                Writer::create_in(folder(name), NAMES[name].into(), schema(), &WriteOptions { shards, ..plain })?
            }
            Action::Append(name) => Writer::append_in(&folder(name), NAMES[name], &plain)?,
            Action::Repair(name) => {
                return repair_in(&folder(name), NAMES[name], &Default::default(), &plain).map(drop);
            }
            Action::Correct(name) | Action::Delete(name) => {
                let editor = Editor::open_in(&folder(name), NAMES[name], &plain)?;
                let least = editor.reader().groups("id")?[0].0.as_int().unwrap();
                return commit(editor, |editor| match action {
                    Action::Correct(_) => correct(editor, least, ids.start),
                    _ => editor.delete_where(&format!("id == {least}")),
                });
            }
            Action::Move(name) => {
                let target = self.are_apart().then(|| folder(1 - name));
                return rename_in(&folder(name), NAMES[name], target.as_ref(), NAMES[1 - name], &plain).map(drop);
            }
        };
        ids.try_for_each(|id| writer.write(&[vec![id as u8; 10].into(), id.into()]))?;
        writer.commit().map(drop)
    }

    /// What is there once the new name's commit is carried out, and then the old one's.
    pub(super) fn settled(&self, disk: &FaultyDisk) -> [Result<Seen>; 2] {
        let disk = disk.after_kill();
        [Y, X].into_iter().for_each(|name| _ = self.folder(&disk, name).recover(NAMES[name]).unwrap());
        self.seen(&disk)
    }

    pub(super) fn seen(&self, disk: &FaultyDisk) -> [Result<Seen>; 2] {
        [X, Y].map(|name| seen_in(&self.folder(disk, name), NAMES[name]))
    }

    /// Runs every action on what `first` has left, and holds it to the outcome.
    fn follow(&self, first: Action, image: &FaultyDisk, settled: &Datasets, is_half_moved: bool) {
        for second in [X, Y].into_iter().flat_map(Action::all) {
            let disk = image.after_kill();
            let story = format!("{first:?} left {:?}, then {second:?}", image.names());
            let outcome = self.run(&disk, second, 20..23);
            let expected = second.expected(settled.clone(), 20..23);
            // Between two folders, the old name may have shards with either header.
            let is_excused = is_half_moved && matches!(outcome, Err(Error::Unusable { .. } | Error::Damaged { .. }));
            assert!(outcome.is_ok() == expected.is_some() || is_excused, "{story} gave {outcome:?}");
            let expected = expected.filter(|_| outcome.is_ok()).unwrap_or(settled.clone());
            [Y, X].into_iter().for_each(|name| drop(self.run(&disk, Action::Repair(name), 0..0)));
            for end in [disk.after_kill(), disk.restarted(|| false, None)] {
                assert_eq!(self.seen(&end).map(Result::ok), expected.clone().map(Some), "{story}");
            }
        }
    }

    fn cut_in_turn(&self, shards: usize, firsts: &[Action]) {
        let start = FaultyDisk::default();
        self.0.iter().filter(|path| *path != Path::new(ROOT)).for_each(|path| start.create_folder(path).unwrap());
        self.run(&start, Action::Overwrite(X, shards), 0..3).unwrap();
        let old: Datasets = [Some(vec![0, 1, 2]), None];
        let mut coin = coin();
        for &first in firsts {
            let new = first.expected(old.clone(), 10..13).unwrap();
            let clean = start.restarted(|| true, None);
            self.run(&clean, first, 10..13).unwrap();
            let mut progress = None;
            for at in 0..clean.operations() {
                let disk = start.restarted(|| true, Some(Fault::Cut(at)));
                let outcome = self.run(&disk, first, 10..13);
                if progress.replace(disk.progress()) == progress {
                    continue;
                }
                for image in [disk.after_kill(), disk.restarted(&mut coin, None)] {
                    let [x, y] = self.settled(&image);
                    let y = y.unwrap();
                    let is_half_moved = self.are_apart() && y.is_some() && !matches!(x, Ok(None));
                    // The remains of a moved set are no dataset, and only the new name counts.
                    let Some(settled) = x.ok().map(|x| [x, y.clone()]) else {
                        assert!(is_half_moved && y == new[Y]);
                        continue;
                    };
                    let is_copy = is_half_moved && settled == [old[X].clone(), new[Y].clone()];
                    assert!(settled == new || (outcome.is_err() && (settled == old || is_copy)), "{first:?} at {at}");
                    self.follow(first, &image, &settled, is_half_moved);
                }
            }
        }
    }
}

pub(super) fn one_folder() -> Places {
    Places([ROOT.into(), ROOT.into()])
}

#[test]
fn after_a_write() {
    one_folder().cut_in_turn(2, &[Action::Overwrite(X, 1), Action::Overwrite(Y, 2)]);
}

#[test]
fn after_an_append_or_a_repair() {
    one_folder().cut_in_turn(2, &[Action::Append(X), Action::Repair(X)]);
}

#[test]
fn after_an_edit() {
    one_folder().cut_in_turn(2, &[Action::Correct(X)]);
}

#[test]
fn after_a_rename() {
    [1, 2].into_iter().for_each(|shards| one_folder().cut_in_turn(shards, &[Action::Move(X)]));
}

#[test]
fn after_a_move_to_another_folder() {
    let places = Places([ROOT.into(), Path::new(ROOT).join("other")]);
    [1, 2].into_iter().for_each(|shards| places.cut_in_turn(shards, &[Action::Move(X)]));
}
