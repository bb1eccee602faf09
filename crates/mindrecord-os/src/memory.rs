//! Advice on memory.

/// Asks for a large buffer to be made of huge pages, as NumPy does, which spares most of the faults of filling it.
#[cfg(target_os = "linux")]
pub fn prefer_huge_pages<T>(buffer: &[T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = buffer.as_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let length = size_of_val(buffer).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length >= 2 * HUGE_PAGE {
        // SAFETY: the range lies within the buffer, and this advice changes none of its bytes.
        unsafe { libc::madvise(start.wrapping_add(skipped).cast_mut().cast(), length, libc::MADV_HUGEPAGE) };
    }
}

/// Does nothing here.
#[cfg(not(target_os = "linux"))]
pub fn prefer_huge_pages<T>(_: &[T]) {}
