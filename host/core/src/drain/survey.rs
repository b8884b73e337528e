//! Which pods leave a node, and which stay.

use std::sync::Arc;

use haulout_api::{
    config::quarantine::{DrainMode, DrainRule},
    drain::UnreachablePods,
    names::TEST_LABEL,
    roll::ACTION_POD_LABEL,
    status::Blocker,
};
use jiff::Timestamp;

use super::{
    Action, Reprieve, Review, Ruling, Rulings, Scene, pod_blocker,
    rulings::{Ruled, UNRULED},
};
use crate::{
    Effect, Plan,
    cluster::{Health, Pod},
    effect::after,
    holds::Holds,
    maintenance,
    plugin::Question,
    replacement::{self, Replacement},
    text, validation,
};

/// What a drain does with a pod.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fate {
    /// It stays on the node, for this reason.
    Stays(String),
    /// It must be gone before the node is drained.
    Leaves(Departure),
}

/// The terms on which a pod leaves.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Departure {
    /// When its turn comes.
    pub tier: Tier,
    /// Why it may not be evicted yet.
    pub obstacle: Option<Obstacle>,
    /// Set if it is left to finish, and not evicted.
    pub reprieve: Option<Reprieve>,
    /// Whether the policies have ruled on the pod as it is now.
    pub(super) is_settled: bool,
    pub(super) first_seen: Timestamp,
}

/// A group of pods that leave together. Each tier is empty before the next begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tier {
    /// A storage driver's own. These stay until every other pod and its volumes have gone.
    pub storage: bool,
    /// The others may depend on these, so they go last.
    pub critical: bool,
    /// The order that a policy gave.
    pub order: i32,
    /// Left behind by a DaemonSet, and so likely to be serving the others.
    pub daemon: bool,
}

impl Tier {
    /// The tier of a pod that asks for nothing.
    pub(super) const ORDINARY: Self =
        Self { storage: false, critical: false, order: 0, daemon: false };
}

/// A reason not to evict a pod.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Obstacle {
    /// A stable word for programs.
    pub reason: String,
    /// The cause and the fix.
    pub message: String,
    /// Whether it keeps the drain from starting at all.
    pub before_cordon: bool,
}

/// The fate of every pod on a node.
#[derive(Debug)]
pub struct Survey<'a> {
    /// The pods, in the tenancy's order.
    pub fates: Vec<(&'a Arc<Pod>, Fate)>,
    /// Whether every fate rests on a current ruling.
    pub(crate) is_settled: bool,
    pub(super) scene: Scene<'a>,
}

impl<'a> Survey<'a> {
    /// Surveys a node, and asks the policies about pods that are new or have changed.
    ///
    /// Returns `None` until each pod has had a ruling, because any of them may have to go first.
    pub fn take(
        scene: Scene<'a>,
        rulings: &Rulings,
        plan: &mut Plan,
        now: Timestamp,
    ) -> Option<Self> {
        let mut survey = Self { fates: Vec::new(), is_settled: true, scene };
        let (mut subjects, mut leaves) = (Vec::new(), Vec::new());
        for pod in &scene.tenancy.pods {
            let exemption = survey.exemption(pod, plan, now);
            leaves.push(exemption.is_none());
            if let Some(why) = exemption {
                survey.fates.push((pod, Fate::Stays(why.into())));
                continue;
            }
            let ruled = rulings.get(pod);
            let is_current = ruled.is_some_and(|ruled| ruled.is_current(pod, &scene, plan, now));
            if !is_current {
                subjects.push(pod.clone());
            }
            survey.fates.extend(ruled.map(|ruled| (pod, survey.fate(pod, ruled, is_current))));
        }
        if !subjects.is_empty() {
            survey.is_settled = false;
            rulings.ask(|| Review { question: Arc::new(scene.question(leaves)), subjects }, plan);
        }
        (survey.fates.len() == scene.tenancy.pods.len()).then_some(survey)
    }

    /// What the policies are first asked about a node, unless no pod would leave it.
    pub fn first_review(scene: Scene<'a>, now: Timestamp) -> Option<Review> {
        let mut plan = Plan::default();
        Self::take(scene, &Rulings::default(), &mut plan, now);
        match plan.effects.pop()? {
            Effect::Review(review) => Some(review),
            _ => None,
        }
    }

    /// What the preflight checks are asked.
    pub(crate) fn question(&self) -> Question {
        let leaves = |fate: &Fate| matches!(fate, Fate::Leaves(it) if !it.tier.storage);
        self.scene.question(self.fates.iter().map(|(_, fate)| leaves(fate)))
    }

    /// Why a pod stays whatever the policies would say.
    fn exemption(&self, pod: &Pod, plan: &mut Plan, now: Timestamp) -> Option<&'static str> {
        let settings = self.scene.brief.settings;
        if settings.pod_selector.as_ref().is_some_and(|selector| !selector.matches(&pod.labels)) {
            return Some("podSelector does not select it");
        }
        if let Some(grace_ends_at) = pod.grace_ends_at {
            let patience = settings.skip_wait_for_delete_timeout.filter(|d| !d.get().is_zero());
            if patience.is_some_and(|wait| plan.is_due(after(grace_ends_at, wait.get()), now)) {
                return Some("it is still terminating after skipWaitForDeleteTimeout");
            }
            let ignored = settings.unreachable_pods == Some(UnreachablePods::Ignore);
            if ignored
                && self.scene.node.health == Health::Unreachable
                && plan.is_due(grace_ends_at, now)
            {
                return Some("the node is unreachable, and unreachablePods is ignore");
            }
        }
        if !pod.is_finished()
            && pod.daemon_set().is_some_and(|d| self.scene.tenancy.daemon_sets.contains(&d))
        {
            return Some("it belongs to a DaemonSet");
        }
        if self.works_for(pod, TEST_LABEL, validation::KIND) {
            return Some("it is one of the node's validation tests");
        }
        if self.works_for(pod, ACTION_POD_LABEL, maintenance::KIND) {
            return Some("it carries out the node's maintenance");
        }
        if pod.is_finished() && self.scene.brief.keeps_finished_pods {
            return Some("it has finished");
        }
        pod.is_mirror().then_some("it mirrors a static pod")
    }

    /// Anyone can label a pod, so the label must name a request that holds the node.
    fn works_for(&self, pod: &Pod, label: &str, kind: &str) -> bool {
        pod.labels.get(label).is_some_and(|uid| {
            let holds = Holds::of(self.scene.node);
            let mut owners = holds.iter().flat_map(Holds::all).map(|hold| &hold.owner);
            owners.any(|owner| owner.kind == kind && owner.uid == *uid)
        })
    }

    /// No rule reaches a driver's pods, which leave on the driver's terms.
    fn rule_for(&self, pod: &Pod, ruling: &Ruling) -> Option<&'a DrainRule> {
        self.scene.brief.patience.filter(|_| !ruling.serves_storage)?.rule_for(pod)
    }

    fn fate(&self, pod: &Pod, ruled: &Ruled, is_settled: bool) -> Fate {
        let ruling = &ruled.ruling;
        let rule = self.rule_for(pod, ruling);
        if let Some(rule) = rule.filter(|rule| rule.mode == DrainMode::Skip) {
            return Fate::Stays(format!("drain rule {} skips it", rule.name));
        }
        let reprieve = self.scene.brief.patience.zip(rule).and_then(|(it, rule)| it.reprieve(rule));
        let obstacle = match &ruling.action {
            Action::Skip(why) => return Fate::Stays(why.clone()),
            _ if ruling.serves_storage && self.scene.brief.keeps_storage_pods => {
                return Fate::Stays("it serves the node's storage".into());
            }
            _ if pod.grace_ends_at.is_some() => None,
            _ if ruling.serves_storage && self.is_put_back(pod) => {
                return Fate::Stays("its storage system put it back despite the cordon".into());
            }
            Action::Hold(held) if held.before_cordon => Some(held.clone()),
            Action::Hold(held) => self.loss(pod, ruling).or_else(|| Some(held.clone())),
            Action::Proceed => self.loss(pod, ruling).or_else(|| replacement::obstacle(pod)),
        };
        let tier = Tier {
            storage: ruling.serves_storage,
            critical: pod.critical,
            order: ruling.order.unwrap_or(0),
            daemon: pod.daemon_set().is_some(),
        };
        Fate::Leaves(Departure {
            tier,
            obstacle,
            reprieve,
            is_settled,
            first_seen: ruled.first_seen,
        })
    }

    /// A vendor's operator may tend its pods as a DaemonSet does, and would answer each eviction with
    /// another pod.
    fn is_put_back(&self, pod: &Pod) -> bool {
        let holds = Holds::of(self.scene.node);
        let mut cordons = holds.iter().flat_map(Holds::all).filter(|hold| hold.cordon);
        pod.controller.is_some() && cordons.any(|hold| hold.since <= pod.created_at)
    }

    /// What evicting a pod would destroy without anyone having agreed to it.
    fn loss(&self, pod: &Pod, ruling: &Ruling) -> Option<Obstacle> {
        let before_cordon = self.scene.brief.patience.is_none_or(|patience| !patience.is_urgent);
        let refuse = |reason: &str, message: String| {
            Some(Obstacle { reason: reason.into(), message, before_cordon })
        };
        // Whoever wrote a rule for a pod has said how it is to go.
        let (settings, has_rule) =
            (self.scene.brief.settings, self.rule_for(pod, ruling).is_some());
        let is_set_aside =
            matches!(Replacement::of(pod), Replacement::Awaited | Replacement::Ready);
        let may_abandon = has_rule
            || is_set_aside
            || settings.evict_unmanaged_pods.unwrap_or(ruling.waives_unmanaged);
        let may_erase =
            has_rule || settings.delete_empty_dir_data.unwrap_or(ruling.waives_empty_dir);
        let unmanaged_fix =
            "remove it yourself, or allow it with drain.evictUnmanagedPods (--force)";
        if pod.is_finished() || ruling.serves_storage {
            None
        } else if !may_abandon && let Some((_, owner)) = pod.daemon_set() {
            refuse(
                "UnmanagedPod",
                format!("its DaemonSet {owner} no longer exists; {unmanaged_fix}"),
            )
        } else if !may_erase && !pod.empty_dirs.is_empty() {
            refuse(
                "EmptyDirData",
                format!(
                    "the data in its emptyDir {} would be lost; save it, or allow that with \
                 drain.deleteEmptyDirData (--delete-emptydir-data)",
                    text::list(&pod.empty_dirs)
                ),
            )
        } else if !may_abandon && pod.controller.is_none() {
            refuse("UnmanagedPod", format!("no controller would recreate it; {unmanaged_fix}"))
        } else {
            None
        }
    }

    /// The pods that must leave.
    pub fn departures(&self) -> impl Iterator<Item = (&'a Arc<Pod>, &Departure)> {
        self.fates.iter().filter_map(|(pod, fate)| match fate {
            Fate::Leaves(departure) => Some((*pod, departure)),
            Fate::Stays(_) => None,
        })
    }

    /// The pods that stay although they may be running, and are no part of the node itself.
    pub(crate) fn spared(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.staying().filter(|pod| pod.daemon_set().is_none() && !pod.is_mirror())
    }

    pub(super) fn staying(&self) -> impl Iterator<Item = &Arc<Pod>> {
        let stays =
            |(pod, fate): &&(&Arc<Pod>, Fate)| matches!(fate, Fate::Stays(_)) && !pod.is_finished();
        self.fates.iter().filter(stays).map(|(pod, _)| *pod)
    }

    /// The pods that keep the drain from starting.
    pub(crate) fn refusals(&self) -> Vec<Blocker> {
        (self.departures())
            .filter_map(|(pod, departure)| Some((pod, departure.obstacle.as_ref()?)))
            .filter(|(_, obstacle)| obstacle.before_cordon)
            .map(|(pod, obstacle)| pod_blocker(pod, &obstacle.reason, &obstacle.message))
            .collect()
    }

    /// Lets pods stay that were here when the node was drained, while a policy cannot rule on them.
    /// A policy skipped them then, and its outage is no news about the node.
    pub(crate) fn keep_unruled_pods(&mut self, drained_at: Timestamp, skipped: usize) {
        // Age alone does not tell: an old pod may have been bound since.
        if self.fates.len() > skipped {
            return;
        }
        for (pod, fate) in &mut self.fates {
            if let Fate::Leaves(Departure { obstacle: Some(obstacle), .. }) = fate
                && obstacle.reason == UNRULED
                && pod.created_at <= drained_at
            {
                *fate = Fate::Stays(obstacle.message.clone());
            }
        }
    }
}
