//! The metrics of other tools' drains, and of rolls.

use haulout_api::{maintenance::Phase, roll};
use kube::ResourceExt;
use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

use super::{Label, by_phase, saturated, standing};
use crate::observe::Caches;

pub(super) fn register_external_drains(all: &mut Registry, caches: &Caches) {
    let filed = caches.external_drains.all();
    let drains = || filed.iter().flat_map(|it| &it.0);
    let phases = drains().map(|it| it.status.as_ref().map_or(Phase::Pending, |it| it.phase));
    let all_phases = [Phase::Pending, Phase::Draining, Phase::Drained, Phase::Restoring];
    all.register("external_drains", "ExternalDrains by phase", by_phase(&all_phases, phases));
    let states = Family::<[Label; 3], Gauge>::default();
    for drain in drains() {
        let [phase, reason] = standing(drain.status.as_ref());
        states.get_or_create(&[("node", drain.name_any()), phase, reason]).set(1);
    }
    all.register("external_drain_state", "Where each ExternalDrain stands", states);
}

pub(super) fn register_rolls(all: &mut Registry, caches: &Caches) {
    let (rolls, nodes): (Family<[Label; 2], Gauge>, Family<[Label; 2], Gauge>) = Default::default();
    let mut phases = Vec::new();
    for roll in caches.rolls.all().iter().flat_map(|it| &it.0) {
        let (request, status) =
            (("request", roll.name_any()), roll.status.clone().unwrap_or_default());
        phases.push(status.phase);
        rolls.get_or_create(&[request.clone(), ("phase", status.phase.to_string())]).set(1);
        let failed = saturated(status.nodes.iter().filter(|node| node.has_failed).count());
        let [total, done, skipped] = [status.total, status.done, status.skipped].map(i64::from);
        let remaining = (total - done - skipped - failed).max(0);
        for (state, count) in
            [("done", done), ("skipped", skipped), ("failed", failed), ("remaining", remaining)]
        {
            nodes.get_or_create(&[request.clone(), ("state", state.into())]).set(count);
        }
    }
    let phases = by_phase(&roll::Phase::ALL, phases.into_iter());
    all.register("node_rolls", "NodeRolls by phase", phases);
    all.register("node_roll_state", "Where each NodeRoll stands", rolls);
    all.register("node_roll_nodes", "Each NodeRoll's nodes, by state", nodes);
}
