//! The simplyblock simulator, driven by hand as the vendor's source describes.

use haulout_lab::{
    Lab, eventually,
    pods::node_of,
    simplyblock::{API_POD, Effect, Fault, Harm, Route, Simplyblock, Status, Work},
    until,
};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use reqwest::{Method, redirect::Policy};
use serde_json::{Value, json};

struct Client {
    http: reqwest::Client,
    base: String,
    token: String,
}

impl Client {
    fn new(sb: &Simplyblock, token: &str) -> Self {
        #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder().no_proxy().redirect(Policy::none());
        let base = format!("{}/api/v2/clusters/{}/", sb.url(), sb.cluster_id());
        Self { http: http.tls_certs_only([]).build().unwrap(), base, token: token.into() }
    }

    /// Takes `METHOD PATH`, with a path below the cluster's.
    async fn send(&self, call: &str, body: Value) -> reqwest::Result<(u16, Value)> {
        let (method, path) = call.split_once(' ').unwrap();
        let url = [&self.base, path].concat();
        let request = self.http.request(method.parse::<Method>().unwrap(), url);
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let reply = request.bearer_auth(&self.token).body(body).send().await?;
        let status = reply.status().as_u16();
        Ok((status, serde_json::from_str(&reply.text().await?).unwrap_or_default()))
    }

    async fn status(&self, call: &str) -> u16 {
        let has_body = call.ends_with("/restart") || call.ends_with("/continue");
        self.send(call, if has_body { json!({}) } else { Value::Null }).await.unwrap().0
    }

    async fn get(&self, path: &str) -> Value {
        let (status, body) = self.send(&format!("GET {path}"), Value::Null).await.unwrap();
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    async fn act(&self, id: &str, action: &str) -> u16 {
        self.status(&format!("POST storage-nodes/{id}/{action}")).await
    }

    /// Creates a migration of a volume's subsystem, and returns its path.
    async fn migrate(&self, volume: &Value, target: &str) -> String {
        let path = format!("subsystems/{}/migrations/", volume["nqn"].as_str().unwrap());
        let body = json!({ "target_node_id": target });
        let (status, migration) = self.send(&format!("POST {path}"), body).await.unwrap();
        assert_eq!((status, migration["connect_strings"][0].is_object()), (201, true));
        assert_eq!(self.get(&path).await[0]["connect_strings"], json!([]));
        format!("{path}{}/", migration["id"].as_str().unwrap())
    }
}

/// Dropping the simulator fails this test if a request or a reply broke the OpenAPI document.
#[tokio::test]
async fn a_node_is_emptied_and_removed_by_the_routes_of_the_openapi_document() {
    let lab = Lab::start_api_only().await;
    let sb = lab.add_simplyblock().await;
    let (api, [first, second]) =
        (Client::new(&sb, sb.token()), [1, 2].map(|it| sb.id_on(&format!("worker-{it}"))));
    sb.add_volume("db").create();
    sb.add_volume("logs").subsystem("shared").create();
    let baseline = sb.add_volume("sb-fio-baseline-1").create();
    sb.add_snapshot("db", "monday");

    assert_eq!(Client::new(&sb, "guess").status("GET ").await, 401);
    assert_eq!(Client::new(&sb, &sb.secret()).get("").await["secret"], sb.secret());
    assert_eq!(api.get("storage-nodes/").await[0]["hostname"], "worker-1_8080");
    let pool =
        format!("storage-pools/{}", api.get("storage-pools/").await[0]["id"].as_str().unwrap());
    assert_eq!(api.get(&format!("{pool}/snapshots/")).await[0]["name"], "monday");
    let volumes = api.get(&format!("{pool}/volumes/")).await;
    let (node, remove) =
        (format!("storage-nodes/{first}/"), format!("DELETE storage-nodes/{first}/"));
    assert_eq!(api.status(&remove).await, 500);

    let mut statuses = Vec::new();
    for action in ["resume", "suspend", "suspend"] {
        statuses.push(api.act(&first, action).await);
    }
    assert_eq!(statuses, [500, 204, 500]);
    let cancel = format!("DELETE {}", api.migrate(&volumes[0], &second).await);
    assert_eq!([api.status(&cancel).await, api.status(&cancel).await], [200, 400]);
    for volume in [&volumes[0], &volumes[1]] {
        let migration = api.migrate(volume, &second).await;
        let go_on = format!("POST {migration}continue");
        assert_eq!([api.status(&go_on).await, api.status(&go_on).await], [200, 400]);
        until("the move", async || api.get(&migration).await, |it| it["status"] == "done").await;
        eventually("the flag to fall", async || !sb.is_rebalancing()).await;
    }
    assert_eq!(api.status(&format!("DELETE {pool}/volumes/{baseline}/")).await, 204);
    eventually("the node to be empty", async || sb.volumes_on(&first).is_empty()).await;

    sb.hold(Work::Removal);
    assert_eq!([api.status(&remove).await, api.status(&remove).await], [204, 204]);
    assert_eq!(api.status("GET ").await, 500);
    sb.release(Work::Removal);
    until("the removal", async || api.get(&node).await, |it| it["status"] == "removed").await;
    assert_eq!((api.status(&remove).await, sb.removals(&first).effective), (500, 1));
    lab.wait_until_gone::<Pod>(&sb.storage_pod(&first)).await;
    sb.assert_whole();

    assert_eq!(api.status("GET storage-nodes").await, 307);
    let restart = api.send(&format!("POST storage-nodes/{second}/restart"), Value::Null).await;
    assert_eq!(restart.unwrap().0, 422);
    assert_eq!(sb.take_harm().len(), if sb.checks_openapi() { 2 } else { 0 });
}

#[tokio::test]
async fn a_node_stops_and_returns_in_a_new_pod_and_losing_a_pod_too_soon_is_harm() {
    let (lab, long) = (Lab::start_api_only().await, format!("{}.example.com", "w".repeat(70)));
    let builder = lab.add_simplyblock().named_workers(&["a", "b", "c", &long]);
    let sb = builder.control_plane_on("b").await;
    let (api, [a, b]) = (Client::new(&sb, sb.token()), ["a", "b"].map(|it| sb.id_on(it)));
    let old = lab.get::<Pod>(&sb.storage_pod(&a)).await;
    sb.add_worker(&lab, "new").await;

    sb.ignore_next_shutdown();
    assert_eq!((api.act(&a, "shutdown").await, sb.status_of(&a)), (202, Status::Online));
    sb.fail(Route::Shutdown.of(&a), Fault::LostReply, 1);
    api.send(&format!("POST storage-nodes/{a}/shutdown"), Value::Null).await.unwrap_err();
    sb.wait_for_status(&a, Status::Offline).await;
    assert_eq!([api.act(&a, "shutdown").await, api.act(&b, "shutdown").await], [409, 500]);
    let count = sb.shutdowns(&a);
    assert_eq!((count.arrivals.len(), count.accepted, count.effective), (3, 2, 1));

    sb.hold(Work::Restart);
    api.act(&a, "restart").await;
    lab.wait_for::<Pod>(&sb.storage_pod(&a), |pod| pod.uid() != old.uid()).await;
    sb.hold(Work::RebalancingLag);
    sb.release(Work::Restart);
    sb.wait_for(&Effect::Online { node: a.clone() }).await;
    assert_eq!(api.get("").await["is_re_balancing"], false);
    sb.hold(Work::Rebalancing);
    sb.release(Work::RebalancingLag);
    until("the flag", async || api.get("").await, |it| it["is_re_balancing"] == true).await;
    assert_eq!((sb.take_harm(), sb.most_workers_down()), (vec![], 1));

    lab.delete::<Pod>(API_POD).await;
    lab.wait_for::<Pod>(API_POD, |pod| node_of(pod) == Some(&long)).await;
    lab.delete::<Pod>(&sb.storage_pod(&b)).await;
    sb.wait_for_status(&b, Status::Offline).await;
    let pod = "simplyblock-webappapi".into();
    assert_eq!(sb.take_harm(), [Harm::ControlPlaneLost { pod }, Harm::StoragePodLost { node: b }]);
}
