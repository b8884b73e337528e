//! Readies the cluster so that rebuilt nodes come back as PX-StoreV2.

mod arguments;
mod assessment;

use haulout_sdk::driver::{Assessment, Conversion, Outcome, Progress, Task};
use haulout_sdk::text;
use serde_json::{Value, json};

pub use self::assessment::{PLACEMENT_STRATEGIES, SNAPSHOT_SCHEDULES};
use crate::api::node::Node;
use crate::checks::ailment;
use crate::machine::{MIGRATED, Machine, PORTWORX_PODS, Pod, Taint, WIPED};
use crate::storage_cluster::{Fields, StorageCluster};
use crate::{Portworx, Result};

const NEW_FORMAT: &str = "PX-StoreV2";
pub const FORMATS: [&str; 2] = ["PX-StoreV1", NEW_FORMAT];

const EXTRA_ARGUMENTS: &str = "portworx.io/misc-args";
const MIXED_MODE: &str = "allow_mixed_mode";
const MIXED_MODE_ON: &str = "allow_mixed_mode=1";
/// The taint under which the host finishes a node that someone has uncordoned.
const UNFIT: &str = "haulout.dev/unfit";

impl Conversion for Portworx {
    fn assess(&self) -> Result<Assessment> {
        self.assessment()
    }

    fn prepare(&self, _: &Task) -> Outcome {
        let cluster = self.storage_cluster()?;
        let mut change = Change::new(&cluster);
        change.arguments = arguments::set(&change.arguments, arguments::STORE, NEW_FORMAT);
        change.mix(true);
        change.tolerate_unfit();
        if let Some(updating) = change.apply()? {
            return Ok(updating);
        }
        let goal = format!("with `-T {NEW_FORMAT}` and mixed mode");
        self.await_rollout(&goal, |pod| is_mixed(pod) && makes_new_format(pod))
    }

    fn finish(&self, _: &Task, mixed: bool) -> Outcome {
        let roster = self.roster()?;
        for machine in Machine::list(MIGRATED)? {
            // A node that is still being rebuilt needs the record of its wipe.
            let is_back = roster.on(machine.name()).next().is_some();
            let wiped = machine.label(WIPED).filter(|_| !is_back);
            machine.relabel(&[(MIGRATED, None), (WIPED, wiped)])?;
        }
        if mixed {
            return Ok(Progress::done());
        }
        let mut change = Change::new(&roster.cluster);
        change.mix(false);
        if let Some(updating) = change.apply()? {
            return Ok(updating);
        }
        self.await_rollout("without mixed mode", |pod| !is_mixed(pod))
    }
}

impl Portworx {
    /// A change to the `StorageCluster` restarts Portworx on each node in turn.
    fn await_rollout(&self, goal: &str, is_current: impl Fn(&Pod) -> bool) -> Outcome {
        let (roster, pods) = (self.roster()?, self.pods(PORTWORX_PODS, None)?);
        let has_pod = |node: &&Node| pods.iter().any(|pod| pod.spec.node_name == node.name());
        let old = pods.iter().filter(|pod| !(pod.is_serving() && is_current(pod)));
        let podless = roster.nodes().filter(|node| !has_pod(node)).map(Node::name);
        let behind = text::list(old.map(|pod| pod.spec.node_name.as_str()).chain(podless));
        if !behind.is_empty() {
            let message = format!("waiting for Portworx on {behind} to be ready {goal}");
            return Ok(Progress::working(message));
        }
        let ailment = roster.nodes().find_map(ailment);
        Ok(ailment.map_or_else(Progress::done, Progress::working))
    }
}

fn words(pod: &Pod) -> impl Iterator<Item = &String> {
    pod.spec.containers.iter().flat_map(|container| &container.args)
}

fn is_mixed(pod: &Pod) -> bool {
    words(pod).any(|word| word.contains(MIXED_MODE_ON))
}

fn makes_new_format(pod: &Pod) -> bool {
    let mut values = words(pod).flat_map(|word| word.split([',', '=']));
    values.any(|value| value.eq_ignore_ascii_case(NEW_FORMAT))
}

/// What must be written to a `StorageCluster`, if anything must.
struct Change<'a> {
    cluster: &'a StorageCluster,
    arguments: String,
    spec: Fields,
}

impl<'a> Change<'a> {
    fn new(cluster: &'a StorageCluster) -> Self {
        let arguments = cluster.annotation(EXTRA_ARGUMENTS).unwrap_or_default().into();
        Self { cluster, arguments, spec: Fields::new() }
    }

    /// Switches mixed mode in the cluster's runtime options, and in each set that overrides them.
    fn mix(&mut self, on: bool) {
        let (spec, value) = (&self.cluster.spec, on.then(|| json!("1")));
        if spec.runtime_options.get(MIXED_MODE) != value.as_ref() {
            self.spec.insert("runtimeOptions".into(), json!({MIXED_MODE: value}));
        }

        let mut nodes = spec.nodes.clone();
        for options in
            nodes.iter_mut().filter_map(|it| it.get_mut("runtimeOptions")?.as_object_mut())
        {
            match &value {
                Some(value) => options.insert(MIXED_MODE.into(), value.clone()),
                None => options.remove(MIXED_MODE),
            };
        }
        if nodes != spec.nodes {
            self.spec.insert("nodes".into(), json!(nodes));
        }

        self.arguments = arguments::rewrite(&self.arguments, arguments::OPTIONS, |options| {
            let is_other = |option: &&str| option.trim().split('=').next() != Some(MIXED_MODE);
            let others = options.split(',').filter(is_other);
            others.chain(on.then_some(MIXED_MODE_ON)).collect::<Vec<_>>().join(",")
        });
    }

    fn tolerate_unfit(&mut self) {
        let taint = Taint { key: UNFIT.into(), value: String::new(), effect: "NoSchedule".into() };
        if !self.cluster.tolerates(&taint) {
            let ours = json!({"key": taint.key, "operator": "Exists", "effect": taint.effect});
            let theirs = self.cluster.spec.placement.tolerations.iter().cloned().map(Value::Object);
            let tolerations: Value = theirs.chain([ours]).collect();
            self.spec.insert("placement".into(), json!({"tolerations": tolerations}));
        }
    }

    /// `None` if the object is as it should be.
    fn apply(self) -> Result<Option<Progress>> {
        let mut annotations = Fields::new();
        if self.arguments != self.cluster.annotation(EXTRA_ARGUMENTS).unwrap_or_default() {
            annotations.insert(EXTRA_ARGUMENTS.into(), self.arguments.into());
        }
        if annotations.is_empty() && self.spec.is_empty() {
            return Ok(None);
        }
        self.cluster.patch(&annotations, &self.spec)?;
        let name = &self.cluster.metadata.name;
        Ok(Some(Progress::working(format!("updating StorageCluster {name}"))))
    }
}
