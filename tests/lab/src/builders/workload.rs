//! Pods, and the controllers that make them from a template.

use std::{marker::PhantomData, time::Duration};

use futures::future::LocalBoxFuture;
use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, StatefulSet},
    core::v1::{Node, Pod, ReplicationController},
    storage::v1::VolumeAttachment,
};
use kube::Resource;
use serde_json::{Value, json};

use super::push;
use crate::{
    Lab, Object,
    annotations::{NEVER, READY_AFTER, STOP_AFTER, SUCCEED_AFTER, format_delay},
    objects::split_name,
    pods::{claims_of, is_finished, is_ready, node_of, phase_of},
};

const MIRROR: &str = "kubernetes.io/config.mirror";

impl Lab {
    /// A pod with no controller.
    pub fn add_pod(&self, name: &str) -> Workload<'_, Pod> {
        Workload::new(self, name, json!({}))
    }

    /// A Deployment.
    pub fn add_deployment(&self, name: &str, replicas: u32) -> Workload<'_, Deployment> {
        Workload::new(self, name, json!({ "replicas": replicas }))
    }

    /// A StatefulSet whose pods start in parallel.
    pub fn add_stateful_set(&self, name: &str, replicas: u32) -> Workload<'_, StatefulSet> {
        Workload::new(
            self,
            name,
            json!({ "replicas": replicas, "podManagementPolicy": "Parallel" }),
        )
    }

    /// A DaemonSet. Add the nodes first.
    pub fn add_daemon_set(&self, name: &str) -> Workload<'_, DaemonSet> {
        Workload::new(self, name, json!({}))
    }
}

/// A pod, or a controller of pods, labelled `app=NAME`.
///
/// A controller has settled once all its pods are Ready. A pod has settled once it runs with its
/// volumes attached, and is Ready or has Succeeded if it was told to.
#[must_use = "nothing is created until this is awaited"]
pub struct Workload<'a, K> {
    lab: &'a Lab,
    name: String,
    controller_spec: Value,
    pod: Value,
    managed: bool,
    wait: bool,
    kind: PhantomData<K>,
}

impl<'a, K: Object> Workload<'a, K> {
    fn new(lab: &'a Lab, name: &str, controller_spec: Value) -> Self {
        let pod = json!({
            "metadata": { "labels": { "app": split_name(name).1 } },
            "spec": { "containers": [{ "name": "main", "image": "simulated" }] },
        });
        let name = name.to_owned();
        Self { lab, name, controller_spec, pod, managed: false, wait: true, kind: PhantomData }
    }

    /// Adds a label to the pods.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.pod["metadata"]["labels"][key] = json!(value);
        self
    }

    /// Adds an annotation to the pods.
    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        self.pod["metadata"]["annotations"][key] = json!(value);
        self
    }

    /// Schedules the pods on `node` whenever it can take them, and elsewhere when it cannot.
    pub fn preferring(self, node: &str) -> Self {
        let term = json!({ "key": "metadata.name", "operator": "In", "values": [node] });
        let preference = json!([{ "weight": 100, "preference": { "matchFields": [term] } }]);
        let affinity = json!({ "preferredDuringSchedulingIgnoredDuringExecution": preference });
        self.spec("affinity", json!({ "nodeAffinity": affinity }))
    }

    /// Requires a label of the pods' nodes.
    pub fn node_selector(mut self, key: &str, value: &str) -> Self {
        self.pod["spec"]["nodeSelector"][key] = json!(value);
        self
    }

    /// Tolerates every taint with this key.
    pub fn tolerating(mut self, key: &str) -> Self {
        push(&mut self.pod["spec"]["tolerations"], json!({ "key": key, "operator": "Exists" }));
        self
    }

    /// Requests, and is limited to, an amount of a resource such as `cpu` or `nvidia.com/gpu`.
    pub fn requesting(mut self, resource: &str, amount: &str) -> Self {
        for bound in ["requests", "limits"] {
            self.pod["spec"]["containers"][0]["resources"][bound][resource] = json!(amount);
        }
        self
    }

    /// Sets the priority class, such as `system-cluster-critical`.
    pub fn priority_class(self, name: &str) -> Self {
        self.spec("priorityClassName", json!(name))
    }

    /// Adds an emptyDir volume named `scratch`.
    pub fn empty_dir(mut self) -> Self {
        push(&mut self.pod["spec"]["volumes"], json!({ "name": "scratch", "emptyDir": {} }));
        self
    }

    /// Mounts a claim made by [`Lab::add_volume`].
    pub fn claim(mut self, name: &str) -> Self {
        let volume = json!({ "name": name, "persistentVolumeClaim": { "claimName": name } });
        push(&mut self.pod["spec"]["volumes"], volume);
        self
    }

    /// Sets any other field of the pods' spec.
    pub fn spec(mut self, field: &str, value: Value) -> Self {
        self.pod["spec"][field] = value;
        self
    }

    /// Becomes Ready this long after binding.
    pub fn ready_after(self, delay: Duration) -> Self {
        self.annotation(READY_AFTER, &format_delay(delay))
    }

    /// Stays unready until [`READY_AFTER`] is removed.
    pub fn never_ready(self) -> Self {
        self.annotation(READY_AFTER, NEVER)
    }

    /// Takes this long to terminate.
    pub fn stop_after(self, delay: Duration) -> Self {
        self.annotation(STOP_AFTER, &format_delay(delay))
    }

    /// Once deleted, stays terminating until [`STOP_AFTER`] is removed.
    pub fn never_stops(self) -> Self {
        self.annotation(STOP_AFTER, NEVER)
    }

    /// Does not wait for it to settle: for pods that cannot be scheduled, for example.
    pub fn without_waiting(mut self) -> Self {
        self.wait = false;
        self
    }

    fn is_never_ready(&self) -> bool {
        self.pod["metadata"]["annotations"][READY_AFTER] == NEVER
    }

    /// `counts` reads from a current status how many pods are wanted, exist and are Ready.
    async fn create_controller(self, counts: fn(&K) -> Option<[i32; 3]>) -> K {
        let mut spec = self.controller_spec.clone();
        spec["selector"]["matchLabels"]["app"] = self.pod["metadata"]["labels"]["app"].clone();
        spec["template"] = self.pod.clone();
        let created = self.lab.create(&self.name, json!({ "spec": spec })).await;
        if !self.wait {
            return created;
        }
        let settled = |[wanted, existing, ready]: [i32; 3]| {
            wanted == if self.is_never_ready() { existing } else { ready }
        };
        self.lab.wait_for(&self.name, |object| counts(object).is_some_and(settled)).await
    }
}

impl Workload<'_, Pod> {
    /// Binds the pod to `node`, cordoned or not, without the scheduler.
    pub fn on(self, node: &str) -> Self {
        self.spec("nodeName", json!(node))
    }

    /// Gives the pod a controller that never replaces it: a `ReplicationController` of the same
    /// name, a kind on which nothing in the lab acts.
    pub fn managed(mut self) -> Self {
        self.managed = true;
        self
    }

    /// Makes it the mirror of a static pod. It needs [`on`](Self::on).
    pub fn mirror(self) -> Self {
        self.annotation(MIRROR, "simulated")
    }

    /// Runs to completion at once.
    pub fn succeeded(self) -> Self {
        self.spec("restartPolicy", json!("Never")).annotation(SUCCEED_AFTER, "0s")
    }

    async fn create_pod(mut self) -> Pod {
        if let Some(owner) = self.owner().await {
            self.pod["metadata"]["ownerReferences"] = owner;
        }
        let created = self.lab.create(&self.name, self.pod.clone()).await;
        if !self.wait {
            return created;
        }
        let completes = self.pod["metadata"]["annotations"][SUCCEED_AFTER] == "0s";
        let settled = |pod: &Pod| match (completes, self.is_never_ready()) {
            (true, _) => is_finished(pod),
            (false, true) => phase_of(pod) == Some("Running"),
            (false, false) => is_ready(pod),
        };
        let pod = self.lab.wait_for(&self.name, settled).await;
        for claim in claims_of(&pod).filter(|_| !completes) {
            let name = format!("{claim}.{}", node_of(&pod).unwrap_or_default());
            let attached = |it: &VolumeAttachment| it.status.as_ref().is_some_and(|s| s.attached);
            self.lab.wait_for(&name, attached).await;
        }
        pod
    }

    async fn owner(&self) -> Option<Value> {
        if self.managed {
            // A pod that is added again under its old name keeps its controller.
            let template = Self::new(self.lab, &self.name, Value::Null).pod;
            let controller: ReplicationController = match self.lab.find(&self.name).await {
                Some(existing) => existing,
                None => {
                    self.lab.create(&self.name, json!({ "spec": { "template": template } })).await
                }
            };
            Some(json!([controller.controller_owner_ref(&())]))
        } else if self.pod["metadata"]["annotations"][MIRROR].is_string() {
            let node =
                self.pod["spec"]["nodeName"].as_str().expect("a mirror pod needs `on(node)`");
            Some(json!([self.lab.get::<Node>(node).await.controller_owner_ref(&())]))
        } else {
            None
        }
    }
}

impl<'a> IntoFuture for Workload<'a, Pod> {
    type Output = Pod;
    type IntoFuture = LocalBoxFuture<'a, Pod>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.create_pod())
    }
}

impl<'a> IntoFuture for Workload<'a, Deployment> {
    type Output = Deployment;
    type IntoFuture = LocalBoxFuture<'a, Deployment>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.create_controller(|deployment| {
            let (wanted, status) =
                (deployment.spec.as_ref()?.replicas?, deployment.status.as_ref()?);
            Some([wanted, status.replicas.unwrap_or(0), status.ready_replicas.unwrap_or(0)])
        }))
    }
}

impl<'a> IntoFuture for Workload<'a, StatefulSet> {
    type Output = StatefulSet;
    type IntoFuture = LocalBoxFuture<'a, StatefulSet>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.create_controller(|set| {
            let (wanted, status) = (set.spec.as_ref()?.replicas?, set.status.as_ref()?);
            Some([wanted, status.replicas, status.ready_replicas.unwrap_or(0)])
        }))
    }
}

impl<'a> IntoFuture for Workload<'a, DaemonSet> {
    type Output = DaemonSet;
    type IntoFuture = LocalBoxFuture<'a, DaemonSet>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.create_controller(|set| {
            let status =
                set.status.as_ref().filter(|status| status.observed_generation.is_some())?;
            Some([
                status.desired_number_scheduled,
                status.current_number_scheduled,
                status.number_ready,
            ])
        }))
    }
}
