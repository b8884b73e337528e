//! Recognises wipers, and ends their pods.

use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};
use kube::ResourceExt;

use super::{Seen, Write};
use crate::{
    annotations::{FAIL_AFTER, SUCCEED_AFTER},
    backend::mounts,
    pods::{node_of, phase_of},
    portworx::{
        NAMESPACE,
        model::{Cluster, Wiper, WiperState},
    },
};

const PROGRAM: &str = "px-node-wiper";

/// Host paths that it needs at the same place. It also needs `/proc` at `/hostproc`.
const MOUNTS: [&str; 11] = [
    "/etc/pwx",
    "/opt/pwx",
    "/var/lib/osd/driver",
    "/var/run/dbus",
    "/etc/systemd/system",
    "/dev",
    "/sys",
    "/var/cores",
    "/run/udev/data",
    "/run/lvm",
    "/etc/multipath",
];

/// The running pods that try to be wipers.
fn wipers(seen: &Seen) -> impl Iterator<Item = (&Pod, &PodSpec, &Container)> {
    let running = seen.pods.iter().filter(|pod| {
        pod.metadata.namespace.as_deref() == Some(NAMESPACE)
            && pod.metadata.deletion_timestamp.is_none()
            && phase_of(pod) == Some("Running")
    });
    running.filter_map(|pod| {
        let spec = pod.spec.as_ref()?;
        let mut containers = spec.containers.iter();
        let container =
            containers.find(|it| runs_wiper(it) || mounts(spec, it, "/etc/pwx", "/etc/pwx"));
        Some((&**pod, spec, container?))
    })
}

fn runs_wiper(container: &Container) -> bool {
    match container.command.as_deref() {
        Some([program, ..]) => program.ends_with(PROGRAM),
        _ => container.image.as_ref().is_some_and(|image| image.contains(PROGRAM)),
    }
}

/// Why it could not work on a real host.
fn defect(spec: &PodSpec, container: &Container) -> Option<String> {
    if !runs_wiper(container) {
        return Some(format!("does not run /{PROGRAM}"));
    }
    if container.security_context.as_ref().is_none_or(|it| it.privileged != Some(true)) {
        return Some("is not privileged".into());
    }
    let mut needed = MOUNTS.iter().map(|&path| (path, path)).chain([("/proc", "/hostproc")]);
    let missing = needed.find(|&(host_path, at)| !mounts(spec, container, host_path, at));
    missing.map(|(host_path, at)| format!("lacks the host's {host_path} at {at}"))
}

pub(super) fn observe(cluster: &mut Cluster, seen: &Seen) {
    let found = wipers(seen).filter_map(|(pod, spec, container)| {
        let node = node_of(pod)?;
        let machine = cluster.find_machine(node)?;
        let words = || container.command.iter().chain(&container.args).flatten();
        let state = defect(spec, container).map_or(WiperState::Running, |defect| {
            cluster.ledger.violation(format!("the wiper on {node} {defect}"));
            WiperState::Failed
        });
        let removes_data = words().any(|word| word == "-r");
        let lingers =
            words().any(|word| word == "-w") || spec.restart_policy.as_deref() == Some("Always");
        Some((pod.uid()?, Wiper { machine, removes_data, lingers, state }))
    });
    let found = found.collect();
    cluster.observe_wipers(found);
}

pub(super) fn plan(cluster: &Cluster, seen: &Seen) -> Vec<Write> {
    let writes = wipers(seen).filter_map(|(pod, ..)| {
        let wiper = cluster.wipers.get(&pod.uid()?)?;
        match wiper.state {
            WiperState::Done if !wiper.lingers => Write::annotate(pod, SUCCEED_AFTER, Some("0s")),
            WiperState::Failed => Write::annotate(pod, FAIL_AFTER, Some("0s")),
            WiperState::Done | WiperState::Running => None,
        }
    });
    writes.collect()
}
