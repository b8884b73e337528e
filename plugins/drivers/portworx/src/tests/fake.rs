//! A Portworx whose state is its own JSON, so that a test can bend any field.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use haulout_sdk::http::{Method, Request, Response};
use haulout_sdk::testing::{json, response};
use serde_json::Value;

use crate::api::node::GIB;

pub type Shared = Rc<RefCell<Fake>>;

#[derive(Default)]
pub struct Fake {
    pub nodes: BTreeMap<String, Value>,
    pub volumes: BTreeMap<String, Value>,
    pub jobs: Vec<Value>,
    /// Replies that take the place of the usual ones, by path.
    pub canned: BTreeMap<String, (u16, String)>,
    /// Updates of an HA level that are refused, by volume.
    pub stubborn: Vec<String>,
    /// Where a replica goes if no node is named.
    pub favourite: String,
    /// Counts down with each write. The one that takes it to 0 loses its reply.
    pub writes_until_loss: usize,
    /// Each write but those of labels, such as `v1 +c`, `v1 -a` or `Delete /v1/volumes/s1`.
    pub log: Vec<String>,
    /// Drops that have been accepted and do not show yet.
    drops: BTreeMap<String, String>,
}

impl Fake {
    pub fn new() -> Self {
        let mut fake = Self::default();
        for id in ["a", "b", "c", "d"] {
            fake.join(id, &format!("node-{id}"));
        }
        fake
    }

    pub fn join(&mut self, id: &str, node: &str) {
        let member = json!({
            "id": id,
            "scheduler_node_name": node,
            "status": "STATUS_OK",
            "mgmt_ip": format!("ip-{id}"),
            "node_labels": {"PX Version": "3.7.0.0-1a2b3c"},
            "pools": [{"TotalSize": (100 * GIB).to_string()}],
        });
        self.nodes.insert(id.into(), member);
    }

    pub fn node(&mut self, id: &str) -> &mut Value {
        self.nodes.get_mut(id).unwrap()
    }

    pub fn fill(&mut self, id: &str, gib: u64) {
        self.node(id)["pools"][0]["Used"] = (gib * GIB).to_string().into();
    }

    /// A volume of 10 GiB, with a replica on each member whose letter is given.
    pub fn add(&mut self, id: &str, members: &str) -> &mut Value {
        let volume = json!({
            "id": id,
            "locator": {"name": format!("pvc-{id}"), "volume_labels": {}},
            "usage": (10 * GIB).to_string(),
            "spec": {"ha_level": members.len().to_string()},
            "replica_sets": [{"nodes": members.chars().collect::<Vec<_>>()}],
            "runtime_state": [{"runtime_state": {"RuntimeState": "clean"}}],
        });
        self.volumes.entry(id.into()).insert_entry(volume).into_mut()
    }

    pub fn add_child(&mut self, id: &str, members: &str, readonly: bool) {
        let child = self.add(id, members);
        (child["source"], child["readonly"]) = (json!({"parent": "v1"}), readonly.into());
    }

    pub fn volume(&mut self, id: &str) -> &mut Value {
        self.volumes.get_mut(id).unwrap()
    }

    pub fn can(&mut self, path: &str, status: u16, body: &str) {
        self.canned.insert(path.into(), (status, body.into()));
    }

    /// Each volume's members, such as `v1:bc v2:d`. It fails if any is labelled or not at rest.
    pub fn layout(&self) -> String {
        assert_eq!(self.drops, BTreeMap::new());
        let volumes = self.volumes.iter().map(|(id, volume)| {
            assert_eq!(volume["locator"]["volume_labels"], json!({}), "{id}");
            assert_eq!(volume["runtime_state"][0]["runtime_state"]["RuntimeState"], "clean");
            format!("{id}:{}", members(volume).concat())
        });
        volumes.collect::<Vec<_>>().join(" ")
    }

    /// Ends every copy and every drop.
    pub fn catch_up(&mut self) {
        for (id, volume) in &mut self.volumes {
            let mut nodes = members(volume);
            let state = &mut volume["runtime_state"][0]["runtime_state"];
            nodes.extend(state["ReplNewNodeMid"].as_str().map(String::from));
            *state = json!({"RuntimeState": "clean"});
            if let Some(dropped) = self.drops.remove(id) {
                nodes.retain(|node| *node != dropped);
            }
            nodes.sort();
            volume["spec"]["ha_level"] = nodes.len().to_string().into();
            volume["replica_sets"][0]["nodes"] = nodes.into();
        }
    }

    pub fn serve(&mut self, request: &Request) -> Option<Response> {
        let is_write = matches!(request.method, Method::Put | Method::Delete);
        let body = serde_json::from_slice(&request.body).unwrap_or(Value::Null);
        if is_write && body.get("labels").or(body.get("spec")).is_none() {
            let query = request.query.iter().map(|(name, value)| [" ", name, "=", value].concat());
            self.log.push(request.path.clone() + &query.collect::<String>());
        }
        let reply = match self.canned.get(&request.path) {
            Some((status, body)) => response(*status, body),
            None => match self.answer(request, &body) {
                Ok(body) => response(200, body),
                Err((status, message)) => response(status, json!({"message": message})),
            },
        };
        let is_lost = is_write && self.writes_until_loss == 1;
        self.writes_until_loss = self.writes_until_loss.saturating_sub(is_write.into());
        (!is_lost).then_some(reply)
    }

    fn answer(&mut self, request: &Request, body: &Value) -> Result<Value, (u16, &'static str)> {
        let (folder, id) = request.path.rsplit_once('/').unwrap();
        let of_kind = |snapshot| {
            self.volumes.values().filter(move |volume| (volume["readonly"] == true) == snapshot)
        };
        let ids = |snapshot| of_kind(snapshot).map(|volume| &volume["id"]).collect::<Vec<_>>();
        Ok(match (request.method, folder, id) {
            (_, _, "inspectcurrent") => json!({"cluster": {"name": "Px-1", "status": "STATUS_OK"}}),
            (_, _, "filters") => json!({"nodes": self.nodes.values().collect::<Vec<_>>()}),
            (_, _, "memberinfo") => {
                let healthy = json!({"is_healthy": true});
                json!({"kvdb_member_info": {"a": healthy, "b": healthy, "c": healthy}})
            }
            (_, "/v1", "jobs") => json!({"jobs": self.jobs}),
            (_, "/v1", "volumes") => json!({"volume_ids": ids(false)}),
            (_, _, "snapshots") => json!({"volume_snapshot_ids": ids(true)}),
            (_, _, "inspectwithfilters") => {
                json!({"volumes": of_kind(false).map(|it| json!({"volume": it})).collect::<Value>()})
            }
            (_, "/v1/volumes/inspect", _) => {
                json!({"volume": self.volumes.get(id).ok_or((404, "not found"))?})
            }
            (Method::Put, "/v1/volumes", _) => self.update(id, body).map(|()| json!({}))?,
            (Method::Delete, "/v1/volumes", _) => json!({"was": self.volumes.remove(id)}),
            (_, "/v1/nodes/attachments/drain", _) => {
                let drain = json!({"node_id": id, "issuer": body["issuer"]});
                self.jobs.push(json!({"id": "j1", "state": "RUNNING", "drain_attachments": drain}));
                json!({})
            }
            (Method::Put, ..) => json!({}),
            _ => return Err((404, "no such route")),
        })
    }

    fn update(&mut self, id: &str, body: &Value) -> Result<(), (u16, &'static str)> {
        let volume = self.volumes.get_mut(id).unwrap();
        let labels = volume["locator"]["volume_labels"].as_object_mut().unwrap();
        labels.extend(body["labels"].as_object().cloned().unwrap_or_default());
        labels.retain(|_, value| value != "");
        let Some(level) = body["spec"]["ha_level"].as_str() else { return Ok(()) };
        if self.stubborn.iter().any(|stubborn| stubborn == id) {
            return Err((500, "policy violation"));
        }

        let (level, had) = (level.parse::<usize>().unwrap(), members(volume));
        let change = body["spec"]["replica_set"].as_object().unwrap().get("nodes");
        let node = change.map_or(self.favourite.as_str(), |nodes| nodes[0].as_str().unwrap());
        let state = &mut volume["runtime_state"][0]["runtime_state"];
        assert_eq!(state["RuntimeState"], "clean", "{id} was changed during a copy");
        assert!((1..=3).contains(&level) && level.abs_diff(had.len()) == 1);
        assert_eq!(had.iter().any(|member| member == node), level < had.len());
        if level > had.len() {
            *state = json!({"RuntimeState": "resync", "ReplNewNodeMid": node});
            self.log.push(format!("{id} +{node}"));
        } else if self.drops.insert(id.into(), node.into()).is_none() {
            self.log.push(format!("{id} -{node}"));
        }
        Ok(())
    }
}

fn members(volume: &Value) -> Vec<String> {
    serde_json::from_value(volume["replica_sets"][0]["nodes"].clone()).unwrap()
}
