//! Many reads at once, so that their waits overlap on any file system.

use std::io;
use std::sync::{Mutex, PoisonError};

use super::Input;
use crate::pool;

/// The most reads that one call has in flight on file systems.
const IN_FLIGHT: usize = 32;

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
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let serve = || {
        if let Err(failure) = std::iter::from_fn(next).try_for_each(|(number, request)| read(number, request)) {
            std::iter::from_fn(next).for_each(drop);
            failures.lock().unwrap_or_else(PoisonError::into_inner).push(failure);
        }
    };
    let is_served = || queue.lock().is_ok_and(|queue| queue.size_hint().1 == Some(0));
    pool::scope(|scope| {
        for _ in 1..numbers.len().min(IN_FLIGHT) {
            // A thread that the system refuses only makes it slower.
            if is_served() || scope.spawn(serve).is_err() {
                break;
            }
        }
        serve();
    });
    let failures = failures.into_inner().unwrap_or_else(PoisonError::into_inner);
    failures.into_iter().min_by_key(|(number, _)| *number).map_or(Ok(()), Err)
}
