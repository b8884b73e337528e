//! The platform connector: it finds out who calls, checks the batch, and has it stored.

mod authority;
mod limits;
mod session;
mod tokens;

use std::{convert::Infallible, net::IpAddr, sync::Arc, time::Instant};

pub use authority::{Entrance, Identity};
use haulout_api::{config::intake::Intake, health::HealthEvent};
use limits::{Buckets, Connections, Rate};
use parking_lot::Mutex;
use session::Session;
pub use tokens::ReviewError;
use tokens::Tokens;
use tokio::io::{AsyncRead, AsyncWrite};
use tracing::warn;

use crate::{Expiring, Metrics, Socket, grpc, room::Room};

/// For each kind of refusal. Past it they are only counted, so that no caller can flood the log.
const LOG_RATE: Rate = Rate { per_second: 1, burst: 10 };

/// What a connector needs of the operator.
pub trait Cluster: Send + Sync + 'static {
    /// The operator's namespace.
    fn namespace(&self) -> &str;

    /// The settings now in force.
    fn settings(&self) -> Intake;

    /// Where to count.
    fn metrics(&self) -> &Metrics;

    /// Asks the API server whose a token is, if it is valid for the audience.
    fn review(
        &self,
        token: &str,
        audience: &str,
    ) -> impl Future<Output = Result<Identity, ReviewError>> + Send;

    /// Whether a caller's pod has [`crate::PUBLISHER_LABEL`], unless no such pod is known.
    fn is_labelled(&self, caller: &Identity) -> impl Future<Output = Option<bool>> + Send;

    /// Returns once a valid batch would survive a crash. One with a known receipt is a replay.
    ///
    /// The future is dropped if the caller gives up.
    fn store(
        &self,
        events: Vec<HealthEvent>,
        receipt: Option<String>,
    ) -> impl Future<Output = Result<(), Refusal>> + Send;
}

/// Why a valid batch was not stored. Each has a whole message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// It names a node that does not exist.
    UnknownNode(String),
    /// A node has as many open faults as it may.
    Full(String),
    /// It may be stored if it is sent again.
    Unavailable(String),
}

/// What all the connections of one replica share.
pub struct Connector<C> {
    cluster: C,
    tokens: Tokens,
    rates: Mutex<Buckets>,
    log_rates: Mutex<Buckets>,
    rooms: Mutex<Expiring<String, Room>>,
    connections: Mutex<Connections>,
}

impl<C: Cluster> Connector<C> {
    /// A connector that knows no token yet.
    pub fn new(cluster: C) -> Arc<Self> {
        Arc::new(Self {
            cluster,
            tokens: Tokens::default(),
            rates: Mutex::default(),
            log_rates: Mutex::default(),
            rooms: Mutex::new(Expiring::new(1 << 16)),
            connections: Mutex::default(),
        })
    }

    /// Answers the callers of a socket on `node`.
    pub async fn serve(self: &Arc<Self>, socket: &Socket, node: Option<String>) -> Infallible {
        let entrance = Entrance::Socket { node };
        socket.serve(|| Session::new(self.clone(), entrance.clone())).await
    }

    /// Room for a connection from this address, if the limits leave any.
    pub fn seat(self: &Arc<Self>, address: IpAddr) -> Option<Seat<C>> {
        let opened = self.connections.lock().open(address, &self.cluster.settings());
        if let Err(limit) = opened {
            self.cluster.metrics().connections_refused.inc();
            if self.may_log(limit) {
                warn!(%address, "refused a publisher's connection; raise quarantine.intake.{limit}");
            }
            return None;
        }
        self.cluster.metrics().connections.inc();
        Some(Seat { connector: self.clone(), address })
    }

    fn room_of(&self, publisher: &str) -> Room {
        let (mut rooms, now) = (self.rooms.lock(), Instant::now());
        let room = rooms.get(publisher, now).map(|(room, _)| room.clone()).unwrap_or_default();
        rooms.insert(publisher.into(), room.clone(), now + std::time::Duration::from_mins(1), now);
        room
    }

    fn may_log(&self, kind: &str) -> bool {
        self.log_rates.lock().take(kind, 1, LOG_RATE, Instant::now()).is_ok()
    }
}

/// Room for one connection over the network, until it is dropped.
pub struct Seat<C: Cluster> {
    connector: Arc<Connector<C>>,
    address: IpAddr,
}

impl<C: Cluster> Seat<C> {
    /// Answers calls until the client leaves or falls silent. Securing `stream` is the caller's job.
    pub async fn converse(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> hyper::Result<()> {
        grpc::converse(stream, Session::new(self.connector.clone(), Entrance::Network)).await
    }
}

impl<C: Cluster> Drop for Seat<C> {
    fn drop(&mut self) {
        self.connector.connections.lock().close(self.address);
        self.connector.cluster.metrics().connections.dec();
    }
}
