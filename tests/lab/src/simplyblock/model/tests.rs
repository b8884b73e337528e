//! Rules that need no Kubernetes. All work here takes no time, unless it is held.

use super::{Cluster, Effect, Harm, Refusal, Status, Volume, Work};
use crate::backend::Model;

/// One node on each worker, with these failure domains, and the volume `db` on the last.
fn cluster(domains: &[u32]) -> Cluster {
    let mut cluster =
        Cluster { id: "cluster".into(), data_chunks: 1, parity: 1, ..Cluster::default() };
    cluster.agenda.held.insert(Work::MigrationExpiry);
    for (index, &domain) in domains.iter().enumerate() {
        cluster.add_node(&format!("w{index}"), Some(domain), Status::Online);
        cluster.ready_workers.insert(format!("w{index}"));
    }
    let [id, name, nqn] = ["db"; 3].map(String::from);
    cluster.volumes.push(Volume {
        id,
        name,
        node: domains.len() - 1,
        size: 1,
        nqn,
        is_shared: false,
    });
    cluster
}

fn settle(cluster: &mut Cluster) {
    cluster.advance(cluster.now);
}

fn migrate(cluster: &mut Cluster) -> usize {
    cluster.create_migration("db", &cluster.nodes[1].id.clone()).unwrap()
}

#[test]
fn only_force_gets_past_the_tolerance_and_that_is_harm() {
    let mut cluster = cluster(&[0; 4]);
    cluster.suspend(0).unwrap();
    assert_eq!(cluster.shut_down(1, false), Err(Refusal::Unexplained));
    cluster.shut_down(0, false).unwrap();
    settle(&mut cluster);
    assert!(matches!(cluster.shut_down(0, false), Err(Refusal::Conflict(_))));
    assert_eq!(cluster.ledger.harm, []);

    cluster.shut_down(1, true).unwrap();
    settle(&mut cluster);
    let (workers, volume) = (vec!["w0".into(), "w1".into()], "db".into());
    assert_eq!(
        cluster.ledger.harm,
        [Harm::TooManyDown { workers }, Harm::VolumeUnavailable { volume }]
    );
}

#[test]
fn a_migration_silently_stops_any_shutdown_until_it_expires() {
    let mut cluster = cluster(&[0; 4]);
    let migration = migrate(&mut cluster);
    cluster.shut_down(0, true).unwrap();
    settle(&mut cluster);
    assert_eq!(cluster.nodes[0].status, Status::Online);

    cluster.agenda.held.clear();
    settle(&mut cluster);
    assert!(cluster.continue_migration(migration).is_err());
    cluster.shut_down(0, false).unwrap();
    settle(&mut cluster);
    assert_eq!(cluster.nodes[0].status, Status::Offline);
}

#[test]
fn a_forced_restart_bounces_an_online_node_and_a_second_is_a_repeat() {
    let mut cluster = cluster(&[0; 4]);
    cluster.restart(0, false);
    assert_eq!(cluster.ledger.effects, []);
    for _ in 0..2 {
        cluster.restart(0, true);
        cluster.nodes[0].pod.is_seen = true;
        settle(&mut cluster);
    }
    let node = || cluster.nodes[0].id.clone();
    let again = Harm::Twice(Effect::Restarted { node: node() });
    assert_eq!(cluster.ledger.harm, [Harm::ForcedRestart { node: node() }, again]);
}

#[test]
fn the_flag_lags_behind_a_migration_and_then_refuses_the_next() {
    let mut cluster = cluster(&[0; 4]);
    cluster.agenda.held.extend([Work::RebalancingLag, Work::Migration]);
    let migration = migrate(&mut cluster);
    cluster.continue_migration(migration).unwrap();
    settle(&mut cluster);
    assert!(!cluster.is_rebalancing);
    cluster.agenda.held.remove(&Work::RebalancingLag);
    settle(&mut cluster);
    let refusal = cluster.create_migration("db", &cluster.nodes[0].id.clone());
    assert!(matches!(refusal, Err(Refusal::Precondition(why)) if why.contains("is rebalancing")));
}

#[test]
fn a_cutover_strands_each_user_that_has_no_path_check() {
    let mut cluster = cluster(&[0; 4]);
    cluster.attachments.extend(["w0", "app"].map(|worker| ("db".into(), worker.into())));
    let migration = migrate(&mut cluster);
    cluster.begin_path_check("right", "w0", "db", "192.0.2.2");
    cluster.begin_path_check("wrong", "app", "db", "192.0.2.3");
    settle(&mut cluster);
    cluster.continue_migration(migration).unwrap();
    settle(&mut cluster);
    assert_eq!(
        cluster.ledger.harm,
        [Harm::PathsLost { volume: "db".into(), worker: "app".into() }]
    );
}

#[test]
fn a_removal_must_leave_no_volume_and_balanced_domains() {
    let mut cluster = cluster(&[0, 0, 1, 1, 2, 2, 2]);
    assert_eq!([0, 6].map(|node| cluster.remove(node).is_ok()), [false, false]);
    cluster.remove(5).unwrap();
    settle(&mut cluster);
    assert_eq!(cluster.nodes[5].status, Status::Removed);
    assert_eq!(cluster.remove(5), Err(Refusal::Unexplained));
}
