//! Health events, in the shape that NVSentinel's monitors publish them.

use std::{borrow::Cow, collections::BTreeMap, fmt, ops::Not, str::FromStr};

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::Value;

use crate::{config::suggest, labels::is_object_name};

/// A monitor's report that a check on a node has failed, or passes again.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct HealthEvent {
    /// The version of the event's format. A recovery clears only faults of its own version.
    pub version: u32,
    /// Who reports it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub agent: String,
    /// The kind of part that it is about, such as GPU.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub component_class: String,
    /// The check that gave this result.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub check_name: String,
    /// Whether the node is unfit for work.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_fatal: bool,
    /// Whether it is a recovery.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_healthy: bool,
    /// What happened, for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The repair that it calls for, by name or number.
    #[serde(default, skip_serializing_if = "RecommendedAction::is_unset")]
    pub recommended_action: RecommendedAction,
    /// The codes of the errors.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub error_code: Vec<String>,
    /// The parts that it is about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entities_impacted: Vec<Entity>,
    /// Anything else that rules may want to know.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, String>,
    /// When the monitor saw it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<crate::status::Time>")]
    pub generated_timestamp: Option<Timestamp>,
    /// The node.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub node_name: String,
    /// With force, the node is cordoned whatever the rules say. With skip, it is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quarantine_overrides: Option<Overrides>,
    /// With force, no pod is waited for. With skip, none is evicted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain_overrides: Option<Overrides>,
    /// Whether it is acted on or only stored, by name or number.
    #[serde(default, skip_serializing_if = "ProcessingStrategy::is_unset")]
    pub processing_strategy: ProcessingStrategy,
    /// Its identity, for tracing it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// The repair that it calls for, where the recommended action is CUSTOM.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub custom_recommended_action: String,
}

/// One part of a node.
#[derive(
    Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(default, rename_all = "camelCase")]
pub struct Entity {
    /// How it is identified, such as by PCI address.
    pub entity_type: String,
    /// Which one.
    pub entity_value: String,
}

/// A publisher's say in one stage. Where both are set, skip wins.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Overrides {
    /// Do it regardless.
    pub force: bool,
    /// Do not do it.
    pub skip: bool,
}

impl HealthEvent {
    /// The most that one event may take as JSON. It is stored in an annotation of its node.
    pub const MAX_BYTES: usize = 32 << 10;
    /// The most faults in one event: its entities times its error codes.
    pub const MAX_FAULTS: usize = 256;

    /// The first rule that it breaks, after the name of the field that does.
    pub fn flaw(&self) -> Option<String> {
        let faults =
            self.entities_impacted.len().max(1).saturating_mul(self.error_code.len().max(1));
        let size = || serde_json::to_vec(self).map_or(usize::MAX, |json| json.len());
        Some(if self.node_name.is_empty() {
            "nodeName: it is empty; name the node".into()
        } else if !is_object_name(&self.node_name) {
            "nodeName: no node can have this name; check it with `kubectl get nodes`".into()
        } else if self.recommended_action == RecommendedAction::CUSTOM
            && self.custom_recommended_action.is_empty()
        {
            "customRecommendedAction: it is empty, but recommendedAction is CUSTOM; name the action"
                .into()
        } else if faults > Self::MAX_FAULTS {
            format!(
                "entitiesImpacted: with its error codes it names {faults} faults, and {} is the \
                 most; split the event",
                Self::MAX_FAULTS
            )
        } else if size() > Self::MAX_BYTES {
            "message: the event takes more than 32 KiB; shorten its message or its metadata".into()
        } else {
            return None;
        })
    }

    /// Whether it is to be acted on. A strategy that this release does not know is only stored.
    pub fn is_executable(&self) -> bool {
        [ProcessingStrategy::UNSPECIFIED, ProcessingStrategy::EXECUTE_REMEDIATION]
            .contains(&self.processing_strategy)
    }

    /// The name of the repair that it calls for, which for a custom one is the publisher's.
    pub fn action(&self) -> String {
        match self.recommended_action {
            RecommendedAction::CUSTOM => self.custom_recommended_action.clone(),
            action => action.to_string(),
        }
    }
}

/// A protobuf enum, which may hold a number that has no name. In JSON it is either.
macro_rules! open_enum {
    ($(#[$doc:meta])* $type:ident { $($name:ident = $number:literal),* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        pub struct $type(pub i32);

        #[expect(missing_docs, reason = "NVSentinel defines these")]
        impl $type {
            $(pub const $name: Self = Self($number);)*
            pub const NAMES: &[&str] = &[$(stringify!($name)),*];

            pub fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($number => Some(stringify!($name)),)*
                    _ => None,
                }
            }

            pub fn is_unset(&self) -> bool {
                self.0 == 0
            }
        }

        impl FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text {
                    $(stringify!($name) => Ok(Self::$name),)*
                    _ => text.parse().map(Self).map_err(|_| {
                        format!("unknown value {text:?}; {}", suggest(text, Self::NAMES))
                    }),
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.name() {
                    Some(name) => f.write_str(name),
                    None => self.0.fmt(f),
                }
            }
        }

        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self.name() {
                    Some(name) => serializer.serialize_str(name),
                    None => serializer.serialize_i32(self.0),
                }
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match Value::deserialize(deserializer)? {
                    Value::String(name) => name.parse(),
                    other => other.to_string().parse(),
                }
                .map_err(D::Error::custom)
            }
        }

        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({
                    "x-kubernetes-int-or-string": true,
                    "pattern": format!("^({})$", Self::NAMES.join("|")),
                    "minimum": 0,
                    "maximum": i32::MAX,
                })
            }
        }
    };
}

open_enum! {
    /// The repair that a fault calls for.
    RecommendedAction {
        NONE = 0, COMPONENT_RESET = 2, CONTACT_SUPPORT = 5, RUN_FIELDDIAG = 6, RESTART_VM = 15,
        RESTART_BM = 24, REPLACE_VM = 25, RUN_DCGMEUD = 26, CUSTOM = 27, UNKNOWN = 99
    }
}

open_enum! {
    /// What is to be done with an event.
    ProcessingStrategy {
        UNSPECIFIED = 0, EXECUTE_REMEDIATION = 1, STORE_ONLY = 2, STORE_AND_ANALYSE = 3
    }
}
