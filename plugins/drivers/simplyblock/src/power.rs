//! Shuts storage nodes down, and restarts them.

use haulout_sdk::driver::{Outcome, Power, Progress, Subject, Task};
use haulout_sdk::text;

use crate::Simplyblock;
use crate::api::{self, Node, Status};
use crate::note::Note;
use crate::roster::{Roster, UNREADABLE, conditions};
use crate::sent::{Action, Sent};

impl Power for Simplyblock {
    fn stop(&self, task: &Task, subject: &Subject) -> Outcome {
        let roster = self.roster()?;
        let node = roster.member(subject)?;
        let sent = Sent::read(task, subject, self.request_wait())?;
        let mut waiting = format!("waiting for {node} to shut down");
        match node.status {
            Status::Offline => return arrive(&sent, Action::Restart, node),
            Status::InShutdown => return Ok(Progress::working(waiting)),
            _ if sent.may_land(Action::Shutdown) => return as_before(task, waiting),
            _ => {}
        }
        let manner = match shutdown_manner(&roster, node) {
            Ok(manner) => manner,
            Err(why) => {
                return Ok(Progress::working(format!("waiting to shut {node} down: {why}")));
            }
        };
        if sent.age(Action::Shutdown).is_some() {
            waiting = format!(
                "{waiting}: asked again, as the last request had no effect{}",
                self.suspicion()
            );
        }
        sent.enter(Action::Shutdown)?;
        let reply = self.api().shut_down(&node.id, manner == Manner::Forced);
        report(reply, Action::Shutdown, node, waiting)
    }

    fn start(&self, task: &Task, subject: &Subject) -> Outcome {
        let roster = self.roster()?;
        let node = roster.member(subject)?;
        let sent = Sent::read(task, subject, self.request_wait())?;
        let mut waiting = format!("waiting for {node} to restart");
        match node.status {
            _ if node.serves() => return arrive(&sent, Action::Shutdown, node),
            Status::InRestart => return Ok(Progress::working(waiting)),
            Status::Offline if sent.may_land(Action::Restart) => {
                return as_before(task, waiting);
            }
            _ => {}
        }
        if let Some(why) = restart_obstacle(&roster, node) {
            return Ok(Progress::working(format!("waiting to restart {node}: {why}")));
        }
        if sent.age(Action::Restart).is_some() {
            waiting.push_str(": asked again, as the last request left it offline");
        }
        sent.enter(Action::Restart)?;
        report(self.api().restart(&node.id), Action::Restart, node, waiting)
    }
}

impl Simplyblock {
    /// The usual cause of a dropped shutdown, if it can be seen.
    fn suspicion(&self) -> String {
        let volumes = self.api().volumes().unwrap_or_default();
        let moving = text::list(volumes.iter().filter(|it| it.migrating).map(|it| &it.name));
        if moving.is_empty() {
            return moving;
        }
        format!("; simplyblock drops every shutdown while it migrates {moving}")
    }
}

/// The node is as it was asked to be. It is done unless the `opposite` is still on its way.
fn arrive(sent: &Sent, opposite: Action, node: &Node) -> Outcome {
    if sent.may_land(opposite) {
        let (condition, action) = (node.condition(), opposite.name());
        return Ok(Progress::working(format!(
            "{condition}, but an earlier {action} may yet begin"
        )));
    }
    sent.clear()?;
    Ok(Progress::done())
}

/// The cursor is the message about the last request, which stands until that shows or is repeated.
fn as_before(task: &Task, otherwise: String) -> Outcome {
    Ok(standing(match task.recall()? {
        Some(Note::Request { message }) => message,
        _ => otherwise,
    }))
}

fn standing(message: String) -> Progress {
    Progress::working(&message).noting(&Note::Request { message })
}

/// No refusal is final, and no error proves that nothing happened. The next reading will tell.
fn report(reply: haulout_sdk::Result<()>, action: Action, node: &Node, waiting: String) -> Outcome {
    let message = match reply {
        Ok(()) => waiting,
        Err(error) if matches!(api::status(&error), Some(401 | 403)) => return Err(error.into()),
        Err(error) => format!("the {} of {node} will be tried again: {error:#}", action.name()),
    };
    Ok(standing(text::clip(&message).into()))
}

fn restart_obstacle(roster: &Roster, node: &Node) -> Option<String> {
    if node.status != Status::Offline {
        return Some(format!("it is {}, and only an offline node is restarted", node.status));
    }
    let is_activating = roster.cluster.as_ref().is_some_and(|it| it.status == "in_activation");
    let activation = is_activating.then(|| "the cluster is in_activation".into());
    activation.or_else(|| roster.busy_peer(node).map(Node::condition))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    Graceful,
    /// Skips all the backend's checks.
    Forced,
}

/// How a node can be shut down now, or why it cannot.
fn shutdown_manner(roster: &Roster, node: &Node) -> Result<Manner, String> {
    let is_dead = matches!(node.status, Status::Unreachable | Status::Schedulable);
    if !(is_dead || node.serves() || node.status == Status::Down) {
        return Err(format!("it is {}", node.status));
    }
    let cluster = roster.cluster.as_ref().ok_or(UNREADABLE)?;
    if let Some(peer) = roster.busy_peer(node) {
        return Err(peer.condition());
    }
    if cluster.status == "in_expansion" {
        return Err("the cluster is in_expansion".into());
    }
    let peers = roster.peers(node).filter(|peer| peer.status != Status::InCreation);
    let lost: Vec<_> = peers.clone().filter(|peer| peer.status != Status::Online).collect();

    // The backend counts nodes and not hosts. Two workers that each got halfway would wait for each
    // other for ever, so while another is down, this one begins only if it can finish.
    let elsewhere = lost.iter().filter(|peer| !peer.shares_host_with(node)).count();
    let siblings = peers.clone().filter(|peer| peer.shares_host_with(node)).count();
    let to_bear = if elsewhere == 0 { lost.len() } else { elsewhere + siblings };
    if !is_dead && (!cluster.ha || to_bear < cluster.tolerance()) {
        let spare = (peers.count() + 1).saturating_sub(cluster.stripe_width());
        let is_tight = cluster.ha && cluster.is_re_balancing && spare <= lost.len();
        return if is_tight {
            Err("the cluster is rebalancing".into())
        } else {
            Ok(Manner::Graceful)
        };
    }

    // Force takes down no worker that is not counted as lost already, and is the only way to finish one.
    let is_out = |peer: &Node| matches!(peer.status, Status::Offline | Status::Suspended);
    if !lost.iter().all(|peer| is_out(peer) && peer.shares_host_with(node)) {
        return Err(conditions(&lost));
    }
    match cluster.status.as_str() {
        _ if is_dead => Ok(Manner::Forced),
        _ if cluster.is_re_balancing => Err("the cluster is rebalancing".into()),
        "active" | "degraded" => Ok(Manner::Forced),
        status => Err(format!("the cluster is {status}")),
    }
}
