//! Entries that ask for more than was allowed at install time.

use haulout_test_guests::PROBE;
use serde_json::json;

use super::{mock::Mock, rig::*};
use crate::support::{
    shell::{file_with, haulout},
    steps::*,
};

#[tokio::test]
async fn an_edit_beyond_the_ceiling_is_refused_and_nothing_is_sent() {
    let (site, mock) = tokio::join!(site(), Mock::start());
    store_login(&site, &mock.host, PASSWORD).await;
    drop_file(&site, "probe.wasm", PROBE);
    let reads = |namespace: &str| {
        let (resources, namespaces) = (["configmaps"], [namespace]);
        json!([{"apiGroups": [""], "resources": resources, "verbs": ["get"], "namespaces": namespaces}])
    };
    let url = format!("http://{}/v1", mock.host);
    let ceiling = json!({"kubernetes": reads("ops"), "http": [url], "secrets": ["api"]});
    let _operator = operator(&site, &["--grant-ceiling", &ceiling.to_string()]).await;

    let granted = |grants| json!({"name": "p", "source": "file:probe.wasm", "grants": grants});
    let endpoint = |url: &str, secret: &str| json!([{"name": "api", "url": url, "bearerSecret": {"name": secret, "key": "token"}}]);
    let within = granted(json!({"kubernetes": reads("ops"), "http": endpoint(&url, "api")}));
    site.configure(&config(&[within])).await;
    for (entry, place, fix) in [
        (
            granted(json!({"kubernetes": reads("kube-system")})),
            "grants.kubernetes[0]: plugin p: get configmaps in kube-system",
            "kubernetes",
        ),
        (
            granted(json!({"http": endpoint(&format!("{url}0"), "api")})),
            "grants.http[0].url: plugin p: http://",
            "http",
        ),
        (
            granted(json!({"http": endpoint(&url, "registry-login")})),
            "grants.http[0].bearerSecret: plugin p: Secret registry-login",
            "secrets",
        ),
        (
            mock.entry("p", ":stable", "1m"),
            "registry.pullSecret: plugin p: Secret registry-login",
            "secrets",
        ),
    ] {
        let edit = config(&[entry]);
        site.write_config(&edit).await;
        let note = event_says(&site, "haulout", "InvalidConfiguration", place).await;
        let fix = format!("set at install time; remove it, or add it to grantCeiling.{fix}");
        assert_has(&note, &["the last good one stays in force", &fix]);
        let file = file_with(edit);
        let check = format!("config check --cluster {}", file.path().display());
        haulout(&site, &check).await.exits(1).complains(&[&fix]);
    }
    answers(&site, "p", PROBE_SAYS).await;
    assert_eq!(mock.shelf.lock().requests, 0);
}
