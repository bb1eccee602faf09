//! Keys that are fetched again when they are about to expire, or are refused.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use object_store::client::HttpClient;
use tokio::sync::Mutex;

use super::profile::{Http, Profile};

/// Keys are renewed this long before they expire, or at half their life if that is later.
const MARGIN: Duration = Duration::from_secs(300);
/// A source that fails, or gives keys that are nearly spent, is not asked again before this has passed.
const SHORTEST_USE: Duration = Duration::from_secs(1);
/// Long enough for a program that has its user confirm a login.
const FETCH_TIME: Duration = Duration::from_secs(120);

/// Where new keys come from.
pub(super) enum KeySource {
    /// The variables, which the program may have set anew.
    Variables,
    Profile(Profile, HttpClient),
}

/// Why there are no keys. It quotes none.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct NoKeys(String);

struct CurrentKeys {
    keys: Arc<AwsCredential>,
    fetched: Instant,
    /// By the wall clock, which also runs while the machine sleeps.
    renew_at: Option<SystemTime>,
    /// When the keys last changed.
    changed: Instant,
}

pub(super) struct Keys {
    source: KeySource,
    state: Mutex<KeyState>,
}

struct KeyState {
    current: Option<CurrentKeys>,
    /// The last failure is kept, so that the requests that waited for it do not each ask again.
    failure: Option<(Instant, String)>,
}

/// Whether a header can hold this. `object_store` panics at one that cannot.
pub(super) fn fits_a_header(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_graphic())
}

impl KeySource {
    async fn fetch(&self) -> Result<(AwsCredential, Option<SystemTime>), String> {
        let (keys, expiry) = match self {
            Self::Variables => {
                let get = |name| Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty());
                let pair = get("AWS_ACCESS_KEY_ID").zip(get("AWS_SECRET_ACCESS_KEY"));
                let (key_id, secret_key) = pair.ok_or("the variables hold no keys any more")?;
                (AwsCredential { key_id, secret_key, token: get("AWS_SESSION_TOKEN") }, None)
            }
            Self::Profile(profile, http) => {
                let found = tokio::time::timeout(FETCH_TIME, profile.keys(Http(http.clone()))).await;
                let found = found.map_err(|_| format!("the profile {:?} gave no keys in time", profile.name))??;
                let key_id = found.access_key_id;
                let secret_key = found.secret_access_key;
                let token = found.session_token;
                let token = token.filter(|token| !token.is_empty());
                (AwsCredential { key_id, secret_key, token }, found.expires_in.map(|time| time.as_system_time()))
            }
        };
        match fits_a_header(&keys.key_id) && keys.token.as_deref().is_none_or(fits_a_header) {
            true => Ok((keys, expiry)),
            false => Err("the key's id or the token has a space or another character that it cannot have".into()),
        }
    }
}

impl CurrentKeys {
    fn new(keys: AwsCredential, expiry: Option<SystemTime>, earlier: Option<&Self>) -> Self {
        let now = SystemTime::now();
        let fetched = Instant::now();
        let renew_at = expiry.map(|expiry| expiry - MARGIN.min(expiry.duration_since(now).unwrap_or_default() / 2));
        let changed = earlier.filter(|earlier| *earlier.keys == keys).map_or(fetched, |earlier| earlier.changed);
        Self { keys: Arc::new(keys), fetched, renew_at, changed }
    }

    fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= SystemTime::now()) && self.fetched.elapsed() >= SHORTEST_USE
    }
}

impl Keys {
    pub fn new(source: KeySource, first: Option<AwsCredential>) -> Self {
        Self {
            source,
            state: Mutex::new(KeyState {
                current: first.map(|keys| CurrentKeys::new(keys, None, None)),
                failure: None,
            }),
        }
    }

    /// The keys and when they last changed, fetched first if they are `stale`. If that fails, the old ones serve on.
    async fn get(&self, stale: impl Fn(&CurrentKeys) -> bool) -> Result<(Arc<AwsCredential>, Instant), NoKeys> {
        let KeyState { current, failure } = &mut *self.state.lock().await;
        if current.as_ref().is_none_or(stale) && failure.as_ref().is_none_or(|(at, _)| at.elapsed() >= SHORTEST_USE) {
            match self.source.fetch().await {
                Ok((keys, expiry)) => {
                    (*current, *failure) = (Some(CurrentKeys::new(keys, expiry, current.as_ref())), None)
                }
                Err(reason) => *failure = Some((Instant::now(), reason)),
            }
        }
        let reason = || NoKeys(failure.clone().map(|(_, reason)| reason).unwrap_or_default());
        current.as_ref().map(|current| (current.keys.clone(), current.changed)).ok_or_else(reason)
    }

    /// After a refusal of a request that began at `start`: whether there are other keys to try it with.
    pub async fn renew(&self, start: Instant) -> bool {
        let refused = Instant::now();
        let stale = |current: &CurrentKeys| current.changed <= start && current.fetched <= refused;
        self.get(stale).await.is_ok_and(|(_, changed)| changed > start)
    }

    /// Why the last renewal failed, if it did.
    pub async fn failure(&self) -> Option<String> {
        self.state.lock().await.failure.clone().map(|(_, reason)| reason)
    }
}

#[async_trait::async_trait]
impl CredentialProvider for Keys {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let failed = |error: NoKeys| object_store::Error::Generic { store: "S3", source: error.into() };
        self.get(CurrentKeys::is_due).await.map(|(keys, _)| keys).map_err(failed)
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keys").finish_non_exhaustive()
    }
}
