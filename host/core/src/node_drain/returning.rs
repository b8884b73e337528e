//! Bringing a NodeDrain's sources back into service.

use haulout_api::{node_drain::Source, status::Blocker};

use super::{
    pursuit::{subject, successor},
    step::{Outcome, Work},
};
use crate::{
    storage::{Ability, Backend, Inventory, Member, Order},
    text,
    work::{RECOVERING, backend_blocker},
};

fn recovering(backend: &Backend, message: &str) -> Blocker {
    backend_blocker(&backend.name, RECOVERING, message)
}

impl Work<'_> {
    pub(super) fn provision(&mut self) -> Outcome {
        if !self.pursue_each(|source| Some(Order::Provision(subject(source))), |_, _| Ok(true))? {
            return Ok(false);
        }
        self.await_members(Self::missing_member)
    }

    pub(super) fn await_storage(&mut self) -> Outcome {
        self.await_members(Self::absence)
    }

    /// Waits as [`Self::await_inventory`] does, and then notes what each source has come back as.
    fn await_members(
        &mut self,
        obstacle: impl FnOnce(&Self, &Backend, &Inventory) -> Option<Blocker>,
    ) -> Outcome {
        let Some(inventory) = self.await_inventory(obstacle)? else { return Ok(false) };
        for source in &mut self.sources {
            let member = inventory.members_on(&source.node).next().cloned().unwrap_or_default();
            source.format = member.format.map(|format| text::clip(&format, 63));
            source.new_member = Some(member.id);
        }
        Ok(true)
    }

    fn missing_member(&self, backend: &Backend, inventory: &Inventory) -> Option<Blocker> {
        self.sources.iter().find_map(|Source { node, stores_data, .. }| {
            let members: Vec<&Member> = inventory.members_on(node).collect();
            let lack = match members.iter().any(|member| member.has_capacity()) {
                _ if members.is_empty() => "has yet to rejoin it",
                false if *stores_data => "has rejoined it, but has no storage yet",
                _ => return None,
            };
            Some(recovering(backend, &format!("node {node} {lack}")))
        })
    }

    /// Why a source's storage is not back. The backend and Kubernetes must both say that it is.
    fn absence(&self, backend: &Backend, inventory: &Inventory) -> Option<Blocker> {
        let is_rebuilt = self.checkpoint.undo.is_none();
        is_rebuilt.then(|| self.missing_member(backend, inventory)).flatten().or_else(|| {
            self.sources.iter().find_map(|source| {
                self.site(source)?.storage_absence(backend, inventory, source.has_storage_pod)
            })
        })
    }

    pub(super) fn await_voters(&mut self) -> Outcome {
        let wanted = self.checkpoint.voters.unwrap_or(0) as usize;
        let obstacle = |_: &Self, backend: &Backend, inventory: &Inventory| {
            let message = match inventory.voters.iter().find(|voter| !voter.healthy) {
                Some(voter) => {
                    let name =
                        inventory.member(&voter.member).map_or(&*voter.member, Member::label);
                    format!("{name} is not healthy in its metadata store")
                }
                None if inventory.voters.len() < wanted => {
                    format!("its metadata store has yet to regain all {wanted} members")
                }
                None => return None,
            };
            Some(recovering(backend, &message))
        };
        Ok(self.await_inventory(obstacle)?.is_some())
    }

    pub(super) fn raise(&mut self) -> Outcome {
        let volumes = self.status.repl3_volume_ids.clone().unwrap_or_default();
        let order = |source: &Source| {
            (source.stores_data && !volumes.is_empty())
                .then(|| Order::Raise(successor(source), volumes.clone(), 3))
        };
        self.pursue_each(order, |_, _| Ok(true))
    }

    /// Lets replicas and attachments onto the sources again. A backend may remember a node's old ban.
    pub(super) fn reopen(&mut self) -> Outcome {
        let (places, attaches) = (self.can(Ability::Placement), self.can(Ability::Attachments));
        let open = |it: &Source| (places && it.stores_data).then(|| Order::Open(successor(it)));
        let allow = |it: &Source| attaches.then(|| Order::AllowAttachments(successor(it)));
        Ok(self.pursue_each(open, |_, _| Ok(true))? && self.pursue_each(allow, |_, _| Ok(true))?)
    }

    /// The slots are kept until the storage is healthy and the backend has settled.
    pub(super) fn await_calm(&mut self) -> Outcome {
        let obstacle = |work: &Self, backend: &Backend, inventory: &Inventory| {
            let stores_data = work.sources.iter().any(|source| source.stores_data);
            let unrest = || work.turn.unrest(backend, inventory).filter(|_| stores_data);
            work.absence(backend, inventory).or_else(unrest)
        };
        Ok(self.await_inventory(obstacle)?.is_some())
    }
}
