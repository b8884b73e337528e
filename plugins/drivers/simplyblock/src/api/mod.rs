//! The calls of simplyblock's REST API, version 2.
//!
//! The paths of collections and items end in a slash, and those of actions do not.

mod objects;

use haulout_sdk::driver::Failure;
use haulout_sdk::http::{BadStatus, Method, Request, Response};
use haulout_sdk::{Context, Error, Result, ensure, text};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

pub use self::objects::{Cluster, Migration, Node, Snapshot, Status, Volume};

/// The endpoint of the API server.
pub const ENDPOINT: &str = "api";

/// The HTTP status behind an error, if simplyblock answered at all.
pub fn status(error: &Error) -> Option<u16> {
    error.downcast_ref::<BadStatus>().map(|bad| bad.status)
}

#[derive(Clone, Copy)]
pub struct Api<'a> {
    pub cluster: &'a str,
}

#[derive(Deserialize)]
pub struct Pool {
    id: String,
}

impl Api<'_> {
    /// `None` on a 500, which is all that the API can say of a cluster during a node's removal.
    pub fn cluster(self) -> Result<Option<Cluster>> {
        let cluster: Cluster = match self.get(&[]) {
            Err(error) if status(&error) == Some(500) => return Ok(None),
            Err(error) if status(&error) == Some(404) => {
                return Err(error.context("check the setting `clusterId` and the endpoint's URL"));
            }
            other => other?,
        };
        if cluster.reveals_secret() {
            return Err(Failure::denied(format!(
                "simplyblock's replies hold the cluster's secret; add `redact: [secret]` to the \
                 grant of endpoint `{ENDPOINT}`"
            ))
            .into());
        }
        Ok(Some(cluster))
    }

    pub fn nodes(self) -> Result<Vec<Node>> {
        self.get(&["storage-nodes"])
    }

    pub fn node(self, id: &str) -> Result<Node> {
        self.get(&["storage-nodes", id])
    }

    /// Takes `suspend` or `resume`, which are done once they are answered.
    pub fn switch(self, node: &str, action: &str) -> Result<()> {
        send(&self.action(&["storage-nodes", node], action)?).map(drop)
    }

    pub fn shut_down(self, node: &str, is_forced: bool) -> Result<()> {
        let request = self.action(&["storage-nodes", node], "shutdown")?;
        send(&request.query("force", &is_forced.to_string())).map(drop)
    }

    /// Never by force, which would bounce a node that has come online meanwhile.
    pub fn restart(self, node: &str) -> Result<()> {
        let request = self.action(&["storage-nodes", node], "restart")?;
        send(&request.json(&json!({"force": false}))?).map(drop)
    }

    pub fn remove(self, node: &str) -> Result<()> {
        send(&self.request(Method::Delete, &["storage-nodes", node])?).map(drop)
    }

    pub fn pools(self) -> Result<Vec<Pool>> {
        self.get(&["storage-pools"])
    }

    pub fn volumes(self) -> Result<Vec<Volume>> {
        self.volumes_in(&self.pools()?)
    }

    pub fn volumes_in(self, pools: &[Pool]) -> Result<Vec<Volume>> {
        self.gather(pools, "volumes")
    }

    pub fn snapshots_in(self, pools: &[Pool]) -> Result<Vec<Snapshot>> {
        self.gather(pools, "snapshots")
    }

    pub fn reread(self, volume: &Volume) -> Result<Volume> {
        self.get(&volume.path())
    }

    pub fn delete(self, volume: &Volume) -> Result<()> {
        send(&self.request(Method::Delete, &volume.path())?).map(drop)
    }

    /// Those that have ended too. A subsystem that is gone has none.
    pub fn migrations(self, nqn: &str) -> Result<Vec<Migration>> {
        match self.get(&["subsystems", nqn, "migrations"]) {
            Err(error) if status(&error) == Some(404) => Ok(Vec::new()),
            other => other,
        }
    }

    /// Moves no data. Repeated before the migration is continued, it returns the same one.
    pub fn create_migration(self, nqn: &str, target: &str) -> Result<Migration> {
        let request = self.request(Method::Post, &["subsystems", nqn, "migrations"])?;
        fetch(&request.json(&json!({"target_node_id": target}))?)
    }

    pub fn continue_migration(self, nqn: &str, id: &str) -> Result<()> {
        let request = self.action(&["subsystems", nqn, "migrations", id], "continue")?;
        send(&request.json(&json!({}))?).map(drop)
    }

    /// One that has just ended is no error.
    pub fn cancel_migration(self, nqn: &str, id: &str) -> Result<()> {
        match send(&self.request(Method::Delete, &["subsystems", nqn, "migrations", id])?) {
            Err(error) if status(&error) != Some(400) => Err(error),
            _ => Ok(()),
        }
    }

    fn gather<T: DeserializeOwned>(self, pools: &[Pool], collection: &str) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for pool in pools {
            all.extend(self.get::<Vec<T>>(&["storage-pools", &pool.id, collection])?);
        }
        Ok(all)
    }

    fn get<T: DeserializeOwned>(self, segments: &[&str]) -> Result<T> {
        fetch(&self.request(Method::Get, segments)?)
    }

    fn action(self, segments: &[&str], action: &str) -> Result<Request> {
        let mut request = self.request(Method::Post, segments)?;
        request.path.push_str(action);
        Ok(request)
    }

    fn request(self, method: Method, segments: &[&str]) -> Result<Request> {
        let mut path = format!("/api/v2/clusters/{}/", self.cluster);
        for segment in segments {
            let is_plain = segment.starts_with(|c: char| c.is_ascii_alphanumeric())
                && segment.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
            ensure!(is_plain, "{:?} is not an id of simplyblock's", text::clip(segment));
            path.extend([segment, "/"]);
        }
        Ok(Request::new(method, ENDPOINT, &path))
    }
}

fn send(request: &Request) -> Result<Response> {
    #[derive(Deserialize)]
    struct Refusal {
        detail: String,
    }

    let response = request.send()?;
    if (200..300).contains(&response.status) {
        return Ok(response);
    }
    let excerpt = match response.json() {
        Ok(Refusal { detail }) => text::clip(&detail).into(),
        Err(_) if response.body.is_empty() => "no reason given".into(),
        Err(_) => response.excerpt(),
    };
    let error =
        Error::from(BadStatus { endpoint: ENDPOINT.into(), status: response.status, excerpt });
    Err(match response.status {
        401 | 403 => error.context("the token must be the cluster's secret or an administrator's"),
        _ => error,
    })
}

fn fetch<T: DeserializeOwned>(request: &Request) -> Result<T> {
    let nonsense = || format!("endpoint `{ENDPOINT}` gave an unexpected reply to {}", request.path);
    send(request)?.json().with_context(nonsense)
}
