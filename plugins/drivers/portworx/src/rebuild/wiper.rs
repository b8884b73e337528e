//! The Job that runs Portworx's node wiper, once.

use haulout_sdk::driver::{Failure, Subject, Task};
use haulout_sdk::kubernetes::{Condition, Conflict, JOBS, Metadata};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::machine::Pod;
use crate::storage_cluster::StorageCluster;
use crate::{Portworx, Result};

/// On the Job and its pod: the removed member.
const MEMBER: &str = "haulout-px/wiper";
/// On its pod: what makes it one of the driver's own, which no other drain evicts halfway.
pub const POD_LABEL: (&str, &str) = ("haulout-px/role", "wiper");
/// On the Job: the task that made it.
const TASK: &str = "haulout-px/task";
const PREFIX: &str = "px-wipe-";
/// A Job's name is a label of its pods.
const MAX_NAME: usize = 63;

/// The host's folders that the wiper needs, each by the name of its volume.
const MOUNTS: [(&str, &str); 12] = [
    ("config", "/etc/pwx"),
    ("programs", "/opt/pwx"),
    ("sockets", "/var/lib/osd/driver"),
    ("dbus", "/var/run/dbus"),
    ("units", "/etc/systemd/system"),
    ("dev", "/dev"),
    ("sys", "/sys"),
    ("cores", "/var/cores"),
    ("udev", "/run/udev/data"),
    ("lvm", "/run/lvm"),
    ("multipath", "/etc/multipath"),
    ("proc", "/proc"),
];

pub struct Wiper<'a> {
    driver: &'a Portworx,
    subject: &'a Subject,
    pub name: String,
}

#[derive(Deserialize)]
pub struct Job {
    metadata: Metadata,
    spec: Value,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

impl Job {
    /// The condition of this type, if it holds.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|it| it.r#type == kind && it.status == "True")
    }

    pub fn has_ended(&self) -> bool {
        self.condition("Complete").or(self.condition("Failed")).is_some()
    }

    pub fn is_from(&self, task: &Task) -> bool {
        self.metadata.labels.get(TASK) == Some(&task.id)
    }
}

impl<'a> Wiper<'a> {
    pub fn new(driver: &'a Portworx, subject: &'a Subject) -> Result<Self> {
        let (member, name) =
            (&subject.member, format!("{PREFIX}{}", subject.member.to_lowercase()));
        let is_plain =
            |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric());
        if name.len() > MAX_NAME || !member.split('-').all(is_plain) {
            return Err(Failure::invalid(format!("`{member}` is not the id of a Portworx node")));
        }
        Ok(Self { driver, subject, name })
    }

    pub fn job(&self) -> Result<Option<Job>> {
        let job = JOBS.in_namespace(self.driver.namespace()).get::<Job>(&self.name)?;
        let is_ours = |job: &Job| {
            job.metadata.labels.get(MEMBER) == Some(&self.subject.member)
                && job.spec["template"]["spec"]["nodeName"] == self.subject.node
        };
        if job.as_ref().is_none_or(is_ours) {
            return Ok(job);
        }
        let (name, node) = (&self.name, &self.subject.node);
        Err(Failure::refused(format!("Job {name} is not Haulout's wiper for {node}; delete it")))
    }

    /// Whether the node has a wiper's pod, for any member and in any state.
    pub fn has_pod(&self) -> Result<bool> {
        Ok(!self.driver.pods(MEMBER, Some(&self.subject.node))?.is_empty())
    }

    pub fn has_started(&self) -> Result<bool> {
        Ok(self.driver.pods(MEMBER, Some(&self.subject.node))?.iter().any(Pod::has_started))
    }

    pub fn delete(&self, job: &Job) -> Result<()> {
        Ok(JOBS.in_namespace(self.driver.namespace()).delete(&self.name, &job.metadata.uid)?)
    }

    pub fn create(&self, task: &Task, cluster: &StorageCluster) -> Result<()> {
        let Subject { member, node, .. } = self.subject;
        let image = self.driver.wiper_image(cluster)?;
        let mut container = json!({
            "name": "px-node-wiper",
            "image": image,
            "args": ["-r"],
            "securityContext": {"privileged": true},
            "volumeMounts": MOUNTS.map(mount),
        });
        if image.contains("monitor") {
            container["command"] = json!(["/px-node-wiper"]);
        }
        let secret = Some(&cluster.spec.image_pull_secret).filter(|name| !name.is_empty());
        let pod = json!({
            "nodeName": node,
            "restartPolicy": "Never",
            "serviceAccountName": self.driver.wiper_service_account,
            "automountServiceAccountToken": false,
            "imagePullSecrets": Vec::from_iter(secret.map(|name| json!({"name": name}))),
            "tolerations": [{"operator": "Exists"}],
            "containers": [container],
            "volumes": MOUNTS.map(volume),
        });
        let labels = json!({MEMBER: member, POD_LABEL.0: POD_LABEL.1});
        let job = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": self.name, "labels": {MEMBER: member, TASK: task.id}},
            "spec": {
                "backoffLimit": 0,
                "podReplacementPolicy": "Failed",
                "template": {"metadata": {"labels": labels}, "spec": pod},
            },
        });
        match JOBS.in_namespace(self.driver.namespace()).create(&job) {
            Err(error) if !error.is::<Conflict>() => Err(error.into()),
            _ => Ok(()),
        }
    }
}

fn mount((name, path): (&str, &str)) -> Value {
    let path = if name == "proc" { "/hostproc" } else { path };
    json!({"name": name, "mountPath": path, "readOnly": name == "udev"})
}

fn volume((name, path): (&str, &str)) -> Value {
    let kind = if matches!(name, "lvm" | "multipath") { "DirectoryOrCreate" } else { "" };
    json!({"name": name, "hostPath": {"path": path, "type": kind}})
}

impl Portworx {
    /// Fails where the wiper could not be run as Portworx's operator would run it.
    pub fn wiper_image<'a>(&'a self, cluster: &'a StorageCluster) -> Result<&'a str> {
        if cluster.annotation("portworx.io/is-pks") == Some("true") {
            return Err(Failure::refused("the wiper does not know the host paths of PKS nodes"));
        }
        if let Some(image) = &self.wiper_image {
            return Ok(image);
        }
        let images = [cluster.variable("PX_NODE_WIPER_IMAGE"), Some(&cluster.spec.image)];
        let image = images.into_iter().flatten().find(|image| !image.is_empty());
        image.filter(|_| cluster.spec.custom_image_registry.is_empty()).ok_or_else(|| {
            Failure::refused(
                "the StorageCluster has no image, or a custom registry; set `wiperImage` in full",
            )
        })
    }
}
