//! What the proxy records.

use std::time::Instant;

use http::{Method, StatusCode};
use serde_json::Value;

/// A request that reached a [`Proxy`](super::Proxy) or a simulated backend.
#[derive(Clone, Debug)]
pub struct Request {
    /// The HTTP method.
    pub method: Method,
    /// The path, such as `/api/v1/nodes/n1`.
    pub path: String,
    /// The query, without its `?`.
    pub query: String,
    /// The body: `null` if there is none, and a string if it is not JSON.
    pub body: Value,
    /// The server's answer, whether or not the client got it. `None` until there is one.
    pub status: Option<StatusCode>,
    /// When the whole of it had arrived.
    pub arrived_at: Instant,
}

impl Request {
    pub(crate) fn new(head: &http::request::Parts, body: &[u8]) -> Self {
        let body = match body {
            [] => Value::Null,
            _ => serde_json::from_slice(body)
                .unwrap_or_else(|_| String::from_utf8_lossy(body).into()),
        };
        Self {
            method: head.method.clone(),
            path: head.uri.path().to_owned(),
            query: head.uri.query().unwrap_or_default().to_owned(),
            body,
            status: None,
            arrived_at: Instant::now(),
        }
    }

    /// Whether it is a POST, PUT, PATCH or DELETE.
    pub fn is_write(&self) -> bool {
        !self.method.is_safe()
    }

    /// Whether it opens a watch.
    pub fn is_watch(&self) -> bool {
        self.query.split('&').any(|parameter| matches!(parameter, "watch=true" | "watch=1"))
    }

    /// Whether it concerns a Lease, as leader election does.
    pub fn is_lease(&self) -> bool {
        self.path.starts_with("/apis/coordination.k8s.io/")
    }

    /// The name of the pod that it evicts, if it is an eviction.
    pub fn evicted_pod(&self) -> Option<&str> {
        self.path.strip_suffix("/eviction")?.rsplit('/').next()
    }
}
