//! The keys behind the API server, through etcd's JSON gateway.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::json;
use tokio::net::UnixStream;

/// Each key, and the revision at which it last changed. That is its object's resource version.
pub(super) type Keys = BTreeMap<String, String>;

#[derive(Deserialize)]
struct Range {
    kvs: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    key: ByteString,
    mod_revision: String,
}

pub(super) async fn keys(socket: &Path) -> Result<Keys> {
    let all =
        json!({"key": bytes("/registry/"), "range_end": bytes("/registry0"), "keys_only": true});
    let range: Range = serde_json::from_slice(&post(socket, "range", all.to_string()).await?)?;
    range.kvs.into_iter().map(|it| Ok((String::from_utf8(it.key.0)?, it.mod_revision))).collect()
}

/// Deletes these keys all at once, whatever their objects' finalizers say.
pub(super) async fn delete(socket: &Path, keys: &[String]) -> Result<()> {
    let each = keys.iter().map(|key| json!({"request_delete_range": {"key": bytes(key)}}));
    post(socket, "txn", json!({"success": each.collect::<Vec<_>>()}).to_string()).await.map(drop)
}

pub(super) async fn put(socket: &Path, entries: &[(String, String)]) -> Result<()> {
    let put = |(key, value): &(String, String)| json!({"request_put": {"key": bytes(key), "value": bytes(value)}});
    let each: Vec<_> = entries.iter().map(put).collect();
    post(socket, "txn", json!({"success": each}).to_string()).await.map(drop)
}

fn bytes(text: &str) -> ByteString {
    ByteString(text.into())
}

async fn post(socket: &Path, verb: &str, body: String) -> Result<Bytes> {
    let stream = TokioIo::new(UnixStream::connect(socket).await?);
    let (mut sender, connection) = http1::handshake(stream).await?;
    tokio::spawn(connection);
    let request = http::Request::post(format!("/v3/kv/{verb}")).header("host", "etcd");
    let reply = sender.send_request(request.body(Full::<Bytes>::from(body))?).await?;
    let (status, body) = (reply.status(), reply.collect().await?.to_bytes());
    ensure!(status.is_success(), "etcd answered {status}: {}", String::from_utf8_lossy(&body));
    Ok(body)
}
