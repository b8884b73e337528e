//! Calls to plugins, and evictions. They run beside a worker's loop, and end with it.

use std::{cell::RefCell, rc::Rc, sync::Arc, time::Duration};

use haulout_core::{
    Effect,
    cluster::Pod,
    drain::{Method, Removal, Reply},
    plugin::Question,
    preflight::Run,
    quarantine::Verdict,
    storage::{self, Call, Failure, FailureKind, Look, Progress, State, Vetting},
    work::{Memory, has_clock_jumped},
    worker_drain::Knowledge,
};
use jiff::{SignedDuration, Timestamp};

use super::Operator;
use crate::{
    Bug, Millis,
    executor::TaskId,
    history::Mishap,
    sabotage,
    topics::Topics,
    world::{Act, ApiError, BACKEND, Bound, World},
};

/// Takes a call's result into the memory.
type Note = Box<dyn FnOnce(&mut Memory, Timestamp)>;

pub struct Calls {
    operator: Operator,
    began_at: Timestamp,
    /// By the wall clock, and by a steady one.
    collected_at: (Timestamp, Millis),
    running: Vec<TaskId>,
    finished: Rc<RefCell<Vec<Note>>>,
    pub memory: Memory,
}

impl Drop for Calls {
    fn drop(&mut self) {
        self.operator.sim.tasks.abandon(&self.running);
    }
}

impl Calls {
    pub fn new(operator: Operator) -> Self {
        let (running, finished, memory) = Default::default();
        let collected_at = (operator.clock(), operator.sim.tasks.now());
        Self { began_at: collected_at.0, collected_at, operator, running, finished, memory }
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// Notes the results that have come.
    pub fn collect(&mut self) {
        self.running.retain(|task| self.operator.sim.tasks.is_running(*task));
        for note in self.finished.take() {
            note(&mut self.memory, self.operator.clock());
        }
        let now = (self.operator.clock(), self.operator.sim.tasks.now());
        let then = std::mem::replace(&mut self.collected_at, now);
        if has_clock_jumped(then.0, now.0, Duration::from_millis(now.1 - then.1)) {
            *self = Self::new(self.operator.clone());
        }
    }

    /// Starts the call that an effect asks for. An effect of any other kind is handed back.
    pub fn start(&mut self, act: &Act, effect: Effect) -> Option<Effect> {
        let (operator, act, now) = (self.operator.clone(), act.clone(), self.operator.clock());
        match effect {
            Effect::Check(question) => {
                self.memory.of_mut(&question.node.name).checks.began(&question, now);
                let since = self.began_at.max(now - SignedDuration::from_millis(250));
                self.spawn(async move { operator.check(question, since).await }, |it, run, _| {
                    it.checked(run);
                });
            }
            Effect::Review(review) => {
                self.memory.of_mut(&review.question.node.name).rulings.began();
                self.spawn(async move { operator.travel().await }, move |memory, (), now| {
                    let rulings = &mut memory.of_mut(&review.question.node.name).rulings;
                    rulings.finished(&review, &World::review(&review), now);
                });
            }
            Effect::Remove(removal) => {
                self.memory.of_mut(&removal.node).evictions.began(removal.clone(), now);
                let (node, pod) = (removal.node.clone(), removal.pod.clone());
                self.spawn(
                    async move { operator.remove(&act, &removal).await },
                    move |it, reply, now| {
                        it.of_mut(&node).evictions.finished(&pod, reply, now);
                    },
                );
            }
            Effect::Drive(call) => {
                self.memory.storage.began(&call, now);
                let outcome = async move { (operator.drive(&act, &call).await, call) };
                self.spawn(outcome, |it, (outcome, call), now| {
                    it.storage.finished(call, outcome, now);
                });
            }
            Effect::Judge(node, event) => {
                self.memory.outbox.began();
                let revision = operator.settings().revision;
                let verdict = async move { operator.judge(&event).await };
                self.spawn(verdict, move |it, verdict, now| {
                    it.outbox.judged(node, revision, verdict, now);
                });
            }
            Effect::Publish(event, key) => {
                self.memory.outbox.began();
                let delivery = async move {
                    let sent = operator.write(|world| {
                        world.publish(&act, &event);
                        Ok(())
                    });
                    sent.await.err().map(ApiError::text)
                };
                self.spawn(delivery, |it, failure, now| it.outbox.published(key, failure, now));
            }
            other => return self.start_reading(other),
        }
        None
    }

    fn start_reading(&mut self, effect: Effect) -> Option<Effect> {
        let operator = self.operator.clone();
        match effect {
            Effect::Inventory(backend, since) => {
                self.memory.storage.began_reading(&backend);
                let reading = async move { operator.read_backend(since).await };
                self.spawn(reading, |memory, reading, _| memory.storage.finished_reading(reading));
            }
            Effect::Assess(backend) => {
                self.memory.storage.began_reading(&backend);
                self.spawn(
                    async move { operator.read_backend(operator.clock()).await },
                    |it, reading, _| {
                        let assessment = reading.outcome.clone().map(|_| World::assess());
                        it.storage.finished_look(Look { reading: (*reading).clone(), assessment });
                    },
                );
            }
            Effect::Vet(_, subject) => {
                self.memory.storage.began_vetting();
                let vetting = async move {
                    operator.travel().await;
                    let outcome = operator.sim.world().inventory().map(|_| Vec::new());
                    Vetting { subject, outcome, finished_at: operator.clock() }
                };
                self.spawn(vetting, |memory, vetting, _| memory.storage.finished_vetting(vetting));
            }
            Effect::Route(inquiry) => {
                self.memory.routes.entry(BACKEND.into()).or_default().began();
                let routes = async move {
                    operator.travel().await;
                    (operator.sim.world().route(&inquiry), inquiry)
                };
                self.spawn(routes, |memory, (answers, inquiry), now| {
                    memory
                        .routes
                        .entry(BACKEND.into())
                        .or_default()
                        .finished(inquiry, &answers, now);
                });
            }
            other => return Some(other),
        }
        None
    }

    fn spawn<T: 'static>(
        &mut self,
        call: impl Future<Output = T> + 'static,
        note: impl FnOnce(&mut Memory, T, Timestamp) + 'static,
    ) {
        let (sim, finished) = (self.operator.sim.clone(), self.finished.clone());
        let worker = sim.tasks.current();
        self.running.push(self.operator.spawn(async move {
            let result = call.await;
            finished.borrow_mut().push(Box::new(|memory, now| note(memory, result, now)));
            sim.tasks.ring(worker);
        }));
    }
}

impl Operator {
    /// A reading that began at or after `since`. One that another task has made will do.
    pub(super) async fn read_backend(&self, since: Timestamp) -> Arc<storage::Reading> {
        let (revision, began_at, began) =
            (self.settings().revision, self.clock(), self.sim.tasks.now());
        if let Some((reading, theirs, at)) = &self.state().reading
            && *theirs == revision
            && reading.began_at.min(began_at - Duration::from_millis(began - at)) >= since
        {
            return reading.clone();
        }
        self.travel().await;
        let outcome = sabotage::distort(self.sim.bug, self.sim.world().inventory());
        self.sim.tasks.sleep(1).await;
        let finished_at = self.clock();
        let reading =
            Arc::new(storage::Reading { backend: BACKEND.into(), outcome, began_at, finished_at });
        let mut state = self.state();
        // The real readings take turns, so an earlier one never replaces a later.
        if state.reading.as_ref().is_none_or(|(.., at)| *at <= began) {
            state.reading = Some((reading.clone(), revision, began));
        }
        let before = state.known.get(BACKEND);
        if before.is_none_or(|before| before.latest.began_at <= began_at) {
            let is_news = before.is_none_or(|before| before.latest.outcome != reading.outcome);
            let inventory = reading.outcome.clone().ok().or_else(|| before?.inventory.clone());
            state.known.insert(BACKEND.into(), Knowledge { latest: reading.clone(), inventory });
            self.sim.tasks.publish(Some(self.index), Topics::KNOWLEDGE.when(is_news));
        }
        reading
    }

    async fn check(&self, question: Arc<Question>, since: Timestamp) -> Run {
        let (began, mut storage) = (self.sim.tasks.now(), Vec::new());
        if !self.settings().backends.is_empty() {
            storage.push(self.read_backend(since).await);
        }
        self.travel().await;
        let mut answers =
            self.sim.world().check(&question.node.name, storage.first().map(|it| &**it));
        answers.retain(|answer| answer.outcome.is_ok() || !self.has(Bug::IgnoresBrokenChecks));
        let (took, finished_at) =
            (Duration::from_millis(self.sim.tasks.now() - began), self.clock());
        Run {
            question,
            answers,
            saw_departing: self.sim.world().setup.checks_storage,
            storage,
            took,
            finished_at,
        }
    }

    pub(super) async fn judge(&self, event: &haulout_api::health::HealthEvent) -> Verdict {
        self.travel().await;
        Verdict::of(event, &self.sim.world().judge(event))
    }

    async fn remove(&self, act: &Act, removal: &Removal) -> Reply {
        let (pod, mut method) = (&removal.pod, removal.method);
        if removal.spends_budget() {
            let uid = |it: &World| {
                it.api.tables.value::<Bound<Pod>>(&pod.name).map(|it| it.it.uid.clone())
            };
            match self.read(uid).await {
                Ok(uid) if uid.as_ref() == Some(&pod.uid) => {}
                Ok(_) => return Reply::Gone,
                Err(error) => return Reply::Lost(error.text()),
            }
        }
        if self.has(Bug::DeletesPods) {
            method = Method::Delete(None);
        } else if self.has(Bug::ReplacesNothing) && method == Method::SetAside {
            method = Method::Evict(None);
        }
        let uid = Some(&*pod.uid).filter(|_| !self.has(Bug::EvictsByName));
        let reply = self.write(|world| Ok(world.remove_pod(act, pod, uid, method))).await;
        reply.unwrap_or_else(|error| Reply::Lost(error.text()))
    }

    /// It is for the driver to see that a write of its own does not land late, so only the reply is slow.
    async fn drive(&self, act: &Act, call: &Call) -> Result<Progress, Failure> {
        let Some(call) = &sabotage::garble(self.sim.bug, call.clone()) else {
            return Ok(Progress { state: State::Done, ..Progress::default() });
        };
        let mishap = self.sim.mishap(true);
        let outcome = self.deliver(mishap, |world| world.drive(act, call)).await;
        if let Some(Mishap::Slow(time)) = mishap {
            self.sim.tasks.sleep(time).await;
        }
        let lost = |error: ApiError| {
            Err(Failure { kind: FailureKind::Unavailable, message: error.text() })
        };
        let (outcome, hindered) =
            (outcome.unwrap_or_else(lost), &mut self.sim.world().audit.hindered);
        if outcome.is_err() {
            hindered.insert(act.owner.uid.clone());
        }
        outcome
    }
}
