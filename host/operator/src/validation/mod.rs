//! What validation needs besides its requests' workers: criteria, and a watch for new nodes.

mod newcomers;

use std::sync::Arc;

use haulout_api::config::validation::Criterion;
use haulout_cel::Expression;
use haulout_core::{cluster::Node, text, validation::Readiness, work::Address};
use jiff::Timestamp;
use kube::api::{DynamicObject, ListParams};
pub(crate) use newcomers::welcome;
use serde_json::{Value, json};

use crate::{
    api::{self, ApiError},
    objects,
    plugins::ask::millis,
    run::Context,
};

/// Evaluates criteria on the whole Node, of which the caches keep only a part.
pub(crate) async fn assess(
    context: &Context,
    node: Arc<Node>,
    criteria: &[Criterion],
    revision: u64,
) -> Readiness {
    let at = Timestamp::now();
    let unmet = first_unmet(context, &node.name, criteria, at).await;
    let unmet = unmet.map_err(|error| format!("its criteria cannot be evaluated: {error}"));
    Readiness { node, revision, at, unmet }
}

async fn first_unmet(
    context: &Context,
    node: &str,
    criteria: &[Criterion],
    now: Timestamp,
) -> Result<Option<String>, ApiError> {
    if criteria.is_empty() {
        return Ok(None);
    }
    let [node_variable, slices_variable] = Criterion::VARIABLES;
    let object =
        objects::read(&context.writer.client, &Address::new("v1", "nodes", None, node)).await?;
    let object = object.ok_or_else(|| ApiError::NotFound("the node is gone".into()))?;
    let reads_slices =
        criteria.iter().any(|criterion| criterion.expression.contains(slices_variable));
    let slices = if reads_slices { resource_slices(context, node).await? } else { json!([]) };
    let criteria = criteria.to_vec();
    let evaluation = tokio::task::spawn_blocking(move || {
        let variables = [(node_variable, &object), (slices_variable, &slices)];
        criteria.iter().find_map(|Criterion { name, expression }| {
            let parsed = Expression::parse(expression, &Criterion::VARIABLES);
            match parsed.and_then(|it| it.test(&variables, millis(now))) {
                Ok(true) => None,
                Ok(false) => Some(format!("it does not meet the criterion {name}")),
                Err(why) => {
                    Some(text::line(&format!("it does not meet the criterion {name}: {why}")))
                }
            }
        })
    });
    evaluation.await.map_err(|crash| ApiError::Refused(crash.to_string()))
}

/// A cluster with no dynamic resource allocation has none.
async fn resource_slices(context: &Context, node: &str) -> Result<Value, ApiError> {
    let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
    for version in ["v1", "v1beta2", "v1beta1"] {
        let address =
            Address::new(&format!("resource.k8s.io/{version}"), "resourceslices", None, "");
        match api::call(
            objects::siblings::<DynamicObject>(&context.writer.client, &address).list(&on_node),
        )
        .await
        {
            Err(ApiError::NotFound(_)) => {}
            listed => return Ok(json!(listed?.items)),
        }
    }
    Ok(json!([]))
}
