//! A loopback HTTP server for plugins to call.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Redirect, Response},
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinHandle};

type Seen = Arc<Mutex<Vec<Value>>>;

/// Echoes each request as JSON, unless the last segment of its path asks for something else.
pub struct Server {
    pub origin: String,
    seen: Seen,
    task: JoinHandle<()>,
}

impl Server {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let seen = Seen::default();
        let router = Router::new().fallback(reply).with_state(seen.clone());
        let task = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { origin, seen, task }
    }

    /// Each request so far: its `method`, `uri`, `headers` and `body`.
    pub fn requests(&self) -> Vec<Value> {
        self.seen.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn reply(
    State(seen): State<Seen>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let named: Value = headers.iter().map(|(k, v)| (k.as_str(), v.to_str().unwrap())).collect();
    let request =
        json!({"method": method.as_str(), "uri": uri.to_string(), "headers": named, "body": body});
    seen.lock().unwrap().push(request.clone());
    match uri.path().rsplit('/').next().unwrap() {
        "moved" => Redirect::temporary("/elsewhere").into_response(),
        "broken" => (StatusCode::BAD_GATEWAY, "password: hunter2").into_response(),
        "text" => "password: hunter2".into_response(),
        "json" => r#"{"nodes":[{"id":7,"password":"hunter2"}]}"#.into_response(),
        "compressed" => ([(header::CONTENT_ENCODING, "gzip")], "{}").into_response(),
        "large" => vec![b'x'; 5 << 20].into_response(),
        "never" => std::future::pending().await,
        _ => {
            let echo = headers.get(header::AUTHORIZATION).map(|value| [("x-echo", value.clone())]);
            (echo, request.to_string()).into_response()
        }
    }
}

/// Settings that have the probe fetch `path`.
pub fn fetching(path: &str) -> Value {
    json!({"act": "http", "http": {"path": path}})
}
