//! The object that runs one attempt.

use std::sync::LazyLock;

use haulout_api::{
    config::{Config, validation::Provider},
    names::{TEST_LABEL, UNFIT_TAINT},
    template::Template,
    validation::{TestGroup, TestObject},
};
use serde_json::{Value, json};

use crate::holds::Owner;

static JOB: LazyLock<Template> = LazyLock::new(|| {
    let container = json!({
        "name": "test",
        "image": "{{ .Image }}",
        "command": "{{ .Command }}",
        "env": "{{ .Env }}",
        "resources": "{{ .Resources }}",
    });
    let job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": "{{ .TimeoutSeconds }}",
            "template": {"spec": {
                "nodeName": "{{ .NodeName }}",
                "restartPolicy": "Never",
                "automountServiceAccountToken": false,
                "tolerations": "{{ .Tolerations }}",
                "containers": [container],
            }},
        },
    });
    Template(job.as_object().cloned().unwrap_or_default())
});

/// Where a provider's object of this name goes.
pub(super) fn locate(
    provider: &Provider,
    group: &str,
    name: String,
    namespace: &str,
) -> TestObject {
    let template = provider.template.as_ref().unwrap_or(&JOB);
    TestObject {
        group: group.into(),
        api_version: template.api_version().into(),
        resource: provider.resource.clone().unwrap_or_else(|| template.regular_plural()),
        namespace: template
            .namespace()
            .or(provider.namespace.as_deref())
            .unwrap_or(namespace)
            .into(),
        name,
        was_seen: false,
    }
}

pub(super) fn render(
    provider: &Provider,
    group: &TestGroup,
    object: &TestObject,
    Owner { kind, name, uid }: &Owner,
    config: &Config,
) -> Value {
    let test = group.tests.first().and_then(|name| config.validation.tests.get(name));
    let test = test.cloned().unwrap_or_default();
    let ours = config.validation.scheduling_gate.taints.iter().chain(&config.cordon.taints);
    let keys = ["node.kubernetes.io/unschedulable", UNFIT_TAINT]
        .into_iter()
        .chain(ours.map(|it| &*it.key));
    let tolerations = keys.map(|key| json!({"key": key, "operator": "Exists"}));
    let tolerations = tolerations.chain([json!({"effect": "NoExecute", "operator": "Exists"})]);
    let mut rendered = provider.template.as_ref().unwrap_or(&JOB).render(&json!({
        "ValidationRequestName": name,
        "TestGroupName": group.name,
        "Namespace": object.namespace,
        "TimeoutSeconds": provider.timeout_seconds,
        "NodeName": group.nodes.first(),
        "NodeNames": group.nodes,
        "NodeCount": group.nodes.len(),
        "Tests": group.tests,
        "Image": test.image,
        "Command": test.command,
        "Env": test.env,
        "Resources": test.resources,
        "Tolerations": tolerations.collect::<Vec<_>>(),
        "BandwidthGBps": test.bandwidth,
        "GoodputRatio": test.goodput_ratio,
    }));
    let owner = json!({"apiVersion": super::API_VERSION, "kind": kind, "name": name, "uid": uid, "controller": true});
    put(&mut rendered, &["metadata", "name"], json!(object.name));
    put(&mut rendered, &["metadata", "ownerReferences"], json!([owner]));
    put(&mut rendered, &["metadata", "labels", TEST_LABEL], json!(uid));
    if rendered.pointer("/spec/template/spec/containers").is_some() {
        put(&mut rendered, &["spec", "template", "metadata", "labels", TEST_LABEL], json!(uid));
    }
    rendered
}

/// Sets a field, making a map of whatever else a template has on the way to it.
fn put(mut at: &mut Value, path: &[&str], value: Value) {
    for key in path {
        if !at.is_object() {
            *at = json!({});
        }
        at = &mut at[*key];
    }
    *at = value;
}
