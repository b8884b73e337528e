//! A storage driver that behaves, or misbehaves, as a test tells it to.
//!
//! `haulout_test_guests::DRIVER_PROBE` lists its settings. It uses the raw bindings, because it must
//! be able to do what the SDK prevents.

mod act;
mod tasks;

use std::sync::OnceLock;

use serde::Deserialize;

use crate::bindings::{
    exports::haulout::plugin::{
        checks,
        inventory::{self, PodSelector, Reading, Traits},
        lifecycle::{self, Descriptor, SettingsError},
    },
    haulout::plugin::{
        backend::{Cluster, Member, MemberState, Pool, Replica, Volume, VolumeKind},
        driver::{Failure, FailureKind},
        types::{Finding, Request, Verdict},
    },
};

#[allow(unsafe_code, clippy::pedantic, reason = "generated")]
mod bindings {
    wit_bindgen::generate!({
        path: "../../../wit",
        inline: "
            package haulout:test;

            world probe {
                include haulout:plugin/driver-plugin@0.1.0;
                export haulout:plugin/checks@0.1.0;
                export haulout:plugin/power@0.1.0;
                export haulout:plugin/attachments@0.1.0;
                export haulout:plugin/replication@0.1.0;
                export haulout:plugin/evacuation@0.1.0;
                export haulout:plugin/membership@0.1.0;
                export haulout:plugin/rebuild@0.1.0;
                export haulout:plugin/conversion@0.1.0;
            }
        ",
        world: "haulout:test/probe",
        generate_all,
    });

    #[cfg(target_arch = "wasm32")]
    use crate::Probe;
    #[cfg(target_arch = "wasm32")]
    export!(Probe with_types_in self);
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    act: Option<act::Act>,
    members: Vec<String>,
    volumes: usize,
    doubt: Option<String>,
    objection: Option<String>,
    paused: bool,
    cursor_bytes: Option<usize>,
    every_pod: bool,
    storage_cluster: Option<serde_json::Value>,
}

fn settings() -> &'static Settings {
    SETTINGS.get_or_init(Settings::default)
}

/// Performs the act, if there is one, and returns its report.
fn perform() -> Result<Option<String>, Failure> {
    let report = settings().act.as_ref().map(act::Act::perform).transpose();
    report.map_err(|message| Failure { kind: FailureKind::Unavailable, message })
}

/// The plugin.
pub struct Probe;

impl lifecycle::Guest for Probe {
    fn describe() -> Descriptor {
        Descriptor {
            name: "driver-probe".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            description: env!("CARGO_PKG_DESCRIPTION").into(),
            settings_schema: None,
            needs: Vec::new(),
        }
    }

    fn configure(settings: String) -> Result<(), SettingsError> {
        let settings: Settings = serde_json::from_str(&settings)
            .map_err(|error| SettingsError { path: Vec::new(), message: error.to_string() })?;
        if settings.storage_cluster.as_ref().is_some_and(|cluster| cluster["name"] == "wrong") {
            let path = vec!["storageCluster".into(), "name".into()];
            return Err(SettingsError { path, message: "is the wrong cluster".into() });
        }
        SETTINGS.get_or_init(|| settings);
        Ok(())
    }
}

impl inventory::Guest for Probe {
    fn describe_backend() -> Traits {
        let labels = (!settings().every_pod).then(|| ("app".into(), "store".into()));
        Traits {
            pods: vec![PodSelector { namespace: "default".into(), labels: Vec::from_iter(labels) }],
            needs_stop: false,
            stops_under_applications: false,
            needs_disruption_budget: false,
            starts_under_cordon: true,
            moves_only_known_volumes: false,
            rebalancing_lag: 0,
        }
    }

    fn read() -> Result<Reading, Failure> {
        let Settings { members, volumes, doubt, .. } = settings();
        let cluster = Cluster {
            problem: None,
            rebalancing: false,
            tolerance: None,
            members: members.iter().map(|node| member(node)).collect(),
            voters: Vec::new(),
            details: Vec::from_iter(perform()?.map(|report| ("report".into(), report))),
        };
        let volumes = (0..*volumes).map(|index| volume(index, members)).collect();
        Ok(Reading { cluster, volumes, doubt: doubt.clone() })
    }
}

impl checks::Guest for Probe {
    fn check(_: Request) -> Result<Vec<Finding>, Failure> {
        let (verdict, message) = match (&settings().objection, perform()?) {
            (Some(objection), _) => (Verdict::Wait(None), objection.clone()),
            (None, report) => (Verdict::Pass, report.unwrap_or_default()),
        };
        Ok(vec![Finding { check: "ProbeContent".into(), verdict, message }])
    }
}

fn member(node: &str) -> Member {
    Member {
        id: format!("m-{node}"),
        node: Some(node.into()),
        state: MemberState::Online,
        healthy: true,
        status: "up".into(),
        pools: vec![Pool { size: 1 << 40, used: 0, room: 1 << 40 }],
        open: true,
        max_replicas: None,
        failure_domain: None,
        format: None,
        cloud_drives: false,
        details: Vec::new(),
    }
}

/// A volume on up to three of the members, taken in turn.
fn volume(index: usize, nodes: &[String]) -> Volume {
    let holders = nodes.iter().cycle().skip(index % nodes.len().max(1)).take(nodes.len().min(3));
    let replicas: Vec<_> =
        holders.map(|node| Replica { member: format!("m-{node}"), healthy: true }).collect();
    Volume {
        id: index.to_string(),
        name: format!("pvc-{index:036}"),
        kind: VolumeKind::Data,
        used: 1 << 20,
        replication: replicas.len().try_into().unwrap_or_default(),
        replicas,
        survives_outage: false,
        attached_to: Vec::new(),
        persistent_volume: Some(format!("pvc-{index:036}")),
        group: None,
        pinned: None,
    }
}
