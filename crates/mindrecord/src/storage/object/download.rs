//! Reading one version of an object, many ranges at a time.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::client::{HttpError, HttpErrorKind};
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};

use super::cache::Mirror;
use super::failure::replaced;
use super::session::{Bucket, Client};
use crate::storage::{Input, Medium, REMOTE_FIRST_READ, Request};

/// The headers of a request and its answer take about this much, so a smaller gap is cheaper to read than to skip.
const GAP: u64 = 1 << 10;
/// A gap is read too if it is this many times shorter than the ranges beside it, such as the unused end of a page.
const GAP_SHARE: u64 = 16;
/// One connection is far slower than several, so long ranges are cut.
const CHUNK: u64 = 4 << 20;

pub(crate) struct Object {
    bucket: Arc<Bucket>,
    about: Arc<ObjectMeta>,
    /// The first bytes, which came with the answer that gave the length.
    front: Vec<u8>,
}

/// Some bytes of an object, as far as it has them, and what it is now.
pub(super) async fn get(client: &Client, key: &Key, options: GetOptions) -> io::Result<(ObjectMeta, Vec<u8>)> {
    get_in_pieces(client, key, options).await.map(|(about, pieces)| (about, pieces.concat()))
}

/// As [`get`], in the pieces in which the bytes came.
async fn get_in_pieces(client: &Client, key: &Key, options: GetOptions) -> io::Result<(ObjectMeta, Vec<Bytes>)> {
    let attempt = || async {
        let answer = client.store.get_opts(key, options.clone()).await?;
        let about = answer.meta.clone();
        let length = answer.range.end - answer.range.start;
        let pieces: Vec<Bytes> = answer.into_stream().try_collect().await?;
        if pieces.iter().map(|piece| piece.len() as u64).sum::<u64>() == length {
            return Ok((about, pieces));
        }
        let source = HttpError::new(HttpErrorKind::Interrupted, io::Error::other("the answer ended early"));
        Err(object_store::Error::Generic { store: "S3", source: source.into() })
    };
    client.request(attempt).await
}

impl Object {
    pub(super) fn open(bucket: &Arc<Bucket>, key: Key) -> io::Result<Self> {
        let (about, front) = bucket.run(|client| async move {
            match get(&client, &key, GetOptions::new().with_range(Some(0..REMOTE_FIRST_READ))).await {
                // An empty object has no first byte.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    Ok((client.request(|| client.store.head(&key)).await?, Vec::new()))
                }
                other => other,
            }
        })?;
        let object = Self { bucket: bucket.clone(), about: Arc::new(about), front };
        // That marks it as in use, so that the cache does not give its room to another.
        object.mirror()?;
        Ok(object)
    }

    /// What the cache has of this version. Without an ETag, versions cannot be told apart well enough to keep.
    fn mirror(&self) -> io::Result<Option<Mirror<'_>>> {
        let ObjectMeta { location, size, e_tag, last_modified, .. } = &*self.about;
        let (Some(cache), Some(e_tag)) = (&self.bucket.session()?.cache, e_tag) else { return Ok(None) };
        let server = self.bucket.settings.server();
        let bucket = &self.bucket.settings.bucket;
        Ok(Some(cache.mirror(&format!("{server}\n{bucket}\n{location}\n{last_modified}\n{e_tag}"), *size)))
    }

    async fn fetch(about: &ObjectMeta, client: &Client, range: Range<u64>) -> io::Result<Vec<Bytes>> {
        let options = GetOptions::new().with_range(Some(range)).with_if_match(about.e_tag.clone());
        match get_in_pieces(client, &about.location, options).await {
            // Not every server heeds the condition.
            Ok((now, bytes)) if (&now.e_tag, now.size) == (&about.e_tag, about.size) => Ok(bytes),
            Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => Err(error),
            _ => Err(replaced()),
        }
    }
}

impl Input for Object {
    fn len(&self) -> u64 {
        self.about.size
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        read_all(&mut [Request { input: self, position, buffer }]).map_err(|(_, error)| error)
    }

    fn read_if_ready(&self, position: u64, buffer: &mut [u8]) -> io::Result<bool> {
        if position + buffer.len() as u64 > self.len() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let known = self.front.get(position as usize..position as usize + buffer.len());
        Ok(known.map(|known| buffer.copy_from_slice(known)).is_some() || buffer.is_empty())
    }

    fn medium(&self) -> Medium {
        Medium::Network
    }

    fn stamp(&self) -> u64 {
        let ObjectMeta { size, e_tag, last_modified, .. } = &*self.about;
        crc_fast::crc64_nvme(
            format!("{size} {}", e_tag.clone().unwrap_or_else(|| last_modified.to_string())).as_bytes(),
        )
    }

    fn object(&self) -> Option<&Object> {
        Some(self)
    }
}

/// The requests to one object, by their numbers and in the order of their positions.
struct Wanted<'a> {
    numbers: Vec<usize>,
    longest: u64,
    mirror: Option<Mirror<'a>>,
}

impl Wanted<'_> {
    /// Gives every request its share of `bytes`, which lie at `start`.
    fn deliver(&self, requests: &mut [Request<'_>], start: u64, bytes: &[u8]) {
        let end = start + bytes.len() as u64;
        let first = self.numbers.partition_point(|&number| requests[number].position + self.longest <= start);
        for &number in &self.numbers[first..] {
            let Request { position, buffer, .. } = &mut requests[number];
            let from = start.max(*position);
            let to = end.min(*position + buffer.len() as u64);
            if *position >= end {
                break;
            } else if from < to {
                buffer[(from - *position) as usize..(to - *position) as usize]
                    .copy_from_slice(&bytes[(from - start) as usize..(to - start) as usize]);
            }
        }
    }

    /// Serves what the cache has, and returns the ranges to fetch.
    fn plan(&mut self, requests: &mut [Request<'_>]) -> Vec<Range<u64>> {
        let lacking = self.numbers.iter().map(|&number| {
            let Request { position, buffer, .. } = &mut requests[number];
            self.mirror
                .as_ref()
                .map_or(*position..*position + buffer.len() as u64, |mirror| mirror.read(*position, buffer))
        });
        let mut lacking: Vec<_> = lacking.filter(|range| !range.is_empty()).collect();
        let longest = lacking.iter().map(|range| range.end - range.start).max();
        self.mirror = self.mirror.take().filter(|mirror| longest.is_some_and(|bytes| mirror.admits(bytes.min(CHUNK))));
        if let Some(mirror) = &self.mirror {
            lacking.iter_mut().for_each(|range| *range = mirror.widened(range.clone()));
        }
        lacking.sort_unstable_by_key(|range| range.start);
        merge(lacking.into_iter())
    }
}

/// Joins ranges that are near each other, and cuts long ones. They come in the order of their starts.
fn merge(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut joined: Vec<Range<u64>> = Vec::new();
    let mut length_before = 0;
    for range in ranges {
        let length = range.end - range.start;
        let gap = GAP.max((std::mem::replace(&mut length_before, length) + length) / GAP_SHARE);
        match joined.last_mut() {
            Some(last) if range.start <= last.end + gap => last.end = last.end.max(range.end),
            _ => joined.push(range),
        }
    }
    let chunks =
        |range: Range<u64>| range.clone().step_by(CHUNK as usize).map(move |start| start..range.end.min(start + CHUNK));
    joined.into_iter().flat_map(chunks).collect()
}

/// Serves those of the requests that are to objects, all at once. An error comes with the number of its request.
pub(crate) fn read_all(requests: &mut [Request<'_>]) -> Result<(), (usize, io::Error)> {
    let mut waiting = Vec::new();
    for (number, Request { input, position, buffer }) in requests.iter_mut().enumerate() {
        if let Some(object) = input.object()
            && !object.read_if_ready(*position, buffer).map_err(|error| (number, error))?
        {
            waiting.push((object, *position, number, buffer.len() as u64));
        }
    }
    waiting.sort_by_key(|&(object, position, ..)| (std::ptr::from_ref(object), position));

    // Every object's work is started before any is waited for.
    let mut started = Vec::new();
    for of_object in waiting.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
        let (object, _, first, _) = of_object[0];
        let failed = |error| (first, error);
        let mut wanted = Wanted {
            numbers: of_object.iter().map(|request| request.2).collect(),
            longest: of_object.iter().map(|request| request.3).max().unwrap_or(0),
            mirror: object.mirror().map_err(failed)?,
        };
        let ranges = wanted.plan(requests);
        // Its file is not held open meanwhile, since a batch may touch a thousand objects.
        let keeps = wanted.mirror.take().is_some();
        let about = object.about.clone();
        let fetch = move |client: Arc<Client>, range: Range<u64>| {
            let about = about.clone();
            async move { Ok((range.start, Object::fetch(&about, &client, range).await?)) }
        };
        if !ranges.is_empty() {
            started.push((object, wanted, keeps, object.bucket.start_each(ranges, fetch).map_err(failed)?));
        }
    }
    for (object, wanted, keeps, pending) in started {
        let failed = |error| (wanted.numbers[0], error);
        let answers = pending.wait().map_err(failed)?;
        let mut mirror = if keeps { object.mirror().map_err(failed)? } else { None };
        for (start, pieces) in answers {
            let mut position = start;
            for piece in &pieces {
                wanted.deliver(requests, position, piece);
                position += piece.len() as u64;
            }
            // A cache that cannot be written causes only misses.
            mirror.as_mut().map(|mirror| mirror.keep(start, &pieces.concat()));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_ranges_are_joined_and_long_ones_cut() {
        let far = CHUNK;
        let merged = merge([0..100, 10..20, 100 + GAP..200 + GAP, far..far + CHUNK + 1].into_iter());
        assert_eq!(merged, [0..200 + GAP, far..far + CHUNK, far + CHUNK..far + CHUNK + 1]);
    }
}
