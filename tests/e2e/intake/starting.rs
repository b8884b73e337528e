//! What the intake needs before it is ready, and the certificates that it serves.

use std::fs;

use haulout_lab::{Identity, until};
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use super::faults;
use crate::support::{
    NAMESPACE, Operator, Site,
    events::{self, ca_file, pod_token},
    shell::{offline, run},
};

#[tokio::test]
async fn it_names_a_missing_right_keeps_its_ca_published_and_can_serve_anothers_certificate() {
    let site = Site::new(&["n1"]).await;
    let with = |flags: &[&str]| {
        let mut command = site.run_command(&site.kubeconfig_as(Identity::Operator));
        command.args(flags);
        command
    };
    let precious = events::file(&site, "precious");
    let occupied = run(with(&["--events-socket"]).arg(&precious)).await.exits(2);
    occupied.complains(&["cannot use --events-socket", "is not a socket"]);
    assert_eq!(fs::read_to_string(precious).unwrap(), "precious");

    let own = Operator::spawn(with(&["--events-addr=127.0.0.1:0"])).await;
    let names_it = |(_, why): &(u16, String)| why.contains("the right to create tokenreviews");
    until("/readyz to name the right", async || own.get("/readyz").await, names_it).await;
    site.apply_chart(NAMESPACE, json!({"events": {"enabled": true}})).await;
    own.ready().await;
    let (name, own_ca) = (format!("{NAMESPACE}/haulout-events-ca"), ca_file(&site).await);
    let published = site.get::<ConfigMap>(&name).await.data;
    site.patch::<ConfigMap>(&name, json!({"data": {"ca.crt": "damaged"}})).await;
    site.wait_for(&name, |map: &ConfigMap| map.data == published).await;

    let issued = rcgen::generate_simple_self_signed(["events.example".to_owned()]).unwrap();
    fs::write(site.dir().join("tls.crt"), issued.cert.pem()).unwrap();
    fs::write(site.dir().join("tls.key"), issued.signing_key.serialize_pem()).unwrap();
    let folder = format!("--events-cert-dir={}", site.dir().display());
    let given = Operator::start(with(&["--events-addr=127.0.0.1:0", &folder])).await;
    let token = pod_token(&site, "haulout-system/monitor", "n1").await;
    for (operator, ca, host) in [
        (&own, &own_ca, "haulout-events.haulout-system.svc"),
        (&own, &own_ca, "haulout-events.haulout-system.svc.cluster.local"),
        (&given, &site.dir().join("tls.crt"), "events.example"),
    ] {
        let mut send = offline(&["event", "send", "n1", "--check", host, "--fatal"]);
        send.args(["--agent=gpu-health-monitor", "--component-class=GPU"])
            .env("HEALTH_PUBLISH_TARGET", operator.announced("events_address").await)
            .env("HEALTH_PUBLISH_TLS_SERVER_NAME", host)
            .env("HEALTH_PUBLISH_TLS_CA_FILE", ca)
            .env("HEALTH_PUBLISH_TOKEN_PATH", &token);
        run(&mut send).await.exits(0);
        assert!(faults(&site, "n1").await.contains(host));
        assert!(operator.metric("haulout_health_certificate_expiry").await > 0.0);
    }
}
