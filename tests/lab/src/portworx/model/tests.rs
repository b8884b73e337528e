//! Rules that need no Kubernetes. All work here takes no time, unless it is held.

use super::{
    Cluster, Effect, Format, GIB, Host, Loss, NewVolume, StoragePod, Wiper, WiperState, Work,
};
use crate::backend::Model;

fn cluster(format: Format) -> Cluster {
    let mut cluster = Cluster::default();
    for index in 0..3 {
        cluster.add_machine(format!("n{index}"), vec![100 * GIB], format);
        show(&mut cluster, index, "first", "", None);
    }
    cluster
}

/// Shows a machine its pod and its label `px/service`.
fn show(cluster: &mut Cluster, machine: usize, uid: &str, args: &str, service: Option<&str>) {
    let words = args.split(' ').map(str::to_owned).collect();
    let pod = Some(StoragePod { uid: uid.into(), revision: args.into(), args: words });
    let service = service.map(str::to_owned);
    cluster.observe_host(machine, Host { pod, service, may_host_kvdb: true, ..Host::default() });
    cluster.advance(cluster.now);
}

fn wipe(cluster: &mut Cluster, machine: usize) {
    let wiper = Wiper { machine, removes_data: true, lingers: false, state: WiperState::Running };
    cluster.observe_wipers([("wiper".to_owned(), wiper)].into());
    cluster.advance(cluster.now);
}

#[test]
fn a_wiped_node_is_converted_only_if_the_cluster_is_prepared() {
    use Format::{V1, V2};
    for (before, args, after) in [
        (V1, "", V1),
        (V1, "-T PX-StoreV2", V1),
        (V1, "-rt_opts allow_mixed_mode=1", V1),
        (V1, "-rt_opts allow_mixed_mode=0 -T PX-StoreV2", V1),
        (V1, "-rt_opts other=2,allow_mixed_mode=1 -T PX-StoreV2", V2),
        (V2, "-T PX-StoreV2", V2),
    ] {
        let mut cluster = cluster(before);
        wipe(&mut cluster, 0);
        show(&mut cluster, 0, "second", args, None);
        let joined = Effect::Joined { node: "n0".into(), format: after };
        assert_eq!(cluster.ledger.effects().last(), Some(&joined), "{args}");
    }
}

#[test]
fn a_stop_outlasts_its_label_and_is_not_called_off() {
    let mut cluster = cluster(Format::V1);
    let member = cluster.member_on("n0");
    show(&mut cluster, 0, "first", "", Some("stop"));
    show(&mut cluster, 0, "first", "", None);
    assert!(!cluster.is_online(member));
    show(&mut cluster, 0, "first", "", Some("start"));

    cluster.agenda.held.insert(Work::Stop);
    show(&mut cluster, 0, "first", "", Some("stop"));
    show(&mut cluster, 0, "first", "", Some("start"));
    assert!(cluster.is_online(member));
    cluster.agenda.held.clear();
    cluster.advance(cluster.now);
    let (stopped, started) =
        (Effect::Stopped { node: "n0".into() }, Effect::Started { node: "n0".into() });
    assert_eq!(cluster.ledger.repeats(), [stopped, started]);
}

#[test]
fn wiping_or_dropping_the_last_good_replica_is_a_loss() {
    let mut cluster = cluster(Format::V1);
    let mut add = |name: &str, nodes: &[&str]| {
        let members: Vec<_> = nodes.iter().map(|node| cluster.member_on(node)).collect();
        let (name, level) = (name.to_owned(), members.len());
        cluster.add_volume(NewVolume { name, level, members, ..NewVolume::default() }).unwrap()
    };
    add("lone", &["n0"]);
    let pair = add("pair", &["n0", "n1"]);

    cluster.machines[0].is_cut_off = true;
    cluster.advance(cluster.now);
    // Left to choose, Portworx drops the newest replica.
    cluster.set_level(&pair, 1, None).unwrap();
    wipe(&mut cluster, 0);
    let losses = &cluster.ledger.losses;
    assert_eq!(losses[0], Loss::LastHealthyReplica { volume: "pair".into(), node: "n1".into() });
    assert!(losses.contains(&Loss::LastReplica { volume: "lone".into(), node: "n0".into() }));
    assert_eq!(losses.len(), 3);
}
