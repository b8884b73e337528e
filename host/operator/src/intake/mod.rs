//! Takes health events in, over TLS and on a socket. Every replica does.
//!
//! The protocol and the rules on publishers are [`haulout_health`]'s. This gives it its ports,
//! its certificate and the cluster.

mod cluster;
mod trust;

use std::{
    convert::Infallible, future::pending, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration,
};

use anyhow::Context as _;
use cluster::Operator;
use haulout_health::{Connector, Socket};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{sync::watch, time::sleep};
use tracing::{error, info, warn};

use crate::{
    run::Context,
    tls::{Certificates, Listener, Purpose},
};

const PURPOSE: Purpose = Purpose {
    name: "health event",
    flags: "events",
    protocol: "h2",
    keyring: "events-keyring.json",
    note_expiry: |metrics, expires| metrics.intake.certificate_served(expires),
};
/// A monitor may read the CA only when it starts, and then has a quarter of this to restart in.
const CERTIFICATE_LIFETIME: Duration = Duration::from_hours(10 * 365 * 24);
/// The Service through which publishers reach the operator.
const SERVICE: &str = "haulout-events";
/// The file descriptors that publishers leave to the rest of the operator.
const RESERVED_DESCRIPTORS: u64 = 768;

/// Where to take health events in.
#[derive(Debug, Clone, Default)]
pub struct IntakeOptions {
    /// Where to listen with TLS.
    pub addr: Option<SocketAddr>,
    /// Where to make a Unix socket.
    pub socket: Option<PathBuf>,
    /// The node that the socket is on.
    pub node: Option<String>,
    /// A folder with `tls.crt` and `tls.key`. Without one, the operator makes certificates.
    pub cert_dir: Option<PathBuf>,
    /// The name or address that those are for, if not the Service's.
    pub host: Option<String>,
}

/// One replica's intake.
pub(crate) struct Intake {
    options: IntakeOptions,
    listener: Option<Listener>,
    socket: Option<Socket>,
    /// What it has yet to do, besides getting a certificate, before publishers can be served.
    review_check: Prerequisite,
    publication: Prerequisite,
}

/// Something that is tried until it works, and why it has not yet.
struct Prerequisite(watch::Sender<Option<String>>);

impl Prerequisite {
    fn new(waiting_for: Option<&str>) -> Self {
        Self(watch::Sender::new(waiting_for.map(|what| format!("waiting for {what}"))))
    }

    fn report(&self, trouble: Option<String>) {
        if self.0.send_replace(trouble.clone()) != trouble
            && let Some(trouble) = trouble
        {
            error!("{trouble}");
        }
    }

    async fn done(&self, report: impl Fn(String)) {
        let mut troubles = self.0.subscribe();
        let _ = troubles.wait_for(|trouble| trouble.clone().map(&report).is_none()).await;
    }
}

impl Intake {
    pub async fn bind(options: IntakeOptions) -> anyhow::Result<Self> {
        let (mut listener, mut socket) = (None, None);
        if let Some(address) = options.addr {
            let listener = listener.insert(Listener::bind(PURPOSE, address).await?);
            info!(events_address = %listener.address, "taking health events over TLS");
        }
        if let Some(path) = &options.socket {
            let (bound, path) = (Socket::bind(path).await, path.display());
            socket = Some(bound.with_context(|| format!("cannot use --events-socket {path}"))?);
            info!(events_socket = %path, node = options.node, "taking health events on a socket");
            if options.node.is_none() {
                warn!(
                    "the socket's node is not known, so its callers need tokens; set --events-node"
                );
            }
        }
        let has_own_certificates = listener.is_some() && options.cert_dir.is_none();
        Ok(Self {
            review_check: Prerequisite::new(Some("a trial TokenReview")),
            publication: Prerequisite::new(has_own_certificates.then_some("the publishers' CA")),
            options,
            listener,
            socket,
        })
    }

    /// Answers publishers. They wait in the kernel's queue until the configuration is known.
    pub async fn serve(&self, context: &Arc<Context>) -> anyhow::Result<Infallible> {
        context.plugins.configured().await;
        let connector = Connector::new(Operator(context.clone()));
        let on_socket = async {
            let Some(socket) = &self.socket else { return pending().await };
            connector.serve(socket, self.options.node.clone()).await
        };
        let check = async {
            while let Some(trouble) = cluster::try_a_review(context).await {
                self.review_check.report(Some(trouble));
                sleep(Duration::from_secs(1)).await;
            }
            self.review_check.report(None);
            pending().await
        };
        tokio::select! {
            ended = self.serve_tls(context, &connector) => ended,
            never = on_socket => Ok(never),
            never = check => never,
        }
    }

    /// Returns once publishers can be served, and until then tells `report` why not.
    pub async fn ready(&self, report: impl Fn(String)) {
        self.review_check.done(&report).await;
        if let Some(listener) = &self.listener {
            listener.ready(&report).await;
        }
        self.publication.done(&report).await;
    }

    async fn serve_tls(
        &self,
        context: &Context,
        connector: &Arc<Connector<Operator>>,
    ) -> anyhow::Result<Infallible> {
        let Some(listener) = &self.listener else { return pending().await };
        let IntakeOptions { cert_dir, host, .. } = self.options.clone();
        let own = Certificates::Own(CERTIFICATE_LIFETIME);
        let certificates = cert_dir.map_or(own, Certificates::Folder);
        let host = host.unwrap_or_else(|| format!("{SERVICE}.{}.svc", context.writer.namespace));
        let (trusted, bundles) = watch::channel(None);
        let admit = |peer: SocketAddr| {
            let seat = connector.seat(peer.ip())?;
            Some(move |stream| seat.converse(stream))
        };
        tokio::select! {
            ended = listener.serve(claim_descriptors(), admit) => ended,
            never = listener.renew(context, &certificates, &host, &trusted) => Ok(never),
            never = trust::publish(context, bundles, &self.publication) => Ok(never),
        }
    }
}

/// Raises the limit on open files as far as it goes, and returns how many publishers may use.
///
/// A container may start with 1,024, and each node has a connection or several.
fn claim_descriptors() -> usize {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    // If it is refused, the old limit is the one to keep within.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    usize::try_from(limit.saturating_sub(RESERVED_DESCRIPTORS).max(16)).unwrap_or(usize::MAX)
}
