//! Which nodes a caller may report on. It is pure: tokens are reviewed before it is asked.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use haulout_api::{
    config::intake::{Enforcement, Intake, service_account},
    health::HealthEvent,
};
use tonic::Code;

use crate::{
    RELAY_ACCOUNT,
    metrics::{Claim, Reach, Reason},
};

/// How a call came in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entrance {
    /// Over TLS, from anywhere.
    Network,
    /// Through a socket, which only the pods on its node can reach.
    Socket {
        /// That node. Where it is not known, a caller's token has to name one.
        node: Option<String>,
    },
}

/// Whose a token is, as the API server attests.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// Such as `system:serviceaccount:NAMESPACE:NAME`.
    pub username: String,
    /// The pod that the token is bound to.
    pub pod_uid: Option<String>,
    /// The node that this pod is on.
    pub node: Option<String>,
}

/// What a caller presented: nothing, a valid token, or something else.
pub type Credential = Result<Option<Arc<Identity>>, Violation>;

/// A rule that a call broke.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    pub reason: Reason,
    pub message: String,
}

impl Reason {
    pub fn because(self, message: impl Into<String>) -> Violation {
        Violation { reason: self, message: message.into() }
    }

    pub fn code(self) -> Code {
        match self {
            Self::TokenMissing | Self::TokenInvalid | Self::MalformedCredentials => {
                Code::Unauthenticated
            }
            Self::NodeMismatch
            | Self::NodeClaimMismatch
            | Self::UnboundCrossNodeToken
            | Self::CrossNodeClaimAbsent
            | Self::UnboundToken
            | Self::NodeClaimAbsent
            | Self::PublisherLabelAbsent
            | Self::UntrustedRelay => Code::PermissionDenied,
            Self::MissingNodeName => Code::InvalidArgument,
            // None of these is the caller's fault, and this is the code that monitors retry.
            Self::ValidatorUnavailable | Self::ValidatorTimeout | Self::ValidatorError => {
                Code::Unavailable
            }
        }
    }
}

/// What a caller has been let do.
#[derive(Debug, PartialEq, Eq)]
pub struct Standing {
    pub reach: Reach,
    pub claim: Option<Claim>,
    /// The first violation that has been let pass.
    pub excused: Option<Violation>,
    /// Whether it counts only if the caller's pod has the publishers' label.
    pub needs_label: bool,
    /// The caller's own node.
    home: Option<String>,
    is_audited: bool,
}

/// Decides on a caller, before its batch is read. `namespace` is the operator's.
pub fn admit(
    entrance: &Entrance,
    credential: &Credential,
    settings: &Intake,
    namespace: &str,
) -> Result<Standing, Violation> {
    let (is_socket, local) = match entrance {
        Entrance::Network => (false, None),
        Entrance::Socket { node } => (true, node.as_ref()),
    };
    let identity = credential.as_ref().ok().and_then(Option::as_deref);
    let is_listed =
        identity.is_some_and(|it| settings.cross_node_service_accounts.contains(&it.username));
    let violation = match credential {
        Err(violation) => Some(violation.clone()),
        Ok(Some(identity)) => flaw(identity, local, is_listed),
        Ok(None) => local.is_none().then(token_missing),
    };
    let is_audited = is_socket && settings.mode == Enforcement::Audit;
    let fails_open = |violation: &Violation| {
        let is_outage =
            matches!(violation.reason, Reason::ValidatorUnavailable | Reason::ValidatorTimeout);
        is_outage && local.is_some() && settings.fail_open_on_unavailable
    };
    let excused = match violation {
        Some(violation) if !is_audited && !fails_open(&violation) => return Err(violation),
        excused => excused,
    };
    let in_order = identity.filter(|_| excused.is_none());
    let is_ours = |it: &Identity| service_account(&it.username).is_some_and(|it| it.0 == namespace);
    Ok(Standing {
        reach: if is_listed && excused.is_none() { Reach::CrossNode } else { Reach::NodeLocal },
        claim: in_order.map(|it| if it.node.is_some() { Claim::Verified } else { Claim::Absent }),
        needs_label: !is_socket && !is_listed && !identity.is_some_and(is_ours),
        home: local.or(identity.and_then(|it| it.node.as_ref())).cloned(),
        excused,
        is_audited,
    })
}

/// The socket that a relay speaks for, if it is one of ours.
pub fn relayed_from(relay: Credential, namespace: &str) -> Result<Entrance, Violation> {
    let relay = relay?.ok_or_else(token_missing)?;
    if service_account(&relay.username) != Some((namespace, RELAY_ACCOUNT)) {
        return Err(Reason::UntrustedRelay.because(format!(
            "{} may not relay; run the relay as ServiceAccount {namespace}/{RELAY_ACCOUNT}",
            relay.username
        )));
    }
    flaw(&relay, None, false).map_or(Ok(Entrance::Socket { node: relay.node.clone() }), Err)
}

fn token_missing() -> Violation {
    Reason::TokenMissing.because("the call has no token; send `authorization: Bearer TOKEN`")
}

/// What is wrong with where a valid token comes from.
fn flaw(identity: &Identity, local: Option<&String>, is_listed: bool) -> Option<Violation> {
    let Identity { username, pod_uid, node } = identity;
    if let (Some(claimed), Some(local)) = (node, local)
        && claimed != local
    {
        return Some(Reason::NodeClaimMismatch.because(format!(
            "the token of {username} is for a pod on node {claimed}, and this is the socket of \
             {local}; use the token of a pod that runs here"
        )));
    }
    // It gains nothing that a caller without a token lacks.
    if local.is_some() && !is_listed {
        return None;
    }
    let (reason, lack) = match (pod_uid, node, is_listed) {
        (Some(_), Some(_), _) => return None,
        (None, _, true) => (Reason::UnboundCrossNodeToken, "no pod"),
        (None, _, false) => (Reason::UnboundToken, "no pod"),
        (Some(_), None, true) => (Reason::CrossNodeClaimAbsent, "a pod that had no node"),
        (Some(_), None, false) => (Reason::NodeClaimAbsent, "a pod that had no node"),
    };
    Some(reason.because(format!(
        "the token of {username} is bound to {lack}; use the projected token of a running pod"
    )))
}

impl Standing {
    /// Checks the nodes that a batch names, and fills in the caller's own where it names none.
    pub fn bind(&mut self, events: &mut [HealthEvent]) -> Result<(), Violation> {
        for (index, HealthEvent { node_name, .. }) in events.iter_mut().enumerate() {
            let home = self.home.as_ref().filter(|_| self.reach == Reach::NodeLocal);
            if node_name.is_empty() {
                let why = "nodeName: it is empty, and the publisher has no one node; name the node";
                let missing = || Reason::MissingNodeName.because(format!("event {index}: {why}"));
                node_name.clone_from(home.ok_or_else(missing)?);
            }
            if self.reach == Reach::CrossNode || home == Some(node_name) {
                continue;
            }
            let mismatch = || {
                Reason::NodeMismatch.because(format!(
                    "event {index} is about node {:?}, and the publisher may report only on {}; \
                     add its ServiceAccount to quarantine.intake.crossNodeServiceAccounts",
                    &node_name[..node_name.floor_char_boundary(253)],
                    home.map_or("its own", String::as_str),
                ))
            };
            if !self.is_audited {
                // In an outage it may well have the right, and is to try again.
                return Err(self.excused.take().unwrap_or_else(mismatch));
            }
            self.excused.get_or_insert_with(mismatch);
        }
        Ok(())
    }
}
