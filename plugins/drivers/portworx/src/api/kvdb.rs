//! The members of the internal KVDB.

use std::collections::BTreeMap;

use haulout_sdk::backend::Voter;
use haulout_sdk::{Context, Result, ensure, http};
use serde::Deserialize;

use super::{LEGACY, fetch, get, is_denied, status};

#[derive(Deserialize)]
struct Member {
    #[serde(default, alias = "IsHealthy")]
    is_healthy: bool,
}

/// By node id.
type Members = BTreeMap<String, Member>;

pub fn voters() -> Result<Vec<Voter>> {
    #[derive(Deserialize)]
    struct Reply {
        kvdb_member_info: Members,
    }

    let members = match get::<Reply>("/v1/service/kvdb/memberinfo") {
        // The route is Portworx's own, and a gateway may not serve it.
        Err(error) if status(&error).is_some() && !is_denied(&error) => {
            fetch(&http::get(LEGACY, "/kvmembers")).with_context(|| format!("{error:#}; then"))
        }
        reply => reply.map(|reply| reply.kvdb_member_info),
    };
    let members = members.context("cannot list the KVDB members")?;
    ensure!(!members.is_empty(), "Portworx lists no member of its internal KVDB");
    Ok(members.into_iter().map(|(member, it)| Voter { member, healthy: it.is_healthy }).collect())
}
