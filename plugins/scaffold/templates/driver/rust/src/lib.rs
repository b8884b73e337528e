//! Reads a storage system over HTTP, and stops and starts its members.

#[cfg(test)]
mod tests;

use haulout_sdk::backend::{Cluster, Member, MemberState, Pool, Replica, Volume};
use haulout_sdk::driver::{
    Failure, Inventory, Outcome, PodSelector, Power, Progress, Reading, Subject, Task, Traits,
};
use haulout_sdk::{Need, Plugin, http};

/// The name of the HTTP grant. The host knows its address, and adds the credential.
const API: &str = "api";

// The fields are the driver's settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Driver {
    /// The namespace of the storage system's pods.
    namespace: String,
}

impl Default for Driver {
    fn default() -> Self {
        let namespace = "storage".into();
        Self { namespace }
    }
}

// Name here each further trait that you implement.
haulout_sdk::export_driver!(Driver: Power);

impl Plugin for Driver {
    fn needs() -> Vec<Need> {
        vec![Need::http(API)]
    }
}

#[derive(serde::Deserialize)]
struct ApiNode {
    id: String,
    host: String,
    state: String,
    size: u64,
    used: u64,
}

#[derive(serde::Deserialize)]
struct ApiVolume {
    id: String,
    used: u64,
    /// The ids of the nodes that have a replica.
    nodes: Vec<String>,
    /// Those among them whose replica is current.
    synced: Vec<String>,
}

impl Inventory for Driver {
    fn describe_backend(&self) -> Traits {
        Traits {
            pods: vec![PodSelector::new(&self.namespace, &[("app", "storage")])],
            needs_stop: true,
            stops_under_applications: false,
            needs_disruption_budget: true,
            starts_under_cordon: true,
            moves_only_known_volumes: false,
            rebalancing_lag: 0,
        }
    }

    fn read(&self) -> Result<Reading, Failure> {
        let volumes: Vec<ApiVolume> = http::get(API, "/volumes").fetch()?;
        let volumes = volumes.into_iter().map(|volume| {
            let replica = |id| Replica::new(id, volume.synced.contains(id));
            Volume {
                used: volume.used,
                ..Volume::new(volume.id, volume.nodes.iter().map(replica))
            }
        });
        Ok(Reading::new(Cluster::new(members()?), volumes))
    }
}

impl Power for Driver {
    fn stop(&self, _: &Task, subject: &Subject) -> Outcome {
        switch(subject, MemberState::Online, MemberState::Offline, "stop")
    }

    // This API shows `stopping` once it has accepted a stop, so an online member has none pending.
    fn start(&self, _: &Task, subject: &Subject) -> Outcome {
        switch(subject, MemberState::Offline, MemberState::Online, "start")
    }
}

/// Looks before it acts, as the host repeats the call and any reply may be lost.
fn switch(subject: &Subject, from: MemberState, to: MemberState, action: &str) -> Outcome {
    let id = &subject.member;
    let Some(member) = members()?.into_iter().find(|member| member.id == *id) else {
        return Err(Failure::invalid(format!("there is no member {id}")));
    };
    if member.state == to {
        return Ok(Progress::done());
    }
    if member.state == from {
        let reply = http::post(API, &format!("/nodes/{id}/{action}")).send()?;
        let (status, words) = (reply.status, reply.excerpt());
        let message = format!("cannot {action} {id}: {status}: {words}");
        match status {
            200..300 => {}
            401 | 403 => return Err(Failure::denied(message)),
            409 => return Err(Failure::refused(message)),
            _ => return Err(Failure::unavailable(message)),
        }
    }
    Ok(Progress::working(format!("waiting for {id} to {action}")))
}

fn members() -> Result<Vec<Member>, Failure> {
    let nodes: Vec<ApiNode> = http::get(API, "/nodes").fetch()?;
    let members = nodes.into_iter().map(|node| {
        let state = match node.state.as_str() {
            "up" => MemberState::Online,
            "starting" => MemberState::Starting,
            "stopping" => MemberState::Stopping,
            "down" => MemberState::Offline,
            _ => MemberState::Faulty,
        };
        Member {
            status: node.state,
            pools: vec![Pool::new(node.size, node.used)],
            ..Member::new(node.id, node.host, state)
        }
    });
    Ok(members.collect())
}
