//! What the installation allows. Flags set it, so no edit of a ConfigMap can loosen it.

use haulout_api::config::Ceiling;
use haulout_registry::PublicKey;
use serde::{Deserialize, Serialize};

/// The terms on which any plugin loads.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Policy {
    /// The most that an entry may grant. Without one, only the operator's own rights bound that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant_ceiling: Option<Ceiling>,
    /// If there are any, one of them must have signed each component that is not bundled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signature_keys: Vec<PublicKey>,
}
