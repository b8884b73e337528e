//! Faults and traps that lie in wait for requests.

use std::sync::Arc;

use http::Method;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::arguments;
use crate::{Request, Trap, proxy::Armed, wait::PATIENCE};

/// Which requests a fault or a trap is for.
#[derive(Clone, Debug, Default)]
pub struct Call {
    method: Option<Method>,
    path: String,
    /// Whether `path` is a template for the whole path, and not its beginning.
    is_route: bool,
    texts: Vec<String>,
}

impl Call {
    /// Every request.
    pub fn any() -> Self {
        Self::default()
    }

    /// A GET whose path begins with `path`.
    pub fn get(path: &str) -> Self {
        Self::new(Method::GET, path)
    }

    /// A POST whose path begins with `path`.
    pub fn post(path: &str) -> Self {
        Self::new(Method::POST, path)
    }

    /// A PUT whose path begins with `path`.
    pub fn put(path: &str) -> Self {
        Self::new(Method::PUT, path)
    }

    /// A DELETE whose path begins with `path`.
    pub fn delete(path: &str) -> Self {
        Self::new(Method::DELETE, path)
    }

    fn new(method: Method, path: &str) -> Self {
        Self { method: Some(method), path: path.to_owned(), ..Self::default() }
    }

    /// In the template, a `{name}` stands for any segment.
    pub(crate) fn route(method: Method, template: &str) -> Self {
        Self { is_route: true, ..Self::new(method, template) }
    }

    /// Only if the query, or the body as JSON without spaces, contains `text`.
    #[must_use]
    pub fn containing(mut self, text: &str) -> Self {
        self.texts.push(text.to_owned());
        self
    }

    /// Whether it covers the request.
    pub fn matches(&self, request: &Request) -> bool {
        let has =
            |text: &String| request.query.contains(text) || request.body.to_string().contains(text);
        let has_path = if self.is_route {
            arguments(&self.path, &request.path).is_some()
        } else {
            request.path.starts_with(&self.path)
        };
        self.method.as_ref().is_none_or(|method| request.method == method)
            && has_path
            && self.texts.iter().all(has)
    }
}

/// What befalls a request. Only with [`LostReply`](Self::LostReply) does it take effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// HTTP 401.
    Unauthorized,
    /// HTTP 500.
    ServerError,
    /// This HTTP status.
    Status(u16),
    /// The connection closes at once.
    Unreachable,
    /// HTTP 200, with a body that is not JSON.
    Nonsense,
    /// No answer until the fault is [cleared](Injected::clear), which closes the connection.
    Hang,
    /// It takes effect, and the connection closes instead of answering.
    LostReply,
}

/// A fault that has been set. It stays set if this handle is dropped.
pub struct Injected(Arc<watch::Sender<Tally>>);

#[derive(Default)]
struct Tally {
    hits: usize,
    is_cleared: bool,
}

impl Injected {
    /// How many requests it has struck.
    pub fn hits(&self) -> usize {
        self.0.borrow().hits
    }

    /// Waits until it has struck this many requests.
    pub async fn struck(&self, times: usize) {
        let mut tally = self.0.subscribe();
        let struck = tokio::time::timeout(*PATIENCE, tally.wait_for(|it| it.hits >= times)).await;
        assert!(struck.is_ok(), "the fault struck {} of {times} requests", self.hits());
    }

    /// Ends the fault.
    pub fn clear(&self) {
        self.0.send_modify(|tally| tally.is_cleared = true);
    }
}

/// When a trap holds a request, measured by its effect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    Before,
    After,
}

struct Rule {
    call: Call,
    fault: Fault,
    times: usize,
    tally: Arc<watch::Sender<Tally>>,
}

#[derive(Default)]
pub(crate) struct Faults {
    /// Every request, in order of arrival.
    pub requests: Mutex<Vec<Request>>,
    rules: Mutex<Vec<Rule>>,
    traps: Mutex<Vec<Armed<Moment>>>,
}

impl Faults {
    pub fn inject(&self, call: Call, fault: Fault, times: usize) -> Injected {
        let tally = Arc::new(watch::Sender::default());
        self.rules.lock().push(Rule { call, fault, times, tally: Arc::clone(&tally) });
        Injected(tally)
    }

    pub fn trap(&self, moment: Moment, call: Call) -> Trap {
        self.trap_if(moment, move |request| call.matches(request))
    }

    pub fn trap_if(
        &self,
        moment: Moment,
        matches: impl FnMut(&Request) -> bool + Send + 'static,
    ) -> Trap {
        let (armed, trap) = Armed::new(moment, matches);
        self.traps.lock().push(armed);
        trap
    }

    /// Returns once no trap holds the request.
    pub(super) async fn pass(&self, moment: Moment, request: &Request) {
        let trap = Armed::take(&mut self.traps.lock(), &moment, request);
        if let Some(trap) = trap {
            trap.spring(request);
            trap.released().await;
        }
    }

    /// The fault that strikes the request, if any. A hang is over by the time that it is returned.
    pub(super) async fn strike(&self, request: &Request) -> Option<Fault> {
        let (fault, mut tally) = self.rules.lock().iter().find_map(|rule| {
            let strikes = rule.call.matches(request)
                && rule.tally.send_if_modified(|tally| {
                    let is_live = !tally.is_cleared && tally.hits < rule.times;
                    tally.hits += usize::from(is_live);
                    is_live
                });
            strikes.then(|| (rule.fault, rule.tally.subscribe()))
        })?;
        if fault == Fault::Hang {
            let _ = tally.wait_for(|tally| tally.is_cleared).await;
        }
        Some(fault)
    }
}
