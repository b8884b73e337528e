//! Takes each volume as far as it can go without waiting.

use std::collections::{BTreeMap, BTreeSet};

use haulout_sdk::driver::{Failure, Order, Wish};

use super::step::{Step, is_in_flight};
use crate::Result;
use crate::api::volume::{self, Intent, MAX_LEVEL, Volume};
use crate::roster::Roster;
use crate::round::Round;
use crate::targets::Targets;

/// How far new moves may go in this call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    None,
    LabelsOnly,
    Moves,
}

pub struct Mover<'a> {
    pub roster: &'a Roster,
    pub source: &'a str,
    pub order: &'a Order,
    pub start: Start,
    pub targets: Targets<'a>,
    /// The target that each volume has been counted against in this call.
    pub promised: BTreeMap<String, &'a str>,
    pub round: Round,
    /// The volumes whose dropped replica Portworx was left to place. It may choose the source.
    pub entrusted: BTreeSet<String>,
}

impl<'a> Mover<'a> {
    /// Says whether the volume now takes up a place among the moves in flight.
    pub fn advance(&mut self, listed: &Volume) -> Result<bool> {
        let may_begin = self.start != Start::None;
        let next = |volume: &Volume| Step::next(volume, self.source, may_begin);
        let Some(first) = next(listed) else { return Ok(false) };
        if first == Step::Wait {
            self.round.wait_for(listed);
            self.count_space(listed);
            return Ok(is_in_flight(listed, self.source));
        }

        // Each step follows a reading of its own, and none is taken twice in a call.
        let mut taken = Vec::new();
        while let Some(volume) = volume::inspect(&listed.id)? {
            let may_begin = may_begin && !self.came_back(&volume);
            let Some(step) = Step::next(&volume, self.source, may_begin) else { break };
            if step == Step::Wait || taken.contains(&step) {
                self.round.wait_for(&volume);
                return Ok(!taken.is_empty() || is_in_flight(&volume, self.source));
            }
            if step == Step::DropFirst {
                if !self.round.drop_marked(self.roster, &volume, taken.contains(&Step::Mark))? {
                    return Ok(!taken.contains(&Step::Mark));
                }
            } else if !self.take(step, &volume)? {
                return Ok(is_in_flight(&volume, self.source));
            }
            if self.start == Start::LabelsOnly {
                return Ok(true);
            }
            taken.push(step);
        }
        Ok(false)
    }

    /// Says whether the step was taken. If not, the round knows why.
    fn take(&mut self, step: Step, volume: &Volume) -> Result<bool> {
        let source = self.source;
        let level = volume.intent().map_or(volume.level(), |intent| intent.level);
        let record = |is_dropping| volume.record(Some(Intent { level, source, is_dropping }));
        let mut target = None;
        // Nothing is labelled or dropped unless there is a place for the new replica.
        if matches!(step, Step::Label | Step::AddSpare | Step::Mark | Step::Replace) {
            match self.target(volume, step) {
                Ok(found) => target = Some(found),
                Err(shortage) => {
                    self.round.meet(shortage);
                    return Ok(false);
                }
            }
        }
        let named = target.filter(|_| !self.portworx_chooses(volume));
        let reply = match step {
            Step::Mark | Step::DropSpare if !self.roster.can_spare(volume, source) => {
                self.round.wait_for(volume);
                return Ok(false);
            }
            Step::Label | Step::Unmark => record(false),
            Step::Mark => record(true),
            Step::Unlabel => volume.record(None),
            Step::AddSpare | Step::Replace => volume.raise(named),
            Step::DropSpare => volume.lower(source),
            Step::DropFirst | Step::Wait => return Ok(false),
        };
        if !self.round.wrote(volume, reply)? {
            return Ok(false);
        }
        if let Some(target) = target.filter(|_| step != Step::Label) {
            self.reserve(target, volume);
        }
        if step == Step::Replace && named.is_none() {
            self.entrusted.insert(volume.id.clone());
        }
        Ok(true)
    }

    fn target(&self, volume: &Volume, step: Step) -> Result<&'a str> {
        let (source, order) = (self.source, self.order);
        let permits = |member: &str| member != source && order.allows(&volume.id, member);
        let choose = |permits: &dyn Fn(&str) -> bool| self.targets.choose(volume, source, permits);
        if let Some(target) = self.promised.get(&volume.id) {
            return Ok(target);
        }
        if order.wish == Wish::Cancel {
            // Its level matters more than the targets, and the source's space may not be freed yet.
            let is_staying = |member: &str| !order.avoid.iter().any(|id| id == member);
            let home = self.roster.get(source).filter(|it| it.is_ok() && !volume.is_on(source));
            let target = home.map(|node| node.id.as_str()).or_else(|| choose(&permits));
            let target = target.or_else(|| choose(&is_staying));
            return target.ok_or_else(|| self.targets.shortage(volume, is_staying));
        }
        if step != Step::Replace && self.portworx_chooses(volume) {
            let is_leaving = |member: &str| order.avoid.iter().any(|id| id == member);
            if let Some(member) = choose(&is_leaving) {
                return Err(Failure::refused(format!(
                    "volume {} has a placement strategy, and Portworx might put it on {}, which \
                     is leaving too; name the target nodes, or drain one node at a time",
                    volume.name(),
                    self.roster.name(member)
                )));
            }
        }
        choose(&permits).ok_or_else(|| self.targets.shortage(volume, permits))
    }

    fn portworx_chooses(&self, volume: &Volume) -> bool {
        let Order { targets, destinations, .. } = self.order;
        volume.has_placement_strategy()
            && targets.is_empty()
            && !destinations.iter().any(|(id, _)| *id == volume.id)
    }

    /// Counts a volume against its target, once however many steps it takes.
    fn reserve(&mut self, target: &'a str, volume: &Volume) {
        if self.promised.insert(volume.id.clone(), target).is_none() {
            self.targets.reserve(target, volume);
        }
    }

    /// Keeps room for a move that an earlier call began.
    fn count_space(&mut self, volume: &Volume) {
        let Some(intent) = volume.intent().filter(|it| it.source == self.source) else { return };
        self.targets.count_copies(volume);
        let kept = volume.replicas().iter().filter(|&&(member, _)| member != self.source).count();
        if intent.level == MAX_LEVEL
            && kept < MAX_LEVEL
            && let Ok(target) = self.target(volume, Step::Replace)
        {
            self.reserve(target, volume);
        }
    }

    /// Whether Portworx chose the source again, as it would on every further attempt.
    fn came_back(&mut self, volume: &Volume) -> bool {
        let is_back = self.entrusted.contains(&volume.id) && volume.is_on(self.source);
        if is_back {
            self.round.meet(Failure::refused(format!(
                "Portworx put volume {} back on {}; change its placement strategy, or name the \
                 target nodes",
                volume.name(),
                self.roster.name(self.source)
            )));
        }
        is_back
    }
}
