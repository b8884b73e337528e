//! The health event in a case for quarantine rules.

use haulout_api::health::HealthEvent;
use serde_json::Value;

use crate::{
    object::{check_keys, schema},
    source::{Flaw, require, typed},
};

/// Reads an event on the node `here`, and refuses one that the operator would put to no rule.
pub(crate) fn read(tree: Value, here: &str) -> Result<HealthEvent, Flaw> {
    check_keys(&tree, &schema::<HealthEvent>(), true)?;
    let mut event: HealthEvent = typed(tree)?;
    if event.node_name.is_empty() {
        event.node_name = here.into();
    }
    let advice = format!("the case's node is {here}; remove this, or name it so under `node`");
    require(event.node_name == here, "nodeName", advice)?;
    require(!event.is_healthy, "isHealthy", "no rule is asked about a recovery; remove this")?;
    event.flaw().map_or(Ok(event), |flaw| Err(Flaw::new(flaw)))
}
