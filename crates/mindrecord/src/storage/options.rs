//! Settings for object stores, and the telling of URLs from paths.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

/// Settings for `s3://` URLs, which need the cargo feature `s3`. They take precedence over the `AWS_*` variables.
///
/// The usual names are `access_key_id`, `secret_access_key`, `session_token`, `region`, `endpoint`, `anonymous`,
/// `instance_credentials`, `cache_dir` and `cache_size`. Names are checked when a URL is opened, and `Debug` shows
/// no values.
///
/// ```
/// let mut options = mindrecord::ReadOptions::default();
/// options.storage = [("region", "eu-west-1"), ("anonymous", "true")].into_iter().collect();
/// ```
#[derive(Clone, Default)]
pub struct StorageOptions(pub(super) BTreeMap<String, String>);

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for StorageOptions {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl fmt::Debug for StorageOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StorageOptions").field(&self.0.keys()).finish()
    }
}

/// The scheme of a URL, and what follows its `://`. One letter would be a drive of Windows.
pub(crate) fn split_url(path: &Path) -> Option<(&str, &str)> {
    let (scheme, rest) = path.to_str()?.split_once("://")?;
    (scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric())).then_some((scheme, rest))
}

/// Whether `path` is a URL such as `s3://bucket/name`, and so names no local file.
pub fn is_url(path: impl AsRef<Path>) -> bool {
    split_url(path.as_ref()).is_some()
}
