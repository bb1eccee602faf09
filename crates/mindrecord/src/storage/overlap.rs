//! Many reads at once, so that their waits overlap on any file system.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use super::{Input, os};
use crate::pool::{self, lock};

/// The most reads that one call has in flight on file systems.
const IN_FLIGHT: usize = 32;
/// The most threads that help all calls together. Each may have to open a file, so descriptors can set a lower limit.
const MOST_HELPERS: usize = 512;

/// The lower half counts the helpers at work. The upper half is the process's id, so that a forked child counts anew.
static HELPERS: AtomicU64 = AtomicU64::new(0);

/// One of the [`HELPERS`], for as long as it lives.
struct HelperPermit;

impl HelperPermit {
    fn take(limit: usize) -> Option<Self> {
        let process = u64::from(std::process::id());
        let add_one = |word: u64| {
            let count = if word >> 32 == process { word as u32 } else { 0 };
            ((count as usize) < limit).then(|| process << 32 | u64::from(count + 1))
        };
        HELPERS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add_one).ok().map(|_| Self)
    }
}

impl Drop for HelperPermit {
    fn drop(&mut self) {
        HELPERS.fetch_sub(1, Ordering::Relaxed);
    }
}

/// One of several reads that are wanted together.
pub(crate) struct Request<'a> {
    pub input: &'a dyn Input,
    pub position: u64,
    pub buffer: &'a mut [u8],
}

/// An error, with the number of its request.
type Failure = (usize, io::Error);

/// Serves all the requests. Threads help only while reads are slow, since waking one costs more than a cached read.
pub(crate) fn read_all(requests: &mut [Request<'_>]) -> Result<(), Failure> {
    let mut waiting = Vec::new();
    for (number, Request { input, position, buffer }) in requests.iter_mut().enumerate() {
        if !input.read_if_ready(*position, buffer).map_err(|error| (number, error))? {
            waiting.push(number);
        }
    }
    #[cfg(feature = "s3")]
    if waiting.iter().any(|&number| requests[number].input.object().is_some()) {
        super::object::read_all(requests)?;
        waiting.retain(|&number| requests[number].input.object().is_none());
    }
    let mut was_slow = false;
    for (done, &number) in waiting.iter().enumerate() {
        if done + 1 < waiting.len() && (was_slow || requests[number].input.is_slow()) {
            return read_side_by_side(requests, &waiting[done..]);
        }
        read(number, &mut requests[number])?;
        was_slow = requests[number].input.is_slow();
    }
    Ok(())
}

fn read(number: usize, Request { input, position, buffer }: &mut Request<'_>) -> Result<(), Failure> {
    input.read_at(*position, buffer).map_err(|error| (number, error))
}

/// `numbers` rise. Of several errors, that of the first request is given.
fn read_side_by_side(requests: &mut [Request<'_>], numbers: &[usize]) -> Result<(), Failure> {
    let queue = Mutex::new(requests.iter_mut().enumerate().filter(|(number, _)| numbers.binary_search(number).is_ok()));
    let failures = Mutex::new(Vec::new());
    let next = || lock(&queue).next();
    let serve = || {
        if let Err(failure) = std::iter::from_fn(next).try_for_each(|(number, request)| read(number, request)) {
            std::iter::from_fn(next).for_each(drop);
            lock(&failures).push(failure);
        }
    };
    let is_served = || lock(&queue).size_hint().1 == Some(0);
    pool::scope(|scope| {
        let limit = MOST_HELPERS.min(os::descriptor_limit() / 4);
        for permit in (1..numbers.len().min(IN_FLIGHT)).map_while(|_| HelperPermit::take(limit)) {
            let help = move || {
                serve();
                drop(permit);
            };
            // A thread that the system refuses only makes it slower.
            if is_served() || scope.spawn(help).is_err() {
                break;
            }
        }
        serve();
    });
    let failures = failures.into_inner().unwrap_or_else(PoisonError::into_inner);
    failures.into_iter().min_by_key(|(number, _)| *number).map_or(Ok(()), Err)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Barrier;
    use std::thread::{self, ThreadId};

    use super::*;
    use crate::storage::Medium;

    /// Each byte is its position. Reads from 100 on fail, and slow ones wait until a full number are in flight.
    struct Fake {
        slow: Option<Barrier>,
        threads: Mutex<HashSet<ThreadId>>,
    }

    impl Input for Fake {
        fn len(&self) -> u64 {
            100
        }

        fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
            self.threads.lock().unwrap().insert(thread::current().id());
            self.slow.as_ref().map(Barrier::wait);
            buffer.fill(position as u8);
            if position < 100 { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
        }

        fn read_if_ready(&self, _: u64, _: &mut [u8]) -> io::Result<bool> {
            Ok(false)
        }

        fn is_slow(&self) -> bool {
            self.slow.is_some()
        }

        fn medium(&self) -> Medium {
            Medium::Disk
        }
    }

    /// The threads that took part, or the request that failed.
    fn read_from(start: u64, is_slow: bool) -> Result<usize, usize> {
        let input = Fake { slow: is_slow.then(|| Barrier::new(IN_FLIGHT)), threads: Mutex::default() };
        let mut bytes = [0; IN_FLIGHT];
        let mut requests: Vec<_> = (start..)
            .zip(bytes.chunks_mut(1))
            .map(|(position, buffer)| Request { input: &input, position, buffer })
            .collect();
        read_all(&mut requests).map_err(|(number, _)| number)?;
        assert!(bytes.iter().copied().eq(start as u8..start as u8 + IN_FLIGHT as u8));
        Ok(input.threads.into_inner().unwrap().len())
    }

    #[test]
    fn only_slow_reads_get_threads_and_the_first_failure_is_told() {
        assert_eq!([read_from(1, false), read_from(1, true)], [Ok(1), Ok(IN_FLIGHT)]);
        assert_eq!([read_from(90, false), read_from(90, true)], [Err(10), Err(10)]);
    }
}
