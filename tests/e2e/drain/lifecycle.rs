//! A request from its creation to its release.

use k8s_openapi::api::core::v1::Node;

use crate::support::Site;

#[tokio::test]
async fn a_node_is_drained_and_comes_back() {
    let site = Site::new(&["n1", "n2"]).await;
    site.add_deployment("web", 3).preferring("n1").await;
    site.add_pdb("web").max_unavailable(1).await;
    let _operator = site.operator().await;

    site.request("n1").await;
    site.kubectl(&["wait", "--for=condition=Drained", "nodemaintenance/n1", "--timeout=90s"]).await;
    assert_eq!(site.pods_on("n1").await, [""; 0]);
    assert_eq!(site.get::<Node>("n1").await.spec.unwrap().unschedulable, Some(true));
    assert!(site.event("n1", "Drained").await.contains("may be switched off"));

    site.release("n1").await;
    assert_eq!(site.get::<Node>("n1").await.spec.unwrap().unschedulable, None);
}
