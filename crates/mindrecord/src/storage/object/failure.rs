//! What a failed request means: whether to try again, and what to tell the user.
//!
//! S3 quotes the key's id and the session token in its refusals, so only their status and code are passed on.

use std::error::Error as _;
use std::io::{self, ErrorKind};

use object_store::client::{HttpError, HttpErrorKind};

use super::keys::NoKeys;
use super::settings::Settings;
use super::transport::LateError;

/// The codes that find fault with the keys or their rights. A 403 can also be a quota, an archive or a proxy.
const ABOUT_KEYS: [&str; 9] = [
    "AccessDenied",
    "ExpiredToken",
    "InvalidAccessKeyId",
    "InvalidSecurity",
    "InvalidToken",
    "InvalidTokenId",
    "SecurityTokenExpired",
    "SignatureDoesNotMatch",
    "TokenRefreshRequired",
];

pub(super) enum Failure {
    /// The server could not be reached.
    Unreachable(io::Error),
    /// Another try may work.
    Passing(io::Error),
    /// Other keys may work.
    Refused(io::Error),
    Final(io::Error),
}

pub(super) fn replaced() -> io::Error {
    let text = "the object was replaced or removed while in use; open the dataset again";
    io::Error::new(ErrorKind::StaleNetworkFileHandle, text)
}

fn word_after<'a>(text: &'a str, mark: &str) -> Option<&'a str> {
    text.split_once(mark)?.1.split(|c: char| !c.is_ascii_alphanumeric()).next()
}

pub(super) fn judge(error: &object_store::Error, settings: &Settings) -> Failure {
    let causes = || std::iter::successors(error.source(), |&cause| cause.source());
    let server = settings.server();
    let bucket = &settings.bucket;
    let root = || settings.scrub(causes().last().map_or_else(|| error.to_string(), ToString::to_string));
    if let Some(reason) = causes().find_map(|cause| cause.downcast_ref::<NoKeys>()) {
        return Failure::Unreachable(io::Error::other(reason.to_string()));
    } else if let Some(LateError(text)) = causes().find_map(|cause| cause.downcast_ref()) {
        let code = settings.scrub(word_after(text, "<Code>").unwrap_or_default().into());
        return Failure::Passing(io::Error::other(format!("{server} answered 200, but with the error {code}")));
    } else if let Some(transport) = causes().find_map(|cause| cause.downcast_ref::<HttpError>()) {
        return match transport.kind() {
            HttpErrorKind::Connect => {
                let text = format!("cannot connect to {server} ({}); check the endpoint", root());
                Failure::Unreachable(io::Error::new(ErrorKind::NotConnected, text))
            }
            HttpErrorKind::Timeout => {
                Failure::Passing(io::Error::new(ErrorKind::TimedOut, format!("{server} did not answer in time")))
            }
            _ => Failure::Passing(io::Error::other(format!("the connection to {server} broke ({})", root()))),
        };
    }

    // `object_store` keeps the type that holds the status to itself.
    let text = error.to_string();
    let status = word_after(&text, "status code: ").and_then(|status| status.parse::<u16>().ok());
    let code = word_after(&text, "<Code>").unwrap_or_default();
    let answer = format!("{} {code}", status.map(|status| status.to_string()).unwrap_or_default());
    let answer = settings.scrub(answer.trim().into());
    let (kind, text) = match (status, code) {
        (Some(501), _) | (_, "NotImplemented") => {
            (ErrorKind::Unsupported, format!("{server} refused the request ({answer})"))
        }
        (Some(408 | 429 | 500 | 502..), _) | (_, "InternalError" | "SlowDown" | "RequestTimeout") => {
            return Failure::Passing(io::Error::other(format!("{server} answered {answer}")));
        }
        (_, "NoSuchBucket") => {
            (ErrorKind::Other, format!("{server} has no bucket {bucket:?}; check its name, or create it"))
        }
        (Some(404), _) => (ErrorKind::NotFound, format!("{server} answered {answer}")),
        (Some(412), _) => return Failure::Final(replaced()),
        (Some(416), _) => (ErrorKind::UnexpectedEof, "the object is shorter than the range".into()),
        _ if code == "AuthorizationHeaderMalformed" || text.contains("redirect without LOCATION") => {
            (ErrorKind::Other, "the bucket is in another region; set AWS_REGION or the storage option region".into())
        }
        (_, "RequestTimeTooSkewed") => {
            (ErrorKind::Other, format!("this machine's clock is too far from that of {server}; set it right"))
        }
        _ if status == Some(401) || ABOUT_KEYS.contains(&code) => {
            let text =
                format!("{server} refused the credentials ({answer}); check them, and their rights to the bucket");
            return Failure::Refused(io::Error::new(ErrorKind::PermissionDenied, text));
        }
        // The answer to a HEAD has no body, and so no code.
        (Some(400 | 403), "") => {
            return Failure::Refused(io::Error::other(format!("{server} refused the request ({answer})")));
        }
        (None, "") => (ErrorKind::Other, format!("the answer of {server} is not that of an S3 server ({})", root())),
        _ => (ErrorKind::Other, format!("{server} refused the request ({answer})")),
    };
    Failure::Final(io::Error::new(kind, text))
}
