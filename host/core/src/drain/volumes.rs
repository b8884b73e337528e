//! Which volumes must follow the pods off a node.

use std::{collections::BTreeSet, sync::Arc};

use haulout_api::status::Blocker;

use super::{Scene, Survey};
use crate::{
    cluster::{Attachment, Pod},
    text,
};

impl Survey<'_> {
    /// The PersistentVolumes that staying pods use, each with its pod.
    pub(crate) fn staying_volumes(&self) -> impl Iterator<Item = (&Arc<Pod>, &String)> {
        let tenancy = self.scene.tenancy;
        self.staying().flat_map(|pod| tenancy.volumes_of(pod).map(move |volume| (pod, volume)))
    }

    /// Once only storage pods have yet to leave, the volumes that must be detached: all but those
    /// that a pod here still uses.
    pub fn lingering_volumes(&self) -> Vec<Blocker> {
        if self.departures().any(|(_, departure)| !departure.tier.storage) {
            return Vec::new();
        }
        let Scene { node, tenancy, .. } = self.scene;
        let present = self.staying().chain(self.departures().map(|(pod, _)| pod));
        let mut in_use: BTreeSet<&String> =
            present.flat_map(|pod| tenancy.volumes_of(pod)).collect();
        let attachments = tenancy.attachments.iter();
        let mut lingering: Vec<Blocker> = attachments
            .filter(|attachment| !attachment.volume.as_ref().is_some_and(|v| in_use.remove(v)))
            .map(|attachment| awaiting_detachment(attachment))
            .collect();
        // These cannot be traced to a claim, so only their number tells whether staying pods
        // account for them.
        if node.in_tree_volumes.len() > in_use.len() {
            let message = format!("it reports {} as attached", text::list(&node.in_tree_volumes));
            lingering.push(text::blocker("Node", &node.name, "VolumeAttached", &message));
        }
        lingering
    }
}

pub(crate) fn awaiting_detachment(attachment: &Attachment) -> Blocker {
    let (volume, driver) =
        (attachment.volume.as_deref().unwrap_or("(inline)"), &attachment.attacher);
    // The driver's own words stay in its object: they can quote credentials.
    let (reason, message) = if attachment.detach_failed {
        (
            "DetachFailed",
            format!("{driver} failed to detach volume {volume}; see its status.detachError"),
        )
    } else {
        ("VolumeAttached", format!("{driver} has yet to detach volume {volume}"))
    };
    text::blocker("VolumeAttachment", &attachment.name, reason, &message)
}
