//! One StorageMigration, as its user watches and edits it.

use haulout_api::{
    migration::{LastError, NodeState, Phase, StorageMigration, StorageMigrationStatus},
    node_drain::NodeDrain,
};
use haulout_lab::{
    eventually,
    portworx::{Effect, NAMESPACE, STORAGE_CLUSTER, StorageCluster},
};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Patch, PatchParams},
};
use serde_json::{Value, json};

use crate::{
    storage::{drain::Drain, rig::Rig},
    support::steps::label,
};

/// It borrows nothing, so it outlasts a change of operator.
pub struct Migration {
    name: String,
    api: Api<StorageMigration>,
}

impl Migration {
    pub async fn create(rig: &Rig, name: &str, spec: Value) -> Self {
        let mut object = json!({"apiVersion": "haulout.dev/v1alpha1", "kind": "StorageMigration"});
        object["metadata"] = json!({"name": name, "namespace": NAMESPACE});
        object["spec"] = spec;
        rig.apply(&object.to_string()).await;
        Self { name: name.into(), api: Api::namespaced(rig.client(), NAMESPACE) }
    }

    pub async fn get(&self) -> StorageMigration {
        self.api.get(&self.name).await.unwrap()
    }

    pub async fn status(&self) -> StorageMigrationStatus {
        self.get().await.status.unwrap_or_default()
    }

    /// Waits until its status satisfies `accept`. One that fails instead fails the test at once.
    pub async fn until(
        &self,
        what: &str,
        accept: impl Fn(&StorageMigrationStatus) -> bool,
    ) -> StorageMigrationStatus {
        let mut status = self.status().await;
        let first_error = status.last_error.clone();
        // The time that a test may wait runs afresh with each node.
        while !accept(&status) {
            let before = states(&status);
            status = eventually(&format!("migration {} to {what}", self.name), async || {
                let status = self.status().await;
                let has_failed = status.last_error.is_some() && status.last_error != first_error;
                assert!(
                    accept(&status) || !has_failed,
                    "it was to {what}, and failed: {status:#?}"
                );
                if accept(&status) || states(&status) != before { Ok(status) } else { Err(status) }
            })
            .await;
        }
        status
    }

    pub async fn in_phase(&self, phase: Phase) -> StorageMigrationStatus {
        self.until(&format!("be {phase}"), |status| status.phase == phase).await
    }

    pub async fn fails(&self, reason: &str) -> LastError {
        let error = self.in_phase(Phase::Failed).await.last_error.expect("a failure has its error");
        assert_eq!(error.reason, reason, "{error:?}");
        error
    }

    /// Waits for a blocker that has these words.
    pub async fn waits(&self, words: &str) -> StorageMigrationStatus {
        self.until(&format!("wait for {words:?}"), |status| {
            status.blockers.iter().any(|it| it.to_string().contains(words))
        })
        .await
    }

    /// Waits until a node has a NodeDrain under way.
    pub async fn drain_of(&self, rig: &Rig, node: &str) -> Drain {
        let find = |status: &StorageMigrationStatus| {
            let it = status
                .nodes
                .iter()
                .find(|it| it.name == node && it.state == NodeState::Draining)?;
            let mut commissions = status.checkpoint.drains.iter();
            commissions.any(|drain| drain.name == it.drain && drain.seen).then(|| it.drain.clone())
        };
        let status = self.until(&format!("drain {node}"), |status| find(status).is_some()).await;
        Drain::named(rig, &find(&status).unwrap())
    }

    /// Edits its spec, and waits until the operator has seen that.
    pub async fn edit(&self, spec: Value) -> StorageMigrationStatus {
        let patch = Patch::Merge(json!({"spec": spec}));
        let edited = self.api.patch(&self.name, &PatchParams::default(), &patch).await.unwrap();
        let generation = edited.metadata.generation.unwrap();
        self.until("see an edit", |status| status.observed_generation >= generation).await
    }

    pub async fn restart(&self, attempt: i64) -> StorageMigrationStatus {
        self.edit(json!({"restart": {"attempt": attempt}})).await
    }

    pub async fn delete(&self) {
        self.api.delete(&self.name, &DeleteParams::default()).await.unwrap();
    }
}

/// Each node and its state, in the order of the status.
pub fn states(status: &StorageMigrationStatus) -> Vec<String> {
    status.nodes.iter().map(|node| format!("{} {}", node.name, node.state)).collect()
}

/// The NodeDrains that there are, by name.
pub async fn drains(rig: &Rig) -> Vec<NodeDrain> {
    rig.list().await
}

/// The nodes that have been wiped, in order.
pub fn wiped(rig: &Rig) -> Vec<String> {
    let wiped = |effect| if let Effect::Wiped { node } = effect { Some(node) } else { None };
    rig.px.journal().into_iter().filter_map(wiped).collect()
}

/// Whether the `StorageCluster` asks for the new format, and whether it allows mixed mode.
pub async fn preparation(rig: &Rig) -> (bool, bool) {
    let cluster = rig.get::<StorageCluster>(STORAGE_CLUSTER).await;
    let arguments = cluster.annotations().get("portworx.io/misc-args").cloned().unwrap_or_default();
    (arguments.contains("-T PX-StoreV2"), cluster.spec["runtimeOptions"]["allow_mixed_mode"] == "1")
}

/// Leaves these nodes out of any migration.
pub async fn skip(rig: &Rig, nodes: &[&str]) {
    for node in nodes {
        label(rig, node, "portworx.io/skip-pxStorev2-migration", Some("true")).await;
    }
}
