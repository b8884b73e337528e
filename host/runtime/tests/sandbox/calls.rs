//! Questions, answers, and the instances that give them.

use std::time::Duration;

use futures::future::join_all;
use haulout_runtime::{ConfigureError, Fault, Kind, MAX_CONCURRENT_CALLS, Options, Reads, wit};
use haulout_test_guests::{CHANGE_FREEZE, POLICY_PROBE};
use serde_json::json;

use crate::support::{Probe, ask, assert_mentions, compile, message, parsed, pod, request, target};

#[tokio::test]
async fn verdicts_come_back_as_given() {
    let plugin = Probe::new().await.configure(json!({"message": "hello", "millis": 250})).await;
    for (act, verdict) in [
        ("pass", wit::Verdict::Pass),
        ("wait", wit::Verdict::Wait(Some(250))),
        ("fail", wit::Verdict::Fail),
    ] {
        let call = plugin.check(&request(act), target()).await;
        let finding = wit::Finding { check: String::new(), verdict, message: "hello".into() };
        assert_eq!((call.result, call.reads), (Ok(vec![finding]), Reads::default()));
    }
}

#[tokio::test]
async fn a_check_built_with_the_sdk_runs() {
    let freeze = Probe::of(compile(CHANGE_FREEZE, Options::default()).await);
    let frozen = freeze.run(json!({"label": haulout_test_guests::ACT_LABEL})).await;
    assert_mentions(frozen.unwrap(), "n1 is under a change freeze");

    let error = freeze.try_configure(json!({"exempt": [7]})).await.unwrap_err();
    assert_mentions(error, "settings.exempt.0: ");
}

#[tokio::test]
async fn no_answer_is_a_fault() {
    let probe = Probe::new().await;
    let reported = probe.run(json!({"act": "error", "message": "no\nidea"})).await;
    assert_eq!(reported, Err(Fault::Reported(r"no\nidea".into())));
    assert_mentions(probe.act("nothing").await.unwrap_err(), "returned no finding");

    let crash = probe.run(json!({"act": "trap", "message": "panicked at line 7"})).await;
    assert_eq!(crash.as_ref().unwrap_err().label(), "trap");
    assert_mentions(crash.unwrap_err(), r#"after logging "panicked at line 7""#);

    let long = probe.run(json!({"act": "error", "message": "é".repeat(100_000)})).await;
    assert!(long.unwrap_err().to_string().len() < 4096);
}

#[tokio::test]
async fn configuring_offers_only_the_log() {
    let error = Probe::new().await.try_configure(json!({"act": "read-in-configure"})).await;
    assert_eq!(error.unwrap_err(), ConfigureError::Fault(Fault::TooEarly("target")));
}

#[tokio::test]
async fn the_target_needs_no_grant_and_reads_are_per_call() {
    let plugin = Probe::new().await.configure(json!({})).await;
    let call = plugin.check(&request("departing-nodes"), target()).await;
    assert_eq!(call.reads, Reads { departing_nodes: true, ..Reads::default() });
    assert_eq!(message(call).unwrap(), "n2,n3");

    let call = plugin.check(&request("pods"), target()).await;
    assert_eq!(call.reads, Reads::default());
    assert_eq!(message(call).unwrap(), "shop/web");

    assert_eq!(ask(&plugin, "node-object").await, Err(Fault::NoCluster));
}

#[tokio::test]
async fn wasi_offers_nothing() {
    let denied = "access-denied";
    assert_eq!(
        parsed(Probe::new().await.act("wasi").await),
        json!({
            "directories": 0, "environment": [], "arguments": [], "stdin": [],
            "tcp": denied, "udp": denied, "dns": "permanent-resolver-failure",
        })
    );
}

#[tokio::test]
async fn an_instance_stays_warm_until_a_fault() {
    let plugin = Probe::new().await.configure(json!({})).await;
    for act in ["error", "nothing", "trap", "recurse", "allocate", "huge", "flood", "get", "hoard"]
    {
        assert_eq!(ask(&plugin, "count").await.unwrap(), "1", "before {act}");
        assert_eq!(ask(&plugin, "count").await.unwrap(), "2", "before {act}");
        ask(&plugin, act).await.unwrap_err();
    }
    assert_eq!(ask(&plugin, "count").await.unwrap(), "1");
}

#[tokio::test]
async fn a_cancelled_call_gives_up_its_instance_and_its_turn() {
    let plugin = Probe::new().await.configure(json!({})).await;
    for act in ["loop", "sleep"].repeat(MAX_CONCURRENT_CALLS) {
        tokio::time::timeout(Duration::from_millis(10), ask(&plugin, act)).await.unwrap_err();
        assert_eq!(ask(&plugin, "count").await.unwrap(), "1");
    }
}

/// The runtime of this test has one thread.
#[tokio::test]
async fn a_spinning_call_holds_up_neither_the_thread_nor_other_calls() {
    let plugin = Probe::new().await.configure(json!({})).await;
    let spinning = tokio::spawn({
        let plugin = plugin.clone();
        async move { ask(&plugin, "loop").await }
    });
    tokio::time::sleep(Duration::from_millis(20)).await;

    assert_eq!(ask(&plugin, "count").await.unwrap(), "1");
    assert!(!spinning.is_finished());
    spinning.abort();
}

#[tokio::test]
async fn waiting_for_a_turn_does_not_count_against_the_time_limit() {
    let plugin = Probe::new().await.limited("timeout", "1s").configure(json!({})).await;
    let mut acts = vec!["sleep"; 2 * MAX_CONCURRENT_CALLS];
    acts.push("pass");

    let mut answers = join_all(acts.into_iter().map(|act| ask(&plugin, act))).await;
    assert_eq!(answers.pop().unwrap().unwrap(), "passed");
    assert!(answers.iter().all(|answer| matches!(answer, Err(Fault::Timeout(_)))), "{answers:?}");
}

#[tokio::test]
async fn a_policy_rules_on_each_subject_in_order() {
    let policy = Probe::of(compile(POLICY_PROBE, Options::default()).await);
    let policy = policy.configure(json!({"message": "m"})).await;
    let review =
        async |subjects: &[_]| policy.review(&request("pass"), subjects, target()).await.result;
    let pods =
        |acts: &[&str]| acts.iter().map(|act| wit::Subject::Pod(pod(act))).collect::<Vec<_>>();

    let rulings = review(&pods(&["skip", "waive"])).await.unwrap();
    let waived = wit::Waivers::UNMANAGED | wit::Waivers::EMPTY_DIR;
    assert_eq!(rulings[0].action, wit::Action::Skip("m".into()));
    assert_eq!(
        rulings[1],
        wit::Ruling { action: wit::Action::Proceed, order: None, waivers: waived }
    );
    assert_eq!(review(&[]).await, Ok(Vec::new()));

    let wit::Pod { namespace, name, uid, labels, annotations, .. } = pod("move");
    let claim = wit::Subject::Claim(wit::Claim {
        namespace,
        name,
        uid,
        labels,
        annotations,
        storage_class: None,
        persistent_volume: "pv-1".into(),
        leaving: Vec::new(),
    });
    assert_eq!(review(&[claim]).await.unwrap()[0].action, wit::Action::MoveTo("m".into()));

    assert_mentions(review(&pods(&["move"])).await.unwrap_err(), "move-to for the pod shop/web");
    assert_mentions(
        review(&pods(&["skip", "omit"])).await.unwrap_err(),
        "1 rulings for 2 subjects",
    );
    assert_eq!(ask(&policy, "pass").await, Err(Fault::WrongKind(Kind::Preflight)));
}
