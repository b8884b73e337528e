//! TLS, for callers that may be slow or many: any pod can reach these ports.
//!
//! ```text
//! Secret ──► keyring ──┬─► certificates ──► Listener
//! a folder ────────────┘
//! ```

mod certificates;
mod keyring;

use std::{convert::Infallible, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context as _;
use certificates::Served;
use haulout_health::cryptography;
use jiff::Timestamp;
use rustls::ServerConfig;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tracing::{debug, warn};

use crate::{Metrics, run::Context};

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(5);

/// Who makes a listener's certificates.
#[derive(Debug, Clone)]
pub enum Certificates {
    /// The operator does, and each lasts this long.
    Own(Duration),
    /// Someone else, who keeps `tls.crt` and `tls.key` in this folder.
    Folder(PathBuf),
}

/// What sets one listener apart from another.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Purpose {
    /// What it serves, as in "a webhook certificate".
    pub name: &'static str,
    /// The first word of its flags.
    pub flags: &'static str,
    /// The protocol that it speaks, by its name in ALPN.
    pub protocol: &'static str,
    /// The key of the Secret under which its own certificates are kept.
    pub keyring: &'static str,
    pub note_expiry: fn(&Metrics, Timestamp),
}

/// A port, and the certificate that is presented on it.
pub(crate) struct Listener {
    pub address: SocketAddr,
    socket: TcpListener,
    served: Arc<Served>,
}

impl Listener {
    pub async fn bind(purpose: Purpose, address: SocketAddr) -> anyhow::Result<Self> {
        let socket = TcpListener::bind(address).await.with_context(|| {
            format!("cannot listen on {address}; choose another --{}-addr", purpose.flags)
        })?;
        Ok(Self { address: socket.local_addr()?, socket, served: Arc::new(Served::new(purpose)) })
    }

    /// Keeps the certificate current. Our own are for `host`, and `trusted` is told of them.
    pub async fn renew(
        &self,
        context: &Context,
        certificates: &Certificates,
        host: &str,
        trusted: &watch::Sender<Option<String>>,
    ) -> Infallible {
        match certificates {
            Certificates::Own(lifetime) => {
                keyring::keep(&self.served, context, host, *lifetime, trusted).await
            }
            Certificates::Folder(dir) => self.served.follow(dir, &context.metrics).await,
        }
    }

    /// Returns once there is a certificate to serve, and until then tells `report` why not.
    pub async fn ready(&self, report: impl Fn(String)) {
        self.served.ready(report).await;
    }

    /// Hands each connection to what `admit` gives for its peer, or closes it if that is nothing.
    ///
    /// Callers past `capacity` wait in the kernel's queue, so that the controllers never run out
    /// of descriptors.
    pub async fn serve<C, F>(
        &self,
        capacity: usize,
        admit: impl Fn(SocketAddr) -> Option<C>,
    ) -> anyhow::Result<Infallible>
    where
        C: FnOnce(TlsStream<TcpStream>) -> F + Send + 'static,
        F: Future<Output = hyper::Result<()>> + Send,
    {
        let Purpose { name, protocol, .. } = self.served.purpose;
        let mut config = ServerConfig::builder_with_provider(Arc::new(cryptography()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(self.served.clone());
        config.alpn_protocols = vec![protocol.into()];
        let (tls, mut open) = (TlsAcceptor::from(Arc::new(config)), JoinSet::new());
        loop {
            let accepted = tokio::select! {
                Some(_) = open.join_next() => continue,
                accepted = self.socket.accept(), if open.len() < capacity => accepted,
            };
            match accepted {
                Ok((stream, peer)) => {
                    let Some(converse) = admit(peer) else { continue };
                    let tls = tls.clone();
                    let connection = async move {
                        stream.set_nodelay(true)?;
                        let stream = timeout(HANDSHAKE_LIMIT, tls.accept(stream)).await??;
                        anyhow::Ok(converse(stream).await?)
                    };
                    open.spawn(async move {
                        if let Err(error) = connection.await {
                            debug!(%peer, %error, "a {name} connection failed");
                        }
                    });
                }
                Err(error) => {
                    warn!(%error, "cannot accept a {name} connection");
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}
