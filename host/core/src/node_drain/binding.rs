//! Finding a NodeDrain's backend and nodes, and refusing a request that can never work.

use std::{collections::BTreeSet, time::Duration};

use haulout_api::{
    node_drain::{STORE_MIGRATION, Source},
    status::Blocker,
};

use super::{
    KIND,
    step::{Outcome, Work, refusal, setback},
};
use crate::{
    Reading,
    plugin::Silence,
    storage::{self, Ability, Backend, Inventory, Member},
    text,
    work::{Site, backend_blocker},
};

/// How often a backend that cannot be read is tried again.
const RETRY: Duration = Duration::from_secs(1);

impl<'a> Work<'a> {
    /// A source's node, unless it is gone or another has its name.
    pub(super) fn site(&self, source: &Source) -> Option<&'a Site> {
        self.turn.seen.site(&source.node).filter(|site| site.node.uid == source.node_uid)
    }

    /// The sources' nodes, each once.
    pub(super) fn sites(&self) -> Vec<&'a Site> {
        let is_ours = |site: &&Site| self.sources.iter().any(|it| it.node_uid == site.node.uid);
        self.turn.seen.sites.iter().filter(is_ours).collect()
    }

    pub(super) fn source_ids(&self) -> Vec<String> {
        self.sources.iter().map(|source| source.member.clone()).collect()
    }

    /// Refuses what is wrong with the spec whatever the backend says.
    pub(super) fn vet_spec(&self) -> Outcome<()> {
        let spec = self.request.spec;
        if spec.type_ != STORE_MIGRATION {
            let written = text::clip(&spec.type_, 64);
            return refusal(
                "UnknownType",
                format!("spec.type is {written:?}; use {STORE_MIGRATION}"),
            );
        }
        if spec.source_nodes.is_empty() {
            let message = "spec.sourceNodes is empty; give the backend's id of a node".into();
            return refusal("NoSourceNodes", message);
        }
        if let Some(id) = spec.target_nodes.iter().find(|id| spec.source_nodes.contains(id)) {
            let message = format!("{id:?} is both a source and a target; remove it from one list");
            return refusal("TargetIsSource", message);
        }
        let earlier = self.others.iter().filter(|other| {
            other.filing.owner != self.request.filing.owner
                && other.is_pending()
                && other.filing.arrival < self.request.filing.arrival
        });
        for other in earlier {
            if let Some(id) =
                other.spec.source_nodes.iter().find(|id| spec.source_nodes.contains(id))
            {
                return duplicate(id, &other.filing.owner.name);
            }
        }
        Ok(())
    }

    /// The backend that has the first source, and its latest inventory. `None` while not known.
    pub(super) fn find_backend(&mut self) -> Outcome<Option<(&'a Backend, &'a Inventory)>> {
        let (seen, first) = (self.turn.seen, &self.request.spec.source_nodes[0]);
        let (mut unread, mut is_reading) = (Vec::<Blocker>::new(), false);
        for backend in seen.backends {
            let why = match (
                &backend.driver,
                seen.memory.storage.reading(&backend.name).map(storage::Reading::trusted),
            ) {
                (Err(Silence::Loading), _) => ("BackendLoading", Silence::Loading.to_string()),
                (Err(Silence::Error(why)), _) => ("BackendBroken", why.clone()),
                (_, Some(Ok(inventory))) if inventory.member(first).is_some() => {
                    return Ok(Some((backend, inventory)));
                }
                (_, None | Some(Ok(_))) => {
                    is_reading |= self.turn.fresh_reading(&backend.name, None).is_none();
                    continue;
                }
                (_, Some(Err(failure))) => {
                    self.turn.poll(&backend.name, RETRY);
                    (failure.kind.reason(), failure.message)
                }
            };
            unread.push(backend_blocker(&backend.name, why.0, &why.1));
        }
        if seen.backends.is_empty() {
            let message = "the configuration in force has no entry under `backends`; add the \
                           storage system, or see its Events for why an edit was refused";
            unread.push(text::blocker("ConfigMap", "haulout", "BackendMissing", message));
        }
        if !unread.is_empty() {
            self.start_timer();
            self.wait_for(unread);
        } else if !is_reading {
            let inventories =
                seen.backends.iter().filter_map(|it| seen.memory.storage.reading(&it.name));
            return unknown("sourceNodes", first, inventories.filter_map(|it| it.trusted().ok()));
        }
        Ok(None)
    }

    /// Binds the drain to its sources as they are now. Returns whether their nodes are in view.
    pub(super) fn bind(&mut self, backend: &Backend, inventory: &Inventory) -> Outcome {
        let (spec, fleet) = (self.request.spec, self.turn.seen.fleet);
        if !backend.manage {
            let message = format!("backend {} has `manage: false`; set that to true", backend.name);
            return setback("BackendUnmanaged", message);
        }
        if let Some(id) = spec.target_nodes.iter().find(|id| inventory.member(id).is_none()) {
            return unknown("targetNodes", id, [inventory]);
        }
        let mut sources = Vec::new();
        for id in spec.source_nodes.iter().collect::<BTreeSet<_>>() {
            let Some(member) = inventory.member(id) else {
                return unknown("sourceNodes", id, [inventory]);
            };
            let Some(node) = member.node.as_ref().and_then(|name| fleet.nodes.get(name)) else {
                self.turn.confirm(Reading::Fleet)?;
                let message =
                    format!("{id} is on no Kubernetes node that exists ({})", member.label());
                return setback("NodeNotFound", message);
            };
            if !backend.covers(node) {
                let message = format!(
                    "node {} is outside the nodeSelector of backend {}; widen it",
                    node.name, backend.name
                );
                return setback("NodeNotSelected", message);
            }
            self.vet_member(member, inventory)?;
            let known = self.sources.iter().find(|source| source.member == *id);
            let site = self.turn.seen.site(&node.name);
            sources.push(Source {
                member: id.clone(),
                node: node.name.clone(),
                node_uid: known.map_or(&node.uid, |source| &source.node_uid).clone(),
                stores_data: inventory.stores(member),
                cloud_drives: member.cloud_drives,
                has_storage_pod: site.is_some_and(|it| it.storage_pods(backend).next().is_some()),
                ..Source::default()
            });
        }
        let was_bound = sources.iter().all(|new| self.request.nodes().contains(&new.node));
        (self.status.extension.backend, self.sources) = (backend.name.clone(), sources);
        if let Some(lost) = self.sources.iter().find(|it| was_bound && self.site(it).is_none()) {
            self.turn.confirm(Reading::Records)?;
            return setback("NodeDeleted", format!("node {} was deleted or replaced", lost.node));
        }
        Ok(was_bound)
    }

    fn vet_member(&self, member: &Member, inventory: &Inventory) -> Outcome<()> {
        let (spec, node) = (self.request.spec, member.label());
        if spec.is_storageless_node && inventory.stores(member) {
            let message = format!("node {node} stores data; remove spec.isStoragelessNode");
            return refusal("NotStorageless", message);
        }
        match inventory.members_on(node).find(|other| !spec.source_nodes.contains(&other.id)) {
            Some(Member { id, .. }) => refusal(
                "NodeShared",
                format!(
                    "node {node} also runs {id}, which a wipe would destroy; add it as a source"
                ),
            ),
            None => Ok(()),
        }
    }

    /// Refuses a driver that could not see the drain through.
    pub(super) fn vet_driver(&self, backend: &Backend) -> Outcome<()> {
        let needs = [
            (Ability::Power, true),
            (Ability::Membership, true),
            (Ability::Rebuild, true),
            (Ability::Evacuation, self.sources.iter().any(|source| source.stores_data)),
            (Ability::Replication, self.checkpoint.lowers_replication),
        ];
        let lacking =
            needs.into_iter().filter(|(ability, is_needed)| *is_needed && !self.can(*ability));
        let lacking: Vec<String> = lacking.map(|(ability, _)| ability.to_string()).collect();
        if lacking.is_empty() {
            return Ok(());
        }
        let (name, lacking) = (&backend.name, lacking.join(", "));
        refusal(
            "DriverLacksInterface",
            format!("the driver of backend {name} does not export {lacking}"),
        )
    }

    /// Refuses a node that another NodeDrain has. Returns the other work that has one: it may have
    /// said that the machine can be switched off.
    pub(super) fn rivals(&self) -> Outcome<Vec<Blocker>> {
        let mut blockers = Vec::new();
        for Site { node, .. } in self.sites() {
            for rival in self.turn.rivals(node) {
                if rival.kind == KIND {
                    self.turn.confirm(Reading::Records)?;
                    return duplicate(&node.name, &rival.name);
                }
                let message = format!("it has node {} out of service; let it end first", node.name);
                blockers.push(text::blocker(&rival.kind, &rival.name, "NodeHeld", &message));
            }
        }
        Ok(blockers)
    }
}

fn duplicate<T>(node: &str, other: &str) -> Outcome<T> {
    refusal("DuplicateDrain", format!("NodeDrain {other} has node {node} already; delete this one"))
}

fn unknown<'a, T>(
    field: &str,
    id: &str,
    inventories: impl IntoIterator<Item = &'a Inventory>,
) -> Outcome<T> {
    let advice = match inventories.into_iter().find_map(|it| it.members_on(id).next().cloned()) {
        Some(member) => format!("that is a Kubernetes name, and its id is {}", member.id),
        None => "give the backend's own id, which changes when a node is rebuilt".into(),
    };
    let id = text::clip(id, 128);
    refusal("UnknownNode", format!("spec.{field}: the backend has no node {id:?}; {advice}"))
}
