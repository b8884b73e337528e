//! A dry run: the operator's own step function, with every write left out.

mod external;
mod migration;
mod rebuild;
mod rehearsal;

pub(crate) use external::external_drain;
use haulout_api::{
    config::Workflow,
    maintenance::{NodeMaintenance, NodeMaintenanceSpec},
    status::{Blocker, CheckStatus},
};
use haulout_core::{
    Effect, Plan, budgets,
    cluster::{Node, Pod},
    drain::{self, Brief, Fate, Scene, Survey, Tier},
    maintenance::{self, Request},
    outlook::{self, Outlook, Terms},
    storage, text,
};
pub use migration::{MigrationForecast, migration};
pub use rebuild::{Rebuild, RebuildTerms, Target, VolumeAction, VolumeForecast, rebuild};
use rehearsal::Rehearsal;
use serde::Serialize;

use crate::{api::ApiError, observe::Direct, plugins::PluginSet};

/// What a drain would do now.
#[derive(Debug, Serialize)]
pub struct Forecast {
    /// The node.
    pub node: String,
    /// The preflight checks' answers.
    pub checks: Vec<CheckStatus>,
    /// The budgets in which it would take a slot.
    pub budgets: Vec<String>,
    /// Its pods: those that leave, in order, and then those that stay.
    pub pods: Vec<PodForecast>,
    /// What a NodeMaintenance would do to its storage, for each backend that rests on it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub storage: Vec<Outlook>,
    /// What would become of its storage, if it is to be rebuilt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebuild: Option<Rebuild>,
    /// What would hold it up. Nothing, if it is clear.
    pub blockers: Vec<Blocker>,
}

/// What a drain would do with one pod.
#[derive(Debug, Serialize)]
pub struct PodForecast {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// `evict`, `blocked` or `skip`.
    pub action: &'static str,
    /// The round in which it leaves, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<usize>,
    /// Why it is skipped or blocked.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub why: String,
}

/// Works out what a request would meet if it were made now. `None` if there is no such node.
pub async fn forecast(
    direct: &Direct,
    plugins: &PluginSet,
    spec: NodeMaintenanceSpec,
) -> Result<Option<Forecast>, ApiError> {
    Ok(forecasts(direct, plugins, vec![spec]).await?.pop())
}

/// The same for several, each by itself. Those for which there is no node are left out.
pub async fn forecasts(
    direct: &Direct,
    plugins: &PluginSet,
    specs: Vec<NodeMaintenanceSpec>,
) -> Result<Vec<Forecast>, ApiError> {
    let (first, mut all) =
        (Rehearsal::new(direct, plugins, Workflow::NodeMaintenance).await?, Vec::new());
    for spec in specs {
        all.extend(rehearse(direct, first.afresh(), spec).await?);
    }
    Ok(all)
}

async fn rehearse(
    direct: &Direct,
    mut rehearsal: Rehearsal<'_>,
    spec: NodeMaintenanceSpec,
) -> Result<Option<Forecast>, ApiError> {
    let plugins = rehearsal.plugins;
    let Some(node) = rehearsal.visit(direct, &spec.node_name).await? else { return Ok(None) };
    if spec.evacuate {
        rehearsal.claims = direct.claims().await?;
    }
    // With no creation time, the request is last in the queue.
    let mut request =
        Request { is_protected: true, ..Request::of(&NodeMaintenance::new("", spec)) };
    let plan = loop {
        let step = maintenance::step(&request, rehearsal.seen(), rehearsal.now);
        request.status = step.status;
        if !rehearsal.answer(&step.plan).await {
            break step.plan;
        }
    };
    let (status, mut forecast) = (request.status.unwrap_or_default(), Forecast::of(&node, plugins));
    forecast.checks = status.preflight.map(|preflight| preflight.checks).unwrap_or_default();
    forecast.blockers = status.blockers;
    forecast.take_slot(&plan, &node);
    let (seen, settings) = (rehearsal.seen(), request.drain.or(&plugins.config().drain));
    let (site, reason, evacuates) = (&rehearsal.sites[0], &request.reason, request.evacuate);
    let scene = Scene::of(site, seen, Brief { evacuates, ..Brief::new(&settings, reason) });
    let evicts_storage = forecast.add_pods(scene, &rehearsal);
    let takes_storage_down = evicts_storage || settings.pod_selector.is_none();
    let terms = Terms { reason, evacuates, takes_storage_down };
    forecast.storage = loop {
        let (site, seen) = (&rehearsal.sites[0], rehearsal.seen());
        let (storage, plan) = outlook::of(site, &request.owner, terms, seen, rehearsal.now);
        if !rehearsal.answer(&plan).await {
            break storage;
        }
    };
    Ok(Some(forecast))
}

/// For a step that neither went ahead nor said why not. That must not pass for clear.
fn undecided(backend: &str) -> Blocker {
    text::blocker("Backend", backend, "Undecided", "it changed while it was being read; try again")
}

impl Forecast {
    fn of(node: &Node, plugins: &PluginSet) -> Self {
        let (checks, pods, storage, rebuild, blockers) = Default::default();
        let budgets = budgets::covering(&plugins.config().budgets, node);
        Self { node: node.name.clone(), checks, budgets, pods, storage, rebuild, blockers }
    }

    /// Notes the backends' budgets in which a plan takes a slot. Returns whether it takes one.
    fn take_slot(&mut self, plan: &Plan, node: &Node) -> bool {
        let slot = plan.effects.iter().find_map(|effect| match effect {
            Effect::WriteSlots(ledger) => ledger.slots.iter().find(|slot| slot.uid == node.uid),
            _ => None,
        });
        let budgets = slot.iter().flat_map(|slot| &slot.budgets);
        self.budgets.extend(budgets.filter(|name| storage::backend_of(name).is_some()).cloned());
        slot.is_some()
    }

    /// Returns whether a storage pod is among those that leave.
    fn add_pods(&mut self, scene: Scene, rehearsal: &Rehearsal) -> bool {
        let rulings = &rehearsal.seen().memory.of(&scene.node.name).rulings;
        let Some(survey) = Survey::take(scene, rulings, &mut Plan::default(), rehearsal.now) else {
            return false;
        };
        let mut tiers: Vec<Tier> =
            survey.departures().map(|(_, departure)| departure.tier).collect();
        tiers.sort();
        tiers.dedup();
        let row = |pod: &Pod, action, tier, why| PodForecast {
            namespace: pod.namespace.clone(),
            name: pod.name.clone(),
            action,
            tier,
            why,
        };
        for (pod, fate) in &survey.fates {
            let departure = match fate {
                Fate::Stays(why) => {
                    self.pods.push(row(pod, "skip", None, why.clone()));
                    continue;
                }
                Fate::Leaves(departure) => departure,
            };
            let tier = Some(tiers.partition_point(|tier| *tier <= departure.tier));
            let blocker = drain::forecast(pod, departure, scene.tenancy);
            self.pods.push(match &blocker {
                Some(blocker) => row(pod, "blocked", tier, blocker.reason.clone()),
                None => row(pod, "evict", tier, String::new()),
            });
            let new =
                blocker.filter(|new| !self.blockers.iter().any(|known| known.is_same_wait(new)));
            self.blockers.extend(new);
        }
        self.pods.sort_by_key(|pod| pod.tier.unwrap_or(usize::MAX));
        tiers.iter().any(|tier| tier.storage)
    }
}
