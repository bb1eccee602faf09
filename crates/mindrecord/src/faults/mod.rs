//! Fails and cuts off every operation of every kind of commit in turn. The dataset must be old or new each time.

mod disk;
mod edits;
mod hosts;
mod sequences;

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use disk::{Fault, FaultyDisk, ROOT};

use crate::index::Index;
use crate::names::{index_name, is_index_name};
use crate::storage::Folder;
use crate::storage::disk::Disk;
use crate::storage::local::LocalFolder;
use crate::{DType, Error, Field, FieldType, ReadOptions, Reader, Result, Schema, Shard, WriteOptions, Writer};

/// The sorted ids, or `None` if there is no dataset.
type Seen = Option<Vec<i64>>;

fn folder(disk: &FaultyDisk) -> Arc<dyn Folder> {
    Arc::new(LocalFolder::new(Arc::new(disk.clone()), Path::new(ROOT)).unwrap())
}

/// One thread writes, so that operations have the same numbers in every run.
fn options(shards: usize) -> WriteOptions {
    let header_size = Some(16 << 10);
    let page_size = Some(32 << 10);
    WriteOptions { shards, header_size, page_size, overwrite: true, lanes: 1, ..WriteOptions::default() }
}

/// Four rows fill a page.
fn fill(mut writer: Writer, ids: Range<i64>) -> Result<()> {
    ids.into_iter().try_for_each(|id| writer.write(&[vec![id as u8; 7000].into(), id.into()]))?;
    writer.commit().map(drop)
}

fn schema() -> Schema {
    Schema::new([Field::new("data", FieldType::Bytes), Field::new("id", FieldType::Number(DType::Int64))]).unwrap()
}

fn create(disk: &FaultyDisk, options: &WriteOptions, ids: Range<i64>) -> Result<()> {
    fill(Writer::create_in(folder(disk), "x".into(), schema(), options)?, ids)
}

/// Heads or tails, the same in every run.
fn coin() -> impl FnMut() -> bool {
    let mut state = 1u32;
    move || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        state >> 31 == 1
    }
}

fn ids(reader: &Reader) -> Vec<i64> {
    let mut ids: Vec<i64> = reader.rows().map(|row| row.unwrap()["id"].as_int().unwrap()).collect();
    ids.sort_unstable();
    ids
}

fn seen_in(folder: &Arc<dyn Folder>, base: &str) -> Result<Seen> {
    match Reader::discover(&ReadOptions::default(), |discovery| discovery.named(folder, base, true)) {
        Err(Error::NotFound { .. }) => Ok(None),
        reader => Ok(Some(ids(&reader?))),
    }
}

/// What our readers see under a name. Looking must change nothing.
fn our_view(disk: &FaultyDisk, base: &str) -> Result<Seen> {
    let before = disk.names();
    let seen = seen_in(&folder(disk), base)?;
    assert_eq!(disk.names(), before);
    Ok(seen)
}

/// What MindSpore reads from each data file's name. It trusts the index, and compares no commit ids.
fn mindspore_views(disk: &FaultyDisk) -> Vec<Vec<i64>> {
    let folder = folder(disk);
    let names = disk.names();
    let open = |name: &String| {
        let index = disk.open(&Path::new(ROOT).join(index_name(name))).ok()?;
        let input = disk.open(&Path::new(ROOT).join(name)).ok()?;
        let shard = Shard::from_input(&folder, name, input, &ReadOptions::default()).unwrap();
        Index::open(index.as_ref()).unwrap().check(name, shard.rows()).unwrap();
        Some(shard)
    };
    let whole_set = |name: &String| open(name)?.header.shard_names.iter().map(open).collect::<Option<Vec<_>>>();
    let data_files = names.iter().filter(|name| !name.starts_with('.') && !is_index_name(name));
    data_files
        .filter_map(whole_set)
        .map(|shards| ids(&Reader::from_shards(shards, Vec::new(), false).unwrap()))
        .collect()
}

fn has_litter(disk: &FaultyDisk) -> bool {
    disk.names().iter().any(|name| name.starts_with('.'))
}

/// Runs `job` on a copy of `start` under every fault. `look` tells what the dataset is.
fn fail_in_turn(start: &FaultyDisk, job: &dyn Fn(&FaultyDisk) -> Result<()>, look: &dyn Fn(&FaultyDisk) -> Seen) {
    let clean = start.restarted(|| true, None);
    job(&clean).unwrap();
    let operations = clean.operations();
    let old = look(start);
    let new = look(&clean);
    assert_eq!(look(&clean.restarted(|| false, None)), new, "a finished commit must survive a power cut");
    assert!(!has_litter(&clean) && operations > 30);

    let mut coin = coin();
    let mut judged = HashSet::new();
    for fault in (0..operations).flat_map(|at| [Fault::Once(at), Fault::Full(at), Fault::Cut(at)]) {
        let disk = start.restarted(|| true, Some(fault));
        let outcome = job(&disk);
        // Faults that stop the same changes leave the same disk.
        if !judged.insert((std::mem::discriminant(&fault), disk.progress(), outcome.is_ok())) {
            continue;
        }
        let mut images = vec![disk.restarted(|| true, None), disk.restarted(|| false, None)];
        match fault {
            Fault::Cut(_) => images.extend((0..2).map(|_| disk.restarted(&mut coin, None))),
            Fault::Once(_) => assert!(!has_litter(&images[0]), "{fault:?} left {:?}", disk.names()),
            // Only a commit that is decided and cannot be carried out may leave its record.
            Fault::Full(_) => {
                assert!(!has_litter(&images[0]) || look(&images[0]) == new, "{fault:?} left {:?}", disk.names())
            }
        }
        for image in images {
            let seen = look(&image);
            assert!(seen == new || (seen == old && outcome.is_err()), "{fault:?} gave {outcome:?} and {seen:?}");
            for view in mindspore_views(&image).into_iter().map(Some) {
                assert!(view == old || view == new, "{fault:?} showed MindSpore {view:?}");
            }
            if seen == old && old != new {
                job(&image).unwrap();
                assert_eq!((look(&image), image.names()), (new.clone(), clean.names()), "after {fault:?}");
            } else if has_litter(&image) {
                // Any next writer finishes the commit and clears up, even one that gives up.
                ["x", "y"].iter().for_each(|base| _ = folder(&image).recover(base).unwrap());
                assert_eq!(look(&image), new, "after {fault:?}");
                assert!(
                    image.names() == clean.names() || image.names() == start.names(),
                    "{fault:?} left {:?}",
                    image.names()
                );
            }
        }
    }
}

fn with_dataset(shards: usize) -> FaultyDisk {
    let disk = FaultyDisk::default();
    create(&disk, &options(shards), 0..5).unwrap();
    disk.restarted(|| true, None)
}

fn dataset_x(disk: &FaultyDisk) -> Seen {
    our_view(disk, "x").unwrap()
}

#[test]
fn creating() {
    for shards in [1, 3] {
        let options = WriteOptions { overwrite: false, ..options(shards) };
        fail_in_turn(&FaultyDisk::default(), &|disk| create(disk, &options, 10..17), &dataset_x);
    }
}

#[test]
fn overwriting() {
    for shards in [1, 3] {
        fail_in_turn(&with_dataset(shards), &|disk| create(disk, &options(shards), 10..17), &dataset_x);
    }
}

#[test]
fn overwriting_with_another_shard_count() {
    for (old, new) in [(1, 3), (3, 1), (3, 2)] {
        fail_in_turn(&with_dataset(old), &|disk| create(disk, &options(new), 10..17), &dataset_x);
    }
}

#[test]
fn appending() {
    for shards in [1, 3] {
        let append = |disk: &FaultyDisk| fill(Writer::append_in(&folder(disk), "x", &options(1))?, 10..19);
        fail_in_turn(&with_dataset(shards), &append, &dataset_x);
    }
}

#[test]
fn compacting_and_rolling_over() {
    let options = WriteOptions { compact: true, shard_size: Some(30_000), ..options(1) };
    fail_in_turn(&with_dataset(1), &|disk| create(disk, &options, 10..17), &dataset_x);
}

#[test]
fn repairing() {
    let repair =
        |disk: &FaultyDisk| crate::upkeep::repair_in(&folder(disk), "x", &Default::default(), &options(1)).map(drop);
    fail_in_turn(&with_dataset(3), &repair, &dataset_x);
}

#[test]
fn renaming() {
    let rename = |disk: &FaultyDisk| crate::upkeep::rename_in(&folder(disk), "x", None, "y", &options(1)).map(drop);
    fail_in_turn(&with_dataset(2), &rename, &|disk| our_view(disk, "y").unwrap().or_else(|| dataset_x(disk)));
}
