//! The Portworx simulator, driven by hand as the vendor's documents describe.

mod api;
mod harm;
mod rebuild;

use haulout_lab::{
    Lab,
    portworx::{CLOUD_DRIVES, Portworx, Token},
    until,
};
use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod};
use kube::ResourceExt;
use reqwest::{Certificate, Method};
use serde_json::{Map, Value, json};

const LIST: &str = "POST /v1/volumes/inspectwithfilters";

struct Client<'a> {
    px: &'a Portworx,
    http: reqwest::Client,
    token: Option<String>,
}

impl<'a> Client<'a> {
    fn new(px: &'a Portworx, token: Option<Token>) -> Self {
        #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let authority = px.ca_pem().map(|pem| Certificate::from_pem(pem.as_bytes()).unwrap());
        let http = reqwest::Client::builder().no_proxy().tls_certs_only(authority).build().unwrap();
        Self { px, http, token: token.map(|token| px.token(token)) }
    }

    /// Takes `METHOD PATH`, and returns the status and the text of the reply.
    async fn send(&self, call: &str, body: Value) -> reqwest::Result<(u16, String)> {
        let (method, path) = call.split_once(' ').unwrap();
        let is_legacy = path.starts_with("/v1/cluster?") || !path.starts_with("/v1/");
        let base = if is_legacy { self.px.legacy_url() } else { self.px.gateway_url() };
        let mut request =
            self.http.request(method.parse::<Method>().unwrap(), [base, path].concat());
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if !body.is_null() {
            request = request.body(body.to_string());
        }
        let reply = request.send().await?;
        Ok((reply.status().as_u16(), reply.text().await?))
    }

    async fn status(&self, call: &str) -> u16 {
        self.send(call, Value::Null).await.unwrap().0
    }

    async fn call(&self, call: &str, body: Value) -> Value {
        let (status, text) = self.send(call, body).await.unwrap();
        assert_eq!(status, 200, "{call}: {text}");
        serde_json::from_str(&text).unwrap()
    }

    async fn get(&self, path: &str) -> Value {
        self.call(&format!("GET {path}"), Value::Null).await
    }

    fn id(&self, node: &str) -> String {
        self.px.member_id(node).unwrap()
    }

    async fn node(&self, node: &str) -> Value {
        self.get(&format!("/v1/nodes/inspect/{}", self.id(node))).await["node"].take()
    }

    async fn volume(&self, name: &str) -> Value {
        let path = format!("/v1/volumes/inspect/{}?options.deep=true", self.px.volume_id(name));
        self.get(&path).await["volume"].take()
    }

    /// Returns the refusal, if there is one.
    async fn set_level(&self, volume: &str, level: u8, node: &str) -> Option<String> {
        let spec =
            json!({ "ha_level": level.to_string(), "replica_set": { "nodes": [self.id(node)] } });
        let call = format!("PUT /v1/volumes/{}", self.px.volume_id(volume));
        let (status, text) = self.send(&call, json!({ "spec": spec })).await.unwrap();
        assert!([200, 500].contains(&status), "{status} {text}");
        (status == 500).then_some(text)
    }

    /// Returns the `error` that comes with HTTP 200.
    async fn remove(&self, id: &str, force: bool) -> String {
        let call = format!("DELETE /v1/cluster?id={id}&forceRemove={force}");
        self.call(&call, Value::Null).await["error"].as_str().unwrap().to_owned()
    }
}

async fn label(lab: &Lab, node: &str, labels: Value) {
    lab.patch::<Node>(node, json!({ "metadata": { "labels": labels } })).await;
}

async fn wait_until_online(px: &Portworx, node: &str, is_online: bool) {
    until(&format!("{node} to go up or down"), async || px.is_online(node), |it| *it == is_online)
        .await;
}

async fn storage_pod(lab: &Lab, node: &str) -> Option<Pod> {
    lab.list::<Pod>().await.into_iter().find(|pod| {
        pod.labels().get("name").is_some_and(|name| name == "portworx")
            && haulout_lab::pods::node_of(pod) == Some(node)
    })
}

async fn replace_storage_pod(lab: &Lab, node: &str) {
    let pod = storage_pod(lab, node).await.unwrap();
    lab.delete::<Pod>(&format!("portworx/{}", pod.name_any())).await;
}

/// The spec of a wiper's pod.
fn wiper(node: &str, args: &[&str]) -> Value {
    let paths = "/etc/pwx /opt/pwx /var/lib/osd/driver /var/run/dbus /etc/systemd/system /dev /sys \
        /var/cores /run/udev/data /run/lvm /etc/multipath /proc";
    let (volumes, mounts): (Vec<_>, Vec<_>) = (paths.split(' ').enumerate())
        .map(|(index, path)| {
            let (name, at) = (format!("v{index}"), path.replace("/proc", "/hostproc"));
            (
                json!({ "name": name, "hostPath": { "path": path } }),
                json!({ "name": name, "mountPath": at }),
            )
        })
        .unzip();
    let container = json!({
        "name": "wiper",
        "image": "portworx/oci-monitor:3.7.0",
        "command": ["/px-node-wiper"],
        "args": args,
        "securityContext": { "privileged": true },
        "volumeMounts": mounts,
    });
    json!({ "nodeName": node, "restartPolicy": "Never", "containers": [container], "volumes": volumes })
}

async fn drive_sets(lab: &Lab) -> Map<String, Value> {
    let map = lab.get::<ConfigMap>(&format!("kube-system/{CLOUD_DRIVES}")).await;
    serde_json::from_str(&map.data.unwrap()["cloud-drive"]).unwrap()
}

async fn edit_drive_sets(lab: &Lab, edit: impl FnOnce(&mut Map<String, Value>)) {
    let mut entries = drive_sets(lab).await;
    edit(&mut entries);
    let patch = json!({ "data": { "cloud-drive": json!(entries).to_string() } });
    lab.patch::<ConfigMap>(&format!("kube-system/{CLOUD_DRIVES}"), patch).await;
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}
