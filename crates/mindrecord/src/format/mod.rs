//! The bytes of a data file. Bytes go in and values come out: nothing here does I/O.

mod blob;
mod cell;
#[allow(unsafe_code, reason = "an instruction that is chosen at run time")]
mod crc;
mod fields;
pub(crate) mod header;
pub(crate) mod history;
pub(crate) mod layout;
pub(crate) mod lengths;
#[allow(unsafe_code, reason = "vector code is chosen at run time")]
pub(crate) mod packing;
pub(crate) mod page;
pub(crate) mod record;
mod scalar;
pub(crate) mod sections;
mod shard_list;
pub(crate) mod sorted;
pub(crate) mod splice;
pub(crate) mod table;
mod version;

pub use blob::StoredArray;
pub use cell::Cell;
pub use scalar::ScalarColumn;

/// What is wrong with some bytes. Callers add the file and the row.
pub(crate) type Malformed = String;
