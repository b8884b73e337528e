//! The section `quarantine.intake`: who may publish health events, and how many.

use serde::Deserialize;

use super::validate::{At, Verdict};
use crate::{labels::is_object_name, units::ByteSize};

/// The terms on which health events are taken in. Each replica counts against the limits alone.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Intake {
    /// The audience for which a publisher's token must have been issued.
    pub audience: String,
    /// What becomes of a caller on a socket that breaks the rules. TLS always enforces them.
    pub mode: Enforcement,
    /// Whether a caller on a socket may report on that node while no token can be reviewed.
    pub fail_open_on_unavailable: bool,
    /// Who may report on any node, each as `system:serviceaccount:NAMESPACE:NAME`.
    pub cross_node_service_accounts: Vec<String>,
    /// The largest batch, as it is sent.
    pub max_message_size: ByteSize,
    /// The most events in a batch.
    pub max_events_per_batch: usize,
    /// How fast one publisher may send in the long run. 0 is no limit.
    pub events_per_second: u32,
    /// How many events one publisher may send at once, after a pause.
    pub burst: u32,
    /// The most TLS connections.
    pub max_connections: usize,
    /// The most of those from one IP address.
    pub max_connections_per_address: usize,
}

/// How a breach of the rules on publishers is answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Enforcement {
    /// The batch is refused.
    Enforce,
    /// The breach is counted and logged, and the batch is taken.
    Audit,
}

impl Default for Intake {
    fn default() -> Self {
        Self {
            audience: "platform-connector.nvsentinel.nvidia.com".into(),
            mode: Enforcement::Enforce,
            fail_open_on_unavailable: false,
            cross_node_service_accounts: Vec::new(),
            max_message_size: ByteSize::mib(1),
            max_events_per_batch: 1024,
            events_per_second: 500,
            burst: 20_000,
            max_connections: 16_384,
            max_connections_per_address: 64,
        }
    }
}

impl Intake {
    /// How far `maxMessageSize` can be raised. NVSentinel's clients send no more.
    pub const LARGEST_MESSAGE: ByteSize = ByteSize::mib(4);

    pub(super) fn validate(&self, at: &At) -> Verdict {
        at.key("audience").require(
            !self.audience.is_empty() && self.audience.bytes().all(|b| b.is_ascii_graphic()),
            "name the audience of the publishers' projected tokens, with no spaces",
        )?;
        at.key("crossNodeServiceAccounts").each(
            &self.cross_node_service_accounts,
            |at, entry| {
                at.require(
                    service_account(entry).is_some(),
                    format!(
                        "{entry:?} is no ServiceAccount's user name; write \
                     system:serviceaccount:NAMESPACE:NAME, in lowercase and with no *"
                    ),
                )
            },
        )?;
        let (least, most) = (ByteSize::kib(1), Self::LARGEST_MESSAGE);
        at.key("maxMessageSize").within(self.max_message_size, least, most)?;
        at.key("maxEventsPerBatch").within(self.max_events_per_batch, 1, 65_536)?;
        at.key("eventsPerSecond").within(self.events_per_second, 0, 1_000_000)?;
        at.key("burst").within(self.burst, 1, 10_000_000)?;
        at.key("maxConnections").within(self.max_connections, 1, 1_000_000)?;
        at.key("maxConnectionsPerAddress").within(self.max_connections_per_address, 1, 1_000_000)
    }
}

/// The namespace and name in a ServiceAccount's user name.
pub fn service_account(username: &str) -> Option<(&str, &str)> {
    let (namespace, name) = username.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    let is_namespace = is_object_name(namespace) && namespace.len() <= 63;
    (is_namespace && !namespace.contains('.') && is_object_name(name)).then_some((namespace, name))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn fault(section: Value) -> Option<String> {
        let intake: Intake = serde_json::from_value(section).unwrap();
        intake.validate(&At::default()).err().map(|(path, _)| path.join("."))
    }

    #[test]
    fn an_allowlist_entry_that_could_match_nobody_is_refused() {
        for malformed in [
            "monitor",
            "ops:monitor",
            "system:serviceaccount:ops",
            "system:serviceaccount::monitor",
            "system:serviceaccount:ops:*",
            "system:serviceaccount:Ops:monitor",
            "system:serviceaccount:a.b:monitor",
            "system:serviceaccount:ops:monitor:extra",
            "system:serviceaccount:ops:monitor ",
        ] {
            let entries = ["system:serviceaccount:ops:gpu.monitor", malformed];
            let fault = fault(json!({"crossNodeServiceAccounts": entries}));
            assert_eq!(fault.as_deref(), Some("crossNodeServiceAccounts.1"), "{malformed}");
        }
    }

    #[test]
    fn only_the_rate_can_be_switched_off() {
        assert_eq!(fault(json!({"eventsPerSecond": 0})), None);
        for key in ["maxEventsPerBatch", "burst", "maxConnections", "maxConnectionsPerAddress"] {
            assert_eq!(fault(json!({key: 0})).as_deref(), Some(key));
        }
        assert_eq!(fault(json!({"maxMessageSize": "5Mi"})).as_deref(), Some("maxMessageSize"));
        assert_eq!(fault(json!({"audience": ""})).as_deref(), Some("audience"));
    }
}
