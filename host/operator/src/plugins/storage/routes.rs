//! Asks the annotation policies about claims whose data is to move.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use haulout_api::config::{Mode, Workflow};
use haulout_core::{
    cluster::Claim,
    drain::Obstacle,
    plugin::Answer,
    storage::{Inquiry, Route},
};
use haulout_runtime::{Kind, Target, wit};
use tracing::info;

use super::Surroundings;
use crate::{
    Metrics,
    plugins::{PluginSet, ask, pod_rulings::event_reason},
};

impl PluginSet {
    /// Asks every policy that applies, all at once. A plugin of unknown kind may be one.
    pub async fn route(
        &self,
        workflow: Workflow,
        inquiry: &Inquiry,
        metrics: &Metrics,
    ) -> Vec<Answer<Vec<Route>>> {
        let Inquiry { question, claims, leaving, reading } = inquiry;
        let request = ask::request(workflow, &question.node, &question.reason);
        let subjects: Vec<_> =
            claims.iter().map(|it| wit::Subject::Claim(claim(it, leaving))).collect();
        let target: Arc<dyn Target> =
            Arc::new(Surroundings::new(workflow, question.clone(), Some(vec![reading.clone()])));
        let policies = (self.entries.iter())
            .filter(|entry| entry.kind.is_none_or(|kind| kind == Kind::Annotation))
            .filter(|entry| entry.applies(Kind::Annotation, workflow, &question.node));
        let calls = policies.map(|entry| {
            entry.ask(
                |plugin| plugin.review(&request, &subjects, target.clone()),
                |_| "ruled",
                route,
                metrics,
            )
        });
        let answers: Vec<_> = join_all(calls).await.into_iter().map(|(answer, _)| answer).collect();
        for answer in answers.iter().filter(|answer| answer.mode == Mode::Monitor) {
            let routes = claims.iter().zip(answer.outcome.iter().flatten());
            for (claim, route) in routes.filter(|(_, route)| **route != Route::Anywhere) {
                info!(
                    answer.plugin,
                    claim.namespace,
                    claim.name,
                    ?route,
                    "a monitored policy would rule"
                );
            }
        }
        answers
    }
}

fn claim(claim: &Claim, leaving: &[String]) -> wit::Claim {
    wit::Claim {
        namespace: claim.namespace.clone(),
        name: claim.name.clone(),
        uid: claim.uid.clone(),
        labels: ask::pairs(&claim.labels),
        annotations: ask::pairs(&claim.annotations),
        storage_class: claim.storage_class.clone(),
        persistent_volume: claim.volume.clone().unwrap_or_default(),
        leaving: leaving.to_vec(),
    }
}

fn route(ruling: wit::Ruling) -> Route {
    let held = |reason: &str, message, wish: Option<u64>| {
        let obstacle = Obstacle { reason: reason.into(), message, before_cordon: true };
        Route::Held(obstacle, wish.map(Duration::from_millis))
    };
    match ruling.action {
        wit::Action::Proceed => Route::Anywhere,
        wit::Action::MoveTo(member) => Route::To(member),
        wit::Action::Wait(delay) => held("PolicyWait", delay.message, delay.retry_after),
        // A storage node cannot be left with a volume on it.
        wit::Action::Skip(why) => {
            held("PolicyBlock", format!("a policy wants it to stay: {why}"), None)
        }
        wit::Action::Block(wit::Refusal { reason, message, fix }) => {
            held(event_reason(&reason), format!("{message}; {fix}"), None)
        }
    }
}
