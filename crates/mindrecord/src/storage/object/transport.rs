//! What lies between `object_store` and the wire: time-outs on silence, and errors that come with a status of 200.

use std::error::Error;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::RANGE;
use http::{Method, StatusCode};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use object_store::client::{HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpService, ReqwestConnector};
use object_store::client::{HttpRequest, HttpResponse, HttpResponseBody};
use object_store::{ClientConfigKey as Key, ClientOptions};

use super::amend;

/// A server may take this many time-outs to join or copy an object, or to get to a request while it serves others.
const MOST_TIMEOUTS: u32 = 10;
/// A body that is handed over may lie in buffers on its way, where its progress cannot be seen.
/// So its answer may take a further second for each so many bytes, up to a limit.
const BYTES_FOR_A_SECOND: usize = 32 << 10;
const LONGEST_IN_BUFFERS: Duration = Duration::from_secs(180);
/// A body is handed over in such chunks, and each that is taken is a sign of life.
const CHUNK: usize = 64 << 10;
/// Far above any range or page of a listing that is asked for.
const LONGEST_ANSWER: usize = 64 << 20;

/// A body that says `<Error>` under a status of success.
#[derive(Debug, thiserror::Error)]
#[error("an error under the status 200")]
pub(super) struct LateError(pub String);

/// On a request for a listing, asks for its text. On the answer, is that text.
///
/// `object_store` does not tell whether a page is the last, and fails at any key that is no path to it.
#[derive(Clone, Default)]
pub(super) struct RawListing(pub Bytes);

/// When bytes last moved.
#[derive(Debug)]
struct Pulse {
    start: Instant,
    milliseconds: AtomicU64,
}

impl Pulse {
    fn new() -> Arc<Self> {
        Arc::new(Self { start: Instant::now(), milliseconds: AtomicU64::new(0) })
    }

    fn beat(&self) {
        self.milliseconds.fetch_max(self.start.elapsed().as_millis() as u64, Ordering::Relaxed);
    }

    fn silence(&self) -> Duration {
        self.start.elapsed().saturating_sub(Duration::from_millis(self.milliseconds.load(Ordering::Relaxed)))
    }
}

#[derive(Debug)]
pub(super) struct Connector {
    pub timeout: Duration,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        let options = options.clone();
        Ok(HttpClient::new(Transport {
            client,
            uploader: OnceLock::new(),
            options,
            timeout: self.timeout,
            link: Pulse::new(),
        }))
    }
}

#[derive(Debug)]
struct Transport {
    client: HttpClient,
    /// `object_store`'s own client does not show how far it has got with a body.
    uploader: OnceLock<reqwest::Result<reqwest::Client>>,
    options: ClientOptions,
    timeout: Duration,
    /// When bytes last moved for any request.
    link: Arc<Pulse>,
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        amend::apply(&mut request).map_err(|error| HttpError::new_boxed(HttpErrorKind::Request, error))?;
        let own = Pulse::new();
        let patience = patience(&request, self.timeout);
        let pulses = [own.clone(), self.link.clone()];
        let mut exchange = std::pin::pin!(self.exchange(request, move || pulses.iter().for_each(|pulse| pulse.beat())));
        loop {
            // While other requests move, this one may only be waiting for its share of the link.
            let quiet = patience.saturating_sub(own.silence()).max(self.timeout.saturating_sub(self.link.silence()));
            let left = quiet.min(patience.max(self.timeout * MOST_TIMEOUTS).saturating_sub(own.silence()));
            match tokio::time::timeout(left, &mut exchange).await {
                Ok(outcome) => return outcome,
                Err(elapsed) if left.is_zero() => return Err(HttpError::new(HttpErrorKind::Timeout, elapsed)),
                Err(_) => {}
            }
        }
    }
}

/// How long a request may be silent.
fn patience(request: &HttpRequest, timeout: Duration) -> Duration {
    let completes =
        request.method() == Method::POST && request.uri().query().is_some_and(|query| query.contains("uploadId="));
    if completes || request.headers().contains_key("x-amz-copy-source") {
        return timeout * MOST_TIMEOUTS;
    }
    timeout + Duration::from_secs((request.body().content_length() / BYTES_FOR_A_SECOND) as u64).min(LONGEST_IN_BUFFERS)
}

impl Transport {
    /// Sends a request and reads its whole answer.
    async fn exchange(
        &self,
        request: HttpRequest,
        beat: impl Fn() + Clone + Send + 'static,
    ) -> Result<HttpResponse, HttpError> {
        let wants_range = request.headers().contains_key(RANGE);
        let lists = request.extensions().get::<RawListing>().is_some();
        let is_about_contents = matches!(*request.method(), Method::GET | Method::HEAD) && !lists;
        let response = match request.body().content_length() > CHUNK {
            true => self.upload(request, beat.clone()).await?,
            false => self.client.execute(request).await?,
        };
        beat();
        if wants_range && response.status() == StatusCode::OK {
            // This is the whole object, which `object_store` refuses unread.
            return Ok(response);
        }
        let (mut head, body) = response.into_parts();
        let mut body = body.bytes_stream();
        let mut chunks = Vec::new();
        let mut length = 0;
        while let Some(chunk) = body.try_next().await? {
            beat();
            length += chunk.len();
            chunks.push(chunk);
            if length > LONGEST_ANSWER {
                return Err(HttpError::new_boxed(HttpErrorKind::Decode, "the answer has no end".into()));
            }
        }
        if head.status.is_success() && !is_about_contents {
            let text = chunks.concat();
            let root = root_element(&text);
            if root.as_deref() == Some(b"CopyPartResult") {
                amend::lift_copy_result(&text, &mut head.headers);
            } else if root.as_deref() == Some(b"Error") {
                return Err(HttpError::new(HttpErrorKind::Decode, LateError(String::from_utf8_lossy(&text).into())));
            } else if lists {
                head.extensions.insert(RawListing(text.into()));
                chunks = vec!["<ListBucketResult/>".into()];
            }
        }
        let frames = stream::iter(chunks.into_iter().map(|chunk| Ok(Frame::data(chunk))));
        Ok(HttpResponse::from_parts(head, HttpResponseBody::new(StreamBody::new(frames))))
    }

    async fn upload(&self, request: HttpRequest, beat: impl Fn() + Send + 'static) -> Result<HttpResponse, HttpError> {
        let client = self.uploader.get_or_init(|| uploader(&self.options)).as_ref();
        let client = client.map_err(|error| HttpError::new_boxed(HttpErrorKind::Connect, error.to_string().into()))?;
        let (mut head, body) = request.into_parts();
        head.headers.insert(http::header::CONTENT_LENGTH, body.content_length().into());
        let whole = body.collect().await?.to_bytes();
        let chunks = stream::iter((0..whole.len()).step_by(CHUNK)).map(move |start| {
            beat();
            Ok::<_, Box<dyn Error + Send + Sync>>(whole.slice(start..whole.len().min(start + CHUNK)))
        });
        let request = client.request(head.method, head.uri.to_string()).headers(head.headers);
        let response = request.body(reqwest::Body::wrap_stream(chunks)).send().await.map_err(broken)?;
        Ok(http::Response::from(response).map(|body| HttpResponseBody::new(body.map_err(broken))))
    }
}

fn broken(error: reqwest::Error) -> HttpError {
    let kind = match (error.is_timeout(), error.is_connect()) {
        (true, _) => HttpErrorKind::Timeout,
        (_, true) => HttpErrorKind::Connect,
        _ => HttpErrorKind::Interrupted,
    };
    HttpError::new(kind, error.without_url())
}

/// A client that takes the route, and trusts the certificates, that `options` name.
fn uploader(options: &ClientOptions) -> reqwest::Result<reqwest::Client> {
    let text = |key| options.get_config_value(&key);
    let is_on = |key| text(key).is_some_and(|value| ["1", "true", "on", "yes", "y"].contains(&&*value.to_lowercase()));
    let mut builder = reqwest::Client::builder()
        .user_agent(text(Key::UserAgent).unwrap_or("mindrecord".into()))
        .http1_only()
        .https_only(!is_on(Key::AllowHttp))
        .danger_accept_invalid_certs(is_on(Key::AllowInvalidCertificates));
    let mut certificates = Vec::new();
    if let Some(url) = text(Key::ProxyUrl) {
        let excluded = text(Key::ProxyExcludes).and_then(|hosts| reqwest::NoProxy::from_string(&hosts));
        builder = builder.proxy(reqwest::Proxy::all(url)?.no_proxy(excluded));
        let pem = text(Key::ProxyCaCertificate);
        certificates.extend(pem.map(|pem| reqwest::Certificate::from_pem(pem.as_bytes())).transpose()?);
    }
    match is_on(Key::NoSystemCertificates) {
        true => builder.tls_certs_only(certificates).build(),
        false => builder.tls_certs_merge(certificates).build(),
    }
}

/// The name of an XML text's outermost element.
pub(super) fn root_element(text: &[u8]) -> Option<Vec<u8>> {
    use quick_xml::events::Event;
    let mut reader = quick_xml::Reader::from_reader(text);
    loop {
        match reader.read_event().ok()? {
            Event::Start(element) | Event::Empty(element) => return Some(element.local_name().as_ref().into()),
            Event::Eof => return None,
            _ => {}
        }
    }
}
