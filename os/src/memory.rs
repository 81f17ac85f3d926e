//! The allocator's settings.

/// A variable for a long-lived process, since glibc takes this setting in no other way. By default each thread keeps
/// seven freed blocks of each size, and every one of them holds its page back from [`return_free_pages`].
pub const SMALL_THREAD_CACHES: (&str, &str) = ("GLIBC_TUNABLES", "glibc.malloc.tcache_count=1");

/// Gives large blocks back to the system when they are freed. By default glibc stops doing so after the first, and
/// small allocations then pin the holes that they leave. Call it before any thread starts.
#[allow(unsafe_code)]
pub fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        /// Just below the size of the store's write buffers.
        const LARGE_BYTES: libc::c_int = 500 << 10;
        // SAFETY: these only set numbers, and no other thread is allocating.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BYTES);
            libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * LARGE_BYTES);
        }
    }
}

/// Gives the system the free pages that lie between blocks in use, which glibc otherwise keeps for good. It blocks.
#[allow(unsafe_code)]
pub fn return_free_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's locks, and touches nothing that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}
