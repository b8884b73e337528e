use std::time::Duration;

use futures::{FutureExt, StreamExt, TryStreamExt, future::join_all};
use haulout_lab::{Identity, Lab, Proxy, Request, eventually};
use http::StatusCode;
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams, WatchEvent, WatchParams},
};
use serde_json::json;

async fn start() -> (Lab, Proxy, Api<Node>) {
    let lab = Lab::start_api_only().await;
    lab.add_node("n1").await;
    let proxy = lab.proxy_as(Identity::Admin);
    let nodes = Api::all(proxy.client());
    (lab, proxy, nodes)
}

async fn mark(nodes: &Api<Node>, key: &str) -> kube::Result<Node> {
    let patch = Patch::Merge(json!({ "metadata": { "annotations": { key: "set" } } }));
    nodes.patch("n1", &PatchParams::default(), &patch).await
}

async fn marks(lab: &Lab) -> Vec<String> {
    lab.get::<Node>("n1").await.annotations().keys().cloned().collect()
}

#[tokio::test]
async fn requests_are_recorded_and_made_as_the_proxys_identity() {
    let (lab, proxy, nodes) = start().await;
    mark(&nodes, "a").await.unwrap();
    let [write] = &proxy.writes()[..] else { panic!("{:?}", proxy.writes()) };
    assert_eq!((write.method.as_str(), &*write.path), ("PATCH", "/api/v1/nodes/n1"));
    assert_eq!(write.body["metadata"]["annotations"]["a"], "set");
    assert_eq!(write.status, Some(StatusCode::OK));

    lab.kubectl(&["create", "serviceaccount", "robot"]).await;
    lab.run_operator_as("default", "robot").await;
    let proxy = lab.proxy();
    let kubeconfig = format!("--kubeconfig={}", proxy.kubeconfig().display());
    let whoami = lab.kubectl(&[&kubeconfig, "auth", "whoami"]).await;
    assert!(whoami.contains("system:serviceaccount:default:robot"), "{whoami}");
    assert!(!whoami.contains("system:masters"), "{whoami}");
}

#[tokio::test]
async fn a_request_can_be_paused_and_a_reply_lost_or_delayed() {
    let (lab, proxy, nodes) = start().await;

    let pause = proxy.pause_next(Request::is_write);
    let (outcome, ()) = tokio::join!(mark(&nodes, "paused"), async {
        assert_eq!(pause.sprung().await.status, None);
        nodes.get("n1").await.unwrap();
        assert!(marks(&lab).await.is_empty());
        pause.release();
    });
    outcome.unwrap();

    let loss = proxy.drop_next_reply(Request::is_write);
    mark(&nodes, "lost").await.unwrap_err();
    assert_eq!(loss.sprung().await.status, Some(StatusCode::OK));
    assert_eq!(marks(&lab).await, ["lost", "paused"]);

    proxy.delay_replies(Duration::from_hours(1));
    tokio::select! {
        reply = mark(&nodes, "delayed") => panic!("not delayed: {reply:?}"),
        () = eventually("the write to land", async || marks(&lab).await.len() == 3) => {}
    }
}

#[tokio::test]
async fn no_write_gets_past_the_one_that_cuts() {
    let (lab, proxy, nodes) = start().await;
    let cut = proxy.cut_after_write(3);
    join_all(["a", "b", "c", "d", "e", "f"].map(|key| mark(&nodes, key))).await;
    cut.sprung().await;
    assert_eq!(marks(&lab).await.len(), 3);
    nodes.get("n1").await.unwrap_err();

    proxy.heal();
    eventually("the proxy to answer", async || nodes.get("n1").await).await;
}

#[tokio::test]
async fn watches_freeze_thaw_and_end_with_a_partition() {
    let (lab, proxy, nodes) = start().await;
    let version = lab.get::<Node>("n1").await.resource_version().unwrap();
    let params = WatchParams::default().disable_bookmarks();
    let mut frozen = nodes.watch(&params, &version).await.unwrap().boxed();
    let mut direct = Api::<Node>::all(lab.client()).watch(&params, &version).await.unwrap().boxed();

    proxy.freeze_watches("/nodes");
    mark(&nodes, "a").await.unwrap();
    direct.try_next().await.unwrap();
    nodes.get("n1").await.unwrap();
    assert!(frozen.next().now_or_never().is_none());

    proxy.thaw_watches();
    assert!(matches!(frozen.try_next().await, Ok(Some(WatchEvent::Modified(_)))));

    proxy.partition();
    assert!(!matches!(frozen.try_next().await, Ok(Some(_))));
}
