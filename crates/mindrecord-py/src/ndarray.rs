//! The few direct uses of NumPy's C interface.

use std::ptr;

use mindrecord::{Array, DType};
use mindrecord_loader::Kind;
use numpy::npyffi::{self, NPY_TYPES, PY_ARRAY_API, npy_intp};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use smallvec::SmallVec;

/// The NumPy type of a kind of element.
pub fn descriptor(py: Python<'_>, kind: Kind) -> PyResult<Bound<'_, PyArrayDescr>> {
    static NUMBERS: PyOnceLock<Vec<Py<PyArrayDescr>>> = PyOnceLock::new();
    let sized = |number: NPY_TYPES| {
        // SAFETY: the call returns a new descriptor that nothing else refers to, so its size may be set.
        unsafe {
            let descriptor = PY_ARRAY_API.PyArray_DescrNewFromType(py, number as i32);
            let owned = Bound::from_owned_ptr_or_err(py, descriptor.cast())?;
            npyffi::PyDataType_SET_ELSIZE(py, descriptor, kind.size() as npy_intp);
            Ok(owned.cast_into_unchecked())
        }
    };
    match kind {
        Kind::Number(dtype) => {
            let all =
                || DType::ALL.iter().map(|dtype| PyArrayDescr::new(py, dtype.name()).map(Bound::unbind)).collect();
            Ok(NUMBERS.get_or_try_init(py, all)?[dtype as usize].bind(py).clone())
        }
        Kind::Text(_) => sized(NPY_TYPES::NPY_UNICODE),
        Kind::Bytes(_) => sized(NPY_TYPES::NPY_STRING),
        Kind::Object => Ok(PyArrayDescr::object(py)),
    }
}

/// A new array over `data`, or over memory of its own if that is null.
///
/// # Safety
/// Unless null, `data` must be aligned, writable and large enough for as long as the array lives.
unsafe fn create<'py>(
    descriptor: Bound<'py, PyArrayDescr>,
    subclass: Option<&Bound<'py, PyType>>,
    shape: &[usize],
    data: *mut u8,
) -> PyResult<Bound<'py, PyUntypedArray>> {
    let py = descriptor.py();
    let mut axes: SmallVec<[npy_intp; 4]> = shape.iter().map(|&axis| axis as npy_intp).collect();
    let flags = if data.is_null() { 0 } else { npyffi::NPY_ARRAY_WRITEABLE };
    // SAFETY: the axes outlive the call, which takes over the reference to the descriptor. See above for `data`.
    unsafe {
        let class = subclass
            .map_or_else(|| npyffi::get_type_object(py, npyffi::NpyTypes::PyArray_Type), |class| class.as_type_ptr());
        let descriptor = descriptor.into_dtype_ptr();
        let rank = axes.len() as i32;
        let axes = axes.as_mut_ptr();
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            class,
            descriptor,
            rank,
            axes,
            ptr::null_mut(),
            data.cast(),
            flags,
            ptr::null_mut(),
        );
        Ok(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked())
    }
}

/// A new array of numbers, all of whose bytes `fill` must write.
pub fn filled<'py>(
    py: Python<'py>,
    dtype: DType,
    shape: &[usize],
    fill: impl FnOnce(&mut [u8]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyAny>> {
    let size = dtype.size() * shape.iter().product::<usize>();
    // SAFETY: NumPy allocates `size` bytes, which nothing else can see yet and which are zeroed before use.
    let (array, bytes) = unsafe {
        let array = create(descriptor(py, dtype.into())?, None, shape, ptr::null_mut())?;
        let data = data_pointer(&array);
        data.write_bytes(0, size);
        (array, std::slice::from_raw_parts_mut(data, size))
    };
    fill(bytes).map(|()| array.into_any())
}

/// An array over memory that `owner` keeps alive. `subclass` must derive from `ndarray`.
///
/// # Safety
/// `data` must be aligned, writable and large enough for as long as `owner` lives.
pub unsafe fn view<'py>(
    descriptor: Bound<'py, PyArrayDescr>,
    subclass: Option<&Bound<'py, PyType>>,
    shape: &[usize],
    data: *mut u8,
    owner: Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: the array holds `owner` as its base. Setting the base takes over that reference.
    unsafe {
        let py = owner.py();
        let array = create(descriptor, subclass, shape, data)?;
        match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_array_ptr(), owner.into_ptr()) {
            0 => Ok(array.into_any()),
            _ => Err(PyErr::fetch(py)),
        }
    }
}

/// What keeps the memory of a plain array that is a view.
pub fn base<'py>(object: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
    let array = object.cast_exact::<PyUntypedArray>().ok()?;
    // SAFETY: the pointer is that of a live array, whose base is null or an object.
    unsafe {
        Bound::from_borrowed_ptr_or_opt(object.py(), (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).base)
    }
}

pub fn data_pointer(array: &Bound<'_, PyUntypedArray>) -> *mut u8 {
    // SAFETY: the pointer is that of a live array.
    unsafe { (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast() }
}

/// Where a plain array has its shape and its elements. Neither is read.
#[inline]
pub fn addresses(object: &Bound<'_, PyAny>) -> Option<[*const u8; 2]> {
    let array = object.cast_exact::<PyUntypedArray>().ok()?;
    Some([array.shape().as_ptr().cast(), data_pointer(array)])
}

/// The kind, shape and bytes of a plain array in row-major, native order. `None` for any other object.
///
/// # Safety
/// While the result is in use, no Python code may run and the GIL must not be released, because the array could be
/// changed, reshaped or resized.
#[inline]
pub unsafe fn contents<'a>(object: &'a Bound<'_, PyAny>) -> Option<(Kind, &'a [usize], &'a [u8])> {
    let array = object.cast_exact::<PyUntypedArray>().ok().filter(|array| array.is_c_contiguous())?;
    let descriptor = array.dtype();
    let size = descriptor.itemsize();
    let shape = array.shape();
    let kind = match (descriptor.kind(), size) {
        _ if descriptor.byteorder() == b'>' => return None,
        (b'i', 4) => DType::Int32.into(),
        (b'i', 8) => DType::Int64.into(),
        (b'f', 4) => DType::Float32.into(),
        (b'f', 8) => DType::Float64.into(),
        // Other libraries' two-byte floats claim this kind too.
        (b'f', 2) if descriptor.num() == NPY_TYPES::NPY_HALF as i32 => DType::Float16.into(),
        (b'b', 1) => DType::Bool.into(),
        (b'i', 1) => DType::Int8.into(),
        (b'i', 2) => DType::Int16.into(),
        (b'u', 1) => DType::UInt8.into(),
        (b'u', 2) => DType::UInt16.into(),
        (b'u', 4) => DType::UInt32.into(),
        (b'u', 8) => DType::UInt64.into(),
        (b'S', _) => Kind::Bytes(size),
        (b'U', _) => Kind::Text(size / 4),
        _ => return None,
    };
    let bytes = match size * shape.iter().product::<usize>() {
        0 => &[],
        // SAFETY: a contiguous array has this many bytes at its pointer, `object` keeps it alive, and the caller unchanged.
        length => unsafe { std::slice::from_raw_parts(data_pointer(array), length) },
    };
    Some((kind, shape, bytes))
}

/// A copy of a plain array of numbers. `None` for any other object.
pub fn copy_of(object: &Bound<'_, PyAny>) -> Option<mindrecord::Result<Array<'static>>> {
    // SAFETY: the shape and the bytes are copied at once.
    match unsafe { contents(object) }? {
        (Kind::Number(dtype), shape, bytes) => Some(Array::from_bytes(dtype, shape, bytes.to_vec())),
        _ => None,
    }
}
