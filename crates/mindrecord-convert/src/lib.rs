#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod arrow;
mod cifar;
mod classic;
mod csv;
mod dataset;
mod datum;
mod error;
mod export;
mod files;
mod find;
mod flatten;
mod folder;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod json;
mod lines;
mod megatron;
mod mnist;
mod number;
mod options;
mod picture;
mod plan;
mod privacy;
mod run;
pub mod sources;
mod split;
mod spool;
mod table;
mod text;
mod tfrecord;
mod tokens;
mod unpack;
mod webdataset;

pub use arrow::write::ArrowBatches;
pub use cifar::CifarKind;
pub use datum::{Datum, Notation};
pub use error::{Error, Result};
pub use export::{ExportFormat, ExportOptions, export, export_to, replace_file};
pub use folder::list_images;
pub use json::write::{is_terminal_control, row_to_json};
pub use options::{ConvertOptions, CsvOptions, Format, Index, Progress, Report, Spelling, parse_type};
pub use picture::to_png;
pub use privacy::access_for;
pub use run::{Conversion, check_destination, convert};
pub use split::{Split, split_destinations};
pub use spool::RowSpool;
pub use tfrecord::{Example, Feature, TfRecordReader};
