//! What the conversion tests share.

use std::path::Path;

use mindrecord::Reader;
use mindrecord_convert::{ConvertOptions, Report, convert, row_to_json};

pub fn options(change: impl FnOnce(&mut ConvertOptions)) -> ConvertOptions {
    let mut options = ConvertOptions::default();
    options.write.durable = false;
    change(&mut options);
    options
}

/// The rows as JSON and the report, or the error's message. A failure must leave nothing behind.
pub fn run(sources: &[impl AsRef<Path>], options: &ConvertOptions) -> Result<(Vec<String>, Report), String> {
    let folder = tempfile::tempdir().unwrap();
    let destination = folder.path().join("out");
    match convert(sources, &destination, options, &mut drop) {
        Ok(report) => {
            let rows = Reader::open(&destination).unwrap().rows().map(|row| row_to_json(row.unwrap().iter()));
            Ok((rows.collect(), report))
        }
        Err(error) => {
            assert_eq!(folder.path().read_dir().unwrap().count(), 0);
            Err(error.to_string())
        }
    }
}

#[track_caller]
pub fn assert_mentions(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}
