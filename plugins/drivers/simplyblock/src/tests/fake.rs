//! Just enough of simplyblock to set each trap. It enforces no rule: the tests see what is sent.

use haulout_sdk::http::{Method, Request, Response};
use haulout_sdk::testing::{json, response};
use serde_json::Value;

pub const CLUSTER: &str = "11111111-2222-4333-a444-555555555555";

pub struct Fake {
    /// Null answers 500.
    pub cluster: Value,
    pub nodes: Vec<Value>,
    pub volumes: Vec<Value>,
    pub snapshots: Vec<Value>,
    pub migrations: Vec<Value>,
    /// Such as `POST storage-nodes/a/shutdown?force=false`.
    pub writes: Vec<String>,
    /// The status and the `detail` that every write is answered with.
    pub refusal: Option<(u16, &'static str)>,
    pub loses_replies: bool,
}

impl Fake {
    /// Takes each storage node's id, whose first letter is its host.
    pub fn new(ids: &[&str]) -> Self {
        let cluster = json!({
            "status": "active", "is_re_balancing": false, "max_fault_tolerance": 1, "ha": true,
            "distr_ndcs": 1, "distr_npcs": 1, "utilization_critical": 90, "secret": "",
        });
        let node = |id: &&str| {
            json!({
                "id": id, "status": "online", "health_check": true, "failure_domain": -1,
                "hostname": format!("{}_808{}", &id[..1], id.len()),
                "mgmt_ip": format!("ip-{}", &id[..1]),
                "lvols_max": 10, "capacity": {"size_total": 1000, "size_used": 0},
            })
        };
        let (volumes, snapshots, migrations, writes, refusal, loses_replies) = Default::default();
        let nodes = ids.iter().map(node).collect();
        Self { cluster, nodes, volumes, snapshots, migrations, writes, refusal, loses_replies }
    }

    pub fn node(&mut self, id: &str) -> &mut Value {
        self.nodes.iter_mut().find(|node| node["id"] == id).unwrap()
    }

    pub fn add_volume(&mut self, name: &str, node: &str, nqn: &str, size: u64) {
        self.volumes.push(json!({
            "id": name, "name": name, "status": "online", "storage_node_id": node, "nqn": nqn,
            "size": size, "migrating": false, "high_availability": true, "pool_uuid": "p",
        }));
    }

    /// Ends the newest migration.
    pub fn end_migration(&mut self, status: &str) {
        let migration = self.migrations.last_mut().unwrap();
        (migration["status"], migration["error_message"]) = (json!(status), json!("disk on fire"));
        for volume in self.volumes.iter_mut().filter(|it| it["nqn"] == migration["nqn"]) {
            if status == "done" {
                volume["storage_node_id"] = migration["target_node_id"].clone();
            }
        }
    }

    pub fn serve(&mut self, request: &Request) -> Option<Response> {
        let path = request.path.strip_prefix(&format!("/api/v2/clusters/{CLUSTER}/")).unwrap();
        let segments: Vec<_> = path.split('/').collect();
        if request.method == Method::Get {
            let body = self.get(&segments);
            return Some(if body.is_null() { response(500, "") } else { response(200, body) });
        }
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let verb = if request.method == Method::Post { "POST" } else { "DELETE" };
        let force = request.query.first().map(|(key, value)| format!("?{key}={value}"));
        let target = body["target_node_id"].as_str().map(|id| format!(" {id}"));
        self.writes.push(format!("{verb} {path}{}", force.or(target).unwrap_or_default()));
        if let Some((status, detail)) = self.refusal {
            return Some(response(status, json!({"detail": detail})));
        }
        let reply = self.write(&segments, &body);
        (!self.loses_replies).then(|| response(200, reply))
    }

    fn get(&mut self, segments: &[&str]) -> Value {
        match *segments {
            [""] => self.cluster.clone(),
            ["storage-nodes", ""] => json!(self.nodes),
            ["storage-nodes", id, ""] => self.node(id).clone(),
            ["storage-pools", ""] => json!([{"id": "p"}]),
            [_, "p", "volumes", ""] => json!(self.volumes),
            [_, "p", "volumes", id, ""] => json!(self.volumes.iter().find(|it| it["id"] == id)),
            [_, "p", "snapshots", ""] => json!(self.snapshots),
            [_, nqn, "migrations", ""] => {
                self.migrations.iter().filter(|it| it["nqn"] == nqn).cloned().collect()
            }
            _ => panic!("no route {segments:?}"),
        }
    }

    fn write(&mut self, segments: &[&str], body: &Value) -> Value {
        let newest = self.migrations.last_mut().filter(|it| it["status"] == "running");
        match (segments, newest) {
            (&[_, id, "suspend"], _) => self.node(id)["status"] = json!("suspended"),
            (&[_, id, "resume"], _) => self.node(id)["status"] = json!("online"),
            (&[_, _, "restart"], _) => assert_eq!(body["force"], false),
            (&[_, _, "volumes", id, ""], _) => self.volumes.retain(|volume| volume["id"] != id),
            (&[_, _, "migrations", _, "continue"], Some(it)) => it["phase"] = json!("snap_copy"),
            (&[_, _, "migrations", _, ""], Some(it)) => it["status"] = json!("cancelled"),
            (&[_, _, "migrations", ""], Some(it)) => return with_paths(it.clone()),
            (&[_, nqn, "migrations", ""], None) => {
                let migration = json!({
                    "id": format!("m{}", self.migrations.len()), "nqn": nqn, "error_message": "",
                    "source_node_id": "a", "target_node_id": body["target_node_id"],
                    "phase": "pre_created", "status": "running",
                });
                self.migrations.push(migration.clone());
                return with_paths(migration);
            }
            _ => {}
        }
        Value::Null
    }
}

fn with_paths(mut migration: Value) -> Value {
    migration["connect_strings"] = json!([{
        "nqn": migration["nqn"], "ip": "$(HOME); reboot", "port": 1, "transport": "tcp",
        "nr-io-queues": 2, "reconnect-delay": 3, "ctrl-loss-tmo": 3600, "fast-io-fail-tmo": 4,
        "keep-alive-tmo": 5, "connect": "sudo nvme connect",
    }]);
    migration
}
