//! A site whose operator works through a proxy, and the steps that the drain tests share.

use std::{ops::Deref, pin::pin, sync::Arc};

use futures::StreamExt;
use haulout_api::{
    maintenance::{NodeMaintenance, NodeMaintenanceStatus, Phase},
    names::HOLDS_ANNOTATION,
};
use haulout_core::{cluster, slots::Ledger};
use haulout_lab::{
    Object, Proxy, Request, annotations::STOP_AFTER, builders::Workload, eventually, until,
};
use haulout_operator::observe::Slim;
use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{ConfigMap, Node, Pod},
};
use kube::{
    Api, ResourceExt,
    runtime::{WatchStreamExt, watcher},
};
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::support::{Operator, Site};

pub const LEDGER: &str = "haulout-system/haulout-slots";
pub const LEASE: &str = "haulout-system/haulout";
/// Lets the cases in one lab proceed side by side.
pub const NO_LIMIT: &str = "budgets: [{name: all, maxParallel: 100%}]\n";
pub const MARKS: &str = "cordon: {taints: [{key: ours, effect: NoSchedule}], labels: {out: 'yes'}}";
pub const NONE: [&str; 0] = [];

/// An operator, and the proxy that it works through.
pub struct Replica {
    pub operator: Operator,
    pub proxy: Proxy,
}

impl Replica {
    pub async fn start(site: &Site) -> Self {
        Self::start_with(site, site.proxy(), &[]).await
    }

    async fn start_with(site: &Site, proxy: Proxy, flags: &[&str]) -> Self {
        let replica = Self::spawn(site, proxy, flags).await;
        replica.operator.ready().await;
        replica
    }

    /// The lease is short enough to count time in renewals, and outlasts a busy machine's pauses.
    pub async fn spawn(site: &Site, proxy: Proxy, flags: &[&str]) -> Self {
        let mut command = site.run_command(proxy.kubeconfig());
        command.arg("--lease-duration=6s").args(flags);
        Self { operator: Operator::spawn(command).await, proxy }
    }

    /// Its writes, other than to the Lease. Asking for its own rights changes nothing.
    pub fn writes(&self) -> Vec<Request> {
        let mut writes = self.proxy.writes();
        writes.retain(|write| !write.is_lease() && !write.path.ends_with("accessreviews"));
        writes
    }

    /// Waits until it has gone to the Lease three more times, as leader or as standby.
    pub async fn a_while(&self) {
        let visits = || self.proxy.requests().iter().filter(|request| request.is_lease()).count();
        let before = visits();
        eventually("three visits to the Lease", async || visits() >= before + 3).await;
    }
}

/// A cluster with a leading operator, and a node `spare` for pods to move to.
pub struct Rig {
    pub leader: Replica,
    site: Site,
    pub flags: &'static [&'static str],
}

impl Deref for Rig {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Rig {
    pub async fn new(nodes: &[&str], config: &str) -> Self {
        let site = Site::new(&[nodes, &["spare"]].concat()).await;
        site.write_config(config).await;
        Self::on(site, &[]).await
    }

    /// Starts the operator on a site as it is. It and its successors get these flags.
    pub async fn on(site: Site, flags: &'static [&'static str]) -> Self {
        let leader = Replica::start_with(&site, site.proxy(), flags).await;
        leader.operator.leading().await;
        Self { leader, site, flags }
    }

    pub fn api(&self) -> &Proxy {
        &self.leader.proxy
    }

    pub async fn kill_operator(&mut self) {
        self.leader.operator.end_with(Signal::KILL).await;
        self.api().partition();
    }

    /// Starts a successor to a killed operator, sparing it the wait for the lease.
    pub async fn start_successor(&mut self) {
        self.start_successor_through(self.site.proxy()).await;
        self.leader.operator.leading().await;
    }

    /// Likewise, through a proxy that may have traps. They may spring before it is seen to lead.
    pub async fn start_successor_through(&mut self, proxy: Proxy) {
        self.delete::<Lease>(LEASE).await;
        self.leader = Replica::start_with(&self.site, proxy, self.flags).await;
    }

    /// A pod that may be evicted, and that nothing replaces.
    pub fn pod(&self, name: &str, node: &str) -> Workload<'_, Pod> {
        self.add_pod(name).on(node).managed()
    }

    /// Puts the one ready pod of `app` under a budget that is used up, though not for ever.
    pub async fn guard(&self, app: &str) {
        self.pod(&format!("{app}-peer"), "spare").label("app", app).never_ready().await;
        self.add_pdb(app).min_available(1).await;
    }

    pub async fn unguard(&self, app: &str) {
        self.update_pdb(app, json!({"minAvailable": 0})).await;
    }

    /// Lets a pod that `never_stops` finish terminating.
    pub async fn let_stop(&self, pod: &str) {
        self.annotate::<Pod>(pod, STOP_AFTER, None).await;
        self.wait_until_gone::<Pod>(pod).await;
    }

    pub async fn terminating(&self, pod: &str) {
        self.wait_for(pod, |pod: &Pod| pod.metadata.deletion_timestamp.is_some()).await;
    }

    pub async fn is_untouched(&self, pod: &str) -> bool {
        self.find::<Pod>(pod).await.is_some_and(|pod| pod.metadata.deletion_timestamp.is_none())
    }

    /// Creates or edits the request named after a node, with these drain settings.
    pub async fn request_drain(&self, node: &str, drain: Value) {
        self.request_with(node, json!({"nodeName": node, "drain": drain})).await;
    }

    pub async fn status(&self, request: &str) -> NodeMaintenanceStatus {
        self.get::<NodeMaintenance>(request).await.status.unwrap_or_default()
    }

    pub async fn drained(&self, request: &str) -> NodeMaintenanceStatus {
        self.in_phase(request, Phase::Drained).await
    }

    /// Waits for a blocker in the status and for its Event, and returns the blocker's message.
    pub async fn waits(&self, request: &str, blocker: &str, reason: &str) -> String {
        let message = self.blocked(request, blocker, reason).await;
        let what = format!("an Event {reason} that names {blocker}");
        let names_it = |notes: &Vec<String>| notes.iter().any(|note| note.contains(blocker));
        until(&what, async || self.events(request, reason).await, names_it).await;
        message
    }

    pub async fn is_cordoned(&self, node: &str) -> bool {
        is_cordoned(&self.get(node).await)
    }

    /// Checks that a node is in service, with no trace of a request.
    pub async fn assert_free(&self, node: &str) {
        let found: Node = self.get(node).await;
        assert!(!is_cordoned(&found), "{node} is cordoned");
        assert_eq!(found.annotations().get(HOLDS_ANNOTATION), None);
        assert!(!self.slots().await.contains(&node.into()), "{node} has a slot");
    }

    /// The nodes that have a slot.
    pub async fn slots(&self) -> Vec<String> {
        self.find(LEDGER).await.as_ref().map(slots_in).unwrap_or_default()
    }

    pub async fn slots_become(&self, nodes: &[&str]) {
        until("the slots to change", async || self.slots().await, |slots| slots == nodes).await;
    }

    /// The pods that the leader has asked to evict, in order. Each call must have named a UID.
    pub fn evictions(&self) -> Vec<String> {
        let named = |call: &Request| {
            let pod = call.evicted_pod()?;
            assert!(evicted_uid(call).is_some(), "no UID precondition: {call:?}");
            Some(pod.to_owned())
        };
        self.api().writes().iter().filter_map(named).collect()
    }

    /// Checks that, once news on its way has been stored, the leader only renews its lease.
    pub async fn assert_settles(&self) {
        self.leader.a_while().await;
        let before = self.leader.writes().len();
        self.leader.a_while().await;
        let calls = self.leader.writes().split_off(before);
        assert!(calls.is_empty(), "{calls:#?}");
    }

    /// Records every version of every object of a kind, from now on.
    pub async fn history<K: Object + Sync + 'static>(&self) -> History<K> {
        let existing = self.list::<K>().await.len();
        let mut history = History { versions: Arc::default(), task: JoinSet::new() };
        let (api, versions) = (Api::<K>::all(self.client()), history.versions.clone());
        history.task.spawn(async move {
            let mut objects = pin!(watcher(api, watcher::Config::default()).touched_objects());
            while let Some(object) = objects.next().await {
                versions.lock().push(object.expect("the watch misses nothing"));
            }
        });
        eventually("the watch to begin", async || history.versions.lock().len() >= existing).await;
        history
    }
}

/// See [`Rig::history`].
pub struct History<K> {
    versions: Arc<Mutex<Vec<K>>>,
    task: JoinSet<()>,
}

impl<K: Object> History<K> {
    /// The first version of any object.
    pub async fn first(&self) -> K {
        eventually("an object", async || self.versions.lock().first().cloned()).await
    }

    /// Everything recorded, once that includes this version of an object.
    pub async fn through(&self, last: &K) -> Vec<K> {
        let is_last = |version: &K| version.resource_version() == last.resource_version();
        eventually("the watch to catch up", async || self.versions.lock().iter().any(is_last))
            .await;
        self.versions.lock().clone()
    }
}

pub fn is_cordoned(node: &Node) -> bool {
    node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true))
}

/// The nodes that have a slot in this version of the ledger.
pub fn slots_in(map: &ConfigMap) -> Vec<String> {
    let stored = map.data.as_ref().and_then(|data| data.get("slots.json"));
    let ledger = stored.map(|json| Ledger::decode(json).unwrap()).unwrap_or_default();
    ledger.slots.into_iter().map(|slot| slot.node).collect()
}

pub fn evicted_uid(call: &Request) -> Option<&str> {
    call.body["deleteOptions"]["preconditions"]["uid"].as_str()
}

pub fn writes_node(call: &Request) -> bool {
    call.is_write() && call.path.starts_with("/api/v1/nodes/")
}

/// Has the API server refuse one kind of call, and waits until it does. Deleting the
/// `ValidatingAdmissionPolicyBinding` called `frozen` ends that.
pub async fn forbid(site: &Site, operation: &str, resource: &str, dry_run: &[&str]) {
    site.apply(&format!(
        "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: frozen}}
spec:
  matchConstraints:
    resourceRules:
      - {{apiGroups: ['*'], apiVersions: [v1], operations: [{operation}], resources: [{resource}]}}
  validations: [{{expression: 'false', message: not during the audit}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: frozen}}
spec: {{policyName: frozen, validationActions: [Deny]}}"
    ))
    .await;
    let attempt = async || {
        let mut kubectl = site.command(site.kubectl_path());
        let output = kubectl.args(dry_run).arg("--dry-run=server").output().await.unwrap();
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
    };
    until("the policy to bite", attempt, |said| said.contains("not during the audit")).await;
}

/// A node as the operator sees it.
pub fn slim(node: &Node) -> cluster::Node {
    Slim::slim(serde_json::from_value(json!(node)).unwrap())
}
