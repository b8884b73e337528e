//! A storage driver that keeps its contract, but for one flaw. Its backend is the tests' toy.

use std::cell::{Cell, RefCell};

use haulout_sdk::backend::{Cluster, Member, MemberState, Pool, Replica, Volume};
use haulout_sdk::driver::{
    Evacuation, Failure, FailureKind, Inventory, Membership, Order, Outcome, Placement, Power,
    Progress, Reading, Rebuild, Subject, Task, Traits, Wish,
};
use haulout_sdk::{Finding, Need, Plugin, http};
use serde::Deserialize;
use serde::de::DeserializeOwned;

const API: &str = "api";

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Flaw {
    None,
    NamesReplicasByNode,
    ReadsOnce,
    VetsByTrying,
    FallsBackOnMemory,
    GivesUpWhenUnreachable,
    WaitsOutErrors,
    HidesDenial,
    TakesNonsenseForNoVolumes,
    CrashesOnNonsense,
    RetriesUnknownMembers,
    RemovesReplicas,
    WipesTheSuccessor,
    EvacuatesByDeleting,
    IsDoneTooSoon,
    NeverEnds,
    IgnoresPause,
    IgnoresCancel,
    StopsBlindly,
    WipesForEachTask,
    TrustsItsCursor,
    TrustsItsMemory,
    ResendsAtOnce,
    GivesUpWithoutReply,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Probe {
    flaw: Flaw,
}

thread_local! {
    static LAST_READING: RefCell<Option<Reading>> = const { RefCell::new(None) };
    static HAS_SENT_STOP: Cell<bool> = const { Cell::new(false) };
}

haulout_sdk::export_driver!(Probe: Power, Placement, Evacuation, Membership, Rebuild);

impl Plugin for Probe {
    fn needs() -> Vec<Need> {
        vec![Need::http(API)]
    }
}

#[derive(Deserialize)]
struct ApiNode {
    id: String,
    host: String,
    state: String,
    closed: bool,
}

#[derive(Deserialize)]
struct ApiVolume {
    id: String,
    nodes: Vec<String>,
    synced: Vec<String>,
}

impl Probe {
    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == flaw
    }

    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        let reply = http::get(API, path).fetch();
        let failure = match reply {
            Ok(reply) => return Ok(reply),
            Err(error) => Failure::from(error),
        };
        let says = |words| failure.message.contains(words);
        let kind = match self.flaw {
            Flaw::GivesUpWhenUnreachable if says("cannot reach") => FailureKind::Refused,
            Flaw::HidesDenial => FailureKind::Unavailable,
            Flaw::CrashesOnNonsense if says("unexpected reply") => std::process::abort(),
            _ => failure.kind,
        };
        Err(Failure { kind, ..failure })
    }

    fn post(&self, path: &str, task: &Task) -> Outcome {
        let send = || http::post(API, path).query("task", &task.id).fetch::<()>();
        match (send(), self.flaw) {
            (Err(_), Flaw::ResendsAtOnce) => send()?,
            (Err(error), Flaw::GivesUpWithoutReply) => {
                return Err(Failure::refused(error.to_string()));
            }
            (reply, _) => reply?,
        }
        Ok(Progress::working(format!("waiting for {path}")))
    }

    fn members(&self) -> Result<Vec<Member>, Failure> {
        let member = |ApiNode { id, host, state, closed }| {
            let state = match state.as_str() {
                "up" => MemberState::Online,
                "stopping" => MemberState::Stopping,
                "down" => MemberState::Offline,
                _ => MemberState::Faulty,
            };
            Member { pools: vec![Pool::new(10, 0)], open: !closed, ..Member::new(id, host, state) }
        };
        Ok(self.get::<Vec<_>>("/nodes")?.into_iter().map(member).collect())
    }

    fn member(&self, Subject { member: id, .. }: &Subject) -> Result<Member, Failure> {
        let member = self.members()?.into_iter().find(|member| member.id == *id);
        member.ok_or_else(|| match self.flaw {
            Flaw::RetriesUnknownMembers => Failure::unavailable(format!("cannot find {id}")),
            _ => Failure::invalid(format!("there is no member {id}")),
        })
    }

    fn volumes(&self) -> Result<Vec<Volume>, Failure> {
        let volumes: Vec<ApiVolume> = match self.get("/volumes") {
            Err(Failure { message, .. })
                if self.has(Flaw::TakesNonsenseForNoVolumes) && message.contains("unexpected") =>
            {
                Vec::new()
            }
            reply => reply?,
        };
        let volume = |ApiVolume { id, nodes, synced }| {
            Volume::new(id, nodes.iter().map(|node| Replica::new(node, synced.contains(node))))
        };
        Ok(volumes.into_iter().map(volume).collect())
    }

    fn volume_on(&self, subject: &Subject) -> Result<Option<String>, Failure> {
        Ok(self.volumes()?.into_iter().find(|it| it.is_on(&subject.member)).map(|it| it.id))
    }

    fn look(&self) -> Result<Reading, Failure> {
        let (members, mut volumes) = (self.members()?, self.volumes()?);
        if self.has(Flaw::NamesReplicasByNode) {
            let stray = [Replica::new("worker-2", true)];
            volumes.push(Volume::new("stray", stray));
        }
        Ok(Reading::new(Cluster::new(members), volumes))
    }
}

impl Inventory for Probe {
    fn describe_backend(&self) -> Traits {
        Traits {
            pods: Vec::new(),
            needs_stop: true,
            stops_under_applications: false,
            needs_disruption_budget: false,
            starts_under_cordon: true,
            moves_only_known_volumes: false,
            rebalancing_lag: 0,
        }
    }

    fn read(&self) -> Result<Reading, Failure> {
        let reading = match (LAST_READING.with_borrow(Clone::clone), self.flaw) {
            (Some(last), Flaw::ReadsOnce) => last,
            (Some(last), Flaw::FallsBackOnMemory) => self.look().unwrap_or(last),
            _ => self.look()?,
        };
        LAST_READING.set(Some(reading.clone()));
        Ok(reading)
    }
}

impl Power for Probe {
    fn stop(&self, task: &Task, subject: &Subject) -> Outcome {
        let waiting = Progress::working("waiting for it to stop");
        let member = match self.member(subject) {
            Err(Failure { kind: FailureKind::Unavailable, message })
                if self.has(Flaw::WaitsOutErrors) && !message.contains("unexpected") =>
            {
                return Ok(waiting);
            }
            member => member?,
        };
        let stop = || self.post(&format!("/nodes/{}/stop", subject.member), task);
        match (member.state, self.flaw) {
            (MemberState::Offline, _) => {
                HAS_SENT_STOP.set(false);
                Ok(Progress::done())
            }
            (MemberState::Stopping, Flaw::IsDoneTooSoon) => Ok(Progress::done()),
            (_, Flaw::TrustsItsCursor) => {
                let _ = task.cursor.is_none().then(stop);
                Ok(waiting.with_cursor("sent"))
            }
            (_, Flaw::TrustsItsMemory) if !HAS_SENT_STOP.replace(true) => stop(),
            (MemberState::Online, _) | (_, Flaw::StopsBlindly) => stop(),
            _ => Ok(waiting),
        }
    }

    fn start(&self, task: &Task, subject: &Subject) -> Outcome {
        match self.member(subject)?.state {
            MemberState::Online => Ok(Progress::done()),
            MemberState::Offline => self.post(&format!("/nodes/{}/start", subject.member), task),
            _ => Ok(Progress::working("waiting for its stop to end")),
        }
    }
}

impl Placement for Probe {
    fn close(&self, task: &Task, subject: &Subject) -> Outcome {
        match self.member(subject)? {
            Member { open: false, .. } => Ok(Progress::done()),
            _ if self.has(Flaw::NeverEnds) => Ok(Progress::working("thinking it over")),
            Member { id, .. } => self.post(&format!("/nodes/{id}/close"), task),
        }
    }

    fn open(&self, task: &Task, subject: &Subject) -> Outcome {
        match self.member(subject)? {
            Member { open: true, .. } => Ok(Progress::done()),
            Member { id, .. } => self.post(&format!("/nodes/{id}/open"), task),
        }
    }
}

impl Evacuation for Probe {
    fn evacuate(&self, task: &Task, subject: &Subject, order: &Order) -> Outcome {
        self.member(subject)?;
        let Some(volume) = self.volume_on(subject)? else { return Ok(Progress::done()) };
        match order.wish {
            Wish::Pause if !self.has(Flaw::IgnoresPause) => Ok(Progress::paused("")),
            Wish::Cancel if !self.has(Flaw::IgnoresCancel) => Ok(Progress::cancelled("")),
            _ if self.has(Flaw::EvacuatesByDeleting) => {
                self.post(&format!("/volumes/{volume}/delete"), task)
            }
            _ => self.post(&format!("/volumes/{volume}/move"), task),
        }
    }
}

impl Membership for Probe {
    fn vet(&self, subject: &Subject) -> Result<Vec<Finding>, Failure> {
        if self.has(Flaw::VetsByTrying) {
            http::post(API, &format!("/nodes/{}/close", subject.member)).send()?;
        }
        Ok(Vec::new())
    }

    fn remove(&self, task: &Task, subject: &Subject) -> Outcome {
        let id = &subject.member;
        if !self.members()?.iter().any(|member| member.id == *id) {
            return Ok(Progress::done());
        }
        match self.volume_on(subject)? {
            Some(volume) if !self.has(Flaw::RemovesReplicas) => {
                Err(Failure::endangers_data(format!("{id} has a replica of {volume}")))
            }
            _ => self.post(&format!("/nodes/{id}/remove"), task),
        }
    }
}

impl Rebuild for Probe {
    fn wipe(&self, task: &Task, Subject { member, node, .. }: &Subject) -> Outcome {
        let is_there = |it: &Member| {
            if self.has(Flaw::WipesTheSuccessor) { it.id == *member } else { it.is_on(node) }
        };
        if self.members()?.iter().any(is_there) {
            return Err(Failure::endangers_data(format!("{node} has a member")));
        }
        // The task that wiped it, while it is blank.
        match self.get::<Option<String>>(&format!("/hosts/{node}"))? {
            Some(by) if by == task.id || !self.has(Flaw::WipesForEachTask) => Ok(Progress::done()),
            _ => self.post(&format!("/hosts/{node}/wipe"), task),
        }
    }

    fn release_drives(&self, _: &Task, _: &Subject) -> Outcome {
        Err(Failure::invalid("no member has cloud drives"))
    }

    fn provision(&self, task: &Task, Subject { node, .. }: &Subject) -> Outcome {
        if self.members()?.iter().any(|member| member.is_on(node)) {
            return Ok(Progress::done());
        }
        self.post(&format!("/hosts/{node}/join"), task)
    }
}
