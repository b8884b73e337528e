//! A dry run: the operator's own step function, with every write left out.

use haulout_api::{
    config::Workflow,
    maintenance::{NodeMaintenance, NodeMaintenanceSpec},
    status::{Blocker, CheckStatus},
};
use haulout_core::{
    Effect, Plan, Reading, budgets,
    cluster::{Pod, Tenancy},
    drain::{self, Fate, Scene, Survey, Tier},
    maintenance::{self, Request},
    work::{Memory, Site},
};
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    Metrics,
    api::ApiError,
    observe::Direct,
    plugins::{Inventories, PluginSet},
    work::observed,
};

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
    // Whoever may not see NodeDrains still sees their slots.
    let drains = direct.drains().await.unwrap_or_default();
    let (fleet, tenancy, slots) =
        tokio::try_join!(direct.fleet(&drains), direct.tenancy(&spec.node_name), direct.slots())?;
    let Some(node) = fleet.nodes.get(&spec.node_name) else { return Ok(None) };
    let sites = [Site { node: node.clone(), tenancy }];
    // With no creation time, the request is last in the queue.
    let mut request =
        Request { is_protected: true, ..Request::of(&NodeMaintenance::new("", spec)) };
    let (mut memory, metrics) = (Memory::default(), Metrics::default());
    // The clock stands still, so that no answer grows old and each plugin is asked once.
    let (workflow, now) = (Workflow::NodeMaintenance, Timestamp::now());
    loop {
        let slots = slots.as_ref();
        let seen = observed(Reading::Fleet, &sites, slots, &fleet, plugins, &memory);
        let step = maintenance::step(&request, seen, now);
        request.status = step.status;
        match step.plan.effects.into_iter().next() {
            Some(Effect::Review(review)) => {
                let answers = plugins.review(workflow, &review, false, &metrics).await;
                memory.of_mut(&node.name).rulings.finished(&review, &answers, now);
            }
            Some(Effect::Check(question)) => {
                memory.checked(
                    plugins.check(workflow, question, &Inventories::default(), &metrics).await.0,
                );
            }
            _ => {
                let status = request.status.unwrap_or_default();
                let mut forecast = Forecast {
                    node: node.name.clone(),
                    checks: status.preflight.map(|preflight| preflight.checks).unwrap_or_default(),
                    budgets: budgets::covering(&seen.config.budgets, node),
                    pods: Vec::new(),
                    blockers: status.blockers,
                };
                let settings = request.drain.or(&seen.config.drain);
                let scene = Scene::of(&sites[0], seen, &settings, &request.reason);
                if let Some(survey) =
                    Survey::take(scene, &memory.of(&node.name).rulings, &mut Plan::default(), now)
                {
                    forecast.add_pods(&survey, &sites[0].tenancy);
                }
                return Ok(Some(forecast));
            }
        }
    }
}

impl Forecast {
    fn add_pods(&mut self, survey: &Survey, tenancy: &Tenancy) {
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
            let blocker = drain::forecast(pod, departure, tenancy);
            self.pods.push(match &blocker {
                Some(blocker) => row(pod, "blocked", tier, blocker.reason.clone()),
                None => row(pod, "evict", tier, String::new()),
            });
            let new =
                blocker.filter(|new| !self.blockers.iter().any(|known| known.is_same_wait(new)));
            self.blockers.extend(new);
        }
        self.pods.sort_by_key(|pod| pod.tier.unwrap_or(usize::MAX));
    }
}
