//! Puts the core's questions to the plugins, and their answers in the core's terms.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::{join, join_all};
use haulout_api::{
    config::{Mode, Workflow},
    labels::{Labels, PackedLabels},
};
use haulout_core::{
    cluster::{Health, Node, Pod, PodPhase},
    drain::{Review, Ruling},
    plugin::{Answer, Question, Silence},
    preflight::{Finding, Run, Verdict},
    text,
};
use haulout_runtime::{Call, Fault, Kind, Plugin, Reads, Target, wit};
use jiff::Timestamp;
use tracing::{info, warn};

use super::{Entry, Inventories, PluginSet, State, pod_rulings, storage::Surroundings};
use crate::Metrics;

impl PluginSet {
    /// Reads the node's backends, and then asks their drivers and every check that applies, all at
    /// once. Returns what they read, too.
    pub async fn check(
        &self,
        workflow: Workflow,
        question: Arc<Question>,
        inventories: &Inventories,
        metrics: &Metrics,
    ) -> (Run, Reads) {
        self.check_since(Timestamp::MIN, workflow, question, inventories, metrics).await
    }

    /// The same, on readings that began no sooner than `since`.
    pub(crate) async fn check_since(
        &self,
        since: Timestamp,
        workflow: Workflow,
        question: Arc<Question>,
        inventories: &Inventories,
        metrics: &Metrics,
    ) -> (Run, Reads) {
        let began = Instant::now();
        let storage = self.read_backends(&question.node, since, inventories, metrics).await;
        let request = request(workflow, &question.node, &question.reason);
        let target: Arc<dyn Target> =
            Arc::new(Surroundings::new(workflow, question.clone(), Some(storage.clone())));
        // A plugin of unknown kind may be a check, so it holds the node like one.
        let checks = (self.entries.iter())
            .filter(|entry| entry.kind.is_none_or(|kind| kind == Kind::Preflight))
            .filter(|entry| entry.applies(Kind::Preflight, workflow, &question.node));
        let calls = checks.map(|entry| {
            let check = |plugin| Plugin::check(plugin, &request, target.clone());
            entry.ask(check, verdict_label, finding, metrics)
        });
        let backends =
            storage.iter().map(|it| self.check_backend(it, &request, target.clone(), metrics));
        let (checks, backends) = join(join_all(calls), join_all(backends)).await;
        let (mut answers, mut all) = (Vec::new(), Reads::default());
        for (answer, reads) in checks.into_iter().chain(backends) {
            answers.push(answer);
            all.collections.extend(reads.collections);
            all.departing_nodes |= reads.departing_nodes;
            all.target_objects |= reads.target_objects;
        }
        let (saw_departing, took) = (all.departing_nodes, began.elapsed());
        let finished_at = Timestamp::now();
        (Run { question, answers, saw_departing, storage, took, finished_at }, all)
    }

    /// Asks every annotation policy that applies, all at once, and has backends mark their pods.
    ///
    /// A plugin of unknown kind may be a policy. Before a drain `is_under_way`, preflight holds the
    /// node for it; afterwards it must keep the pods in place here.
    pub async fn review(
        &self,
        workflow: Workflow,
        Review { question, subjects: pods }: &Review,
        is_under_way: bool,
        metrics: &Metrics,
    ) -> Vec<Answer<Vec<Ruling>>> {
        let request = request(workflow, &question.node, &question.reason);
        let subjects: Vec<_> = pods.iter().map(|p| wit::Subject::Pod(pod(p))).collect();
        let backends: Vec<_> = self.backends_of(&question.node).collect();
        let readings = backends.is_empty().then(Vec::new);
        let target: Arc<dyn Target> =
            Arc::new(Surroundings::new(workflow, question.clone(), readings));
        let policies = (self.entries.iter())
            .filter(|entry| entry.kind.map_or(is_under_way, |kind| kind == Kind::Annotation))
            .filter(|entry| entry.applies(Kind::Annotation, workflow, &question.node));
        let calls = policies.map(|entry| {
            entry.ask(
                |plugin| plugin.review(&request, &subjects, target.clone()),
                |_| "ruled",
                pod_rulings::in_core_terms,
                metrics,
            )
        });
        let mut answers: Vec<_> =
            join_all(calls).await.into_iter().map(|(answer, _)| answer).collect();
        for answer in answers.iter().filter(|answer| answer.mode == Mode::Monitor) {
            for (pod, ruling) in pods.iter().zip(answer.outcome.iter().flatten()) {
                if *ruling != Ruling::default() {
                    info!(
                        answer.plugin,
                        pod.namespace,
                        pod.name,
                        ?ruling,
                        "a monitored policy would rule"
                    );
                }
            }
        }
        answers.extend(backends.iter().map(|backend| self.claim_pods(&backend.name, pods)));
        answers
    }
}

impl Entry {
    pub(super) fn applies(&self, kind: Kind, workflow: Workflow, node: &Node) -> bool {
        !matches!(self.state, State::Inactive(_)) && self.spec.applies(kind, workflow, &node.labels)
    }

    pub(super) async fn ask<'a, Raw, T, F: Future<Output = Call<Vec<Raw>>>>(
        &'a self,
        call: impl FnOnce(&'a Plugin) -> F,
        label: impl FnOnce(&[Raw]) -> &'static str,
        convert: fn(Raw) -> T,
        metrics: &Metrics,
    ) -> (Answer<Vec<T>>, Reads) {
        let plugin = self.spec.name.clone();
        let (outcome, reads) = match &self.state {
            State::Ready(ready) => {
                let Call { result, reads, elapsed, .. } = call(ready).await;
                metrics.plugin_called(
                    &plugin,
                    result.as_deref().map_or_else(Fault::label, label),
                    elapsed,
                );
                let outcome = result.map(|items| items.into_iter().map(convert).collect());
                let outcome = outcome.map_err(|fault| {
                    let fault = text::line(&match fault {
                        // The plugin's own words are a whole sentence.
                        Fault::Reported(why) => why,
                        fault => format!("it {fault}"),
                    });
                    warn!(plugin, fault, "a plugin could not answer");
                    Silence::Error(fault)
                });
                (outcome, reads)
            }
            State::Broken(why) => (Err(Silence::Error(why.clone())), Reads::default()),
            State::Loading | State::Inactive(_) => (Err(Silence::Loading), Reads::default()),
        };
        let (mode, on_error, unwatchable) = (self.spec.mode, self.spec.on_error, reads.unwatchable);
        (Answer { plugin, is_backend: false, mode, on_error, outcome, unwatchable }, reads)
    }
}

/// The question, as the `target` import shows it, for a node with no backend.
pub struct Asked(pub Arc<Question>);

impl Target for Asked {
    fn pods(&self) -> Vec<wit::Resident> {
        self.0
            .pods
            .iter()
            .map(|(resident, leaves)| wit::Resident { pod: pod(resident), leaves: *leaves })
            .collect()
    }

    fn departing_nodes(&self) -> Vec<String> {
        self.0.departing.iter().cloned().collect()
    }

    fn storage(&self) -> Result<Vec<wit::View>, String> {
        Ok(Vec::new())
    }
}

/// What a plugin is told of a node, as of now.
pub fn request(workflow: Workflow, node: &Node, reason: &str) -> wit::Request {
    let taints = node.taints.iter().map(|on_node| on_node.taint.clone());
    wit::Request {
        workflow: match workflow {
            Workflow::NodeMaintenance => wit::Workflow::NodeMaintenance,
            Workflow::MaintenanceRequest => wit::Workflow::MaintenanceRequest,
            Workflow::Quarantine => wit::Workflow::Quarantine,
            Workflow::NodeDrain => wit::Workflow::NodeDrain,
            Workflow::WorkerDrain => wit::Workflow::WorkerDrain,
            Workflow::StorageNodeOps => wit::Workflow::StorageNodeOps,
            Workflow::ExternalDrain => wit::Workflow::ExternalDrain,
        },
        reason: reason.into(),
        node: wit::Node {
            name: node.name.clone(),
            uid: node.uid.clone(),
            labels: packed_pairs(&node.labels),
            annotations: packed_pairs(&node.annotations),
            taints: taints
                .map(|t| wit::Taint { key: t.key, value: t.value, effect: t.effect })
                .collect(),
            unschedulable: node.unschedulable,
            ready: node.health == Health::Ready,
        },
        now: millis(Timestamp::now()),
    }
}

/// What a plugin is told of a pod.
pub fn pod(pod: &Pod) -> wit::Pod {
    wit::Pod {
        namespace: pod.namespace.clone(),
        name: pod.name.clone(),
        uid: pod.uid.clone(),
        labels: pairs(&pod.labels),
        annotations: pairs(&pod.annotations),
        controller: (pod.controller.clone()).map(|owner| wit::Controller {
            api_version: owner.api_version,
            kind: owner.kind,
            name: owner.name,
        }),
        phase: match pod.phase {
            PodPhase::Pending => wit::PodPhase::Pending,
            PodPhase::Running => wit::PodPhase::Running,
            PodPhase::Succeeded => wit::PodPhase::Succeeded,
            PodPhase::Failed => wit::PodPhase::Failed,
            PodPhase::Unknown => wit::PodPhase::Unknown,
        },
        ready: pod.ready,
        terminating: pod.grace_ends_at.is_some(),
        started_at: pod.started_at.map(millis),
        empty_dirs: pod.empty_dirs.clone(),
        claims: pod.claims.clone(),
    }
}

fn packed_pairs(labels: &PackedLabels) -> Vec<(String, String)> {
    labels.pairs().map(|(key, value)| (key.into(), value.into())).collect()
}

/// Labels or annotations, as a plugin gets them.
pub fn pairs(labels: &Labels) -> Vec<(String, String)> {
    labels.iter().map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// A time, as a plugin gets it.
pub fn millis(time: Timestamp) -> u64 {
    time.as_millisecond().try_into().unwrap_or(0)
}

/// The worst of the findings, as a metric's label.
pub(super) fn verdict_label(findings: &[wit::Finding]) -> &'static str {
    let any = |is: fn(&wit::Verdict) -> bool| findings.iter().any(|f| is(&f.verdict));
    match (any(|v| *v == wit::Verdict::Fail), any(|v| *v != wit::Verdict::Pass)) {
        (true, _) => "fail",
        (false, true) => "wait",
        (false, false) => "pass",
    }
}

pub(super) fn finding(finding: wit::Finding) -> Finding {
    let verdict = match finding.verdict {
        wit::Verdict::Pass => Verdict::Pass,
        wit::Verdict::Wait(retry_after) => Verdict::Wait(retry_after.map(Duration::from_millis)),
        wit::Verdict::Fail => Verdict::Fail,
    };
    Finding { check: finding.check, verdict, message: finding.message }
}
