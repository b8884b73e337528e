//! Taking health events in, with the tokens and the reviews of a real API server.

mod clients;
mod publishers;
mod sockets;
mod starting;
mod storing;

use haulout_api::names::FAULTS_ANNOTATION;
use haulout_health::{Code, PublishError};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;

use crate::support::{Operator, Site, steps::assert_has};

/// What is stored about a node's faults at this moment.
async fn faults(site: &Site, node: &str) -> String {
    let node = site.get::<Node>(node).await;
    node.annotations().get(FAULTS_ANNOTATION).cloned().unwrap_or_default()
}

async fn cordon_becomes(site: &Site, node: &str, wanted: bool) {
    let is_cordoned = |node: &Node| node.spec.as_ref().unwrap().unschedulable == Some(true);
    site.wait_for(node, |node| is_cordoned(node) == wanted).await;
}

#[track_caller]
fn assert_refused(outcome: Result<(), PublishError>, expected: Code, words: &str) {
    assert_has(&format!("{:?}", outcome.unwrap_err()), &[&format!("code: {expected:?}"), words]);
}

/// Checks one of the intake's counters, for each of these values of its label.
async fn assert_counted(operator: &Operator, series: &str, counts: &[(&str, u32)]) {
    let text = operator.get("/metrics").await.1;
    for (value, count) in counts {
        assert_has(&text, &[&format!("\n{series}=\"{value}\"}} {count}\n")]);
    }
}

const VIOLATIONS: &str = "platform_connector_auth_violations_total{reason";
const BATCHES: &str = "haulout_health_batches_total{result";
