//! A build without its optional features refuses whatever needs one, and names the feature.

#![cfg(not(any(feature = "arrow", feature = "s3", feature = "tokenizer")))]

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

const PARQUET: &[u8] = b"PAR1\x15 and nothing but text after the signature";
const ARROW: &[u8] = b"ARROW1\0\0";

fn mindrecord(folder: &Path, line: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_mindrecord")).current_dir(folder).args(line.split(' ')).output().unwrap()
}

/// A folder with these files, with `table.csv`, and with the dataset `data` that was converted from it.
fn folder_with(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    fs::write(folder.path().join("table.csv"), "id,text\n1,one\n2,two\n").unwrap();
    assert!(mindrecord(folder.path(), "convert table.csv data --no-sync").status.success());
    folder
}

#[track_caller]
fn assert_needs(feature: &str, folder: &TempDir, lines: &[&str]) {
    let count_files = || folder.path().read_dir().unwrap().count();
    let before = count_files();
    for line in lines {
        let output = mindrecord(folder.path(), line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains(&format!("needs the cargo feature `{feature}`")), "{line}: {message}");
        assert!(!output.status.success() && count_files() == before, "{line}");
    }
}

#[test]
fn arrow_and_parquet_are_neither_taken_for_another_format_nor_skipped() {
    let folder = folder_with(&[
        ("table.parquet", PARQUET),
        ("misnamed.csv", PARQUET),
        ("table.arrow", ARROW),
        ("shards/part=1/0.parquet", PARQUET),
        ("saved/state.json", br#"{"_data_files": [{"filename": "0.arrow"}]}"#),
        ("saved/0.arrow", ARROW),
        ("sounds/0.wav", b"sound"),
        ("sounds/metadata.parquet", PARQUET),
    ]);
    let lines = [
        "convert table.parquet out",
        "convert misnamed.csv out",
        "convert table.arrow out",
        "convert table.csv out --format parquet",
        "convert table.csv table.parquet out --skip-bad",
        "convert shards out --skip-bad",
        "convert saved out",
        "convert sounds out --skip-bad",
        "edit data --set table.parquet --on id",
        "export data out.parquet",
        "export data - --format parquet",
    ];
    assert_needs("arrow", &folder, &lines);
}

#[test]
fn text_is_not_left_untokenized() {
    let lines = [
        "convert table.csv out --tokenizer model",
        "convert table.csv out --tokenizer model --chat",
        "preview data --tokenizer model",
    ];
    assert_needs("tokenizer", &folder_with(&[]), &lines);
}

#[test]
fn a_url_is_not_taken_for_a_path() {
    let lines = ["convert table.csv s3://bucket/out", "convert s3://bucket/data out", "info s3://bucket/data"];
    assert_needs("s3", &folder_with(&[]), &lines);
}
