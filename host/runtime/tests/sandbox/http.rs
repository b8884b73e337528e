//! Named HTTP endpoints.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::Arc,
    thread,
};

use haulout_api::units::ByteSize;
use haulout_runtime::Fault;
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivatePkcs8KeyDer};
use serde_json::{Value, json};

use crate::{
    server::{Server, fetching},
    support::{Probe, assert_mentions, parsed},
};

fn grant(url: &str) -> Value {
    json!({"http": [{"name": "api", "url": url}]})
}

async fn setup() -> (Server, Probe) {
    let server = Server::start().await;
    let probe = Probe::new().await.granted(grant(&format!("{}/v1", server.origin)));
    (server, probe)
}

#[tokio::test]
async fn a_request_arrives_below_the_granted_url() {
    let (server, probe) = setup().await;
    let request = json!({
        "path": "/tickets/a b", "query": [["q", "x&y=z #"]], "headers": [["X-Team", "ops"]], "body": "hi",
    });
    assert_eq!(parsed(probe.run(json!({"act": "http", "http": request})).await)["status"], 200);
    assert!(probe.call(fetching("")).await.reads.unwatchable);

    let [post, get] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    assert_eq!(post["uri"], "/v1/tickets/a%20b?q=x%26y%3Dz+%23");
    assert_eq!([&post["method"], &post["headers"]["x-team"], &post["body"]], ["POST", "ops", "hi"]);
    assert_eq!([&get["method"], &get["uri"]], ["GET", "/v1"]);
}

/// Runs the test above in another process, since the environment of this one cannot safely change.
#[tokio::test]
async fn loopback_ignores_a_proxy_in_the_environment() {
    let proxy = Server::start().await;
    let child = tokio::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "http::a_request_arrives_below_the_granted_url"])
        .env_clear()
        .env("HTTP_PROXY", &proxy.origin)
        // Plain HTTP must also work without system roots.
        .env("SSL_CERT_FILE", "/dev/null")
        .output();
    assert_mentions(String::from_utf8_lossy(&child.await.unwrap().stdout), "1 passed");
    assert!(proxy.requests().is_empty());
}

#[tokio::test]
async fn the_parameters_of_a_grant_cannot_be_overridden() {
    let (server, probe) = setup().await;
    let probe = probe.granted(grant(&format!("{}/hook?team=ops", server.origin)));
    let with = |key| json!({"act": "http", "http": {"query": [[key, "x"]]}});

    probe.run(with("node")).await.unwrap();
    assert_mentions(probe.run(with("team")).await.unwrap(), "NotSent");
    let uris: Vec<_> = server.requests().iter().map(|request| request["uri"].clone()).collect();
    assert_eq!(uris, ["/hook?team=ops&node=x"]);
}

#[tokio::test]
async fn a_path_that_could_lead_elsewhere_ends_the_call() {
    let (server, probe) = setup().await;
    let absolute = format!("{}/admin", server.origin);
    for path in [
        "..",
        "../admin",
        "a/../../admin",
        "%2e%2e/admin",
        "..%2fadmin",
        r"..\admin",
        ".\t./admin",
        "..;/admin",
        "a?b",
        "a#b",
        &absolute,
    ] {
        let sent = probe.run(fetching(path)).await;
        assert!(matches!(sent, Err(Fault::Escape { .. })), "{path}: {sent:?}");
    }
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn the_hosts_headers_and_malformed_ones_are_refused() {
    let (server, probe) = setup().await;
    for (name, value) in [
        ("Authorization", "Bearer mine"),
        ("HOST", "other"),
        ("Content-Length", "0"),
        ("Transfer-Encoding", "chunked"),
        ("Proxy-Authorization", "x"),
        ("Accept-Encoding", "gzip"),
        ("Range", "bytes=0-3"),
        ("x-note", "a\r\nhost: other"),
        ("x note", "a"),
    ] {
        let sent = probe.run(json!({"act": "http", "http": {"headers": [[name, value]]}})).await;
        assert_mentions(sent.unwrap(), "NotSent");
    }
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn redirects_and_failures_are_plain_responses() {
    let (server, probe) = setup().await;
    assert_eq!(parsed(probe.run(fetching("moved")).await)["status"], 307);
    assert_eq!(parsed(probe.run(fetching("broken")).await)["status"], 502);
    assert_eq!(server.requests().len(), 2);
}

#[tokio::test]
async fn replies_are_bounded_in_size_and_time() {
    let (_server, probe) = setup().await;
    let large = probe.clone().limited("memory", "4Mi").run(fetching("large")).await;
    assert_eq!(large, Err(Fault::Input(ByteSize::mib(4))));

    let call = probe.limited("timeout", "1s").call(fetching("never")).await;
    assert!(matches!(call.result, Err(Fault::Timeout(_))), "{call:?}");
    assert!(call.reads.unwatchable);
}

#[tokio::test]
async fn an_error_says_whether_the_request_left_but_not_where_to() {
    // Bound and not listening, so that the port refuses connections and stays ours.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let hangs_up = TcpListener::bind("127.0.0.1:0").unwrap();
    let addresses = [closed.local_addr().unwrap(), hangs_up.local_addr().unwrap()];
    thread::spawn(move || BufReader::new(hangs_up.accept().unwrap().0).lines().next());

    let probe = Probe::new().await;
    for (address, error) in addresses.into_iter().zip(["NotSent", "NoReply"]) {
        let probe = probe.clone().granted(grant(&format!("http://{address}/hidden")));
        let report = probe.act("http").await.unwrap();
        assert_mentions(&report, error);
        assert!(!report.contains("hidden") && !report.contains("127.0.0.1"), "{report}");
    }
}

#[tokio::test]
async fn redacted_fields_never_reach_the_plugin() {
    let (server, probe) = setup().await;
    let probe = probe
        .granted(json!({"http": [{"name": "api", "url": server.origin, "redact": ["password"]}]}));

    let reply = parsed(probe.run(fetching("json")).await);
    assert_eq!(reply["body"], r#"{"nodes":[{"id":7,"password":""}]}"#);
    let reply = parsed(probe.run(fetching("broken")).await);
    assert_eq!((&reply["status"], &reply["body"]), (&json!(502), &json!("")));
    assert_mentions(probe.run(fetching("text")).await.unwrap(), "the reply is not JSON");
    assert_mentions(probe.run(fetching("compressed")).await.unwrap(), "the reply is compressed");
}

#[tokio::test]
async fn tls_trusts_the_ca_bundle_and_nothing_else() {
    let issue = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (ours, another) = (issue(), issue());
    let key = PrivatePkcs8KeyDer::from(ours.signing_key.serialize_der());
    #[expect(deprecated, reason = "the only provider that is built")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth();
    let config =
        Arc::new(config.with_single_cert(vec![ours.cert.der().clone()], key.into()).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for socket in listener.incoming().take(3) {
            let connection = ServerConnection::new(config.clone()).unwrap();
            let mut stream = StreamOwned::new(connection, socket.unwrap());
            if BufReader::new(&mut stream).lines().map_while(Result::ok).any(|line| line.is_empty())
            {
                stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
            }
        }
    });

    let probe = Probe::new().await;
    let trusting = async |pem: Option<String>| {
        let grants = json!({"http": [{"name": "api", "url": url, "caBundle": pem}]});
        probe.clone().granted(grants).act("http").await
    };
    assert_eq!(parsed(trusting(Some(ours.cert.pem())).await)["status"], 204);
    assert_mentions(trusting(Some(another.cert.pem())).await.unwrap(), "invalid peer certificate");
    assert_mentions(trusting(None).await.unwrap(), "NotSent");
}
