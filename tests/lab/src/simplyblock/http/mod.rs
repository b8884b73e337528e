//! The REST API, version 2.

mod render;
mod route;

use std::sync::{Arc, LazyLock};

use http::{HeaderValue, StatusCode};
use serde_json::{Value, json};

pub use self::route::Route;
use self::route::{ROOT, ROUTES};
use super::{
    Harm, Shared,
    model::{Cluster, Refusal, Ruling},
};
use crate::{
    Request,
    backend::{Faults, OpenApi, Reply, Service, arguments, parameter},
};

pub(super) static OPENAPI: LazyLock<Option<OpenApi>> =
    LazyLock::new(|| OpenApi::read("simplyblock-openapi.json"));

pub(super) struct Api {
    pub(super) shared: Arc<Shared>,
    /// An administrator's service-account token. The cluster's secret is accepted too.
    pub(super) token: String,
    pub(super) faults: Faults,
}

impl Service for Api {
    fn faults(&self) -> &Faults {
        &self.faults
    }

    fn answer(&self, request: &Request, authorization: Option<&HeaderValue>) -> Reply {
        let token = authorization.and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
        let answer = |cluster: &mut Cluster| {
            let is_known = token.is_some_and(|it| it == self.token || it == cluster.secret);
            let reply = match find_route(request, &request.path) {
                None => misdirected(request),
                Some(_) if !is_known => self.refuse(StatusCode::UNAUTHORIZED),
                Some((route, ids)) => serve(cluster, route, &ids, request).unwrap_or_else(refusal),
            };
            audit(cluster, request, &reply);
            reply
        };
        if request.is_write() { self.shared.change(answer) } else { self.shared.with(answer) }
    }

    fn refuse(&self, status: StatusCode) -> Reply {
        match status {
            StatusCode::UNAUTHORIZED => detail(status, "Invalid token"),
            StatusCode::INTERNAL_SERVER_ERROR => refusal(Refusal::Unexplained),
            _ => detail(status, "Injected failure"),
        }
    }
}

fn find_route<'a>(request: &Request, path: &'a str) -> Option<(Route, Vec<&'a str>)> {
    let path = path.strip_prefix(ROOT)?;
    let mut routes = ROUTES.into_iter().filter(|(_, method, _)| *method == request.method);
    routes.find_map(|(route, _, template)| Some((route, arguments(template, path)?)))
}

/// A path that is wrong only in its last slash is redirected.
fn misdirected(request: &Request) -> Reply {
    let path = &request.path;
    let other = path.strip_suffix('/').map_or_else(|| format!("{path}/"), str::to_owned);
    if find_route(request, &other).is_none() {
        return detail(StatusCode::NOT_FOUND, "Not Found");
    }
    Reply { location: Some(other), ..Reply::new(StatusCode::TEMPORARY_REDIRECT, "") }
}

fn audit(cluster: &mut Cluster, request: &Request, reply: &Reply) {
    let Some(openapi) = OPENAPI.as_ref() else { return };
    let (method, path) = (request.method.as_str(), request.path.as_str());
    let body = serde_json::from_slice(&reply.body).unwrap_or_default();
    let check_reply = |()| openapi.check_reply((method, path), reply.status, &body);
    if let Err(flaw) = openapi.check_request(request).and_then(check_reply) {
        cluster.ledger.blame(Harm::Violation(format!("{method} {path}: {flaw}")));
    }
}

fn detail(status: StatusCode, text: &str) -> Reply {
    Reply::json(status, &json!({ "detail": text }))
}

fn refusal(refusal: Refusal) -> Reply {
    match refusal {
        Refusal::Precondition(text) => detail(StatusCode::BAD_REQUEST, &text),
        Refusal::Unknown(text) => detail(StatusCode::NOT_FOUND, &text),
        Refusal::Conflict(text) => detail(StatusCode::CONFLICT, &text),
        Refusal::Malformed(place) => {
            let error = json!({ "loc": [place], "msg": "Field required", "type": "missing" });
            Reply::json(StatusCode::UNPROCESSABLE_ENTITY, &json!({ "detail": [error] }))
        }
        Refusal::Unexplained => {
            Reply::new(StatusCode::INTERNAL_SERVER_ERROR, "Internal Server Error")
        }
    }
}

fn body(request: &Request) -> Ruling<&Value> {
    request.body.is_object().then_some(&request.body).ok_or(Refusal::Malformed("body"))
}

/// `ids` are the path's arguments, from the cluster's id on.
fn serve(cluster: &mut Cluster, route: Route, ids: &[&str], request: &Request) -> Ruling<Reply> {
    let [id, first, second] = [0, 1, 2].map(|index| ids.get(index).copied().unwrap_or_default());
    if route != Route::Clusters && id != cluster.id {
        return Err(Refusal::Unknown(format!("Cluster {id} not found")));
    }
    if request.path.contains("/storage-pools/") && route != Route::Pools && first != cluster.pool {
        return Err(Refusal::Unknown(format!("Pool {first} not found")));
    }
    let node = cluster.find_node(first);
    let migration = cluster.find_migration(first, second);
    let empty = |status| move |()| Reply::new(status, "");
    let (done, accepted) = (empty(StatusCode::NO_CONTENT), empty(StatusCode::ACCEPTED));
    let found = match route {
        // The response model lacks the status that a cluster has during a removal.
        Route::Clusters | Route::Cluster if cluster.is_shrinking() => {
            return Err(Refusal::Unexplained);
        }
        Route::Clusters => json!([render::cluster(cluster)]),
        Route::Cluster => render::cluster(cluster),
        Route::Nodes => (0..cluster.nodes.len()).map(|it| render::node(cluster, it)).collect(),
        Route::Node => render::node(cluster, node?),
        Route::Suspend => return cluster.suspend(node?).map(done),
        Route::Resume => return cluster.resume(node?).map(done),
        Route::Shutdown => {
            let is_forced = parameter(request, "force").is_some_and(|it| it == "true");
            return cluster.shut_down(node?, is_forced).map(accepted);
        }
        Route::Restart => {
            cluster.restart(node?, body(request)?["force"] == true);
            return Ok(accepted(()));
        }
        Route::RemoveNode => return cluster.remove(node?).map(done),
        Route::Pools => json!([render::pool(cluster)]),
        Route::Volumes => cluster.volumes.iter().map(|it| render::volume(cluster, it)).collect(),
        Route::Volume => render::volume(cluster, cluster.find_volume(second)?),
        Route::DeleteVolume => return cluster.delete_volume(second).map(done),
        Route::Snapshots => {
            cluster.snapshots.iter().map(|it| render::snapshot(cluster, it)).collect()
        }
        Route::Migrations => {
            cluster.find_subsystem(first)?;
            let all = cluster.migrations.iter().filter(|migration| migration.nqn == first);
            all.map(|it| render::migration(cluster, it)).collect()
        }
        Route::Migration => render::migration(cluster, &cluster.migrations[migration?]),
        Route::CreateMigration => {
            let target = body(request)?["target_node_id"].as_str();
            let index =
                cluster.create_migration(first, target.ok_or(Refusal::Malformed("body"))?)?;
            let migration = &cluster.migrations[index];
            let reply = Reply::json(StatusCode::CREATED, &render::invitation(cluster, migration));
            let location = Some(format!("{}{}/", request.path, migration.id));
            return Ok(Reply { location, ..reply });
        }
        Route::ContinueMigration => {
            body(request)?;
            cluster.continue_migration(migration?)?;
            json!({ "migration_id": second })
        }
        Route::CancelMigration => {
            cluster.cancel_migration(migration?)?;
            json!({ "status": "cancelled" })
        }
    };
    Ok(Reply::json(StatusCode::OK, &found))
}
