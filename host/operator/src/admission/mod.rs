//! The admission webhooks. Every replica serves them; the leader tells the API server how.
//!
//! ```text
//! Secret, or a folder ──► certificates ──► listener ──► review
//!                              └─────────► registration ──► ValidatingWebhookConfiguration
//! ```

mod certificates;
mod keyring;
mod listener;
mod registration;
mod review;

use std::{convert::Infallible, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context as _;
use certificates::Served;
use haulout_api::names::SERVICE;
pub use registration::{is_registered_by_operator, unregister};
use tokio::{net::TcpListener, sync::watch};
use tracing::info;
use url::{Host, Url};

use crate::run::Context;

/// How to serve the webhooks.
#[derive(Debug, Clone)]
pub struct WebhookOptions {
    /// Where to listen.
    pub addr: SocketAddr,
    /// Where the API server reaches that address, if not through the Service.
    pub url: Option<Url>,
    /// Where the certificate comes from.
    pub certificates: Certificates,
}

/// Who makes the webhooks' certificates.
#[derive(Debug, Clone)]
pub enum Certificates {
    /// The operator does, and each lasts this long.
    Own(Duration),
    /// Someone else, who keeps `tls.crt` and `tls.key` in this folder.
    Folder(PathBuf),
}

/// One replica's webhooks.
pub(crate) struct Webhooks {
    options: WebhookOptions,
    socket: TcpListener,
    served: Arc<Served>,
    /// The certificates for the API server to trust, where they are our own.
    bundle: watch::Sender<Option<String>>,
}

impl Webhooks {
    pub async fn bind(options: WebhookOptions) -> anyhow::Result<Self> {
        let address = options.addr;
        let socket = (TcpListener::bind(address).await).with_context(|| {
            format!("cannot listen on {address}; choose another --webhook-addr")
        })?;
        info!(webhook_address = %socket.local_addr()?, "serving the admission webhooks");
        Ok(Self { options, socket, served: Arc::default(), bundle: watch::Sender::new(None) })
    }

    /// Answers the API server, with a certificate that is kept current.
    pub async fn serve(&self, context: &Arc<Context>) -> anyhow::Result<Infallible> {
        let renew = async {
            match &self.options.certificates {
                Certificates::Own(lifetime) => keyring::keep(self, context, *lifetime).await,
                Certificates::Folder(dir) => self.served.follow(dir, &context.metrics).await,
            }
        };
        let routes = review::routes(context.clone());
        tokio::select! {
            never = renew => Ok(never),
            ended = listener::serve(&self.socket, self.served.clone(), routes) => ended,
        }
    }

    /// Returns once there is a certificate to serve, and until then tells `report` why not.
    pub async fn ready(&self, report: impl Fn(String)) {
        self.served.ready(report).await;
    }

    /// Keeps the API server's record of the webhooks right. This is the leader's job.
    pub async fn register(&self, context: &Context) {
        registration::keep(self, context).await;
    }

    /// The name or address for which the API server expects a certificate.
    fn host(&self, namespace: &str) -> String {
        match self.options.url.as_ref().and_then(Url::host) {
            Some(Host::Ipv6(address)) => address.to_string(),
            Some(host) => host.to_string(),
            None => format!("{SERVICE}.{namespace}.svc"),
        }
    }
}
