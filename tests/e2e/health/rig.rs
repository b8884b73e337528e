//! A drain rig whose operator takes events on a socket.

use std::ops::{Deref, DerefMut};

use haulout_api::{
    health::HealthEvent,
    maintenance::Phase,
    maintenance_request::{MaintenanceRequest, MaintenanceRequestStatus},
    names::STATE_LABEL,
    quarantine_drain::{QuarantineDrain, QuarantineDrainStatus},
    validation::{self, ValidationRequest, ValidationRequestStatus},
};
use haulout_core::quarantine::Faults;
use haulout_lab::{
    annotations::{FAIL_AFTER, SUCCEED_AFTER},
    eventually,
    pods::is_finished,
    until,
};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{
    drain::rig::{Rig, is_cordoned, slim},
    support::{
        NAMESPACE, Site, chart,
        events::{self, Monitor},
    },
};

/// The kind that stands for a repair resource. It is a ConfigMap, so that it needs no CRD.
pub fn repair(name: &str, action: &str) -> Value {
    let metadata = json!({"namespace": NAMESPACE, "labels": {"why": "{{ .HealthEvent.Message }}"}});
    let data = json!({"node": "{{ .NodeName }}", "why": "{{ .HealthEvent.Message }}"});
    let template =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
    json!({"name": name, "actions": [action], "template": template})
}

/// A rule set for the events of one check, with whatever else it says.
pub fn rule(check: &str, actions: Value) -> Value {
    let condition =
        json!({"kind": "HealthEvent", "expression": format!("event.checkName == '{check}'")});
    let mut set = json!({"name": check, "match": {"all": [condition]}});
    chart::overlay(&mut set, actions);
    set
}

pub fn rule_sets(sets: &[Value]) -> Value {
    json!([{"name": "rule-sets", "settings": {"ruleSets": sets}}])
}

pub struct Ward(Rig);

impl Deref for Ward {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.0
    }
}

impl DerefMut for Ward {
    fn deref_mut(&mut self) -> &mut Rig {
        &mut self.0
    }
}

impl Ward {
    /// A cluster with these nodes and `spare`, every one of which may be out at once.
    pub async fn new(nodes: &[&str], config: Value) -> Self {
        Self::on(Self::site(nodes).await, config, Vec::new()).await
    }

    pub async fn site(nodes: &[&str]) -> Site {
        let values =
            json!({"controllers": {"maintenance-request": true}, "rbac": {"forceDelete": true}});
        Site::with_values(&[nodes, &["spare"]].concat(), values).await
    }

    pub async fn on(site: Site, config: Value, mut flags: Vec<String>) -> Self {
        events::allow_intake(&site).await;
        site.write_config(&Self::config(config)).await;
        let socket = format!("--events-socket={}", events::fresh_path(&site, "sock").display());
        flags.extend([socket, "--events-node=n1".into(), "--enable=maintenance-request".into()]);
        let flags: Vec<&str> = flags.into_iter().map(|flag| &*flag.leak()).collect();
        Self(Rig::on(site, flags.leak()).await)
    }

    fn config(changes: Value) -> String {
        let mut all = json!({"budgets": [{"name": "all", "maxParallel": "100%"}]});
        chart::overlay(&mut all, changes);
        events::config(all)
    }

    pub async fn reconfigure(&self, changes: Value) {
        self.configure(&Self::config(changes)).await;
    }

    pub async fn restart(&mut self) {
        self.kill_operator().await;
        self.start_successor().await;
    }

    pub async fn monitor(&self) -> Monitor {
        Monitor::on_socket(&self.leader.operator).await
    }

    /// Returns once the event is stored.
    pub async fn send(&self, event: HealthEvent) {
        self.monitor().await.send(event).await;
    }

    pub async fn faults(&self, node: &str) -> Faults {
        Faults::of(&slim(&self.get(node).await)).unwrap()
    }

    /// Each of a node's taints, as `key=value:effect`.
    pub async fn taints(&self, node: &str) -> Vec<String> {
        let taints = self.get::<Node>(node).await.spec.unwrap().taints.unwrap_or_default();
        let mut taints: Vec<_> = taints
            .into_iter()
            .map(|it| format!("{}={}:{}", it.key, it.value.unwrap_or_default(), it.effect))
            .collect();
        taints.sort();
        taints
    }

    pub async fn taints_become(&self, node: &str, taints: &[&str]) {
        until("the taints to change", async || self.taints(node).await, |it| it == taints).await;
    }

    pub async fn cordoned(&self, node: &str) -> Node {
        self.wait_for(node, is_cordoned).await
    }

    pub async fn in_state(&self, node: &str, state: &str) -> Node {
        self.wait_for(node, |it: &Node| it.labels().get(STATE_LABEL).is_some_and(|it| it == state))
            .await
    }

    /// Waits until a node has no annotation, label or slot of ours, and returns it.
    pub async fn unrecorded(&self, node: &str) -> Node {
        let is_ours = |key: &String| key.starts_with("haulout.dev/") || key.contains("nvidia.com/");
        let found = self
            .wait_for(node, |it: &Node| {
                !it.annotations().keys().chain(it.labels().keys()).any(is_ours)
            })
            .await;
        until("its slot to be freed", async || self.slots().await, |it| !it.contains(&node.into()))
            .await;
        found
    }

    /// The same, and checks that it is in service.
    pub async fn released(&self, node: &str) {
        assert!(!is_cordoned(&self.unrecorded(node).await));
        assert_eq!(self.taints(node).await, [""; 0]);
    }

    pub async fn drains_of(&self, node: &str) -> Vec<QuarantineDrain> {
        let mut all = self.list::<QuarantineDrain>().await;
        all.retain(|drain| drain.spec.node_name == node);
        all
    }

    /// Waits for a QuarantineDrain of a node whose status satisfies `accept`, and returns its name.
    pub async fn drain_where(
        &self,
        node: &str,
        accept: impl Fn(&QuarantineDrainStatus) -> bool,
    ) -> String {
        eventually("a QuarantineDrain to get there", async || {
            let all = self.drains_of(node).await;
            let found = all.iter().find(|it| it.status.as_ref().is_some_and(&accept));
            found
                .map(ResourceExt::name_any)
                .ok_or_else(|| json!(all.iter().map(|it| &it.status).collect::<Vec<_>>()))
        })
        .await
    }

    pub async fn drain_waits(&self, node: &str, blocker: &str, reason: &str) -> String {
        self.drain_where(node, |it| {
            it.drain.blockers.iter().any(|it| it.name == blocker && it.reason == reason)
        })
        .await
    }

    pub async fn drain_in(&self, node: &str, phase: Phase) -> String {
        self.drain_where(node, |it| it.drain.phase == phase).await
    }

    /// The writes that have created a [`repair`].
    pub fn repairs_requested(&self) -> usize {
        self.api().writes().iter().filter(|it| it.body["data"]["node"].is_string()).count()
    }

    /// Creates a MaintenanceRequest. `changes` are laid over a valid spec.
    pub async fn plan_maintenance(&self, name: &str, node: &str, changes: Value) {
        let event = json!({"version": 1, "agent": "cloud", "checkName": "Host", "nodeName": node});
        let mut spec = json!({"healthEvent": event});
        chart::overlay(&mut spec, changes);
        let version = "nvsentinel.dgxc.nvidia.com/v1";
        let request = json!({"apiVersion": version, "kind": "MaintenanceRequest", "metadata": {"name": name}, "spec": spec});
        self.apply(&request.to_string()).await;
    }

    /// Waits until a MaintenanceRequest's condition has this reason, and returns its message.
    pub async fn condition(&self, name: &str, type_: &str, reason: &str) -> String {
        eventually(&format!("{type_} of {name} to be {reason}"), async || {
            let status = self.request_status(name).await;
            let found = status.condition(type_).filter(|it| it.reason == reason);
            found.map(|it| it.message.clone()).ok_or_else(|| json!(status))
        })
        .await
    }

    pub async fn request_status(&self, name: &str) -> MaintenanceRequestStatus {
        let mut request = self.get::<MaintenanceRequest>(name).await;
        request.restore_status().unwrap();
        request.status.unwrap_or_default()
    }

    pub async fn validate(&self, name: &str, nodes: &[&str], tests: &[&str]) {
        let nodes: Vec<Value> = nodes.iter().map(|name| json!({"name": name})).collect();
        let (version, spec) =
            ("nvsentinel.nvidia.com/v1alpha1", json!({"nodes": nodes, "tests": tests}));
        let request = json!({"apiVersion": version, "kind": "ValidationRequest", "metadata": {"name": name}, "spec": spec});
        self.apply(&request.to_string()).await;
    }

    pub async fn validation_where(
        &self,
        name: &str,
        accept: impl Fn(&ValidationRequestStatus) -> bool,
    ) -> ValidationRequestStatus {
        let status = async || {
            let mut request = self.find::<ValidationRequest>(name).await?;
            request.restore_status().unwrap();
            request.status
        };
        until(&format!("request {name}"), status, |it| it.as_ref().is_some_and(&accept))
            .await
            .unwrap()
    }

    pub async fn validation_in(
        &self,
        name: &str,
        phase: validation::Phase,
    ) -> ValidationRequestStatus {
        self.validation_where(name, |it| it.phase == phase).await
    }

    /// Waits for a test's pod to run on a node, and returns it.
    pub async fn test_pod(&self, node: &str) -> Pod {
        eventually("a test to run", async || {
            self.list::<Pod>().await.into_iter().find(|pod| {
                let is_live = !is_finished(pod) && pod.metadata.deletion_timestamp.is_none();
                let is_decided = [SUCCEED_AFTER, FAIL_AFTER]
                    .iter()
                    .any(|it| pod.annotations().contains_key(*it));
                is_live
                    && !is_decided
                    && pod.labels().contains_key("haulout.dev/validation")
                    && haulout_lab::pods::node_of(pod) == Some(node)
            })
        })
        .await
    }

    /// Has the test that runs on a node pass or fail.
    pub async fn end_test(&self, node: &str, passes: bool) {
        let name = format!("{NAMESPACE}/{}", self.test_pod(node).await.name_any());
        self.annotate::<Pod>(&name, if passes { SUCCEED_AFTER } else { FAIL_AFTER }, Some("0s"))
            .await;
    }
}
