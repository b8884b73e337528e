//! Reads the storage systems that the node in question belongs to. Needs [`Need::Storage`].
//!
//! [`Need::Storage`]: crate::Need::Storage

use crate::backend::Volume;
pub use crate::bindings::wit::storage::View;
use crate::{Context, Error, Result, imports};

/// One view for each backend that has a member on the node, read for this question.
///
/// It is an error if a backend that may have one cannot be read, or cannot list every volume.
pub fn read() -> Result<Vec<View>> {
    imports::storage::read().map_err(Error::msg).context("cannot read the node's storage")
}

impl View {
    /// The volume behind the PersistentVolume of this name.
    pub fn volume_of(&self, persistent_volume: &str) -> Option<&Volume> {
        self.volumes.iter().find(|it| it.persistent_volume.as_deref() == Some(persistent_volume))
    }
}
