//! Memory that is shared with a worker process. Python's own `mmap` would hold a descriptor for each piece.

use std::os::fd::{IntoRawFd, RawFd};

use memmap2::MmapRaw;
use mindrecord::DType;
use pyo3::prelude::*;

use crate::helpers::helpers;
use crate::ndarray;

#[pyclass(frozen, module = "mindrecord._native")]
pub struct Mapping(MmapRaw);

#[pymethods]
impl Mapping {
    /// Maps a file that nothing shrinks. The descriptor may then be closed.
    #[new]
    fn new(descriptor: RawFd) -> PyResult<Self> {
        Ok(Self(MmapRaw::map_raw(descriptor)?))
    }

    /// The descriptor of a new, empty file to map. A Python that was built for an old glibc has no `os.memfd_create`.
    #[staticmethod]
    fn new_file() -> PyResult<RawFd> {
        Ok(mindrecord_os::memory_file()?.into_raw_fd())
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    /// Has the system make the pages of a range at once, if it can. That is quicker than a fault for each.
    #[cfg(target_os = "linux")]
    fn populate(&self, start: usize, length: usize) {
        if start.checked_add(length).is_some_and(|end| end <= self.0.len()) {
            let _ = self.0.advise_range(memmap2::Advice::PopulateWrite, start, length);
        }
    }

    /// A new array of all the bytes.
    fn lease<'py>(this: Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let py = this.py();
        let map = &this.get().0;
        let bytes = ndarray::descriptor(py, DType::UInt8.into())?;
        let class = helpers()?.lease.bind(py).cast()?;
        // SAFETY: the mapping is writable, and lasts as long as its owner.
        unsafe { ndarray::view(bytes, Some(class), &[map.len()], map.as_mut_ptr(), this.clone().into_any()) }
    }
}
