use haulout_sdk::Verdict;
use haulout_sdk::testing::{Host, Object, json, node, object, pod};
use serde_json::Value;

use super::*;
use crate::cluster::MOST_SINGLE_READS;

fn worker(name: &str, cpu: u32) -> Object {
    let allocatable = json!({"cpu": cpu.to_string(), "memory": "8Gi", "pods": "110"});
    node(name).label("kubernetes.io/hostname", name).status(json!({"allocatable": allocatable}))
}

fn gpu_worker(name: &str, cpu: u32) -> Object {
    worker(name, cpu).status(json!({"allocatable": {"nvidia.com/gpu": "1"}}))
}

fn container(cpu: u32) -> Value {
    json!({"resources": {"requests": {"cpu": cpu.to_string()}}})
}

fn app(name: &str, cpu: u32) -> Object {
    pod("shop", name).controller("ReplicaSet", "app").spec(json!({"containers": [container(cpu)]}))
}

fn requesting(name: &str, requests: &Value) -> Object {
    app(name, 0).spec(json!({"containers": [{"resources": {"requests": requests}}]}))
}

fn trainer(name: &str) -> Object {
    requesting(name, &json!({"cpu": "2", "nvidia.com/gpu": "1"}))
}

fn with_affinity(pod: Object, terms: &Value) -> Object {
    let required =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
    pod.spec(json!({"affinity": {"nodeAffinity": required}}))
}

fn term(key: &str, value: &str) -> Value {
    json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]})
}

fn cluster(
    own: impl IntoIterator<Item = Object>,
    others: impl IntoIterator<Item = Object>,
) -> Host {
    own.into_iter().fold(Host::new(worker("old", 64)), Host::pod).objects(others)
}

fn check(host: &mut Host) -> Answer {
    host.check::<Capacity>(json!({})).unwrap()
}

fn passes(mut host: Host) -> bool {
    check(&mut host).verdict() == Verdict::Pass
}

fn pod_lists(host: &Host) -> usize {
    host.reads().iter().filter(|read| *read == "list pods").count()
}

#[test]
fn room_is_counted_node_by_node_and_not_in_total() {
    let others = || [worker("a", 3), worker("b", 3)];
    assert!(passes(cluster([app("x", 3), app("y", 3)], others())));
    assert!(!passes(cluster([app("x", 4)], others())));
    assert!(!passes(cluster([app("x", 2), app("y", 2), app("z", 2)], others())));
}

#[test]
fn the_largest_and_the_choosiest_are_placed_first() {
    let pods = [app("s", 1), app("t", 1), app("x", 3), app("y", 3)];
    assert!(passes(cluster(pods, [worker("a", 4), worker("b", 4)])));
    assert!(passes(cluster([app("x", 4), trainer("t")], [gpu_worker("a", 4), worker("b", 4)])));
    let zonal = app("y", 2).spec(json!({"nodeSelector": {"zone": "1"}}));
    assert!(passes(cluster(
        [app("x", 3), zonal],
        [worker("a", 4).label("zone", "1"), worker("b", 4)]
    )));
}

#[test]
fn unfinished_pods_use_up_a_node() {
    let beside =
        |resident: Object| passes(cluster([app("x", 2)], [worker("a", 4), resident.on_node("a")]));
    assert!(beside(app("r", 2)));
    assert!(!beside(app("r", 3)));
    assert!(!beside(app("r", 9).terminating()));
    assert!(beside(app("r", 3).phase("Succeeded")));
}

#[test]
fn the_message_names_the_pod_and_the_resource() {
    let busy = [gpu_worker("a", 8), trainer("busy").on_node("a"), worker("b", 8)];
    assert_eq!(
        check(&mut cluster([trainer("t"), app("x", 1)], busy)),
        Answer::wait(
            "no other node has room for shop/t (not enough nvidia.com/gpu): add or uncordon a \
             node, or scale down"
        )
    );
    for (resource, amount) in
        [("memory", "9Gi"), ("ephemeral-storage", "1"), ("hugepages-2Mi", "2Mi")]
    {
        let mut host = cluster([requesting("x", &json!({resource: amount}))], [worker("a", 8)]);
        assert!(check(&mut host).message().contains(&format!("not enough {resource}")));
    }
    let small = worker("a", 8).status(json!({"allocatable": {"pods": "7"}}));
    let message = check(&mut cluster((0..50).map(|i| app(&format!("p{i}"), 0)), [small])).message();
    assert!(message.contains("and 40 more (not enough pods)"), "{message}");
}

#[test]
fn requests_add_up_as_the_scheduler_adds_them() {
    let sidecar = json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": "1"}}});
    for (spec, cpu) in [
        (json!({"containers": [container(2), container(3)]}), 5),
        (json!({"initContainers": [container(4), container(3)]}), 4),
        (json!({"initContainers": [sidecar]}), 3),
        (json!({"initContainers": [sidecar, container(4)]}), 5),
        (json!({"initContainers": [container(4), sidecar]}), 4),
        (json!({"overhead": {"cpu": "1"}, "resources": {"requests": {"cpu": "6"}}}), 7),
    ] {
        let fits_in = |cpu| passes(cluster([app("x", 2).spec(spec.clone())], [worker("a", cpu)]));
        assert!(fits_in(cpu) && !fits_in(cpu - 1), "{spec}");
    }
}

#[test]
fn only_nodes_in_service_count() {
    let spare = || worker("a", 4);
    for other in [spare().ready(false), spare().cordoned(), spare().terminating()] {
        assert!(!passes(cluster([app("x", 1)], [other])));
    }
    assert!(!passes(cluster([app("x", 1)], [spare()]).departing("a")));
}

#[test]
fn taints_need_tolerations() {
    for (effect, toleration, allowed) in [
        ("PreferNoSchedule", json!({"key": "other"}), true),
        ("NoSchedule", json!({"key": "other", "operator": "Exists"}), false),
        ("NoSchedule", json!({"key": "pool", "value": "gpu"}), true),
        ("NoSchedule", json!({"key": "pool", "value": "db"}), false),
        ("NoExecute", json!({"operator": "Exists"}), true),
        ("NoExecute", json!({"operator": "Exists", "effect": "NoSchedule"}), false),
    ] {
        let taint = json!({"key": "pool", "value": "gpu", "effect": effect});
        let pod = app("x", 1).spec(json!({"tolerations": [toleration]}));
        let host = cluster([pod], [worker("a", 4).spec(json!({"taints": [taint]}))]);
        assert_eq!(passes(host), allowed, "{effect} {toleration}");
    }
}

#[test]
fn any_term_of_an_affinity_will_do() {
    let allowed = |terms| {
        passes(cluster([with_affinity(app("x", 1), &terms)], [worker("a", 4).label("zone", "1")]))
    };
    assert!(allowed(json!([term("zone", "2"), term("zone", "1")])));
    assert!(!allowed(json!([term("zone", "2"), {}])));
    assert!(!allowed(json!([term("zone", "2"), term("kubernetes.io/hostname", "old")])));
}

#[test]
fn pods_that_will_not_move_need_no_room() {
    let by_name =
        json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["old"]}]}]);
    for pod in [
        pod("shop", "bare"),
        app("x", 1).controller("DaemonSet", "agent"),
        app("x", 1).controller("Node", "old"),
        app("x", 1).phase("Failed"),
        app("x", 1).terminating(),
        app("x", 1).spec(json!({"nodeSelector": {"kubernetes.io/hostname": "old"}})),
        with_affinity(app("x", 1), &by_name),
    ] {
        assert!(passes(cluster([pod], [])));
    }
    assert!(!passes(cluster([app("x", 1).controller("StatefulSet", "db").terminating()], [])));

    let mut host = cluster([], []).staying_pod(app("x", 1));
    assert_eq!(check(&mut host), Answer::pass());
    assert!(host.reads().is_empty());
}

#[test]
fn a_volume_pins_or_confines_its_pod() {
    let with_volume = |term: Value, other: Object| {
        let mount = json!({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]});
        let claim = object(PERSISTENT_VOLUME_CLAIMS, "data").namespace("shop");
        let affinity = json!({"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}});
        let volume = object(PERSISTENT_VOLUMES, "pv").spec(affinity);
        passes(cluster(
            [app("x", 1).spec(mount)],
            [claim.spec(json!({"volumeName": "pv"})), volume, other],
        ))
    };
    assert!(with_volume(term("topology.topolvm.io/node", "old"), worker("a", 0)));
    assert!(with_volume(term("zone", "1"), worker("a", 4).label("zone", "1")));
    assert!(!with_volume(term("zone", "1"), worker("a", 4).label("zone", "2")));
}

#[test]
fn pods_on_departing_nodes_get_the_room_first() {
    let after = |pod: Object| {
        let others = [worker("a", 4), worker("going", 64), pod.on_node("going")];
        check(&mut cluster([app("x", 2)], others).departing("going"))
    };
    assert!(after(app("d", 3)).message().starts_with("once the pods of going have moved"));
    assert_eq!(after(app("d", 2)), Answer::pass());
    assert_eq!(after(app("d", 3).controller("DaemonSet", "agent")), Answer::pass());
    assert_eq!(after(app("too-big-for-any", 9)), Answer::pass());
}

#[test]
fn reading_stops_once_every_pod_fits() {
    let mut host = cluster([app("x", 1)], (0..5000).map(|i| worker(&format!("n{i}"), 4)));
    assert_eq!(check(&mut host), Answer::pass());
    assert_eq!(host.reads(), ["list pods", "list nodes", "list pods"]);
}

#[test]
fn a_full_cluster_is_listed_whole_and_a_full_pool_is_not() {
    let names = || (0..600).map(|index| (index, format!("n{index}")));
    let full = names().flat_map(|(_, name)| [worker(&name, 1), app(&name, 1).on_node(&name)]);
    let mut host = cluster([app("x", 1)], full);
    assert_ne!(check(&mut host), Answer::pass());
    assert_eq!(pod_lists(&host), 1 + MOST_SINGLE_READS + 3);
    assert!(passes(host.object(worker("spare", 1))));

    let pool = names().flat_map(|(index, name)| match index % 4 {
        0 => vec![gpu_worker(&name, 4), trainer(&name).on_node(&name)],
        _ => vec![worker(&name, 4)],
    });
    let mut host = cluster([trainer("t")], pool);
    assert_ne!(check(&mut host), Answer::pass());
    assert_eq!(pod_lists(&host), 1 + 150);
}
