//! Honours the drain annotations of Karpenter, Cluster Autoscaler and Cluster API.

mod duration;
#[cfg(test)]
mod tests;

use std::time::Duration;

use haulout_sdk::annotation::{Action, Ruling, Waivers};
use haulout_sdk::{AnnotationPolicy, Plugin, Pod, Request, Result, text};
use schemars::JsonSchema;
use serde::Deserialize;

const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
const DRAIN: &str = "cluster.x-k8s.io/drain";
const DRAIN_ORDER: &str = "haulout.dev/drain-order";

#[derive(Deserialize, JsonSchema)]
struct PodAnnotations {}

haulout_sdk::export_annotation_policy!(PodAnnotations);

impl Plugin for PodAnnotations {}

impl AnnotationPolicy for PodAnnotations {
    fn pod(&self, request: &Request, pod: &Pod) -> Result<Ruling> {
        let (order, order_action) = drain_order(pod);
        let actions =
            [do_not_disrupt(pod, request.now), safe_to_evict(pod), drain(pod), order_action];
        let has_nothing_to_lose = pod.is_finished() || pod.terminating;
        let holds = |action: &Action| matches!(action, Action::Wait(_) | Action::Block(_));
        let action = actions
            .into_iter()
            .filter(|action| !(has_nothing_to_lose && holds(action)))
            .max_by_key(caution)
            .unwrap_or(Action::Proceed);
        Ok(Ruling { action, order, waivers: waivers(pod) })
    }
}

/// Annotations that disagree are settled as the host settles policies that do.
fn caution(action: &Action) -> u8 {
    match action {
        Action::Proceed | Action::MoveTo(_) => 0,
        Action::Skip(_) => 1,
        Action::Wait(_) => 2,
        Action::Block(_) => 3,
    }
}

fn do_not_disrupt(pod: &Pod, now: u64) -> Action {
    let value = match pod.annotation(DO_NOT_DISRUPT) {
        None | Some("false") => return Action::Proceed,
        Some("true") => {
            return Action::wait(format!(
                "it has {DO_NOT_DISRUPT}=true; let it finish, or remove the annotation"
            ));
        }
        Some(value) => value,
    };
    let Some(protected_for) = duration::parse(value) else {
        return malformed(DO_NOT_DISRUPT, value, "`true`, `false` or a duration such as `1h30m`");
    };
    // The message names no time left, so that the status does not change with every review.
    let message = format!(
        "it has not yet run for the {} that {DO_NOT_DISRUPT} asks; wait, or remove the annotation",
        text::clip(value)
    );
    let has_run = pod.started_at.map_or(0, |started_at| now.saturating_sub(started_at));
    match protected_for.saturating_sub(Duration::from_millis(has_run)) {
        Duration::ZERO => Action::Proceed,
        left => Action::wait_for(left, message),
    }
}

fn safe_to_evict(pod: &Pod) -> Action {
    match pod.annotation(SAFE_TO_EVICT) {
        None | Some("true") => Action::Proceed,
        Some("false") => Action::block(
            "NotSafeToEvict",
            format!("it has {SAFE_TO_EVICT}=false"),
            "move the pod yourself, or remove the annotation",
        ),
        Some(value) => malformed(SAFE_TO_EVICT, value, "`true` or `false`"),
    }
}

fn drain(pod: &Pod) -> Action {
    match pod.label(DRAIN).or(pod.annotation(DRAIN)) {
        None => Action::Proceed,
        Some("skip") => Action::Skip(format!("it has {DRAIN}=skip")),
        Some("wait-completed") => {
            Action::wait(format!("it has {DRAIN}=wait-completed; let it finish, or remove that"))
        }
        Some(value) => malformed(DRAIN, value, "`skip` or `wait-completed`"),
    }
}

fn drain_order(pod: &Pod) -> (Option<i32>, Action) {
    let Some(value) = pod.annotation(DRAIN_ORDER) else { return (None, Action::Proceed) };
    match value.parse() {
        Ok(order) => (Some(order), Action::Proceed),
        Err(_) => (None, malformed(DRAIN_ORDER, value, "a 32-bit integer such as `10` or `-5`")),
    }
}

fn waivers(pod: &Pod) -> Waivers {
    let names_every_empty_dir = |volumes: &str| {
        pod.empty_dirs.iter().all(|name| volumes.split(',').any(|volume| volume.trim() == name))
    };
    if pod.annotation(SAFE_TO_EVICT) == Some("true") {
        Waivers::UNMANAGED | Waivers::EMPTY_DIR
    } else if pod.annotation(SAFE_VOLUMES).is_some_and(names_every_empty_dir) {
        Waivers::EMPTY_DIR
    } else {
        Waivers::empty()
    }
}

/// Whoever wrote the value wanted something, and evicting the pod may be the opposite of it.
fn malformed(key: &str, value: &str, valid: &str) -> Action {
    let message = format!("it has {key}={:?}, which is not valid", text::clip(value));
    Action::block("InvalidAnnotation", message, format!("set it to {valid}, or remove it"))
}
