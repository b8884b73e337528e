//! The NodeMaintenance controller: one task for each request.

mod records;
mod worker;

use std::{collections::HashMap, sync::Arc, time::Duration};

use haulout_core::{
    cluster::Uid,
    holds::{Holds, Owner},
    maintenance::{KIND, Request},
};
use tokio::task::{Id, JoinSet};
use tracing::{Instrument, error, info_span};
use worker::Worker;

pub(crate) use self::records::observed;
use crate::{
    observe::{Caches, Topic},
    run::Context,
};

/// Keeps a worker running for each request. Dropping this future stops them all.
pub(crate) async fn supervise(context: &Arc<Context>) {
    let inbox = context.caches.topics.inbox([Topic::Owners]);
    let mut workers = JoinSet::new();
    let mut running: HashMap<Uid, Id> = HashMap::new();
    loop {
        tokio::select! {
            () = inbox.ready() => {}
            Some(ended) = workers.join_next_with_id() => {
                let id = ended.as_ref().map_or_else(tokio::task::JoinError::id, |(id, ())| *id);
                running.retain(|_, task| *task != id);
                if let Err(error) = ended {
                    error!(%error, "a worker crashed, and will resume from stored state");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
        inbox.take();
        for (owner, node) in owners(&context.caches) {
            running.entry(owner.uid.clone()).or_insert_with(|| {
                let span = info_span!("maintenance", name = owner.name, node);
                workers.spawn(Worker::new(context.clone(), owner, node).run().instrument(span)).id()
            });
        }
    }
}

/// Every request and its node, with those that are gone but still have a hold or a claim.
fn owners(caches: &Caches) -> Vec<(Owner, String)> {
    let requests = caches.requests.all();
    let requests = requests.iter().filter_map(|filed| filed.0.as_ref().ok()).map(Request::of);
    let mut owners: Vec<_> = requests.map(|request| (request.owner, request.node_name)).collect();
    for node in caches.nodes.all() {
        let holds = Holds::of(&node);
        let holds = holds.iter().flat_map(Holds::all);
        owners.extend(holds.map(|hold| (hold.owner.clone(), node.name.clone())));
    }
    let slots = caches.slots();
    for slot in slots.iter().flat_map(|slots| &slots.value.0).flat_map(|ledger| &ledger.slots) {
        owners.extend(slot.claims.iter().map(|owner| (owner.clone(), slot.node.clone())));
    }
    owners.retain(|(owner, _)| owner.kind == KIND);
    owners
}
