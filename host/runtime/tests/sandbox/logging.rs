//! What reaches the operator's log.

use std::{
    io,
    sync::{Mutex, Once},
};

use serde_json::{Value, json};

use crate::support::{Probe, ask, assert_mentions};

/// The log of the whole process, in which each test finds its lines by the plugin's name.
static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct LogWriter;

impl io::Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn recorded_probe(name: &str) -> Probe {
    static SUBSCRIBE: Once = Once::new();
    SUBSCRIBE.call_once(|| tracing_subscriber::fmt().json().with_writer(|| LogWriter).init());
    Probe::new().await.named(name)
}

fn lines_of(plugin: &str) -> Vec<String> {
    let log = LOG.lock().unwrap().clone();
    (serde_json::Deserializer::from_slice(&log).into_iter::<Value>().map(Result::unwrap))
        .filter(|event| event["fields"]["plugin"] == plugin)
        .map(|event| event["fields"]["message"].as_str().unwrap().into())
        .collect()
}

#[tokio::test]
async fn a_plugin_cannot_forge_a_line() {
    let probe = recorded_probe("forger").await.granted(json!({"log": true}));
    probe.run(json!({"act": "log", "message": "é\r\nERROR \u{1b}[2J\u{2028}"})).await.unwrap();
    assert_eq!(lines_of("forger"), [r"é\r\nERROR \u{1b}[2J\u{2028}"]);
}

#[tokio::test]
async fn standard_output_is_logged_in_whole_lines() {
    let probe = recorded_probe("printer").await.granted(json!({"log": true}));
    probe.run(json!({"act": "print", "message": "a\r\nb\u{7}", "times": 2})).await.unwrap();
    assert_eq!(lines_of("printer"), ["a", r"b\u{7}a", r"b\u{7}"]);
}

#[tokio::test]
async fn without_the_grant_one_warning_replaces_all_lines() {
    let plugin = recorded_probe("muted").await.configure(json!({"times": 3})).await;
    ask(&plugin, "log").await.unwrap();
    ask(&plugin, "trap").await.unwrap_err();
    ask(&plugin, "print").await.unwrap();

    let lines = lines_of("muted");
    assert_eq!(lines.len(), 1, "{lines:?}");
    assert_mentions(&lines[0], "grants: {log: true}");
}
