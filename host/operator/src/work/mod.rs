//! The controllers. Each is the same machine, run for another kind: one task for each request.

mod calls;
mod lookups;
mod maintenance;
mod maintenance_request;
mod migration;
mod node_drain;
mod node_ops;
mod quarantine_drain;
mod queue;
mod records;
mod validation;
mod worker;
mod worker_drain;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use haulout_api::config::Workflow;
use haulout_core::{
    cluster::Uid,
    holds::{Holds, Owner},
    work::{Address, Notice, Objects, Observed, Step},
};
use jiff::Timestamp;
use tokio::task::{Id, JoinSet};
use tracing::{Instrument, error, info_span};
use worker::Worker;

pub(crate) use self::{
    queue::SharedQueue,
    records::{Peers, observed},
};
use crate::{
    Metrics,
    observe::{Cache, Caches, Filed, Request, Topic},
    run::Context,
};

/// A kind of request, and the workflow in the core that serves it.
pub(crate) trait Work: Request {
    type Status: Clone + Default + PartialEq + Send + Sync;

    /// What plugins are told that they are asked for.
    const WORKFLOW: Workflow;

    /// What else may let a pending request go on.
    const AWAITS: &[Topic] = &[];

    fn cache(caches: &Caches) -> &Cache<Filed<Self>>;

    fn status(&self) -> Option<&Self::Status>;

    fn with_status(&self, status: Self::Status) -> Self;

    /// The names of the nodes that a step looks at.
    fn nodes(&self) -> Vec<String>;

    /// Whether it has yet to be admitted.
    fn is_pending(&self) -> bool;

    /// Whether its steps are to be shown the claims.
    fn moves_data(&self) -> bool {
        false
    }

    /// The objects to read before a step, given those that have been read for it so far.
    fn wanted_objects(&self, _context: &Context, _read: &Objects) -> Vec<Address> {
        Vec::new()
    }
    /// Whether its nodes are being tested, so that its steps need their readiness, and are woken by
    /// changes in those objects.
    fn tests_nodes(&self) -> bool {
        false
    }
    fn step(&self, seen: Observed, peers: Peers, now: Timestamp) -> Step<Self::Status>;

    /// Whether `next` must be stored before the effects that come with it.
    fn must_store(&self, next: &Self::Status) -> bool;

    /// The Events for a change in the stored status, which is also the time to count it.
    fn announce(before: &Self::Status, after: &Self::Status, metrics: &Metrics) -> Vec<Notice>;

    /// What a vendor's CRD would drop from a status, as JSON, and whether it has dropped that from
    /// this object's.
    fn overflow(&self, _status: &Self::Status) -> Option<(String, bool)> {
        None
    }

    /// Another controller that writes its status, and so has it to itself.
    fn rival(&self) -> Option<&str> {
        None
    }
}

/// Keeps a worker running for each request. Dropping this future stops them all.
pub(crate) async fn supervise<W: Work>(context: &Arc<Context>) {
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
        for (owner, nodes) in owners::<W>(&context.caches).into_values() {
            running.entry(owner.uid.clone()).or_insert_with(|| {
                let span = info_span!("work", kind = owner.kind, name = owner.name);
                let worker = Worker::<W>::new(context.clone(), owner, nodes);
                workers.spawn(worker.run().instrument(span)).id()
            });
        }
    }
}

/// Every request and its nodes, with those that are gone but still have a hold or a claim.
fn owners<W: Work>(caches: &Caches) -> HashMap<Uid, (Owner, BTreeSet<String>)> {
    let mut owners: HashMap<Uid, (Owner, BTreeSet<String>)> = HashMap::new();
    let mut add = |owner: &Owner, nodes: Vec<String>| {
        if owner.kind == W::kind(&()) {
            let known = owners.entry(owner.uid.clone());
            known.or_insert_with(|| (owner.clone(), BTreeSet::new())).1.extend(nodes);
        }
    };
    for filed in W::cache(caches).all() {
        add(&filed.owner(), filed.0.as_ref().map(W::nodes).unwrap_or_default());
    }
    for node in caches.nodes.marked() {
        for hold in Holds::of(&node).iter().flat_map(Holds::all) {
            add(&hold.owner, vec![node.name.clone()]);
        }
    }
    let slots = caches.slots();
    for slot in slots.iter().flat_map(|slots| &slots.value.0).flat_map(|ledger| &ledger.slots) {
        slot.claims.iter().for_each(|owner| add(owner, vec![slot.node.clone()]));
    }
    owners
}
