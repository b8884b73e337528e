//! One story for each workflow.

use haulout_api::{
    external_drain::ExternalDrain,
    health::{HealthEvent, RecommendedAction},
    maintenance::Phase,
    maintenance_request::MaintenanceRequest,
    migration,
    names::REPLACE_FIRST_ANNOTATION,
    roll, validation, worker_drain,
};
use haulout_lab::Trap;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use serde_json::{Value, json};

use super::sweep::{Picker, Stage, sweep};
use crate::{
    drain::rig::{Rig, slim},
    fleet::rolls::{self, awaits_action, roll_where},
    guard,
    health::rig::{Ward, repair},
    migration::resource::Migration,
    storage::{
        self,
        rig::{S1, S2, S3},
    },
    support::{
        Site,
        events::{fault, recovery},
        webhooks::with_guard,
    },
    workers::{self, rig::W1},
};

impl Stage for Rig {
    fn rig(&self) -> &Rig {
        self
    }
}

impl Stage for Ward {
    fn rig(&self) -> &Rig {
        self
    }
}

impl Stage for storage::rig::Rig {
    fn rig(&self) -> &Rig {
        self
    }

    fn trap_backend(&self, picks: Picker) -> Option<Trap> {
        Some(self.px.trap_after_if(picks))
    }

    fn backend(&self) -> Value {
        json!(self.px.verdict())
    }
}

impl Stage for workers::rig::Rig {
    fn rig(&self) -> &Rig {
        self
    }

    fn trap_backend(&self, picks: Picker) -> Option<Trap> {
        Some(self.sb.trap_after_if(picks))
    }

    fn backend(&self) -> Value {
        json!(self.sb.verdict())
    }
}

/// Two nodes, of which `n1` has a pod. A node is repaired when drained, and tested before release.
async fn ward() -> Ward {
    let validation = json!({
        "tests": {"quick": {"image": "lab/pass"}}, "defaultTests": ["quick"],
        "afterRepair": {}, "beforeRelease": {},
    });
    let quarantine = json!({
        "repairs": [repair("reboot", "RESTART_BM")],
        "circuitBreaker": {"enabled": true, "percentage": 100},
    });
    let config = json!({"validation": validation, "quarantine": quarantine});
    let ward = Ward::new(&["n1", "n2"], config).await;
    ward.pod("web", "n1").await;
    ward
}

/// Three nodes on cloud drives, with a volume at each of two levels. One is in use.
async fn portworx() -> storage::rig::Rig {
    let patient = json!({"nodeDrain": {"retries": 100}});
    let rig = storage::rig::Rig::with_config(|px| px.cloud(), patient).await;
    rig.volume("ledger", &[S1, S2, S3]);
    rig.px.add_volume("db").on(&[S1, S2]).claimed(&rig).await;
    rig.pod("db", S1).claim("db").await;
    rig
}

async fn simplyblock() -> workers::rig::Rig {
    let rig = workers::rig::Rig::new(|sb| sb).await;
    rig.sb.add_volume("db").on(&rig.id(W1)).claimed(&rig).await;
    rig.storage_node(W1).await;
    rig
}

#[tokio::test]
async fn a_node_maintenance() {
    sweep(3, ward, async |ward, run| {
        ward.request("n1").await;
        ward.drained("n1").await;
        run.checkpoint().await;
        ward.release("n1").await;
        run.checkpoint().await;
    })
    .await;
}

#[tokio::test]
async fn a_quarantine() {
    sweep(3, ward, async |ward, run| {
        let recommended_action = RecommendedAction::RESTART_BM;
        run.send(HealthEvent { recommended_action, ..fault("n1", "Xid") }).await;
        ward.in_state("n1", "remediation-succeeded").await;
        run.checkpoint().await;
        run.send(recovery("n1", "Xid")).await;
        ward.released("n1").await;
        run.checkpoint().await;
    })
    .await;
}

#[tokio::test]
async fn a_maintenance_request() {
    sweep(3, ward, async |ward, run| {
        ward.plan_maintenance("host", "n1", json!({})).await;
        ward.condition("host", "Drained", "Drained").await;
        run.checkpoint().await;
        ward.delete::<MaintenanceRequest>("host").await;
        ward.wait_until_gone::<MaintenanceRequest>("host").await;
        run.checkpoint().await;
    })
    .await;
}

#[tokio::test]
async fn a_validation_request() {
    sweep(3, ward, async |ward, run| {
        ward.validate("check", &["n1", "n2"], &[]).await;
        ward.validation_in("check", validation::Phase::Succeeded).await;
        ward.released("n1").await;
        run.checkpoint().await;
        assert!(ward.find::<Pod>("web").await.is_some());
    })
    .await;
}

#[tokio::test]
async fn a_node_drain() {
    sweep(13, portworx, async |rig, run| {
        rig.drain(S1).await.completed().await;
        rig.assert_in_service(S1).await;
        run.checkpoint().await;
    })
    .await;
}

#[tokio::test]
async fn a_storage_migration() {
    sweep(37, portworx, async |rig, run| {
        let migration = Migration::create(rig, "v2", json!({"acknowledgeThreeNodes": true})).await;
        migration.in_phase(migration::Phase::Completed).await;
        run.checkpoint().await;
        assert!(rig.px.verdict().is_converted());
    })
    .await;
}

#[tokio::test]
async fn a_worker_drain() {
    sweep(5, simplyblock, async |rig, run| {
        rig.cordon(W1).await;
        rig.reaches(W1, worker_drain::Phase::Draining).await;
        run.checkpoint().await;
        rig.give_back(W1).await;
        rig.guarded(W1).await;
        run.checkpoint().await;
    })
    .await;
}

#[tokio::test]
async fn a_storage_node_removal() {
    sweep(5, simplyblock, async |rig, run| {
        rig.remove("out", W1).await;
        rig.succeeds("out").await;
        run.checkpoint().await;
    })
    .await;
}

/// All that the webhook writes is the resource, so that is made here, and no operator needs its port.
async fn file_external_drain(site: &Site, node: &Node) {
    let drain = haulout_core::external_drain::wanted(&slim(node), "kured", Timestamp::now());
    site.apply(&json!(drain).to_string()).await;
}

#[tokio::test]
async fn an_autoscaler_s_drain_of_a_storage_worker() {
    sweep(
        7,
        async || guard::storage::guarded(false).await,
        async |rig, run| {
            let taints = json!([{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]);
            let node = rig.patch::<Node>(W1, json!({"spec": {"taints": taints}})).await;
            file_external_drain(rig, &node).await;
            rig.reaches(W1, worker_drain::Phase::Draining).await;
            rig.delete::<Pod>(&rig.storage_pod(W1)).await;
            guard::reaches(rig, W1, Phase::Drained).await;
            run.checkpoint().await;
            rig.kubectl(&["taint", "node", W1, "karpenter.sh/disrupted-"]).await;
            rig.wait_until_gone::<ExternalDrain>(W1).await;
            rig.reaches(W1, worker_drain::Phase::Complete).await;
            rig.slots_lose(W1).await;
            run.checkpoint().await;
        },
    )
    .await;
}

#[tokio::test]
async fn an_external_drain() {
    let set_up = async || {
        let (values, flags) = with_guard(json!({}));
        let rig = Rig::on(Site::with_values(&["n1", "n2"], values).await, &flags[..1]).await;
        rig.pod("web", "n1").await;
        rig
    };
    sweep(3, set_up, async |rig, run| {
        let node = rig.patch::<Node>("n1", json!({"spec": {"unschedulable": true}})).await;
        file_external_drain(rig, &node).await;
        guard::reaches(rig, "n1", Phase::Draining).await;
        rig.delete::<Pod>("web").await;
        guard::reaches(rig, "n1", Phase::Drained).await;
        run.checkpoint().await;
        rig.kubectl(&["uncordon", "n1"]).await;
        rig.wait_until_gone::<ExternalDrain>("n1").await;
        run.checkpoint().await;
    })
    .await;
}

#[tokio::test]
async fn a_roll_over_a_pod_that_is_replaced_first() {
    let set_up = async || {
        let site = Site::with_values(&["spare"], json!({"rbac": {"replaceFirst": true}})).await;
        site.add_node("n1").label("pool", "main").await;
        let solo = site.add_deployment("solo", 1).annotation(REPLACE_FIRST_ANNOTATION, "true");
        solo.preferring("n1").await;
        Rig::on(site, &[]).await
    };
    sweep(5, set_up, async |rig, run| {
        let action = json!({"waitFor": "Annotation", "key": "patched"});
        rolls::roll(
            rig,
            json!({"nodeSelector": {"matchLabels": {"pool": "main"}}, "action": action}),
        )
        .await;
        awaits_action(rig, "n1").await;
        run.checkpoint().await;
        rig.annotate::<Node>("n1", "patched", Some("yes")).await;
        assert_eq!(roll_where(rig, |it| it.phase == roll::Phase::Completed).await.done, 1);
        run.checkpoint().await;
    })
    .await;
}
