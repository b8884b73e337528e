//! A registry that goes wrong on request. Unlike the real one here, it hands out tokens, keeps its
//! blobs on another server, and has the referrers API.

use std::{collections::BTreeMap, future::pending, io, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures::stream;
use haulout_registry::digest;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

use super::rig::{PASSWORD, USER};

pub const TOKEN: &str = "short-lived-token";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    AlteredLayer,
    TruncatedLayer,
    EndlessLayer,
    EndlessManifest,
    RefusedLogin,
    /// It never answers.
    Silence,
    /// It begins a layer, and never ends it.
    StalledLayer,
    /// It fails, and quotes the request's credential.
    Outage,
}

#[derive(Default)]
pub struct Shelf {
    pub fault: Fault,
    /// How long each manifest takes to come.
    pub delay: Duration,
    /// Bodies by their paths below the repository.
    pub files: BTreeMap<String, Vec<u8>>,
    /// The paths that were asked for with a GET.
    pub fetched: Vec<String>,
    pub requests: usize,
    /// Whether the server of blobs has been sent a credential.
    pub has_leaked: bool,
    hosts: [String; 2],
}

pub struct Mock {
    pub host: String,
    pub shelf: Arc<Mutex<Shelf>>,
    _servers: JoinSet<io::Result<()>>,
}

impl Mock {
    pub async fn start() -> Self {
        let (shelf, mut servers) = (Arc::new(Mutex::new(Shelf::default())), JoinSet::new());
        let routers = [Router::new().fallback(registry), Router::new().fallback(blobs)];
        for (index, router) in routers.into_iter().enumerate() {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            shelf.lock().hosts[index] = listener.local_addr().unwrap().to_string();
            servers.spawn(axum::serve(listener, router.with_state(shelf.clone())).into_future());
        }
        let host = shelf.lock().hosts[0].clone();
        Self { host, shelf, _servers: servers }
    }

    /// Points the tag `stable` at a layer that is said to have this size, and sets the fault.
    /// Returns the manifest's digest.
    pub fn publish(&self, layer: &[u8], size: usize, fault: Fault) -> String {
        let about = json!({"mediaType": "application/wasm", "digest": digest(layer), "size": size});
        let manifest = json!({"schemaVersion": 2, "layers": [about]}).to_string().into_bytes();
        let (mut stock, own) = (self.shelf.lock(), digest(&manifest));
        stock.files.insert(format!("blobs/{}", digest(layer)), layer.into());
        stock.files.insert(format!("manifests/{own}"), manifest.clone());
        stock.files.insert("manifests/stable".into(), manifest);
        stock.fault = fault;
        own
    }

    pub fn entry(&self, name: &str, version: &str, timeout: &str) -> Value {
        let registry = json!({
            "pullSecret": "registry-login", "plainHttp": true, "refresh": "1s", "timeout": timeout,
        });
        let source = format!("oci://{}/check{version}", self.host);
        json!({"name": name, "source": source, "registry": registry})
    }
}

async fn registry(State(shelf): State<Arc<Mutex<Shelf>>>, request: Request) -> Response {
    let (answer, delay) = {
        let mut shelf = shelf.lock();
        (answer(&mut shelf, &request), shelf.delay)
    };
    if request.uri().path().contains("/manifests/") {
        tokio::time::sleep(delay).await;
    }
    match answer {
        Some(response) => response,
        None => pending().await,
    }
}

fn answer(shelf: &mut Shelf, request: &Request) -> Option<Response> {
    shelf.requests += 1;
    let given = request.headers().get(header::AUTHORIZATION).map_or("", |v| v.to_str().unwrap());
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}")));
    let [own, store] = &shelf.hosts;
    let Some(path) = request.uri().path().strip_prefix("/v2/check/") else {
        let is_scoped = request.uri().query() == Some("scope=repository%3Acheck%3Apull&service=m");
        return Some(if given == login && is_scoped && shelf.fault != Fault::RefusedLogin {
            json!({"token": TOKEN}).to_string().into_response()
        } else {
            (StatusCode::UNAUTHORIZED, given.to_owned()).into_response()
        });
    };
    if given != format!("Bearer {TOKEN}") {
        let challenge = format!(r#"Bearer realm="http://{own}/token",service="m""#);
        let headers = [(header::WWW_AUTHENTICATE, challenge)];
        return Some((StatusCode::UNAUTHORIZED, headers).into_response());
    }
    if request.method() == "GET" {
        shelf.fetched.push(path.into());
    }
    Some(match (shelf.fault, shelf.files.get(path)) {
        (Fault::Silence, _) => return None,
        (Fault::Outage, _) => {
            let error = json!({"errors": [{"code": "UNAVAILABLE", "message": given}]});
            (StatusCode::SERVICE_UNAVAILABLE, error.to_string()).into_response()
        }
        (Fault::EndlessManifest, _) => endless(),
        (_, None) => StatusCode::NOT_FOUND.into_response(),
        _ if path.starts_with("blobs/") => {
            Redirect::temporary(&format!("http://{store}/{path}")).into_response()
        }
        (_, Some(body)) => {
            ([("docker-content-digest", digest(body))], body.clone()).into_response()
        }
    })
}

async fn blobs(State(shelf): State<Arc<Mutex<Shelf>>>, request: Request) -> Response {
    let mut shelf = shelf.lock();
    shelf.has_leaked |= request.headers().contains_key(header::AUTHORIZATION);
    // A second hop, on which a client may think that it is still with the host it trusts.
    if request.uri().query().is_none() {
        return Redirect::temporary(&format!("{}?moved", request.uri().path())).into_response();
    }
    let mut blob = shelf.files[&request.uri().path()[1..]].clone();
    match shelf.fault {
        Fault::AlteredLayer => blob[100] ^= 1,
        Fault::TruncatedLayer => blob.truncate(100),
        Fault::EndlessLayer => return endless(),
        Fault::StalledLayer => {
            return Body::from_stream(stream::pending::<io::Result<Vec<u8>>>()).into_response();
        }
        Fault::None => {}
        // A pull that began under an earlier fault must not succeed under this one.
        _ => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
    }
    blob.into_response()
}

fn endless() -> Response {
    Body::from_stream(stream::repeat_with(|| io::Result::Ok(vec![b' '; 1 << 16]))).into_response()
}
