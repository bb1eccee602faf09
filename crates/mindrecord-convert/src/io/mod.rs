//! Reading files, the same way for every format.

pub(crate) mod file_list;
pub(crate) mod files;
pub(crate) mod privacy;
pub(crate) mod scratch;
pub(crate) mod spans;
pub(crate) mod text;
pub(crate) mod unpack;
