//! What a plugin is asked and what comes of it, whatever its kind.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use haulout_api::config::{Mode, OnError};

use crate::cluster::{Node, Pod};

/// Everything that plugins are asked about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Question {
    /// The node.
    pub node: Arc<Node>,
    /// Its pods, and whether each would leave.
    pub pods: Vec<(Arc<Pod>, bool)>,
    /// The other nodes that have a slot.
    pub departing: BTreeSet<String>,
    /// The requester's reason.
    pub reason: String,
    /// The revision of the set of plugins.
    pub plugins: u64,
    /// Whether the node's data is to be moved too.
    pub evacuates: bool,
}

/// One plugin's reply, with the terms on which it was asked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer<T> {
    /// The plugin's name.
    pub plugin: String,
    /// Whether it is a backend's driver, whose findings go by their own names.
    pub is_backend: bool,
    /// Whether the reply counts.
    pub mode: Mode,
    /// What it means if there is none.
    pub on_error: OnError,
    /// The reply.
    pub outcome: Result<T, Silence>,
    /// Whether it rests on something that no watch can see, such as an HTTP endpoint.
    pub unwatchable: bool,
}

/// Why a plugin gave no reply.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Silence {
    /// It is being compiled or pulled.
    #[error("it is still being compiled or pulled")]
    Loading,
    /// It is missing or broken, or the call failed.
    #[error("{0}")]
    Error(String),
}

impl<T> Answer<T> {
    const POLL: Duration = Duration::from_secs(10);
    /// For what a plugin can tell from the clock alone, and for changes that a watch missed.
    const SAFETY_NET: Duration = Duration::from_secs(30);
    const SOONEST_RETRY: Duration = Duration::from_millis(250);

    /// Whether work must respect this outcome. `onError` does not excuse a plugin that is loading.
    pub fn is_binding(&self) -> bool {
        let excused =
            matches!(self.outcome, Err(Silence::Error(_))) && self.on_error == OnError::Ignore;
        self.mode == Mode::Enforce && !excused
    }

    /// How long the outcome stands if nothing is seen to change. `wish` is the plugin's own.
    pub(crate) fn shelf_life(&self, wish: Option<Duration>) -> Duration {
        let polled = self.unwatchable || self.outcome.is_err();
        let longest = if polled { Self::POLL } else { Self::SAFETY_NET };
        wish.map_or(longest, |wish| wish.clamp(Self::SOONEST_RETRY, longest))
    }
}
