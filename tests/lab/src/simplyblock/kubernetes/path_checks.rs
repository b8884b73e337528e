//! Recognises the pods that connect a migration's new paths, and ends them.

use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};
use kube::ResourceExt;
use serde::Deserialize;

use super::Seen;
use crate::{
    annotations::{FAIL_AFTER, SUCCEED_AFTER},
    backend::{PodWrite, mounts},
    pods::{node_of, phase_of},
    simplyblock::{Harm, model::Cluster},
};

const COMMAND: [&str; 2] = ["simplyblock-rebalancer", "--mode=validate-migration"];

#[derive(Deserialize)]
struct Path {
    nqn: String,
    ip: String,
}

fn running(seen: &Seen) -> impl Iterator<Item = (&Pod, &PodSpec, &Container)> {
    seen.pods.iter().filter(|pod| phase_of(pod) == Some("Running")).filter_map(|pod| {
        let spec = pod.spec.as_ref()?;
        let mut containers = spec.containers.iter();
        let container =
            containers.find(|it| it.command.iter().chain(&it.args).flatten().eq(COMMAND));
        Some((&**pod, spec, container?))
    })
}

/// The first path that it would connect, or why it could not work on a real host.
fn examine(spec: &PodSpec, container: &Container) -> Result<Path, &'static str> {
    if container.security_context.as_ref().is_none_or(|it| it.privileged != Some(true)) {
        return Err("is not privileged");
    }
    if spec.host_network != Some(true) || !mounts(spec, container, "/dev", "/dev") {
        return Err("lacks the host's network or its /dev");
    }
    let variable = container.env.iter().flatten().find(|it| it.name == "VMIG_CONNECTIONS");
    let paths = variable.and_then(|it| serde_json::from_str::<Vec<_>>(it.value.as_ref()?).ok());
    paths.into_iter().flatten().next().ok_or("has no path in VMIG_CONNECTIONS")
}

pub(super) fn observe(cluster: &mut Cluster, seen: &Seen) {
    for (pod, spec, container) in running(seen) {
        let (uid, worker) = (pod.uid().unwrap_or_default(), node_of(pod).unwrap_or_default());
        match examine(spec, container) {
            _ if cluster.path_checks.contains_key(&uid) => {}
            Ok(Path { nqn, ip }) => cluster.begin_path_check(&uid, worker, &nqn, &ip),
            Err(defect) => {
                cluster
                    .ledger
                    .blame(Harm::Violation(format!("the path check on {worker} {defect}")));
                cluster.path_checks.insert(uid, Some(false));
            }
        }
    }
}

pub(super) fn plan(cluster: &Cluster, seen: &Seen) -> Vec<PodWrite> {
    let writes = running(seen).filter_map(|(pod, ..)| {
        let has_passed = (*cluster.path_checks.get(&pod.uid()?)?)?;
        PodWrite::annotate(pod, if has_passed { SUCCEED_AFTER } else { FAIL_AFTER }, Some("0s"))
    });
    writes.collect()
}
