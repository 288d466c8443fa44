//! Large allocations.

/// An empty vector with room for `capacity` values, on huge pages where the system gives them only
/// when asked. Filling ordinary pages spends more time on their faults than on the values.
pub fn with_large_capacity<T>(capacity: usize) -> Vec<T> {
    on_huge_pages(Vec::with_capacity(capacity))
}

/// The same, filled with zeros that cost nothing until they are written.
pub fn large_zeros<T: Clone + Default>(length: usize) -> Vec<T> {
    on_huge_pages(vec![T::default(); length])
}

fn on_huge_pages<T>(vector: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let (start, bytes) = (vector.as_ptr().cast::<u8>(), vector.capacity() * size_of::<T>());
        let skipped = start.align_offset(HUGE_PAGE);
        if let Some(length) = bytes.checked_sub(skipped).filter(|&length| length >= HUGE_PAGE) {
            let first = start.wrapping_add(skipped).cast_mut().cast();
            // SAFETY: the range lies within the vector's allocation, and this advice changes no
            // contents. A refusal only costs speed.
            unsafe { libc::madvise(first, length - length % HUGE_PAGE, libc::MADV_HUGEPAGE) };
        }
    }
    vector
}
