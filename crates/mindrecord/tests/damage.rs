//! Damaged files give an error or the right rows.

mod common;

use std::fs::OpenOptions;
use std::io::{Seek, SeekFrom, Write};

use common::*;
use mindrecord::{Error, ReadOptions, Reader};
use serde_json::json;

#[test]
fn every_changed_byte_gives_an_error_or_the_right_rows() {
    let folder = tempfile::tempdir().unwrap();
    let files = write(&folder.path().join("x"), &small_pages(2), 0..6, |id| 5 + id as usize);
    let (expected, bytes) = (rows(&files[0]).unwrap(), std::fs::read(&files[1]).unwrap());
    let mut file = OpenOptions::new().write(true).open(&files[1]).unwrap();
    let mut put =
        |position, byte| file.seek(SeekFrom::Start(position as u64)).and_then(|_| file.write_all(&[byte])).unwrap();

    let is_used = |position: &usize| {
        bytes[position.saturating_sub(8)..bytes.len().min(position + 8)].iter().any(|&byte| byte != 0)
    };
    let (mut errors, mut harmless) = (0, 0);
    for (position, mask) in
        (0..bytes.len()).filter(is_used).flat_map(|position| [(position, 1), (position, 0x20), (position, 0xff)])
    {
        put(position, bytes[position] ^ mask);
        match rows(&files[0]) {
            Ok(rows) => {
                assert_eq!(rows, expected, "byte {position}");
                harmless += 1;
            }
            Err(error) => {
                let message = error.to_string();
                assert!(message.contains("x1") && (position < 16 << 10 || message.contains(", row ")), "{message}");
                errors += 1;
            }
        }
        put(position, bytes[position]);
    }
    // The harmless ones are the zeros on either side of what is used.
    assert!(errors > 3000 && harmless < 200, "{errors} errors, {harmless} harmless");
}

#[test]
fn every_truncation_gives_an_error_or_the_right_rows() {
    for sealed in [true, false] {
        let folder = tempfile::tempdir().unwrap();
        let path = write(&folder.path().join("x"), &small_pages(1), 0..4, |_| 9).remove(0);
        if !sealed {
            unseal(&path);
        }
        let (expected, file) = (rows(&path).unwrap(), OpenOptions::new().write(true).open(&path).unwrap());
        let full = file.metadata().unwrap().len();
        // The rows' lengths and the last byte are spare.
        let needed = full - (16 + 4 + 4) - 1;
        for length in (0..full).rev() {
            file.set_len(length).unwrap();
            match Reader::open(&path) {
                Ok(_) => assert!(length >= needed && rows(&path).unwrap() == expected, "{length} of {full}"),
                Err(Error::Damaged { row, .. }) if length == needed - 1 => assert_eq!(row, Some(3)),
                Err(error) => assert!(error.to_string().contains("/x"), "{error}"),
            }
        }
    }
}

#[test]
fn a_file_that_shrinks_under_a_reader_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = write(&folder.path().join("x"), &small_pages(1), 0..20, |_| 5000).remove(0);
    let reader = Reader::open(&path).unwrap();
    OpenOptions::new().write(true).open(&path).unwrap().set_len(100_000).unwrap();
    assert!(reader.get(0).is_ok());
    assert!(matches!(reader.get(19), Err(Error::Damaged { row: Some(19), .. })));
}

#[test]
fn a_scan_goes_on_after_a_damaged_row() {
    let folder = tempfile::tempdir().unwrap();
    let path = write(&folder.path().join("x"), &small_pages(1), 0..200, |_| 4000).remove(0);
    spoil(&path, 101);
    let reader = Reader::open(&path).unwrap();
    let ids: Vec<_> = reader.rows().map(|row| row.ok().and_then(|row| row["id"].as_int())).collect();
    assert_eq!(ids, (0..200).map(|id| (id != 100).then_some(id)).collect::<Vec<_>>());
    assert_eq!(reader.select(&["id"]).unwrap().rows().filter(Result::is_ok).count(), 200, "no blob is read");
    assert_eq!(reader.filter("id > 98").unwrap().len(), 101);
}

#[test]
fn impossible_headers_are_refused() {
    let cases = [
        ("/version", json!("4.0")),
        ("/page_size", json!(0)),
        ("/page_size", json!(1u64 << 31)),
        ("/header_size", json!(8)),
        ("/shard_addresses", json!([])),
        ("/page/1/end_row_id", json!(u32::MAX)),
        ("/page/1/end_row_id", json!(2)),
        ("/page/1/start_row_id", json!(1)),
        ("/page/1/page_size", json!(1 << 20)),
        ("/page/1/page_id", json!(7)),
        ("/page/1/page_type_id", json!(3)),
        ("/page/0/row_group_ids/0/offset", json!(30_000)),
        ("/index_fields/0/index_field", json!("data")),
        ("/schema/0/schema/tokens/shape", json!([0])),
        ("/schema/0/schema/tokens/shape", json!([i64::MAX, i64::MAX])),
        ("/schema/0/schema/tokens/shape", json!([2])),
        ("/schema/0/schema/id/type", json!("string")),
        ("/schema/0/schema/id/type", json!("number")),
    ];
    for (pointer, value) in cases {
        let folder = tempfile::tempdir().unwrap();
        let path = write(&folder.path().join("x"), &small_pages(1), 0..3, |_| 9).remove(0);
        unseal(&path);
        edit_header(&path, |header| *header.pointer_mut(pointer).unwrap() = value);
        assert!(matches!(rows(&path), Err(Error::Damaged { .. })), "{pointer}");
    }
}

/// Rows that are large enough for the index to be asked.
fn write_large(path: &std::path::Path, size: impl Fn(i64) -> usize) {
    let mut options = small_pages(1);
    options.page_size = Some(4 << 20);
    unseal(&write(path, &options, 0..200, size)[0]);
}

#[test]
fn a_wrong_index_never_changes_a_value() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x");
    write_large(&path, |id| if id == 20 { 8000 } else { 4000 });
    let expected = rows(&path).unwrap();

    // The same rows and bytes in all, and the same offsets but for one row, which no sample meets.
    write_large(&folder.path().join("near"), |id| if id == 21 { 8000 } else { 4000 });
    write_large(&folder.path().join("far"), |id| if id == 150 { 8000 } else { 4000 });
    write_large(&folder.path().join("other"), |_| 5000);
    std::fs::write(folder.path().join("junk.db"), [0x53; 9000]).unwrap();
    for index in ["near.db", "far.db", "other.db", "junk.db"] {
        std::fs::copy(folder.path().join(index), index_of(&path)).unwrap();
        assert_eq!(rows(&path).unwrap(), expected, "{index}");
        assert_eq!(Reader::open(&path).unwrap().get(21).unwrap(), expected[21], "{index}");
    }
}

#[test]
fn the_index_gets_past_a_damaged_length() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x");
    write_large(&path, |_| 4000);
    edit(&path, |bytes| {
        let data = bytes.windows(8).position(|run| run == [51; 8]).unwrap();
        bytes[data - 16] ^= 1;
    });
    let readable = || Reader::open_with(&path, &ReadOptions::default()).unwrap().rows().filter(Result::is_ok).count();
    assert_eq!(readable(), 199);
    std::fs::remove_file(index_of(&path)).unwrap();
    assert_eq!(readable(), 50);
}
