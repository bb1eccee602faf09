//! The requests that turn an upload into an object, and that undo either.

use std::io::{self, ErrorKind};

use object_store::multipart::{MultipartStore, PartId};
use object_store::{GetOptions, ObjectStoreExt, PutPayload};

use super::amend::Amendment;
use super::download::get;
use super::key;
use super::session::Client;
use super::upload::Upload;
use crate::storage::optional;

/// The server copies an object in parts of this size, side by side.
const COPIED_PART: u64 = 256 << 20;

/// What a completion may replace.
#[derive(Clone)]
pub(super) enum Replaces {
    Nothing,
    /// The object with this ETag.
    Only(String),
    Anything,
}

/// Makes an object of an upload. A store that has no conditional writes is asked without the condition.
pub(super) async fn complete(client: &Client, upload: &Upload, replaces: Replaces) -> io::Result<()> {
    let key = upload.key()?;
    let parts = || upload.parts.iter().map(|tag| PartId { content_id: tag.clone() }).collect();
    let attempt = || client.store.complete_multipart(&key, &upload.id, parts());
    let conditional = match replaces {
        Replaces::Nothing => client.amended(Amendment::Replacing(None), attempt).await,
        Replaces::Only(tag) => client.amended(Amendment::Replacing(Some(tag)), attempt).await,
        Replaces::Anything => Err(ErrorKind::Unsupported.into()),
    };
    let answer = match conditional {
        Err(error) if error.kind() == ErrorKind::Unsupported => client.request(attempt).await.map(drop),
        answer => answer.map(drop),
    };
    // The answer can be wrong either way: a server may report success too early, and a try whose answer was lost has
    // used the upload up.
    let is_refused =
        |error: &io::Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle);
    if answer.as_ref().is_err_and(|error| !is_refused(error)) {
        return answer;
    }
    match (has_arrived(client, upload).await, answer) {
        (Ok(true), _) => Ok(()),
        // Keys that may only write have to take the server's word.
        (Err(error), Ok(())) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        (Err(error), Ok(())) => Err(error),
        (Ok(false), Ok(())) => Err(io::Error::other(format!(
            "the server reported that it had stored {key}, but that is missing or not what was sent; write it again"
        ))),
        (_, Err(error)) => Err(io::Error::new(
            error.kind(),
            format!("{key} was not stored, because another writer has taken its place or its upload has expired"),
        )),
    }
}

/// Whether the object at an upload's key is the one that it makes.
pub(super) async fn has_arrived(client: &Client, upload: &Upload) -> io::Result<bool> {
    let (length, checksum) = upload.front;
    match get(client, &upload.key()?, GetOptions::new().with_range(Some(0..length))).await {
        Ok((about, front)) => Ok(about.size == upload.length && crc_fast::crc64_nvme(&front) == checksum),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Has the server fill `target`, which has no parts yet, with the object that `source` has made. Returns the parts' tags.
pub(super) async fn copy_parts(client: &Client, source: &Upload, target: &Upload) -> io::Result<Vec<String>> {
    let key = &target.key()?;
    let copy = |(number, start): (usize, u64)| async move {
        let range = start..source.length.min(start + COPIED_PART);
        let amendment = Amendment::CopyPart { source: format!("{}/{}", client.settings.bucket, source.key), range };
        let put = || client.store.put_part(key, &target.id, number, PutPayload::new());
        client.amended(amendment, put).await.map(|part| part.content_id)
    };
    let copies: Vec<_> = (0..source.length).step_by(COPIED_PART as usize).enumerate().map(copy).collect();
    futures_util::future::try_join_all(copies).await
}

/// After this the upload can never become an object, unless it is one already.
pub(super) async fn abort(client: &Client, upload: &Upload) -> io::Result<()> {
    let key = upload.key()?;
    optional(client.request(|| client.store.abort_multipart(&key, &upload.id)).await).map(drop)
}

pub(super) async fn delete(client: &Client, text: &str) -> io::Result<()> {
    let key = key(text)?;
    optional(client.request(|| client.store.delete(&key)).await).map(drop)
}
