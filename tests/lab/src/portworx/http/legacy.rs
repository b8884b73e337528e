//! The older REST API, whose refusals come with HTTP 200.

use http::StatusCode;
use serde_json::{Map, Value, json};

use super::{Failure, Port, Reply, auth::Caller, parameter, render};
use crate::{Request, portworx::model::Cluster};

pub(super) fn answer(
    cluster: &mut Cluster,
    caller: Result<Caller, Failure>,
    request: &Request,
) -> Reply {
    let answer = caller.and_then(|caller| {
        caller.may_call("legacy/call")?;
        route(cluster, request)
    });
    answer.map_or_else(|it| Port::Legacy.refuse(&it), |body| Reply::json(StatusCode::OK, &body))
}

fn route(cluster: &mut Cluster, request: &Request) -> Result<Value, Failure> {
    let answering = cluster.answering().ok_or_else(Failure::unavailable)?;
    match (request.method.as_str(), request.path.as_str()) {
        ("GET", "/kvmembers") => Ok(kvdb(cluster)),
        ("DELETE", "/v1/cluster") => {
            let id =
                parameter(request, "id").ok_or_else(|| Failure::invalid("Missing id param"))?;
            // As Go reads a boolean.
            let force = match parameter(request, "forceRemove").as_deref() {
                Some("1" | "t" | "T" | "true" | "True" | "TRUE") => true,
                Some("0" | "f" | "F" | "false" | "False" | "FALSE") | None => false,
                Some(_) => return Err(Failure::invalid("Invalid forceRemove option")),
            };
            let refusal = cluster.remove(&id, force).err();
            let error = refusal.unwrap_or_else(|| "Node remove is pending".into());
            Ok(json!({ "error": format!("Node Remove: {error}") }))
        }
        ("GET", path @ ("/entermaintenance" | "/exitmaintenance")) => {
            cluster.set_maintenance(answering, path == "/entermaintenance");
            Ok(json!({}))
        }
        _ => Err(Failure::not_found("404 page not found")),
    }
}

fn kvdb(cluster: &Cluster) -> Value {
    let seats = render::kvdb_seats(cluster).map(|seat| {
        let info = json!({
            "ID": seat.etcd_id,
            "Name": seat.member,
            "IsHealthy": seat.is_healthy,
            "Leader": seat.is_leader,
            "DbSize": seat.size,
            "PeerUrls": [seat.peer_url],
            "ClientUrls": [seat.client_url],
        });
        (seat.member, info)
    });
    seats.collect::<Map<_, _>>().into()
}
