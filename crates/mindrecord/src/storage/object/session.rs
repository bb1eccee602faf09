//! The connections to one bucket and the threads that serve them, behind blocking calls.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

use super::cache::Cache;
use super::failure::{Failure, judge};
use super::keys::Keys;
use super::process::PerProcess;
use super::settings::Settings;
use crate::check_interrupt;
use crate::pool::lock;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// No try starts later than this after the first has failed.
const RETRY_TIME: Duration = Duration::from_secs(180);
/// A server that has never answered is most likely a wrong address, which should come to light quickly.
const RETRIES_BEFORE_FIRST_ANSWER: u32 = 2;
/// How often a refused request gets new keys. A `credential_process` may give new ones for ever, all without the right.
const RENEWALS: u32 = 2;
const INTERRUPT_INTERVAL: Duration = Duration::from_millis(50);

/// Readers and writers with the same settings share a session, which ends with the last of them.
static SESSIONS: PerProcess<Mutex<Vec<Weak<Session>>>> = PerProcess::new();

/// A bucket, to be used from any thread and after a fork.
pub(super) struct Bucket {
    pub settings: Settings,
    session: PerProcess<Arc<Session>>,
}

pub(super) struct Session {
    /// Absent only while it is dropped.
    runtime: Option<Runtime>,
    client: Arc<Client>,
    pub cache: Option<Cache>,
}

/// What a task needs to make requests.
pub(super) struct Client {
    pub store: AmazonS3,
    /// The keys that we renew. There are none if they are fixed, or if `object_store` renews them.
    keys: Option<Arc<Keys>>,
    pub settings: Settings,
    permits: Semaphore,
    has_answered: AtomicBool,
}

impl Bucket {
    pub fn new(settings: Settings) -> Self {
        Self { settings, session: PerProcess::new() }
    }

    pub fn session(&self) -> io::Result<&Session> {
        let find = || {
            let Ok(sessions) = SESSIONS.get(|| Ok::<_, Infallible>(Mutex::default()));
            let mut sessions = lock(sessions);
            sessions.retain(|session| session.strong_count() > 0);
            match sessions.iter().filter_map(Weak::upgrade).find(|session| session.client.settings == self.settings) {
                Some(session) => Ok(session),
                None => Session::new(&self.settings).map(Arc::new).inspect(|new| sessions.push(Arc::downgrade(new))),
            }
        };
        self.session.get(find).map(Arc::as_ref)
    }

    /// Starts `work` on the session's threads.
    pub fn start<T, F>(&self, work: impl FnOnce(Arc<Client>) -> F) -> io::Result<Pending<T>>
    where
        T: Send + 'static,
        F: Future<Output = io::Result<T>> + Send + 'static,
    {
        let session = self.session()?;
        let (sender, outcome) = channel();
        let work = work(session.client.clone());
        let runtime = session.runtime.as_ref().expect("only dropping takes the runtime");
        // Boxed, so that the runtime's code for a task is compiled once.
        let task: Pin<Box<dyn Future<Output = ()> + Send>> = Box::pin(async move { drop(sender.send(work.await)) });
        let task = runtime.spawn(task).abort_handle();
        Ok(Pending { process: std::process::id(), running: Some((outcome, task)) })
    }

    /// Runs `work` to its end, or until the thread is interrupted.
    pub fn run<T, F>(&self, work: impl FnOnce(Arc<Client>) -> F) -> io::Result<T>
    where
        T: Send + 'static,
        F: Future<Output = io::Result<T>> + Send + 'static,
    {
        self.start(work)?.wait()
    }

    /// Starts `work` on many items at once. The results come in any order, and the first error ends the rest.
    pub fn start_each<I, T, F>(
        &self,
        items: Vec<I>,
        work: impl Fn(Arc<Client>, I) -> F + Send + 'static,
    ) -> io::Result<Pending<Vec<T>>>
    where
        I: Send + 'static,
        T: Send + 'static,
        F: Future<Output = io::Result<T>> + Send + 'static,
    {
        let width = self.settings.max_requests as usize;
        self.start(|client| {
            stream::iter(items).map(move |item| work(client.clone(), item)).buffer_unordered(width).try_collect()
        })
    }
}

impl Session {
    fn new(settings: &Settings) -> io::Result<Self> {
        let cache = settings.cache.as_ref().map(|(folder, size)| Cache::open(folder, *size)).transpose()?;
        let (store, keys) = settings.connect().map_err(io::Error::other)?;
        // One thread moves about as much as eight cores decode.
        let threads = std::thread::available_parallelism().map_or(1, usize::from).div_ceil(8).min(4);
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder
            .worker_threads(threads)
            .max_blocking_threads(4)
            .thread_name("mindrecord-s3")
            .enable_all()
            .build()?;
        let permits = Semaphore::new(settings.max_requests as usize);
        let client = Client { store, keys, settings: settings.clone(), permits, has_answered: AtomicBool::new(false) };
        Ok(Self { runtime: Some(runtime), client: Arc::new(client), cache })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Unlike a plain drop, this does not wait for a name lookup, and is allowed within a program's own runtime.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Client {
    /// Makes a request, and makes it again while it fails in a way that may pass.
    pub async fn request<T, F>(&self, attempt: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let _permit = self.permits.acquire().await;
        let mut first_failure = None;
        let mut pause = FIRST_PAUSE;
        let mut retries = 0;
        let mut renewals = 0;
        loop {
            let start = Instant::now();
            let most = self.settings.max_retries;
            let (error, most) = match attempt().await.map_err(|error| judge(&error, &self.settings)) {
                Ok(answer) => {
                    self.has_answered.store(true, Ordering::Relaxed);
                    return Ok(answer);
                }
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Refused(error)) => {
                    let Some(keys) = &self.keys else { return Err(error) };
                    renewals += 1;
                    if renewals <= RENEWALS && keys.renew(start).await {
                        continue;
                    }
                    let Some(reason) = keys.failure().await else { return Err(error) };
                    return Err(io::Error::new(error.kind(), format!("{error}. They cannot be renewed: {reason}")));
                }
                Err(Failure::Unreachable(error)) if !self.has_answered.load(Ordering::Relaxed) => {
                    (error, most.min(RETRIES_BEFORE_FIRST_ANSWER))
                }
                Err(Failure::Unreachable(error) | Failure::Passing(error)) => (error, most),
            };
            if retries >= most || first_failure.get_or_insert_with(Instant::now).elapsed() > RETRY_TIME {
                return Err(io::Error::new(error.kind(), format!("after {} tries, {error}", retries + 1)));
            }
            // Ranks that were turned away together should not come back together.
            let jitter = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
            tokio::time::sleep(pause.mul_f64(0.5 + jitter)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            retries += 1;
        }
    }
}

/// Work under way. Dropping it stops the work.
pub(super) struct Pending<T> {
    process: u32,
    running: Option<(Receiver<io::Result<T>>, AbortHandle)>,
}

impl<T> Pending<T> {
    pub fn wait(&self) -> io::Result<T> {
        self.wait_while(|| check_interrupt().map_err(io::Error::other))
    }

    /// Waits for as long as `patient` does not fail.
    pub fn wait_while(&self, mut patient: impl FnMut() -> io::Result<()>) -> io::Result<T> {
        let (outcome, _) = self.running.as_ref().expect("only dropping takes the running");
        loop {
            patient()?;
            match outcome.recv_timeout(INTERRUPT_INTERVAL) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(io::Error::other("a request panicked; please report this"));
                }
            }
        }
    }
}

/// A [`Pending`] whose result nobody wants any more.
pub(super) trait Abandoned: Send {
    fn has_ended(&self) -> bool;
}

impl<T: Send> Abandoned for Pending<T> {
    fn has_ended(&self) -> bool {
        self.running.as_ref().is_none_or(|(_, task)| task.is_finished())
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        match self.running.take() {
            Some((_, task)) if self.process == std::process::id() => task.abort(),
            inherited => std::mem::forget(inherited),
        }
    }
}
