//! From the cordon to `Drained`, or to the deadline.

use std::{sync::Arc, time::Duration};

use haulout_api::{
    maintenance::{Milestone, Phase},
    status::{MicroTime, Progress},
};
use jiff::Timestamp;

use super::{Outcome, Work};
use crate::{
    Effect, Plan, Reading, cluster::Node, drain::Survey, effect::after, maintenance::report, text,
};

pub(super) const DEADLINE_EXCEEDED: &str = "DeadlineExceeded";

const SCHEDULER_LAG: Duration = Duration::from_millis(500);
/// How long evictions go on before the API server itself is asked whether the node is still held.
const HOLD_TRUSTED_FOR: Duration = Duration::from_secs(1);

impl<'a> Work<'a> {
    pub(super) fn start_draining(&mut self) {
        let now = Timestamp::from_microsecond(self.now.as_microsecond()).unwrap_or(self.now);
        self.status.phase = Phase::Draining;
        self.status.started_at = Some(MicroTime(now));
        self.status.deadline = self.deadline_from(now);
    }

    pub(super) fn deadline_from(&self, start: Timestamp) -> Option<MicroTime> {
        self.settings.time_allowed().map(|allowed| MicroTime(after(start, allowed.get())))
    }

    pub(super) fn drain(&mut self, node: &'a Arc<Node>) -> Outcome {
        let was_drained = self.status.phase == Phase::Drained;
        let survey = self.survey(node).filter(|survey| survey.is_settled || !was_drained);
        let Some(mut survey) = survey else {
            if let Some(stored) = self.request.status.as_ref().filter(|_| was_drained) {
                // An edit may have widened the drain, so `Drained` is not yet said of it.
                self.status.observed_generation = stored.observed_generation;
            }
            // Just after a restart, the pods that remain may all turn out to be skipped ones.
            if !self.seen.memory.rulings.is_empty() {
                self.enforce_deadline();
            }
            return Ok(());
        };
        if let Some(drained) = self.status.condition(Milestone::Drained).filter(|_| was_drained) {
            let skipped = self.status.progress.unwrap_or_default().skipped;
            survey.keep_unruled_pods(drained.last_transition_time.0, skipped as usize);
        }
        let remaining = survey.departures().count();
        let volumes = if remaining == 0 { survey.lingering_volumes() } else { Vec::new() };
        let is_clear = remaining == 0 && volumes.is_empty();
        if is_clear != was_drained {
            if !survey.is_settled || (is_clear && !self.scheduler_has_caught_up()) {
                return Ok(());
            }
            self.confirm(Reading::Everything)?;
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
        let pods = self.seen.memory.evictions.advance(&survey, &mut self.plan, self.now);
        self.wait_for(if pods.is_empty() { volumes } else { pods });
        self.enforce_deadline();
        // A cache may hide an uncordon, a release, or another node under this name.
        let confirmed_at = self.seen.memory.confirmed_at;
        let is_trusted = confirmed_at.is_some_and(|at| self.now < after(at, HOLD_TRUSTED_FOR));
        let least = if is_trusted { Reading::Cached } else { Reading::Records };
        self.plan.effects.iter().try_for_each(|effect| match effect {
            Effect::Remove(removal) => self.confirm(removal.needs.max(least)),
            _ => Ok(()),
        })
    }

    /// The scheduler learns of a cordon through its own cache, and binds pods until it does.
    fn scheduler_has_caught_up(&mut self) -> bool {
        let caught_up_at = self.status.started_at.as_ref().map(|at| after(at.0, SCHEDULER_LAG));
        caught_up_at.is_none_or(|at| self.plan.is_due(at, self.now))
    }

    pub(super) fn survey(&mut self, node: &'a Arc<Node>) -> Option<Survey<'a>> {
        let scene = self.seen.scene(node, self.settings, &self.request.reason);
        Survey::take(scene, &self.seen.memory.rulings, &mut self.plan, self.now)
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
        let deadline =
            self.status.deadline.as_ref().filter(|_| self.status.phase == Phase::Draining);
        if deadline.is_some_and(|deadline| self.plan.is_due(deadline.0, self.now)) {
            self.plan = Plan::default();
            self.status.phase = Phase::Failed;
            self.status.reason = Some(DEADLINE_EXCEEDED.into());
            self.status.message = format!(
                "the deadline passed while waiting for {}; the node stays cordoned: clear that and \
                 run `haulout drain {} --retry`, or release it",
                report::awaited(&self.status.blockers).unwrap_or_else(|| "its pods".into()),
                self.request.node_name
            );
        }
    }
}
