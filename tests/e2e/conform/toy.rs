//! A storage system on loopback that does whatever it is told. It speaks the API of the template
//! for drivers, and a little more.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Router,
    http::{Method, StatusCode, Uri},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

/// How many listings a stop lasts. Time would make what a driver sees a matter of luck.
const STOP_LISTINGS: u32 = 5;

pub const NODES: [&str; 3] = ["worker-1", "worker-2", "worker-3"];

/// Members `m1` to `m3` on [`NODES`], and two volumes on `m1` and `m2`.
pub struct Toy {
    url: String,
    state: Arc<Mutex<State>>,
    _server: JoinSet<()>,
}

#[derive(Default)]
struct State {
    members: BTreeMap<String, Member>,
    volumes: BTreeMap<String, Vec<String>>,
    /// The blank hosts, and the query that wiped each.
    blank: BTreeMap<String, String>,
    posts: Vec<String>,
}

struct Member {
    host: String,
    /// Once it has been told to stop, the listings that are left until it has.
    stops_in: Option<u32>,
    is_closed: bool,
}

impl Member {
    fn on(host: &str) -> Self {
        Self { host: host.into(), stops_in: None, is_closed: false }
    }
}

impl Toy {
    pub async fn start() -> Self {
        let member = |(n, host): (u8, &str)| (format!("m{n}"), Member::on(host));
        let volumes = ["db", "logs"].map(|name| (name.into(), vec!["m1".into(), "m2".into()]));
        let members = (1..).zip(NODES).map(member).collect();
        let state =
            Arc::new(Mutex::new(State { members, volumes: volumes.into(), ..State::default() }));
        let shared = state.clone();
        let answer = async move |method: Method, uri: Uri| {
            let reply = shared.lock().serve(&method, &uri);
            reply.map(|reply| reply.to_string()).ok_or(StatusCode::NOT_FOUND)
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, mut server) =
            (format!("http://{}", listener.local_addr().unwrap()), JoinSet::new());
        server
            .spawn(async { axum::serve(listener, Router::new().fallback(answer)).await.unwrap() });
        Self { url, state, _server: server }
    }

    /// The entry of a backend called `toy`, whose driver is in this file.
    pub fn entry(&self, file: &str) -> Value {
        let grants = json!({"http": [{"name": "api", "url": self.url}]});
        json!({"name": "toy", "source": format!("file:{file}"), "grants": grants})
    }

    /// The path of every write so far.
    pub fn posts(&self) -> Vec<String> {
        self.state.lock().posts.clone()
    }

    pub fn add_member(&self, id: &str, host: &str) {
        self.state.lock().members.insert(id.into(), Member::on(host));
    }

    pub fn take_down(&self, member: &str) {
        self.state.lock().members.get_mut(member).unwrap().stops_in = Some(0);
    }
}

impl State {
    fn serve(&mut self, method: &Method, uri: &Uri) -> Option<Value> {
        let path: Vec<_> = uri.path().split('/').skip(1).collect();
        if method == Method::GET {
            return self.get(&path);
        }
        self.posts.push(uri.path().into());
        match path[..] {
            ["nodes", id, "stop"] => {
                _ = self.members.get_mut(id)?.stops_in.get_or_insert(STOP_LISTINGS);
            }
            ["nodes", id, "start"] => self.members.get_mut(id)?.stops_in = None,
            ["nodes", id, "close"] => self.members.get_mut(id)?.is_closed = true,
            ["nodes", id, "open"] => self.members.get_mut(id)?.is_closed = false,
            ["nodes", id, "remove"] => _ = self.members.remove(id),
            ["volumes", id, "move"] => self.volumes.get_mut(id)?[0] = "m3".into(),
            ["volumes", id, "delete"] => _ = self.volumes.remove(id),
            ["hosts", host, "wipe"] => _ = self.blank.insert(host.into(), uri.query()?.into()),
            ["hosts", host, "join"] if self.blank.remove(host).is_some() => {
                let id = format!("m1-{}", self.posts.len());
                self.members.insert(id, Member::on(host));
            }
            ["hosts", _, "join"] => {}
            _ => return None,
        }
        Some(Value::Null)
    }

    fn get(&mut self, path: &[&str]) -> Option<Value> {
        let member = |(id, member): (&String, &mut Member)| {
            member.stops_in = member.stops_in.map(|left| left.saturating_sub(1));
            let state =
                member.stops_in.map_or("up", |left| if left > 0 { "stopping" } else { "down" });
            let Member { host, is_closed, .. } = member;
            json!({"id": id, "host": host, "state": state, "closed": is_closed, "size": 9, "used": 0})
        };
        match path {
            ["nodes"] => Some(self.members.iter_mut().map(member).collect()),
            ["volumes"] => {
                let is_up =
                    |id: &&String| self.members.get(*id).is_some_and(|it| it.stops_in.is_none());
                let volume = |(id, nodes): (&String, &Vec<String>)| {
                    let synced: Vec<_> = nodes.iter().filter(is_up).collect();
                    json!({"id": id, "used": 1, "nodes": nodes, "synced": synced})
                };
                Some(self.volumes.iter().map(volume).collect())
            }
            ["hosts", host] => {
                Some(json!(self.blank.get(*host).and_then(|it| it.strip_prefix("task="))))
            }
            _ => None,
        }
    }
}
