//! An HTTP server on loopback, for plugins to call.

use std::sync::Arc;

use axum::{
    Router,
    http::{HeaderMap, Method, StatusCode, Uri, header::AUTHORIZATION},
};
use haulout_lab::until;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, task::JoinSet};

/// A request that has arrived.
#[derive(Debug, Clone)]
pub struct Call {
    pub method: Method,
    pub uri: Uri,
    pub authorization: Option<String>,
    pub body: Value,
}

type Replies = Vec<(&'static str, u16, Value)>;

/// Keeps each request waiting until there is a reply for its path.
pub struct Endpoint {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
    replies: watch::Sender<Replies>,
    _server: JoinSet<()>,
}

impl Endpoint {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (calls, replies) = (Arc::<Mutex<Vec<Call>>>::default(), watch::Sender::default());
        let (record, mut known) = (calls.clone(), replies.subscribe());
        let answer = move |method, uri: Uri, headers: HeaderMap, body: String| async move {
            let path = uri.path().to_owned();
            let authorization = headers.get(AUTHORIZATION).map(|h| h.to_str().unwrap().into());
            let body = serde_json::from_str(&body).unwrap_or_default();
            record.lock().push(Call { method, uri, authorization, body });
            let latest = |all: &Replies| all.iter().rfind(|reply| reply.0 == path).cloned();
            let reply = known.wait_for(|all| latest(all).is_some()).await;
            let (_, status, body) =
                reply.ok().and_then(|all| latest(&all)).unwrap_or(("", 503, json!(0)));
            (StatusCode::from_u16(status).unwrap(), body.to_string())
        };
        let mut server = JoinSet::new();
        server
            .spawn(async { axum::serve(listener, Router::new().fallback(answer)).await.unwrap() });
        Self { url, calls, replies, _server: server }
    }

    /// Answers requests for `path` like this, those that are waiting included.
    pub fn reply(&self, path: &'static str, status: u16, body: Value) {
        self.replies.send_modify(|all| all.push((path, status, body)));
    }

    /// Waits for a request for `path`, and returns the latest.
    pub async fn called(&self, path: &str) -> Call {
        let latest = async || self.calls.lock().iter().rfind(|c| c.uri.path() == path).cloned();
        until(&format!("a request for {path}"), latest, Option::is_some).await.unwrap()
    }

    /// The entry of a `builtin:webhook` check that calls `/NAME`, for [`super::steps::probes`].
    pub fn webhook(&self, name: &str) -> String {
        let grant = format!("{{name: webhook, url: '{}/{name}'}}", self.url);
        format!("name: {name}, source: 'builtin:webhook', grants: {{http: [{grant}]}}")
    }
}
