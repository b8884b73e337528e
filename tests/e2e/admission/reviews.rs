//! What the webhook refuses, what it warns of, and what it stays out of.

use haulout_api::maintenance::{NodeMaintenance, Phase};
use haulout_lab::{eventually, until};
use k8s_openapi::{
    ByteString,
    api::{
        admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
        core::v1::Node,
    },
};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::net::TcpStream;

use super::{
    apply, installed, is_called, outside, refuses_a_missing_node, registered, start, unregistered,
};
use crate::support::{
    NAMESPACE, Operator, Site, chart,
    shell::{haulout, offline, run},
    steps::*,
};

#[tokio::test]
async fn a_mistake_is_refused_with_its_fix_and_a_surprise_is_warned_of() {
    let (site, address) = installed(&["worker-1", "worker-2"]).await;
    let operator = start(&site, address, &[]).await;
    let trial = async |spec| apply(&site, "trial", spec, "server").await;
    let selecting = |app| json!({"nodeName": "worker-2", "drain": {"podSelector": {"matchLabels": {"app": app}}}});

    let typo = trial(json!({"nodeName": "wroker-1"})).await.exits(1);
    typo.complains(&[r#"spec.nodeName: there is no node wroker-1; did you mean "worker-1"?"#]);
    let unmatchable = trial(selecting("web, db")).await.exits(1);
    unmatchable.complains(&["spec.drain.podSelector.matchLabels.app", "is not valid"]);
    assert_eq!(trial(selecting("web")).await.exits(0).err, "");

    site.add_pod("db").on("worker-2").await;
    drain(&site, "worker-1").await;
    for (spec, warning) in [
        (selecting("web"), "Warning: spec.drain.podSelector selects no pod on node worker-2"),
        (json!({"nodeName": "worker-1"}), "Warning: node worker-1 is also wanted by worker-1"),
    ] {
        let warns = async || trial(spec.clone()).await.exits(0).err.contains(warning);
        eventually(warning, warns).await;
    }
    let moved = apply(&site, "worker-1", json!({"nodeName": "worker-2"}), "none").await;
    moved.exits(1).complains(&["nodeName cannot change"]);
    assert!(operator.metric(r#"haulout_admissions_total{result="denied""#).await >= 3.0);

    // A stored request outlives its node, and can still be edited and deleted.
    site.delete::<Node>("worker-1").await;
    site.in_phase("worker-1", Phase::Failed).await;
    let edit = json!({"nodeName": "worker-1", "reason": "scrapped"});
    apply(&site, "worker-1", edit, "none").await.exits(0);
    site.release("worker-1").await;
}

#[tokio::test]
async fn a_node_that_the_cache_has_yet_to_see_is_not_refused() {
    let (site, address) = installed(&["n1"]).await;
    let proxy = site.proxy();
    let mut command = outside(&site, address, &[]);
    command.env("KUBECONFIG", proxy.kubeconfig());
    let _operator = Operator::start(command).await;
    is_called(&site).await;

    proxy.freeze_watches("/nodes");
    site.add_node("n2").await;
    apply(&site, "n2", json!({"nodeName": "n2"}), "server").await.exits(0);
    assert!(proxy.requests().iter().any(|call| call.path.ends_with("/nodes/n2")));
}

#[tokio::test]
async fn it_registers_what_the_chart_does_and_cleanup_removes_that() {
    let (site, address) = unregistered().await;
    let mut operator = start(&site, address, &[]).await;
    let is_whole = |both: &[Value; 2]| both.iter().all(Value::is_array);
    let own = until("both configurations", async || all_registered(&site).await, is_whole).await;
    // One is lost, and the other is as a release with fewer webhooks made it.
    site.delete::<MutatingWebhookConfiguration>("haulout").await;
    site.patch::<ValidatingWebhookConfiguration>("haulout", json!({"webhooks": [own[0][0]]})).await;
    until("them to be restored", async || all_registered(&site).await, |now| *now == own).await;

    // Even where a silent webhook refuses everything, a release goes through.
    drain(&site, "n1").await;
    let mut strict = own[0].clone();
    strict[0]["failurePolicy"] = "Fail".into();
    site.patch::<ValidatingWebhookConfiguration>("haulout", json!({"webhooks": strict})).await;
    operator.end_with(Signal::TERM).await;
    let is_strict = async || apply(&site, "a", json!({"nodeName": "n1"}), "server").await.code;
    until("the webhook to be required", is_strict, |code| *code == Some(1)).await;
    haulout(&site, "cleanup n1 --lift").await.exits(0);
    site.wait_until_gone::<NodeMaintenance>("n1").await;

    haulout(&site, "cleanup").await.exits(0).prints(&["validatingwebhookconfiguration/haulout"]);
    haulout(&site, "cleanup --lift").await.exits(0);
    assert_eq!(all_registered(&site).await, [Value::Null, Value::Null]);

    let webhook = json!({"url": format!("https://{address}")});
    let values = json!({"webhook": webhook, "crds": {"assumeNoVendor": true}});
    for object in chart::render(NAMESPACE, &values).await.iter() {
        if object["webhooks"].is_array() {
            site.apply(&object.to_string()).await;
        }
    }
    haulout(&site, "cleanup --lift").await.exits(0).prints(&["nothing"]);
    let mut charts = all_registered(&site).await;
    for webhook in charts.iter_mut().flat_map(|it| it.as_array_mut().unwrap()) {
        webhook["clientConfig"]["caBundle"] = own[0][0]["clientConfig"]["caBundle"].clone();
    }
    assert_eq!(charts, own);
}

async fn all_registered(site: &Site) -> [Value; 2] {
    let validating = json!(site.find::<ValidatingWebhookConfiguration>("haulout").await);
    let mutating = json!(site.find::<MutatingWebhookConfiguration>("haulout").await);
    [validating, mutating].map(|it| it["webhooks"].clone())
}

#[tokio::test]
async fn callers_that_are_silent_or_talk_nonsense_hold_nobody_up() {
    let (site, address) = installed(&["n1"]).await;
    let _operator = start(&site, address, &[]).await;
    let mut silent = Vec::new();
    for _ in 0..20 {
        silent.push(TcpStream::connect(address).await.unwrap());
    }
    let bundle = registered(&site).await["clientConfig"]["caBundle"].clone();
    let bundle: ByteString = serde_json::from_value(bundle).unwrap();
    let roots = reqwest::Certificate::from_pem_bundle(&bundle.0).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only(roots).build().unwrap();
    let url = format!("https://{address}/validate/nodemaintenances");
    let no_request = r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"}"#;
    for body in [String::new(), "[".repeat(100_000), no_request.into()] {
        let reply = client.post(&url).body(body).send().await.unwrap();
        assert_eq!(reply.status(), 400);
        assert_has(&reply.text().await.unwrap(), &["expected an AdmissionReview"]);
    }
    assert!(refuses_a_missing_node(&site).await);
}

#[tokio::test]
async fn flags_that_cannot_work_are_refused() {
    let addr = "--webhook-addr=127.0.0.1:0";
    for (flags, advice) in [
        (&["--webhook-url=https://127.0.0.1:1"][..], "--webhook-addr"),
        (&[addr, "--webhook-url=http://127.0.0.1:1"], "write https://HOST:PORT"),
        (&[addr, "--webhook-url=https://127.0.0.1:1/path"], "write https://HOST:PORT"),
        (&[addr, "--webhook-cert-lifetime=1s"], "use from 10s to"),
        (&[addr, "--webhook-cert-lifetime=1h", "--webhook-cert-dir=."], "cannot be used with"),
    ] {
        run(offline(&["run"]).args(flags)).await.exits(2).complains(&[advice]);
    }
}
