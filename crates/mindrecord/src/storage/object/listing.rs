//! The keys under a prefix: all of them, or an error.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::SystemTime;

use object_store::list::{PaginatedListOptions, PaginatedListStore};
use serde::Deserialize;

use super::amend::Amendment;
use super::session::Client;
use super::transport::{RawListing, root_element};

/// Whole keys. Those of folders end in a slash.
#[derive(Default)]
pub(super) struct KeyListing {
    pub objects: BTreeMap<String, ListedKey>,
    pub folders: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ListingPage {
    contents: Vec<ListedKey>,
    common_prefixes: Vec<ListedKey>,
    is_truncated: bool,
    next_continuation_token: String,
    next_marker: String,
}

#[derive(Deserialize)]
pub(super) struct ListedKey {
    #[serde(rename = "Key", alias = "Prefix")]
    key: String,
    #[serde(rename = "ETag")]
    pub tag: Option<String>,
    #[serde(rename = "LastModified")]
    modified: Option<String>,
}

impl ListedKey {
    pub fn modified(&self) -> Option<SystemTime> {
        humantime::parse_rfc3339(self.modified.as_ref()?).ok()
    }
}

fn parse(text: &[u8]) -> io::Result<ListingPage> {
    let page = match root_element(text) {
        Some(root) if root.starts_with(b"ListBucket") => quick_xml::de::from_reader(text).ok(),
        _ => None,
    };
    page.ok_or_else(|| io::Error::other("the listing is not that of an S3 server; check the endpoint"))
}

/// What starts with `start`, down to the next slash.
pub(super) async fn list(client: &Client, start: &str) -> io::Result<KeyListing> {
    let mut options = PaginatedListOptions { delimiter: Some("/".into()), ..PaginatedListOptions::default() };
    options.extensions.insert(RawListing::default());
    let mut all = KeyListing::default();
    loop {
        let attempt = || client.store.list_paginated(Some(start), options.clone());
        let answer = match &options.offset {
            Some(last) => client.amended(Amendment::Marker(last.clone()), attempt).await?,
            None => client.request(attempt).await?,
        };
        let page = parse(&answer.result.extensions.get::<RawListing>().cloned().unwrap_or_default().0)?;
        all.objects.extend(page.contents.into_iter().map(|entry| (entry.key.clone(), entry)));
        all.folders.extend(page.common_prefixes.into_iter().map(|entry| entry.key));
        let next = match page.next_continuation_token {
            token if !token.is_empty() => (Some(token), None),
            // Some servers give no token. Keys come in order, so the rest are those after the last. It is sent both as
            // `start-after` and as `marker`, since such a server heeds only one of them.
            _ if page.is_truncated && !page.next_marker.is_empty() => (None, Some(page.next_marker)),
            _ if page.is_truncated => (None, all.objects.keys().next_back().max(all.folders.last()).cloned()),
            _ => return Ok(all),
        };
        if (&next.0, &next.1) == (&options.page_token, &options.offset) {
            return Err(io::Error::other(format!(
                "the server cuts its listing off after {} keys, and does not give the rest; name one shard of the \
                 dataset, or list its files",
                all.objects.len() + all.folders.len()
            )));
        }
        (options.page_token, options.offset) = next;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_taken_as_they_are_and_in_any_order() {
        let text = "<?xml version='1.0'?><ListBucketResult><Contents><Key>a&#x1;&amp; </Key><Size>1</Size></Contents>\
            <CommonPrefixes><Prefix>b//</Prefix></CommonPrefixes><Contents><Key>c</Key></Contents>\
            <NextContinuationToken/><IsTruncated>true</IsTruncated></ListBucketResult>";
        let page = parse(text.as_bytes()).unwrap();
        let keys: Vec<_> = page.contents.iter().chain(&page.common_prefixes).map(|entry| &entry.key).collect();
        assert_eq!(keys, ["a\u{1}& ", "c", "b//"]);
        assert!(page.is_truncated && parse(b"<html></html>").is_err());
    }
}
