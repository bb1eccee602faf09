//! A file on its way into a bucket, as a multipart upload.
//!
//! Files are not written in order, so each part waits in a temporary file until all its bytes are settled.
//! Memory holds only the parts that are being sent.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::File;
use std::io;
use std::ops::{Range, RangeInclusive};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use object_store::PutPayload;
use object_store::multipart::MultipartStore;
use object_store::path::Path as Key;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::session::{Abandoned, Bucket, Pending};
use crate::pool::lock;
use crate::storage::{Output, os};

/// S3 wants at least 5 MiB in every part but the last, and takes at most 10,000.
const PART: u64 = 8 << 20;
/// An object is told from an older one by its header, which has the commit's id. So much is read back for that.
const FRONT: RangeInclusive<u64> = 4 << 10..=2 << 20;
const MAX_PARTS: u64 = 10_000;
/// The parts in memory, over all the files of a transaction.
const PARTS_IN_FLIGHT: usize = 6;

/// An upload as the server knows it. It becomes an object only when it is completed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Upload {
    pub key: String,
    pub id: String,
    /// The tags of all its parts, once they are up.
    pub parts: Vec<String>,
    /// A number of its first bytes, and their checksum.
    pub front: (u64, u64),
    pub length: u64,
}

impl Upload {
    pub fn key(&self) -> io::Result<Key> {
        super::key(&self.key)
    }
}

/// An upload's key is fixed when it begins, and it cannot be read before it is visible there. So a file whose name is
/// not known by then, or that may have to be read, takes a detour through a temporary object.
pub(super) struct Route {
    /// The staged names that are final, and need no detour.
    pub direct: BTreeSet<String>,
    /// What the keys start with on either way.
    pub start: String,
    pub detour: String,
}

/// What the files of one transaction share.
pub(super) struct Uploads {
    pub bucket: Arc<Bucket>,
    pub route: Route,
    keeps_readable: AtomicBool,
    /// By staged name.
    pub begun: Mutex<BTreeMap<String, Upload>>,
    waiting_room: File,
    /// The places in the waiting room that are free again, and the end of the last.
    places: Mutex<(Vec<u64>, u64)>,
    in_flight: Arc<Semaphore>,
    /// A server carries out a request that it has received even if we hang up, so these go on until
    /// [`let_requests_end`](Self::let_requests_end).
    abandoned: Mutex<Vec<Box<dyn Abandoned>>>,
}

fn in_waiting_room(error: io::Error) -> io::Error {
    let folder = std::env::temp_dir();
    io::Error::other(format!(
        "parts of an upload wait in {} ({error}); make room there, or set TMPDIR",
        folder.display()
    ))
}

impl Uploads {
    pub fn new(bucket: Arc<Bucket>, route: Route) -> io::Result<Self> {
        Ok(Self {
            bucket,
            route,
            keeps_readable: AtomicBool::new(false),
            begun: Mutex::default(),
            waiting_room: tempfile::tempfile().map_err(in_waiting_room)?,
            places: Mutex::default(),
            in_flight: Arc::new(Semaphore::new(PARTS_IN_FLIGHT)),
            abandoned: Mutex::default(),
        })
    }

    pub fn keep_readable(&self, is_needed: bool) {
        self.keeps_readable.store(is_needed, Ordering::Relaxed);
    }

    /// The key for an upload that begins now.
    pub fn key_for(&self, staged: &str) -> String {
        let is_direct = self.route.direct.contains(staged) && !self.keeps_readable.load(Ordering::Relaxed);
        format!("{}{staged}", if is_direct { &self.route.start } else { &self.route.detour })
    }

    /// Begins an upload for each pair of a staged name and a key.
    pub fn begin(self: &Arc<Self>, files: Vec<(String, String)>) -> io::Result<()> {
        let this = Arc::downgrade(self);
        let begin = move |client: Arc<super::session::Client>, (staged, key): (String, String)| {
            let this = this.clone();
            async move {
                let parsed = super::key(&key)?;
                let id = client.request(|| client.store.create_multipart(&parsed)).await?;
                // It is entered at once, so that it is aborted even if another fails.
                this.upgrade().map(|this| {
                    lock(&this.begun).insert(staged, Upload { key, id, parts: Vec::new(), front: (0, 0), length: 0 })
                });
                Ok(())
            }
        };
        let pending = self.bucket.start_each(files, begin)?;
        pending.wait().map(drop).inspect_err(|_| lock(&self.abandoned).push(Box::new(pending)))
    }

    /// Waits for abandoned requests while `patient` holds, and stops the rest. An abort can miss what they create.
    pub fn let_requests_end(&self, patient: impl Fn() -> bool) {
        let abandoned = std::mem::take(&mut *lock(&self.abandoned));
        while !abandoned.iter().all(|request| request.has_ended()) && patient() {
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn take_place(&self) -> u64 {
        let (free, end) = &mut *lock(&self.places);
        free.pop().unwrap_or_else(|| std::mem::replace(end, *end + PART))
    }
}

#[derive(Default)]
struct UploadPart {
    place: Option<u64>,
    /// The ranges of the part that are written. The rest still holds bytes of an earlier part.
    written: Vec<Range<u64>>,
    settled: u64,
}

pub(super) struct Uploader {
    uploads: Arc<Uploads>,
    staged: String,
    open: BTreeMap<u64, UploadPart>,
    sending: VecDeque<(u64, Pending<String>)>,
    /// A part that is here without a tag is being sent.
    sent: BTreeMap<u64, Option<String>>,
    /// The length of what was written at the very start, and once that is sent its checksum.
    front: (u64, u64),
}

/// Each part that `range` touches, and the share of `range` within it.
fn shares(range: Range<u64>) -> impl Iterator<Item = (u64, Range<u64>)> {
    let share =
        move |number: u64| (number, range.start.saturating_sub(number * PART)..PART.min(range.end - number * PART));
    (range.start / PART..range.end.div_ceil(PART)).map(share).filter(|(_, share)| !share.is_empty())
}

impl Uploader {
    pub fn new(uploads: Arc<Uploads>, staged: &str) -> Self {
        let staged = staged.into();
        Self { uploads, staged, open: BTreeMap::new(), sending: VecDeque::new(), sent: BTreeMap::new(), front: (0, 0) }
    }

    fn part(&mut self, number: u64) -> io::Result<&mut UploadPart> {
        if number >= MAX_PARTS {
            return Err(io::Error::other("a shard in a bucket holds at most 83 GB; write more shards"));
        } else if self.sent.contains_key(&number) {
            return Err(io::Error::other("a part changed after it was sent; please report this"));
        }
        Ok(self.open.entry(number).or_default())
    }

    /// Starts to send a part, as soon as there is memory for it.
    fn send(&mut self, number: u64, length: u64) -> io::Result<()> {
        let uploads = self.uploads.clone();
        let part = std::mem::take(self.part(number)?);
        self.open.remove(&number);
        if !lock(&uploads.begun).contains_key(&self.staged) {
            uploads.begin(vec![(self.staged.clone(), uploads.key_for(&self.staged))])?;
        }
        let in_flight = uploads.in_flight.clone();
        let permit = uploads.bucket.run(|_| async { in_flight.acquire_owned().await.map_err(io::Error::other) })?;
        let mut bytes = vec![0; length as usize];
        if let Some(place) = part.place {
            for range in part.written.iter().filter(|range| range.start < length) {
                let target = &mut bytes[range.start as usize..length.min(range.end) as usize];
                os::read_at(&uploads.waiting_room, place + range.start, target).map_err(in_waiting_room)?;
            }
            lock(&uploads.places).0.push(place);
        }
        if number == 0 {
            let front = self.front.0.clamp(*FRONT.start(), *FRONT.end()).min(length);
            self.front = (front, crc_fast::crc64_nvme(&bytes[..front as usize]));
        }
        let upload = lock(&uploads.begun)[&self.staged].clone();
        let key = upload.key()?;
        let bytes = PutPayload::from(bytes);
        let pending = uploads.bucket.start(|client| async move {
            let _permit = permit;
            let put = || client.store.put_part(&key, &upload.id, number as usize, bytes.clone());
            Ok(client.request(put).await?.content_id)
        })?;
        self.sending.push_back((number, pending));
        self.sent.insert(number, None);
        self.wait(PARTS_IN_FLIGHT)
    }

    /// Waits until at most `parts` are being sent.
    fn wait(&mut self, parts: usize) -> io::Result<()> {
        while self.sending.len() > parts {
            let (number, pending) = &self.sending[0];
            self.sent.insert(*number, Some(pending.wait()?));
            self.sending.pop_front();
        }
        Ok(())
    }
}

impl Drop for Uploader {
    fn drop(&mut self) {
        for (_, pending) in self.sending.drain(..) {
            lock(&self.uploads.abandoned).push(Box::new(pending));
        }
    }
}

impl Output for Uploader {
    fn write_at(&mut self, position: u64, mut bytes: &[u8]) -> io::Result<()> {
        let uploads = self.uploads.clone();
        if position == 0 {
            self.front.0 = bytes.len() as u64;
        }
        for (number, share) in shares(position..position + bytes.len() as u64) {
            let part = self.part(number)?;
            let place = *part.place.get_or_insert_with(|| uploads.take_place());
            let chunk = bytes.split_off(..(share.end - share.start) as usize).expect("the shares add up");
            os::write_at(&uploads.waiting_room, place + share.start, chunk).map_err(in_waiting_room)?;
            // Records grow forwards and their table backwards.
            match part.written.iter_mut().find(|range| range.start <= share.end && share.start <= range.end) {
                Some(range) => *range = range.start.min(share.start)..range.end.max(share.end),
                None => part.written.push(share),
            }
        }
        Ok(())
    }

    fn settle(&mut self, range: Range<u64>) -> io::Result<()> {
        for (number, share) in shares(range) {
            let part = self.part(number)?;
            part.settled += share.end - share.start;
            if part.settled == PART && number > 0 {
                self.send(number, PART)?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, length: u64) -> io::Result<()> {
        for (number, share) in shares(PART..length.max(PART)) {
            if !self.sent.contains_key(&number) {
                self.send(number, share.end)?;
            }
        }
        // The header goes up last, so not even a tool that completes stray uploads can make a file with holes.
        self.wait(0)?;
        self.send(0, length.min(PART))?;
        self.wait(0)?;
        if let Some(upload) = lock(&self.uploads.begun).get_mut(&self.staged) {
            upload.parts = self.sent.values().flatten().cloned().collect();
            upload.front = self.front;
            upload.length = length;
        }
        Ok(())
    }
}
