//! Converts image folders, tables, TFRecord, CIFAR and MNIST to MindRecord, and MindRecord to tables and files.
//!
//! ```
//! use mindrecord_convert::{ConvertOptions, convert};
//!
//! let folder = tempfile::tempdir()?;
//! let (table, dataset) = (folder.path().join("prices.csv"), folder.path().join("prices.mindrecord"));
//! std::fs::write(&table, "code;price\n007;1,50\n008;2,25\n")?;
//!
//! let report = convert(&[table], &dataset, &ConvertOptions::default(), &mut |_progress| {})?;
//! assert_eq!(report.rows, 2);
//! let row = mindrecord::Reader::open(&dataset)?.get(0)?;
//! assert_eq!((row["code"].as_str(), row["price"].as_float()), (Some("007"), Some(1.5)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A conversion reads its sources twice: once to decide each column's type from all of its values, and once to
//! write. [`Conversion`] has the two steps apart, and also takes Arrow streams and rows that a program makes.
//! [`export()`] and [`ArrowBatches`] go the other way. [`sources`] lets the loader read the same formats directly.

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
