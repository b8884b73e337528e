//! The Jobs that connect a migration's new paths on the workers that use its volumes.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use haulout_sdk::driver::Failure;
use haulout_sdk::kubernetes::{Condition, Conflict, JOBS, Metadata, Objects};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Migration, Node};
use crate::{Result, Simplyblock};

/// On a Job's pod: what makes it one of the driver's own, which no drain evicts halfway.
pub const POD_LABEL: (&str, &str) = ("haulout-sb/role", "path-check");
/// On a Job: the storage node that is being emptied.
const SOURCE: &str = "haulout-sb/source";
const MIGRATION: &str = "haulout-sb/migration";
/// It must end before the backend gives up on the migration, after 5 minutes.
const DEADLINE_SECONDS: u32 = 180;
/// How long a Job that failed stays, for its log.
const KEPT_SECONDS: u32 = 3600;

/// The Jobs of one storage node's evacuation, as they were at the start of the call.
pub struct PathChecks<'a> {
    driver: &'a Simplyblock,
    source: &'a str,
    jobs: Vec<Job>,
}

#[derive(Deserialize)]
struct Job {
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
    fn is(&self, kind: &str) -> bool {
        self.status.conditions.iter().any(|it| it.r#type == kind && it.status == "True")
    }
}

impl Simplyblock {
    pub fn path_check_image(&self) -> Result<&str> {
        self.path_check_image.as_deref().ok_or_else(|| {
            Failure::refused(
                "a volume in use moves only after a check of its new paths; set the driver's \
                 `pathCheckImage` to the simplyblock-rebalancer image of your release",
            )
        })
    }

    fn jobs(&self) -> Objects {
        JOBS.in_namespace(self.namespace())
    }
}

impl<'a> PathChecks<'a> {
    pub fn list(driver: &'a Simplyblock, source: &'a Node) -> Result<Self> {
        let jobs = driver.jobs().labels(format!("{SOURCE}={}", source.id)).list();
        Ok(Self { driver, source: &source.id, jobs: jobs.collect::<haulout_sdk::Result<_>>()? })
    }

    fn job(&self, migration: &Migration, worker: &str) -> Option<&Job> {
        self.jobs.iter().find(|job| {
            job.metadata.labels.get(MIGRATION) == Some(&migration.id)
                && job.spec["template"]["spec"]["nodeName"] == worker
        })
    }

    /// The users that have no Job.
    pub fn lacking<'u>(&self, migration: &Migration, users: &BTreeSet<&'u str>) -> Vec<&'u str> {
        users.iter().copied().filter(|user| self.job(migration, user).is_none()).collect()
    }

    /// The users that have none that succeeded.
    pub fn unfinished<'u>(&self, migration: &Migration, users: &BTreeSet<&'u str>) -> Vec<&'u str> {
        let has_passed = |user| self.job(migration, user).is_some_and(|job| job.is("Complete"));
        users.iter().copied().filter(|&user| !has_passed(user)).collect()
    }

    pub fn failure(&self, migration: &Migration, users: &BTreeSet<&str>) -> Option<String> {
        users.iter().find_map(|user| {
            let job = self.job(migration, user).filter(|job| job.is("Failed"))?;
            let Metadata { namespace, name, .. } = &job.metadata;
            Some(format!("its new paths failed their check on {user}; see Job {namespace}/{name}"))
        })
    }

    /// For when no migration is active.
    pub fn sweep(&self) -> Result<()> {
        for Job { metadata, .. } in self.jobs.iter().filter(|job| !job.is("Failed")) {
            if metadata.deletion_timestamp.is_none() {
                self.driver.jobs().delete(&metadata.name, &metadata.uid)?;
            }
        }
        Ok(())
    }

    pub fn launch(&self, nqn: &str, migration: &Migration, worker: &str) -> Result<()> {
        // No shell runs, but Kubernetes would expand `$(NAME)`.
        let variable = |name, value: &str| json!({"name": name, "value": value.replace('$', "$$")});
        let container = json!({
            "name": "path-check",
            "image": self.driver.path_check_image()?,
            "command": ["simplyblock-rebalancer", "--mode=validate-migration"],
            "env": [
                variable("VMIG_CONNECTIONS", &json!(migration.connect_strings).to_string()),
                variable("VMIG_SUBSYSTEM_NQN", nqn),
                variable("VMIG_SYS_ROOT", "/host/sys"),
            ],
            "securityContext": {"privileged": true},
            "volumeMounts": [
                {"name": "dev", "mountPath": "/dev"},
                {"name": "sys", "mountPath": "/host/sys", "readOnly": true},
            ],
        });
        let pod = json!({
            "nodeName": worker,
            "hostNetwork": true,
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "tolerations": [{"operator": "Exists"}],
            "containers": [container],
            "volumes": [
                {"name": "dev", "hostPath": {"path": "/dev"}},
                {"name": "sys", "hostPath": {"path": "/sys"}},
            ],
        });
        // A worker's name may be too long to be part of a Job's.
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((&migration.id, worker));
        let job = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {
                "name": format!("sb-path-check-{hash:016x}"),
                "labels": {SOURCE: self.source, MIGRATION: migration.id},
            },
            "spec": {
                "backoffLimit": 0,
                "activeDeadlineSeconds": DEADLINE_SECONDS,
                "ttlSecondsAfterFinished": KEPT_SECONDS,
                "template": {"metadata": {"labels": {POD_LABEL.0: POD_LABEL.1}}, "spec": pod},
            },
        });
        match self.driver.jobs().create(&job) {
            Err(error) if !error.is::<Conflict>() => Err(error.into()),
            _ => Ok(()),
        }
    }
}
