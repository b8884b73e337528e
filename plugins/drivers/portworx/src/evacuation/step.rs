//! The next step in one volume's move, told from nothing but the volume.

use crate::api::volume::{Intent, MAX_LEVEL, Volume};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Record its level and the source in its labels.
    Label,
    /// Begin with a replica more than its own level.
    AddSpare,
    /// Commit to dropping the source's replica first, as there is no higher level.
    Mark,
    /// Drop it. This is repeated until it shows, so that no cancellation can overtake it.
    DropFirst,
    /// Record that the drop is over.
    Unmark,
    /// Drop the source's replica, now that there is a spare.
    DropSpare,
    /// Make up for the replica that was dropped first.
    Replace,
    /// Remove the labels.
    Unlabel,
    /// Portworx is at work on it, or another evacuation is.
    Wait,
}

impl Step {
    /// `None` if there is nothing to do. Without `may_begin`, only a move that has begun goes on.
    pub fn next(volume: &Volume, source: &str, may_begin: bool) -> Option<Self> {
        let is_due = may_begin && volume.is_on(source);
        let Intent { level: own_level, is_dropping, .. } = match volume.intent() {
            Some(intent) if intent.source == source => intent,
            None if volume.is_settled() => return is_due.then_some(Self::Label),
            _ => return is_due.then_some(Self::Wait),
        };
        Some(match volume.level() {
            _ if !volume.is_settled() => Self::Wait,
            MAX_LEVEL if is_dropping && volume.is_on(source) => Self::DropFirst,
            _ if is_dropping => Self::Unmark,
            level if level < own_level => Self::Replace,
            level if level > own_level && volume.is_on(source) => Self::DropSpare,
            MAX_LEVEL if is_due => Self::Mark,
            _ if is_due => Self::AddSpare,
            // Above its level and off the source, it was raised by someone else, and stays so.
            _ => Self::Unlabel,
        })
    }
}

/// Whether a volume is away from its own level for this source's sake, or may be.
pub fn is_in_flight(volume: &Volume, source: &str) -> bool {
    volume.intent().is_some_and(|intent| {
        intent.source == source
            && (intent.is_dropping || !volume.is_settled() || volume.level() != intent.level)
    })
}
