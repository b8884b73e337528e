//! Who is calling, and what the SDK's default roles let them do.

use anyhow::Result;
use http::HeaderValue;

use super::Failure;
use crate::portworx::model::Volume;

/// A bearer token that a secure cluster knows. A request with none is a guest's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    /// Role `system.admin` and group `*`: may do and see everything.
    Admin,
    /// Role `system.admin` without group `*`: may make every call, yet sees only public volumes.
    AdminWithoutGroups,
    /// Role `system.view`: may list and inspect, and sees only public volumes.
    Viewer,
    /// Role `system.user`, named `user`: reads nodes, and uses public volumes and its own.
    User,
    /// Well formed, and rejected with 403. Any unknown token gets 401.
    Expired,
}

/// Tokens are opaque here, since no client may look inside one.
pub(in crate::portworx) struct Tokens {
    secret: u64,
}

impl Tokens {
    pub fn issue() -> Result<Self> {
        Ok(Self { secret: getrandom::u64()? })
    }

    pub fn text(&self, token: Token) -> String {
        format!("eyJhbGciOiJIUzI1NiJ9.{token:?}.{:016x}", self.secret)
    }
}

/// `None` is a guest.
#[derive(Clone, Copy)]
pub(super) struct Caller(Option<Token>);

pub(super) fn identify(
    tokens: Option<&Tokens>,
    authorization: Option<&HeaderValue>,
) -> Result<Caller, Failure> {
    use Token::{Admin, AdminWithoutGroups, Expired, User, Viewer};
    let Some(tokens) = tokens else { return Ok(Caller(Some(Admin))) };
    let Some(authorization) = authorization else { return Ok(Caller(None)) };
    let offered = authorization.to_str().ok().and_then(|text| text.split_once(' '));
    let offered = offered.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let mut known = [Admin, AdminWithoutGroups, Viewer, User, Expired].into_iter();
    match known.find(|&token| offered.is_some_and(|(_, text)| text == tokens.text(token))) {
        None => Err(Failure::unauthenticated("Unable to obtain issuer token from authorization")),
        Some(Expired) => Err(Failure::denied("Token is expired")),
        token => Ok(Caller(token)),
    }
}

impl Caller {
    /// Takes a gRPC method as `service/method` in lower case, as the roles name them.
    pub(super) fn may_call(self, method: &str) -> Result<(), Failure> {
        let (service, api) = method.split_once('/').unwrap_or_default();
        let reads = api.starts_with("inspect") || api.starts_with("enumerate");
        let is_allowed = match (self.0, service) {
            (Some(Token::Admin | Token::AdminWithoutGroups), _) | (_, "identity") => true,
            (Some(Token::Viewer), _) => reads || api.contains("enumerate"),
            (_, "volume") => true,
            (_, "cluster" | "node") => reads,
            _ => false,
        };
        is_allowed
            .then_some(())
            .ok_or_else(|| Failure::denied(format!("Access to {method} denied")))
    }

    pub(super) fn may_use(self, volume: &Volume) -> bool {
        matches!(
            (self.0, volume.spec.owner.as_deref()),
            (Some(Token::Admin), _) | (_, None) | (Some(Token::User), Some("user"))
        )
    }
}
