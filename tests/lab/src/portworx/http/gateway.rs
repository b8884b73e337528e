//! The SDK's REST gateway: its routes, its errors, and the calls about nodes.

use http::StatusCode;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::{Api, Reply, auth::Caller, jobs, render, volumes};
use crate::{
    Request,
    portworx::{
        CLUSTER, VERSION,
        model::{Cluster, MemberRef},
    },
};

/// A gRPC error, with the HTTP status that the gateway gives it.
pub(super) struct Failure {
    code: u8,
    pub(super) status: StatusCode,
    pub(super) message: String,
}

impl Failure {
    fn new(code: u8, status: StatusCode, message: impl Into<String>) -> Self {
        Self { code, status, message: message.into() }
    }

    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new(3, StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn not_found(message: impl Into<String>) -> Self {
        Self::new(5, StatusCode::NOT_FOUND, message)
    }

    pub(super) fn denied(message: impl Into<String>) -> Self {
        Self::new(7, StatusCode::FORBIDDEN, message)
    }

    pub(super) fn internal(message: impl Into<String>) -> Self {
        Self::new(13, StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    pub(super) fn unavailable() -> Self {
        Self::new(14, StatusCode::SERVICE_UNAVAILABLE, "Resource has not been initialized")
    }

    pub(super) fn unauthenticated(message: impl Into<String>) -> Self {
        Self::new(16, StatusCode::UNAUTHORIZED, message)
    }

    pub(super) fn body(&self) -> Value {
        json!({ "error": self.message, "message": self.message, "code": self.code })
    }
}

pub(super) enum Body {
    Json(Value),
    /// Text that was checked piece by piece as it was put together.
    Checked(String),
}

pub(super) type Answer = Result<Body, Failure>;

/// One call, as its handler sees it.
pub(super) struct Context<'a> {
    pub(super) api: &'a Api,
    pub(super) cluster: &'a mut Cluster,
    pub(super) caller: Caller,
    pub(super) request: &'a Request,
    /// The end of the path, for a route that ends in an id.
    pub(super) id: &'a str,
    answering: MemberRef,
}

impl Context<'_> {
    /// Like the gateway, ignores unknown fields and takes no body for an empty one.
    pub(super) fn body<T: DeserializeOwned + Default>(&self) -> Result<T, Failure> {
        let body = Option::deserialize(&self.request.body);
        body.map(Option::unwrap_or_default).map_err(|error| Failure::invalid(error.to_string()))
    }

    pub(super) fn member(&self) -> Result<MemberRef, Failure> {
        let member = self.cluster.find_member(self.id);
        member.ok_or_else(|| Failure::not_found(format!("Node {} not found", self.id)))
    }

    fn node(&self, member: MemberRef) -> Value {
        render::node(self.cluster, self.api.dialect, member)
    }
}

type Handler = fn(&mut Context) -> Answer;

const KVDB_ROUTE: &str = "/v1/service/kvdb/memberinfo";

/// Method, path, gRPC method and handler. A path that ends in `/` is followed by an id.
const ROUTES: &[(&str, &str, &str, Handler)] = &[
    ("GET", "/v1/identities/version", "identity/version", version),
    ("GET", "/v1/clusters/inspectcurrent", "cluster/inspectcurrent", cluster),
    ("GET", "/v1/nodes", "node/enumerate", node_ids),
    ("GET", "/v1/nodes/filters", "node/enumeratewithfilters", nodes),
    ("GET", "/v1/nodes/inspect/", "node/inspect", node),
    ("GET", "/v1/nodes/inspectcurrent", "node/inspectcurrent", current_node),
    ("POST", "/v1/nodes/filter-nonoverlapping", "node/filternonoverlappingnodes", non_overlapping),
    ("PUT", "/v1/nodes/attachments/disable/", "node/cordonattachments", jobs::disable),
    ("PUT", "/v1/nodes/attachments/enable/", "node/uncordonattachments", jobs::enable),
    ("PUT", "/v1/nodes/attachments/drain/", "node/drainattachments", jobs::drain),
    ("GET", "/v1/jobs", "job/enumerate", jobs::list),
    ("GET", "/v1/jobs/", "job/getstatus", jobs::status),
    ("PUT", "/v1/jobs/", "job/update", jobs::update),
    ("PUT", "/v1/storagepools/rebalance", "pool/rebalance", jobs::rebalance),
    ("GET", "/v1/storagepools/rebalance/job", "pool/enumeraterebalancejobs", jobs::rebalances),
    (
        "GET",
        "/v1/storagepools/rebalance/job/",
        "pool/getrebalancejobstatus",
        jobs::rebalance_status,
    ),
    (
        "PUT",
        "/v1/storagepools/rebalance/job/",
        "pool/updaterebalancejobstate",
        jobs::steer_rebalance,
    ),
    ("GET", "/v1/volumes", "volume/enumerate", volumes::ids),
    ("POST", volumes::LIST_ROUTE, "volume/inspectwithfilters", volumes::list),
    ("GET", "/v1/volumes/inspect/", "volume/inspect", volumes::inspect),
    ("GET", "/v1/volumes/snapshots", "volume/snapshotenumerate", volumes::snapshots),
    ("PUT", "/v1/volumes/", "volume/update", volumes::update),
    ("DELETE", "/v1/volumes/", "volume/delete", volumes::delete),
    ("GET", KVDB_ROUTE, "service/getkvdbmemberinfo", kvdb),
    ("PUT", "/v1/service/maintenance", "service/maintenance", maintenance),
];

impl Api {
    pub(super) fn answer(
        &self,
        cluster: &mut Cluster,
        caller: Result<Caller, Failure>,
        request: &Request,
    ) -> Reply {
        let (method, path) = (request.method.as_str(), request.path.as_str());
        // The document lacks Portworx's own routes, and the queries of the two rebalance PUTs.
        let openapi = self.openapi.filter(|_| !path.starts_with("/v1/service/"));
        let is_described = !(method == "PUT" && path.starts_with("/v1/storagepools/"));
        if let Some(openapi) = openapi.filter(|_| is_described) {
            blame(cluster, (method, path), openapi.check_request(request));
        }

        let route = ROUTES.iter().filter(|route| route.0 == method).find_map(|route| {
            let id = path.strip_prefix(route.1)?;
            (id.is_empty() != route.1.ends_with('/') && !id.contains('/')).then_some((route, id))
        });
        let route = route.filter(|_| !(path == KVDB_ROUTE && self.dialect.lacks_kvdb_route));
        let Some((&(_, _, name, handler), id)) = route else {
            return Reply::text(StatusCode::NOT_FOUND, "Not Found");
        };
        let answer = caller.and_then(|caller| {
            caller.may_call(name)?;
            let answering = cluster.answering().ok_or_else(Failure::unavailable)?;
            handler(&mut Context { api: self, cluster, caller, request, id, answering })
        });
        let (status, body) = match answer {
            Ok(Body::Checked(text)) => return Reply::new(StatusCode::OK, text),
            Ok(Body::Json(body)) => (StatusCode::OK, body),
            Err(failure) => (failure.status, failure.body()),
        };
        if let Some(openapi) = openapi {
            blame(cluster, (method, path), openapi.check_reply((method, path), status, &body));
        }
        Reply::json(status, &body)
    }
}

pub(super) fn blame(
    cluster: &mut Cluster,
    (method, path): (&str, &str),
    check: Result<(), String>,
) {
    if let Err(flaw) = check {
        cluster.ledger.violation(format!("{method} {path} breaks the OpenAPI document: {flaw}"));
    }
}

/// A successful answer, less its zero values.
#[allow(clippy::unnecessary_wraps, reason = "it is how handlers end")]
pub(super) fn reply(body: Value) -> Answer {
    Ok(Body::Json(render::without_zeros(body)))
}

fn version(_: &mut Context) -> Answer {
    reply(json!({
        "sdk_version": { "major": 0, "minor": 186, "patch": 0, "version": "0.186.0" },
        "version": { "driver": "pxd", "version": VERSION },
    }))
}

fn cluster(call: &mut Context) -> Answer {
    let status = if call.cluster.has_quorum() { "STATUS_OK" } else { "STATUS_NOT_IN_QUORUM" };
    let id = "5f0c1f6e-8d1b-4c58-9a57-2f3de1a7b9c4";
    reply(json!({ "cluster": { "id": id, "name": CLUSTER, "status": status } }))
}

fn node_ids(call: &mut Context) -> Answer {
    let ids: Vec<_> = call.cluster.listed().map(|member| &call.cluster[member].id).collect();
    reply(json!({ "node_ids": ids }))
}

fn nodes(call: &mut Context) -> Answer {
    reply(json!({ "nodes": call.cluster.listed().map(|it| call.node(it)).collect::<Vec<_>>() }))
}

fn node(call: &mut Context) -> Answer {
    reply(json!({ "node": call.node(call.member()?) }))
}

fn current_node(call: &mut Context) -> Answer {
    reply(json!({ "node": call.node(call.answering) }))
}

/// The vendor's way of choosing is not public. This one takes them in order.
fn non_overlapping(call: &mut Context) -> Answer {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Nodes {
        input_nodes: Vec<String>,
        down_nodes: Vec<String>,
    }
    let Nodes { mut input_nodes, down_nodes: mut down } = call.body()?;
    let cluster = &*call.cluster;
    input_nodes.retain(|id| {
        let overlaps = cluster.volumes.values().any(|volume| {
            let ids = || volume.replicas.iter().map(|replica| &cluster[replica.member].id);
            ids().any(|it| it == id) && ids().any(|it| down.contains(it))
        });
        down.extend((!overlaps).then(|| id.clone()));
        !overlaps
    });
    reply(json!({ "node_ids": input_nodes }))
}

fn kvdb(call: &mut Context) -> Answer {
    let seats = render::kvdb_seats(call.cluster).map(|seat| {
        let info = json!({
            "id": seat.etcd_id,
            "is_healthy": seat.is_healthy,
            "leader": seat.is_leader,
            "db_size": render::int64(seat.size),
            "peer_urls": [seat.peer_url],
            "client_urls": [seat.client_url],
        });
        (seat.member, info)
    });
    reply(json!({ "kvdb_member_info": seats.collect::<Map<_, _>>() }))
}

fn maintenance(call: &mut Context) -> Answer {
    match call.request.body["operation"].as_str() {
        Some("Enter") => call.cluster.set_maintenance(call.answering, true),
        Some("Exit") => call.cluster.set_maintenance(call.answering, false),
        Some("Repair") => {}
        _ => return Err(Failure::invalid("Must supply an operation")),
    }
    reply(json!({}))
}
