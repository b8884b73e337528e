//! What one worker observes, from the caches or from the API server.

use std::sync::Arc;

use haulout_core::{
    Reading,
    budgets::Fleet,
    cluster::{Node, Tenancy},
    maintenance::{Memory, Observed},
    slots::Ledger,
};

use crate::{
    api::ApiError,
    observe::{Caches, Filed, Slots, Versioned},
    plugins::PluginSet,
};

/// The objects that a worker writes, as it last read or wrote them.
#[derive(Default)]
pub(super) struct Records {
    pub request: Option<Versioned<Filed>>,
    pub node: Option<Versioned<Node>>,
    pub slots: Option<Versioned<Slots>>,
}

impl Records {
    /// Brings the records up to date, and returns the rest of what a step looks at.
    pub async fn refresh(
        &mut self,
        caches: &Caches,
        request: &str,
        node: &str,
        reading: Reading,
    ) -> Result<(Tenancy, Arc<Fleet>), ApiError> {
        let direct = &caches.direct;
        let records = async {
            if reading == Reading::Cached {
                return Ok(Self {
                    request: Versioned::latest(
                        caches.requests.get("", request),
                        self.request.as_ref(),
                    ),
                    node: Versioned::latest(caches.nodes.get("", node), self.node.as_ref()),
                    slots: Versioned::latest(caches.slots(), self.slots.as_ref()),
                });
            }
            let (request, node, slots) =
                tokio::try_join!(direct.get(request), direct.get(node), direct.slots())?;
            Ok(Self { request, node, slots })
        };
        let occupants = async {
            match reading {
                Reading::Everything | Reading::Fleet => direct.occupants(node).await,
                Reading::Cached | Reading::Records => Ok(caches.occupants(node)),
            }
        };
        let fleet = async {
            match reading {
                Reading::Fleet => direct.fleet().await.map(Arc::new),
                _ => Ok(caches.fleet()),
            }
        };
        let (records, occupants, fleet) = tokio::try_join!(records, occupants, fleet)?;
        *self = records;
        // Not knowing what a request says is not the same as its being gone.
        if let Some(Filed(Err(fault))) = self.request.as_ref().map(|filed| &*filed.value) {
            return Err(ApiError::Refused(format!("the request cannot be read: {fault}")));
        }
        Ok((caches.tenancy(occupants), fleet))
    }
}

/// What a step looks at, under the operator and in a plan alike.
pub(crate) fn observed<'a>(
    reading: Reading,
    node: Option<&'a Arc<Node>>,
    slots: Option<&'a Versioned<Slots>>,
    tenancy: &'a Tenancy,
    fleet: &'a Fleet,
    plugins: &'a PluginSet,
    memory: &'a Memory,
) -> Observed<'a> {
    static NO_SLOTS: Ledger = Ledger { slots: Vec::new() };
    let ledger = slots.map_or(Ok(&NO_SLOTS), |slots| slots.value.0.as_ref());
    let (config, plugins) = (plugins.config(), plugins.revision);
    Observed { reading, node, tenancy, ledger, fleet, config, plugins, memory }
}
