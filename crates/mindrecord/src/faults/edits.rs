//! Each kind of edit under every fault.

use std::path::Path;

use super::disk::{FaultyDisk, ROOT};
use super::{Seen, dataset_x, fail_in_turn, fill, folder, options, schema, with_dataset};
use crate::format::header::Header;
use crate::storage::disk::Disk;
use crate::{Editor, Field, FieldType, ReadOptions, Reader, Result, Value, Writer};

pub(super) fn commit(mut editor: Editor, change: impl FnOnce(&mut Editor) -> Result<()>) -> Result<()> {
    change(&mut editor)?;
    editor.commit(|_, _| {}).map(drop)
}

fn edit(disk: &FaultyDisk, change: impl FnOnce(&mut Editor) -> Result<()>) -> Result<()> {
    commit(Editor::open_in(&folder(disk), "x", &options(1))?, change)
}

/// Replaces one id by another, wherever a row has it.
pub(super) fn correct(editor: &mut Editor, old: i64, new: i64) -> Result<()> {
    let rows = editor.rows_where(&format!("id == {old}"))?;
    rows.into_iter().try_for_each(|row| editor.set_value(row, &schema().fields()[1], &new.into()))
}

fn open(disk: &FaultyDisk) -> Reader {
    Reader::discover(&ReadOptions::default(), |discovery| discovery.named(&folder(disk), "x", true)).unwrap()
}

/// The ids now, once it is certain that undoing every edit gives the first ones back.
fn undoable(disk: &FaultyDisk) -> Seen {
    let copy = disk.after_kill();
    for _ in open(disk).edits() {
        edit(&copy, Editor::undo).unwrap();
    }
    assert_eq!(dataset_x(&copy).unwrap()[..5], [0, 1, 2, 3, 4]);
    dataset_x(disk)
}

fn corrected(shards: usize) -> FaultyDisk {
    let disk = with_dataset(shards);
    edit(&disk, |editor| correct(editor, 1, 100)).unwrap();
    disk.restarted(|| true, None)
}

#[test]
fn correcting() {
    fail_in_turn(&with_dataset(1), &|disk| edit(disk, |editor| correct(editor, 1, 100)), &undoable);
    fail_in_turn(&corrected(2), &|disk| edit(disk, |editor| correct(editor, 3, 300)), &undoable);
}

#[test]
fn undoing() {
    fail_in_turn(&corrected(2), &|disk| edit(disk, Editor::undo), &undoable);
}

#[test]
fn appending_after_an_edit() {
    let append = |disk: &FaultyDisk| fill(Writer::append_in(&folder(disk), "x", &options(1))?, 10..15);
    fail_in_turn(&corrected(1), &append, &undoable);
}

#[test]
fn adding_a_column() {
    let add = |editor: &mut Editor| {
        let field = Field::new("note", FieldType::String);
        (0..5).try_for_each(|row| editor.set_value(row, &field, &"new".into()))?;
        correct(editor, 1, 100)
    };
    fail_in_turn(&with_dataset(2), &|disk| edit(disk, add), &undoable);
}

#[test]
fn deleting_in_one_shard_and_correcting_in_another() {
    let change = |editor: &mut Editor| editor.delete(&[4]).and(correct(editor, 0, 100));
    fail_in_turn(&with_dataset(3), &|disk| edit(disk, change), &dataset_x);
}

#[test]
fn dropping_a_column_and_purging() {
    let change = |editor: &mut Editor| {
        editor.purge();
        editor.drop_columns(&["data"]).and(correct(editor, 0, 200))
    };
    fail_in_turn(&corrected(2), &|disk| edit(disk, change), &dataset_x);
}

#[test]
fn replacing_a_blob_by_one_that_needs_larger_pages() {
    let change = |editor: &mut Editor| {
        editor.set_value(0, &schema().fields()[0], &Value::from(vec![7; 40_000])).and(correct(editor, 1, 100))
    };
    fail_in_turn(&with_dataset(2), &|disk| edit(disk, change), &dataset_x);
}

#[test]
fn correcting_rows_that_have_no_checksums() {
    let disk = with_dataset(2);
    for shard in open(&disk).shards() {
        let mut output = disk.edit(&Path::new(ROOT).join(&shard.name), true, Box::new(|| Ok(()))).unwrap();
        output.write_at(0, &Header { seal: None, ..shard.header.clone() }.to_bytes()).unwrap();
        output.finish(shard.file_size()).unwrap();
    }
    fail_in_turn(&disk.restarted(|| true, None), &|disk| edit(disk, |editor| correct(editor, 1, 100)), &undoable);
}
