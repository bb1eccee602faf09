//! How large jobs are, how finely a batch is split, and how far work runs ahead. It follows from what jobs have cost.

use std::time::{Duration, Instant};

use super::lanes::{Capacity, WAITING_READS};

/// A job is one batch or row at least. It grows until it takes this long or makes this much: enough to pay for
/// waking a thread, and little enough to stay in the processor's cache.
const JOB_TIME: Duration = Duration::from_millis(4);
const JOB_BYTES: usize = 768 << 10;
const JOB_ITEMS: usize = 4096;
const JOB_GROWTH: usize = 4;
/// Over a network, the end of a job may cut a long request in two.
const REMOTE_JOB_TIME: Duration = Duration::from_millis(100);
/// Finished jobs wait for the consumer up to the prefetch setting, or up to this many bytes if that is less.
const PREFETCH_BYTES: usize = 128 << 20;
/// Each worker has a job of its own while all of them take less than this. Beyond it, they share a few.
const WORKING_BYTES: usize = 4 << 30;
const FEWEST_JOBS: usize = 8;
/// Reads that wait for storage run this far ahead of the other work.
const READ_AHEAD_BYTES: usize = 64 << 20;
/// From a bucket they run further, and so hide the start of the next epoch too.
const REMOTE_READ_AHEAD_BYTES: usize = 256 << 20;
const REMOTE_JOBS_AHEAD: usize = 2048;
const FIRST_READS_AHEAD: usize = 8;
/// The chunks of a batch must be copied together. That takes about 2% of the time of work which is this slow.
const SLOW_NANOSECONDS_PER_BYTE: u128 = 12;
/// The first batch has this many chunks for each worker, so that all its steps soon work at once.
const FIRST_CHUNKS_PER_WORKER: usize = 8;
/// In a pipeline with users' code, fewer workers than this do not share the first batch. Two could at best halve the
/// wait for it, and joining the chunks of a large batch takes longer than that.
const FEWEST_WORKERS_TO_SHARE: usize = 3;
const USER_WORKERS_PER_FIRST_JOB: usize = 4;
/// Workers stand idle for about the time of one chunk when an epoch ends, and each chunk costs a call. So chunks grow
/// with the epoch, and take this share of its time so far.
const CHUNKS_PER_EPOCH: u32 = 256;
const SHORTEST_CHUNK: Duration = Duration::from_micros(500);

/// What a job has cost. Times are summed over its tasks, and leave out the waiting for a network.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub items: usize,
    pub time: Duration,
    pub user_time: Duration,
    pub bytes: usize,
    /// The most that its tasks' blocks took at any moment.
    pub peak_bytes: usize,
    /// The time of making the rows of its batches, and their size.
    pub row_time: Duration,
    pub row_bytes: usize,
    /// What it read, if that waited for storage.
    pub waited_bytes: Option<usize>,
}

/// How the next job is to be cut.
#[derive(Clone, Copy)]
pub(super) struct JobShape {
    pub items: usize,
    /// For the rows of a batch.
    pub chunks: usize,
    /// How long to go on collecting items.
    pub patience: Duration,
}

/// How the first batches are divided among the workers, while nothing is known of their cost.
#[derive(Clone, Copy, PartialEq)]
enum FirstBatches {
    /// Each is made by one worker.
    Whole,
    /// Each has a chunk for every worker that has no batch of its own yet. A chunk is a request, so they are few.
    Remote,
    /// The same, but the very first is cut much finer.
    Native,
    /// As for native work. But users' code may be slow, so until a job has finished, each has a chunk for every worker,
    /// and few are begun.
    UserCode,
}

impl FirstBatches {
    fn new(Capacity { native, user }: Capacity, is_remote: bool) -> Self {
        let fewest_workers = if user > 0 { FEWEST_WORKERS_TO_SHARE } else { 2 };
        if is_remote {
            Self::Remote
        } else if native.max(user) < fewest_workers {
            Self::Whole
        } else if user > 0 {
            Self::UserCode
        } else {
            Self::Native
        }
    }
}

pub(super) struct Pacing {
    /// How many tasks keep all workers busy.
    pub width: usize,
    capacity: Capacity,
    first_batches: FirstBatches,
    prefetch: usize,
    is_remote: bool,
    /// The items of the next job.
    items: usize,
    latest: Option<Cost>,
    peak_bytes: usize,
    finished: usize,
    /// When the workers last had nothing to do, and how many jobs were cut since.
    start: Instant,
    since_start: usize,
}

impl Pacing {
    pub fn new(capacity: Capacity, prefetch: usize, is_remote: bool) -> Self {
        Self {
            width: capacity.native + capacity.user,
            capacity,
            first_batches: FirstBatches::new(capacity, is_remote),
            prefetch,
            is_remote,
            items: 1,
            latest: None,
            peak_bytes: 1,
            finished: 0,
            start: Instant::now(),
            since_start: 0,
        }
    }

    pub fn record(&mut self, cost: Cost) {
        self.peak_bytes = self.peak_bytes.max(cost.peak_bytes);
        self.latest = Some(cost);
        self.finished = self.finished.saturating_add(1).min(REMOTE_JOBS_AHEAD);
        self.resize_jobs(cost);
        // Where users' code sets the pace, twice the native workers that can keep up with it are plenty.
        let Capacity { native, user } = self.capacity;
        if user > 0 {
            let needed = (cost.time - cost.user_time).as_nanos() * user as u128 / cost.user_time.as_nanos().max(1);
            self.width = user + (2 * needed + 1).min(native as u128) as usize;
        }
    }

    /// Notes that the consumer will be waiting for the next job.
    pub fn restart(&mut self) {
        self.start = Instant::now();
        self.since_start = 0;
    }

    pub fn next_shape(&mut self) -> JobShape {
        let shape = JobShape { items: self.items, chunks: self.chunks(), patience: JOB_TIME };
        self.since_start += 1;
        shape
    }

    fn resize_jobs(&mut self, Cost { items, time, bytes, waited_bytes, .. }: Cost) {
        let wanted = if self.is_remote { REMOTE_JOB_TIME } else { JOB_TIME };
        let by_time = wanted.as_nanos() as usize * items / (time.as_nanos() as usize).max(1);
        let by_bytes = JOB_BYTES * items / bytes.max(waited_bytes.unwrap_or(0)).max(1);
        let fitting = by_time.min(by_bytes).min(JOB_GROWTH * items).clamp(1, JOB_ITEMS);
        // A small job may be an earlier one that ended late, or the last of an epoch. It must not shrink later jobs.
        self.items = if fitting >= 2 * items { self.items.max(fitting) } else { fitting };
    }

    /// While the workers start up, they share each batch, ever fewer to one, until each has its own. After that they
    /// share a batch only if its rows are slow to make, or if memory is short.
    fn chunks(&self) -> usize {
        let to_start = match (self.first_batches, self.since_start) {
            (FirstBatches::Whole, _) => 1,
            (FirstBatches::Native | FirstBatches::UserCode, 0) => self.width * FIRST_CHUNKS_PER_WORKER,
            (_, earlier) => self.width / (earlier + 1),
        };
        let Some(Cost { row_time, row_bytes, .. }) = self.latest else {
            // A long chunk of users' code would leave the next step's workers idle.
            return to_start.max(if self.first_batches == FirstBatches::UserCode { self.width } else { 1 });
        };
        let lasting = |time: Duration| (row_time.as_nanos() / time.as_nanos()) as usize;
        let is_slow = row_time.as_nanos() > SLOW_NANOSECONDS_PER_BYTE * row_bytes as u128;
        let for_time = if is_slow { lasting(JOB_TIME.max(self.start.elapsed() / CHUNKS_PER_EPOCH)) } else { 1 };
        let for_memory = self.width.div_ceil(self.working_jobs());
        let chunks = to_start.min(lasting(SHORTEST_CHUNK)).max(for_time).max(for_memory);
        // Each chunk of a remote batch is a request of its own.
        if self.is_remote { chunks.min(self.width) } else { chunks }
    }

    fn working_jobs(&self) -> usize {
        self.width.min((WORKING_BYTES / self.peak_bytes).max(FEWEST_JOBS))
    }

    /// How many jobs may have begun and not yet been taken.
    pub fn window(&self) -> usize {
        if self.latest.is_none() && self.first_batches == FirstBatches::UserCode {
            // These batches are split, and so copied together, which is costly if they turn out to be large.
            return 1 + self.capacity.user / USER_WORKERS_PER_FIRST_JOB;
        }
        let waiting = self.latest.map_or(1, |cost| PREFETCH_BYTES / cost.bytes.max(1));
        self.working_jobs() + waiting.min(self.prefetch)
    }

    /// How many jobs are cut beyond those. Their reads begin at once if they wait for storage.
    pub fn look_ahead(&self) -> usize {
        let for_reads = match self.latest {
            // Until jobs have their size, many of them would only be many small requests.
            Some(Cost { items, waited_bytes: Some(_), .. }) if 2 * items <= self.items => FIRST_READS_AHEAD,
            Some(Cost { waited_bytes: Some(bytes), .. }) if self.is_remote => {
                // It grows with the jobs that have been finished, so a look at a few batches fetches little.
                (REMOTE_READ_AHEAD_BYTES / bytes.max(1)).min(REMOTE_JOBS_AHEAD).min(FIRST_READS_AHEAD * self.finished)
            }
            Some(Cost { waited_bytes: Some(bytes), .. }) => {
                (READ_AHEAD_BYTES / bytes.max(1)).min((2 * WAITING_READS).div_ceil(self.chunks()))
            }
            None if self.is_remote => FIRST_READS_AHEAD,
            _ => 0,
        };
        for_reads.max(1 + self.width / 8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pacing of 24 workers, long after their start, for batches of this cost.
    fn steady(milliseconds: u64, bytes: usize) -> Pacing {
        let time = Duration::from_millis(milliseconds);
        let mut pacing = Pacing { since_start: 1000, ..Pacing::new(Capacity { native: 24, user: 0 }, 16, false) };
        pacing.record(Cost {
            items: 1,
            time,
            bytes,
            peak_bytes: bytes,
            row_time: time,
            row_bytes: bytes,
            ..Cost::default()
        });
        pacing
    }

    #[test]
    fn workers_share_the_first_batches_and_then_take_one_each() {
        let mut pacing = steady(200, 150 << 20);
        assert_eq!(pacing.next_shape().chunks, 1);
        pacing.restart();
        assert_eq!([(); 4].map(|()| pacing.next_shape().chunks), [192, 12, 8, 6]);
    }

    #[test]
    fn users_code_is_shared_finely_until_its_cost_is_known() {
        let mut pacing = Pacing::new(Capacity { native: 2, user: 8 }, 16, false);
        assert_eq!([(); 4].map(|()| pacing.next_shape().chunks), [80, 10, 10, 10]);
        assert_eq!(pacing.window(), 3);
        assert_eq!(Pacing::new(Capacity { native: 2, user: 2 }, 16, false).next_shape().chunks, 1);
    }

    #[test]
    fn slow_rows_are_shared_ever_less_finely() {
        let after = |seconds| {
            let start = Instant::now() - Duration::from_secs(seconds);
            Pacing { start, ..steady(1300, 1 << 20) }.next_shape().chunks
        };
        assert!(after(0) > after(16) && after(32) <= 10);
    }

    #[test]
    fn huge_batches_are_shared_so_that_few_are_in_memory() {
        let mut pacing = steady(1000, 1 << 30);
        assert_eq!((pacing.window(), pacing.next_shape().chunks), (8, 3));
    }

    #[test]
    fn cores_that_would_only_wait_for_users_code_get_no_jobs() {
        let mut pacing = Pacing::new(Capacity { native: 96, user: 8 }, 16, false);
        let [time, user_time] = [110, 100].map(Duration::from_millis);
        pacing.record(Cost { items: 1, time, user_time, bytes: 200 << 20, ..Cost::default() });
        assert_eq!(pacing.window(), 9);
    }

    #[test]
    fn waiting_reads_look_ahead_by_bytes() {
        let mut pacing = steady(1, 2 << 20);
        assert_eq!(pacing.look_ahead(), 4);
        pacing.record(Cost { waited_bytes: Some(2 << 20), ..pacing.latest.unwrap() });
        assert_eq!(pacing.look_ahead(), 32);
    }
}
