//! One NodeDrain, as its user watches and edits it.

use haulout_api::node_drain::{LastError, NodeDrain, NodeDrainStatus, Phase, Stage};
use haulout_lab::{Lab, eventually, portworx::NAMESPACE};
use kube::{
    Api,
    api::{DeleteParams, Patch, PatchParams},
};
use serde_json::{Value, json};

/// It borrows nothing, so it outlasts a change of operator.
pub struct Drain {
    pub name: String,
    api: Api<NodeDrain>,
}

impl Drain {
    /// The one of this name in Portworx's namespace.
    pub fn named(lab: &Lab, name: &str) -> Self {
        Self { name: name.into(), api: Api::namespaced(lab.client(), NAMESPACE) }
    }

    pub async fn get(&self) -> NodeDrain {
        self.api.get(&self.name).await.unwrap()
    }

    pub async fn status(&self) -> NodeDrainStatus {
        let mut drain = self.get().await;
        drain.restore_status().unwrap();
        drain.status.unwrap_or_default()
    }

    /// Waits until its status satisfies `accept`. A drain that fails instead fails the test at once.
    pub async fn until(
        &self,
        what: &str,
        accept: impl Fn(&NodeDrainStatus) -> bool,
    ) -> NodeDrainStatus {
        let first_error = self.status().await.last_error;
        eventually(&format!("NodeDrain {} to {what}", self.name), async || {
            let status = self.status().await;
            if accept(&status) {
                return Ok(status);
            }
            let has_failed = status.last_error.is_some() && status.last_error != first_error;
            assert!(!has_failed, "it was to {what}, and failed: {status:#?}");
            Err(status)
        })
        .await
    }

    pub async fn in_phase(&self, phase: Phase) -> NodeDrainStatus {
        self.until(&format!("be {phase}"), |status| status.phase == phase).await
    }

    pub async fn completed(&self) -> NodeDrainStatus {
        self.in_phase(Phase::Completed).await
    }

    /// Waits until a stage has begun.
    pub async fn reaches(&self, stage: Stage) -> NodeDrainStatus {
        self.until(&format!("reach {stage}"), |status| status.condition(stage).is_some()).await
    }

    /// Waits until it fails, which must be in this stage and for this reason.
    pub async fn fails(&self, stage: Stage, reason: &str) -> LastError {
        let error = self.in_phase(Phase::Failed).await.last_error.expect("a failure has its error");
        assert_eq!((error.step, &*error.reason), (stage, reason), "{error:?}");
        error
    }

    /// Waits for a blocker that has this reason and these words.
    pub async fn waits(&self, reason: &str, words: &str) -> NodeDrainStatus {
        self.until(&format!("wait with {reason} for {words:?}"), |status| {
            let mut blockers = status.extension.blockers.iter();
            blockers.any(|it| it.reason == reason && it.to_string().contains(words))
        })
        .await
    }

    pub async fn patch(&self, patch: Value) {
        self.api.patch(&self.name, &PatchParams::default(), &Patch::Merge(patch)).await.unwrap();
    }

    pub async fn annotate(&self, key: &str, value: Option<&str>) {
        self.patch(json!({"metadata": {"annotations": {key: value}}})).await;
    }

    /// Asks for a restart, and waits until that is accepted.
    pub async fn restart(&self, attempt: i64) -> NodeDrainStatus {
        self.patch(json!({"spec": {"restart": {"attempt": attempt, "reason": "mended"}}})).await;
        self.until("accept a restart", |status| {
            status.last_restart.as_ref().is_some_and(|restart| restart.attempt == attempt)
        })
        .await
    }

    /// Asks for its deletion, and does not wait.
    pub async fn delete(&self) {
        self.api.delete(&self.name, &DeleteParams::default()).await.unwrap();
    }

    pub async fn gone(&self) {
        eventually(&format!("NodeDrain {} to be gone", self.name), async || {
            self.api
                .get_opt(&self.name)
                .await
                .unwrap()
                .map_or(Ok(()), |drain| Err(Box::new(drain.status)))
        })
        .await;
    }
}
