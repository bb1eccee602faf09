//! Verify, repair, salvage and rename.

mod common;

use std::fs;
use std::path::Path;

use common::*;
use mindrecord::{
    Encryption, Error, ProblemKind, ReadOptions, Reader, RepairOptions, Writer, rename, repair, salvage, verify,
};

fn problems(path: &Path) -> Vec<(ProblemKind, Option<u64>)> {
    let report = verify(path, &ReadOptions::default(), |_, _| ()).unwrap();
    report.problems.iter().map(|problem| (problem.kind, problem.row)).collect()
}

#[test]
fn repair_mends_names_and_indexes() {
    for (sealed, names) in [(true, ["y0", "y1", "y2"]), (false, ["part-1.mr", "part-2.mr", "part-3.mr"])] {
        let folder = tempfile::tempdir().unwrap();
        let files = write(&folder.path().join("x"), &small_pages(3), 0..30, |_| 3000);
        assert_eq!(problems(&files[0]), []);
        for (file, name) in files.iter().zip(names) {
            if !sealed {
                unseal(file);
            }
            fs::rename(file, folder.path().join(name)).unwrap();
        }
        let path = folder.path().join(names[1]);
        fs::rename(index_of(&files[1]), index_of(&path)).unwrap();
        assert_eq!(problems(&path), [(ProblemKind::Name, None), (ProblemKind::Index, None)].repeat(3));
        repair(&path, &RepairOptions::default()).unwrap();
        assert_eq!((problems(&path), ids(&path)), (vec![], (0..30).collect()));
    }
}

#[test]
fn verify_compares_the_index_row_by_row() {
    let folder = tempfile::tempdir().unwrap();
    let path = write(&folder.path().join("x"), &small_pages(1), 0..30, |_| 30).remove(0);
    let index = rusqlite::Connection::open(index_of(&path)).unwrap();
    index.execute("UPDATE INDEXES SET name_0 = 'other' WHERE ROW_ID = 17", []).unwrap();
    let report = verify(&path, &ReadOptions::default(), |_, _| ()).unwrap();
    assert!(report.problems[0].reason.contains("row 17"), "{report:?}");
}

#[test]
fn added_checksums_catch_what_the_structure_cannot() {
    let folder = tempfile::tempdir().unwrap();
    let files = write(&folder.path().join("x"), &small_pages(2), 0..30, |_| 3000);
    files.iter().for_each(|file| unseal(file));
    let mut writer = Writer::append(&files[0], &small_pages(1)).unwrap();
    fill(&mut writer, 30..34, |_| 3000).unwrap();
    writer.commit().unwrap();
    let checksummed = || verify(&files[0], &ReadOptions::default(), |_, _| ()).unwrap().checksummed_rows;
    let before = rows(&files[0]).unwrap();
    assert_eq!(checksummed(), 4);

    let options = RepairOptions { add_checksums: true, ..RepairOptions::default() };
    repair(&files[0], &options).unwrap();
    assert_eq!((checksummed(), rows(&files[0]).unwrap(), problems(&files[0])), (34, before, vec![]));
    spoil(&files[0], 4);
    assert_eq!(problems(&files[0]), [(ProblemKind::Row, Some(3))]);
    assert_eq!(names_in(folder.path()), ["x0", "x0.db", "x1", "x1.db"]);
}

#[test]
fn salvage_keeps_every_intact_row_and_lists_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let files = write(&folder.path().join("x"), &small_pages(3), 0..30, |_| 3000);
    spoil(&files[0], 3);
    fs::remove_file(&files[1]).unwrap();
    edit(&files[2], |bytes| bytes.truncate(bytes.len() - 4000));

    let saved = salvage(&files[0], folder.path().join("saved"), &small_pages(1), |_, _| ()).unwrap();
    let lost: Vec<_> = saved.lost_rows.iter().map(|lost| (&lost.path, lost.row)).collect();
    assert_eq!(lost, [(&files[0], 2), (&files[2], 8), (&files[2], 9)]);
    assert!(saved.lost_shards[0].to_string().contains("x1"));
    assert_eq!(ids(&saved.files[0]), (0..2).chain(3..10).chain(20..28).collect::<Vec<_>>());
}

#[test]
fn rename_moves_a_set_and_never_overwrites() {
    let (folder, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let files = write(&folder.path().join("x"), &small_pages(2), 0..9, |_| 30);
    write(&folder.path().join("taken1"), &small_pages(1), 0..1, |_| 30);
    assert!(matches!(rename(&files[1], folder.path().join("taken"), None), Err(Error::Exists { .. })));

    let files = rename(&files[1], folder.path().join("数据 1"), None).unwrap().files;
    let files = rename(&files[0], other.path().join("z"), None).unwrap().files;
    assert_eq!((problems(&files[0]), ids(&files[0])), (vec![], (0..9).collect()));
    assert_eq!(names_in(folder.path()), ["taken1", "taken1.db"]);
    assert_eq!(names_in(other.path()), ["z0", "z0.db", "z1", "z1.db"]);
}

#[test]
fn chores_keep_a_dataset_encrypted() {
    let (folder, key) = (tempfile::tempdir().unwrap(), Encryption::new("0123456789abcdef").unwrap());
    let (mut write_options, mut read_options) = (small_pages(1), ReadOptions::default());
    (write_options.encryption, read_options.encryption) = (Some(key.clone()), Some(key.clone()));
    let path = write(&folder.path().join("x"), &write_options, 0..9, |_| 30).remove(0);
    let path = rename(&path, folder.path().join("y"), Some(&key)).unwrap().files.remove(0);
    assert!(verify(&path, &read_options, |_, _| ()).unwrap().is_clean());
    assert!(Reader::open(&path).unwrap_err().to_string().contains("it is encrypted"));
}
