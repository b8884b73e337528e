//! Lets each pod that is set aside go once it is replaced, or gives it back to its ReplicaSet.

use haulout_api::names::SET_ASIDE_ANNOTATION;
use haulout_core::{
    cluster::{Node, Pod},
    replacement::{self, Doubt},
};

use super::Operator;
use crate::{
    Millis,
    executor::NEVER,
    topics::Topics,
    world::{ApiError, Bound, NAMES, Tables},
};

const REST: Millis = 250;
const RETRY: Millis = 2000;

pub async fn tend(operator: Operator) {
    let tasks = &operator.sim.tasks;
    if !operator.sim.world().setup.replaces {
        return;
    }
    tasks.subscribe(Topics::ANY_NODE);
    loop {
        tasks.take();
        let mut pods: Vec<_> = operator.state().cache.all::<Bound<Pod>>().cloned().collect();
        pods.retain(|pod| pod.it.annotations.contains_key(SET_ASIDE_ANNOTATION));
        let mut wake_at = NEVER;
        for pod in pods {
            if tend_one(&operator, &pod).await.is_err() {
                wake_at = tasks.now() + RETRY;
            }
        }
        tasks.sleep(REST).await;
        tasks.wait(wake_at, 1).await;
    }
}

async fn tend_one(
    operator: &Operator,
    Bound { node, it: pod, .. }: &Bound<Pod>,
) -> Result<(), ApiError> {
    let elsewhere = |tables: &Tables| -> Vec<_> {
        let others = tables.all::<Bound<Pod>>().filter(|it| it.node != *node);
        others.map(|other| other.it.clone()).collect()
    };
    let doubt =
        |cache: &Tables| Doubt::of(pod, cache.value::<Node>(NAMES[*node])?, &elsewhere(cache));
    let Some(doubt) = doubt(&operator.state().cache) else { return Ok(()) };
    let edit = operator.read(|world| match doubt {
        Doubt::Drained => replacement::put_back(pod, world.node(*node)?),
        _ => replacement::reconsider(pod, &elsewhere(&world.api.tables)),
    });
    match (edit.await?, doubt) {
        (Some(edit), _) => operator.write(|world| world.patch_pod(pod, edit)).await,
        (None, Doubt::Replaced) => Err(ApiError::Conflict),
        (None, _) => Ok(()),
    }
}
