//! From the cordon to `Drained`, or to the deadline.

use haulout_api::{
    maintenance::{Milestone, Phase},
    status::{Blocker, MicroTime, Progress},
};
use jiff::Timestamp;

use super::{Outcome, Work};
use crate::{
    Plan, Reading,
    drain::{AWAITING_COMPLETION, AWAITING_TIMEOUT},
    effect::after,
    external_drain::{awaited_evictions, is_drained_by_others},
    preflight::whole_micros,
    text,
    work::{Site, awaited},
};

impl<'a> Work<'a> {
    pub(super) fn start_draining(&mut self) {
        let now = whole_micros(self.turn.now).0;
        self.status.phase = Phase::Draining;
        self.status.started_at = Some(MicroTime(now));
        self.status.deadline = self.deadline_from(now);
    }

    pub(super) fn deadline_from(&self, start: Timestamp) -> Option<MicroTime> {
        self.turn
            .brief
            .settings
            .time_allowed()
            .map(|allowed| MicroTime(after(start, allowed.get())))
    }

    pub(super) fn drain(&mut self, site: &'a Site) -> Outcome {
        let node = &site.node;
        if self.is_escort() && !is_drained_by_others(node, &self.turn.seen.config.eviction_guard) {
            self.status.phase = Phase::Draining;
            let message = "it keeps its slot until it is Ready again, or is deleted";
            self.wait_for(vec![text::blocker("Node", &node.name, "NodeNotReady", message)]);
            return Ok(());
        }
        let was_drained = self.status.phase == Phase::Drained;
        let survey = self.turn.survey(site).filter(|survey| survey.is_settled || !was_drained);
        let Some(mut survey) = survey else {
            if let Some(stored) = self.request.status.as_ref().filter(|_| was_drained) {
                // An edit may have widened the drain, so `Drained` is not yet said of it.
                self.status.observed_generation = stored.observed_generation;
            }
            // Just after a restart, the pods that remain may all turn out to be skipped ones.
            if !self.turn.memory_of(site).rulings.is_empty() {
                self.enforce_deadline();
            }
            return Ok(());
        };
        if let Some(drained) = self.status.condition(Milestone::Drained).filter(|_| was_drained) {
            let skipped = self.status.progress.unwrap_or_default().skipped;
            survey.keep_unruled_pods(drained.last_transition_time.0, skipped as usize);
        }
        let remaining = survey.departures().count();
        let storage = self.quiesce(site, &survey)?;
        if self.status.phase == Phase::Failed {
            return Ok(());
        }
        let is_clear = remaining == 0 && storage.is_none() && survey.lingering_volumes().is_empty();
        if is_clear != was_drained {
            let started_at = self.status.started_at.as_ref().map(|at| at.0);
            if !survey.is_settled || (is_clear && !self.turn.scheduler_has_seen(started_at)) {
                return Ok(());
            }
            self.turn.confirm(Reading::Everything)?;
        }
        self.count_progress(remaining, survey.fates.len() - remaining);
        if is_clear {
            (self.status.phase, self.status.deadline) = (Phase::Drained, None);
            let spared: Vec<String> =
                survey.spared().map(|pod| format!("{}/{}", pod.namespace, pod.name)).collect();
            self.status.message = match &spared[..] {
                [] => format!("node {} is drained, and may be switched off", node.name),
                _ => format!(
                    "node {} is drained of all but the pods that were to stay: {}",
                    node.name,
                    text::list(&spared)
                ),
            };
            self.wait_for(Vec::new());
            return Ok(());
        }
        if was_drained {
            self.start_draining();
        }
        let blockers = match storage {
            Some(blockers) => blockers,
            None if self.is_escort() => {
                self.turn.replace(site, &survey, awaited_evictions(&survey))
            }
            None => self.turn.evict(site, &survey),
        };
        self.wait_for(blockers);
        self.enforce_deadline();
        self.turn.confirm_removals()
    }

    fn count_progress(&mut self, remaining: usize, skipped: usize) {
        let [remaining, skipped] =
            [remaining, skipped].map(|n| u32::try_from(n).unwrap_or(u32::MAX));
        let before = self.status.progress.unwrap_or_default();
        let total = before.total.max(before.departed().saturating_add(remaining));
        self.status.progress = Some(Progress { total, remaining, skipped });
    }

    /// Fails a drain that is out of time. It keeps its hold and its slot, and forces nothing.
    pub(super) fn enforce_deadline(&mut self) {
        self.extend_deadline();
        let deadline =
            self.status.deadline.as_ref().filter(|_| self.status.phase == Phase::Draining);
        let awaited = || awaited(&self.status.blockers).unwrap_or_else(|| "its pods".into());
        if let Some(fault) = self.turn.overdue(deadline, awaited) {
            self.fail(fault.reason, &fault.message);
        }
    }

    /// While a drain rule says to wait for a pod, half of the time allowed always remains.
    fn extend_deadline(&mut self) {
        let is_ruled =
            |it: &Blocker| [AWAITING_COMPLETION, AWAITING_TIMEOUT].contains(&&*it.reason);
        if let Some((deadline, allowed)) =
            self.status.deadline.as_mut().zip(self.turn.brief.settings.time_allowed())
            && self.status.blockers.iter().any(is_ruled)
        {
            self.turn.put_off(deadline, allowed.get());
        }
    }

    pub(super) fn fail(&mut self, reason: &str, cause: &str) {
        self.turn.plan = Plan::default();
        (self.status.phase, self.status.reason) = (Phase::Failed, Some(reason.into()));
        let (node, name) = (&self.request.node_name, &self.request.owner.name);
        let named = if name == node { String::new() } else { format!(" --name {name}") };
        let retry = format!("run `haulout drain {node}{named} --retry`, or release it");
        let advice = self.request.terms.advice.as_ref().unwrap_or(&retry);
        self.status.message = format!("{cause}; the node stays cordoned: clear that and {advice}");
    }
}
