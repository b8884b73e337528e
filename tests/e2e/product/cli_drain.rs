//! `haulout drain` and `haulout release`.

use haulout_api::maintenance::{NodeMaintenance, Phase};
use k8s_openapi::api::core::v1::Pod;
use rustix::process::Signal;
use serde_json::json;

use super::{
    shell::{HAULOUT, Running, haulout},
    steps::*,
};
use crate::support::Site;

/// A site whose node `n1` has a pod that cannot be evicted until [`unpin`].
async fn site_with_pinned_pod() -> Site {
    let site = Site::new(&["n1", "n2"]).await;
    site.add_pod("web").on("n1").managed().annotation(PIN, "true").await;
    site
}

const PIN: &str = "karpenter.sh/do-not-disrupt";

async fn unpin(site: &Site) {
    site.annotate::<Pod>("web", PIN, None).await;
}

#[tokio::test]
async fn a_blocked_drain_is_repeated_with_force_and_reports_in_plain_lines() {
    let site = site_with_pinned_pod().await;
    site.add_pod("bare").on("n1").await;
    let _operator = site.operator().await;
    haulout(&site, "drain n9").await.exits(2).complains(&["there is no node n9"]);

    let impatient = haulout(&site, "drain n1 --reason kernel --timeout 1").await.exits(1);
    impatient
        .prints(&["nodemaintenance/n1 created"])
        .complains(&["timed out, but the drain goes on"]);
    let patient = Running::start(&mut site.haulout(&["drain", "n1"]));
    assert_has(&patient.says("waiting for Pod default/bare").await, &["n1 unchanged", "--force"]);
    haulout(&site, "drain n2 --name n1").await.exits(2).complains(&["choose another --name"]);

    let forced = Running::start(&mut site.haulout(&["drain", "n1", "--force"]));
    forced.says("Progress: 1 of 2 pods have left").await;
    unpin(&site).await;
    let forced = forced.end().await.exits(0);
    forced.prints(&["n1 configured", "\nDrained: node n1 is drained, and may be switched off\n"]);
    assert!(!forced.out.contains(['\r', '\u{1b}']), "{}", forced.out);
    patient.end().await.exits(0);
    assert_eq!(site.get::<NodeMaintenance>("n1").await.spec.reason, "kernel");

    haulout(&site, "release n1").await.exits(0).prints(&["deleted\nnode n1 is back in service\n"]);
    assert!(!is_cordoned(&site, "n1").await);
}

#[tokio::test]
async fn a_partial_drain_does_not_pass_for_a_whole_one() {
    let site = Site::new(&["n1", "n2"]).await;
    site.add_pod("web").on("n1").managed().label("app", "web").await;
    site.add_pod("db").on("n1").managed().label("app", "db").await;
    let _operator = site.operator().await;

    let partial = haulout(&site, "drain n1 --pod-selector app=web").await.exits(0);
    partial.prints(&["all but the pods that were to stay: default/db"]);
    assert!(!partial.out.contains("switched off"), "{}", partial.out);
    haulout(&site, "drain n1").await.exits(2).complains(&["drains only some pods"]);
    haulout(&site, "drain n1 --pod-selector app").await.exits(0).prints(&["may be switched off"]);
    assert_eq!(site.pods_on("n1").await, [""; 0]);
}

#[tokio::test]
async fn a_drain_that_is_released_overridden_or_failed_exits_with_1() {
    let site = site_with_pinned_pod().await;
    let _operator = site.operator().await;
    let waiting = async || {
        let drain = Running::start(&mut site.haulout(&["drain", "n1"]));
        drain.says("waiting for Pod default/web").await;
        site.in_phase("n1", Phase::Draining).await;
        drain
    };

    let drain = waiting().await;
    haulout(&site, "release n1").await.exits(0);
    drain.end().await.exits(1).prints(&["Released: nodemaintenance/n1 was deleted"]);

    let drain = waiting().await;
    site.kubectl(&["uncordon", "n1"]).await;
    drain.end().await.exits(1).prints(&["Overridden: someone else uncordoned node n1"]);
    haulout(&site, "release n1").await.exits(0);

    let failure = ["Failed: the deadline passed", "haulout drain n1 --retry"];
    haulout(&site, "drain n1 --deadline 1s").await.exits(1).prints(&failure);
    haulout(&site, "drain n1").await.exits(1).prints(&["unchanged"]).prints(&failure);
    let first = site.in_phase("n1", Phase::Failed).await.started_at;
    haulout(&site, "drain n1 --retry").await.exits(1).prints(&["configured"]).prints(&failure);
    assert_ne!(site.in_phase("n1", Phase::Failed).await.started_at, first);
    unpin(&site).await;
    haulout(&site, "drain n1 --retry --deadline 0").await.exits(0);
}

#[tokio::test]
async fn without_an_operator_drain_and_release_say_so() {
    let site = Site::new(&["n1"]).await;
    let absent = "no operator is running in namespace haulout-system; start one with `haulout run`";
    haulout(&site, "drain n1").await.exits(2).complains(&[absent, "--no-wait"]);
    assert!(site.list::<NodeMaintenance>().await.is_empty());
    haulout(&site, "drain n1 --no-wait").await.exits(0).prints(&["created"]).complains(&[absent]);

    let mut operator = site.operator().await;
    drained(&site, "n1").await;
    operator.end_with(Signal::TERM).await;
    haulout(&site, "release n1").await.exits(1).complains(&[absent, "not released until then"]);
    assert!(is_cordoned(&site, "n1").await);

    let _operator = site.operator().await;
    site.wait_until_gone::<NodeMaintenance>("n1").await;
    assert!(!is_cordoned(&site, "n1").await);
}

#[tokio::test]
async fn release_lifts_only_what_it_is_told_to() {
    let site = Site::new(&["n1"]).await;
    site.add_node("theirs").cordoned().await;
    let _operator = site.operator().await;
    for name in ["a", "b", "c"] {
        site.request_with(name, json!({"nodeName": "n1"})).await;
    }
    for name in ["a", "b", "c"] {
        drained(&site, name).await;
    }

    haulout(&site, "release n1").await.exits(2).complains(&["several requests (a, b, c)", "--all"]);
    haulout(&site, "release n1 --name a")
        .await
        .exits(0)
        .prints(&["stays cordoned for NodeMaintenance/"]);
    haulout(&site, "release n1 --all").await.exits(0).prints(&[
        "b deleted",
        "c deleted",
        "back in service",
    ]);
    haulout(&site, "release n1").await.exits(0).prints(&["node n1 has no request"]);
    haulout(&site, "release n9").await.exits(2).complains(&["there is no node n9"]);

    haulout(&site, "drain theirs").await.exits(0);
    haulout(&site, "release theirs").await.exits(0).prints(&["the cordon is not ours"]);
    assert!(is_cordoned(&site, "theirs").await);
}

// The flags of `script`, which lends the terminal, differ elsewhere.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn on_a_terminal_drain_draws_a_live_line_and_colour_obeys_no_color() {
    let site = site_with_pinned_pod().await;
    let _operator = site.operator().await;
    let on_terminal = |variables: &str, line: &str| {
        let mut script = site.command("script");
        script.args([
            "-qfec",
            &format!("stty cols 120 rows 24; {variables} '{HAULOUT}' {line}"),
            "/dev/null",
        ]);
        script.env("TERM", "xterm").env("SHELL", "/bin/sh").env_remove("NO_COLOR");
        Running::start(script.env_remove("CLICOLOR").env_remove("CLICOLOR_FORCE"))
    };

    // A warning takes the place of the live line.
    let hasty = on_terminal("", "drain n1 --timeout 1").end().await.exits(1);
    let last_line = hasty.out.rsplit("\u{1b}[2K").next().unwrap();
    assert!(last_line.contains("timed out") && !last_line.contains("pods"), "{hasty:?}");

    for variables in ["", "NO_COLOR=1"] {
        let drain = on_terminal(variables, "drain n1");
        let shown = drain.says("0/1 pods node n1 is cordoned").await;
        assert_eq!(shown.contains("\u{1b}[36m"), variables.is_empty(), "{shown:?}");
        let status = on_terminal(variables, "status").end().await.exits(0);
        assert_eq!(status.out.contains('\u{1b}'), variables.is_empty(), "{status:?}");
        if !variables.is_empty() {
            unpin(&site).await;
            let ended = drain.end().await.exits(0);
            assert!(
                ended.out.ends_with("Drained: node n1 is drained, and may be switched off\r\n")
            );
            assert!(!ended.out.contains("Progress:"));
        }
    }
}
