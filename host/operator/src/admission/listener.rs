//! HTTPS, for callers that may be slow or many: any pod can reach this port.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use rustls::ServerConfig;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tracing::{debug, warn};

use super::certificates::{Served, cryptography};

/// More callers wait in the kernel's queue, so that the controllers never run out of descriptors.
const MAX_CONNECTIONS: usize = 256;
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(5);
/// Longer than the API server keeps an idle connection, so that it is always the one to close.
const IDLE_LIMIT: Duration = Duration::from_secs(100);

pub(super) async fn serve(
    socket: &TcpListener,
    served: Arc<Served>,
    routes: Router,
) -> anyhow::Result<Infallible> {
    let config = ServerConfig::builder_with_provider(Arc::new(cryptography()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(served);
    let (tls, mut connections) = (TlsAcceptor::from(Arc::new(config)), JoinSet::new());
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = socket.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, peer)) => {
                    let connection = converse(stream, tls.clone(), routes.clone());
                    connections.spawn(async move {
                        if let Err(error) = connection.await {
                            debug!(%peer, %error, "a connection to the webhooks failed");
                        }
                    });
                }
                Err(error) => {
                    warn!(%error, "cannot accept a connection to the webhooks");
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}

async fn converse(stream: TcpStream, tls: TlsAcceptor, routes: Router) -> anyhow::Result<()> {
    stream.set_nodelay(true)?;
    let stream = timeout(HANDSHAKE_LIMIT, tls.accept(stream)).await??;
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_LIMIT);
    Ok(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await?)
}
