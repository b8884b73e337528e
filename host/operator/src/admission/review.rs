//! Answers an `AdmissionReview` of a NodeMaintenance.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::post,
};
use haulout_api::maintenance::NodeMaintenanceSpec;
use haulout_core::{
    cluster::Node,
    maintenance::vetting::{Site, vet},
    text,
};
use kube::{
    ResourceExt,
    api::DynamicObject,
    core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview},
};
use serde::Deserialize;
use tokio::{sync::Semaphore, time::timeout};

use crate::{observe::Caches, run::Context};

pub(super) const PATH: &str = "/validate/nodemaintenances";

/// Room for two versions of a request with all the annotations and blockers that it may have.
const MAX_BODY: usize = 1 << 20;
/// Parsed, a body can take many times its size, so only a few are at once.
static TURNS: Semaphore = Semaphore::const_new(4);
/// For the body to arrive, and again for a node to be looked up. The API server waits for 5 s.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) fn routes(context: Arc<Context>) -> Router {
    Router::new().route(PATH, post(answer)).with_state(context)
}

async fn answer(State(context): State<Arc<Context>>, body: Body) -> Response {
    let json = timeout(PATIENCE, to_bytes(body, MAX_BODY)).await.ok().and_then(Result::ok);
    let _turn = TURNS.acquire().await;
    let Some(request) = json.as_deref().and_then(parse) else {
        let advice = "expected an AdmissionReview with a request, as JSON of at most 1 MiB\n";
        return (StatusCode::BAD_REQUEST, advice).into_response();
    };
    let mut response = AdmissionResponse::from(&request);
    match judge(&request, &context.caches).await {
        Ok(warnings) => response.warnings = Some(warnings),
        Err(why) => {
            response = response.deny(text::line(&why));
            response.result.code = StatusCode::UNPROCESSABLE_ENTITY.as_u16();
        }
    }
    context.metrics.admission_answered(response.allowed);
    let json = serde_json::json!(response.into_review()).to_string();
    ([(CONTENT_TYPE, "application/json")], json).into_response()
}

fn parse(json: &[u8]) -> Option<AdmissionRequest<DynamicObject>> {
    serde_json::from_slice::<AdmissionReview<DynamicObject>>(json).ok()?.try_into().ok()
}

async fn judge(
    request: &AdmissionRequest<DynamicObject>,
    caches: &Caches,
) -> Result<Vec<String>, String> {
    let [old, new] = [&request.old_object, &request.object].map(|it| it.as_ref()?.data.get("spec"));
    // Whatever a stored request says, it must be possible to label it and to remove its finalizer.
    let Some(spec) = new.filter(|_| new != old) else { return Ok(Vec::new()) };
    let spec = NodeMaintenanceSpec::deserialize(spec).map_err(|error| format!("spec: {error}"))?;
    let (name, is_new) = (&spec.node_name, old.is_none());

    if caches.nodes.get("", name).is_none() {
        // The cache may not have seen a node that has just joined.
        let look_up = async || timeout(PATIENCE, caches.direct.get::<Node>(name)).await;
        if !is_new || !matches!(look_up().await, Ok(Ok(None))) {
            return vet(&spec, &Site::Unknown);
        }
        let nodes = caches.nodes.all();
        return vet(&spec, &Site::Missing(nodes.iter().map(|node| &*node.name).collect()));
    }
    let (requests, (pods, _)) = (caches.requests.all(), caches.occupants(name));
    let others = (requests.iter().filter_map(|filed| filed.0.as_ref().ok()))
        .filter(|other| is_new && other.spec.node_name == *name && other.name_any() != request.name)
        .filter(|other| other.metadata.deletion_timestamp.is_none());
    let other_requests = others.filter_map(|other| other.metadata.name.as_deref()).collect();
    vet(&spec, &Site::Found { pods: &pods, other_requests })
}
