//! From `StorageOptions` and the environment to a configured client.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};
use object_store::client::HttpConnector;
use object_store::{ClientConfigKey, ClientOptions, RetryConfig};
use reqwest::Url;

use super::keys::{KeySource, Keys, fits_a_header};
use super::profile::Profile;
use super::transport::Connector;
use crate::{StorageOptions, parse_size};

/// The settings that `object_store` does not have. Each can also be a variable: this prefix, then the name.
const OWN: [&str; 7] =
    ["profile", "anonymous", "instance_credentials", "cache_dir", "cache_size", "max_requests", "max_retries"];
const OWN_PREFIX: &str = "MINDRECORD_S3_";
const USUAL: &str = "access_key_id, secret_access_key, session_token, region, endpoint";
const NO_CREDENTIALS: &str = "there are no credentials; set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, give \
    them as storage options, or put a profile in ~/.aws. For a public bucket set the option anonymous \
    (MINDRECORD_S3_ANONYMOUS=1), and for the role of this machine or container instance_credentials \
    (MINDRECORD_S3_INSTANCE_CREDENTIALS=1)";

/// At 40 ms each, this many at once make 3,000 requests a second. Each takes a descriptor.
const MAX_REQUESTS: u32 = 128;
/// With the waits between them, these ride out about 20 seconds of failures.
const MAX_RETRIES: u32 = 8;
const TIMEOUT: Duration = Duration::from_secs(60);
/// Longer times are cut to this, so that no sum of them overflows.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);
/// A handshake has to share the link with all the other requests.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const CACHE_SIZE: u64 = 10 << 30;
const SMALLEST_CACHE: u64 = 1_000_000;

const IDENTITY: [Key; 3] = [Key::AccessKeyId, Key::SecretAccessKey, Key::Token];

/// Everything that decides how one bucket is reached. It holds credentials, so it has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Settings {
    pub bucket: String,
    /// By the names that `object_store` gives them.
    values: BTreeMap<String, String>,
    renewal: Renewal,
    /// How long the server may be silent.
    timeout: Duration,
    pub cache: Option<(PathBuf, u64)>,
    pub max_requests: u32,
    pub max_retries: u32,
}

/// Where other keys can be had.
#[derive(Clone, PartialEq, Eq)]
enum Renewal {
    /// They were given, or `object_store` sees to it.
    None,
    Variables,
    Profile(Profile),
}

/// The one name of a setting that has several. `key`, `secret` and `anon` are those of s3fs.
fn canonical(name: &str) -> Option<String> {
    let key = match name.to_ascii_lowercase().as_str() {
        own if OWN.contains(&own) => return Some(own.into()),
        "anon" | "skip_signature" | "aws_skip_signature" => return Some("anonymous".into()),
        "aws_profile" | "profile_name" => return Some("profile".into()),
        "key" => Key::AccessKeyId,
        "secret" => Key::SecretAccessKey,
        other => other.parse().ok()?,
    };
    Some(if key == Key::S3Endpoint { Key::Endpoint } else { key }.as_ref().into())
}

fn flag(name: &str, value: Option<&String>) -> Result<bool, String> {
    match value.map(|value| value.to_ascii_lowercase()).as_deref() {
        None | Some("false" | "0" | "no" | "off") => Ok(false),
        Some("true" | "1" | "yes" | "on") => Ok(true),
        Some(_) => Err(format!("the storage option {name} must be true or false")),
    }
}

/// A number of seconds, or a text such as `2m`.
fn duration(name: &str, text: &str) -> Result<Duration, String> {
    let time = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds.clamp(0.0, LONGEST_TIMEOUT.as_secs_f64())).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    let malformed = || format!("the storage option {name} must be seconds above 0, or a time such as 2m, not {text:?}");
    time.filter(|time| !time.is_zero()).map(|time| time.min(LONGEST_TIMEOUT)).ok_or_else(malformed)
}

/// The given settings over those of the variables, and whether the given ones say whose keys to use.
fn merge(
    options: &StorageOptions,
    variables: &BTreeMap<String, String>,
) -> Result<(BTreeMap<String, String>, bool), String> {
    let mut given = BTreeMap::new();
    for (name, value) in options.0.iter().filter(|(_, value)| !value.trim().is_empty()) {
        let unknown = || format!("{name:?} is no storage option; the usual ones are {USUAL}, {}", OWN.join(", "));
        given.insert(canonical(name).ok_or_else(unknown)?, value.trim().to_owned());
    }
    // A token from the environment would spoil keys that were given.
    let is_identity = |name: &str| name == "profile" || IDENTITY.iter().any(|key| key.as_ref() == name);
    let has_identity = given.keys().any(|name| is_identity(name));
    let is_overruled = |name: &str| has_identity && (name == "anonymous" || is_identity(name));
    let mut values = BTreeMap::new();
    // In this order, AWS_ENDPOINT_URL_S3 wins over AWS_ENDPOINT_URL.
    for (name, value) in variables {
        let name = name.strip_prefix(OWN_PREFIX).or(name.starts_with("AWS_").then_some(name)).and_then(canonical);
        values.extend(name.filter(|name| !is_overruled(name)).map(|name| (name, value.trim().to_owned())));
    }
    values.extend(given);
    Ok((values, has_identity))
}

impl Settings {
    /// An error is a reason that quotes no credential.
    pub fn new(
        bucket: &str,
        options: &StorageOptions,
        variables: impl Iterator<Item = (String, String)>,
    ) -> Result<Self, String> {
        let variables = variables.filter(|(_, value)| !value.trim().is_empty()).collect();
        let (mut values, has_identity) = merge(options, &variables)?;
        let timeout = values.remove("timeout").map_or(Ok(TIMEOUT), |text| duration("timeout", &text))?;
        for (name, text) in &mut values {
            if (name.ends_with("_timeout") || name.ends_with("_interval")) && text.parse::<f64>().is_ok_and(|n| n > 0.0)
            {
                *text = humantime::format_duration(duration(name, text)?).to_string();
            }
        }
        let mut number = |name: &str, default: u32, least: u32| match values.remove(name).map(|text| text.parse()) {
            None => Ok(default),
            Some(Ok(number)) if (least..=10_000).contains(&number) => Ok(number),
            _ => Err(format!("the storage option {name} must be a whole number from {least} to 10000")),
        };
        let max_requests = number("max_requests", MAX_REQUESTS, 1)?;
        let max_retries = number("max_retries", MAX_RETRIES, 0)?;
        let size = values.remove("cache_size").map_or(Some(CACHE_SIZE), |text| parse_size(&text).ok());
        let size = size.filter(|size| *size >= SMALLEST_CACHE).ok_or("cache_size must be a size of 1MB or more")?;
        let folder = values.remove("cache_dir").map(std::path::absolute).transpose();
        let cache = folder.map_err(|error| format!("cache_dir: {error}"))?.map(|folder| (folder, size));

        let mut settings =
            Self { bucket: bucket.into(), values, renewal: Renewal::None, timeout, cache, max_requests, max_retries };
        let named = settings
            .values
            .get("profile")
            .or(variables.get("MINDRECORD_S3_PROFILE"))
            .or(variables.get("AWS_PROFILE"))
            .cloned();
        settings.settle_credentials(has_identity, &variables)?;
        settings.settle_service(named, &variables)?;
        settings.check_headers()?;
        settings.settle_china();
        settings.settle_endpoint()?;
        Ok(settings)
    }

    fn get(&self, key: Key) -> Option<&String> {
        self.values.get(key.as_ref())
    }

    fn set(&mut self, key: Key, value: &str) {
        self.values.insert(key.as_ref().into(), value.into());
    }

    /// Without keys, `object_store` asks the machine's metadata address. Here that must be asked for.
    fn settle_credentials(&mut self, are_given: bool, variables: &BTreeMap<String, String>) -> Result<(), String> {
        let mut take = |name| flag(name, self.values.remove(name).as_ref());
        let anonymous = take("anonymous")?;
        let instance = take("instance_credentials")?;
        let profile = self.values.remove("profile");
        let has = |key| self.get(key).is_some();
        let has_role = instance || (has(Key::WebIdentityTokenFile) && has(Key::RoleArn));
        match (has(Key::AccessKeyId), has(Key::SecretAccessKey)) {
            _ if anonymous => {
                // Keys that are never used keep it from setting up any other source of them.
                IDENTITY.iter().for_each(|key| self.set(*key, "anonymous"));
                self.set(Key::SkipSignature, "true");
            }
            (true, true) if are_given => {}
            (true, true) => self.renewal = Renewal::Variables,
            (false, false) if has_role && !(are_given && profile.is_some()) => {}
            (false, false) => return self.settle_profile(profile, variables),
            _ => return Err(NO_CREDENTIALS.into()),
        }
        Ok(())
    }

    /// Takes the keys from a profile.
    fn settle_profile(&mut self, name: Option<String>, variables: &BTreeMap<String, String>) -> Result<(), String> {
        let profile = Profile::new(name.as_deref().unwrap_or("default"), variables);
        if !profile.summary()?.has_keys {
            let absent = |name| format!("the profile {name:?} is not in ~/.aws or has no credentials; check its name");
            return Err(name.map_or(NO_CREDENTIALS.into(), absent));
        }
        self.renewal = Renewal::Profile(profile);
        Ok(())
    }

    /// Takes the endpoint and the region from the profile unless they are set, wherever the keys come from.
    fn settle_service(&mut self, name: Option<String>, variables: &BTreeMap<String, String>) -> Result<(), String> {
        if self.get(Key::Endpoint).is_some() && self.get(Key::Region).or(self.get(Key::DefaultRegion)).is_some() {
            return Ok(());
        }
        let summary = Profile::new(name.as_deref().unwrap_or("default"), variables).summary()?;
        let is_absent = !summary.has_keys && summary.region.is_none() && summary.endpoint.is_none();
        if let Some(name) = name.filter(|name| name != "default" && is_absent && self.get(Key::Endpoint).is_none()) {
            return Err(format!("the profile {name:?} is not in ~/.aws, so the server is not known; check its name"));
        }
        for (key, value) in [(Key::DefaultRegion, summary.region), (Key::Endpoint, summary.endpoint)] {
            value.filter(|_| self.get(key).is_none()).inspect(|value| self.set(key, value));
        }
        Ok(())
    }

    pub fn region(&self) -> &str {
        self.get(Key::Region).or(self.get(Key::DefaultRegion)).map_or("us-east-1", String::as_str)
    }

    fn check_headers(&self) -> Result<(), String> {
        for key in [Key::AccessKeyId, Key::Token, Key::Region, Key::DefaultRegion] {
            let fits = |value: &String| match key {
                Key::AccessKeyId | Key::Token => fits_a_header(value),
                _ => value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)),
            };
            if !self.get(key).is_none_or(fits) {
                return Err(format!("{} has a space or another character that it cannot have", key.as_ref()));
            }
        }
        Ok(())
    }

    /// Amazon's regions in China have a domain of their own.
    fn settle_china(&mut self) {
        let region = self.region().to_owned();
        if !region.starts_with("cn-") {
            return;
        }
        for (key, service) in [(Key::Endpoint, "s3"), (Key::StsEndpoint, "sts")] {
            if self.get(key).is_none() {
                self.set(key, &format!("https://{service}.{region}.amazonaws.com.cn"));
            }
        }
    }

    fn settle_endpoint(&mut self) -> Result<(), String> {
        let Some(text) = self.get(Key::Endpoint) else { return Ok(()) };
        let malformed = || "the endpoint must be a URL such as https://host:9000, with no user or password".to_owned();
        let url = Url::parse(&if text.contains("://") { text.clone() } else { format!("https://{text}") }).ok();
        let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
        let mut url =
            url.filter(|url| ["http", "https"].contains(&url.scheme()) && is_plain(url)).ok_or_else(malformed)?;
        let host = url.host_str().ok_or_else(malformed)?.to_owned();
        if flag("virtual_hosted_style_request", self.get(Key::VirtualHostedStyleRequest))?
            && !host.starts_with(&format!("{}.", self.bucket))
        {
            url.set_host(Some(&format!("{}.{host}", self.bucket))).map_err(|_| malformed())?;
        }
        self.set(Key::Endpoint, url.as_str().trim_end_matches('/'));
        Ok(())
    }

    /// The server, for messages and to tell buckets of one name apart.
    pub fn server(&self) -> &str {
        self.get(Key::Endpoint).map_or("Amazon S3", String::as_str)
    }

    /// `text` without any credential.
    pub fn scrub(&self, text: String) -> String {
        let is_secret = |name: &str| ["key", "token", "proxy_url"].iter().any(|word| name.contains(word));
        let secrets = self.values.iter().filter(|(name, _)| is_secret(name));
        secrets.fold(text, |text, (_, secret)| text.replace(secret, "***"))
    }

    pub fn connect(&self) -> Result<(AmazonS3, Option<Arc<Keys>>), String> {
        // This fails if the program has chosen a provider, and then that one serves.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is a far smaller build than aws-lc")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut client = ClientOptions::new().with_timeout_disabled().with_connect_timeout(CONNECT_TIMEOUT);
        if self.server().starts_with("http://") {
            let needs_tls = self.get(Key::AccessKeyId).is_none();
            client = client
                .with_allow_http(true)
                .with_config(ClientConfigKey::NoSystemCertificates, (!needs_tls).to_string());
        }
        // The session retries, since `object_store` does not for an answer that breaks off.
        let retry = RetryConfig { max_retries: 0, ..RetryConfig::default() };
        let mut builder = AmazonS3Builder::new().with_retry(retry);
        for (name, value) in &self.values {
            match name.parse().map_err(|_| format!("{name} is no storage option"))? {
                Key::Client(key) => client = client.with_config(key, value),
                key => builder = builder.with_config(key, value),
            }
        }
        let connector = Connector { timeout: self.timeout };
        let failed = |error: object_store::Error| self.scrub(error.to_string());
        let keys = match &self.renewal {
            Renewal::None => None,
            Renewal::Variables => {
                let [key_id, secret_key, token] = IDENTITY.map(|key| self.get(key).cloned());
                let first =
                    key_id.zip(secret_key).map(|(key_id, secret_key)| AwsCredential { key_id, secret_key, token });
                Some(Arc::new(Keys::new(KeySource::Variables, first)))
            }
            Renewal::Profile(profile) => {
                let http = connector.connect(&client).map_err(failed)?;
                Some(Arc::new(Keys::new(KeySource::Profile(profile.clone(), http), None)))
            }
        };
        if let Some(keys) = &keys {
            builder = builder.with_credentials(keys.clone());
        }
        let builder = builder.with_client_options(client).with_http_connector(connector);
        Ok((builder.with_bucket_name(&self.bucket).build().map_err(failed)?, keys))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(options: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<Settings, String> {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        Settings::new("b", &options.iter().copied().collect(), variables)
    }

    #[test]
    fn the_metadata_address_must_be_asked_for() {
        let container = [("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/v2"), ("AWS_ACCESS_KEY_ID", "")];
        assert!(settings(&[], &container).is_err_and(|reason| reason.contains("no credentials")));
        assert!(settings(&[("instance_credentials", "false")], &[]).is_err());
        assert!(settings(&[("instance_credentials", "true")], &[]).is_ok());
        assert!(settings(&[], &[("MINDRECORD_S3_ANONYMOUS", "1")]).is_ok_and(|s| s.get(Key::AccessKeyId).is_some()));
    }

    #[test]
    fn given_settings_replace_those_of_the_environment() {
        let variables = [("AWS_SESSION_TOKEN", "t"), ("AWS_ENDPOINT_URL_S3", "http://a"), ("AWS_REGION", "r")];
        let found = settings(&[("key", "k\n"), ("secret", "s"), ("endpoint", "c")], &variables).unwrap();
        assert_eq!((found.get(Key::Token), found.server()), (None, "https://c"));
        assert_eq!([Key::AccessKeyId, Key::Region].map(|key| found.get(key).unwrap().as_str()), ["k", "r"]);
    }

    #[test]
    fn a_profile_names_the_service_wherever_the_keys_come_from() {
        let folder = tempfile::tempdir().unwrap();
        let config = folder.path().join("config");
        let text = "[default]\nendpoint_url = http://usual\n[profile obs]\nendpoint_url = http://obs\nregion = r1\n\
            [profile nested]\nservices = own\n[services own]\ns3 =\n  endpoint_url = http://s3\n";
        std::fs::write(&config, text).unwrap();
        let service = |options: &[(&str, &str)], more: &[(&str, &str)]| {
            let keys = [
                ("AWS_ACCESS_KEY_ID", "k"),
                ("AWS_SECRET_ACCESS_KEY", "s"),
                ("AWS_CONFIG_FILE", config.to_str().unwrap()),
            ];
            settings(options, &[&keys, more].concat()).map(|found| format!("{} {}", found.server(), found.region()))
        };
        assert_eq!(service(&[], &[]).unwrap(), "http://usual us-east-1");
        assert_eq!(service(&[], &[("AWS_PROFILE", "obs")]).unwrap(), "http://obs r1");
        assert_eq!(service(&[("key", "a"), ("secret", "b")], &[("AWS_PROFILE", "obs")]).unwrap(), "http://obs r1");
        assert_eq!(service(&[("endpoint", "http://own")], &[("AWS_PROFILE", "obs")]).unwrap(), "http://own r1");
        assert_eq!(service(&[], &[("AWS_PROFILE", "obs"), ("AWS_REGION", "r2")]).unwrap(), "http://obs r2");
        assert_eq!(service(&[], &[("AWS_PROFILE", "nested")]).unwrap(), "http://s3 us-east-1");
        assert!(service(&[], &[("AWS_PROFILE", "ob")]).is_err_and(|reason| reason.contains("check its name")));
    }

    #[test]
    fn regions_in_china_have_their_own_domain() {
        let server = |more: &[(&str, &str)], region| {
            settings(&[&[("anon", "1")], more].concat(), &[("AWS_DEFAULT_REGION", region)]).unwrap().server().to_owned()
        };
        assert_eq!(server(&[], "cn-north-1"), "https://s3.cn-north-1.amazonaws.com.cn");
        let hosted = [("virtual_hosted_style_request", "true"), ("region", "cn-northwest-1")];
        assert_eq!(server(&hosted, "us-east-1"), "https://b.s3.cn-northwest-1.amazonaws.com.cn");
        assert_eq!(server(&[("endpoint", "obs.example")], "cn-north-4"), "https://obs.example");
        assert_eq!(server(&[], "eu-west-1"), "Amazon S3");
    }

    #[test]
    fn a_bare_number_is_seconds() {
        let timeout = |text| settings(&[("anon", "1"), ("timeout", text)], &[]).map(|found| found.timeout.as_millis());
        assert_eq!(["120", "0.5", "2m"].map(timeout), [Ok(120_000), Ok(500), Ok(120_000)]);
        assert!(["0", "-1", "nan", "soon"].map(timeout).iter().all(Result::is_err));
        assert!(
            settings(&[("anon", "1"), ("connect_timeout", "2.5")], &[]).unwrap().values["connect_timeout"]
                == "2s 500ms"
        );
    }

    #[test]
    fn a_virtual_host_gets_the_bucket_once() {
        for endpoint in ["https://obs.example/", "b.obs.example"] {
            let options = [("anon", "1"), ("virtual_hosted_style_request", "true"), ("endpoint", endpoint)];
            assert_eq!(settings(&options, &[]).unwrap().server(), "https://b.obs.example");
        }
    }
}
