//! What the system tells of cores and threads.

/// The cores on which this process may run, and those on which the system's or its container's first process may.
/// A launcher that binds each rank to cores of its own makes the two differ.
#[cfg(target_os = "linux")]
pub fn affinities() -> Option<(usize, usize)> {
    let count = |process| {
        // SAFETY: a set of zeros is valid, and the call writes no more than the size that it is given.
        unsafe {
            let mut set: libc::cpu_set_t = std::mem::zeroed();
            (libc::sched_getaffinity(process, size_of_val(&set), &mut set) == 0).then(|| libc::CPU_COUNT(&set) as usize)
        }
    };
    count(0).zip(count(1))
}

/// Only Linux offers this.
#[cfg(not(target_os = "linux"))]
pub fn affinities() -> Option<(usize, usize)> {
    None
}

/// How often this thread has gone to sleep, as it does to wait for a disk. Losing its core to another does not count.
#[cfg(target_os = "linux")]
pub fn times_blocked() -> u64 {
    // SAFETY: a struct of zeros is valid, and the call only fills it.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage.ru_nvcsw as u64
    }
}

/// Only Linux offers this.
#[cfg(not(target_os = "linux"))]
pub fn times_blocked() -> u64 {
    0
}
