//! Finds the Kubernetes node that a storage node runs on.

use haulout_sdk::Result;
use haulout_sdk::kubernetes::NODES;
use serde::Deserialize;

use crate::api::Node;

pub struct Workers(Vec<Worker>);

#[derive(Deserialize)]
struct Worker {
    metadata: Metadata,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    addresses: Vec<Address>,
}

/// An IP address or a host's name.
#[derive(Deserialize)]
struct Address {
    address: String,
}

impl Worker {
    fn has_address(&self, address: &str) -> bool {
        self.status.addresses.iter().any(|it| it.address.eq_ignore_ascii_case(address))
    }
}

impl Workers {
    pub fn list() -> Result<Self> {
        NODES.in_cluster().list().collect::<Result<_>>().map(Self)
    }

    /// The surest sign that points to exactly one worker decides.
    pub fn of(&self, node: &Node) -> Option<&str> {
        let host = node.host();
        let is_host = |name: &str| name.eq_ignore_ascii_case(host);
        self.only(|it| is_host(&it.metadata.name))
            .or_else(|| self.only(|it| it.has_address(&node.mgmt_ip)))
            .or_else(|| self.only(|it| it.has_address(host)))
            .or_else(|| self.only(|it| it.metadata.name.split('.').next().is_some_and(is_host)))
    }

    fn only(&self, fits: impl Fn(&Worker) -> bool) -> Option<&str> {
        let mut found = self.0.iter().filter(|worker| fits(worker));
        let first = found.next()?;
        found.next().is_none().then_some(first.metadata.name.as_str())
    }
}
