use std::time::Duration;

use haulout_lab::{
    Lab,
    portworx::{Call, Effect, Fault, Portworx, Token, Work},
};
use serde_json::{Value, json};

use super::{Client, LIST, assert_has};

#[tokio::test]
async fn the_servers_have_the_vendors_habits_and_take_faults() {
    let lab = Lab::start_api_only().await;
    let px = lab.add_portworx().storage_nodes(4).storageless(1).secure().pace(Duration::ZERO).await;
    let admin = Client::new(&px, Some(Token::Admin));
    px.add_volume("private").on(&["storage-1"]).create();
    px.add_volume("mine").pinned_to(&["storage-1", "storage-2"]).owner("user").create();
    px.add_volume("open").on(&["storage-2"]).public().create();

    rights_decide_what_is_seen(&px).await;
    nodes_are_read(&admin).await;
    updates_are_refused_with_500(&admin).await;
    faults_strike(&admin).await;
    traps_hold(&admin).await;
    bad_requests_are_violations(&admin).await;

    px.add_volumes(1000, 2);
    let list = admin.call(LIST, json!({})).await;
    assert_eq!(list["volumes"].as_array().unwrap().len(), 1003);
    assert!(list["volumes"][0].to_string().len() > 1500);
    px.assert_whole();
}

async fn rights_decide_what_is_seen(px: &Portworx) {
    for (token, volumes, nodes, jobs, legacy) in [
        (Some(Token::Admin), 3, 200, 200, 200),
        (Some(Token::AdminWithoutGroups), 1, 200, 200, 200),
        (Some(Token::Viewer), 1, 200, 200, 403),
        (Some(Token::User), 2, 200, 403, 403),
        (None, 1, 200, 403, 403),
    ] {
        let client = Client::new(px, token);
        let seen = (
            client.call(LIST, json!({})).await["volumes"].as_array().unwrap().len(),
            client.status("GET /v1/nodes/filters").await,
            client.status("GET /v1/jobs").await,
            client.status("GET /kvmembers").await,
        );
        assert_eq!(seen, (volumes, nodes, jobs, legacy), "{token:?}");
    }
    let mut client = Client::new(px, Some(Token::Expired));
    assert_eq!(client.status("GET /v1/nodes").await, 403);
    client.token = Some("unknown".into());
    assert_eq!(client.status("GET /v1/nodes").await, 401);
}

async fn nodes_are_read(client: &Client<'_>) {
    assert_eq!(client.get("/v1/identities/version").await["sdk_version"].get("major"), None);
    assert_eq!(client.get("/v1/clusters/inspectcurrent").await["cluster"]["status"], "STATUS_OK");
    assert_eq!(client.get("/v1/nodes").await["node_ids"].as_array().unwrap().len(), 5);
    assert_eq!(client.status("GET /v1/nodes/inspect/nobody").await, 404);
    let enable = client.send("PUT /v1/nodes/attachments/enable/nobody", json!({}));
    assert_eq!(enable.await.unwrap().0, 500);
    assert_eq!(client.node("storageless-1").await.get("pools"), None);
    let pool = client.node("storage-4").await["pools"][0].take();
    assert_eq!(pool["TotalSize"], (500_u64 << 30).to_string());
    assert_eq!([pool.get("Used"), pool.get("ID"), pool["labels"].get("store")], [None; 3]);

    // 20 GiB are in use there.
    client.px.set_pool_size("storage-1", 22);
    assert_eq!(client.node("storage-1").await["status"], "STATUS_STORAGE_DOWN");
    client.px.set_pool_size("storage-1", 23);
    assert_eq!(client.node("storage-1").await["status"], "STATUS_OK");

    client.px.set_kvdb_unhealthy("storage-2", true);
    assert_eq!(client.get("/kvmembers").await[client.id("storage-2")]["IsHealthy"], false);
    client.px.set_kvdb_unhealthy("storage-2", false);

    let ids = ["storage-1", "storage-2", "storage-3"].map(|node| client.id(node));
    let apart = client.call("POST /v1/nodes/filter-nonoverlapping", json!({ "input_nodes": ids }));
    assert_eq!(apart.await["node_ids"], json!([ids[0], ids[2]]));
}

async fn updates_are_refused_with_500(client: &Client<'_>) {
    for (volume, level, node, refusal) in [
        ("open", 3, "storage-3", "one at a time"),
        ("open", 0, "storage-2", "between 1 and 3"),
        ("open", 2, "storage-2", "already in the replica set"),
        ("open", 2, "storage-1", "enough space"),
        ("open", 2, "storageless-1", "no storage"),
        ("mine", 3, "storage-3", "pinned"),
        ("mine", 1, "storage-3", "not in the replica set"),
    ] {
        assert_has(&client.set_level(volume, level, node).await.unwrap(), refusal);
    }
    assert_eq!(client.px.journal(), []);

    let update = format!("PUT /v1/volumes/{}", client.px.volume_id("open"));
    client.call(&update, json!({ "labels": { "new": "0", "pvc": "" } })).await;
    let labelled = client.call(LIST, json!({ "labels": { "new": "0" } })).await;
    assert_eq!(labelled["volumes"][0]["labels"], json!({ "namespace": "default", "new": "0" }));
}

async fn faults_strike(client: &Client<'_>) {
    let (px, nodes) = (client.px, || Call::get("/v1/nodes"));
    px.fail(nodes(), Fault::Unauthorized, 1);
    px.fail(nodes(), Fault::ServerError, 2);
    for status in [401, 500, 500, 200] {
        assert_eq!(client.status("GET /v1/nodes").await, status);
    }
    let nonsense = px.fail_always(nodes(), Fault::Nonsense);
    assert_has(&client.send("GET /v1/nodes", Value::Null).await.unwrap().1, "<html>");
    nonsense.clear();

    let hang = px.fail_always(nodes(), Fault::Hang);
    let (reply, ()) = tokio::join!(client.send("GET /v1/nodes", Value::Null), async {
        hang.struck(1).await;
        hang.clear();
    });
    assert!(reply.is_err());

    // A repeat of the lost request changes nothing.
    px.fail(Call::put("/v1/volumes/").containing(r#""ha_level":"2""#), Fault::LostReply, 1);
    let update = format!("PUT /v1/volumes/{}", px.volume_id("open"));
    let raise = json!({ "spec": { "ha_level": "2", "replica_set": {} } });
    client.call(&update, json!({})).await;
    assert!(client.send(&update, raise.clone()).await.is_err());
    assert_eq!(px.replicas_of("open"), ["storage-2", "storage-3"]);
    client.call(&update, raise).await;
    assert_eq!(px.journal().len(), 1);
    assert_eq!(px.verdict().flaws.len(), 1);
    assert_eq!(client.set_level("open", 1, "storage-3").await, None);
}

async fn traps_hold(client: &Client<'_>) {
    let (px, node) = (client.px, "storage-4");
    let before = px.trap_before(Call::put("/v1/nodes/attachments/disable/"));
    let after = px.trap_after(Call::put("/v1/nodes/attachments/"));
    let disable = format!("PUT /v1/nodes/attachments/disable/{}", client.id(node));
    tokio::select! {
        _ = client.send(&disable, json!({})) => panic!("the trap let the request through"),
        _ = before.sprung() => assert!(px.accepts_attachments(node)),
    }
    // Its client has gone.
    before.release();
    assert_eq!(after.sprung().await.status.unwrap(), 200);
    assert_eq!(px.journal().last(), Some(&Effect::AttachmentsDisabled { node: node.into() }));
}

async fn bad_requests_are_violations(client: &Client<'_>) {
    let px = client.px;
    px.hold(Work::Rebalance);
    let drain = json!({ "mode": "POOL_DRAIN" });
    let job = client.call("PUT /v1/storagepools/rebalance", drain).await["job"].take();
    assert_eq!(job.get("state"), None);
    let path = format!("/v1/storagepools/rebalance/job/{}", job["id"].as_str().unwrap());
    client.call(&format!("PUT {path}?state=CANCELLED"), Value::Null).await;
    assert_eq!(client.get(&path).await["job"]["state"], "CANCELLED");
    assert_eq!(px.take_violations(), ["a rebalance was submitted over REST"]);

    if !px.checks_openapi() {
        return;
    }
    let update = format!("PUT /v1/volumes/{}", px.volume_id("open"));
    for (call, body, flaw) in [
        (&*update, json!({ "spec": { "repl": "1" } }), "body.spec.repl: unknown field"),
        (&*update, json!({ "spec": { "ha_level": 1 } }), "body.spec.ha_level: 1 is not of type"),
        ("GET /v1/jobs?kind=x", Value::Null, "?kind: unknown parameter"),
        ("GET /v1/nodes/usage/x", Value::Null, "no such operation"),
    ] {
        client.send(call, body).await.unwrap();
        assert_has(&px.take_violations().concat(), flaw);
    }
}
// SCRATCH
#[tokio::test]
async fn scratch() {
    let lab = Lab::start_api_only().await;
    let px = lab.add_portworx().await;
    let cpu = || {
        std::fs::read_to_string("/proc/self/stat")
            .unwrap()
            .split(' ')
            .skip(13)
            .take(2)
            .map(|x| x.parse::<u64>().unwrap())
            .sum::<u64>()
            * 10
    };
    let (t, c) = (std::time::Instant::now(), cpu());
    px.add_volumes(10_000, 2);
    eprintln!("add {:?} cpu {}ms", t.elapsed(), cpu() - c);
    let client = Client::new(&px, None);
    for _ in 0..3 {
        let (t, c) = (std::time::Instant::now(), cpu());
        let n = client.send(LIST, json!({})).await.unwrap().1.len();
        eprintln!("list {n} {:?} cpu {}ms {}", t.elapsed(), cpu() - c, px.checks_openapi());
    }
}
