//! Asks the processor for the rows that will be written next.
//!
//! A large batch has left the cache by the time it is written, and each value is a chain of pointers. Waiting for
//! them one by one takes longer than encoding them.

use std::ptr;

use mindrecord_os::prefetch;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use pyo3::{Borrowed, ffi};

use crate::ndarray;

const LINE: usize = 64;
/// The processor follows a longer value by itself.
const VALUE_BYTES: usize = 4096;

/// Takes three of the rows after `number` one link further each: the dictionary, its values, and their contents.
#[inline]
pub fn rows_after(rows: &Bound<'_, PyTuple>, number: usize, fields: usize) {
    if number + 3 >= rows.len() {
        return;
    }
    let row = |ahead| rows.get_borrowed_item(number + ahead).ok();
    if let (Some(first), Some(second), Some(third)) = (row(1), row(2), row(3)) {
        prefetch(third.as_ptr().cast());
        values(&second, fields, |value| span(value.as_ptr().cast(), LINE + 1));
        values(&first, fields, |value| {
            if let Ok(bytes) = value.cast_exact::<PyBytes>() {
                span(bytes.as_bytes().as_ptr(), bytes.as_bytes().len());
            } else if let Some([axes, elements]) = ndarray::addresses(&value) {
                prefetch(axes);
                span(elements, LINE + 1);
            }
        });
    }
}

/// Visits the first values of a dictionary without counting references, which would wait for each of them.
#[inline]
fn values(row: &Bound<'_, PyAny>, count: usize, visit: impl Fn(Borrowed<'_, '_, PyAny>)) {
    let Ok(row) = row.cast_exact::<PyDict>() else { return };
    let mut position = 0;
    let mut value = ptr::null_mut();
    for _ in 0..count {
        // SAFETY: the dictionary keeps the value alive, and cannot change, since the visitors run no Python code.
        unsafe {
            if ffi::PyDict_Next(row.as_ptr(), &mut position, ptr::null_mut(), &mut value) == 0 {
                return;
            }
            visit(Borrowed::from_ptr(row.py(), value));
        }
    }
}

#[inline]
fn span(start: *const u8, length: usize) {
    (0..length.min(VALUE_BYTES)).step_by(LINE).for_each(|offset| prefetch(start.wrapping_add(offset)));
}
