use tokio::time::Instant;

use super::model::{Cluster, DrainPolicy, Host, State, Volume};

/// Nodes `a` to `c`, and a detached volume `db` on these. Copies take no time.
fn cluster(policy: DrainPolicy, nodes: &[&str]) -> Cluster {
    let host =
        Host { is_ready: true, is_serving: true, allows_scheduling: true, ..Host::default() };
    let mut volume = Volume { name: "db".into(), wanted: nodes.len(), ..Volume::default() };
    for node in nodes {
        volume.add_replica(node, State::Healthy);
    }
    let hosts = ["a", "b", "c"].map(|name| (name.to_owned(), host)).into();
    let mut cluster = Cluster { policy, hosts, volumes: vec![volume], ..Cluster::default() };
    change(&mut cluster, "a", |_| ());
    cluster
}

fn change(cluster: &mut Cluster, node: &str, edit: fn(&mut Host)) {
    edit(cluster.hosts.get_mut(node).unwrap());
    while cluster.advance(Instant::now()).is_some() {}
}

fn homes(cluster: &Cluster) -> String {
    cluster.volumes[0].healthy().map(|replica| &*replica.node).collect()
}

#[test]
fn the_drain_policy_decides_what_a_cordon_does() {
    let cases = [
        (DrainPolicy::BlockIfContainsLastReplica, &["a"][..], true, "a"),
        (DrainPolicy::BlockIfContainsLastReplica, &["a", "b"], false, "ab"),
        (DrainPolicy::AllowIfReplicaIsStopped, &["a"], false, "a"),
        (DrainPolicy::AlwaysAllow, &["a"], false, "a"),
        (DrainPolicy::BlockForEviction, &["a", "b"], false, "bc"),
        (DrainPolicy::BlockForEviction, &["a", "b", "c"], true, "abc"),
        (DrainPolicy::BlockForEvictionIfContainsLastReplica, &["a"], false, "b"),
        (DrainPolicy::BlockForEvictionIfContainsLastReplica, &["a", "b"], false, "ab"),
    ];
    for (policy, nodes, is_guarded, after) in cases {
        let mut cluster = cluster(policy, nodes);
        change(&mut cluster, "a", |host| host.is_cordoned = true);
        let found = (cluster.hosts["a"].is_guarded, homes(&cluster));
        assert_eq!(found, (is_guarded, after.into()), "{policy:?} on {nodes:?}");
    }
}

#[test]
fn a_replica_is_rebuilt_in_place_and_losing_the_last_is_harm() {
    let mut cluster = cluster(DrainPolicy::default(), &["a", "b"]);
    cluster.volume("db").user = Some("c".into());
    change(&mut cluster, "a", |host| host.is_serving = false);
    assert_eq!((homes(&cluster), cluster.flawed().len()), ("b".into(), 1));
    change(&mut cluster, "a", |host| host.is_serving = true);
    assert_eq!((homes(&cluster), cluster.flawed().len()), ("ab".into(), 0));

    cluster.holds_rebuilds = true;
    change(&mut cluster, "a", |host| host.is_serving = false);
    change(&mut cluster, "a", |host| host.is_serving = true);
    assert!(cluster.is_rebuilding() && cluster.harm.is_empty());
    change(&mut cluster, "b", |host| host.is_serving = false);
    assert_eq!(cluster.harm, ["db"]);
}
