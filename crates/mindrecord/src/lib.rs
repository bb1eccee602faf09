//! Read and write MindRecord, the training-data format of MindSpore.
#![allow(dead_code)]

mod dtype;
mod error;
mod interrupt;
mod schema;
mod value;

pub use dtype::{DType, Element};
pub use error::{Error, Result};
#[doc(no_inline)]
pub use half::f16;
pub use interrupt::{check_interrupt, interruptible};
pub use schema::{Field, FieldType, Schema};
pub use value::{Array, Row, Shape, Value};
