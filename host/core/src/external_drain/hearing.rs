//! The annotation policies' say on one eviction from a node that has its slot.

use haulout_api::{config::Config, drain::DrainSettings, maintenance::NodeMaintenanceStatus};
use jiff::Timestamp;

use super::{gate::objection, reason, settings};
use crate::{
    Plan,
    cluster::Pod,
    drain::{Brief, Review, Ruling, Rulings, Scene, Survey},
    plugin::Answer,
    slots::Ledger,
    work::Site,
};

/// The caller puts its [`review`](Self::review) to the policies, and then asks for an
/// [`objection`](Self::objection).
#[derive(Debug)]
pub struct Hearing<'a> {
    site: &'a Site,
    ledger: Option<&'a Ledger>,
    plugins: u64,
    settings: DrainSettings,
    reason: String,
    rulings: Rulings,
    now: Timestamp,
}

impl<'a> Hearing<'a> {
    /// `plugins` is the revision of the set that has this `config`.
    pub fn new(
        site: &'a Site,
        ledger: Option<&'a Ledger>,
        (config, plugins): (&Config, u64),
        evictor: &str,
        now: Timestamp,
    ) -> Self {
        let (settings, reason, rulings) = (settings(config), reason(evictor), Rulings::default());
        Self { site, ledger, plugins, settings, reason, rulings, now }
    }

    /// What to ask the policies, unless no pod would leave.
    pub fn review(&self) -> Option<Review> {
        Survey::first_review(self.scene(), self.now)
    }

    /// Notes what they have said.
    pub fn answered(&mut self, review: &Review, answers: &[Answer<Vec<Ruling>>]) {
        self.rulings.finished(review, answers, self.now);
    }

    /// Why a pod must stay for now. For one that [serves storage](super::serves_storage), `storage`
    /// is the [status](super::storage_status) that the API server itself has shown.
    pub fn objection(&self, pod: &Pod, storage: Option<&NodeMaintenanceStatus>) -> Option<String> {
        match Survey::take(self.scene(), &self.rulings, &mut Plan::default(), self.now) {
            Some(survey) => objection(pod, &survey, storage).map(|it| it.to_string()),
            None => Some("the annotation policies have yet to answer".into()),
        }
    }

    fn scene(&self) -> Scene<'_> {
        let Self { site: Site { node, tenancy }, ledger, plugins, .. } = *self;
        let brief = Brief { keeps_finished_pods: true, ..Brief::new(&self.settings, &self.reason) };
        Scene { node, tenancy, ledger, plugins, brief }
    }
}
