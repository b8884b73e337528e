//! Finds and lifts what our work has left in a cluster, with no operator running.
//!
//! It takes the operator's own steps, in its order and with its preconditions. So it can be
//! interrupted and run again, and an operator that starts meanwhile only helps.

use haulout_api::maintenance::NodeMaintenance;
use haulout_core::{
    cluster::Node,
    holds::{Holds, Owner},
    maintenance::Request,
    traces::{Trace, Traces},
};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Preconditions},
};

use crate::{
    api::{self, ApiError},
    effects::Writer,
    leader::Fence,
    observe::{Direct, Filed},
};

/// Reads every trace. Neither the CRD nor the operator's namespace need exist.
pub async fn survey(direct: &Direct) -> Result<Traces, ApiError> {
    let requests = match direct.requests().await {
        Err(ApiError::NotFound(_)) => Vec::new(),
        listed => listed?,
    };
    let requests = requests.iter().map(|filed| readable(filed).map(Request::of));
    let requests = requests.collect::<Result<Vec<_>, _>>()?;
    let (nodes, slots) = tokio::try_join!(direct.nodes(), direct.slots())?;
    // An unreadable ledger holds no node, and goes with the namespace.
    let ledger = slots.and_then(|slots| slots.value.0.clone().ok());
    Ok(Traces::find(&nodes, &requests, &ledger.unwrap_or_default()))
}

/// Deletes a request, if it is still there. Another that has taken its name is a conflict.
pub async fn withdraw(direct: &Direct, owner: &Owner) -> Result<(), ApiError> {
    let requests: Api<NodeMaintenance> = Api::all(direct.client.clone());
    let only_this = Preconditions { uid: Some(owner.uid.clone()), resource_version: None };
    let params = DeleteParams::default().preconditions(only_this);
    match api::call(requests.delete(&owner.name, &params)).await {
        Ok(_) | Err(ApiError::NotFound(_)) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Deletes a trace's request, lifts its hold, frees its slot and removes its finalizer.
pub async fn lift(direct: &Direct, trace: &Trace) -> Result<(), ApiError> {
    const TRIES: usize = 5;
    let writer = Writer {
        client: direct.client.clone(),
        namespace: direct.namespace.as_str().into(),
        fence: Fence::open(),
    };
    match withdraw(direct, &trace.owner).await {
        Ok(()) | Err(ApiError::Conflict(_)) => {}
        Err(error) => return Err(error),
    }
    for _ in 1..TRIES {
        match let_go(direct, &writer, trace).await {
            Err(error) if error.is_stale() => {}
            outcome => return outcome,
        }
    }
    let_go(direct, &writer, trace).await
}

async fn let_go(direct: &Direct, writer: &Writer, trace: &Trace) -> Result<(), ApiError> {
    let owner = &trace.owner;
    if let Some(node) = direct.get::<Node>(&trace.node).await? {
        let holds = Holds::of(&node.value)
            .map_err(|fault| ApiError::Refused(format!("the record of its holds {fault}")))?;
        if holds.get(owner).is_some() {
            writer.edit_node(&node, holds.lift(owner)).await?;
        }
    }
    if let Some(slots) = direct.slots().await?
        && let Ok(ledger) = &slots.value.0
        && ledger.slot_of(owner).is_some()
    {
        writer.replace_ledger(Some(&slots), &ledger.without_claim(owner)).await?;
    }
    if trace.request
        && let Some(filed) = direct.get::<Filed>(&owner.name).await?
        && let request = readable(&filed.value)?
        && request.uid().as_ref() == Some(&owner.uid)
    {
        writer.set_finalizer(request, false).await?;
    }
    Ok(())
}

fn readable(filed: &Filed) -> Result<&NodeMaintenance, ApiError> {
    filed.0.as_ref().map_err(|fault| {
        ApiError::Refused(format!(
            "a NodeMaintenance cannot be read ({fault}); use the release that the operator ran"
        ))
    })
}
