//! What a driver has beyond a check, driven through the fake host.

#![cfg(test)]

use haulout_sdk::backend::Cluster;
use haulout_sdk::driver::{Failure, FailureKind, Inventory, Reading, StorageCluster, Traits};
use haulout_sdk::kubernetes::{Conflict, JOBS, NODES, NotFound};
use haulout_sdk::testing::{Host, configure, configure_driver, json, node, response};
use haulout_sdk::{Context, Need, Plugin, Result, http};
use schemars::JsonSchema;
use serde::Deserialize;

/// Breaks the rule that a reading may not write.
#[derive(Debug, Deserialize, JsonSchema)]
struct Driver<T> {
    #[serde(flatten)]
    settings: T,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Bare {}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Bound {
    storage_cluster: StorageCluster,
}

const DRIVER: Driver<Bare> = Driver { settings: Bare {} };

impl<T: serde::de::DeserializeOwned + JsonSchema + 'static> Plugin for Driver<T> {
    fn needs() -> Vec<Need> {
        vec![Need::create(JOBS), Need::patch(JOBS), Need::delete(JOBS), Need::http("api")]
    }
}

impl<T> Inventory for Driver<T>
where
    Self: Plugin,
{
    fn describe_backend(&self) -> Traits {
        Traits {
            pods: Vec::new(),
            needs_stop: false,
            stops_under_applications: false,
            needs_disruption_budget: false,
            starts_under_cordon: true,
            moves_only_known_volumes: false,
            rebalancing_lag: 0,
        }
    }

    fn read(&self) -> Result<Reading, Failure> {
        create_job()?;
        Ok(Reading::new(Cluster::new([]), []))
    }
}

fn create_job() -> Result<serde_json::Value> {
    JOBS.in_namespace("ops").create(&json!({"metadata": {"name": "wiper"}}))
}

fn call<T>(host: &mut Host, call: impl FnOnce() -> Result<T>) -> Result<T> {
    host.drive(&DRIVER, |_| Ok(call())).unwrap()
}

#[test]
fn only_a_driver_may_be_given_a_storage_cluster_that_it_does_not_declare() {
    let settings = json!({"storageCluster": {"namespace": "a", "name": "b"}});
    assert!(configure_driver::<Driver<Bare>>(settings.clone()).is_ok());
    let bound = configure_driver::<Driver<Bound>>(settings.clone()).unwrap();
    assert_eq!(bound.settings.storage_cluster.name, "b");
    assert_eq!(configure::<Driver<Bare>>(settings).unwrap_err().path, ["storageCluster"]);
    assert!(configure_driver::<Driver<Bare>>(json!({"other": 1})).is_err());
}

#[test]
fn writes_last_and_honour_their_preconditions() {
    let (host, jobs) = (&mut Host::new(node("n1")), JOBS.in_namespace("ops"));
    let created = call(host, create_job).unwrap();
    assert_eq!(host.writes()[0].to_string(), "create jobs wiper");
    assert!(call(host, create_job).unwrap_err().is::<Conflict>());

    let patch = json!({"metadata": created["metadata"], "spec": {"suspend": true}});
    assert_eq!(call(host, || jobs.patch("wiper", &patch)).unwrap()["spec"]["suspend"], true);
    assert!(call(host, || jobs.patch("wiper", &patch)).unwrap_err().is::<Conflict>());
    assert!(call(host, || jobs.patch("none", &patch)).unwrap_err().is::<NotFound>());

    assert!(call(host, || jobs.delete("wiper", "a-namesake")).unwrap_err().is::<Conflict>());
    for _ in 0..2 {
        call(host, || jobs.delete("wiper", created["metadata"]["uid"].as_str().unwrap())).unwrap();
        assert_eq!(host.stored(JOBS, "ops", "wiper"), None);
    }
}

#[test]
fn a_write_must_be_declared_and_may_not_be_part_of_a_reading() {
    let mut host = Host::new(node("n1"));
    assert!(host.read(&DRIVER).unwrap_err().message.contains("may not write"));
    let label = |_: &_| Ok(NODES.in_cluster().patch("n1", &json!({}))?);
    assert!(host.drive(&DRIVER, label).unwrap_err().message.contains("does not declare"));
}

#[test]
fn an_error_becomes_a_failure_of_its_kind() {
    let mut host = Host::new(node("n1"))
        .serve("api", |request| Some(response(request.path.parse().ok()?, "no")));
    let mut failure =
        |act: &dyn Fn() -> Result<()>| host.drive(&DRIVER, |_| Ok(act()?)).unwrap_err();
    for (path, kind) in [
        ("401", FailureKind::Denied),
        ("403", FailureKind::Denied),
        ("500", FailureKind::Unavailable),
        ("200", FailureKind::Unavailable),
        ("lost", FailureKind::Unavailable),
    ] {
        assert_eq!(failure(&|| http::get("api", path).fetch().context("a")).kind, kind, "{path}");
    }
    let nameless = failure(&|| JOBS.in_namespace("ops").create(&json!({})).map(drop));
    assert_eq!(nameless.kind, FailureKind::Refused);
    let explained = failure(&|| Err(Failure::invalid("no such member")).context("cannot stop m1"));
    assert_eq!(explained, Failure::invalid("cannot stop m1: no such member"));
}
