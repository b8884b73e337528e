//! The interfaces that a driver may export or leave out.

use std::fmt;

/// An optional interface of a driver.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "each is named after its interface, which the WIT documents")]
pub enum Ability {
    Checks,
    Power,
    Attachments,
    Placement,
    Replication,
    Evacuation,
    Membership,
    Rebuild,
    Conversion,
}

impl Ability {
    /// Every ability.
    pub const ALL: [Self; 9] = [
        Self::Checks,
        Self::Power,
        Self::Attachments,
        Self::Placement,
        Self::Replication,
        Self::Evacuation,
        Self::Membership,
        Self::Rebuild,
        Self::Conversion,
    ];

    /// The name of its interface.
    pub fn interface(self) -> &'static str {
        match self {
            Self::Checks => "checks",
            Self::Power => "power",
            Self::Attachments => "attachments",
            Self::Placement => "placement",
            Self::Replication => "replication",
            Self::Evacuation => "evacuation",
            Self::Membership => "membership",
            Self::Rebuild => "rebuild",
            Self::Conversion => "conversion",
        }
    }
}

impl fmt::Display for Ability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.interface())
    }
}
