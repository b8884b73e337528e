//! The workflow against a small world that performs its effects at once, on a clock that tests move.

use std::{collections::BTreeMap, time::Duration};

use haulout_api::config::{Mode, OnError};
use jiff::Timestamp;

use super::*;
use crate::{
    Effect,
    cluster::Pod,
    drain::{Reply, Ruling},
    effect::after,
    fixtures::{self, apply, budget, owner, pod},
    plugin::{Answer, Silence},
    preflight::{Finding, Run, Verdict},
};

struct World {
    request: Request,
    node: Arc<Node>,
    tenancy: Tenancy,
    /// What a cache shows of the tenancy, if it lags.
    cached: Option<Tenancy>,
    ledger: Ledger,
    config: Config,
    memory: Memory,
    now: Timestamp,
    check: Answer<Vec<Finding>>,
    rulings: BTreeMap<&'static str, Ruling>,
    reply: Reply,
    /// Every call and write so far, status aside.
    journal: Vec<String>,
    stores: usize,
    wake_at: Option<Timestamp>,
}

fn answer<T>(outcome: Result<T, Silence>) -> Answer<T> {
    let (mode, on_error) = (Mode::Enforce, OnError::Block);
    Answer { plugin: "gate".into(), mode, on_error, outcome, unwatchable: false }
}

fn says(verdict: Verdict) -> Answer<Vec<Finding>> {
    answer(Ok(vec![Finding { check: String::new(), verdict, message: "because".into() }]))
}

impl World {
    fn with(pods: impl IntoIterator<Item = Pod>) -> Self {
        let request = Request::vanished(owner("a"), "n1".into());
        Self {
            request: Request { is_withdrawn: false, generation: 1, ..request },
            node: Arc::new(fixtures::node("n1")),
            tenancy: Tenancy {
                pods: pods.into_iter().map(Arc::new).collect(),
                ..Tenancy::default()
            },
            cached: None,
            ledger: Ledger::default(),
            config: fixtures::config("budgets: [{name: all, maxParallel: 2}]"),
            memory: Memory::default(),
            now: Timestamp::UNIX_EPOCH,
            check: says(Verdict::Pass),
            rulings: BTreeMap::new(),
            reply: Reply::Accepted,
            journal: Vec::new(),
            stores: 0,
            wake_at: None,
        }
    }

    /// One step. Returns how to read for the next, or `None` if there is nothing more to do now.
    fn step(&mut self, reading: Reading) -> Option<Reading> {
        let cached = self.cached.as_ref().filter(|_| reading < Reading::Everything);
        let seen = Observed {
            reading,
            node: Some(&self.node),
            tenancy: cached.unwrap_or(&self.tenancy),
            ledger: Ok(&self.ledger),
            fleet: &Fleet::default(),
            config: &self.config,
            plugins: 0,
            memory: &self.memory,
        };
        let Step { status, plan } = step(&self.request, seen, self.now);
        let has_news = status.is_some() && status != self.request.status;
        if has_news {
            (self.request.status, self.stores) = (status, self.stores + 1);
        }
        self.wake_at = plan.wake_at;
        // A stored status comes back through the watch, like any other change.
        plan.effects
            .into_iter()
            .fold(has_news.then_some(Reading::Cached), |_, effect| self.perform(effect))
    }

    fn perform(&mut self, effect: Effect) -> Option<Reading> {
        let entry = match effect {
            Effect::Read(reading) => return Some(reading),
            Effect::Protect | Effect::Unprotect => {
                let was =
                    std::mem::replace(&mut self.request.is_protected, effect == Effect::Protect);
                return (was != self.request.is_protected).then_some(Reading::Cached);
            }
            Effect::Review(review) => {
                let rule =
                    |pod: &Arc<Pod>| self.rulings.get(&*pod.name).cloned().unwrap_or_default();
                let answers = [answer(Ok(review.subjects.iter().map(rule).collect()))];
                self.memory.rulings.finished(&review, &answers, self.now);
                return Some(Reading::Cached);
            }
            Effect::Check(question) => {
                let (answers, took, finished_at) =
                    (vec![self.check.clone()], Duration::ZERO, self.now);
                self.memory.checks.began();
                self.memory.checks.finished(Run {
                    question,
                    answers,
                    saw_departing: true,
                    took,
                    finished_at,
                });
                "check".into()
            }
            Effect::WriteSlots(ledger) => {
                self.ledger = ledger;
                if self.ledger.slot_of(&owner("a")).is_some() { "claim" } else { "unclaim" }.into()
            }
            Effect::WriteNode(edit) => {
                apply(Arc::make_mut(&mut self.node), edit);
                if self.node.unschedulable { "cordon" } else { "uncordon" }.into()
            }
            Effect::Remove(removal) => {
                self.memory.evictions.began(removal.clone(), self.now);
                self.memory.evictions.finished(&removal.pod, self.reply.clone(), self.now);
                format!("evict {}", removal.pod.name)
            }
        };
        self.journal.push(entry);
        Some(Reading::Cached)
    }

    /// Steps until nothing is left to do, and returns what was done.
    fn settle(&mut self) -> String {
        let mut readings =
            std::iter::successors(Some(Reading::Cached), |reading| self.step(*reading));
        assert!(readings.nth(100).is_none(), "the work never settles");
        std::mem::take(&mut self.journal).join(", ")
    }

    fn after(&mut self, millis: u64) -> String {
        self.now = after(self.now, Duration::from_millis(millis));
        self.settle()
    }

    fn remove(&mut self, names: &[&str]) {
        self.tenancy.pods.retain(|pod| !names.contains(&&*pod.name));
    }

    fn status(&self) -> &NodeMaintenanceStatus {
        self.request.status.as_ref().unwrap()
    }

    fn waits(&self) -> Vec<String> {
        self.status().blockers.iter().map(|b| format!("{} {}", b.name, b.reason)).collect()
    }
}

#[test]
fn a_node_goes_out_and_comes_back_in_order() {
    let mut world = World::with([pod("web-1")]);
    assert_eq!(world.settle(), "check, claim, cordon, evict web-1");
    world.remove(&["web-1"]);
    world.after(1000);
    assert!(Milestone::ALL.into_iter().all(|milestone| world.status().has_reached(milestone)));
    world.request.is_withdrawn = true;
    assert_eq!(world.settle(), "uncordon, unclaim");
    assert!(!world.request.is_protected);
}

#[test]
fn losing_all_memory_at_any_step_repeats_no_write() {
    for crash_at in 1..12 {
        let mut world = World::with([pod("web-1")]);
        (0..crash_at).try_fold(Reading::Cached, |reading, _| world.step(reading));
        world.memory = Memory::default();
        let deadline = world.status().deadline.clone();
        let journal = world.after(1000).replace("check, ", "");
        assert!(journal.starts_with("claim, cordon, evict web-1"), "step {crash_at}: {journal}");
        assert!(deadline.is_none_or(|deadline| world.status().deadline == Some(deadline)));
    }
}

#[test]
fn only_a_binding_answer_holds_the_node() {
    let broken = || answer(Err(Silence::Error("it crashed".into())));
    let loading = || answer(Err(Silence::Loading));
    for (check, wait) in [
        (says(Verdict::Fail), Some("gate CheckFailed")),
        (says(Verdict::Wait(None)), Some("gate CheckWaiting")),
        (broken(), Some("gate CheckError")),
        (Answer { on_error: OnError::Ignore, ..loading() }, Some("gate CheckLoading")),
        (Answer { on_error: OnError::Ignore, ..says(Verdict::Fail) }, Some("gate CheckFailed")),
        (Answer { on_error: OnError::Ignore, ..broken() }, None),
        (Answer { mode: Mode::Monitor, ..says(Verdict::Fail) }, None),
    ] {
        let mut world = World { check, ..World::with([]) };
        world.settle();
        assert_eq!(world.waits(), Vec::from_iter(wait));
        assert_eq!(world.node.unschedulable, wait.is_none());
        assert!(!world.status().preflight.as_ref().unwrap().checks[1].passed);
    }
}

#[test]
fn a_blocked_check_is_asked_again_on_news_or_at_its_time_and_an_equal_answer_writes_nothing() {
    let mut world =
        World { check: says(Verdict::Wait(Some(Duration::from_secs(5)))), ..World::with([]) };
    world.settle();
    let stores = world.stores;
    assert_eq!(world.wake_at, Timestamp::from_second(5).ok());
    assert_eq!(world.after(4000), "");
    assert_eq!(world.after(1000), "check");
    world.memory.checks.stir();
    assert_eq!(world.after(100), "check");
    assert_eq!(world.stores, stores);
}

#[test]
fn a_pass_that_waited_for_a_slot_is_not_acted_on_until_it_is_renewed() {
    let mut world = World {
        config: fixtures::config("budgets: [{name: all, maxParallel: 0}]"),
        ..World::with([])
    };
    assert_eq!(world.settle(), "check");
    assert_eq!(world.waits(), ["all MaxParallel"]);
    (world.config, world.check) = (Config::default(), says(Verdict::Fail));
    assert_eq!(world.after(60_000), "check");
    assert_eq!(world.waits(), ["gate CheckFailed"]);
}

#[test]
fn a_check_that_counts_spare_nodes_sees_every_node_that_got_its_slot_first() {
    let mut world = World::with([]);
    while world.journal.is_empty() {
        world.step(Reading::Cached);
    }
    world.ledger = world.ledger.with_claim(&owner("b"), &fixtures::node("n2"), Vec::new());
    assert_eq!(world.settle(), "check, check, claim, cordon");
}

#[test]
fn tiers_empty_in_order_with_critical_pods_last() {
    let dns = Pod { critical: true, ..pod("dns-1") };
    let mut world = World::with([pod("db-1"), dns, pod("web-1"), pod("web-2")]);
    let order = |order| Ruling { order: Some(order), ..Ruling::default() };
    world.rulings = [("db-1", order(10)), ("dns-1", order(-10))].into();
    assert_eq!(world.settle(), "check, claim, cordon, evict web-1, evict web-2");
    for (gone, next) in [("web-1", ""), ("web-2", "evict db-1"), ("db-1", "evict dns-1")] {
        world.remove(&[gone]);
        assert_eq!(world.settle(), next);
    }
}

#[test]
fn a_budget_is_spent_no_faster_than_it_allows() {
    let mut world = World::with([pod("web-1"), pod("web-2"), pod("web-3")]);
    world.tenancy.disruption_budgets = vec![Arc::new(budget("web", "web", 2))];
    assert_eq!(world.settle(), "check, claim, cordon, evict web-1, evict web-2");
    world.remove(&["web-1", "web-2"]);
    world.tenancy.disruption_budgets = vec![Arc::new(budget("web", "web", 0))];
    assert_eq!(world.after(120_000), "");
    assert_eq!(world.waits(), ["web-3 DisruptionBudget"]);
    world.tenancy.disruption_budgets = vec![Arc::new(budget("web", "web", 1))];
    assert_eq!(world.settle(), "evict web-3");
}

#[test]
fn a_refusal_that_no_budget_explains_is_retried_ever_less_often() {
    let mut world = World { reply: Reply::Refused("denied".into()), ..World::with([pod("web-1")]) };
    world.settle();
    assert_eq!(world.waits(), ["web-1 EvictionRefused"]);
    let tries = [499, 1, 999, 1, 1999, 1].map(|millis| !world.after(millis).is_empty());
    assert_eq!(tries, [false, true, false, true, false, true]);
}

#[test]
fn drained_waits_for_the_scheduler_and_for_a_direct_reading() {
    let mut world = World::with([]);
    world.settle();
    assert_eq!(world.status().phase, Phase::Draining);
    world.cached = Some(world.tenancy.clone());
    world.tenancy.pods.push(Arc::new(pod("late-1")));
    assert_eq!(world.after(1000), "evict late-1");
    assert_eq!(world.status().phase, Phase::Draining);
}

#[test]
fn a_missed_deadline_keeps_the_node_out_until_an_edit_starts_over() {
    let mut world = World::with([pod("web-1")]);
    world.settle();
    assert_eq!(world.after(3_600_000), "");
    assert_eq!(world.status().reason.as_deref(), Some("DeadlineExceeded"));
    assert!(world.node.unschedulable && world.ledger.slot_of(&owner("a")).is_some());

    (world.request.generation, world.check) = (2, says(Verdict::Fail));
    assert_eq!(world.settle(), "check");
    assert!(world.node.unschedulable && world.ledger.slot_of(&owner("a")).is_some());
    world.check = says(Verdict::Pass);
    assert_eq!(world.after(30_000), "check, evict web-1");
    assert_eq!(world.status().deadline.as_ref().unwrap().0.as_second(), 3600 + 30 + 3600);
}
