//! A whole NodeDrain on a backend that answers at once, and readings of a large one.

#![expect(
    clippy::redundant_closure_for_method_calls,
    reason = "a builder's method is for one lifetime, and a shape must be for any"
)]

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use haulout_api::node_drain::{NodeDrain, NodeDrainSpec, Phase, STORE_MIGRATION, Stage};
use haulout_lab::{
    Identity, eventually,
    portworx::{NAMESPACE, Portworx, PortworxBuilder},
};
use k8s_openapi::api::core::v1::PersistentVolume;
use kube::{Api, api::PostParams, runtime::wait::await_condition};
use serde_json::json;

use crate::{
    Row, Samples,
    support::{self, Operator, Site},
};

const ROUNDS: usize = 7;
const READINGS: f64 = 9.0;
/// The driver's default limit on memory, in MiB.
const DEFAULT_MEMORY: usize = 256;
const NODES: [&str; 3] = ["storage-1", "storage-2", "storage-3"];

async fn site(shape: impl FnOnce(PortworxBuilder<'_>) -> PortworxBuilder<'_>) -> (Site, Portworx) {
    let site = Site::uninstalled().await;
    let px = shape(site.add_portworx().pace(Duration::ZERO)).await;
    let values =
        json!({"controllers": {"node-drain": true}, "drivers": {"portworx": {"enabled": true}}});
    site.install(support::NAMESPACE, values).await;
    site.write_config(&px.config()).await;
    (site, px)
}

async fn operator(site: &Site) -> Operator {
    let mut command = site.run_command(&site.kubeconfig_as(Identity::Operator));
    command.arg("--enable=node-drain");
    let operator = Operator::start(command).await;
    operator.leading().await;
    operator
}

pub async fn whole_drain() -> Row {
    let mut times = Samples::default();
    for _ in 0..ROUNDS {
        let (site, px) = site(|px| px.cloud()).await;
        px.add_volume("ledger").on(&NODES).create();
        px.add_volume("db").on(&NODES[..2]).claimed(&site).await;
        site.add_deployment("db", 1).claim("db").preferring(NODES[0]).await;
        let _operator = operator(&site).await;
        let drains: Api<NodeDrain> = Api::namespaced(site.client(), NAMESPACE);
        let source_nodes = px.member_id(NODES[0]).into_iter().collect();
        let spec = NodeDrainSpec {
            type_: STORE_MIGRATION.into(),
            source_nodes,
            ..NodeDrainSpec::default()
        };

        let began = Instant::now();
        drains.create(&PostParams::default(), &NodeDrain::new("one", spec)).await.unwrap();
        let has_ended = |it: Option<&NodeDrain>| {
            it.and_then(|it| it.status.as_ref()).is_some_and(|it| it.phase.is_terminal())
        };
        let ended = await_condition(drains, "one", has_ended).await.unwrap();
        times.0.push(began.elapsed());
        let status = ended.unwrap().status.unwrap();
        assert_eq!((status.phase, status.conditions.len()), (Phase::Completed, Stage::ALL.len()));
        px.assert_whole();
    }
    Row {
        work: "A NodeDrain through all 15 stages, on a backend that answers at once".into(),
        measured: times.to_string(),
        target: "at most 3 s",
        is_met: times.median() <= Duration::from_secs(3),
    }
}

pub async fn inventory() -> [Row; 2] {
    let ((small_time, small), (large_time, large)) = (read(1_000).await, read(10_000).await);
    let (slower, larger) = (large_time / small_time, f64::from(large) / f64::from(small));
    [
        Row {
            work: "Reading 10,000 volumes, against 1,000".into(),
            measured: format!(
                "{large_time:.2} s against {small_time:.2} s: {slower:.1} times as long"
            ),
            target: "under the default limits; at most 12 times",
            is_met: slower <= 12.0,
        },
        Row {
            work: "The same, the driver's memory".into(),
            measured: format!("{large} MiB against {small} MiB: {larger:.1} times as much"),
            target: "at most 12 times",
            is_met: larger <= 12.0,
        },
    ]
}

/// The mean seconds that a reading takes, and the least limit in MiB under which one works.
async fn read(volumes: usize) -> (f64, u16) {
    let (site, px) = site(|px| px.storage_nodes(6)).await;
    px.add_volumes(volumes, 2);
    let api: Api<PersistentVolume> = Api::all(site.client());
    let create = stream::iter(0..volumes).for_each_concurrent(8, async |number| {
        let name = format!("pvc-{number:036}");
        let volume = json!({"metadata": {"name": name}, "spec": {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "csi": {"driver": "pxd.portworx.com", "volumeHandle": px.volume_id(&name)},
        }});
        api.create(&PostParams::default(), &serde_json::from_value(volume).unwrap()).await.unwrap();
    });
    create.await;

    // A migration that is never to start reads the backend again and again.
    let operator = operator(&site).await;
    site.apply(&format!(
        "{{apiVersion: haulout.dev/v1alpha1, kind: StorageMigration, metadata: {{name: never, \
         namespace: {NAMESPACE}}}, spec: {{startAt: '2999-01-01T00:00:00Z'}}}}"
    ))
    .await;
    let series = |name| format!(r#"haulout_driver_{name}{{backend="px",function="read""#);
    let count = async || operator.metric(&series("call_duration_seconds_count")).await;
    for reading in (1..).map(f64::from).take_while(|it| *it <= READINGS) {
        eventually("a reading", async || count().await >= reading).await;
    }
    let time = operator.metric(&series("call_duration_seconds_sum")).await / count().await;
    drop(operator);
    site.kubectl(&["delete", "-n", NAMESPACE, "storagemigration/never"]).await;

    let works_in = async |mebibytes: usize| {
        let mut backend = px.backend();
        backend["limits"] = json!({"memory": format!("{mebibytes}Mi")});
        site.write_config(&json!({"backends": [backend]}).to_string()).await;
        site.haulout(&["plan", "--migration"]).output().await.unwrap().status.success()
    };
    assert!(works_in(DEFAULT_MEMORY).await, "{volumes} volumes cannot be read under the defaults");
    let (mut too_little, mut enough) = (0, DEFAULT_MEMORY);
    while enough - too_little > 1 {
        let middle = too_little.midpoint(enough);
        *(if works_in(middle).await { &mut enough } else { &mut too_little }) = middle;
    }
    (time, enough.try_into().unwrap())
}
