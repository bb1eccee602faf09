//! Requests that `object_store` cannot make: it builds the nearest that it can, and the transport amends that.

use std::sync::Arc;

use http::header::{AUTHORIZATION, IF_MATCH, IF_NONE_MATCH};
use http::{HeaderName, HeaderValue};
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::{HttpRequest, HttpRequestBody};
use reqwest::Url;

use super::session::Client;

type Failure = Box<dyn std::error::Error + Send + Sync>;

tokio::task_local! {
    static AMENDMENT: (Amendment, Arc<AwsCredential>, String);
}

#[derive(Clone)]
pub(super) enum Amendment {
    /// Completes an upload only if the object has this ETag, or with `None` if there is no object.
    Replacing(Option<String>),
    /// Fills a part from another object, as `bucket/key`, in place of the request's body.
    CopyPart { source: String, range: std::ops::Range<u64> },
    /// Starts a listing after this key, on a server that knows only the first version of that request.
    Marker(String),
}

impl Client {
    /// As [`request`](Self::request), with an amendment.
    pub async fn amended<T, F>(&self, amendment: Amendment, attempt: impl Fn() -> F) -> std::io::Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        self.request(|| async {
            let keys = self.store.credentials().get_credential().await?;
            AMENDMENT.scope((amendment.clone(), keys, self.settings.region().into()), attempt()).await
        })
        .await
    }
}

/// Makes the present task's amendment, unless the request is one for credentials.
pub(super) fn apply(request: &mut HttpRequest) -> Result<(), Failure> {
    let Ok((amendment, keys, region)) = AMENDMENT.try_with(Clone::clone) else { return Ok(()) };
    if !request.uri().query().is_some_and(|query| query.contains("uploadId=") || query.contains("list-type=")) {
        return Ok(());
    }
    match amendment {
        // These headers need no signature.
        Amendment::Replacing(tag) => {
            let (name, value) = tag.map_or((IF_NONE_MATCH, "*".into()), |tag| (IF_MATCH, tag));
            request.headers_mut().insert(name, value.try_into()?);
            return Ok(());
        }
        Amendment::CopyPart { source, range } => {
            *request.body_mut() = HttpRequestBody::empty();
            let headers = request.headers_mut();
            // The source is encrypted with the same key of the customer's.
            for (name, value) in headers.clone().iter() {
                if let Some(rest) = name.as_str().strip_prefix("x-amz-server-side-encryption-customer-") {
                    let name = format!("x-amz-copy-source-server-side-encryption-customer-{rest}");
                    headers.insert(HeaderName::try_from(name)?, value.clone());
                }
            }
            // That of the empty body.
            headers.remove("x-amz-checksum-sha256");
            headers.insert("x-amz-copy-source", encoded(&source).replace("%2F", "/").try_into()?);
            let bytes = format!("bytes={}-{}", range.start, range.end - 1);
            headers.insert("x-amz-copy-source-range", HeaderValue::try_from(bytes)?);
        }
        Amendment::Marker(key) => *request.uri_mut() = format!("{}&marker={}", request.uri(), encoded(&key)).parse()?,
    }
    if request.headers_mut().remove(AUTHORIZATION).is_some() {
        AwsAuthorizer::new(&keys, "s3", &region).try_authorize(request, None)?;
    }
    Ok(())
}

/// With all but letters, digits and `-._` as percent signs and digits.
fn encoded(text: &str) -> String {
    let url = Url::parse_with_params("s3:", [("", text)]).expect("a scheme alone is a URL");
    url.query().unwrap_or_default().trim_start_matches('=').replace('+', "%20").replace('*', "%2A")
}

/// A copied part's tag and checksum come in the body of the answer. This puts them where an uploaded part has them.
pub(super) fn lift_copy_result(text: &[u8], headers: &mut http::HeaderMap) {
    #[derive(serde::Deserialize)]
    struct CopyPartResult {
        #[serde(rename = "ETag")]
        tag: String,
        #[serde(rename = "ChecksumSHA256")]
        checksum: Option<String>,
    }
    let Ok(CopyPartResult { tag, checksum }) = quick_xml::de::from_reader(text) else { return };
    for (name, value) in [("etag", Some(tag)), ("x-amz-checksum-sha256", checksum)] {
        if let Some(value) = value.and_then(|value| HeaderValue::try_from(value).ok()) {
            headers.insert(name, value);
        }
    }
}
