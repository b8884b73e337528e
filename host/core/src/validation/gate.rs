//! The holds that keep pods off a request's nodes.

use haulout_api::{
    config::{Marks, validation::Gate},
    names::VALIDATION_STATE_LABEL,
    validation::{Phase, ValidationRequest},
};
use jiff::Timestamp;

use super::step::{Outcome, Work};
use crate::{
    Effect, Reading,
    holds::{Hold, Holds, NodeEdit, Owner, is_overridden},
    preflight::whole_seconds,
    text,
    work::{Site, unreadable_holds},
};

/// The edit that gives a node an owner's gate, unless it has it.
pub(super) fn close(
    holds: &Holds,
    owner: &Owner,
    gate: &Gate,
    (phase, tests): (Phase, &[String]),
    now: Timestamp,
) -> Option<NodeEdit> {
    let state = match phase {
        Phase::Pending => "validation-pending",
        Phase::Running | Phase::Succeeded => "validating",
        Phase::Failed => "validation-failed",
    };
    let (placed, yields) = (holds.get(owner), gate.cordon && holds.must_yield_cordon(owner));
    let mut hold = Hold {
        owner: owner.clone(),
        reason: format!("it has yet to pass {}", text::list(tests)),
        since: placed.map_or(whole_seconds(now).0, |placed| placed.since),
        cordon: gate.cordon && !yields,
        marks: Marks {
            taints: gate.taints.clone(),
            labels: [(VALIDATION_STATE_LABEL.into(), state.into())].into(),
        },
        overridden: false,
        stop_storage: false,
    };
    if yields {
        hold.mark_unfit();
    }
    (placed != Some(&hold)).then(|| holds.revise(hold))
}

impl Work<'_> {
    /// Gates the nodes that are bound, if gates are `wanted`, and no others. Returns whether that
    /// is so already.
    pub(super) fn keep_gates(&mut self, wanted: bool) -> Outcome<bool> {
        let (seen, owner, mut is_kept) = (self.turn.seen, self.turn.owner, true);
        for Site { node, .. } in seen.sites {
            let is_bound = self.checkpoint.nodes.get(&node.name) == Some(&node.uid);
            let edit = match Holds::of(node) {
                Ok(holds) if wanted && is_bound => {
                    // A cached status may be from before the node was waived, and its gate lifted.
                    if holds.get(owner).is_none() {
                        self.turn.confirm(Reading::Records)?;
                    }
                    let state = (self.status.phase, &*self.checkpoint.tests);
                    close(
                        &holds,
                        owner,
                        &seen.config.validation.scheduling_gate,
                        state,
                        self.turn.now,
                    )
                }
                Ok(holds) => holds.get(owner).map(|_| holds.lift(owner)),
                Err(fault) => {
                    self.blockers.extend(is_bound.then(|| unreadable_holds(node, &fault)));
                    is_kept &= !is_bound;
                    None
                }
            };
            is_kept &= edit.is_none();
            self.turn.plan.effects.extend(edit.map(Effect::WriteNode));
        }
        Ok(is_kept)
    }

    /// Goes on without the nodes that are gone, or that someone has uncordoned.
    pub(super) fn drop_departed(&mut self) -> Outcome {
        let seen = self.turn.seen;
        let was_cordoned =
            self.status.start_time.is_some() && seen.config.validation.scheduling_gate.cordon;
        for (name, uid) in self.checkpoint.nodes.clone() {
            let node = seen.site(&name).map(|site| &site.node).filter(|node| node.uid == uid);
            let is_overridden = node.is_some_and(|node| {
                Holds::of(node)
                    .is_ok_and(|it| is_overridden(it.get(self.turn.owner), node, was_cordoned))
            });
            if node.is_none() || is_overridden {
                self.turn.confirm(Reading::Records)?;
                self.checkpoint.nodes.remove(&name);
                self.status.extension.waived.extend(is_overridden.then(|| name.clone()));
                self.status.skipped.nodes.extend((!self.status.phase.is_final()).then_some(name));
            }
        }
        if !self.status.phase.is_final()
            && self.checkpoint.nodes.is_empty()
            && !self.status.extension.waived.is_empty()
        {
            let nodes = text::list(&self.status.extension.waived);
            self.abort_attempts();
            self.fail(
                "Overridden",
                format!("someone else uncordoned {nodes}, so no test is left to run"),
            );
        }
        Ok(())
    }

    /// Lets go of the nodes that have passed the same tests since this request failed.
    pub(super) fn waive_retested(&mut self) {
        let (tests, failed_at) =
            (self.checkpoint.tests.clone(), self.status.completion_time.clone());
        let passed = |peer: &ValidationRequest, name: &String, uid: &String| {
            peer.status.as_ref().zip(peer.checkpoint()).is_some_and(|(status, theirs)| {
                status.phase == Phase::Succeeded
                    && status.completion_time >= failed_at
                    && theirs.arrival > self.checkpoint.arrival
                    && theirs.nodes.get(name) == Some(uid)
                    && tests
                        .iter()
                        .all(|it| theirs.tests.contains(it) && !status.skipped.tests.contains(it))
            })
        };
        let retested = self
            .checkpoint
            .nodes
            .iter()
            .filter(|(name, uid)| self.peers.iter().any(|it| passed(it, name, uid)));
        for name in retested.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.checkpoint.nodes.remove(&name);
            self.status.extension.waived.push(name);
        }
    }
}
