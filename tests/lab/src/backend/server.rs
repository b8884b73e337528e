//! Listening on loopback, with or without TLS.

use std::{
    net::{Ipv4Addr, TcpListener},
    sync::Arc,
};

use anyhow::Result;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, crypto::ring, pki_types::PrivatePkcs8KeyDer};
use tokio::{net::TcpStream, task::JoinSet};
use tokio_rustls::TlsAcceptor;
use tokio_util::{either::Either, task::AbortOnDropHandle};

use super::{Service, exchange::exchange};

/// A new authority, and a certificate from it for the loopback address.
pub(crate) struct Tls {
    pub authority: String,
    acceptor: TlsAcceptor,
}

impl Tls {
    pub fn issue() -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "Simulated backend");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let leaf = CertificateParams::new(["127.0.0.1".to_owned()])?.signed_by(&key, &authority)?;

        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
        let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![leaf.der().clone()], key.into())?;
        Ok(Self { authority: authority.pem(), acceptor: Arc::new(config).into() })
    }
}

/// Dropping it closes the port and every connection.
pub(crate) struct Server {
    pub url: String,
    _task: AbortOnDropHandle<()>,
}

impl Server {
    pub fn start(api: Arc<dyn Service>, tls: Option<&Tls>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr()?);
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let tls = tls.map(|tls| tls.acceptor.clone());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                tokio::select! {
                    Some(_) = connections.join_next() => {}
                    Ok((socket, _)) = listener.accept() => {
                        connections.spawn(converse(Arc::clone(&api), socket, tls.clone()));
                    }
                    else => {}
                }
            }
        });
        Ok(Self { url, _task: AbortOnDropHandle::new(task) })
    }
}

async fn converse(
    api: Arc<dyn Service>,
    socket: TcpStream,
    tls: Option<TlsAcceptor>,
) -> Result<()> {
    socket.set_nodelay(true)?;
    let stream = match tls {
        Some(tls) => Either::Left(tls.accept(socket).await?),
        None => Either::Right(socket),
    };
    // In a task of its own, a request takes effect even if its client goes away.
    let service = service_fn(|request| {
        let exchange = tokio::spawn(exchange(Arc::clone(&api), request));
        async { exchange.await? }
    });
    Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), service).await?)
}
