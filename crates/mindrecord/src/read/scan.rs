//! Reading in order, with the next rows fetched on another thread meanwhile.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Reader, Records};
use crate::pool::{self, Task};
use crate::{Error, Result, Row, check_interrupt, interruptible};

/// Chunks that are fetched ahead of the one in use. Those of a bucket are much larger.
const AHEAD: usize = 8;
const REMOTE_AHEAD: usize = 2;
/// Local chunks are asked for this many at a time, because waking the thread is slow.
const TOGETHER: usize = 4;

/// A reader's rows in order, a chunk at a time. Made by [`Reader::scan`].
pub struct Scan {
    reader: Reader,
    /// The rows not yet handed out.
    rest: Range<u64>,
    current: Records,
    prefetcher: Option<Prefetcher>,
    /// After a failure, rows up to here are fetched singly, so that every intact one is still delivered.
    singly_until: u64,
    reads_ahead: bool,
}

type Fetched = (Range<u64>, Records, Result<()>);

struct Prefetcher {
    requests: Sender<(Range<u64>, Records)>,
    /// The mutex only makes a scan `Sync`.
    answers: Mutex<Receiver<Fetched>>,
    requested_until: u64,
    /// Used chunks, whose memory waits for the next request.
    spare: Vec<Records>,
    task: Task<()>,
    /// Set to stop the thread while it waits for a server.
    stop: Arc<AtomicBool>,
    process: u32,
}

impl Scan {
    pub(super) fn new(reader: Reader, rest: Range<u64>) -> Self {
        Self { reader, rest, current: Records::default(), prefetcher: None, singly_until: 0, reads_ahead: true }
    }

    /// Without a thread of its own, for one of several scans that run side by side.
    pub(super) fn alone(mut self) -> Self {
        self.reads_ahead = false;
        self
    }

    /// The next chunk, or `None` at the end. An error stands for one row, and the scan can go on after it.
    pub fn next_chunk(&mut self) -> Option<Result<&Records>> {
        if self.rest.is_empty() {
            self.stop_prefetcher();
            self.current.clear();
            return None;
        }
        if let Err(error) = check_interrupt() {
            return Some(Err(error));
        }
        let start = self.rest.start;
        if start >= self.singly_until {
            let (rows, outcome) = self.fetch_chunk();
            match outcome {
                Ok(()) => {
                    self.rest.start = rows.end;
                    return Some(Ok(&self.current));
                }
                Err(Error::Interrupted) => {
                    self.stop_prefetcher();
                    return Some(Err(Error::Interrupted));
                }
                Err(_) => self.singly_until = rows.end,
            }
        }
        let outcome = self.reader.fetch(&[start], &mut self.current);
        self.rest.start += u64::from(!matches!(outcome, Err(Error::Interrupted)));
        Some(outcome.map(|()| &self.current))
    }

    /// The chunk that [`next_chunk`](Self::next_chunk) last gave.
    pub fn current(&self) -> &Records {
        &self.current
    }

    /// The number of the first row that has not been handed out.
    pub fn position(&self) -> u64 {
        self.rest.start
    }

    fn fetch_chunk(&mut self) -> (Range<u64>, Result<()>) {
        if self.prefetcher.as_ref().is_some_and(|prefetcher| prefetcher.process != std::process::id()) {
            self.stop_prefetcher();
        }
        if let Some(prefetcher) = &mut self.prefetcher {
            prefetcher.request(&self.reader, self.rest.end, std::mem::take(&mut self.current));
            if let Some((rows, records, outcome)) = prefetcher.answer() {
                self.current = records;
                return (rows, outcome);
            }
        }
        let rows = self.reader.chunk(self.rest.clone());
        // Without a thread, which the system may refuse, the scan is only slower.
        self.prefetcher = (self.reads_ahead && rows.end < self.rest.end)
            .then(|| Prefetcher::start(&self.reader, rows.end..self.rest.end))
            .flatten();
        let outcome = self.reader.fetch_existing(rows.clone(), &mut self.current);
        (rows, outcome)
    }

    fn stop_prefetcher(&mut self) {
        match self.prefetcher.take() {
            // In a forked child the thread is gone, and its channels may be in any state.
            Some(prefetcher) if prefetcher.process != std::process::id() => std::mem::forget(prefetcher),
            Some(Prefetcher { requests, stop, task, .. }) => {
                drop(requests);
                stop.store(true, Ordering::Relaxed);
                let _ = task.join();
            }
            None => {}
        }
    }
}

impl Drop for Scan {
    fn drop(&mut self) {
        self.stop_prefetcher();
    }
}

impl Prefetcher {
    fn start(reader: &Reader, rows: Range<u64>) -> Option<Self> {
        let (requests, work) = channel::<(Range<u64>, Records)>();
        let (results, answers) = channel();
        let own = reader.clone();
        let serve = move || {
            for (rows, mut records) in work {
                let outcome = own.fetch_existing(rows.clone(), &mut records);
                let _ = results.send((rows, records, outcome));
            }
        };
        let stop = Arc::new(AtomicBool::new(false));
        let watched = stop.clone();
        let serve = move || interruptible(move || watched.load(Ordering::Relaxed), serve);
        let mut prefetcher = Self {
            stop,
            requests,
            answers: Mutex::new(answers),
            requested_until: rows.start,
            spare: Vec::new(),
            task: pool::spawn(serve).ok()?,
            process: std::process::id(),
        };
        let ahead = if reader.is_remote() { REMOTE_AHEAD } else { AHEAD };
        (0..ahead).for_each(|_| prefetcher.request(reader, rows.end, Records::default()));
        Some(prefetcher)
    }

    /// The next chunk or an interruption, or `None` if the thread has ended.
    fn answer(&mut self) -> Option<Fetched> {
        loop {
            match self.answers.get_mut().ok()?.recv_timeout(Duration::from_millis(50)) {
                Err(RecvTimeoutError::Timeout) if check_interrupt().is_ok() => {}
                Err(RecvTimeoutError::Timeout) => return Some((0..0, Records::default(), Err(Error::Interrupted))),
                answer => return answer.ok(),
            }
        }
    }

    fn request(&mut self, reader: &Reader, end: u64, records: Records) {
        self.spare.push(records);
        if self.spare.len() < TOGETHER && !reader.is_remote() {
            return;
        }
        for records in self.spare.drain(..) {
            if self.requested_until >= end {
                break;
            }
            let rows = reader.chunk(self.requested_until..end);
            self.requested_until = rows.end;
            let _ = self.requests.send((rows, records));
        }
    }
}

/// A reader's rows in order. Made by [`Reader::rows`]. An error stands for one row, and more may follow it.
pub struct Rows {
    pub(super) scan: Scan,
    pub(super) in_chunk: Range<usize>,
}

impl Iterator for Rows {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.in_chunk.is_empty() {
            match self.scan.next_chunk()? {
                Ok(records) => self.in_chunk = 0..records.len(),
                Err(error) => return Some(Err(error)),
            }
        }
        self.in_chunk.next().map(|row| self.scan.current().row(row))
    }
}
