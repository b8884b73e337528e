//! Carries one request from its creation to its release: observe, step, store, perform, wait.

use std::{collections::HashSet, sync::Arc, time::Duration};

use haulout_api::{
    config::Workflow,
    maintenance::{NodeMaintenance, NodeMaintenanceStatus, Phase},
};
use haulout_core::{
    Effect, Reading,
    cluster::{Pod, Tenancy},
    drain::{Reply, Review, Ruling},
    holds::Owner,
    maintenance::{self, Memory, Notice, Request, Setback},
    plugin::Answer,
    preflight::Run,
};
use haulout_runtime::Reads;
use jiff::Timestamp;
use kube::Resource;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};
use tracing::{Instrument, debug, warn};

use super::records::{Records, observed};
use crate::{
    api::ApiError,
    observe::{self, Inbox, ReadWatch, Topic},
    run::Context,
};

/// A status that has only news in it is stored at most this often.
const NEWS_INTERVAL: Duration = Duration::from_millis(500);

/// After deciding, a worker rests for this many times as long as that took, up to a limit. In a burst
/// of changes it then handles many at once, instead of surveying a full node for each.
const REST_FACTOR: u32 = 40;
const LONGEST_REST: Duration = Duration::from_millis(25);

pub(super) struct Worker {
    context: Arc<Context>,
    owner: Owner,
    node_name: String,
    inbox: Inbox,
    memory: Memory,
    /// Calls to plugins and evictions. They run beside the loop, so that none delays a deadline
    /// or a release.
    calls: JoinSet<Finished>,
    /// The records as last read or written. The caches may not have caught up with them.
    records: Records,
    /// The API server has said that the request is gone, which no cached copy can undo.
    is_gone: bool,
    /// What the checks last read, and the watches that announce it.
    read_topics: HashSet<Topic>,
    read_watches: Vec<ReadWatch>,
    next_news_at: Instant,
    rested_at: Instant,
    /// The stored status as of the latest Events.
    announced: Option<NodeMaintenanceStatus>,
}

enum Finished {
    Check(Run, Reads),
    Review(Review, Vec<Answer<Vec<Ruling>>>),
    Removal(Arc<Pod>, Reply),
}

enum Next {
    Step(Reading),
    Wait(Option<Instant>),
    Done,
}

impl Worker {
    pub fn new(context: Arc<Context>, owner: Owner, node_name: String) -> Self {
        Self {
            inbox: context.caches.topics.inbox([]),
            context,
            owner,
            node_name,
            memory: Memory::default(),
            calls: JoinSet::new(),
            records: Records::default(),
            is_gone: false,
            read_topics: HashSet::new(),
            read_watches: Vec::new(),
            next_news_at: Instant::now(),
            rested_at: Instant::now(),
            announced: None,
        }
    }

    pub async fn run(mut self) {
        let (mut reading, mut failures) = (Reading::Cached, 0_u32);
        loop {
            reading = match self.step(reading).await {
                Ok(Next::Done) => return,
                Ok(Next::Step(next)) => next,
                Ok(Next::Wait(until)) => {
                    failures = 0;
                    self.wait(until).await;
                    Reading::Cached
                }
                Err(error) => {
                    if error.is_stale() && failures < 5 {
                        debug!(%error, "acted on an outdated reading");
                    } else {
                        warn!(%error, "a call failed, and will be retried");
                        self.context.metrics.api_call_failed();
                    }
                    sleep(Duration::from_millis(5) * 2_u32.pow(failures.min(9))).await;
                    failures += if error.is_stale() { 1 } else { 3 };
                    // A write may have landed, whatever the reply said. After a failed read, a step
                    // on the caches can at least report it.
                    let was_read = matches!(self.memory.setback, Some(Setback::Read(..)));
                    if was_read && reading > Reading::Cached {
                        Reading::Cached
                    } else {
                        Reading::Records
                    }
                }
            };
        }
    }

    async fn step(&mut self, reading: Reading) -> Result<Next, ApiError> {
        if !self.inbox.take().is_disjoint(&self.read_topics) {
            self.memory.checks.stir();
        }
        while let Some(finished) = self.calls.try_join_next() {
            self.note(finished);
        }
        // Taken first, or a slow reading would outlast the answers that it is meant to confirm.
        let now = Timestamp::now();
        let observation = self
            .records
            .refresh(&self.context.caches, &self.owner.name, &self.node_name, reading)
            .await;
        match (&observation, &self.memory.setback) {
            (Err(error), _) => {
                self.memory.setback = Some(Setback::Read(reading, error.to_string()));
            }
            (Ok(_), Some(Setback::Read(failed, _))) if reading >= *failed => {
                self.memory.setback = None;
            }
            _ => {}
        }
        let (tenancy, fleet) = observation?;
        if reading > Reading::Cached {
            self.memory.confirmed_at = Some(now);
        }
        self.announce();
        let request = match self.resource() {
            Some(resource) => Request::of(resource),
            None if reading == Reading::Cached => return Ok(Next::Step(Reading::Records)),
            None => {
                self.is_gone = true;
                Request::vanished(self.owner.clone(), self.node_name.clone())
            }
        };
        let plugins = self.context.plugins.current();
        self.memory.evictions.prune(&tenancy, now);
        let Records { node, slots, .. } = &self.records;
        let (node, slots) = (node.as_ref().map(|node| &node.value), slots.as_ref());
        let seen = observed(reading, node, slots, &tenancy, &fleet, &plugins, &self.memory);
        let began = Instant::now();
        let maintenance::Step { status, plan } = maintenance::step(&request, seen, now);
        self.rested_at = began + (began.elapsed() * REST_FACTOR).min(LONGEST_REST);
        let phase =
            status.as_ref().or(request.status.as_ref()).map(|s| s.phase).unwrap_or_default();
        self.subscribe(phase, &tenancy);

        let wake_at = plan.wake_at.and_then(|at| {
            let left = at.duration_since(Timestamp::now());
            Instant::now().checked_add(left.try_into().unwrap_or_default())
        });
        let news_at = self.store(request.status.as_ref(), status).await?;
        let mut next = Next::Wait(wake_at.into_iter().chain(news_at).min());
        let is_idle = plan.effects.is_empty() && self.calls.is_empty();
        if is_idle && self.memory.setback.take().is_some() {
            next = Next::Step(Reading::Cached);
        }
        for effect in plan.effects {
            next = self.perform(effect, phase).await?.unwrap_or(next);
        }
        Ok(next)
    }

    /// Our request, unless it is gone or another has taken its name.
    fn resource(&self) -> Option<&NodeMaintenance> {
        let resource = self.records.request.as_ref()?.value.0.as_ref().ok()?;
        (!self.is_gone && resource.metadata.uid.as_ref() == Some(&self.owner.uid))
            .then_some(resource)
    }

    fn subscribe(&mut self, phase: Phase, tenancy: &Tenancy) {
        let (request, node) =
            (Topic::Request(self.owner.uid.clone()), Topic::Node(self.node_name.clone()));
        let mut topics = HashSet::from([request, node, Topic::Slots, Topic::Plugins]);
        topics.extend(observe::namespaces(&tenancy.pods).into_iter().map(Topic::Namespace));
        if phase == Phase::Pending {
            topics.extend(self.read_topics.iter().cloned().chain([Topic::Fleet]));
        } else {
            self.read_watches.clear();
        }
        self.inbox.subscribe(topics);
    }

    /// Stores a status with its Events, or returns when to, if it can wait.
    async fn store(
        &mut self,
        stored: Option<&NodeMaintenanceStatus>,
        next: Option<NodeMaintenanceStatus>,
    ) -> Result<Option<Instant>, ApiError> {
        let (Some(resource), Some(next)) =
            (self.resource(), next.filter(|next| Some(next) != stored))
        else {
            return Ok(None);
        };
        if !maintenance::must_store(stored, &next) && Instant::now() < self.next_news_at {
            return Ok(Some(self.next_news_at));
        }
        let updated = self.context.writer.store_status(resource, next).await?;
        (self.records.request, self.next_news_at) = (Some(updated), Instant::now() + NEWS_INTERVAL);
        self.announce();
        Ok(None)
    }

    /// Records Events for what is new in the stored status, even if the reply to its write was lost.
    fn announce(&mut self) {
        let Some(resource) = self.resource() else { return };
        let Context { events, metrics, .. } = &*self.context;
        let status = resource.status.clone().unwrap_or_default();
        if let Some(before) = self.announced.as_ref().filter(|before| **before != status) {
            for notice in maintenance::notices(Some(before), &status) {
                events.record(resource.object_ref(&()), &notice);
            }
            let has_drained = status.phase == Phase::Drained && before.phase != status.phase;
            if let Some(started_at) = status.started_at.as_ref().filter(|_| has_drained) {
                metrics.node_drained(Timestamp::now().duration_since(started_at.0).unsigned_abs());
            }
        }
        self.announced = Some(status);
    }

    /// Performs a write, or starts a call. Returns what comes next, if that is not to wait.
    async fn perform(&mut self, effect: Effect, phase: Phase) -> Result<Option<Next>, ApiError> {
        let context = self.context.clone();
        match effect {
            Effect::Read(reading) => return Ok(Some(Next::Step(reading))),
            Effect::Check(question) => {
                self.memory.checks.began(&question, Timestamp::now());
                self.start(async move {
                    let plugins = context.plugins.rescanned().await;
                    let (run, reads) = plugins
                        .check(
                            Workflow::NodeMaintenance,
                            question,
                            &context.plugins.inventories,
                            &context.metrics,
                        )
                        .await;
                    Finished::Check(run, reads)
                });
            }
            Effect::Review(review) => {
                self.memory.rulings.began();
                self.start(async move {
                    let (plugins, workflow) =
                        (context.plugins.current(), Workflow::NodeMaintenance);
                    let is_under_way = phase != Phase::Pending;
                    let answers =
                        plugins.review(workflow, &review, is_under_way, &context.metrics).await;
                    Finished::Review(review, answers)
                });
            }
            Effect::Remove(removal) => {
                self.memory.evictions.began(removal.clone(), Timestamp::now());
                self.start(async move {
                    let reply = context.writer.remove(&removal).await;
                    Finished::Removal(removal.pod, reply)
                });
            }
            // While another finalizer keeps it, there may be a last status to store.
            Effect::Unprotect if !self.resource().is_some_and(|r| Request::of(r).is_protected) => {
                let own = (self.owner.clone(), self.node_name.clone());
                return Ok((!super::owners(&context.caches).contains(&own)).then_some(Next::Done));
            }
            write => {
                let outcome = self.write(write).await;
                let failure = outcome.as_ref().err().filter(|error| !error.is_stale());
                self.memory.setback = failure.map(|error| Setback::Write(error.to_string()));
                return outcome.map(Some);
            }
        }
        Ok(None)
    }

    async fn write(&mut self, effect: Effect) -> Result<Next, ApiError> {
        let Context { writer, events, .. } = &*self.context;
        match (effect, self.resource(), &self.records.node) {
            (Effect::WriteSlots(ledger), ..) => {
                self.records.slots =
                    Some(writer.replace_ledger(self.records.slots.as_ref(), &ledger).await?);
            }
            (Effect::WriteNode(edit), _, Some(node)) => {
                self.records.node = Some(writer.edit_node(node, edit).await?);
                self.memory.confirmed_at = Some(Timestamp::now());
            }
            (Effect::Protect, Some(resource), _) => {
                self.records.request = Some(writer.set_finalizer(resource, true).await?);
            }
            (Effect::Unprotect, Some(resource), _) => {
                let outcome = writer.set_finalizer(resource, false).await;
                // After a lost reply there may be no request left to tell this of.
                if matches!(outcome, Ok(_) | Err(ApiError::Unanswered(_))) {
                    let message = format!("this request no longer holds node {}", self.node_name);
                    let notice = Notice { is_warning: false, reason: "Released".into(), message };
                    events.record(resource.object_ref(&()), &notice);
                }
                return outcome.map(|_| Next::Step(Reading::Records));
            }
            (effect, ..) => {
                return Err(ApiError::Conflict(format!("nothing was observed for {effect:?}")));
            }
        }
        Ok(Next::Step(Reading::Cached))
    }

    fn start(&mut self, call: impl Future<Output = Finished> + Send + 'static) {
        self.calls.spawn(call.in_current_span());
    }

    async fn wait(&mut self, until: Option<Instant>) {
        tokio::select! {
            () = self.inbox.ready() => {}
            () = sleep_until(until.unwrap_or_else(Instant::now)), if until.is_some() => {}
            Some(finished) = self.calls.join_next() => {
                let is_answer = !matches!(finished, Ok(Finished::Removal(..)));
                self.note(finished);
                // A plugin's answer lets the step that asked for it go on.
                if is_answer {
                    return;
                }
            }
        }
        sleep_until(self.rested_at).await;
    }

    fn note(&mut self, finished: Result<Finished, tokio::task::JoinError>) {
        let now = Timestamp::now();
        match finished {
            Ok(Finished::Check(run, reads)) => {
                // What a passing run read is of no interest: it is asked again before it is used.
                let is_blocked = run.blockers().next().is_some();
                self.follow(if is_blocked { reads } else { Reads::default() });
                self.memory.checks.finished(run);
            }
            Ok(Finished::Review(review, answers)) => {
                self.memory.rulings.finished(&review, &answers, now);
            }
            Ok(Finished::Removal(pod, reply)) => {
                debug!(pod.namespace, pod.name, ?reply, "asked to remove a pod");
                self.context.metrics.pod_removal_answered(&reply);
                self.memory.evictions.finished(&pod, reply, now);
            }
            Err(error) => {
                warn!(%error, "a call crashed; starting again from stored state");
                (self.memory, self.calls) = (Memory::default(), JoinSet::new());
            }
        }
    }

    /// Arranges to hear of changes in what the checks read.
    fn follow(&mut self, reads: Reads) {
        self.read_watches =
            reads.collections.iter().filter_map(|c| self.context.caches.announce(c)).collect();
        self.read_topics = reads.collections.into_iter().map(Topic::Collection).collect();
        self.read_topics.extend(reads.target_objects.then(|| Topic::Node(self.node_name.clone())));
    }
}
