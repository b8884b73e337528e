//! Volumes follow the pods that mount them.

use std::collections::BTreeMap;

use super::{Cluster, Effect, MemberRef, Volume};

/// A pod that mounts a volume.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::portworx) struct Consumer {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub machine: usize,
}

#[derive(Clone, PartialEq, Eq)]
pub(in crate::portworx) struct Attachment {
    pub member: MemberRef,
    /// Those that came after attachments were disabled are not among them.
    pub pods: Vec<Consumer>,
}

impl Volume {
    pub(super) fn is_attached_on(&self, member: MemberRef) -> bool {
        self.attachment.as_ref().is_some_and(|attachment| attachment.member == member)
    }
}

impl Cluster {
    /// Takes every consumer, by the name of its volume.
    pub fn observe_consumers(&mut self, mut consumers: BTreeMap<String, Vec<Consumer>>) {
        for volume in self.volumes.values_mut() {
            volume.consumers = consumers.remove(&volume.spec.name).unwrap_or_default();
            volume.consumers.sort();
        }
        self.follow_attachments();
    }

    pub fn accept_attachments(&mut self, member: MemberRef, accepts: bool) {
        if self[member].accepts_attachments != accepts {
            self.member_mut(member).accepts_attachments = accepts;
            self.record(member, |node| {
                if accepts {
                    Effect::AttachmentsEnabled { node }
                } else {
                    Effect::AttachmentsDisabled { node }
                }
            });
        }
    }

    pub fn attachments_on(&self, member: MemberRef) -> impl Iterator<Item = &Attachment> {
        let attachments = self.volumes.values().filter_map(|volume| volume.attachment.as_ref());
        attachments.filter(move |attachment| attachment.member == member)
    }

    pub(super) fn follow_attachments(&mut self) {
        let in_use = |it: &&Volume| it.attachment.is_some() || !it.consumers.is_empty();
        let volumes = self.volumes.values().filter(in_use);
        let wanted: Vec<_> = volumes.map(|it| (it.id.clone(), self.attachment_for(it))).collect();
        for (id, attachment) in wanted {
            self.volumes.entry(id).and_modify(|volume| volume.attachment = attachment);
        }
    }

    fn attachment_for(&self, volume: &Volume) -> Option<Attachment> {
        let through = |member: MemberRef| {
            let is_open = self.is_online(member) && self[member].accepts_attachments;
            let is_admitted = |pod: &Consumer| {
                is_open || volume.attachment.iter().any(|held| held.pods.contains(pod))
            };
            let here = volume.consumers.iter().filter(|pod| pod.machine == self[member].machine);
            let pods: Vec<_> = here.filter(|pod| is_admitted(pod)).cloned().collect();
            (!pods.is_empty()).then_some(Attachment { member, pods })
        };
        let current = volume.attachment.iter().map(|attachment| attachment.member);
        let others = volume.consumers.iter().map(|pod| self.machines[pod.machine].member);
        current.chain(others).filter(|&member| self.is_intact(member)).find_map(through)
    }
}
