//! What several test files need.
#![allow(dead_code, reason = "each test file uses a part")]

use std::ops::Range;
use std::path::{Path, PathBuf};

use mindrecord::{Array, DType, Field, FieldType, Reader, Result, Row, Schema, WriteOptions, Writer};

pub fn small_pages(shards: usize) -> WriteOptions {
    let mut options = WriteOptions::default();
    (options.shards, options.header_size, options.page_size) = (shards, Some(16 << 10), Some(32 << 10));
    options.durable = false;
    options
}

pub fn schema() -> Schema {
    let fields = [
        Field::new("data", FieldType::Bytes),
        Field::new("id", FieldType::Number(DType::Int64)),
        Field::new("name", FieldType::String),
        Field::new("tokens", FieldType::Array(DType::Int32, vec![-1])),
    ];
    Schema::new(fields).unwrap()
}

/// Adds rows whose `data` has `size(id)` bytes.
pub fn fill(writer: &mut Writer, ids: Range<i64>, size: impl Fn(i64) -> usize) -> Result<()> {
    let mut batch = writer.batch()?;
    for id in ids {
        let tokens = [id as i32, -300, 70_000];
        batch.push(&[
            vec![id as u8 + 1; size(id)].into(),
            id.into(),
            format!("n{id}").into(),
            Array::new(&tokens).into(),
        ])?;
    }
    batch.finish()
}

/// Writes a dataset and returns its data files.
pub fn write(path: &Path, options: &WriteOptions, ids: Range<i64>, size: impl Fn(i64) -> usize) -> Vec<PathBuf> {
    let mut writer = Writer::create(path, schema(), options).unwrap();
    fill(&mut writer, ids, size).unwrap();
    writer.commit().unwrap().files
}

pub fn rows(path: &Path) -> Result<Vec<Row>> {
    Reader::open(path)?.rows().collect()
}

pub fn ids(path: &Path) -> Vec<i64> {
    rows(path).unwrap().iter().map(|row| row["id"].as_int().unwrap()).collect()
}

pub fn index_of(path: &Path) -> PathBuf {
    format!("{}.db", path.display()).into()
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

pub fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = std::fs::read(path).unwrap();
    change(&mut bytes);
    std::fs::write(path, bytes).unwrap();
}

pub fn edit_header(path: &Path, change: impl FnOnce(&mut serde_json::Value)) {
    edit(path, |bytes| {
        let length = u64::from_le_bytes(bytes[..8].try_into().unwrap()) as usize;
        let mut header = serde_json::from_slice(&bytes[8..8 + length]).unwrap();
        change(&mut header);
        let json = serde_json::to_vec(&header).unwrap();
        bytes[..8].copy_from_slice(&(json.len() as u64).to_le_bytes());
        bytes[8..8 + json.len()].copy_from_slice(&json);
    });
}

/// Makes a file one that MindSpore could have written: it has no checksums and no commit id.
pub fn unseal(path: &Path) {
    edit_header(path, |header| drop(header.as_object_mut().unwrap().remove("mindrecord")));
}

/// Changes the first byte of the first run of eight `byte`s.
pub fn spoil(path: &Path, byte: u8) {
    edit(path, |bytes| {
        let position = bytes.windows(8).position(|run| run == [byte; 8]).unwrap();
        bytes[position] ^= 0x40;
    });
}
