#![doc = include_str!("../README.md")]

mod arrow;
mod cifar;
mod classic;
mod conversion;
mod csv;
mod dataset;
mod datum;
mod detect;
mod error;
mod export;
mod files;
mod images;
mod json;
mod mnist;
mod number;
mod options;
mod plan;
pub mod sources;
mod split;
mod spool;
mod table;
mod text;
mod tfrecord;

pub use arrow::write::ArrowBatches;
pub use cifar::CifarKind;
pub use conversion::{Conversion, check_destination, convert};
pub use datum::{Datum, Notation};
pub use error::{Error, Result};
pub use export::{ExportFormat, ExportOptions, export, export_to, replace_file, to_png};
pub use images::list_images;
pub use json::write::{is_terminal_control, row_to_json};
pub use options::{ConvertOptions, CsvOptions, Format, Index, Progress, Report, Spelling, parse_type};
pub use split::Split;
pub use spool::RowSpool;
pub use tfrecord::{Example, Feature, TfRecordReader};
