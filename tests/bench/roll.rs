//! Taking every node out and back three ways: with a roll, a bare loop and a `kubectl drain` loop.

use std::time::Duration;

use futures::{StreamExt, future::join_all, stream};
use haulout_api::roll::{NodeRoll, NodeRollSpec, Phase};
use haulout_lab::{eventually, pods::is_ready};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{
    Api,
    api::{ListParams, PostParams, WatchEvent, WatchParams},
    runtime::wait::await_condition,
};
use serde_json::json;

use crate::{Row, Samples, drain::with_bare_loop, support::Site, time};

const NODES: u32 = 30;
const PODS: u32 = 10 * NODES;
const WIDTH: usize = 3;
const ROUNDS: usize = 3;

/// The runs of one way.
#[derive(Default)]
struct Runs {
    times: Samples,
    moves: Vec<usize>,
    /// How many pods were ready when the clock stopped. The rest is work that it has not counted.
    ready: Vec<usize>,
}

fn names() -> impl Iterator<Item = String> {
    (0..NODES).map(|number| format!("n{number:02}"))
}

async fn site(stop_time: Duration) -> Site {
    let site = Site::new(&[]).await;
    site.write_config(&format!("budgets: [{{name: all, maxParallel: {WIDTH}}}]")).await;
    join_all(names().map(|name| site.add_node(&name).into_future())).await;
    site.add_deployment("web", PODS).requesting("cpu", "100m").stop_after(stop_time).await;
    site
}

impl Runs {
    /// A move is a pod that was deleted.
    async fn add(&mut self, site: &Site, work: impl Future<Output = ()>) {
        let pods = Api::<Pod>::default_namespaced(site.client());
        let listed = pods.list_metadata(&ListParams::default().limit(1)).await.unwrap();
        self.times.0.push(time(work).await);
        let left = pods.list(&ListParams::default()).await.unwrap();
        self.ready.push(left.iter().filter(|pod| is_ready(pod)).count());
        // The watch replays all that has happened, and ends a second later.
        let (params, since) = (WatchParams::default().timeout(1), listed.metadata.resource_version);
        let (mut since, mut moves) = (since.unwrap(), 0);
        eventually("the watch to catch up", async || {
            let before = since.clone();
            let mut events = pods.watch_metadata(&params, &since).await.unwrap().boxed();
            while let Some(event) = events.next().await {
                match event.unwrap() {
                    WatchEvent::Deleted(pod) => {
                        (moves, since) = (moves + 1, pod.metadata.resource_version.unwrap());
                    }
                    WatchEvent::Error(status) => panic!("{status:?}"),
                    _ => {}
                }
            }
            since == before
        })
        .await;
        self.moves.push(moves);
    }
}

fn median(counts: &[usize]) -> usize {
    let mut sorted = counts.to_vec();
    sorted.sort_unstable();
    sorted[sorted.len() / 2]
}

/// `stop_time` is how long a pod takes to go once it is evicted.
pub async fn compare(stop_time: Duration) -> Row {
    let [mut haulout, mut bare, mut kubectl] = std::array::from_fn(|_| Runs::default());
    for round in 0..ROUNDS {
        eprintln!("roll: round {} of {ROUNDS}", round + 1);
        let cluster = site(stop_time).await;
        let operator = cluster.operator().await;
        haulout.add(&cluster, Box::pin(with_roll(&cluster))).await;
        drop((operator, cluster));

        let cluster = site(stop_time).await;
        let drain = async |node: &str| with_bare_loop(&cluster, node, false).await;
        bare.add(&cluster, in_turn(&cluster, drain)).await;
        drop(cluster);

        if round == 0 {
            let cluster = site(stop_time).await;
            let drain = async |node: &str| drop(cluster.kubectl(&["drain", node]).await);
            kubectl.add(&cluster, in_turn(&cluster, drain)).await;
        }
    }
    let overhead = haulout.times.over(&bare.times);
    Row {
        work: if stop_time.is_zero() {
            format!("A roll of {NODES} nodes with {PODS} pods, against a bare loop {WIDTH} wide")
        } else {
            format!("The same, with pods that take {} s to stop", stop_time.as_secs())
        },
        measured: format!(
            "{} against {}: {overhead:.2} times as long. {} pod moves against {}, and \
             {} pods ready at the end against {}. \
             A `kubectl drain` loop takes {:.1} s and {} moves",
            haulout.times,
            bare.times,
            median(&haulout.moves),
            median(&bare.moves),
            median(&haulout.ready),
            median(&bare.ready),
            kubectl.times.median().as_secs_f64(),
            median(&kubectl.moves)
        ),
        target: "at most 1.25",
        is_met: overhead <= 1.25,
    }
}

async fn with_roll(site: &Site) {
    let rolls: Api<NodeRoll> = Api::all(site.client());
    rolls
        .create(&PostParams::default(), &NodeRoll::new("all", NodeRollSpec::default()))
        .await
        .unwrap();
    let is_over = |roll: Option<&NodeRoll>| {
        roll.and_then(|it| it.status.as_ref()).is_some_and(|it| it.phase == Phase::Completed)
    };
    let ended = await_condition(rolls, "all", is_over).await.unwrap();
    assert_eq!(ended.and_then(|it| it.status).map(|it| it.done), Some(NODES));
}

async fn in_turn(site: &Site, drain: impl AsyncFn(&str)) {
    let each = async |node: String| {
        drain(&node).await;
        site.patch::<Node>(&node, json!({"spec": {"unschedulable": false}})).await;
    };
    stream::iter(names()).for_each_concurrent(WIDTH, each).await;
}
