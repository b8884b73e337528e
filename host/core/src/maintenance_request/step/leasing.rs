//! Taking and giving up a node's claim and its janitor lock.

use std::time::Duration;

use haulout_api::maintenance_request::EMITTED;
use serde_json::Value;

use super::{Flow, STOP, Work};
use crate::{
    effect::after,
    maintenance_request::{
        KIND,
        leases::{self, holder},
        report::REJECTED,
        vetting,
    },
    text,
    work::Address,
};

/// How soon a Lease that another holds is looked at again.
const BLOCKED_RETRY: Duration = Duration::from_secs(30);

impl<'a> Work<'a> {
    pub(super) fn claim(&mut self) -> Flow {
        let address = leases::claim(self.setup.namespace, &self.request.node_name);
        let Some(lease) = self.acquire(&address)? else { return Flow::Continue(()) };
        if let Some(other) = holder(lease).filter(|other| other.kind == KIND) {
            let found = self.read(&leases::request_address(&other.name))?.map(|it| &it["metadata"]);
            if found.is_some_and(|it| it["uid"] == *other.uid && it["deletionTimestamp"].is_null())
            {
                self.say(
                    EMITTED,
                    false,
                    REJECTED,
                    &vetting::already_claimed(&self.request.node_name, &other.name),
                );
                return STOP;
            }
        }
        self.blocked(&address, lease, "the node's claim")
    }

    pub(super) fn lock(&mut self) -> Flow {
        self.checkpoint.may_have_lock = true;
        let address = leases::lock(self.setup.namespace, &self.request.node_name);
        self.acquire(&address)?
            .map_or(Flow::Continue(()), |it| self.blocked(&address, it, "the node's janitor lock"))
    }

    /// Creates a Lease that does not exist. Returns it if it is another's.
    fn acquire(&mut self, address: &Address) -> Flow<Option<&'a Value>> {
        let wait = match self.turn.object(address) {
            Ok(Some(lease)) => return Flow::Continue((!self.holds(lease)).then_some(lease)),
            Ok(None) => self.turn.create(address, leases::lease(address, self.turn.owner)),
            Err(wait) => wait,
        };
        if let Some(blocker) = &wait {
            self.say(EMITTED, false, "Blocked", &format!("waiting for {blocker}"));
        }
        Flow::Break(wait.into())
    }

    fn blocked(&mut self, address: &Address, lease: &Value, what: &str) -> Flow {
        let holder = holder(lease).map_or("no single owner".into(), |owner| owner.to_string());
        let message = format!("it is {what}, and is held by {holder}; trying again every 30s");
        let blocker = text::blocker("Lease", &address.name, "Blocked", &message);
        self.say(EMITTED, false, "Blocked", &format!("waiting for {blocker}"));
        self.turn.is_due(after(self.turn.now, BLOCKED_RETRY));
        Flow::Break(Some(blocker).into())
    }

    pub(super) fn unlock(&mut self) -> Flow {
        if self.checkpoint.may_have_lock {
            self.release(&leases::lock(self.setup.namespace, &self.request.node_name))?;
            self.checkpoint.may_have_lock = false;
        }
        Flow::Continue(())
    }

    pub(super) fn release(&mut self, address: &Address) -> Flow {
        let lease = self
            .read(address)?
            .filter(|it| self.holds(it) && it["metadata"]["deletionTimestamp"].is_null());
        lease.map_or(Flow::Continue(()), |lease| {
            Flow::Break(self.turn.delete(address, lease).into())
        })
    }

    fn holds(&self, lease: &Value) -> bool {
        holder(lease).is_some_and(|holder| holder.uid == self.turn.owner.uid)
    }
}
