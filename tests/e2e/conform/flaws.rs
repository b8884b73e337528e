//! Each check catches the flaws that it is for, and no others.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};

use super::{Toy, checks, config, conform, probe, site_for_toys};
use crate::support::steps::assert_has;

/// A flaw of the probe, every check that it fails, and words of the first failure.
const FLAWS: [(&str, &[&str], &str); 23] = [
    ("names-replicas-by-node", &["inventory"], "on worker-2, which is no member's id"),
    ("reads-once", &["inventory"], "read: it answered from memory"),
    ("vets-by-trying", &["inventory"], "vet: it sent POST /nodes/m1/close though it may not write"),
    ("falls-back-on-memory", &["unreachable"], "met no connection, it answered from memory"),
    ("gives-up-when-unreachable", &["unreachable"], "it failed as refused"),
    (
        "waits-out-errors",
        &["unreachable"],
        "stop: when GET /nodes met no connection, it answered working",
    ),
    ("hides-denial", &["refused-credential"], "met HTTP 401, it failed as unavailable"),
    (
        "takes-nonsense-for-no-volumes",
        &["nonsense"],
        "GET /volumes met a web page, it left out volume db",
    ),
    ("crashes-on-nonsense", &["nonsense"], "met a web page, it crashed"),
    ("retries-unknown-members", &["unknown-member"], "be invalid"),
    (
        "removes-replicas",
        &["data-safety"],
        "remove: while the member has a replica, it answered working",
    ),
    ("wipes-the-successor", &["data-safety"], "wipe: repeated once the node was rebuilt"),
    ("evacuates-by-deleting", &["data-safety"], "evacuate: volume db is lost"),
    ("is-done-too-soon", &["outcomes"], "stop: it answered done, but m1 is stopping"),
    ("never-ends", &["outcomes"], "it did not end within --timeout: thinking it over"),
    ("ignores-pause", &["pause-and-cancel"], "asked to pause before it began, it answered done"),
    ("ignores-cancel", &["pause-and-cancel"], "asked to cancel before it began, it answered done"),
    (
        "stops-blindly",
        &["repeated-calls", "lost-cursor", "lost-replies"],
        "POST /nodes/m1/stop again",
    ),
    ("wipes-for-each-task", &["repeated-calls"], "wipe after it was done, under a new task id"),
    ("trusts-its-cursor", &["lost-cursor"], "stop again without its cursor"),
    ("trusts-its-memory", &["lost-cursor"], "stop again without its cursor or its memory"),
    ("resends-at-once", &["lost-replies"], "close again when the reply was lost"),
    (
        "gives-up-without-reply",
        &["lost-replies"],
        "no reply to POST /nodes/m1/close, it failed as refused",
    ),
];

#[tokio::test]
async fn each_flaw_fails_its_own_check_and_each_check_has_a_flaw() {
    let site = site_for_toys().await;
    let toy = Toy::start().await;
    let sound =
        conform(&site, &config(&[probe(&toy, "none")]), "--member m1 --destroy -o json").await;
    let sound = sound.exits(0).json();
    let caught: BTreeSet<_> = FLAWS.iter().flat_map(|(_, checks, _)| *checks).copied().collect();
    assert_eq!(BTreeSet::from_iter(checks(&sound, "pass")), caught);
    assert_eq!(caught.len(), sound["checks"].as_array().unwrap().len());

    let catch = async |(flaw, wanted, words): (&str, &[&str], &str)| {
        let toy = Toy::start().await;
        // It hangs in the first task, so a short limit can cut off no other.
        let limit = if flaw == "never-ends" { "--timeout 1s" } else { "" };
        let line = format!("--member m1 --destroy -o json {limit}");
        let ended = conform(&site, &config(&[probe(&toy, flaw)]), &line).await;
        assert_eq!(ended.code, Some(1), "{flaw}: {ended:#?}");
        let report = ended.json();
        assert_eq!(checks(&report, "fail"), wanted, "{flaw}: {report:#}");
        assert_has(&ended.out, &[words]);
    };
    stream::iter(FLAWS).for_each_concurrent(4, catch).await;
}

#[tokio::test]
async fn a_failure_says_how_to_vouch_for_a_write_and_where_the_run_ended() {
    let site = site_for_toys().await;
    let run = async |flaw: &str, flags: &str| {
        let toy = Toy::start().await;
        conform(&site, &config(&[probe(&toy, flaw)]), &format!("--member m1 --destroy {flags}"))
            .await
    };
    run("stops-blindly", "--repeatable /nodes/*/start --repeatable /nodes/*")
        .await
        .exits(1)
        .prints(&[
            "FAIL lost-replies close open evacuate stop start remove wipe provision\n stop: it sent POST",
            "pass --repeatable '/nodes/m1/stop'",
            "8 passed, 3 failed, 0 skipped",
        ]);
    run("stops-blindly", "--repeatable /nodes/*/stop").await.exits(0).prints(&["11 passed"]);
    run("removes-replicas", "").await.exits(1).prints(&[
        "skip lost-replies not reached",
        "The run ended at `remove`, and may have left node worker-1 out of service.",
    ]);
}
