//! Publishing health events to an operator.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
};

use haulout_api::{config::intake::Intake, health::HealthEvent};
use haulout_health::{Destination, PublishError, Publisher, Variable};
use haulout_lab::Identity;
use k8s_openapi::api::core::v1::{ConfigMap, ServiceAccount};
use kube::{Api, api::PostParams};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{NAMESPACE, Operator, Site, chart};

/// A fault that a default rule cordons for.
pub fn fault(node: &str, check: &str) -> HealthEvent {
    HealthEvent {
        version: 1,
        agent: "gpu-health-monitor".into(),
        component_class: "GPU".into(),
        check_name: check.into(),
        is_fatal: true,
        node_name: node.into(),
        ..HealthEvent::default()
    }
}

/// What clears that fault.
pub fn recovery(node: &str, check: &str) -> HealthEvent {
    HealthEvent { is_fatal: false, is_healthy: true, ..fault(node, check) }
}

/// A configuration in which a socket takes events about any node at any rate, and the breaker is
/// off. `changes` are laid over it.
pub fn config(changes: Value) -> String {
    let intake = json!({"mode": "audit", "eventsPerSecond": 0});
    let mut all = json!({"quarantine": {"intake": intake, "circuitBreaker": {"enabled": false}}});
    chart::overlay(&mut all, changes);
    format!("{all:#}")
}

/// Starts an operator with that [`config`], waits until it leads, and connects to its socket.
pub async fn operator(site: &Site, changes: Value) -> (Operator, Monitor) {
    allow_intake(site).await;
    site.write_config(&config(changes)).await;
    let operator = Operator::start(run_command(site)).await;
    operator.leading().await;
    let monitor = Monitor::on_socket(&operator).await;
    (operator, monitor)
}

/// Gives the operator's account what it needs to take events, whatever the chart's values were.
pub async fn allow_intake(site: &Site) {
    let rule = |group: &str, resource: &str, names: &[&str], verbs: &[&str]| json!({"apiGroups": [group], "resources": [resource], "resourceNames": names, "verbs": verbs});
    let rules = [
        rule("authentication.k8s.io", "tokenreviews", &[], &["create"]),
        rule("", "secrets", &["haulout-webhook"], &["list", "watch", "update"]),
        rule("", "configmaps", &["haulout-events-ca"], &["update"]),
    ];
    let (rbac, metadata) = ("rbac.authorization.k8s.io/v1", json!({"name": "intake"}));
    for object in [
        json!({"apiVersion": "v1", "kind": "Secret",
            "metadata": {"name": "haulout-webhook", "namespace": NAMESPACE}}),
        json!({"apiVersion": rbac, "kind": "ClusterRole", "metadata": metadata, "rules": rules}),
        json!({"apiVersion": rbac, "kind": "ClusterRoleBinding", "metadata": metadata,
            "roleRef": {"kind": "ClusterRole", "name": "intake"},
            "subjects": [{"kind": "ServiceAccount", "name": "haulout", "namespace": NAMESPACE}]}),
    ] {
        site.apply(&object.to_string()).await;
    }
}

/// The command for an operator that takes events over TLS, and on a socket of its own on node `n1`.
pub fn run_command(site: &Site) -> Command {
    let mut command = site.run_command(&site.kubeconfig_as(Identity::Operator));
    command.args(["--events-addr=127.0.0.1:0", "--events-host=127.0.0.1", "--events-node=n1"]);
    command.arg("--events-socket").arg(fresh_path(site, "sock"));
    command
}

/// A name in the lab's folder that nothing has yet.
pub fn fresh_path(site: &Site, extension: &str) -> PathBuf {
    site.dir().join(format!("{}.{extension}", next_number()))
}

fn next_number() -> usize {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed)
}

/// A file in the lab's folder.
pub fn file(site: &Site, text: &str) -> PathBuf {
    let path = fresh_path(site, "txt");
    fs::write(&path, text).unwrap();
    path
}

/// Runs a pod `NAMESPACE/NAME` on a node, with a ServiceAccount of the same name, and returns a
/// file with its projected token.
pub async fn pod_token(site: &Site, name: &str, node: &str) -> PathBuf {
    let (namespace, account) = name.split_once('/').unwrap();
    let metadata = json!({"namespace": namespace, "name": account});
    site.apply(
        &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}).to_string(),
    )
    .await;
    site.add_pod(name).on(node).spec("serviceAccountName", json!(account)).await;
    token(site, name, json!({})).await
}

/// Another token for such a pod. `changes` are laid over the spec of the request for it.
pub async fn token(site: &Site, name: &str, changes: Value) -> PathBuf {
    let (namespace, account) = name.split_once('/').unwrap();
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "name": account});
    let mut spec = json!({"audiences": [Intake::default().audience], "boundObjectRef": pod});
    chart::overlay(&mut spec, changes);
    let request = serde_json::from_value(json!({"spec": spec})).unwrap();
    let accounts = Api::<ServiceAccount>::namespaced(site.client(), namespace);
    let reply = accounts.create_token_request(account, &PostParams::default(), &request).await;
    file(site, json!(reply.unwrap())["status"]["token"].as_str().unwrap())
}

/// A file with the certificates that a ready operator has published.
pub async fn ca_file(site: &Site) -> PathBuf {
    let map = site.get::<ConfigMap>(&format!("{NAMESPACE}/haulout-events-ca")).await;
    file(site, &map.data.unwrap()["ca.crt"])
}

/// A publisher with one connection to one replica.
#[derive(Clone)]
pub struct Monitor(pub Publisher);

impl Monitor {
    /// One with no token, on the socket of an operator or a relay.
    pub async fn on_socket(operator: &Operator) -> Self {
        let path = operator.announced("events_socket").await;
        Self(Publisher::new(Destination::socket(path.into(), None)))
    }

    pub async fn over_tls(site: &Site, operator: &Operator, token: &Path) -> Self {
        let (target, ca_file) = (operator.announced("events_address").await, ca_file(site).await);
        let lookup = |variable| match variable {
            Variable::Target => Some(target.clone()),
            Variable::CaFile => Some(ca_file.display().to_string()),
            Variable::TokenPath => Some(token.display().to_string()),
            _ => None,
        };
        Self(Publisher::new(Destination::from_variables(lookup, None, None).unwrap().unwrap()))
    }

    /// Returns once the event is stored.
    pub async fn send(&self, event: HealthEvent) {
        self.try_send(&[event]).await.unwrap();
    }

    /// Sends a batch once, under a new idempotency key.
    pub async fn try_send(&self, events: &[HealthEvent]) -> Result<(), PublishError> {
        self.0.publish(events, &next_number().to_string()).await
    }
}
