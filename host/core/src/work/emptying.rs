//! Evicting a held node's pods, and waiting for their volumes.

use std::time::Duration;

use haulout_api::status::Blocker;
use jiff::Timestamp;

use super::{NodeMemory, Site, Turn, Unsure};
use crate::{
    Effect, Reading,
    drain::{Scene, Survey},
    effect::after,
};

const SCHEDULER_LAG: Duration = Duration::from_millis(500);
/// How long evictions go on before the API server itself is asked whether the node is still held.
const HOLD_TRUSTED_FOR: Duration = Duration::from_secs(1);

impl<'a> Turn<'a> {
    pub fn memory_of(&self, site: &Site) -> &'a NodeMemory {
        self.seen.memory.of(&site.node.name)
    }

    /// Gives each pod its fate. Returns `None` until the policies have ruled on them all.
    pub fn survey(&mut self, site: &'a Site) -> Option<Survey<'a>> {
        Survey::take(self.scene(site), &self.memory_of(site).rulings, &mut self.plan, self.now)
    }

    pub fn scene(&self, site: &'a Site) -> Scene<'a> {
        Scene::of(site, self.seen, self.brief)
    }

    /// Evicts the pods whose turn it is, and says what is still on the node.
    pub fn evict(&mut self, site: &Site, survey: &Survey) -> Vec<Blocker> {
        // A volume can be detached only while the storage pods still serve it.
        let volumes = survey.lingering_volumes();
        if !volumes.is_empty() {
            return volumes;
        }
        let blockers = self.memory_of(site).evictions.advance(survey, &mut self.plan, self.now);
        self.replace(site, survey, blockers)
    }

    /// Starts the replacements that these blockers wait for, and returns them.
    pub fn replace(
        &mut self,
        site: &Site,
        survey: &Survey,
        mut blockers: Vec<Blocker>,
    ) -> Vec<Blocker> {
        self.memory_of(site).evictions.replace(survey, &mut blockers, &mut self.plan, self.now);
        blockers
    }

    /// A cache may hide an uncordon, a release, or another node under the same name.
    pub fn confirm_removals(&self) -> Result<(), Unsure> {
        let confirmed_at = self.seen.memory.confirmed_at;
        let is_trusted = confirmed_at.is_some_and(|at| self.now < after(at, HOLD_TRUSTED_FOR));
        let least = if is_trusted { Reading::Cached } else { Reading::Records };
        self.plan.effects.iter().try_for_each(|effect| match effect {
            Effect::Remove(removal) => self.confirm(removal.needs.max(least)),
            _ => Ok(()),
        })
    }

    /// The scheduler learns of a cordon through its own cache, and binds pods until it does.
    pub fn scheduler_has_seen(&mut self, cordoned_at: Option<Timestamp>) -> bool {
        cordoned_at.is_none_or(|at| self.is_due(after(at, SCHEDULER_LAG)))
    }
}
