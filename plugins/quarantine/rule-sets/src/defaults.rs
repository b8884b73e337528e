//! The rule sets that apply until others are given. They have the names of NVSentinel's.

use crate::marks::Taint;
use crate::rule::{Kind, Rule};
use crate::set::{Conditions, Cordon, RuleSet};

const NOT_OPTED_OUT: &str = "
    node.metadata.labels[?'k8saas.nvidia.com/ManagedByNVSentinel'].orValue('') != 'false' &&
    node.metadata.labels[?'nvsentinel.dgxc.nvidia.com/managed'].orValue('') != 'false'";

pub fn rule_sets() -> Vec<RuleSet> {
    // Parsing is most of an instance's start, so the sets share this rule.
    let not_opted_out = Rule::new(Kind::Node, NOT_OPTED_OUT);
    let cordoning = |name: &str, condition: String| {
        let all = vec![Rule::new(Kind::HealthEvent, condition), not_opted_out.clone()];
        RuleSet {
            name: name.into(),
            conditions: Some(Conditions { all: Some(all), any: None }),
            cordon: Some(Cordon { should_cordon: Some(true) }),
            ..RuleSet::default()
        }
    };
    let fatal = |name, condition| cordoning(name, format!("event.isFatal && {condition}"));
    vec![
        fatal(
            "GPU fatal error ruleset",
            "event.agent == 'gpu-health-monitor' && event.componentClass == 'GPU'",
        ),
        fatal(
            "CSP health monitor fatal error ruleset",
            "event.agent == 'csp-health-monitor' && event.checkName == 'CSPMaintenance'",
        ),
        fatal(
            "Syslog fatal error ruleset",
            "event.agent == 'syslog-health-monitor' && event.componentClass in ['GPU', 'NIC']",
        ),
        fatal("NIC health monitor fatal error ruleset", "event.agent == 'nic-health-monitor'"),
        fatal(
            "Kubernetes object monitor fatal error ruleset",
            "event.agent == 'kubernetes-object-monitor'",
        ),
        // No cordon, so that the certification can run there again.
        RuleSet {
            cordon: None,
            taint: Some(Taint {
                key: "nvsentinel.dgxc.nvidia.com/nvcre-cert-failed".into(),
                value: "true".into(),
                effect: "NoSchedule".into(),
            }),
            ..fatal(
                "NVCRE certification monitor failure ruleset",
                "event.agent == 'nvcre-certification-monitor' && event.checkName == 'NVCRECertFailed'",
            )
        },
        fatal("Preflight check fatal error ruleset", "event.agent.startsWith('preflight-')"),
        cordoning(
            "MaintenanceRequest ruleset",
            "event.agent == 'lifecycle-manager' && has(event.metadata.maintenanceRequestName)"
                .into(),
        ),
        fatal(
            "Node problem detector fatal error ruleset",
            "event.agent == 'node-problem-detector'",
        ),
    ]
}
