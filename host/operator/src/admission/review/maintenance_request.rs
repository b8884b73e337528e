//! The admission of a MaintenanceRequest.

use haulout_api::{
    labels::is_object_name,
    maintenance_request::{MaintenanceRequest, MaintenanceRequestSpec},
};
use haulout_core::maintenance_request::{KIND, claim, holder, vetting};
use jiff::Timestamp;
use kube::Api;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{PATIENCE, Request, Verdict, is_missing, is_vendors, specs};
use crate::{Controller, objects, observe::Caches, run::Context};

const EVENT: &str = "healthEvent";
/// What the API server keeps of a `generateName`.
const LONGEST_PREFIX: usize = 58;

/// The JSON patch that stamps a new event, or that makes a repeated one the stored one again.
pub(super) async fn stamp(request: &Request, caches: &Caches) -> Option<Value> {
    let (stored, written) = specs(request);
    let mut event = written.get(EVENT).filter(|event| event.is_object())?.clone();
    if is_another_controllers(request, caches).await {
        return None;
    }
    let set = |path: &str, value: &Value| json!({"op": "add", "path": path, "value": value});
    let set_event = |event| set("/spec/healthEvent", event);
    if let Some(stored) = stored.map(|spec| &spec[EVENT]) {
        vetting::vet_edit(stored, &event, &request.name).ok()?;
        return Some(json!([set_event(stored)]));
    }
    // The API server makes a random UUID for each call.
    let (id, metadata) = (&request.uid, &request.object.as_ref()?.metadata);
    // It would generate a name only after this, too late for the stamp.
    let name = metadata.name.clone().or_else(|| {
        let prefix = metadata.generate_name.as_ref()?.chars().take(LONGEST_PREFIX);
        Some(prefix.chain(id.chars().take(5)).collect())
    })?;
    vetting::stamp_written(&mut event, &name, id, Timestamp::now());
    Some(json!([set("/metadata/name", &name.into()), set_event(&event)]))
}

pub(super) async fn vet(request: &Request, context: &Context) -> Verdict {
    let (caches, now) = (&context.caches, Timestamp::now());
    if is_another_controllers(request, caches).await {
        return Ok(Vec::new());
    }
    if !caches.serves(Controller::MaintenanceRequest) {
        return Err(vetting::DISABLED.into());
    }
    let (stored, written) = specs(request);
    let spec = read(written)?;
    if let Some(stored) = stored {
        vetting::vet_edit(&stored[EVENT], &written[EVENT], &request.name)?;
        if read(stored)?.start_time != spec.start_time {
            vetting::vet_start(&spec, now)?;
        }
        return Ok(Vec::new());
    }
    let node = &vetting::vet(&spec, now)?.node_name;
    match tokio::join!(is_missing(node, caches), timeout(PATIENCE, claimant(node, context))) {
        (true, _) => Err(vetting::no_such_node(node)),
        // A namesake is better told that it already exists, which is what clients look for.
        (_, Ok(Some(other))) if other != request.name => {
            Err(vetting::already_claimed(node, &other))
        }
        _ => Ok(Vec::new()),
    }
}

fn read(spec: &Value) -> Result<MaintenanceRequestSpec, String> {
    let spec = Option::deserialize(spec).map_err(|error| format!("spec: {error}"))?;
    Ok(spec.unwrap_or_default())
}

/// With our controller off, the requests under NVSentinel's own CRD are NVSentinel's.
async fn is_another_controllers(request: &Request, caches: &Caches) -> bool {
    !caches.serves(Controller::MaintenanceRequest) && is_vendors(request, caches).await
}

/// The open request that has the node's claim. What cannot be read is left to the controller.
async fn claimant(node: &str, context: &Context) -> Option<String> {
    let (client, namespace) = (&context.caches.direct.client, &context.lease_namespace);
    let lease = objects::read(client, &claim(namespace, node)).await.ok()??;
    let owner = holder(&lease).filter(|owner| owner.kind == KIND && is_object_name(&owner.name))?;
    let requests: Api<MaintenanceRequest> = Api::all(client.clone());
    let found = requests.get_metadata(&owner.name).await.ok()?.metadata;
    (found.uid == Some(owner.uid) && found.deletion_timestamp.is_none()).then_some(owner.name)
}
