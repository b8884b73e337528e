//! Keeps a node's status and taints in line with its [`Health`].

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Node, NodeCondition, Taint},
    apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::Time},
};
use kube::{Api, Client, ResourceExt, api::PostParams};
use tokio::sync::watch;

use super::next_look;
use crate::annotations::{Due, Health};

const NOT_READY_TAINT: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE_TAINT: &str = "node.kubernetes.io/unreachable";

pub(super) async fn run(client: Client, mut versions: watch::Receiver<Arc<Node>>) {
    let api = Api::all(client);
    loop {
        let node = Arc::clone(&versions.borrow_and_update());
        let due = next_look(step(&api, &node).await.map(|()| Due::Never));
        tokio::select! {
            change = versions.changed() => if change.is_err() { return },
            () = due.arrives() => {}
        }
    }
}

/// Makes at most one write, whose watch event brings the next step. Taints go first, so whoever
/// sees the condition change can rely on them.
async fn step(api: &Api<Node>, node: &Node) -> kube::Result<()> {
    let health = Health::of(node);
    let mut wanted = node.clone();
    if set_taint(&mut wanted, health) {
        api.replace(&node.name_any(), &PostParams::default(), &wanted).await?;
    } else if set_status(&mut wanted, health) {
        api.replace_status(&node.name_any(), &PostParams::default(), &wanted).await?;
    }
    Ok(())
}

/// Returns whether anything changed.
fn set_taint(node: &mut Node, health: Health) -> bool {
    let wanted = match health {
        Health::Ready => None,
        Health::NotReady => Some(NOT_READY_TAINT),
        Health::Unreachable => Some(UNREACHABLE_TAINT),
    };
    let is_ours = |taint: &Taint| {
        taint.effect == "NoSchedule" && [NOT_READY_TAINT, UNREACHABLE_TAINT].contains(&&*taint.key)
    };
    let taints = node.spec.get_or_insert_default().taints.get_or_insert_default();
    if taints.iter().filter(|taint| is_ours(taint)).map(|taint| &*taint.key).eq(wanted) {
        return false;
    }
    taints.retain(|taint| !is_ours(taint));
    let taint =
        |key: &str| Taint { key: key.into(), effect: "NoSchedule".into(), ..Taint::default() };
    taints.extend(wanted.map(taint));
    true
}

/// Returns whether anything changed.
fn set_status(node: &mut Node, health: Health) -> bool {
    let status = node.status.get_or_insert_default();
    let ready = ready_condition(health);
    let conditions = status.conditions.get_or_insert_default();
    let is_current = conditions.iter().any(|c| c.type_ == ready.type_ && c.status == ready.status);
    if !is_current {
        conditions.retain(|condition| condition.type_ != ready.type_);
        conditions.push(ready);
    }
    let is_sized = status.allocatable.is_some();
    if !is_sized {
        status.allocatable = Some(status.capacity.get_or_insert_with(default_resources).clone());
    }
    !(is_current && is_sized)
}

pub(crate) fn ready_condition(health: Health) -> NodeCondition {
    let (status, reason) = match health {
        Health::Ready => ("True", "KubeletReady"),
        Health::NotReady => ("False", "KubeletNotReady"),
        Health::Unreachable => ("Unknown", "NodeStatusUnknown"),
    };
    NodeCondition {
        type_: "Ready".into(),
        status: status.into(),
        reason: Some(reason.into()),
        last_transition_time: Some(Time(Timestamp::now())),
        ..NodeCondition::default()
    }
}

pub(crate) fn default_resources() -> BTreeMap<String, Quantity> {
    [("cpu", "32"), ("memory", "128Gi"), ("ephemeral-storage", "1Ti"), ("pods", "250")]
        .map(|(name, amount)| (name.to_owned(), Quantity(amount.to_owned())))
        .into()
}
