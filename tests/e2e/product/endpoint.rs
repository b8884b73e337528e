//! An HTTP server on loopback, for plugins to call.

use std::{io, net::SocketAddr, sync::Arc};

use axum::{
    Router,
    http::{HeaderMap, Method, StatusCode, Uri, header::AUTHORIZATION},
    serve::Listener,
};
use haulout_lab::until;
use parking_lot::Mutex;
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};
use serde_json::{Value, json};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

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
        Self::serve("http", TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    /// One that speaks TLS, and the certificate by which to trust it.
    pub async fn secure() -> (Self, String) {
        let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
        #[expect(deprecated, reason = "the only provider that is built")]
        let config =
            ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![own.cert.der().clone()], key.into()).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        (Self::serve("https", Secure(listener, Arc::new(config).into())), own.cert.pem())
    }

    fn serve(scheme: &str, listener: impl Listener<Addr = SocketAddr>) -> Self {
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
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

struct Secure(TcpListener, TlsAcceptor);

impl Listener for Secure {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (socket, peer) = Listener::accept(&mut self.0).await;
            if let Ok(stream) = self.1.accept(socket).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
