//! Each limit, obeyed and violated.

use haulout_api::units::{ByteSize, Duration};
use haulout_runtime::{ConfigureError, Fault};
use serde_json::json;

use crate::support::{Probe, ask, assert_mentions};

#[tokio::test]
async fn time_covers_spinning_and_waiting() {
    let probe = Probe::new().await;
    assert_eq!(probe.run(json!({"act": "sleep", "millis": 20})).await.unwrap(), "slept");

    let probe = probe.limited("timeout", "50ms");
    for act in ["loop", "sleep"] {
        let fault = probe.act(act).await.unwrap_err();
        assert_eq!(fault, Fault::Timeout(Duration::from_millis(50)), "{act}");
        assert_mentions(fault, "raise limits.timeout");
    }
}

#[tokio::test]
async fn starting_has_a_longer_time_limit_of_its_own() {
    let probe = Probe::new().await.limited("timeout", "1ms");
    let error = probe.try_configure(json!({"act": "loop-in-configure"})).await.unwrap_err();
    assert_eq!(error, ConfigureError::Fault(Fault::StartTimeout(Duration::from_secs(5))));
}

#[tokio::test]
async fn memory_is_bounded_from_the_start() {
    let probe = Probe::new().await.limited("memory", "16Mi");
    let within = probe.run(json!({"act": "allocate", "bytes": 8 << 20})).await;
    assert_eq!(within.unwrap(), "allocated 8Mi");
    assert_eq!(probe.act("allocate").await, Err(Fault::Memory(ByteSize::mib(16))));

    let error = probe.limited("memory", "64Ki").try_configure(json!({})).await.unwrap_err();
    assert_eq!(error, ConfigureError::Fault(Fault::Memory(ByteSize::kib(64))));
}

#[tokio::test]
async fn a_slow_leak_never_fails_a_call() {
    let plugin = Probe::new().await.limited("memory", "8Mi").configure(json!({})).await;
    for _ in 0..20 {
        assert_eq!(ask(&plugin, "leak").await.unwrap(), "leaked");
    }
}

#[tokio::test]
async fn the_stack_is_bounded() {
    assert_eq!(Probe::new().await.act("recurse").await, Err(Fault::Stack));
}

#[tokio::test]
async fn output_covers_answers_errors_and_arguments() {
    let probe = Probe::new().await.limited("output", "4Ki");
    assert_eq!(probe.run(json!({"act": "huge", "bytes": 3000})).await.unwrap().len(), 3000);

    let long = "x".repeat(5000);
    for settings in [
        json!({"act": "huge", "bytes": 5000}),
        json!({"act": "error", "message": long}),
        json!({"act": "log", "message": long}),
        json!({"act": "http", "http": {"body": long}}),
    ] {
        assert_eq!(probe.run(settings).await, Err(Fault::Output(ByteSize::kib(4))));
    }
}

#[tokio::test]
async fn the_log_is_bounded_with_or_without_its_grant() {
    let probe = Probe::new().await.limited("log", "1Ki");
    let full = Err(Fault::Log(ByteSize::kib(1)));
    for probe in [probe.clone().granted(json!({"log": true})), probe] {
        // The budget is for one call, so the second round fits as well.
        let plugin = probe.configure(json!({"message": "x".repeat(100), "times": 10})).await;
        for act in ["log", "print", "log", "print"] {
            ask(&plugin, act).await.unwrap();
        }
        for (act, text) in [("log", "x"), ("log", ""), ("print", "x"), ("print", "\n")] {
            let flood = probe.run(json!({"act": act, "message": text, "times": 2000})).await;
            assert_eq!(flood, full, "{act} {text:?}");
        }
    }
}

#[tokio::test]
async fn wasi_cannot_fill_the_hosts_memory() {
    let probe = Probe::new().await;
    assert_eq!(probe.run(json!({"act": "hoard", "times": 100})).await.unwrap(), "hoarded");
    assert_eq!(probe.act("hoard").await, Err(Fault::Resources));

    assert_eq!(probe.run(json!({"act": "random", "bytes": 4096})).await.unwrap(), "4096");
    let greedy = probe.run(json!({"act": "random", "bytes": 1 << 20})).await;
    assert_mentions(greedy.unwrap_err(), "exceeds limit");
}
