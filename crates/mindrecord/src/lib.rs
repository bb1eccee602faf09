#![doc = include_str!("../README.md")]
#![deny(unsafe_code)]

#[cfg(target_endian = "big")]
compile_error!("arrays are copied to and from the little-endian format as they are");

mod crypto;
mod dtype;
mod edit;
mod error;
#[cfg(test)]
mod faults;
mod filter;
mod format;
mod index;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod interrupt;
mod names;
#[allow(unsafe_code, reason = "scoped tasks borrow from their caller")]
pub mod pool;
mod read;
mod schema;
mod size;
mod storage;
mod upkeep;
mod value;
mod write;

pub use crypto::{Cipher, Encryption};
pub use dtype::{DType, Element, Number};
pub use edit::{
    ChangedRow, ChangedValue, Diff, Edited, Editor, Part, Split, SplitOptions, Table, TableRow, diff, merge, split,
};
pub use error::{Error, Result};
pub use filter::Filter;
pub use format::history::Edit;
pub use format::{Cell, ScalarColumn, StoredArray};
#[doc(no_inline)]
pub use half::f16;
pub use interrupt::{check_interrupt, interruptible};
pub use read::{ArrayIndex, ArrayParts, Lengths, ReadOptions, Reader, Records, Rows, Scan, Shard};
pub use schema::{Field, FieldType, Schema, Shape};
pub use size::parse_size;
pub use storage::{Access, StorageOptions, is_url};
pub use upkeep::{
    LostRow, Problem, ProblemKind, RepairOptions, Report, Salvaged, Updated, rename, repair, salvage, verify,
};
pub use value::{Array, Row, Value};
pub use write::coordinator::Coordinator;
pub use write::{Batch, CommitCheck, Committed, EncodedRows, RowEncoder, WriteOptions, Writer};
