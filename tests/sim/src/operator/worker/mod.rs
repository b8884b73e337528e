//! Carries one request from its creation to its release: observe, step, store, perform, wait.

mod writes;

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
    time::Duration,
};

use haulout_core::{
    Reading,
    budgets::{self, Fleet, Place},
    cluster::{Claim, Claims},
    holds::Owner,
    slots::Ledger,
    work::{self, Course, NEWS_INTERVAL, Observed, Site, Standing, Step},
};
use jiff::Timestamp;

use super::{Operator, Work, calls::Calls, kinds::Peers, records::Records};
use crate::{
    Bug, Millis,
    executor::{NEVER, TaskId},
    sabotage,
    topics::Topics,
    world::{Act, ApiError, NAMESPACE, ONLY, VOLUME, Versioned},
};

struct Worker<W: Work> {
    operator: Operator,
    owner: Arc<Owner>,
    course: Course,
    calls: Calls,
    records: Records<W>,
    next_news_at: Millis,
    /// The request as of the latest Events.
    announced: Option<Arc<W>>,
}

enum Next {
    Step(Reading),
    Wait(Millis),
    Done,
}

pub async fn run<W: Work>(
    operator: Operator,
    owner: Owner,
    nodes: BTreeSet<String>,
    supervisor: TaskId,
) {
    let sim = operator.sim.clone();
    let mut worker = Worker::<W> {
        calls: Calls::new(operator.clone()),
        operator,
        owner: Arc::new(owner),
        course: Course::new(nodes),
        records: Records::new(),
        next_news_at: 0,
        announced: None,
    };
    let mut reading = Reading::Cached;
    loop {
        let place = worker.place();
        reading = match worker.step(reading).await {
            Ok(Next::Done) => return sim.tasks.ring(supervisor),
            Ok(Next::Step(next)) => next,
            Ok(Next::Wait(until)) => {
                worker.course.rested();
                worker.wait(until, place.filter(|it| worker.place().as_ref() == Some(it))).await;
                Reading::Cached
            }
            Err(error) => {
                let retry = worker.course.failed(reading, error.is_stale(), &worker.calls.memory);
                sim.tasks.sleep(millis(retry.pause)).await;
                retry.reading
            }
        };
        // Deciding takes time too.
        sim.tasks.sleep(1).await;
    }
}

fn millis(time: Duration) -> Millis {
    time.as_millis().try_into().unwrap_or(NEVER)
}

impl Operator {
    /// The nodes of a request, if the caches still know of it or of anything that it has left.
    fn traces<W: Work>(&self, owner: &Owner) -> Option<BTreeSet<String>> {
        let state = self.state();
        state.owners::<W>(&state.traces()).remove(&owner.uid).map(|(_, nodes)| nodes)
    }
}

impl<W: Work> Worker<W> {
    async fn step(&mut self, reading: Reading) -> Result<Next, ApiError> {
        let operator = self.operator.clone();
        operator.sim.tasks.take();
        self.calls.collect();
        let (now, mut act) = (operator.clock(), operator.act(&self.owner));
        let (sites, fleet) = self.observe(reading, now).await?;
        let stored = self.resource().and_then(W::status);
        let is_unforeseen =
            stored.is_some() && stored != self.announced.as_deref().and_then(W::status);
        self.announce();
        if is_unforeseen && reading > Reading::Cached {
            return Ok(Next::Step(reading));
        }
        let traces = || operator.traces::<W>(&self.owner);
        if let Some(again) =
            self.course.take_in::<W>(self.resource().map(W::nodes), reading, traces)
        {
            return Ok(Next::Step(again));
        }
        self.look_up().await;
        act.terms = operator.settings().terms;
        let Step { status, plan } = self.decide(reading, &sites, &fleet, now);
        let wake_at = operator.timer(plan.wake_at);
        let (late, status) =
            if operator.has(Bug::StoresLast) { (status, None) } else { (None, status) };
        let mut next = Next::Wait(wake_at.min(self.store(&act, status).await?));
        let is_pending = self.resource().is_some_and(W::is_pending);
        self.subscribe(is_pending, &sites);
        if self.calls.is_idle() && self.calls.memory.planned(&plan, is_pending) {
            next = Next::Step(Reading::Cached);
        }
        for effect in plan.effects {
            if let Some(effect) = self.calls.start(&act, effect) {
                next = self.perform(&act, effect).await?.unwrap_or(next);
            }
        }
        self.store(&act, late).await?;
        Ok(next)
    }

    /// A waiter sleeps through the changes that leave it in the same place.
    async fn wait(&self, until: Millis, stuck_at: Option<Place>) {
        let (sim, queue) = (&self.operator.sim, Topics::FLEET | Topics::SLOTS);
        loop {
            sim.tasks.wait(until, sim.random(1..26)).await;
            let may_stay =
                stuck_at.is_some() && sim.tasks.now() < until && sim.tasks.dismiss(queue);
            if !may_stay || self.place() != stuck_at {
                return;
            }
        }
    }

    fn place(&self) -> Option<Place> {
        let settings = Some(self.operator.settings()).filter(|it| it.backends.is_empty())?;
        let Standing::Waiting(waiter) = self.resource()?.standing() else { return None };
        let mut state = self.operator.state();
        let ledger = state.cache.value::<Ledger>(ONLY).cloned().unwrap_or_default();
        let mut queue = budgets::queue(&settings.config.budgets, &state.fleet(), &ledger);
        queue.remove(&waiter.arrival).filter(|it| *it != Place::First)
    }

    async fn observe(
        &mut self,
        reading: Reading,
        now: Timestamp,
    ) -> Result<(Vec<Site>, std::rc::Rc<Fleet>), ApiError> {
        let taken = if self.operator.has(Bug::TrustsCaches) {
            reading.min(Reading::Records)
        } else {
            reading
        };
        let (name, nodes) = (self.owner.address().1, self.course.nodes());
        let observation = self.records.refresh(&self.operator, name, nodes, taken).await;
        let shown = observation.as_ref().map(|(sites, _)| &sites[..]);
        self.calls.memory.observed(reading, shown.map_err(|error| error.text()), now);
        observation
    }

    async fn look_up(&mut self) {
        let Some(Versioned { value: request, .. }) = &self.records.request else { return };
        let objects = &mut self.calls.memory.objects;
        objects.read.clear();
        while let Some(address) = request
            .wanted_objects(NAMESPACE, objects)
            .into_iter()
            .find(|it| !objects.read.contains_key(it))
        {
            let found = self.operator.read(|world| world.read_object(&address)).await;
            objects.read.insert(
                address,
                found.map_err(|error| work::Unread { why: error.text(), is_forbidden: false }),
            );
        }
    }

    fn decide(
        &self,
        reading: Reading,
        sites: &[Site],
        fleet: &Fleet,
        now: Timestamp,
    ) -> Step<W::Status> {
        static NO_CLAIMS: Claims = Claims::new();
        static CLAIMS: LazyLock<Claims> = LazyLock::new(|| {
            [(VOLUME.into(), Arc::new(Claim { name: VOLUME.into(), ..Claim::default() }))].into()
        });
        let (sim, settings) = (&self.operator.sim, self.operator.settings());
        let settings = sabotage::loosen(sim, settings);
        sim.steps.set(sim.steps.get() + 1);
        let seen = Observed {
            reading,
            sites: &sabotage::blur(sim.bug, W::KIND, sites),
            ledger: Ok(self.records.slots.as_ref().map_or(Ledger::empty(), |slots| &slots.value)),
            fleet,
            config: &settings.config,
            backends: &settings.backends,
            claims: if self.resource().is_some_and(W::moves_data) { &CLAIMS } else { &NO_CLAIMS },
            plugins: settings.revision,
            memory: &self.calls.memory,
        };
        let Some(resource) = self.resource() else {
            return Step { status: None, plan: work::sweep(&self.owner, seen, now) };
        };
        let (publishes, cache) = (sim.world().setup.publishes, &self.operator.state().cache);
        let peers =
            Peers { cache, listed: self.records.listed.as_ref().unwrap_or(cache), publishes };
        let mut step = resource.step(seen, peers, now);
        if let Some(bug) = sim.bug {
            sabotage::tamper(bug, W::KIND, &mut step, now);
        }
        step
    }

    fn resource(&self) -> Option<&W> {
        let resource = &*self.records.request.as_ref()?.value;
        (!self.course.is_gone() && resource.uid() == self.owner.uid).then_some(resource)
    }

    fn subscribe(&self, is_pending: bool, sites: &[Site]) {
        let pods = sites.iter().flat_map(|site| &site.tenancy.pods);
        let has_tests = self.resource().is_some_and(W::tests_nodes)
            && !self.calls.memory.objects.read.is_empty();
        let topics = Topics::request(&self.owner.uid)
            | Topics::SLOTS
            | Topics::PLUGINS
            | self.course.nodes().iter().map(|name| Topics::node(name)).collect()
            | pods.map(|pod| Topics::namespace(&pod.namespace)).collect()
            | Topics::JOBS.when(has_tests)
            | (W::AWAITS | Topics::FLEET).when(is_pending);
        self.operator.sim.tasks.subscribe(topics);
    }

    /// Stores a status with its Events, or returns when to, if it can wait.
    async fn store(&mut self, act: &Act, next: Option<W::Status>) -> Result<Millis, ApiError> {
        let (Some(resource), Some(request), Some(next)) =
            (self.resource(), &self.records.request, next)
        else {
            return Ok(NEVER);
        };
        if resource.status() == Some(&next) {
            return Ok(NEVER);
        }
        if self.operator.sim.tasks.now() < self.next_news_at && !resource.must_store(&next) {
            return Ok(self.next_news_at);
        }
        let stored = self.operator.write(|world| world.store_status(act, request, next)).await?;
        self.records.request = Some(stored);
        self.next_news_at = self.operator.sim.tasks.now() + millis(NEWS_INTERVAL);
        self.announce();
        Ok(NEVER)
    }

    fn announce(&mut self) {
        let Some(request) = self.records.request.as_ref().filter(|_| self.resource().is_some())
        else {
            return;
        };
        let (now, unseen) = (&request.value, W::Status::default());
        if let Some(before) = self.announced.replace(now.clone()).filter(|it| !Arc::ptr_eq(it, now))
        {
            let [before, after] = [&before, now].map(|it| it.status().unwrap_or(&unseen));
            if !self.operator.has(Bug::RecordsNoEvents) {
                self.operator.sim.world().note_events(&self.owner, &W::notices(before, after));
            }
        }
    }
}
