//! S3 and the stores that speak its protocol, through the `object_store` crate.

mod amend;
mod cache;
mod claims;
mod download;
mod failure;
mod keys;
mod listing;
mod process;
mod profile;
mod publish;
mod session;
mod settings;
mod transaction;
mod transport;
mod upload;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use download::{Object, read_all};
use listing::{KeyListing, ListedKey};
use object_store::path::Path as Key;
use session::Bucket;
use settings::Settings;
use transaction::NewObjects;

use super::{Folder, Input, Intent, PendingCommit, StorageOptions, Transaction, io_error};
use crate::{Error, Result};

/// The keys of a bucket that start alike, as a folder.
#[derive(Clone)]
pub(super) struct Prefix {
    bucket: Arc<Bucket>,
    /// Empty, or with a slash at its end.
    start: String,
}

fn key(text: &str) -> io::Result<Key> {
    let reason = "a key cannot have //, a control character, or . or .. as a segment; rename the object";
    Key::parse(text).map_err(|_| io::Error::new(io::ErrorKind::InvalidFilename, reason))
}

impl Prefix {
    /// `place` is what follows `s3://` in `url`.
    pub fn new(url: &Path, place: &str, options: &StorageOptions) -> Result<Self> {
        // On Windows, joining a name to a URL's path puts a backslash between them.
        let place = &place.replace(std::path::MAIN_SEPARATOR, "/");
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

    /// `folder` ends in a slash.
    fn within(&self, folder: &str) -> Self {
        Self { start: self.key(folder), ..self.clone() }
    }

    fn listing(&self, stem: &str) -> io::Result<KeyListing> {
        let start = self.key(stem);
        self.bucket.run(|client| async move { listing::list(&client, &start).await })
    }

    /// No name is left of the empty object that consoles make for a folder, nor of a doubled slash.
    fn name(&self, key: &str) -> Option<String> {
        let name = key.strip_prefix(&self.start)?.trim_end_matches('/');
        (!name.is_empty()).then(|| name.to_owned())
    }

    /// The objects whose names start with `stem`, by name.
    fn objects(&self, stem: &str) -> io::Result<BTreeMap<String, ListedKey>> {
        Ok(self.listing(stem)?.objects.into_iter().filter_map(|(key, entry)| Some((self.name(&key)?, entry))).collect())
    }

    fn folders(&self) -> io::Result<Vec<String>> {
        Ok(self.listing("")?.folders.iter().filter_map(|key| self.name(key)).collect())
    }

    fn delete(&self, keys: Vec<String>) -> io::Result<()> {
        self.bucket
            .start_each(keys, |client, key| async move { publish::delete(&client, &key).await })?
            .wait()
            .map(drop)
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
        Ok(self.objects(stem)?.into_keys().collect())
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn pending_commits(&self, base: &str) -> io::Result<Vec<PendingCommit>> {
        let claims = claims::find(self, base)?.into_iter().map(|found| found.claim).filter(|claim| claim.base == base);
        Ok(claims.map(|claim| PendingCommit { files: claim.names().cloned().collect(), id: claim.commit }).collect())
    }

    fn pending_index(&self, name: &str, commit: &str) -> io::Result<Option<Arc<dyn Input>>> {
        let temporary = self.within(&claims::temporary_folder(name, commit));
        let mut indexes = temporary.objects(name)?.into_keys().filter(|name| crate::names::is_index_name(name));
        indexes.next().map_or(Ok(None), |index| super::optional(temporary.open(&index)))
    }

    fn begin(&self, intent: &Intent<'_>) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(NewObjects::begin(self, intent).map_err(io_error(self.path(intent.base)))?))
    }

    /// A commit that is not decided may be a live writer's, and is left to the next one.
    fn recover(&self, base: &str) -> Result<bool> {
        let recover = || {
            let mut has_finished = false;
            for found in claims::find(self, base)? {
                if !found.is_deleting
                    && found.claim.files.len() == 2
                    && found.claim.files[0].0 == base
                    && found.claim.is_decided(self)?
                {
                    found.claim.settle(self)?;
                    found.claim.remove(self)?;
                    has_finished = true;
                }
            }
            Ok(has_finished)
        };
        recover().map_err(io_error(self.path(base)))
    }

    fn join(&self, base: &str, tokens: &[String], _durable: bool) -> io::Result<Box<dyn Transaction>> {
        Ok(Box::new(NewObjects::join(self, base, tokens)?))
    }
}

/// The folders that match `place`, which is what follows `s3://` in `url` and may have patterns in it.
pub(super) fn glob(url: &Path, place: &str, options: &StorageOptions) -> Result<Vec<PathBuf>> {
    let mut segments = place.split('/').filter(|segment| !segment.is_empty());
    let mut found = vec![Prefix::new(url, segments.next().unwrap_or_default(), options)?];
    for segment in segments {
        let pattern = glob::Pattern::new(segment).ok().filter(|_| glob::Pattern::escape(segment) != segment);
        for parent in std::mem::take(&mut found) {
            let mut names = vec![segment.to_owned()];
            if let Some(pattern) = &pattern {
                names = parent.folders().map_err(io_error(parent.path("")))?;
                names.retain(|name| name == segment || (pattern.matches(name) && !name.starts_with('.')));
                names.retain(|name| key(name).is_ok());
            }
            found.extend(names.iter().map(|name| parent.within(&format!("{name}/"))));
        }
    }
    Ok(found.iter().map(|prefix| prefix.path("")).collect())
}
