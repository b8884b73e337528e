//! The transitions of a ValidationRequest.

use std::time::Duration;

use haulout_api::{
    names::TRIGGER_LABEL,
    status::Blocker,
    validation::{
        Checkpoint, MAX_NODES, Phase, ValidationRequest, ValidationRequestStatus as Status,
    },
};
use jiff::Timestamp;

use super::{KIND, Readiness, groups, report};
use crate::{
    Effect, Reading,
    budgets::Arrival,
    cluster::{Health, Node},
    effect::after,
    preflight::{whole_micros, whole_seconds},
    quarantine::Faults,
    text,
    work::{Filing, Observed, Step, TESTING, Turn, Unsure, awaited},
};

/// With all their attempts, more would not fit in one object.
pub(super) const MAX_GROUPS: usize = 512;
const COURTESY: Duration = Duration::from_secs(10);
/// How long a request that the operator made stays once it has passed.
const KEPT_FOR: Duration = Duration::from_hours(24);
pub(super) const QUARANTINED: &str = "NodeQuarantined";
/// The reason given for a node whose criteria cannot be evaluated. That fails no attempt.
pub(super) const UNREADABLE: &str = "NodeUnreadable";

/// Takes a request one step further, beside its `peers`. Tests run in `namespace` by default.
pub fn step(
    resource: &ValidationRequest,
    peers: &[&ValidationRequest],
    namespace: &str,
    seen: Observed,
    now: Timestamp,
) -> Step<Status> {
    let filing = filing(resource);
    let mut work = Work {
        resource,
        filing: &filing,
        peers,
        namespace,
        status: resource.status.clone().unwrap_or_default(),
        checkpoint: resource.checkpoint().cloned().unwrap_or_default(),
        blockers: Vec::new(),
        turn: Turn::new(&filing.owner, seen, now),
    };
    // With no tests of ours it may be meant for NVSentinel, which gets the time to take it up.
    let is_unclaimed = resource.checkpoint().is_none() && seen.config.validation.tests.is_empty();
    if is_unclaimed && !work.turn.is_due(after(filing.arrival.created_at, COURTESY)) {
        return Step { status: None, plan: work.turn.plan };
    }
    if let Err(unsure) = work.advance() {
        let stored = seen.fallback(resource.checkpoint().and(resource.status.as_ref()));
        let status = stored.map(|stored| report::complete(stored.clone(), resource, seen, now));
        return Step { status, plan: unsure.into() };
    }
    let Work { mut status, checkpoint, blockers, turn, .. } = work;
    (status.extension.checkpoint, status.extension.blockers) = (Some(checkpoint), blockers);
    Step { status: Some(report::complete(status, resource, seen, now)), plan: turn.plan }
}

fn filing(resource: &ValidationRequest) -> Filing {
    Filing::of(KIND, &resource.metadata, resource.checkpoint().map(|it| it.arrival))
}

pub(super) type Outcome<T = ()> = Result<T, Unsure>;

pub(super) struct Work<'a> {
    resource: &'a ValidationRequest,
    filing: &'a Filing,
    pub peers: &'a [&'a ValidationRequest],
    pub namespace: &'a str,
    pub status: Status,
    pub checkpoint: Checkpoint,
    pub blockers: Vec<Blocker>,
    pub turn: Turn<'a>,
}

impl<'a> Work<'a> {
    fn advance(&mut self) -> Outcome {
        let has_ended = self.status.phase.is_final() && self.checkpoint.nodes.is_empty();
        if self.filing.is_withdrawn || self.status.phase == Phase::Succeeded || has_ended {
            return self.let_go();
        }
        if self.checkpoint.uid.is_empty() {
            return self.bind();
        }
        if !self.filing.is_protected {
            self.turn.plan.effects.push(Effect::Protect);
            return Ok(());
        }
        self.drop_departed()?;
        self.enforce_deadline();
        if self.status.phase == Phase::Failed {
            self.waive_retested();
            self.remove_objects();
        }
        if !self.keep_gates(true)? || self.status.phase.is_final() {
            return Ok(());
        }
        let unready: Vec<Blocker> =
            self.nodes().into_iter().filter_map(|it| self.unreadiness(it)).collect();
        if self.status.phase == Phase::Pending {
            self.blockers = unready.iter().cloned().chain(self.predecessor()).collect();
            if !self.blockers.is_empty() {
                return Ok(());
            }
            self.start();
        }
        self.run(&unready)
    }

    /// Fixes the request's tests, its nodes and its deadline.
    fn bind(&mut self) -> Outcome {
        let (spec, config) = (&self.resource.spec, &self.turn.seen.config.validation);
        let Arrival { created_at, sequence } = self.filing.arrival;
        self.checkpoint = Checkpoint {
            uid: self.turn.owner.uid.clone(),
            arrival: sequence,
            tests: config.or_default(&spec.tests).to_vec(),
            ..Checkpoint::default()
        };
        self.turn.plan.wake_at = Some(self.turn.now);
        let names: Vec<String> = spec.nodes.iter().map(|node| node.name.clone()).collect();
        let objection = if (1..=MAX_NODES).contains(&names.len()) {
            let is_large =
                || groups::plan(&self.checkpoint.tests, &names, config).len() > MAX_GROUPS;
            let large =
                || format!("its tests make more than {MAX_GROUPS} groups; split the request");
            config
                .objection(&spec.tests)
                .map(|why| format!("spec.tests: {why}"))
                .or_else(|| is_large().then(large))
        } else {
            Some(format!("spec.nodes: name from 1 to {MAX_NODES} nodes"))
        };
        if let Some(objection) = objection {
            self.fail("InvalidSpec", format!("{objection}. Then delete this request"));
            return Ok(());
        }
        for name in names {
            if let Some(site) = self.turn.seen.site(&name) {
                self.checkpoint.nodes.insert(name, site.node.uid.clone());
            } else {
                self.turn.confirm(Reading::Records)?;
                self.status.skipped.nodes.push(text::clip(&name, 253));
            }
        }
        let allowed = Some(config.deadline.get()).filter(|it| !it.is_zero());
        self.status.extension.deadline = allowed.map(|it| whole_micros(after(created_at, it)));
        Ok(())
    }

    pub fn is_withdrawn(&self) -> bool {
        self.filing.is_withdrawn
    }

    /// The nodes that it is bound to.
    pub fn nodes(&self) -> Vec<&'a Node> {
        let nodes = self.turn.seen.sites.iter().map(|site| &*site.node);
        nodes.filter(|node| self.checkpoint.nodes.get(&node.name) == Some(&node.uid)).collect()
    }

    fn unreadiness(&mut self, node: &Node) -> Option<Blocker> {
        let is_quarantined = Faults::of(node).map_or(true, |faults| faults.is_quarantined());
        let readiness = self.turn.seen.memory.of(&node.name).readiness.as_ref();
        let (reason, message) = match readiness.map(|it| (&it.unmet, it.at)) {
            _ if is_quarantined => (QUARANTINED, "it has an open fault".into()),
            _ if node.health != Health::Ready => ("NodeNotReady", "it is not Ready".into()),
            None | Some((Ok(None), _)) => return None,
            Some((unmet, at)) => {
                self.turn.is_due(after(at, Readiness::RECHECK));
                match unmet.clone() {
                    Ok(why) => ("CriterionUnmet", why.unwrap_or_default()),
                    Err(why) => (UNREADABLE, why),
                }
            }
        };
        Some(text::blocker("Node", &node.name, reason, &message))
    }

    /// Another request for one of the nodes, which runs or came first.
    fn predecessor(&self) -> Option<Blocker> {
        let other = self.peers.iter().find(|peer| {
            let is_ahead = match peer.phase() {
                Phase::Pending => filing(peer).arrival < self.filing.arrival,
                Phase::Running => true,
                Phase::Succeeded | Phase::Failed => false,
            };
            peer.metadata.uid != self.resource.metadata.uid
                && is_ahead
                && peer.node_names().any(|name| self.checkpoint.nodes.contains_key(name))
        })?;
        Some(text::blocker(
            KIND,
            other.metadata.name.as_ref()?,
            TESTING,
            "it tests one of these nodes first",
        ))
    }

    fn start(&mut self) {
        let (config, nodes) = (&self.turn.seen.config.validation, self.checkpoint.nodes.keys());
        if let Some(why) = config.objection(&self.checkpoint.tests) {
            return self.fail("InvalidSpec", format!("the configuration has changed: {why}"));
        }
        self.status.test_groups =
            groups::plan(&self.checkpoint.tests, &nodes.cloned().collect::<Vec<_>>(), config);
        (self.status.phase, self.status.start_time) =
            (Phase::Running, Some(whole_seconds(self.turn.now)));
    }

    fn enforce_deadline(&mut self) {
        let (extension, allowed) =
            (&mut self.status.extension, self.turn.seen.config.validation.deadline.get());
        if let Some(deadline) = extension.deadline.as_mut().filter(|_| !allowed.is_zero())
            && extension.blockers.iter().any(|blocker| blocker.reason == QUARANTINED)
        {
            self.turn.put_off(deadline, allowed);
        }
        let awaited = || awaited(&extension.blockers).unwrap_or_else(|| "its tests".into());
        if let Some(fault) = self.turn.overdue(extension.deadline.as_ref(), awaited) {
            self.abort_attempts();
            self.fail(fault.reason, fault.message);
        }
    }

    pub fn fail(&mut self, reason: &str, mut message: String) {
        if !self.checkpoint.nodes.is_empty() {
            message += "; its nodes stay gated until they pass the same tests for another request, or this one is deleted";
        }
        self.status.extension.reason = Some(reason.into());
        self.end(Phase::Failed, message);
    }

    pub fn end(&mut self, phase: Phase, message: String) {
        (self.status.phase, self.status.completion_time) =
            (phase, Some(whole_seconds(self.turn.now)));
        (self.status.extension.message, self.status.extension.deadline) = (message, None);
        self.blockers.clear();
        self.turn.plan.wake_at = Some(self.turn.now);
    }

    /// Removes the tests and lifts the gates. After that the request is only a record.
    fn let_go(&mut self) -> Outcome {
        self.remove_objects();
        let is_clear = self.keep_gates(false)? && self.checkpoint.objects.is_empty();
        if is_clear && (self.filing.is_protected || self.filing.is_withdrawn) {
            self.turn.unprotect()?;
        } else if is_clear
            && self
                .resource
                .metadata
                .labels
                .as_ref()
                .is_some_and(|it| it.contains_key(TRIGGER_LABEL))
            && let Some(passed_at) = self
                .status
                .completion_time
                .as_ref()
                .filter(|_| self.status.phase == Phase::Succeeded)
            && self.turn.is_due(after(passed_at.0, KEPT_FOR))
        {
            let (address, uid) =
                (super::address(&self.turn.owner.name), self.turn.owner.uid.clone());
            self.turn.write(&address, Effect::Delete(address.clone(), uid));
        }
        Ok(())
    }
}
