//! A fault at every step of one drain.

use haulout_api::node_drain::Stage;
use haulout_lab::{
    Proxy, Request, Trap, eventually,
    portworx::{Call, Fault, Portworx, Work},
};
use serde_json::json;

use super::rig::{Rig, S1, S2, S3, site};
use crate::support::steps::assert_has;

/// A write that changes the node or its storage.
#[derive(Clone, Debug)]
enum Step {
    Portworx(Call),
    /// Its method, a part of its path, and a part of its body.
    Kubernetes(&'static str, &'static str, &'static str),
}

/// A drain with every stage: three nodes on cloud drives, and a volume at each of two levels.
async fn rig(retries: u32, driver_timeout: &str) -> (Rig, Vec<Step>) {
    let (site, px) = site(|px| px.cloud().secure()).await;
    let mut backend = px.backend();
    backend["limits"] = json!({"timeout": driver_timeout});
    let sections = json!({"backends": [backend], "nodeDrain": {"retries": retries}});
    let rig = Rig::on(site, px, sections).await;
    let (ledger, db) =
        (rig.volume("ledger", &[S1, S2, S3]), rig.application("db", &[S1, S2]).await);
    let volume =
        |id, text| Step::Portworx(Call::put(&format!("/v1/volumes/{id}")).containing(text));
    let node = |text| Step::Kubernetes("PATCH", "/nodes/", text);
    let steps = vec![
        node(r#""unschedulable":true"#),
        Step::Kubernetes("POST", "/eviction", ""),
        Step::Portworx(Call::put("/v1/nodes/attachments/disable")),
        volume(&ledger, r#""haulout.dev/dropping":"true""#),
        volume(&ledger, r#""ha_level":"2""#),
        volume(&db, r#""haulout.dev/ha-level":"2""#),
        volume(&db, r#""ha_level":"3""#),
        volume(&db, r#""ha_level":"2""#),
        volume(&db, r#""haulout.dev/ha-level":"""#),
        node(r#""px/service":"stop""#),
        Step::Portworx(Call::delete("/v1/cluster")),
        node(r#""px/enabled":"false""#),
        Step::Kubernetes("POST", "/jobs", ""),
        node("haulout-px/wiped"),
        Step::Kubernetes("PATCH", "/configmaps/", "cloud-drive"),
        Step::Kubernetes("DELETE", "/jobs", ""),
        node(r#""px/enabled":null"#),
        volume(&ledger, r#""ha_level":"3""#),
        Step::Portworx(Call::put("/v1/nodes/attachments/enable")),
        node(r#""unschedulable":null"#),
    ];
    (rig, steps)
}

fn matching(
    method: &'static str,
    path: &'static str,
    text: &'static str,
) -> impl Fn(&Request) -> bool {
    move |call| {
        call.method == method && call.path.contains(path) && call.body.to_string().contains(text)
    }
}

impl Step {
    /// Stops the operator at this step, either before or after it takes effect.
    fn trap(&self, has_effect: bool, px: &Portworx, api: &Proxy) -> Trap {
        match (self.clone(), has_effect) {
            (Self::Portworx(call), false) => px.trap_before(call),
            (Self::Portworx(call), true) => px.trap_after(call),
            (Self::Kubernetes(method, path, text), false) => {
                api.pause_next(matching(method, path, text))
            }
            (Self::Kubernetes(method, path, text), true) => {
                api.cut_after(matching(method, path, text))
            }
        }
    }
}

/// Kills the operator before and after each step of the work that `begin` sets off.
async fn kill_at_each<T>(rig: &mut Rig, steps: &[Step], begin: impl AsyncFnOnce(&Rig) -> T) -> T {
    let mut moments = steps.iter().flat_map(|step| [(step, false), (step, true)]).peekable();
    let mut trap = Some(steps[0].trap(false, &rig.px, rig.api()));
    let started = begin(rig).await;
    while let Some((step, has_effect)) = moments.next() {
        let sprung = trap.take().unwrap();
        eprintln!("killing the operator at {step:?}, which has taken effect: {has_effect}");
        sprung.sprung().await;
        rig.kill_operator().await;
        if let (Step::Portworx(call), false) = (step, has_effect) {
            let loss = rig.px.fail(call.clone(), Fault::ServerError, 1);
            sprung.release();
            loss.struck(1).await;
        }
        let api = rig.proxy();
        trap = moments.peek().map(|(step, has_effect)| step.trap(*has_effect, &rig.px, &api));
        rig.start_successor_through(api).await;
    }
    started
}

#[tokio::test]
async fn the_operator_is_killed_before_and_after_every_step() {
    let (mut rig, steps) = rig(20, "1m").await;
    let drain = kill_at_each(&mut rig, &steps, async |rig| rig.drain(S1).await).await;
    let status = drain.completed().await;
    assert_eq!(status.conditions.len(), Stage::ALL.len());
    rig.assert_in_service(S1).await;
}

#[tokio::test]
async fn a_rollback_outlasts_a_kill_before_and_after_every_step_and_a_fault_in_every_write() {
    let (mut rig, _) = rig(100, "2s").await;
    let ledger = format!("/v1/volumes/{}", rig.px.volume_id("ledger"));
    let steps = [
        Step::Kubernetes("PATCH", "/nodes/", r#""px/service":"start""#),
        Step::Kubernetes("PATCH", "/nodes/", r#""px/service":null"#),
        Step::Portworx(Call::put(&ledger).containing(r#""ha_level":"3""#)),
        Step::Portworx(Call::put("/v1/nodes/attachments/enable")),
        Step::Kubernetes("PATCH", "/nodes/", r#""unschedulable":null"#),
    ];
    let member = rig.id(S1);
    for has_kills in [true, false] {
        rig.px.allow_replay();
        rig.px.hold(Work::Stop);
        let drain = rig.drain(S1).await;
        rig.px.wait_for_work(Work::Stop).await;
        let roll_back = async |rig: &Rig| {
            drain.delete().await;
            drain.until("roll back", |it| it.extension.message.starts_with("rolling back")).await;
            rig.px.release(Work::Stop);
        };
        if has_kills {
            kill_at_each(&mut rig, &steps, roll_back).await;
        } else {
            fault_each(&rig, &steps, roll_back).await;
        }
        drain.gone().await;
        rig.assert_in_service(S1).await;
        assert_eq!((rig.id(S1), rig.px.replicas_of("ledger").len()), (member.clone(), 3));
    }
}

/// Lets every kind of fault strike each step of the work that `begin` sets off.
async fn fault_each<T>(rig: &Rig, steps: &[Step], begin: impl AsyncFnOnce(&Rig) -> T) -> T {
    const FAULTS: [Fault; 5] =
        [Fault::Unauthorized, Fault::ServerError, Fault::Nonsense, Fault::Hang, Fault::LostReply];
    let mut strikes: Vec<(String, Box<dyn Fn() -> bool>)> = Vec::new();
    for step in steps {
        match *step {
            Step::Portworx(ref call) => {
                for fault in FAULTS {
                    let injected = rig.px.fail(call.clone(), fault, 1);
                    let has_struck = Box::new(move || injected.hits() == 1);
                    strikes.push((format!("{fault:?} to strike {call:?}"), has_struck));
                }
            }
            Step::Kubernetes(method, path, text) => {
                let trap = rig.api().drop_next_reply(matching(method, path, text));
                strikes.push((format!("{step:?} to come"), Box::new(move || trap.has_sprung())));
            }
        }
    }
    let started = begin(rig).await;
    for (what, has_struck) in strikes {
        eventually(&what, async || has_struck()).await;
    }
    started
}

#[tokio::test]
async fn every_write_is_refused_garbled_left_hanging_and_then_has_its_reply_lost() {
    let (rig, steps) = rig(100, "2s").await;
    let drain = fault_each(&rig, &steps, async |rig| rig.drain(S1).await).await;
    let status = drain.completed().await;
    assert!(status.retries[&Stage::NodesRemovedFromCluster] >= 5, "{:?}", status.retries);
    rig.assert_in_service(S1).await;
    rig.assert_tells_no_token();
}

#[tokio::test]
async fn a_backend_that_stops_answering_fails_each_stage_truthfully_and_a_restart_goes_on() {
    let (rig, _) = rig(1, "5s").await;
    let outages = [
        (Work::ReplicaDrop, Stage::VolumeRepl3Reduced, Fault::Unauthorized, "401"),
        (Work::ReplicaSync, Stage::PoolDrainComplete, Fault::ServerError, "500"),
        (Work::Stop, Stage::PXStopped, Fault::Nonsense, "unexpected reply"),
        (Work::Removal, Stage::NodesRemovedFromCluster, Fault::Hang, "within 5s"),
        (Work::Wipe, Stage::NodeWipeComplete, Fault::Nonsense, "unexpected reply"),
        (Work::Provision, Stage::StorageProvisioned, Fault::Unauthorized, "401"),
        (Work::KvdbFailover, Stage::KVDBHealthy, Fault::LostReply, "gateway"),
        (Work::ReplicaSync, Stage::VolumeRepl3Restored, Fault::ServerError, "500"),
    ];
    rig.px.hold(outages[0].0);
    let drain = rig.drain(S1).await;
    for (index, &(work, stage, fault, words)) in outages.iter().enumerate() {
        drain.reaches(stage).await;
        rig.px.wait_for_work(work).await;
        let outage = rig.px.fail_always(Call::any(), fault);
        let is_denied = fault == Fault::Unauthorized;
        let reason = if is_denied { "BackendDenied" } else { "BackendUnavailable" };
        let error = drain.fails(stage, reason).await;
        assert_has(&error.message, &["backend px", words]);
        assert_eq!((error.retryable, error.retries), (true, 1));

        outage.clear();
        if let Some(&(next, ..)) = outages.get(index + 1) {
            rig.px.hold(next);
        }
        rig.px.release(work);
        drain.restart(i64::try_from(index).unwrap() + 1).await;
    }
    drain.completed().await;
    rig.assert_in_service(S1).await;
    rig.assert_tells_no_token();
}
