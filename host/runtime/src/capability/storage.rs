//! The `storage` interface: the backends of the node in question, by grant.

use super::Host;
use crate::{
    Fault,
    wit::{View, imports::storage},
};

impl storage::Host for Host {
    fn read(&mut self) -> wasmtime::Result<Result<Vec<View>, String>> {
        let question = self.question("storage")?;
        if !self.access.storage {
            return Err(Fault::NoStorageGrant.into());
        }
        let views = question.target.storage();
        // Without a backend there is nothing to poll, and most clusters have none.
        self.reads.unwatchable |= !views.as_ref().is_ok_and(Vec::is_empty);
        Ok(views)
    }
}
