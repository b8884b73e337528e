//! A set of plugins asks its drivers, as a controller has it do. There is no cluster.

use std::{fs, path::Path, sync::Arc};

use futures::future::join_all;
use haulout_api::config::{DEFAULT_PLUGINS, Document, Workflow};
use haulout_core::{
    cluster::{Node, Pod},
    drain::Review,
    plugin::{Question, Silence},
    storage::{Ability, Call, Evacuation, FailureKind, Order, State, Subject},
};
use haulout_operator::{
    Metrics,
    observe::Slim,
    plugins::{Inventories, Loader, PluginSet, Policy, Sources},
};
use haulout_runtime::{Options, Sandbox};
use haulout_test_guests::{DRIVER_PROBE, PROBE};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{endpoint::Endpoint, steps::assert_has};

/// Loads these backends, and a check `reader` that reports its views of them.
async fn load(mut backends: Value) -> Arc<PluginSet> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("store.wasm"), DRIVER_PROBE).unwrap();
    fs::write(folder.path().join("probe.wasm"), PROBE).unwrap();
    for backend in backends.as_array_mut().unwrap() {
        backend.as_object_mut().unwrap().entry("source").or_insert("file:store.wasm".into());
    }
    let disabled = |name| json!({"name": name, "source": "file:probe.wasm", "mode": "disabled"});
    let mut plugins = Vec::from(DEFAULT_PLUGINS.map(|(name, _)| disabled(name)));
    plugins.push(json!({
        "name": "reader", "source": "file:probe.wasm", "limits": {"timeout": "5m"},
        "settings": {"act": "storage"}, "grants": {"storage": true},
    }));
    let document = Document::parse(&json!({"plugins": plugins, "backends": backends}).to_string());
    let cache_dir = Some(Path::new(env!("CARGO_TARGET_TMPDIR")).join("sandbox-cache"));
    let sandbox = Sandbox::new(Options { cache_dir, ..Options::default() }).unwrap();
    let sources = Sources::scan(Some(folder.path()), Vec::new());
    let mut loader = Loader::new(sandbox, &[], Policy::default());
    let set = loader.settle(&document.map(Arc::new), &sources).await;
    assert_eq!(set.refusal, None);
    set
}

fn subject() -> Subject {
    Subject { member: "m".into(), node: "n1".into(), node_uid: "uid".into() }
}

fn call(backend: &str, order: Order) -> Call {
    Call { backend: backend.into(), task: "task".into(), cursor: Some("at".into()), order }
}

/// A question about a node in a pool.
fn question(node: &str, pool: &str) -> Arc<Question> {
    let node = json!({"metadata": {"name": node, "labels": {"pool": pool}}});
    let node = Arc::new(Node::slim(serde_json::from_value(node).unwrap()));
    let (pods, departing, reason) = Default::default();
    Arc::new(Question { node, pods, departing, reason, plugins: 0, evacuates: false })
}

#[tokio::test]
async fn each_order_reaches_its_function_and_each_fault_is_a_typed_failure() {
    let set = load(json!([
        {"name": "fast", "tolerance": 2},
        {"name": "watched", "manage": false},
        {"name": "crashing", "settings": {"act": "trap"}},
        {"name": "ungranted", "settings": {"act": {"post": ""}}},
        {"name": "missing", "source": "file:missing.wasm"},
    ]))
    .await;
    let (fast, metrics) = (&set.backends()[0], Metrics::default());
    assert_eq!((fast.manage, fast.tolerance, set.backends()[1].manage), (true, Some(2), false));
    assert!(fast.driver.as_ref().unwrap().abilities.contains(&Ability::Rebuild));
    assert!(matches!(set.backends()[4].driver, Err(Silence::Error(_))));

    let [a, b] = ["a", "b"].map(|id| vec![id.to_owned()]);
    let terms = Evacuation { targets: a.clone(), avoid: b.clone(), ..Evacuation::default() };
    for (order, expected) in [
        (Order::Stop(subject()), "stop m"),
        (Order::Start(subject()), "start m"),
        (Order::Detach(subject()), "detach m"),
        (Order::AllowAttachments(subject()), "allow m"),
        (Order::Lower(subject(), a), "lower m a"),
        (Order::Raise(subject(), b, 3), "raise m b 3"),
        (Order::Evacuate(subject(), terms), "evacuate m to a not b"),
        (Order::Remove(subject()), "remove m"),
        (Order::Wipe(subject()), "wipe m"),
        (Order::CallOff(subject()), "call_off m"),
        (Order::ReleaseDrives(subject()), "release_drives m"),
        (Order::Provision(subject()), "provision m"),
        (Order::Prepare, "prepare"),
        (Order::Finish { mixed: true }, "finish true"),
    ] {
        let progress = set.act(&call("fast", order), &metrics).await.unwrap();
        assert_eq!((progress.state, &*progress.message), (State::Done, expected));
        assert_eq!((progress.job.unwrap(), progress.cursor.unwrap()), ("task".into(), "at".into()));
    }
    assert_eq!(set.assess("fast", &metrics).await.unwrap().format, "v2");

    for (backend, order, kind, words) in [
        ("fast", Order::Close(subject()), FailureKind::Refused, "haulout:plugin/placement"),
        ("watched", Order::Prepare, FailureKind::Refused, "set manage: true"),
        ("ungranted", Order::Prepare, FailureKind::Refused, "to grants.http"),
        ("crashing", Order::Prepare, FailureKind::Unavailable, "the driver crashed"),
        ("missing", Order::Prepare, FailureKind::Unavailable, "file:missing.wasm"),
        ("unknown", Order::Prepare, FailureKind::Unavailable, "no entry under backends"),
    ] {
        let failure = set.act(&call(backend, order), &metrics).await.unwrap_err();
        assert_eq!(failure.kind, kind, "{failure}");
        assert_has(&failure.message, &[words]);
    }
}

#[tokio::test]
async fn waiters_share_a_reading_but_never_one_that_began_too_soon() {
    let endpoint = Endpoint::start().await;
    let set = load(json!([{
        "name": "fast",
        "settings": {"members": ["n1", "n2", "n3"], "volumes": 10_000, "act": {"post": "read"}},
        "grants": {"http": [{"name": "api", "url": endpoint.url}]},
    }]))
    .await;
    let (inventories, metrics) = (Inventories::default(), Metrics::default());
    let read = |since| inventories.read(&set, "fast", since, &metrics);

    let start = Timestamp::now();
    let meanwhile = async {
        endpoint.called("/read").await;
        let since = Timestamp::now();
        endpoint.reply("/read", 200, json!({}));
        (since, join_all([read(start), read(since), read(since)]).await)
    };
    let (first, (since, later)) = tokio::join!(read(start), meanwhile);
    assert_eq!(first.outcome.as_ref().unwrap().volumes.len(), 10_000);
    assert!(Arc::ptr_eq(&later[0], &first));
    assert!(Arc::ptr_eq(&later[1], &later[2]) && later[1].began_at >= since);

    let mut edited = (*set).clone();
    edited.revision += 1;
    let afresh = inventories.read(&edited, "fast", start, &metrics).await;
    assert!(afresh.began_at >= later[1].finished_at);
}

#[tokio::test]
async fn a_preflight_and_a_review_hear_the_backends_that_cover_the_node() {
    let backend = |name: &str, settings: Value| {
        let nodes = json!({"matchLabels": {"pool": name}});
        json!({"name": name, "nodeSelector": nodes, "settings": settings})
    };
    let set = load(json!([
        backend("whole", json!({"members": ["n1", "n2", "n3", "n4"], "volumes": 4})),
        backend("doubtful", json!({"members": ["n1"], "doubt": "no admin"})),
        backend("down", json!({"act": {"fail": "no route"}})),
    ]))
    .await;
    let (inventories, metrics) = (Inventories::default(), Metrics::default());
    for (node, pool, view, own) in [
        ("n1", "none", "", None),
        ("n9", "whole", "", Some(Ok(0))),
        ("n1", "whole", "whole:3", Some(Ok(1))),
        (
            "n1",
            "doubtful",
            r#"error: "backend doubtful may have volumes that it hides: no admin""#,
            Some(Ok(1)),
        ),
        (
            "n1",
            "down",
            r#"error: "backend down cannot be read: no route""#,
            Some(Err("it cannot be read: no route".into())),
        ),
    ] {
        let asked = question(node, pool);
        let (run, _) = set.check(Workflow::NodeMaintenance, asked, &inventories, &metrics).await;
        assert_eq!(run.answers[0].outcome.as_ref().unwrap()[0].message, view);
        assert_eq!(run.storage.len(), usize::from(own.is_some()));
        let answer = run.answers.iter().find(|answer| answer.is_backend);
        let findings =
            answer.map(|it| it.outcome.as_ref().map(Vec::len).map_err(Silence::to_string));
        assert_eq!(findings, own, "{node} in {pool}");
    }

    let pods =
        [("default", "store"), ("default", "shop"), ("other", "store")].map(|(place, app)| {
            let pod = json!({"metadata": {"namespace": place, "labels": {"app": app}}});
            Arc::new(Pod::slim(serde_json::from_value(pod).unwrap()))
        });
    let review = Review { question: question("n1", "down"), subjects: pods.into() };
    let answers = set.review(Workflow::NodeMaintenance, &review, true, &metrics).await;
    let [answer] = &answers[..] else { panic!("{answers:?}") };
    let own: Vec<_> = answer.outcome.iter().flatten().map(|ruling| ruling.serves_storage).collect();
    assert_eq!((&*answer.plugin, own), ("backend/down", vec![true, false, false]));
}
