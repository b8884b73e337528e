//! A preflight check that behaves, or misbehaves, as a test tells it to.
//!
//! `haulout_test_guests::PROBE` lists its acts. It uses the raw bindings, because it must be able
//! to do what the SDK prevents.

mod excess;
mod imports;
mod wasi;

use std::sync::{
    OnceLock,
    atomic::{AtomicUsize, Ordering},
};

use serde::Deserialize;

use crate::bindings::{
    exports::haulout::plugin::{
        lifecycle::{self, Descriptor, Need, SettingsError},
        preflight::{self, Finding, Request},
    },
    haulout::plugin::{
        log::{self, Level},
        types::Verdict,
    },
};

#[allow(unsafe_code, clippy::pedantic, reason = "generated")]
mod bindings {
    wit_bindgen::generate!({ path: "../../../wit", world: "preflight-plugin" });

    #[cfg(target_arch = "wasm32")]
    use crate::Probe;
    #[cfg(target_arch = "wasm32")]
    export!(Probe with_types_in self);
}

const ACT_LABEL: &str = "test.haulout.dev/act";

static SETTINGS: OnceLock<Settings> = OnceLock::new();
static CALLS: AtomicUsize = AtomicUsize::new(0);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    act: Option<Act>,
    message: Option<String>,
    bytes: Option<usize>,
    millis: Option<u64>,
    times: Option<usize>,
    kubernetes: imports::Kubernetes,
    http: imports::Http,
    files: imports::Files,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Act {
    Pass,
    Wait,
    Fail,
    Error,
    Nothing,
    Count,
    Loop,
    Sleep,
    Trap,
    Recurse,
    Allocate,
    Leak,
    Huge,
    Flood,
    Log,
    Print,
    Pods,
    DepartingNodes,
    Storage,
    NodeObject,
    PodObjects,
    Get,
    List,
    Http,
    ReadFile,
    ListFiles,
    Wasi,
    Hoard,
    Random,
    LoopInConfigure,
    ReadInConfigure,
    SleepInConfigure,
}

/// The plugin.
pub struct Probe;

impl lifecycle::Guest for Probe {
    fn describe() -> Descriptor {
        Descriptor {
            name: "probe".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            description: env!("CARGO_PKG_DESCRIPTION").into(),
            settings_schema: None,
            needs: vec![Need::Log],
        }
    }

    fn configure(settings: String) -> Result<(), SettingsError> {
        let settings: Settings = serde_json::from_str(&settings)
            .map_err(|error| SettingsError { path: Vec::new(), message: error.to_string() })?;
        match settings.act {
            Some(Act::LoopInConfigure) => excess::spin(),
            Some(Act::ReadInConfigure) => drop(imports::pods()),
            Some(Act::SleepInConfigure) => {
                write_log("falling asleep", 1);
                wasi::sleep(3_600_000);
            }
            _ => {}
        }
        SETTINGS.get_or_init(|| settings);
        Ok(())
    }
}

impl preflight::Guest for Probe {
    fn check(request: Request) -> Result<Vec<Finding>, String> {
        let calls = CALLS.fetch_add(1, Ordering::Relaxed) + 1;
        let settings = SETTINGS.get().ok_or("asked before it was configured")?;
        let message = |default| settings.message.as_deref().unwrap_or(default);
        let finding = |verdict, message: &str| {
            Ok(vec![Finding { check: String::new(), verdict, message: message.into() }])
        };
        let act = settings.act.map_or_else(|| labelled_act(&request), Ok)?;
        let report = match act {
            Act::Pass | Act::LoopInConfigure | Act::ReadInConfigure | Act::SleepInConfigure => {
                message("passed").into()
            }
            Act::Wait => return finding(Verdict::Wait(settings.millis), message("told to wait")),
            Act::Fail => return finding(Verdict::Fail, message("told to fail")),
            Act::Error => return Err(message("told to err").into()),
            Act::Nothing => return Ok(Vec::new()),
            Act::Count => calls.to_string(),
            Act::Loop => excess::spin(),
            Act::Sleep => wasi::sleep(settings.millis.unwrap_or(3_600_000)),
            Act::Trap => excess::trap(settings.message.as_deref()),
            Act::Recurse => excess::recurse().to_string(),
            Act::Allocate => excess::allocate(settings.bytes.unwrap_or(usize::MAX)),
            Act::Leak => excess::leak(settings.bytes.unwrap_or(1 << 20)),
            Act::Huge => "x".repeat(settings.bytes.unwrap_or(8 << 20)),
            Act::Flood => write_log(message("flood"), usize::MAX),
            Act::Log => write_log(message("logged"), settings.times.unwrap_or(1)),
            Act::Print => wasi::print(message("printed\n"), settings.times.unwrap_or(1)),
            Act::Pods => imports::pods(),
            Act::DepartingNodes => imports::departing_nodes(),
            Act::Storage => imports::storage(),
            Act::NodeObject => imports::node_object(),
            Act::PodObjects => imports::pod_objects(),
            Act::Get => settings.kubernetes.get(),
            Act::List => settings.kubernetes.list(),
            Act::Http => settings.http.send(),
            Act::ReadFile => settings.files.read(),
            Act::ListFiles => settings.files.list(),
            Act::Wasi => wasi::survey(),
            Act::Hoard => wasi::hoard(settings.times.unwrap_or(usize::MAX)),
            Act::Random => wasi::random(settings.bytes.unwrap_or(16)),
        };
        finding(Verdict::Pass, &report)
    }
}

fn labelled_act(request: &Request) -> Result<Act, String> {
    match request.node.labels.iter().find(|(key, _)| key == ACT_LABEL) {
        Some((_, act)) => serde_json::from_value(act.as_str().into()).map_err(|e| e.to_string()),
        None => Ok(Act::Pass),
    }
}

fn write_log(line: &str, times: usize) -> String {
    (0..times).for_each(|_| log::write(Level::Info, line));
    "logged".into()
}
