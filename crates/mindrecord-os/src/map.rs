//! A file in memory, from which copies fail where a plain map would kill the process.
//!
//! Touching a page that a file has lost raises SIGBUS. Our handler marks the map as broken and puts zeros in its
//! place, so the copy ends and is then thrown away. Any other SIGBUS goes to the handler that was there before.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::marker::PhantomData;
use std::os::fd::AsRawFd;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering, fence};

use rustix::process::{Resource, getrlimit};

/// ext4, XFS, Btrfs, F2FS, overlayfs and tmpfs. On a network file system a fault may wait or fail for any reason.
const LOCAL: [u32; 6] = [0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010, 0x794C_7630, 0x0102_1994];
const CACHE_LINE: usize = 64;

/// What the handler knows of one map. One that is free has no start.
struct Registration {
    start: AtomicUsize,
    length: AtomicUsize,
    is_broken: AtomicBool,
}

static REGISTRATIONS: [Registration; 4096] = [const {
    Registration { start: AtomicUsize::new(0), length: AtomicUsize::new(0), is_broken: AtomicBool::new(false) }
}; 4096];
static INSTALLED: AtomicBool = AtomicBool::new(false);
/// The handler before ours, and whether it takes the signal's details.
static EARLIER: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);
static EARLIER_TAKES_INFO: AtomicBool = AtomicBool::new(false);

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel gives valid details. They hold an address if it raised the signal itself.
    let address = unsafe { ((*info).si_code > 0).then(|| (*info).si_addr().addr()) };
    for registration in &REGISTRATIONS {
        let start = registration.start.load(Ordering::SeqCst);
        let length = registration.length.load(Ordering::SeqCst);
        if start != 0 && address.is_some_and(|address| address.wrapping_sub(start) < length) {
            registration.is_broken.store(true, Ordering::SeqCst);
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
            // SAFETY: the range is that of a map which this thread is copying from, so it is alive, and ours.
            if unsafe { libc::mmap(start as *mut c_void, length, libc::PROT_READ, flags, -1, 0) } != libc::MAP_FAILED {
                return;
            }
        }
    }
    // SAFETY: the earlier handler is called in the form that it was installed with.
    unsafe {
        match EARLIER.load(Ordering::SeqCst) {
            libc::SIG_IGN if address.is_none() => {}
            libc::SIG_IGN | libc::SIG_DFL => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            earlier if EARLIER_TAKES_INFO.load(Ordering::SeqCst) => {
                std::mem::transmute::<usize, Handler>(earlier)(signal, info, context);
            }
            earlier => std::mem::transmute::<usize, extern "C" fn(c_int)>(earlier)(signal),
        }
    }
}

/// Shows that SIGBUS reaches our handler on this thread. Make one for each batch of copies.
pub struct Guard(PhantomData<*const ()>);

impl Guard {
    /// Installs the handler on first use. A handler that comes later keeps its place, and there is then no guard.
    pub fn new() -> Option<Self> {
        let ours = on_bus_error as Handler as usize;
        // SAFETY: zeros are valid for both types, the pointers are to locals, and the handler takes no lock.
        unsafe {
            let (mut action, mut blocked): (libc::sigaction, libc::sigset_t) = std::mem::zeroed();
            libc::sigaction(libc::SIGBUS, null(), &mut action);
            if !INSTALLED.load(Ordering::Relaxed) && !INSTALLED.swap(true, Ordering::SeqCst) {
                EARLIER.store(action.sa_sigaction, Ordering::SeqCst);
                EARLIER_TAKES_INFO.store(action.sa_flags & libc::SA_SIGINFO != 0, Ordering::SeqCst);
                action.sa_sigaction = ours;
                action.sa_flags = action.sa_flags & !libc::SA_RESETHAND | libc::SA_SIGINFO;
                libc::sigaction(libc::SIGBUS, &action, null_mut());
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut blocked);
            (action.sa_sigaction == ours && libc::sigismember(&blocked, libc::SIGBUS) == 0).then_some(Self(PhantomData))
        }
    }
}

/// A whole file, mapped for reading.
pub struct Map {
    start: usize,
    length: usize,
    /// Where the file's last page begins.
    last_page: usize,
    registration: &'static Registration,
}

impl Map {
    /// Gives none for a file that is not on a local disk, or where address space is limited.
    pub fn new(file: &File, length: u64) -> Option<Self> {
        let length = usize::try_from(length).ok()?;
        let system = rustix::fs::fstatfs(file).ok()?.f_type as u32;
        if length == 0 || !LOCAL.contains(&system) || getrlimit(Resource::As).current.is_some() {
            return None;
        }
        // SAFETY: a new map replaces nothing.
        let place = unsafe { libc::mmap(null_mut(), length, libc::PROT_READ, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        let start = (place != libc::MAP_FAILED).then(|| place.expose_provenance())?;
        let claim = |registration: &&Registration| {
            registration.start.compare_exchange(0, start, Ordering::SeqCst, Ordering::SeqCst).is_ok()
        };
        let Some(registration) = REGISTRATIONS.iter().find(claim) else {
            // SAFETY: nothing knows of the map.
            unsafe { libc::munmap(place, length) };
            return None;
        };
        registration.is_broken.store(false, Ordering::SeqCst);
        registration.length.store(length, Ordering::SeqCst);
        for advice in [libc::MADV_RANDOM, libc::MADV_DONTDUMP] {
            // SAFETY: these change no contents. They keep the kernel from reading ahead, and a core dump small.
            unsafe { libc::madvise(place, length, advice) };
        }
        Some(Self { start, length, last_page: length - 1 - (length - 1) % rustix::param::page_size(), registration })
    }

    /// Fills `out` from `position`. If it returns false, read the file in another way.
    #[inline]
    pub fn copy(&self, _: &Guard, position: u64, out: &mut [u8]) -> bool {
        if position.saturating_add(out.len() as u64) > self.last_page as u64 {
            return false;
        }
        let start = std::ptr::with_exposed_provenance::<u8>(self.start);
        // SAFETY: both reads lie within the map, and the guard turns their faults into zeros. No reference to its
        // bytes is ever made, so another process may change them.
        unsafe {
            start.add(position as usize).copy_to_nonoverlapping(out.as_mut_ptr(), out.len());
            fence(Ordering::Acquire);
            // A file that is cut within a page reads as zeros from there, with no fault. Its last page has one.
            start.add(self.last_page).read_volatile();
        }
        fence(Ordering::Acquire);
        !self.registration.is_broken.load(Ordering::Relaxed)
    }

    /// Asks the processor for bytes that will be copied soon.
    #[inline]
    pub fn prefetch(&self, position: u64, length: usize) {
        let start = self.start.wrapping_add(position as usize);
        for line in start / CACHE_LINE..start.wrapping_add(length).div_ceil(CACHE_LINE) {
            crate::prefetch(std::ptr::without_provenance(line * CACHE_LINE));
        }
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        self.registration.length.store(0, Ordering::SeqCst);
        self.registration.start.store(0, Ordering::SeqCst);
        // SAFETY: the map is ours, and nothing borrows from it.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(self.start), self.length) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_fails_once_the_file_is_cut_anywhere_before_its_last_page() {
        let page = rustix::param::page_size() as u64;
        for cut in [0, page + 5, 3 * page] {
            let file = tempfile::tempfile_in(std::env::current_exe().unwrap().parent().unwrap()).unwrap();
            crate::write_at(&file, 0, &vec![7; 4 * page as usize]).unwrap();
            let map = Map::new(&file, 4 * page).unwrap();
            let guard = Guard::new().unwrap();
            let mut out = [0; 10];
            assert!(map.copy(&guard, page, &mut out) && out == [7; 10]);
            assert!(!map.copy(&guard, 3 * page - 9, &mut out));
            file.set_len(cut).unwrap();
            assert!(!map.copy(&guard, page, &mut out));
        }
    }
}
