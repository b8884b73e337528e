//! What the checks' answers add up to, how long they stay good, and when to ask again.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use haulout_api::{
    config::Mode,
    status::{Blocker, CheckStatus, MicroTime, PreflightStatus, PreflightVerdict, Time},
};
use jiff::Timestamp;

use crate::{
    Effect, Plan,
    effect::after,
    plugin::{Answer, Question, Silence},
    storage, text,
};

/// The name under which the host's own rules for pods appear among the checks.
pub const PODS_CHECK: &str = "evictable-pods";

/// The reason given for a check that answers `fail`.
pub(crate) const CHECK_FAILED: &str = "CheckFailed";
/// The reason given for one that answers `wait`.
pub(crate) const CHECK_WAITING: &str = "CheckWaiting";
/// A pass is acted on only this soon after its last check has answered.
const FRESH_FOR: Duration = Duration::from_secs(1);

/// Checks beyond this many are left out of a status, those that passed first.
const MAX_REPORTED: usize = 100;

/// One check's answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// Its name within the plugin, or empty.
    pub check: String,
    /// Whether the node may go.
    pub verdict: Verdict,
    /// What it found.
    pub message: String,
}

/// Whether a node may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// It may.
    Pass,
    /// Not yet; ask again after this long at the latest.
    Wait(Option<Duration>),
    /// Not until someone acts.
    Fail,
}

/// One round of asking every check.
#[derive(Debug, Clone)]
pub struct Run {
    /// What was asked.
    pub question: Arc<Question>,
    /// What each plugin said.
    pub answers: Vec<Answer<Vec<Finding>>>,
    /// Whether any of them looked at the other departing nodes.
    pub saw_departing: bool,
    /// The readings of the backends that the node may belong to, as the checks saw them.
    pub storage: Vec<Arc<storage::Reading>>,
    /// How long it took.
    pub took: Duration,
    /// When it ended.
    pub finished_at: Timestamp,
}

/// The checks as one piece of work last knew them. Safe to lose: they are then asked again.
#[derive(Debug, Default)]
pub struct Checks {
    last: Option<Run>,
    asking: bool,
    stirred: bool,
    /// How many passes in a row were out of date by the time they came.
    overtaken: u32,
}

impl Checks {
    /// Notes that an [`Effect::Check`] has begun.
    pub fn began(&mut self, question: &Question, now: Timestamp) {
        let was_overtaken = self.last.as_ref().is_some_and(|run| {
            run.is_fresh(now) && run.blockers().next().is_none() && !run.covers_details(question)
        });
        self.overtaken = if was_overtaken { self.overtaken + 1 } else { 0 };
        (self.asking, self.stirred) = (true, false);
    }

    /// Notes its result.
    pub fn finished(&mut self, run: Run) {
        (self.asking, self.last) = (false, Some(run));
    }

    /// Notes that something that a check read has changed.
    pub fn stir(&mut self) {
        self.stirred = true;
    }

    /// The latest answers, if there are any, having asked again if they are out of date.
    pub(crate) fn consult(
        &self,
        question: &Question,
        plan: &mut Plan,
        now: Timestamp,
    ) -> Option<&Run> {
        let outdated = self.last.as_ref().is_none_or(|run| {
            if !self.covers(run, question) {
                return true;
            }
            // A pass that waits for a slot is renewed when the slot comes, not with every change.
            run.blockers().next().is_some() && {
                let stirred = self.stirred || *run.question != *question;
                // On a busy cluster something is always changing.
                let pause = (run.took * 4).clamp(Duration::from_millis(50), run.shelf_life());
                let wait = if stirred { pause } else { run.shelf_life() };
                plan.is_due(after(run.finished_at, wait), now)
            }
        });
        if outdated {
            self.ask(question, plan);
        }
        self.last.as_ref()
    }

    /// Whether the latest answers are recent enough to act on.
    ///
    /// The ledger is written by compare-and-swap, so a check that counts spare nodes has seen every
    /// node that got its slot earlier. That is moot once this work `has_slot`.
    pub(crate) fn are_fresh(
        &self,
        question: &Question,
        has_slot: bool,
        slack: Duration,
        now: Timestamp,
    ) -> bool {
        self.last.as_ref().is_some_and(|run| {
            let saw_all = question.departing.is_subset(&run.question.departing);
            self.covers(run, question)
                && now < after(run.finished_at, FRESH_FOR + slack)
                && (has_slot || saw_all || !run.saw_departing)
        })
    }

    /// A node may change faster than its checks can run. After two tries a pass is taken despite
    /// small changes, which could as well have come just after the cordon.
    fn covers(&self, run: &Run, question: &Question) -> bool {
        run.covers_essentials(question) && (self.overtaken >= 2 || run.covers_details(question))
    }

    pub(crate) fn ask(&self, question: &Question, plan: &mut Plan) {
        let is_asked = |effect: &Effect| matches!(effect, Effect::Check(it) if it.node.uid == question.node.uid);
        if !self.asking && !plan.effects.iter().any(is_asked) {
            plan.effects.push(Effect::Check(Arc::new(question.clone())));
        }
    }
}

/// One line of a run's report.
struct Row<'a> {
    name: String,
    /// Why it did not pass, as a blocker's reason.
    objection: Option<&'static str>,
    message: String,
    answer: &'a Answer<Vec<Finding>>,
}

impl Run {
    fn is_fresh(&self, now: Timestamp) -> bool {
        now < after(self.finished_at, FRESH_FOR)
    }

    /// Whether these answers are from the same plugins, about a node in the same standing.
    fn covers_essentials(&self, question: &Question) -> bool {
        let [asked, current] = [&*self.question, question].map(
            |Question { node, reason, plugins, evacuates, .. }| {
                (
                    plugins,
                    evacuates,
                    reason,
                    &node.uid,
                    &node.labels,
                    &node.taints,
                    node.health,
                    node.unschedulable,
                )
            },
        );
        asked == current
    }

    /// Whether they also saw the rest of the node as it is, and every pod that would leave.
    fn covers_details(&self, question: &Question) -> bool {
        let asked = &self.question;
        let known: BTreeSet<_> = asked.pods.iter().filter(|p| p.1).map(|p| &p.0.uid).collect();
        asked.node == question.node
            && question.pods.iter().all(|(pod, leaves)| !leaves || known.contains(&pod.uid))
    }

    fn shelf_life(&self) -> Duration {
        let lives = self.answers.iter().map(|answer| {
            let wishes = answer.outcome.iter().flatten().filter_map(|f| match f.verdict {
                Verdict::Wait(wish) => wish,
                Verdict::Pass | Verdict::Fail => None,
            });
            answer.shelf_life(wishes.min())
        });
        lives.min().unwrap_or(Duration::MAX)
    }

    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.answers.iter().flat_map(|answer| {
            let row = |check: &str, objection, message: &str| Row {
                name: match check {
                    "" => answer.plugin.clone(),
                    check if answer.is_backend => text::clip(check, 63),
                    check => format!("{}/{}", answer.plugin, text::clip(check, 63)),
                },
                objection,
                message: text::line(message),
                answer,
            };
            match &answer.outcome {
                Ok(findings) => (findings.iter())
                    .map(|finding| {
                        let objection = match finding.verdict {
                            Verdict::Pass => None,
                            Verdict::Wait(_) => Some(CHECK_WAITING),
                            Verdict::Fail => Some(CHECK_FAILED),
                        };
                        row(&finding.check, objection, &finding.message)
                    })
                    .collect(),
                Err(why @ Silence::Loading) => {
                    vec![row("", Some("CheckLoading"), &why.to_string())]
                }
                Err(Silence::Error(why)) => vec![row("", Some("CheckError"), why)],
            }
        })
    }

    /// The checks that hold the node.
    pub fn blockers(&self) -> impl Iterator<Item = Blocker> {
        (self.rows().filter(|row| row.answer.is_binding()))
            .filter_map(|row| Some(text::blocker("Check", &row.name, row.objection?, &row.message)))
    }

    /// When the work that is `ahead` of this should have had its checks and taken its slots.
    pub(crate) fn turn_comes_at(&self, ahead: usize) -> Timestamp {
        let each = (self.took * 4).clamp(Duration::from_millis(100), FRESH_FOR);
        after(self.finished_at, each.saturating_mul(ahead.try_into().unwrap_or(u32::MAX)))
    }

    /// Whether a storage driver is among them.
    pub(crate) fn awaits_backend(&self) -> bool {
        self.rows().any(|row| row.answer.is_backend && row.objection.is_some())
    }
}

/// The status for one run on each node, and for the `pods` that the host's own rules refuse, if
/// the work evicts any.
///
/// What `previous` already says keeps its time, so that asking again writes nothing.
pub(crate) fn report(
    runs: &[&Run],
    pods: Option<&[Blocker]>,
    previous: Option<&PreflightStatus>,
) -> PreflightStatus {
    let (evicts, pods) = (pods.is_some(), pods.unwrap_or_default());
    let own = match pods {
        [] => "no pod is unsafe to evict".into(),
        [only] => text::line(&only.to_string()),
        all => {
            text::line(&format!("cannot evict {}", text::list(all.iter().map(Blocker::subject))))
        }
    };
    let mut lines = Vec::from_iter(evicts.then(|| (PODS_CHECK.to_owned(), pods.is_empty(), own)));
    for run in runs {
        let from_earlier_nodes = lines.len();
        for row in run.rows() {
            let excuse = match row.answer.mode {
                _ if row.objection.is_none() || row.answer.is_binding() => "",
                Mode::Enforce => "ignored by onError: ",
                Mode::Monitor | Mode::Disabled => "monitor only: ",
            };
            let node = &run.question.node.name;
            let node = if runs.len() > 1 { format!("node {node}: ") } else { String::new() };
            let line =
                (row.name, row.objection.is_none(), format!("{excuse}{node}{}", row.message));
            // Each check has one line for all the nodes, which tells of the first that it holds.
            match lines[..from_earlier_nodes].iter_mut().find(|known| known.0 == line.0) {
                Some(known) if known.1 && !line.1 => *known = line,
                Some(_) => {}
                None => lines.push(line),
            }
        }
    }
    let is_clear = pods.is_empty() && runs.iter().all(|run| run.blockers().next().is_none());
    let finished_at = runs.iter().map(|run| run.finished_at).max().unwrap_or_default();
    status(lines, is_clear, finished_at, previous)
}

/// A status from each check's name, whether it passed, and its message.
pub(crate) fn status(
    lines: Vec<(String, bool, String)>,
    is_clear: bool,
    at: Timestamp,
    previous: Option<&PreflightStatus>,
) -> PreflightStatus {
    let at = whole_seconds(at);
    let checks = lines.into_iter().map(|(name, passed, message)| {
        let same = previous
            .into_iter()
            .flat_map(|previous| &previous.checks)
            .find(|check| (&check.name, check.passed, &check.message) == (&name, passed, &message));
        same.cloned().unwrap_or(CheckStatus { name, passed, message, last_run: at.clone() })
    });
    let mut checks: Vec<CheckStatus> = checks.collect();
    if checks.len() > MAX_REPORTED {
        checks.sort_by_key(|check| check.passed);
        checks.truncate(MAX_REPORTED);
    }
    let verdict = if is_clear { PreflightVerdict::Passed } else { PreflightVerdict::Failed };
    let unchanged = previous.filter(|p| p.verdict == verdict && p.checks == checks);
    unchanged.cloned().unwrap_or(PreflightStatus { verdict, checks, last_evaluated: at })
}

/// A time as the API server stores it, so that a status equals itself when read back.
pub(crate) fn whole_seconds(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

/// The same for a time that is stored to the microsecond.
pub(crate) fn whole_micros(time: Timestamp) -> MicroTime {
    MicroTime(Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time))
}

#[cfg(test)]
mod tests {
    use haulout_api::config::{Mode, OnError};

    use super::*;

    #[test]
    fn work_wakes_when_a_check_says_that_its_answer_may_change() {
        let wakes_after = |wish| {
            let (pods, departing, reason, plugins, evacuates) = Default::default();
            let node = crate::fixtures::node("n1").into();
            let question = Arc::new(Question { node, pods, departing, reason, plugins, evacuates });
            let (check, message, plugin, is_backend, unwatchable) = Default::default();
            let outcome = Ok(vec![Finding { check, verdict: Verdict::Wait(wish), message }]);
            let (mode, on_error) = (Mode::Enforce, OnError::Block);
            let answers = vec![Answer { plugin, is_backend, mode, on_error, outcome, unwatchable }];
            let (saw_departing, storage, took, finished_at) = Default::default();
            let (mut checks, mut plan) = (Checks::default(), Plan::default());
            let asked = Arc::clone(&question);
            checks.finished(Run { question, answers, saw_departing, storage, took, finished_at });
            checks.consult(&asked, &mut plan, finished_at);
            plan.wake_at.map(Timestamp::as_second)
        };
        assert_eq!(wakes_after(Some(Duration::from_secs(3))), Some(3));
        assert_eq!(wakes_after(Some(Duration::from_hours(9))), Some(30));
        assert_eq!(wakes_after(None), Some(30));
    }
}
