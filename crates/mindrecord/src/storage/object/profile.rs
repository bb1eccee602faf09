//! The profiles in `~/.aws`, through the `reqsign` crates.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use bytes::Bytes;
use futures_util::FutureExt;
use object_store::client::{HttpClient, HttpRequestBody};
use reqsign_aws_core::{Credential, DefaultCredentialProvider, ProcessCredentialProvider, SharedConfig};
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, ProvideCredential, StaticEnv};
use ring::{digest, hmac};

/// A profile has keys, or a way to get them, if it has one of these.
const SOURCES: [&str; 5] = ["aws_access_key_id", "role_arn", "sso_session", "sso_start_url", "credential_process"];

/// Where a profile is. Its files are read anew at each use.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Profile {
    pub name: String,
    home: Option<PathBuf>,
    /// The variables that name other files than the usual ones.
    files: Vec<(String, String)>,
}

/// What a profile says beside its keys.
pub(super) struct Summary {
    pub has_keys: bool,
    pub region: Option<String>,
    pub endpoint: Option<String>,
}

impl Profile {
    pub fn new(name: &str, variables: &BTreeMap<String, String>) -> Self {
        let absolute = |name: &str| std::path::absolute(variables.get(name)?).ok();
        let file = |name: &str| match variables.get(name)? {
            path if path.starts_with('~') => Some((name.into(), path.clone())),
            _ => Some((name.into(), absolute(name)?.to_str()?.into())),
        };
        Self {
            name: name.into(),
            home: absolute("HOME").or_else(|| absolute("USERPROFILE")),
            files: ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"].into_iter().filter_map(file).collect(),
        }
    }

    fn context(&self) -> Context {
        let envs = self.files.iter().cloned().chain([("AWS_PROFILE".into(), self.name.clone())]).collect();
        let variables = StaticEnv { home_dir: self.home.clone(), envs };
        Context::new().with_env(variables).with_file_read(Host).with_command_execute(Host).with_crypto(Host)
    }

    pub fn summary(&self) -> Result<Summary, String> {
        let found = SharedConfig::new().load(&self.context()).now_or_never().expect("reading files does not wait");
        let found =
            found.map_err(|error| format!("the files of the profile {:?} cannot be read ({error})", self.name))?;
        let of_s3 =
            found.get("services").and_then(|name| self.s3_of_services(name)).or(found.get("s3").map(String::from));
        Ok(Summary {
            has_keys: SOURCES.iter().any(|source| found.get(source).is_some()),
            region: found.region().map(String::from),
            endpoint: of_s3.as_deref().and_then(nested_endpoint).or(found.endpoint_url()).map(String::from),
        })
    }

    /// The settings for S3 in a `[services name]` section, which `reqsign` does not read.
    fn s3_of_services(&self, name: &str) -> Option<String> {
        let given = self.files.iter().find(|(variable, _)| variable == "AWS_CONFIG_FILE");
        let path = self.context().expand_home_dir(given.map_or("~/.aws/config", |(_, path)| path))?;
        let syntax = ini::ParseOption {
            enabled_quote: false,
            enabled_escape: false,
            enabled_indented_mutiline_value: true,
            ..Default::default()
        };
        let config = ini::Ini::load_from_file_opt(path, syntax).ok()?;
        config.get_from(Some(format!("services {name}")), "s3").map(String::from)
    }

    /// Gets the keys as they are now. `http` is for roles and single sign-on: no metadata address is asked.
    pub async fn keys(&self, http: impl HttpSend) -> Result<Credential, String> {
        let context = self.context().with_http_send(http);
        let usual = DefaultCredentialProvider::builder().no_env().no_web_identity().no_ecs().no_imds();
        // As part of the chain, a process that fails would not say why.
        let found = match usual.no_process().build().provide_credential(&context).await {
            Ok(None) => ProcessCredentialProvider::new().provide_credential(&context).await,
            found => found,
        };
        let found = found.map_err(|error| error.to_string()).and_then(|found| found.ok_or("it has none".into()));
        found.map_err(|reason| {
            format!("the profile {:?} gave no keys ({}); mend it, or log in again", self.name, reason.trim())
        })
    }
}

/// The endpoint among the indented lines below `s3 =`.
fn nested_endpoint(settings: &str) -> Option<&str> {
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    pairs.find(|(name, _)| name.trim() == "endpoint_url").map(|(_, url)| url.trim())
}

/// What `reqsign` needs of this machine.
#[derive(Debug)]
struct Host;

fn failed(error: impl ToString) -> Error {
    Error::unexpected(error.to_string())
}

impl FileRead for Host {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        std::fs::read(path).map_err(failed)
    }
}

impl CommandExecute for Host {
    async fn command_execute(&self, program: &str, arguments: &[&str]) -> reqsign_core::Result<CommandOutput> {
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::null());
        let output = tokio::task::spawn_blocking(move || command.output()).await.map_err(failed)?;
        let output = output.map_err(|error| failed(format!("{program}: {error}")))?;
        Ok(CommandOutput { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr: output.stderr })
    }
}

fn sized<const N: usize>(sum: impl AsRef<[u8]>) -> reqsign_core::Result<[u8; N]> {
    sum.as_ref().try_into().map_err(failed)
}

impl reqsign_core::crypto::CryptoProvider for Host {
    fn sha1(&self, input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

/// Sends `reqsign`'s requests as the bucket's own are sent.
#[derive(Debug)]
pub(super) struct Http(pub HttpClient);

impl HttpSend for Http {
    async fn http_send(&self, request: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
        let (head, body) = self.0.execute(request.map(HttpRequestBody::from)).await.map_err(failed)?.into_parts();
        Ok(http::Response::from_parts(head, body.bytes().await.map_err(failed)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stands for the token service, and sends nothing.
    #[derive(Debug)]
    struct Tokens;

    impl HttpSend for Tokens {
        async fn http_send(&self, request: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
            assert!(request.headers()["authorization"].to_str().unwrap().contains("Credential=BASE/"));
            let answer = "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ASIAROLEKEY123456789\
                </AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>\
                2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>";
            Ok(http::Response::new(answer.into()))
        }
    }

    #[test]
    fn a_role_is_assumed_with_the_keys_of_its_source() {
        let home = tempfile::tempdir().unwrap();
        let config = "[profile base]\naws_access_key_id = BASE\naws_secret_access_key = b\n[profile job]\n\
            region = eu-west-1\nrole_arn = arn:aws:iam::123456789012:role/job\nsource_profile = base\n";
        std::fs::create_dir(home.path().join(".aws")).unwrap();
        std::fs::write(home.path().join(".aws/config"), config).unwrap();
        let profile = Profile::new("job", &[("HOME".into(), home.path().to_str().unwrap().into())].into());
        let keys = profile.keys(Tokens).now_or_never().unwrap().unwrap();
        assert_eq!((keys.access_key_id.as_str(), keys.expires_in.is_some()), ("ASIAROLEKEY123456789", true));
    }
}
