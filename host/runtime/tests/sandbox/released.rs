//! Plugins that were built for each release, which every later host must load and run.

use haulout_formats::fixtures::files;
use haulout_runtime::{Ability, Compiled, Goal, HttpFate, Kind, Options, wit};
use serde_json::json;

use crate::{
    drivers::{Fixed, subject},
    support::{Probe, assert_mentions, compile, message, parsed, pod, request, target},
};

async fn preflight(compiled: Compiled) {
    let endpoint = json!({"name": "api", "url": "https://api.example"});
    let probe =
        Probe::of(compiled).granted(json!({"log": true, "storage": true, "http": [endpoint]}));
    let call = probe.call(json!({"act": "wait", "message": "soon", "millis": 7})).await;
    let finding = &call.result.unwrap()[0];
    assert_eq!((finding.verdict, &*finding.message), (wit::Verdict::Wait(Some(7)), "soon"));
    assert_eq!(probe.act("pods").await.unwrap(), "shop/web");
    assert_eq!(probe.act("departing-nodes").await.unwrap(), "n2,n3");
    assert_mentions(probe.act("storage").await.unwrap(), "cannot be read");
    assert!(probe.try_configure(json!({"unknown": 1})).await.is_err());

    let reply = wit::HttpResponse { status: 418, headers: Vec::new(), body: "tea".into() };
    let plugin =
        probe.tapped(json!({"act": "http"}), Fixed::new(HttpFate::Canned(Ok(reply)))).await;
    let seen = parsed(message(plugin.check(&request("pass"), target()).await));
    assert_eq!((&seen["status"], &seen["body"]), (&json!(418), &json!("tea")));
}

async fn annotation(compiled: Compiled) {
    let plugin = Probe::of(compiled).configure(json!({"message": "busy"})).await;
    let subjects = ["waive", "skip", "block"].map(|act| wit::Subject::Pod(pod(act)));
    let rulings = plugin.review(&request("pass"), &subjects, target()).await.result.unwrap();
    assert_eq!(rulings[0].waivers, wit::Waivers::UNMANAGED | wit::Waivers::EMPTY_DIR);
    assert_eq!(rulings[1].action, wit::Action::Skip("busy".into()));
    assert!(matches!(&rulings[2].action, wit::Action::Block(it) if it.reason == "ProbeBlocked"));
}

async fn quarantine(compiled: Compiled) {
    let plugin = Probe::of(compiled).configure(json!({"maxRemappedRows": 4})).await;
    let event = wit::quarantine::HealthEvent {
        version: 1,
        agent: "gpu-health-monitor".into(),
        component_class: "GPU".into(),
        check_name: "GpuMemWatch".into(),
        is_fatal: true,
        is_healthy: false,
        message: String::new(),
        recommended_action: 2,
        error_code: Vec::new(),
        entities_impacted: Vec::new(),
        metadata: vec![("remappedRows".into(), "5".into())],
        generated_timestamp: None,
        node_name: "n1".into(),
        quarantine_overrides: None,
        drain_overrides: None,
        processing_strategy: 1,
        id: String::new(),
        custom_recommended_action: String::new(),
    };
    let rulings = plugin.judge(&request("pass"), &event, target()).await.result.unwrap();
    let [wit::quarantine::Ruling::Matched(worn), wit::quarantine::Ruling::Matched(reset)] =
        &rulings[..]
    else {
        panic!("{rulings:?}");
    };
    assert!(worn.drain && worn.tests == ["gpu-memory"] && worn.labels[0].1 == "gpu", "{worn:?}");
    assert!(!reset.cordon && reset.taints[0].effect == "PreferNoSchedule", "{reset:?}");
}

async fn driver(compiled: Compiled) {
    let lacking = Ability::ALL.into_iter().filter(|it| !compiled.abilities().contains(it));
    assert_eq!(lacking.collect::<Vec<_>>(), [Ability::Placement]);
    let plugin =
        Probe::of(compiled).configure(json!({"members": ["n1", "n2"], "volumes": 1})).await;
    assert!(plugin.traits().unwrap().starts_under_cordon);
    let reading = plugin.inventory().await.result.unwrap().unwrap();
    assert_eq!(reading.cluster.members[1].node.as_deref(), Some("n2"));
    assert_eq!(reading.volumes[0].replicas.len(), 2);
    assert_eq!(plugin.assess().await.result.unwrap().unwrap().format, "v2");
    let findings = plugin.check_backend(&request("pass"), target()).await.result.unwrap().unwrap();
    assert_eq!(findings[0].check, "ProbeContent");

    let task = wit::Task { id: "t".into(), cursor: Some("here".into()), now: 0 };
    for (goal, words) in [
        (Goal::Stop(subject()), "stop m-n1"),
        (Goal::Detach(subject()), "detach m-n1"),
        (Goal::Raise { subject: subject(), volumes: vec!["v".into()], count: 3 }, "raise m-n1 v 3"),
        (Goal::Remove(subject()), "remove m-n1"),
        (Goal::Wipe(subject()), "wipe m-n1"),
        (Goal::Finish { mixed: true }, "finish true"),
    ] {
        let progress = plugin.act(&task, &goal).await.result.unwrap().unwrap();
        assert_eq!((&*progress.message, &progress.cursor), (words, &task.cursor));
    }
}

/// The one interface that the other driver lacks.
async fn placement(compiled: Compiled) {
    let nodes = json!([{"id": "m-n1", "host": "n1", "state": "up", "closed": true}]);
    let reply =
        wit::HttpResponse { status: 200, headers: Vec::new(), body: nodes.to_string().into() };
    let probe = Probe::of(compiled)
        .granted(json!({"http": [{"name": "api", "url": "https://api.example"}]}));
    let plugin =
        probe.tapped(json!({"flaw": "none"}), Fixed::new(HttpFate::Canned(Ok(reply)))).await;
    let task = wit::Task { id: "t".into(), cursor: None, now: 0 };
    let progress = plugin.act(&task, &Goal::Close(subject())).await.result.unwrap().unwrap();
    assert_eq!(progress.state, wit::State::Done);
}

#[tokio::test]
async fn a_plugin_of_each_kind_from_each_release_loads_and_answers() {
    for kind in Kind::ALL {
        for (name, component) in files(&format!("plugins/{kind}")) {
            let compiled = compile(component.leak(), Options::default()).await;
            assert_eq!(compiled.kind(), kind, "{name}");
            match kind {
                Kind::Preflight => preflight(compiled).await,
                Kind::Annotation => annotation(compiled).await,
                Kind::Quarantine => quarantine(compiled).await,
                Kind::Driver if name.contains("placement") => placement(compiled).await,
                Kind::Driver => driver(compiled).await,
            }
        }
    }
}
