//! Operators that are evicted, killed, cut off or frozen, and replies that are lost.

use haulout_api::maintenance::{NodeMaintenance, Phase};
use haulout_lab::{Request, Trap, eventually};
use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{ConfigMap, Node, Pod},
};
use kube::ResourceExt;
use rustix::process::Signal;

use super::rig::{LEASE, LEDGER, MARKS, NONE, Replica, Rig, is_cordoned, slots_in, writes_node};

/// Events are sent beside the work, so their place among the writes varies.
fn is_work(call: &Request) -> bool {
    call.is_write() && !call.is_lease() && !call.path.ends_with("/events")
}

fn nth_write(nth: usize) -> impl FnMut(&Request) -> bool + use<> {
    let mut seen = 0;
    move |call| {
        seen += usize::from(is_work(call));
        seen == nth
    }
}

/// Waits until a request is in a phase, or gone, and replaces the operator if it is cut off first.
async fn reach(rig: &mut Rig, phase: Option<Phase>, cut: &mut Option<Trap>) {
    loop {
        let has_arrived = async || {
            let request = rig.find::<NodeMaintenance>("n1").await;
            request.map(|request| request.status.unwrap_or_default().phase) == phase
        };
        let is_cut = || cut.as_ref().is_some_and(Trap::has_sprung);
        eventually("progress or the cut", async || is_cut() || has_arrived().await).await;
        if cut.take_if(|cut| cut.has_sprung()).is_none() {
            return;
        }
        rig.kill_operator().await;
        rig.start_successor().await;
    }
}

/// Drains and releases a node, and checks that this took one cordon, one slot and one deadline.
async fn drain_and_release(rig: &mut Rig, mut cut: Option<Trap>) -> Option<Trap> {
    rig.pod("web", "n1").await;
    let before: Node = rig.get("n1").await;
    let (nodes, maps) = (rig.history::<Node>().await, rig.history::<ConfigMap>().await);
    let requests = rig.history::<NodeMaintenance>().await;

    rig.request("n1").await;
    reach(rig, Some(Phase::Drained), &mut cut).await;
    assert_eq!(rig.pods_on("n1").await, NONE);
    assert!(rig.is_cordoned("n1").await);
    assert_eq!(rig.slots().await, ["n1"]);
    let versions = requests.through(&rig.get("n1").await).await;
    let mut deadlines: Vec<_> = versions.into_iter().filter_map(|r| r.status?.deadline).collect();
    deadlines.dedup();
    assert_eq!(deadlines.len(), 1, "{deadlines:?}");

    rig.delete::<NodeMaintenance>("n1").await;
    reach(rig, None, &mut cut).await;
    rig.assert_free("n1").await;
    let after: Node = rig.get("n1").await;
    assert_eq!((after.labels(), &after.spec), (before.labels(), &before.spec));

    let mut versions = nodes.through(&after).await;
    versions.retain(|node| node.name_any() == "n1");
    assert_eq!(versions.iter().map(is_cordoned).collect::<Vec<_>>(), [false, true, false]);
    let ledgers = maps.through(&rig.get(LEDGER).await).await;
    assert_eq!(ledgers.iter().flat_map(slots_in).collect::<Vec<_>>(), ["n1"]);
    cut
}

#[tokio::test]
async fn a_successor_resumes_after_a_kill_at_any_write() {
    let mut rig = Rig::new(&["n1"], MARKS).await;
    for nth in 1.. {
        let cut = rig.api().cut_after(nth_write(nth));
        let Some(cut) = drain_and_release(&mut rig, Some(cut)).await else { continue };
        if !cut.has_sprung() {
            return assert!(nth > 9, "a drain and a release took only {nth} writes");
        }
        rig.kill_operator().await;
        rig.start_successor().await;
    }
}

#[tokio::test]
async fn a_lost_reply_to_any_write_changes_nothing() {
    let mut rig = Rig::new(&["n1"], MARKS).await;
    let renewal = rig.api().drop_next_reply(|call| call.is_write() && call.is_lease());
    let event = rig.api().drop_next_reply(|call| call.body["reason"] == "Drained");
    let mut rounds = 0;
    loop {
        rounds += 1;
        let lost = rig.api().drop_next_reply(nth_write(rounds));
        drain_and_release(&mut rig, None).await;
        if !lost.has_sprung() {
            break;
        }
    }
    assert!(rounds > 9 && renewal.has_sprung() && event.has_sprung());
    rig.leader.a_while().await;
    for reason in ["Draining", "Drained", "Released"] {
        assert_eq!(rig.events("n1", reason).await.len(), rounds, "Events {reason}");
    }
}

#[tokio::test]
async fn a_leader_that_evicts_itself_hands_over_to_the_standby() {
    let mut rig = Rig::new(&["n1"], "").await;
    let standby = Replica::start(&rig).await;
    rig.pod("haulout-system/leader", "n1").never_stops().await;
    rig.pod("dns", "n1").priority_class("system-cluster-critical").await;
    rig.request("n1").await;
    rig.terminating("haulout-system/leader").await;
    let (status, ledger) = (rig.status("n1").await, rig.get::<ConfigMap>(LEDGER).await);
    let node: Node = rig.get("n1").await;
    assert_eq!(standby.writes().len(), 0);

    // The kubelet's part.
    assert!(rig.leader.operator.end_with(Signal::TERM).await.success());
    rig.leader = standby;
    rig.leader.operator.leading().await;
    rig.leader.a_while().await;
    assert_eq!(rig.status("n1").await.deadline, status.deadline);
    rig.let_stop("haulout-system/leader").await;

    assert_eq!(rig.drained("n1").await.started_at, status.started_at);
    assert_eq!((rig.get(LEDGER).await, rig.get("n1").await), (ledger, node));
    assert_eq!(rig.evictions(), ["dns"]);
    rig.release("n1").await;
    rig.assert_free("n1").await;
}

#[tokio::test]
async fn a_leader_that_was_frozen_or_cut_off_writes_no_more() {
    let mut rig = Rig::new(&["n1"], "").await;
    let mut other = Replica::start(&rig).await;
    for (pod, is_frozen) in [("db", true), ("kv", false)] {
        rig.pod(pod, "n1").await;
        rig.guard(pod).await;
        rig.request("n1").await;
        rig.waits("n1", pod, "DisruptionBudget").await;
        rig.leader.a_while().await;
        if is_frozen {
            rig.leader.operator.signal(Signal::STOP);
        } else {
            rig.api().partition();
        }
        other.operator.leading().await;
        std::mem::swap(&mut rig.leader, &mut other);

        // It comes back to news that a leader would act on.
        let before = other.writes().len();
        rig.unguard(pod).await;
        rig.drained("n1").await;
        rig.release("n1").await;
        other.operator.signal(Signal::CONT);
        other.proxy.heal();
        rig.pod("bystander", "n1").await;
        other.a_while().await;
        assert!(other.operator.metric("haulout_leader").await < 1.0);
        assert_eq!(other.writes().len(), before, "{:#?}", &other.writes()[before..]);
        rig.assert_free("n1").await;
        rig.delete::<Pod>("bystander").await;
        rig.wait_until_gone::<Pod>("bystander").await;
    }
}

#[tokio::test]
async fn a_cordon_that_lands_after_its_request_has_gone_is_lifted() {
    let mut rig = Rig::new(&["n1"], "").await;
    let cordon = rig.api().pause_next(writes_node);
    rig.request("n1").await;
    cordon.sprung().await;
    rig.leader.operator.end_with(Signal::KILL).await;
    rig.delete::<NodeMaintenance>("n1").await;
    rig.delete::<Lease>(LEASE).await;
    let _successor = Replica::start(&rig).await;
    rig.wait_until_gone::<NodeMaintenance>("n1").await;

    cordon.release();
    let answer = async || rig.leader.writes().into_iter().find(writes_node)?.status;
    assert!(eventually("the late write to be answered", answer).await.is_success());
    rig.wait_for("n1", |node: &Node| !is_cordoned(node)).await;
    rig.assert_free("n1").await;
}

#[tokio::test]
async fn deleting_the_lease_does_not_let_a_standby_lead_beside_its_holder() {
    let rig = Rig::new(&[], "").await;
    let standby = Replica::start(&rig).await;
    rig.api().partition();
    standby.a_while().await;
    rig.delete::<Lease>(LEASE).await;
    standby.operator.leading().await;

    let writes = |it: &Replica| it.proxy.writes().into_iter().filter(Request::is_lease);
    let renewal = writes(&rig.leader).rfind(|call| call.status.is_some()).unwrap();
    let waited = writes(&standby).next().unwrap().arrived_at - renewal.arrived_at;
    assert!(waited.as_millis() > 4500, "the holder could still write after {waited:?}");
}
