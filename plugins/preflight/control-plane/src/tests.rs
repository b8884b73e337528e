use haulout_sdk::Verdict;
use haulout_sdk::testing::{Host, Object, json, node, pod};

use super::*;

const WAIT: Verdict = Verdict::Wait(None);

fn master(name: &str) -> Object {
    node(name).label("node-role.kubernetes.io/control-plane", "")
}

fn etcd(node: &str) -> Object {
    pod("kube-system", &format!("etcd-{node}")).label("component", "etcd").on_node(node)
}

fn check(mut host: Host) -> Answer {
    host.check::<ControlPlane>(json!({})).unwrap()
}

/// The verdicts for the control plane and for etcd.
fn verdicts(host: Host) -> Vec<Verdict> {
    check(host).findings().iter().map(|finding| finding.verdict).collect()
}

fn trio(a: Object, b: Object) -> Host {
    Host::new(a).objects([b, master("c")])
}

#[test]
fn a_worker_passes_without_a_read() {
    let mut host = Host::new(node("w")).pod(pod("shop", "etcd").label("component", "etcd"));
    assert_eq!(host.check::<ControlPlane>(json!({})).unwrap(), Answer::pass());
    assert!(host.reads().is_empty());
}

#[test]
fn one_of_three_healthy_members_may_go() {
    let host = trio(master("a"), master("b")).objects(["a", "b", "c"].map(etcd));
    assert_eq!(verdicts(host), [Verdict::Pass; 2]);
}

#[test]
fn a_second_of_three_waits_and_names_the_first() {
    for (host, cause) in [
        (trio(master("a"), master("b").ready(false)), "b is NotReady"),
        (trio(master("a"), master("b").cordoned()), "b is cordoned"),
        (trio(master("a"), master("b")).departing("b"), "b is being taken out of service"),
    ] {
        let answer = check(host);
        assert_eq!(answer.verdict(), WAIT);
        assert!(answer.message().contains(&format!("1 of 3 members and needs 2: {cause}")));
    }
}

#[test]
fn five_members_can_spare_two() {
    let five = || trio(master("a"), master("b").ready(false)).objects(["d", "e"].map(master));
    assert_eq!(check(five()).verdict(), Verdict::Pass);
    assert_eq!(check(five().departing("e")).verdict(), WAIT);
}

#[test]
fn one_or_two_members_can_never_spare_one() {
    assert_eq!(check(Host::new(master("a"))).verdict(), Verdict::Fail);
    assert_eq!(check(Host::new(master("a")).object(master("b"))).verdict(), Verdict::Fail);
}

#[test]
fn a_dead_member_costs_nothing_but_a_cordoned_one_does() {
    let lost = || master("b").ready(false);
    assert_eq!(check(trio(master("a").ready(false), lost())).verdict(), Verdict::Pass);
    assert_eq!(check(trio(master("a").cordoned(), lost())).verdict(), WAIT);
}

#[test]
fn every_role_label_counts_and_a_node_counts_once() {
    let old = |node: Object| node.label("node-role.kubernetes.io/master", "");
    assert_eq!(check(trio(old(node("a")), old(node("b")))).verdict(), Verdict::Pass);
    assert_eq!(check(Host::new(master("a")).object(old(master("b")))).verdict(), Verdict::Fail);
}

#[test]
fn an_unready_etcd_pod_is_a_lost_member_of_etcd_alone() {
    let with = |pods: [Object; 3]| verdicts(trio(master("a"), master("b")).objects(pods));
    assert_eq!(with([etcd("a"), etcd("b").ready(false), etcd("c")]), [Verdict::Pass, WAIT]);
    assert_eq!(with([etcd("a").ready(false), etcd("b"), etcd("c")]), [Verdict::Pass; 2]);
}

#[test]
fn stacked_members_whose_pods_have_vanished_still_count() {
    let host = trio(master("a"), master("b")).objects(["d", "e"].map(master));
    let answer = check(host.objects(["a", "b", "c"].map(etcd)));
    assert!(answer.message().contains("2 of 5 members and needs 3: d has no etcd pod"));
}

#[test]
fn a_missing_pod_does_not_prove_that_the_node_itself_is_down() {
    let host = trio(master("a"), master("b")).objects([etcd("b").ready(false), etcd("c")]);
    assert_eq!(verdicts(host), [Verdict::Pass, WAIT]);
}

#[test]
fn dedicated_etcd_nodes_are_found_by_label_or_by_pod() {
    let labelled = |name| node(name).label(ETCD_ROLE, "true");
    let host =
        Host::new(labelled("a")).objects([labelled("b").cordoned(), labelled("c"), master("m")]);
    assert_eq!(verdicts(host), [Verdict::Pass, WAIT]);

    let host =
        Host::new(node("a")).staying_pod(etcd("a")).objects([node("b"), etcd("b"), etcd("c")]);
    assert!(check(host.clone()).message().contains("c no longer exists"));
    assert_eq!(check(host.object(node("c"))).verdict(), Verdict::Pass);
}

#[test]
fn an_unreadable_cluster_is_an_error() {
    let mut host = trio(master("a"), master("b")).api_outage("timed out");
    assert!(host.check::<ControlPlane>(json!({})).is_err());
}
