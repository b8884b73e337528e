//! The operations that the simulator serves.

use http::Method;

use crate::backend::Call;

/// An operation of the REST API. As a [`Call`], it covers the requests about any object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "those that are nouns are GETs, and the rest say what they do")]
pub enum Route {
    Clusters,
    Cluster,
    Nodes,
    Node,
    Suspend,
    Resume,
    Shutdown,
    Restart,
    RemoveNode,
    Pools,
    Volumes,
    Volume,
    DeleteVolume,
    Snapshots,
    Migrations,
    Migration,
    CreateMigration,
    ContinueMigration,
    CancelMigration,
}

pub(super) const ROUTES: [(Route, Method, &str); 19] = [
    (Route::Clusters, Method::GET, ""),
    (Route::Cluster, Method::GET, "{cluster}/"),
    (Route::Nodes, Method::GET, "{cluster}/storage-nodes/"),
    (Route::Node, Method::GET, "{cluster}/storage-nodes/{id}/"),
    (Route::Suspend, Method::POST, "{cluster}/storage-nodes/{id}/suspend"),
    (Route::Resume, Method::POST, "{cluster}/storage-nodes/{id}/resume"),
    (Route::Shutdown, Method::POST, "{cluster}/storage-nodes/{id}/shutdown"),
    (Route::Restart, Method::POST, "{cluster}/storage-nodes/{id}/restart"),
    (Route::RemoveNode, Method::DELETE, "{cluster}/storage-nodes/{id}/"),
    (Route::Pools, Method::GET, "{cluster}/storage-pools/"),
    (Route::Volumes, Method::GET, "{cluster}/storage-pools/{pool}/volumes/"),
    (Route::Volume, Method::GET, "{cluster}/storage-pools/{pool}/volumes/{id}/"),
    (Route::DeleteVolume, Method::DELETE, "{cluster}/storage-pools/{pool}/volumes/{id}/"),
    (Route::Snapshots, Method::GET, "{cluster}/storage-pools/{pool}/snapshots/"),
    (Route::Migrations, Method::GET, "{cluster}/subsystems/{nqn}/migrations/"),
    (Route::Migration, Method::GET, "{cluster}/subsystems/{nqn}/migrations/{id}/"),
    (Route::CreateMigration, Method::POST, "{cluster}/subsystems/{nqn}/migrations/"),
    (Route::ContinueMigration, Method::POST, "{cluster}/subsystems/{nqn}/migrations/{id}/continue"),
    (Route::CancelMigration, Method::DELETE, "{cluster}/subsystems/{nqn}/migrations/{id}/"),
];

/// What every path begins with.
pub(super) const ROOT: &str = "/api/v2/clusters/";

impl Route {
    /// Only the requests about the storage node, volume or migration with this id.
    pub fn of(self, id: &str) -> Call {
        let row = ROUTES.into_iter().find(|row| row.0 == self);
        let (_, method, template) = row.expect("every route has a row");
        Call::route(method, &format!("{ROOT}{}", template.replace("{id}", id)))
    }
}

impl From<Route> for Call {
    fn from(route: Route) -> Self {
        route.of("{id}")
    }
}
