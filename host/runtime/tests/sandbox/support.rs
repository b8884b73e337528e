//! Sets probes up, and asks them questions.

use std::{fmt::Display, path::Path, sync::Arc};

use bytes::Bytes;
use haulout_api::{
    config::{Grants, Limits},
    units::Duration,
};
use haulout_lab::{Identity, Lab};
use haulout_runtime::{
    Artifact, Call, Cluster, Compiled, ConfigureError, Fault, Options, Plugin, Sandbox, Setup, Tap,
    Target, wit,
};
use haulout_test_guests::{ACT_LABEL, PROBE};
use serde_json::{Value, json};

/// Compiles with a cache that all tests share, so that each can afford a sandbox of its own.
pub async fn compile(component: &'static [u8], options: Options) -> Compiled {
    let cache_dir = Some(Path::new(env!("CARGO_TARGET_TMPDIR")).join("sandbox-cache"));
    let sandbox = Sandbox::new(Options { cache_dir, ..options }).unwrap();
    sandbox.compile(&Artifact::new(Bytes::from_static(component)).unwrap()).await.unwrap()
}

/// A probe's entry in the configuration.
#[derive(Clone)]
pub struct Probe {
    compiled: Compiled,
    setup: Setup,
}

impl Probe {
    pub async fn new() -> Self {
        Self::with(Options::default()).await
    }

    pub async fn in_lab(lab: &Lab, who: Identity) -> Self {
        let cluster = Cluster { client: lab.client_as(who), namespace: "default".into() };
        Self::with(Options { cluster: Some(cluster), ..Options::default() }).await
    }

    pub async fn with(options: Options) -> Self {
        Self::of(compile(PROBE, options).await)
    }

    pub fn of(compiled: Compiled) -> Self {
        // Only the tests of the time limit may depend on the speed of the machine.
        let limits = Limits { timeout: Duration::from_secs(120), ..Limits::default() };
        let setup = Setup {
            name: "probe".into(),
            settings: "{}".into(),
            limits,
            grants: Grants::default(),
            read_only: false,
        };
        Self { compiled, setup }
    }

    pub fn named(mut self, name: &str) -> Self {
        self.setup.name = name.into();
        self
    }

    pub fn granted(mut self, grants: Value) -> Self {
        self.setup.grants = serde_json::from_value(grants).unwrap();
        self
    }

    pub fn read_only(mut self) -> Self {
        self.setup.read_only = true;
        self
    }

    pub fn limited(mut self, limit: &str, value: &str) -> Self {
        let limits = &mut self.setup.limits;
        match limit {
            "timeout" => limits.timeout = value.parse().unwrap(),
            "memory" => limits.memory = value.parse().unwrap(),
            "output" => limits.output = value.parse().unwrap(),
            "log" => limits.log = value.parse().unwrap(),
            _ => panic!("there is no limit {limit}"),
        }
        self
    }

    pub async fn try_configure(&self, settings: Value) -> Result<Plugin, ConfigureError> {
        self.compiled
            .configure(Setup { settings: settings.to_string(), ..self.setup.clone() })
            .await
    }

    pub async fn configure(&self, settings: Value) -> Plugin {
        self.try_configure(settings).await.unwrap()
    }

    pub async fn tapped(&self, settings: Value, tap: Arc<dyn Tap>) -> Plugin {
        let setup = Setup { settings: settings.to_string(), ..self.setup.clone() };
        self.compiled.tapped(setup, tap).await.unwrap()
    }

    pub async fn call(&self, settings: Value) -> Call<Vec<wit::Finding>> {
        self.configure(settings).await.check(&request("pass"), target()).await
    }

    /// The message of a probe with these settings.
    pub async fn run(&self, settings: Value) -> Result<String, Fault> {
        message(self.call(settings).await)
    }

    pub async fn act(&self, act: &str) -> Result<String, Fault> {
        self.run(json!({ "act": act })).await
    }
}

/// Has a probe with no `act` in its settings perform this one.
pub async fn ask(plugin: &Plugin, act: &str) -> Result<String, Fault> {
    message(plugin.check(&request(act), target()).await)
}

pub fn message(call: Call<Vec<wit::Finding>>) -> Result<String, Fault> {
    call.result.map(|mut findings| findings.remove(0).message)
}

pub fn parsed(message: Result<String, Fault>) -> Value {
    let text = message.unwrap();
    serde_json::from_str(&text).unwrap_or_else(|_| panic!("not JSON: {text}"))
}

#[track_caller]
pub fn assert_mentions(text: impl Display, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in: {text}");
}

/// A request about a node whose label asks for `act`.
pub fn request(act: &str) -> wit::Request {
    let node = wit::Node {
        name: "n1".into(),
        uid: "uid-n1".into(),
        labels: vec![(ACT_LABEL.into(), act.into())],
        annotations: Vec::new(),
        taints: Vec::new(),
        unschedulable: false,
        ready: true,
    };
    wit::Request { workflow: wit::Workflow::NodeMaintenance, reason: "test".into(), node, now: 0 }
}

pub fn pod(act: &str) -> wit::Pod {
    wit::Pod {
        namespace: "shop".into(),
        name: "web".into(),
        uid: "uid-web".into(),
        labels: vec![(ACT_LABEL.into(), act.into())],
        annotations: Vec::new(),
        controller: None,
        phase: wit::PodPhase::Running,
        ready: true,
        terminating: false,
        started_at: None,
        empty_dirs: Vec::new(),
        claims: Vec::new(),
    }
}

/// A node with the pod `shop/web`, while `n2` and `n3` depart.
pub fn target() -> Arc<dyn Target> {
    struct Fixed;

    impl Target for Fixed {
        fn pods(&self) -> Vec<wit::Resident> {
            vec![wit::Resident { pod: pod("proceed"), leaves: true }]
        }

        fn departing_nodes(&self) -> Vec<String> {
            vec!["n2".into(), "n3".into()]
        }

        fn storage(&self) -> Result<Vec<wit::View>, String> {
            Err("the backend fast cannot be read".into())
        }
    }

    Arc::new(Fixed)
}
