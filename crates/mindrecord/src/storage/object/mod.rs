//! S3 and the stores that speak its protocol, through the `object_store` crate.

mod cache;
mod download;
mod failure;
mod keys;
mod listing;
mod process;
mod profile;
mod session;
mod settings;
mod transaction;
mod transport;
mod upload;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) use download::{Object, read_all};
use object_store::path::Path as Key;
use session::Bucket;
use settings::Settings;
use transaction::NewObjects;

use super::{Folder, Input, StorageOptions, Transaction, io_error};
use crate::{Error, Result};

/// The keys of a bucket that start alike, as a folder.
#[derive(Clone)]
pub(super) struct Prefix {
    bucket: Arc<Bucket>,
    /// Empty, or with a slash at its end.
    start: String,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn key(text: &str) -> io::Result<Key> {
    let reason = "a key cannot have //, a control character, or . or .. as a part; rename the object";
    Key::parse(text).map_err(|_| io::Error::new(io::ErrorKind::InvalidFilename, reason))
}

impl Prefix {
    /// `place` is what follows `s3://` in `url`.
    pub fn new(url: &Path, place: &str, options: &StorageOptions) -> Result<Self> {
        let (bucket, start) = place.split_once('/').unwrap_or((place, ""));
        if bucket.is_empty() || !bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte)) {
            // It is not quoted, since it may be `key:secret@bucket`.
            let reason =
                "s3:// must be followed by the name of a bucket; credentials and endpoint go in the storage options";
            return Err(Error::Usage(reason.into()));
        }
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let settings = Settings::new(bucket, options, variables)
            .map_err(|reason| Error::Usage(format!("{}: {reason}", url.display())))?;
        let start = start.trim_end_matches('/');
        key(&format!("{bucket}/{start}")).map_err(io_error(url))?;
        Ok(Self {
            bucket: Arc::new(Bucket::new(settings)),
            start: if start.is_empty() { String::new() } else { format!("{start}/") },
        })
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.start)
    }

    /// The names of the objects and of the folders that start with `stem`.
    fn entries(&self, stem: &str) -> io::Result<[Vec<String>; 2]> {
        let start = self.key(stem);
        let found = self.bucket.run(|client| async move { listing::list(&client, &start).await })?;
        // No name is left of the empty object that consoles make for a folder, nor of a doubled slash.
        let name = |key: &String| {
            let name = key.strip_prefix(&self.start)?.trim_end_matches('/');
            (!name.is_empty()).then(|| name.to_owned())
        };
        Ok([found.objects, found.folders].map(|keys| keys.iter().filter_map(name).collect()))
    }
}

impl Folder for Prefix {
    fn path(&self, name: &str) -> PathBuf {
        format!("s3://{}/{}", self.bucket.settings.bucket, self.key(name)).into()
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn Input>> {
        Ok(Arc::new(Object::open(&self.bucket, key(&self.key(name))?)?))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.list_from("")
    }

    fn list_from(&self, stem: &str) -> io::Result<Vec<String>> {
        self.entries(stem).map(|[files, _]| files)
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn begin(&self, base: &str, names: &[String], _durable: bool) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(NewObjects::begin(self, base, names).map_err(io_error(self.path(base)))?))
    }

    fn join(&self, base: &str, tokens: &[String], _durable: bool) -> io::Result<Box<dyn Transaction>> {
        Ok(Box::new(NewObjects::join(self, base, tokens)?))
    }
}

/// The folders that match `place`, which is what follows `s3://` in `url` and may have patterns in it.
pub(super) fn glob(url: &Path, place: &str, options: &StorageOptions) -> Result<Vec<PathBuf>> {
    let mut parts = place.split('/').filter(|part| !part.is_empty());
    let mut found = vec![Prefix::new(url, parts.next().unwrap_or_default(), options)?];
    for part in parts {
        let pattern = glob::Pattern::new(part).ok().filter(|_| glob::Pattern::escape(part) != part);
        for parent in std::mem::take(&mut found) {
            let mut names = vec![part.to_owned()];
            if let Some(pattern) = &pattern {
                [_, names] = parent.entries("").map_err(io_error(parent.path("")))?;
                names.retain(|name| name == part || (pattern.matches(name) && !name.starts_with('.')));
                names.retain(|name| key(name).is_ok());
            }
            found.extend(names.iter().map(|name| Prefix { start: parent.key(name) + "/", ..parent.clone() }));
        }
    }
    Ok(found.iter().map(|prefix| prefix.path("")).collect())
}
