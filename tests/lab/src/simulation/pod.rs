//! Takes one pod through its life, as its node's kubelet would.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
    runtime::reflector::{ObjectRef, Store},
};
use serde_json::{Value, json};
use tokio::{sync::watch, time::Instant};

use super::next_look;
use crate::{
    annotations::{Due, FAIL_AFTER, Health, READY_AFTER, STOP_AFTER, SUCCEED_AFTER},
    pods::{is_finished, is_ready, node_of, phase_of},
};

pub(super) async fn run(
    client: Client,
    mut versions: watch::Receiver<Arc<Pod>>,
    nodes: Store<Node>,
    mut node_changes: watch::Receiver<()>,
) {
    let namespace = versions.borrow().namespace().unwrap_or_default();
    let mut life = Life { api: Api::namespaced(client, &namespace), bound: None, deleted: None };
    let health_under = |pod: &Pod| Some(Health::of(&*nodes.get(&ObjectRef::new(node_of(pod)?))?));
    loop {
        let pod = Arc::clone(&versions.borrow_and_update());
        let health = health_under(&pod);
        let due = match health {
            Some(health) => next_look(life.step(&pod, health).await),
            None => Due::Never,
        };
        tokio::select! {
            change = versions.changed() => if change.is_err() { return },
            Ok(_) = node_changes.wait_for(|()| health_under(&pod) != health) => {}
            () = due.arrives() => {}
        }
    }
}

/// Times are kept here because the API's timestamps are whole seconds.
struct Life {
    api: Api<Pod>,
    bound: Option<Instant>,
    deleted: Option<Instant>,
}

impl Life {
    async fn step(&mut self, pod: &Pod, health: Health) -> kube::Result<Due> {
        let now = Instant::now();
        let bound = *self.bound.get_or_insert(now);
        let passed = |due| due <= Due::At(now);

        if pod.metadata.deletion_timestamp.is_some() {
            let deleted = *self.deleted.get_or_insert(now);
            let stops = Due::annotated(pod, STOP_AFTER, deleted).unwrap_or(Due::At(deleted));
            if health == Health::Unreachable {
                return Ok(Due::Never);
            }
            if !passed(stops) {
                return Ok(stops);
            }
            return self.remove(pod).await.map(|()| Due::Never);
        }
        if is_finished(pod) {
            return Ok(Due::Never);
        }
        if health != Health::Ready {
            if is_ready(pod) {
                self.report(pod, "Running", false).await?;
            }
            return Ok(Due::Never);
        }

        let readies = Due::annotated(pod, READY_AFTER, bound).unwrap_or(Due::At(bound));
        let ends = |annotation, image| {
            let mut containers = pod.spec.iter().flat_map(|spec| &spec.containers);
            let runs_it = containers.any(|container| container.image.as_deref() == Some(image));
            Due::annotated(pod, annotation, bound).unwrap_or(if runs_it {
                Due::At(bound)
            } else {
                Due::Never
            })
        };
        let (succeeds, fails) = (ends(SUCCEED_AFTER, "lab/pass"), ends(FAIL_AFTER, "lab/fail"));
        let (phase, ready) = match (passed(fails), passed(succeeds)) {
            (true, _) => ("Failed", false),
            (false, true) => ("Succeeded", false),
            (false, false) => ("Running", passed(readies)),
        };
        if (phase_of(pod), is_ready(pod)) != (Some(phase), ready) {
            self.report(pod, phase, ready).await?;
        }
        let ahead = [readies, succeeds, fails].into_iter().filter(|&due| !passed(due));
        Ok(ahead.min().unwrap_or(Due::Never))
    }

    async fn remove(&self, pod: &Pod) -> kube::Result<()> {
        let same_pod = Preconditions { uid: pod.uid(), resource_version: None };
        let at_once = DeleteParams::default().grace_period(0).preconditions(same_pod);
        self.api.delete(&pod.name_any(), &at_once).await.map(drop)
    }

    async fn report(&self, pod: &Pod, phase: &str, ready: bool) -> kube::Result<()> {
        // The version keeps a late report off a namesake, and off a pod that has since finished.
        let patch = Patch::Strategic(json!({
            "metadata": { "resourceVersion": pod.resource_version() },
            "status": status(pod, phase, ready),
        }));
        self.api.patch_status(&pod.name_any(), &PatchParams::default(), &patch).await.map(drop)
    }
}

fn status(pod: &Pod, phase: &str, ready: bool) -> Value {
    let now = Timestamp::now();
    let started =
        pod.status.as_ref().and_then(|s| s.start_time.as_ref()).map_or(now, |time| time.0);
    let condition = |kind: &str, holds: bool, since: Timestamp| {
        let status = if holds { "True" } else { "False" };
        json!({ "type": kind, "status": status, "lastTransitionTime": since })
    };
    let ended = |code: u8, reason: &str| json!({ "terminated": { "exitCode": code, "reason": reason, "finishedAt": now } });
    let state = match phase {
        "Succeeded" => ended(0, "Completed"),
        "Failed" => ended(1, "Error"),
        _ => json!({ "running": { "startedAt": started } }),
    };
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers).map(|container| {
        json!({ "name": container.name, "image": container.image, "ready": ready, "state": state })
    });
    json!({
        "phase": phase,
        "startTime": started,
        "conditions": [
            condition("Initialized", true, started),
            condition("ContainersReady", ready, now),
            condition("Ready", ready, now),
        ],
        "containerStatuses": containers.collect::<Vec<_>>(),
    })
}
