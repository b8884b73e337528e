//! Another tool's drain of a storage worker.

use haulout_api::{external_drain::ExternalDrain, maintenance::Phase};
use haulout_lab::simplyblock::{Status, Work};
use serde_json::json;

use super::{is_held, is_let_go, reaches};
use crate::{
    support::webhooks::{is_guarding, with_guard},
    workers::rig::{self, Rig, W1, W2},
};

/// Storage workers under an operator with the guard on, which it `serves` or not.
pub async fn guarded(serves: bool) -> Rig {
    let (site, sb) = rig::site(|sb| sb).await;
    let (values, flags) = with_guard(sb.chart_values());
    site.apply_chart(crate::support::NAMESPACE, values).await;
    site.write_config(&rig::config(&sb, json!({}))).await;
    Rig::as_it_is(site, sb, if serves { flags } else { &flags[..1] }).await
}

#[tokio::test]
async fn a_taint_alone_has_the_storage_stopped_before_its_pod_may_go() {
    let rig = guarded(true).await;
    is_guarding(&rig, &rig.leader.operator).await;
    let (id, [pod, neighbour]) = (rig.id(W1), [W1, W2].map(|it| rig.storage_pod(it)));

    rig.sb.hold(Work::Shutdown);
    rig.kubectl(&["taint", "node", W1, "ToBeDeletedByClusterAutoscaler:NoSchedule"]).await;
    is_held(&rig, &pod, "has yet to be stopped").await;
    rig.sb.wait_for_status(&id, Status::InShutdown).await;
    is_held(&rig, &pod, "has yet to be stopped").await;
    rig.sb.release(Work::Shutdown);
    is_let_go(&rig, &pod).await;
    reaches(&rig, W1, Phase::Drained).await;

    rig.cordon(W2).await;
    is_held(&rig, &neighbour, "").await;
    assert_eq!(rig.shutdown_calls(W2), 0);
    rig.uncordon(W2).await;
    rig.kubectl(&["taint", "node", W1, "ToBeDeletedByClusterAutoscaler-"]).await;
    rig.sb.wait_for_status(&id, Status::Online).await;
    rig.wait_until_gone::<ExternalDrain>(W1).await;
    rig.slots_become(&[]).await;
}
