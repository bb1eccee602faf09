//! A new dataset in a bucket. Its files are uploads that nobody sees, until the commit completes them, shard 0 last.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use object_store::multipart::{MultipartStore, PartId};
use object_store::{GetOptions, ObjectStoreExt};

use super::download::get;
use super::session::Client;
use super::upload::{Upload, Uploader, Uploads};
use super::{Prefix, key, lock};
use crate::storage::{Changes, Folder, Input, Output, Transaction, io_error, optional, random_id};
use crate::{Result, check_interrupt, names};

/// How long tidying up may take: in all, and once the user has asked to stop.
const TIDY_TIME: Duration = Duration::from_secs(10);
const HURRIED_TIDY_TIME: Duration = Duration::from_millis(700);

pub(super) struct NewObjects {
    prefix: Prefix,
    base: String,
    /// An upload's key is fixed when it begins. Files whose names are not known by then go here, and are copied.
    detour: Option<String>,
    uploads: Arc<Uploads>,
    /// Objects that must go unless the commit is carried through, and those that must go in any case.
    provisional: Arc<Mutex<Vec<String>>>,
    litter: Vec<String>,
    /// A forked child or a delegate must leave the uploads alone.
    process: u32,
    is_delegate: bool,
}

fn unsupported() -> io::Error {
    io::Error::new(ErrorKind::Unsupported, "an object cannot be changed, or read before it is whole")
}

impl NewObjects {
    pub fn begin(prefix: &Prefix, base: &str, names: &[String]) -> io::Result<Self> {
        let names_are_final = names::shard_names(base, names.len()) == names;
        Ok(Self {
            detour: (!names_are_final).then(random_id).transpose()?.map(|id| format!(".{base}.staging/{id}/")),
            prefix: prefix.clone(),
            base: base.into(),
            uploads: Arc::new(Uploads::new(prefix.bucket.clone())?),
            provisional: Arc::default(),
            litter: Vec::new(),
            process: std::process::id(),
            is_delegate: false,
        })
    }

    /// Goes on with the uploads that another process began. A second attempt sends its parts over the first's.
    pub fn join(prefix: &Prefix, base: &str, tokens: &[String]) -> io::Result<Self> {
        let mut joined = Self::begin(prefix, base, &[base.into()])?;
        joined.is_delegate = true;
        tokens.iter().try_for_each(|token| joined.take_over(token).map(drop))?;
        Ok(joined)
    }

    fn token(&self, staged: &str) -> io::Result<String> {
        Ok(serde_json::to_string(&(staged, lock(&self.uploads.begun).get(staged).ok_or_else(unsupported)?))?)
    }

    fn delete(&self, keys: Vec<String>) -> io::Result<()> {
        self.prefix
            .bucket
            .start_each(keys, |client, text| async move { delete(&client, &text).await })?
            .wait()
            .map(drop)
    }

    /// Makes objects of staged files, all at once.
    fn publish(&self, moves: &[(String, String)]) -> io::Result<()> {
        let find = |(staged, name): &(String, String)| {
            let upload = lock(&self.uploads.begun).get(staged).filter(|upload| !upload.parts.is_empty()).cloned();
            Ok((upload.ok_or_else(|| io::Error::other(format!("{name} was never finished")))?, self.prefix.key(name)))
        };
        let (files, provisional) = (moves.iter().map(find).collect::<io::Result<_>>()?, self.provisional.clone());
        let publish = move |client: Arc<Client>, (upload, target): (Upload, String)| {
            let provisional = provisional.clone();
            async move {
                complete(&client, &upload).await?;
                if upload.key != target {
                    let (from, to) = (upload.key()?, key(&target)?);
                    let answer = client.request(|| client.store.copy(&from, &to)).await;
                    confirm(&client, &upload, &target, answer).await?;
                }
                lock(&provisional).push(target);
                Ok(())
            }
        };
        self.prefix.bucket.start_each(files, publish)?.wait()?;
        moves.iter().for_each(|(staged, _)| drop(lock(&self.uploads.begun).remove(staged)));
        Ok(())
    }

    fn carry_out(&mut self, mut moves: Vec<(String, String)>) -> io::Result<()> {
        if self.detour.is_some() {
            self.litter = lock(&self.uploads.begun).values().map(|upload| upload.key.clone()).collect();
        }
        let first = moves.iter().position(|(_, name)| !names::is_index_name(name)).ok_or_else(unsupported)?;
        let first = [moves.remove(first)];
        let name = &first[0].1;
        let (before, after) = match optional(self.prefix.open(name))? {
            // MindSpore reads no data file without its index, so it never pairs the old with the new.
            Some(_) if moves.len() == 1 => {
                self.delete(vec![self.prefix.key(&names::index_name(name))]).map(|()| (&[][..], &moves[..]))?
            }
            Some(_) => {
                return Err(io::Error::new(
                    ErrorKind::AlreadyExists,
                    "another writer has committed a dataset of this name",
                ));
            }
            None => (&moves[..], &[][..]),
        };
        self.publish(before)?;
        // From here on the dataset may be whole, even if no answer says so.
        self.provisional = Arc::default();
        let outcome = self.publish(&first).and_then(|()| self.publish(after));
        self.provisional = Arc::default();
        outcome
    }
}

async fn complete(client: &Client, upload: &Upload) -> io::Result<()> {
    let (key, parts) = (upload.key()?, || upload.parts.iter().map(|tag| PartId { content_id: tag.clone() }).collect());
    let answer = client.request(|| client.store.complete_multipart(&key, &upload.id, parts())).await;
    confirm(client, upload, &upload.key, answer.map(drop)).await
}

/// Looks whether `upload` has arrived at `target`. The server's `answer` can be wrong either way: it may report
/// success too early, and a try whose answer was lost has used the upload up.
async fn confirm(client: &Client, upload: &Upload, target: &str, answer: io::Result<()>) -> io::Result<()> {
    if answer.as_ref().is_err_and(|error| error.kind() != ErrorKind::NotFound) {
        return answer;
    }
    match get(client, &key(target)?, GetOptions::new().with_range(Some(0..upload.front.0))).await {
        Ok((about, front)) if (about.size, crc_fast::crc64_nvme(&front)) == (upload.length, upload.front.1) => Ok(()),
        // Keys that may only write have to take the server's word.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => answer,
        Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => answer.and(Err(error)),
        _ => answer.and(Err(io::Error::other(format!(
            "the server reported that it had stored {target}, but that is missing or not what was sent; write it again"
        )))),
    }
}

async fn delete(client: &Client, text: &str) -> io::Result<()> {
    let key = key(text)?;
    optional(client.request(|| client.store.delete(&key)).await).map(drop)
}

impl Transaction for NewObjects {
    fn create(&mut self, staged: &str) -> io::Result<Box<dyn Output>> {
        let key = self.prefix.key(&format!("{}{staged}", self.detour.as_deref().unwrap_or_default()));
        Ok(Box::new(Uploader::new(self.uploads.clone(), staged, key)))
    }

    fn open(&self, _: &str) -> io::Result<Arc<dyn Input>> {
        Err(unsupported())
    }

    fn link(&mut self, _: &Path, _: &str) -> bool {
        false
    }

    fn extend(&mut self, _: &str) -> io::Result<Box<dyn Output>> {
        Err(unsupported())
    }

    fn commit(mut self: Box<Self>, changes: Changes) -> Result<()> {
        let outcome = match changes.headers.is_empty() && changes.removals.is_empty() {
            true => self.carry_out(changes.moves),
            false => Err(unsupported()),
        };
        outcome.map_err(io_error(self.prefix.path(&self.base)))
    }

    /// The uploads begin here, so that this process can abort them whatever becomes of the others.
    fn delegate(&mut self, names: &[String]) -> io::Result<Vec<String>> {
        self.uploads.begin(names.iter().map(|name| (name.clone(), self.prefix.key(name))).collect())?;
        names.iter().map(|name| self.token(name)).collect()
    }

    fn hand_over(&mut self, staged: &str) -> io::Result<String> {
        self.token(staged)
    }

    fn take_over(&mut self, token: &str) -> io::Result<String> {
        let (staged, upload): (String, Upload) = serde_json::from_str(token)?;
        lock(&self.uploads.begun).insert(staged.clone(), upload);
        Ok(staged)
    }
}

impl Drop for NewObjects {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            return;
        }
        let (start, allowed) = (Instant::now(), || check_interrupt().map_or(HURRIED_TIDY_TIME, |()| TIDY_TIME));
        self.uploads.let_requests_end(|| start.elapsed() < allowed() / 2);
        if self.is_delegate {
            return;
        }
        let uploads =
            std::mem::take(&mut *lock(&self.uploads.begun)).into_values().map(|upload| (upload.key, Some(upload.id)));
        let objects = std::mem::take(&mut *lock(&self.provisional)).into_iter().chain(std::mem::take(&mut self.litter));
        let tidy = |client: Arc<Client>, (text, upload): (String, Option<String>)| async move {
            // What cannot be tidied does not look like a dataset, and the rest should still go.
            let key = key(&text)?;
            let _ = match upload {
                Some(id) => client.request(|| client.store.abort_multipart(&key, &id)).await,
                None => delete(&client, &text).await,
            };
            Ok(())
        };
        let patient = || match start.elapsed() < allowed() {
            true => Ok(()),
            false => Err(ErrorKind::TimedOut.into()),
        };
        let work = uploads.chain(objects.map(|key| (key, None))).collect();
        let _ = self.prefix.bucket.start_each(work, tidy).and_then(|pending| pending.wait_while(patient));
    }
}
