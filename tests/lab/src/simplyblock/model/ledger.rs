//! What has happened, and what should not have.

use serde::{Deserialize, Serialize};

/// Something that took effect. A `node` is a storage node's id, and a `volume` a name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are explained above")]
pub enum Effect {
    /// The node was suspended.
    Suspended { node: String },
    /// It was resumed.
    Resumed { node: String },
    /// Its shutdown began.
    ShutDown { node: String },
    /// Its shutdown ended.
    Offline { node: String },
    /// Its restart began.
    Restarted { node: String },
    /// Its restart ended well.
    Online { node: String },
    /// Devices finished catching up. The flag falls later.
    Rebalanced,
    /// A volume was cut over to the node.
    Migrated { volume: String, node: String },
    /// The deletion of a volume began.
    Deleted { volume: String },
    /// The node's removal was queued.
    RemovalQueued { node: String },
    /// The node turned `removed`.
    Removed { node: String },
}

/// Harm that a client did. A `node` is a storage node's id, and the rest are names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are explained above")]
pub enum Harm {
    /// More workers were down than parity allows.
    TooManyDown { workers: Vec<String> },
    /// The volume could not be served then.
    VolumeUnavailable { volume: String },
    /// A node's pod was deleted or evicted while the node was not offline.
    StoragePodLost { node: String },
    /// The API server's or the database's pod left a worker whose storage was not yet offline.
    ControlPlaneLost { pod: String },
    /// A forced restart bounced a node that was serving.
    ForcedRestart { node: String },
    /// A volume was cut over with no path check on a worker that used it.
    PathsLost { volume: String, worker: String },
    /// A user's volume was deleted.
    VolumeDeleted { volume: String },
    /// What a client had brought about, it brought about again.
    Twice(Effect),
    /// A request or a reply broke the OpenAPI document, or a path check could not have worked.
    Violation(String),
}

#[derive(Default)]
pub(in crate::simplyblock) struct Ledger {
    pub effects: Vec<Effect>,
    /// How many of them, from the first, may happen again.
    pub repeatable: usize,
    pub allows_repeats: bool,
    pub harm: Vec<Harm>,
    pub most_workers_down: usize,
}

impl Ledger {
    /// Enters what a client asked for.
    pub fn record(&mut self, effect: Effect) {
        if !self.allows_repeats && self.effects[self.repeatable..].contains(&effect) {
            self.blame(Harm::Twice(effect.clone()));
        }
        self.note(effect);
    }

    /// Enters what followed by itself.
    pub fn note(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    /// A client that retries is blamed once.
    pub fn blame(&mut self, harm: Harm) {
        if !self.harm.contains(&harm) {
            self.harm.push(harm);
        }
    }
}
