//! Has the nodes that join the cluster tested.

use haulout_api::{
    config::quarantine::ConditionStatus, names::HOLDS_ANNOTATION, validation::ValidationRequest,
};
use haulout_core::{
    cluster::{Node, NodeCondition},
    validation::newcomers::{self, Chore},
};

use super::Operator;
use crate::{
    Millis,
    topics::Topics,
    world::{ApiError, Versioned},
};

const REST: Millis = 100;
const RETRY: Millis = 2000;

pub async fn welcome(operator: Operator) {
    let tasks = &operator.sim.tasks;
    tasks.subscribe(Topics::PLUGINS | Topics::ANY_HEALTH);
    loop {
        tasks.take();
        let (settings, now) = (operator.settings(), operator.clock());
        let config = &settings.config.validation;
        let Some(terms) = &config.new_node_validation else { return };
        let is_held = |it: &Node| {
            it.annotations.get(HOLDS_ANNOTATION).is_some_and(|it| it.contains(newcomers::KIND))
        };
        let is_new = |it: &Node| !is_held(it) && newcomers::is_candidate(it, terms, now);
        let (nodes, (chores, wake_at)) = {
            let cache = &operator.state().cache;
            let nodes = cache.nodes.values().filter(|it| is_held(&it.value) || is_new(&it.value));
            let values: Vec<_> = nodes.clone().map(|node| node.value.clone()).collect();
            let requests: Vec<&ValidationRequest> = cache.all().map(|it| &**it).collect();
            (
                nodes.cloned().collect::<Vec<_>>(),
                newcomers::tend(&values, is_new, &requests, config, now),
            )
        };
        let mut wake_at = operator.timer(wake_at);
        for chore in chores {
            wake_at = wake_at.min(tasks.now() + RETRY);
            perform(&operator, &nodes, &terms.condition, chore).await.ok();
        }
        tasks.sleep(REST).await;
        tasks.wait(wake_at, 1).await;
    }
}

async fn perform(
    operator: &Operator,
    nodes: &[Versioned<Node>],
    condition: &str,
    chore: Chore,
) -> Result<(), ApiError> {
    let version =
        |name: &str| nodes.iter().find(|it| it.value.name == name).map_or(0, |it| it.version);
    let act = operator.act_as(newcomers::KIND, "");
    let write = operator.write(|world| match chore {
        Chore::Edit(edit) => world.edit_node(&act, version(&edit.node), edit).map(drop),
        Chore::File(address, request) => world.create_object(&act, &address, request),
        Chore::Mark(node, ..) => {
            let (mut marked, status) = (Node::clone(&node), ConditionStatus::True);
            marked.conditions.push(NodeCondition {
                type_: condition.into(),
                status,
                ..Default::default()
            });
            world.api.swap(&node.name, Some(version(&node.name)), marked).map(drop)
        }
    });
    write.await
}
