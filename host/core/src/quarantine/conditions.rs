//! Node conditions as health events.

use haulout_api::{
    config::quarantine::{ConditionRule, ConditionStatus},
    health::HealthEvent,
};
use jiff::Timestamp;

use super::Faults;
use crate::{
    Plan,
    cluster::{Node, NodeCondition},
    effect::after,
    text,
};

const AGENT: &str = "node-problem-detector";
/// The metadata key that tells these events from a publisher's, and holds the condition's reason.
const REASON_KEY: &str = "nodeConditionReason";

/// The events that would bring a node's faults in line with its conditions, and when to look again.
pub fn reports(
    node: &Node,
    faults: &Faults,
    rules: &[ConditionRule],
    now: Timestamp,
) -> (Vec<HealthEvent>, Option<Timestamp>) {
    let ours = faults.open.iter().map(|fault| &fault.event);
    let ours = ours.filter(|event| event.agent == AGENT && event.metadata.contains_key(REASON_KEY));
    let has_passed = |event: &&HealthEvent| {
        let rule = rules.iter().find(|rule| rule.type_ == event.check_name);
        // A detector that has gone silent has not said that the node is well.
        let lasts = |(rule, it): (&ConditionRule, &NodeCondition)| {
            [rule.status, ConditionStatus::Unknown].contains(&it.status)
        };
        !rule.zip(node.condition(&event.check_name)).is_some_and(lasts)
    };
    let recovery = |event: &HealthEvent| HealthEvent { is_healthy: true, ..event.clone() };
    let (mut events, mut plan): (Vec<_>, _) =
        (ours.filter(has_passed).map(recovery).collect(), Plan::default());
    for rule in rules {
        if let Some(condition) = node.condition(&rule.type_).filter(|it| it.status == rule.status)
            && rule.lasts.is_none_or(|it| plan.is_due(after(condition.since, it.get()), now))
        {
            events.push(fault(node, rule, condition));
        }
    }
    (events, plan.wake_at)
}

fn fault(node: &Node, rule: &ConditionRule, condition: &NodeCondition) -> HealthEvent {
    HealthEvent {
        version: 1,
        agent: AGENT.into(),
        component_class: rule.component_class.clone().unwrap_or_else(|| "Node".into()),
        check_name: rule.type_.clone(),
        is_fatal: rule.is_fatal.unwrap_or(true),
        message: text::line(&condition.message),
        recommended_action: rule.recommended_action,
        metadata: [(REASON_KEY.into(), text::line(&condition.reason))].into(),
        generated_timestamp: Some(condition.since),
        node_name: node.name.clone(),
        ..HealthEvent::default()
    }
}
