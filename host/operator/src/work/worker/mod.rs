//! Carries one request from its creation to its release: observe, step, store, perform, wait.

mod writes;

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
    time::Duration,
};

use haulout_core::{
    Plan, Reading,
    budgets::{Place, Waiter},
    cluster::Claims,
    holds::Owner,
    work::{self, Course, NEWS_INTERVAL, Notice, Observed, Site, Standing, Step},
};
use jiff::Timestamp;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::{debug, warn};

use super::{
    Work,
    calls::Calls,
    lookups::Lookups,
    queue,
    records::{Records, observed},
};
use crate::{
    api::ApiError,
    events,
    observe::{self, Filed, Illegible, Inbox, Topic},
    run::Context,
};

/// After deciding, a worker rests for this many times as long as that took, up to a limit. In a burst
/// of changes it then handles many at once, instead of surveying a full node for each.
const REST_FACTOR: u32 = 40;
const LONGEST_REST: Duration = Duration::from_millis(25);

pub(super) struct Worker<W: Work> {
    context: Arc<Context>,
    owner: Owner,
    course: Course,
    inbox: Inbox,
    calls: Calls,
    lookups: Lookups,
    /// The records as last read or written. The caches may not have caught up with them.
    records: Records<W>,
    /// Kept between steps, so that they are gathered again only when one has changed.
    claims: Option<Arc<Claims>>,
    next_news_at: Instant,
    rested_at: Instant,
    /// The stored status as of the latest Events.
    announced: Option<W::Status>,
    /// Whether an Event has said that another controller has the request.
    has_yielded: bool,
    /// The unreadable request that an Event has named.
    obstacle: Option<Illegible>,
}

enum Next {
    Step(Reading),
    Wait(Option<Instant>),
    Done,
}

impl<W: Work> Worker<W> {
    pub fn new(context: Arc<Context>, owner: Owner, nodes: BTreeSet<String>) -> Self {
        Self {
            inbox: context.caches.topics.inbox([]),
            calls: Calls::new(context.clone(), W::WORKFLOW),
            context,
            owner,
            course: Course::new(nodes),
            records: Records::new(),
            lookups: Lookups::default(),
            claims: None,
            next_news_at: Instant::now(),
            rested_at: Instant::now(),
            announced: None,
            has_yielded: false,
            obstacle: None,
        }
    }

    pub async fn run(mut self) {
        let mut reading = Reading::Cached;
        loop {
            let before = self.place();
            reading = match self.step(reading).await {
                Ok(Next::Done) => return,
                Ok(Next::Step(next)) => next,
                Ok(Next::Wait(until)) => {
                    self.course.rested();
                    let stuck = before.filter(|it| self.place().as_ref() == Some(it));
                    while self.wait(until).await && self.is_still_stuck(stuck.as_ref()) {}
                    Reading::Cached
                }
                Err(error) => {
                    let retry = self.course.failed(reading, error.is_stale(), &self.calls.memory);
                    if retry.is_notable {
                        warn!(%error, "a call failed, and will be retried");
                        self.context.metrics.api_call_failed();
                    } else {
                        debug!(%error, "acted on an outdated reading");
                    }
                    sleep(retry.pause).await;
                    retry.reading
                }
            };
        }
    }

    async fn step(&mut self, reading: Reading) -> Result<Next, ApiError> {
        let changed = self.inbox.take();
        if self.calls.topics().any(|topic| changed.contains(topic)) {
            self.calls.memory.stir();
        }
        self.calls.collect();
        // Taken first, or a slow reading would outlast the answers that it is meant to confirm.
        let now = Timestamp::now();
        let caches = &self.context.caches;
        let observation =
            self.records.refresh(caches, &self.owner, self.course.nodes(), reading).await;
        let shown = observation.as_ref().map(|(sites, _)| &sites[..]);
        self.calls.memory.observed(reading, shown.map_err(ApiError::to_string), now);
        let (sites, fleet) = observation?;
        if self.is_obstructed() {
            return Ok(Next::Wait(None));
        }
        let stored = self.resource().and_then(W::status);
        let is_unforeseen = stored.is_some() && stored != self.announced.as_ref();
        self.announce();
        // Another leader has stored that, and perhaps only after the nodes were read.
        if is_unforeseen && reading > Reading::Cached {
            return Ok(Next::Step(reading));
        }
        let traces = || Some(super::owners::<W>(&self.context.caches).remove(&self.owner.uid)?.1);
        if let Some(again) =
            self.course.take_in::<W>(self.resource().map(W::nodes), reading, traces)
        {
            return Ok(Next::Step(again));
        }
        if let Some(Filed(Ok(request))) = self.records.request.as_ref().map(|filed| &*filed.value) {
            self.lookups.refresh(&self.context, request, &sites, &mut self.calls.memory).await;
        }

        let (plugins, slots) = (self.context.plugins.current(), self.records.slots.as_ref());
        let seen = observed(reading, &sites, slots, &fleet, &plugins, &self.calls.memory);
        let moves_data = self.resource().is_some_and(W::moves_data);
        self.claims = moves_data.then(|| self.context.caches.claims());
        let seen = Observed { claims: self.claims.as_deref().unwrap_or(seen.claims), ..seen };
        let began = Instant::now();
        let Step { status, plan } = self.decide(seen, now);
        // While it is shared, a change in one node costs a copy of the whole.
        drop(fleet);
        self.rested_at = began + (began.elapsed() * REST_FACTOR).min(LONGEST_REST);
        let wake_at = plan.wake_at.and_then(|at| {
            let left = at.duration_since(Timestamp::now());
            Instant::now().checked_add(left.try_into().unwrap_or_default())
        });
        let news_at = self.store(status).await?;
        let is_pending = self.resource().is_some_and(W::is_pending);
        self.subscribe(is_pending, &sites);
        let mut next = Next::Wait(wake_at.into_iter().chain(news_at).min());
        if self.calls.is_idle() && self.calls.memory.planned(&plan, is_pending) {
            next = Next::Step(Reading::Cached);
        }
        for effect in plan.effects {
            if let Some(effect) = self.calls.start(effect, !is_pending) {
                next = self.perform(effect).await?.unwrap_or(next);
            }
        }
        Ok(next)
    }

    /// Whether it must wait for a request to become readable or go, which an Event then says once.
    fn is_obstructed(&mut self) -> bool {
        let obstacle = self.records.obstacle(&self.context.caches, &self.owner);
        let known = std::mem::replace(&mut self.obstacle, obstacle);
        let Some(illegible) = &self.obstacle else { return false };
        if known.as_ref() != Some(illegible) {
            let (namespace, name) = self.owner.address();
            let namespace = Some(namespace).filter(|it| !it.is_empty());
            let mut regarding =
                events::reference(&self.owner.kind, namespace, name, &self.owner.uid);
            regarding.api_version = Some(W::api_version(&()).into());
            let message = format!(
                "waiting for {}, which cannot be read: {illegible}; restore it, or run the release \
                 that wrote it",
                illegible.owner
            );
            self.context.events.record(regarding, &Notice::warning("RequestUnreadable", message));
        }
        self.inbox
            .subscribe(HashSet::from([Topic::Owners, Topic::Request(self.owner.uid.clone())]));
        true
    }

    fn decide(&self, seen: Observed, now: Timestamp) -> Step<W::Status> {
        let plan = match self.resource() {
            Some(resource) if resource.rival().is_none() => {
                return resource.step(seen, self.records.peers(&self.context), now);
            }
            Some(resource) if resource.meta().deletion_timestamp.is_none() => Plan::default(),
            _ => work::sweep(&self.owner, seen, now),
        };
        Step { status: None, plan }
    }

    /// Our request, unless it is gone or another has taken its name.
    fn resource(&self) -> Option<&W> {
        let resource = self.records.request.as_ref()?.value.0.as_ref().ok()?;
        (!self.course.is_gone() && resource.meta().uid.as_ref() == Some(&self.owner.uid))
            .then_some(resource)
    }

    fn subscribe(&mut self, is_pending: bool, sites: &[Site]) {
        let request = Topic::Request(self.owner.uid.clone());
        let mut topics = HashSet::from([request, Topic::Slots, Topic::Plugins]);
        topics.extend(self.course.nodes().iter().cloned().map(Topic::Node));
        let namespaces = sites.iter().flat_map(|site| observe::namespaces(&site.tenancy.pods));
        topics.extend(namespaces.map(Topic::Namespace));
        topics.extend(self.lookups.topics().chain(self.claims.is_some().then_some(Topic::Claims)));
        if is_pending {
            topics.extend(W::AWAITS.iter().cloned());
            topics.extend(self.calls.topics().cloned().chain([Topic::Fleet]));
        } else {
            self.calls.forget_checks();
        }
        self.inbox.subscribe(topics);
    }

    /// Stores a status with its Events, or returns when to, if it can wait.
    async fn store(&mut self, next: Option<W::Status>) -> Result<Option<Instant>, ApiError> {
        let Some((resource, next)) = self.resource().zip(next) else { return Ok(None) };
        if resource.status() == Some(&next) {
            return Ok(None);
        }
        if !resource.must_store(&next) && Instant::now() < self.next_news_at {
            return Ok(Some(self.next_news_at));
        }
        self.records.request = Some(self.context.writer.store_status(resource, next).await?);
        self.next_news_at = Instant::now() + NEWS_INTERVAL;
        self.announce();
        Ok(None)
    }

    /// Records Events for what is new in the stored status, even if the reply to its write was lost.
    fn announce(&mut self) {
        let Some(resource) = self.resource() else { return };
        let (status, rival) = (resource.status().cloned().unwrap_or_default(), resource.rival());
        let notices = match (rival, &self.announced) {
            (Some(rival), _) if !self.has_yielded => vec![Notice::yielding_to(rival)],
            (None, Some(before)) if *before != status => {
                W::count(before, &status, &self.context.metrics);
                W::notices(before, &status)
            }
            _ => Vec::new(),
        };
        for notice in &notices {
            self.context.events.record(resource.object_ref(&()), notice);
        }
        (self.has_yielded, self.announced) = (rival.is_some(), Some(status));
    }

    /// Its place in the queue, if the request waits for others and for nothing else.
    fn place(&self) -> Option<(Place, Waiter)> {
        let Standing::Waiting(waiter) = self.resource()?.standing() else { return None };
        Some((queue::place(&self.context, &waiter)?, waiter))
    }

    fn is_still_stuck(&self, stuck: Option<&(Place, Waiter)>) -> bool {
        stuck.is_some_and(|(place, waiter)| {
            self.inbox.dismiss(&queue::TOPICS)
                && queue::place(&self.context, waiter).as_ref() == Some(place)
        })
    }

    /// Returns whether it was the inbox that ended the wait.
    async fn wait(&mut self, until: Option<Instant>) -> bool {
        let has_mail = tokio::select! {
            biased;
            // A plugin's answer lets the step that asked for it go on.
            Some(is_answer) = self.calls.next() => if is_answer { return false } else { false },
            () = sleep_until(until.unwrap_or_else(Instant::now)), if until.is_some() => false,
            () = self.inbox.ready() => true,
        };
        sleep_until(self.rested_at).await;
        has_mail
    }
}
