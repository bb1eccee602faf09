#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
// A few shared items serve only one feature. The build with all features still reports dead code.
#![cfg_attr(not(all(feature = "arrow", feature = "tokenizer")), expect(dead_code))]

mod discover;
mod edits;
mod error;
mod export;
mod formats;
mod infer;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod io;
mod media;
mod options;
mod pipeline;
mod steps;
mod table;
#[cfg_attr(not(feature = "tokenizer"), path = "tokens/without_feature.rs")]
mod tokens;
pub mod tools;

/// Files of other formats as sources for the loader, with the columns that MindSpore's sources have.
pub mod sources {
    pub use crate::formats::cifar::CifarSource;
    pub use crate::formats::csv::CsvSource;
    pub use crate::formats::folder::ImageFolderSource;
    pub use crate::formats::mnist::MnistSource;
    pub use crate::formats::tfrecord::{FeatureColumn, FeatureKind, TfRecordSource};
}

pub use discover::split::{Split, split_destinations};
pub use edits::load_table;
pub use error::{Error, Result};
pub use export::{ExportFormat, ExportOptions, export, export_to, replace_file};
#[cfg(feature = "arrow")]
pub use formats::arrow::write::ArrowBatches;
pub use formats::cifar::CifarKind;
pub use formats::csv::write::csv_line;
pub use formats::json::write::{is_terminal_control, row_to_json};
pub use formats::tfrecord::fixed::FixedFeature;
pub use formats::tfrecord::{Example, Feature, TfRecordReader};
pub use io::privacy::access_for;
pub use media::list_images;
pub use media::picture::to_png;
pub use media::roles::hints_at_annotations;
pub use options::{
    Arguments, Classes, ConvertOptions, CsvOptions, Fill, Spelling, TokenOptions, TrainOn, Types, parse_type,
};
pub use pipeline::{Conversion, Loaded, LoadedRow, Progress, Report, check_destination, convert};
pub use table::datum::{Datum, Notation, duration_text};
pub use table::spool::RowSpool;
pub use tokens::Tokenizer;
