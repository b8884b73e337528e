//! Taking applications, and then data, off a NodeDrain's sources.

use std::collections::BTreeSet;

use haulout_api::node_drain::{Reason, Source, Stage, UndoCause};

use super::{
    admission::strand,
    pursuit::subject,
    rebuilding::REPLICA_REMAINS,
    step::{Outcome, Work, setback},
};
use crate::{
    Reading,
    drain::{Survey, pod_blocker},
    preflight::whole_micros,
    storage::{Ability, Evacuation, Inventory, Order, State, Volume, Wish},
    text,
};

impl Work<'_> {
    /// Pods leave through the Eviction API first: a backend may detach by deleting them.
    pub(super) fn detach(&mut self) -> Outcome {
        let (mut surveys, mut is_clear) = (Vec::new(), true);
        for site in self.sites() {
            let Some(survey) = self.turn.survey(site) else {
                is_clear = false;
                continue;
            };
            let blockers = self.turn.evict(site, &survey);
            is_clear &=
                survey.is_settled && blockers.is_empty() && survey.departures().count() == 0;
            if !blockers.is_empty() {
                self.wait_for(blockers);
            }
            surveys.push(survey);
        }
        self.turn.confirm_removals()?;
        let cordoned_at = self.checkpoint.cordoned_at.as_ref().map(|at| at.0);
        if !is_clear || !self.turn.scheduler_has_seen(cordoned_at) {
            return Ok(false);
        }
        let is_unused = |work: &mut Self, _: &Source| {
            let Some(inventory) = work.fresh_inventory()? else { return Ok(false) };
            work.turn.confirm(Reading::Everything)?;
            Ok(!work.awaits_staying_pods(&surveys, inventory))
        };
        if !self.can(Ability::Attachments) {
            return is_unused(self, &Source::default());
        }
        self.pursue_each(|source| Some(Order::Detach(subject(source))), is_unused)
    }

    /// Waits for any pod that the drain leaves in place although it uses one of the backend's volumes.
    fn awaits_staying_pods(&mut self, surveys: &[Survey], inventory: &Inventory) -> bool {
        let used = surveys.iter().flat_map(Survey::staying_volumes).filter_map(|(pod, name)| {
            let is_it = |it: &&Volume| it.persistent_volume.as_ref().unwrap_or(&it.name) == name;
            let message = format!(
                "the drain leaves it in place, but it uses volume {}, which must be detached; \
                 remove it from the node",
                inventory.volumes.iter().find(is_it)?.label()
            );
            Some(pod_blocker(pod, "UsesVolume", &message))
        });
        let blockers: Vec<_> = used.collect();
        let must_wait = !blockers.is_empty();
        self.wait_for(blockers);
        must_wait
    }

    pub(super) fn lower(&mut self) -> Outcome {
        let sources = self.source_ids();
        let Some(volumes) = self.status.repl3_volume_ids.clone() else {
            // Stored before any is lowered, and never again: a second look would miss those.
            if let Some(inventory) = self.fresh_inventory()? {
                let volumes = self.exodus(inventory, &sources).third_replicas();
                self.status.repl3_volume_ids = Some(volumes.map(|it| it.id.clone()).collect());
            }
            return Ok(false);
        };
        let order = |source: &Source| {
            (source.stores_data && !volumes.is_empty())
                .then(|| Order::Lower(subject(source), volumes.clone()))
        };
        self.pursue_each(order, |work, _| {
            let Some(inventory) = work.fresh_inventory()? else { return Ok(false) };
            work.count_progress(inventory);
            let ids: BTreeSet<&String> = volumes.iter().collect();
            let mut listed =
                work.exodus(inventory, &sources).volumes().filter(|it| ids.contains(&it.id));
            let has_no_other = |volume: &&Volume| {
                !volume.replicas.iter().any(|it| it.healthy && !sources.contains(&it.member))
            };
            match listed.find(has_no_other) {
                Some(volume) => setback(
                    "DataAtRisk",
                    format!(
                        "volume {} has no healthy replica on another node; repair it",
                        volume.label()
                    ),
                ),
                None => Ok(true),
            }
        })
    }

    /// The order that moves a source's data.
    pub(super) fn evacuation(&self, source: &Source, wish: Wish) -> Order {
        let others = self.source_ids().into_iter().filter(|id| *id != source.member);
        let backend = self.turn.seen.memory.storage.reading(&self.status.extension.backend);
        let inventories = backend.into_iter().flat_map(|it| &it.outcome);
        let departing = inventories.flat_map(|it| self.turn.leaving_too(it, &source.node));
        let mut avoid: Vec<String> = others.chain(departing).collect();
        avoid.sort();
        avoid.dedup();
        let terms = Evacuation {
            wish,
            targets: self.request.spec.target_nodes.clone(),
            avoid,
            delete_snapshots: self.request.deletes_snapshots,
            ..Evacuation::default()
        };
        Order::Evacuate(subject(source), terms)
    }

    /// One source at a time, so that two jobs never count on the same room.
    pub(super) fn evacuate(&mut self) -> Outcome {
        if self.checkpoint.reviving {
            return self.revive();
        }
        if self.status.job_id.is_empty() {
            self.status.job_id = self.task();
        }
        let close = |source: &Source| source.stores_data.then(|| Order::Close(subject(source)));
        if self.can(Ability::Placement) && !self.pursue_each(close, |_, _| Ok(true))? {
            return Ok(false);
        }
        let wish = if self.request.is_paused { Wish::Pause } else { Wish::Run };
        let ids = self.source_ids();
        for source in self.sources.clone().iter().filter(|source| source.stores_data) {
            let state = self.pursue(self.evacuation(source, wish), |work| {
                let Some(inventory) = work.fresh_inventory()? else { return Ok(false) };
                work.count_progress(inventory);
                let impasse = work.exodus(inventory, &ids).impasse(false);
                impasse.filter(|_| wish == Wish::Run).map_or(Ok(true), strand)
            })?;
            match state {
                Some(State::Done) => continue,
                Some(State::Cancelled) => self.begin_undoing(UndoCause::Cancelled),
                Some(state) => self.follow_job(state),
                None => {}
            }
            return Ok(false);
        }
        let Some(inventory) = self.fresh_inventory()? else { return Ok(false) };
        self.count_progress(inventory);
        match self.remnants(inventory) {
            Some(message) => self.rewind(Stage::PoolDrainComplete, REPLICA_REMAINS, &message),
            None => Ok(true),
        }
    }

    fn follow_job(&mut self, job: State) {
        let (stage, is_paused) = (Stage::PoolDrainComplete, job == State::Paused);
        if !is_paused && self.status.condition(stage).is_some_and(|it| it.reason == Reason::Paused)
        {
            self.checkpoint.resumed_at = Some(whole_micros(self.turn.now));
        }
        self.mark(stage, if is_paused { Reason::Paused } else { Reason::InProgress }, None);
        self.job.get_or_insert(Some(job));
    }

    /// Names the volumes that have a replica on a source, if any do.
    pub(super) fn remnants(&self, inventory: &Inventory) -> Option<String> {
        self.sources.iter().find_map(|source| {
            let mut volumes = inventory.volumes_on(&source.member).map(Volume::label).peekable();
            volumes.peek()?;
            Some(format!("node {} still has a replica of {}", source.node, text::list(volumes)))
        })
    }
}
