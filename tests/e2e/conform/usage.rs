//! A run touches only what it was pointed at, and nothing if it cannot start.

use k8s_openapi::api::core::v1::Node;
use serde_json::{Value, json};

use super::{Toy, config, conform, probe, site_for_toys};
use crate::support::shell::{offline, run};

#[tokio::test]
async fn there_is_no_default_target() {
    let bare = run(&mut offline(&["plugin", "conform", "--destroy"])).await;
    bare.exits(2).complains(&["required", "--config <FILE>", "--member <ID|NODE>"]);
    let hasty = ["plugin", "conform", "--config=a.yaml", "--member=m1", "--timeout=0s"];
    run(&mut offline(&hasty)).await.exits(2).complains(&["--timeout", "more than zero"]);
}

#[tokio::test]
async fn a_run_that_cannot_start_says_why_and_writes_nothing() {
    let (site, toy) = (site_for_toys().await, Toy::start().await);
    let with = |key: &str, value: Value| {
        let mut entry = probe(&toy, "none");
        entry[key] = value;
        entry
    };
    let (sound, go) = (config(&[probe(&toy, "none")]), "--member m1 --destroy");
    let two = config(&[probe(&toy, "none"), with("name", json!("other"))]);
    let edited = |key, value| config(&[with(key, value)]);
    let refusals = [
        (
            &sound,
            "--member worker-1",
            "would close, empty, stop, remove and wipe member m1 on node worker-1",
        ),
        (&two, "--member m1 --backend other", "any data in backend other, so pass --destroy"),
        (
            &sound,
            "--member m9 --destroy",
            r#"no member "m9", nor one on such a node; it has m1 on"#,
        ),
        (&two, go, "several backends; pass --backend with one of toy, other"),
        (&sound, "--member m1 --destroy --backend px", r#"no backend "px"; it has toy"#),
        (&config(&[]), go, "no entry under `backends`"),
        (&"backend: []".into(), go, "line 1"),
        (&edited("manage", json!(false)), go, "`manage: false`"),
        (&edited("source", json!("file:gone.wasm")), go, "backend toy cannot load: file:gone.wasm"),
        (&edited("source", json!("builtin:storage")), go, "not driver"),
        (
            &edited("grants", json!({})),
            go,
            r#"cannot be read: the driver may not call the endpoint "api""#,
        ),
    ];
    for (config, line, words) in refusals {
        conform(&site, config, line).await.exits(2).complains(&[words]);
    }
    toy.take_down("m2");
    conform(&site, &sound, go).await.exits(2).complains(&["not at rest: member m2 is offline"]);
    site.delete::<Node>("worker-1").await;
    conform(&site, &sound, go)
        .await
        .exits(2)
        .complains(&["which this cluster lacks; check --context"]);
    assert_eq!(toy.posts(), [""; 0]);
}

#[tokio::test]
async fn a_node_that_has_another_member_is_never_wiped() {
    let (site, toy) = (site_for_toys().await, Toy::start().await);
    toy.add_member("twin", "worker-1");
    let config = config(&[probe(&toy, "none")]);
    let vague = conform(&site, &config, "--member worker-1 --destroy").await;
    vague.exits(2).complains(&["several members; name one of m1 on worker-1, twin on worker-1"]);

    let ended = conform(&site, &config, "--member m1 --destroy").await;
    ended.exits(0).prints(&["wipe: not tried, as the node has another member"]);
    let posts = toy.posts();
    assert_eq!(posts.last().unwrap(), "/nodes/m1/remove");
    assert!(posts.iter().all(|path| !path.contains("twin") && !path.contains("wipe")), "{posts:?}");
}
