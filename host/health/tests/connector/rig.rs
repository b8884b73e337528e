//! A connector on loopback, and the cluster behind it.

use std::{
    collections::VecDeque,
    fs,
    future::pending,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use haulout_api::{config::intake::Intake, health::HealthEvent};
use haulout_health::{
    Cluster, Code, Connector, Destination, Identity, Metrics, PublishError, Publisher, Refusal,
    Relay, ReviewError, Socket, Variable,
};
use parking_lot::Mutex;
use prometheus_client::{encoding::text::encode, registry::Registry};
use tempfile::TempDir;
use tokio::{net::TcpListener, task::JoinSet};

#[derive(Default)]
pub struct State {
    pub settings: Mutex<Intake>,
    pub stored: Mutex<Vec<(Vec<HealthEvent>, Option<String>)>>,
    /// The answers to the next calls to store.
    pub refusals: Mutex<VecDeque<Refusal>>,
    /// Nothing is stored while a test holds this.
    pub pause: tokio::sync::Mutex<()>,
    metrics: Metrics,
}

/// Its valid tokens are `NAMESPACE/ACCOUNT/NODE/ANYTHING`.
struct Memory(Arc<State>);

impl Cluster for Memory {
    fn namespace(&self) -> &'static str {
        "home"
    }

    fn settings(&self) -> Intake {
        self.0.settings.lock().clone()
    }

    fn metrics(&self) -> &Metrics {
        &self.0.metrics
    }

    async fn review(&self, token: &str, audience: &str) -> Result<Identity, ReviewError> {
        match token.split('/').collect::<Vec<_>>()[..] {
            [namespace, account, node, _] if audience == Intake::default().audience => {
                Ok(Identity {
                    username: format!("system:serviceaccount:{namespace}:{account}"),
                    pod_uid: Some(format!("pod-on-{node}")),
                    node: Some(node.into()),
                })
            }
            ["stuck", _] => pending().await,
            ["outage"] => Err(ReviewError::Unanswered("connection refused".into())),
            _ => Err(ReviewError::Rejected("unknown".into())),
        }
    }

    async fn is_labelled(&self, caller: &Identity) -> Option<bool> {
        (!caller.username.ends_with("unseen")).then(|| caller.username.ends_with("labelled"))
    }

    async fn store(
        &self,
        events: Vec<HealthEvent>,
        receipt: Option<String>,
    ) -> Result<(), Refusal> {
        drop(self.0.pause.lock().await);
        self.0.refusals.lock().pop_front().map_or(Ok(()), Err)?;
        self.0.stored.lock().push((events, receipt));
        Ok(())
    }
}

pub struct Rig {
    pub state: Arc<State>,
    pub dir: TempDir,
    pub address: SocketAddr,
    connector: Arc<Connector<Memory>>,
    files: AtomicUsize,
    tasks: JoinSet<()>,
}

impl Rig {
    pub async fn start(settings: Intake) -> Self {
        let state = Arc::new(State { settings: settings.into(), ..State::default() });
        let mut rig = Self {
            connector: Connector::new(Memory(state.clone())),
            state,
            dir: TempDir::new().unwrap(),
            address: ([127, 0, 0, 1], 0).into(),
            files: AtomicUsize::new(0),
            tasks: JoinSet::new(),
        };
        let listener = TcpListener::bind(rig.address).await.unwrap();
        rig.address = listener.local_addr().unwrap();
        let connector = rig.connector.clone();
        rig.tasks.spawn(async move {
            let mut open = JoinSet::new();
            while let Ok((stream, peer)) = listener.accept().await {
                stream.set_nodelay(true).unwrap();
                open.extend(connector.seat(peer.ip()).map(|seat| seat.converse(stream)));
            }
        });
        rig
    }

    /// Closes every port, socket and connection.
    pub async fn stop(&mut self) {
        self.tasks.shutdown().await;
    }

    pub fn file(&self, text: &str) -> PathBuf {
        let path = self.dir.path().join(self.files.fetch_add(1, Ordering::Relaxed).to_string());
        fs::write(&path, text).unwrap();
        path
    }

    /// A publisher to the port.
    pub fn remote(&self, token: &str) -> Publisher {
        self.remote_with(&self.file(token), "1m")
    }

    pub fn remote_with(&self, token_file: &Path, retry_window: &str) -> Publisher {
        let lookup = |variable| match variable {
            Variable::Target => Some(self.address.to_string()),
            Variable::TokenPath => Some(token_file.display().to_string()),
            Variable::Insecure => Some("true".into()),
            Variable::RetryWindow => Some(retry_window.into()),
            Variable::CaFile | Variable::ServerName => None,
        };
        Publisher::new(Destination::from_variables(lookup, None, None).unwrap().unwrap())
    }

    /// A publisher to the socket called `name`.
    pub fn local(&self, name: &str, token: Option<&str>) -> Publisher {
        Publisher::new(Destination::socket(
            self.dir.path().join(name),
            token.map(|it| self.file(it)),
        ))
    }

    /// Serves the connector's own socket on a node, under the node's name.
    pub async fn add_socket(&mut self, node: &'static str) {
        let (socket, connector) = (self.bind(node).await, self.connector.clone());
        self.tasks.spawn(async move { match connector.serve(&socket, Some(node.into())).await {} });
    }

    pub async fn add_relay(&mut self, name: &str, token: &str) {
        let (socket, relay) = (self.bind(name).await, Relay::new(self.remote(token)));
        self.tasks.spawn(async move { match relay.serve(&socket).await {} });
    }

    async fn bind(&self, name: &str) -> Socket {
        Socket::bind(&self.dir.path().join(name)).await.unwrap()
    }

    /// The nodes of all the events stored so far.
    pub fn nodes(&self) -> Vec<String> {
        let stored = self.state.stored.lock();
        stored.iter().flat_map(|(events, _)| events).map(|it| it.node_name.clone()).collect()
    }

    /// The one series that ends with this.
    #[track_caller]
    pub fn metric(&self, series: &str) -> u64 {
        let (mut registry, mut text) = (Registry::default(), String::new());
        self.state.metrics.register(&mut registry);
        encode(&mut text, &registry).unwrap();
        let mut lines =
            text.lines().filter(|it| !it.starts_with('#')).filter_map(|it| it.split_once(' '));
        lines.find(|(name, _)| name.ends_with(series)).expect(&text).1.parse().unwrap()
    }

    #[track_caller]
    pub fn batches(&self, result: &str) -> u64 {
        self.metric(&format!("haulout_health_batches_total{{result=\"{result}\"}}"))
    }

    #[track_caller]
    pub fn violations(&self, reason: &str) -> u64 {
        self.metric(&format!("platform_connector_auth_violations_total{{reason=\"{reason}\"}}"))
    }

    pub async fn until(&self, series: &str, value: u64) {
        let wait = async {
            while self.metric(series) != value {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        tokio::time::timeout(Duration::from_mins(1), wait).await.expect(series);
    }
}

pub fn about(node: &str) -> HealthEvent {
    HealthEvent { version: 1, node_name: node.into(), ..HealthEvent::default() }
}

#[track_caller]
pub fn assert_refused(outcome: Result<(), PublishError>, expected: Code, words: &str) {
    match outcome {
        Err(PublishError::Refused { code, message, .. }) if code == expected => {
            assert!(message.contains(words), "{message:?} lacks {words:?}");
        }
        other => panic!("expected {expected:?}, not {other:?}"),
    }
}
