//! Emptying a node: which pods leave, in what order, and when to try.
//!
//! A [`Survey`] gives every pod its [`Fate`], by `kubectl drain`'s rules and the annotation policies'
//! rulings. [`Evictions`] then removes the first tier that is not yet empty.

mod disruption;
mod evictions;
mod patience;
mod rulings;
mod scene;
mod survey;
mod volumes;

pub use disruption::forecast;
pub(crate) use evictions::TERMINATING;
pub use evictions::{Evictions, Method, Removal, Reply};
pub(crate) use patience::{AWAITING_COMPLETION, AWAITING_TIMEOUT};
pub use patience::{Patience, Reprieve};
pub use rulings::{Action, Review, Ruling, Rulings};
pub use scene::{Brief, Scene};
pub use survey::{Departure, Fate, Obstacle, Survey, Tier};
pub(crate) use volumes::awaiting_detachment;

use haulout_api::status::Blocker;

use crate::{cluster::Pod, text};

pub(crate) fn pod_blocker(pod: &Pod, reason: &str, message: &str) -> Blocker {
    Blocker {
        namespace: Some(pod.namespace.clone()),
        ..text::blocker("Pod", &pod.name, reason, message)
    }
}
