//! Arrow's record batches, and the IPC files that hold them.

pub(crate) mod batches;
pub(crate) mod decode;
mod format;
mod ipc;
mod stream;
mod tensor;
mod values;
pub(crate) mod write;

use std::path::Path;

use arrow_schema::DataType;
use mindrecord::DType;

pub(super) use self::format::Arrow;
use self::ipc::IpcTable;
use crate::Result;
use crate::table::Table;

/// The key, in the metadata of an Arrow field or schema, of what Arrow's types cannot say.
const METADATA_KEY: &str = "mindrecord";

fn open(path: &Path) -> Result<Box<dyn Table>> {
    Ok(Box::new(IpcTable::open(path)))
}

/// Runs `$body` with `$T` standing for the Arrow primitive type of `$dtype`. `Bool` is `UInt8Type`.
macro_rules! with_primitive {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_primitive!(@arms $dtype, $T, $body; Bool UInt8Type, Int8 Int8Type, UInt8 UInt8Type, Int16 Int16Type,
            UInt16 UInt16Type, Int32 Int32Type, UInt32 UInt32Type, Int64 Int64Type, UInt64 UInt64Type,
            Float16 Float16Type, Float32 Float32Type, Float64 Float64Type)
    };
    (@arms $dtype:expr, $T:ident, $body:expr; $($variant:ident $type:ident),*) => {
        match $dtype { $(mindrecord::DType::$variant => { type $T = arrow_array::types::$type; $body })* }
    };
}
use with_primitive;

/// In the order of [`DType::ALL`].
static DATA_TYPES: [DataType; 12] = {
    use DataType::*;
    [Boolean, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Float16, Float32, Float64]
};

fn dtype(data_type: &DataType) -> Option<DType> {
    let own = std::mem::discriminant(data_type);
    DATA_TYPES.iter().position(|known| std::mem::discriminant(known) == own).map(|position| DType::ALL[position])
}
