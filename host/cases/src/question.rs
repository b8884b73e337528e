//! Puts a case's node and pods to a plugin by the same steps as the operator does.

use std::{collections::BTreeSet, sync::Arc};

use haulout_api::{config::Workflow, drain::DrainSettings, health::HealthEvent};
use haulout_core::{
    cluster::{Node, Pod, Tenancy},
    drain::{Brief, Scene, Survey},
    plugin,
};
use haulout_operator::{
    observe::Slim,
    plugins::ask::{self, Asked},
};
use haulout_runtime::{Target, wit};
use jiff::Timestamp;
use kube::api::ObjectMeta;
use serde_json::Value;

use crate::{
    cluster::Cluster,
    object::{CLAIM, VOLUME_NAME, is_a, text},
    source::{Flaw, typed},
};

/// When and why a node is to go.
pub(crate) struct Occasion {
    pub workflow: Workflow,
    pub reason: String,
    pub now: Timestamp,
    pub departing: BTreeSet<String>,
    /// The members that a claim's data is to leave.
    pub leaving: Vec<String>,
    pub storage: Result<Vec<wit::View>, String>,
    /// The fault, if rules are asked.
    pub event: Option<HealthEvent>,
}

/// What a plugin is asked.
pub(crate) struct Question {
    pub request: wit::Request,
    pub target: Arc<dyn Target>,
    pub subjects: Vec<wit::Subject>,
    pub event: HealthEvent,
}

impl Question {
    pub fn new(
        Occasion { workflow, reason, now, departing, leaving, storage, event }: Occasion,
        node: &Value,
        subject: Option<&Value>,
        cluster: &Cluster,
    ) -> Result<Self, Flaw> {
        let node: Arc<Node> = Arc::new(slim(node)?);
        let residents = (cluster.objects())
            .filter(|object| is_a(object, "Pod") && text(object, "/spec/nodeName") == node.name);
        let pods = residents.map(|pod| slim(pod).map(Arc::new)).collect::<Result<_, _>>()?;
        let mut pods = who_leaves(&node, pods, now);
        for (_, leaves) in &mut pods {
            // Rules are asked before there is a drain.
            *leaves &= event.is_none();
        }
        let request =
            wit::Request { now: ask::millis(now), ..ask::request(workflow, &node, &reason) };
        let question =
            plugin::Question { node, pods, departing, reason, plugins: 0, evacuates: false };
        let subjects = Vec::from_iter(subject.map(|it| to_subject(it, leaving)).transpose()?);
        let target = Arc::new(Staged { asked: Asked(Arc::new(question)), storage });
        Ok(Self { request, target, subjects, event: event.unwrap_or_default() })
    }
}

/// The node as the operator would show it, with the case's own backends.
struct Staged {
    asked: Asked,
    storage: Result<Vec<wit::View>, String>,
}

impl Target for Staged {
    fn pods(&self) -> Vec<wit::Resident> {
        self.asked.pods()
    }

    fn departing_nodes(&self) -> Vec<String> {
        self.asked.departing_nodes()
    }

    fn storage(&self) -> Result<Vec<wit::View>, String> {
        self.storage.clone()
    }
}

fn slim<T: Slim>(object: &Value) -> Result<T, Flaw> {
    typed(object.clone()).map(T::slim)
}

/// Each pod, and whether it leaves by the host's own rules. Its DaemonSet is taken to exist.
fn who_leaves(node: &Arc<Node>, pods: Vec<Arc<Pod>>, now: Timestamp) -> Vec<(Arc<Pod>, bool)> {
    let daemon_sets = pods.iter().filter_map(|pod| pod.daemon_set()).collect();
    let tenancy = Tenancy { pods, daemon_sets, ..Tenancy::default() };
    let settings = &DrainSettings::default();
    let brief = Brief::new(settings, "");
    let scene = Scene { node, tenancy: &tenancy, ledger: None, plugins: 0, brief };
    match Survey::first_review(scene, now) {
        Some(review) => review.question.pods.clone(),
        None => tenancy.pods.into_iter().map(|pod| (pod, false)).collect(),
    }
}

fn to_subject(object: &Value, leaving: Vec<String>) -> Result<wit::Subject, Flaw> {
    if !is_a(object, CLAIM) {
        return Ok(wit::Subject::Pod(ask::pod(&slim(object)?)));
    }
    let meta: ObjectMeta = typed(object["metadata"].clone())?;
    Ok(wit::Subject::Claim(wit::Claim {
        namespace: meta.namespace.unwrap_or_default(),
        name: meta.name.unwrap_or_default(),
        uid: meta.uid.unwrap_or_default(),
        labels: ask::pairs(&meta.labels.unwrap_or_default()),
        annotations: ask::pairs(&meta.annotations.unwrap_or_default()),
        storage_class: object["spec"]["storageClassName"].as_str().map(Into::into),
        persistent_volume: text(object, VOLUME_NAME).into(),
        leaving,
    }))
}
