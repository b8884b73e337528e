//! Opening a connection, and reading the files that a caller is known by.

use std::{
    fmt::Display,
    fs::File,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use http::{HeaderValue, Uri, uri::Authority};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, UnixStream},
};
use tokio_rustls::TlsConnector;
use tonic::body::Body;

use super::{Destination, PublishError, destination::Route};
use crate::cryptography;

/// Far more than any token or bundle of certificates.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// An open connection. Its clones share it.
#[derive(Debug, Clone)]
pub(super) struct Connection {
    pub sender: SendRequest<Body>,
    pub origin: Uri,
}

impl Destination {
    pub(super) async fn connect(&self) -> Result<Connection, PublishError> {
        let unreachable = |error: io::Error| self.unreachable(error);
        match &self.route {
            Route::Socket(path) => {
                let stream = UnixStream::connect(path).await.map_err(unreachable)?;
                self.handshake(stream, "http://localhost").await
            }
            Route::Plaintext(target) => {
                let stream = dial(target).await.map_err(unreachable)?;
                self.handshake(stream, &format!("http://{target}")).await
            }
            Route::Tls { target, ca_file, server_name } => {
                let tls = connector(ca_file).await?;
                let stream = dial(target).await.map_err(unreachable)?;
                let stream = tls.connect(server_name.clone(), stream).await.map_err(|error| {
                    if error.kind() != io::ErrorKind::InvalidData {
                        return unreachable(error);
                    }
                    PublishError::Setup(format!(
                        "cannot trust {self}: {error}; check that {} has its certificate, and \
                         that this is for the name {}",
                        ca_file.display(),
                        server_name.to_str()
                    ))
                })?;
                self.handshake(stream, &format!("https://{target}")).await
            }
        }
    }

    /// The value of `authorization`. The kubelet replaces the file well before its token expires.
    pub(super) async fn credential(&self) -> Result<Option<HeaderValue>, PublishError> {
        let Some(path) = &self.token_path else { return Ok(None) };
        let token = read(path, "token").await?;
        let token = token.trim_ascii();
        let is_token = !token.is_empty() && token.iter().all(u8::is_ascii_graphic);
        let value = HeaderValue::from_bytes(&[b"Bearer ", token].concat()).ok();
        let mut value = value.filter(|_| is_token).ok_or_else(|| {
            PublishError::Setup(format!("{} has no token; it must hold that alone", path.display()))
        })?;
        value.set_sensitive(true);
        Ok(Some(value))
    }

    pub(super) fn unreachable(&self, cause: impl Display) -> PublishError {
        PublishError::Unreachable(format!(
            "no answer from {self}: {cause}; check that health events are served there"
        ))
    }

    async fn handshake(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        origin: &str,
    ) -> Result<Connection, PublishError> {
        let origin = origin.parse::<Uri>().map_err(|error| self.unreachable(error))?;
        let opened = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await;
        let (sender, driver) = opened.map_err(|error| self.unreachable(error))?;
        // It ends with the last sender, and its failure is that of the calls in flight.
        tokio::spawn(driver);
        Ok(Connection { sender, origin })
    }
}

async fn dial(target: &Authority) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(target.as_str()).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn connector(ca_file: &Path) -> Result<TlsConnector, PublishError> {
    let (pem, mut roots) = (read(ca_file, "CA").await?, RootCertStore::empty());
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).map_while(Result::ok));
    if roots.is_empty() {
        let why = format!("{} has no PEM certificate; name the CA's file", ca_file.display());
        return Err(PublishError::Setup(why));
    }
    let mut config = ClientConfig::builder_with_provider(Arc::new(cryptography()))
        .with_safe_default_protocol_versions()
        .map_err(|error| PublishError::Setup(error.to_string()))?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into()];
    Ok(Arc::new(config).into())
}

async fn read(path: &Path, what: &str) -> Result<Vec<u8>, PublishError> {
    let owned = path.to_owned();
    // One trip to a blocking thread, where tokio's own files take one for each step.
    let read = tokio::task::spawn_blocking(move || {
        let mut bytes = Vec::new();
        File::open(owned)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).map(|_| bytes)
    });
    read.await.map_err(io::Error::from).flatten().map_err(|error| {
        // A long path is more likely the token itself, given by mistake.
        let path = path.display().to_string();
        let path = if path.len() < 256 { &path } else { "as named" };
        PublishError::Setup(format!("cannot read the {what} file {path}: {error}; check the path"))
    })
}
