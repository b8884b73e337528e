//! The roll as a whole: tainting its nodes, taking them up in turn, and ending.

use haulout_api::{
    config::{Marks, Taint},
    maintenance::NodeMaintenance,
    roll::{NodeRoll, NodeRollStatus as Status, RolledNode, Stage, UPCOMING_TAINT},
};
use jiff::Timestamp;

use super::{KIND, is_marked, order, report};
use crate::{
    Effect, Reading,
    cluster::Node,
    holds::{Hold, Holds},
    maintenance,
    preflight::whole_seconds,
    text,
    work::{self, Filing, Observed, Standing, Step, Turn, Unsure},
};

/// How many nodes are tainted for each write of the status.
const BATCH: usize = 32;
/// A check that holds every node, such as a closed window, is not shown more than this many.
const MOST_PENDING: usize = 32;
/// This bounds the status.
const MOST_UNDER_WAY: usize = 250;

/// Takes a roll one step further. `requests` are the cached NodeMaintenances that it has made.
pub fn step(
    roll: &NodeRoll,
    requests: &[&NodeMaintenance],
    seen: Observed,
    now: Timestamp,
) -> Step<Status> {
    let filing = &Filing::of(KIND, &roll.metadata, None);
    let turn = Turn::new(&filing.owner, seen, now).because("its turn is still to come");
    let mut work =
        Work { roll, filing, requests, status: roll.status.clone().unwrap_or_default(), turn };
    if let Err(unsure) = work.advance() {
        work.turn.plan = unsure.into();
        let Some(stored) = seen.fallback(roll.status.as_ref()) else {
            return Step { status: None, plan: work.turn.plan };
        };
        work.status = stored.clone();
    }
    let status = report::complete(work.status, roll, seen);
    // What is stored now decides what the next step is shown.
    if report::must_store(roll.status.as_ref(), &status) {
        work.turn.plan.wake_at = Some(now);
    }
    Step { status: Some(status), plan: work.turn.plan }
}

pub(super) type Outcome<T = ()> = Result<T, Unsure>;

pub(super) struct Work<'a> {
    pub roll: &'a NodeRoll,
    pub filing: &'a Filing,
    pub requests: &'a [&'a NodeMaintenance],
    pub status: Status,
    pub turn: Turn<'a>,
}

impl<'a> Work<'a> {
    fn advance(&mut self) -> Outcome {
        self.status.observed_generation = self.roll.metadata.generation.unwrap_or_default();
        if self.status.finished_at.is_some() {
            return if self.filing.is_protected { self.turn.unprotect() } else { Ok(()) };
        }
        if !self.filing.is_protected && !self.filing.is_withdrawn {
            self.turn.plan.effects.push(Effect::Protect);
            return Ok(());
        }
        let (asked, last) = (self.roll.spec.restart.as_ref(), self.status.last_restart.as_ref());
        if let Some(restart) = work::new_restart(asked, last, self.turn.now) {
            (self.status.last_restart, self.status.failures) = (Some(restart), 0);
        }
        for mut node in std::mem::take(&mut self.status.nodes) {
            if self.follow(&mut node)? {
                self.status.nodes.push(node);
            }
        }
        if self.filing.is_withdrawn {
            self.abort()?;
        } else if self.status.started_at.is_none() {
            self.prepare()?;
        } else {
            self.take_up_more()?;
        }
        if self.turn.plan.effects.is_empty() { Ok(()) } else { self.turn.confirm(Reading::Records) }
    }

    /// Whether it begins no further node.
    pub fn is_halted(&self) -> bool {
        self.filing.is_withdrawn
            || self.roll.spec.paused
            || report::has_stopped(self.roll, &self.status)
    }

    fn fleet(&self) -> impl Iterator<Item = &'a Node> + use<'a> {
        self.turn.seen.fleet.nodes.values().map(|node| &**node)
    }

    fn marked(&self) -> impl Iterator<Item = &'a Node> + use<'a> {
        let owner = self.turn.owner;
        self.fleet().filter(move |node| is_marked(node, owner))
    }

    fn prepare(&mut self) -> Outcome {
        let (roll, filing) = (self.roll, self.filing);
        let is_meant = |node: &Node| {
            roll.spec.node_selector.matches(&node.labels)
                && node.created_at <= filing.arrival.created_at
        };
        for site in self.turn.seen.sites.iter().filter(|site| is_meant(&site.node)) {
            let holds = Holds::of(&site.node).ok().filter(|it| it.get(&filing.owner).is_none());
            let edit = holds.map(|holds| Effect::WriteNode(holds.place(self.hold())));
            self.turn.plan.effects.extend(edit);
        }
        if !self.turn.plan.effects.is_empty() {
            return Ok(());
        }
        let unmarked =
            self.fleet().filter(|node| is_meant(node) && !is_marked(node, &filing.owner));
        // One whose holds cannot be read could not be drained either.
        let (markable, damaged): (Vec<_>, Vec<_>) =
            unmarked.partition(|node| Holds::of(node).is_ok());
        self.status.marking = markable.iter().take(BATCH).map(|node| node.name.clone()).collect();
        if markable.is_empty() {
            self.turn.confirm(Reading::Fleet)?;
            let count = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
            self.status.total = count(self.marked().count() + damaged.len());
            self.status.skipped = count(damaged.len());
            self.status.started_at = Some(whole_seconds(self.turn.now));
            return self.take_up_more();
        }
        Ok(())
    }

    fn hold(&self) -> Hold {
        let taint = Taint {
            key: UPCOMING_TAINT.into(),
            value: String::new(),
            effect: "PreferNoSchedule".into(),
        };
        Hold {
            cordon: false,
            marks: Marks { taints: vec![taint], ..Marks::default() },
            ..self.turn.hold()
        }
    }

    fn take_up_more(&mut self) -> Outcome {
        let (nodes, fleet) = (&self.status.nodes, self.turn.seen.fleet);
        let to_come: Vec<&Node> =
            self.marked().filter(|node| nodes.iter().all(|it| it.uid != node.uid)).collect();
        if to_come.is_empty() && nodes.is_empty() {
            self.turn.confirm(Reading::Fleet)?;
            self.status.skipped = self.status.total.saturating_sub(self.status.done);
            self.status.finished_at = Some(whole_seconds(self.turn.now));
            return Ok(());
        }
        if self.is_halted() {
            return Ok(());
        }
        let under_way = nodes.iter().filter(|it| !it.has_failed);
        let under_way =
            under_way.filter_map(|it| Some((&**fleet.nodes.get(&it.name)?, self.is_in_line(it))));
        let chosen =
            order::next(&self.turn.seen.config.budgets, to_come, &under_way.collect::<Vec<_>>());
        let pending = nodes.iter().filter(|it| it.stage <= Stage::Queued).count();
        let room =
            MOST_PENDING.saturating_sub(pending).min(MOST_UNDER_WAY.saturating_sub(nodes.len()));
        for Node { name, uid, .. } in chosen.into_iter().take(room) {
            self.status.filed = self.status.filed.saturating_add(1);
            let seed = format!("{}/{}", self.turn.owner.uid, self.status.filed);
            self.status.nodes.push(RolledNode {
                name: name.clone(),
                uid: uid.clone(),
                request: text::name_with_hash(name, &seed, 8),
                since: Some(whole_seconds(self.turn.now)),
                is_marked: true,
                ..RolledNode::default()
            });
        }
        Ok(())
    }

    /// A node that a check holds keeps no other from its turn.
    fn is_in_line(&self, node: &RolledNode) -> bool {
        let standing = self.request_of(node).map(|it| maintenance::Request::of(it).standing());
        node.stage <= Stage::Queued && standing != Some(Standing::Aside)
    }

    pub fn request_of(&self, node: &RolledNode) -> Option<&'a NodeMaintenance> {
        self.requests.iter().find(|it| it.metadata.name.as_ref() == Some(&node.request)).copied()
    }

    fn abort(&mut self) -> Outcome {
        if !self.status.nodes.is_empty() {
            return Ok(());
        }
        for site in self.turn.seen.sites {
            let _ = self.turn.lift(&site.node);
        }
        if self.turn.plan.effects.is_empty() {
            let marked = self.marked().filter(|node| Holds::of(node).is_ok());
            self.status.marking = marked.take(BATCH).map(|node| node.name.clone()).collect();
            if self.status.marking.is_empty() {
                self.turn.confirm(Reading::Fleet)?;
                self.turn.unprotect()?;
            }
        }
        Ok(())
    }
}
